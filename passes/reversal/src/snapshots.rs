//! Keeps a copy of an array for the backward sweep, in place of each value that a loop nest loads from it.
//!
//! ```text
//! for i { for j { tape[i][j] = x[j] } }   =>   copy = x[0..n];  for i { for j { x[j] } }
//! ```
//!
//! That pays where elements are read several times: by an outer loop, or as the neighbours in a stencil. Where only a
//! test of addresses can show that the nest leaves those elements alone, and the test fails, each iteration takes a
//! copy of its own. The minimum cut decides, with the copy as a cost that all its loads share.

use crate::backward::Scope;
use crate::loops::Counting;
use crate::memory::allocated_bytes;
use crate::memory::{ALLOCATES, base_pointer};
use crate::state::{exact_span, is_available_at, runs};
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::ALIAS;
use qopt_analysis::{Access, AccessKind, Analysis, Conditions, Formula, Moments, Poly};
use qopt_ir::{Attr, Block, Builder, ForOp, GepOp, HashMap, IntPredicate, Op, Value};

/// Unit attribute on the op that fills a copy.
pub(crate) const SNAPSHOT: &str = "qopt.snapshot";
/// Elements further apart than this, in bytes, leave too much of a copy unused.
const WIDEST_STRIDE: i128 = 64;
/// The bytes that may lie between two rows, or between the starts of two loads that share a copy.
const NEAR: i128 = 256;
/// What each read of an element costs, in the units of the cut, if the copy is spread over an outer loop's iterations.
const COST_WITH_REUSE: u64 = 4;

/// The bytes after `base` that a load reads while `nest` runs.
#[derive(Clone)]
struct Reach {
    nest: Op,
    base: Value,
    from: Poly,
    to: Poly,
    /// The bytes by which each counter moves the load.
    slopes: Vec<Poly>,
    cost: u64,
    /// Whether the load is sure to read both ends. If not, the copy is kept within the allocation at `base`.
    is_exact: bool,
    /// What the outermost loop of the nest writes besides, and must be tested to lie elsewhere.
    threats: Vec<Threat>,
}

/// A base, and the offsets after it that are written.
type Threat = (Value, Poly, Poly);

/// The copies that the loads of one block could be read from.
#[derive(Default)]
pub(crate) struct Snapshots {
    analysis: Analysis,
    writes: HashMap<Op, Option<Vec<Access>>>,
    groups: Vec<Vec<(Op, Reach)>>,
}

/// A load from a copy, which stands in for the original until the nest has its residuals.
pub(crate) struct Twin {
    /// The body of the nest.
    pub(crate) nest: Block,
    pub(crate) original: Op,
    pub(crate) copy: Op,
}

impl Snapshots {
    /// Names the copy that would serve a load, and says what that copy costs in each iteration.
    pub(crate) fn offer(&mut self, scope: &Scope, load: Op) -> Option<(usize, u64)> {
        let reach = self.reach(scope, load)?;
        let known =
            self.groups.iter().position(|group| group[0].1.is_near(&reach) && group[0].0.block() == load.block());
        let index = known.unwrap_or(self.groups.len());
        self.groups.resize(self.groups.len().max(index + 1), vec![]);
        self.groups[index].push((load, reach));
        Some((index, self.groups[index][0].1.cost))
    }

