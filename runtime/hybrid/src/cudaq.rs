//! What the host side of `cudaq.h` calls.
#![allow(unsafe_code, clippy::missing_safety_doc)]

use std::ffi::c_void;
use std::ptr::null;

use qopt_simulator::abi::{attempt, fail};
use qopt_simulator::{
    Complex64, Settings, bits, configure, entropy, entry_points, settings, take_outcomes, with_current,
};

entry_points! {
    fn qopt_cudaq_set_seed(seed: u64) { configure(Settings { seed: Some(seed), ..settings() }) }

    /// A number for shuffling, which the seed decides if there is one.
    fn qopt_cudaq_random() -> u64 {
        settings().seed.unwrap_or_else(entropy)
    }

    /// Ends one branch of a sampling run, and says whether the kernel has to run again.
    fn qopt_cudaq_next_branch(explicit_measurements: bool) -> bool {
        attempt(null(), crate::results::decide_survivors);
        with_current(|simulator| match explicit_measurements {
            true => simulator.record_measurements(),
            false => simulator.record_measured_qubits(),
        });
        qopt_simulator::next_run().unwrap_or_else(|error| fail(null(), &error))
    }

    /// Gives each bit string of the run that has ended, with its length and count, to `visit`.
    fn qopt_cudaq_outcomes(visit: unsafe extern "C" fn(*mut c_void, *const u8, usize, u64), data: *mut c_void) {
        take_outcomes().into_iter().for_each(|(bits, count)| visit(data, bits.as_ptr(), bits.len(), count as u64))
    }

    /// Gives the running execution's amplitudes, in whose index qubit 0 is the lowest bit, to `visit`.
    fn qopt_cudaq_state(visit: unsafe extern "C" fn(*mut c_void, *const Complex64, usize), data: *mut c_void) {
        let amplitudes = attempt(null(), |simulator| {
            let mut qubits: Vec<u8> = bits(simulator.ever_allocated()).collect();
            qubits.reverse();
            simulator.amplitudes(&qubits)
        });
        visit(data, amplitudes.as_ptr(), amplitudes.len())
    }
}
