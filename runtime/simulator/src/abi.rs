//! What compiled kernels call. Each function acts on the calling thread's innermost execution.
//!
//! A qubit is an `i32`. `ones` and `zeros` are the masks of the controls. `at` is null or the C
//! string `file:line:column`; an error [stops](qopt_failure::stop) the program and names that place.
//!
//! # Safety
//! Every pointer must be valid for the length that its function states, and `at` as above.
#![allow(unsafe_code, clippy::missing_safety_doc, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::sync::Arc;

use qopt_gates::{Complex64, Gate, Matrix};

use crate::instruction::checked_qubit;
use crate::{Controls, Error, Instruction, Measurement, Pauli, Result, Simulator, session};

pub type At = *const c_char;

/// Stops the program with `message`, at the source location `at`.
pub unsafe fn fail(at: At, message: &dyn Display) -> ! {
    qopt_failure::stop((!at.is_null()).then(|| unsafe { CStr::from_ptr(at) }.to_string_lossy().into()), message)
}

pub unsafe fn attempt<T>(at: At, action: impl FnOnce(&mut Simulator) -> Result<T>) -> T {
    session::with_current(action).unwrap_or_else(|error| unsafe { fail(at, &error) })
}

pub unsafe fn array<'a, T>(start: *const T, length: i64) -> &'a [T] {
    if length <= 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
}

/// The qubits of a list, checked before their number is used as an exponent.
pub unsafe fn qubit_list(start: *const i32, length: i64) -> Result<Vec<u8>> {
    let qubits = unsafe { array(start, length) }.iter().map(|&qubit| checked_qubit(qubit.into()));
    let qubits = qubits.collect::<Result<Vec<u8>>>()?;
    crate::instruction::distinct(&qubits).map(|_| qubits)
}

