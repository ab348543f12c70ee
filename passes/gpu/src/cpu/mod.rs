//! `gpu-to-cpu`: a launch's blocks run on the thread pool, and a block's threads in the lanes of vectors.
//!
//! A block stays on one thread of the pool, so only what blocks share needs to be atomic. Products may fuse with sums,
//! as they do on a GPU, and the C library's vector functions may be called. No sum of the kernel's is reordered.

mod ranges;
mod rows;

use crate::atomics::{self, FixedSum, allocation_of};
use crate::emit::{ATOMIC_OPERATIONS, Build};
use crate::loops::{self, Level};
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::PARALLEL;
use qopt_ir::{Attr, Builder, Call, ForOp, Function, Op, Result, Symbols, erase_dead_ops};
use qopt_simt::Launch;

pub fn lower(module: Op) -> Result<()> {
    crate::staging::drop_borrows(module);
    loops::prepare(module, &|_| true, true)?;
    let mut symbols = Symbols::new(module);
    let mut workers = vec![];
    for launch in module.find_all::<Launch>() {
        rows::join_rows(launch);
        let reveals_order = atomics::reveals_order(*launch);
        if !reveals_order {
            atomics::write_sums_as_accumulations(*launch);
            set_scalar_work_apart(launch);
        }
        let prints = prints(launch, &symbols);
        let blocks = loops::convert(launch)?;
        for threads in blocks.find_all::<ForOp>().into_iter().filter(|&op| is_outermost_over_threads(op)) {
            atomics::fixed_sums(threads).into_iter().for_each(|sum| add_once_for_block(sum, threads));
        }
        // Lanes that meet in a sum are added up, but would each take the same adjoint.
        let is_parallel =
            |op, update: Op| Level::of(op).is_some_and(|level| level == Level::Blocks || !update.is("ad.accumulate"));
        atomics::ownership(blocks, is_parallel).into_iter().for_each(|(sum, ownership)| ownership.apply(sum));
        keep_coordinates_narrow(blocks);
        workers.push(run_on_pool(flatten(blocks), prints, &mut symbols).symbol());
    }
    module.run_pipeline("symbol-dce,qopt-canonicalize,cse,loop-invariant-code-motion")?;
    let symbols = &mut Symbols::new(module);
    for worker in workers.into_iter().filter_map(|name| symbols.function(name)).collect::<Vec<_>>() {
        tune(worker, symbols);
    }
    Ok(())
}

fn is_outermost_over_threads(op: ForOp) -> bool {
    Level::of(*op) == Some(Level::Threads) && op.parent().and_then(Level::of) != Some(Level::Threads)
}

fn add_once_for_block(sum: FixedSum, threads: ForOp) {
    let variable = atomics::redirect_to_variable(&Builder::before(*threads), sum);
    let b = Builder::after(*threads).at(sum.op.location());
    let total = b.load(sum.op.operand(0).ty(), variable);
    atomics::unless_zero(&b, total, |b| _ = b.accumulate(total, sum.pointer));
}

/// Such a launch runs its blocks in order, so that its output is the same each time.
fn prints(launch: Launch, symbols: &Symbols) -> bool {
    let reached = crate::bind::called_by(*launch, symbols).into_iter();
    let mut calls = reached.flat_map(|function| function.find_all::<Call>()).chain(launch.find_all());
    calls.any(|call| call.callee() == Some("printf"))
}

/// An atomic or a call at the end of a long computation would keep all of it out of vectors.
fn set_scalar_work_apart(launch: Launch) {
    let is_heavy = |op: &Op| op.is("scf.for") || op.is("scf.while") || qopt_loops::math::is_elementary(*op);
    let is_scalar = |op: &Op| matches!(op.name(), "llvm.atomicrmw" | "llvm.call" | "ad.accumulate");
    let ops = launch.threads().body().descendants();
    let in_loop = |op: &Op| op.ancestors().take_while(|op| op.dialect() != "simt").any(|op| !op.is("scf.if"));
    if let Some(&first) = ops.iter().skip_while(|op| !is_heavy(op)).find(|op| is_scalar(op)).filter(|op| !in_loop(op)) {
        Builder::before(first).barrier();
    }
}

