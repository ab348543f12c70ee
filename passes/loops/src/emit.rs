//! The vector and memory ops that the passes of this crate create.

use qopt_ad::LinearBuilder;
use qopt_ad::attributes::ALIAS;
use qopt_ir::{Attr, Builder, FloatPredicate, ForOp, Function, IntPredicate, Op, Symbols, Type, Value};
use qopt_reversal::VARIABLE;

pub const CACHE_LINE: i64 = 64;
/// Unit attribute that [`mark_scaffolding`] sets.
pub const SCAFFOLDING: &str = "qopt.scaffolding";
/// Integer on a loop: a power of two that divides its trip count.
pub const WHOLE_BLOCKS: &str = "qopt.whole_blocks";
/// Integer on a loop that is [`SCAFFOLDING`]: the loop in its body runs in vectors of this many lanes.
pub const LANES: &str = "qopt.lanes";

/// The number of lanes of a vector; 1 for a scalar.
pub fn lane_count(value: Value) -> i64 {
    value.ty().shape().first().copied().unwrap_or(1)
}

pub trait Build {
    fn long(&self, value: i64) -> Value;
    fn splat(&self, scalar: Value, lanes: i64) -> Value;
    fn int_vector(&self, element: Type, items: impl Iterator<Item = i64>) -> Value;
    fn vector_of(&self, items: &[Value]) -> Value;
    fn lane(&self, vector: Value, lane: i64) -> Value;
    /// Picks lanes from `first` and `second` laid end to end.
    fn shuffle(&self, first: Value, second: Value, picks: impl Iterator<Item = i64>) -> Value;
    fn slice(&self, vector: Value, start: i64, length: i64) -> Value;
    /// Joins equally long vectors, of which there are a power of two.
    fn concatenate(&self, parts: &[Value]) -> Value;
    /// Combines the halves of a vector until `lanes` are left.
    fn fold_halves(&self, vector: Value, lanes: i64, combine: impl Fn(Value, Value) -> Value) -> Value;
    /// The sum of the lanes, in a fixed order.
    fn sum_lanes(&self, vector: Value) -> Value;
    /// Combines all lanes with the op of this name.
    fn reduce_lanes(&self, name: &str, vector: Value) -> Value;
    /// Whether any lane of a mask is set. A scalar is its own answer.
    fn any(&self, mask: Value) -> Value;
    /// The same condition, with a hint that it is seldom true.
    fn unlikely(&self, condition: Value) -> Value;
    /// A float sum that may be reordered and fused with a product.
    fn add_freely(&self, a: Value, b: Value) -> Value;
    /// A product with a tangent, which may be fused with a sum.
    fn multiply_freely(&self, a: Value, b: Value) -> Value;
    /// Safe to branch on even if `x` is poison.
    fn is_finite(&self, x: Value) -> Value;
    fn bitcast(&self, value: Value, element: Type) -> Value;
    fn offset_by(&self, pointer: Value, bytes: Value) -> Value;
    /// A load that asks only for the alignment of an element.
    fn load_elements(&self, ty: Type, pointer: Value) -> Value;
    fn store_elements(&self, value: Value, pointer: Value) -> Op;
    /// A variable of the function, which LLVM keeps in a register.
    fn variable(&self, ty: Type) -> Value;
}

impl Build for Builder {
    fn long(&self, value: i64) -> Value {
        self.int(self.i64(), value)
    }

    fn splat(&self, scalar: Value, lanes: i64) -> Value {
        let ty = scalar.ty().vector(&[lanes]);
        match scalar.defined_by("arith.constant").and(scalar.constant()) {
            Some(constant) => self.constant(Attr::dense(ty, &vec![constant; lanes as usize])),
            None => self.value("vector.broadcast", &[scalar], ty),
        }
    }

    fn int_vector(&self, element: Type, items: impl Iterator<Item = i64>) -> Value {
        let items: Vec<Attr> = items.map(|item| Attr::int(element, item)).collect();
        self.constant(Attr::dense(element.vector(&[items.len() as i64]), &items))
    }

    fn vector_of(&self, items: &[Value]) -> Value {
        self.value("vector.from_elements", items, items[0].ty().vector(&[items.len() as i64]))
    }

    fn lane(&self, vector: Value, lane: i64) -> Value {
        let position = self.i64_array_attr(&[lane]);
        self.op("vector.extract").operands(&[vector]).attr("static_position", position).value(vector.ty().element())
    }

    fn shuffle(&self, first: Value, second: Value, picks: impl Iterator<Item = i64>) -> Value {
        let picks: Vec<i64> = picks.collect();
        let ty = first.ty().element().vector(&[picks.len() as i64]);
        self.op("vector.shuffle").operands(&[first, second]).attr("mask", self.i64_array_attr(&picks)).value(ty)
    }

    fn slice(&self, vector: Value, start: i64, length: i64) -> Value {
        if length == lane_count(vector) { vector } else { self.shuffle(vector, vector, start..start + length) }
    }

    fn concatenate(&self, parts: &[Value]) -> Value {
        if let [whole] = parts {
            return *whole;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concatenate(low), self.concatenate(high));
        self.shuffle(low, high, 0..2 * lane_count(low))
    }

