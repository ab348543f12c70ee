//! Lets a long loop keep only a part of its tape, and run the rest again from snapshots.
//!
//! ```text
//! for i in 0..n { F }      =>   while s = advance() { for i in s { F } }
//! for i in n..0 { B }           while start > 0 { s = retreat(); for i in s.rev() { B } }
//! ```
//!
//! The runtime chooses the segments, and calls the forward loop again for one that it dropped. It drops none while the
//! tape fits its budget. Until [`outline_segments`] makes that function, the loop stands in a branch on the result of
//! `advance`, so that it is tuned with all that is known at its place.
//!
//! This applies to an outermost loop
//! whose iterations depend on each other, that changes nothing but memory, and whose state can be located.

use crate::Reversal;
use crate::backward::{Pair, Scope};
use crate::memory::{ALLOCATES, BACKWARD_ONLY, Locals, is_loop, never_returns};
use crate::outline::outline;
use crate::roles::Tag;
use crate::state::State;
use crate::storage::{Record, TapeArray, can_store};
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::PARALLEL;
use qopt_ir::{Builder, Call, ForOp, IntPredicate, Op, Symbols, Type, Value, ValueMap, WhileOp};

/// A loop of a fixed count up to this, with no loop inside, stores too little to matter.
const SHORT: i64 = 1 << 16;

const ADVANCE: &str = "qopt_checkpoint_advance";
/// The byte offsets of the fields of the runtime's `Segment`.
const START: i64 = 0;
const END: i64 = 8;
const RECORD: i64 = 16;
const CONTINUES: i64 = 24;

/// The forward loop, as a pattern for its segments.
struct Pattern {
    op: Op,
    arrays: Vec<TapeArray>,
    /// The number of iterations of a `for`.
    total: Option<Value>,
    /// The types of what the backward loop needs to find a segment's tape.
    handles: Record,
}

/// What one segment leaves.
struct Outcome {
    results: Vec<Value>,
    done: Value,
    continues: Value,
    record: Value,
}

