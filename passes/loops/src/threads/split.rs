//! Wraps a loop in loops over workers and over their blocks of iterations, and adds up what the workers leave.

use super::{BLOCK_UNIT, Copied, MIRRORED, Plan, STANDS_FOR, WORKERS};
use crate::access::Facts;
use crate::emit::{Build, CACHE_LINE, mark_scaffolding};
use crate::extent::Extent;
use crate::vectorize::cost;
use qopt_ad::TapeBuilder;
use qopt_ir::{Block, Builder, Call, FloatPredicate, ForOp, IntPredicate, Op, Symbols, Value, ValueMap};

/// Enough blocks for each worker that uneven iterations even out, and few enough that starting one costs little.
const BLOCKS_PER_WORKER: i64 = 16;
/// The work, in the vectoriser's units, that pays for one byte of a worker's copies.
const WORK_PER_BYTE: f64 = 2.0;

/// Where a worker's copy of an array lies: `length` bytes at `place` among its copies, for the offsets from `start` on.
struct Copy {
    place: Value,
    start: Value,
    length: Value,
}

pub fn split(plan: &Plan, facts: &Facts, always: bool, symbols: &mut Symbols) {
    let root = plan.root;
    let b = &Builder::before(*root);
    let tapes = plan.lends_tapes.then(|| {
        let threads = b.call(symbols.declare("qopt_thread_count", &[], Some(b.i64())), &[]).result(0);
        b.call(symbols.declare("qopt_tape_lend", &[b.i64()], Some(b.ptr())), &[threads]).result(0)
    });
    let switch_to = |b: &Builder, tape| b.value("ad.tape_switch", &[tape], b.ptr());
    let (zero, one, count, mark) = (b.long(0), b.long(1), b.trip_count(root), b.tape_mark());
    let (workers, bounds) = choose_workers(b, plan, facts, always, symbols);
    let is_shared = b.cmpi(IntPredicate::Sgt, workers, one);
    let (mut copies, mut copy_bytes) = (vec![], zero);
    for pair in bounds.chunks(2) {
        let length = b.subi(pair[1], pair[0]);
        copies.push(Copy { place: copy_bytes, start: pair[0], length });
        copy_bytes = b.addi(copy_bytes, round_up(b, length, b.long(CACHE_LINE)));
    }
    let spared = if plan.spares_first_copy { one } else { b.select(is_shared, zero, one) };
    let owners = b.subi(workers, spared);
    let all_copies = (!copies.is_empty()).then(|| b.tape_alloc(b.muli(owners, copy_bytes)));
    let (inits, neutral) = (root.inits(), plan.reductions.neutral(b, &root.inits()));
    let blocks_per_worker = if is_even(root) { 1 } else { BLOCKS_PER_WORKER };

    let work = |b: &Builder, worker| {
        let previous = tapes.map(|tapes| switch_to(b, b.load(b.ptr(), b.element_at(tapes, b.ptr(), worker))));
        if let Some(all_copies) = all_copies {
            let has_copies = b.cmpi(IntPredicate::Sge, worker, spared);
            let own = b.offset_by(all_copies, b.muli(b.subi(worker, spared), copy_bytes));
            b.if_then(has_copies, |b| _ = b.zero_bytes(own, copy_bytes));
            for (array, copy) in plan.copied.iter().zip(&copies) {
                let own = b.select(has_copies, b.offset_by(own, b.subi(copy.place, copy.start)), array.base);
                own.defining_op().expect("it is a select").set_attr(STANDS_FOR, b.unit_attr());
            }
        }
        let unit = b.op("llvm.freeze").operands(&[one]).attr(BLOCK_UNIT, b.unit_attr()).value(b.i64());
        let blocks = b.select(is_shared, b.muli(workers, b.long(blocks_per_worker)), one);
        let length = round_up(b, share_of(b, count, blocks), unit);
        let is_first = b.cmpi(IntPredicate::Eq, worker, zero);
        let start: Vec<Value> =
            inits.iter().zip(&neutral).map(|(&init, &other)| b.select(is_first, init, other)).collect();
        let each_block =
            b.for_loop([b.muli(worker, length), count, b.muli(workers, length)], &start, |b, done, state| {
                let copy = b.clone_op(*root, &mut ValueMap::new());
                copy.set_operands(
                    &[&block_bounds(&Builder::before(copy), root, done, length)[..], &[one], state].concat(),
                );
                copy.results()
            });
        mark_scaffolding(each_block);
        previous.inspect(|&previous| _ = switch_to(b, previous));
        each_block.results()
    };
    let totals = on_each_worker(b, (root, workers), &neutral, work, |b, x, y| plan.reductions.combine(b, x, y));
    if let Some(all_copies) = all_copies {
        b.if_then(is_shared, |b| {
            for (array, copy) in plan.copied.iter().zip(&copies) {
                let name = format!("qopt_add_copies_{}", array.element);
                let add = symbols.declare(&name, &[b.ptr(), b.ptr(), b.i64(), b.i64(), b.i64()], None);
                let (to, from) = (b.offset_by(array.base, copy.start), b.offset_by(all_copies, copy.place));
                b.call(add, &[to, from, copy.length, copy_bytes, owners]);
            }
        });
    }
    b.tape_release(mark);
    root.replace_with(&totals);
}

