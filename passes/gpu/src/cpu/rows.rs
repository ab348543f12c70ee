//! Joins the blocks along x of a two- or three-dimensional launch, where the kernel cannot tell.
//!
//! A GPU covers an image in small tiles. A CPU's prefetcher and vectors want whole rows. If threads never wait for each
//! other, and use their x coordinates only as `blockIdx.x * blockDim.x + threadIdx.x`, one wide block does as well.

use crate::emit::Build;
use crate::loops::{is_block_start, waits};
use qopt_ir::{Builder, Op};
use qopt_simt::Launch;

pub fn join_rows(launch: Launch) {
    let threads = launch.threads();
    let (block, thread) = (launch.coordinates()[0], threads.coordinates()[0]);
    let is_start = |op: Op| is_block_start(op, block, threads.sizes()[0]);
    let is_index = |op: Op| {
        let has_start = || op.operands().into_iter().any(|part| part.defining_op().is_some_and(is_start));
        op.is("arith.addi") && op.has_overflow_flag("nsw") && op.operands().contains(&thread) && has_start()
    };
    let only_indexes = thread.is_used()
        && thread.users().all(is_index)
        && block.users().all(|start| is_start(start) && start.result(0).users().all(is_index));
    let is_flat = launch.sizes()[1..].iter().all(|size| size.constant_int() == Some(1));
    if only_indexes && !is_flat && !waits(*threads) && launch.shared_memory().iter().all(|op| !op.is_used()) {
        let b = Builder::before(*launch);
        thread.users().collect::<Vec<_>>().into_iter().for_each(|index| index.replace_with(&[thread]));
        threads.set_operand(0, b.muli(launch.sizes()[0], threads.sizes()[0]));
        launch.set_operand(0, b.word(1));
    }
}
