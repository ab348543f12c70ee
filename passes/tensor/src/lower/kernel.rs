//! Emits the loops of a nest: merged where memory allows, vectors innermost, and the outermost cut into chunks that
//! threads share. Each expression goes in the outermost loop that it can.

use super::expression::{Expression, Id};
use super::index::Atom;
use super::lanes::Lanes;
use super::nest::{Nest, Write, cost};
use super::size;
use crate::tensor::identity;
use qopt_ir::{Builder, HashMap, Value};
use qopt_loops::emit::{Build, lane_count, mark_finished};
use qopt_loops::target::Target;

/// In the units of [`cost`], for each element.
const WORK_PER_CHUNK: i64 = 200_000;
const MOST_CHUNKS: i64 = 16;
/// A smaller nest works in one core's cache, and sharing it out would cost more in traffic than it saves.
const SHARED_FROM: [i64; 2] = [1 << 16, 8_000_000];
const FEWEST_GPU_THREADS: i64 = 256;
/// A body up to this cost takes two registers at a time, to hide latencies.
const SMALL_BODY: i64 = 60;

#[derive(Clone, Copy)]
struct Loop {
    counter: usize,
    extent: i64,
}

pub(super) struct Kernel<'a> {
    pub nest: &'a Nest<'a>,
    /// Outermost first; never empty.
    loops: Vec<Loop>,
    lanes: i64,
    /// For each number of open loops, the expressions that become computable.
    levels: Vec<Vec<Id>>,
    pub chunks: i64,
    pub iterations: i64,
    pub is_on_gpu: bool,
}

/// A running sum for each write that has one: of the whole vectors, and of the last partial one.
type Sums = Vec<Option<[Value; 2]>>;

impl<'a> Kernel<'a> {
    pub fn new(nest: &'a Nest<'a>, target: Target) -> Self {
        let (items, live) = (&nest.graph.items, nest.live());
        let live: Vec<Id> = (0..items.len()).filter(|&id| live[id]).collect();
        let mut loops: Vec<Loop> = vec![];
        for (counter, &extent) in nest.graph.extents.iter().enumerate().rev().filter(|(_, extent)| **extent != 1) {
            match loops.first_mut() {
                Some(inner) if nest.can_merge(counter, inner.counter, inner.extent) => inner.extent *= extent,
                _ => loops.insert(0, Loop { counter, extent }),
            }
        }
        let scattered = |at: &usize| scattered_accesses(nest, &live, loops[*at]);
        let innermost = (0..loops.len()).rev().filter(|&at| loops[at].counter >= nest.ordered).min_by_key(scattered);
        match innermost {
            Some(at) => loops[at..].rotate_left(1),
            None => loops.push(Loop { counter: usize::MAX, extent: 1 }),
        }
        let (mut depths, mut levels) = (vec![0; items.len()], vec![vec![]; loops.len() + 1]);
        for &id in &live {
            let item = &items[id].0;
            let moved = |at: &Loop| item.index().is_some_and(|index| index.stride(at.counter) != 0);
            let rewritten = matches!(item, Expression::Load { source, .. } if nest.writes.iter().any(|write| write.target == *source));
            let own = if rewritten { loops.len() } else { loops.iter().rposition(moved).map_or(0, |at| at + 1) };
            depths[id] = item.operands().into_iter().map(|operand| depths[operand]).fold(own, usize::max);
            levels[depths[id]].push(id);
        }
        let body = &levels[loops.len()];
        let price = |&id: &Id| if let Expression::Apply { name, .. } = items[id].0 { cost(name) } else { 1 };
        let body_cost = body.iter().map(price).sum::<i64>() + 2 * nest.writes.len() as i64;
        let data = body.iter().filter(|&&id| items[id].1.is_float() || matches!(items[id].0, Expression::Load { .. }));
        let types = data.chain(nest.writes.iter().map(|write| &write.value)).map(|&id| items[id].1);
        let register = types.map(|ty| target.lanes(ty)).min().unwrap_or(1).min(target.vector_bytes / 4);
        let inner_extent = loops[loops.len() - 1].extent;
        let doubled = body_cost <= SMALL_BODY && (inner_extent % (2 * register) == 0 || inner_extent > 8 * register);
        let iterations = loops.iter().map(|at| at.extent).product::<i64>();
        let lanes = register * if doubled { 2 } else { 1 };
        let mut kernel = Self { nest, loops, lanes, levels, chunks: 1, iterations, is_on_gpu: false };
        let [many_iterations, much_work] = SHARED_FROM;
        if nest.ordered == 0 && (iterations >= many_iterations || iterations * body_cost >= much_work) {
            let partial: i64 =
                nest.writes.iter().filter(|write| kernel.spans_chunks(write)).map(|write| size(write.target)).sum();
            let limits = [
                iterations.saturating_mul(body_cost) / WORK_PER_CHUNK,
                iterations / (16 * partial).max(1),
                kernel.outer_steps(),
            ];
            kernel.chunks = 1 << limits.into_iter().fold(MOST_CHUNKS, i64::min).max(1).ilog2();
        }
        kernel
    }