    /// Makes the copies that the `chosen` loads need. Each gets an alias id from `fresh_id`.
    pub(crate) fn take(mut self, chosen: impl Fn(Op) -> bool, mut fresh_id: impl FnMut() -> i32) -> Vec<Twin> {
        let mut twins = vec![];
        for mut group in std::mem::take(&mut self.groups) {
            group.retain(|&(load, _)| chosen(load));
            let Some((first, Reach { nest, base, .. })) = group.first().cloned() else { continue };
            let (b, id) = (&Builder::before(nest).at(first.location()), fresh_id());
            let [from, bytes] = self.locate(b, &group);
            let source = b.element_at(base, b.i8(), from);
            let sources = group.iter().map(|(load, _)| load.attr(ALIAS)?.as_ints()).collect::<Option<Vec<_>>>();
            let ids = sources.map(|ids| ids.concat().into_iter().map(|id| id as i32).chain([id]).collect::<Vec<_>>());
            let fill = |b: &Builder, memory| {
                let copying = b.move_bytes(memory, source, bytes);
                ids.as_ref().inspect(|ids| copying.set_attr(ALIAS, b.i32_array_attr(ids)));
                copying.set_attr(SNAPSHOT, b.unit_attr());
            };
            let threats: Vec<&Threat> = group.iter().flat_map(|(_, reach)| &reach.threats).collect();
            let origin = if threats.is_empty() {
                let memory = b.tape_alloc(bytes);
                fill(b, memory);
                b.element_at(memory, b.i8(), b.subi(b.zero(b.i64()), from))
            } else {
                let is_overwritten = self.overlaps(b, [source, b.element_at(source, b.i8(), bytes)], &threats);
                let nest: ForOp = nest.cast().expect("a nest starts with a loop");
                let (one, zero) = (b.int(b.i64(), 1), b.zero(b.i64()));
                let memory =
                    b.tape_alloc(b.muli(bytes, b.select(is_overwritten, b.maxsi(b.trip_count(nest), one), one)));
                let stride = b.select(is_overwritten, bytes, zero);
                fill(b, memory);
                let b = &Builder::before(nest.body().ancestor_of(first).expect("the load is in the nest"));
                let own =
                    b.element_at(memory, b.i8(), b.muli(Counting::new(nest).iteration(b, nest.counter()), stride));
                b.if_then(is_overwritten, |b| fill(b, own));
                b.element_at(own, b.i8(), b.subi(zero, from))
            };
            for (original, _) in group {
                let b = &Builder::after(original);
                let value = b.load(original.result(0).ty(), rebased(b, original.operand(0), origin));
                let copy = value.defining_op().expect("it was loaded");
                copy.set_attr(ALIAS, b.i32_array_attr(&[id]));
                original.attr("alignment").inspect(|&alignment| copy.set_attr("alignment", alignment));
                original.result(0).replace_uses(value);
                twins.push(Twin { nest: nest.body(), original, copy });
            }
        }
        twins
    }

    fn overlaps(&mut self, b: &Builder, [start, end]: [Value; 2], threats: &[&Threat]) -> Value {
        let overlap = |&&(base, ref from, ref to): &&Threat| {
            let [from, to] = [from, to].map(|end| b.element_at(base, b.i8(), self.analysis.emit(b, end)));
            b.andi(b.compare_pointers(IntPredicate::Ult, from, end), b.compare_pointers(IntPredicate::Ult, start, to))
        };
        // The offsets of a write that never runs may be poison.
        let tests = threats.iter().map(overlap).map(|test| b.apply("llvm.freeze", &[test]));
        tests.reduce(|x, y| b.ori(x, y)).expect("there is a threat")
    }

    /// The first offset that a group reads, and how many bytes follow.
    fn locate(&mut self, b: &Builder, group: &[(Op, Reach)]) -> [Value; 2] {
        let (load, Reach { nest, base, from, to, .. }) = group[0].clone();
        let (from, to) = group.iter().fold((from, to), |(from, to), (_, reach)| {
            (self.analysis.min(&from, &reach.from), self.analysis.max(&to, &reach.to))
        });
        let (mut from, mut to, zero) = (self.analysis.emit(b, &from), self.analysis.emit(b, &to), b.zero(b.i64()));
        if group.iter().all(|(_, reach)| reach.is_exact) {
            let bytes = runs(b, load, nest).fold(b.subi(to, from), |bytes, runs| b.select(runs, bytes, zero));
            return [from, bytes];
        }
        // Where the load does not run, its offsets may be poison.
        let size =
            base.defining_op().and_then(|op| allocated_bytes(b, op)).expect("an inexact reach lies in an allocation");
        [from, to] = [from, to].map(|end| b.minsi(b.maxsi(b.apply("llvm.freeze", &[end]), zero), size));
        [from, b.maxsi(b.subi(to, from), zero)]
    }

