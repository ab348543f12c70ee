//! Rough running times, in issue slots, by which one way of running a loop nest is chosen over another.

use super::plan::{Pattern, Plan};
use super::rows::{self, JAMMED_ROWS, Rows};
use super::shapes::is_made_lane_by_lane;
use super::stages::Stages;
use crate::access::{Facts, is_on_tape};
use crate::emit::SCAFFOLDING;
use crate::math::is_elementary;
use crate::pack::Packing;
use crate::reductions::steps;
use qopt_ir::{Block, ForOp, Op, Value};

/// Stands in for a trip count that is known only at run time.
pub const USUAL_TRIPS: f64 = 32.0;
const RAGGED_TRIPS: f64 = 8.0;
const SHORT_TRIPS: f64 = 3.0;
const LOOP_ENTRY: f64 = 6.0;
/// An iteration that feeds the next takes at least the latency of one addition.
const CARRIED_LATENCY: f64 = 9.0;
/// Taking one lane's values out of their vectors, and putting its results back.
const TURN: f64 = 12.0;
/// How much longer than the average lane a loop runs that waits for all.
const LONGEST_LANE: f64 = 1.5;
const LANE_SUM: f64 = 7.0;
const SMALL_NEST: f64 = 64.0;
const ELEMENTARY: f64 = 28.0;
/// From this share of its work in scattered accesses, a loop runs faster on modest vectors.
const SCATTERED_SHARE: f64 = 0.15;
/// The bytes that a core's own caches hold, and how much slower a loop runs whose scratch does not fit them.
const NEAR_CACHE: i64 = 512 << 10;
const BEYOND_CACHE: f64 = 2.5;

/// One op on scalars or on one register, without what its regions hold.
pub fn of_op(op: Op) -> f64 {
    match op.name() {
        "llvm.load" | "scf.if" => 1.0,
        "llvm.store" => 2.0,
        "ad.accumulate" => 3.0,
        "arith.divf" | "ad.divide" | "arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui" => 10.0,
        "math.sqrt" => 18.0,
        "arith.constant" | "llvm.mlir.constant" => 0.0,
        "math.fpowi" if op.operand(1).constant().is_none() => ELEMENTARY,
        _ if is_elementary(op) || op.has_attr(qopt_reversal::PURE) => ELEMENTARY,
        _ if op.operands().iter().any(|operand| operand.ty().is_float()) && op.dialect() != "scf" => 0.8,
        _ => 0.1,
    }
}

/// Whether running a block costs less than testing whether it is needed.
pub fn is_trivial(block: Block) -> bool {
    let ops = block.body_ops();
    ops.iter().all(|op| op.is_pure() && op.region_count() == 0) && ops.into_iter().map(of_op).sum::<f64>() < 8.0
}

pub fn constant_trips(root: ForOp) -> Option<i64> {
    let (span, step) =
        (root.upper().constant_int()?.checked_sub(root.lower().constant_int()?)?, root.step().constant_int()?);
    (step > 0 && !root.is_unsigned()).then(|| if span > 0 { (span - 1) / step + 1 } else { 0 })
}

fn trips(root: ForOp) -> f64 {
    // The loops over workers and their blocks only divide the iterations of the loop inside them.
    if root.has_attr(SCAFFOLDING) && root.find_all::<ForOp>().iter().any(|inner| !inner.has_attr(SCAFFOLDING)) {
        return 1.0;
    }
    constant_trips(root).map_or(if is_ragged(root) { RAGGED_TRIPS } else { USUAL_TRIPS }, |trips| trips as f64)
}

/// Whether each iteration of the loop around this one loads its length, as for a sparse row or a list of neighbours.
fn is_ragged(root: ForOp) -> bool {
    fn is_loaded(value: Value, around: ForOp, depth: u32) -> bool {
        value.defining_op().filter(|&op| around.contains(op) && depth > 0).is_some_and(|op| {
            op.is("llvm.load") && !is_on_tape(op) || op.operands().into_iter().any(|v| is_loaded(v, around, depth - 1))
        })
    }
    let is_indexed = || root.body().ops().iter().any(|op| op.is("llvm.load") && op.result(0).ty().is_integer());
    root.enclosing().is_some_and(|around| is_loaded(root.upper(), around, 4)) && is_indexed()
}

