//! Tape for kernels that take it as they run.
//!
//! The host sets a large stretch of the device's tape aside, and threads take pieces of that with an atomic cursor. Nothing is
//! given back until the kernel ends. A generated launch then keeps what it used, for the backward sweep.

use crate::emit::{ADD, Build};
use crate::wrap::GENERATED;
use qopt_ad::{TAPE_ALIGNMENT, TapeBuilder};
use qopt_ir::{Builder, IntPredicate, Op, Result, Symbols};
use qopt_simt::Launch;

pub fn provide(launch: Launch, symbols: &mut Symbols) -> Result<()> {
    let mut allocations = vec![];
    for op in launch.walk().into_iter().rev().filter(|op| op.name().starts_with("ad.tape_")) {
        match op.name() {
            "ad.tape_alloc" => allocations.push(op),
            "ad.tape_mark" => op.replace_with(&[Builder::before(op).null()]),
            "ad.tape_release" => op.erase(),
            _ => return Err(op.error("on a GPU, a derivative cannot be split, or free memory that it was given")),
        }
    }
    if allocations.is_empty() {
        return Ok(());
    }
    let (b, after) = (&Builder::before(*launch), Builder::after(*launch));
    let (mark, room, cursor) = (b.tape_mark(), b.variable(b.i64()), b.variable(b.i64()));
    let arena = b.call_runtime(symbols, "qopt_cuda_tape_open", &[room], Some(b.ptr())).result(0);
    crate::host::tape::release_with_tape(b, arena, symbols);
    let size = b.load(b.i64(), room);
    b.store(b.long(0), cursor);
    let take = |op: Op| {
        let b = Builder::before(op);
        let bytes = b.andi(b.addi(op.operand(0), b.long(TAPE_ALIGNMENT - 1)), b.long(-TAPE_ALIGNMENT));
        let start = b.atomic(ADD, cursor, bytes);
        b.if_then(b.cmpi(IntPredicate::Ugt, b.addi(start, bytes), size), |b| _ = b.op("llvm.intr.trap").build());
        op.replace_with(&[b.element_at(arena, b.i8(), start)]);
    };
    allocations.into_iter().for_each(take);
    if launch.has_attr(GENERATED) {
        after.call_runtime(symbols, "qopt_cuda_tape_keep", &[arena, after.load(after.i64(), cursor)], None);
    } else {
        after.tape_release(mark);
    }
    Ok(())
}
