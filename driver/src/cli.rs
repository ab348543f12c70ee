//! The command line.

use crate::library::Selection;
use crate::output::Format;
use crate::{Compiler, Flags, Reported, build, limits, opt, output, plugins, reference, run};
use anyhow::{Result, anyhow, bail};
use clap::{CommandFactory, Parser, ValueEnum};
use qopt_ir::Registry;
use qopt_ir::tool::OptTool;
use std::ffi::OsString;
use std::process::ExitCode;

/// A compiler that raises programs to structured loops, then differentiates or inverts them.
///
/// Without a command, qopt works as mlir-opt does, on MLIR, LLVM IR, C, C++, Rust or OpenQASM.
#[derive(Parser)]
#[command(name = "qopt", version, disable_help_subcommand = true)]
#[command(
    override_usage = "qopt [FILE] [--pass-pipeline=PIPELINE] [-o OUT] [mlir-opt's options] [compiler flags]\n       qopt <COMMAND>"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Compile and link as cc does, resolving derivative markers and quantum kernels
    Build {
        /// Sources, objects, libraries and a C compiler's flags
        #[arg(value_name = "FILE or FLAG", required = true, allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Compile in memory, run, and print the results as JSON
    Run(Box<run::Options>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Print the reference of qopt's dialects and passes, as Markdown
    Reference,
}

/// qopt's own options, which may stand anywhere among those of `mlir-opt` or of a C compiler.
#[derive(clap::Args, Default)]
pub(crate) struct Shared {
    /// What to write
    #[arg(long, global = true, value_name = "FORMAT")]
    pub emit: Option<Format>,
    #[command(flatten)]
    pub selection: Selection,
    /// Say what each pass did to each loop, and why
    #[arg(long, global = true)]
    remarks: bool,
    /// Load passes from an MLIR plugin
    #[arg(long, global = true, value_name = "LIBRARY")]
    load_pass_plugin: Vec<String>,
    /// Load dialects from an MLIR plugin
    #[arg(long, global = true, value_name = "LIBRARY")]
    load_dialect_plugin: Vec<String>,
}

impl Shared {
    /// Takes these options out of a command line that clap cannot describe.
    fn extract(arguments: Vec<OsString>) -> Result<(Self, Vec<OsString>)> {
        let (mut shared, mut rest) = (Self::default(), Vec::<OsString>::new());
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            // `run` has options of the same names.
            let selects = rest.first().is_none_or(|command| command != "run");
            let text = argument.to_string_lossy().into_owned();
            let (name, joined) =
                text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value.to_owned())));
            let mut value = || {
                let next = || arguments.next().map(|value| value.to_string_lossy().into_owned());
                joined.clone().or_else(next).ok_or_else(|| anyhow!("`{name}` needs a value"))
            };
            match name {
                "--remarks" => shared.remarks = true,
                "--emit" => shared.emit = Some(parse_format(&value()?)?),
                "--entry" if selects => shared.selection.entry = Some(value()?),
                "--grad" if selects => {
                    let indices = value()?.split(',').map(str::parse).collect::<Result<_, _>>();
                    shared.selection.grad = indices.map_err(|_| anyhow!("`--grad` needs numbers, such as 0,1"))?;
                }
                "--load-pass-plugin" => shared.load_pass_plugin.push(value()?),
                "--load-dialect-plugin" => shared.load_dialect_plugin.push(value()?),
                "--" => rest.extend(std::iter::once(argument).chain(arguments.by_ref())),
                _ => rest.push(argument),
            }
        }
        qopt_ir::set_remarks_enabled(shared.remarks);
        Ok((shared, rest))
    }

    /// `registry` and the plugins.
    pub(crate) fn tool(&self, registry: &Registry) -> Result<OptTool> {
        let tool = OptTool::new(registry);
        plugins::load(&tool, &self.load_dialect_plugin, &self.load_pass_plugin).map(|()| tool)
    }

    fn compiler(&self, registry: &Registry, flags: Flags) -> Result<Compiler> {
        Compiler::printing(self.tool(registry)?.context(), flags)
    }
}

fn parse_format(name: &str) -> Result<Format> {
    Format::from_str(name, false).map_err(|_| {
        let known = Format::value_variants().iter().filter_map(Format::to_possible_value);
        anyhow!(
            "cannot emit `{name}`: the formats are {}",
            known.map(|value| value.get_name().to_owned()).collect::<Vec<_>>().join(", ")
        )
    })
}

/// Runs the command line of this process with the passes that `registry` gives.
pub fn main(registry: fn() -> Registry) -> ExitCode {
    qopt_ir::tool::grow_heap_in_bulk();
    // Parsers and passes recurse over nested regions.
    let worker = std::thread::Builder::new().stack_size(limits::stack_bytes()).spawn(move || dispatch(&registry()));
    let outcome = worker.map_err(Into::into).and_then(|worker| worker.join().unwrap_or_else(|_| bail!(Reported)));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !error.chain().any(|cause| cause.is::<Reported>()) {
        let message = format!("{error:#}");
        eprintln!("{}{message}", if message.contains(": error: ") { "" } else { "qopt: error: " });
    }
    ExitCode::FAILURE
}

fn dispatch(registry: &Registry) -> Result<()> {
    qopt_native::remove_scratch_on_sudden_exit()?;
    // Some tools take a compiler or linker as one word: under the name `qopt-cc`, qopt is `qopt build`.
    let mut given = std::env::args_os();
    let is_cc = given.next().is_some_and(|name| name.as_encoded_bytes().ends_with(b"qopt-cc"));
    let (shared, arguments) = Shared::extract(is_cc.then(|| "build".into()).into_iter().chain(given).collect())?;
    let word = |index: usize| arguments.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    if word(0) == "build" && !["", "-h", "--help"].contains(&word(1)) {
        let flags = Flags::parse(arguments[1..].iter().cloned())?;
        return build::main(&shared.compiler(registry, flags)?, shared.emit, &shared.selection);
    }
    if Cli::command().find_subcommand(word(0)).is_none() && !["-V", "--version", "-h"].contains(&word(0)) {
        return opt::main(registry, &shared, arguments, &Cli::command().render_help().to_string());
    }
    match Cli::parse_from(std::iter::once("qopt".into()).chain(arguments)).command {
        Command::Build { arguments } => {
            build::main(&shared.compiler(registry, Flags::parse(arguments)?)?, shared.emit, &shared.selection)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "qopt", &mut script);
            output::write(None, &script)
        }
        Command::Man => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::command()).render(&mut page)?;
            for command in Cli::command().get_subcommands().filter(|command| command.get_arguments().count() > 1) {
                page.extend(format!(".SH \"QOPT {}\"\n", command.get_name().to_uppercase()).bytes());
                clap_mangen::Man::new(command.clone()).render_options_section(&mut page)?;
            }
            output::write(None, &page)
        }
        Command::Reference => output::write(None, reference::render(registry).as_bytes()),
        Command::Run(options) => run::main(&shared.compiler(registry, Flags::default())?, &options),
    }
}
