//! Splits a block's threads at their barriers, wherever those stand.
//!
//! The code between two barriers is a *segment*, and becomes one loop over the threads. A branch or loop around a
//! barrier moves outside those loops. If threads disagree about it, both sides run, or the loop runs until the last
//! thread is done, and each segment within tests whether its thread takes part:
//!
//! ```text
//! if c(t) { A; barrier; B }   =>   for t { if c(t) { A } }; for t { if c(t) { B } }
//! ```
//!
//! What is the same for all threads is computed once. A value that a later segment needs is recomputed if it is
//! integer arithmetic, and otherwise kept in an array with a slot for each thread.

use super::{Level, nest};
use crate::emit::{Build, aligned};
use crate::variation::Variation;
use qopt_ad::TapeBuilder;
use qopt_analysis::Analysis;
use qopt_ir::{Block, Builder, ForOp, HashMap, IfOp, IntPredicate, Op, Result, Type, Value, ValueMap, WhileOp};
use qopt_reversal::Local;
use qopt_simt::{MOST_THREADS, Threads};

/// A longer chain of ops is stored instead of recomputed.
const DEEPEST_RECOMPUTATION: u32 = 10;
/// A larger array could overflow the stack, and comes from the tape's arena.
const LARGEST_ON_STACK: i64 = 128 << 10;

/// Integer on the allocation of an array with a slot for each thread: the size of a slot.
pub const SLOT_BYTES: &str = "simt.slot_bytes";

pub fn waits(op: Op) -> bool {
    op.walk().iter().any(|op| op.is("simt.barrier"))
}

/// What does not vary here can be computed outside the loops over threads.
pub fn variation(threads: Threads) -> Variation {
    Variation::of(*threads, &threads.coordinates(), |op, so_far| {
        if op.region_count() > 0 && waits(op) {
            // With no thread in it, such a loop might never end.
            return (op.is("scf.while") || op.is("scf.for") && op.operand(2).constant().is_none())
                && so_far.is_masked(op);
        }
        let is_safe = op.is_pure() || op.is_effect_free() && !so_far.is_masked(op);
        !is_safe || op.region_count() > 0 && op.captures().into_iter().any(|value| so_far.varies(value))
    })
}

pub fn split(threads: Threads) -> Result<()> {
    let b = Builder::before(*threads);
    let values = threads.body().descendants().into_iter().flat_map(Op::results);
    let is_split = waits(*threads);
    if let Some(value) = values.filter(|_| is_split).find(|&value| !can_be_kept(value)) {
        let message = format!("in a thread that waits at a barrier, this {} needs a fixed size", value.ty());
        return Err(qopt_ir::Diagnostic::error(value.location(), message));
    }
    let is_known = |op: &Op| op.region_count() == 0 || matches!(op.name(), "scf.for" | "scf.if" | "scf.while");
    if let Some(op) = threads.body().descendants().into_iter().find(|op| !is_known(op) && waits(*op)) {
        return Err(op.error(format!("cannot split `{}` at the barrier in it", op.name())));
    }
    let mark = b.tape_mark();
    let mut lockstep = Lockstep {
        threads,
        variation: variation(threads),
        is_split,
        start: Builder::before(b.tape_release(mark)),
        uses_tape: false,
        depths: HashMap::default(),
        homes: HashMap::default(),
        slots: HashMap::default(),
    };
    lockstep.block(&b, threads.body(), &[], &[]);
    let release = lockstep.start.anchor().expect("it was built before the release");
    release.move_before(*threads);
    if !lockstep.uses_tape {
        Op::erase_all(&[release, mark.defining_op().expect("it was built")]);
    }
    threads.erase();
    Ok(())
}

fn can_be_kept(value: Value) -> bool {
    match value.defined_by("llvm.alloca") {
        Some(allocation) => fixed_bytes(allocation).is_some(),
        None => value.ty().size().is_some(),
    }
}

