//! Finds the sums that can be gathered, and what their terms need.

use crate::wrap::nest::Nest;
use qopt_analysis::{Access, AccessKind, Analysis};
use qopt_ir::{ForOp, HashMap, HashSet, IfOp, Op, Value};

/// More tables, or longer loops with tables of their own, would crowd a block's shared memory.
const MOST_TABLES: usize = 16;
const LONGEST_TABLED_LOOP: i64 = 64;

/// Sums of one block of a loop, whose addresses are the same along one axis of the threads.
pub struct Group {
    pub inner: ForOp,
    /// Its number of iterations, if that is a modest constant.
    pub trips: Option<i64>,
    pub axis: usize,
    pub sums: Vec<Op>,
    /// The branches around them, from the outermost, and the sides that they are on.
    pub guards: Vec<(IfOp, bool)>,
    pub tabled: Vec<(Value, Source)>,
}

/// How a value gets into its table.
#[derive(Clone, Copy)]
pub struct Source {
    /// A bit for each axis of the threads that it depends on, and then one for the loop.
    pub axes: u8,
    /// For a load in the loop: an axis that it does not depend on, whose threads share it out. Otherwise each thread
    /// stores the value that it has.
    pub idle_axis: Option<usize>,
}

pub fn groups(nest: &Nest) -> Vec<Group> {
    let (root, mut analysis) = (*nest.outermost(), Analysis::new());
    let counts_threads = |op: &ForOp| op.lower().constant_int() == Some(0) && op.counter().ty().width() == Some(32);
    let Some(accesses) = analysis.accesses(root).ok().filter(|_| nest.loops.iter().all(counts_threads)) else {
        return vec![];
    };
    let mut planner = Planner { nest, analysis, accesses, axes: HashMap::default() };
    let mut groups: Vec<Group> = vec![];
    for own in root.walk().into_iter().filter(|op| op.is("ad.accumulate")).filter_map(|sum| planner.group_of(sum)) {
        let is_alike = |other: &&mut Group| other.axis == own.axis && other.sums[0].block() == own.sums[0].block();
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.sums.extend(own.sums),
            None => groups.push(own),
        }
    }
    groups.iter_mut().for_each(|group| group.tabled = planner.tabled(group));
    groups.retain(|group| {
        group.tabled.len() <= MOST_TABLES && group.tabled.iter().all(|(value, _)| value.ty().size().is_some())
    });
    groups
}

struct Planner<'a> {
    nest: &'a Nest,
    analysis: Analysis,
    accesses: Vec<Access>,
    /// What each value depends on, as in [`Source::axes`]. `None` if it cannot be had at another place.
    axes: HashMap<(Value, ForOp), Option<u8>>,
}

