//! States the derivatives of the real library functions that are not `math` ops.
//!
//! The call stays, so the value is the library's own. An `ad.linearize` after it gives its slopes.

use crate::rules::{Number, slopes_of_math};
use qopt_ad::FORWARD_RULE;
use qopt_ad::attributes::{INACTIVE, LIKE};
use qopt_ir::{Attr, Builder, Call, FloatPredicate, Op, Symbols, Type, Value};
use qopt_reversal::PURE;
use std::f64::consts::LN_10;

/// Returns whether `op` was such a function.
pub fn expand(op: Op, symbols: &mut Symbols) -> bool {
    let call = op.cast::<Call>();
    let like = call.and_then(|call| symbols.callee(call)?.attr(LIKE)).and_then(Attr::as_str);
    let intrinsic = || op.name().strip_prefix("llvm.intr.").or_else(|| op.attr("intrin")?.as_str());
    let Some(name) = like.or_else(|| call?.callee()).or_else(intrinsic) else {
        return false;
    };
    let arguments = call.map_or_else(|| op.operands(), Call::arguments);
    let Some(ty) = arguments.iter().map(|argument| argument.ty()).find(|ty| ty.element().is_float()) else {
        return false;
    };
    if op.has_attr(INACTIVE) {
        return false;
    }
    let name = name.trim_start_matches("__").trim_end_matches("_finite").trim_start_matches("llvm.");
    let name = name.split('.').next().unwrap_or(name);
    let names = [Some(name), name.strip_suffix(suffix(ty))];
    let mut site = Site { op, b: Builder::after(op), arguments, ty, symbols };
    let expanded = names.into_iter().flatten().any(|name| site.expand(name));
    if expanded && !op.is_erased() {
        op.set_attr(INACTIVE, op.context().unit_attr());
        if like.is_none() && !site.arguments.iter().any(|argument| argument.ty().is_pointer()) {
            op.set_attr(PURE, op.context().unit_attr());
        }
    }
    expanded
}

/// What libm appends to a function's name for this type.
pub(super) fn suffix(ty: Type) -> &'static str {
    match ty.width() {
        Some(32) => "f",
        Some(80 | 128) => "l",
        _ => "",
    }
}

/// Calls a function that touches no memory, declaring it if need be.
pub(super) fn call_pure(b: &Builder, symbols: &mut Symbols, name: &str, arguments: &[Value], result: Type) -> Value {
    let call = b.call_runtime(symbols, name, arguments, Some(result));
    call.set_attr(PURE, b.unit_attr());
    call.result(0)
}

/// `value`, with these slopes along these inputs.
pub(super) fn linearized(b: &Builder, value: Value, slopes: impl IntoIterator<Item = (Value, Value)>) -> Value {
    let pairs = slopes.into_iter().flat_map(|(input, slope)| [input, slope]);
    b.apply("ad.linearize", &std::iter::once(value).chain(pairs).collect::<Vec<_>>())
}

struct Site<'a> {
    op: Op,
    /// Just after the op.
    b: Builder,
    arguments: Vec<Value>,
    ty: Type,
    symbols: &'a mut Symbols,
}

