//! Fuses neighbouring innermost loops that run equally often over the same elements, and fills memory without a loop.
//!
//! ```text
//! for i { a[i] = .. }  for i { .. a[i] .. }   =>   for i { a[i] = ..; .. a[i] .. }
//! ```
//!
//! Two accesses of which one writes must be apart, or touch the same element in the same iteration. Both loops must
//! look fit to be vectorised, so that neither holds the other back.

use crate::access::{Access, Facts};
use crate::emit::{Build, inherit_alias};
use crate::reductions::Reductions;
use crate::vectorize::cost::of_op;
use qopt_analysis::Poly;
use qopt_ir::{Builder, Call, ForOp, Function, HashSet, Op, Type, Value, ValueMap};

/// Beyond this cost of an iteration, fusing saves little and runs out of registers.
const LARGEST_BODY: f64 = 48.0;

pub fn fuse_loops(function: Function) {
    let mut facts = Facts::default();
    let mut loops = function.find_all::<ForOp>();
    loops.retain(|&root| is_simple(root));
    let mut previous: Option<ForOp> = None;
    for second in loops {
        let fused = previous.filter(|first| first.block() == second.block()).and_then(|f| fuse(f, second, &facts));
        if let Some(fused) = fused {
            fused.remark("loop fused with the next one");
            facts = Facts::default();
        }
        previous = fused.or(Some(second));
    }
    for root in function.find_all::<ForOp>().into_iter().rev().filter(|&root| is_simple(root)) {
        fill_without_loop(root, &facts);
    }
}

/// Takes two loops of one block that are [`is_simple`]. If it fuses them, the facts are stale.
pub fn fuse(first: ForOp, second: ForOp, facts: &Facts) -> Option<ForOp> {
    Fusion::of(first, second, facts).map(Fusion::apply)
}

pub fn is_simple(root: ForOp) -> bool {
    root.step().constant_int() == Some(1)
        && !root.is_unsigned()
        && root.counter().ty() == root.context().i64()
        && !crate::is_launch(*root)
        && root.attrs().iter().all(|&(name, _)| name == "loop_annotation")
        && root.body().ops().iter().all(|op| op.region_count() == 0)
}

struct Fusion {
    first: ForOp,
    second: ForOp,
    /// The ops between the two that go before both. The others stay, and end up after both.
    hoisted: Vec<Op>,
}

impl Fusion {
    fn of(first: ForOp, second: ForOp, facts: &Facts) -> Option<Self> {
        let size: f64 = [first, second].iter().flat_map(|root| root.body().ops()).map(of_op).sum();
        (size <= LARGEST_BODY && Reductions::of(first).is_ok() && Reductions::of(second).is_ok()).then_some(())?;
        let (ours, theirs) = (facts.range(first), facts.range(second));
        (&ours.1 - &ours.0 == &theirs.1 - &theirs.0).then_some(())?;
        let (earlier, mut later) = (plain_accesses(*first, facts)?, plain_accesses(*second, facts)?);
        let hoisted = hoistable(first, second, [&earlier, &later], facts)?;

        let (counter, shifted) = (facts.counter(first), Poly::from(facts.counter(first)) + &theirs.0 - &ours.0);
        for access in &mut later {
            // Any other offset keeps speaking of the second loop, so it coincides with nothing in the first.
            let line = access.offset.linear_in(facts.counter(second));
            if let Some((slope, rest)) = line.filter(|line| facts.is_invariant(&line.1, *second)) {
                access.offset = slope.times(&shifted)? + rest;
            }
        }
        let steps_apart = |access: &Access| {
            let (slope, rest) = access.offset.linear_in(counter)?;
            let is_outside = |root: ForOp| !access.base.is_defined_inside(*root) && facts.is_invariant(&rest, *root);
            let is_fixed = is_outside(first) && is_outside(second);
            Some(is_fixed && slope.as_constant()?.abs() >= access.bytes.as_constant()?)
        };
        let coincide = |a: &Access, b: &Access| {
            (a.base, &a.offset, &a.bytes) == (b.base, &b.offset, &b.bytes) && steps_apart(a) == Some(true)
        };
        let all: Vec<&Access> = earlier.iter().chain(&later).collect();
        let is_shared = earlier.iter().any(|a| later.iter().any(|b| coincide(a, b)));
        let is_safe = || all.iter().all(|a| all.iter().all(|b| coincide(a, b) || facts.commute(a, b)));
        (is_shared && is_safe()).then_some(Self { first, second, hoisted })
    }

