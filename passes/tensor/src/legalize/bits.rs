//! The ops that work on a float's bits, with the derivatives that JAX gives them.

use crate::tensor::Tensor;
use qopt_ir::Type;

/// Rounds to a narrower format, with ties to even. Its slope is 1, as that of a conversion is.
pub(super) fn reduce_precision(x: Tensor, exponent_bits: i64, mantissa_bits: i64) -> Tensor {
    let own_mantissa = match x.width() {
        64 => 52,
        32 => 23,
        _ if x.element().to_string() == "bf16" => 7,
        _ => 10,
    };
    let mut rounded = x;
    if let dropped @ 1.. = own_mantissa - mantissa_bits {
        let bits = x.to_bits();
        let nearest = (bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)) & (-1 << dropped);
        rounded = x.unary("is_finite").select(x + (nearest.bitcast(x.element()) - x.detach()), x).copy_sign(x);
    }
    if exponent_bits < x.width() - 1 - own_mantissa {
        let (size, bias) = (rounded.abs(), (1 << (exponent_bits - 1)) - 1);
        let flushed = size.lt(2f64.powi(1 - bias)).select(x.like(0.0).copy_sign(x), rounded);
        rounded = size.ge(2f64.powi(bias + 1)).select(x.like(f64::INFINITY).copy_sign(x), flushed);
    }
    rounded
}

/// Bits have no derivative, as in JAX. But its `frexp` gives a float the exponent of 0.5, which only scales it.
pub(super) fn from_bits(bits: Tensor, element: Type) -> Tensor {
    let number = bits.bitcast(element);
    let source = || {
        let joined = bits.value.defined_by("arith.ori")?;
        let masked = joined.operand(0).defined_by("arith.andi")?;
        let x = masked.operand(0).defined_by("arith.bitcast")?.operand(0).defined_by("array.detach")?.operand(0);
        let (exponent, half) = match element.to_string().as_str() {
            "f64" => (0x7ff << 52, 0x3fe << 52),
            "f32" => (0xff << 23, 0x7e << 23),
            "f16" => (0x1f << 10, 0xe << 10),
            _ => (0xff << 7, 0x7e << 7),
        };
        let is_frexp = masked.operand(1).constant_int()? == !exponent && joined.operand(1).constant_int()? == half;
        (is_frexp && x.ty() == number.ty()).then(|| bits.with(x))
    };
    source().map_or(number, |x| {
        let x = (x.abs().gt(0.0) & x.abs().lt(f64::INFINITY)).select(x, 1.0);
        number * (x / x.detach())
    })
}
