//! Runs structured code backwards.
//!
//! A client picks some ops, the *reversed* ones, and says what reversing one of them means: a transpose for autodiff,
//! an inverse for a gate. The engine turns a block that holds them into a *forward sweep*, which does all the rest in
//! the usual order, and a *backward sweep*, which does the reversed ops last to first, through any `scf.if`,
//! `scf.for`, `scf.while`, calls and recursion.
//!
//! ```text
//! for i in 0..n { a = f(a); R(a, i) }   =>   for i in 0..n { a = f(a); tape[i] = a }
//!                                            for i in (0..n).rev() { R'(tape[i], i) }
//! ```
//!
//! The results of reversed ops are *linear* values, and any op that uses one is reversed too. The backward sweep
//! carries an *adjoint* for each. Every other value that it needs is a *residual*: mirrored from a counter,
//! recomputed, or stored on the tape, as a minimum cut decides. What the forward sweep then computes for nothing is
//! removed, so a sum over a loop nest leaves no forward sweep and no tape.
//!
//! The steps: `roles` tags the ops, `backward` builds the sweep on the forward sweep's own values, `residuals` makes
//! those available, and `prune` clears up. `snapshots`, `repeats`, `thrift`, `undo` and `checkpoints` keep the tape small, and
//! `results` keeps the function's own results from costing a forward sweep.

mod backward;
mod calls;
mod checkpoints;
mod cut;
mod functions;
mod loops;
mod memory;
mod outline;
mod prune;
mod repeats;
mod residuals;
mod results;
mod roles;
mod snapshots;
mod stacks;
mod state;
mod storage;
mod thrift;
mod undo;

pub use calls::USES_TAPE;
pub use checkpoints::outline_segments;
pub use functions::{CallGraph, copy_function, inline_body};
pub use loops::{carry_through, copy_before, is_fixed};
pub use memory::{
    ALLOCATES, BACKWARD_ONLY, FREES, Local, ONLY_READS, PURE, allocated_bytes, base_pointer, is_structured,
    never_returns, remove_marks,
};
pub use outline::{Callback, VARIABLE, VECTORIZED, outline, take_in_cheap_values};
pub use prune::prune;
pub use roles::structured_targets;
pub use undo::MAY_BE_UNDONE;

use backward::{Adjoints, Scope};
use calls::Halves;
use memory::{Footprints, Places};
use qopt_ir::{Block, Builder, Function, HashMap, HashSet, Op, Result, Symbols, Type, Value};
use roles::Tag;

/// The sweeps in which an op takes part.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    /// It runs as it is, once, unless it uses a linear value, or holds or calls reversed ops.
    Forward,
    /// It is dropped from the forward sweep, and its results are linear.
    Backward,
    /// It runs as it is, with ordinary results, and has a counterpart in the backward sweep too.
    Both,
}

/// What reversal means for one kind of program.
pub trait Client {
    fn role(&self, op: Op) -> Role;

    /// Builds the counterpart of a reversed op, given the adjoints of its results, and returns the adjoints of the
    /// operands that are `linear`. `None` stands for zero. It may use any value that is not linear, as it is.
    fn reverse(
        &mut self,
        b: &Builder,
        op: Op,
        adjoints: &[Option<Value>],
        linear: &[bool],
    ) -> Result<Vec<Option<Value>>>;

    /// Whether an op of the forward sweep may run again, after memory was put back as it was before. A long loop of
    /// such ops can do without most of its tape.
    fn may_repeat(&self, _op: Op) -> bool {
        false
    }

    /// Whether both sweeps are sure to run where the runtime can read their tape.
    fn stays_on_host(&self) -> bool {
        true
    }

    /// How many of a function's last parameters, and of its last results, are linear.
    fn linear_signature(&self, _function: Function) -> (usize, usize) {
        (0, 0)
    }
}

/// One run of the engine. Callees are split once, however often they are called.
pub struct Reversal<'a> {
    client: &'a mut dyn Client,
    symbols: &'a mut Symbols,
    calls: CallGraph,
    footprints: Footprints,
    /// Our copy of each function that holds reversed ops. It becomes the forward half.
    copies: HashMap<Function, Function>,
    /// The linear parameters and results of each copy.
    signatures: HashMap<Function, (usize, usize)>,
    halves: HashMap<Function, Halves>,
    /// What may be written between a callee's two halves.
    written_between: Places,
    /// Tape arrays get the negative alias ids.
    last_alias_id: i32,
    /// The arrays of the loop that is being given its residuals.
    arrays: Vec<storage::TapeArray>,
}