/// Whether all iterations take about as long.
fn is_even(root: ForOp) -> bool {
    let is_fixed =
        |op: Op, controls| op.operands().into_iter().take(controls).all(|v| qopt_reversal::is_fixed(v, *root));
    root.body().descendants().into_iter().all(|op| match op.name() {
        "scf.for" => is_fixed(op, 3),
        "scf.if" => is_fixed(op, 1) || op.blocks().into_iter().all(cost::is_trivial),
        _ => op.region_count() == 0 && op.cast::<Call>().is_none(),
    })
}

/// The least positive length of which `parts` cover `count`.
fn share_of(b: &Builder, count: Value, parts: Value) -> Value {
    b.addi(b.divui(b.subi(b.maxsi(count, b.long(1)), b.long(1)), parts), b.long(1))
}

/// All that the analysis needs to know of a block of iterations is that it lies within the loop's bounds.
fn block_bounds(b: &Builder, root: ForOp, done: Value, length: Value) -> [Value; 2] {
    let start = b.addi(root.lower(), done);
    let [start, end] = [start, b.addi(start, length)].map(|bound| b.apply("llvm.freeze", &[bound]));
    [b.maxsi(start, root.lower()), b.minsi(end, root.upper())]
}

/// Runs `work` on a thread for each worker, and combines their results in order. These wait on the tape.
fn on_each_worker(
    b: &Builder,
    (root, workers): (ForOp, Value),
    neutral: &[Value],
    work: impl FnOnce(&Builder, Value) -> Vec<Value>,
    combine: impl Fn(&Builder, &[Value], &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let (bounds, bytes) = ([b.long(0), workers, b.long(1)], b.long(8 * neutral.len() as i64));
    let partials = (!neutral.is_empty()).then(|| b.tape_alloc(b.muli(workers, bytes)));
    let slot = |b: &Builder, worker, index: usize| {
        b.bytes_after(b.offset_by(partials.expect("there are results"), b.muli(worker, bytes)), 8 * index as i64)
    };
    let each_worker = b.for_loop(bounds, &[], |b, worker, _| {
        work(b, worker).into_iter().enumerate().for_each(|(index, result)| _ = b.store(result, slot(b, worker, index)));
        vec![]
    });
    mark_scaffolding(each_worker);
    each_worker.set_attr(WORKERS, b.unit_attr());
    if crate::direction::mirror(root).is_some() {
        each_worker.set_attr(MIRRORED, b.unit_attr());
    }
    let totals = b.for_loop(bounds, neutral, |b, worker, so_far| {
        let load = |(index, value): (usize, &Value)| b.load(value.ty(), slot(b, worker, index));
        combine(b, so_far, &so_far.iter().enumerate().map(load).collect::<Vec<_>>())
    });
    mark_scaffolding(totals);
    totals.results()
}

/// Returns the number of workers, and the least and greatest offset in each copied array if there are several.
fn choose_workers(b: &Builder, plan: &Plan, facts: &Facts, always: bool, symbols: &mut Symbols) -> (Value, Vec<Value>) {
    let work = b.mulf(trips(b, plan.root), work_of(b, plan.root.body(), plan.root, facts));
    let is_large =
        b.ori(b.boolean(always), b.cmpf(FloatPredicate::Ogt, work, b.float(b.f64(), 2.0 * plan.work_per_worker)));
    let threads = b.call(symbols.declare("qopt_thread_count", &[], Some(b.i64())), &[]).result(0);
    let alone = [vec![b.long(1)], vec![b.long(0); 2 * plan.copied.len()]].concat();
    let shared = |b: &Builder| {
        let bounds = find_bounds(b, plan, facts, threads);
        let bytes = bounds.chunks(2).fold(b.long(0), |bytes, pair| b.addi(bytes, b.subi(pair[1], pair[0])));
        let setup =
            b.addf(b.mulf(real(b, bytes), b.float(b.f64(), WORK_PER_BYTE)), b.float(b.f64(), plan.work_per_worker));
        let useful = b.apply("arith.minnumf", &[b.divf(work, setup), real(b, threads)]);
        let useful = if always { threads } else { b.value("arith.fptosi", &[useful], b.i64()) };
        let is_safe = plan.checks.emit(b, facts, b.cmpi(IntPredicate::Sgt, useful, b.long(1)));
        [vec![b.select(is_safe, useful, b.long(1))], bounds].concat()
    };
    let is_worthwhile = b.andi(is_large, b.cmpi(IntPredicate::Sgt, threads, b.long(1)));
    let mut results = b.if_else(is_worthwhile, &vec![b.i64(); alone.len()], shared, |_| alone.clone()).results();
    (results.remove(0), results)
}

/// The least and greatest offset in each copied array. They include the base, so that a pointer to a copy stays within
/// it. Where they take a pass over all iterations, the threads share that too.
fn find_bounds(b: &Builder, plan: &Plan, facts: &Facts, threads: Value) -> Vec<Value> {
    let (root, zero) = (plan.root, b.long(0));
    let over = |b: &Builder, part: Option<[Value; 2]>| -> Vec<Value> {
        let of =
            |array: &Copied| Extent::include(&array.extents, b, facts, part.map(|part| (root, part)), vec![zero; 2]);
        plan.copied.iter().flat_map(of).collect()
    };
    if !plan.copied.iter().flat_map(|array| &array.extents).any(|extent| extent.loops.contains(&root)) {
        return over(b, None);
    }
    // The iterations that are sure to be the first worker's need no copy.
    let count = b.trip_count(root);
    let skipped = if plan.spares_first_copy && is_even(root) { b.divui(count, threads) } else { zero };
    let length = share_of(b, b.subi(count, skipped), threads);
    let part =
        |b: &Builder, worker| over(b, Some(block_bounds(b, root, b.addi(skipped, b.muli(worker, length)), length)));
    let widen = |b: &Builder, x: &[Value], y: &[Value]| {
        x.chunks(2).zip(y.chunks(2)).flat_map(|(x, y)| [b.minsi(x[0], y[0]), b.maxsi(x[1], y[1])]).collect()
    };
    on_each_worker(b, (root, threads), &vec![zero; 2 * plan.copied.len()], part, widen)
}

/// An estimate of the work in one run of a block inside `root`, from the trip counts that are known before it.
fn work_of(b: &Builder, block: Block, root: ForOp, facts: &Facts) -> Value {
    let ops = block.body_ops();
    let mut work = b.float(b.f64(), ops.iter().copied().map(cost::of_op).sum());
    for (op, inner) in ops.into_iter().flat_map(|op| op.blocks().into_iter().map(move |inner| (op, inner))) {
        let times =
            op.cast::<ForOp>().map_or_else(|| b.float(b.f64(), 0.7), |inner| usual_trips(b, inner, root, facts));
        work = b.addf(work, b.mulf(times, work_of(b, inner, root, facts)));
    }
    work
}

/// The trip count of an inner loop when the counters around it are halfway.
fn usual_trips(b: &Builder, inner: ForOp, root: ForOp, facts: &Facts) -> Value {
    let (first, last) = facts.range(inner);
    let mut around = inner.ancestors().take_while(|&op| root.contains(op)).filter_map(|op| op.cast::<ForOp>());
    let scaled = around.try_fold((last - first + 1, 1.0), |(count, scale), outer| {
        let ((slope, rest), (first, last)) = (count.linear_in(facts.counter(outer))?, facts.range(outer));
        Some(if slope.is_zero() { (count, scale) } else { (rest * 2 + slope.times(&(first + last))?, scale / 2.0) })
    });
    match scaled.filter(|(count, _)| facts.is_invariant(count, *root)) {
        Some((count, scale)) => {
            let count = b.maxsi(facts.emit(b, &count, &ValueMap::new()), b.long(0));
            b.mulf(real(b, count), b.float(b.f64(), scale))
        }
        None => b.float(b.f64(), cost::USUAL_TRIPS),
    }
}

fn trips(b: &Builder, root: ForOp) -> Value {
    real(b, b.trip_count(root))
}

fn real(b: &Builder, count: Value) -> Value {
    b.value("arith.sitofp", &[count], b.f64())
}

/// `unit` is a power of two.
fn round_up(b: &Builder, count: Value, unit: Value) -> Value {
    b.andi(b.addi(count, b.subi(unit, b.long(1))), b.subi(b.long(0), unit))
}
