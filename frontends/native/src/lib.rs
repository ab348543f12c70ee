//! C, C++ and Rust sources to unoptimised LLVM IR, and objects to programs, by running clang and rustc.
//!
//! Every file name and flag reaches a tool as one argument, never through a shell.

mod clang;
mod flags;
mod rustc;
mod scratch;
mod tools;

pub use clang::{Header, compile_c, link, pass_through};
pub use flags::{Flags, Goal, Item};
pub use rustc::{compile_rust, is_rust_runtime_symbol, rust_library};
pub use scratch::{Scratch, exit_at_once, remove_scratch_on_sudden_exit};
pub use tools::Reported;
