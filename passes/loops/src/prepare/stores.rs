//! Takes a running value's store out of the loop that computes it.
//!
//! ```text
//! for k { s -= a[i][k] * a[j][k]; a[i][j] = s }   =>   for k { s -= a[i][k] * a[j][k] }  a[i][j] = s
//! ```
//!
//! LLVM leaves the first form of `a[i][j] -= ..` when it cannot tell the element from the others that the loop reads.
//! Its adjoint would go through memory in each iteration, and neither sweep could be vectorised.

use crate::access::{Access, Facts};
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Op};

/// Returns whether anything changed.
pub fn sink_stores(function: Function) -> bool {
    let (facts, mut changed) = (Facts::default(), false);
    for root in function.walk_post_order().into_iter().filter_map(Op::cast::<ForOp>) {
        for store in root.body().body_ops().into_iter().filter(|op| op.is("llvm.store")) {
            let Some(place) = root.yielded().iter().position(|&next| next == store.operand(0)) else { continue };
            if store.operand(1).is_defined_inside(*root) || root.is_unsigned() || !is_alone(store, root, &facts) {
                continue;
            }
            let (b, (first, last)) = (Builder::after(*root), facts.range(root));
            let sunk = |b: &Builder| _ = b.clone_with(store, &[root.result(place), store.operand(1)]);
            if facts.has_plain_counter(root) && facts.is_non_negative(&(last - first), *root) {
                sunk(&b);
            } else {
                b.if_then(b.cmpi(IntPredicate::Slt, root.lower(), root.upper()), sunk);
            }
            store.erase();
            changed = true;
        }
    }
    changed
}

/// Whether nothing else in the loop touches what `store` writes.
fn is_alone(store: Op, root: ForOp, facts: &Facts) -> bool {
    let Ok(accesses) = facts.accesses(*root) else { return false };
    let (own, others): (Vec<Access>, Vec<Access>) = accesses.into_iter().partition(|access| access.op == store);
    own.first().is_some_and(|own| others.iter().all(|other| facts.never_meet(own, other, *root)))
}
