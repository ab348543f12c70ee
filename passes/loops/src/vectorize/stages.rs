//! Replaces a loop by loops over blocks of its iterations:
//!
//! ```text
//! if there are enough iterations and no arrays overlap {
//!     for each whole block of the greatest width { .. }
//!     for each whole block of the next width { .. }
//!     if iterations are left { one block under a mask }       // optional
//! }
//! for each iteration that is left { the original body }
//! ```

use super::plan::Plan;
use super::stencil::Carries;
use super::widen::Widener;
use crate::access::Facts;
use crate::emit::{Build, WHOLE_BLOCKS, accumulate_unless_zero, mark_finished};
use crate::span::Checks;
use qopt_ad::TapeBuilder;
use qopt_ir::{Attr, Builder, ForOp, HashMap, IntPredicate, Op, Type, Value, ValueMap};

pub struct Stages {
    /// Falling powers of two.
    pub widths: Vec<i64>,
    /// Whether a last block of the least width runs under a mask.
    pub masked_tail: bool,
}

impl Stages {
    pub fn narrowest(&self) -> i64 {
        *self.widths.last().expect("there is a stage")
    }

    /// Whether the whole blocks are known to cover all iterations.
    pub fn leave_nothing_of(&self, root: ForOp) -> bool {
        root.attr(WHOLE_BLOCKS).and_then(Attr::as_int).is_some_and(|factor| factor % self.widths[0] == 0)
    }
}

pub fn rewrite(plan: &Plan, facts: &Facts, stages: &Stages, checks: &Checks) {
    let root = plan.root;
    let b = Builder::before(*root);
    let extend = if root.is_unsigned() { Builder::cast_unsigned } else { Builder::cast_signed };
    let (lower, step) = (extend(&b, root.lower(), b.i64()), extend(&b, root.step(), b.i64()));
    let count = b.trip_count(root);
    let least = if stages.masked_tail { 1 } else { stages.narrowest() };
    let is_long = b.cmpi(IntPredicate::Sge, count, b.long(least));
    let worthwhile = checks.emit(&b, facts, plan.finite.iter().fold(is_long, |all, &x| b.andi(all, b.is_finite(x))));
    let untouched = [vec![b.long(0)], root.inits()].concat();
    let vector_part = |b: &Builder| Emitter::new(b, plan, facts, stages, [lower, step, count]).emit(b);
    let results = b.if_else(worthwhile, &Type::of_all(&untouched), vector_part, |_| untouched.clone()).results();
    if (stages.masked_tail || stages.leave_nothing_of(root)) && checks.is_empty() && plan.finite.is_empty() {
        return root.replace_with(&results[1..]);
    }
    let mut next = b.cast_signed(b.addi(lower, b.muli(results[0], step)), root.lower().ty());
    if root.step().constant_int() != Some(1) {
        // One step past the last iteration may overflow.
        next = b.select(b.cmpi(IntPredicate::Eq, results[0], count), root.upper(), next);
    }
    root.set_operands(&[&[next, root.upper(), root.step()], &results[1..]].concat());
    mark_finished(*root);
}

struct Emitter<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    stages: &'a Stages,
    lower: Value,
    step: Value,
    count: Value,
    sums: HashMap<Op, Value>,
}

impl<'a> Emitter<'a> {
    fn new(
        b: &Builder,
        plan: &'a Plan,
        facts: &'a Facts,
        stages: &'a Stages,
        [lower, step, count]: [Value; 3],
    ) -> Self {
        let variable = |&op: &Op| {
            let ty = op.operand(0).ty().vector(&[stages.widths[0]]);
            let variable = b.variable(ty);
            b.store(b.float(ty, -0.0), variable);
            (op, variable)
        };
        Self { plan, facts, stages, lower, step, count, sums: plan.sums.iter().map(variable).collect() }
    }

