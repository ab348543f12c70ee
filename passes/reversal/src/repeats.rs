//! Keeps one copy of a row that an inner loop stores again and again, where no analysis shows that it stays the same.
//!
//! ```text
//! for i { for j { tape[i][j] = pivot[j]; a[i][j] -= .. } }   =>   for i { for j { row[j] = .. }; tape[i] = share(row) }
//! ```
//!
//! The runtime compares each row with the one before, and hands that back if they are equal.

use crate::backward::Scope;
use crate::calls::USES_TAPE;
use crate::loops::is_fixed_but_for;
use crate::memory::base_pointer;
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::{ALIAS, PARALLEL};
use qopt_ir::{Builder, ForOp, IntPredicate, Op, Symbols, Value};

/// Unit attribute on the array of a load that reads the same addresses in each iteration of the loop around its own.
pub(crate) const REPEATS: &str = "qopt.repeats";
/// The alias id of the runtime's records, which lies far from those of the tape's arrays.
const ROWS_ID: i32 = i32::MIN + 1;
/// Comparing fewer bytes than this costs more than storing them.
const SHORTEST: i64 = 384;

/// Whether a value that the first loop of a nest stores is such a load.
pub(crate) fn may_repeat(scope: &Scope, value: Value, nest: &[Op]) -> bool {
    let (Some(inner), Some(&outer)) = (nest[0].cast::<ForOp>(), nest.get(1)) else { return false };
    let address = value.defined_by("llvm.load").map(|load| load.operand(0));
    let is_same = |value| is_fixed_but_for(value, outer, Some(inner.counter()));
    let is_overwritten = |address| {
        outer.walk().into_iter().any(|op| op.is("llvm.store") && base_pointer(op.operand(1)) == base_pointer(address))
    };
    outer.is("scf.for")
        // The row before would be gone when a checkpointed loop runs again, and a thread's tape would not last.
        && !scope.repeatable.contains(&outer.body())
        && !nest.iter().any(|op| op.has_attr(PARALLEL))
        && address.is_some_and(|address| is_same(address) && !is_overwritten(address))
        && [inner.lower(), inner.upper(), inner.step()].into_iter().all(is_same)
}

/// Builds, before a loop, whether rows of `bytes` are to be shared.
pub(crate) fn is_long(b: &Builder, bytes: Value) -> Value {
    b.cmpi(IntPredicate::Uge, bytes, b.int(b.i64(), SHORTEST))
}

/// Replaces the `allocation` in a loop's body by `slice`, or by shared rows if they are long. Then `first` is one row.
pub(crate) fn share(op: ForOp, allocation: Op, [first, slice, bytes, is_long]: [Value; 4], symbols: &mut Symbols) {
    // The runtime's `Rows`: the one to fill, and the one before.
    let b = Builder::before(*op);
    let rows = b.tape_alloc(b.int(b.i64(), 16));
    let on_tape = |access: Op| access.set_attr(ALIAS, b.i32_array_attr(&[ROWS_ID]));
    on_tape(b.store(first, rows));
    on_tape(b.store(b.null(), b.bytes_after(rows, 8)));

    let b = Builder::before(allocation);
    let next = b.load(b.ptr(), rows);
    on_tape(next.defining_op().expect("it was loaded"));
    let own = b.select(is_long, next, slice);
    allocation.result(0).replace_uses_if(own, |used| op.contains(used.user));
    let share = |b: &Builder| {
        let call = b.call_runtime(symbols, "qopt_tape_share", &[rows, bytes], Some(b.ptr()));
        call.set_attr(USES_TAPE, b.unit_attr());
        call.results()
    };
    let b = Builder::before_terminator(op.body());
    let kept = b.if_else(is_long, &[b.ptr()], share, |_| vec![slice]);
    allocation.replace_with(&kept.results());
}
