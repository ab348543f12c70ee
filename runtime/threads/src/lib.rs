//! A parallel loop on a persistent pool of threads.
//!
//! `OMP_NUM_THREADS` sets the thread count; the default is the cores that the process may use.
//! The calling thread takes part. A loop started while another is running, whether from inside it
//! or from another thread, runs on its caller alone.
//!
//! The modules are part of the lean runtime too, so they do without `std`.
#![allow(unsafe_code)]

mod copies;
mod pool;
mod ranges;

pub use ranges::{parallel_for, qopt_parallel_for, qopt_thread_count, thread_count};

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `work`, and says whether it ended without a panic.
fn survives(work: &dyn Fn()) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_ok()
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
    use std::sync::atomic::{AtomicUsize, Ordering};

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
}
