//! The `measure_result`s of `cudaq.h`.
//!
//! A measurement that is still open means something only in its own run of the kernel. So the copies of a result share
//! one cell, and a cell that the program still holds when that run ends gets its value then. The numbers 0 and 1 stand
//! for themselves, and any other is the address of a cell.
#![allow(unsafe_code, clippy::missing_safety_doc)]

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use qopt_simulator::{Measurement, Result, Simulator, entry_points};

thread_local! {
    static OPEN: RefCell<Vec<Weak<AtomicU64>>> = RefCell::default();
}

/// Decides the results that outlive this run of the kernel.
pub fn decide_survivors(simulator: &mut Simulator) -> Result<()> {
    for cell in OPEN.take().iter().filter_map(Weak::upgrade) {
        cell.store(simulator.read(Measurement(cell.load(Relaxed)))?.into(), Relaxed);
    }
    Ok(())
}

fn cell(shared: u64) -> Option<*const AtomicU64> {
    (shared > 1).then_some(shared as *const AtomicU64)
}

entry_points! {
    fn qopt_cudaq_share_result(measurement: u64) -> u64 {
        if measurement <= 1 {
            return measurement;
        }
        let cell = Arc::new(AtomicU64::new(measurement));
        OPEN.with_borrow_mut(|open| open.push(Arc::downgrade(&cell)));
        Arc::into_raw(cell) as u64
    }

    fn qopt_cudaq_copy_result(shared: u64) -> u64 {
        cell(shared).inspect(|&cell| Arc::increment_strong_count(cell));
        shared
    }

    fn qopt_cudaq_drop_result(shared: u64) {
        cell(shared).inspect(|&cell| Arc::decrement_strong_count(cell));
    }

    fn qopt_cudaq_measurement(shared: u64) -> u64 {
        cell(shared).map_or(shared, |cell| (*cell).load(Relaxed))
    }
}