/// A loop that stays as it is, given the cost of each loop directly inside it.
pub fn scalar_loop(root: ForOp, inner: &mut dyn FnMut(ForOp) -> f64) -> f64 {
    let iteration = nest(root.body(), &of_op, inner) + 1.0;
    LOOP_ENTRY + trips(root) * if root.result_count() > 0 { iteration.max(CARRIED_LATENCY) } else { iteration }
}

/// One iteration, without the loops in it.
pub fn beside_inner_loops(root: ForOp) -> f64 {
    nest(root.body(), &of_op, &mut |_| 0.0)
}

/// A nest as it is, if these loops in it are short.
pub fn short_nest(root: ForOp, short: &[ForOp]) -> f64 {
    let shortened = |inner| LOOP_ENTRY + (scalar_nest(inner) - LOOP_ENTRY) * SHORT_TRIPS / trips(inner);
    scalar_loop(root, &mut |inner| if short.contains(&inner) { shortened(inner) } else { scalar_nest(inner) })
}

pub fn scalar_nest(root: ForOp) -> f64 {
    scalar_loop(root, &mut scalar_nest)
}

fn nest(block: Block, each: &dyn Fn(Op) -> f64, inner: &mut dyn FnMut(ForOp) -> f64) -> f64 {
    let mut total = 0.0;
    for op in block.body_ops() {
        total += match op.cast::<ForOp>() {
            Some(op) => inner(op),
            None => {
                let weight = if op.is("scf.while") { USUAL_TRIPS } else { 0.7 };
                each(op) + weight * op.blocks().into_iter().map(|block| nest(block, each, inner)).sum::<f64>()
            }
        };
    }
    total
}

/// How wide the blocks of a loop should be, and how its last iterations should run.
pub fn stages(plan: &Plan) -> Stages {
    let (target, modest) = (plan.target, plan.modest_lanes());
    let size = |root: ForOp| root.body().descendants().into_iter().map(of_op).sum::<f64>();
    let scattered = plan.in_lanes().filter(|access| *plan.pattern(access.op) == Pattern::Unrelated);
    let is_mostly_scattered = scattered.map(|access| of_op(access.op)).sum::<f64>() > SCATTERED_SHARE * size(plan.root);
    let native = if is_mostly_scattered { modest } else { plan.native_lanes() };
    let is_repeated = plan.root.ancestors().any(super::is_repeated);
    let mut stages = if plan.is_innermost {
        let size = size(plan.root);
        let reduces = plan.root.result_count() + plan.sums.len();
        // Several registers of partial sums hide the latency of an addition.
        // A long chain of dependent operations leaves the processor idle unless another runs beside it. A short
        // one overlaps with the next iteration's, and a very long one has enough branches of its own.
        let is_scattered = plan.shared.iter().any(|access| *plan.pattern(access.op) == Pattern::Unrelated);
        let is_slow = |op: Op| is_elementary(op) || !is_repeated && op.is("math.sqrt");
        let computes_long = (size >= 60.0 || !is_repeated) && plan.root.walk().into_iter().any(is_slow);
        let is_chain = size < 500.0 && (computes_long || is_scattered && size >= 25.0 && !is_ragged(plan.root));
        let registers = match () {
            _ if is_chain && native <= 4 && !is_repeated && size >= 40.0 => 4,
            _ if is_chain && native <= 4 => 2,
            _ if is_scattered || reduces == 0 || size > 12.0 * reduces as f64 + 4.0 => 1,
            _ if reduces <= 2 && plan.stencils.is_empty() && size < 8.0 => 4,
            _ if reduces <= 3 && plan.stencils.is_empty() => 2,
            _ => 1,
        };
        // Under a mask, a stencil's accumulations cost as much as those of the iterations that they stand for.
        let is_access = |op: &Op| plan.is_in_stencil(*op);
        let traffic: f64 = plan.root.walk().into_iter().filter(is_access).map(of_op).sum();
        let is_heavy = (size - 2.0 * traffic) * modest as f64 > 160.0;
        let masked_tail = target.has_masked_memory && !is_scattered && is_heavy;
        let mut widths = vec![native * registers, if is_chain { native * registers } else { native }];
        if !masked_tail && !is_chain {
            widths.push(modest);
        }
        Stages { widths, masked_tail }
    } else if !plan.rows.jammed.is_empty() {
        return Stages { widths: vec![JAMMED_ROWS], masked_tail: false };
    } else if !plan.rows.short.is_empty() {
        Stages { widths: vec![native], masked_tail: false }
    } else {
        // Wider blocks share the inner loops' counting, broadcasts and sums across lanes among more iterations.
        let loops = plan.root.body().descendants().into_iter().filter_map(Op::cast::<ForOp>);
        let mut innermost = loops.filter(|inner| inner.find_all::<ForOp>().len() == 1 && !plan.rows.hold(**inner));
        let is_recurrence = |inner: ForOp| (0..inner.result_count()).any(|index| steps(inner, index).is_none());
        // The iterations that are left over can put an inner loop in lanes, unless it is a recurrence.
        let leaves_scalars = innermost.clone().all(is_recurrence);
        // They also put more chains of dependent operations side by side.
        let is_chain = |inner: ForOp| {
            let ops = inner.body().ops();
            is_recurrence(inner) && ops.into_iter().filter(|&op| is_elementary(op)).count() == 1 && size(inner) < 80.0
        };
        let wants_more = innermost.any(|inner| size(inner) < 14.0 || is_chain(inner));
        let registers = if wants_more && native <= 4 { 4 } else { 2 };
        // A small nest that is run again and again may well be short.
        let may_be_short = is_repeated && size(plan.root) < SMALL_NEST;
        let narrowest = if may_be_short || leaves_scalars { modest } else { modest * registers };
        Stages { widths: vec![native * registers, narrowest], masked_tail: false }
    };
    if let Some(trips) = constant_trips(plan.root) {
        stages.widths.iter_mut().for_each(|width| *width = (*width).min(1 << trips.max(modest).ilog2()));
        stages.masked_tail &= trips % stages.narrowest() != 0;
    }
    stages.masked_tail &= !stages.leave_nothing_of(plan.root);
    stages.widths.dedup();
    stages
}