fn fixed_bytes(allocation: Op) -> Option<i64> {
    let bytes = crate::recognize::size_of(allocation.attr("elem_type"))? * allocation.operand(0).constant_int()?;
    let alignment = allocation.attr("alignment").and_then(|alignment| alignment.as_int()).unwrap_or(8);
    Some((bytes + alignment - 1) / alignment * alignment)
}

/// A thread takes part if this value has this truth.
type Guard = (Value, bool);

#[derive(Default)]
struct Segment {
    ops: Vec<Op>,
    /// At its end, each first value goes into the slot of the second.
    moves: Vec<(Value, Value)>,
}

/// One thread, as a segment's loop sees it.
struct Thread {
    copies: ValueMap,
    rank: Value,
}

struct Lockstep {
    threads: Threads,
    variation: Variation,
    is_split: bool,
    /// Where the block's arrays are made.
    start: Builder,
    uses_tape: bool,
    depths: HashMap<Value, u32>,
    /// The copy of each value in the segment that computed it, and the thread's rank there.
    homes: HashMap<Value, (Value, Value)>,
    /// The array of each value that is kept, or of each variable that several segments use.
    slots: HashMap<Value, Value>,
}

impl Lockstep {
    /// What `block` passes on goes to `receivers`. Returns those of the values that do not vary.
    fn block(&mut self, b: &Builder, block: Block, guards: &[Guard], receivers: &[Value]) -> Vec<Value> {
        // A barrier ends a segment only once another op follows, so moves can still join that segment.
        let (mut segment, mut is_closed) = (Segment::default(), false);
        for op in block.body_ops() {
            if op.is_erased() {
                continue;
            } else if op.is("simt.barrier") {
                is_closed = true;
            } else if self.is_split && waits(op) {
                self.around_barrier(&b.at(op.location()), op, std::mem::take(&mut segment), guards);
            } else if op.result_count() > 0 && op.results().iter().all(|&result| !self.variation.varies(result)) {
                b.insert(op);
            } else if self.is_split && op.is("ad.tape_mark") && waits(block.parent().expect("it is in a thread")) {
                // Threads take turns on one tape, so only the block can give any of it back.
                op.result(0).users().collect::<Vec<_>>().into_iter().for_each(Op::erase);
                self.uses_tape = true;
            } else if !self.is_made_on_demand(op) {
                if std::mem::take(&mut is_closed) {
                    self.run(b, std::mem::take(&mut segment), guards, None);
                }
                segment.ops.push(op);
            }
        }
        let passed = block.terminator().operands();
        let passed = &passed[passed.len() - receivers.len()..];
        let common = self.pass(&mut segment, passed, receivers);
        self.run(b, segment, guards, None);
        common
    }

    fn pass(&self, segment: &mut Segment, values: &[Value], receivers: &[Value]) -> Vec<Value> {
        let pairs = values.iter().copied().zip(receivers.iter().copied());
        let (own, common): (Vec<_>, Vec<_>) = pairs.partition(|&(_, receiver)| self.variation.varies(receiver));
        segment.moves.extend(own);
        common.into_iter().map(|(value, _)| value).collect()
    }

    fn common(&self, values: &[Value]) -> Vec<Value> {
        values.iter().copied().filter(|&value| !self.variation.varies(value)).collect()
    }

    fn adopt(&self, old: &[Value], new: &[Value]) {
        self.common(old).into_iter().zip(new).for_each(|(old, &new)| old.replace_uses(new));
    }

    /// Makes each of `values` another name for the one of `originals` in its place.
    fn share_slots(&mut self, values: &[Value], originals: &[Value]) {
        for (&value, &original) in values.iter().zip(originals) {
            if self.variation.varies(value) {
                let slots = self.slots_of(original);
                self.slots.insert(value, slots);
            }
        }
    }

