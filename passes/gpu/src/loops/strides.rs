//! Gives the threads of a block one counter for a loop that each starts at another place.
//!
//! ```text
//! for i in start(t)..n by step { B(i) }   =>   for d in 0..n - start(t) by step { B(start(t) + d) }
//! ```
//!
//! Only the end then differs between threads, and neighbours still touch neighbouring elements.

use super::lockstep::waits;
use crate::emit::Build;
use crate::variation::Variation;
use qopt_ir::{Builder, ForOp, Value};
use qopt_simt::{Launch, WARP_SIZE};

/// For a CPU, all threads of a block also take each long stride together, so that they stream through memory.
pub fn count_from_zero(launch: Launch, is_for_cpu: bool) {
    let threads = launch.threads();
    let (by_thread, by_anything) =
        (Variation::along(*threads, &threads.coordinates()), super::lockstep::variation(threads));
    let is_staggered = |op: ForOp, variation: &Variation| variation.varies(op.counter());
    for op in threads.find_all::<ForOp>().into_iter().filter(|_| is_for_cpu) {
        if by_thread.splits(*op) && !by_thread.varies(op.step()) && takes_long_strides(op) {
            Builder::before_terminator(op.body()).barrier();
        }
    }
    let is_chosen = |&op: &ForOp| {
        if waits(*op) {
            is_staggered(op, &by_anything) || by_anything.varies(op.upper())
        } else {
            is_for_cpu && is_staggered(op, &by_thread)
        }
    };
    for op in threads.find_all::<ForOp>().into_iter().filter(is_chosen).collect::<Vec<_>>() {
        rewrite(op, by_anything.varies(op.step()));
    }
}

/// Whether each iteration moves on by more than a warp's worth of elements, as in a grid-stride loop.
fn takes_long_strides(op: ForOp) -> bool {
    let is_long = |stride: Option<i128>| stride.is_none_or(|stride| stride >= WARP_SIZE.into());
    if op.step().constant_int() != Some(1) {
        return is_long(op.step().constant_int().map(Into::into));
    }
    // Raising counts such a loop's iterations from zero, and scales the count.
    let scaled = op.counter().users().filter(|user| user.is("arith.muli") && user.operand(0) == op.counter());
    op.lower().constant_int() == Some(0)
        && scaled.filter_map(|product| product.operand(1).constant_int()).any(|stride| is_long(Some(stride.into())))
}

fn rewrite(op: ForOp, does_step_vary: bool) {
    let (b, inner) = (Builder::before(*op), Builder::at_start(op.body()));
    let widen = if op.is_unsigned() { Builder::cast_unsigned } else { Builder::cast_signed };
    let [lower, upper, step] = [op.lower(), op.upper(), op.step()].map(|bound| widen(&b, bound, b.i64()));
    let flags = b.parse_attr(if op.is_unsigned() { "#arith.overflow<nuw>" } else { "#arith.overflow<nsw>" });
    let exact = |name, operands: &[Value], ty| inner.op(name).operands(operands).attr("overflowFlags", flags).value(ty);
    let bounds = match (does_step_vary, op.is_unsigned()) {
        (true, _) => [b.long(0), b.trip_count(op), b.long(1)],
        (false, true) => [b.long(0), b.subi(b.maxui(upper, lower), lower), step],
        (false, false) => [b.long(0), signed_span(&b, lower, upper, op.counter()), step],
    };
    let (counter, ty, uses) = (op.counter(), op.counter().ty(), op.counter().uses());
    counter.set_type(b.i64());
    let distance = if does_step_vary { inner.muli(counter, step) } else { counter };
    let wide = exact("arith.addi", &[lower, distance], b.i64());
    let narrow = if ty.width().is_some_and(|bits| bits < 64) {
        exact("arith.trunci", &[wide], ty)
    } else {
        inner.cast_signed(wide, ty)
    };
    let widening = if op.is_unsigned() { "arith.extui" } else { "arith.extsi" };
    for using in uses {
        match using.user.is(widening) && using.user.result(0).ty() == b.i64() {
            true => using.user.replace_with(&[wide]),
            false => using.user.set_operand(using.index, narrow),
        }
    }
    op.set_operands(&[&bounds[..], &op.inits()].concat());
    op.remove_attr("unsignedCmp");
}

/// Negative if the loop does not run. Between narrow integers, it is exact.
fn signed_span(b: &Builder, lower: Value, upper: Value, counter: Value) -> Value {
    let is_narrow = counter.ty().width().is_some_and(|bits| bits < 64);
    b.subi(if is_narrow { upper } else { b.maxsi(upper, lower) }, lower)
}
