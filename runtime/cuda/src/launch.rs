//! The configuration of launches, for either kind of device.

use crate::device::{SHARED_MEMORY_ON_REQUEST, qopt_cuda_attribute};
use crate::errors::{Code, INVALID_VALUE, report, stop};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicI64, Ordering};

/// The grid's sizes, the block's, and the bytes of dynamic shared memory.
type Configuration = [u64; 7];

thread_local! {
    /// A launch's arguments are evaluated after its configuration, and may launch kernels themselves.
    static PUSHED: RefCell<Vec<Configuration>> = const { RefCell::new(Vec::new()) };
    static POPPED: Cell<Configuration> = const { Cell::new([0; 7]) };
}

static SHARED_LIMIT: AtomicI64 = AtomicI64::new(0);

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_push_configuration(configuration: &Configuration) {
    PUSHED.with_borrow_mut(|pushed| pushed.push(*configuration));
}

/// The result holds until the next call. If nothing was pushed, it is no valid configuration.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_pop_configuration() -> *const Configuration {
    POPPED.set(PUSHED.with_borrow_mut(Vec::pop).unwrap_or_default());
    POPPED.with(Cell::as_ptr)
}

/// Holds for all kernels.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_allow_shared_memory(bytes: i32) -> Code {
    let is_possible = (0..=qopt_cuda_attribute(SHARED_MEMORY_ON_REQUEST)).contains(&bytes);
    report(&is_possible.then(|| SHARED_LIMIT.fetch_max(bytes.into(), Ordering::Relaxed)).ok_or(INVALID_VALUE))
}

/// The most dynamic shared memory that the program has asked to be allowed.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_shared_limit() -> i64 {
    SHARED_LIMIT.load(Ordering::Relaxed)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_stop_overflow(line: i32) {
    stop(format!("the index that line {line} of a kernel computes overflows in this launch; compute it as a `size_t`"))
}