/// The choices of inner loops to leave scalar that may beat `plan`'s own.
pub fn other_rows(plan: &Plan, facts: &Facts, alone: &dyn Fn(ForOp) -> f64) -> Vec<Rows> {
    let (mut jammed, mut in_turn, lanes) = (plan.rows.clone(), plan.rows.clone(), stages(plan).widths[0] as f64);
    for inner in rows::candidates(plan) {
        let in_lanes = |lanes| inner_loop(plan, facts, inner, lanes, alone);
        if jammed_loop(plan, facts, inner).is_some_and(|cost| cost < in_lanes(JAMMED_ROWS as f64)) {
            jammed.jammed.push(inner);
        }
        let varies = inner.results().into_iter().all(|result| plan.shapes.varies(result));
        if varies && lanes * (alone(inner) + TURN) < in_lanes(lanes) {
            in_turn.in_turn.push(inner);
        }
    }
    [jammed, in_turn].into_iter().filter(|rows| *rows != plan.rows).collect()
}

fn jammed_loop(plan: &Plan, facts: &Facts, inner: ForOp) -> Option<f64> {
    let along = rows::plan_along(plan, inner, facts)?;
    let (rows, native, trips) = (JAMMED_ROWS as f64, along.native_lanes(), trips(inner));
    let iteration = |each: &dyn Fn(Op) -> f64| {
        let for_all_rows = |op| each(op) * if rows::is_for_each_row(&plan.shapes, op) { rows } else { 1.0 };
        1.0 + inner.body().body_ops().into_iter().map(for_all_rows).sum::<f64>()
    };
    let left_over = constant_trips(inner).map_or((native - 1) as f64 / 2.0, |trips| (trips % native) as f64);
    let whole = (trips - left_over) / native as f64 * iteration(&|op| widened_op(&along, facts, op, native as f64));
    let sums = (inner.result_count() + along.sums.len()) as f64;
    Some(2.0 * LOOP_ENTRY + 2.0 * LANE_SUM * sums + whole + left_over * iteration(&of_op))
}

/// A loop inside one that runs in `lanes`. `alone` gives what a loop costs if none around it is vectorised.
fn inner_loop(plan: &Plan, facts: &Facts, root: ForOp, lanes: f64, alone: &dyn Fn(ForOp) -> f64) -> f64 {
    if plan.rows.in_turn.contains(&root) {
        return lanes * (alone(root) + TURN);
    }
    let jammed = plan.rows.jammed.contains(&root).then(|| jammed_loop(plan, facts, root)).flatten();
    let trips = if plan.rows.short.contains(&root) { SHORT_TRIPS } else { trips(root) };
    let trips = trips * if plan.shapes.splits(*root) && !crate::is_launch(*root) { LONGEST_LANE } else { 1.0 };
    jammed.unwrap_or_else(|| LOOP_ENTRY + trips * block(plan, facts, root.body(), lanes, alone))
}

