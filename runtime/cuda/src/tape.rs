//! The part of the tape that kernels use: a stack of chunks of device memory, kept from one derivative to the next.
//!
//! Compiled code has the host's tape release each piece. All work is in one stream, so a piece can be handed out again
//! while kernels that use it are still queued.

use crate::driver::{Gpu, Handle};
use crate::memory::{self, Kind};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

const ALIGNMENT: usize = 256;
const LEAST_CHUNK: usize = 32 << 20;

struct Piece {
    chunk: usize,
    bytes: Range<Handle>,
    /// Other threads and split derivatives release out of order, and the piece then waits for those above it.
    is_released: bool,
}

struct Stack {
    chunks: Vec<Range<Handle>>,
    pieces: Vec<Piece>,
}

fn stack() -> MutexGuard<'static, Stack> {
    static STACK: Mutex<Stack> = Mutex::new(Stack { chunks: vec![], pieces: vec![] });
    STACK.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stack {
    fn chunks_in_use(&self) -> usize {
        self.pieces.last().map_or(0, |top| top.chunk + 1)
    }

    fn free_unused(&mut self, gpu: &Gpu) {
        for chunk in self.chunks.split_off(self.chunks_in_use()) {
            gpu.insist(memory::free(Some(gpu), chunk.start), "free the tape on the GPU");
        }
    }

    /// Takes the rest of a chunk that has `least` bytes left, or a new one of `wanted` bytes.
    fn take(&mut self, least: usize, wanted: usize) -> &mut Range<Handle> {
        let after = |top: &Piece| (top.chunk, top.bytes.end.next_multiple_of(ALIGNMENT)..self.chunks[top.chunk].end);
        let (chunk, bytes) =
            self.pieces.last().map(after).filter(|(_, rest)| rest.len() >= least).unwrap_or_else(|| {
                let next = self.chunks_in_use();
                match self.chunks[next..].iter().position(|chunk| chunk.len() >= least) {
                    Some(found) => self.chunks.swap(next, next + found),
                    None => {
                        let (gpu, size) = (Gpu::get(), wanted.max(LEAST_CHUNK));
                        self.free_unused(gpu);
                        let outcome = memory::allocate(Some(gpu), size, Kind::Device);
                        let start = gpu.insist(outcome, &format!("allocate {size} bytes of tape on the GPU"));
                        self.chunks.push(start..start + size);
                    }
                }
                (next, self.chunks[next].clone())
            });
        self.pieces.push(Piece { chunk, bytes, is_released: false });
        &mut self.pieces.last_mut().expect("it was pushed").bytes
    }

    fn piece(&mut self, start: Handle) -> &mut Piece {
        self.pieces.iter_mut().rfind(|piece| piece.bytes.start == start).expect("the piece was taken")
    }
}

pub fn free_unused(gpu: &Gpu) {
    stack().free_unused(gpu);
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_tape_allocate(bytes: usize) -> Handle {
    let (mut stack, bytes) = (stack(), bytes.max(1));
    let piece = stack.take(bytes, bytes);
    piece.end = piece.start + bytes;
    piece.start
}

/// Takes a large piece for a kernel that does not know its needs, and says how large.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_tape_open(size: &mut usize) -> Handle {
    static QUARTER: OnceLock<usize> = OnceLock::new();
    let (mut stack, quarter) = (stack(), *QUARTER.get_or_init(|| Gpu::get().memory_size(true) / 4));
    let piece = stack.take(quarter / 2, quarter);
    *size = piece.len();
    piece.start
}

/// Gives back all but the first `bytes` of a piece.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_tape_keep(start: Handle, bytes: usize) {
    stack().piece(start).bytes.end = start + bytes.max(1);
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_tape_release(start: Handle) {
    let mut stack = stack();
    stack.piece(start).is_released = true;
    while stack.pieces.pop_if(|top| top.is_released).is_some() {}
}
