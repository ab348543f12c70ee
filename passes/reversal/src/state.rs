//! Finds the memory from which a loop can be run again: all that it writes, and all that it reads and that is
//! overwritten later.

use crate::backward::{Scope, short_lived_source};
use crate::loops::{copy_before, is_fixed};
use crate::memory::{allocated_bytes, base_pointer, has_fixed_size, is_structured};
use crate::prune::slot_partners;
use qopt_analysis::{Access, AccessKind, Analysis, Poly};
use qopt_ir::{Block, Builder, ForOp, HashSet, IntPredicate, Op, Value, ValueMap};

enum Extent {
    /// All of a stack or tape allocation.
    Allocation(Op),
    /// The bytes that one access covers from `start`, over the whole loop.
    Span { start: Value, access: Op, from: Poly, to: Poly },
}

pub(crate) struct State {
    extents: Vec<Extent>,
    /// The shadows from outside that the backward loop writes.
    shadows: Vec<Value>,
    analysis: Analysis,
}

/// The pointers that `pointer` may be, through branches and loop-carried values, and whether it is no offset from them.
fn origins(pointer: Value, top: Block) -> (Vec<Value>, bool) {
    let (mut found, mut is_exact) = (vec![], true);
    let (mut seen, mut pending) = (HashSet::default(), vec![pointer]);
    while let Some(value) = pending.pop() {
        let base = base_pointer(value);
        is_exact &= base == value;
        if !seen.insert(base) {
            continue;
        }
        match (slot_partners(base, top), base.defining_op().map(Op::name)) {
            (partners, _) if !partners.is_empty() => pending.extend(partners),
            (_, Some("arith.select")) => {
                pending.extend(base.defining_op().map_or(vec![], |op| op.operands().split_off(1)))
            }
            (_, Some("llvm.mlir.zero" | "llvm.mlir.undef" | "llvm.mlir.poison" | "ub.poison")) => {}
            _ => found.push(base),
        }
    }
    (found, is_exact)
}

fn is_allocation(value: Value) -> Option<Op> {
    value.defining_op().filter(|op| matches!(op.name(), "llvm.alloca" | "ad.tape_alloc"))
}

pub(crate) fn is_available_at(value: Value, op: Op) -> bool {
    value
        .block()
        .ancestor_of(op)
        .is_some_and(|user| value.defining_op().is_none_or(|definition| definition.is_before(user)))
}

impl State {
    /// `None` if some of it cannot be located before the loop. `arrays` are the loop's own part of the tape.
    pub(crate) fn of(scope: &Scope, forward: Op, backward: Op, arrays: &[Value]) -> Option<Self> {
        let mut state = Self { extents: vec![], shadows: vec![], analysis: Analysis::new() };
        let is_own = |origin: &Value| {
            arrays.contains(origin) || origin.is_defined_inside(forward) && is_allocation(*origin).is_some()
        };
        let mut allocations = HashSet::default();
        for op in forward.walk().into_iter().filter(|&op| !is_structured(op) && !op.is_effect_free()) {
            let is_lasting = |op: Op| {
                scope.undisturbed.contains(&op)
                    && short_lived_source(scope, op).is_none_or(|memory| forward.contains(memory))
            };
            if !op.name().starts_with("llvm.")
                || op.is("llvm.alloca")
                || op.is("llvm.call")
                || crate::snapshots::is_tape(op)
                || (op.is("llvm.load") && is_lasting(op))
            {
                continue;
            }
            for access in state.analysis.accesses(op).ok()? {
                let (origins, is_exact) = origins(access.base, scope.block);
                for origin in origins.into_iter().filter(|origin| !is_own(origin)) {
                    match is_allocation(origin) {
                        Some(op) if op.is("llvm.alloca") && !(op.block() == scope.block && has_fixed_size(op)) => {
                            return None;
                        }
                        Some(op) => state.extents.extend(allocations.insert(op).then_some(Extent::Allocation(op))),
                        None if is_exact
                            && is_available_at(origin, forward)
                            && !origin.defining_op().is_some_and(|op| op.name().ends_with("call")) =>
                        {
                            state.add_span(origin, &access, forward)?;
                        }
                        None => return None,
                    }
                }
            }
        }
        if state.extents.iter().any(|extent| matches!(extent, Extent::Span { .. })) {
            for op in backward.walk().into_iter().filter(|op| matches!(op.name(), "llvm.store" | "ad.accumulate")) {
                let outside =
                    origins(op.operand(1), scope.block).0.into_iter().filter(|&origin| is_allocation(origin).is_none());
                // A shadow pointer that was carried by the loop comes back from the tape, and the loop was given it.
                state.shadows.extend(outside.filter(|&origin| is_available_at(origin, forward)));
            }
        }
        Some(state)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.extents.is_empty()
    }

