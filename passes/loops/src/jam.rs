//! Register blocking: runs two iterations of the loop around a small vector loop at once, so that they share its
//! loads and stores (unroll and jam, Callahan, Carr and Kennedy, PLDI 1990).
//!
//! ```text
//! for i { for j { y[j] += a[i][j] * x[i] } }
//!     =>   for i by 2 { for j { y[j] += a[i][j] * x[i] + a[i + 1][j] * x[i + 1] } }   for the last i { .. }
//! ```
//!
//! The inner loop may start one later in each iteration, as over a triangle. `fuse` decides what is legal.

use crate::access::{Access, Facts};
use crate::emit::{Build, is_finished, lane_count};
use crate::pack::exact;
use crate::vectorize::cost::of_op;
use crate::{fuse, traffic};
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Op, ValueMap};

/// A larger inner loop has enough to compute for each access.
const LARGEST_BODY: f64 = 9.0;
/// What the outer loop may cost besides, since that is copied twice.
const LARGEST_REST: f64 = 32.0;

pub fn jam_loops(function: Function) {
    let facts = Facts::default();
    let loops = function.find_all::<ForOp>().into_iter();
    let nests: Vec<_> = loops.filter_map(|inner| Some((inner, worthwhile(inner, &facts)?))).collect();
    nests.into_iter().for_each(|(inner, is_triangle)| jam(inner, is_triangle));
}

/// If the loop around `inner` is worth jamming: whether `inner` gets shorter with each of its iterations.
fn worthwhile(inner: ForOp, facts: &Facts) -> Option<bool> {
    let outer = inner.parent()?.cast::<ForOp>().filter(|outer| is_finished(**outer) && outer.result_count() == 0)?;
    let (ops, counts) = (inner.body().body_ops(), |root: ForOp| root.step().constant_int() == Some(1));
    let is_small = ops.iter().copied().map(of_op).sum::<f64>() < LARGEST_BODY && inner.result_count() <= 1;
    let is_alone = outer.body().ops().iter().all(|&op| op == *inner || op.region_count() == 0);
    let is_light = outer.body().body_ops().into_iter().map(of_op).sum::<f64>() < LARGEST_REST;
    let sums_lanes = ops.iter().any(|op| op.is("vector.extract"));
    let is_plain = counts(outer) && !outer.is_unsigned() && outer.counter().ty() == outer.context().i64();
    (is_small && is_alone && is_light && !sums_lanes && is_plain && fuse::is_simple(inner)).then_some(())?;
    let value = |op: Op| op.results().first().copied().unwrap_or(op.operand(0));
    let is_shared = |access: &Access| {
        !access.op.name().contains("intr")
            && lane_count(value(access.op)) > 1
            && facts.values(&access.offset).iter().all(|&v| v == inner.counter() || !v.is_defined_inside(*outer))
    };
    facts.accesses(*inner).ok()?.iter().any(is_shared).then_some(())?;
    let (first, last) = facts.range(inner);
    let (growth, rest) = first.linear_in(facts.counter(outer))?;
    let is_fixed = facts.is_invariant(&last, *outer) && facts.is_invariant(&rest, *outer);
    growth.as_constant().filter(|growth| is_fixed && (0..=1).contains(growth)).map(|growth| growth == 1)
}

fn jam(inner: ForOp, is_triangle: bool) {
    let outer: ForOp = inner.enclosing().expect("the loop was checked");
    let b = Builder::before(*outer);
    let middle = b.addi(outer.lower(), b.andi(b.trip_count(outer), b.long(-2)));
    let pairs = b.for_loop([outer.lower(), middle, b.long(2)], &[], |b, counter, _| {
        for counter in [counter, exact(b.addi(counter, b.long(1)))] {
            b.clone_body(outer.body(), &[counter], &mut ValueMap::new());
        }
        vec![]
    });
    let [first, second] = pairs.find_all::<ForOp>()[1..] else { unreachable!("the body has one loop") };
    if is_triangle {
        peel(first);
    }
    let Some(fused) = fuse::fuse(first, second, &Facts::default()) else { return pairs.erase() };
    traffic::merge_in(fused.body(), &Facts::default());
    crate::emit::mark_finished(*pairs);
    outer.remark("two iterations of this loop share the accesses of its inner loop");
    let is_odd = b.cmpi(IntPredicate::Slt, middle, outer.upper());
    b.if_then(is_odd, |b| _ = b.clone_body(outer.body(), &[middle], &mut ValueMap::new()));
    outer.erase();
}

/// Runs the first iteration, if there is one, before the loop.
fn peel(root: ForOp) {
    let (b, inits) = (Builder::before(*root), root.inits());
    let first = |b: &Builder| b.clone_body(root.body(), &[&[root.lower()], &inits[..]].concat(), &mut ValueMap::new());
    let runs = b.cmpi(IntPredicate::Slt, root.lower(), root.upper());
    let next = b.if_else(runs, &root.result_types(), first, |_| inits.clone()).results();
    root.set_operands(&[&[exact(b.addi(root.lower(), b.long(1))), root.upper(), root.step()], &next[..]].concat());
}