/// Defines C entry points, and a function `symbols` that lists them.
#[macro_export]
macro_rules! entry_points {
    ($($(#[$doc:meta])* fn $name:ident($($arguments:tt)*) $(-> $result:ty)? $body:block)*) => {
        $(
            $(#[$doc])*
            #[unsafe(no_mangle)]
            #[allow(unsafe_op_in_unsafe_fn)]
            pub unsafe extern "C-unwind" fn $name($($arguments)*) $(-> $result)? $body
        )*

        /// The C entry points by name, for the JIT.
        pub fn symbols() -> Vec<(&'static str, *const ())> {
            vec![$((stringify!($name), $name as *const ())),*]
        }
    };
}

entry_points! {
    /// See [`crate::begin_run`]. Zero `shots` ask for exact probabilities.
    fn qopt_quantum_begin_run(shots: i64) { session::begin_run((shots > 0).then_some(shots as u64)) }

    /// Returns 1 if the kernel has to run again; see [`crate::next_run`].
    fn qopt_quantum_next_run(at: At) -> i32 {
        session::next_run().unwrap_or_else(|error| fail(at, &error)).into()
    }

    /// The whole of a program that prints the distribution of `circuit`, given the arguments of its `main`.
    fn qopt_quantum_main(count: i32, words: *const *const c_char, circuit: unsafe extern "C" fn()) {
        let arguments = array(words, count.into()).iter().skip(1).map(|&word| CStr::from_ptr(word).to_string_lossy().into());
        crate::program::main(&arguments.collect::<Vec<_>>(), || circuit()).unwrap_or_else(|error| fail(std::ptr::null(), &error))
    }

    /// Returns the first of `count` consecutive qubits.
    fn qopt_quantum_allocate(count: i64, at: At) -> i32 {
        let count = u64::try_from(count).map_err(|_| Error::NegativeSize(count));
        attempt(at, |simulator| simulator.allocate(count?)).into()
    }

    fn qopt_quantum_release(first: i32, count: i64, at: At) {
        attempt(at, |simulator| {
            (0..count).try_for_each(|k| simulator.release(1 << checked_qubit(i64::from(first) + k)?))
        });
        session::tidy();
    }

    fn qopt_quantum_reclaim(first: i32, count: i64, at: At) {
        attempt(at, |simulator| {
            (0..count).try_for_each(|k| simulator.reclaim(1 << checked_qubit(i64::from(first) + k)?))
        })
    }

    fn qopt_quantum_step_count() -> i64 {
        session::with_current(|simulator| simulator.step_count() as i64)
    }

    /// Applies the table's gate number `id`. Parameters and targets that it lacks are ignored.
    fn qopt_quantum_gate(
        id: i32, p0: f64, p1: f64, p2: f64, t0: i32, t1: i32, t2: i32, t3: i32, ones: u64, zeros: u64, at: At
    ) {
        let gate = Gate::from_id(id as u32).unwrap_or_else(|| fail(at, &"unknown gate"));
        let targets = [t0, t1, t2, t3].map(|target| u8::try_from(target).unwrap_or(u8::MAX));
        let controls = Controls { ones, zeros };
        let instruction = Instruction::Gate { gate, parameters: [p0, p1, p2], targets, controls };
        attempt(at, |simulator| simulator.apply(&instruction))
    }

    /// Applies `length` words of [`qopt_gates::packed`] gates, whose qubits are indices into `qubits`.
    fn qopt_quantum_packed(words: *const i64, length: i64, qubits: *const i32, at: At) {
        let qubit = |index: i64| i64::from(*qubits.offset(index as isize));
        attempt(at, |simulator| simulator.apply_packed(array(words, length), &qubit))
    }

    /// Applies `exp(-i angle P / 2)` for the [`Pauli`] product with the masks `x` and `z`.
    fn qopt_quantum_pauli_rotation(angle: f64, x: u64, z: u64, ones: u64, zeros: u64, at: At) {
        let (pauli, controls) = (Pauli { x, z }, Controls { ones, zeros });
        attempt(at, |simulator| simulator.apply(&Instruction::PauliRotation { angle, pauli, controls }))
    }

    /// Applies the row-major matrix of `4^count` complex `entries`, or its conjugate transpose.
    fn qopt_quantum_unitary(
        entries: *const Complex64, targets: *const i32, count: i64, adjoint: i32, ones: u64, zeros: u64, at: At
    ) {
        attempt(at, |simulator| {
            let targets = qubit_list(targets, count)?;
            let matrix = Matrix::from_rows(array(entries, 4i64.saturating_pow(targets.len() as u32)));
            let matrix = Arc::new(if adjoint != 0 { matrix.adjoint() } else { matrix });
            simulator.apply(&Instruction::Unitary { matrix, targets, controls: Controls { ones, zeros } })
        })
    }

    /// Resets `targets`, and puts them into the state of `2^count` complex `amplitudes`.
    fn qopt_quantum_set_state(amplitudes: *const Complex64, targets: *const i32, count: i64, at: At) {
        attempt(at, |simulator| {
            let targets = qubit_list(targets, count)?;
            let amplitudes = array(amplitudes, 1 << targets.len()).into();
            simulator.apply(&Instruction::Prepare { amplitudes, targets })
        })
    }

    /// The same for consecutive qubits, of which the first is the lowest bit of an index.
    fn qopt_quantum_set_register(amplitudes: *const Complex64, first: i32, count: i64, at: At) {
        let targets: Vec<i32> = (first..first + count as i32).rev().collect();
        qopt_quantum_set_state(amplitudes, targets.as_ptr(), count, at)
    }

    /// Returns a [`Measurement`]. The numbers 0 and 1 are the constant ones.
    fn qopt_quantum_measure(qubit: i32, at: At) -> i64 {
        attempt(at, |simulator| simulator.measure(checked_qubit(qubit.into())?)).0 as i64
    }

    /// Decides a measurement, and returns 0 or 1.
    fn qopt_quantum_read(measurement: i64, at: At) -> i32 {
        attempt(at, |simulator| simulator.read(Measurement(measurement as u64))).into()
    }

    /// Makes a measurement the output bit number `bit`, or the next one if `bit` is negative.
    fn qopt_quantum_record(measurement: i64, bit: i64) {
        session::with_current(|simulator| {
            let bit = usize::try_from(bit).unwrap_or(simulator.output_count());
            simulator.record(Measurement(measurement as u64), bit)
        })
    }

    fn qopt_quantum_reset(qubit: i32, at: At) {
        attempt(at, |simulator| simulator.reset(checked_qubit(qubit.into())?))
    }

    /// Fails unless `0 <= index < size`.
    fn qopt_quantum_check_index(index: i64, size: i64, at: At) {
        if !(0..size).contains(&index) {
            fail(at, &Error::IndexOutOfRange { index, size })
        }
    }

    /// Fails with the C string `message`.
    fn qopt_quantum_fail(message: *const c_char, at: At) {
        fail(at, &CStr::from_ptr(message).to_string_lossy())
    }
}
