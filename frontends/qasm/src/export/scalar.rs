//! `arith` and `math` ops on values that do not depend on a measurement.

use qopt_ir::{FloatPredicate, IntPredicate, Op, Type};

use super::Angle;
use super::known::Known::{self, Formula, Int, Real, Undefined};
use crate::fold;
use crate::limits::{MAX_FORMULA_BYTES, MAX_FORMULA_OPERATIONS};

pub fn width(ty: Type) -> u32 {
    ty.width().unwrap_or(64).clamp(1, 64)
}

pub fn angle(value: &Known) -> Option<Angle> {
    match value {
        Real(real) if real.is_finite() => Some(Angle::Constant(*real)),
        Formula(text) => Some(Angle::Formula(text.to_string())),
        _ => None,
    }
}

fn formula(a: &Known, operator: &str, b: &Known) -> Option<Known> {
    Some(Formula(format!("({} {operator} {})", angle(a)?, angle(b)?).into()))
}

/// Each operation of a formula has one pair of brackets.
pub fn operation_count(formula: &str) -> usize {
    formula.matches('(').count()
}

pub fn is_too_long(formula: &str) -> bool {
    formula.len() > MAX_FORMULA_BYTES || operation_count(formula) > MAX_FORMULA_OPERATIONS
}

pub fn evaluate(op: Op, operands: &[Known]) -> Option<Known> {
    let (name, ty) = (op.name(), op.result_types().pop()?);
    if ty.is_shaped() || ty.width().is_some_and(|width| width > 64) {
        return None;
    }
    let int = |value: i64| Int(fold::signed(value, width(ty)));
    let real = |value: f64| Real(if width(ty) == 32 { (value as f32).into() } else { value });
    let unsigned = |value: i64| fold::unsigned(value, width(op.operand(0).ty()));
    Some(match (name, operands) {
        ("ub.poison" | "llvm.mlir.poison" | "llvm.mlir.undef", _) => Undefined,
        ("llvm.mlir.zero", _) if ty.is_float() => Real(0.0),
        ("llvm.mlir.zero", _) => Int(0),
        ("arith.constant" | "llvm.mlir.constant", _) => {
            op.result(0).constant_int().map(int).or(op.result(0).constant_float().map(Real))?
        }
        ("arith.select" | "llvm.select", [Int(condition), then, otherwise]) => {
            if *condition != 0 { then } else { otherwise }.clone()
        }
        _ if operands.contains(&Undefined) => Undefined,
        ("llvm.freeze", [same]) | ("arith.extf", [same]) | ("arith.truncf", [same @ Formula(_)]) => same.clone(),
        ("arith.cmpi", &[Int(a), Int(b)]) => Known::truth(fold::compare(IntPredicate::of(op)?, a, b)),
        ("arith.cmpf", &[Real(a), Real(b)]) => Known::truth(fold::compare_reals(FloatPredicate::of(op)?, a, b)),
        ("arith.extsi" | "arith.trunci" | "arith.index_cast", &[Int(a)]) => int(a),
        ("arith.extui" | "arith.index_castui", &[Int(a)]) => int(unsigned(a) as i64),
        ("math.absi", &[Int(a)]) => int(a.wrapping_abs()),
        ("math.ctpop", &[Int(a)]) => int(unsigned(a).count_ones().into()),
        ("arith.sitofp", &[Int(a)]) => real(a as f64),
        ("arith.uitofp", &[Int(a)]) => real(unsigned(a) as f64),
        ("arith.fptosi" | "arith.fptoui", &[Real(a)]) => int(a as i64),
        ("arith.truncf", &[Real(a)]) => real(a),
        ("math.fma", &[Real(a), Real(b), Real(c)]) => real(a.mul_add(b, c)),
        // Such as a division by zero, on a path that the program does not take.
        (_, &[Int(a), Int(b)]) if fold::integers(name, 1, 1, 64).is_some() => {
            fold::integers(name, a, b, width(ty)).map_or(Undefined, Int)
        }
        (_, &[Real(a)]) => real(fold::real(name, a)?),
        (_, &[Real(a), Real(b)]) => real(fold::reals(name, a, b)?),
        ("arith.negf", [a]) => formula(&Real(-1.0), "*", a)?,
        ("arith.addf", [a, b]) => formula(a, "+", b)?,
        ("arith.subf", [a, b]) => formula(a, "-", b)?,
        ("arith.mulf", [a, b]) => formula(a, "*", b)?,
        ("arith.divf", [a, b]) => formula(a, "/", b)?,
        ("math.sin" | "math.cos" | "math.tan" | "math.exp" | "math.log" | "math.sqrt" | "math.floor", [Formula(a)]) => {
            Formula(format!("{}({a})", &name["math.".len()..]).into())
        }
        _ => return None,
    })
}