    /// Returns the number of iterations done, and then the loop's carried values.
    fn emit(&self, b: &Builder) -> Vec<Value> {
        let reductions = &self.plan.reductions;
        let mut state = reductions.start(b, &self.plan.root.inits(), self.stages.widths[0]);
        let mut done = b.long(0);
        for &lanes in &self.stages.widths {
            let end = b.andi(self.count, b.long(-lanes));
            state = self.whole_blocks(b, [done, end], lanes, &reductions.narrow(b, &state, lanes));
            done = end;
        }
        if self.stages.masked_tail {
            state = self.last_block(b, done, &state);
            done = self.count;
        }
        for &op in &self.plan.sums {
            let (access, ty) = (self.plan.access(op), op.operand(0).ty().vector(&[self.stages.widths[0]]));
            let address = b.offset_by(access.base, self.facts.emit(b, &access.offset, &ValueMap::new()));
            accumulate_unless_zero(b, b.sum_lanes(b.load(ty, self.sums[&op])), address, op);
        }
        [vec![done], reductions.finish(b, &state)].concat()
    }

    /// For the block that starts at iteration number `start`.
    fn widener(&self, b: &Builder, start: Value, lanes: i64) -> Widener<'_> {
        let in_lane_0 = if self.plan.descending { b.addi(start, b.long(lanes - 1)) } else { start };
        Widener {
            plan: self.plan,
            facts: self.facts,
            lanes,
            is_tail: false,
            first: b.addi(self.lower, b.muli(in_lane_0, self.step)),
            lane_step: b.muli(self.step, b.long(self.plan.lane_order())),
            copies: ValueMap::new(),
            pieces: HashMap::default(),
            sums: &self.sums,
            stencil_terms: None,
        }
    }

    fn whole_blocks(&self, b: &Builder, [start, end]: [Value; 2], lanes: i64, state: &[Value]) -> Vec<Value> {
        let carries: Vec<Carries> = self.plan.stencils.iter().map(|stencil| Carries::new(b, stencil, lanes)).collect();
        let blocks = b.for_loop([start, end, b.long(lanes)], state, |b, start, state| {
            let mut widener = Widener { stencil_terms: Some(HashMap::default()), ..self.widener(b, start, lanes) };
            let next = self.releasing_scratch(b, || widener.iterations(b, state, None));
            carries.iter().for_each(|carries| carries.accumulate(b, &widener));
            next
        });
        mark_finished(*blocks);
        if !carries.is_empty() {
            b.if_then(b.cmpi(IntPredicate::Slt, start, end), |b| {
                carries.iter().for_each(|carries| carries.flush(b, &self.widener(b, end, lanes)));
            });
        }
        blocks.results()
    }

    fn last_block(&self, b: &Builder, done: Value, state: &[Value]) -> Vec<Value> {
        let lanes = self.stages.narrowest();
        let masked = |b: &Builder| {
            let ty = b.int_type(self.plan.element.width().unwrap_or(64).max(8));
            let places = (0..lanes).map(|lane| if self.plan.descending { lanes - 1 - lane } else { lane });
            let left = b.splat(b.cast_signed(b.subi(self.count, done), ty), lanes);
            let mask = b.cmpi(IntPredicate::Slt, b.int_vector(ty, places), left);
            self.releasing_scratch(b, || {
                Widener { is_tail: true, ..self.widener(b, done, lanes) }.iterations(b, state, Some(mask))
            })
        };
        b.if_else(b.cmpi(IntPredicate::Slt, done, self.count), &Type::of_all(state), masked, |_| state.to_vec())
            .results()
    }

    /// No tape memory outlives the iteration that allocates it, so each block can use the same.
    fn releasing_scratch(&self, b: &Builder, emit: impl FnOnce() -> Vec<Value>) -> Vec<Value> {
        let mark = self
            .plan
            .root
            .walk()
            .iter()
            .any(|op| op.is("ad.tape_alloc") || op.is("llvm.alloca"))
            .then(|| b.tape_mark());
        let next = emit();
        mark.into_iter().for_each(|mark| _ = b.tape_release(mark));
        next
    }
}
