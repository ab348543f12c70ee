//! What a forward sweep did to the caller's shadows.

use crate::memory::{self, WORD};
use crate::{FROM_MALLOC, FROM_RUST, HOLDS_POINTERS};
use std::collections::BTreeMap;

/// A shadow on the heap.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    pub length: usize,
    /// Otherwise its last bytes may be the allocator's padding, with anything in them.
    pub is_exact: bool,
    pub holds_pointers: bool,
    pub is_from_rust: bool,
}

impl Block {
    pub fn exactly(start: usize, length: usize, flags: usize) -> Self {
        let (holds_pointers, is_from_rust) = (flags & HOLDS_POINTERS != 0, flags & FROM_RUST != 0);
        Self { start, length, is_exact: true, holds_pointers, is_from_rust }
    }

    /// A shadow may have less spare capacity than its primal. `None` if nothing says how long it is.
    pub fn at_most(start: usize, length: usize, flags: usize) -> Option<Self> {
        let usable = if flags & FROM_MALLOC != 0 { memory::usable_size(start) } else { usize::MAX };
        let block = Self { is_exact: length <= usable, ..Self::exactly(start, length.min(usable), flags) };
        (block.length != usize::MAX).then_some(block)
    }

    pub fn end(&self) -> usize {
        self.start + self.length
    }
}

/// The block, among some in order, that holds an address.
pub fn find(blocks: &[Block], address: usize) -> Option<Block> {
    let earlier = &blocks[..blocks.partition_point(|block| block.start <= address)];
    earlier.last().copied().filter(|block| address < block.end().max(block.start + 1))
}

/// A word before it was first written.
#[derive(Clone, Copy)]
pub struct Entry {
    pub original: usize,
    pub primal_address: usize,
    pub primal_original: usize,
    pub is_vector_end: bool,
}

#[derive(Default)]
pub struct Journal {
    /// By the address in the shadow.
    pub written: BTreeMap<usize, Entry>,
    pub fresh: Vec<Block>,
    pub freed: Vec<Block>,
}

impl Journal {
    pub fn before_write(&mut self, shadow: usize, primal: usize, bytes: usize, is_vector_end: bool) {
        if bytes == 0 || shadow % WORD != primal % WORD {
            return;
        }
        for address in (shadow - shadow % WORD..shadow + bytes).step_by(WORD) {
            let primal_address = primal + address - shadow;
            let read = || Entry {
                original: memory::read(address),
                primal_address,
                primal_original: memory::read(primal_address),
                is_vector_end,
            };
            self.written.entry(address).or_insert_with(read).is_vector_end |= is_vector_end;
        }
    }

    /// Lets [`find`] search the blocks.
    pub fn sort(&mut self) {
        self.fresh.sort_unstable_by_key(|block| block.start);
        self.freed.sort_unstable_by_key(|block| block.start);
    }

    /// What a word of a shadow held when the function was called.
    pub fn original(&self, address: usize) -> usize {
        self.written.get(&address).map_or_else(|| memory::read(address), |entry| entry.original)
    }
}
