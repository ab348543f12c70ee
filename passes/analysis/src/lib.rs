//! What can be proved about a program's integers, addresses and loops.
//!
//! An [`Analysis`] reads each integer as a [`Poly`] over atoms, each pointer as an [`Address`] and each condition as
//! a [`Formula`]. It proves formulas from the loops and guards around a [`Place`], and emits polynomials as IR.
//!
//! ```text
//! let mut analysis = Analysis::new();
//! let Address { base, offset, .. } = analysis.address(load.operand(0));
//! let (stride, start) = offset.linear_in(analysis.atom_of(for_op.counter()))?;
//! if analysis.proves(load, &Formula::at_most(0, &stride)) { … }
//! ```
//!
//! It works on `scf` and on affine form. Results are cached, and stay true while the values that they name keep
//! their meaning; a new analysis costs nothing, so make one after moving or erasing ops.
//!
//! Two things are taken for granted: addresses lie below 2^62, and no loop completes 2^55 iterations.

mod access;
mod address;
mod alias;
mod atoms;
mod conditions;
mod dependence;
mod emit;
mod evaluate;
mod facts;
mod formula;
mod loops;
mod poly;
mod prover;
mod reductions;
mod solver;

pub use access::{Access, AccessKind, SCOPE_DECLARATION, is_ordered};
pub use address::{Address, offset_pointer};
pub use alias::{Object, underlying_object};
pub use atoms::AtomKind;
pub use conditions::Comparison;
pub use dependence::{Conditions, Moments, Obstacle, Parallelism};
pub use emit::floor_divide;
pub use evaluate::{as_choice, is_machine_integer};
pub use facts::{ITERATION_LIMIT, Place};
pub use formula::{Formula, Interval, Sign};
pub use loops::{Bounds, Loop};
pub use poly::{Atom, Poly, gcd};
pub use reductions::{Reduction, carried_reduction};

use qopt_ir::{Block, HashMap, Op, Value};
use std::rc::Rc;

#[derive(Default)]
pub struct Analysis {
    kinds: Vec<AtomKind>,
    atoms: HashMap<AtomKind, Atom>,
    intervals: HashMap<Atom, Interval>,
    definitions: HashMap<Atom, Rc<[Formula]>>,
    readings: HashMap<(Value, Sign), Poly>,
    pointers: HashMap<Value, Address>,
    conditions: HashMap<Value, Formula>,
    guards: HashMap<Block, Vec<Rc<facts::Fact>>>,
    escapes: HashMap<Value, bool>,
    scopes_span: HashMap<Op, bool>,
    /// How many definitions deep the evaluation is.
    depth: u32,
    /// The cases that proofs inside evaluations have used lately.
    effort: u32,
}

impl Analysis {
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `look` one definition deeper. Far from the query it gives up, which keeps a query's cost independent
    /// of the size of the function.
    fn deeper<T>(&mut self, look: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        const DEPTH_LIMIT: u32 = 32;
        if self.depth >= DEPTH_LIMIT {
            return None;
        }
        if self.depth == 0 {
            self.effort = self.effort.saturating_sub(prover::EFFORT_PER_QUERY);
        }
        self.depth += 1;
        let found = look(self);
        self.depth -= 1;
        found
    }
}
