//! Makes the forward sweep's values available where the backward sweep uses them.
//!
//! Blocks are taken from the inside out. What one block stores or recomputes becomes, through the tape's address or
//! the recomputed ops' operands, something that the block around it has to provide.

use crate::backward::{Pair, Scope, short_lived_source};
use crate::cut::{self, Costs, IMPOSSIBLE, ops_to_recompute};
use crate::loops::Counting;
use crate::memory::{self, BACKWARD_ONLY, Footprints, Locals, base_pointer, is_loop, is_structured};
use crate::snapshots::{Snapshots, Twin};
use crate::thrift::{self, Site, Thrift, bytes_of};
use crate::{Reversal, prune, storage};
use qopt_ad::attributes::PARALLEL;
use qopt_ir::{Block, Builder, Diagnostic, ForOp, HashMap, HashSet, Op, Result, Symbols, Value, ValueMap};

impl Reversal<'_> {
    /// Resolves every pair of a scope whose reversed ops were dropped. If the scope is a function that is being split,
    /// its backward half has the values `free` anyway, and `record` is set to where the others are stored.
    pub(crate) fn resolve(&mut self, scope: &mut Scope, free: &[Value], record: &mut Option<Value>) -> Result<()> {
        prune::prune_with(scope.block, &mut self.footprints, self.symbols);
        let exists = |block: Block| block.parent().is_some_and(|op| !op.is_erased());
        for pair in scope.pairs.clone() {
            if exists(pair.forward) && exists(pair.backward) {
                restore_loads(scope, pair.forward);
                self.resolve_pair(scope, pair, free, record)?;
            }
        }
        restore_loads(scope, scope.block);
        prune::prune_with(scope.block, &mut self.footprints, self.symbols);
        scope.release_backward_allocations();
        Ok(())
    }

    fn resolve_pair(
        &mut self,
        scope: &mut Scope,
        pair: Pair,
        free: &[Value],
        record: &mut Option<Value>,
    ) -> Result<()> {
        let Pair { forward, backward } = pair;
        let owner = forward.parent().expect("the block exists");
        let counted = owner.cast::<ForOp>();
        self.arrays = counted.map_or(vec![], |op| storage::hoist_allocations(op, self.symbols));
        if let Some(branch) = owner.cast().filter(|_| backward.parent().is_some_and(|back| !owner.contains(back))) {
            storage::hoist_from_fixed_branch(branch, forward);
        }

        let users = backward.ops();
        let find_needs = || -> Vec<Vec<Value>> {
            users.iter().map(|op| op.captures().into_iter().filter(|v| v.block() == forward).collect()).collect()
        };
        let mut free: HashSet<Value> = free.iter().copied().collect();
        free.extend(counted.map(ForOp::counter));
        let mut needs = find_needs();
        let (mut recomputed, snapshots) = self.cut(scope, pair, &free, &needs, Aim::TimeWithCopies);
        let twins = snapshots.take(|load| recomputed.contains(&load), || self.fresh_alias_id());
        if !twins.is_empty() {
            for twin in &twins {
                twin.original.remark("the backward sweep reads this from a copy of the array");
                scope.undisturbed.insert(twin.copy);
            }
            scope.twins.extend(twins);
            needs = find_needs();
            recomputed = self.cut(scope, pair, &free, &needs, Aim::Time).0;
        }

        let Schedule { steps: schedule, stored, seen } = Schedule::of(forward, &free, needs, &recomputed);
        let mut scheduled = schedule.concat();
        report(owner, &stored)?;
        if counted.is_some_and(|op| op.carried().iter().any(|value| seen.contains(value))) {
            // Each thread would see its own part of a reduction.
            owner.remove_attr(PARALLEL);
            backward.parent().inspect(|op| op.remove_attr(PARALLEL));
        }

        let mut map = ValueMap::new();
        let mut counter = None;
        if let (Some(op), Some(back)) = (counted, backward.parent().and_then(Op::cast::<ForOp>)) {
            let mirrored = Counting::new(op).mirrored(&Builder::at_start(backward), back.counter());
            map.insert(op.counter(), mirrored);
            counter = Some(mirrored);
        }
        let start = Builder::before(users[0]);
        let nest = counted.and_then(|_| thrift::lasting_nest(scope, owner)).filter(|_| self.client.may_repeat(owner));
        if let Some((nest, counter)) = nest.zip(counter) {
            let thrift = self.thrift(scope, pair, &free, &stored);
            let site = Site { pair, nest, start: &start, counter };
            scheduled.extend(self.store_sparingly(scope, &site, &stored, thrift, &mut map));
        } else {
            map.insert_all(&stored, &self.store(pair, &start, counter, &stored, record));
        }
        for (user, ops) in users.into_iter().zip(schedule) {
            ops.iter().for_each(|&op| _ = Builder::before(user).clone_op(op, &mut map));
            map.remap(user);
        }
        // Memory that is read again must last.
        for read in scheduled.into_iter().flat_map(Op::walk).filter(|op| op.is("llvm.load")) {
            short_lived_source(scope, read).inspect(|&allocation| memory::move_to_tape(allocation));
        }
        if scope.repeatable.contains(&forward) && !stored.is_empty() | !self.arrays.is_empty() {
            let is_recurrence = forward.arguments().iter().any(|value| seen.contains(value));
            let arrays = std::mem::take(&mut self.arrays);
            self.add_checkpoints(scope, pair, arrays, is_recurrence);
        }
        Ok(())
    }

    /// A way to store fewer bytes than `stored`, even if no array were copied.
    fn thrift(&mut self, scope: &Scope, pair: Pair, free: &HashSet<Value>, stored: &[Value]) -> Option<Thrift> {
        let is_computed = |value: &Value| value.defining_op().is_some_and(|op| op.is_effect_free());
        (stored.iter().any(is_computed) && stored.iter().all(|value| value.ty().size().is_some())).then_some(())?;
        let needs = vec![stored.to_vec()];
        let recomputed = self.cut(scope, pair, free, &needs, Aim::Bytes).0;
        let Schedule { steps, stored: needed, seen } = Schedule::of(pair.forward, free, needs, &recomputed);
        let is_recurrence =
            pair.forward.arguments().iter().any(|value| seen.contains(value) && !stored.contains(value));
        let is_less = needed.iter().all(|value| value.ty().size().is_some()) && bytes_of(&needed) < bytes_of(stored);
        (is_less && !is_recurrence).then(|| Thrift { needed, ops: steps.concat() })
    }

    /// The ops to recompute, and the copies of arrays that were considered for the loads among them.
    fn cut(
        &mut self,
        scope: &Scope,
        pair: Pair,
        free: &HashSet<Value>,
        needs: &[Vec<Value>],
        aim: Aim,
    ) -> (HashSet<Op>, Snapshots) {
        let owner = pair.forward.parent().expect("the block exists");
        let repeats = |op: Op| is_loop(op) || (Some(op) == scope.block.parent() && !scope.whole.contains(&scope.block));
        let around = std::iter::once(owner).chain(owner.ancestors());
        let mut prices = Prices {
            scope,
            pair,
            free,
            instead_of: (aim == Aim::Bytes).then(|| needs.concat()),
            on_tape: around.take_while(|op| !scope.whole.iter().any(|b| b.parent() == Some(*op))).any(repeats),
            lasts: thrift::lasting_nest(scope, owner).is_some(),
            run_anyway: run_anyway(pair),
            may_copy: &|load| aim == Aim::TimeWithCopies && self.client.may_repeat(load),
            snapshots: Snapshots::default(),
            footprints: &mut self.footprints,
            symbols: self.symbols,
        };
        (ops_to_recompute(&needs.concat(), &mut prices), prices.snapshots)
    }
}

