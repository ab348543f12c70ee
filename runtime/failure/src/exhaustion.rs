//! Running out of memory, at which Rust would abort.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// The system's allocator, but a request that fails goes to this function with its size. It must not unwind.
pub struct OnExhaustion(pub fn(usize) -> !);

impl OnExhaustion {
    fn checked(&self, block: *mut u8, bytes: usize) -> *mut u8 {
        if block.is_null() { self.0(bytes) } else { block }
    }
}

// SAFETY: every request goes to `System` as it is.
unsafe impl GlobalAlloc for OnExhaustion {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        self.checked(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
