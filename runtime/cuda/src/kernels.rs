//! Launches on a GPU, and the host memory that they borrow.

use crate::driver::{Gpu, Handle, check, output};
use crate::errors::report;
use crate::memory::{Kind, allocate_on, qopt_cuda_memory_type};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::{Mutex, PoisonError};

/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const DYNAMIC_SHARED_LIMIT: i32 = 8;
/// A copy lies as far from a multiple of this as its original.
const ALIGNMENT: usize = 256;

/// Runs the kernel `name` of `ptx`, which is compiled on first use. `arguments` holds the address of each argument.
///
/// # Safety
/// `ptx` and `name` are C strings that last for good, and the arguments suit the kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_launch(
    ptx: *const c_char,
    name: *const c_char,
    &[grid_x, grid_y, grid_z, x, y, z, shared]: &[u32; 7],
    arguments: *mut *mut c_void,
) {
    /// Modules by their text, and kernels by their names.
    static LOADED: Mutex<BTreeMap<usize, Handle>> = Mutex::new(BTreeMap::new());
    let gpu = Gpu::get();
    let load = |key: *const c_char, make: &dyn Fn(*mut Handle) -> i32| {
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        *loaded.entry(key.addr()).or_insert_with(|| gpu.insist(output(make), "load a kernel on this GPU"))
    };
    let module = load(ptx, &|module| unsafe { (gpu.driver.load_module)(module, ptx.cast()) });
    let kernel = load(name, &|kernel| unsafe { (gpu.driver.function)(kernel, module, name) });
    // A kernel must ask for more than 48 KiB, its static shared memory included.
    if shared > 0 {
        unsafe { (gpu.driver.set_function_attribute)(kernel, DYNAMIC_SHARED_LIMIT, shared as i32) };
    }
    let none = std::ptr::null_mut();
    gpu.begin_work();
    report(&check(unsafe { (gpu.driver.launch)(kernel, grid_x, grid_y, grid_z, x, y, z, shared, 0, arguments, none) }));
}

/// Follows a launch that qopt made itself. The program would not look for an error in it, so one ends the program.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_check_launch() {
    Gpu::get().insist(check(crate::errors::qopt_cuda_outcome()), "start a generated kernel");
}

/// Host memory that a kernel uses, from `start` to `end`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Borrowed {
    start: Handle,
    end: Handle,
    is_written: usize,
    /// What turns an address of the host's into that of the copy.
    shift: usize,
}

thread_local! {
    /// The device memory for copies, and its size. The one stream keeps a launch from overwriting an earlier one's.
    static STAGE: RefCell<(Handle, usize)> = const { RefCell::new((0, 0)) };
}

impl Borrowed {
    fn needs_copy(&self) -> bool {
        self.start < self.end && qopt_cuda_memory_type(self.start) != Kind::Device
    }
}

/// The stretches that the ranges cover. Ranges that overlap must share a copy.
fn stretches(ranges: &[Borrowed]) -> Vec<(Handle, Handle)> {
    let copied = ranges.iter().filter(|range| range.needs_copy());
    let mut sorted: Vec<_> = copied.map(|range| (range.start, range.end)).collect();
    sorted.sort_unstable();
    sorted.dedup_by(|next, last| {
        let overlaps = next.0 < last.1;
        last.1 = if overlaps { last.1.max(next.1) } else { last.1 };
        overlaps
    });
    sorted
}

/// Copies the ranges to the device, and sets their shifts.
///
/// # Safety
/// There are `count` ranges, of valid memory.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_stage(ranges: *mut Borrowed, count: usize) {
    let (gpu, ranges) = (Gpu::get(), unsafe { std::slice::from_raw_parts_mut(ranges, count) });
    let stretches = stretches(ranges);
    let needed: usize = stretches.iter().map(|(start, end)| end - start + 2 * ALIGNMENT).sum();
    let mut next = STAGE.with_borrow_mut(|(stage, size)| {
        if needed > *size {
            if *size > 0 {
                gpu.insist(gpu.synchronize().and(check(unsafe { (gpu.driver.free)(*stage) })), "free GPU memory");
            }
            (*stage, *size) = (gpu.insist(allocate_on(gpu, needed, Kind::Device), "allocate GPU memory"), needed);
        }
        *stage
    });
    for (start, end) in stretches {
        let copy = next.next_multiple_of(ALIGNMENT) + start % ALIGNMENT;
        gpu.insist(check(unsafe { (gpu.driver.copy)(copy, start, end - start) }), "copy to the GPU");
        let inside = ranges.iter_mut().filter(|range| (start..end).contains(&range.start));
        inside.for_each(|range| range.shift = copy.wrapping_sub(start));
        next = copy + (end - start);
    }
}

/// Copies back the ranges that a kernel may have written, when it has ended.
///
/// # Safety
/// The ranges are as [`qopt_cuda_stage`] left them.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_unstage(ranges: *const Borrowed, count: usize, is_generated: i32) {
    let (gpu, ranges) = (Gpu::get(), unsafe { std::slice::from_raw_parts(ranges, count) });
    for range in ranges.iter().filter(|range| range.is_written != 0 && range.needs_copy()) {
        let copy = range.start.wrapping_add(range.shift);
        let outcome = check(unsafe { (gpu.driver.copy)(range.start, copy, range.end - range.start) });
        if is_generated != 0 {
            gpu.insist(outcome, "run a generated kernel");
        } else if outcome.is_err() {
            report(&outcome);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_ranges_share_a_stretch() {
        let ranges = [(30, 40), (0, 10), (5, 20), (6, 8), (20, 25), (50, 50)];
        let ranges = ranges.map(|(start, end)| Borrowed { start, end, is_written: 0, shift: 0 });
        assert_eq!(stretches(&ranges), [(0, 20), (20, 25), (30, 40)]);
    }
}
