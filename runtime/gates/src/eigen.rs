//! Eigenvalues and eigenvectors of small matrices, through the cyclic Jacobi method (Golub and Van Loan, section 8.5).

use std::f64::consts::PI;

use num_complex::Complex64;

use crate::Matrix;

const MAX_SWEEPS: usize = 60;
/// Eigenvalues closer than this are taken to be one.
const SAME: f64 = 1e-9;

impl Matrix {
    /// For a Hermitian matrix: its eigenvalues, and a unitary whose columns are the eigenvectors.
    pub fn eigen(&self) -> (Vec<f64>, Matrix) {
        let (mut a, mut vectors) = (self.clone(), Matrix::identity(self.size()));
        let negligible = 1e-17 * self.distance(&Matrix::zero(self.size()));
        for _ in 0..MAX_SWEEPS {
            let mut rotated = false;
            for (p, q) in (0..self.size()).flat_map(|q| (0..q).map(move |p| (p, q))) {
                if a[(p, q)].norm() > negligible {
                    annihilate(&mut a, &mut vectors, p, q);
                    rotated = true;
                }
            }
            if !rotated {
                break;
            }
        }
        ((0..self.size()).map(|k| a[(k, k)].re).collect(), vectors)
    }

    /// For a unitary matrix: the phases of its eigenvalues in `(-π, π]`, and the eigenvectors.
    pub fn eigenphases(&self) -> (Vec<f64>, Matrix) {
        // The Hermitian part of a turned unitary has its eigenvectors, unless the turn puts two
        // different eigenvalues at mirror places. Of several unrelated turns, take the best.
        let attempt = |turn: f64| {
            let turned = self.clone().scaled(Complex64::cis(turn));
            let vectors = turned.adjoint().plus(&turned).eigen().1;
            let mut rest = &vectors.adjoint() * &(self * &vectors);
            let phases = (0..self.size()).map(|k| std::mem::take(&mut rest[(k, k)]).arg());
            let phases = phases.map(|phase| if phase < SAME - PI { PI } else { phase }).collect();
            (rest.distance(&Matrix::zero(self.size())), phases, vectors)
        };
        let mut best = attempt(0.61);
        for turn in [1.37, 2.09, 2.83] {
            if best.0 > 1e-14 {
                best = std::cmp::min_by(best, attempt(turn), |a, b| a.0.total_cmp(&b.0));
            }
        }
        (best.1, best.2)
    }
}

/// Rotates rows and columns `p` and `q` so that `a[(p, q)]` becomes zero.
fn annihilate(a: &mut Matrix, vectors: &mut Matrix, p: usize, q: usize) {
    let (size, phase) = a[(p, q)].to_polar();
    let (sin, cos) = (0.5 * (2.0 * size / (a[(q, q)].re - a[(p, p)].re)).atan()).sin_cos();
    let sin = Complex64::from_polar(sin, phase);
    for matrix in [&mut *a, vectors] {
        for k in 0..matrix.size() {
            let (x, y) = (matrix[(k, p)], matrix[(k, q)]);
            (matrix[(k, p)], matrix[(k, q)]) = (x * cos - y * sin.conj(), x * sin + y * cos);
        }
    }
    for k in 0..a.size() {
        let (x, y) = (a[(p, k)], a[(q, k)]);
        (a[(p, k)], a[(q, k)]) = (x * cos - y * sin, x * sin.conj() + y * cos);
    }
    (a[(p, q)], a[(q, p)]) = (Complex64::ZERO, Complex64::ZERO);
}

#[cfg(test)]
mod tests {
    use crate::{Complex64, Gate, Matrix};

    /// The principal square root of a unitary matrix.
    fn square_root(matrix: &Matrix) -> Matrix {
        let (phases, vectors) = matrix.eigenphases();
        let roots: Vec<_> = phases.iter().map(|phase| Complex64::cis(phase / 2.0)).collect();
        &vectors * &(&Matrix::diagonal(&roots) * &vectors.adjoint())
    }

    #[test]
    fn square_roots_square_to_their_gates() {
        for &gate in Gate::ALL {
            let matrix = gate.matrix(&[0.7, -1.9, 2.3]);
            let root = square_root(&matrix);
            assert!((&root * &root).distance(&matrix) < 1e-13, "{gate:?}");
        }
    }

    #[test]
    fn roots_are_the_principal_ones() {
        for (gate, root) in [(Gate::X, Gate::Sx), (Gate::Z, Gate::S), (Gate::Sdg, Gate::Tdg)] {
            assert!(square_root(&gate.matrix(&[])).distance(&root.matrix(&[])) < 1e-14, "{gate:?}");
        }
    }
}
