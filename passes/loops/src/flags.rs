//! Keeps the flags on the tape as bytes, because a vector of `i1` lies in memory as bits and cannot stand for them.

use crate::access::is_on_tape;
use qopt_ir::{Builder, Function};

pub fn store_flags_as_bytes(function: Function) {
    for op in function.walk().into_iter().filter(|&op| is_on_tape(op)) {
        let b = Builder::before(op);
        if op.is("llvm.store") && op.operand(0).ty() == b.i1() {
            op.set_operand(0, b.cast_unsigned(op.operand(0), b.i8()));
        } else if op.is("llvm.load") && op.result(0).ty() == b.i1() {
            let byte = b.clone_with(op, &op.operands()).result(0);
            byte.set_type(b.i8());
            op.replace_with(&[b.cast_unsigned(byte, b.i1())]);
        }
    }
}
