//! Finds conversions to an integer and back that round nothing.
//!
//! A fast `exp` scales its argument up to a float's bits, and a fast `log` scales bits down. When one feeds the other,
//! LLVM cancels the two reinterpretations and leaves what looks like truncation. But a float of that size is whole
//! already, so it comes back as it went, with its slope.

use qopt_ir::{Builder, FloatPredicate, Function, Op, Value};

pub fn bypass_exact_round_trips(function: Function) {
    for op in function.walk() {
        let Some((source, least_whole)) = scaled_source(op) else { continue };
        let (b, result) = (&Builder::after(op), op.result(0));
        let size = b.value("math.absf", &[source], source.ty());
        let is_whole = b.cmpf(FloatPredicate::Oge, size, b.float(source.ty(), least_whole));
        let converted = b.value(op.name(), &[op.operand(0)], result.ty());
        result.replace_uses(b.select(is_whole, b.cast_float(source, result.ty()), converted));
    }
}

/// The float that `op` converts back, if it was scaled up to the size of bits, and the size from which it is whole.
fn scaled_source(op: Op) -> Option<(Value, f64)> {
    let conversion = match op.name() {
        "arith.sitofp" | "arith.uitofp" => op.operand(0).defining_op()?,
        _ => return None,
    };
    let source = match (conversion.name(), op.name()) {
        ("arith.fptosi", "arith.sitofp") | ("arith.fptoui", "arith.uitofp") => conversion.operand(0),
        _ => return None,
    };
    let least_whole = match source.ty().width().filter(|_| source.ty().is_float())? {
        32 => 1.0 / f64::from(f32::EPSILON),
        64 => 1.0 / f64::EPSILON,
        _ => return None,
    };
    is_scaled(source, least_whole, 2).then_some((source, least_whole))
}

/// Whether `value` is a product with a constant of at least `scale`, or within `sums` additions of one.
fn is_scaled(value: Value, scale: f64, sums: usize) -> bool {
    value.defining_op().is_some_and(|op| match op.name() {
        "arith.mulf" | "math.fma" | "llvm.intr.fmuladd" => {
            op.operands()[..2].iter().any(|factor| factor.constant_float().is_some_and(|factor| factor.abs() >= scale))
        }
        "arith.addf" | "arith.subf" if sums > 0 => op.operands().iter().any(|&term| is_scaled(term, scale, sums - 1)),
        _ => false,
    })
}
