//! Whether two accesses can be to the same object.

use crate::{Access, Analysis, SCOPE_DECLARATION};
use qopt_ir::{Attr, Call, ForOp, Function, Op, Value};

/// What a pointer or memref points into.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Object {
    /// Fresh memory from the stack, the heap or the tape.
    Allocation(Value),
    Global(&'static str),
    /// An argument of the function, and whether it is `noalias`.
    Argument(Value, bool),
    /// Whatever this value points to.
    Unknown(Value),
}

const ALLOCATORS: [&str; 7] =
    ["malloc", "calloc", "aligned_alloc", "_Znwm", "_Znam", "_ZnwmSt11align_val_t", "memalign"];

/// The ops whose result points into what their first operand does.
const DERIVATIONS: [&str; 6] =
    ["llvm.getelementptr", "raise.view", "memref.subview", "memref.cast", "memref.reinterpret_cast", "memref.view"];

pub fn underlying_object(mut pointer: Value) -> Object {
    while let Some(op) = pointer.defining_op().filter(|op| DERIVATIONS.contains(&op.name())) {
        pointer = op.operand(0);
    }
    let Some(op) = pointer.defining_op() else {
        return match pointer
            .block()
            .parent()
            .and_then(Op::cast::<Function>)
            .filter(|f| f.entry() == Some(pointer.block()))
        {
            Some(function) => {
                Object::Argument(pointer, function.argument_attr(pointer.position(), "llvm.noalias").is_some())
            }
            None => Object::Unknown(pointer),
        };
    };
    let symbol = || op.attr("global_name").or(op.attr("name"))?.as_symbol();
    let returns_fresh = || op.attr("res_attrs")?.as_array()?.first()?.get("llvm.noalias");
    match op.name() {
        "llvm.alloca" | "memref.alloc" | "memref.alloca" | "ad.tape_alloc" => Object::Allocation(pointer),
        "llvm.mlir.addressof" | "memref.get_global" => symbol().map_or(Object::Unknown(pointer), Object::Global),
        _ => match op.cast::<Call>() {
            Some(call) if returns_fresh().is_some() || call.callee().is_some_and(|name| ALLOCATORS.contains(&name)) => {
                Object::Allocation(pointer)
            }
            _ => Object::Unknown(pointer),
        },
    }
}

impl Analysis {
    /// Whether the two accesses may be to one object at any two moments of one run of `within`, which holds both.
    /// Their offsets are not looked at; [`Analysis::independence`] does that.
    pub fn may_alias(&mut self, a: &Access, b: &Access, within: Op) -> bool {
        self.may_share_object(a.base, b.base)
            && !have_disjoint_ids(a.op, b.op)
            && !self.take_turns(a.base, b.base, within)
            && !have_unrelated_types(a.op, b.op)
            && !((is_outside_scopes(a.op, b.op) || is_outside_scopes(b.op, a.op)) && self.scopes_span(within))
    }

    /// Whether two pointers or memrefs of one function may point into the same object.
    pub fn may_share_object(&mut self, a: Value, b: Value) -> bool {
        use Object::*;
        match (underlying_object(a), underlying_object(b)) {
            (a, b) if a == b => true,
            (Allocation(own) | Argument(own, true), Unknown(_))
            | (Unknown(_), Allocation(own) | Argument(own, true)) => {
                *self.escapes.entry(own).or_insert_with(|| escapes(own))
            }
            (Allocation(_) | Argument(_, true), _) | (_, Allocation(_) | Argument(_, true)) => false,
            (Global(_), Global(_)) => false,
            _ => true,
        }
    }

    /// Whether two pointers are different ones among the buffers that a loop around `within` swaps or rotates.
    fn take_turns(&mut self, a: Value, b: Value, within: Op) -> bool {
        let [Object::Unknown(a), Object::Unknown(b)] = [a, b].map(underlying_object) else { return false };
        let carries = |op: &ForOp| op.result_count() > 1 && op.carried().contains(&a);
        let Some(op) = within.ancestors().filter_map(Op::cast::<ForOp>).find(carries) else { return false };
        let (carried, yielded, inits) = (op.carried(), op.yielded(), op.inits());
        let slot_of = |value: Value| carried.iter().position(|&own| own == value);
        let (mut slots, mut seen) = (slot_of(a).zip(slot_of(b)), vec![]);
        while let Some((first, second)) = slots.filter(|pair| !seen.contains(pair)) {
            if self.may_share_object(inits[first], inits[second]) {
                return false;
            }
            seen.push((first, second));
            slots = slot_of(yielded[first]).zip(slot_of(yielded[second]));
        }
        slots.is_some()
    }

    /// An alias scope says nothing about two runs of its declaration.
    fn scopes_span(&mut self, within: Op) -> bool {
        *self.scopes_span.entry(within).or_insert_with(|| !within.walk().iter().any(|op| op.is(SCOPE_DECLARATION)))
    }
}

/// Whether a pointer of unknown origin could come from this one.
fn escapes(pointer: Value) -> bool {
    pointer.uses().into_iter().any(|used| match used.user.name() {
        name if DERIVATIONS.contains(&name) => escapes(used.user.result(0)),
        "llvm.store" | "memref.store" | "affine.store" | "affine.vector_store" => used.index == 0,
        "llvm.load" | "memref.load" | "affine.load" | "affine.vector_load" | "ad.accumulate" | "llvm.icmp" => false,
        "llvm.intr.memset" | "llvm.intr.memcpy" | "llvm.intr.memmove" | "memref.dealloc" | "memref.dim" => false,
        _ => used.user.cast::<Call>().and_then(Call::callee) != Some("free"),
    })
}

fn have_disjoint_ids(a: Op, b: Op) -> bool {
    let ids = |op: Op| op.attr("qopt.alias")?.as_ints();
    ids(a).zip(ids(b)).is_some_and(|(a, b)| !a.iter().any(|id| b.contains(id)))
}

/// Type-based alias analysis: neither access's type is the other's or more general than it.
fn have_unrelated_types(a: Op, b: Op) -> bool {
    // A tag's parts are its base and access types. A scalar type has one member, which names its parent.
    let lineage = |op: Op| {
        let [tag] = op.attr("tbaa").filter(|_| !op.name().starts_with("llvm.intr."))?.as_array()?[..] else {
            return None;
        };
        let parent = |ty: &Attr| ty.parts().first()?.parts().first().copied();
        Some(std::iter::successors(tag.parts().get(1).copied(), parent).collect::<Vec<_>>())
    };
    lineage(a).zip(lineage(b)).is_some_and(|(a, b)| a.last() == b.last() && !a.ends_with(&b) && !b.ends_with(&a))
}

/// Whether, in some domain, `outsider` is declared not to alias any of the scopes that `member` is in.
fn is_outside_scopes(member: Op, outsider: Op) -> bool {
    let list = |op: Op, name| op.attr(name).and_then(Attr::as_array).unwrap_or_default();
    let (scopes, excluded) = (list(member, "alias_scopes"), list(outsider, "noalias_scopes"));
    let domain = |scope: &Attr| scope.parts().get(1).copied();
    scopes
        .iter()
        .any(|one| scopes.iter().filter(|scope| domain(scope) == domain(one)).all(|scope| excluded.contains(scope)))
}