impl Site<'_> {
    fn argument(&self, index: usize) -> Number {
        Number::new(&self.b, self.arguments[index])
    }

    fn libm(&mut self, name: &str, arguments: &[Value]) -> Number {
        let name = format!("{name}{}", suffix(self.ty));
        Number::new(&self.b, call_pure(&self.b, self.symbols, &name, arguments, self.ty))
    }

    /// The derivative of this order of the digamma function.
    fn polygamma(&mut self, order: Value, x: Number) -> Number {
        let b = &self.b;
        let result = call_pure(b, self.symbols, "qopt_polygamma", &[order, b.cast_float(*x, b.f64())], b.f64());
        Number::new(b, b.cast_float(result, self.ty))
    }

    fn expand(&mut self, name: &str) -> bool {
        let ty = self.ty;
        let is_float = |value: &Value| value.ty() == ty;
        let floats: Vec<_> = self.arguments.iter().copied().filter(is_float).collect();
        if self.expand_several_results(name) {
            return true;
        }
        let Some(result) = self.op.results().into_iter().find(is_float) else { return false };
        let uses = result.uses();
        let Some(slopes) = self.slopes(name, Number::new(&self.b, result)) else { return false };
        let stated = linearized(&self.b, result, floats.iter().zip(&slopes).filter_map(|(&x, s)| Some((x, *(*s)?))));
        uses.iter().for_each(|used| used.user.set_operand(used.index, stated));
        true
    }

    /// One slope for each float argument.
    fn slopes(&mut self, name: &str, y: Number) -> Option<Vec<Option<Number>>> {
        let b = &self.b.clone();
        let (x, zero) = (self.argument(0), b.int(b.i32(), 0));
        let next = |order: Value, step| b.addi(order, b.int(order.ty(), step));
        let slopes = match (name, self.arguments.len()) {
            ("exp10", 1) => vec![(x * LN_10).apply("exp") * LN_10],
            ("hypot", 2) => {
                let length = self.libm("hypot", &self.arguments.clone());
                (0..2).map(|i| length.where_nonzero(self.argument(i) / length)).collect()
            }
            ("fdim", 2) => {
                let slope = x.choose(FloatPredicate::Ogt, self.argument(1), x.constant(1.0), x.constant(0.0));
                vec![slope, -slope]
            }
            ("fmod" | "remainder" | "drem", 2) | ("remquo", 3) => {
                vec![x.constant(1.0), -((x - y) / self.argument(1)).apply("round")]
            }
            ("ldexp" | "scalbn" | "scalbln", 2) => {
                let exponent = b.cast_signed(self.arguments[1], b.i32());
                vec![self.libm("ldexp", &[*x.constant(1.0), exponent])]
            }
            ("powi", 2) => return slopes_of_math("fpowi", b, &self.arguments, y),
            ("nextafter" | "nexttoward" | "canonicalize", _) => vec![x.constant(1.0)],
            ("rint" | "nearbyint", 1) => vec![],
            ("lgamma" | "gamma", 1) | ("lgamma_r" | "lgammaf_r", 2) => vec![self.polygamma(zero, x)],
            ("tgamma", 1) => vec![self.libm("tgamma", &[*x]) * self.polygamma(zero, x)],
            ("qopt_polygamma", 2) => vec![self.polygamma(next(self.arguments[0], 1), self.argument(1))],
            ("j0" | "j1" | "jn" | "y0" | "y1" | "yn", _) => {
                let order = name[1..].parse().map_or(self.arguments[0], |order| b.int(b.i32(), order));
                let (family, x) = (format!("{}n", &name[..1]), *self.arguments.last()?);
                vec![(self.libm(&family, &[next(order, -1), x]) - self.libm(&family, &[next(order, 1), x])) * 0.5]
            }
            _ => {
                let name = match name {
                    "fabs" => "absf",
                    "pow" => "powf",
                    "fmuladd" => "fma",
                    "fmax" | "fmin" | "maxnum" | "minnum" | "maximum" | "minimum" => "extremum",
                    name => name,
                };
                // The `math` op stands for the result where there is one, so that a slope has a slope in turn.
                let op = format!("math.{name}");
                let has_op =
                    b.hook(FORWARD_RULE, &op).is_some() && slopes_of_math(name, b, &self.arguments, y).is_some();
                let y = if has_op { Number::new(b, b.apply(&op, &self.arguments)) } else { y };
                return slopes_of_math(name, b, &self.arguments, y);
            }
        };
        Some(slopes.into_iter().map(Some).collect())
    }

    /// Replaces a function that returns a pair, or half of it through a pointer, by ops with one result.
    fn expand_several_results(&mut self, name: &str) -> bool {
        let (b, x) = (&self.b.clone(), self.argument(0));
        let pair = match name {
            "sincos" => [*x.apply("sin"), *x.apply("cos")],
            "modf" => {
                let whole = x.apply("trunc");
                let fraction =
                    x.apply("absf").choose(FloatPredicate::Oeq, x.constant(f64::INFINITY), x.constant(0.0), x - whole);
                [linearized(b, b.apply("math.copysign", &[*fraction, *x]), [(*x, *x.constant(1.0))]), *whole]
            }
            "frexp" => {
                let both = b.value("llvm.intr.frexp", &[*x], b.struct_type(&[self.ty, b.i32()]));
                both.defining_op().inspect(|op| op.set_attr(INACTIVE, b.unit_attr()));
                let exponent = b.extract_value(both, 1);
                let slope = self.libm("ldexp", &[*x.constant(1.0), b.subi(b.zero(b.i32()), exponent)]);
                [linearized(b, b.extract_value(both, 0), [(*x, *slope)]), exponent]
            }
            _ => return false,
        };
        let pointers = &self.arguments[1..];
        pair[2 - pointers.len()..].iter().zip(pointers).for_each(|(&value, &pointer)| _ = b.store(value, pointer));
        let results = self.op.result_types().into_iter();
        self.op.replace_with(&results.map(|ty| super::assemble(b, ty, &mut pair.into_iter())).collect::<Vec<_>>());
        true
    }
}
