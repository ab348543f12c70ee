//! qopt as a library: a [`Compiler`] reads inputs, runs the pipeline and yields LLVM IR, objects or callable code.
//!
//! To extend it, add a line to [`registry`] (dialects and passes), [`input::KINDS`] (file types) or
//! [`pipeline::STAGES`] (when passes run).

pub mod array;
pub mod build;
pub mod callable;
pub mod cli;
mod compiler;
pub mod distribution;
pub mod entry;
pub mod gradient;
pub mod input;
pub mod library;
pub mod limits;
mod link;
mod objects;
mod opt;
pub mod output;
pub mod pipeline;
mod plugins;
mod reference;
mod registry;
mod reproducer;
pub mod run;
mod runtime;

pub use compiler::{Compiler, Report};
pub use qopt_native::{Flags, Reported};
pub use registry::registry;
