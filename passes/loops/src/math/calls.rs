//! Spells out the library functions that have no `math` op, but are little more than one, so that they vectorise.

use qopt_ir::{Builder, Call, FloatPredicate, Function, Value};
use qopt_reversal::PURE;

pub fn spell_out_calls(function: Function) {
    // Nothing is differentiated from here on.
    function.walk().into_iter().filter(|op| op.is("ad.linearize")).for_each(|op| op.replace_with(&[op.operand(0)]));
    for call in function.find_all::<Call>().into_iter().filter(|call| call.has_attr(PURE)) {
        let b = Builder::before(*call);
        let result = match (call.callee(), &call.arguments()[..]) {
            (Some("hypot"), &[x, y]) if x.ty() == b.f64() => length(&b, [x, y], 500, 600),
            (Some("hypotf"), &[x, y]) if x.ty() == b.f32() => length(&b, [x, y], 50, 100),
            (Some("exp10" | "exp10f"), &[x]) => b.apply("math.powf", &[b.float(x.ty(), 10.0), x]),
            _ => continue,
        };
        call.replace_with(&[result]);
    }
}

/// Sides beyond 2 to the power of `safe`, either way, are scaled by 2 to the power of `shift`, so that their squares
/// neither overflow nor vanish.
fn length(b: &Builder, sides: [Value; 2], safe: i32, shift: i32) -> Value {
    let number = |value: f64| b.float(sides[0].ty(), value);
    let [x, y] = sides.map(|side| b.apply("math.absf", &[side]));
    let longer = b.apply("arith.maxnumf", &[x, y]);
    let is_huge = b.cmpf(FloatPredicate::Ogt, longer, number(2f64.powi(safe)));
    let is_tiny = b.cmpf(FloatPredicate::Olt, longer, number(2f64.powi(-safe)));
    let [scale, back] = [-1, 1].map(|sign| {
        let power = |sign: i32| number(2f64.powi(sign * shift));
        b.select(is_huge, power(sign), b.select(is_tiny, power(-sign), number(1.0)))
    });
    let [x, y] = [x, y].map(|side| b.mulf(side, scale));
    let length = b.mulf(b.apply("math.sqrt", &[b.addf(b.mulf(x, x), b.mulf(y, y))]), back);
    // An infinite side wins over NaN.
    b.select(b.cmpf(FloatPredicate::Oeq, longer, number(f64::INFINITY)), longer, length)
}
