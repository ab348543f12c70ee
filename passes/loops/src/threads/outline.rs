//! Moves each loop over workers into a function, which the thread pool calls for a range of workers.

use super::{BLOCK_UNIT, MIRRORED, STANDS_FOR, WORKERS};
use crate::emit::{Build, LANES};
use qopt_ir::{Builder, ForOp, Function, Op, Symbols, ValueMap};
use qopt_reversal::take_in_cheap_values;

pub fn outline(function: Function, symbols: &mut Symbols) {
    for workers in function.find_all::<ForOp>().into_iter().filter(|root| root.has_attr(WORKERS)) {
        workers.remove_attr(WORKERS);
        meet_forward_sweep(workers);
        take_in_cheap_values(*workers);
        redirect_arrays(workers);
        fit_blocks_to_vectors(workers);
        let (count, next, long) =
            (workers.upper(), workers.next().expect("a terminator follows"), workers.upper().ty());
        let callback = qopt_reversal::outline(*workers, "worker", &[long, long], symbols, |b, range| {
            workers.set_operands(&[range[0], range[1], b.long(1)]);
        });
        let b = Builder::before(next).at(workers.location());
        let run = symbols.declare("qopt_parallel_for", &[long, long, b.ptr(), b.ptr()], None);
        b.call(run, &[count, b.long(1), callback.function, callback.context]);
    }
}

/// Numbers the workers of a mirrored loop from the end, so that each thread finds in its own cache what it stored.
fn meet_forward_sweep(workers: ForOp) {
    if workers.has_attr(MIRRORED) {
        workers.remove_attr(MIRRORED);
        let b = Builder::at_start(workers.body());
        let number = b.subi(b.subi(workers.upper(), b.long(1)), workers.counter());
        workers.counter().replace_uses_if(number, |using| Some(using.user) != number.defining_op());
    }
}

fn fit_blocks_to_vectors(workers: ForOp) {
    let ops = workers.body().ops();
    let lanes = ops.iter().find_map(|op| op.attr(LANES)?.as_int()).unwrap_or(1);
    for unit in ops.into_iter().filter(|op| op.has_attr(BLOCK_UNIT)) {
        unit.replace_with(&[Builder::before(unit).long(lanes)]);
    }
}

fn redirect_arrays(workers: ForOp) {
    for choice in workers.body().ops().into_iter().filter(|op| op.has_attr(STANDS_FOR)) {
        choice.remove_attr(STANDS_FOR);
        let (array, own) = (choice.operand(2), choice.result(0));
        let mut copies = ValueMap::new();
        copies.insert(array, own);
        let (before, after): (Vec<Op>, Vec<Op>) =
            workers.body().ops().into_iter().partition(|&op| op == choice || op.is_before(choice));
        // The address arithmetic that was taken in precedes the choice.
        let b = Builder::after(choice);
        for op in before.into_iter().filter(|op| op.is("llvm.getelementptr")) {
            if copies.get(op.operand(0)).is_some() {
                b.clone_op(op, &mut copies);
            }
        }
        after.into_iter().for_each(|op| copies.remap(op));
    }
}
