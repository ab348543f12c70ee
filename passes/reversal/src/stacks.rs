//! Storage without memory, for loops on tensors: the loop carries a stack with one row for each iteration.
//!
//! A derivative that stores this way is itself a tensor program, which can be fused, exported or differentiated again.
//! A stack whose height is not a constant cannot be stored in turn, so the loop that fills it is run again instead.

use crate::loops::{Counting, carry_through};
use qopt_ir::{Block, Builder, DYNAMIC, ForOp, Op, Type, Value, WhileOp};
use qopt_stablehlo::elementwise::Class;
use qopt_stablehlo::{Kind, sole_op};

pub(crate) fn is_growing(ty: Type) -> bool {
    ty.is_tensor() && ty.shape().contains(&DYNAMIC)
}

/// Whether a loop keeps values of this type on a stack. Where it has effects, single numbers go on the tape.
pub(crate) fn suits(owner: Op, ty: Type) -> bool {
    let is_number = Class::of(ty).is_some_and(|class| class != Class::Complex) && !ty.element().is_index();
    if !crate::memory::is_loop(owner) || !is_number || is_growing(ty) || (ty.is_shaped() && !ty.is_tensor()) {
        return false;
    }
    let has_tensors = || owner.walk().iter().any(|op| op.result_types().iter().any(|ty| ty.is_tensor()));
    !ty.shape().is_empty() || (has_tensors() && owner.is_effect_free())
}

/// Whether a value holds maxima or minima of a tensor's elements. Its derivative looks for those elements again, and
/// recomputed ones may be rounded differently, so it must not be stored apart from them.
pub(crate) fn is_extreme(value: Value) -> bool {
    let combining = value.defining_op().filter(|op| op.is("stablehlo.reduce") || op.is("stablehlo.scatter"));
    combining.and_then(|op| sole_op(op.body())).is_some_and(|op| op.is("arith.maximumf") || op.is("arith.minimumf"))
}

fn row_type(ty: Type) -> Type {
    ty.element().tensor(&[vec![1], ty.shape()].concat())
}

fn empty(b: &Builder, ty: Type, rows: Option<i64>) -> Value {
    let stack = ty.element().tensor(&[vec![rows.unwrap_or(DYNAMIC)], ty.shape()].concat());
    b.value(if rows.is_some() { "tensor.empty" } else { "array.stack" }, &[], stack)
}

fn corner(b: &Builder, row: Value, ty: Type) -> Vec<Value> {
    let index = b.i64().tensor(&[]);
    [vec![b.value("tensor.from_elements", &[row], index)], vec![b.int(index, 0); ty.shape().len()]].concat()
}

fn put(b: &Builder, stack: Value, row: Value, value: Value) -> Value {
    let ty = value.ty();
    let whole = if ty.is_tensor() { value } else { b.value("tensor.from_elements", &[value], ty.tensor(&[])) };
    let update = Kind::Reshape.build(b, &[whole], Some(row_type(ty))).result(0);
    Kind::DynamicUpdateSlice.build(b, &[vec![stack, update], corner(b, row, ty)].concat(), None).result(0)
}

fn get(b: &Builder, stack: Value, row: Value, ty: Type) -> Value {
    let slice =
        Kind::DynamicSlice { sizes: row_type(ty).shape() }.build(b, &[vec![stack], corner(b, row, ty)].concat(), None);
    let whole = Kind::Reshape.build(b, &slice.results(), Some(ty.element().tensor(&ty.shape()))).result(0);
    if ty.is_tensor() { whole } else { b.value("tensor.extract", &[whole], ty) }
}

fn constant_height(op: ForOp) -> Option<i64> {
    let [lower, upper, step] = [op.lower(), op.upper(), op.step()].map(Value::constant_int);
    let trips = (upper?.checked_sub(lower?)? - 1).checked_div(step?)? + 1;
    // With fewer rows, a stack could be taken for the row itself.
    (!op.is_unsigned()).then_some(trips.max(2))
}

/// Stores a value of a loop's body, and returns it as the backward body has it at `start`.
/// `counter` is a counted loop's counter there. The loop op is replaced, and keeps its blocks.
pub(crate) fn store(body: Block, start: &Builder, counter: Option<Value>, value: Value) -> Value {
    let (owner, ty) = (body.parent().expect("the block exists"), value.ty());
    let before = Builder::before(owner);
    if let (Some(op), Some(counter)) = (owner.cast::<ForOp>(), counter) {
        let (init, row) = (empty(&before, ty, constant_height(op)), Counting::new(op).iteration(start, counter));
        let b = Builder::after_definition(value).at(value.location());
        let stack = put(
            &b,
            body.add_argument(init.ty(), owner.location()),
            Counting::new(op).iteration(&b, op.counter()),
            value,
        );
        body.terminator().append_operands(&[stack]);
        let op = op.extend(&[init], &[init.ty()]);
        return get(start, op.result(op.result_count() - 1), row, ty);
    }
    let (op, back): (WhileOp, ForOp) =
        owner.cast().zip(start.block().parent().and_then(Op::cast)).expect("a `while` is undone by a `for`");
    let (zero, one, init) = (before.int(before.i64(), 0), before.int(before.i64(), 1), empty(&before, ty, None));
    let op = carry_through(op, zero, |b, row| b.addi(row, one));
    let row = body.argument(body.argument_count() - 1);
    let op = carry_through(op, init, |b, stack| put(b, stack, row, value));
    get(start, op.result(op.result_count() - 1), Counting::new(back).mirrored(start, back.counter()), ty)
}
