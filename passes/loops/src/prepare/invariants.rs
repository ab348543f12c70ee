//! Loads a size or a pointer once before a loop, if the loop would load it again and again from the same place.
//!
//! ```text
//! for i in 0..n { if c { .. p->width .. } }   =>   width = if 0 < n && c { p->width } else { 0 };  for i in 0..n { .. }
//! ```
//!
//! LLVM leaves such a load where it is, since it may not be safe to make unasked. Subscripts that hold it would then
//! differ between iterations, as far as any analysis could tell.

use crate::access::{Access, Facts, Kind};
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Op, Value};

/// What must hold for an op to run: a branch's condition and its truth, or that a loop's bounds leave an iteration.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    Branch(Value, bool),
    Loop(IntPredicate, Value, Value),
}

struct Hoisted {
    place: Access,
    guards: Vec<Guard>,
    value: Value,
}

/// Returns whether anything changed.
pub fn hoist_loads(function: Function) -> bool {
    function.find_all::<ForOp>().into_iter().fold(false, |changed, root| hoist_from(root) | changed)
}

fn hoist_from(root: ForOp) -> bool {
    let is_candidate = |op: &Op| op.is("llvm.load") && !op.result(0).ty().is_float() && is_fixed(op.operand(0), root);
    if crate::is_launch(*root) || !root.walk().iter().any(is_candidate) {
        return false;
    }
    let facts = Facts::default();
    let Ok(accesses) = facts.accesses(*root) else { return false };
    let is_stable =
        |read: &&Access| accesses.iter().all(|other| other.kind == Kind::Read || !facts.may_alias(read, other));
    let loads = accesses.iter().filter(|access| access.op.is("llvm.load") && !access.op.result(0).ty().is_float());
    let stable: Vec<&Access> = loads.filter(is_stable).collect();
    let mut hoisted: Vec<Hoisted> = vec![];
    for load in stable {
        let Some(guards) = guards_of(load.op, root).filter(|_| is_fixed(load.op.operand(0), root)) else { continue };
        let serves = |known: &&Hoisted| {
            (known.place.base, &known.place.offset, known.value.ty())
                == (load.base, &load.offset, load.op.result(0).ty())
                && known.guards.iter().all(|guard| guards.contains(guard))
        };
        if let Some(known) = hoisted.iter().find(serves) {
            load.op.replace_with(&[known.value]);
            continue;
        }
        let value = load_before(root, load.op, &guards);
        load.op.replace_with(&[value]);
        hoisted.push(Hoisted { place: load.clone(), guards, value });
    }
    !hoisted.is_empty()
}

/// From the outside in. `None` if the iterations of `root` may differ in whether they reach `op`.
fn guards_of(op: Op, root: ForOp) -> Option<Vec<Guard>> {
    let guard = |around: Op| match around.cast::<ForOp>() {
        Some(each) => {
            let less = if each.is_unsigned() { IntPredicate::Ult } else { IntPredicate::Slt };
            let is_known = is_fixed(each.lower(), root) && is_fixed(each.upper(), root);
            is_known.then(|| Guard::Loop(less, each.lower(), each.upper()))
        }
        None => (around.is("scf.if") && is_fixed(around.operand(0), root))
            .then(|| Guard::Branch(around.operand(0), around.body().ancestor_of(op).is_some())),
    };
    let around: Vec<Op> = op.ancestors().take_while(|&around| root.contains(around)).collect();
    around.into_iter().rev().map(guard).collect()
}

fn load_before(root: ForOp, load: Op, guards: &[Guard]) -> Value {
    let (b, ty) = (Builder::before(*root).at(load.location()), load.result(0).ty());
    let ahead = |value| move_before(value, root);
    // A later guard may be poison where an earlier one fails, which `select` stops and `and` does not.
    let runs = guards.iter().fold(b.boolean(true), |so_far, &guard| {
        let holds = match guard {
            Guard::Branch(condition, true) => ahead(condition),
            Guard::Branch(condition, false) => b.not(ahead(condition)),
            Guard::Loop(less, lower, upper) => b.cmpi(less, ahead(lower), ahead(upper)),
        };
        b.select(so_far, holds, b.boolean(false))
    });
    let address = ahead(load.operand(0));
    b.if_else(runs, &[ty], |b| b.clone_with(load, &[address]).results(), |b| vec![b.zero(ty)]).result(0)
}

fn is_fixed(value: Value, root: ForOp) -> bool {
    qopt_reversal::is_fixed(value, *root)
}

fn move_before(value: Value, root: ForOp) -> Value {
    if let Some(op) = value.defining_op().filter(|&op| root.contains(op)) {
        op.operands().into_iter().for_each(|operand| _ = move_before(operand, root));
        op.move_before(*root);
    }
    value
}