impl Reversal<'_> {
    /// Asked before the loop is reversed, while its ops are still the client's.
    pub(crate) fn may_run_again(&mut self, scope: &Scope, op: Op) -> bool {
        let ops = op.walk();
        let locals = Locals::in_ops(&ops);
        let is_outermost = !op.ancestors().take_while(|&op| Some(op) != scope.block.parent()).any(is_loop);
        is_outermost
            && scope.whole.contains(&scope.block)
            && !op.has_attr(PARALLEL)
            && !op.has_attr(qopt_ad::attributes::MAPPING)
            && [op.captures(), op.results()].concat().iter().all(|value| can_store(op, value.ty()))
            && ops.iter().flat_map(|op| [op.operands(), op.results()].concat()).all(|value| !value.ty().is_tensor())
            && ops.iter().all(|&op| {
                let is_access =
                    ["llvm.store", "llvm.load", "llvm.intr.mem"].iter().any(|name| op.name().starts_with(name));
                let outlives = locals.get(op).is_none() && (op.is("ad.tape_alloc") || op.has_attr(ALLOCATES));
                let footprint = self.footprints.of(op, &locals, self.symbols);
                let is_plain = is_access || (!footprint.lasting && footprint.reads.is_empty());
                Tag::of(op) == Some(Tag::Backward) && !op.has_attr(crate::undo::UNDOES)
                    || never_returns(op, self.symbols)
                    || (is_plain && Tag::of(op).is_none() && !outlives && self.client.may_repeat(op))
            })
    }

    /// `is_recurrence` says whether the backward loop needs a value that the forward one carries.
    pub(crate) fn add_checkpoints(&mut self, scope: &Scope, pair: Pair, arrays: Vec<TapeArray>, is_recurrence: bool) {
        let (Some(op), Some(back)) = (pair.forward.parent(), pair.backward.parent().and_then(Op::cast::<ForOp>)) else {
            return;
        };
        let (counted, inside) = (op.cast::<ForOp>(), pair.forward.descendants());
        let is_nest = inside.iter().any(|&op| is_loop(op));
        let has_tape = match counted {
            Some(op) => {
                !arrays.is_empty()
                    && op.step().constant_int() == Some(1)
                    && op.lower().ty().width() == Some(64)
                    && !op.is_unsigned()
            }
            None => inside.iter().any(|op| op.is("ad.tape_alloc") && !op.has_attr(BACKWARD_ONLY)),
        };
        let is_short = counted
            .is_some_and(|op| op.upper().constant_int().is_some_and(|count| count <= if is_nest { 4 } else { SHORT }));
        let addresses: Vec<_> = arrays.iter().map(|array| array.address).collect();
        if !has_tape || is_short || !(is_nest || is_recurrence) {
            return;
        }
        let Some(state) = State::of(scope, op, *back, &addresses).filter(|state| is_recurrence || !state.is_empty())
        else {
            return;
        };
        op.remark("loop is checkpointed if its tape passes the budget");

        let b = &Builder::before(op);
        let spare = crate::thrift::spare_bytes(op, arrays.iter().map(|array| (array.address, array.stride)));
        let is_even = counted.is_some()
            && !inside
                .iter()
                .any(|op| op.is("ad.tape_alloc") && !op.has_attr(BACKWARD_ONLY) || op.has_attr(crate::USES_TAPE));

        let carried = self.record(&Type::of_all(&op.operands()[if counted.is_some() { 3 } else { 0 }..]));
        let carried_at = b.tape_alloc(b.int(b.i64(), carried.size()));
        let schedule = self.runtime(b, "begin", &[spare, b.int(b.i64(), is_even.into())], Some(b.ptr()))[0];
        let (parts, shadows) = state.locate(op, scope.block);
        for [memory, bytes] in parts.into_iter().chain([[carried_at, b.int(b.i64(), carried.size())]]) {
            self.runtime(b, "add_state", &[schedule, memory, bytes], None);
        }
        shadows.into_iter().for_each(|shadow| _ = self.runtime(b, "avoid", &[schedule, shadow], None));

        let handles = self.record(&vec![b.ptr(); arrays.len().max(1)]);
        let pattern = Pattern { op, arrays, total: counted.map(|op| b.trip_count(op)), handles };
        let (results, done) = self.forward_segments(&pattern, schedule, &carried, carried_at);
        self.backward_segments(&pattern, back, schedule, done);
        op.replace_with(&results);
        pattern.arrays.iter().filter_map(|array| array.address.defining_op()).for_each(Op::erase);
    }

    fn runtime(&mut self, b: &Builder, name: &str, arguments: &[Value], result: Option<Type>) -> Vec<Value> {
        b.call_runtime(self.symbols, &format!("qopt_checkpoint_{name}"), arguments, result).results()
    }

    /// Returns the loop's results and its number of iterations.
    fn forward_segments(
        &mut self,
        pattern: &Pattern,
        schedule: Value,
        carried: &Record,
        carried_at: Value,
    ) -> (Vec<Value>, Value) {
        let (op, b) = (pattern.op, &Builder::before(pattern.op));
        carried.write_at(b, carried_at, &op.operands().split_off(if pattern.total.is_some() { 3 } else { 0 }));
        let least_bytes = pattern.arrays.iter().fold(b.zero(b.i64()), |sum, array| b.addi(sum, array.stride));
        let total = pattern.total.unwrap_or_else(|| b.int(b.i64(), -1));
        let results = self.record(&op.result_types());
        let results_at = b.tape_alloc(b.int(b.i64(), results.size()));
        let segment = self.runtime(b, "advance", &[schedule, total, least_bytes, b.null(), b.null()], Some(b.ptr()))[0];
        b.if_then(b.compare_pointers(IntPredicate::Ne, segment, b.null()), |b| {
            let [start, end] = [START, END].map(|field| b.load(b.i64(), b.bytes_after(segment, field)));
            let outcome = pattern.run(b, &carried.read(b, carried_at), start, end);
            let next = match op.cast::<WhileOp>() {
                Some(op) => op.yielded().iter().map(|value| outcome.results[value.position()]).collect(),
                None => outcome.results.clone(),
            };
            carried.write_at(b, carried_at, &next);
            results.write_at(b, results_at, &outcome.results);
            let continues = b.cast_unsigned(outcome.continues, b.i64());
            for (field, value) in [(END, outcome.done), (RECORD, outcome.record), (CONTINUES, continues)] {
                b.store(value, b.bytes_after(segment, field));
            }
        });
        (results.read(b, results_at), self.runtime(b, "count", &[schedule], Some(b.i64()))[0])
    }

    fn backward_segments(&mut self, pattern: &Pattern, back: ForOp, schedule: Value, done: Value) {
        let (b, inits) = (&Builder::before(*back), [back.inits(), vec![done]].concat());
        let segments = b.empty_while(&inits, &Type::of_all(&inits));
        Builder::at_end(segments.after()).scf_yield(&segments.after().arguments());
        self.runtime(b, "end", &[schedule], None);
        back.results().iter().zip(segments.results()).for_each(|(old, new)| old.replace_uses(new));

        let (b, mut adjoints) = (&Builder::at_end(segments.before()), segments.before().arguments());
        let end = adjoints.pop().expect("the count is carried");
        let segment = self.runtime(b, "retreat", &[schedule, end], Some(b.ptr()))[0];
        let start = b.load(b.i64(), b.bytes_after(segment, START));
        let handles = pattern.handles.read(b, b.load(b.ptr(), b.bytes_after(segment, RECORD)));

        let bounds = match pattern.total {
            Some(total) => narrowed(b, back, b.subi(total, end), b.subi(total, start)),
            None => {
                // A `while` is read back along the chain of its records.
                *adjoints.last_mut().expect("the chain is carried") = handles[0];
                [back.lower(), b.subi(end, start), back.step()]
            }
        };
        b.insert(*back).set_operands(&[&bounds[..], &adjoints].concat());
        let mut map = ValueMap::new();
        pattern.arrays.iter().zip(handles).for_each(|(array, handle)| map.insert(array.address, handle));
        map.remap(*back);
        b.scf_condition(b.cmpi(IntPredicate::Ne, start, b.zero(b.i64())), &[back.results(), vec![start]].concat());
    }
}

