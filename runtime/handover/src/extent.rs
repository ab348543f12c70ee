//! How much of a buffer a container uses, from the words around its pointer.
//!
//! | Container | Words |
//! |---|---|
//! | `std::vector` | pointer, end, end of capacity |
//! | Rust's `Vec` | capacity, pointer, length |
//! | Eigen's matrices, `std::valarray` and most in C | a pointer next to one or two counts |

use crate::journal::Block;
use crate::memory::{self, TAIL, is_address};

/// The most that an allocator adds to a block, with the room to align it by hand.
const PADDING: usize = 96;
/// The smallest element that has a derivative worth a container.
const FLOAT: usize = 4;

/// A pointer in a shadow, and those of its neighbours that changed with it.
#[derive(Clone, Copy)]
pub struct Words {
    pub previous: Option<usize>,
    pub pointer: usize,
    pub following: [Option<usize>; 2],
}

/// The used part of a buffer.
#[derive(Clone, Copy)]
pub struct Extent {
    pub length: usize,
    /// Where its spare capacity ends.
    pub limit: usize,
    pub is_exact: bool,
    pub is_vector: bool,
    pub block: Option<Block>,
}

impl Words {
    /// Whether it looks like an empty `std::vector`. So does the start of a `std::deque`.
    pub fn seems_empty(&self) -> bool {
        self.following[0] == Some(self.pointer)
    }

    /// What may be the number of elements.
    fn counts(&self) -> [Option<usize>; 6] {
        let count = |word: Option<usize>| word.filter(|&word| word < 1 << 32);
        let [first, second] = self.following.map(count);
        let product = first.zip(second).map(|(rows, columns)| rows * columns);
        let [low, high] = [0, 32].map(|shift| self.following[0].map(|word| (word >> shift) as u32 as usize));
        [product, first, second, count(self.previous), low, high]
    }

    /// Without a block to confirm it, three pointers count only if they cannot be those of three equal arrays.
    fn as_vector(&self, block: Option<Block>) -> Option<Extent> {
        let [end, capacity] = [self.following[0]?, self.following[1]?];
        let (length, spare) = (end.checked_sub(self.pointer)?, capacity.checked_sub(end)?);
        let is_vector = is_address(capacity) && block.map_or(spare < length, |block| capacity <= block.end());
        // Three arrays may also share one block, whose end is then further on.
        let reaches_end =
            block.is_none_or(|block| block.end() - capacity.min(block.end()) < if block.is_exact { 1 } else { TAIL });
        (is_vector && reaches_end).then_some(Extent { length, limit: capacity, is_exact: true, is_vector: true, block })
    }

    pub fn extent_in(&self, block: Block) -> Extent {
        self.as_vector(Some(block)).unwrap_or_else(|| self.rest_of(block))
    }

    pub fn rest_of(&self, block: Block) -> Extent {
        let (length, is_exact) = (block.end() - self.pointer, block.is_exact && self.pointer == block.start);
        Extent { length, limit: block.end(), is_exact, is_vector: false, block: Some(block) }
    }

    /// For a buffer of the caller's that is still in use. `is_owned` says that its container is known to own one.
    pub fn extent_alone(&self, primal: Option<usize>, is_owned: bool) -> Option<Extent> {
        self.as_vector(None).or_else(|| {
            let count = self.counts()[1..4].iter().flatten().copied().find(|&count| count > 0);
            let least = FLOAT * count.or(is_owned.then_some(1))?;
            primal.map_or(Some(0), |primal| memory::heap_block_of(primal, least))?;
            let start = memory::heap_block_of(self.pointer, least)?;
            let block = Block::at_most(start, usize::MAX, crate::FROM_MALLOC)?;
            Some(self.extent_in(block))
        })
    }
}

/// The size of one of `count` elements in a buffer.
fn element_size(words: &Words, extent: &Extent, count: usize) -> Option<usize> {
    let Some(block) = extent.block.filter(|block| block.is_exact) else {
        return Some(extent.length / count / FLOAT * FLOAT);
    };
    let rooms = [0, 32, 64, 16].into_iter().filter(|&room| room >= words.pointer - block.start);
    let mut lengths = rooms.filter_map(|room| block.length.checked_sub(room));
    lengths.find(|length| length.is_multiple_of(FLOAT * count)).map(|length| length / count)
}

/// The bytes that a container used before it grew, where its counts tell. Any further ones were never set.
pub fn length_before_growth(
    (old, old_extent): (&Words, &Extent),
    (new, new_extent): (&Words, &Extent),
) -> Option<usize> {
    let grown = |(before, after): (Option<usize>, Option<usize>)| before.zip(after).filter(|(old, new)| old < new);
    if new_extent.block.is_some_and(|block| block.is_from_rust)
        && let Some((length, _)) = grown((old.following[0], new.following[0]))
        && let Some(capacity) = new.previous.filter(|&capacity| Some(capacity) >= new.following[0])
        && let Some(size) = element_size(new, new_extent, capacity)
    {
        return Some(old_extent.length.min(size * length));
    }
    let counts = old.counts().into_iter().zip(new.counts()).filter_map(grown).filter(|_| !old_extent.is_exact);
    let mut lengths = counts.filter_map(|(before, after)| Some(before * element_size(new, new_extent, after)?));
    lengths.find(|length| (*length..length + PADDING).contains(&old_extent.length))
}
