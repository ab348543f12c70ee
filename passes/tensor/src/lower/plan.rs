//! Decides, for one block, which values are stored, which of them share a loop nest, and in what order all runs.
//!
//! A value is computed inside its users unless that would repeat real work. The others are stored, and
//! [`clusters`] groups them into nests. A value that only its own nest reads is not stored after all.

use super::expression::matching_runs;
use super::nest::{SHORT, cost, long_reduction};
use super::{base, clusters, products, size};
use qopt_ir::{Block, FloatPredicate, HashMap, HashSet, Op, Value};
use qopt_stablehlo::Kind;

/// What a value with several users may cost and still be computed in each, by the number of large tensors it reads.
const REPEATABLE_COST: [i64; 2] = [16, 6];
/// The ops that the runtime does in the buffer of their first operand.
const ROUTINES: [&str; 3] = ["array.cholesky", "array.fourier", "array.solve"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Its elements can be computed one at a time, where they are used.
    Fusible,
    /// A nest of its own, or a call of the runtime.
    Alone,
    /// Not an op on tensors, though it may pass them on.
    Foreign,
}

pub(super) fn role(op: Op) -> Role {
    let on_tensors = op.result_count() > 0 && op.result(0).ty().is_tensor();
    match op.name() {
        "tensor.extract" | "tensor.from_elements" | "tensor.empty" | "array.stack" => Role::Alone,
        name if ROUTINES.contains(&name) => Role::Alone,
        _ if !on_tensors => Role::Foreign,
        "arith.constant" if op.result(0).constant().is_some_and(|value| value.ty().is_shaped()) => Role::Alone,
        "stablehlo.dynamic_update_slice" | "stablehlo.scatter" | "stablehlo.sort" | "stablehlo.dot_general" => {
            Role::Alone
        }
        "stablehlo.concatenate" => {
            let (shape, first) = (op.result(0).ty().shape(), op.operand(0).ty().shape());
            let is_unrolled = shape.last() != first.last() && shape.last() <= Some(&SHORT);
            let is_rotation = op.operand_count() == 2
                && op.operands().iter().all(|part| part.defined_by("stablehlo.slice").is_some());
            if is_unrolled || is_rotation { Role::Fusible } else { Role::Alone }
        }
        "ad.scale" | "ad.divide" => Role::Fusible,
        _ if op.result_count() == 1 && matches!(op.dialect(), "arith" | "math" | "stablehlo" | "array") => {
            Role::Fusible
        }
        _ => Role::Foreign,
    }
}

/// The operands whose buffers an op overwrites with its results.
pub(super) fn overwritten(op: Op) -> Vec<Value> {
    let in_place =
        matches!(op.name(), "stablehlo.dynamic_update_slice" | "stablehlo.scatter") || ROUTINES.contains(&op.name());
    op.operands().into_iter().take(if in_place { op.result_count() } else { 0 }).collect()
}

/// Moves each op that overwrites a buffer down to its first user, past as many readers of the old value as it can.
fn delay_overwrites(block: Block) {
    for op in block.ops().into_iter().rev().filter(|&op| !overwritten(op).is_empty()) {
        let has_later_reader = overwritten(op)
            .into_iter()
            .flat_map(Value::users)
            .any(|user| block.ancestor_of(user).is_some_and(|user| op.is_before(user)));
        let users = op.results().into_iter().flat_map(Value::users).filter_map(|user| block.ancestor_of(user));
        if has_later_reader && let Some(first) = users.reduce(|a, b| if b.is_before(a) { b } else { a }) {
            op.move_before(first);
        }
    }
}

pub(super) struct Step {
    /// One op, or the fusible ops whose results one nest computes, in the block's order.
    pub ops: Vec<Op>,
    /// The stored values that it reads; one that is also overwritten or handed on appears once more for each time.
    pub reads: Vec<Value>,
}

pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// The values that are computed where they are used.
    pub inlined: HashSet<Value>,
}

impl Plan {
    pub fn new(block: Block) -> Self {
        delay_overwrites(block);
        let ops: Vec<(Op, Role)> = block.ops().into_iter().map(|op| (op, role(op))).collect();
        let inlined = choose_inlined(&ops);
        let mut plan = Self { steps: clusters::steps(&ops, &inlined), inlined };
        plan.drop_private_values();
        plan
    }

    fn drop_private_values(&mut self) {
        for step in self.steps.iter_mut().filter(|step| step.ops.len() > 1) {
            step.reads.retain(|read| read.defining_op().is_none_or(|op| !step.ops.contains(&op)));
        }
        let read: HashSet<Value> = self.steps.iter().flat_map(|step| step.reads.iter().copied()).collect();
        for step in self.steps.iter_mut().filter(|step| step.ops.len() > 1) {
            self.inlined.extend(step.ops.extract_if(.., |op| !read.contains(&op.result(0))).map(|op| op.result(0)));
        }
        self.steps.retain(|step| !step.ops.is_empty());
    }
}

/// The outer values that an op's regions use, each once.
pub(super) fn captured(op: Op) -> Vec<Value> {
    let used = op.walk().into_iter().skip(1).flat_map(Op::operands);
    let mut seen = HashSet::default();
    used.filter(|&value| seen.insert(value) && !value.is_defined_inside(op)).collect()
}

