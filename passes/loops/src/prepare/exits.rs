//! Counts the iterations of a loop that exits early, and then runs that many again.
//!
//! ```text
//! for path { while !stopped(s) { s = step(s) } }
//!     =>   for path { n = the iterations of a copy of the loop;  for _ in 0..n { s = step(s) } }
//! ```
//!
//! No derivative flows through the copy, and the counted loop keeps arrays on the tape in place of a chain of records.
//! So the loop around both can be vectorised and shared among threads, which repays running the inner one twice.

use crate::access::{Facts, Kind};
use crate::reductions::steps;
use crate::vectorize::cost::of_op;
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Op, Type, ValueMap, WhileOp};

/// An iteration with less arithmetic than this is bound by its loads, and gains nothing from lanes.
const LIGHTEST_BODY: f64 = 12.0;

/// Returns whether anything changed.
pub fn count_ahead(function: Function) -> bool {
    let facts = Facts::default();
    let mut loops = function.find_all::<WhileOp>();
    loops.retain(|&op| is_worthwhile(op, &facts));
    loops.iter().for_each(|&op| split(op));
    !loops.is_empty()
}

fn is_worthwhile(op: WhileOp, facts: &Facts) -> bool {
    let Some(around) = op.enclosing::<ForOp>() else { return false };
    let only_reads = |op: Op| facts.accesses(op).is_ok_and(|all| all.iter().all(|access| access.kind == Kind::Read));
    let ops = op.walk();
    let is_plain = |op: &Op| op.is_effect_free() || op.is("llvm.load") || op.dialect() == "scf";
    around.find_all::<WhileOp>().len() == 1
        && !crate::is_launch(*op)
        && op.operands().iter().any(|init| init.ty().is_float())
        && ops.iter().all(is_plain)
        && ops.into_iter().map(of_op).sum::<f64>() > LIGHTEST_BODY
        && only_reads(*around)
        && (0..around.result_count()).all(|index| steps(around, index).is_some())
}

fn split(op: WhileOp) {
    op.remark("the loop's iterations are counted ahead, so that the loop around it can be vectorised");
    let b = Builder::before(*op);
    let copy: WhileOp = b.clone_op(*op, &mut ValueMap::new()).cast().expect("it is a loop");
    let (zero, one) = (Builder::before(*copy).int(b.i64(), 0), Builder::before(*copy).int(b.i64(), 1));
    let counting = qopt_reversal::carry_through(copy, zero, |b, count| crate::pack::exact(b.addi(count, one)));
    let count = counting.result(counting.result_count() - 1);

    let (inits, unset) = (op.operands(), Type::of_all(&op.results()).into_iter().map(|ty| b.zero(ty)));
    let state: Vec<_> = inits.iter().copied().chain(unset).collect();
    let again = b.for_loop([zero, count, one], &state, |b, counter, state| {
        let mut copies = ValueMap::new();
        let forwarded = b.clone_body(op.before(), &state[..inits.len()], &mut copies).split_off(1);
        let mut rest = |b: &Builder| b.clone_body(op.after(), &forwarded, &mut copies);
        let next = if op.after().body_ops().iter().all(|op| op.is_pure()) {
            rest(b)
        } else {
            let goes_on = b.cmpi(IntPredicate::Slt, b.addi(counter, one), count);
            b.if_else(goes_on, &Type::of_all(&inits), rest, |_| state[..inits.len()].to_vec()).results()
        };
        [next, forwarded].concat()
    });
    op.replace_with(&again.results()[inits.len()..]);
}
