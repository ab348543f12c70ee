//! Gives a fixed size to the stacks of loops whose trip count depends on data, since XLA needs static shapes.
//!
//! A stack becomes a ring of the latest rows. Whenever the backward loop has used them up, it runs the forward loop
//! again as far as it has itself come. A loop that fits into the ring, as most do, never runs twice.

use crate::legalize::defined_values;
use crate::tensor::{Tensor, resized};
use qopt_ir::{Builder, DYNAMIC, ForOp, IntPredicate, Op, Result, Value, ValueMap, WhileOp};

const MOST_ROWS: i64 = 1024;
const MOST_ELEMENTS: i64 = 1 << 22;

fn is_stack(value: Value) -> bool {
    value.ty().is_tensor() && value.ty().shape().first() == Some(&DYNAMIC)
}

pub(super) fn bound(module: Op) -> Result<()> {
    let on_stacks = |name| module.walk().into_iter().filter(move |op| op.is(name) && is_stack(op.operand(0)));
    // A copy of a forward loop may hold reads of its own.
    while let Some(read) = on_stacks("stablehlo.dynamic_slice")
        .find(|read| read.operand(0).defining_op().is_some_and(|op| !op.is("scf.if")))
    {
        refill_before(read).ok_or_else(|| read.error("cannot export a tensor whose shape is not static"))?;
    }
    for op in
        on_stacks("stablehlo.dynamic_slice").chain(on_stacks("stablehlo.dynamic_update_slice")).collect::<Vec<_>>()
    {
        let position = if op.is("stablehlo.dynamic_slice") { 1 } else { 2 };
        op.set_operand(position, (Tensor::new(&Builder::before(op), op.operand(position)) % rows(op.operand(0))).value);
    }
    for op in module.walk() {
        for value in defined_values(op).into_iter().filter(|&value| is_stack(value)) {
            value.set_type(value.ty().element().tensor(&resized(&value.ty().shape(), 0, rows(value))));
        }
        if op.is("array.stack") {
            op.replace_with(&[Builder::before(op).zero(op.result(0).ty())]);
        }
    }
    Ok(())
}

fn rows(stack: Value) -> i64 {
    (MOST_ELEMENTS / stack.ty().shape()[1..].iter().product::<i64>().max(1)).clamp(16, MOST_ROWS)
}

/// Makes the loop around a read carry the ring, and fill it again when the row is the ring's last.
fn refill_before(read: Op) -> Option<()> {
    let (stack, backward, b) = (read.operand(0), read.parent()?.cast::<ForOp>()?, Builder::before(read));
    let forward = stack.defining_op().filter(|op| op.is("scf.for") || op.is("scf.while"))?;
    let row = Tensor::new(&b, read.operand(1));
    let ring = backward.body().add_argument(stack.ty(), read.location());
    let again = |b: &Builder| vec![replay(b, forward, Tensor::new(b, row.value).scalar()).result(stack.position())];
    let ring =
        b.if_else((row % rows(stack)).eq(rows(stack) - 1).scalar(), &[stack.ty()], again, |_| vec![ring]).result(0);
    read.set_operand(0, ring);
    backward.body().terminator().append_operands(&[ring]);
    backward.extend(&[stack], &[stack.ty()]);
    Some(())
}

/// A copy of a loop that stops after the iteration with a given number.
fn replay(b: &Builder, forward: Op, last: Value) -> Op {
    let (zero, one) = (b.int(b.i64(), 0), b.int(b.i64(), 1));
    let copy = b.clone_op(forward, &mut ValueMap::new());
    if let Some(counted) = copy.cast::<ForOp>() {
        let b = Builder::before(copy);
        let start_of_last = b.addi(counted.lower(), b.muli(b.cast_signed(last, counted.step().ty()), counted.step()));
        copy.set_operand(1, b.addi(start_of_last, b.int(counted.step().ty(), 1)));
        return copy;
    }
    let op: WhileOp = copy.cast().expect("it is one of the two");
    let (number, exit) = (op.before().add_argument(b.i64(), op.location()), op.before().terminator());
    let inner = Builder::before(exit);
    exit.set_operand(0, inner.andi(op.condition(), inner.cmpi(IntPredicate::Slt, number, last)));
    exit.append_operands(&[inner.addi(number, one)]);
    op.after().terminator().append_operands(&[op.after().add_argument(b.i64(), op.location())]);
    copy.extend(&[zero], &[b.i64()])
}
