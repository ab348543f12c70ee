//! The ops that several passes of this crate create.

use qopt_ir::{Builder, ForOp, Function, Op, Type, Value};

/// Shared memory suits any vector type.
pub const SHARED_ALIGNMENT: i64 = 64;

/// The numbers of `llvm.atomicrmw`'s operations.
pub const EXCHANGE: i64 = 0;
pub const ADD: i64 = 1;
pub const OR: i64 = 5;
pub const SIGNED_MAX: i64 = 7;
pub const ADD_FLOAT: i64 = 11;

/// The `arith` op of each of those operations that has one.
pub const ATOMIC_OPERATIONS: [(i64, &str); 10] = [
    (ADD, "arith.addi"),
    (2, "arith.subi"),
    (3, "arith.andi"),
    (OR, "arith.ori"),
    (6, "arith.xori"),
    (SIGNED_MAX, "arith.maxsi"),
    (8, "arith.minsi"),
    (9, "arith.maxui"),
    (10, "arith.minui"),
    (ADD_FLOAT, "arith.addf"),
];

const MONOTONIC: i64 = 2;

pub trait Build {
    fn word(&self, value: i64) -> Value;
    fn long(&self, value: i64) -> Value;
    fn barrier(&self);
    /// Returns the old value.
    fn atomic(&self, operation: i64, pointer: Value, value: Value) -> Value;
    /// Makes the ops from `load` to `store`, which change one word, run again until no other thread comes between.
    fn retry_until_alone(&self, load: Op, store: Op);
    /// A scalar with its address, or each element of a vector with its own.
    fn elements(&self, value: Value, pointer: Value) -> Vec<(Value, Value)>;
    /// Arithmetic that is known to wrap in neither sign.
    fn exactly(&self, name: &str, a: Value, b: Value) -> Value;
    /// A thread's place in its block, counted along x first.
    fn rank(&self, coordinates: [Value; 3], sizes: [Value; 3]) -> Value;
    /// The coordinates of a rank.
    fn unrank(&self, rank: Value, sizes: &[Value]) -> Vec<Value>;
    fn product(&self, factors: &[Value]) -> Value;
    /// Stack memory of the function around the builder.
    fn variable(&self, ty: Type) -> Value;
}

impl Build for Builder {
    fn word(&self, value: i64) -> Value {
        self.int(self.i32(), value)
    }

    fn long(&self, value: i64) -> Value {
        self.int(self.i64(), value)
    }

    fn barrier(&self) {
        self.op("simt.barrier").build();
    }

    fn atomic(&self, operation: i64, pointer: Value, value: Value) -> Value {
        let attributes = [("bin_op", self.i64_attr(operation)), ("ordering", self.i64_attr(MONOTONIC))];
        self.op("llvm.atomicrmw").operands(&[pointer, value]).attrs(&attributes).value(value.ty())
    }

    fn retry_until_alone(&self, load: Op, store: Op) {
        let (word, pointer) = (load.result(0), load.operand(0));
        let attempts = self.empty_while(&[self.zero(word.ty())], &[word.ty()]);
        let (b, expected) = (Builder::at_end(attempts.before()), attempts.before().argument(0));
        word.replace_uses(expected);
        while let Some(step) = load.next().filter(|&step| step != store) {
            b.insert(step);
        }
        let orderings = ["success_ordering", "failure_ordering"].map(|name| (name, b.i64_attr(MONOTONIC)));
        let swap = b.op("llvm.cmpxchg").operands(&[pointer, expected, store.operand(0)]).attrs(&orderings);
        let outcome = swap.value(b.struct_type(&[word.ty(), b.i1()]));
        b.scf_condition(b.not(b.extract_value(outcome, 1)), &[b.extract_value(outcome, 0)]);
        Builder::at_end(attempts.after()).scf_yield(&attempts.after().arguments());
        load.erase();
    }

    fn elements(&self, value: Value, pointer: Value) -> Vec<(Value, Value)> {
        let [count] = value.ty().shape()[..] else { return vec![(value, pointer)] };
        let at = |lane| self.element_at(pointer, value.ty().element(), self.long(lane));
        (0..count).map(|lane| (self.extract_element(value, lane), at(lane))).collect()
    }

    fn exactly(&self, name: &str, a: Value, b: Value) -> Value {
        let flags = self.parse_attr("#arith.overflow<nsw, nuw>");
        self.op(name).operands(&[a, b]).attr("overflowFlags", flags).value(a.ty())
    }

    fn rank(&self, [x, y, z]: [Value; 3], [width, height, _]: [Value; 3]) -> Value {
        let step = |outer, size, inner| self.exactly("arith.addi", self.exactly("arith.muli", outer, size), inner);
        step(step(z, height, y), width, x)
    }

    fn unrank(&self, mut rank: Value, sizes: &[Value]) -> Vec<Value> {
        let mut coordinates = vec![];
        for &size in &sizes[..sizes.len() - 1] {
            let rest = self.divui(rank, size);
            coordinates.push(self.subi(rank, self.muli(rest, size)));
            rank = rest;
        }
        coordinates.push(rank);
        coordinates
    }

    fn product(&self, factors: &[Value]) -> Value {
        factors.iter().copied().reduce(|a, b| self.muli(a, b)).expect("there is a factor")
    }

    fn variable(&self, ty: Type) -> Value {
        let around = self.block().parent().expect("the block is in a function");
        let function = around.cast::<Function>().or_else(|| around.enclosing()).expect("the block is in a function");
        let entry = Builder::at_start(function.body()).at(self.location());
        entry.alloca(ty, entry.long(1))
    }
}

/// Has the threads of a block each write some of the `bytes` at `to`. The `source` is an address, or a byte to repeat.
pub fn write_together(b: &Builder, launch: qopt_simt::Launch, to: Value, source: Value, bytes: Value) {
    let threads = launch.threads();
    let [first, step] = [b.rank(threads.coordinates(), threads.sizes()), b.product(&threads.sizes())];
    // Whole arrays start on a word.
    let is_whole = [to, source].iter().any(|array| array.defined_by("simt.shared").is_some());
    let is_in_words = bytes.constant_int().is_some_and(|bytes| bytes % 4 == 0)
        && (source.ty().is_pointer() || source.constant_int() == Some(0));
    let (unit, shift) = if is_whole && is_in_words { (b.i32(), 2) } else { (b.i8(), 0) };
    b.for_loop([first, b.shrui(b.cast_unsigned(bytes, b.i32()), b.word(shift)), step], &[], |b, index, _| {
        let value = if source.ty().is_pointer() {
            b.load(unit, b.element_at(source, unit, index))
        } else {
            b.cast_unsigned(source, unit)
        };
        b.store(value, b.element_at(to, unit, index));
        vec![]
    });
}

pub fn aligned(allocation: Value) -> Value {
    allocation.defining_op().inspect(|op| op.set_attr("alignment", op.context().i64_attr(SHARED_ALIGNMENT)));
    allocation
}

/// The symbol whose address an op gives.
pub fn addressed_symbol(op: Op) -> Option<&'static str> {
    op.attr("global_name").filter(|_| op.is("llvm.mlir.addressof"))?.as_symbol()
}

/// Asks LLVM for so many copies of a loop's body.
pub fn unroll(op: ForOp, count: u32) {
    op.set_attr(
        "loop_annotation",
        op.context().parse_attr(&format!("#llvm.loop_annotation<unroll = <count = {count} : i32>>")),
    );
}
