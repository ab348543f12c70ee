//! The transposes of the ops that move tangents through shadow memory.
//!
//! A load becomes an accumulation. A store takes the adjoint out and leaves zero, since the old value is gone.

use super::mixed::{self, MIXED, TENTATIVE};
use qopt_ad::attributes::ALIAS;
use qopt_ad::{LinearBuilder, RuleRegistry};
use qopt_ir::{Builder, FloatPredicate, IntPredicate, Op, Registry, Type, Value};

/// Unit attribute on a shadow access to 8 bytes that may hold a shadow pointer or a size instead of a tangent.
pub const MAY_HOLD_ADDRESS: &str = "ad.may_hold_address";

/// Unit attribute on a shadow store whose tangent is not known. The program stops if that turns out to matter.
pub const MUST_BE_ZERO: &str = "ad.must_be_zero";

/// The bits in which a shadow keeps an address. A tag above them, as in a boxed NaN, is taken from the primal.
pub const ADDRESS_BITS: i64 = (1 << 52) - 1;

/// Whether an `i64` is an address or a size rather than the bits of a derivative. As a double it would be subnormal,
/// so the test can mistake only a derivative below 1e-308.
pub fn is_address_like(b: &Builder, word: Value) -> Value {
    b.cmpi(IntPredicate::Ult, b.subi(word, b.int(word.ty(), 1)), b.int(word.ty(), ADDRESS_BITS))
}

fn bits(b: &Builder, value: Value) -> Value {
    b.value("arith.bitcast", &[value], b.i64())
}

/// Gives a new access what is known about the one that it transposes.
pub(super) fn like(new: Op, original: Op) -> Op {
    for name in [ALIAS, "alignment"] {
        original.attr(name).inspect(|&value| new.set_attr(name, value));
    }
    new
}

pub(super) fn load(b: &Builder, ty: Type, pointer: Value, original: Op) -> Value {
    like(b.op("llvm.load").operands(&[pointer]).results(&[ty]).build(), original).result(0)
}

pub fn register(registry: &mut Registry) {
    registry.add_transpose_rule("llvm.load", |b, op, adjoints, _| {
        let Some(adjoint) = adjoints[0] else { return Ok(vec![]) };
        let add = |b: &Builder| _ = like(b.accumulate(adjoint, op.operand(0)), op);
        if op.has_attr(MIXED) {
            mixed::accumulate(b, adjoint, op.operand(0), op);
        } else if op.has_attr(MAY_HOLD_ADDRESS) || op.has_attr(TENTATIVE) {
            // Adding zero would flush an address to zero where subnormals are off.
            b.if_then(b.cmpf(FloatPredicate::Une, adjoint, b.zero(adjoint.ty())), add);
        } else {
            add(b);
        }
        Ok(vec![])
    });
    registry.add_transpose_rule("llvm.store", |b, op, _, _| {
        let (ty, pointer) = (op.operand(0).ty(), op.operand(1));
        let zero = b.zero(ty);
        let blank = if op.has_attr(MIXED) { mixed::blank(b, ty) } else { zero };
        let take = |b: &Builder| {
            let held = load(b, ty, pointer, op);
            like(b.store(blank, pointer), op);
            vec![held]
        };
        let is_adjoint = match op.has_attr(TENTATIVE) {
            true => Some(mixed::holds(b, ty, pointer, op)),
            false if ty != b.f64() => {
                op.has_attr(MAY_HOLD_ADDRESS).then(|| b.not(mixed::holds_address(b, pointer, op)))
            }
            false => {
                op.has_attr(MAY_HOLD_ADDRESS).then(|| b.not(is_address_like(b, bits(b, load(b, ty, pointer, op)))))
            }
        };
        // Threads that share a store can make its transpose one step only if the load is beside the clearing.
        let adjoint = match is_adjoint {
            Some(is_adjoint) => b.if_else(is_adjoint, &[ty], take, |_| vec![zero]).result(0),
            None => take(b)[0],
        };
        if op.has_attr(MUST_BE_ZERO) {
            let message = "qopt: cannot differentiate a float that is copied byte by byte from an unaligned place";
            let is_zero = b.cmpf(FloatPredicate::Oeq, adjoint, zero);
            b.op("cf.assert").operands(&[is_zero]).attr("msg", b.string_attr(message)).build();
        }
        Ok(vec![Some(adjoint)])
    });
    registry.add_transpose_rule("ad.accumulate", |b, op, _, _| {
        Ok(vec![Some(load(b, op.operand(0).ty(), op.operand(1), op))])
    });
    registry.add_transpose_rule("llvm.intr.memset", |b, op, _, _| {
        like(b.zero_bytes(op.operand(0), op.operand(2)), op);
        Ok(vec![])
    });

    registry.add_transpose_rule("memref.load", |b, op, adjoints, _| {
        if let Some(adjoint) = adjoints[0] {
            let held = like(b.op("memref.load").operands(&op.operands()).results(&[adjoint.ty()]).build(), op);
            let sum = b.add_tangents(held.result(0), adjoint);
            like(b.op("memref.store").operands(&[sum]).operands(&op.operands()).build(), op);
        }
        Ok(vec![])
    });
    registry.add_transpose_rule("memref.store", |b, op, _, _| {
        let (ty, place) = (op.operand(0).ty(), op.operands().split_off(1));
        let held = like(b.op("memref.load").operands(&place).results(&[ty]).build(), op);
        like(b.op("memref.store").operands(&[b.zero(ty)]).operands(&place).build(), op);
        Ok(vec![Some(held.result(0))])
    });
}
