//! From text to a [`Program`].

use crate::CompileError;
use crate::program::{Code, Program};
use anyhow::{Result, ensure};
use pyo3::prelude::*;
use qopt::callable::Callable;
use qopt::distribution::Distribution;
use qopt::{Compiler, Flags, Report, Reported, entry, gradient, limits};
use qopt_ir::{Context, Function};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

thread_local! {
    static CONTEXT: Context = {
        let registry = qopt::registry();
        registry.install_passes();
        let context = Context::new(&registry);
        context.keep_diagnostics();
        context
    };
}

/// Runs `job` without the interpreter's lock, and makes its diagnostics the text of the exception.
/// It gives the code and the names of its inputs.
fn with_compiler(py: Python, job: impl FnOnce(&Compiler) -> Result<(Code, Vec<String>)> + Send) -> PyResult<Program> {
    // MLIR's table of passes is shared and has no lock.
    static TURN: Mutex<()> = Mutex::new(());
    let (code, names) = py.detach(|| {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let run = || job(&Compiler::with_context(CONTEXT.with(|context| *context), Flags::default())?);
        let outcome = stacker::grow(limits::stack_bytes(), run);
        let diagnostics = qopt_ir::tool::take_diagnostics();
        outcome.map_err(|error| {
            CompileError::new_err(if error.is::<Reported>() {
                diagnostics.trim_end().into()
            } else {
                format!("{error:#}")
            })
        })
    })?;
    Program::new(py, code, names)
}

/// With `wanted`, the code returns the value and then the gradients for those parameters.
fn compile_function(compiler: &Compiler, function: Function, wanted: &[usize]) -> Result<Code> {
    if wanted.is_empty() {
        return Ok(Code::Function { callable: Callable::compile(compiler, function)?, shadows: 0 });
    }
    let gradient = gradient::add_function(function, wanted)?;
    Ok(Code::Function { callable: Callable::compile(compiler, gradient.function)?, shadows: gradient.shadowed.len() })
}

#[pyfunction]
pub fn compile_mlir(py: Python, text: &str, name: &str, wanted: Vec<usize>) -> PyResult<Program> {
    with_compiler(py, |compiler| {
        let file = format!("<{name}>");
        limits::check_text(text.as_bytes(), &file)?;
        let module = compiler.context.parse_module(text.as_bytes(), &file).report()?;
        // Catalyst's entry is the first of several public functions.
        let first = entry::public_functions(module).first().copied();
        let function = entry::named(module, None, &file).or_else(|error| first.ok_or(error));
        let code = function.and_then(|function| compile_function(compiler, function, &wanted));
        module.erase();
        Ok((code?, Vec::new()))
    })
}

#[pyfunction]
pub fn compile_openqasm(
    py: Python,
    text: &str,
    observable: Option<&str>,
    shots: Option<u64>,
    wanted: Vec<usize>,
) -> PyResult<Program> {
    with_compiler(py, |compiler| {
        ensure!(wanted.is_empty() || observable.is_some(), "bit strings have no gradient; name an observable");
        let options = qopt_qasm::Options {
            observable: observable.map(|text| qopt_qasm::Observable { text, shots: shots.unwrap_or(0) }),
            allow_flat: observable.is_none(),
            ..Default::default()
        };
        let text = text.trim_start_matches('\u{feff}');
        let module = match qopt_qasm::import(compiler.context, Path::new("<openqasm>"), text, options)? {
            qopt_qasm::Program::Module(module) => module,
            qopt_qasm::Program::Flat(flat) => {
                return Ok((Code::Distribution(Distribution::Flat { flat, shots }), Vec::new()));
            }
        };
        let function = entry::named(module, Some(qopt_qasm::ENTRY), "the program")?;
        let names = (0..function.signature().0.len())
            .filter_map(|index| Some(function.argument_attr(index, qopt_qasm::INPUT_NAME)?.as_str()?.to_owned()))
            .collect();
        let code = match observable {
            Some(_) => compile_function(compiler, function, &wanted),
            None => Distribution::compile(compiler, function, shots).map(Code::Distribution),
        };
        module.erase();
        Ok((code?, names))
    })
}
