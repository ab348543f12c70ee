//! Copies of pages of device memory, through which the host code of a derivative reads and writes single values.
//!
//! They are written back and dropped before the thread next gives the GPU work, or waits for it.

use crate::driver::{Gpu, Handle, check};
use crate::memory::Allocation;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

/// Copying this much takes about twice as long as copying one byte.
const PAGE: usize = 64 << 10;
const MOST_WINDOWS: usize = 4096;

/// As aligned as device memory is.
#[derive(Clone, Copy)]
#[repr(align(256))]
struct Line(#[allow(dead_code, reason = "it is reached by address")] [u8; 256]);

struct Window {
    covers: Range<Handle>,
    copy: Vec<Line>,
    /// From the first byte written to the last.
    written: Option<Range<Handle>>,
}

thread_local! {
    /// By their ends. They do not overlap.
    static OPEN: RefCell<BTreeMap<Handle, Window>> = const { RefCell::new(BTreeMap::new()) };
}

impl Window {
    fn load(gpu: &Gpu, covers: Range<Handle>) -> Self {
        let copy = vec![Line([0; 256]); covers.len().div_ceil(size_of::<Line>())];
        let mut window = Self { covers: covers.clone(), copy, written: None };
        let outcome = unsafe { (gpu.driver.copy)(window.copy_of(covers.start), covers.start, covers.len()) };
        gpu.insist(check(outcome), "read from the GPU in a derivative");
        window
    }

    fn copy_of(&mut self, address: Handle) -> Handle {
        self.copy.as_mut_ptr() as Handle + (address - self.covers.start)
    }

    fn close(mut self, gpu: &Gpu) {
        if let Some(written) = self.written.take() {
            let outcome = unsafe { (gpu.driver.copy)(written.start, self.copy_of(written.start), written.len()) };
            gpu.insist(check(outcome), "write to the GPU in a derivative");
        }
    }
}

/// The address of a copy of `bytes`, which lie in `allocation`.
pub fn open(gpu: &Gpu, allocation: Allocation, bytes: Range<Handle>, is_write: bool) -> Handle {
    OPEN.with_borrow_mut(|open| {
        let known = open.range(bytes.end..).next().filter(|(_, window)| window.covers.start <= bytes.start);
        let end = known.map(|(&end, _)| end).unwrap_or_else(|| {
            let start = allocation.start.max(bytes.start / PAGE * PAGE);
            let end = allocation.end.min(bytes.end.next_multiple_of(PAGE)).max(bytes.end);
            let is_full = open.len() >= MOST_WINDOWS;
            let is_in_the_way = |window: &Window| is_full || window.covers.start < end && start < window.covers.end;
            open.extract_if(.., |_, window| is_in_the_way(window)).for_each(|(_, window)| window.close(gpu));
            open.insert(end, Window::load(gpu, start..end));
            end
        });
        let window = open.get_mut(&end).expect("it is open");
        if is_write {
            let before = window.written.take().unwrap_or(bytes.clone());
            window.written = Some(before.start.min(bytes.start)..before.end.max(bytes.end));
        }
        window.copy_of(bytes.start)
    })
}

pub fn close_all(gpu: &Gpu) {
    // A static's destructor may free device memory after the thread's own have run.
    let open = OPEN.try_with(RefCell::take).unwrap_or_default();
    open.into_values().for_each(|window| window.close(gpu));
}