    fn apply(self) -> ForOp {
        let Self { first, second, hoisted } = self;
        hoisted.into_iter().for_each(|op| op.move_before(*first));
        let (end, b) = (first.body().terminator(), Builder::before_terminator(first.body()));
        let done = crate::pack::exact(b.subi(first.counter(), first.lower()));
        let counter = crate::pack::exact(b.addi(done, second.lower()));
        let types = Type::of_all(&second.inits());
        let carried = types.iter().map(|&ty| first.body().add_argument(ty, first.location()));
        let arguments: Vec<Value> = [counter].into_iter().chain(carried).collect();
        end.append_operands(&second.body().inline_before(end, &arguments));
        let own = first.result_count();
        let fused = first.extend(&second.inits(), &types);
        second.replace_with(&fused.results()[own..]);
        fused.cast().expect("a rebuilt op keeps its name")
    }
}

/// `None` if the op also takes or gives back memory.
fn plain_accesses(op: Op, facts: &Facts) -> Option<Vec<Access>> {
    let accesses = facts.accesses(op).ok()?;
    let is_plain = |op: &Op| op.dialect() == "scf" || op.is_effect_free() || accesses.iter().any(|a| a.op == *op);
    op.walk().iter().all(is_plain).then_some(accesses)
}

/// The ops between two loops that the second needs or cannot pass, if all of those can pass the first.
fn hoistable(first: ForOp, second: ForOp, [earlier, later]: [&[Access]; 2], facts: &Facts) -> Option<Vec<Op>> {
    let between: Vec<Op> =
        std::iter::successors(first.next(), |op| op.next()).take_while(|op| *op != *second).collect();
    let (mut needed, mut moving): (HashSet<Value>, _) = (second.captures().into_iter().collect(), later.to_vec());
    let pass = |ours: &[Access], theirs: &[Access]| ours.iter().all(|a| theirs.iter().all(|b| facts.commute(a, b)));
    let mut hoisted = vec![];
    for op in between.into_iter().rev() {
        let accesses = plain_accesses(op, facts).filter(|_| op.region_count() == 0)?;
        if op.results().iter().any(|result| needed.contains(result)) || !pass(&accesses, &moving) {
            pass(&accesses, earlier).then_some(())?;
            needed.extend(op.operands());
            moving.extend(accesses);
            hoisted.insert(0, op);
        }
    }
    first.results().iter().all(|result| !needed.contains(result)).then_some(hoisted)
}

/// Replaces a loop that only zeroes neighbouring elements, unless that could keep a loop around it from the vectoriser.
fn fill_without_loop(root: ForOp, facts: &Facts) -> Option<()> {
    let has_calls = |around: ForOp| !around.find_all::<Call>().is_empty();
    root.enclosing().is_none_or(has_calls).then_some(())?;
    let mut effects = root.body().body_ops().into_iter().filter(|op| !op.is_pure());
    let store = effects.next().filter(|op| op.is("llvm.store") && root.result_count() == 0)?;
    let is_zero = store.operand(0).constant_float().is_some_and(|value| value.to_bits() == 0);
    let access = (is_zero && effects.next().is_none()).then(|| facts.accesses(store).ok()?.pop())??;
    let ((slope, rest), (first, last)) = (access.offset.linear_in(facts.counter(root))?, facts.range(root));
    let lowest = [(&access.bytes, first), (&-&access.bytes, last)].into_iter().find(|end| *end.0 == slope)?.1;
    let start = Some(rest + slope.times(&lowest)?).filter(|start| facts.is_invariant(start, *root))?;
    (!access.base.is_defined_inside(*root)).then_some(())?;
    let (b, copies) = (Builder::before(*root), ValueMap::new());
    let bytes = b.muli(b.trip_count(root), facts.emit(&b, &access.bytes, &copies));
    // Without iterations, the address may be poison.
    let address = b.apply("llvm.freeze", &[facts.emit(&b, &start, &copies)]);
    inherit_alias(b.zero_bytes(b.offset_by(access.base, address), bytes), store);
    root.erase();
    Some(())
}
