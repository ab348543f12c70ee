//! Adds the workers' copies of an array to the array, in the workers' order.

use core::ops::Add;
use core::ptr::with_exposed_provenance_mut;

/// In elements.
const GRAIN: usize = 4096;
/// How many elements are tested for zero together, and added together if none is.
const GROUP: usize = 8;

/// An element that is zero in a copy may be one that the loop never touched, or no element at all, so it is left alone.
unsafe fn add_copies<T>(array: *mut T, copies: *mut T, bytes: usize, pitch: usize, count: usize)
where
    T: Copy + Default + PartialEq + Add<Output = T>,
{
    let (array, copies) = (array.expose_provenance(), copies.expose_provenance());
    crate::ranges::parallel_for(bytes / size_of::<T>(), GRAIN, |range| {
        for copy in 0..count {
            let from = with_exposed_provenance_mut::<T>(copies + copy * pitch);
            // SAFETY: the caller's promise. Ranges are disjoint.
            let terms = unsafe { core::slice::from_raw_parts(from.add(range.start), range.len()) };
            let to = with_exposed_provenance_mut::<T>(array).wrapping_add(range.start);
            let add = |index: usize, term: T| unsafe {
                to.wrapping_add(index).write_unaligned(to.wrapping_add(index).read_unaligned() + term);
            };
            let add_unless_zero = |start: usize, terms: &[T]| {
                (start..).zip(terms).filter(|&(_, &term)| term != T::default()).for_each(|(at, &term)| add(at, term));
            };
            let (groups, rest) = terms.as_chunks::<GROUP>();
            for (start, &group) in (0..).step_by(GROUP).zip(groups) {
                if group.iter().fold(true, |all, &term| all & (term != T::default())) {
                    (0..GROUP).for_each(|index| add(start + index, group[index]));
                } else {
                    add_unless_zero(start, &group);
                }
            }
            add_unless_zero(groups.len() * GROUP, rest);
        }
    });
}

/// Adds `count` copies of `bytes` each, which start `pitch` bytes apart.
///
/// # Safety
/// The copies must be readable, and `array` writable wherever one of them is not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qopt_add_copies_f32(
    array: *mut f32,
    copies: *mut f32,
    bytes: usize,
    pitch: usize,
    count: usize,
) {
    unsafe { add_copies(array, copies, bytes, pitch, count) }
}

/// # Safety
/// As for [`qopt_add_copies_f32`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qopt_add_copies_f64(
    array: *mut f64,
    copies: *mut f64,
    bytes: usize,
    pitch: usize,
    count: usize,
) {
    unsafe { add_copies(array, copies, bytes, pitch, count) }
}