    /// The span must not reach beyond what the access touches, so no branch around it may depend on the iteration.
    fn add_span(&mut self, start: Value, access: &Access, within: Op) -> Option<()> {
        let mut branches = access.op.ancestors().take_while(|&op| op != within).filter(|op| op.is("scf.if"));
        let (offset, size) = access.bytes.as_ref().filter(|_| branches.all(|op| is_fixed(op.operand(0), within)))?;
        let exact = exact_span(&mut self.analysis, access, within);
        let (from, to) = exact.or_else(|| self.analysis.span(offset, size, within))?;
        // What is only read may be memory that cannot be written, unless something else writes it.
        let is_written = access.kind != AccessKind::Read;
        let is_covered = |extent: &Extent| matches!(extent, Extent::Span { start: other, .. } if *other == start);
        (is_written || self.extents.iter().any(is_covered) || is_written_through(start)).then_some(())?;
        self.extents.push(Extent::Span { start, access: access.op, from, to });
        Some(())
    }

    /// Builds, just before the loop, the start and length of each part. Returns them and the shadows to avoid.
    pub(crate) fn locate(mut self, forward: Op, top: Block) -> (Vec<[Value; 2]>, Vec<Value>) {
        let b = &Builder::before(forward);
        let locate = |extent: Extent| match extent {
            Extent::Allocation(op) => locate_allocation(b, op, top),
            Extent::Span { start, access, from, to } => {
                let (from, to) = (self.analysis.emit(b, &from), self.analysis.emit(b, &to));
                let length = runs(b, access, forward)
                    .fold(b.subi(to, from), |length, runs| b.select(runs, length, b.zero(b.i64())));
                [b.element_at(start, b.i8(), from), length]
            }
        };
        (self.extents.into_iter().map(locate).collect(), self.shadows)
    }
}

fn is_written_through(pointer: Value) -> bool {
    pointer.uses().into_iter().any(|used| match used.user.name() {
        "llvm.getelementptr" => is_written_through(used.user.result(0)),
        "llvm.store" => used.index == 1,
        // It may be one of two buffers that a loop swaps.
        "scf.for" | "scf.while" => true,
        name => name.starts_with("llvm.intr.mem") && used.index == 0,
    })
}

/// Conditions, known before the loop, without which an access in it does not run.
pub(crate) fn runs(b: &Builder, access: Op, within: Op) -> impl Iterator<Item = Value> {
    let known = move |value: Value| is_fixed(value, within).then(|| copy_before(within, value, &mut ValueMap::new()));
    let path = std::iter::successors(Some(access), |op| op.parent()).take_while(move |&op| op != within);
    path.filter_map(move |op| match op.parent()?.cast::<ForOp>() {
        Some(around) => {
            let [lower, upper] = [known(around.lower())?, known(around.upper())?];
            Some(b.cmpi(if around.is_unsigned() { IntPredicate::Ult } else { IntPredicate::Slt }, lower, upper))
        }
        None => {
            let branch = op.parent().filter(|op| op.is("scf.if"))?;
            known(branch.operand(0)).map(|test| if op.block() == branch.body() { test } else { b.not(test) })
        }
    })
}

/// The first byte that an access touches while `within` runs, and the one after the last, if [`runs`] holds. That is
/// known where all loops around it are rectangular, and no branch depends on the iteration.
pub(crate) fn exact_span(analysis: &mut Analysis, access: &Access, within: Op) -> Option<(Poly, Poly)> {
    let (offset, size) = access.bytes.as_ref()?;
    let (mut from, mut to) = (offset.clone(), offset + size);
    for around in access.op.ancestors().take_while(|&op| within.contains(op)) {
        let controls = around.operands().into_iter().take(if around.is("scf.for") { 3 } else { 1 });
        controls.into_iter().all(|value| is_fixed(value, within)).then_some(())?;
        let Some(around) = around.cast::<ForOp>() else {
            around.is("scf.if").then_some(())?;
            continue;
        };
        let (counter, bounds) = (analysis.atom_of(around.counter()), analysis.bounds(around.cast()?)?);
        let slope = offset.linear_in(counter)?.0;
        if slope.is_zero() {
            continue;
        }
        let is_plain = around.step().constant_int() == Some(1) && !around.is_unsigned();
        (is_plain && analysis.is_invariant(&slope, within)).then_some(())?;
        let [first, last] = [bounds.lower, bounds.upper - 1].map(|end| analysis.refine(&end, access.op));
        let (first, last) = (slope.times(&(first - counter))?, slope.times(&(last - counter))?);
        let is_rising = analysis.is_non_negative(&slope, access.op);
        (is_rising || analysis.is_non_negative(&-&slope, access.op)).then_some(())?;
        (from, to) = if is_rising { (from + first, to + last) } else { (from + last, to + first) };
    }
    (analysis.is_invariant(&from, within) && analysis.is_invariant(&to, within)).then_some((from, to))
}

fn locate_allocation(b: &Builder, op: Op, top: Block) -> [Value; 2] {
    let here = Builder::after(op);
    let extent = [op.result(0), allocated_bytes(&here, op).expect("a local allocation has a size")];
    if b.anchor().is_some_and(|anchor| is_available_at(op.result(0), anchor)) {
        return extent;
    }
    // It was made in an earlier branch.
    let entry = Builder::at_start(top);
    extent.map(|value| {
        let cell = entry.alloca(value.ty(), entry.int(b.i64(), 1));
        entry.store(entry.zero(value.ty()), cell);
        here.store(value, cell);
        b.load(value.ty(), cell)
    })
}