    /// Makes each iteration of the outermost loop a chunk, for one thread of a GPU, if they are many and independent.
    pub fn for_gpu(self) -> Self {
        let is_independent = self.nest.ordered == 0 && !self.nest.writes.iter().any(|write| self.spans_chunks(write));
        let chunks = self.loops[0].extent;
        let is_worthwhile = chunks >= FEWEST_GPU_THREADS && self.iterations >= SHARED_FROM[0];
        if is_independent && is_worthwhile { Self { lanes: 1, chunks, is_on_gpu: true, ..self } } else { self }
    }

    fn step(&self, level: usize) -> i64 {
        if level + 1 == self.loops.len() { self.lanes } else { 1 }
    }

    fn outer_steps(&self) -> i64 {
        self.loops[0].extent / self.step(0)
    }

    /// Whether different chunks contribute to the same elements, so that each needs a copy of the target.
    pub fn spans_chunks(&self, write: &Write) -> bool {
        write.combiner.is_some() && write.offset.stride(self.loops[0].counter) == 0
    }

    /// The first of the innermost loops that do not move a write.
    fn summed_from(&self, write: &Write) -> usize {
        self.loops.iter().rposition(|at| write.offset.stride(at.counter) != 0).map_or(0, |at| at + 1)
    }

    /// Whether a reduction comes back to an element, which then has to start as the identity.
    pub fn revisits(&self, write: &Write) -> bool {
        write.combiner.is_some()
            && self.loops[..self.summed_from(write)].iter().any(|at| write.offset.stride(at.counter) == 0)
    }

    /// Emits one chunk, or the whole nest if there is only one.
    pub fn emit(&self, b: &Builder, bindings: HashMap<Value, Value>, chunk: Option<Value>) {
        let mut lanes = Lanes::new(&self.nest.graph, bindings);
        self.emit_level(b, &mut lanes, 0, vec![None; self.nest.writes.len()], chunk);
    }

    fn emit_level(&self, b: &Builder, lanes: &mut Lanes, level: usize, mut sums: Sums, chunk: Option<Value>) -> Sums {
        lanes.along.1 = 1;
        self.levels[level].iter().for_each(|&id| lanes.emit(b, id));
        let (Loop { counter, extent }, step) = (self.loops[level], self.step(level));
        let innermost = self.loops[self.loops.len() - 1].extent;
        let starting = || self.nest.writes.iter().enumerate().filter(|(_, write)| self.summed_from(write) == level);
        for (index, write) in starting() {
            let element = write.target.ty().element();
            let start = |name, width| {
                b.constant(
                    identity(name, if width > 1 { element.vector(&[width]) } else { element }).expect("it has one"),
                )
            };
            sums[index] =
                write.combiner.map(|name| [self.lanes, innermost % self.lanes].map(|width| start(name, width)));
        }
        let (steps, rest) = (extent / step, extent % step);
        let boundary = |chunk: Value| b.muli(b.divui(b.muli(chunk, b.long(steps)), b.long(self.chunks)), b.long(step));
        let whole = match chunk {
            Some(chunk) => [boundary(chunk), boundary(b.addi(chunk, b.long(1)))],
            None => [b.long(0), b.long(steps * step)],
        };
        // The partial vector belongs to the last chunk, where this range is not empty.
        let partial = [b.long(steps * step), b.addi(whole[1], b.long(1))];
        for (part, [lower, upper], width, trips) in [(0, whole, step, steps), (1, partial, rest, rest.min(1))] {
            let mut body = |b: &Builder, position: Value, sums: Sums| {
                lanes.counters.insert(counter, position);
                if level + 1 < self.loops.len() {
                    return self.emit_level(b, lanes, level + 1, sums, None);
                }
                lanes.along = (counter, width);
                self.emit_body(b, lanes, part, sums)
            };
            sums = match trips {
                0 => sums,
                1 if chunk.is_none() => body(b, lower, sums),
                _ => carrying(b, [lower, upper, b.long(step)], sums, body),
            };
        }
        lanes.counters.remove(&counter);
        lanes.along.1 = 1;
        for (index, write) in starting() {
            let (Some(name), Some(parts)) = (write.combiner, sums[index].take()) else { continue };
            let used = [innermost >= self.lanes, innermost % self.lanes > 0];
            let totals =
                parts.into_iter().zip(used).filter(|(_, used)| *used).map(|(part, _)| across_lanes(b, name, part));
            self.write(b, lanes, write, totals.reduce(|x, y| b.apply(name, &[x, y])).expect("a loop is not empty"));
        }
        sums
    }

