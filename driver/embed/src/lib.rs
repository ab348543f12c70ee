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
    let rlib = env::args().find_map(|argument| argument.strip_prefix("qopt_runtime=").map(PathBuf::from));
    let Some(full) = rlib.map(|rlib| rlib.with_extension("a")).filter(|full| full.exists()) else {
        return "&[]".parse().unwrap();
    };
    let [tools, out] = ["QOPT_LLVM_BINDIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).unwrap()));
    // The library and its unit tests may be compiled at the same time.
    let archive = out.join(if env::args().any(|argument| argument == "--test") { "test.a" } else { "runtime.a" });
    shrink(&tools, &full, &archive);
    // Not `include_bytes!`, since Cargo would take a file that is newer than this compile for a change.
    TokenTree::from(Literal::byte_string(&std::fs::read(archive).unwrap())).into()
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Links `full` into one object without dead code or debug information, and archives that.
fn shrink(tools: &Path, full: &Path, archive: &Path) {
    let tool = |name: &str| Command::new(tools.join(name));
    let symbols =
        run(tool("llvm-nm").args(["--defined-only", "--extern-only", "--just-symbol-name", "--no-llvm-bc"]).arg(full));
    let exported: Vec<&str> =
        symbols.lines().filter(|name| EXPORTED.iter().any(|prefix| name.starts_with(prefix))).collect();
    let with = |flag: &str| exported.iter().map(|name| format!("{flag}={name}")).collect::<Vec<_>>();
    let object = archive.with_extension("o");
    run(tool("ld.lld")
        .args(["-r", "--gc-sections", "--force-group-allocation"])
        .args(with("--undefined"))
        .arg(full)
        .arg("-o")
        .arg(&object));
    run(tool("llvm-objcopy")
        .args(["--strip-debug", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
        .args(with("--keep-global-symbol"))
        .arg(&object));
    run(tool("llvm-ar").arg("rcs").arg(archive).arg(&object));
}
