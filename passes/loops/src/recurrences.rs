//! Runs ahead, in a loop of their own, the cheap recurrences that alone tie a loop's iterations together.
//!
//! ```text
//! for i { heavy(seed); seed = next(seed) }   =>   for i { seeds[i] = seed; seed = next(seed) }
//!                                                 for i { heavy(seeds[i]) }
//! ```
//!
//! The state of a random number generator is such a recurrence. The array takes memory for each iteration, so only an
//! outermost loop that writes to the tape anyway is changed.

use crate::access::{fresh_alias_class, is_on_tape};
use crate::buffers::flows;
use crate::emit::{Build, mark_scaffolding};
use crate::reductions::steps;
use crate::vectorize::{cost, outermost_loops};
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::ALIAS;
use qopt_ir::{Builder, Call, ForOp, Function, HashSet, Op, Value, ValueMap};

/// The recurrences may cost this share of the loop.
const GREATEST_SHARE: f64 = 0.1;

pub fn split_recurrences(function: Function) {
    for root in outermost_loops(*function) {
        let ops = root.body().descendants();
        let slots: Vec<usize> = (0..root.result_count()).filter(|&slot| steps(root, slot).is_none()).collect();
        let is_plain = root.step().constant_int() == Some(1) && root.counter().ty() == root.context().i64();
        if slots.is_empty()
            || !is_plain
            || crate::is_launch(*root)
            || !slots.iter().all(|&slot| qopt_analysis::is_machine_integer(root.result(slot)))
            || !slots.iter().all(|&slot| root.result(slot).ty().size().is_some_and(|size| size >= 4))
            || !ops.iter().any(|&op| op.is("llvm.store") && is_on_tape(op))
            || ops.iter().any(|op| op.is("ad.tape_alloc") || op.cast::<Call>().is_some())
        {
            continue;
        }
        let weight = |op: &Op| cost::of_op(*op) * cost::USUAL_TRIPS.powi(depth(*op, root));
        let Some(slice) = slice(root, &slots) else { continue };
        if slice.iter().map(weight).sum::<f64>() < GREATEST_SHARE * ops.iter().map(weight).sum::<f64>() {
            root.remark("a recurrence of this loop runs ahead on its own");
            run_ahead(root, &slots, &slice);
        }
    }
}

fn depth(op: Op, root: ForOp) -> i32 {
    op.ancestors().take_while(|around| *around != *root).filter(|around| around.is("scf.for")).count() as i32
}

/// The ops in the loop that the carried values at `slots` depend on, if they are pure and need no other such value.
fn slice(root: ForOp, slots: &[usize]) -> Option<HashSet<Op>> {
    let passed: Vec<(Value, Value)> = root.body().descendants().into_iter().flat_map(flows).collect();
    let (mut seen, mut ops) = (HashSet::default(), HashSet::default());
    let mut pending: Vec<Value> = slots.iter().map(|&slot| root.yielded()[slot]).collect();
    while let Some(value) = pending.pop() {
        if !value.is_defined_inside(*root) || !seen.insert(value) {
            continue;
        }
        let source = value.defining_op().or(value.block().parent())?;
        if source == *root {
            (value == root.counter() || slots.contains(&(value.position() - 1))).then_some(())?;
            continue;
        }
        pending.extend(passed.iter().filter(|flow| flow.1 == value).map(|flow| flow.0));
        for op in std::iter::once(source).chain(source.ancestors()).take_while(|op| *op != *root) {
            let controls = match op.name() {
                "scf.for" => 3,
                "scf.if" => 1,
                _ => (op.is_effect_free() && op.region_count() == 0).then(|| op.operand_count())?,
            };
            pending.extend(&op.operands()[..controls]);
            ops.insert(op);
        }
    }
    Some(ops)
}

fn run_ahead(root: ForOp, slots: &[usize], slice: &HashSet<Op>) {
    let (b, class) = (Builder::before(*root), fresh_alias_class(*root));
    let (mark, count) = (b.tape_mark(), b.trip_count(root));
    let arrays: Vec<Value> = slots.iter().map(|_| b.tape_alloc(b.muli(count, b.long(8)))).collect();
    let ahead: ForOp = b.clone_op(*root, &mut ValueMap::new()).cast().expect("it is a loop");
    for (original, copy) in root.body().descendants().into_iter().zip(ahead.body().descendants()).rev() {
        if !slice.contains(&original) && !copy.is_terminator() {
            let b = Builder::before(copy);
            copy.replace_with(&copy.result_types().into_iter().map(|ty| b.poison(ty)).collect::<Vec<_>>());
        }
    }
    ahead.find_all::<ForOp>().into_iter().for_each(mark_scaffolding);
    let element = |b: &Builder, of: ForOp, array| {
        let done = crate::pack::exact(b.subi(of.counter(), of.lower()));
        b.element_at(array, b.i64(), done)
    };
    for (&slot, array) in slots.iter().zip(arrays) {
        let (writer, reader) = (Builder::at_start(ahead.body()), Builder::at_start(root.body()));
        writer.store(ahead.carried()[slot], element(&writer, ahead, array)).set_attr(ALIAS, class);
        let state = reader.load(root.result(slot).ty(), element(&reader, root, array));
        state.defining_op().expect("it was loaded").set_attr(ALIAS, class);
        root.carried()[slot].replace_uses(state);
        root.body().terminator().set_operand(slot, root.carried()[slot]);
        root.result(slot).replace_uses(ahead.result(slot));
    }
    Builder::after(*root).tape_release(mark);
}
