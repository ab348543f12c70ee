//! Deals out the ranges of a loop to the threads.

use crate::pool;
use core::ffi::{CStr, c_void};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering};

/// More pieces than threads, so that a thread that is held up leaves its share to the others.
const PIECES_PER_THREAD: usize = 8;
const MAX_THREADS: usize = 1024;

/// How many threads a parallel loop may use, its caller included.
pub fn thread_count() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    if COUNT.load(Ordering::Relaxed) == 0 {
        // SAFETY: the result is null or a string.
        let setting = unsafe { libc::getenv(c"OMP_NUM_THREADS".as_ptr()).as_ref().map(|text| CStr::from_ptr(text)) };
        let count = setting.and_then(|text| requested_threads(text.to_str().ok()?)).unwrap_or_else(crate::cores);
        _ = COUNT.compare_exchange(0, count, Ordering::Relaxed, Ordering::Relaxed);
    }
    COUNT.load(Ordering::Relaxed)
}

/// OpenMP allows a list with one count for each level of nesting; only the first applies here.
fn requested_threads(setting: &str) -> Option<usize> {
    let count: usize = setting.split(',').next()?.trim().parse().ok()?;
    (count > 0).then_some(count.min(MAX_THREADS))
}

/// Calls `body` on disjoint ranges that cover `0..count`, and returns when all have finished.
///
/// Every range starts at a multiple of `grain`. Choose a grain worth a few microseconds: a loop of
/// one grain never leaves the calling thread.
pub fn parallel_for(count: usize, grain: usize, body: impl Fn(Range<usize>) + Sync) {
    run_ranges(count, grain.max(1), &body);
}

fn run_ranges(count: usize, grain: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
    if count == 0 {
        return;
    }
    if count <= grain || thread_count() == 1 {
        return body(0..count);
    }
    let piece = count.div_ceil(grain).div_ceil(thread_count() * PIECES_PER_THREAD) * grain;
    let next = AtomicUsize::new(0);
    pool::share(&|| {
        loop {
            let start = next.fetch_add(piece, Ordering::Relaxed);
            if start >= count {
                break;
            }
            body(start..count.min(start + piece));
        }
    });
}

/// [`parallel_for`] for compiled code: calls `body(context, begin, end)`.
///
/// # Safety
/// `body` must be safe to call with `context` from several threads at once on disjoint ranges.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_parallel_for(
    count: i64,
    grain: i64,
    body: unsafe extern "C-unwind" fn(*mut c_void, i64, i64),
    context: *mut c_void,
) {
    let context = context.expose_provenance();
    parallel_for(count.max(0) as usize, grain.max(1) as usize, |range| {
        let context = core::ptr::with_exposed_provenance_mut(context);
        // SAFETY: the caller's promise.
        unsafe { body(context, range.start as i64, range.end as i64) }
    });
}

/// [`thread_count`] for compiled code.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_thread_count() -> i64 {
    thread_count() as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_is_read_as_openmp_reads_it() {
        assert_eq!(requested_threads(" 4,2"), Some(4));
        assert_eq!(requested_threads("0"), None);
        assert_eq!(requested_threads("many"), None);
    }
}
