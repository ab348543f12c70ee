//! Tests the coefficients of a stretch of scalar code once, in place of each tangent.
//!
//! `ad.scale` must compare its tangent with zero, which lengthens the chain of dependent operations. With finite
//! coefficients a plain product is the same, and coefficients are known early:
//!
//! ```text
//! if the sum of the coefficients is finite { the linear ops, as plain products } else { the linear ops }
//! ```

use crate::access::{Access, Facts};
use crate::emit::{Build, is_finished};
use crate::reductions::steps;
use qopt_ir::{Block, Builder, ForOp, Function, HashSet, Op, Type, Value, ValueMap};

/// With fewer guards than this, the test would cost as much as it saves.
const FEWEST_GUARDS: usize = 4;

pub fn test_coefficients(function: Function) {
    let facts = Facts::default();
    let is_left_over =
        |block: &Block| block.parent().is_some_and(|op| is_finished(op) || op.ancestors().any(is_finished));
    let blocks = function.walk().into_iter().flat_map(Op::blocks).filter(|block| !is_left_over(block));
    let stretches: Vec<Stretch> = blocks.flat_map(|block| stretches(block, &facts)).collect();
    stretches.into_iter().for_each(duplicate);
}

/// A recurrence waits on its own chain, and has time to spare for the test.
fn fewest_guards(block: Block) -> usize {
    let is_recurrence = |root: ForOp| {
        let is_chain = |index| root.result(index).ty().is_float() && steps(root, index).is_none();
        root.find_all::<ForOp>().len() == 1 && (0..root.result_count()).any(is_chain)
    };
    if block.parent().and_then(Op::cast).is_some_and(is_recurrence) { 1 } else { FEWEST_GUARDS }
}

fn is_guarded(op: Op) -> bool {
    (op.is("ad.scale") || op.is("ad.divide"))
        && op.result(0).ty().is_float()
        && !op.has_fast_math("nnan")
        && op.operand(1).constant().is_none()
}

/// Guarded products and the ops that depend on them, all of which can wait until just before `end`.
struct Stretch {
    linear: Vec<Op>,
    end: Op,
}

fn stretches(block: Block, facts: &Facts) -> Vec<Stretch> {
    let guards = |ops: &[Op]| ops.iter().filter(|&&op| is_guarded(op)).count();
    let fewest = fewest_guards(block);
    if guards(&block.ops()) < fewest {
        return vec![];
    }
    let (mut all, mut linear, mut values, mut delayed) = (vec![], vec![], HashSet::default(), Vec::<Access>::new());
    for op in block.ops() {
        let accesses = if op.region_count() > 0 || op.is_terminator() { None } else { facts.accesses(op).ok() };
        let accesses = accesses.filter(|accesses| op.is_effect_free() || !accesses.is_empty());
        let depends = op.operands().iter().any(|operand| values.contains(operand));

        let stays_ahead = |own: &Vec<Access>| own.iter().all(|a| delayed.iter().all(|b| facts.commute(a, b)));
        let fits = match &accesses {
            Some(_) if is_guarded(op) => !values.contains(&op.operand(1)),
            Some(own) => depends || stays_ahead(own),
            None => false,
        };
        if !fits {
            all.push(Stretch { linear: std::mem::take(&mut linear), end: op });
            (values, delayed) = Default::default();
        }
        if let Some(own) = accesses.filter(|_| fits && (depends || is_guarded(op))) {
            linear.push(op);
            values.extend(op.results());
            delayed.extend(own);
        }
    }
    all.retain(|stretch| guards(&stretch.linear) >= fewest);
    all
}

fn duplicate(Stretch { linear, end }: Stretch) {
    let b = Builder::before(end);
    // A reciprocal takes the division out of the chain too.
    let factor = |op: Op| match op.operand(1) {
        divisor if op.is("ad.divide") => b.divf(b.float(divisor.ty(), 1.0), divisor),
        factor => factor,
    };
    let factors: Vec<(Op, Value)> = linear.iter().filter(|&&op| is_guarded(op)).map(|&op| (op, factor(op))).collect();
    let mut coefficients: Vec<Value> = vec![];
    for &(_, coefficient) in &factors {
        if !coefficients.contains(&coefficient) {
            coefficients.push(coefficient);
        }
    }
    // Those from outside come first, so that their part of the sum can leave the loop.
    coefficients.sort_by_key(|coefficient| coefficient.block() == end.block());
    let widest =
        coefficients.iter().map(|coefficient| coefficient.ty()).max_by_key(|ty| ty.width()).expect("there are guards");
    let sum = coefficients
        .into_iter()
        .map(|c| b.cast_float(c, widest))
        .reduce(|x, y| b.addf(x, y))
        .expect("there are guards");
    let is_used_later = |value: &Value| value.users().any(|user| !linear.contains(&user));
    let later: Vec<Value> = linear.iter().flat_map(|op| op.results()).filter(is_used_later).collect();
    let copy = |b: &Builder, is_plain: bool| {
        let mut copies = ValueMap::new();
        for &op in &linear {
            if let Some(&(_, factor)) = factors.iter().find(|guarded| is_plain && guarded.0 == op) {
                copies.insert(op.result(0), b.multiply_freely(copies.apply(op.operand(0)), factor));
            } else {
                b.clone_op(op, &mut copies);
            }
        }
        copies.apply_all(&later)
    };
    let branch =
        b.if_else(b.unlikely(b.not(b.is_finite(sum))), &Type::of_all(&later), |b| copy(b, false), |b| copy(b, true));
    later
        .iter()
        .zip(branch.results())
        .for_each(|(value, result)| value.replace_uses_if(result, |using| !linear.contains(&using.user)));
    Op::erase_all(&linear);
}
