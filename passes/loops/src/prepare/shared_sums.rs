//! Finds the sums that the threads of an OpenMP region make under an atomic or in a critical section.

use crate::access::{Kind, accessed_pointers, callee, is_hint};
use crate::missed::Missed;
use qopt_ad::{LinearBuilder, WAS_ATOMIC};
use qopt_ir::{Builder, ForOp, Op, Value};
use qopt_markers::names::openmp::{BEGIN_EXCLUSIVE, END_EXCLUSIVE};
use qopt_reversal::base_pointer;

/// `*p = *p + x` or `*p = *p - x`, where nothing else looks at either value of `*p`.
pub struct Sum {
    load: Op,
    update: Op,
    store: Op,
}

/// The sums in the exclusive sections of `root`, which must do nothing else to shared memory.
pub fn find(root: ForOp) -> Result<Vec<Sum>, Missed> {
    let ops = root.body().descendants();
    let sections: Vec<Op> = ops.iter().copied().filter(|&op| callee(op) == Some(BEGIN_EXCLUSIVE)).collect();
    // LLVM may move an access of the stack past the markers, to the outside of an inner loop.
    let may_leak = sections.iter().any(|op| op.ancestors().take_while(|&op| op != *root).any(|op| !op.is("scf.if")));
    let (mut sums, mut is_exclusive) = (vec![], false);
    for op in ops {
        let is_on_stack = |(kind, pointer): (Kind, Value)| {
            kind == Kind::Write && base_pointer(pointer).defined_by("llvm.alloca").is_some()
        };
        match callee(op) {
            Some(BEGIN_EXCLUSIVE) => is_exclusive = true,
            Some(END_EXCLUSIVE) => is_exclusive = false,
            _ if op.dialect() == "scf" || op.is_effect_free() || is_hint(op) || op.is("llvm.load") => {}
            _ if is_exclusive
                || op.has_attr(WAS_ATOMIC)
                || may_leak && accessed_pointers(op).into_iter().any(is_on_stack) =>
            {
                sums.push(
                    Sum::of(op).ok_or_else(|| Missed::new(op, "threads take turns at this, and it is not a sum"))?,
                );
            }
            _ => {}
        }
    }
    Ok(sums)
}

pub fn all_in(root: ForOp) -> Vec<Sum> {
    root.body().descendants().into_iter().filter_map(Sum::of).collect()
}

impl Sum {
    fn of(store: Op) -> Option<Self> {
        accessed_pointers(store).first().filter(|_| store.is("llvm.store"))?;
        let update = store.operand(0).defining_op().filter(|_| store.operand(0).uses().len() == 1)?;
        let places = match update.name() {
            "arith.addf" => 0..2,
            "arith.subf" => 0..1,
            "math.fma" | "llvm.intr.fmuladd" => 2..3,
            _ => return None,
        };
        let reads_it = |load: &Op| load.operand(0) == store.operand(1) && load.block() == store.block();
        let load = places.filter_map(|place| update.operand(place).defined_by("llvm.load")).find(reads_it)?;
        let mut between = std::iter::successors(load.next(), |op| op.next()).take_while(|&op| op != store);
        let is_undisturbed = between.all(|op| op.is("llvm.load") || op.is_effect_free());
        (is_undisturbed && load.result(0).uses().len() == 1).then_some(Self { load, update, store })
    }

    pub fn accumulate(self) {
        let (b, mut others) = (Builder::before(self.store), self.update.operands());
        others.retain(|&operand| operand != self.load.result(0));
        let term = match (self.update.name(), &others[..]) {
            ("arith.subf", _) => b.negf(others[0]),
            (_, &[x, y]) => b.mulf(x, y),
            _ => others[0],
        };
        let sum = b.accumulate(term, self.store.operand(1));
        self.store.attr("tbaa").inspect(|&tags| sum.set_attr("tbaa", tags));
        [self.store, self.update, self.load].into_iter().for_each(Op::erase);
    }
}
