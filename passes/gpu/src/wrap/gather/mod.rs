//! Gives a sum that a row of threads makes into one address to one of them.
//!
//! Where all threads read a tile in a loop, its adjoint gets a term from each, and atomics would take turns. The threads
//! share out the loop's iterations instead, and each adds up the terms of the whole row:
//!
//! ```text
//! for t { v = f(t); for k { d[k] += g(v, k) } }   =>   for t { V[t] = f(t) };  for k { d[k] += sum over t of g(V[t], k) }
//! ```
//!
//! That needs a loop with the same bounds in all threads, and terms that do not depend on its earlier iterations.

mod plan;

use super::nest::Nest;
use crate::atomics::unless_zero;
use crate::emit::{Build, unroll};
use crate::loops::Level;
use plan::{Group, Source};
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::ALIAS;
use qopt_ir::{Builder, ForOp, HashMap, IfOp, Op, Type, Value, ValueMap, erase_dead_ops};
use qopt_simt::MOST_THREADS;

/// What a table's rows are lengthened by, so that lanes in neighbouring rows meet different banks with the widest loads.
const PADDING_BYTES: i64 = 16;

pub fn gather_sums(blocks: ForOp) {
    for nest in Nest::over_threads(blocks) {
        let groups = plan::groups(&nest);
        if groups.is_empty() {
            continue;
        }
        let tables: Vec<_> = groups.iter().map(|group| fill_tables(&nest, group)).collect();
        let (mut b, mut at) = (Builder::after(*nest.outermost()), vec![]);
        for like in nest.loops.iter().rev() {
            let threads = b.for_loop([like.lower(), like.upper(), like.step()], &[], |_, _, _| vec![]);
            Level::Threads.mark(threads);
            at.insert(0, threads.counter());
            b = Builder::before_terminator(threads.body());
        }
        for (group, tables) in groups.iter().zip(&tables) {
            Emitter { nest: &nest, group, tables }.gather(&b.at(group.sums[0].location()), &at);
        }
        groups.iter().flat_map(|group| &group.sums).for_each(|sum| sum.erase());
        erase_dead_ops(*nest.loops[0]);
    }
}

/// Memory of the block with an element for each place along some axes.
struct Table {
    memory: Value,
    /// Each axis with its length, from the slowest.
    axes: Vec<(usize, Value)>,
}

impl Table {
    /// The summed axis is the fastest.
    fn new(nest: &Nest, group: &Group, ty: Type, axes: u8) -> Self {
        let b = Builder::before(*nest.outermost());
        let length = |axis: usize| match nest.loops.get(axis) {
            Some(op) => op.upper(),
            None => b.word(group.trips.expect("only a loop of a fixed count has tables")),
        };
        let slower = (0..=nest.loops.len()).filter(|&axis| axis != group.axis && axes >> axis & 1 == 1);
        let mut axes: Vec<_> = slower.chain([group.axis]).map(|axis| (axis, length(axis))).collect();
        let lengths: Option<Vec<i64>> = axes.iter().map(|axis| axis.1.constant_int()).collect();
        let count = lengths.map_or(MOST_THREADS, |mut lengths| {
            let last = lengths.len() - 1;
            lengths[last] += PADDING_BYTES / ty.size().expect("it is a number");
            axes[last].1 = b.word(lengths[last]);
            lengths.iter().product()
        });
        Self { memory: b.alloca(ty.array(count as u32), b.long(1)), axes }
    }

    fn address(&self, b: &Builder, ty: Type, at: &[Value]) -> Value {
        let step = |outer, &(axis, length): &(usize, Value)| {
            b.exactly("arith.addi", b.exactly("arith.muli", outer, length), at[axis])
        };
        b.element_at(self.memory, ty, self.axes.iter().fold(b.word(0), step))
    }
}

fn fill_tables(nest: &Nest, group: &Group) -> HashMap<Value, Table> {
    let at: Vec<Value> = nest.loops.iter().map(|op| op.counter()).collect();
    let fill = |&(value, source): &(Value, Source)| {
        let table = Table::new(nest, group, value.ty(), source.axes);
        match source.idle_axis {
            None => {
                let b = Builder::after_definition(value);
                b.store(value, table.address(&b, value.ty(), &at));
            }
            Some(axis) => {
                let emitter = Emitter { nest, group, tables: &HashMap::default() };
                emitter.share_out(&Builder::before_terminator(nest.loops[0].body()), &at, axis, |b, at| {
                    b.store(emitter.value(b, value, at, &mut ValueMap::new()), table.address(b, value.ty(), at));
                });
            }
        }
        (value, table)
    };
    group.tabled.iter().map(fill).collect()
}

