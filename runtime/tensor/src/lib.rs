//! What compiled tensor programs call. Every buffer is dense and row-major.
#![allow(unsafe_code)]

mod buffers;
mod fourier;
mod product;
mod sort;

pub use buffers::abandon;

use product::triangular;
use std::hash::{BuildHasher, RandomState};

/// A fresh key for `stablehlo.rng`, whose results are to differ on every call.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_tensor_random_key() -> u64 {
    RandomState::new().hash_one(())
}

/// The C entry points by name, for the JIT.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    macro_rules! named {
        ($($module:ident::$name:ident),*) => {
            vec![$((stringify!($name), $module::$name as *const ())),*]
        };
    }
    named![
        self::qopt_tensor_random_key,
        buffers::qopt_tensor_allocate,
        buffers::qopt_tensor_duplicate,
        buffers::qopt_tensor_release,
        buffers::qopt_tensor_reserve,
        fourier::qopt_tensor_fourier,
        product::qopt_tensor_product_f32,
        product::qopt_tensor_product_f64,
        triangular::qopt_tensor_cholesky_f32,
        triangular::qopt_tensor_cholesky_f64,
        triangular::qopt_tensor_solve_f32,
        triangular::qopt_tensor_solve_f64,
        sort::qopt_tensor_sort
    ]
}

/// A pointer that the threads of one parallel loop share; they write disjoint parts.
struct Shared<T>(*mut T);

// SAFETY: see above; each use says why its parts are disjoint.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    fn at(&self, offset: isize) -> *mut T {
        self.0.wrapping_offset(offset)
    }
}