    /// Over the outermost nest that has one.
    fn reach(&mut self, scope: &Scope, load: Op) -> Option<Reach> {
        let access = self.analysis.accesses(load).ok()?.pop()?;
        let mut offsets = std::iter::successors(Some(load.operand(0)), |pointer| {
            Some(pointer.defining_op()?.cast::<GepOp>().filter(|step| step.offset().is_some())?.base())
        });
        offsets.find(|&pointer| pointer == access.base).filter(|&base| base == base_pointer(base))?;
        let is_ours = |op: &Op| {
            (op.is("scf.for") || op.is("scf.if"))
                && op.blocks().iter().all(|block| !scope.whole.contains(block) && *block != scope.block)
        };
        let mut best: Option<Reach> = None;
        for nest in load.ancestors().take_while(is_ours).filter(|op| op.is("scf.for")) {
            // A loop down a column leaves gaps, which the loop around it may fill.
            let Some(reach) = self.reach_over(&access, nest) else { continue };
            let Some(conflicts) = self.conflicts(&access, nest) else { break };
            if conflicts.is_empty() {
                best = Some(reach);
                continue;
            }
            // A copy that each iteration takes must hold while the statement around the load runs.
            let statement = nest.body().ancestor_of(load)?;
            // The test would keep a replayed iteration from running in the lanes of vectors.
            let is_replayed = nest.ancestors().any(|op| op.is("scf.for") && scope.whole.contains(&op.body()));
            let gains = |inner: &Reach| {
                !is_replayed && inner.cost > reach.cost && (&inner.from, &inner.to) == (&reach.from, &reach.to)
            };
            let threat = |write: &Access| {
                let (offset, size) = write.bytes.as_ref().filter(|_| !write.base.is_defined_inside(nest))?;
                let (from, to) = self.analysis.span(offset, size, nest).filter(|_| !statement.contains(write.op))?;
                let is_certain = write.base == reach.base && (&from - &reach.from).as_constant().is_some();
                (!is_certain).then_some((write.base, from, to))
            };
            let threats = best.as_ref().is_some_and(gains).then(|| conflicts.iter().map(threat).collect::<Option<_>>());
            return threats.flatten().map(|threats| Reach { threats, ..reach }).or(best);
        }
        best
    }

    fn reach_over(&mut self, access: &Access, nest: Op) -> Option<Reach> {
        let (base, (offset, size)) = (access.base, access.bytes.as_ref()?);
        let exact = exact_span(&mut self.analysis, access, nest).filter(|_| !base.is_defined_inside(nest));
        let is_allocated = base.defining_op().is_some_and(|op| {
            !nest.contains(op) && (op.is("ad.tape_alloc") || op.is("llvm.alloca") || op.has_attr(ALLOCATES))
        });
        let is_exact = exact.is_some();
        let (from, to) = exact.or_else(|| self.analysis.span(offset, size, nest).filter(|_| is_allocated))?;

        let (mut moves, mut is_reused) = (vec![], false);
        for around in access.op.ancestors().take_while(|&op| nest.contains(op)).filter_map(Op::cast::<ForOp>) {
            let slope = offset.linear_in(self.analysis.atom_of(around.counter()))?.0;
            let bounds = self.analysis.bounds(around.cast()?)?;
            let length = self.analysis.refine(&(bounds.upper - bounds.lower), access.op);
            let slope = if slope.terms().all(|(_, coefficient)| coefficient < 0) { -slope } else { slope };
            is_reused |= slope.is_zero();
            moves.extend((!slope.is_zero()).then_some((slope, length, around.step().constant_int()?)));
        }
        let slopes = moves.iter().map(|one| one.0.clone()).collect();
        let stride = dense_stride(moves)?.max(size.as_constant()?);
        let storing = crate::residuals::cost_on_tape(size.as_constant()? as u64);
        let cost = if is_reused { COST_WITH_REUSE } else { storing * stride as u64 / size.as_constant()? as u64 + 2 };
        Some(Reach { nest, base, from, to, slopes, cost, is_exact, threats: vec![] })
    }

