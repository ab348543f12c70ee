//! Keeps unions and Rust's enums in memory, where LLVM would tear their words apart.
//!
//! If one member has an `int` where another has a pointer or a `double`, SROA copies that word as two halves, and
//! neither half has a shadow or a tangent. A slice that shows signs of this is made again with its copies hidden from
//! LLVM, which then leaves the variables that they touch alone.

use crate::messages::may_be_float;
use crate::strict::type_name;
use qopt_ir::HashMap;
use qopt_ir::llvm::{Module, Opcode, Type, Value};

const COPY: &str = "llvm.memcpy.p0.p0.i64";
const HIDDEN_COPY: &str = "qopt.hidden_copy";

/// Whether a simplified slice uses some word both whole, as a pointer or a `double`, and in parts.
pub fn has_overlays(slice: &Module) -> bool {
    slice.definitions().into_iter().any(|function| {
        let mut is_whole_at = HashMap::default();
        function.instructions().into_iter().any(|instruction| {
            let (ty, pointer) = match instruction.opcode() {
                Some(Opcode::Load) => (instruction.ty(), instruction.operand(0)),
                Some(Opcode::Store) => (instruction.operand(0).ty(), instruction.operand(1)),
                _ => return is_torn(instruction) || is_joined(instruction),
            };
            let (base, offset) = slice.split_offset(pointer);
            let is_whole = is_word(ty);
            (is_whole || is_part(ty)) && *is_whole_at.entry((base, offset >> 3)).or_insert(is_whole) != is_whole
        })
    })
}

fn is_named(ty: Type, float: &str) -> bool {
    may_be_float(ty) && type_name(ty) == float
}

fn is_word(ty: Type) -> bool {
    ty.is_pointer() || is_named(ty, "double")
}

fn is_part(ty: Type) -> bool {
    is_named(ty, "float") || (8..64).step_by(8).any(|bits| ty == Type::int(bits))
}

/// The operand of a cast between types of these kinds.
fn cast_of(value: Value, from: fn(Type) -> bool, to: fn(Type) -> bool) -> Option<Value> {
    let operands = (value.is_a(Opcode::Other) && to(value.ty())).then(|| value.operands())?;
    if let [operand] = operands[..] { Some(operand).filter(|operand| from(operand.ty())) } else { None }
}

fn is_integer_word(ty: Type) -> bool {
    ty == Type::int(64)
}

/// Whether a word's bits are narrowed, and their upper part is taken too, by a shift or, of a `double`, by a mask.
fn is_torn(bits: Value) -> bool {
    let is_narrowed =
        |word: Value| word.users().into_iter().any(|user| cast_of(user, is_integer_word, is_part).is_some());
    cast_of(bits, is_word, is_integer_word).is_some_and(|word| {
        let is_mask =
            |user: Value| !word.ty().is_pointer() && user.operands().last().is_some_and(|mask| mask.is_constant());
        let takes_rest = |user: Value| user.is_a(Opcode::Other) && (is_narrowed(user) || is_mask(user));
        is_narrowed(bits) && bits.users().into_iter().any(takes_rest)
    })
}

/// Whether a word is made of a widened part and something else.
fn is_joined(word: Value) -> bool {
    cast_of(word, is_integer_word, is_word).filter(|bits| bits.is_a(Opcode::Other)).is_some_and(|bits| {
        let parts = bits.operands();
        parts.len() == 2
            && parts.iter().all(|part| !part.is_constant())
            && parts.iter().any(|&part| cast_of(part, is_part, is_integer_word).is_some())
    })
}

pub fn hide_copies(slice: &Module) {
    let Some(copy) = slice.function(COPY) else { return };

    let hidden = slice.add_function(HIDDEN_COPY, copy.content_type());
    ["nounwind", "willreturn"].into_iter().for_each(|name| hidden.add_attribute(name));
    for call in copy.call_sites().into_iter().filter(|call| call.operand(2).is_constant()) {
        call.set_operand(call.operands().len() - 1, hidden);
    }
}

pub fn reveal_copies(slice: &Module) {
    if let Some(hidden) = slice.function(HIDDEN_COPY) {
        hidden.replace_uses(slice.declare_function(COPY, hidden.content_type()));
        hidden.erase();
    }
}