    fn emit_body(&self, b: &Builder, lanes: &mut Lanes, part: usize, mut sums: Sums) -> Sums {
        self.levels[self.loops.len()].iter().for_each(|&id| lanes.emit(b, id));
        for (write, sum) in self.nest.writes.iter().zip(&mut sums) {
            let value = lanes.wide(b, lanes.value(write.value));
            match (sum, write.combiner, write.mask) {
                (Some(sum), Some(name), _) => sum[part] = b.apply(name, &[sum[part], value]),
                (_, _, Some(mask)) => _ = b.if_then(lanes.value(mask), |b| self.write(b, lanes, write, value)),
                _ => self.write(b, lanes, write, value),
            }
        }
        sums
    }

    fn write(&self, b: &Builder, lanes: &Lanes, write: &Write, value: Value) {
        let combiner = write.combiner.filter(|_| self.revisits(write));
        let value =
            combiner.map_or(value, |name| b.apply(name, &[lanes.load(b, write.target, &write.offset, None), value]));
        lanes.store(b, write.target, &write.offset, value);
    }
}

/// A loop that carries the running sums.
fn carrying(b: &Builder, range: [Value; 3], sums: Sums, body: impl FnOnce(&Builder, Value, Sums) -> Sums) -> Sums {
    let flat = |sums: &Sums| sums.iter().flatten().flatten().copied().collect::<Vec<_>>();
    let shaped = |values: &[Value]| {
        let mut pairs = values.as_chunks().0.iter().copied();
        sums.iter().map(|sum| sum.and_then(|_| pairs.next())).collect()
    };
    let op = b.for_loop(range, &flat(&sums), |b, position, carried| flat(&body(b, position, shaped(carried))));
    mark_finished(*op);
    shaped(&op.results())
}

fn across_lanes(b: &Builder, combiner: &str, mut vector: Value) -> Value {
    if !vector.ty().is_vector() {
        return vector;
    }
    let combine = |x, y| b.apply(combiner, &[x, y]);
    while lane_count(vector) > 2 && lane_count(vector) % 2 == 0 {
        vector = b.fold_halves(vector, lane_count(vector) / 2, combine);
    }
    (1..lane_count(vector)).fold(b.lane(vector, 0), |total, lane| combine(total, b.lane(vector, lane)))
}

/// What it would cost to run the lanes along a loop: accesses that go lane by lane, and lanes that stay empty.
fn scattered_accesses(nest: &Nest, live: &[Id], along: Loop) -> i64 {
    let mut varies = vec![false; nest.graph.items.len()];
    let mut total = 0;
    for &id in live {
        let item = &nest.graph.items[id].0;
        let stride = item.index().map_or(0, |index| index.stride(along.counter));
        varies[id] = stride != 0 || item.operands().into_iter().any(|operand| varies[operand]);
        if let Expression::Load { offset, .. } = item {
            let gathered = offset.terms.iter().any(|(atom, _)| matches!(atom, Atom::Computed(id) if varies[*id]));
            total += if gathered { 12 } else { access_cost(stride) };
        }
    }
    total += nest.writes.iter().map(|write| 2 * access_cost(write.offset.stride(along.counter))).sum::<i64>();
    total + if along.extent < 4 { live.len() as i64 * 2 } else { 0 }
}

fn access_cost(stride: i64) -> i64 {
    match stride.abs() {
        0 | 1 => 0,
        2..8 => 4,
        _ => 8,
    }
}
