//! `lower-circuit`: turns every op of the `circuit` dialect into arithmetic on handles and calls to the simulator.
//!
//! Needs adjoints, controls and conjugations resolved. Each call carries its source location, for errors at run time.
//! A long run of gates with constant angles becomes one call on a table.

mod handles;
mod packing;
mod runtime;

use qopt_circuit::tangents::{CHANNEL, PARAMETER};
use qopt_circuit::{Action, DIALECT, ModifierOp, Unitary, UnitaryOp};
use qopt_gates::{MAX_PARAMETERS, MAX_TARGETS};
use qopt_ir::{Attr, Builder, Op, Options, Result, Value, erase_dead_ops};

use runtime::Runtime;

pub fn run(module: Op, _: &Options) -> Result<()> {
    if !crate::has_circuit_ops(module) {
        return Ok(());
    }
    if let Some(op) = module.find_all::<ModifierOp>().first() {
        let error = op.error(format!("cannot lower `{}`", op.name()));
        return Err(error.help("run `quantum-control` and `quantum-adjoint` first"));
    }
    let mut runtime = Runtime::new(module);
    for block in module.walk().into_iter().flat_map(Op::blocks) {
        packing::pack_runs(&mut runtime, block);
    }
    // A gradient often has no use for the value, whose table is then never computed.
    module.walk().into_iter().filter(|op| op.is("circuit.entry") && !op.is_used()).for_each(Op::erase);
    erase_dead_ops(module);
    // Users go first, so that they still see which registers and indices their qubits come from.
    for op in module.walk().into_iter().rev().filter(|op| op.dialect() == DIALECT) {
        let results = lower(&mut runtime, &Builder::before(op), op);
        op.replace_with(results.as_slice());
    }
    Ok(())
}

fn lower(runtime: &mut Runtime, b: &Builder, op: Op) -> Option<Value> {
    if let Some(op) = op.cast::<UnitaryOp>() {
        lower_unitary(runtime, b, op.parts());
        return None;
    }
    let operands = op.operands();
    let (i32, i64, result) = (Some(b.i32()), Some(b.i64()), op.result_types().pop());
    match &op.name()[DIALECT.len() + 1..] {
        "alloc" => {
            let first = runtime.call_located(b, "allocate", &operands, i32)?;
            Some(handles::register(b, first, operands[0]))
        }
        name @ ("release" | "reclaim") => {
            runtime.call_located(b, name, &[handles::first(b, operands[0]), handles::size(b, operands[0])], None)
        }
        "qubit" => Some(handles::qubit(runtime, b, operands[0], operands[1])),
        "slice" => Some(handles::slice(runtime, b, operands[0], operands[1], operands[2])),
        "size" => Some(handles::size(b, operands[0])),
        "controls" => Some(handles::control_set(b, op)),
        "begin" => runtime.call_located(b, "open", &operands, None),
        "end" => runtime.call(b, "close", &[], None),
        "postselect" => {
            runtime.call_located(b, "postselect", &[operands[0], b.cast_unsigned(operands[1], b.i32())], None)
        }
        "read" => runtime.call_located(b, "read", &operands, i32).map(|bit| b.cast_unsigned(bit, b.i1())),
        "output" => runtime.call(b, "record", &operands, None),
        "prepare" if operands[1].ty() == b.i64() => {
            let [first, size] = [handles::first, handles::size].map(|part| part(b, operands[1]));
            runtime.call_located(b, "set_register", &[operands[0], first, size], None)
        }
        "prepare" => {
            let [qubits, count] = runtime.qubit_list(b, &operands[1..]);
            runtime.call_located(b, "set_state", &[operands[0], qubits, count], None)
        }
        "fail" => {
            runtime.fail(b, op.attr("message").and_then(Attr::as_str).unwrap_or_default());
            None
        }
        "pauli" => {
            let word = op.attr("word").and_then(Attr::as_str).unwrap_or_default();
            let masks = handles::pauli_masks(runtime, b, word, &operands);
            runtime.call_located(b, "pauli_word", &masks, i64)
        }
        "hermitian" => {
            let [qubits, count] = runtime.qubit_list(b, &operands[1..]);
            runtime.call_located(b, "hermitian", &[operands[0], qubits, count], i64)
        }
        "matrix" => {
            let bytes = b.shli(b.int(b.i64(), 16), b.addi(operands[1], operands[1]));
            let copy = runtime.call_symbol(b, "malloc", &[bytes], Some(b.ptr()))?;
            b.move_bytes(copy, operands[0], bytes);
            Some(b.pointer_bits(copy))
        }
        name @ ("probabilities" | "counts" | "amplitudes" | "samples") => {
            let ([list, count], first) = match operands[0].ty() == b.i64() {
                true => ([b.null(), handles::size(b, operands[0])], handles::first(b, operands[0])),
                false => (runtime.qubit_list(b, &operands), b.zero(b.i32())),
            };
            runtime.call_located(b, name, &[list, count, first], i64)
        }
        "input" => {
            let parameter = op.attr(PARAMETER).and_then(Attr::as_int).unwrap_or(-1);
            runtime.call_located(b, "input", &[b.int(b.i32(), parameter)], i64)
        }
        name @ ("hold" | "let_go" | "qubit_count" | "step_count") => runtime.call(b, name, &operands, result),
        name => {
            let channel = op.attr(CHANNEL).and_then(Attr::as_int).map(|channel| b.int(b.i64(), channel));
            runtime.call_located(b, name, &[&operands, channel.as_slice()].concat(), result)
        }
    }
}

fn lower_unitary(
    runtime: &mut Runtime,
    b: &Builder,
    Unitary { action, mut parameters, mut targets, controls }: Unitary,
) {
    let masks = handles::control_masks(b, &controls);
    match action {
        Action::Gate(gate) => {
            parameters.resize_with(MAX_PARAMETERS, || b.zero(b.f64()));
            targets.resize_with(MAX_TARGETS, || b.zero(b.i32()));
            let id = b.int(b.i32(), gate.id().into());
            runtime.call_located(b, "gate", &[&[id], &parameters[..], &targets, &masks].concat(), None);
        }
        Action::PauliRotation(word) => {
            let pauli = handles::pauli_masks(runtime, b, word, &targets);
            runtime.call_located(b, "pauli_rotation", &[&parameters[..], &pauli, &masks].concat(), None);
        }
        Action::Matrix { adjoint } => {
            let (targets, adjoint) = (runtime.qubit_list(b, &targets), b.int(b.i32(), adjoint.into()));
            let matrix = [b.value("llvm.inttoptr", &parameters, b.ptr())];
            runtime.call_located(b, "unitary", &[&matrix[..], &targets, &[adjoint], &masks].concat(), None);
            runtime.call_symbol(b, "free", &matrix, None);
        }
    }
}
