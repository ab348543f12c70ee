//! Runs a quantum program for the distribution of its output bits.

use super::{Results, Session, function, terminal};
use crate::array::{self, Array};
use crate::distribution::Distribution;
use crate::entry;
use anyhow::{Context, Result, ensure};
use qopt_ir::Op;
use qopt_qasm::Program;
use qopt_simulator::Settings;

const NO_GRADIENT: &str = "bit strings have no gradient; in OpenQASM, name an --observable";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Quantum programs")]
#[group(id = "circuit")]
pub struct Options {
    /// Print the exact probability of each bit string [the default for a program with output bits]
    #[arg(long, conflicts_with = "shots")]
    pub probabilities: bool,
    /// Print how often each bit string comes up in this many runs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1 << 53))]
    pub shots: Option<u64>,
    /// Print the mean of an observable on an OpenQASM program's state, such as '0.5 * Z(q[0]) * Z(q[1]) - X(q[2])'
    #[arg(long, value_name = "EXPRESSION", conflicts_with = "probabilities", allow_hyphen_values = true)]
    pub observable: Option<String>,
    /// Make the random draws the same each time
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// The type of the state's real and imaginary parts
    #[arg(long, value_enum, default_value_t)]
    pub precision: Precision,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Precision {
    #[default]
    F64,
    F32,
}

impl Options {
    pub fn settings(&self) -> Settings {
        let precision = match self.precision {
            Precision::F64 => qopt_simulator::Precision::Double,
            Precision::F32 => qopt_simulator::Precision::Single,
        };
        Settings { precision, seed: self.seed, progress: terminal::progress(), ..Settings::default() }
    }
}

pub fn suits(session: &Session, module: Op) -> bool {
    let options = &session.options.circuit;
    let has = |name| module.walk().iter().any(|op| op.is(name));
    options.probabilities || options.shots.is_some() || (has("circuit.output") && !has("circuit.begin"))
}

pub fn run(session: &mut Session, module: Op) -> Result<Results> {
    ensure!(session.options.grad.is_empty(), NO_GRADIENT);
    let entry = function::find_entry(session, module)?;
    let arguments = function::read_arguments(session, entry)?;
    measure(session, &Distribution::compile(session.compiler, entry, session.options.circuit.shots)?, &arguments)
}

/// The inputs are compiled in as constants, and a program that is then only a list of gates is not compiled at all.
pub fn run_openqasm(session: &mut Session) -> Result<Results> {
    let options = session.options;
    let settings = options.circuit.settings();
    let refuse =
        |qubits| qopt_simulator::check_fits(qubits, settings.precision, 0).err().map(|error| error.to_string());
    let import = qopt_qasm::Options { refuse_qubits: Some(&refuse), ..Default::default() };
    if let Some(text) = &options.circuit.observable {
        let observable = Some(qopt_qasm::Observable { text, shots: options.circuit.shots.unwrap_or(0) });
        let Program::Module(module) =
            session.input.openqasm(session.compiler, qopt_qasm::Options { observable, ..import })?
        else {
            unreachable!("the options do not allow a flat program")
        };
        return function::run(session, module);
    }
    ensure!(options.grad.is_empty(), NO_GRADIENT);
    let inputs = array::from_text(options.args.as_deref().unwrap_or("[]")).context("--args is not JSON")?;
    ensure!(
        inputs.is_array() || inputs.is_object(),
        "--args must be an array of the inputs, or an object by their names"
    );
    match session
        .input
        .openqasm(session.compiler, qopt_qasm::Options { inputs: Some(&inputs), allow_flat: true, ..import })?
    {
        Program::Module(module) => {
            let entry = entry::named(module, Some(qopt_qasm::ENTRY), &session.input.name())?;
            measure(session, &Distribution::compile(session.compiler, entry, options.circuit.shots)?, &[])
        }
        Program::Flat(flat) => measure(session, &Distribution::Flat { flat, shots: options.circuit.shots }, &[])
            .with_context(|| session.input.name()),
    }
}

fn measure(session: &mut Session, distribution: &Distribution, arguments: &[Array]) -> Result<Results> {
    let (outcomes, _) = function::measure(session, arguments, &[], |places| distribution.run(places))?;
    Ok(Results::Weights(qopt_simulator::right_to_left(outcomes)))
}