/// A function whose two sweeps are functions of their own.
pub struct Split {
    /// Takes the parameters that are not linear. Returns the results that are not linear, and a record on the tape.
    pub forward: Function,
    /// Takes that record and the adjoints of the linear results. Returns the adjoints of the linear parameters.
    pub backward: Function,
}

impl<'a> Reversal<'a> {
    pub fn new(client: &'a mut dyn Client, symbols: &'a mut Symbols) -> Self {
        Self {
            client,
            symbols,
            calls: CallGraph::default(),
            footprints: Footprints::default(),
            copies: HashMap::default(),
            signatures: HashMap::default(),
            halves: HashMap::default(),
            written_between: Places::default(),
            last_alias_id: 0,
            arrays: vec![],
        }
    }

    /// Turns `block` into its forward sweep followed by its backward sweep.
    ///
    /// `inputs` are the linear values that come into the block. The terminator's last operands are the linear values
    /// that leave it, one for each of `seeds`, which are their adjoints. They are replaced by the adjoints of `inputs`.
    pub fn in_place(mut self, block: Block, inputs: &[Value], seeds: &[Value]) -> Result<()> {
        self.assign_roles(block)?;
        let stores = results::last_stores(block, |store| self.client.may_repeat(store));
        let waiting: Vec<Op> = stores.iter().flat_map(|store| store.walk()).filter(|op| !op.is_terminator()).collect();
        // While it has this tag, a store is no part of the forward sweep.
        waiting.iter().for_each(|&op| Tag::Backward.put_on(op));
        self.written_between = self.footprints.of_block(block, self.symbols).writes;
        let mut scope = self.scope(block, inputs, &Places::default())?;
        self.undo_stores(&mut scope);
        for op in waiting {
            Tag::remove_from(op);
            scope.involved.remove(&op);
        }
        let forward: HashSet<Op> = block.body_ops().into_iter().collect();
        scope.lasts_until_backward(block);
        let terminator = block.terminator();
        let b = Builder::before(terminator);
        let gradients = self.sweep(&mut scope, &b, inputs, seeds)?;
        terminator.append_operands(&gradients);
        let mut late = stores.into_iter().map(|store| b.insert(store)).collect();
        scope.replays.iter().for_each(|replay| results::sum_in_replay(replay, &scope.linear, &forward, &mut late));
        roles::drop_reversed_ops(block);
        self.resolve(&mut scope, &[], &mut None)?;
        storage::release_at_end(block);
        Ok(())
    }

    /// Makes two functions of `function`'s sweeps. Any memory may change between the two.
    pub fn split(mut self, function: Function) -> Result<Split> {
        let copy = self.adopt(function)?;
        self.written_between = Places::everywhere();
        let halves = self.split_function(copy, true)?;
        let backward = self.symbols.function(halves.backward).expect("the backward half was made");
        Ok(Split { forward: copy, backward })
    }

    /// Builds the backward sweep of the scope's block at `b`, takes the linear values off the block's terminator, and
    /// returns the adjoints of `inputs`.
    fn sweep(&mut self, scope: &mut Scope, b: &Builder, inputs: &[Value], seeds: &[Value]) -> Result<Vec<Value>> {
        let terminator = scope.block.terminator();
        let mut kept = terminator.operands();
        let outputs = kept.split_off(kept.len() - seeds.len());
        terminator.set_operands(&kept);
        let ops = scope.block.body_ops();
        let mut adjoints = Adjoints::default();
        outputs.iter().zip(seeds).for_each(|(&output, &seed)| scope.add(b, &mut adjoints, output, seed));
        self.reverse_ops(scope, &ops, b, &mut adjoints)?;
        Ok(inputs.iter().map(|&input| adjoints.take_or_zero(b, input)).collect())
    }
}

/// A call of a `func.func` that may not exist yet.
fn call_by_name(b: &Builder, name: &str, arguments: &[Value], results: &[Type]) -> Op {
    b.op("func.call").attr("callee", b.symbol_attr(name)).operands(arguments).results(results).build()
}
