//! The forms in which loops are reversed.

use qopt_ir::{Builder, ForOp, HashSet, Op, Type, Value, ValueMap, WhileOp};

/// Gives a `while` one body that runs at least once, and a last result that says how often it ran.
///
/// ```text
/// loop { before; if !c { break }; after }   =>   loop { before; if c { after }; n += 1; if !c { break } }
/// ```
///
/// The second region then only hands its arguments back.
pub(crate) fn make_counted_do_while(op: WhileOp) {
    let op = move_after_into_before(op);
    let b = Builder::before(*op);
    let (zero, one) = (b.int(b.i64(), 0), b.int(b.i64(), 1));
    carry_through(op, zero, |b, count| b.addi(count, one));
}

/// Adds a loop-carried value, and a last result that holds its final value, to a `while` whose body is its first
/// region. `next` builds the update at the end of that body.
pub fn carry_through(op: WhileOp, init: Value, next: impl FnOnce(&Builder, Value) -> Value) -> WhileOp {
    let current = op.before().add_argument(init.ty(), op.location());
    op.before().terminator().append_operands(&[next(&Builder::before_terminator(op.before()), current)]);
    op.after().terminator().append_operands(&[op.after().add_argument(init.ty(), op.location())]);
    op.extend(&[init], &[init.ty()]).cast().expect("a rebuilt op keeps its name")
}

fn move_after_into_before(op: WhileOp) -> WhileOp {
    let (after, exit) = (op.after(), op.before().terminator());
    if after.body_ops().is_empty() && op.yielded().iter().all(|value| value.block() == after) {
        return op;
    }
    let types = Type::of_all(&op.operands());
    let b = Builder::before(exit);
    let again = b.if_else(op.condition(), &types, |_| vec![], |b| types.iter().map(|&ty| filler(b, ty)).collect());
    let end = again.then_block().terminator();
    end.set_operands(&after.inline_before(end, &op.forwarded()));
    exit.append_operands(&again.results());
    let next: Vec<_> = types.iter().map(|&ty| after.add_argument(ty, op.location())).collect();
    after.terminator().set_operands(&next);
    op.extend(&[], &types).cast().expect("a rebuilt op keeps its name")
}

/// A value for a path on which it is never looked at.
pub(crate) fn filler(b: &Builder, ty: Type) -> Value {
    match ty.is_tensor() {
        true => b.value(if crate::stacks::is_growing(ty) { "array.stack" } else { "tensor.empty" }, &[], ty),
        false => b.poison(ty),
    }
}

/// Whether a value is the same all the while that `within` runs, and can be computed before it.
pub fn is_fixed(value: Value, within: Op) -> bool {
    is_fixed_but_for(value, within, None)
}

pub(crate) fn is_fixed_but_for(value: Value, within: Op, counter: Option<Value>) -> bool {
    let (mut seen, mut pending) = (HashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if value.is_defined_inside(within) && Some(value) != counter && seen.insert(value) {
            let Some(op) = value.defining_op().filter(|op| op.region_count() == 0 && op.is_pure()) else {
                return false;
            };
            pending.extend(op.operands());
        }
    }
    true
}

/// Computes a fixed value before `within`.
pub fn copy_before(within: Op, value: Value, copies: &mut ValueMap) -> Value {
    if let Some(op) = value.defining_op().filter(|&op| within.contains(op) && copies.get(value).is_none()) {
        op.operands().into_iter().for_each(|operand| _ = copy_before(within, operand, copies));
        Builder::before(within).clone_op(op, copies);
    }
    copies.apply(value)
}

/// Builds integer arithmetic on the counter of one loop.
pub(crate) struct Counting {
    op: ForOp,
    /// Whether the distance between the bounds fits the counter's signed type.
    fits: bool,
}

impl Counting {
    pub(crate) fn new(op: ForOp) -> Self {
        // No loop finishes 2^63 iterations.
        let wide = op.lower().ty().width() == Some(64) && op.step().constant_int() == Some(1);
        Self { op, fits: !op.is_unsigned() && (wide || op.lower().constant_int().is_some_and(|lower| lower >= 0)) }
    }

    fn exact(&self, b: &Builder, name: &str, x: Value, y: Value) -> Value {
        let op = b.op(name).operands(&[x, y]);
        if self.fits { op.attr("overflowFlags", b.parse_attr("#arith.overflow<nsw>")) } else { op }.value(x.ty())
    }

    fn distance(&self, b: &Builder, counter: Value) -> Value {
        let lower = self.op.lower();
        if lower.constant_int() == Some(0) { counter } else { self.exact(b, "arith.subi", counter, lower) }
    }

    /// The number of iterations before the one with this counter, as an `i64`.
    pub(crate) fn iteration(&self, b: &Builder, counter: Value) -> Value {
        let (distance, step) = (self.distance(b, counter), self.op.step());
        let steps = if step.constant_int() == Some(1) { distance } else { b.divui(distance, step) };
        if self.fits { b.cast_signed(steps, b.i64()) } else { b.cast_unsigned(steps, b.i64()) }
    }

    /// The counter of the iteration that is as far from the end as this one is from the start. The threads of a
    /// launch keep their places.
    pub(crate) fn mirrored(&self, b: &Builder, counter: Value) -> Value {
        if self.op.has_attr(qopt_ad::attributes::MAPPING) {
            return counter;
        }
        let step = self.op.step();
        let mut last = self.exact(b, "arith.subi", self.op.upper(), b.int(counter.ty(), 1));
        if step.constant_int() != Some(1) {
            last = self.exact(b, "arith.subi", last, b.remui(self.distance(b, last), step));
        }
        self.exact(b, "arith.subi", last, self.distance(b, counter))
    }
}