/// What a large tape spends to save a byte: a `double` is worth two elementary functions.
const WORK_PER_BYTE: u64 = 20;

/// What a cut spends least of.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    TimeWithCopies,
    Time,
    Bytes,
}

/// How the users in a backward block get the values of a forward block.
struct Schedule {
    /// The ops to recompute just before each user.
    steps: Vec<Vec<Op>>,
    stored: Vec<Value>,
    /// The values that are stored or recomputed.
    seen: HashSet<Value>,
}

impl Schedule {
    fn of(forward: Block, free: &HashSet<Value>, needs: Vec<Vec<Value>>, recomputed: &HashSet<Op>) -> Self {
        let order: HashMap<Op, usize> = forward.ops().into_iter().enumerate().map(|(i, op)| (op, i)).collect();
        let (mut seen, mut scheduled, mut stored) = (HashSet::default(), HashSet::default(), vec![]);
        let mut steps = vec![];
        for mut pending in needs {
            let mut ops = vec![];
            while let Some(value) = pending.pop() {
                if value.block() != forward || free.contains(&value) || !seen.insert(value) {
                    continue;
                }
                match value.defining_op().filter(|op| recomputed.contains(op)) {
                    Some(op) if scheduled.insert(op) => {
                        pending.extend(op.captures());
                        ops.push(op);
                    }
                    Some(_) => {}
                    None => stored.push(value),
                }
            }
            ops.sort_by_key(|op| order[op]);
            steps.push(ops);
        }
        Self { steps, stored, seen }
    }
}

