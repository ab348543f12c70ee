//! Marks the loads whose bytes nothing overwrites later, so that the backward sweep can read them again.
//!
//! Alias classes alone cannot show that for an array that is filled in place, as a factorisation, a triangular solve
//! or a table of states is. Without it, the tape would hold every value that the inner loops read.

use crate::access::{Access, Facts, Kind, callee};
use qopt_ad::attributes::FINAL;
use qopt_analysis::{Object, underlying_object};
use qopt_ir::{ForOp, Function, Op};

/// Returns whether any load was marked.
pub fn mark_final_reads(function: Function) -> bool {
    let facts = Facts::of_completed_runs(function);
    let is_release = |op: &Op| callee(*op).is_some_and(|name| name.starts_with("_Zd") || name == "free");
    let ops = function.walk().split_off(1);
    let frees_its_own = |op: &Op| matches!(underlying_object(op.operand(0)), Object::Allocation(_));
    let is_passed_over =
        |op: &Op| op.region_count() > 0 && op.dialect() == "scf" || op.is_terminator() || is_release(op);
    let accesses = ops.iter().filter(|op| !is_passed_over(op) && !matches!(callee(**op), Some("_Znwm" | "_Znam")));
    let Ok(accesses) = accesses.map(|&op| facts.accesses(op)).collect::<Result<Vec<_>, _>>() else { return false };
    if !ops.iter().filter(|op| is_release(op)).all(frees_its_own) {
        return false;
    }
    let (reads, writes): (Vec<Access>, Vec<Access>) =
        accesses.concat().into_iter().partition(|access| access.kind == Kind::Read);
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
            && threats.all(|(write, scope)| facts.misses_later(read, write, scope))
        {
            read.op.set_attr(FINAL, function.context().unit_attr());
            marked = true;
        }
    }
    marked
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

/// False where a loop visits the same elements in every iteration, which saves the prover's time.
fn moves_with(read: &Access, write: &Access, scope: Op, facts: &Facts) -> bool {
    let Some(around) = scope.cast::<ForOp>().filter(|around| around.contains(read.op)) else { return true };
    let counter = around.counter();
    let inner = around.find_all::<ForOp>().into_iter().filter(|inner| *inner != around);
    let bounds = inner.flat_map(|inner| <[_; 2]>::from(facts.range(inner)));
    bounds.chain([read.offset.clone(), write.offset.clone()]).any(|poly| facts.values(&poly).contains(&counter))
}