    /// The writes in the nest that may reach what the access reads. `None` if some are unknown.
    fn conflicts(&mut self, access: &Access, nest: Op) -> Option<Vec<Access>> {
        let writes = self.writes.entry(nest).or_insert_with(|| {
            let all = self.analysis.accesses(nest).ok()?;
            Some(all.into_iter().filter(|access| access.kind != AccessKind::Read && !is_tape(access.op)).collect())
        });
        let moments = Moments { within: nest, relation: Formula::TRUE };
        let may_reach = |write: &&Access| {
            let mut conditions = Conditions::default();
            !is_newer(write.base, access.base)
                && (!self.analysis.independence(access, write, &moments, &mut conditions) || !conditions.is_empty())
        };
        Some(writes.as_ref()?.iter().filter(may_reach).cloned().collect())
    }
}

/// Whether `pointer` is null or memory that was allocated when `other` existed already, which it therefore is not.
fn is_newer(pointer: Value, other: Value) -> bool {
    let Some(op) = pointer.defining_op() else { return false };
    if op.is("scf.if") {
        return op.blocks().into_iter().all(|arm| is_newer(arm.terminator().operand(pointer.position()), other));
    }
    op.is("llvm.mlir.zero") || (op.has_attr(ALLOCATES) || op.is("ad.tape_alloc")) && is_available_at(other, op)
}

/// Whether an op writes only what the engine stores.
pub(crate) fn is_tape(op: Op) -> bool {
    op.has_attr(SNAPSHOT) || op.attr(ALIAS).and_then(Attr::as_ints).is_some_and(|ids| ids.iter().all(|&id| id < 0))
}

impl Reach {
    /// Whether one copy of both is hardly larger than either: they are a few elements or rows apart.
    fn is_near(&self, other: &Self) -> bool {
        let is_small = |gap: &Poly| gap.as_constant().is_some_and(|bytes| bytes.abs() <= NEAR);
        let gap = &self.from - &other.from;
        let kind = |reach: &Self| (reach.nest, reach.base, reach.is_exact, reach.threats.is_empty());
        (kind(self), &self.slopes) == (kind(other), &other.slopes)
            && (is_small(&gap) || self.slopes.iter().any(|row| (-4..=4).any(|rows| is_small(&(&gap + row * rows)))))
    }
}

/// The bytes between neighbouring elements, if counters that each have a slope, a length and a step leave few gaps.
fn dense_stride(mut moves: Vec<(Poly, Poly, i64)>) -> Option<i128> {
    let stride = |(slope, _, step): &(Poly, Poly, i64)| Some(slope.as_constant()? * i128::from(*step));
    let least = if moves.is_empty() { 0 } else { moves.iter().filter_map(stride).min()? };
    let mut covered = vec![Poly::default()];
    while !moves.is_empty() {
        let follows = |slope: &Poly, end: &Poly| (slope - end).as_constant().is_some_and(|gap| gap <= NEAR);
        let next = moves.iter().position(|one| covered.iter().any(|end| follows(&one.0, end)))?;
        let (slope, length, _) = moves.remove(next);
        covered.push(slope.times(&length)?);
    }
    (least <= WIDEST_STRIDE).then_some(least)
}

/// The address that is as far from `origin` as `pointer` is from its own base. `origin` need not lie in any object.
fn rebased(b: &Builder, pointer: Value, origin: Value) -> Value {
    let Some(step) = pointer.defining_op().and_then(Op::cast::<GepOp>) else { return origin };
    let (constant, terms) = step.offset().expect("the offsets were checked");
    let start = b.bytes_after(rebased(b, step.base(), origin), constant);
    terms.into_iter().fold(start, |address, (index, stride)| b.element_at(address, b.i8().array(stride as u32), index))
}
