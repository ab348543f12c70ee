//! Marked loops of one level that hold nothing but each other, taken as one loop.

use crate::emit::Build;
use crate::loops::Level;
use qopt_ir::{Builder, ForOp, Op, Value};

pub struct Nest {
    /// The innermost first.
    pub loops: Vec<ForOp>,
    /// Their trip counts, as `i64`, computed before the outermost.
    pub trips: Vec<Value>,
}

impl Nest {
    pub fn of(outermost: ForOp) -> Self {
        let inner = |outer: &ForOp| {
            let effects: Vec<Op> = outer.body().body_ops().into_iter().filter(|op| !op.is_effect_free()).collect();
            let [only] = effects[..] else { return None };
            let is_rectangular = only.operands().iter().all(|bound| !bound.is_defined_inside(*outermost));
            only.cast::<ForOp>().filter(|_| Level::of(only) == Level::of(*outermost) && is_rectangular)
        };
        let mut loops: Vec<ForOp> = std::iter::successors(Some(outermost), inner).collect();
        loops.reverse();
        let b = Builder::before(*outermost);
        Self { trips: loops.iter().map(|&op| b.trip_count(op)).collect(), loops }
    }

    /// The nests over a block's threads.
    pub fn over_threads(blocks: ForOp) -> Vec<Self> {
        let is_over_threads = |op: Op| Level::of(op) == Some(Level::Threads);
        let is_outermost = |op: &ForOp| is_over_threads(**op) && !op.ancestors().any(is_over_threads);
        blocks.find_all::<ForOp>().into_iter().filter(is_outermost).map(Self::of).collect()
    }

    pub fn outermost(&self) -> ForOp {
        self.loops[self.loops.len() - 1]
    }

    pub fn count(&self, b: &Builder) -> Value {
        b.product(&self.trips)
    }

    /// The trip counts, for bounds that are known at `b`.
    pub fn trips_at(&self, b: &Builder) -> Vec<Value> {
        self.loops.iter().map(|&op| b.trip_count(op)).collect()
    }

    /// What decides the trip counts.
    pub fn bounds(&self) -> Vec<Value> {
        self.loops.iter().flat_map(|op| op.operands()).collect()
    }

    /// Moves the body to `b`, as the iteration of this rank, which is an `i32` or an `i64`.
    pub fn run_iteration(&self, b: &Builder, rank: Value) {
        let sizes: Vec<Value> = self.trips.iter().map(|&trips| b.cast_unsigned(trips, rank.ty())).collect();
        self.run_at(b, &b.unrank(rank, &sizes));
    }

    /// The same, for an index along each loop.
    pub fn run_at(&self, b: &Builder, indices: &[Value]) {
        for (op, &index) in self.loops.iter().zip(indices) {
            let travelled = b.muli(b.cast_unsigned(index, op.step().ty()), op.step());
            op.counter().replace_uses(b.addi(op.lower(), travelled));
        }
        let ops = self.loops.iter().rev().flat_map(|op| op.body().body_ops());
        let ops: Vec<Op> = ops.filter(|op| !self.loops.iter().any(|own| **own == *op)).collect();
        ops.into_iter().for_each(|op| _ = b.insert(op));
    }
}