/// The pool hands out ranges of which nothing is known. Read as 32-bit numbers, coordinates still have bounds.
fn keep_coordinates_narrow(blocks: ForOp) {
    let counters =
        blocks.find_all::<ForOp>().into_iter().filter(|op| Level::of(**op) == Some(Level::Blocks)).map(ForOp::counter);
    for narrow in counters.flat_map(|counter| counter.users()).filter(|op| op.is("arith.trunci")).map(|op| op.result(0))
    {
        let opaque = Builder::after_definition(narrow).apply("llvm.freeze", &[narrow]);
        narrow.replace_uses_if(opaque, |using| Some(using.user) != opaque.defining_op());
    }
}

/// Makes one loop of the loops over blocks, so that the pool has all of them to share out.
fn flatten(outermost: ForOp) -> ForOp {
    let inner = |op: &ForOp| op.body().ops().into_iter().find(|&op| Level::of(op) == Some(Level::Blocks))?.cast();
    let mut nest: Vec<ForOp> = std::iter::successors(Some(outermost), inner).collect();
    if nest.len() == 1 {
        return outermost;
    }
    nest.reverse();
    let (b, sizes) = (Builder::before(*outermost), nest.iter().map(|op| op.upper()).collect::<Vec<_>>());
    let flat = b.for_loop([b.long(0), b.product(&sizes), b.long(1)], &[], |b, rank, _| {
        nest.iter().zip(b.unrank(rank, &sizes)).for_each(|(op, at)| op.counter().replace_uses(at));
        let ops = nest.iter().rev().flat_map(|op| op.body().body_ops());
        ops.filter(|&op| Level::of(op) != Some(Level::Blocks))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|op| _ = b.insert(op));
        vec![]
    });
    outermost.erase();
    flat
}

/// Returns the function that runs a range of blocks.
fn run_on_pool(blocks: ForOp, is_in_order: bool, symbols: &mut Symbols) -> Function {
    let b = Builder::after(*blocks).at(blocks.location());
    let count = blocks.upper();
    blocks.remove_attr(qopt_ad::attributes::MAPPING);
    let callback = qopt_reversal::outline(*blocks, "blocks", &[b.i64(); 2], symbols, |b, range| {
        blocks.set_operands(&[range[0], range[1], b.long(1)]);
    });
    let grain = if is_in_order { count } else { b.long(1) };
    b.call_runtime(symbols, "qopt_parallel_for", &[count, grain, callback.function, callback.context], None);
    blocks.enclosing().expect("it was outlined")
}

fn tune(worker: Function, symbols: &mut Symbols) {
    let over_threads = |op: &ForOp| Level::of(**op) == Some(Level::Threads);
    worker.find_all::<ForOp>().into_iter().filter(over_threads).for_each(ranges::narrow);
    erase_dead_ops(*worker);
    let mut rows = worker.find_all::<ForOp>();
    rows.retain(|op| over_threads(op) && op.find_all::<ForOp>().iter().filter(|op| over_threads(op)).count() == 1);
    rows.iter().for_each(|op| op.set_attr(PARALLEL, op.context().unit_attr()));
    qopt_loops::tune_kernel(worker, &rows, symbols);
    for op in worker.walk() {
        op.remove_attr(PARALLEL);
        match op.name() {
            "llvm.atomicrmw" => relax_if_private(op),
            "llvm.alloca" => hoist_allocation(op, worker),
            _ => {}
        }
    }
}

fn relax_if_private(op: Op) {
    let operation = op.attr("bin_op").and_then(Attr::as_int);
    let plain = ATOMIC_OPERATIONS.iter().find(|known| Some(known.0) == operation);
    if let Some((_, name)) = plain.filter(|_| allocation_of(op.operand(0)).is_some()) {
        let b = Builder::before(op);
        let old = b.load(op.operand(1).ty(), op.operand(0));
        b.store(b.apply(name, &[old, op.operand(1)]), op.operand(0));
        op.replace_with(&[old]);
    }
}

/// In a loop, an allocation would take more of the stack each time.
fn hoist_allocation(op: Op, worker: Function) {
    let outermost = worker.body().ancestor_of(op).expect("the op is in the function");
    let count = op.operand(0);
    if let Some(elements) = count.constant_int() {
        let start = Builder::at_start(worker.body());
        if start.anchor() != Some(op) {
            op.set_operand(0, start.int(count.ty(), elements));
            start.insert(op);
        }
    } else if !count.is_defined_inside(outermost) {
        op.move_before(outermost);
    }
}
