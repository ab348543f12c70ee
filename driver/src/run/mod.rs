//! `qopt run`: compiles in memory, runs, and prints the results as JSON.

mod circuit;
mod function;
mod numpy;
mod terminal;

use crate::array::Array;
use crate::input::Input;
use crate::{Compiler, output};
use anyhow::Result;
use qopt_simulator::Outcomes;
use serde_core::Serializer as _;
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;

#[derive(clap::Args, Default)]
pub struct Options {
    /// The program, or - for MLIR on standard input
    pub file: PathBuf,
    /// The kind of the program, if its name does not say: mlir, ir, c, c++, rust or qasm
    #[arg(short = 'x', value_name = "LANGUAGE")]
    pub language: Option<String>,
    /// The function to call [default: main, or else the only public function]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// A JSON array with one item for each argument, where an item may name a .npy file; or a .npy or .npz file
    #[arg(long, value_name = "JSON")]
    pub args: Option<String>,
    /// Write a function's results to this .npy or .npz file instead of printing them
    #[arg(long, value_name = "FILE")]
    pub results: Option<PathBuf>,
    /// Also print the gradients with respect to these arguments
    #[arg(long, value_name = "INDICES", value_delimiter = ',')]
    pub grad: Vec<usize>,
    /// Print the seconds taken to compile and to run, as JSON on standard error
    #[arg(long)]
    pub time: bool,
    /// Run this many times, and report the fastest
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    #[command(flatten)]
    pub circuit: circuit::Options,
}

enum Results {
    Arrays(Vec<Array>),
    Weights(Outcomes),
}

/// One `qopt run`, and its times so far.
struct Session<'a> {
    pub compiler: &'a Compiler,
    pub input: Input,
    pub options: &'a Options,
    started: Instant,
    compile_s: Option<f64>,
    run_s: f64,
}

impl Session<'_> {
    /// Ends the compile time, then times `run` on a fresh state for each repeat. Returns the last outcome.
    pub fn measure<S, T>(&mut self, mut fresh: impl FnMut() -> S, mut run: impl FnMut(S) -> T) -> T {
        self.compile_s.get_or_insert(self.started.elapsed().as_secs_f64());
        let mut once = || {
            qopt_simulator::configure(self.options.circuit.settings());
            let state = fresh();
            let start = Instant::now();
            let outcome = run(state);
            self.run_s = self.run_s.min(start.elapsed().as_secs_f64());
            outcome
        };
        (1..self.options.repeat).for_each(|_| drop(once()));
        once()
    }
}

pub fn main(compiler: &Compiler, options: &Options) -> Result<()> {
    let input = Input::new(&options.file, options.language.as_deref())?;
    let mut session =
        Session { compiler, input, options, started: Instant::now(), compile_s: None, run_s: f64::INFINITY };
    let results = if session.input.kind.language == "qasm" { circuit::run_openqasm } else { run_module }(&mut session);
    terminal::end_progress();
    match (results?, &options.results) {
        (Results::Arrays(arrays), Some(path)) => numpy::write(path, &arrays)?,
        (Results::Arrays(arrays), None) => output::print(|out| {
            let comma = |index| if index == 0 { "" } else { "," };
            out.write_all(b"[")?;
            arrays.iter().enumerate().try_for_each(|(index, array)| write!(out, "{}{array}", comma(index)))?;
            out.write_all(b"]\n")
        })?,
        (Results::Weights(_), Some(_)) => anyhow::bail!("--results is for the results of a function"),
        (Results::Weights(weights), None) => {
            let number =
                |weight: f64| if options.circuit.shots.is_some() { json!(weight as u64) } else { json!(weight) };
            output::print(|out| {
                serde_json::Serializer::new(&mut *out)
                    .collect_map(weights.iter().map(|(bits, &weight)| (bits, number(weight))))?;
                out.write_all(b"\n")
            })?;
            terminal::draw(&weights);
        }
    }
    if options.time {
        eprintln!("{}", json!({"compile_s": session.compile_s, "run_s": session.run_s}));
    }
    Ok(())
}

fn run_module(session: &mut Session) -> Result<Results> {
    anyhow::ensure!(session.options.circuit.observable.is_none(), "--observable is for OpenQASM programs");
    let module = session.compiler.import(session.input.load(session.compiler)?)?;
    if circuit::suits(session, module) { circuit::run(session, module) } else { function::run(session, module) }
}