impl Planner<'_> {
    fn loop_bit(&self) -> u8 {
        1 << self.nest.loops.len()
    }

    fn idle_axis(&self, axes: u8) -> Option<usize> {
        (0..self.nest.loops.len())
            .find(|&axis| axes >> axis & 1 == 0 && self.nest.loops[axis].upper().constant_int() != Some(1))
    }

    fn group_of(&mut self, sum: Op) -> Option<Group> {
        let (root, thread) = (*self.nest.outermost(), self.nest.loops[0]);
        let around: Vec<Op> = sum.ancestors().take_while(|&op| op != *thread).collect();
        let [inner] = around.iter().filter(|op| !op.is("scf.if")).collect::<Vec<_>>()[..] else { return None };
        let inner: ForOp = inner.cast()?;
        let is_common = inner.operands()[..3].iter().all(|bound| !bound.is_defined_inside(root));
        (is_common
            && sum.operand(0).ty().is_float()
            && !crate::atomics::allocation_of(sum.operand(1)).is_some_and(|own| own.is_defined_inside(root)))
        .then_some(())?;

        let address = self.axes_of(sum.operand(1), inner).filter(|axes| axes & self.loop_bit() != 0)?;
        let axis = self.idle_axis(address)?;
        let side = |op: IfOp| (op, op.then_block().ancestor_of(sum).is_some());
        let guards: Vec<_> = around.iter().rev().filter_map(|op| op.cast().map(side)).collect();
        for value in guards.iter().map(|guard| guard.0.condition()).chain([sum.operand(0)]) {
            self.axes_of(value, inner)?;
        }
        // The sum moves to the end of the nest.
        let last_before = thread.body().ancestor_of(*inner)?;
        let is_earlier = |op: Op| thread.body().ancestor_of(op).is_some_and(|own| own.is_before(last_before));
        let is_passed = |other: &Access| !other.op.is("ad.accumulate") && !is_earlier(other.op);
        (!self.may_meet(sum, is_passed)).then_some(())?;

        let [lower, upper, step] = [inner.lower(), inner.upper(), inner.step()].map(Value::constant_int);
        let trips = upper.filter(|&upper| (lower, step) == (Some(0), Some(1)) && (1..1 << 30).contains(&upper));
        Some(Group { inner, trips, axis, sums: vec![sum], guards, tabled: vec![] })
    }

    /// Whether `op` may touch what one of the chosen accesses of the nest does.
    fn may_meet(&mut self, op: Op, is_chosen: impl Fn(&Access) -> bool) -> bool {
        let own = self.accesses.iter().find(|access| access.op == op).expect("it is an access");
        let mut others = self.accesses.iter().filter(|other| is_chosen(other));
        others.any(|other| self.analysis.may_alias(own, other, *self.nest.outermost()))
    }

    /// Whether a value from before the loop is computed again, rather than kept in a table.
    fn is_recomputed(value: Value) -> bool {
        let is_plain = |value: &Value| value.ty().is_integer() || value.ty().is_pointer();
        value
            .defining_op()
            .is_some_and(|op| op.region_count() == 0 && op.is_effect_free() && op.operands().iter().all(is_plain))
    }

    fn axes_of(&mut self, value: Value, inner: ForOp) -> Option<u8> {
        if let Some(&known) = self.axes.get(&(value, inner)) {
            return known;
        }
        let axes = self.find_axes(value, inner);
        self.axes.insert((value, inner), axes);
        axes
    }

    fn find_axes(&mut self, value: Value, inner: ForOp) -> Option<u8> {
        if !value.is_defined_inside(*self.nest.outermost()) {
            return Some(0);
        }
        if let Some(axis) = self.nest.loops.iter().chain([&inner]).position(|op| op.counter() == value) {
            return Some(1 << axis);
        }
        let op = value.defining_op()?;
        if !value.is_defined_inside(*inner) && !Self::is_recomputed(value) {
            // No other thread can follow the address of a thread's own memory.
            return (!value.ty().is_pointer() && self.nest.loops[0].contains(op)).then_some(self.loop_bit() - 1);
        }
        let mut is_repeatable = |op: Op| match op.name() {
            "llvm.load" => !self.may_meet(op, |other| other.kind != AccessKind::Read),
            name => name == "scf.if" || op.region_count() == 0 && op.is_effect_free(),
        };
        op.walk().into_iter().all(&mut is_repeatable).then_some(())?;
        op.captures().into_iter().try_fold(0, |axes, operand| Some(axes | self.axes_of(operand, inner)?))
    }

    fn tabled(&mut self, group: &Group) -> Vec<(Value, Source)> {
        let roots = group
            .sums
            .iter()
            .flat_map(|sum| sum.operands())
            .chain(group.guards.iter().map(|guard| guard.0.condition()));
        let (mut pending, mut seen, mut tabled) = (roots.collect::<Vec<_>>(), HashSet::default(), vec![]);
        while let Some(value) = pending.pop() {
            let Some(op) = value.defining_op().filter(|&op| self.nest.outermost().contains(op) && seen.insert(value))
            else {
                continue;
            };
            let axes = self.axes_of(value, group.inner).expect("the sums were checked");
            let idle_axis = self.idle_axis(axes).filter(|_| self.is_worth_a_table(op, axes, group));
            match idle_axis.is_some() || !group.inner.contains(op) && !Self::is_recomputed(value) {
                true => tabled.push((value, Source { axes, idle_axis })),
                false => pending.extend(op.captures()),
            }
        }
        tabled
    }

    /// Whether an op loads from a tile that the gathering threads would otherwise walk across its rows.
    fn is_worth_a_table(&self, op: Op, axes: u8, group: &Group) -> bool {
        let wanted = self.loop_bit() | 1 << group.axis;
        let is_certain = op.block() == group.inner.body() && group.inner.block() == self.nest.loops[0].body();
        let is_fixed = self.nest.loops.iter().all(|op| op.upper().constant_int().is_some());
        let is_short = group.trips.is_some_and(|trips| trips <= LONGEST_TABLED_LOOP);
        op.is("llvm.load") && axes == wanted && is_certain && is_fixed && is_short
    }
}
