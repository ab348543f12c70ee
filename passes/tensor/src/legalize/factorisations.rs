//! Matrix factorisations as loops over columns, on the last two axes of real or complex tensors.

use crate::tensor::{Tensor, resized};

/// The other triangle of the result is zero.
pub(super) fn cholesky(a: Tensor, lower: bool) -> Tensor {
    let upper = a.hermitian(lower).cholesky();
    if lower { upper.adjoint() } else { upper }
}

#[derive(Clone, Copy)]
pub(super) struct Triangular {
    pub left: bool,
    pub lower: bool,
    pub unit: bool,
    pub transposed: bool,
}

impl Triangular {
    pub fn solve(self, a: Tensor, b: Tensor) -> Tensor {
        if !self.left {
            return Self { left: true, transposed: !self.transposed, ..self }.solve(a, b.transposed()).transposed();
        }
        let a = if self.unit { a.row_numbers().ne(a.column_numbers()).select(a, 1.0) } else { a };
        let a = if self.transposed { a.transposed() } else { a };
        if self.lower == self.transposed { b.solve_upper(a) } else { b.solve_lower(a) }
    }
}

/// Both factors in one matrix, and the row that each step exchanged its own with, as in LAPACK's `getrf`.
pub(super) fn lower_upper(a: Tensor) -> [Tensor; 2] {
    let (rows, columns, steps) = (a.row_numbers(), a.column_numbers(), a.extent(-1).min(a.extent(-2)));
    let row_axis = a.rank() as i64 - 2;
    let pivots = a.filled(a.b.i64().tensor(&resized(&resized(&a.shape(), row_axis, 1), row_axis + 1, steps)), 0.0);
    let [factors, pivots] = Tensor::repeat(steps, [a, pivots], |j, [a, pivots]| {
        let sizes = a.line(-1, j).detach().halves().into_iter().map(Tensor::abs).reduce(|x, y| x + y).expect("a half");
        let sizes = rows.ge(j).select(sizes, -1.0);
        let is_largest = !sizes.lt(sizes.reduce("arith.maximumf", &[row_axis]).unsqueeze(-2)) & rows.ge(j);
        let pivot = is_largest.select(rows, i64::MAX).reduce("arith.minsi", &[row_axis]).unsqueeze(-2);
        let top = rows.eq(pivot).select(a, 0.0).total(-2);
        let a = rows.eq(j).select(top, rows.eq(pivot).select(a.line(-2, j), a));
        let corner = top.line(-1, j);
        let multiples = a.line(-1, j) / corner.eq(0.0).select(corner.like(1.0), corner);
        let eliminated = columns.eq(j).select(multiples, a - multiples * top);
        [(rows.gt(j) & columns.ge(j)).select(eliminated, a), pivots.with_line(-1, j, pivot)]
    });
    [factors, pivots.squeeze(-2)]
}

/// `a` after the reflection `I - τ v vᴴ`.
fn reflect(a: Tensor, v: Tensor, tau: Tensor) -> Tensor {
    a - tau * v * (v.conjugate() * a).total(-2)
}

/// R above Householder vectors, and their factors τ, as in LAPACK's `geqrf`.
pub(super) fn householder(a: Tensor) -> [Tensor; 2] {
    let (rows, columns, steps) = (a.row_numbers(), a.column_numbers(), a.extent(-1).min(a.extent(-2)));
    let [packed, taus] = Tensor::repeat(steps, [a, a.part(-2, 0..1).part(-1, 0..steps).like(0.0)], |j, [a, taus]| {
        let column = a.line(-1, j);
        let (top, below) = (column.line(-2, j), rows.gt(j).select(column, 0.0));
        let tail = (below * below.conjugate()).real().total(-2);
        let trivial = tail.eq(0.0) & top.imaginary().eq(0.0);
        let length = ((top * top.conjugate()).real() + tail).sqrt();
        let beta = trivial.select(top, (length * -length.like(1.0).copy_sign(top.real())).convert(a.element()));
        let tau = trivial.select(top.like(0.0), (beta - top) / beta);
        let v = rows.eq(j).select(column.like(1.0), below / trivial.select(top.like(1.0), top - beta));
        let stored = rows.lt(j).select(column, rows.eq(j).select(beta, v));
        [columns.gt(j).select(reflect(a, v, tau.conjugate()), a).with_line(-1, j, stored), taus.with_line(-1, j, tau)]
    });
    [packed, taus.squeeze(-2)]
}

/// The leading columns of the product of reflections, as in LAPACK's `orgqr`.
pub(super) fn householder_product(packed: Tensor, taus: Tensor) -> Tensor {
    let (rows, steps) = (packed.row_numbers(), taus.extent(-1));
    Tensor::repeat(steps, [packed.identity_like()], |step, [q]| {
        let j = step.bits(steps - 1) - step;
        let v = rows.gt(j).select(packed.line(-1, j), rows.eq(j).convert(q.element()));
        [reflect(q, v, taus.unsqueeze(-2).line(-1, j))]
    })[0]
}

/// The solution for `b` of the system with these three diagonals, and the pivots, as in LAPACK's `gtsv`.
pub(super) fn tridiagonal(diagonals: [Tensor; 3], b: Tensor) -> [Tensor; 2] {
    let (n, width) = (b.extent(-2), 3 + b.extent(-1));
    let numbers = b.row_numbers();
    let [below, on, above] = diagonals.map(|diagonal| diagonal.unsqueeze(-1));
    // A row is its three elements from the column that is being eliminated, then its right sides.
    let rows = Tensor::concatenate(&[below, on, numbers.lt(n - 1).select(above, 0.0), b], -1);
    let advance = |row: Tensor| {
        Tensor::concatenate(&[row.part(-1, 1..3), row.part(-1, 0..1).like(0.0), row.part(-1, 3..width)], -1)
    };
    let lead = |row: Tensor| row.part(-1, 0..1);
    let [upper, last] = Tensor::repeat(n - 1, [rows, advance(rows.part(-2, 0..1))], |i, [upper, row]| {
        let next = rows.line(-2, i + 1);
        let swaps = lead(next).detach().abs().gt(lead(row).detach().abs());
        let (pivot, other) = (swaps.select(next, row), swaps.select(row, next));
        [upper.with_line(-2, i, pivot), advance(other - lead(other) / lead(pivot) * pivot)]
    });
    let upper = numbers.eq(n - 1).select(last, upper);
    let zeros = b.part(-2, 0..1).like(0.0);
    let [solution, ..] = Tensor::repeat(n, [b, zeros, zeros], |step, [solution, next, after]| {
        let i = step.bits(n - 1) - step;
        let row = upper.line(-2, i);
        let x = (row.part(-1, 3..width) - row.part(-1, 1..2) * next - row.part(-1, 2..3) * after) / lead(row);
        [solution.with_line(-2, i, x), x, next]
    });
    [solution, upper.at(-1, 0)]
}
