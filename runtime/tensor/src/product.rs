//! Products of tensors over any axes and strides, shared out over our own threads.
//!
//! Operands that are plain strided matrices go to the `gemm` library. The others, such as the windows of a
//! convolution, are read where they lie by [`tiles`], so they are never copied.

mod matrices;
mod tiles;
pub mod triangular;

use crate::Shared;
use pulp::Simd;
use rustfft::num_traits::Float;

/// Products with fewer multiplications than this stay on one thread.
const WORK_PER_THREAD: usize = 100_000;

/// `result[…] = Σ left[…] · right[…]`, where the sum runs over the axes along which the result does not move.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// 0 for a batch, 1 for the left operand's own, 2 for the right one's, 3 for a summed axis.
    role: usize,
    extent: usize,
    /// In elements, for the left operand, the right one and the result.
    strides: [isize; 3],
}

const BATCH: usize = 0;
const ROWS: usize = 1;
const COLUMNS: usize = 2;
const DEPTH: usize = 3;

/// The axes of each role, outermost first, with those merged that run as one.
struct Product([Vec<Axis>; 4]);

impl Product {
    fn new(axes: &[Axis]) -> Self {
        let mut groups: [Vec<Axis>; 4] = Default::default();
        for &axis in axes.iter().filter(|axis| axis.extent > 1) {
            match groups[axis.role].last_mut() {
                Some(outer) if outer.strides == axis.strides.map(|stride| stride * axis.extent as isize) => {
                    *outer = Axis { extent: outer.extent * axis.extent, ..axis };
                }
                _ => groups[axis.role].push(axis),
            }
        }
        Self(groups)
    }

    fn extent(&self, role: usize) -> usize {
        self.0[role].iter().map(|axis| axis.extent).product()
    }

    /// The offset in one of the three tensors for each index of a role.
    fn offsets(&self, role: usize, tensor: usize) -> Vec<isize> {
        self.0[role].iter().fold(vec![0], |outer, axis| {
            let mut offsets = Vec::with_capacity(outer.len() * axis.extent);
            outer
                .iter()
                .for_each(|start| offsets.extend((0..axis.extent as isize).map(|i| start + i * axis.strides[tensor])));
            offsets
        })
    }
}

trait Element: Float + Default + std::ops::AddAssign + Send + Sync {
    type Vector<S: Simd>: Copy;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn multiply_add<S: Simd>(simd: S, factors: [Self::Vector<S>; 2], sum: Self::Vector<S>) -> Self::Vector<S>;
    /// Calls the library with the rows, columns and depth of one pair of matrices, to set the result or
    /// to `subtract` from it.
    unsafe fn multiply(axes: [Axis; 3], matrices: [*mut Self; 3], subtract: bool);
}

#[rustfmt::skip]
macro_rules! element {
    ($type:ident, $library:ident, $entry:ident, $vector:ident, $splat:ident, $multiply_add:ident) => {
        impl Element for $type {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }

            #[inline(always)]
            fn multiply_add<S: Simd>(simd: S, [a, b]: [S::$vector; 2], sum: S::$vector) -> S::$vector {
                simd.$multiply_add(a, b, sum)
            }

            unsafe fn multiply(axes: [Axis; 3], matrices: [*mut Self; 3], subtract: bool) {
                let ([rows, columns, depth], [left, right, result]) = (axes, matrices);
                // SAFETY: the caller's promise. The library is column-major, so it computes the transposed product.
                unsafe {
                    $library::gemm::$type::get_gemm_fn()(
                        columns.extent, rows.extent, depth.extent,
                        result, rows.strides[2], columns.strides[2], subtract,
                        right, depth.strides[1], columns.strides[1],
                        left, rows.strides[0], depth.strides[0],
                        subtract.into(), if subtract { -1.0 } else { 1.0 },
                        false, false, false, gemm_common::Parallelism::None,
                    )
                }
            }
        }

        /// # Safety
        /// The tensors hold all that `axes` reach, and the result is dense and overlaps neither operand.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $entry(
            left: *mut $type,
            right: *mut $type,
            result: *mut $type,
            axes: *const Axis,
            count: usize,
        ) {
            // SAFETY: the caller's promise.
            unsafe {
                contract(Product::new(std::slice::from_raw_parts(axes, count)), [left, right, result].map(Shared))
            }
        }
    };
}

element!(f32, gemm_f32, qopt_tensor_product_f32, f32s, splat_f32s, mul_add_e_f32s);
element!(f64, gemm_f64, qopt_tensor_product_f64, f64s, splat_f64s, mul_add_e_f64s);

unsafe fn contract<T: Element>(product: Product, tensors: [Shared<T>; 3]) {
    // SAFETY: the caller's promise.
    unsafe {
        match [ROWS, COLUMNS, DEPTH].map(|role| &product.0[role][..]) {
            [&[rows], &[columns], &[depth]] => matrices::multiply(&product, [rows, columns, depth], tensors, false),
            _ => tiles::multiply(product, tensors),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each role has the given extents. With `overlapping`, the left operand's axes share elements as windows do.
    fn check(extents: [&[usize]; 4], overlapping: bool) {
        let listed = extents.iter().enumerate().flat_map(|(role, all)| all.iter().map(move |&extent| (role, extent)));
        let mut axes: Vec<Axis> = listed.map(|(role, extent)| Axis { role, extent, strides: [0; 3] }).collect();
        let mut tensors = [(0, COLUMNS), (1, ROWS), (2, DEPTH)].map(|(tensor, absent)| {
            let mut size = 1;
            for axis in axes.iter_mut().rev().filter(|axis| axis.role != absent) {
                axis.strides[tensor] = if overlapping && tensor == 0 { size / 2 + 1 } else { size };
                size += axis.strides[tensor] * (axis.extent as isize - 1);
            }
            (0..size).map(|i| (i * 7 % 11) as f64).collect::<Vec<_>>()
        });
        let [left, right, result] = tensors.each_mut().map(|tensor| tensor.as_mut_ptr());
        unsafe { qopt_tensor_product_f64(left, right, result, axes.as_ptr(), axes.len()) };
        let mut expected = vec![0.0; tensors[2].len()];
        for mut index in 0..axes.iter().map(|axis| axis.extent).product() {
            let mut at = [0; 3];
            for axis in &axes {
                at.iter_mut().zip(axis.strides).for_each(|(at, stride)| *at += index % axis.extent * stride as usize);
                index /= axis.extent;
            }
            expected[at[2]] += tensors[0][at[0]] * tensors[1][at[1]];
        }
        assert_eq!(tensors[2], expected, "{axes:?}");
    }

    #[test]
    fn products_match_the_definition() {
        for overlapping in [false, true] {
            check([&[], &[], &[], &[]], overlapping);
            check([&[3], &[10, 7], &[5], &[30, 10]], overlapping);
            check([&[], &[3, 11], &[450], &[40]], overlapping);
            check([&[2], &[3, 3], &[19], &[50, 61]], overlapping);
            check([&[], &[40, 31], &[3], &[9, 9]], overlapping);
        }
    }
}
