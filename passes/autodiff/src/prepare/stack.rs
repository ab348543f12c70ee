//! Takes away the saving and restoring of the stack around arrays of variable length. Those two ops would have to run
//! exactly once, which keeps a loop from being replayed, vectorised or dropped. `lower-tape` gives the memory back.

use qopt_ad::attributes::SCOPED;
use qopt_ir::{Block, Function, Op};

pub fn scope_arrays(function: Function) {
    for save in function.walk().into_iter().rev().filter(|op| op.is("llvm.intr.stacksave")) {
        let restores: Vec<Op> = save.result(0).users().collect();
        let later = || std::iter::successors(save.next(), |op| op.next());
        let Some(end) = later().find(|&op| always_runs(op, &restores)) else { continue };
        let scope = later().take_while(|&op| op != end).chain([end]).flat_map(Op::walk);
        let arrays: Vec<Op> = scope.filter(|op| op.is("llvm.alloca") && !op.has_attr(SCOPED)).collect();
        if restores.iter().all(|&op| op.is("llvm.intr.stackrestore") && end.contains(op))
            && arrays.iter().all(|array| array.block() == save.block())
        {
            arrays.iter().for_each(|array| array.set_attr(SCOPED, array.context().unit_attr()));
            Op::erase_all(&[restores, vec![save]].concat());
        }
    }
}

/// Whether one of `wanted` runs whenever `op` does.
fn always_runs(op: Op, wanted: &[Op]) -> bool {
    let runs_in = |arm: &Block| arm.ops().into_iter().any(|op| always_runs(op, wanted));
    wanted.contains(&op) || op.is("scf.if") && op.blocks().iter().filter(|arm| runs_in(arm)).count() == 2
}
