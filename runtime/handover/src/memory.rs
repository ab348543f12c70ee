//! Words of memory, and what glibc's heap says of itself.

pub const WORD: usize = 8;
/// More than the padding that follows a block from `malloc`.
pub const TAIL: usize = 32;
const PAGE: usize = 4096;

/// Up to a word of bytes.
pub fn read_part(address: usize, bytes: usize) -> usize {
    let mut word = [0; WORD];
    // SAFETY: see the crate's note on addresses.
    unsafe { word.as_mut_ptr().copy_from(address as *const u8, bytes.min(WORD)) };
    usize::from_le_bytes(word)
}

pub fn read(address: usize) -> usize {
    read_part(address, WORD)
}

pub fn write_part(address: usize, bytes: usize, word: usize) {
    let word = word.to_le_bytes();
    // SAFETY: see the crate's note on addresses.
    unsafe { word.as_ptr().copy_to(address as *mut u8, bytes.min(WORD)) }
}

/// Whether a word of a shadow is an address or a size. As a derivative it would be subnormal.
pub fn is_address_like(word: usize) -> bool {
    (1..1 << 52).contains(&word)
}

/// False for null, for Rust's placeholders in empty containers, and for derivatives.
pub fn is_address(word: usize) -> bool {
    word >= PAGE && is_address_like(word)
}

/// The bytes of a block from `malloc`, which may be some more than were asked for.
pub fn usable_size(block: usize) -> usize {
    // SAFETY: the callers know that it is such a block.
    unsafe { libc::malloc_usable_size(block as *mut _) }
}

/// The block from `malloc` that a container's buffer of `least` bytes or more is in, if it has the marks of one.
pub fn heap_block_of(buffer: usize, least: usize) -> Option<usize> {
    let start = aligned_from(buffer).unwrap_or(buffer);
    // glibc keeps the size, a multiple of 16, in the word before the block, with three flags.
    let header = word_before(start)?;
    (header & 8 == 0 && (least.max(32)..1 << 40).contains(&(header & !7))).then_some(start)
}

/// An allocator that aligns by hand, as Eigen's does, keeps the start of the block in the word before the buffer.
pub fn aligned_from(buffer: usize) -> Option<usize> {
    word_before(buffer).filter(|start| (buffer - 64..buffer).contains(start))
}

fn word_before(buffer: usize) -> Option<usize> {
    // SAFETY: `mincore` writes one byte for one page, and only fails if that is not mapped.
    let is_mapped = || unsafe { libc::mincore((buffer - PAGE) as *mut _, PAGE, &mut 0) == 0 };
    let is_readable = is_address(buffer) && buffer.is_multiple_of(16) && (!buffer.is_multiple_of(PAGE) || is_mapped());
    is_readable.then(|| read(buffer - WORD))
}
