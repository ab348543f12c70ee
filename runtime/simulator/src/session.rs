//! The current thread's simulator, which compiled code reaches without a handle.
//!
//! Executions nest. Outside all of them there is an implicit one, which starts afresh whenever its
//! last qubit is released.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::{Backend, Outcomes, Precision, Result, Run, Settings, Simulator};

/// The process's settings, and the stream from which each execution takes its own seed.
static SHARED: Mutex<(Settings, Option<SmallRng>)> =
    Mutex::new((Settings { precision: Precision::Double, backend: Backend::Best, seed: None, progress: None }, None));

#[derive(Default)]
struct Session {
    implicit: Option<Simulator>,
    executions: Vec<Run>,
    outcomes: Outcomes,
}

thread_local! {
    static SESSION: RefCell<Session> = RefCell::default();
}

/// Sets how executions that begin from now on are simulated, on all threads.
pub fn configure(settings: Settings) {
    let stream = settings.seed.map(SmallRng::seed_from_u64);
    *SHARED.lock().unwrap_or_else(PoisonError::into_inner) = (settings, stream);
}

/// The configured settings, with a new seed drawn from the configured one.
pub fn settings() -> Settings {
    let (settings, stream) = &mut *SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    Settings { seed: stream.as_mut().map(|stream| stream.random()), ..*settings }
}

/// A seed that differs from one call to the next.
pub fn entropy() -> u64 {
    RandomState::new().hash_one(())
}

/// Calls `action` on the innermost execution. It must not call the functions of this module that
/// begin, end or reach an execution.
pub fn with_current<T>(action: impl FnOnce(&mut Simulator) -> T) -> T {
    SESSION.with_borrow_mut(|session| match session.executions.last_mut() {
        Some(run) => action(run.simulator()),
        None => action(session.implicit.get_or_insert_with(|| {
            let mut simulator = Simulator::new(settings());
            simulator.is_patient = false;
            simulator
        })),
    })
}

/// Frees the implicit execution's state if it has no qubits left.
pub(crate) fn tidy() {
    SESSION.with_borrow_mut(|session| session.implicit.take_if(|simulator| simulator.allocated() == 0));
}

/// Forgets this thread's executions, after the code that ran them has stopped.
pub fn abandon() {
    SESSION.take();
}

/// Begins an execution with no qubits, in which a measurement comes out at once, at random.
pub fn begin() {
    begin_run(Some(1));
    with_current(|simulator| simulator.is_patient = false);
}

/// Ends the innermost execution, if there is one, and hands it over.
pub fn end() -> Option<Simulator> {
    SESSION.with_borrow_mut(|session| session.executions.pop()).map(|run| run.into_parts().1)
}

/// Begins an execution that is to be repeated for as long as [`next_run`] says so.
pub fn begin_run(shots: Option<u64>) {
    SESSION.with_borrow_mut(|session| session.executions.push(Run::new(settings(), shots)));
}

/// [`Run::next_branch`] of the innermost execution. After the last branch that execution ends, and
/// [`take_outcomes`] has its result.
pub fn next_run() -> Result<bool> {
    SESSION.with_borrow_mut(|session| {
        let again = session.executions.last_mut().map_or(Ok(false), Run::next_branch);
        if again != Ok(true) {
            session.outcomes = session.executions.pop().map(|run| run.into_parts().0).unwrap_or_default();
        }
        again
    })
}

/// The result of this thread's last finished run.
pub fn take_outcomes() -> Outcomes {
    SESSION.with_borrow_mut(|session| std::mem::take(&mut session.outcomes))
}
