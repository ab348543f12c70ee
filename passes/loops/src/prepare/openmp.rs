//! `mark-parallel-loops`: turns the markers that slicing left for OpenMP into the attribute `qopt.parallel`.
//!
//! OpenMP promises less than that attribute does: iterations on one thread share that thread's private memory, and
//! all share what they touch in critical sections. So private scratch moves into the loop, atomic and critical sums
//! become `ad.accumulate`, and a loop in which anything else is shared gets a remark instead. No marker is left.

use super::private_memory::{self, Region};
use super::shared_sums;
use crate::access::callee;
use crate::missed::Missed;
use qopt_ad::attributes::PARALLEL;
use qopt_ir::{Builder, Call, ForOp, Function, HashSet, Op, Symbols};
use qopt_markers::names::openmp::{BEGIN_EXCLUSIVE, BEGIN_LOOP, END_ITERATION, END_REGION, PREFIX};

/// A loop that calls one of these, by the start of its name, depends on the thread that runs it or on a lock.
const THREAD_BOUND: [&str; 5] = ["omp_get_thread_num", "omp_set_", "omp_test_", "pthread_", "__cxa_guard"];

pub fn mark_parallel_loops(module: Op) {
    let symbols = Symbols::new(module);
    let markers: Vec<Op> = module.walk().into_iter().filter(|&op| is_marker(op)).collect();
    let named = |name| markers.iter().copied().filter(move |&op| callee(op) == Some(name));
    module.context().load_dialect("ad");
    for region in named(END_REGION).filter_map(Region::ended_by) {
        region.ops.iter().filter(|op| !op.is_erased()).for_each(|&op| qopt_ad::lower_atomic(op));
    }
    let mut marked = vec![];
    for root in named(END_ITERATION).filter_map(loop_of) {
        let regions = named(END_REGION).filter_map(Region::ended_by).filter(|region| region.ops.contains(&root.0));
        let Some(region) = regions.min_by_key(|region| region.ops.len()) else { continue };
        match mark(root, &region, &symbols) {
            Ok(()) => marked.push(root.0),
            Err(missed) if qopt_ir::remarks_enabled() => missed.remark(root.0, "taken to be parallel").emit(),
            Err(_) => {}
        }
    }
    module.walk().into_iter().filter(|op| op.name().starts_with("llvm.intr.lifetime.")).for_each(Op::erase);
    for marker in markers {
        let b = Builder::before(marker);
        marker.replace_with(&marker.result_types().into_iter().map(|ty| b.zero(ty)).collect::<Vec<_>>());
    }
    marked.into_iter().for_each(|root| count_from_zero(root).set_attr(PARALLEL, module.context().unit_attr()));
}

pub(super) fn is_marker(op: Op) -> bool {
    callee(op)
        .and_then(|name| name.strip_prefix(PREFIX))
        .is_some_and(|rest| rest.starts_with("begin_") || rest.starts_with("end_"))
}

/// The loop whose iterations a marker ends, unless LLVM removed it, and whether its schedule has chunks.
fn loop_of(marker: Op) -> Option<(ForOp, bool)> {
    let (root, begin) = (marker.parent()?.cast::<ForOp>()?, marker.operand(0).defining_op()?);
    (callee(begin) == Some(BEGIN_LOOP) && !root.contains(begin))
        .then(|| (root, begin.operand(0).constant_int() != Some(0)))
}

pub(super) fn is_openmp_loop(op: Op) -> bool {
    op.is("scf.for") && op.body().ops().into_iter().any(|op| callee(op) == Some(END_ITERATION))
}

fn mark((root, has_chunks): (ForOp, bool), region: &Region, symbols: &Symbols) -> Result<(), Missed> {
    let earlier = region.ops.iter().take_while(|&&op| op != *root);
    let takes_ticket = |op: &&Op| callee(**op) == Some(BEGIN_EXCLUSIVE) || op.is("llvm.atomicrmw") && op.is_used();
    if let Some(&op) = earlier.into_iter().find(takes_ticket) {
        return Err(Missed::new(op, "each thread may get a value of its own here"));
    }
    let mut seen = HashSet::default();
    if let Some(&op) = region.ops.iter().find(|&&op| is_thread_bound(op, false, symbols, &mut seen)) {
        return Err(Missed::new(op, "this depends on the thread that runs it"));
    }
    let sums = shared_sums::find(root)?;
    let scratch = private_memory::scratch_of(root, region, has_chunks);
    // What a thread sums up for itself can be summed by all, which a dependence test may then see.
    let own_sums = if scratch.is_err() { shared_sums::all_in(root) } else { sums };
    own_sums.into_iter().for_each(shared_sums::Sum::accumulate);
    scratch?.into_iter().for_each(|memory| memory.sink_into(root));
    Ok(())
}

fn is_thread_bound(op: Op, in_callee: bool, symbols: &Symbols, seen: &mut HashSet<Function>) -> bool {
    let name = callee(op).unwrap_or_default();
    let body = op.cast::<Call>().and_then(|call| symbols.callee(call)).filter(|&function| seen.insert(function));
    THREAD_BOUND.iter().any(|start| name.starts_with(start))
        || op.is("llvm.intr.threadlocal.address")
        || in_callee && name == BEGIN_EXCLUSIVE
        || body.is_some_and(|function| function.walk().into_iter().any(|op| is_thread_bound(op, true, symbols, seen)))
}

/// Gives a loop the 64-bit counter that threads can share.
fn count_from_zero(root: ForOp) -> ForOp {
    let b = Builder::before(*root);
    if root.counter().ty() == b.i64() && root.step().constant_int() == Some(1) && !root.is_unsigned() {
        return root;
    }
    let bounds = [b.int(b.i64(), 0), b.trip_count(root), b.int(b.i64(), 1)];
    let counted = b.for_loop(bounds, &root.inits(), |b, index, carried| {
        let counter = b.addi(root.lower(), b.muli(b.cast_signed(index, root.counter().ty()), root.step()));
        b.clone_body(root.body(), &[&[counter], carried].concat(), &mut qopt_ir::ValueMap::new())
    });
    root.replace_with(&counted.results());
    counted
}
