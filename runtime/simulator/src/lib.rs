//! The state-vector simulator.
//!
//! A [`Simulator`] queues [`Instruction`]s and runs them only when something is read, so that many
//! gates share a pass over memory. Measurements wait in the same way, and those that nothing reads
//! before the end are all drawn from one final state. A [`Run`] repeats a program once for each
//! distinct history of the measurements that could not wait. Compiled code calls [`abi`].
//!
//! Qubits are numbers below [`MAX_QUBITS`], and a set of qubits is a `u64` mask. Wherever a list of
//! qubits indexes an array or a matrix, its first qubit is the highest bit.

pub mod abi;
mod branching;
mod error;
mod gradient;
mod instruction;
mod ledger;
mod memory;
mod naive;
mod observable;
mod op;
mod program;
mod readout;
mod run;
mod session;
mod shift;
mod simulator;
mod state;

pub use abi::symbols;
pub use error::{Error, Result};
pub use gradient::{Objective, gradient};
pub use instruction::{Controls, Instruction, Pauli};
pub use memory::{check_fits, fits_in_memory};
pub use observable::{Factor, Observable, Term};
pub use op::subsets;
pub use qopt_gates::{Complex64, Gate, Matrix};
pub use run::{Outcomes, Run, right_to_left};
pub use session::{
    abandon, begin, begin_run, configure, end, entropy, next_run, settings, take_outcomes, with_current,
};
pub use shift::{shift_rule, shifted_gradient};
pub use simulator::{Measurement, Progress, Settings, Simulator};
pub use state::{Backend, Precision};

/// Far more than any memory holds, and few enough for a mask with some bits to spare.
pub const MAX_QUBITS: usize = 60;

/// The numbers of the set bits of `mask`, in increasing order.
pub fn bits(mut mask: u64) -> impl Iterator<Item = u8> + Clone {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as u8);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

fn mask_of(qubits: &[u8]) -> u64 {
    qubits.iter().fold(0, |mask, qubit| mask | 1 << qubit)
}

fn parity(mask: u64) -> bool {
    mask.count_ones() % 2 == 1
}
