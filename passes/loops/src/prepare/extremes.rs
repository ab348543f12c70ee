//! Splits a search for the greatest or least value into finding the winner and computing it again.
//!
//! ```text
//! for i { best = max(best, f(i)) }   =>   for i { if f(i) > best { best = f(i); winner = i } }   best = f(winner)
//! ```
//!
//! No derivative then flows through the loop, so the backward sweep stores nothing for it and reverses one iteration.
//! The result is the same. The loop must not write memory.

use crate::search::Search;
use qopt_ir::{Builder, EffectKind, FloatPredicate, ForOp, Function, HashSet, IntPredicate, Op, Value, ValueMap};

/// Returns whether anything changed.
pub fn split_searches(function: Function) -> bool {
    let mut changed = false;
    for root in function.walk_post_order().into_iter().filter_map(Op::cast::<ForOp>) {
        let only_reads = || root.effects().is_some_and(|all| all.iter().all(|effect| effect.kind == EffectKind::Read));
        if root.result_count() > 0 && !root.is_unsigned() && only_reads() {
            changed |= root != (0..root.result_count()).fold(root, |root, index| split(root, index).unwrap_or(root));
        }
    }
    changed
}

fn split(root: ForOp, index: usize) -> Option<ForOp> {
    if !root.result(index).is_used() || !root.result(index).ty().is_float() {
        return None;
    }
    spell_out_extreme(root, index);
    let candidate = Search::of(root, index)?.candidate;
    let slice = slice_of(root, candidate)?;
    let (body, none) = (root.body(), root.upper());
    let take = root.yielded()[index].defining_op()?.operand(0);
    let winner = body.add_argument(none.ty(), root.location());
    body.terminator().append_operands(&[Builder::before_terminator(body).select(take, root.counter(), winner)]);
    let root = root.extend(&[none], &[none.ty()]).cast::<ForOp>()?;
    let (b, best, winner) = (Builder::after(*root), root.result(index), root.result(root.result_count() - 1));
    let again = |b: &Builder| {
        let mut copies = ValueMap::new();
        // The clamp changes nothing, and tells later passes that the winner is one of the loop's iterations.
        copies.insert(root.counter(), b.maxsi(b.minsi(winner, b.subi(none, b.int(none.ty(), 1))), root.lower()));
        slice.iter().for_each(|&op| _ = b.clone_op(op, &mut copies));
        vec![copies.apply(candidate)]
    };
    let found = b.cmpi(IntPredicate::Ne, winner, none);
    best.replace_uses(b.if_else(found, &[best.ty()], again, |_| vec![root.inits()[index]]).result(0));
    Some(root)
}

/// Turns `fmax` or `fmin` of the carried value into a comparison and a choice.
fn spell_out_extreme(root: ForOp, index: usize) -> Option<()> {
    let (best, next) = (root.carried()[index], root.yielded()[index]);
    let op = next.defining_op().filter(|_| best.uses().len() == 1 && next.uses().len() == 1)?;
    let order = match op.name() {
        "arith.maxnumf" => FloatPredicate::Ogt,
        "arith.minnumf" => FloatPredicate::Olt,
        _ => return None,
    };
    let candidate = op.operand(1 - op.operands().iter().position(|&operand| operand == best)?);
    let search = Search { value: index, positions: vec![], candidate, order, replaces_nan: !op.has_fast_math("nnan") };
    let b = Builder::before(op);
    op.replace_with(&[b.select(search.beats(&b, candidate, best), candidate, best)]);
    Some(())
}

/// The ops of the loop's body that a value needs, in order, unless it depends on an earlier iteration.
fn slice_of(root: ForOp, value: Value) -> Option<Vec<Op>> {
    let mut needed: HashSet<Value> = [value].into_iter().collect();
    let mut slice = vec![];
    for op in root.body().body_ops().into_iter().rev() {
        if op.results().iter().any(|result| needed.contains(result)) {
            needed.extend(op.captures());
            slice.push(op);
        }
    }
    slice.reverse();
    root.carried().iter().all(|carried| !needed.contains(carried)).then_some(slice)
}
