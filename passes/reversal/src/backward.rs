//! Builds the backward sweep. It uses the forward sweep's values directly, even from inside that sweep's loops and
//! branches, until `residuals` has run.

use crate::memory::{self, Footprint, Local, Locals, Places, is_loop, never_returns, undisturbed_reads};
use crate::results::{Replay, sums_of};
use crate::roles::{Tag, involved_ops, structured_targets};
use crate::snapshots::Twin;
use crate::undo::UNDOES;
use crate::{Reversal, storage};
use indexmap::IndexMap;
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::{MAPPING, PARALLEL};
use qopt_ir::{Block, Builder, ForOp, HashSet, IfOp, Op, Result, Symbols, Type, Value, ValueMap, WhileOp};

/// The adjoints that are not zero, in a fixed order.
#[derive(Default)]
pub(crate) struct Adjoints(IndexMap<Value, Value>);

impl Adjoints {
    pub(crate) fn take(&mut self, value: Value) -> Option<Value> {
        self.0.swap_remove(&value)
    }

    pub(crate) fn take_or_zero(&mut self, b: &Builder, value: Value) -> Value {
        self.take(value).unwrap_or_else(|| b.zero(value.ty()))
    }

    fn values(&self) -> Vec<Value> {
        self.0.keys().copied().collect()
    }
}

/// A block of the forward sweep, and the block that undoes it.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) forward: Block,
    pub(crate) backward: Block,
}

/// The state of reversing one function or region.
pub(crate) struct Scope {
    pub(crate) block: Block,
    pub(crate) linear: HashSet<Value>,
    pub(crate) involved: HashSet<Op>,
    /// Reads that may be done again in the backward sweep.
    pub(crate) undisturbed: HashSet<Op>,
    /// Inner pairs come before the pairs around them.
    pub(crate) pairs: Vec<Pair>,
    /// Blocks that hold both sweeps, one after the other.
    pub(crate) whole: HashSet<Block>,
    /// The bodies of the loops that may be checkpointed.
    pub(crate) repeatable: HashSet<Block>,
    /// The loads that read a copy of their array for now.
    pub(crate) twins: Vec<Twin>,
    /// The last loop comes first.
    pub(crate) replays: Vec<Replay>,
    replay_depth: usize,
}

impl Scope {
    /// Adds to the adjoint of `value`, if it has one.
    pub(crate) fn add(&self, b: &Builder, adjoints: &mut Adjoints, value: Value, adjoint: Value) {
        if self.linear.contains(&value) {
            adjoints.0.entry(value).and_modify(|sum| *sum = b.add_tangents(*sum, adjoint)).or_insert(adjoint);
        }
    }

    pub(crate) fn lasts_until_backward(&mut self, block: Block) {
        self.whole.insert(block);
    }

    fn linear_slots(&self, slots: &[Value]) -> Vec<usize> {
        (0..slots.len()).filter(|&slot| self.linear.contains(&slots[slot])).collect()
    }

    /// Gives back, at the end of each backward block, the tape memory that it took for itself.
    pub(crate) fn release_backward_allocations(&self) {
        for Pair { backward, .. } in &self.pairs {
            let exists = backward.parent().is_some_and(|op| !op.is_erased());
            if exists && (self.whole.contains(backward) || backward.ops().iter().any(|op| op.is("ad.tape_alloc"))) {
                storage::release_at_end(*backward);
            }
        }
    }
}

