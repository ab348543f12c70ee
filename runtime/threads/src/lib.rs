//! A parallel loop on a persistent pool of threads.
//!
//! `OMP_NUM_THREADS` sets the thread count; the default is the cores that the process may use.
//! The calling thread takes part. A loop started while another is running, whether from inside it
//! or from another thread, runs on its caller alone.
#![allow(unsafe_code)]

mod copies;
mod pool;

use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// More pieces than threads, so that a thread that is held up leaves its share to the others.
const PIECES_PER_THREAD: usize = 8;
const MAX_THREADS: usize = 1024;

/// How many threads a parallel loop may use, its caller included.
pub fn thread_count() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| {
        let setting = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
        requested_threads(&setting).unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    })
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

/// `task(0), …, task(count - 1)`, in order, so that a sum of them is the same on any thread count.
pub fn parallel_map<T: Send + Sync>(count: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let slots: Vec<OnceLock<T>> = (0..count).map(|_| OnceLock::new()).collect();
    parallel_for(count, 1, |range| {
        for index in range {
            slots[index].get_or_init(|| task(index));
        }
    });
    slots.into_iter().filter_map(OnceLock::into_inner).collect()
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
        let context = std::ptr::with_exposed_provenance_mut(context);
        // SAFETY: the caller's promise.
        unsafe { body(context, range.start as i64, range.end as i64) }
    });
}

/// [`thread_count`] for compiled code.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_thread_count() -> i64 {
    thread_count() as i64
}

/// The C entry points by name, for the JIT.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    vec![
        ("qopt_parallel_for", qopt_parallel_for as *const ()),
        ("qopt_thread_count", qopt_thread_count as *const ()),
        ("qopt_add_copies_f32", copies::qopt_add_copies_f32 as *const ()),
        ("qopt_add_copies_f64", copies::qopt_add_copies_f64 as *const ()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_is_visited_once() {
        for (count, grain) in [(0, 1), (1, 1), (7, 3), (1000, 1), (1000, 64), (5, 100)] {
            let visits: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            parallel_for(count, grain, |range| {
                assert_eq!(range.start % grain, 0);
                for index in range {
                    visits[index].fetch_add(1, Ordering::Relaxed);
                }
            });
            assert!(visits.iter().all(|n| n.load(Ordering::Relaxed) == 1));
        }
    }

    #[test]
    fn loops_nest_and_keep_their_order() {
        let sums = parallel_map(50, |i| parallel_map(i, |j| j).iter().sum::<usize>());
        assert!(sums.iter().enumerate().all(|(i, &sum)| 2 * sum + i == i * i));
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_pool_survives() {
        let failing = || parallel_for(64, 1, |range| assert!(!range.contains(&40)));
        assert!(std::panic::catch_unwind(failing).is_err());
        assert_eq!(parallel_map(3, |i| i), [0, 1, 2]);
    }

    #[test]
    fn the_setting_is_read_as_openmp_reads_it() {
        assert_eq!(requested_threads(" 4,2"), Some(4));
        assert_eq!(requested_threads("0"), None);
        assert_eq!(requested_threads("many"), None);
    }
}
