//! Events, as readings of the host's clock.

use crate::device::qopt_cuda_synchronize;
use crate::errors::{Code, INVALID_HANDLE, report};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

fn recorded() -> MutexGuard<'static, BTreeMap<usize, Instant>> {
    static RECORDED: Mutex<BTreeMap<usize, Instant>> = Mutex::new(BTreeMap::new());
    RECORDED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_new_handle() -> usize {
    // The first few name CUDA's built-in streams.
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_record(event: usize) -> Code {
    let code = qopt_cuda_synchronize();
    recorded().insert(event, Instant::now());
    code
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_forget(event: usize) {
    recorded().remove(&event);
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_milliseconds(start: usize, end: usize) -> f32 {
    let events = recorded();
    let seconds = |(start, end): (&Instant, &Instant)| (*end - *start).as_secs_f32() - (*start - *end).as_secs_f32();
    let elapsed = events.get(&start).zip(events.get(&end)).map(seconds).ok_or(INVALID_HANDLE);
    report(&elapsed);
    elapsed.unwrap_or_default() * 1e3
}
