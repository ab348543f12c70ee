//! Moves a test out of a loop that does nothing when the test fails, such as the guard of an inner loop.
//!
//! ```text
//! for i { if c { .. } }   =>   if c { for i { .. } }
//! ```

use qopt_ir::{Builder, ForOp, Function, IfOp, Op, Value};

pub fn unswitch_guards(function: Function) {
    for root in function.walk_post_order().into_iter().filter_map(Op::cast::<ForOp>) {
        let Some(guard) = sole_guard(root) else { continue };
        let outside = Builder::before(*root).if_then(guard.condition(), |_| {});
        root.move_before(outside.then_block().terminator());
        guard.then_block().inline_before(*guard, &[]);
        guard.erase();
    }
}

fn sole_guard(root: ForOp) -> Option<IfOp> {
    let mut effects = root.body().body_ops().into_iter().filter(|op| !op.is_effect_free());
    let guard: IfOp = effects.next()?.cast()?;
    let is_alone = effects.next().is_none() && root.result_count() + guard.result_count() == 0;
    let is_one_sided = guard.else_block().is_none_or(|block| block.body_ops().is_empty());
    // A comparison of anything but arguments and constants could be poison where the loop does not run.
    let is_given = |value: Value| {
        value.constant().is_some()
            || value.block().parent().is_some_and(|op| op.cast::<Function>().is_some()) && value.defining_op().is_none()
    };
    let test = guard.condition().defined_by("arith.cmpi").filter(|test| !root.contains(*test));
    let is_fixed = test.is_some_and(|test| test.operands().into_iter().all(is_given));
    (is_alone && is_one_sided && is_fixed && !crate::is_launch(*root)).then_some(guard)
}
