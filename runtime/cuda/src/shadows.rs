//! Shadows for CUDA's allocations that a derivative was given without one, such as scratch space.

use crate::driver::{Gpu, Handle};
use crate::memory::{self, Allocation, Kind, locate};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy)]
struct Shadow {
    of: Handle,
    direction: usize,
    start: Handle,
    bytes: usize,
}

/// A shadow's own shadows come after it.
fn shadows() -> MutexGuard<'static, Vec<Shadow>> {
    static SHADOWS: Mutex<Vec<Shadow>> = Mutex::new(vec![]);
    SHADOWS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shadow {
    fn new(Allocation { start: of, end, kind }: Allocation, direction: usize) -> Self {
        // Managed memory is for the program to ask for. Both sides reach pinned memory too.
        let (gpu, bytes, kind) = (Gpu::get(), end - of, if kind == Kind::Device { kind } else { Kind::Host });
        let start = gpu.insist(memory::allocate(Some(gpu), bytes, kind), "allocate a shadow on the GPU");
        let shadow = Self { of, direction, start, bytes };
        shadow.clear();
        shadow
    }

    fn clear(self) {
        unsafe { crate::derivatives::qopt_cuda_set(self.start, 0, self.bytes) };
    }
}

/// Null for memory that is not CUDA's.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_shadow(pointer: Handle, direction: usize) -> Handle {
    let Some(allocation) = locate(pointer) else { return 0 };
    let mut shadows = shadows();
    let known = shadows.iter().find(|shadow| (shadow.of, shadow.direction) == (allocation.start, direction)).copied();
    let shadow = known.unwrap_or_else(|| Shadow::new(allocation, direction));
    shadows.extend(known.is_none().then_some(shadow));
    shadow.start + (pointer - allocation.start)
}

/// Makes the shadows in `count` directions zero again, and with them their own shadows.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_clear_shadows(first: usize, count: usize) {
    let mut cleared = vec![];
    for shadow in shadows().iter() {
        if (first..first + count).contains(&shadow.direction) || cleared.contains(&shadow.of) {
            shadow.clear();
            cleared.push(shadow.start);
        }
    }
}

pub fn free_those_of(gpu: &Gpu, allocation: Handle) {
    let own: Vec<Shadow> = shadows().extract_if(.., |shadow| shadow.of == allocation).collect();
    own.into_iter().for_each(|shadow| gpu.insist(memory::free(Some(gpu), shadow.start), "free a shadow on the GPU"));
}
