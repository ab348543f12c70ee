//! clang as a front end and as the linker's driver.

use crate::tools::{as_operand, llvm_tool, run};
use crate::{Flags, Item, Scratch};
use anyhow::{Context, Result};
use qopt_ir::llvm::Module;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const REMEDY: &str = "install clang 22 (Debian: clang-22; conda-forge: clangxx=22)";

/// A header that needs no installing: its name in `#include <…>`, and its text.
pub type Header = (&'static str, &'static str);

const SYSTEM_LIBRARIES: [&str; 3] = ["-lm", "-lpthread", "-ldl"];

const OWN_HEADER: Header = ("qopt.h", include_str!("../include/qopt.h"));

/// clang with the flags that decide what the source means. The headers last as long as the folder.
fn front_end(flags: &Flags, headers: &[Header]) -> Result<(Command, Scratch)> {
    let folder = Scratch::new()?;
    for (name, text) in headers.iter().chain([&OWN_HEADER]) {
        let path = folder.path().join(name);
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(path, text)?;
    }
    let mut clang = Command::new(llvm_tool("clang"));
    // At -O0 clang would leave out lifetimes, aliasing types and inline bodies, all of which derivatives need.
    clang.arg(if flags.level.as_deref() == Some("fast") { "-ffast-math" } else { "-fno-math-errno" });
    clang
        .args(["-O2", "-D__QOPT__", "-Qunused-arguments", "-fno-discard-value-names"])
        // The attributes of Enzyme's clang plugin, which clang alone would ignore.
        .arg(r#"-Denzyme_inactive=annotate("enzyme_inactive")"#)
        .arg(r#"-Denzyme_function_like(name)=annotate("enzyme_function_like=" name)"#)
        .arg(format!("-march={}", flags.cpu.as_deref().unwrap_or("native")));
    clang.arg("-idirafter").arg(folder.path());
    Ok((clang, folder))
}

/// The IR of a C or C++ file before any optimisation, with at least its line numbers. `language` is as for `-x`.
pub fn compile_c(source: &Path, language: &str, flags: &Flags, headers: &[Header]) -> Result<Module> {
    let (mut clang, own_headers) = front_end(flags, headers)?;
    let is_cpp = language.starts_with("c++") || language == "cuda";
    if language == "cuda" {
        // NVIDIA's headers of the same names may be installed.
        clang.arg("-I").arg(own_headers.path());
    }
    if is_cpp {
        clang.args(flags.cpp_defaults());
    }
    let for_other_language =
        |flag: &&OsString| flag.to_str().is_some_and(|flag| flag.starts_with("-std=") && flag.contains("++") != is_cpp);
    clang.args(flags.compile.iter().filter(|flag| !for_other_language(flag)));
    if !flags.debug {
        clang.arg("-gline-tables-only");
    }
    let dependency_file =
        (flags.has("-MD") || flags.has("-MMD")).then(|| name_dependency_file(&mut clang, source, flags));
    if flags.has("-shared") {
        clang.arg("-fPIC");
    }
    clang
        .args(["-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", "-o", "-", "-x", language])
        .arg(as_operand(source));
    let bitcode = run(&mut clang, REMEDY)?;
    if let Some(path) = dependency_file {
        forget_headers(&path, own_headers.path())?;
    }
    Ok(Module::parse(&bitcode, &source.to_string_lossy())?)
}

/// clang would name the file, and its target, after its own output.
fn name_dependency_file(clang: &mut Command, source: &Path, flags: &Flags) -> PathBuf {
    let object =
        flags.output.clone().unwrap_or_else(|| Path::new(source.file_name().unwrap_or_default()).with_extension("o"));
    let path = flags.value_of("-MF").map_or_else(|| object.with_extension("d"), PathBuf::from);
    clang.arg("-MF").arg(&path);
    if !flags.has_prefix("-MT") && !flags.has_prefix("-MQ") {
        clang.arg("-MQ").arg(object);
    }
    path
}

/// Takes the built-in headers out of a dependency file, since their folder is about to go.
fn forget_headers(dependency_file: &Path, folder: &Path) -> Result<()> {
    let (Ok(text), Some(name)) = (std::fs::read_to_string(dependency_file), folder.file_name()) else { return Ok(()) };
    let is_kept = |word: &&str| !word.contains(&*name.to_string_lossy());
    let lines = text.lines().map(|line| line.split(' ').filter(is_kept).collect::<Vec<_>>().join(" ") + "\n");
    Ok(std::fs::write(dependency_file, lines.collect::<String>())?)
}

fn add_items(clang: &mut Command, items: &[Item]) {
    for item in items {
        match item {
            Item::File(path, None) => clang.arg(as_operand(path)),
            Item::File(path, Some(language)) => clang.args(["-x", language]).arg(as_operand(path)).args(["-x", "none"]),
            Item::Flag(flag) => clang.arg(flag),
        };
    }
}

/// Has clang do all the work: preprocess, assemble, or answer a question. `extra` flags come last.
pub fn pass_through(flags: &Flags, extra: &[&str], headers: &[Header]) -> Result<()> {
    let (mut clang, _headers) = front_end(flags, headers)?;
    add_items(clang.args(&flags.compile).args(extra), &flags.items);
    if let Some(output) = &flags.output {
        clang.arg("-o").arg(as_operand(output));
    }
    Ok(std::io::stdout().write_all(&run(&mut clang, REMEDY)?)?)
}

/// Links `items` with libm, and with the C++ library if anything needs it.
pub fn link(items: &[Item], flags: &Flags, output: &Path) -> Result<()> {
    if let Some(mut linker) = plain_link(items, flags, output) {
        return run(&mut linker, REMEDY).map(drop).context("cannot link");
    }
    let mut clang = Command::new(llvm_tool("clang"));
    clang.arg("-Qunused-arguments").args(flags.compile.iter().filter(|flag| *flag == "-v"));
    if llvm_tool("ld.lld").exists() {
        clang.arg("-fuse-ld=lld");
    }
    if !flags.has("-r") {
        clang.arg("-Wl,--gc-sections");
    }
    add_items(&mut clang, items);
    if !["-r", "-nostdlib", "-nodefaultlibs"].iter().any(|flag| flags.has(flag)) {
        let library = if flags.has("-stdlib=libc++") { "-lc++" } else { "-lstdc++" };
        clang.args(["-Wl,--push-state,--as-needed", library]).args(SYSTEM_LIBRARIES).arg("-Wl,--pop-state");
    }
    if flags.has_prefix("-fopenmp") {
        clang.args([
            "-L",
            qopt_ir::tool::LLVM_LIBRARIES,
            "-Xlinker",
            "-rpath",
            "-Xlinker",
            qopt_ir::tool::LLVM_LIBRARIES,
        ]);
    }
    run(clang.arg("-o").arg(as_operand(output)), REMEDY).map(drop).context("cannot link")
}

/// The command that clang gave for a link without options when qopt was built, if the files that it names are still there.
fn plain_link(items: &[Item], flags: &Flags, output: &Path) -> Option<Command> {
    let object = |item: &Item| match item {
        Item::File(path, None) if path.extension().is_some_and(|end| end == "o" || end == "a") => {
            Some(as_operand(path))
        }
        _ => None,
    };
    let objects: Vec<PathBuf> = items.iter().map(object).collect::<Option<_>>()?;
    let words = shlex::split(include_str!(concat!(env!("OUT_DIR"), "/link-line.txt")))?;
    let is_current = words.iter().all(|word| !word.starts_with('/') || Path::new(word).exists());
    let has_libraries =
        |word: &String| word.strip_prefix("-L").is_some_and(|folder| Path::new(folder).join("libstdc++.so").exists());
    let is_plain = !flags.has("-v") && std::env::var_os("LIBRARY_PATH").is_none();
    let (program, words) = words.split_first().filter(|_| is_plain && is_current && words.iter().any(has_libraries))?;
    let mut linker = Command::new(program);
    for word in words {
        match word.as_str() {
            "OUTPUT" => linker.arg(as_operand(output)),
            "INPUTS" => {
                linker.arg("--gc-sections").args(&objects).args(["--push-state", "--as-needed", "-lstdc++"]);
                linker.args(SYSTEM_LIBRARIES).arg("--pop-state")
            }
            _ => linker.arg(word),
        };
    }
    Some(linker)
}
