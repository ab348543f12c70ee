//! `qopt build`: what `cc` does, with markers resolved.

use crate::compiler::leave_unoptimized;
use crate::input::{self, Input, Program};
use crate::library::{self, Selection};
use crate::link::Link;
use crate::output::{self, Format};
use crate::{Compiler, Flags, objects};
use anyhow::{Result, bail};
use qopt_native::{Goal, Item};
use std::path::Path;

pub fn main(compiler: &Compiler, emit: Option<Format>, selection: &Selection) -> Result<()> {
    let flags = &compiler.flags;
    if flags.goal == Goal::PassThrough {
        let mut languages =
            flags.files().filter_map(|(path, language)| Some(Input::recognize(path, language)?.kind.language));
        let is_cpp = languages.next() == Some("c++") && languages.all(|language| language == "c++");
        return qopt_native::pass_through(flags, if is_cpp { flags.cpp_defaults() } else { &[] }, &input::headers());
    }
    if flags.files().next().is_none() {
        bail!("no input files");
    }
    flags.files().try_for_each(|(path, _)| output::refuse_overwriting(path, flags.output.as_deref()))?;
    match (emit, flags.goal) {
        (Some(format), _) => compile_each(compiler, format, None, selection),
        (None, Goal::Assembly) => compile_each(compiler, Format::Asm, Some("s"), selection),
        (None, Goal::Object) => compile_each(compiler, Format::Obj, Some("o"), selection),
        _ => link(compiler, selection),
    }
}

fn load(compiler: &Compiler, input: &Input, selection: &Selection) -> Result<Program> {
    let program = input.load(compiler)?;
    match program {
        Program::Mlir(module) => selection.apply(module, &input.name())?,
        _ if !selection.is_empty() => bail!("--entry and --grad apply to MLIR, not to {}", input.name()),
        Program::Source(ref module) if compiler.flags.is_unoptimized() => leave_unoptimized(module),
        _ => {}
    }
    Ok(program)
}

/// Without `-o`, writes to a file with `extension` in the working folder, or else to standard output.
fn compile_each(compiler: &Compiler, format: Format, extension: Option<&str>, selection: &Selection) -> Result<()> {
    let flags = &compiler.flags;
    if flags.output.is_some() && flags.files().count() > 1 {
        bail!("`-o` names one file, but there are several inputs to compile");
    }
    for (path, language) in flags.files() {
        let default =
            extension.map(|extension| Path::new(path.file_name().unwrap_or_default()).with_extension(extension));
        let (destination, wants_object) = (flags.output.clone().or(default), extension == Some("o"));
        if wants_object && objects::is_assembly(path, language) {
            let items = vec![Item::File(path.clone(), language.map(Into::into))];
            qopt_native::pass_through(&Flags { items, output: destination, ..flags.clone() }, &["-c"], &[])?;
            continue;
        }
        let bytes = match load(compiler, &Input::new(path, language)?, selection)? {
            Program::Source(module) | Program::Llvm(module) if wants_object => objects::compile(compiler, module)?,
            program => format.render(compiler, program)?,
        };
        output::write(destination.as_deref(), &bytes)?;
    }
    Ok(())
}

fn link(compiler: &Compiler, selection: &Selection) -> Result<()> {
    let (mut link, mut header) = (Link::new(compiler)?, String::new());
    for item in &compiler.flags.items {
        let source =
            if let Item::File(path, language) = item { Input::recognize(path, language.as_deref()) } else { None };
        match source.map(|input| load(compiler, &input, selection)).transpose()? {
            Some(Program::Source(module) | Program::Llvm(module)) => link.add_module(module)?,
            Some(Program::Mlir(module)) => {
                if compiler.flags.has("-shared") {
                    header.extend(library::header(module)?);
                } else {
                    crate::distribution::add_main(module);
                }
                link.add_module(compiler.resolve(Program::Mlir(module))?)?;
            }
            None => link.add_item(item)?,
        }
    }
    let destination = compiler.flags.output.as_deref().unwrap_or(Path::new("a.out"));
    link.finish(destination)?;
    if header.is_empty() { Ok(()) } else { output::write(Some(&destination.with_extension("h")), header.as_bytes()) }
}
