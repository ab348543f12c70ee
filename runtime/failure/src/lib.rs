//! How compiled code stops when it cannot go on.
//!
//! An executable prints the reason and exits. A host that runs compiled code in its own process, such as Python, uses
//! [`catch`] and lives on. A function that compiled code calls, and that may [`stop`], must be `extern "C-unwind"`.

mod exhaustion;

pub use exhaustion::OnExhaustion;

use std::cell::Cell;
use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[derive(Debug)]
pub struct Failure {
    /// `file:line:column`
    pub place: Option<String>,
    pub reason: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: error: {}", self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

impl std::error::Error for Failure {}

thread_local! {
    static IS_CAUGHT: Cell<bool> = const { Cell::new(false) };
}

pub fn stop(place: Option<String>, reason: impl fmt::Display) -> ! {
    let failure = Failure { place, reason: reason.to_string() };
    if IS_CAUGHT.get() {
        resume_unwind(Box::new(failure));
    }
    // Nothing can be done about a closed standard error.
    let _ = writeln!(std::io::stderr(), "{}{failure}", if failure.place.is_some() { "" } else { "error: " });
    std::process::exit(1)
}

/// Runs `code` up to its end, or up to a [`stop`] on this thread.
pub fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Failure> {
    let was_caught = IS_CAUGHT.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(code));
    IS_CAUGHT.set(was_caught);
    outcome.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}
