//! Host memory that a GPU launch uses: the runtime copies it to the device before, and back afterwards.

use crate::emit::Build;
use crate::wrap::GENERATED;
use qopt_ir::{Builder, Op, Symbols, Value};

/// The bytes from `start` to `end` after `base`.
pub struct Borrowed {
    pub base: Value,
    pub start: Value,
    pub end: Value,
    pub is_written: bool,
}

/// The words of the runtime's record: start, end, whether it is written, and the shift to the copy.
const WORDS: i64 = 4;

/// Makes `user` work on copies.
pub fn lend(user: Op, ranges: &[Borrowed], symbols: &mut Symbols) {
    if ranges.is_empty() {
        return;
    }
    let (b, after) = (&Builder::before(user), Builder::after(user));
    let (records, count) =
        (b.variable(b.i64().array((WORDS * ranges.len() as i64) as u32)), b.long(ranges.len() as i64));
    let word = |range: usize, index: i64| b.bytes_after(records, 8 * (WORDS * range as i64 + index));
    for (index, range) in ranges.iter().enumerate() {
        b.store(b.element_at(range.base, b.i8(), range.start), word(index, 0));
        b.store(b.element_at(range.base, b.i8(), range.end), word(index, 1));
        b.store(b.long(range.is_written.into()), word(index, 2));
        b.store(b.long(0), word(index, 3));
    }
    b.call_runtime(symbols, "qopt_cuda_stage", &[records, count], None);
    for (index, range) in ranges.iter().enumerate() {
        let address = b.addi(b.pointer_bits(range.base), b.load(b.i64(), word(index, 3)));
        rebase_within(user, range.base, b.value("llvm.inttoptr", &[address], b.ptr()));
    }
    if ranges.iter().any(|range| range.is_written) {
        after.call_runtime(
            symbols,
            "qopt_cuda_unstage",
            &[records, count, after.word(user.has_attr(GENERATED).into())],
            None,
        );
    }
}

/// Makes `user` take `new` for `old`, also where it is given an address at an offset from that.
pub fn rebase_within(user: Op, old: Value, new: Value) {
    fn rebased(b: &Builder, pointer: Value, old: Value, new: Value) -> Option<Value> {
        if pointer == old {
            return Some(new);
        }
        let offset = pointer.defined_by("llvm.getelementptr")?;
        Some(
            b.clone_with(offset, &[&[rebased(b, offset.operand(0), old, new)?], &offset.operands()[1..]].concat())
                .result(0),
        )
    }
    for pointer in user.captures() {
        if let Some(moved) = rebased(&Builder::before(user), pointer, old, new) {
            pointer.replace_uses_if(moved, |using| user.contains(using.user));
        }
    }
}

pub fn drop_borrows(module: Op) {
    module.walk().into_iter().filter(|op| op.is("simt.borrow")).for_each(|op| op.replace_with(&[op.operand(0)]));
}
