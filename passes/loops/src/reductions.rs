//! The values that a loop carries, as reductions of which each lane can keep a partial result.

use crate::buffers::flows;
use crate::emit::{Build, lane_count};
use crate::missed::Missed;
use crate::search::Search;
use qopt_ir::{Builder, ForOp, HashSet, IntPredicate, Op, Value};

/// Ops for which `op(x, x)` is `x`, and whose order does not matter.
const IDEMPOTENT: [&str; 10] = [
    "arith.maxnumf",
    "arith.minnumf",
    "arith.maximumf",
    "arith.minimumf",
    "arith.maxsi",
    "arith.minsi",
    "arith.maxui",
    "arith.minui",
    "arith.ori",
    "arith.andi",
];

enum Reduction {
    Sum(usize),
    Idempotent(usize, &'static str),
    Search(Search),
}

/// Indices are positions among the loop's carried values.
pub struct Reductions(Vec<Reduction>);

impl Reductions {
    pub fn of(root: ForOp) -> Result<Self, Missed> {
        let mut reductions = vec![];
        let searches: Vec<Search> = (0..root.result_count()).filter_map(|index| Search::of(root, index)).collect();
        for index in 0..root.result_count() {
            if searches.iter().any(|search| search.value == index || search.positions.contains(&index)) {
                continue;
            }
            let steps = steps(root, index).unwrap_or_default();
            let name = steps.first().map_or("", |step| step.name());
            if IDEMPOTENT.contains(&name) && steps.iter().all(|step| step.is(name)) {
                reductions.push(Reduction::Idempotent(index, name));
            } else if steps.is_empty() || steps.iter().any(|step| IDEMPOTENT.contains(&step.name())) {
                return Err(Missed::new(*root, "each iteration needs a value that the one before computed"));
            } else if !steps.iter().all(|&step| may_be_reordered(step)) {
                return Err(Missed::new(*root, "its sum would be reordered"));
            } else {
                reductions.push(Reduction::Sum(index));
            }
        }
        reductions.extend(searches.into_iter().map(Reduction::Search));
        Ok(Self(reductions))
    }

    /// The partial results before the first iteration.
    pub fn start(&self, b: &Builder, inits: &[Value], lanes: i64) -> Vec<Value> {
        let spread = |(&init, other): (&Value, Value)| {
            b.shuffle(
                b.splat(init, lanes),
                b.splat(other, lanes),
                (0..lanes).map(|lane| if lane == 0 { 0 } else { lanes }),
            )
        };
        inits.iter().zip(self.neutral(b, inits)).map(spread).collect()
    }

    /// What all partial results but one start from.
    pub fn neutral(&self, b: &Builder, inits: &[Value]) -> Vec<Value> {
        let mut neutral = inits.to_vec();
        for reduction in &self.0 {
            if let Reduction::Sum(index) = *reduction {
                let ty = inits[index].ty();
                neutral[index] = if ty.is_float() { b.float(ty, -0.0) } else { b.zero(ty) };
            }
        }
        neutral
    }

    /// Combines partial results until each has only `lanes` lanes.
    pub fn narrow(&self, b: &Builder, state: &[Value], lanes: i64) -> Vec<Value> {
        let mut state = state.to_vec();
        while let Some(half) = state.first().map(|&first| lane_count(first) / 2).filter(|&half| half >= lanes) {
            let halves = |start| state.iter().map(|&partial| b.slice(partial, start, half)).collect::<Vec<_>>();
            state = self.combine(b, &halves(0), &halves(half));
        }
        state
    }

    pub fn finish(&self, b: &Builder, state: &[Value]) -> Vec<Value> {
        let pairs = self.narrow(b, state, 2);
        let lane = |lane| pairs.iter().map(|&pair| b.lane(pair, lane)).collect::<Vec<_>>();
        self.combine(b, &lane(0), &lane(1))
    }

    pub fn combine(&self, b: &Builder, left: &[Value], right: &[Value]) -> Vec<Value> {
        let mut combined = left.to_vec();
        for reduction in &self.0 {
            match *reduction {
                Reduction::Sum(i) if left[i].ty().element().is_float() => combined[i] = b.add_freely(left[i], right[i]),
                Reduction::Sum(i) => combined[i] = b.addi(left[i], right[i]),
                Reduction::Idempotent(i, name) => combined[i] = b.apply(name, &[left[i], right[i]]),
                Reduction::Search(ref search) => {
                    let (first, second) = (left[search.value], right[search.value]);
                    let mut take = search.beats(b, second, first);
                    if let Some(&i) = search.positions.first() {
                        let earlier = b.cmpi(IntPredicate::Slt, right[i], left[i]);
                        take = b.ori(take, b.andi(earlier, b.not(search.beats(b, first, second))));
                    }
                    for &i in search.positions.iter().chain([&search.value]) {
                        combined[i] = b.select(take, right[i], left[i]);
                    }
                }
            }
        }
        combined
    }
}

fn may_be_reordered(step: Op) -> bool {
    let is_in_derivative = || step.ancestors().any(|around| around.has_attr(qopt_ad::attributes::DERIVATIVE));
    !step.result(0).ty().is_float() || step.has_fast_math("reassoc") || is_in_derivative()
}

/// The ops that update a carried value, if nothing else looks at it on its way from one iteration to the next.
pub fn steps(root: ForOp, index: usize) -> Option<Vec<Op>> {
    let passed: Vec<(Value, Value)> = root.body().descendants().into_iter().flat_map(flows).collect();
    let mut partials = HashSet::default();
    let mut users = vec![];
    let mut pending = vec![root.carried()[index]];
    while let Some(partial) = pending.pop() {
        if !partials.insert(partial) {
            continue;
        }
        pending.extend(passed.iter().filter(|flow| flow.0 == partial).map(|flow| flow.1));
        for using in partial.uses() {
            let (user, place) = (using.user, using.index);
            let allowed = match user.name() {
                "scf.yield" if user.parent() == Some(*root) => place == index,
                "scf.yield" | "scf.while" => true,
                "scf.for" => place >= 3,
                "scf.condition" | "arith.select" => place > 0,
                "arith.subf" | "arith.subi" => place == 0,
                "math.fma" | "llvm.intr.fmuladd" => place == 2,
                name => matches!(name, "arith.addf" | "arith.addi") || IDEMPOTENT.contains(&name),
            };
            if !allowed {
                return None;
            }
            if user.dialect() != "scf" {
                users.push(user);
                pending.push(user.result(0));
            }
        }
    }
    let partial_operands = |op: &Op| op.operands().iter().filter(|operand| partials.contains(operand)).count();
    let closed = partials.contains(&root.yielded()[index])
        && passed.iter().all(|(from, to)| partials.contains(from) || !partials.contains(to))
        && users.iter().all(|user| partial_operands(user) == if user.is("arith.select") { 2 } else { 1 });
    users.retain(|user| !user.is("arith.select"));
    closed.then_some(users)
}
