//! Rewrites the disguises of a 64-bit word as the integer ops that the analyses follow.

use qopt_ir::{Builder, Function, Op, Type, Value};

/// How far a pointer is followed back through masks and choices.
const DEPTH: usize = 4;

pub fn simplify(function: Function) {
    for op in function.walk().into_iter().filter(|op| !op.is_erased()) {
        match op.name() {
            "llvm.inttoptr" => reload_as_integer(op.operand(0), DEPTH),
            "llvm.bitcast" | "arith.bitcast" if is_packed(op.result(0).ty()) => unpack(op),
            "llvm.bitcast" | "arith.bitcast" if is_packed(op.operand(0).ty()) => _ = pack(op),
            _ => {}
        }
    }
}

/// A pointer that is boxed in a NaN may have been loaded as a `double`.
fn reload_as_integer(word: Value, depth: usize) {
    let Some(op) = word.defining_op().filter(|_| depth > 0) else { return };
    match (op.name(), op.operands().first().and_then(|value| value.defined_by("llvm.load"))) {
        ("arith.bitcast", Some(load)) => op.replace_with(&[Builder::after(load).load(word.ty(), load.operand(0))]),
        ("arith.andi" | "arith.ori" | "arith.xori" | "arith.addi" | "arith.select", _) => {
            (0..op.operand_count()).for_each(|index| reload_as_integer(op.operand(index), depth - 1));
        }
        _ => {}
    }
}

/// SIMD code casts freely between vectors of integers, of which each word is left as such a small vector.
fn is_packed(ty: Type) -> bool {
    ty.is_vector() && ty.element().is_integer() && ty.element().width() >= Some(8) && ty.size() <= Some(8)
}

fn cast(b: &Builder, value: Value, ty: Type) -> Value {
    if value.ty() == ty {
        value
    } else {
        b.value(if value.ty().is_vector() || ty.is_vector() { "llvm.bitcast" } else { "arith.bitcast" }, &[value], ty)
    }
}

fn word_type(vector: Type) -> Type {
    vector.context().int_type(vector.element().width().unwrap_or(0) * vector.shape()[0] as u32)
}

fn place(b: &Builder, vector: Type, index: i64) -> Value {
    b.int(word_type(vector), index * i64::from(vector.element().width().unwrap_or(0)))
}

fn unpack(op: Op) {
    let (b, vector) = (&Builder::before(op), op.result(0).ty());
    let word = cast(b, op.operand(0), word_type(vector));
    for user in op.result(0).users().filter(|user| user.is("llvm.extractelement")) {
        if let Some(index) = user.operand(1).constant_int() {
            user.replace_with(&[b.cast_unsigned(b.shrui(word, place(b, vector, index)), vector.element())]);
        }
    }
}

fn pack(op: Op) -> Option<()> {
    let (b, vector) = (&Builder::before(op), op.operand(0).ty());
    let element = |index| {
        let mut chain = std::iter::successors(op.operand(0).defined_by("llvm.insertelement"), |insert| {
            insert.operand(0).defined_by("llvm.insertelement")
        });
        let found = chain.find(|insert| insert.operand(2).constant_int().is_none_or(|at| at == index))?;
        found.operand(2).constant().map(|_| found.operand(1))
    };
    let elements = (0..vector.shape()[0]).map(element).collect::<Option<Vec<_>>>()?;
    let placed = (0..)
        .zip(elements)
        .map(|(index, element)| b.shli(b.cast_unsigned(element, word_type(vector)), place(b, vector, index)));
    op.replace_with(&[cast(b, placed.reduce(|x, y| b.ori(x, y))?, op.result(0).ty())]);
    Some(())
}
