//! Moves the derivatives in one buffer to another, and leaves pointers and sizes where they are.

use crate::memory::{self, TAIL, WORD, is_address_like};

/// Why a transfer may be wrong. That matters only if there is something to move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The last bytes of the old buffer may be padding.
    OldLength,
    NewLength,
    Shape,
    Nested,
}

impl Doubt {
    pub fn reason(self) -> &'static str {
        match self {
            Self::OldLength => "nothing says how many seeds the old one holds",
            Self::NewLength => "nothing says how many seeds the new one has room for",
            Self::Shape => "the new one is not arranged as the old one was",
            Self::Nested => "seeds and gradients cannot follow it in a derivative that is differentiated again",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub old: usize,
    pub old_length: usize,
    /// With its spare capacity, which is only cleared.
    pub old_room: usize,
    pub new: usize,
    pub new_length: usize,
    /// What the new buffer is the shadow of.
    pub primal: usize,
    pub holds_pointers: bool,
    pub doubt: Option<Doubt>,
}

impl Transfer {
    pub fn length(&self) -> usize {
        self.old_length.min(self.new_length)
    }

    /// The word at an offset in the old buffer, unless it is a pointer or a size.
    fn derivative_at(&self, offset: usize) -> Option<usize> {
        let word = memory::read_part(self.old + offset, self.old_room - offset);
        // A `float` whose neighbour is zero looks like a size, but seldom in the primal as well.
        let has_floats = || offset + WORD <= self.new_length && memory::read(self.primal + offset) >> 52 != 0;
        (!self.holds_pointers || !is_address_like(word) || has_floats()).then_some(word)
    }

    pub fn is_affected_by(&self, doubt: Doubt) -> bool {
        let offsets = match doubt {
            Doubt::OldLength => self.old_length.saturating_sub(TAIL) / WORD * WORD..self.old_length,
            _ if self.new_length == 0 => 0..self.old_length,
            _ => 0..self.length(),
        };
        offsets.step_by(WORD).any(|offset| self.derivative_at(offset).is_some_and(|word| word != 0))
    }

    fn take(&self, clears: bool) -> Vec<Option<usize>> {
        let word = |offset| {
            let word = self.derivative_at(offset);
            if clears && word.is_some() {
                memory::write_part(self.old + offset, self.old_room - offset, 0);
            }
            word
        };
        (0..self.old_room).step_by(WORD).map(word).collect()
    }

    fn put(&self, words: &[Option<usize>]) {
        for (offset, word) in (0..self.length()).step_by(WORD).zip(words) {
            let Some(mut word) = *word else { continue };
            let (address, bytes) = (self.new + offset, self.length() - offset);
            let held = memory::read_part(address, bytes);
            // An `int` beside a `float` stays.
            if self.holds_pointers && is_address_like(held) {
                let halves = [u32::MAX as usize, !(u32::MAX as usize)];
                word = halves.into_iter().map(|half| half & if held & half == 0 { word } else { held }).sum();
            }
            memory::write_part(address, bytes, word);
        }
    }
}

/// Runs transfers as if at once, since buffers may have been swapped. `clears` says which leave zeros behind.
pub fn run(transfers: &[Transfer], clears: impl Fn(&Transfer) -> bool) {
    let taken: Vec<_> = transfers.iter().map(|transfer| transfer.take(clears(transfer))).collect();
    transfers.iter().zip(taken).for_each(|(transfer, words)| transfer.put(&words));
}
