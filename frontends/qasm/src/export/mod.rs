//! A function of the `circuit` dialect as OpenQASM 3 that needs no classical arithmetic, so that Qiskit reads it.
//!
//! The function is run at compile time ([`machine`]), which unrolls its loops and calls. What depends on
//! measurements is a decision tree over them ([`known`]) and becomes `if` statements on single bits. A loop whose state
//! repeats, but for a new measurement in the place of an old one, becomes a `while` ([`loops`]). Angles may also be
//! sums, products and quotients of the function's real arguments, which become inputs. Last, each measurement gets a
//! classical bit ([`bits`]).
//!
//! Needs adjoints and controls resolved, and structured control flow.

mod bits;
mod gates;
mod known;
mod loops;
mod machine;
mod print;
mod quantum;
mod scalar;

use qopt_gates::Gate;
use qopt_ir::{Function, Result};

use crate::limits::{MAX_ELEMENTS, MAX_EXPORT_STEPS, MAX_NESTING};

/// A measurement, by the order in which it was met. In an [`Unrolled`] program, its classical bit.
type Id = usize;

/// A circuit with no classical computation left but tests of single bits. It prints as OpenQASM 3.
pub struct Unrolled {
    pub qubits: i64,
    /// The bits below this number are the output. One that no line writes is zero.
    pub outputs: usize,
    pub bits: usize,
    pub inputs: Vec<String>,
    pub lines: Vec<Line>,
}

pub enum Line {
    Gate {
        gate: Gate,
        angles: Vec<Angle>,
        targets: Vec<i64>,
        controls: Vec<(i64, bool)>,
    },
    Reset(i64),
    Measure {
        qubit: i64,
        id: Id,
    },
    /// What to do if the bit is 0, and if it is 1.
    If(Id, [Vec<Line>; 2]),
    While {
        id: Id,
        value: bool,
        body: Vec<Line>,
    },
}

#[derive(Clone)]
pub enum Angle {
    Constant(f64),
    /// An OpenQASM expression in the inputs.
    Formula(String),
}

pub fn unroll(entry: Function) -> Result<Unrolled> {
    unroll_within(entry, MAX_EXPORT_STEPS)
}

/// Gives up after running about `max_steps` ops.
pub fn unroll_within(entry: Function, max_steps: u64) -> Result<Unrolled> {
    let mut machine = machine::Machine::new(entry, max_steps);
    let (mut lines, outputs) = machine.run_entry(entry)?;
    let bits = bits::assign(&mut lines, &outputs, &machine.same_bit);
    // The ancilla, scratch bits and unrolling can take a program past what the reader accepts.
    let needs = [
        (machine.qubits, "qubits", MAX_ELEMENTS),
        (bits as i64, "bits", MAX_ELEMENTS),
        (nesting(&lines) as i64, "levels of nesting", MAX_NESTING as i64),
    ];
    if let Some((count, what, limit)) = needs.into_iter().find(|&(count, _, limit)| count > limit) {
        return machine::refuse(*entry, &format!("it needs {count} {what}, and the limit is {limit}"));
    }
    Ok(Unrolled { qubits: machine.qubits, outputs: outputs.len(), bits, inputs: machine.inputs, lines })
}

/// At least what the reader counts: a branch and its block are a level each, as is each pair of brackets.
fn nesting(lines: &[Line]) -> usize {
    let brackets = |angle: &Angle| match angle {
        Angle::Constant(_) => 0,
        Angle::Formula(text) => scalar::operation_count(text),
    };
    let of_line = |line: &Line| match line {
        Line::Gate { angles, .. } => 1 + angles.iter().map(brackets).max().unwrap_or(0),
        Line::Reset(_) | Line::Measure { .. } => 1,
        Line::If(_, [zero, one]) => 2 + nesting(zero).max(nesting(one)),
        Line::While { body, .. } => 2 + nesting(body),
    };
    lines.iter().map(of_line).max().unwrap_or(0)
}
