//! Clears the spare capacity that a container grew into, which the caller never set and would count as seeds.

use crate::journal::{Entry, Journal, find};
use crate::memory::{self, WORD, is_address};
use crate::{FROM_RUST, HOLDS_POINTERS};
use std::ops::Range;

pub fn clear(journal: &Journal, flags: usize) {
    let is_callers = |address| find(&journal.fresh, address).is_none();
    for (&address, entry) in journal.written.iter().filter(|&(&address, _)| is_callers(address)) {
        let has_grown = memory::read(address) > entry.original;
        let spare = match (entry.is_vector_end, flags & FROM_RUST != 0) {
            (true, _) if has_grown => of_vector(journal, address, entry),
            (_, true) if has_grown => of_vec(journal, address, entry),
            _ => None,
        };
        let Some(spare) = spare else { continue };
        for place in spare.clone().step_by(WORD) {
            let bytes = spare.end - place;
            if flags & HOLDS_POINTERS == 0 || !memory::is_address_like(memory::read_part(place, bytes)) {
                memory::write_part(place, bytes, 0);
            }
        }
    }
}

/// The pointer before the word at `address`, if the container has kept its buffer.
fn kept_buffer(journal: &Journal, address: usize) -> Option<usize> {
    let buffer = memory::read(address - WORD);
    (is_address(buffer) && buffer == journal.original(address - WORD)).then_some(buffer)
}

/// `address` is that of a `std::vector`'s end.
fn of_vector(journal: &Journal, address: usize, entry: &Entry) -> Option<Range<usize>> {
    let is_constant = entry.original == entry.primal_original;
    kept_buffer(journal, address).filter(|_| !is_constant)?;
    Some(entry.original..memory::read(address).min(memory::read(address + WORD)))
}

/// `address` may be that of a `Vec`'s length.
fn of_vec(journal: &Journal, address: usize, entry: &Entry) -> Option<Range<usize>> {
    let (buffer, length) = (kept_buffer(journal, address)?, memory::read(address));
    let is_constant = buffer == memory::read(entry.primal_address - WORD);
    let capacity = Some(memory::read(address - 2 * WORD)).filter(|capacity| (length..1 << 32).contains(capacity))?;
    let block = memory::heap_block_of(buffer, 4 * capacity).filter(|&block| block == buffer && !is_constant)?;
    // An element is the most whole words, or else floats, that leave only the allocator's padding.
    let usable = memory::usable_size(block);
    let size =
        [8, 4].map(|unit| usable / capacity / unit * unit).into_iter().find(|size| usable - size * capacity < 24)?;
    Some(buffer + size * entry.original..buffer + size * length)
}