    /// `before` is the segment that leads up to `op`.
    fn around_barrier(&mut self, b: &Builder, op: Op, mut before: Segment, guards: &[Guard]) {
        if let Some(op) = op.cast::<ForOp>() {
            let inits = self.pass(&mut before, &op.inits(), &op.carried());
            let longest = self.run(b, before, guards, self.variation.varies(op.upper()).then(|| op.upper()));
            self.counted_loop(b, op, &inits, longest, guards);
        } else if let Some(op) = op.cast::<WhileOp>() {
            self.open_loop(b, op, before, guards);
        } else {
            self.run(b, before, guards, None);
            self.branch(b, op.cast().expect("no other op was let hold a barrier"), guards);
        }
    }

    fn branch(&mut self, b: &Builder, op: IfOp, guards: &[Guard]) {
        if self.variation.varies(op.condition()) {
            for (side, truth) in op.blocks().into_iter().zip([true, false]) {
                self.block(b, side, &[guards, &[(op.condition(), truth)]].concat(), &op.results());
            }
            return;
        }
        op.ensure_else_block();
        let new = b.empty_if(op.condition(), &Type::of_all(&self.common(&op.results())));
        for (old, new) in op.blocks().into_iter().zip(new.blocks()) {
            let b = Builder::at_end(new).at(b.location());
            b.scf_yield(&self.block(&b, old, guards, &op.results()));
        }
        self.adopt(&op.results(), &new.results());
    }

    /// `longest` is the greatest of the threads' upper bounds, if they differ.
    fn counted_loop(&mut self, b: &Builder, op: ForOp, inits: &[Value], longest: Option<Value>, guards: &[Guard]) {
        self.share_slots(&op.results(), &op.carried());
        let longest = longest.map(|longest| with_limit_of(b, longest, op.upper()));
        let new = b.for_loop([op.lower(), longest.unwrap_or(op.upper()), op.step()], inits, |b, counter, carried| {
            op.counter().replace_uses(counter);
            self.adopt(&op.carried(), carried);
            let is_running = longest.map(|_| (Builder::before(*op).cmpi(IntPredicate::Slt, counter, op.upper()), true));
            // No segment computes this test, so each must, however long the chain behind it.
            self.depths.extend(is_running.map(|(test, _)| (test, 1)));
            self.block(b, op.body(), &[guards, is_running.as_slice()].concat(), &op.carried())
        });
        op.attr("unsignedCmp").inspect(|&unsigned| new.set_attr("unsignedCmp", unsigned));
        self.adopt(&op.results(), &new.results());
    }

    fn open_loop(&mut self, b: &Builder, op: WhileOp, mut before: Segment, guards: &[Guard]) {
        let (arguments, results) = (op.before().arguments(), op.results());
        let inits = self.pass(&mut before, &op.operands(), &arguments);
        self.share_slots(&op.after().arguments(), &results);
        // One more carried value says whether a thread is still in the loop.
        let is_running = (self.variation.splits(*op) || !guards.is_empty()).then(|| {
            let is_running = op.after().add_argument(b.i1(), b.location());
            before.moves.push((b.boolean(true), is_running));
            is_running
        });
        self.run(b, before, guards, None);
        let inside = [guards, is_running.map(|value| (value, true)).as_slice()].concat();

        let new = b.empty_while(&inits, &Type::of_all(&self.common(&results)));
        self.adopt(&arguments, &new.before().arguments());
        let b = &Builder::at_end(new.before()).at(b.location());
        let (forwarded, again) = match is_running {
            Some(is_running) => {
                let end = op.before().terminator();
                end.append_operands(&[op.condition()]);
                self.variation.insert(is_running);
                let forwarded = self.block(b, op.before(), &inside, &[&results[..], &[is_running]].concat());
                (forwarded, self.run(b, Segment::default(), guards, Some(is_running)).expect("it was asked for"))
            }
            None => (self.block(b, op.before(), &inside, &results), op.condition()),
        };
        b.scf_condition(again, &forwarded);
        self.adopt(&op.after().arguments(), &new.after().arguments());
        let b = &Builder::at_end(new.after()).at(b.location());
        b.scf_yield(&self.block(b, op.after(), &inside, &arguments));
        self.adopt(&results, &new.results());
    }

