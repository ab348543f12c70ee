//! The slopes of the `math` dialect's functions.

use super::Number;
use qopt_ad::{LinearBuilder, RuleRegistry};
use qopt_ir::{Builder, FloatPredicate, Registry, Value};
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

const FUNCTIONS: [&str; 35] = [
    "absf",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "ceil",
    "clampf",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "fma",
    "fpowi",
    "log",
    "log10",
    "log1p",
    "log2",
    "powf",
    "round",
    "roundeven",
    "rsqrt",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
];

pub fn register(registry: &mut Registry) {
    for name in FUNCTIONS.into_iter().chain(["trunc"]) {
        registry.add_forward_rule(&format!("math.{name}"), move |b, op, tangents| {
            let slopes = slopes_of_math(name, b, &op.operands(), Number::new(b, op.result(0))).unwrap_or_default();
            let terms = tangents.iter().zip(slopes).map(|(&tangent, slope)| Some(b.scale(tangent?, *slope?)));
            Ok(vec![b.sum_tangents(terms)])
        });
    }
    registry.add_forward_rule("math.sincos", |b, op, tangents| {
        let (sin, cos) = (op.result(0), op.result(1));
        Ok(vec![tangents[0].map(|dx| b.scale(dx, cos)), tangents[0].map(|dx| b.scale(dx, b.negf(sin)))])
    });
}

/// The slope of `y = name(operands)` along each operand. One that is missing is zero.
/// `None` if there is no such function of so many operands.
pub fn slopes_of_math(name: &str, b: &Builder, operands: &[Value], y: Number) -> Option<Vec<Option<Number>>> {
    let x = Number::new(b, *operands.first()?);
    let other = |index: usize| Number::new(b, operands[index]);
    let sign = |x: Number| x.constant(1.0).with("copysign", *x);
    let indicator = |x: Number| x.choose(FloatPredicate::Oeq, y, y.constant(1.0), y.constant(0.0));
    let slopes = match (name, operands.len()) {
        ("ceil" | "floor" | "round" | "roundeven" | "trunc", 1) => vec![],
        ("absf", 1) => vec![sign(x)],
        ("copysign", 2) => vec![sign(x) * sign(other(1))],
        ("extremum", 2) => vec![indicator(x), 1.0 - indicator(x)],
        ("clampf", 3) => {
            let outside = 1.0 - indicator(x);
            vec![indicator(x), outside * indicator(other(1)), outside * (1.0 - indicator(other(1)))]
        }
        ("fma", 3) => vec![other(1), x, x.constant(1.0)],
        ("sqrt", 1) => vec![0.5 / y],
        ("rsqrt", 1) => vec![-0.5 * y * y * y],
        ("cbrt", 1) => vec![1.0 / (3.0 * y * y)],
        ("exp", 1) => vec![y],
        ("exp2", 1) => vec![y * LN_2],
        // Not y + 1, which is all rounding error for a very negative x.
        ("expm1", 1) => vec![x.apply("exp")],
        ("log", 1) => vec![1.0 / x],
        ("log2", 1) => vec![1.0 / (x * LN_2)],
        ("log10", 1) => vec![1.0 / (x * LN_10)],
        ("log1p", 1) => vec![1.0 / (1.0 + x)],
        ("powf", 2) => {
            // x^0 is flat in x, and 0^p in p, though the formulas give NaN there.
            let power = other(1);
            vec![power.where_nonzero(power * x.with("powf", *(power - 1.0))), x.where_nonzero(y * x.apply("log"))]
        }
        ("fpowi", 2) => {
            let power = Number::new(b, b.value("arith.sitofp", &[operands[1]], x.ty()));
            vec![power.where_nonzero(power * x.with("fpowi", b.subi(operands[1], b.int(operands[1].ty(), 1))))]
        }
        ("sin", 1) => vec![x.apply("cos")],
        ("cos", 1) => vec![-x.apply("sin")],
        ("tan", 1) => vec![1.0 + y * y],
        ("asin", 1) => vec![1.0 / ((1.0 - x) * (1.0 + x)).apply("sqrt")],
        ("acos", 1) => vec![-1.0 / ((1.0 - x) * (1.0 + x)).apply("sqrt")],
        ("atan", 1) => vec![1.0 / (1.0 + x * x)],
        ("atan2", 2) => {
            let norm = x * x + other(1) * other(1);
            vec![other(1) / norm, -x / norm]
        }
        ("sinh", 1) => vec![x.apply("cosh")],
        ("cosh", 1) => vec![x.apply("sinh")],
        ("tanh", 1) => vec![(1.0 - y) * (1.0 + y)],
        ("asinh", 1) => vec![1.0 / (x * x + 1.0).apply("sqrt")],
        ("acosh", 1) => vec![1.0 / ((x - 1.0) * (x + 1.0)).apply("sqrt")],
        ("atanh", 1) => vec![1.0 / ((1.0 - x) * (1.0 + x))],
        ("erf", 1) => vec![FRAC_2_SQRT_PI * (-(x * x)).apply("exp")],
        ("erfc", 1) => vec![-FRAC_2_SQRT_PI * (-(x * x)).apply("exp")],
        _ => return None,
    };
    Some(slopes.into_iter().map(Some).collect())
}
