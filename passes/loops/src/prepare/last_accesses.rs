//! Marks the loads whose bytes nothing overwrites later, so that the backward sweep can read them again, and the stores
//! whose bytes nothing reads later, so that the forward sweep can leave them out.
//!
//! Alias classes alone cannot show the first for an array that is filled in place, as a factorisation, a triangular solve
//! or a table of states is. Without it, the tape would hold every value that the inner loops read.

use crate::access::{Access, Facts, Kind, callee};
use crate::span::Span;
use qopt_ad::attributes::{FINAL, UNNEEDED};
use qopt_analysis::{Object, Poly, underlying_object};
use qopt_ir::{ForOp, Function, Op};

/// Returns whether any load was marked.
pub fn mark_final_reads(function: Function) -> bool {
    let facts = Facts::of_completed_runs(function);
    let Some((reads, writes)) = reads_and_writes(function, &facts) else { return false };
    let mut marked = false;
    for read in reads.iter().filter(|read| read.op.is("llvm.load") && read.op.enclosing::<ForOp>().is_some()) {
        let orders = writes
            .iter()
            .filter(|write| facts.may_alias(read, write))
            .map(|write| Some((write, later_moments(read.op, write.op)?)));
        let Some(orders) = orders.collect::<Option<Vec<_>>>() else { continue };
        let mut threats =
            orders.iter().flat_map(|(write, scopes)| scopes.iter().map(move |&scope| (*write, scope))).peekable();
        if threats.peek().is_some()
            && threats.clone().all(|(write, scope)| moves_with(read, write, scope, &facts))
            && threats
                .all(|(write, scope)| facts.misses_later(read, write, scope) || stays_above(read, write, scope, &facts))
        {
            read.op.set_attr(FINAL, function.context().unit_attr());
            marked = true;
        }
    }
    marked
}

/// Marks the stores of floats through the `unneeded` arguments that nothing reads later. Returns whether there were any.
pub fn mark_unneeded_stores(function: Function, unneeded: &[usize]) -> bool {
    let facts = Facts::of_completed_runs(function);
    let found = (!unneeded.is_empty()).then(|| reads_and_writes(function, &facts)).flatten();
    let Some((reads, mut writes)) = found else { return false };
    writes.retain(|write| {
        let is_earlier = |read: &Access| later_moments(write.op, read.op).is_some_and(|scopes| scopes.is_empty());
        write.op.is("llvm.store")
            && write.op.operand(0).ty().is_float()
            && unneeded.iter().any(|&index| function.body().argument(index) == write.base)
            && reads.iter().all(|read| is_earlier(read) || !facts.may_alias(read, write))
    });
    writes.iter().for_each(|write| write.op.set_attr(UNNEEDED, function.context().unit_attr()));
    !writes.is_empty()
}

/// `None` if the function has other effects than these and its own allocations.
pub(super) fn reads_and_writes(function: Function, facts: &Facts) -> Option<(Vec<Access>, Vec<Access>)> {
    let is_release = |op: &Op| callee(*op).is_some_and(|name| name.starts_with("_Zd") || name == "free");
    let ops = function.walk().split_off(1);
    let frees_its_own = |op: &Op| matches!(underlying_object(op.operand(0)), Object::Allocation(_));
    ops.iter().filter(|op| is_release(op)).all(frees_its_own).then_some(())?;
    let is_passed_over =
        |op: &Op| op.region_count() > 0 && op.dialect() == "scf" || op.is_terminator() || is_release(op);
    let accesses = ops.iter().filter(|op| !is_passed_over(op) && !matches!(callee(**op), Some("_Znwm" | "_Znam")));
    let accesses = accesses.map(|&op| facts.accesses(op).ok()).collect::<Option<Vec<_>>>()?;
    Some(accesses.concat().into_iter().partition(|access| access.kind == Kind::Read))
}

/// The ways in which `write` can run after `read`: in a later iteration of each loop around both, and inside the op
/// that holds it further down their common block. `None` if a loop around both is not counted.
fn later_moments(read: Op, write: Op) -> Option<Vec<Op>> {
    let mut scopes: Vec<Op> =
        read.ancestors().filter(|around| around.contains(write) && around.cast::<Function>().is_none()).collect();
    scopes.retain(|around| around.is("scf.for") || around.is("scf.while"));
    let all_counted = scopes.iter().all(|around| around.is("scf.for"));
    let mut around_read = std::iter::once(read).chain(read.ancestors());
    let siblings = around_read.find_map(|own| Some((own, own.try_block()?.ancestor_of(write)?)));
    scopes.extend(siblings.filter(|&(own, other)| own != other && own.is_before(other)).map(|(_, other)| other));
    all_counted.then_some(scopes)
}

/// Whether, in each iteration of a loop at or around `scope`, `write` lies above `read` and moves upwards, as the layers
/// of one array do. The ends of spans cancel where the prover would need products of three sizes.
fn stays_above(read: &Access, write: &Access, scope: Op, facts: &Facts) -> bool {
    let holds_in = |around: ForOp| {
        let (low, high) = (Span::of_iteration(facts, read, around)?, Span::of_iteration(facts, write, around)?);
        let counter = facts.counter(around);
        let rises = |start: &Poly| {
            let line = start.linear_in(counter).filter(|line| facts.is_invariant(&line.1, *around));
            line.is_some_and(|(slope, _)| facts.is_invariant(&slope, *around) && facts.is_non_negative(&slope, read.op))
        };
        let is_settled =
            |end: &Poly| facts.values(end).iter().all(|&v| v == around.counter() || !v.is_defined_inside(*around));
        let is_apart = low.gaps_to(&high).iter().all(|gap| gap.as_constant().is_some_and(|gap| gap >= 0));
        Some(is_apart && low.ends.iter().all(is_settled) && high.starts.iter().all(rises))
    };
    let loops = std::iter::once(scope).chain(scope.ancestors()).filter_map(Op::cast::<ForOp>);
    read.base == write.base
        && loops
            .filter(|around| around.contains(read.op) && !read.base.is_defined_inside(**around))
            .any(|around| holds_in(around) == Some(true))
}

/// False where a loop visits the same elements in every iteration, which saves the prover's time.
fn moves_with(read: &Access, write: &Access, scope: Op, facts: &Facts) -> bool {
    let Some(around) = scope.cast::<ForOp>().filter(|around| around.contains(read.op)) else { return true };
    let counter = around.counter();
    let inner = around.find_all::<ForOp>().into_iter().filter(|inner| *inner != around);
    let bounds = inner.flat_map(|inner| <[_; 2]>::from(facts.range(inner)));
    bounds.chain([read.offset.clone(), write.offset.clone()]).any(|poly| facts.values(&poly).contains(&counter))
}
