//! Shadows for memory whose size is not known, such as scratch space behind a constant argument or a global pointer.
//!
//! Each region of the address space that is asked about gets a window of untouched pages around it, so a shadow is as
//! contiguous as its object, however large that is.

use crate::pages::Pages;
use std::cell::RefCell;

/// A window answers for addresses this near its centre, and extends twice as far.
const REACH: usize = 1 << 37;

struct Window {
    centre: usize,
    direction: usize,
    /// The earlier window whose addresses it answers for, in a derivative of a derivative.
    parent: Option<usize>,
    pages: Pages,
}

thread_local! {
    static WINDOWS: RefCell<Vec<Window>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_shadow_by_address(pointer: *mut u8, direction: usize) -> *mut u8 {
    let address = pointer as usize;
    if address == 0 {
        return pointer;
    }
    WINDOWS.with_borrow_mut(|windows| {
        let parent = windows.iter().position(|window| (window.pages.start..window.pages.end()).contains(&pointer));
        let is_near = |window: &Window| {
            (window.direction, window.parent) == (direction, parent) && window.centre.abs_diff(address) < REACH
        };
        let index = windows.iter().position(is_near).unwrap_or_else(|| {
            let pages = Pages::reserve(4 * REACH, "the shadows of constant memory");
            windows.push(Window { centre: address & !0xfff, direction, parent, pages });
            windows.len() - 1
        });
        let window = &windows[index];
        window.pages.start.wrapping_add((2 * REACH + address).wrapping_sub(window.centre))
    })
}

/// Makes the shadows in `count` directions zero again, and with them their own shadows.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_shadow_clear(first: usize, count: usize) {
    WINDOWS.with_borrow(|windows| {
        for window in windows {
            let mut lineage = std::iter::successors(Some(window), |window| Some(&windows[window.parent?]));
            if lineage.any(|window| (first..first + count).contains(&window.direction)) {
                window.pages.advise(0, window.pages.length, libc::MADV_DONTNEED);
            }
        }
    });
}
