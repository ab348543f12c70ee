//! From qubit values to qubit handles. A gate's results are the handles that it was given.

use qopt_catalyst_dialects::quantum::{self, INDEX, NAME, OBSERVABLE, QUBIT, REGISTER};
use qopt_circuit::{ExecutionBuilder, QubitBuilder, QubitKey, RegionBuilder};
use qopt_ir::{Attr, Builder, Function, HashMap, Op, Result, Type, Value};

use crate::{gates, readouts};

const SIMULATORS: [&str; 3] = ["LightningSimulator", "LightningKokkosSimulator", "LightningGPUSimulator"];

pub fn convert(module: Op) -> Result<()> {
    let ops = module.walk();
    // Roles are told by types, so they are read before any type changes.
    let mut gates: HashMap<_, _> =
        ops.iter().filter(|&&op| gates::is_gate(op)).map(|&op| (op, gates::Layout::of(op))).collect();
    retype(&ops);
    for &op in ops.iter().filter(|op| op.dialect() == "quantum") {
        if op.is_erased() || matches!(op.name(), "quantum.yield" | "quantum.compbasis") {
            continue;
        }
        let b = Builder::before(op);
        let results = match gates.remove(&op) {
            Some(layout) => gates::convert(&b, op, layout)?,
            None => convert_op(&b, op)?,
        };
        op.replace_with(&results);
    }
    for op in ops.into_iter().filter(|op| op.is("quantum.compbasis") && !op.is_erased()) {
        op.require(!op.is_used(), "can only be measured by `probs`, `state`, `sample` or `counts`")?;
        op.erase();
    }
    // What is left of the words that were joined or tabulated.
    module.walk().into_iter().filter(|op| op.is("circuit.pauli") && !op.is_used()).for_each(Op::erase);
    readouts::return_buffers(module)?;
    let is_idle = |function: &Function| function.entry().is_some_and(|block| block.body_ops().is_empty());
    let hooks =
        module.find_all::<Function>().into_iter().filter(|function| matches!(function.symbol(), "setup" | "teardown"));
    hooks.filter(is_idle).for_each(|function| function.make_private());
    Ok(())
}

fn handle_type(ty: Type) -> Type {
    match ty {
        _ if quantum::is(ty, QUBIT) => ty.context().i32(),
        _ if quantum::is(ty, REGISTER) || quantum::is(ty, OBSERVABLE) => ty.context().i64(),
        _ => ty,
    }
}

fn retype(ops: &[Op]) {
    for &op in ops {
        let arguments = op.blocks().into_iter().flat_map(|block| block.arguments());
        op.results().into_iter().chain(arguments).for_each(|value| value.set_type(handle_type(value.ty())));
        if let Some(function) = op.cast::<Function>().filter(|function| function.is("func.func")) {
            let (inputs, results) = function.signature();
            let [inputs, results] =
                [inputs, results].map(|types| types.into_iter().map(handle_type).collect::<Vec<_>>());
            op.set_attr("function_type", Attr::of_type(op.context().function_type(&inputs, &results)));
            ["quantum.node", "qnode", "llvm.linkage", "llvm.emit_c_interface"]
                .into_iter()
                .for_each(|name| op.remove_attr(name));
        }
    }
}

fn index(b: &Builder, op: Op, position: usize) -> Value {
    op.attr(INDEX).and_then(Attr::as_int).map_or_else(|| op.operand(position), |number| b.int(b.i64(), number))
}

/// The wire of an `extract` or an `insert`, if it is known at compile time.
fn constant_wire(op: Op) -> Option<i64> {
    op.attr(INDEX).and_then(Attr::as_int).or_else(|| op.operand(1).constant_int())
}

fn convert_op(b: &Builder, op: Op) -> Result<Vec<Value>> {
    let effect = |name, operands: &[Value]| _ = b.op(name).operands(operands).build();
    let last = op.operands().pop();
    match (&op.name()["quantum.".len()..], last) {
        ("init" | "finalize", _) => {}
        ("device", shots) => {
            check_device(op)?;
            effect("circuit.begin", &[shots.unwrap_or_else(|| b.zero(b.i64()))]);
        }
        ("device_release", _) => effect("circuit.end", &[]),
        ("num_qubits", _) => return Ok(vec![b.value("circuit.qubit_count", &[], b.i64())]),
        ("alloc", _) => return Ok(vec![b.alloc_qubits(index(b, op, 0))]),
        ("alloc_qb", _) => return Ok(vec![b.qubit(b.alloc_qubits(b.int(b.i64(), 1)), b.zero(b.i64()))]),
        ("dealloc", Some(register)) => _ = b.release_qubits(register),
        ("dealloc_qb", Some(qubit)) => _ = b.release_qubits(b.register_of(qubit)),
        ("extract", _) => return Ok(vec![b.qubit(op.operand(0), index(b, op, 1))]),
        ("insert", Some(qubit)) => {
            if let (QubitKey::Fixed(_, origin), Some(place)) = (QubitKey::of(qubit), constant_wire(op)) {
                op.require(
                    origin == place,
                    format_args!("moves the qubit of wire {origin} to wire {place}; use a SWAP"),
                )?;
            }
            return Ok(vec![op.operand(0)]);
        }
        ("measure", Some(qubit)) => {
            let Some(wanted) = op.attr("postselect").and_then(Attr::as_int) else {
                return Ok(vec![b.read_result(b.measure(qubit)), qubit]);
            };
            let outcome = b.boolean(wanted != 0);
            effect("circuit.postselect", &[qubit, outcome]);
            return Ok(vec![outcome, qubit]);
        }
        ("adjoint", _) => _ = op.body().inline_before(b.adjoint().body().terminator(), &op.operands()),
        _ => return readouts::convert(b, op),
    }
    Ok(if op.is("quantum.adjoint") { op.operands() } else { vec![] })
}

fn check_device(device: Op) -> Result<()> {
    let name = device.attr(NAME).and_then(Attr::as_str).unwrap_or_default();
    if !SIMULATORS.contains(&name) {
        let error = device.error(format!("the device `{name}` is not supported"));
        return Err(error.help("qopt simulates a state vector; use `lightning.qubit`"));
    }
    if device.has_attr("auto_qubit_management") { size_register(device) } else { Ok(()) }
}

/// A device without a number of wires has as many as reach the highest that is used.
fn size_register(device: Op) -> Result<()> {
    let ops = device.block().descendants();
    let mut size = 0;
    for &op in ops.iter().filter(|op| op.is("quantum.extract")) {
        let unknown = || op.error("a wire that is computed at run time needs a device with a number of wires");
        size = size.max(constant_wire(op).ok_or_else(unknown)?.saturating_add(1));
    }
    if let Some(register) = ops.iter().find(|op| op.is("quantum.alloc") && op.has_attr(INDEX)) {
        register.set_attr(INDEX, device.context().i64_attr(size));
    }
    Ok(())
}
