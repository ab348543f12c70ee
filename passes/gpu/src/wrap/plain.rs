//! Finds the loops of plain code that can run on a GPU, and lends them their arrays.
//!
//! A nest qualifies if its iterations are provably independent apart from sums that may be reordered, and the bytes
//! that it touches are known before it starts. Arrays that may overlap are tested, and the host takes over if they do.

use crate::loops::Level;
use crate::staging;
use qopt_analysis::{Access, Analysis, Conditions, Formula, Loop, Poly};
use qopt_ir::{Builder, ForOp, IfOp, Op, Value, ValueMap};

pub fn mark_parallel_loops(scope: Op) {
    for op in scope.blocks().into_iter().flat_map(|block| block.ops()) {
        let is_taken = op.dialect() == "simt" || Level::of(op).is_some();
        if !is_taken && op.cast().and_then(|op| offload(op, &mut |b, _| b.boolean(true))).is_none() {
            mark_parallel_loops(op);
        }
    }
}

fn independence(op: ForOp, analysis: &mut Analysis) -> Option<Conditions> {
    let parallelism = analysis.parallelism(op.cast::<Loop>()?).ok()?;
    let is_free_sum = |value: &Value| value.defined_by("arith.addf").is_some_and(|sum| sum.has_fast_math("reassoc"));
    let are_sums_free = parallelism.reductions.len() == op.result_count() && op.yielded().iter().all(is_free_sum);
    are_sums_free.then_some(parallelism.conditions)
}

/// `is_wanted` emits a further test, from the first address that the nest uses in each array.
pub fn offload(root: ForOp, is_wanted: &mut dyn FnMut(&Builder, &[Value]) -> Value) -> Option<()> {
    let mut analysis = Analysis::new();
    let mut conditions = independence(root, &mut analysis)?;
    let accesses = analysis.accesses(*root).ok()?;
    let shared: Vec<&Access> = accesses
        .iter()
        .filter(|access| crate::atomics::allocation_of(access.base).is_none_or(|own| !own.is_defined_inside(*root)))
        .collect();
    let spans = shared.iter().map(|access| {
        let (offset, size) =
            access.bytes.as_ref().filter(|_| access.base.ty().is_pointer() && !access.base.is_defined_inside(*root))?;
        // A branch may keep an access within an array that its loop's bounds would leave.
        let is_certain = access.op.ancestors().take_while(|&op| op != *root).all(|op| op.is("scf.for"));
        analysis.span(offset, size, *root).filter(|_| is_certain)
    });
    let spans: Vec<(Poly, Poly)> = spans.collect::<Option<_>>().filter(|spans: &Vec<_>| !spans.is_empty())?;

    let mut nest = vec![root];
    while let [inner] =
        nest[nest.len() - 1].body().ops().into_iter().filter(|op| !op.is_effect_free()).collect::<Vec<_>>()[..]
    {
        let is_rectangular = inner.operands().iter().all(|bound| !bound.is_defined_inside(*root));
        let inner = inner.cast::<ForOp>().filter(|inner| is_rectangular && inner.result_count() == 0);
        let Some((inner, more)) = inner.and_then(|inner| Some((inner, independence(inner, &mut analysis)?))) else {
            break;
        };
        conditions.buffers.extend(more.buffers);
        if !more.rows.is_empty() {
            break;
        }
        nest.push(inner);
    }
    let mut tests = vec![analysis.run_time_test(&conditions, *root)?];
    // The spans of a loop that does not run mean nothing.
    for op in root.find_all::<Loop>() {
        let bounds = analysis.bounds(op)?;
        let runs = Formula::less(bounds.lower, bounds.upper);
        tests.extend(runs.polys().into_iter().all(|poly| analysis.is_invariant(poly, *root)).then(|| runs.clone()));
    }

    let b = Builder::before(*root);
    let is_safe = analysis.emit_formula(&b, &Formula::All(tests));
    let mut extents: Vec<(Value, [Value; 2])> = vec![];
    for (access, (start, end)) in shared.iter().zip(spans) {
        let [start, end] = [start, end].map(|offset| analysis.emit(&b, &offset));
        match extents.iter_mut().find(|extent| extent.0 == access.base) {
            Some((_, [low, high])) => (*low, *high) = (b.minsi(*low, start), b.maxsi(*high, end)),
            None => extents.push((access.base, [start, end])),
        }
    }
    let on_host = |b: &Builder| b.clone_op(*root, &mut ValueMap::new()).results();
    let starts: Vec<Value> = extents.iter().map(|&(base, [start, _])| b.element_at(base, b.i8(), start)).collect();
    let is_chosen = b.if_else(is_safe, &[b.i1()], |b| vec![is_wanted(b, &starts)], |b| vec![b.boolean(false)]);
    move_into(*root, b.if_else(is_chosen.result(0), &root.result_types(), |_| vec![], on_host));
    for (base, [start, end]) in extents {
        staging::rebase_within(*root, base, Builder::before(*root).apply("simt.borrow", &[base, start, end]));
    }
    nest.into_iter().for_each(|op| Level::Threads.mark(op));
    root.remark("loop sent to the GPU");
    Some(())
}

/// Makes `op` the first side of a branch, which takes its place.
pub fn move_into(op: Op, branch: IfOp) {
    op.results().into_iter().zip(branch.results()).for_each(|(old, new)| old.replace_uses(new));
    op.move_before(branch.then_block().terminator());
    branch.then_block().terminator().set_operands(&op.results());
}
