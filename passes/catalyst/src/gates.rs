//! Gates, matrices and state preparation.

use qopt_catalyst_dialects::quantum::{GateOperands, NAME};
use qopt_circuit::{Action, Control, ExecutionBuilder, Gate, RegionBuilder, Unitary, UnitaryBuilder};
use qopt_gates::Vocabulary;
use qopt_ir::{Attr, Builder, IntPredicate, Op, Result, Value};

use crate::matrices;
use crate::tensors::{element, with_buffer};

const GATES: [&str; 8] =
    ["custom", "gphase", "multirz", "paulirot", "pcphase", "unitary", "set_state", "set_basis_state"];

pub fn is_gate(op: Op) -> bool {
    op.name().strip_prefix("quantum.").is_some_and(|name| GATES.contains(&name))
}

/// How many operands of a gate are parameters, and how many are targets.
pub struct Layout(usize, usize);

impl Layout {
    pub fn of(op: Op) -> Self {
        let operands = GateOperands::of(op);
        Self(operands.parameters.len(), operands.targets.len())
    }
}

/// Returns the qubits.
pub fn convert(b: &Builder, op: Op, Layout(parameter_count, target_count): Layout) -> Result<Vec<Value>> {
    let operands = op.operands();
    let (parameters, rest) = operands.split_at(parameter_count);
    let (qubits, values) = rest.split_at(op.result_count());
    let (targets, controls) = qubits.split_at(target_count);
    let wanted: Vec<_> = controls.iter().copied().zip(values.iter().copied()).collect();
    match op.name() {
        "quantum.set_state" => {
            let prepare = |amplitudes| b.op("circuit.prepare").operands(&[amplitudes]).operands(targets).build();
            with_buffer(b, op, parameters[0], &[dimension(op, targets)?], prepare)?;
        }
        "quantum.set_basis_state" => set_basis_state(b, op, parameters[0], targets)?,
        "quantum.pcphase" => {
            dimension(op, targets)?;
            let angle = if op.has_attr("adjoint") { b.negf(parameters[0]) } else { parameters[0] };
            b.with_control_values(&wanted, |controls| projector_phase(b, angle, parameters[1], targets, controls));
        }
        _ => {
            let (mut parameters, mut steps) = (parameters.to_vec(), vec![]);
            if op.is("quantum.unitary") && matrices::may_vary(op, parameters[0], targets.len()) {
                (steps, parameters[0]) = matrices::split_unitary(b, parameters[0], targets);
            }
            steps.extend(unitary(b, op, &parameters, targets)?);
            if op.has_attr("adjoint") {
                steps = steps.into_iter().rev().map(|step| step.inverse(b)).collect();
            }
            if !steps.is_empty() {
                b.with_control_values(&wanted, |controls| {
                    for mut step in steps {
                        step.controls.extend(controls);
                        step.build(b);
                    }
                });
            }
        }
    }
    Ok(qubits.to_vec())
}

/// The number of basis states of `qubits`.
pub fn dimension(op: Op, qubits: &[Value]) -> Result<i64> {
    op.require((1..=60).contains(&qubits.len()), "acts on 1 to 60 qubits").map(|()| 1 << qubits.len())
}

pub fn rotation(b: &Builder, word: &str) -> Action {
    Action::PauliRotation(b.string_attr(word).as_str().unwrap_or_default())
}

/// `None` for the identity.
fn unitary(b: &Builder, op: Op, parameters: &[Value], qubits: &[Value]) -> Result<Option<Unitary>> {
    let (mut parameters, mut controls) = (parameters.to_vec(), &qubits[..0]);
    let action = match (op.name(), op.attr(NAME).and_then(Attr::as_str).unwrap_or_default()) {
        ("quantum.custom", "Identity") => return Ok(None),
        ("quantum.custom", name) => {
            let named =
                Vocabulary::PennyLane.lookup(name).ok_or_else(|| op.error(format!("there is no gate `{name}`")))?;
            let expected = (named.gate.parameter_count(), named.controls + named.gate.target_count());
            if (parameters.len(), qubits.len()) != expected {
                return Err(op.error(format!("`{name}` takes {} parameter(s) and {} qubit(s)", expected.0, expected.1)));
            }
            controls = &qubits[..named.controls];
            Action::Gate(named.gate)
        }
        ("quantum.gphase", _) => {
            parameters[0] = b.negf(parameters[0]);
            Action::Gate(Gate::GlobalPhase)
        }
        ("quantum.multirz", _) => rotation(b, &"Z".repeat(qubits.len())),
        ("quantum.paulirot", _) => {
            let letters = op.attr(NAME).and_then(Attr::as_array).unwrap_or_default();
            rotation(b, &letters.into_iter().filter_map(Attr::as_str).collect::<String>())
        }
        _ => {
            let copy = |entries| b.value("circuit.matrix", &[entries, b.int(b.i64(), qubits.len() as i64)], b.i64());
            parameters[0] = with_buffer(b, op, parameters[0], &[dimension(op, qubits)?; 2], copy)?;
            Action::Matrix { adjoint: false }
        }
    };
    let targets = qubits[controls.len()..].to_vec();
    Ok(Some(Unitary { action, parameters, targets, controls: controls.iter().copied().map(Control::on).collect() }))
}

fn set_basis_state(b: &Builder, op: Op, bits: Value, qubits: &[Value]) -> Result<()> {
    let fits = bits.ty().shape() == [qubits.len() as i64] && bits.ty().element().is_integer();
    op.require(fits, "takes one integer for each qubit")?;
    for (index, &qubit) in (0..).zip(qubits) {
        let bit = element(b, bits, &[b.int(b.index(), index)]);
        b.reset(qubit);
        b.if_then(b.cmpi(IntPredicate::Ne, bit, b.zero(bit.ty())), |b| _ = b.gate(Gate::X, &[], &[qubit], &[]));
    }
    Ok(())
}

/// `exp(i angle)` on the first `size` basis states, and `exp(-i angle)` on the others. A state is among the first if,
/// at the highest bit in which it differs from `size`, it has a zero.
fn projector_phase(b: &Builder, angle: Value, size: Value, qubits: &[Value], controls: &[Control]) {
    b.gate(Gate::GlobalPhase, &[b.negf(angle)], &[], controls);
    let (twice, number) = (b.addf(angle, angle), b.value("arith.fptosi", &[size], b.i64()));
    let bit = |place: usize| match size.constant_float() {
        Some(size) => b.boolean(size as u64 >> place & 1 == 1),
        None => b.cast_unsigned(b.shrui(number, b.int(b.i64(), place as i64)), b.i1()),
    };
    let bits: Vec<_> = (0..=qubits.len()).rev().map(bit).collect();
    for (count, &is_set) in bits.iter().enumerate() {
        b.if_then(is_set, |b| {
            let mut wanted: Vec<_> = qubits[..count].iter().copied().zip(bits[1..].iter().copied()).collect();
            wanted.last_mut().into_iter().for_each(|last| last.1 = b.boolean(false));
            b.with_control_values(&wanted, |own| b.gate(Gate::GlobalPhase, &[twice], &[], &[own, controls].concat()));
        });
    }
}
