//! NumPy arrays as the parameters and results of compiled code.

use half::{bf16, f16};
use numpy::{Complex32, Complex64, PyArrayDescr, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyByteArray, PyTuple};
use qopt::array::{Array, Element, Float};
use qopt::callable::{Place, Port};

/// A [`Port`] in NumPy's terms.
pub struct Slot {
    pub port: Port,
    dtype: Py<PyArrayDescr>,
    shape: Py<PyTuple>,
    /// Where the elements are, if the value is an array of this slot's type.
    data: fn(&Bound<PyAny>) -> Option<u64>,
}

impl Slot {
    pub fn new(py: Python, port: &Port) -> PyResult<Self> {
        let of = match (port.element, port.element.size()) {
            (Element::Bool, _) => Self::of::<bool>,
            (Element::Int { unsigned: false, .. }, 1) => Self::of::<i8>,
            (Element::Int { unsigned: false, .. }, 2) => Self::of::<i16>,
            (Element::Int { unsigned: false, .. }, 4) => Self::of::<i32>,
            (Element::Int { unsigned: false, .. }, _) => Self::of::<i64>,
            (Element::Int { .. }, 1) => Self::of::<u8>,
            (Element::Int { .. }, 2) => Self::of::<u16>,
            (Element::Int { .. }, 4) => Self::of::<u32>,
            (Element::Int { .. }, _) => Self::of::<u64>,
            (Element::Float(Float::F16), _) => Self::of::<f16>,
            (Element::Float(Float::Bf16), _) => Self::of::<bf16>,
            (Element::Float(Float::F32), _) => Self::of::<f32>,
            (Element::Float(Float::F64), _) => Self::of::<f64>,
            (Element::Complex(Float::F32), _) => Self::of::<Complex32>,
            (Element::Complex(Float::F64), _) => Self::of::<Complex64>,
            (Element::Complex(_), _) => {
                return Err(PyValueError::new_err("NumPy has no complex numbers of half precision"));
            }
        };
        of(py, port)
    }

    fn of<T: numpy::Element>(py: Python, port: &Port) -> PyResult<Self> {
        Ok(Self {
            port: port.clone(),
            dtype: numpy::dtype::<T>(py).unbind(),
            shape: PyTuple::new(py, &port.shape)?.unbind(),
            data: |value| Some(value.cast::<PyArrayDyn<T>>().ok()?.data() as u64),
        })
    }

    /// `None` unless the code can use the value's own memory.
    pub fn place(&self, value: &Bound<PyAny>) -> Option<Place<'_>> {
        let (address, array) = ((self.data)(value)?, value.cast::<PyUntypedArray>().ok()?);
        let fits = array.shape() == self.port.shape && array.is_c_contiguous() && array.is_aligned();
        fits.then_some(Place { address, shape: &self.port.shape })
    }

    /// The value itself if it has a [`Self::place`], or else a view or copy that has.
    pub fn fit<'py>(&self, value: Bound<'py, PyAny>, name: impl Fn() -> String) -> PyResult<Bound<'py, PyAny>> {
        static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if self.place(&value).is_some() {
            return Ok(value);
        }
        let py = value.py();
        let array = ASARRAY.import(py, "numpy", "asarray")?.call1((value,))?;
        if self.place(&array).is_some() {
            return Ok(array);
        }
        if array.cast::<PyUntypedArray>()?.shape() != self.port.shape {
            let found = array.getattr("shape")?;
            return Err(PyValueError::new_err(format!("{} has the shape {found}, not {}", name(), self.shape)));
        }
        let copy =
            array.call_method("astype", (&self.dtype, "C"), Some(&[("casting", "same_kind")].into_py_dict(py)?))?;
        let is_integer = matches!(self.port.element, Element::Int { .. });
        if is_integer && !py.import("numpy")?.call_method1("array_equal", (&copy, &array))?.is_truthy()? {
            return Err(PyOverflowError::new_err(format!("{} does not fit in {}", name(), self.dtype)));
        }
        Ok(copy)
    }

    pub fn empty<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        EMPTY.import(py, "numpy", "empty")?.call1((&self.shape, &self.dtype))
    }

    pub fn zeros<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static ZEROS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        ZEROS.import(py, "numpy", "zeros")?.call1((&self.shape, &self.dtype))
    }

    /// A result whose shape the code chose.
    pub fn adopt<'py>(&self, py: Python<'py>, result: Array) -> PyResult<Bound<'py, PyAny>> {
        static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        NDARRAY.import(py, "numpy", "ndarray")?.call1((result.shape, &self.dtype, PyByteArray::new(py, &result.bytes)))
    }
}
