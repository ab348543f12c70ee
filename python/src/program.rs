//! Calls compiled code on NumPy's arrays, in place.

use crate::ExecutionError;
use crate::arrays::Slot;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use qopt::callable::{Callable, Port};
use qopt::distribution::Distribution;

pub enum Code {
    /// The last `shadows` parameters are zeros that gradients are added to.
    Function {
        callable: Callable,
        shadows: usize,
    },
    Distribution(Distribution),
}

#[pyclass(frozen, module = "qopt._native")]
pub struct Program {
    code: Code,
    /// Of an OpenQASM program's inputs.
    #[pyo3(get)]
    names: Vec<String>,
    arguments: Vec<Slot>,
    shadows: Vec<Slot>,
    results: Vec<Slot>,
}

impl Program {
    pub fn new(py: Python, code: Code, names: Vec<String>) -> PyResult<Self> {
        let (parameters, shadows, results) = match &code {
            Code::Function { callable, shadows } => (&callable.parameters[..], *shadows, &callable.results[..]),
            Code::Distribution(distribution) => (distribution.parameters(), 0, &[][..]),
        };
        let slots = |ports: &[Port]| ports.iter().map(|port| Slot::new(py, port)).collect::<PyResult<Vec<_>>>();
        let (arguments, shadows) = parameters.split_at(parameters.len() - shadows);
        Ok(Self { arguments: slots(arguments)?, shadows: slots(shadows)?, results: slots(results)?, code, names })
    }

    fn name_of(&self, index: usize) -> String {
        self.names.get(index).cloned().unwrap_or_else(|| format!("array {index} of the arguments"))
    }
}

fn stopped(error: anyhow::Error) -> PyErr {
    ExecutionError::new_err(format!("{error:#}"))
}

#[pymethods]
impl Program {
    /// A function gives a list of arrays, and a distribution its weights by bit string.
    fn call<'py>(&self, py: Python<'py>, values: Vec<Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        if values.len() != self.arguments.len() {
            return Err(PyTypeError::new_err(format!(
                "expected {} arrays, found {}",
                self.arguments.len(),
                values.len()
            )));
        }
        let written = || self.results.iter().filter(|slot| !slot.port.has_descriptor);
        let given = self.arguments.iter().zip(values).enumerate();
        let arrays = (given.map(|(index, (slot, value))| slot.fit(value, || self.name_of(index))))
            .chain(self.shadows.iter().map(|slot| slot.zeros(py)))
            .chain(written().map(|slot| slot.empty(py)))
            .collect::<PyResult<Vec<_>>>()?;
        let slots = self.arguments.iter().chain(&self.shadows).chain(written());
        let places = slots.zip(&arrays).map(|(slot, array)| slot.place(array)).collect::<Option<Vec<_>>>();
        let places = places.ok_or_else(|| PyTypeError::new_err("an array changed while the call was prepared"))?;
        match &self.code {
            Code::Function { callable, .. } => {
                let mut returned = py.detach(|| callable.call(&places)).map_err(stopped)?.into_iter();
                let mut filled = arrays.into_iter().skip(callable.parameters.len());
                let results = self.results.iter().filter_map(|slot| match slot.port.has_descriptor {
                    true => returned.next().map(|result| slot.adopt(py, result)),
                    false => filled.next().map(Ok),
                });
                results.collect::<PyResult<Vec<_>>>()?.into_pyobject(py)
            }
            Code::Distribution(distribution) => {
                let outcomes = py.detach(|| distribution.run(&places)).map_err(stopped)?;
                Ok(qopt_simulator::right_to_left(outcomes).into_pyobject(py)?.into_any())
            }
        }
    }
}