/// Moves the forward loop of each checkpointed pair into a function of one segment, and calls that for each.
pub fn outline_segments(module: Op, symbols: &mut Symbols) {
    for advance in module.find_all::<Call>().into_iter().filter(|call| call.callee() == Some(ADVANCE)) {
        let (segment, tests) = (advance.result(0), advance.result(0).users().filter(|user| user.is("llvm.icmp")));
        let Some(branch) = tests.flat_map(|test| test.result(0).users()).find(|user| user.is("scf.if")) else {
            continue;
        };
        let next = branch.next().expect("a terminator follows");
        let callback = outline(branch, "segment", &[segment.ty()], symbols, |b, parameters| {
            branch.set_operand(0, b.boolean(true));
            segment.replace_uses_if(parameters[0], |using| branch.contains(using.user));
        });
        segment.users().for_each(Op::erase);
        let b = Builder::before(next);
        advance.set_operand(3, callback.function);
        advance.set_operand(4, callback.context);
        callback.definition.set_attr("no_inline", b.unit_attr());
        let segments = b.empty_while(&[], &[b.ptr()]);
        let b = Builder::at_end(segments.before());
        b.insert(*advance);
        b.scf_condition(b.compare_pointers(IntPredicate::Ne, segment, b.null()), &[segment]);
        let b = Builder::at_end(segments.after());
        b.call(callback.definition, &[callback.context, segments.after().argument(0)]);
        b.scf_yield(&[]);
    }
}

/// The bounds of a loop's iterations from number `start` up to `end`. The clamps change nothing, and tell later passes
/// that the counter stays in its old range.
fn narrowed(b: &Builder, op: ForOp, start: Value, end: Value) -> [Value; 3] {
    let counter = |iteration| b.addi(op.lower(), b.cast_signed(iteration, op.lower().ty()));
    [b.maxsi(counter(start), op.lower()), b.minsi(counter(end), op.upper()), op.step()]
}

impl Pattern {
    /// Builds a copy of the loop that runs from iteration `start` to at most `end`, with a tape of its own.
    fn run(&self, b: &Builder, state: &[Value], start: Value, end: Value) -> Outcome {
        let mut map = ValueMap::new();
        let mut handles = vec![];
        for array in &self.arrays {
            // The array keeps its indices, so it begins before its memory does.
            let memory = b.tape_alloc(b.muli(b.subi(end, start), array.stride));
            handles.push(b.element_at(memory, b.i8(), b.muli(b.subi(b.zero(b.i64()), start), array.stride)));
            map.insert(array.address, handles[handles.len() - 1]);
        }
        if let (Some(op), Some(total)) = (self.op.cast::<ForOp>(), self.total) {
            let bounds = narrowed(b, op, start, end);
            let copy = b.clone_op(*op, &mut map);
            copy.set_operands(&[&bounds, state].concat());
            let continues = b.cmpi(IntPredicate::Ne, end, total);
            return Outcome { results: copy.results(), done: end, continues, record: self.handles.write(b, &handles) };
        }

        // The last two values that a `while` carries are its count and its chain.
        let copy: WhileOp = b.clone_op(self.op, &mut map).cast().expect("the loop is a `for` or a `while`");
        copy.set_operands(state);
        let (exit, condition) = (copy.before().terminator(), copy.condition());
        let (inner, count) = (Builder::before(exit), exit.operand(exit.operand_count() - 2));
        exit.set_operand(0, inner.andi(condition, inner.cmpi(IntPredicate::Ne, count, end)));
        exit.append_operands(&[condition]);
        copy.after().add_argument(b.i1(), b.location());
        let mut results = copy.extend(&[], &[b.i1()]).results();
        let continues = results.pop().expect("it was just added");
        let [done, chain] = [2, 1].map(|back| results[results.len() - back]);
        Outcome { results, done, continues, record: self.handles.write(b, &[chain]) }
    }
}