/// The operands that an op needs in memory, as opposed to those that it evaluates element by element.
pub(super) fn stored_operands(op: Op, role: Role) -> Vec<Value> {
    let all = match op.name() {
        _ if role == Role::Foreign => [op.operands(), captured(op)].concat(),
        "stablehlo.dot_general" => op.operands().into_iter().map(products::viewed).collect(),
        "stablehlo.sort" => {
            let compared =
                |key: &usize| op.body().argument(2 * key).is_used() || op.body().argument(2 * key + 1).is_used();
            (0..op.operand_count()).filter(compared).map(|key| op.operand(key)).collect()
        }
        "array.view" | "array.solve" => op.operands(),
        _ => overwritten(op),
    };
    all.into_iter().map(base).collect()
}

/// The work that computing one element in place takes, and the large stored tensors that it reads.
#[derive(Clone, Default)]
struct Effort {
    cost: i64,
    reads: Vec<Value>,
}

fn own_cost(op: Op) -> i64 {
    match Kind::of(op) {
        Some(Kind::Transpose { order }) if order.last() != Some(&(order.len() as i64 - 1)) => 4,
        Some(Kind::Gather { .. }) => 7,
        Some(Kind::Pad { .. } | Kind::Concatenate { .. } | Kind::Reduce { .. }) => 1,
        Some(_) => 0,
        None => cost(op.name()),
    }
}

fn choose_inlined(ops: &[(Op, Role)]) -> HashSet<Value> {
    let mut stored: HashSet<Value> = ops.iter().flat_map(|&(op, role)| stored_operands(op, role)).collect();
    for &(op, _) in ops {
        // What is read from a buffer has to be out of it before the buffer is overwritten.
        let readers = overwritten(op).into_iter().flat_map(Value::users).filter(|user| user.result_count() == 1);
        stored.extend(readers.map(|user| user.result(0)).filter(|&part| size(part) < size(op.result(0))));
    }
    let mut efforts: HashMap<Value, Effort> = HashMap::default();
    for &(op, _) in ops.iter().filter(|(_, role)| *role == Role::Fusible) {
        let value = op.result(0);
        let mut effort = Effort { cost: own_cost(op), reads: vec![] };
        let mut operands = op.operands();
        operands.dedup();
        for operand in operands {
            let inner = efforts.get(&operand).cloned().unwrap_or(Effort { cost: 0, reads: vec![operand] });
            let repeats = if op.is("stablehlo.reduce") { size(operand) / size(value).max(1) } else { 1 };
            effort.cost = effort.cost.saturating_add(inner.cost.saturating_mul(repeats));
            let is_new = |read: &Value| size(*read) > size(value) / 4 && !effort.reads.contains(read);
            effort.reads.extend(inner.reads.into_iter().filter(is_new).take(REPEATABLE_COST.len()).collect::<Vec<_>>());
        }
        let is_free = op.is("stablehlo.reshape") || size(value) == 0;
        let must_be_stored = stored.contains(&value) || long_reduction(op).is_some();
        let is_wasteful = !op.is("arith.constant") && (size(value) == 1 || is_worth_storing(value, &effort));
        if is_free || !(must_be_stored || is_wasteful) {
            efforts.insert(value, effort);
        }
    }
    efforts.into_keys().collect()
}

/// The ops that use a value, directly or after reshapes, each with the value as it sees it.
fn consumers(value: Value) -> Vec<(Op, Value)> {
    let mut seen = HashSet::default();
    let users = value.users().filter(|&user| seen.insert(user));
    users
        .flat_map(|user| if user.is("stablehlo.reshape") { consumers(user.result(0)) } else { vec![(user, value)] })
        .collect()
}

fn is_worth_storing(value: Value, effort: &Effort) -> bool {
    let consumers = consumers(value);
    let repeatable = REPEATABLE_COST.get(effort.reads.len()).is_some_and(|&limit| effort.cost <= limit);
    (consumers.len() > 1 && !repeatable)
        || consumers.iter().any(|&(user, seen)| {
            let merges_axes =
                matching_runs(&value.ty().shape(), &seen.ty().shape()).iter().any(|(own, _)| own.len() > 1);
            let rereads = user.is("stablehlo.gather")
                || user
                    .results()
                    .first()
                    .is_some_and(|&result| size(result) >= 2 * size(value) && Kind::of(user).is_some());
            let writes_once =
                matches!(user.name(), "stablehlo.concatenate" | "stablehlo.dynamic_update_slice" | "stablehlo.scatter");
            // Two copies may round differently, and a maximum has to equal one of the elements that it came from.
            let matched = FloatPredicate::of(user) == Some(FloatPredicate::Oeq)
                && consumers.len() > 1
                && user.operands().iter().all(|side| side.constant().is_none());
            // Beyond its edges, a division would see zeros.
            let is_extended =
                matches!(user.name(), "stablehlo.pad" | "stablehlo.concatenate") && role(user) == Role::Fusible;
            (merges_axes && value.constant().is_none())
                || (is_extended && effort.cost >= cost("arith.divsi"))
                || (rereads && !writes_once && effort.cost > 1)
                || (matched && effort.cost > 0)
        })
}
