//! The custom calls that JAX emits for the CPU: LAPACK's routines, and annotations.

use super::factorisations::{Triangular, cholesky, householder, householder_product, lower_upper, tridiagonal};
use super::spectra::{eigen, singular};
use crate::tensor::Tensor;
use qopt_ir::{DYNAMIC, Op, Result, Type};
use qopt_stablehlo::elementwise::Class;

pub(super) fn custom_call(op: Op, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let target = op.attr("call_target_name").and_then(|name| name.as_str()).unwrap_or_default();
    let unknown = || op.error(format!("the custom call `{target}` is not supported"));
    if matches!(target, "Sharding" | "LayoutConstraint" | "annotate_device_placement") {
        return Ok(operands.into());
    }
    // After `lapack_` comes one letter for the element type.
    let routine =
        target.strip_prefix("lapack_").and_then(|rest| rest.strip_suffix("_ffi")?.get(1..)).ok_or_else(unknown)?;
    let inexact = |x: &Tensor| x.ty().is_tensor() && matches!(Class::of(x.ty()), Some(Class::Float | Class::Complex));
    let valid = |a: &&Tensor| {
        a.rank() >= 2
            && operands.iter().all(|x| inexact(x) && x.element() == a.element() && x.shape().iter().all(|&n| n > 0))
    };
    if !["potrf", "trsm", "getrf", "geqrf", "orgqr", "ungqr", "syevd", "heevd", "gesdd", "gesvd", "gtsv"]
        .contains(&routine)
    {
        return Err(unknown());
    }
    let a = *operands
        .get(if routine == "gtsv" { 3 } else { 0 })
        .filter(valid)
        .ok_or_else(|| op.error(format!("`{target}` needs matrices of one float type")))?;
    let settings = op.attr("mhlo.backend_config").or(op.attr("backend_config"));
    let is = |key, letter: u8| settings.and_then(|settings| settings.get(key)?.as_int()) == Some(letter.into());
    let (batch, square) = (&a.shape()[..a.rank() - 2], a.extent(-1) == a.extent(-2));
    let in_batch = |x: Tensor, rank| x.rank() == batch.len() + rank && x.shape().starts_with(batch);
    let is_static = |ty: Type| ty.is_tensor() && Class::of(ty).is_some() && !ty.shape().contains(&DYNAMIC);
    // LAPACK's status: the number of the first diagonal element at which the routine failed, or 0.
    let status = |failed: Tensor| {
        let last = failed.rank() as i64 - 1;
        let first = failed.select(failed.iota(&failed.shape(), last) + 1, i64::MAX).reduce("arith.minsi", &[last]);
        first.eq(i64::MAX).select(first.bits(0), first).convert(a.b.i32())
    };
    Ok(match (routine, &operands[1..]) {
        ("potrf", []) if square => {
            let factor = cholesky(a, is("uplo", b'L'));
            let computed = a.row_numbers().compare(if is("uplo", b'L') { "GE" } else { "LE" }, a.column_numbers());
            vec![computed.select(factor, a), status(!factor.diagonal().real().gt(0.0))]
        }
        ("trsm", &[b])
            if square && in_batch(b, 2) && b.extent(if is("side", b'L') { -2 } else { -1 }) == a.extent(-1) =>
        {
            let [left, lower, unit] = [is("side", b'L'), is("uplo", b'L'), is("diag", b'U')];
            let a = if is("trans_x", b'C') { a.conjugate() } else { a };
            vec![Triangular { left, lower, unit, transposed: !is("trans_x", b'N') }.solve(a, b)]
        }
        ("getrf", []) => {
            let [factors, pivots] = lower_upper(a);
            vec![
                factors,
                (pivots + 1).convert(a.b.i32()),
                status(factors.diagonal().part(-1, 0..pivots.extent(-1)).eq(0.0)),
            ]
        }
        ("geqrf", []) => householder(a).into(),
        ("orgqr" | "ungqr", &[taus]) if in_batch(taus, 1) => vec![householder_product(a, taus)],
        ("syevd" | "heevd", []) if square => {
            let [vectors, values] = eigen(a, is("uplo", b'L'));
            vec![vectors, values, status(values.ne(values))]
        }
        ("gesdd" | "gesvd", []) if op.result_count() == 5 && op.result_types().into_iter().all(is_static) => {
            let [u, values, v] = singular(a, is("mode", b'A'));
            let unused = |index| a.filled(op.result(index).ty(), 0.0);
            let [u, vh] = if is("mode", b'N') { [unused(2), unused(3)] } else { [u, v.adjoint()] };
            vec![a, values, u, vh, status(values.ne(values))]
        }
        ("gtsv", &[on, above, _]) if operands[..3].iter().all(|x| x.shape() == a.shape()[..a.rank() - 1]) => {
            let [solution, pivots] = tridiagonal([operands[0], on, above], a);
            vec![operands[0], pivots, above, solution, status(pivots.eq(0.0))]
        }
        _ => return Err(unknown()),
    })
}