impl Reversal<'_> {
    pub(crate) fn scope(&mut self, block: Block, inputs: &[Value], written_later: &Places) -> Result<Scope> {
        let linear = self.find_linear_values(block, inputs);
        Ok(Scope {
            block,
            involved: involved_ops(block, &linear),
            linear,
            undisturbed: undisturbed_reads(block, written_later, &mut self.footprints, self.symbols),
            pairs: vec![],
            whole: HashSet::default(),
            repeatable: HashSet::default(),
            twins: vec![],
            replays: vec![],
            replay_depth: 0,
        })
    }

    pub(crate) fn reverse_ops(
        &mut self,
        scope: &mut Scope,
        ops: &[Op],
        b: &Builder,
        adjoints: &mut Adjoints,
    ) -> Result<()> {
        for &op in ops.iter().rev() {
            if !scope.involved.contains(&op) {
                continue;
            }
            let b = &b.at(op.location());
            match (Tag::of(op), op.cast(), op.cast(), op.cast()) {
                (Some(Tag::Callee), ..) => self.reverse_call(scope, op, b, adjoints)?,
                (Some(tag), ..) => self.reverse_leaf(scope, op, tag, b, adjoints)?,
                (_, Some(op), _, _) => self.reverse_for(scope, op, b, adjoints)?,
                (_, _, Some(op), _) => self.reverse_if(scope, op, b, adjoints)?,
                (_, _, _, Some(op)) => self.reverse_while(scope, op, b, adjoints)?,
                _ => return Err(op.error(format!("cannot run the body of `{}` backwards", op.name()))),
            }
        }
        Ok(())
    }

    fn reverse_leaf(&mut self, scope: &Scope, op: Op, tag: Tag, b: &Builder, adjoints: &mut Adjoints) -> Result<()> {
        let incoming: Vec<_> = op.results().into_iter().map(|result| adjoints.take(result)).collect();
        let only_reads = || op.effects().is_some_and(|all| all.iter().all(|e| e.kind == qopt_ir::EffectKind::Read));
        if tag == Tag::Backward && !incoming.is_empty() && incoming.iter().all(Option::is_none) && only_reads() {
            return Ok(());
        }
        let linear: Vec<_> = op.operands().iter().map(|operand| scope.linear.contains(operand)).collect();
        // The client may copy the op.
        Tag::remove_from(op);
        let outgoing = match op.has_attr(UNDOES) {
            true => b.clone_with(op, &op.operands()).results().into_iter().map(Some).collect(),
            false => self.client.reverse(b, op, &incoming, &linear)?,
        };
        tag.put_on(op);
        for (operand, adjoint) in op.operands().into_iter().zip(outgoing) {
            adjoint.inspect(|&adjoint| scope.add(b, adjoints, operand, adjoint));
        }
        Ok(())
    }

    fn reverse_if(&mut self, scope: &mut Scope, op: IfOp, b: &Builder, adjoints: &mut Adjoints) -> Result<()> {
        let incoming: Vec<_> = op.results().into_iter().map(|result| adjoints.take(result)).collect();
        let back = b.empty_if(op.condition(), &[]);
        let mut arms = [Adjoints::default(), Adjoints::default()];
        for ((forward, backward), arm) in op.blocks().into_iter().zip(back.blocks()).zip(&mut arms) {
            let b = &Builder::at_end(backward);
            for (yielded, adjoint) in forward.terminator().operands().into_iter().zip(&incoming) {
                adjoint.inspect(|&adjoint| scope.add(b, arm, yielded, adjoint));
            }
            self.reverse_ops(scope, &forward.body_ops(), b, arm)?;
            scope.pairs.push(Pair { forward, backward });
        }

        // What is left in each arm belongs to values from outside.
        let outside: indexmap::IndexSet<Value> = arms.iter().flat_map(Adjoints::values).collect();
        for (block, arm) in back.blocks().into_iter().zip(&mut arms) {
            let b = Builder::at_end(block);
            b.scf_yield(&outside.iter().map(|&value| arm.take_or_zero(&b, value)).collect::<Vec<_>>());
        }
        let back = back.extend(&[], &outside.iter().map(|value| value.ty()).collect::<Vec<_>>());
        outside.into_iter().zip(back.results()).for_each(|(value, adjoint)| scope.add(b, adjoints, value, adjoint));
        Ok(())
    }

    fn reverse_for(&mut self, scope: &mut Scope, op: ForOp, b: &Builder, adjoints: &mut Adjoints) -> Result<()> {
        let (carried, slots) = (op.carried(), scope.linear_slots(&op.carried()));
        let inits: Vec<_> = slots.iter().map(|&slot| adjoints.take_or_zero(b, op.result(slot))).collect();
        let back = b.empty_for(op.lower(), op.upper(), op.step(), &inits);
        for name in ["unsignedCmp", MAPPING] {
            op.attr(name).inspect(|&value| back.set_attr(name, value));
        }
        let inner = &Builder::at_end(back.body());

        let replayed = self.should_replay(scope, op);
        if !replayed && self.may_run_again(scope, *op) {
            scope.repeatable.insert(op.body());
        }
        let sums = (replayed && op.block() == scope.block && !op.has_attr(MAPPING)).then(|| sums_of(op));
        let (ops, yielded) =
            if replayed { replay(scope, op, inner, self.symbols) } else { (op.body().body_ops(), op.yielded()) };
        scope.replays.extend(sums.map(|sums| Replay { op, back: back.body(), yielded: yielded.clone(), sums }));
        let mut local = Adjoints::default();
        slots
            .iter()
            .zip(back.carried())
            .for_each(|(&slot, adjoint)| scope.add(inner, &mut local, yielded[slot], adjoint));
        scope.replay_depth += usize::from(replayed);
        self.reverse_ops(scope, &ops, inner, &mut local)?;
        scope.replay_depth -= usize::from(replayed);
        scope.pairs.push(Pair { forward: op.body(), backward: back.body() });

        let next: Vec<_> = slots.iter().map(|&slot| local.take_or_zero(inner, carried[slot])).collect();
        if let Some(parallel) = op.attr(PARALLEL).filter(|_| next == back.carried()) {
            back.set_attr(PARALLEL, parallel);
        }
        let results = close_loop(b, back, next, local, adjoints);
        slots.iter().zip(results).for_each(|(&slot, adjoint)| scope.add(b, adjoints, op.operand(slot + 3), adjoint));
        Ok(())
    }

    /// The loop is a counted do-while, so its backward sweep is a `for`.
    fn reverse_while(&mut self, scope: &mut Scope, op: WhileOp, b: &Builder, adjoints: &mut Adjoints) -> Result<()> {
        let (arguments, forwarded, yielded) = (op.before().arguments(), op.forwarded(), op.yielded());
        let (entering, leaving) = (scope.linear_slots(&arguments), scope.linear_slots(&op.results()));
        let mut inits: Vec<_> = leaving.iter().map(|&slot| adjoints.take_or_zero(b, op.result(slot))).collect();
        inits.extend(entering.iter().map(|&slot| b.zero(arguments[slot].ty())));
        if self.may_run_again(scope, *op) {
            scope.repeatable.insert(op.before());
        }
        let count = op.result(op.result_count() - 1);
        let back = b.empty_for(b.int(b.i64(), 0), count, b.int(b.i64(), 1), &inits);
        let inner = &Builder::at_end(back.body());

        let mut local = Adjoints::default();
        for (&slot, adjoint) in leaving.iter().zip(back.carried()) {
            scope.add(inner, &mut local, forwarded[slot], adjoint);
        }
        self.reverse_ops(scope, &op.before().body_ops(), inner, &mut local)?;
        scope.pairs.push(Pair { forward: op.before(), backward: back.body() });

        // An iteration's arguments are the previous one's results, or else the loop's operands.
        let of_arguments: Vec<_> = entering.iter().map(|&slot| local.take_or_zero(inner, arguments[slot])).collect();
        let mut previous = Adjoints::default();
        for (&slot, &adjoint) in entering.iter().zip(&of_arguments) {
            scope.add(inner, &mut previous, yielded[slot], adjoint);
        }
        let of_results = leaving.iter().map(|&slot| previous.take_or_zero(inner, op.after().argument(slot)));
        let results = close_loop(b, back, of_results.chain(of_arguments).collect(), local, adjoints);
        for (&slot, &adjoint) in entering.iter().zip(&results[leaving.len()..]) {
            scope.add(b, adjoints, op.operand(slot), adjoint);
        }
        Ok(())
    }

    /// Whether each iteration is better run again, just before it is reversed, than recorded: the tape then holds one
    /// iteration at a time. An iteration that changes nothing but its own allocations can be.
    fn should_replay(&mut self, scope: &Scope, op: ForOp) -> bool {
        let ops = op.body().descendants();
        let locals = Locals::in_ops(&ops);
        let has_own_tape = |&op: &Op| (is_loop(op) && scope.involved.contains(&op)) || locals.get(op).is_some();
        // Replaying a loop that must also run for its results repeats work, which is worth it only once in a nest.
        ops.iter().any(has_own_tape)
            && !ops.iter().any(|op| op.results().iter().any(|value| value.ty().is_tensor()))
            && (scope.replay_depth == 0 || !op.results().iter().any(|&v| !scope.linear.contains(&v) && matters(v)))
            && ops.iter().all(|&op| {
                let Footprint { reads, lasting, .. } = self.footprints.of(op, &locals, self.symbols);
                let outlives = locals.get(op).is_none() && (op.is("ad.tape_alloc") || op.has_attr(memory::ALLOCATES));
                let is_repeatable = reads.is_empty() || (scope.undisturbed.contains(&op) && reads_lasting(scope, op));
                let is_exit = Tag::of(op).is_none() && never_returns(op, self.symbols);
                is_exit || !lasting && !outlives && Tag::of(op) != Some(Tag::Both) && is_repeatable
            })
    }
}