    /// Emits a segment's loop. Returns the greatest of what `measured` is at the threads' end, or zero.
    fn run(&mut self, b: &Builder, segment: Segment, guards: &[Guard], measured: Option<Value>) -> Option<Value> {
        if segment.ops.is_empty() && segment.moves.is_empty() && measured.is_none() {
            return None;
        }
        let b = &segment.ops.first().map_or(*b, |first| b.at(first.location()));
        let (sizes, coordinates) = (self.threads.sizes(), self.threads.coordinates());
        let is_single = sizes.map(|size| size.constant_int() == Some(1));
        let inits: Vec<Value> = measured.iter().map(|value| b.zero(value.ty())).collect();
        let loops = nest(b, Level::Threads, sizes, is_single, &inits, &mut |b, at, greatest| {
            let mut thread = Thread { copies: ValueMap::new(), rank: b.rank(at, sizes) };
            thread.copies.insert_all(&coordinates, &at);
            let own = self.guarded(b, &mut thread, &segment, guards, measured);
            greatest
                .iter()
                .zip(own)
                .map(|(&so_far, own)| if own.ty() == b.i1() { b.ori(so_far, own) } else { b.maxsi(so_far, own) })
                .collect()
        });
        loops.results().pop()
    }

    fn guarded(
        &mut self,
        b: &Builder,
        thread: &mut Thread,
        segment: &Segment,
        guards: &[Guard],
        measured: Option<Value>,
    ) -> Vec<Value> {
        if let Some((&(value, truth), rest)) = guards.split_first() {
            let (test, types) = (self.fetch(b, thread, value), Type::of_all(measured.as_slice()));
            let inside = |b: &Builder| self.guarded(b, thread, segment, rest, measured);
            let zeros = |b: &Builder| types.iter().map(|&ty| b.zero(ty)).collect();
            return b.if_else(if truth { test } else { b.not(test) }, &types, inside, zeros).results();
        }
        for &op in &segment.ops {
            for value in op.captures() {
                self.fetch(b, thread, value);
            }
            let copy = b.clone_op(op, &mut thread.copies);
            self.homes.extend(op.results().into_iter().zip(copy.results().into_iter().map(|copy| (copy, thread.rank))));
            if self.is_split && op.is("llvm.alloca") {
                // Its address may be kept anywhere.
                let address = self.move_to_array(op).expect("it has a home");
                thread.copies.insert(op.result(0), address);
            }
        }
        let moved: Vec<Value> = segment.moves.iter().map(|&(value, _)| self.fetch(b, thread, value)).collect();
        let own = measured.map(|value| self.fetch(b, thread, value));
        for (value, &(_, receiver)) in moved.into_iter().zip(&segment.moves) {
            b.store(value, b.element_at(self.slots_of(receiver), value.ty(), thread.rank));
        }
        own.into_iter().collect()
    }

    fn is_made_on_demand(&mut self, op: Op) -> bool {
        self.is_split
            && op.result_count() == 1
            && (op.is("llvm.alloca") && Local::of(op).is_some() || self.depth(op.result(0)) > 0)
    }

    /// The length of the chain of ops that recomputes a value. Zero if it is not recomputed.
    fn depth(&mut self, value: Value) -> u32 {
        if let Some(&known) = self.depths.get(&value) {
            return known;
        }
        let is_plain = |value: &Value| value.ty().is_integer() || value.ty().is_pointer();
        let is_arithmetic = |op: &Op| op.region_count() == 0 && op.is_pure() && op.operands().iter().all(is_plain);
        let op = value.defining_op().filter(|op| op.result_count() == 1 && is_plain(&value) && is_arithmetic(op));
        let depth = op.filter(|&op| self.threads.contains(op)).map_or(0, |op| {
            let depth = 1 + op.operands().into_iter().map(|operand| self.depth(operand)).max().unwrap_or(0);
            if depth <= DEEPEST_RECOMPUTATION || op.is("llvm.getelementptr") { depth } else { 0 }
        });
        self.depths.insert(value, depth);
        depth
    }

