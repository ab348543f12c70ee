//! Turns runs of gates with constant angles into data, which costs no time in code generation.

use qopt_circuit::{Action, QubitKey, UnitaryOp};
use qopt_gates::packed;
use qopt_ir::{Block, Builder, HashMap, Op, Value};

use super::runtime::Runtime;

/// Shorter runs keep a call, and so a location, for each gate.
const MIN_RUN: usize = 24;

#[derive(Default)]
struct Run {
    gates: Vec<Op>,
    words: Vec<i64>,
    /// What the qubit numbers in `words` stand for.
    qubits: Vec<Value>,
    numbers: HashMap<QubitKey, i64>,
}

pub fn pack_runs(runtime: &mut Runtime, block: Block) {
    let mut run = Run::default();
    for op in block.ops() {
        if run.try_push(op).is_none() && !op.is_effect_free() {
            std::mem::take(&mut run).finish(runtime);
        }
    }
    run.finish(runtime);
}

impl Run {
    fn try_push(&mut self, op: Op) -> Option<()> {
        let parts = op.cast::<UnitaryOp>()?.parts();
        let Action::Gate(gate) = parts.action else { return None };
        let angles: Vec<f64> = parts.parameters.iter().map(|angle| angle.constant_float()).collect::<Option<_>>()?;
        parts.controls.iter().all(|control| control.is_qubit()).then_some(())?;

        let controls: Vec<_> = parts.controls.iter().map(|c| packed::control(self.number(c.handle), c.value)).collect();
        let targets: Vec<_> = parts.targets.iter().map(|&target| self.number(target)).collect();
        packed::push(&mut self.words, gate, &controls, &targets, &angles);
        self.gates.push(op);
        Some(())
    }

    fn number(&mut self, qubit: Value) -> i64 {
        *self.numbers.entry(QubitKey::of(qubit)).or_insert_with(|| {
            self.qubits.push(qubit);
            self.qubits.len() as i64 - 1
        })
    }

    fn finish(self, runtime: &mut Runtime) {
        if self.gates.len() < MIN_RUN {
            return;
        }
        let b = Builder::before(self.gates[self.gates.len() - 1]).at(self.gates[0].location());
        let (words, length) = (runtime.table(&b, &self.words), b.int(b.i64(), self.words.len() as i64));
        let [qubits, _] = runtime.qubit_list(&b, &self.qubits);
        runtime.call_located(&b, "packed", &[words, length, qubits], None);
        Op::erase_all(&self.gates);
    }
}
