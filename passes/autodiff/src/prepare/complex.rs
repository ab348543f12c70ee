//! States the derivatives of C's complex functions and of the compiler's complex product and quotient.

use super::numerical::{call_pure, linearized, suffix};
use super::{assemble, leaf_types, leaves};
use crate::rules::Number;
use qopt_ad::attributes::INACTIVE;
use qopt_ir::{Builder, Call, Op, Symbols, Type, Value};
use qopt_reversal::PURE;
use std::ops::{Add, Div, Mul, Neg};

const FUNCTIONS: [&str; 24] = [
    "conj", "creal", "cimag", "cabs", "carg", "cproj", "cexp", "clog", "csqrt", "cpow", "csin", "ccos", "ctan",
    "csinh", "ccosh", "ctanh", "casin", "cacos", "catan", "casinh", "cacosh", "catanh", "mul", "div",
];

#[derive(Clone, Copy)]
struct Complex(Number, Number);

impl Complex {
    fn real(self, value: f64) -> Self {
        Self(self.0.constant(value), self.0.constant(0.0))
    }
}

impl Add for Complex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Neg for Complex {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Mul for Complex {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

impl Div for Complex {
    type Output = Self;

    /// Scaled first, so that the divisor's square neither overflows nor vanishes.
    fn div(self, other: Self) -> Self {
        let size = other.0.apply("absf") + other.1.apply("absf");
        let (re, im) = (other.0 / size, other.1 / size);
        let (product, norm) = (self * Self(re, -im), (re * re + im * im) * size);
        Self(product.0 / norm, product.1 / norm)
    }
}

/// Returns whether `op` was a call of such a function.
pub fn expand(op: Op, symbols: &mut Symbols) -> bool {
    let Some(call) = op.cast::<Call>().filter(|call| !call.has_attr(INACTIVE) && op.result_count() == 1) else {
        return false;
    };
    let part = leaf_types(op.result(0).ty()).first().map(|ty| ty.element()).filter(|ty| ty.is_float());
    let name = call.callee().zip(part).and_then(|(name, part)| match name {
        "__muldc3" | "__mulsc3" | "__mulxc3" | "__divdc3" | "__divsc3" | "__divxc3" => Some(&name[2..5]),
        _ => name.strip_suffix(suffix(part)),
    });
    let Some(name) = name.filter(|name| FUNCTIONS.contains(name)) else { return false };
    let (b, uses) = (&Builder::after(op), op.result(0).uses());
    let pair = part.map(|part| b.struct_type(&[part, part])).filter(|_| call.operand(0).ty().is_pointer());
    let by_value = |argument| pair.map_or(argument, |pair| load_pair(&Builder::before(op), pair, argument));
    let parts: Vec<_> = call.arguments().into_iter().flat_map(|argument| unpack(b, by_value(argument))).collect();
    let expected = if matches!(name, "cpow" | "mul" | "div") { 4 } else { 2 };
    if parts.len() != expected || parts.iter().any(|value| Some(value.ty()) != part) {
        return false;
    }

    let inputs: Vec<_> = parts.chunks(2).map(|z| Complex(Number::new(b, z[0]), Number::new(b, z[1]))).collect();
    let (z, result) = (inputs[0], op.result(0));
    if let Some((_, parts)) = [("conj", vec![*z.0, *-z.1]), ("creal", vec![*z.0]), ("cimag", vec![*z.1])]
        .into_iter()
        .find(|row| row.0 == name)
    {
        op.replace_with(&[pack(b, result.ty(), &mut parts.into_iter())]);
        return true;
    }
    let stated = if matches!(name, "cabs" | "carg") {
        let length =
            Number::new(b, call_pure(b, symbols, &format!("hypot{}", suffix(result.ty())), &parts, result.ty()));
        let (cos, sin) = (length.where_nonzero(z.0 / length), length.where_nonzero(z.1 / length));
        let slopes = if name == "cabs" { [cos, sin] } else { [-sin / length, cos / length] };
        linearized(b, result, parts.into_iter().zip(slopes.map(|slope| *slope)))
    } else {
        let slopes = Library { b: *b, symbols, call }.derivatives(name, &inputs);
        // The Cauchy-Riemann equations.
        let of_real = inputs.iter().zip(&slopes).flat_map(|(z, d)| [(*z.0, *d.0), (*z.1, *-d.1)]);
        let of_imaginary = inputs.iter().zip(&slopes).flat_map(|(z, d)| [(*z.0, *d.1), (*z.1, *d.0)]);
        let value = unpack(b, result);
        let stated = [
            linearized(b, value[0], of_real.collect::<Vec<_>>()),
            linearized(b, value[1], of_imaginary.collect::<Vec<_>>()),
        ];
        pack(b, result.ty(), &mut stated.into_iter())
    };
    uses.iter().for_each(|used| used.user.set_operand(used.index, stated));
    op.set_attr(INACTIVE, b.unit_attr());
    if pair.is_none() {
        op.set_attr(PURE, b.unit_attr());
    }
    true
}

/// The C ABI passes a complex `long double` in memory.
fn load_pair(b: &Builder, pair: Type, pointer: Value) -> Value {
    let part = |(ty, offset)| b.load(ty, b.bytes_after(pointer, offset));
    b.aggregate(pair, &leaf_types(pair).into_iter().zip([0, 16]).map(part).collect::<Vec<_>>())
}

/// The C ABI passes a complex number as two scalars, a struct, an array or a vector.
fn unpack(b: &Builder, value: Value) -> Vec<Value> {
    let element = |index| b.extract_element(value, index);
    if value.ty().is_vector() { (0..2).map(element).collect() } else { leaves(b, value) }
}

fn pack(b: &Builder, ty: Type, parts: &mut impl Iterator<Item = Value>) -> Value {
    let insert = |vector, (index, part)| b.insert_element(vector, index, part);
    if ty.is_vector() { (0..2).zip(parts).fold(b.zero(ty), insert) } else { assemble(b, ty, parts) }
}

struct Library<'a> {
    b: Builder,
    symbols: &'a mut Symbols,
    /// Shows how complex numbers are passed.
    call: Call,
}

impl Library<'_> {
    fn call(&mut self, name: &str, inputs: &[Complex]) -> Complex {
        let (b, types) = (&self.b, Type::of_all(&self.call.arguments()));
        if types[0].is_pointer() {
            return self.call_in_double(name, inputs);
        }
        let per_input = if types[0].is_float() { 2 } else { 1 };
        let parts = &mut inputs.iter().flat_map(|z| [*z.0, *z.1]);
        let arguments: Vec<_> = (0..inputs.len() * per_input).map(|_| pack(b, types[0], parts)).collect();
        let name = format!("{name}{}", suffix(inputs[0].0.ty()));
        let result = unpack(b, call_pure(b, self.symbols, &name, &arguments, self.call.result(0).ty()));
        Complex(Number::new(b, result[0]), Number::new(b, result[1]))
    }