/// False for a load from a local allocation that is gone when the backward sweep runs.
pub(crate) fn reads_lasting(scope: &Scope, op: Op) -> bool {
    short_lived_source(scope, op).is_none()
}

/// The allocation that a load or a copy reads, if it is local and would be gone when the backward sweep runs.
pub(crate) fn short_lived_source(scope: &Scope, load: Op) -> Option<Op> {
    let allocation =
        memory::base_pointer(memory::source_of(load).or(load.operands().first().copied())?).defining_op()?;
    let is_temporary = match allocation.name() {
        "llvm.alloca" => !(scope.whole.contains(&allocation.block()) && memory::has_fixed_size(allocation)),
        _ => allocation.has_attr(memory::ALLOCATES),
    };
    let is_ours = scope.block.ancestor_of(allocation).is_some();
    (is_temporary && is_ours && Local::of(allocation).is_some()).then_some(allocation)
}

/// Copies a loop's body to the start of its backward body. Returns the copies, and what they yield.
fn replay(scope: &mut Scope, op: ForOp, b: &Builder, symbols: &Symbols) -> (Vec<Op>, Vec<Value>) {
    let mut map = ValueMap::new();
    let yielded = b.clone_body(op.body(), &op.body().arguments(), &mut map);
    let copies = b.block().descendants();
    for (original, &copy) in op.body().body_ops().into_iter().flat_map(Op::walk).zip(&copies) {
        let defined = original.blocks().into_iter().flat_map(Block::arguments).chain(original.results());
        let linear: Vec<_> = defined.filter(|value| scope.linear.contains(value)).map(|v| map.apply(v)).collect();
        scope.linear.extend(linear);
        for facts in [&mut scope.involved, &mut scope.undisturbed] {
            if facts.contains(&original) {
                facts.insert(copy);
            }
        }
    }
    copies.into_iter().filter(|&op| never_returns(op, symbols) && !op.is_used()).for_each(Op::erase);
    scope.lasts_until_backward(b.block());
    for op in b.block().ops() {
        if Local::of(op).is_some() && !memory::has_fixed_size(op) {
            memory::move_to_tape(op);
        }
    }
    (b.block().ops(), yielded)
}

