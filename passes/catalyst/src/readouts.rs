//! Observables, and what is measured of them.

use std::f64::consts::FRAC_1_SQRT_2;

use qopt_catalyst_dialects::quantum::NAME;
use qopt_circuit::{QubitBuilder, QubitKey, ReadoutBuilder, constant_size};
use qopt_ir::{Attr, Builder, Call, DYNAMIC, Function, Op, Result, Symbols, Type, Value};

use crate::gates::dimension;
use crate::matrices;
use crate::tensors::{convert_number, element, generate, generate_buffer, repeat, with_buffer};

pub fn convert(b: &Builder, op: Op) -> Result<Vec<Value>> {
    let operands = op.operands();
    let mean_or_variance = |name| b.entry(b.value(name, &operands, b.i64()), b.zero(b.i64()));
    Ok(vec![match &op.name()["quantum.".len()..] {
        "namedobs" => named(b, op)?,
        "hermitian" if is_only_averaged(op) && matrices::may_vary(op, operands[0], operands.len() - 1) => {
            matrices::hermitian(b, operands[0], &operands[1..])
        }
        "hermitian" => hermitian(b, op, operands[0], &operands[1..])?,
        "tensor" => operands[1..].iter().fold(operands[0], |left, &right| product(b, left, right)),
        "hamiltonian" => {
            let (coefficients, terms) = (operands[0], &operands[1..]);
            op.require(coefficients.ty() == b.f64().tensor(&[terms.len() as i64]), "takes an f64 for each term")?;
            if let Some(sum) = tabulated_sum(b, coefficients, terms) {
                return Ok(vec![sum]);
            }
            let coefficient = |index| element(b, coefficients, &[b.int(b.index(), index)]);
            (0..).zip(terms).fold(b.zero(b.i64()), |sum, (index, &term)| b.add_term(sum, coefficient(index), term))
        }
        "expval" => mean_or_variance("circuit.expectation"),
        "var" => mean_or_variance("circuit.variance"),
        "mcmobs" => {
            let error = op.error("statistics of mid-circuit measurements need the shots to be run one by one");
            return Err(error.help("use `mcm_method=\"one-shot\"` without program capture"));
        }
        name => return table(b, op, name),
    }])
}

/// Shots measure a sum term by term, which keeps the mean of an observable but not its variance or samples.
fn is_only_averaged(observable: Op) -> bool {
    let is_part = |user: Op| (user.is("quantum.tensor") || user.is("quantum.hamiltonian")) && is_only_averaged(user);
    observable.result(0).users().all(|user| user.is("quantum.expval") || is_part(user))
}

fn hermitian(b: &Builder, op: Op, matrix: Value, qubits: &[Value]) -> Result<Value> {
    let observable = |entries| b.value("circuit.hermitian", &[&[entries], qubits].concat(), b.i64());
    with_buffer(b, op, matrix, &[dimension(op, qubits)?; 2], observable)
}

fn named(b: &Builder, op: Op) -> Result<Value> {
    let pauli = |letter| b.pauli(letter, &op.operands());
    match op.attr(NAME).and_then(Attr::as_str).unwrap_or_default() {
        "Identity" => Ok(pauli("I")),
        name @ ("PauliX" | "PauliY" | "PauliZ") => Ok(pauli(&name["Pauli".len()..])),
        // As a matrix, so that shots measure it as a whole.
        "Hadamard" => {
            let entries = [1.0, 1.0, 1.0, -1.0].map(|sign| Attr::float(b.f64(), sign * FRAC_1_SQRT_2));
            hermitian(b, op, b.constant(Attr::dense(b.f64().tensor(&[2, 2]), &entries)), &op.operands())
        }
        name => Err(op.error(format!("there is no observable `{name}`"))),
    }
}

fn pauli_word(observable: Value) -> Option<(&'static str, Vec<Value>)> {
    let op = observable.defined_by("circuit.pauli")?;
    Some((op.attr("word")?.as_str()?, op.operands()))
}

/// Pauli words join into one.
fn product(b: &Builder, left: Value, right: Value) -> Value {
    match (pauli_word(left), pauli_word(right)) {
        (Some(left), Some(right)) => b.pauli(&[left.0, right.0].concat(), &[left.1, right.1].concat()),
        _ => b.value("circuit.product", &[left, right], b.i64()),
    }
}

