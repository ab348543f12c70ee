//! `qopt FILE --pass-pipeline=…`: `mlir-opt` with more inputs, passes and outputs.

use crate::cli::Shared;
use crate::input::{Input, Program};
use crate::output::{self, Format};
use crate::{Compiler, Flags, Report, Reported};
use anyhow::{Result, bail};
use qopt_ir::Registry;
use qopt_ir::tool::{OptTool, OptionKind};
use std::ffi::OsString;
use std::path::Path;

pub(crate) fn main(registry: &Registry, shared: &Shared, arguments: Vec<OsString>, overview: &str) -> Result<()> {
    let tool = shared.tool(registry)?;
    tool.declare_options();
    let (mut options, compiler_flags) = separate(&tool, arguments);
    // Worker threads would have too little stack for deeply nested input.
    for (name, default) in [("mlir-print-op-on-diagnostic", false), ("mlir-disable-threading", true)] {
        if !options.iter().any(|option| option.contains(name)) {
            options.push(format!("--{name}={default}"));
        }
    }
    if !tool.configure(&options, overview) {
        bail!(Reported);
    }
    let flags = Flags::parse(compiler_flags)?;
    let input = match flags.files().collect::<Vec<_>>()[..] {
        [] => Input::new(Path::new("-"), None)?,
        // Like `mlir-opt`, take MLIR under any name that says nothing else, such as that of a pipe or of lit's `%t`.
        [(path, None)] if path.extension().is_none_or(|extension| extension == "tmp") => {
            Input::new(path, Some("mlir"))?
        }
        [(path, language)] => Input::new(path, language)?,
        _ => bail!("more than one input file; `qopt build` takes several"),
    };
    let destination = flags.output.clone();
    let compiler = || Compiler::printing(tool.context(), flags.clone());
    let asks_for_list =
        options.iter().any(|option| option.ends_with("-show-dialects") || option.ends_with("-list-passes"));
    let source = match input.kind.language {
        _ if asks_for_list => Vec::new(),
        "mlir" => input.read_nested()?,
        _ => {
            let compiler = compiler()?;
            compiler.import(input.load(&compiler)?)?.to_bytecode()
        }
    };
    let format = shared.emit.unwrap_or(Format::Mlir);
    // As with `mlir-opt`, MLIR may be rewritten in place.
    if input.kind.language != "mlir" || !matches!(format, Format::Mlir | Format::Bytecode) {
        output::refuse_overwriting(&input.path, destination.as_deref())?;
    }
    if matches!(format, Format::Mlir | Format::Bytecode) && !shared.selection.is_empty() {
        bail!("--entry and --grad need --emit=stablehlo, llvm, asm or obj");
    }
    // Under the file's own name, a diagnostic would quote the bytecode as its line of source.
    let buffer =
        if input.kind.language == "mlir" { input.name().to_string() } else { format!("{} as MLIR", input.name()) };
    let (result, succeeded) = tool.run(&source, &buffer, format != Format::Mlir);
    if !succeeded {
        let is_test = options.iter().any(|option| {
            ["verify-diagnostics", "split-input-file", "reproducer"].iter().any(|word| option.contains(word))
        });
        if let Some(failure) = qopt_ir::Failure::take().filter(|_| !is_test) {
            crate::reproducer::report(&failure, tool.context(), &source, &input.name());
        }
        if destination.is_none() && format == Format::Mlir {
            output::write(None, &result)?;
        }
        bail!(Reported);
    }
    if matches!(format, Format::Mlir | Format::Bytecode) {
        return output::write(destination.as_deref(), &result);
    }
    let compiler = compiler()?;
    let module = compiler.context.parse_module(&result, &input.name()).report()?;
    shared.selection.apply(module, &input.name())?;
    output::write(destination.as_deref(), &format.render(&compiler, Program::Mlir(module))?)
}

/// Splits the arguments into MLIR's options and the rest, which are as a C compiler's.
fn separate(tool: &OptTool, arguments: Vec<OsString>) -> (Vec<String>, Vec<OsString>) {
    let (mut options, mut rest) = (Vec::new(), Vec::new());
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        let name = text.trim_start_matches('-').split('=').next().unwrap_or_default();
        let is_long = text.starts_with("--") && !["std", "sysroot", "target", "param"].contains(&name);
        if text == "--" {
            rest.push(argument);
            rest.extend(arguments.by_ref());
        } else if Flags::takes_value(&text) {
            rest.push(argument);
            rest.extend(arguments.next());
        } else if text.starts_with('-') && name != "o" && (is_long || tool.option(name).is_some()) {
            let value_follows = tool.option(name) == Some(OptionKind::NeedsValue) && !text.contains('=');
            options.push(text);
            options.extend(
                value_follows.then(|| arguments.next()).flatten().map(|value| value.to_string_lossy().into_owned()),
            );
        } else {
            rest.push(argument);
        }
    }
    (options, rest)
}
