//! Gives a counter back to a loop of two iterations. LLVM runs such a loop on a flag, and each value that depended on the
//! counter is then carried from its first setting to its second.
//!
//! ```text
//! first = true; do { f(); again = first; first = false } while (again)   =>   k = 0; do { f(); } while (k++ < 1)
//! ```

use qopt_ir::{Builder, IntPredicate, Value, WhileOp};

/// Returns the loop, which is the same one if it does not run on a flag.
pub fn restore_counter(op: WhileOp) -> WhileOp {
    let (carried, inits, yielded) = (op.before().arguments(), op.operands(), op.yielded());
    let is_true = |value: Value| value.constant_int().map(|bits| bits != 0);
    let is_negation = |xor: &qopt_ir::Op| is_true(xor.operand(1)) == Some(true);
    let negated = op.condition().defined_by("arith.xori").filter(is_negation).map(|xor| xor.operand(0));
    let flag = carried.iter().position(|&value| value == negated.unwrap_or(op.condition()));
    let settings = flag.map(|at| [inits[at], yielded[at]].map(is_true));
    if settings != Some([Some(negated.is_none()), Some(negated.is_some())]) {
        return op;
    }
    let (before, b) = (Builder::before(*op), Builder::at_start(op.before()));
    let (counter, one) = (op.before().add_argument(b.i64(), op.location()), before.int(b.i64(), 1));
    let is_first = b.cmpi(IntPredicate::Slt, counter, one);
    for ((value, first), second) in carried.into_iter().zip(inits).zip(yielded) {
        if !second.is_defined_inside(*op) {
            value.replace_uses(b.select(is_first, first, second));
        }
    }
    let end = op.before().terminator();
    end.set_operand(0, is_first);
    end.append_operands(&[b.addi(counter, one)]);
    op.after().terminator().append_operands(&[op.after().add_argument(b.i64(), op.location())]);
    op.extend(&[before.zero(b.i64())], &[b.i64()]).cast().expect("a rebuilt op keeps its name")
}
