//! A quantum program that gives the distribution of its output bits: probabilities, or with shots counts.

use crate::Compiler;
use crate::callable::{Callable, Place, Port};
use anyhow::Result;
use qopt_ir::{Builder, Function, IntPredicate, Op, Symbols};
use qopt_qasm::{Event, Flat, Step};
use qopt_simulator::{Controls, Instruction, Outcomes, Run, Simulator};

pub enum Distribution {
    /// A list of gates, which needs no compiling.
    Flat {
        flat: Flat,
        shots: Option<u64>,
    },
    Compiled(Callable),
}

impl Distribution {
    pub fn compile(compiler: &Compiler, entry: Function, shots: Option<u64>) -> Result<Self> {
        Callable::compile(compiler, add_branch_loop(entry, shots)).map(Self::Compiled)
    }

    pub fn parameters(&self) -> &[Port] {
        match self {
            Self::Flat { .. } => &[],
            Self::Compiled(callable) => &callable.parameters,
        }
    }

    /// Runs with the simulator's current settings. Output bit 0 is the first of a key.
    pub fn run(&self, arguments: &[Place]) -> Result<Outcomes> {
        match self {
            Self::Flat { flat, shots } => {
                Ok(Run::of(qopt_simulator::settings(), *shots, |simulator| play(flat, simulator))?)
            }
            Self::Compiled(callable) => callable.call(arguments).map(|_| qopt_simulator::take_outcomes()),
        }
    }
}

fn play(flat: &Flat, simulator: &mut Simulator) -> qopt_simulator::Result<()> {
    simulator.allocate(flat.qubits)?;
    // `skipped` counts the `Else` and `End` steps until the next side that is taken.
    let (mut results, mut skipped) = (vec![false.into(); flat.bits], 0);
    for step in flat.steps() {
        match step {
            Step::Other(Event::If(_)) if skipped > 0 => skipped += 2,
            Step::Other(Event::Else | Event::End) if skipped > 0 => skipped -= 1,
            _ if skipped > 0 => {}
            Step::Gate(gate) => simulator.apply(&Instruction::unpacked(&gate, |qubit| qubit, Controls::NONE)?)?,
            Step::Other(Event::Measure { qubit, bit }) => results[bit as usize] = simulator.measure(qubit as u8)?,
            Step::Other(Event::Reset(qubit)) => simulator.reset(qubit as u8)?,
            Step::Other(Event::If(test)) => {
                skipped = test
                    .bits()
                    .try_fold(false, |fails, (bit, value)| Ok(fails || simulator.read(results[bit])? != value))?
                    .into();
            }
            Step::Other(Event::Else) => skipped = 1,
            Step::Other(Event::End) => {}
        }
    }
    results.into_iter().enumerate().for_each(|(bit, result)| simulator.record(result, bit));
    Ok(())
}

/// A function that calls `entry` once for each history of its measurements.
fn add_branch_loop(entry: Function, shots: Option<u64>) -> Function {
    let (mut symbols, context) = (Symbols::new(entry.module()), entry.context());
    let begin = symbols.declare("qopt_quantum_begin_run", &[context.i64()], None);
    let next = symbols.declare("qopt_quantum_next_run", &[context.ptr()], Some(context.i32()));
    let function = symbols.add_function("qopt.branches", &entry.signature().0, &[], entry.location());
    let b = Builder::at_end(function.body());
    b.call(begin, &[b.int(b.i64(), shots.unwrap_or(0) as i64)]);
    let repeat = b.empty_while(&[], &[]);
    b.func_return(&[]);
    Builder::at_end(repeat.after()).scf_yield(&[]);
    let b = Builder::at_end(repeat.before());
    b.call(entry, &function.body().arguments());
    b.scf_condition(b.cmpi(IntPredicate::Ne, b.call(next, &[b.null()]).result(0), b.zero(b.i32())), &[]);
    function
}

/// Makes an OpenQASM program without inputs an executable. A `main` of another file takes the place of this one.
pub(crate) fn add_main(module: Op) {
    let (mut symbols, context) = (Symbols::new(module), module.context());
    let entry = symbols.function(qopt_qasm::ENTRY).filter(|entry| entry.signature() == (vec![], vec![]));
    let Some(entry) = entry.filter(|_| symbols.get("main").is_none()) else { return };
    let run = symbols.declare("qopt_quantum_main", &[context.i32(), context.ptr(), context.ptr()], None);
    let main = symbols.add_function("main", &[context.i32(), context.ptr()], &[context.i32()], entry.location());
    main.make_public();
    main.set_attr("llvm.linkage", context.parse_attr("#llvm.linkage<weak>"));
    let b = Builder::at_end(main.body());
    let address = b.op("func.constant").attr("value", b.symbol_attr(entry.symbol())).value(entry.function_type());
    let pointer = b.value("builtin.unrealized_conversion_cast", &[address], b.ptr());
    b.call(run, &[main.body().argument(0), main.body().argument(1), pointer]);
    b.func_return(&[b.zero(b.i32())]);
}
