//! Eigendecompositions and singular values, on the last two axes of real or complex tensors.
//!
//! Jacobi's method finds them without derivatives. One step of perturbation theory then changes nothing but gives them
//! their first derivatives, which are far cheaper than those of the iteration.

use super::factorisations::{householder, householder_product};
use crate::tensor::{ONCE, Tensor};

/// Rounds of Jacobi's method; it converges quadratically, and needs under 10 even for large matrices.
const SWEEPS: i64 = 12;

/// The same matrices, without a derivative. They refuse a second one.
fn fixed(a: Tensor) -> Tensor {
    a.by_halves(|half| {
        half.with(half.b.op("array.detach").operands(&[half.value]).attr(ONCE, half.b.unit_attr()).value(half.ty()))
    })
}

/// Zero where the real `divisor` is.
fn over(dividend: Tensor, divisor: Tensor) -> Tensor {
    let is_zero = divisor.eq(0.0);
    dividend.by_halves(|half| is_zero.select(half.like(0.0), half / is_zero.select(divisor.like(1.0), divisor)))
}

fn scaled(a: Tensor, factor: Tensor) -> Tensor {
    a.by_halves(|half| half * factor)
}

/// `a[…, order[…]]` for matrices `a`.
fn columns_in(a: Tensor, order: Tensor) -> Tensor {
    a.take_along_last(order.unsqueeze(-2).stretch(&a.shape()))
}

/// One step of a sweep. Column i meets column (step - i) mod n, so that n steps pair all columns.
#[derive(Clone, Copy)]
struct Pairing {
    own: Tensor,
    partner: Tensor,
}

impl Pairing {
    fn new(step: Tensor, a: Tensor) -> Self {
        let (own, n) = (a.column_numbers(), a.extent(-1));
        Self { own, partner: (step + n - own) % n }
    }

    fn swapped(self, a: Tensor) -> Tensor {
        a.take_along_last(self.partner.stretch(&a.shape()))
    }

    /// Rotates each pair of columns by the angle that clears a Hermitian matrix's `coupling` between them.
    fn rotation(self, diagonal: Tensor, coupling: Tensor) -> impl Fn(Tensor) -> Tensor {
        let (gap, size) = (self.swapped(diagonal) - diagonal, coupling.abs());
        let sign = (gap.gt(0.0) | (gap.eq(0.0) & self.own.lt(self.partner))).select(gap.like(2.0), -2.0);
        let idle = size.eq(0.0) | self.own.eq(self.partner);
        // Divided first, since the reciprocal of a tiny coupling would overflow.
        let span = idle.select(gap.like(0.0), gap.abs() + gap.with_imaginary(size * 2.0).abs());
        let cosine = (over(size * sign, span).unary("square") + 1.0).unary("rsqrt");
        let sine = scaled(over(coupling.conjugate(), span), sign * cosine);
        move |a| scaled(a, cosine) - self.swapped(a) * sine
    }
}

/// Eigenvectors in columns, and ascending eigenvalues, of a Hermitian matrix.
pub(super) fn eigen(a: Tensor, lower: bool) -> [Tensor; 2] {
    let a = a.hermitian(lower);
    let start = fixed(a);
    let [diagonalised, vectors] = Tensor::repeat(SWEEPS * a.extent(-1), [start, a.identity_like()], |step, [d, v]| {
        let pairs = Pairing::new(step, d);
        let rotate = pairs.rotation(d.diagonal().real().unsqueeze(-2), pairs.swapped(d).diagonal().unsqueeze(-2));
        [rotate(rotate(d).adjoint()), rotate(v)]
    });
    let values = diagonalised.diagonal().real();
    let order = Tensor::sort_order(&[values], |pair| pair[0].lt(pair[1]));
    let (values, vectors) = (values.take_along_last(order), columns_in(vectors, order));
    let change = vectors.adjoint().matmul((a - start).matmul(vectors));
    let mixing = over(change, values.unsqueeze(-2) - values.unsqueeze(-1));
    [vectors + vectors.matmul(mixing), values + change.diagonal().real()]
}

/// `u`, descending `s` and `v` with `a = u diag(s) vᴴ`. If `full`, both `u` and `v` are square.
///
/// Hestenes' one-sided method rotates the columns until they are orthogonal. Their QR factorisation then completes `u`
/// where a singular value is zero.
pub(super) fn singular(a: Tensor, full: bool) -> [Tensor; 3] {
    let (m, n) = (a.extent(-2), a.extent(-1));
    if m < n {
        let [v, s, u] = singular(a.adjoint(), full);
        return [u, s, v];
    }
    let start = fixed(a);
    // So that squares neither overflow nor vanish.
    let scale = start.abs().reduce("arith.maximumf", &[-2, -1].map(|axis| a.axis(axis))).unsqueeze(-1).unsqueeze(-1);
    let identity = a.part(-2, 0..n).identity_like();
    let squares = |w: Tensor| (w.conjugate() * w).real().total(-2);
    let [w, v] = Tensor::repeat(SWEEPS * n, [over(start, scale), identity], |step, [w, v]| {
        let pairs = Pairing::new(step, w);
        // Both columns of a pair must see the very same numbers, however the products were rounded.
        let product = (w.conjugate() * pairs.swapped(w)).total(-2);
        let rotate =
            pairs.rotation(squares(w), pairs.own.lt(pairs.partner).select(product, pairs.swapped(product).conjugate()));
        [rotate(w), rotate(v)]
    });
    let lengths = squares(w).squeeze(-2).sqrt();
    let order = Tensor::sort_order(&[lengths], |pair| pair[0].gt(pair[1]));
    let (s, v) = (lengths.take_along_last(order).unsqueeze(-2) * scale, columns_in(v, order));
    let [packed, taus] = householder(columns_in(w, order));
    let signs = packed.diagonal().real().lt(0.0).unsqueeze(-2).select(s.like(-1.0), 1.0);
    let padded = || {
        Tensor::concatenate(
            &[
                packed,
                packed.filled(packed.element().tensor(&crate::tensor::resized(&a.shape(), a.axis(-1), m - n)), 0.0),
            ],
            -1,
        )
    };
    let q = householder_product(if full && m > n { padded() } else { packed }, taus);
    let u = scaled(q.part(-1, 0..n), signs);

    let moved = (a - start).matmul(v);
    let (change, across) = (u.adjoint().matmul(moved), s.transposed());
    let (hermitian, skew) = (change + change.adjoint(), change - change.adjoint());
    let (alike, opposite) = (over(hermitian, (s - across) * 2.0), over(skew, (s + across) * 2.0));
    let outside = over(moved - u.matmul(change), s);
    let left = u + u.matmul(alike + opposite) + outside;
    let rest = || q.part(-1, n..m) - u.matmul(outside.adjoint().matmul(q.part(-1, n..m)));
    let left = if full && m > n { Tensor::concatenate(&[left, rest()], -1) } else { left };
    [left, s.squeeze(-2) + change.diagonal().real(), v + v.matmul(alike - opposite)]
}
