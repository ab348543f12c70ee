//! Finds rounding by a magic constant.
//!
//! Adding a constant so large that the sum's last place is 1, or a table's step, rounds the other term. That sum's
//! bits, and the sum less the constant, are steps with no slope, so the ops that take them are marked inactive.

use crate::analysis::moved_operands;
use qopt_ad::attributes::INACTIVE;
use qopt_ir::{Function, Op, Value};
use qopt_reversal::base_pointer;

/// How far a pattern is followed through selects, branches, vectors, barriers and spills.
const DEPTH: usize = 8;
/// How many ops may lie between a spill and its reload.
const NEARBY: usize = 32;

pub fn mark_rounded_values(function: Function) {
    for op in function.walk() {
        let is_rounded = match op.name() {
            "arith.bitcast" | "llvm.bitcast" => magic_of_sum(op.operand(0), DEPTH).is_some(),
            "arith.addf" | "arith.subf" => [(0, 1), (1, 0)].iter().any(|&(sum, constant)| {
                let removed = magic(op.operand(constant), DEPTH);
                removed.is_some() && removed == magic_of_sum(op.operand(sum), DEPTH)
            }),
            _ => false,
        };
        if is_rounded {
            op.set_attr(INACTIVE, op.context().unit_attr());
        }
    }
}

/// The binary exponent of a value that is always a magic constant, of either sign: a large power of two or one and a
/// half times one, plus at most an exponent's bias.
fn magic(value: Value, depth: usize) -> Option<i32> {
    if let Some(constant) = value.constant_float().map(f64::abs).filter(|constant| constant.is_normal()) {
        let (digits, finest_step) = match value.ty().element().width()? {
            32 => (23, -10),
            64 => (52, -20),
            80 => (63, -20),
            _ => return None,
        };
        let exponent = constant.log2().floor() as i32;
        let beyond_half = (constant / 2f64.powi(exponent) * 2.0).fract() / 2.0;
        let is_round = beyond_half <= 2f64.powi(-digits) * if digits > 23 { 1048576.0 } else { 1024.0 };
        return (exponent - digits >= finest_step && is_round).then_some(exponent);
    }
    match value.defining_op()?.name() {
        "math.copysign" | "arith.negf" => magic(value.defining_op()?.operand(0), depth.checked_sub(1)?),
        _ => agreed(value, depth, magic),
    }
}

fn magic_of_sum(value: Value, depth: usize) -> Option<i32> {
    let op = value.defining_op()?;
    match op.name() {
        "arith.addf" | "arith.subf" if !op.has_attr(INACTIVE) => {
            magic(op.operand(1), DEPTH).or_else(|| magic(op.operand(0), DEPTH))
        }
        "math.fma" => magic(op.operand(2), DEPTH),
        _ => agreed(value, depth, magic_of_sum),
    }
}

/// What `find` says of every value that `value` may be a copy of.
fn agreed(value: Value, depth: usize, find: fn(Value, usize) -> Option<i32>) -> Option<i32> {
    let (op, depth) = (value.defining_op()?, depth.checked_sub(1)?);
    let sources = match op.name() {
        "llvm.extractelement" => vec![op.operand(0)],
        "llvm.insertelement" => {
            let chain = std::iter::successors(Some(op), |insert| insert.operand(0).defined_by("llvm.insertelement"));
            chain.map(|insert| insert.operand(1)).collect()
        }
        "scf.if" => op.blocks().into_iter().map(|block| block.terminator().operand(value.position())).collect(),
        // A variable that is `volatile` or passed to a barrier, which keeps the compiler from cancelling the constant.
        "llvm.load" if op.has_attr("volatile_") || base_pointer(op.operand(0)).defined_by("llvm.alloca").is_some() => {
            stored_before(op)
        }
        _ => moved_operands(op)?,
    };
    let first = find(*sources.first()?, depth)?;
    sources[1..].iter().all(|&source| find(source, depth) == Some(first)).then_some(first)
}

/// What a load reads, by the stores just before it: one value, or else all the elements of a vector.
fn stored_before(load: Op) -> Vec<Value> {
    let (pointer, earlier) = (load.operand(0), std::iter::successors(load.previous(), |op| op.previous()).take(NEARBY));
    let is_beside = |op: &Op| op.is("llvm.store") && base_pointer(op.operand(1)) == base_pointer(pointer);
    let stores: Vec<Op> = earlier.filter(is_beside).collect();
    let exact = stores.iter().find(|store| store.operand(1) == pointer && store.operand(0).ty() == load.result(0).ty());
    let is_behind_barrier = || base_pointer(pointer).users().any(|user| user.is("llvm.inline_asm"));
    match exact {
        Some(store) => vec![store.operand(0)],
        None => stores.iter().filter(|_| is_behind_barrier()).map(|store| store.operand(0)).collect(),
    }
}
