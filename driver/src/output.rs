//! Output formats, and files that appear whole or not at all.

use crate::input::Program;
use crate::{Compiler, Report};
use anyhow::{Context, Result, ensure};
use qopt_ir::llvm::FileKind;
use std::io::Write;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, Debug, clap::ValueEnum)]
pub enum Format {
    Mlir,
    Bytecode,
    Stablehlo,
    #[value(alias = "qasm3", alias = "openqasm", alias = "openqasm3")]
    Qasm,
    Qir,
    Ptx,
    Llvm,
    Asm,
    Obj,
}

impl Format {
    /// The program in this format. For LLVM IR and beyond it goes through the whole pipeline first.
    pub fn render(self, compiler: &Compiler, program: Program) -> Result<Vec<u8>> {
        let optimized = |program| {
            let module = compiler.resolve(program)?;
            compiler.optimize(&module).map(|()| module)
        };
        let compile =
            |module, kind| crate::compiler::timed("code generation", || compiler.target.compile(&module, kind));
        Ok(match self {
            Self::Mlir => compiler.import(program)?.to_string().into_bytes(),
            Self::Bytecode => compiler.import(program)?.to_bytecode(),
            Self::Stablehlo => {
                let module = compiler.import(program)?;
                crate::pipeline::export_stablehlo(module).report()?;
                module.to_string().into_bytes()
            }
            Self::Qasm => {
                let module = compiler.import(program)?;
                crate::pipeline::export_circuit(module).report()?;
                let entry = crate::entry::named(module, None, "the program")?;
                qopt_qasm::unroll(entry).report()?.to_string().into_bytes()
            }
            Self::Qir => {
                let module = compiler.import(program)?;
                crate::pipeline::export_circuit(module)
                    .and_then(|()| module.run_pipeline(qopt_qir::PREPARATION))
                    .report()?;
                qopt_qir::export(crate::entry::named(module, None, "the program")?).report()?.into_bytes()
            }
            Self::Ptx => {
                let variables =
                    compiler.resolve(program)?.variable(qopt_gpu::PTX_VARIABLE).map(|ptx| ptx.initializer()?.as_text());
                variables
                    .flatten()
                    .context("there is no PTX: the program needs a launch, and a GPU such as `-arch=sm_80`")?
                    .into_bytes()
            }
            Self::Llvm => optimized(program)?.to_string().into_bytes(),
            Self::Asm => compile(optimized(program)?, FileKind::Assembly)?,
            Self::Obj => compile(optimized(program)?, FileKind::Object)?,
        })
    }
}

/// Writes to `path`, or to standard output if there is none or it is `-`.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    match path.filter(|path| *path != "-") {
        Some(path) => replace(path, |draft| {
            std::fs::write(draft, bytes).with_context(|| format!("cannot write {}", path.display()))
        }),
        None => print(|out| out.write_all(bytes)),
    }
}

/// Has `text` write to standard output. A reader that has left is no failure.
pub fn print(text: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout());
    match text(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Has `make` create a draft beside `path`, which takes the place of `path` if `make` succeeds.
pub fn replace(path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    // A device or a pipe cannot be replaced.
    if path.metadata().is_ok_and(|existing| !existing.is_file() && !existing.is_dir()) {
        return make(path);
    }
    let failure = || format!("cannot write {}", path.display());
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let parent = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    let folder = qopt_native::Scratch::inside(parent).with_context(failure)?;
    let draft = folder.path().join(path.file_name().with_context(failure)?);
    make(&draft)?;
    std::fs::rename(draft, &path).with_context(failure)
}

pub fn refuse_overwriting(input: &Path, output: Option<&Path>) -> Result<()> {
    let is_same = |output: &Path| input.is_file() && input.canonicalize().ok() == output.canonicalize().ok();
    ensure!(!output.is_some_and(is_same), "{} is both an input and the output", input.display());
    Ok(())
}