    /// The value as this thread has it in this segment.
    fn fetch(&mut self, b: &Builder, thread: &mut Thread, value: Value) -> Value {
        if thread.copies.get(value).is_some() || !value.is_defined_inside(*self.threads) {
            return thread.copies.apply(value);
        }
        let copy = match value.defining_op() {
            Some(op) if self.depth(value) > 0 => {
                let operands: Vec<Value> =
                    op.operands().into_iter().map(|operand| self.fetch(b, thread, operand)).collect();
                b.clone_with(op, &operands).result(0)
            }
            Some(op) if op.is("llvm.alloca") => {
                self.move_to_array(op);
                match self.slots.get(&value) {
                    Some(&array) => variable_in(b, array, op, thread.rank),
                    None => {
                        let own = b.clone_with(op, &op.operands()).result(0);
                        self.homes.insert(value, (own, thread.rank));
                        own
                    }
                }
            }
            _ => {
                let is_kept = self.slots.contains_key(&value) || self.homes.contains_key(&value);
                assert!(is_kept, "a value is needed that no segment has computed");
                let slots = self.slots_of(value);
                if let Some((copy, rank)) = self.homes.remove(&value) {
                    let home = Builder::after_definition(copy);
                    home.store(copy, home.element_at(slots, value.ty(), rank));
                }
                b.load(value.ty(), b.element_at(slots, value.ty(), thread.rank))
            }
        };
        thread.copies.insert(value, copy);
        copy
    }

    /// Gives a variable that one segment has made a place that outlasts it. Returns its address there.
    fn move_to_array(&mut self, allocation: Op) -> Option<Value> {
        let (copy, rank) = self.homes.remove(&allocation.result(0))?;
        let array = self.array(fixed_bytes(allocation).expect("sizes were checked"));
        self.slots.insert(allocation.result(0), array);
        let address = variable_in(&Builder::after_definition(copy), array, allocation, rank);
        copy.defining_op().expect("it is an allocation").replace_with(&[address]);
        Some(address)
    }

    fn slots_of(&mut self, value: Value) -> Value {
        if !self.slots.contains_key(&value) {
            let array = self.array(value.ty().size().expect("sizes were checked"));
            self.slots.insert(value, array);
        }
        self.slots[&value]
    }

    fn array(&mut self, each: i64) -> Value {
        let (b, bytes) = (&self.start, each * self.threads.count().unwrap_or(MOST_THREADS));
        if bytes <= LARGEST_ON_STACK {
            let array = aligned(b.alloca(b.i8().array(bytes as u32), b.long(1)));
            array.defining_op().inspect(|op| op.set_attr(SLOT_BYTES, b.i64_attr(each)));
            return array;
        }
        self.uses_tape = true;
        b.tape_alloc(b.muli(b.cast_unsigned(b.product(&self.threads.sizes()), b.i64()), b.long(each)))
    }
}

/// Says that the greatest of a `bound` is within the range of that, so that a test of the counter can become a loop's end.
fn with_limit_of(b: &Builder, greatest: Value, bound: Value) -> Value {
    let mut analysis = Analysis::new();
    let poly = analysis.signed(bound);
    let limit = i64::try_from(analysis.interval(&poly).high.max(0));
    limit.map_or(greatest, |limit| b.minsi(greatest, b.int(greatest.ty(), limit)))
}

fn variable_in(b: &Builder, array: Value, allocation: Op, rank: Value) -> Value {
    b.element_at(array, b.i8().array(fixed_bytes(allocation).expect("sizes were checked") as u32), rank)
}
