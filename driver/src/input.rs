//! The kinds of file that qopt reads.

use crate::{Compiler, Report, limits};
use anyhow::{Context, Result, bail, ensure};
use qopt_ir::{Op, llvm};
use qopt_native::Header;
use std::io::Read;
use std::path::{Path, PathBuf};

pub enum Program {
    Mlir(Op),
    /// A front end's IR, not yet optimised.
    Source(llvm::Module),
    /// IR that the user supplied.
    Llvm(llvm::Module),
}

pub struct Kind {
    /// As `-x` spells it.
    pub language: &'static str,
    pub extensions: &'static [&'static str],
    pub load: fn(&Compiler, &Input) -> Result<Program>,
}

#[rustfmt::skip]
pub const KINDS: &[Kind] = &[
    Kind { language: "mlir", extensions: &["mlir", "mlirbc"], load: load_mlir },
    Kind { language: "ir", extensions: &["ll", "bc"], load: load_llvm },
    Kind { language: "c", extensions: &["c", "i"], load: load_c },
    Kind { language: "c++", extensions: &["cpp", "cc", "cxx", "c++", "ii"], load: load_c },
    Kind { language: "cuda", extensions: &["cu"], load: load_cuda },
    Kind { language: "rust", extensions: &["rs"], load: load_rust },
    Kind { language: "qasm", extensions: &["qasm", "qasm2", "qasm3"], load: load_openqasm },
];

/// The headers that C and C++ programs may include without installing anything.
pub fn headers() -> Vec<Header> {
    [qopt_cuda::HEADERS, qopt_cudaq::HEADERS].concat()
}

/// A file, or standard input under the name `-`.
pub struct Input {
    pub path: PathBuf,
    pub kind: &'static Kind,
}

impl Input {
    /// `None` if the file is of no kind in [`KINDS`]. Standard input is MLIR unless `language` says otherwise.
    pub fn recognize(path: &Path, language: Option<&str>) -> Option<Self> {
        let extension = path.extension().unwrap_or_default();
        let kind = match language.or((path == "-").then_some("mlir")) {
            Some(language) => KINDS.iter().find(|kind| kind.language == language),
            None => KINDS.iter().find(|kind| kind.extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))),
        };
        Some(Self { path: path.to_owned(), kind: kind? })
    }

    pub fn new(path: &Path, language: Option<&str>) -> Result<Self> {
        Self::recognize(path, language).with_context(|| {
            let known: Vec<_> = KINDS.iter().map(|kind| format!(".{}", kind.extensions[0])).collect();
            format!(
                "{}: unknown kind of file; qopt reads {}, or what `-x LANGUAGE` names",
                path.display(),
                known.join(", ")
            )
        })
    }

    /// As diagnostics show it.
    pub fn name(&self) -> String {
        if self.path == Path::new("-") { "<stdin>".into() } else { self.path.display().to_string() }
    }

    /// The contents, without a byte-order mark.
    pub fn read(&self) -> Result<Vec<u8>> {
        let failure = || format!("cannot read {}", self.name());
        let too_large = || format!("{} is larger than the limit of {} MiB", self.name(), limits::FILE_BYTES >> 20);
        let source: Box<dyn Read> = if self.path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            let file = std::fs::File::open(&self.path).with_context(failure)?;
            ensure!(file.metadata()?.len() <= limits::FILE_BYTES, too_large());
            Box::new(file)
        };
        let mut bytes = Vec::new();
        source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).with_context(failure)?;
        ensure!(bytes.len() as u64 <= limits::FILE_BYTES, too_large());
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            bail!("{} is in UTF-16; save it as UTF-8", self.name());
        }
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(.."\u{feff}".len());
        }
        Ok(bytes)
    }

    pub fn openqasm(&self, compiler: &Compiler, options: qopt_qasm::Options) -> Result<qopt_qasm::Program> {
        Ok(qopt_qasm::import(
            compiler.context,
            Path::new(&self.name()),
            &String::from_utf8_lossy(&self.read()?),
            options,
        )?)
    }

    /// The contents of an MLIR or LLVM file, whose parsers do not bound their recursion.
    pub(crate) fn read_nested(&self) -> Result<Vec<u8>> {
        let bytes = self.read()?;
        limits::check_text(&bytes, &self.name()).map(|()| bytes)
    }

    pub fn load(&self, compiler: &Compiler) -> Result<Program> {
        if self.path != Path::new("-") {
            self.path.metadata().with_context(|| format!("cannot read {}", self.name()))?;
        }
        crate::compiler::timed("front end", || (self.kind.load)(compiler, self))
    }
}

fn load_mlir(compiler: &Compiler, input: &Input) -> Result<Program> {
    compiler.context.parse_module(&input.read_nested()?, &input.name()).report().map(Program::Mlir)
}

fn load_llvm(compiler: &Compiler, input: &Input) -> Result<Program> {
    let module = llvm::Module::parse(&input.read_nested()?, &input.name())?;
    compiler.target.adopt(&module);
    if qopt_qir::is_qir(&module) {
        let module = module.into_mlir(compiler.context).report()?;
        return qopt_qir::import(module).and_then(|()| module.verify()).report().map(|()| Program::Mlir(module));
    }
    Ok(Program::Llvm(module))
}

fn load_c(compiler: &Compiler, input: &Input) -> Result<Program> {
    let mut headers = headers();
    if input.kind.language == "c" {
        // The others need C++, and writing them out takes a tenth of a small build. This one says so.
        headers.retain(|&(name, _)| name == "cuda_runtime.h");
    }
    qopt_native::compile_c(&input.path, input.kind.language, &compiler.flags, &headers).map(Program::Source)
}

fn load_cuda(compiler: &Compiler, input: &Input) -> Result<Program> {
    qopt_cuda::compile(&input.path, &compiler.flags, &headers(), &compiler.target).map(Program::Source)
}

fn load_rust(compiler: &Compiler, input: &Input) -> Result<Program> {
    qopt_native::compile_rust(&input.path, &compiler.flags).map(Program::Source)
}

fn load_openqasm(compiler: &Compiler, input: &Input) -> Result<Program> {
    match input.openqasm(compiler, qopt_qasm::Options::default())? {
        qopt_qasm::Program::Module(module) => Ok(Program::Mlir(module)),
        qopt_qasm::Program::Flat(_) => unreachable!("the options do not allow a flat program"),
    }
}