/// Lets the forward sweep read the arrays themselves again, in the nests that lie within `block`.
fn restore_loads(scope: &mut Scope, block: Block) {
    let is_done = |twin: &mut Twin| twin.nest.parent().is_some_and(|nest| block.ancestor_of(nest).is_some());
    for twin in scope.twins.extract_if(.., is_done) {
        twin.copy.replace_with(&twin.original.results());
    }
}

/// What it costs to write a value to the tape and read it back.
pub(crate) fn cost_on_tape(bytes: u64) -> u64 {
    16 + 2 * bytes
}

/// Says what a loop stores, and refuses a value that cannot be stored.
fn report(owner: Op, stored: &[Value]) -> Result<()> {
    if let Some(value) = stored.iter().find(|value| !storage::can_store(owner, value.ty())) {
        let message =
            format!("the backward sweep needs this {}, which can neither be stored nor recomputed", value.ty());
        return Err(Diagnostic::error(value.location(), message));
    }
    if is_loop(owner) && qopt_ir::remarks_enabled() {
        let bytes: i64 = stored.iter().filter_map(|value| value.ty().size()).sum();
        let summary = match stored.len() {
            0 => "loop reversed with nothing stored".to_owned(),
            count => format!("loop stores {count} value(s), {bytes} bytes, in each iteration"),
        };
        let explain = |remark: Diagnostic, value: &Value| {
            let why = match value.defining_op().map(Op::name) {
                None => "it is carried from one iteration to the next",
                Some("llvm.load" | "memref.load") => "its memory may be overwritten",
                Some("ad.tape_alloc") => "it locates what an inner loop stored",
                Some(_) => "that is cheaper than recomputing it",
            };
            remark.note(value.location(), format!("this {} is stored because {why}", value.ty()))
        };
        stored.iter().fold(Diagnostic::remark(owner.location(), summary), explain).emit();
    }
    Ok(())
}

/// The ops of a forward block that run whatever the backward sweep does. Recomputing any other op only moves it.
fn run_anyway(Pair { forward, backward }: Pair) -> HashSet<Op> {
    let (mut running, mut used) = (HashSet::default(), HashSet::default());
    for op in forward.ops().into_iter().rev().filter(|&op| Some(op) != backward.parent()) {
        let has_effect = || op.effects().is_none_or(|all| all.iter().any(|e| e.kind != qopt_ir::EffectKind::Read));
        if op.is_terminator() || op.results().iter().any(|result| used.contains(result)) || has_effect() {
            running.insert(op);
            used.extend(op.captures());
        }
    }
    running
}

