//! Turns a `memcpy` between an iteration's own array of floats and other memory into a loop. Iterations that run side by
//! side interleave their arrays, which only a copy of elements can follow.

use crate::access::{Facts, is_allocation};
use crate::emit::Build;
use qopt_ir::{Builder, ForOp, Function, Op, Type, Value};
use qopt_reversal::{Local, base_pointer};

/// Returns whether anything changed.
pub fn copy_by_elements(function: Function) -> bool {
    let facts = Facts::default();
    let copies = function.walk().into_iter().filter(|op| op.is("llvm.intr.memcpy"));
    let chosen: Vec<(Op, Type)> = copies.filter_map(|copy| Some((copy, element_of(copy, &facts)?))).collect();
    for &(copy, element) in &chosen {
        let b = Builder::before(copy);
        let size = element.size().expect("it is a float");
        let count = b.divui(b.cast_unsigned(copy.operand(2), b.i64()), b.long(size));
        b.for_loop([b.long(0), count, b.long(1)], &[], |b, index, _| {
            let [to, from] = [0, 1].map(|side| b.element_at(copy.operand(side), element, index));
            b.store(b.load(element, from), to);
            vec![]
        });
        copy.erase();
    }
    !chosen.is_empty()
}

fn element_of(copy: Op, facts: &Facts) -> Option<Type> {
    let is_own = |memory: &Value| {
        let allocation = memory.defining_op().filter(|&op| is_allocation(op));
        allocation.and_then(Op::enclosing::<ForOp>).is_some_and(|around| around.contains(copy))
    };
    let own: Vec<Value> = [0, 1].map(|side| base_pointer(copy.operand(side))).into_iter().filter(is_own).collect();
    let [memory] = own[..] else { return None };
    let uses = Local::uses_of(memory, |op| crate::access::is_hint(op) || crate::access::callee(op) == Some("free"))?;
    let loaded = uses.reads.iter().filter(|op| op.is("llvm.load")).map(|op| op.result(0).ty());
    let mut types = loaded.chain(uses.writes.iter().filter(|op| op.is("llvm.store")).map(|op| op.operand(0).ty()));
    let element = types.next().filter(|ty| ty.is_float() && matches!(ty.width(), Some(32 | 64)))?;
    let (size, sides) = (i128::from(element.size()?), facts.accesses(copy).ok()?);
    let is_whole = sides.iter().all(|side| side.bytes.content() % size == 0 && side.offset.content() % size == 0);
    (is_whole && types.all(|ty| ty == element)).then_some(element)
}
