//! Turns a mirrored loop round again, if the order of its iterations does not matter.
//!
//! ```text
//! for c in 0..n { i = n - 1 - c; .. }   =>   for i in 0..n { .. }
//! ```
//!
//! The backward sweep mirrors every loop, but one that only reads and accumulates may as well run upwards. Its
//! vectors then start where its rows do, and the prefetcher sees one stream where a nest would give it a sawtooth.

use crate::access::{Facts, is_on_tape};
use crate::buffers::Buffers;
use crate::emit::Build;
use crate::pack::exact;
use crate::reductions::{Reductions, steps};
use qopt_ir::{Builder, ForOp, Function, Op, ValueMap};

pub fn run_upwards(function: Function) {
    let facts = Facts::default();
    let loops = function.find_all::<ForOp>().into_iter();
    let mirrored: Vec<_> =
        loops.filter_map(|root| Some((root, mirror(root).filter(|_| has_no_order(root, &facts))?))).collect();
    for (root, mirror) in mirrored.into_iter().rev() {
        let lowest = facts.int(mirror.operand(0)) - facts.int(root.upper()) + 1;
        let upwards = match lowest.is_zero() {
            true => root.counter(),
            false => {
                let lowest = facts.emit(&Builder::before(*root), &lowest, &ValueMap::new());
                exact(Builder::before(mirror).addi(lowest, root.counter()))
            }
        };
        mirror.replace_with(&[upwards]);
    }
}

/// Makes a mirrored loop that was [counted ahead](crate::prepare) end at zero, wherever it starts. Lanes that run it for
/// different lengths then read the same place on the tape at the same time.
pub fn end_together(function: Function) {
    for root in function.find_all::<ForOp>() {
        let Some(mirror) = mirror(root).filter(|_| root.upper().defined_by("scf.while").is_some()) else { continue };
        let facts = Facts::default();
        if facts.int(mirror.operand(0)) + 1 == facts.int(root.upper()) {
            let b = Builder::before(*root);
            root.set_operand(0, exact(b.subi(b.long(0), root.upper())));
            root.set_operand(1, b.long(0));
            mirror.set_operand(0, b.long(-1));
        }
    }
}

/// The subtraction from a fixed number that is the only use of a counter that starts at zero.
pub fn mirror(root: ForOp) -> Option<Op> {
    let [using] = root.counter().uses()[..] else { return None };
    let (op, counts) = (using.user, root.lower().constant_int() == Some(0) && root.step().constant_int() == Some(1));
    let is_plain = counts && !root.is_unsigned() && root.counter().ty() == root.context().i64();
    let is_exact = op.is("arith.subi") && using.index == 1 && op.has_overflow_flag("nsw");
    (is_plain && is_exact && !op.operand(0).is_defined_inside(*root) && !crate::is_launch(*root)).then_some(op)
}

fn has_no_order(root: ForOp, facts: &Facts) -> bool {
    let only_sums = (0..root.result_count()).all(|index| steps(root, index).is_some()) && Reductions::of(root).is_ok();
    let (true, Ok(mut shared), Ok(buffers)) = (only_sums, facts.accesses(*root), Buffers::of(root)) else {
        return false;
    };
    shared.retain(|access| buffers.of_pointer(access.pointer).is_none());
    // What the forward sweep put on the tape last is still in the cache.
    let reads_tape = shared.iter().any(|access| is_on_tape(access.op));
    !reads_tape && shared.iter().all(|a| shared.iter().all(|b| facts.commute(a, b)))
}