struct Prices<'a> {
    scope: &'a Scope,
    pair: Pair,
    free: &'a HashSet<Value>,
    /// If bytes count most: the values that would otherwise be stored, which win a tie.
    instead_of: Option<Vec<Value>>,
    /// False where a stored value only stays in a register.
    on_tape: bool,
    /// Whether the tape lasts beyond one iteration of a loop around the block.
    lasts: bool,
    run_anyway: HashSet<Op>,
    may_copy: &'a dyn Fn(Op) -> bool,
    snapshots: Snapshots,
    footprints: &'a mut Footprints,
    symbols: &'a Symbols,
}

impl Prices<'_> {
    fn of_running_again(&mut self, op: Op) -> u64 {
        if op.has_attr(BACKWARD_ONLY) {
            return 0;
        }
        let ops = if is_structured(op) { op.walk() } else { vec![op] };
        if !ops.iter().all(|&op| self.is_repeatable(op)) {
            IMPOSSIBLE
        } else if ops.iter().any(|&op| is_loop(op)) {
            IMPOSSIBLE / 64
        } else if self.run_anyway.contains(&op) {
            // The sine comes almost free with the cosine that is its slope. A short-lived tape is cheaper still.
            let is_with_cosine =
                op.is("math.sin") && self.lasts && op.operand(0).users().any(|user| user.is("math.cos"));
            if is_with_cosine { 8 } else { ops.into_iter().map(cut::work).sum() }
        } else {
            0
        }
    }

    fn is_repeatable(&mut self, op: Op) -> bool {
        if is_structured(op) || op.is_terminator() || op.is_effect_free() {
            return true;
        }
        let footprint = self.footprints.of(op, &Locals::in_ops(&[]), self.symbols);
        let is_plain_call = op.cast::<qopt_ir::Call>().is_some()
            && ![crate::calls::USES_TAPE, memory::ALLOCATES].iter().any(|name| op.has_attr(name));
        if footprint.lasting || !(is_plain_call || op.name().ends_with(".load")) {
            return false;
        }
        // Keeping a whole buffer is worth it only for an inner loop's many reads.
        let is_in_inner_loop = |allocation: Op| op.ancestors().take_while(|&op| !op.contains(allocation)).any(is_loop);
        let is_own = |allocation: Op| allocation.block() == self.pair.forward;
        let returns_memory = is_plain_call && op.results().iter().any(|v| v.ty().is_pointer() || v.ty().is_memref());
        !returns_memory
            && (footprint.reads.is_empty() || self.scope.undisturbed.contains(&op))
            && short_lived_source(self.scope, op).is_none_or(|memory| is_in_inner_loop(memory) && !is_own(memory))
    }
}

impl Costs for Prices<'_> {
    fn of_storing(&self, value: Value) -> Option<u64> {
        if value.block() != self.pair.forward || self.free.contains(&value) {
            return None;
        }
        let owner = self.pair.forward.parent().expect("the block exists");
        let is_backward_only = base_pointer(value).defining_op().is_some_and(|op| op.has_attr(BACKWARD_ONLY));
        Some(if is_backward_only || crate::stacks::is_extreme(value) || !storage::can_store(owner, value.ty()) {
            IMPOSSIBLE
        } else if let Some(stored) = &self.instead_of {
            let bytes = value.ty().size().unwrap_or(8) as u64;
            cost_on_tape(bytes).max(WORK_PER_BYTE * bytes) + u64::from(!stored.contains(&value))
        } else if self.on_tape {
            cost_on_tape(value.ty().element().size().unwrap_or(8) as u64) * cut::elements(value.ty())
        } else {
            3 * cut::elements(value.ty())
        })
    }

    fn of_recomputing(&mut self, op: Op) -> (u64, Option<(usize, u64)>) {
        let is_from_copy = self.instead_of.is_some() && self.scope.twins.iter().any(|twin| op.contains(twin.copy));
        let cost = if is_from_copy { IMPOSSIBLE } else { self.of_running_again(op) };
        let may_copy = cost == IMPOSSIBLE && op.is("llvm.load") && (self.may_copy)(op);
        match may_copy.then(|| self.snapshots.offer(self.scope, op)).flatten() {
            Some(copy) => (cut::work(op), Some(copy)),
            None => (cost, None),
        }
    }
}
