//! Embeds the runtime library in the driver.
//!
//! Cargo builds `qopt-runtime` as an archive beside its `rlib`, but tells only rustc where that is. A build script would
//! have to compile the whole runtime a second time, so a macro does the work.

use proc_macro::{Literal, TokenStream, TokenTree};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What compiled programs call. Everything else in the runtime is made local, so it clashes with nothing of theirs.
const EXPORTED: [&str; 2] = ["qopt_", "__quantum__"];

/// The bytes of the archive that built programs link. They are empty under `cargo check`, which builds none.
#[proc_macro]
pub fn runtime_archive(_: TokenStream) -> TokenStream {
    let Some(full) = dependency("qopt_runtime", "a") else { return "&[]".parse().unwrap() };
    let [tools, out] = ["QOPT_LLVM_BINDIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).unwrap()));
    // The library and its unit tests may be compiled at the same time.
    let out = out.join(if env::args().any(|argument| argument == "--test") { "test" } else { "library" });
    std::fs::create_dir_all(&out).unwrap();
    let [archive, lean_object, full_object] = ["runtime.a", "lean.o", "full.o"].map(|name| out.join(name));
    shrink(&tools, &compile_lean(&out), &lean_object, &["--weaken"]);
    shrink(&tools, &full, &full_object, &[]);
    // A linker takes the first member that defines a symbol, and the second only for what the first lacks.
    run(Command::new(tools.join("llvm-ar")).arg("rcs").args([&archive, &lean_object, &full_object]));
    // Not `include_bytes!`, since Cargo would take a file that is newer than this compile for a change.
    TokenTree::from(Literal::byte_string(&std::fs::read(archive).unwrap())).into()
}

/// A file that Cargo made of one of the driver's dependencies.
fn dependency(name: &str, extension: &str) -> Option<PathBuf> {
    let given = env::args().find_map(|argument| Some(PathBuf::from(argument.strip_prefix(name)?.strip_prefix('=')?)));
    given.map(|path| path.with_extension(extension)).filter(|path| path.exists())
}

/// Makes an archive of `qopt-lean-runtime`. Its modules belong to the whole runtime too, so a change rebuilds the driver.
fn compile_lean(out: &Path) -> PathBuf {
    let (source, archive) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../runtime/lean/src/lib.rs"), out.join("lean.a"));
    let libc = dependency("libc", "rlib").expect("the driver depends on libc");
    // The macro also runs in rustdoc, which lies beside it.
    let mut rustc = Command::new(env::current_exe().unwrap().with_file_name("rustc"));
    rustc.args(["--edition=2024", "--crate-type=staticlib", "--crate-name=qopt_lean_runtime", "-Copt-level=2"]);
    rustc.args(["-Cpanic=abort", "-Ccodegen-units=1", "--extern", &format!("libc={}", libc.display()), source]);
    run(rustc.arg("-o").arg(&archive));
    archive
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Links `full` into one object without dead code or debug information, and makes further `edits` with objcopy.
fn shrink(tools: &Path, full: &Path, object: &Path, edits: &[&str]) {
    let tool = |name: &str| Command::new(tools.join(name));
    let symbols =
        run(tool("llvm-nm").args(["--defined-only", "--extern-only", "--just-symbol-name", "--no-llvm-bc"]).arg(full));
    let exported: Vec<&str> =
        symbols.lines().filter(|name| EXPORTED.iter().any(|prefix| name.starts_with(prefix))).collect();
    let with = |flag: &str| exported.iter().map(|name| format!("{flag}={name}")).collect::<Vec<_>>();
    run(tool("ld.lld")
        .args(["-r", "--gc-sections", "--force-group-allocation"])
        .args(with("--undefined"))
        .arg(full)
        .arg("-o")
        .arg(object));
    run(tool("llvm-objcopy")
        .args(["--strip-debug", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
        .args(with("--keep-global-symbol"))
        .args(edits)
        .arg(object));
}