    fn fold_halves(&self, mut vector: Value, lanes: i64, combine: impl Fn(Value, Value) -> Value) -> Value {
        while lane_count(vector) > lanes {
            let half = lane_count(vector) / 2;
            vector = combine(self.slice(vector, 0, half), self.slice(vector, half, half));
        }
        vector
    }

    fn sum_lanes(&self, vector: Value) -> Value {
        let pair = self.fold_halves(vector, 2, |a, b| self.add_freely(a, b));
        self.add_freely(self.lane(pair, 0), self.lane(pair, 1))
    }

    fn reduce_lanes(&self, name: &str, vector: Value) -> Value {
        let pair = self.fold_halves(vector, 2, |x, y| self.apply(name, &[x, y]));
        self.apply(name, &[self.lane(pair, 0), self.lane(pair, 1)])
    }

    fn any(&self, mask: Value) -> Value {
        if !mask.ty().is_vector() {
            return mask;
        }
        let bits = self.value("llvm.bitcast", &[mask], self.int_type(lane_count(mask) as u32));
        self.cmpi(IntPredicate::Ne, bits, self.int(bits.ty(), 0))
    }

    fn unlikely(&self, condition: Value) -> Value {
        self.apply("llvm.intr.expect", &[condition, self.boolean(false)])
    }

    fn add_freely(&self, a: Value, b: Value) -> Value {
        let flags = self.parse_attr("#arith.fastmath<reassoc,contract>");
        self.op("arith.addf").operands(&[a, b]).attr("fastmath", flags).value(a.ty())
    }

    fn multiply_freely(&self, a: Value, b: Value) -> Value {
        let flags = self.parse_attr("#arith.fastmath<nsz,contract>");
        self.op("arith.mulf").operands(&[a, b]).attr("fastmath", flags).value(a.ty())
    }

    fn is_finite(&self, x: Value) -> Value {
        let size = self.apply("math.absf", &[self.apply("llvm.freeze", &[x])]);
        self.cmpf(FloatPredicate::Olt, size, self.float(x.ty(), f64::INFINITY))
    }

    fn bitcast(&self, value: Value, element: Type) -> Value {
        self.value("arith.bitcast", &[value], value.ty().with_element(element))
    }

    fn offset_by(&self, pointer: Value, bytes: Value) -> Value {
        let address = self.element_at(pointer, self.i8(), bytes);
        if bytes.ty().is_vector() {
            address.set_type(bytes.ty().with_element(self.ptr()));
        }
        address
    }

    fn load_elements(&self, ty: Type, pointer: Value) -> Value {
        self.op("llvm.load").operands(&[pointer]).attr("alignment", element_alignment(ty)).value(ty)
    }

    fn store_elements(&self, value: Value, pointer: Value) -> Op {
        self.op("llvm.store").operands(&[value, pointer]).attr("alignment", element_alignment(value.ty())).build()
    }

    fn variable(&self, ty: Type) -> Value {
        let around = self.block().parent().expect("the block is in a function");
        let function = around.cast::<Function>().or_else(|| around.enclosing()).expect("the block is in a function");
        let entry = Builder::at_start(function.body()).at(self.location());
        let variable = entry.alloca(ty, entry.long(1));
        variable.defining_op().expect("it was allocated").set_attr(VARIABLE, self.unit_attr());
        variable
    }
}

fn element_alignment(ty: Type) -> Attr {
    ty.context().i64_attr(ty.element().alignment().unwrap_or(1))
}

/// Gives a new memory op the alias classes of the one that it stands for.
pub fn inherit_alias(new: Op, original: Op) {
    if let Some(classes) = original.attr(ALIAS) {
        new.set_attr(ALIAS, classes);
    }
}

/// Accumulates a sum that was gathered in place of `original`. If `original` never ran, its address may be invalid,
/// so a sum of zero is not written.
pub fn accumulate_unless_zero(b: &Builder, sum: Value, pointer: Value, original: Op) {
    let nonzero = b.any(b.cmpf(FloatPredicate::Une, sum, b.zero(sum.ty())));
    b.if_then(nonzero, |b| inherit_alias(b.accumulate(sum, pointer), original));
}

pub fn is_finished(op: Op) -> bool {
    op.attr("loop_annotation").is_some_and(|hints| hints.to_string().contains("disable = true"))
}

/// Tells LLVM to neither vectorise nor unroll a loop, which would only cost compile time.
pub fn mark_finished(op: Op) {
    let hints = "#llvm.loop_annotation<vectorize = <disable = true>, unroll = <disable = true>>";
    op.set_attr("loop_annotation", op.context().parse_attr(hints));
}

/// Marks a loop that a pass of this crate added or has dealt with, and that is not to be vectorised.
pub fn mark_scaffolding(root: ForOp) {
    root.set_attr(SCAFFOLDING, root.context().unit_attr());
    mark_finished(*root);
}

/// Heap memory that is freed at the end of the builder's block.
pub fn allocate_for_block(b: &Builder, bytes: Value, symbols: &mut Symbols) -> Value {
    let memory = b.call(symbols.declare("malloc", &[b.i64()], Some(b.ptr())), &[bytes]).result(0);
    Builder::before_terminator(b.block()).call(symbols.declare("free", &[b.ptr()], None), &[memory]);
    memory
}
