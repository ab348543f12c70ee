//! Makes a nest's checks, such as Rust's of each index, once before it.
//!
//! ```text
//! for i in 0..n { if i >= len { panic }; .. }   =>   if n <= len { for i in 0..n { .. } } else { the original loop }
//! ```
//!
//! A loop that may stop the program can be neither vectorised, nor shared among threads, nor dropped.

use crate::access::{Access, Facts, Kind};
use crate::emit::mark_scaffolding;
use crate::span::Span;
use crate::vectorize::outermost_loops;
use qopt_analysis::Poly;
use qopt_ir::{Builder, ForOp, Function, IfOp, IntPredicate, Op, Symbols, Value, ValueMap};
use qopt_reversal::{copy_before, is_fixed, never_returns};

/// What shows that a check passes in every iteration.
enum Proof {
    /// This condition, which does not change, is false.
    Fixed(Value),
    NonNegative(Vec<Poly>),
}

pub fn check_ahead(function: Function) {
    let symbols = Symbols::new(*function);
    let mut pending = outermost_loops(*function);
    while let Some(root) = pending.pop() {
        let exits: Vec<Op> = root.walk().into_iter().filter(|&op| never_returns(op, &symbols)).collect();
        if exits.is_empty() || crate::is_launch(*root) {
            continue;
        }
        let facts = Facts::default();
        let proved = |&exit: &Op| check_of(exit).and_then(|check| Some((check, proof(check, root, &facts)?)));
        match exits.iter().map(proved).collect::<Option<Vec<_>>>() {
            Some(checks) => add_version(root, &checks, &facts),
            None => pending.extend(outermost_loops(*root)),
        }
    }
}

/// The branch whose only work is to take an exit.
fn check_of(exit: Op) -> Option<IfOp> {
    let check: IfOp = exit.parent()?.cast()?;
    let is_one_sided = check.result_count() == 0 && check.else_block().is_none_or(|arm| arm.body_ops().is_empty());
    (is_one_sided && exit.block() == check.then_block()).then_some(check)
}

fn proof(check: IfOp, root: ForOp, facts: &Facts) -> Option<Proof> {
    if is_fixed(check.condition(), *root) {
        return Some(Proof::Fixed(check.condition()));
    }
    let test =
        check.condition().defined_by("arith.cmpi").filter(|test| test.operand(0).ty() == test.context().i64())?;
    let (index, length, room) = match IntPredicate::of(test)? {
        IntPredicate::Uge => (test.operand(0), test.operand(1), 1),
        IntPredicate::Ugt => (test.operand(0), test.operand(1), 0),
        IntPredicate::Ule => (test.operand(1), test.operand(0), 1),
        IntPredicate::Ult => (test.operand(1), test.operand(0), 0),
        _ => return None,
    };
    // A polynomial that is congruent to the index, and lies within the length, is that index.
    let (offset, length) = (facts.size(index), facts.int(length));
    let values =
        Access { op: *check, kind: Kind::Read, pointer: index, base: index, offset, bytes: Poly::constant(room) };
    let span = Span::over(facts, &values, |around| root.contains(around))?.without_clamps(facts, *root);
    let margins: Vec<Poly> = span.starts.iter().cloned().chain(span.ends.iter().map(|end| &length - end)).collect();
    let is_known = facts.is_invariant(&length, *root) && margins.iter().all(|poly| facts.is_invariant(poly, *root));
    is_known.then_some(Proof::NonNegative(margins))
}

fn add_version(root: ForOp, checks: &[(IfOp, Proof)], facts: &Facts) {
    let (b, mut seen) = (Builder::before(*root), vec![]);
    let mut passes = b.boolean(true);
    // The test of a check that is never reached may be poison.
    let mut require = |holds: Value| passes = b.andi(passes, b.apply("llvm.freeze", &[holds]));
    for (_, proof) in checks {
        match proof {
            Proof::Fixed(fails) => {
                require(b.not(copy_before(*root, *fails, &mut ValueMap::new())));
            }
            Proof::NonNegative(margins) => {
                for margin in margins {
                    if !seen.contains(&margin) {
                        require(facts.emit_is_non_negative(&b, margin));
                        seen.push(margin);
                    }
                }
            }
        }
    }
    let checked = |b: &Builder| {
        let copy = b.clone_op(*root, &mut ValueMap::new());
        copy.find_all::<ForOp>().into_iter().for_each(mark_scaffolding);
        copy.results()
    };
    let choice = b.if_else(passes, &root.result_types(), |_| vec![], checked);
    root.results().into_iter().zip(choice.results()).for_each(|(old, new)| old.replace_uses(new));
    let end = choice.then_block().terminator();
    root.move_before(end);
    end.set_operands(&root.results());
    root.remark("the loop's checks are made once, before it");
    checks.iter().filter(|(check, _)| !check.is_erased()).for_each(|(check, _)| check.erase());
}
