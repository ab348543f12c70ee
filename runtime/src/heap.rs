//! The C heap for code that runs in the host's process. It remembers the blocks of the call in progress, so that they
//! can be freed if that call stops half-way.
#![allow(unsafe_code)]

use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::ffi::c_void;

thread_local! {
    static HELD: RefCell<FxHashSet<*mut c_void>> = RefCell::default();
}

fn held(block: *mut c_void) -> *mut c_void {
    HELD.with_borrow_mut(|held| held.insert(block));
    block
}

unsafe extern "C" fn malloc(bytes: usize) -> *mut c_void {
    held(unsafe { libc::malloc(bytes) })
}

unsafe extern "C" fn calloc(count: usize, bytes: usize) -> *mut c_void {
    held(unsafe { libc::calloc(count, bytes) })
}

unsafe extern "C" fn aligned_alloc(alignment: usize, bytes: usize) -> *mut c_void {
    held(unsafe { libc::aligned_alloc(alignment, bytes) })
}

unsafe extern "C" fn realloc(block: *mut c_void, bytes: usize) -> *mut c_void {
    HELD.with_borrow_mut(|held| held.remove(&block));
    held(unsafe { libc::realloc(block, bytes) })
}

unsafe extern "C" fn free(block: *mut c_void) {
    HELD.with_borrow_mut(|held| held.remove(&block));
    unsafe { libc::free(block) }
}

pub fn symbols() -> Vec<(&'static str, *const ())> {
    vec![
        ("malloc", malloc as *const ()),
        ("calloc", calloc as *const ()),
        ("aligned_alloc", aligned_alloc as *const ()),
        ("realloc", realloc as *const ()),
        ("free", free as *const ()),
    ]
}

/// What a call that succeeded still holds is its results.
pub fn keep() {
    HELD.with_borrow_mut(FxHashSet::clear);
}

pub fn abandon() {
    // SAFETY: the code that held these blocks has stopped.
    HELD.take().into_iter().for_each(|block| unsafe { libc::free(block) });
}
