//! Derivatives through computed matrices. The simulator has them only by angles and by coefficients, so a matrix is
//! written in the basis of Pauli words.
//!
//! ```text
//! H  =>  Σ c(P) P                      where c(P) = tr(P H) / d
//! U  =>  U₀ Π exp(-i a(P) P / 2)       where a(P) = tr(P 2i U₀† (U - U₀)) / d
//! ```
//!
//! `U₀` is `U` without a derivative. Each angle is therefore zero, and its tangent is right as long as `U` stays unitary.
//! Only the first derivative is, and a second one is refused.

use qopt_circuit::{Action, Gate, ReadoutBuilder, Unitary};
use qopt_ir::{Builder, Op, Value};
use qopt_stablehlo::{DotAxes, Kind};

use crate::tensors::{element, halves};

/// There are 4ⁿ words.
const MOST_QUBITS: usize = 3;

/// Whether `matrix` may need a derivative, and can get one here. Nothing says that an argument stays unitary.
pub fn may_vary(op: Op, matrix: Value, qubits: usize) -> bool {
    let is_computed = matrix.defining_op().is_some_and(|source| !source.is("stablehlo.constant"));
    let fits = (1..=MOST_QUBITS).contains(&qubits) && matrix.ty().shape() == [1 << qubits; 2];
    let element = matrix.ty().element();
    let is_double = element.complex_part().unwrap_or(element) == op.context().f64();
    is_computed && fits && is_double && op.module().has_attr(crate::DIFFERENTIATED)
}

/// Each word, with the real part of `tr(P M) / d` for the matrix with these halves.
fn in_pauli_words(b: &Builder, halves: [Value; 2], qubits: usize) -> Vec<(String, Value)> {
    let size = 1i64 << qubits;
    let index = |number| b.int(b.index(), number);
    let entries = halves.map(|half| {
        (0..size * size).map(|place| element(b, half, &[index(place / size), index(place % size)])).collect::<Vec<_>>()
    });
    let word = |masks: i64| {
        let (x, z) = (masks / size, masks % size);
        let letter = |bit: usize| ["I", "X", "Z", "Y"][((x >> bit & 1) + 2 * (z >> bit & 1)) as usize];
        // P takes the basis state `row` to i^turns times `row ^ x`.
        let term = |sum, row: i64| {
            let turns = ((x & z).count_ones() + 2 * (z & row).count_ones()) as usize % 4;
            let weight = b.float(b.f64(), [1.0, -1.0, -1.0, 1.0][turns] / size as f64);
            b.addf(sum, b.mulf(weight, entries[turns % 2][(row * size + (row ^ x)) as usize]))
        };
        ((0..qubits).rev().map(letter).collect(), (0..size).fold(b.zero(b.f64()), term))
    };
    (0..size * size).map(word).collect()
}

pub fn hermitian(b: &Builder, matrix: Value, qubits: &[Value]) -> Value {
    let terms = in_pauli_words(b, halves(b, matrix), qubits.len()).into_iter();
    terms.fold(b.zero(b.i64()), |sum, (word, coefficient)| b.add_term(sum, coefficient, b.pauli(&word, qubits)))
}

/// The rotations that come first, and `U₀`.
pub fn split_unitary(b: &Builder, matrix: Value, qubits: &[Value]) -> (Vec<Unitary>, Value) {
    let parts = halves(b, matrix);
    let detach = |half: Value, mark| b.op("array.detach").operands(&[half]).attr(mark, b.unit_attr()).value(half.ty());
    let fixed = parts.map(|half| detach(half, qopt_ad::attributes::INACTIVE));
    let moved = parts.map(|half| b.subf(half, detach(half, qopt_tensor::ONCE)));
    let transposed_times = Kind::Dot(DotAxes { contracting: [vec![0], vec![0]], ..DotAxes::default() });
    let product = |left: usize, right: usize| {
        transposed_times.build(b, &[fixed[left], moved[right]], Some(parts[0].ty())).result(0)
    };
    // i U₀† (U - U₀)
    let generator = [b.subf(product(1, 0), product(0, 1)), b.addf(product(0, 0), product(1, 1))];
    let rotation = |(word, half_angle): (String, Value)| {
        let (action, angle, targets) = match word.trim_matches('I') {
            "" => (Action::Gate(Gate::GlobalPhase), b.negf(half_angle), vec![]),
            _ => (crate::gates::rotation(b, &word), b.addf(half_angle, half_angle), qubits.to_vec()),
        };
        Unitary { action, parameters: vec![angle], targets, controls: vec![] }
    };
    let rotations = in_pauli_words(b, generator, qubits.len()).into_iter().map(rotation).collect();
    (rotations, b.value("stablehlo.complex", &fixed, parts[0].ty().with_element(b.f64().complex())))
}