fn block(plan: &Plan, facts: &Facts, body: Block, lanes: f64, alone: &dyn Fn(ForOp) -> f64) -> f64 {
    let each = |op| widened_op(plan, facts, op, lanes);
    1.0 + nest(body, &each, &mut |inner| inner_loop(plan, facts, inner, lanes, alone))
}

/// A loop that runs in `stages`. `scalar` is its cost as it is, and `alone` gives that of a loop inside it.
pub fn vector_loop(plan: &Plan, facts: &Facts, stages: &Stages, scalar: f64, alone: &dyn Fn(ForOp) -> f64) -> f64 {
    let (lanes, trips) = (stages.widths[0] as f64, trips(plan.root));
    let delay = if private_bytes(plan) * stages.widths[0] > NEAR_CACHE { BEYOND_CACHE } else { 1.0 };
    let block = delay * block(plan, facts, plan.root.body(), lanes, alone);
    let left_over = match constant_trips(plan.root) {
        Some(trips) => (trips % stages.narrowest()) as f64,
        None if plan.is_innermost => (stages.narrowest() - 1) as f64 / 2.0,
        None => 0.0,
    };
    let rest = match stages.masked_tail {
        true => 1.5 * block * stages.narrowest() as f64 / lanes,
        false => left_over * scalar / trips,
    };
    let sums = (plan.root.result_count() + plan.sums.len()) as f64;
    2.0 * LOOP_ENTRY + LANE_SUM * sums + (trips - left_over) / lanes * block + rest
}

/// The arrays of a fixed size of which each lane gets a copy.
fn private_bytes(plan: &Plan) -> i64 {
    let arrays = plan.root.walk().into_iter().filter(|op| op.is("llvm.alloca") && plan.shapes.is_wide(op.result(0)));
    let bytes = |array: Op| array.operand(0).constant_int()?.checked_mul(array.attr("elem_type")?.as_type()?.size()?);
    arrays.filter_map(bytes).map(|bytes| bytes.min(NEAR_CACHE)).sum()
}

fn widened_op(plan: &Plan, facts: &Facts, op: Op, lanes: f64) -> f64 {
    let registers = (lanes / plan.native_lanes() as f64).max(1.0);
    let (shapes, scalar) = (&plan.shapes, of_op(op));
    let pointer = match op.name() {
        "llvm.load" => op.operand(0),
        "llvm.store" | "ad.accumulate" => op.operand(1),
        _ if is_made_lane_by_lane(op) && shapes.varies(op.result(0)) => return scalar.max(3.0) * lanes,
        _ if op.results().iter().any(|&result| shapes.varies(result)) => return scalar * registers,
        _ => return scalar,
    };
    // An index that was loaded as a vector has to be taken out of it again.
    let extraction = if *plan.pattern(op) == Pattern::Unrelated { 1.2 } else { 0.7 };
    // In a loop that lanes leave at different times, each address is also chosen by its lane's mask, and some lanes idle.
    let is_uneven = op
        .ancestors()
        .take_while(|around| *around != *plan.root)
        .any(|around| !around.is("scf.if") && shapes.splits(around));
    let choice = match () {
        _ if is_uneven => 4.0,
        _ if op.enclosing::<ForOp>().is_some_and(|inner| inner != plan.root && shapes.diverges(*inner, *plan.root)) => {
            1.5
        }
        _ => 0.0,
    };
    let one_by_one = (scalar + extraction + choice) * lanes;
    match plan.pattern(op) {
        Pattern::Private if shapes.varies(pointer) => one_by_one,
        Pattern::Private if shapes.is_wide(pointer) => scalar * registers,
        Pattern::Same if plan.sums.contains(&op) => registers,
        Pattern::Same if op.is("ad.accumulate") => registers + LANE_SUM,
        Pattern::Private | Pattern::Same => scalar,
        Pattern::Strided(_) if plan.direction(plan.access(op)).is_some() => scalar * registers,
        Pattern::Strided(_) if plan.rows.short.is_empty() && Packing::for_lanes_of(plan.root, op, facts).is_some() => {
            scalar * registers + one_by_one / USUAL_TRIPS
        }
        Pattern::Strided(_) | Pattern::Unrelated => one_by_one,
    }
}
