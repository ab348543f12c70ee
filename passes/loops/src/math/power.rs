//! Raises each lane to its own whole power, by repeated squaring.

use crate::emit::Build;
use qopt_ir::{Builder, IntPredicate, Type, Value};

/// Lanes outside `mask` may hold anything.
pub fn whole_power(b: &Builder, base: Value, exponent: Value, mask: Option<Value>) -> Value {
    let (one, zero) = (b.float(base.ty(), 1.0), b.zero(exponent.ty()));
    let exponent = b.apply("llvm.freeze", &[mask.map_or(exponent, |mask| b.select(mask, exponent, zero))]);
    let is_negative = b.cmpi(IntPredicate::Slt, exponent, zero);
    let inits = [one, base, b.select(is_negative, b.subi(zero, exponent), exponent)];
    let squaring = b.empty_while(&inits, &Type::of_all(&inits));

    let (body, [product, square, bits]) =
        (Builder::at_end(squaring.before()), [0, 1, 2].map(|place| squaring.before().argument(place)));
    let is_odd = body.cmpi(IntPredicate::Ne, body.andi(bits, body.int(bits.ty(), 1)), zero);
    let rest = body.shrui(bits, body.int(bits.ty(), 1));
    let next = [body.select(is_odd, body.mulf(product, square), product), body.mulf(square, square), rest];
    body.scf_condition(body.any(body.cmpi(IntPredicate::Ne, rest, zero)), &next);
    Builder::at_end(squaring.after()).scf_yield(&squaring.after().arguments());

    b.select(is_negative, b.divf(one, squaring.result(0)), squaring.result(0))
}