/// Computes the nest's values at other places. A place has a number for each axis of the threads, and then the iteration.
struct Emitter<'a> {
    nest: &'a Nest,
    group: &'a Group,
    tables: &'a HashMap<Value, Table>,
}

impl Emitter<'_> {
    /// Has the threads along `axis` share out the loop's iterations.
    fn share_out(&self, b: &Builder, threads: &[Value], axis: usize, run: impl FnOnce(&Builder, &[Value])) {
        let (own, size) = (threads[axis], self.nest.loops[axis].upper());
        if self.group.trips.is_some() && self.group.trips == size.constant_int() {
            return run(b, &[threads, &[own]].concat());
        }
        let [own, size] = [own, size].map(|number| b.cast_unsigned(number, b.i64()));
        b.for_loop([own, b.trip_count(self.group.inner), size], &[], |b, iteration, _| {
            let narrowest = if self.group.trips.is_some() { b.i32() } else { b.i64() };
            run(b, &[threads, &[b.cast_unsigned(iteration, narrowest)]].concat());
            vec![]
        });
    }

    fn gather(&self, b: &Builder, threads: &[Value]) {
        let (Group { axis, sums, guards, .. }, row) = (self.group, self.nest.loops[self.group.axis]);
        self.share_out(b, threads, *axis, |b, at| {
            let zeros: Vec<Value> = sums.iter().map(|sum| b.zero(sum.operand(0).ty())).collect();
            let totals = b.for_loop([row.lower(), row.upper(), row.step()], &zeros, |b, other, so_far| {
                let mut there = at.to_vec();
                there[*axis] = other;
                self.add_terms(b, guards, so_far, &there, &mut ValueMap::new())
            });
            // Unrolled, it loads several elements of a table at once.
            let is_light =
                totals.walk().iter().filter(|op| op.result_types().iter().any(|ty| ty.is_float())).count() <= 8;
            unroll(totals, if is_light { 32 } else { 8 });
            for (sum, total) in sums.iter().zip(totals.results()) {
                unless_zero(b, total, |b| {
                    let own = b.accumulate(total, self.value(b, sum.operand(1), at, &mut ValueMap::new()));
                    sum.attr(ALIAS).inspect(|&ids| own.set_attr(ALIAS, ids));
                });
            }
        });
    }

    fn add_terms(
        &self,
        b: &Builder,
        guards: &[(IfOp, bool)],
        so_far: &[Value],
        at: &[Value],
        copies: &mut ValueMap,
    ) -> Vec<Value> {
        let Some((&(branch, truth), rest)) = guards.split_first() else {
            let add = |(sum, &total): (&Op, &Value)| b.add_tangents(total, self.value(b, sum.operand(0), at, copies));
            return self.group.sums.iter().zip(so_far).map(add).collect();
        };
        let test = self.value(b, branch.condition(), at, copies);
        let inside = |b: &Builder| self.add_terms(b, rest, so_far, at, copies);
        b.if_else(if truth { test } else { b.not(test) }, &Type::of_all(so_far), inside, |_| so_far.to_vec()).results()
    }

    fn value(&self, b: &Builder, value: Value, at: &[Value], copies: &mut ValueMap) -> Value {
        if copies.get(value).is_some() || !value.is_defined_inside(*self.nest.outermost()) {
            return copies.apply(value);
        }
        let inner = self.group.inner;
        let copy = if let Some(table) = self.tables.get(&value) {
            b.load(value.ty(), table.address(b, value.ty(), at))
        } else if let Some(axis) = self.nest.loops.iter().position(|op| op.counter() == value) {
            at[axis]
        } else if value == inner.counter() {
            b.addi(inner.lower(), b.muli(b.cast_unsigned(at[at.len() - 1], value.ty()), inner.step()))
        } else {
            let op = value.defining_op().expect("the plan has no carried values");
            op.captures().into_iter().for_each(|operand| _ = self.value(b, operand, at, copies));
            b.clone_op(op, copies).result(value.position())
        };
        copies.insert(value, copy);
        copy
    }
}