    /// The slopes of `long double` functions have the precision of `double`.
    fn call_in_double(&mut self, name: &str, inputs: &[Complex]) -> Complex {
        let (b, ty) = (&self.b, inputs[0].0.ty());
        let arguments: Vec<_> =
            inputs.iter().flat_map(|z| [*z.0, *z.1]).map(|part| b.cast_float(part, b.f64())).collect();
        let result = leaves(b, call_pure(b, self.symbols, name, &arguments, b.struct_type(&[b.f64(), b.f64()])));
        Complex(Number::new(b, b.cast_float(result[0], ty)), Number::new(b, b.cast_float(result[1], ty)))
    }

    /// The complex derivative with respect to each input.
    fn derivatives(&mut self, name: &str, inputs: &[Complex]) -> Vec<Complex> {
        let (z, w) = (inputs[0], inputs[inputs.len() - 1]);
        let one = z.real(1.0);
        let mut of = |name: &str, z: Complex| self.call(name, &[z]);
        let inverse_square = |z: Complex| one / (z * z);
        vec![match name {
            "mul" => return vec![w, z],
            "div" => return vec![one / w, -(z / w) / w],
            "cpow" => {
                let by_base = w * self.call("cpow", &[z, w + -one]);
                return vec![by_base, self.call("cpow", &[z, w]) * self.call("clog", &[z])];
            }
            "cexp" => of("cexp", z),
            "clog" => one / z,
            "csqrt" => z.real(0.5) / of("csqrt", z),
            "csin" => of("ccos", z),
            "ccos" => -of("csin", z),
            "ctan" => inverse_square(of("ccos", z)),
            "csinh" => of("ccosh", z),
            "ccosh" => of("csinh", z),
            "ctanh" => inverse_square(of("ccosh", z)),
            "casin" => one / of("csqrt", one + -(z * z)),
            "cacos" => -one / of("csqrt", one + -(z * z)),
            "catan" => one / (one + z * z),
            "casinh" => one / of("csqrt", one + z * z),
            "cacosh" => one / (of("csqrt", z + -one) * of("csqrt", z + one)),
            "catanh" => one / (one + -(z * z)),
            _ => one,
        }]
    }
}
