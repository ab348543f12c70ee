//! Buffers for intermediate tensors.
//!
//! A released buffer waits on its thread's list for the next request of its size class, newest
//! first. It is then still in cache, and its pages are not faulted in again.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::RefCell;

const LINE: usize = 64;
const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const CLASSES_PER_DOUBLING: usize = 4;

/// Sits in the cache line before a buffer's first byte.
#[derive(Clone, Copy)]
struct Header {
    block: *mut u8,
    layout: Layout,
    class: usize,
    capacity: usize,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Vec<*mut u8>>,
    /// Idle or not. A buffer is released on the thread that it was allocated on.
    made: Vec<*mut u8>,
}

thread_local! {
    static POOL: RefCell<Pool> = RefCell::default();
}

/// The smallest class that holds `bytes`, and its capacity.
fn class_of(bytes: usize) -> (usize, usize) {
    let bytes = bytes.max(LINE);
    let step = (1 << bytes.ilog2()) / CLASSES_PER_DOUBLING;
    let steps = bytes.div_ceil(step);
    (bytes.ilog2() as usize * CLASSES_PER_DOUBLING + steps, steps * step)
}

fn out_of_memory(bytes: usize) -> ! {
    qopt_failure::stop(None, format_args!("out of memory for a tensor of {bytes} bytes"))
}

impl Pool {
    fn make(&mut self, class: usize, capacity: usize) -> *mut u8 {
        // Buffers that are read side by side should not compete for the same cache sets.
        let skew = if capacity < PAGE { 0 } else { (self.made.len() + 1) * 5 * LINE % PAGE };
        let alignment = if capacity < HUGE_PAGE { LINE } else { HUGE_PAGE };
        let Ok(layout) = Layout::from_size_align(capacity.saturating_add(LINE + skew), alignment) else {
            out_of_memory(capacity)
        };
        // SAFETY: the layout is not empty, and holds the skew, the header's line and the buffer.
        unsafe {
            let block = alloc(layout);
            if block.is_null() {
                out_of_memory(capacity);
            }
            #[cfg(target_os = "linux")]
            if alignment == HUGE_PAGE {
                libc::madvise(block.cast(), layout.size(), libc::MADV_HUGEPAGE);
            }
            block.add(skew).cast::<Header>().write(Header { block, layout, class, capacity });
            self.made.push(block.add(skew + LINE));
            block.add(skew + LINE)
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for &buffer in &self.made {
            // SAFETY: they came from `make`, and the code that held any has ended.
            unsafe {
                let header = header_of(buffer);
                dealloc(header.block, header.layout);
            }
        }
    }
}

/// Frees this thread's buffers, after the code that held some has stopped.
pub fn abandon() {
    POOL.take();
}

unsafe fn header_of(buffer: *mut u8) -> Header {
    // SAFETY: the caller passes a buffer from `make`.
    unsafe { buffer.sub(LINE).cast::<Header>().read() }
}

/// Uninitialised memory, aligned to a cache line.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_tensor_allocate(bytes: usize) -> *mut u8 {
    if bytes > isize::MAX as usize {
        out_of_memory(bytes);
    }
    let (class, capacity) = class_of(bytes);
    POOL.with_borrow_mut(|pool| {
        let reused = pool.idle.get_mut(class).and_then(Vec::pop);
        reused.unwrap_or_else(|| pool.make(class, capacity))
    })
}

/// A copy of a buffer whose size the compiled code does not know.
///
/// # Safety
/// `buffer` came from [`qopt_tensor_allocate`].
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_tensor_duplicate(buffer: *mut u8) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { copy_into_new(buffer, 0) }
}

unsafe fn copy_into_new(buffer: *mut u8, at_least: usize) -> *mut u8 {
    // SAFETY: the caller passes a buffer from `make`, and the copy is no smaller.
    unsafe {
        let capacity = header_of(buffer).capacity;
        let copy = qopt_tensor_allocate(capacity.max(at_least));
        copy.copy_from_nonoverlapping(buffer, capacity);
        copy
    }
}

/// The buffer itself if it holds `bytes`, or else a larger one that takes its place and its contents.
///
/// # Safety
/// `buffer` came from [`qopt_tensor_allocate`], and is used again only if it is returned.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_tensor_reserve(buffer: *mut u8, bytes: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe {
        if bytes <= header_of(buffer).capacity {
            return buffer;
        }
        let larger = copy_into_new(buffer, bytes.saturating_mul(2));
        qopt_tensor_release(buffer);
        larger
    }
}

/// # Safety
/// `buffer` came from [`qopt_tensor_allocate`] and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qopt_tensor_release(buffer: *mut u8) {
    // SAFETY: the caller's promise.
    let class = unsafe { header_of(buffer) }.class;
    POOL.with_borrow_mut(|pool| {
        if pool.idle.len() <= class {
            pool.idle.resize_with(class + 1, Vec::new);
        }
        pool.idle[class].push(buffer);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_one_capacity_that_holds_its_sizes() {
        let mut capacities = std::collections::HashMap::new();
        for bytes in 0..20_000 {
            let (class, capacity) = class_of(bytes);
            assert!(capacity >= bytes);
            assert_eq!(*capacities.entry(class).or_insert(capacity), capacity);
        }
    }

    #[test]
    fn the_newest_released_buffer_is_reused() {
        let [a, b] = [10_000; 2].map(|bytes| qopt_tensor_allocate(bytes));
        assert!(a != b && a.addr() % LINE == 0);
        unsafe {
            qopt_tensor_release(a);
            qopt_tensor_release(b);
        }
        assert_eq!(qopt_tensor_allocate(9_990), b);
    }
}