/// Whether anything but unused arithmetic depends on a value.
fn matters(value: Value) -> bool {
    let (mut seen, mut pending) = (HashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        for used in value.uses() {
            let is_arithmetic = || {
                let user = used.user;
                Tag::of(user).is_none() && user.region_count() == 0 && !user.is_terminator() && user.is_effect_free()
            };
            let Some(targets) = structured_targets(used).or_else(|| is_arithmetic().then(|| used.user.results()))
            else {
                return true;
            };
            pending.extend(targets.into_iter().filter(|&target| seen.insert(target)));
        }
    }
    false
}

/// Ends a backward loop that yields `next`. The adjoints left in `local` belong to values from outside, so the loop
/// sums them into `outer`. Returns the results that stand for `next`.
fn close_loop(b: &Builder, back: ForOp, mut next: Vec<Value>, local: Adjoints, outer: &mut Adjoints) -> Vec<Value> {
    let (own, inner, outside) = (next.len(), Builder::at_end(back.body()), local.values());
    let inits: Vec<_> = outside.iter().map(|&value| outer.take_or_zero(&Builder::before(*back), value)).collect();
    for (value, adjoint) in local.0 {
        next.push(inner.add_tangents(back.body().add_argument(value.ty(), b.location()), adjoint));
    }
    inner.scf_yield(&next);
    let mut results = back.extend(&inits, &Type::of_all(&inits)).results();
    outer.0.extend(outside.into_iter().zip(results.split_off(own)));
    results
}
