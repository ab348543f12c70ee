//! What a program reads from a circuit, and the derivatives of that by the circuit's angles and coefficients.
//!
//! Each execution has a `Circuit`, which records its gates, observables and readouts. A derivative keeps that
//! record until its backward sweep is over. Compiled code calls `abi`, and `cudaq.h` calls `cudaq`.

mod abi;
mod circuit;
mod cudaq;
mod derivative;
mod observables;
mod readout;
mod results;
mod store;

pub use store::abandon;

/// The C entry points by name, for the JIT.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    [abi::symbols(), cudaq::symbols(), results::symbols()].concat()
}
