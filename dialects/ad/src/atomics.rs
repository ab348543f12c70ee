//! Atomic updates of floats, in memory that no other thread touches meanwhile.

use crate::LinearBuilder;
use qopt_ir::{Attr, Builder, IntPredicate, Op};

/// Unit attribute on a store that [`lower_atomic`] made.
pub const WAS_ATOMIC: &str = "qopt.was_atomic";

const EXCHANGE: i64 = 0;
/// The other values of `llvm.atomicrmw`'s `bin_op` that work on floats.
const UPDATES: [(i64, &str); 4] =
    [(11, "arith.addf"), (12, "arith.subf"), (13, "arith.maxnumf"), (14, "arith.minnumf")];

/// Replaces such an op by an accumulation, or else by a plain load and store. Any other op is left alone.
pub fn lower_atomic(op: Op) {
    if !op.is("llvm.atomicrmw") && !op.is("llvm.cmpxchg") {
        return;
    }
    let (b, pointer, new) = (Builder::before(op), op.operand(0), op.operand(op.operand_count() - 1));
    if !new.ty().is_float() && new.defined_by("arith.bitcast").is_none() {
        return;
    }
    let code = op.attr("bin_op").and_then(Attr::as_int);
    let store = |b: &Builder, value| b.store(value, pointer).set_attr(WAS_ATOMIC, b.unit_attr());
    let result = match UPDATES.iter().find(|update| Some(update.0) == code).map(|update| update.1) {
        Some(name @ ("arith.addf" | "arith.subf")) if !op.is_used() => {
            b.accumulate(if name == "arith.addf" { new } else { b.negf(new) }, pointer);
            return op.erase();
        }
        None if code.is_none() => {
            let old = b.load(new.ty(), pointer);
            let is_expected = b.cmpi(IntPredicate::Eq, old, op.operand(1));
            b.if_then(is_expected, |b| store(b, new));
            op.result(0)
                .users()
                .filter(|user| user.is("llvm.extractvalue"))
                .for_each(|part| part.replace_with(&[if part.result(0).ty() == old.ty() { old } else { is_expected }]));
            b.aggregate(op.result(0).ty(), &[old, is_expected])
        }
        None if code != Some(EXCHANGE) => return,
        update => {
            let old = b.load(new.ty(), pointer);
            store(&b, update.map_or(new, |name| b.apply(name, &[old, new])));
            old
        }
    };
    op.replace_with(&[result]);
}
