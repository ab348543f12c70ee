//! Lets the binary find LLVM's libraries, and `qopt-embed` its tools.

use std::env;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", env::var("DEP_QOPT_IR_CPP_LIBDIR").unwrap());
    println!("cargo:rustc-env=QOPT_LLVM_BINDIR={}", env::var("DEP_QOPT_IR_CPP_BINDIR").unwrap());
}
