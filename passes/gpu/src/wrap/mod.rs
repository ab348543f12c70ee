//! `wrap-gpu-launch`: the inverse of `gpu-to-loops`, for derivatives and for parallel loops from other sources.
//!
//! Loops over blocks become the grid. Within a block, all threads run the code between the loops over threads alike,
//! except that thread 0 does its writes. Each loop over threads runs once in each thread, and ends with a barrier:
//!
//! ```text
//! for b { for k { for t { A }; store } }   =>   launch b, t { for k { A; barrier; if t == 0 { store }; barrier } }
//! ```
//!
//! A nest over threads with no blocks around it is spread over a grid of its own.

mod block;
mod gather;
mod nest;
mod plain;

pub use block::is_private;
pub use plain::{move_into, offload};

use crate::atomics;
use crate::emit::{Build, SIGNED_MAX};
use crate::loops::Level;
use nest::Nest;
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::MAPPING;
use qopt_ir::{Builder, ForOp, IntPredicate, Op, Result, Symbols};
use qopt_simt::Launch;

/// Unit attribute on a launch that the program did not write, and in which it would not look for an error.
pub const GENERATED: &str = "simt.generated";

const USUAL_THREADS: i64 = 256;

pub fn wrap_all(module: Op, takes_plain_loops: bool) -> Result<()> {
    if takes_plain_loops {
        module.run_pipeline("qopt-structure")?;
        plain::mark_parallel_loops(module);
    }
    crate::host::offload_copies(module);
    let is_outermost =
        |op: &ForOp| Level::of(**op).is_some() && op.ancestors().all(|around| Level::of(around).is_none());
    let symbols = Symbols::new(module);
    for root in module.find_all::<ForOp>().into_iter().filter(is_outermost).collect::<Vec<_>>() {
        let launch = wrap(root)?;
        launch.set_attr(GENERATED, module.context().unit_attr());
        launch.walk().into_iter().for_each(|op| op.remove_attr(MAPPING));
        crate::bind::bind(launch, &symbols)?;
    }
    Ok(())
}

fn wrap(root: ForOp) -> Result<Launch> {
    let marked = root.find_all::<ForOp>().into_iter().filter(|op| Level::of(**op).is_some());
    let root = marked.rev().map(sum_in_memory).reduce(|_, outer| outer).expect("the root is marked");
    if Level::of(*root) == Some(Level::Blocks) {
        gather::gather_sums(root);
    }
    let verdicts = atomics::ownership(root, |op, _| Level::of(op).is_some());
    let nest = Nest::of(root);
    let launch = match Level::of(*root) {
        Some(Level::Blocks) => block::wrap_blocks(&nest)?,
        _ => spread(&nest),
    };
    verdicts
        .into_iter()
        .filter(|(sum, _)| !is_private(sum.operand(1), launch))
        .for_each(|(sum, verdict)| verdict.apply(sum));
    root.erase();
    launch
        .walk()
        .into_iter()
        .filter(|&op| atomics::is_update(op))
        .for_each(|op| op.set_attr(SETTLED, op.context().unit_attr()));
    Ok(launch)
}

/// Unit attribute on a sum or a take in a launch: no other thread updates its address.
pub const SETTLED: &str = "simt.owned";

/// Replaces what a loop carries by variables. Independent iterations can only carry sums, and the longest trip count.
fn sum_in_memory(op: ForOp) -> ForOp {
    if op.result_count() == 0 {
        return op;
    }
    let (before, inner, after) = (Builder::before(*op), Builder::before_terminator(op.body()), Builder::after(*op));
    for (index, init) in op.inits().into_iter().enumerate() {
        let (ty, carried) = (init.ty(), op.carried()[index]);
        let is_in_launch = op.ancestors().any(|around| Level::of(around).is_some());
        // There are no atomics on single bits.
        let widen = |b: &Builder, value| if ty == b.i1() { b.cast_unsigned(value, b.i32()) } else { value };
        let start = widen(&before, init);
        let variable =
            if is_in_launch { before.alloca(start.ty(), before.long(1)) } else { before.variable(start.ty()) };
        before.store(start, variable);
        carried.replace_uses(before.zero(ty));
        if ty.is_float() {
            inner.accumulate(op.yielded()[index], variable);
        } else {
            inner.atomic(SIGNED_MAX, variable, widen(&inner, op.yielded()[index]));
        }
        let total = after.load(start.ty(), variable);
        op.result(index).replace_uses(if total.ty() == ty { total } else { after.cast_unsigned(total, ty) });
    }
    op.body().terminator().set_operands(&[]);
    (1..op.body().argument_count()).rev().for_each(|index| op.body().erase_argument(index));
    op.rebuild(&op.operands()[..3], &[], |_| None).cast().expect("a rebuilt op keeps its name")
}

/// One thread for each iteration.
fn spread(nest: &Nest) -> Launch {
    let (sums, b) = (atomics::fixed_sums(nest.outermost()), &Builder::before(*nest.outermost()));
    let (count, one) = (nest.count(b), b.word(1));
    let blocks = b.divui(b.addi(count, b.long(USUAL_THREADS - 1)), b.long(USUAL_THREADS));
    let launch = launch_unless_empty(b, count, |b| {
        Launch::build(b, [b.cast_unsigned(blocks, b.i32()), one, one], [b.word(USUAL_THREADS), one, one])
    });
    let b = &Builder::before_terminator(launch.threads().body());
    let [block, thread] =
        [launch.coordinates()[0], launch.threads().coordinates()[0]].map(|x| b.cast_unsigned(x, b.i64()));
    let rank = b.addi(b.muli(block, b.long(USUAL_THREADS)), thread);
    block::summing_in_warps(sums, b, launch, |b| {
        _ = b.if_then(b.cmpi(IntPredicate::Ult, rank, count), |b| nest.run_iteration(b, rank))
    });
    launch
}

fn launch_unless_empty(b: &Builder, count: qopt_ir::Value, build: impl FnOnce(&Builder) -> Launch) -> Launch {
    let branch = b.if_then(b.cmpi(IntPredicate::Ne, count, b.long(0)), |_| {});
    build(&Builder::before_terminator(branch.then_block()).at(b.location()))
}