/// A sum of Pauli words on fixed wires of one register as a loop over a table, whose code does not grow with it.
fn tabulated_sum(b: &Builder, coefficients: Value, terms: &[Value]) -> Option<Value> {
    let (mut registers, mut highest, mut masks) = (vec![], 0, [vec![], vec![]]);
    for term in terms {
        let (word, qubits) = pauli_word(*term)?;
        let [mut x, mut z, mut used] = [0, 0, 0];
        for (letter, qubit) in word.chars().zip(qubits) {
            let QubitKey::Fixed(register, wire @ 0..63) = QubitKey::of(qubit) else { return None };
            (used >> wire & 1 == 0).then(|| registers.push(register))?;
            x |= i64::from("XY".contains(letter)) << wire;
            z |= i64::from("ZY".contains(letter)) << wire;
            (used, highest) = (used | 1 << wire, highest.max(wire));
        }
        masks.iter_mut().zip([x, z]).for_each(|(masks, mask)| masks.push(Attr::int(b.i64(), mask)));
    }
    let register =
        *registers.first().filter(|&&first| terms.len() > 2 && registers.iter().all(|&other| other == first))?;
    // Going by the highest wire checks them all.
    let highest = b.int(b.i64(), highest);
    let first = b.subi(b.cast_unsigned(b.qubit(register, highest), b.i64()), highest);
    let masks = masks.map(|masks| b.constant(Attr::dense(b.i64().tensor(&[terms.len() as i64]), &masks)));
    let sum = repeat(b, b.int(b.index(), terms.len() as i64), &[b.zero(b.i64())], |b, index, sum| {
        let masks = masks.map(|masks| b.shli(element(b, masks, &[index]), first));
        vec![b.add_term(sum[0], element(b, coefficients, &[index]), b.value("circuit.pauli_word", &masks, b.i64()))]
    });
    Some(sum[0])
}

fn table(b: &Builder, op: Op, name: &str) -> Result<Vec<Value>> {
    let basis = op.operand(0).defined_by("quantum.compbasis");
    let qubits = basis.ok_or_else(|| op.error(format!("`{}` needs the computational basis", op.name())))?.operands();
    let count = match qubits[..] {
        [] => return Err(op.error(format!("`{}` needs at least one qubit", op.name()))),
        [register] if register.ty() == b.i64() => constant_size(register),
        _ => Some(qubits.len() as i64),
    };
    let (kind, rank) = match name {
        "probs" => ("circuit.probabilities", 1),
        "state" => ("circuit.amplitudes", 1),
        "counts" => ("circuit.counts", 1),
        _ => ("circuit.samples", 2),
    };
    let shape = op.result(0).ty().shape();
    let columns = count.map(|count| if rank == 2 { count } else { 1 << count.min(62) });
    let fits = shape.len() == rank && [Some(DYNAMIC), columns].contains(&shape.last().copied()) || columns.is_none();
    let dynamic = shape.iter().filter(|&&extent| extent == DYNAMIC).count();
    let same = op.result_types().iter().all(|ty| ty.shape() == shape);
    op.require(fits && same && dynamic + 1 == op.operand_count(), "has a result whose shape does not fit its qubits")?;

    let table = b.value(kind, &qubits, b.i64());
    let entry = |b: &Builder, index| b.entry(table, index);
    let half = |b: &Builder, index, half| entry(b, b.addi(b.addi(index, index), b.int(b.i64(), half)));
    let fill = |ty: Type, number: &dyn Fn(&Builder, Value) -> Value| match dynamic {
        0 => generate(b, ty, &|b, index| convert_number(b, number(b, index), ty.element())),
        _ => generate_buffer(b, ty, &op.operands()[1..], &|b, index| convert_number(b, number(b, index), ty.element())),
    };
    let ty = op.result(0).ty();
    Ok(match (name, ty.element().complex_part()) {
        ("state", None) => return Err(op.error("`quantum.state` gives complex numbers")),
        ("state", Some(part)) if dynamic == 0 => {
            let halves = [0, 1].map(|which| fill(ty.with_element(part), &|b, index| half(b, index, which)));
            vec![b.value("stablehlo.complex", &halves, ty)]
        }
        ("state", _) => vec![fill(ty, &|b, index| {
            b.value("complex.create", &[half(b, index, 0), half(b, index, 1)], b.f64().complex())
        })],
        ("counts", _) => vec![fill(ty, &|_, index| index), fill(op.result(1).ty(), &entry)],
        _ => vec![fill(ty, &entry)],
    })
}

/// Tensors have static shapes, so a table whose size is known only at run time is a memref. It can be converted to
/// another element type and returned, which is all that Catalyst's own code does with it.
pub fn return_buffers(module: Op) -> Result<()> {
    let symbols = Symbols::new(module);
    let is_table = |op: &Op| op.is("memref.alloc") && op.has_attr(crate::tensors::TABLE);
    let mut pending: Vec<_> = module.walk().into_iter().filter(is_table).map(|op| op.result(0)).collect();
    while let Some(buffer) = pending.pop() {
        for user in buffer.users() {
            match (user.name(), user.parent().and_then(Op::cast::<Function>)) {
                ("memref.store" | "memref.load" | "memref.dim", _) => {}
                ("stablehlo.convert", _) => {
                    let converted = crate::tensors::convert_buffer(&Builder::before(user), buffer, user.result(0).ty());
                    user.replace_with(&[converted]);
                    pending.push(converted);
                }
                ("func.return", Some(function)) => {
                    function.update_type();
                    for call in
                        module.find_all::<Call>().into_iter().filter(|&call| symbols.callee(call) == Some(function))
                    {
                        for (result, ty) in call.results().into_iter().zip(function.signature().1) {
                            if result.ty() != ty {
                                result.set_type(ty);
                                pending.push(result);
                            }
                        }
                    }
                }
                _ => {
                    let error =
                        user.error(format!("`{}` needs a tensor of a size that is known when compiling", user.name()));
                    return Err(error.note(buffer.location(), "this size depends on a number of qubits or shots"));
                }
            }
        }
    }
    Ok(())
}
