//! Asks clang once how it links a plain program. Starting it for that takes as long as the link itself.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let clang = Path::new(&env::var("DEP_QOPT_IR_CPP_BINDIR").unwrap()).join("clang");
    let arguments = ["-###", "-fuse-ld=lld", "-Wl,INPUTS", "-o", "OUTPUT"];
    let answer = Command::new(clang).args(arguments).env_remove("LIBRARY_PATH").output().ok();
    let text = answer.filter(|answer| answer.status.success()).map(|answer| answer.stderr).unwrap_or_default();
    let line = String::from_utf8_lossy(&text).lines().last().unwrap_or_default().to_owned();
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("link-line.txt"), line).unwrap();
}
