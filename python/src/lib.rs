//! `qopt._native`: compiles text, and calls the code on arrays. The Python half deals with tracing and trees.

mod arrays;
mod compile;
mod program;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use qopt_simulator::{Precision, Settings};

pyo3::create_exception!(qopt, CompileError, PyException, "qopt refuses the program. The message says where and why.");
pyo3::create_exception!(qopt, ExecutionError, PyException, "The compiled code stopped with an error.");

/// Sets how circuits are simulated from now on, on all threads.
#[pyfunction]
fn configure(seed: Option<u64>, single_precision: bool) {
    let precision = if single_precision { Precision::Single } else { Precision::Double };
    qopt_simulator::configure(Settings { precision, seed, ..Settings::default() });
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        CompileError, ExecutionError,
        compile::{compile_mlir, compile_openqasm},
        configure,
        program::Program,
    };
}
