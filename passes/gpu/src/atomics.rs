//! Decides which updates of adjoints must be atomic: those for which no proof shows that one thread owns the address.

use crate::emit::{ADD_FLOAT, Build, EXCHANGE};
use crate::takes;
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::REWRITES_WORD;
use qopt_analysis::{Access, Analysis, Conditions, Formula, Loop, Moments, Object, underlying_object};
use qopt_ir::{Attr, Builder, ForOp, Op, Value};

/// With more sums than this in a launch, proofs about each pair would take too long.
const MOST_SUMS: usize = 48;

/// Whether an op is an `atomicAdd` of floats whose result is not used, which is what `ad.accumulate` says too.
pub fn is_float_sum(op: Op) -> bool {
    op.is("llvm.atomicrmw") && !op.is_used() && op.attr("bin_op").and_then(Attr::as_int) == Some(ADD_FLOAT)
}

/// Whether an op is a sum into memory, or the store that ends a [take](takes). Either has its address second.
pub fn is_update(op: Op) -> bool {
    is_sum(op) || takes::load_of(op).is_some()
}

fn is_sum(op: Op) -> bool {
    op.is("ad.accumulate") || op.has_attr(REWRITES_WORD)
}

/// Whether a launch does something whose outcome shows in which order its threads ran.
pub fn reveals_order(scope: Op) -> bool {
    let is_exchange = |op: Op| op.attr("bin_op").and_then(Attr::as_int) == Some(EXCHANGE);
    scope.walk().into_iter().any(|op| match op.name() {
        "llvm.atomicrmw" => op.is_used() || is_exchange(op),
        name => matches!(name, "llvm.cmpxchg" | "llvm.fence"),
    })
}

pub fn write_sums_as_accumulations(scope: Op) {
    for op in scope.walk().into_iter().filter(|&op| is_float_sum(op)) {
        Builder::before(op).accumulate(op.operand(1), op.operand(0));
        op.erase();
    }
}

/// The allocation that a pointer leads into, if that is known.
pub fn allocation_of(pointer: Value) -> Option<Value> {
    if let Object::Allocation(memory) = underlying_object(pointer) { Some(memory) } else { None }
}

pub fn make_atomic_unless_private(update: Op) {
    if allocation_of(update.operand(1)).is_none() {
        make_atomic(update);
    }
}

fn make_atomic(update: Op) {
    match takes::load_of(update) {
        Some(load) => load.replace_with(&[takes::exchange(&Builder::before(load), update)]),
        None if update.has_attr(REWRITES_WORD) => {
            let mut earlier = std::iter::successors(update.previous(), |op| op.previous());
            let load = earlier.find(|op| op.is("llvm.load")).expect("the word is loaded before it is rewritten");
            Builder::before(load).retry_until_alone(load, update);
        }
        None => add_atomically(&Builder::before(update), update.operand(0), update.operand(1)),
    }
    update.erase();
}

/// Zero is left out: it is common among adjoints, and the address of an empty sum may not be valid.
pub fn unless_zero(b: &Builder, term: Value, add: impl FnOnce(&Builder)) {
    b.if_then(b.cmpf(qopt_ir::FloatPredicate::Une, term, b.zero(term.ty())), add);
}

pub fn add_atomically(b: &Builder, term: Value, pointer: Value) {
    for (term, pointer) in b.elements(term, pointer) {
        unless_zero(b, term, |b| _ = b.atomic(ADD_FLOAT, pointer, term));
    }
}

#[derive(Clone, Copy)]
pub enum Ownership {
    Owned,
    /// If this value, which is computed before the launch, says that no arrays overlap.
    OwnedIf(Value),
    Contended,
}

/// Judges each update in `launch`, a nest in which the iterations of some loops run at once. `is_parallel` says of a loop
/// whether it does so for an update.
pub fn ownership(launch: ForOp, is_parallel: impl Fn(Op, Op) -> bool) -> Vec<(Op, Ownership)> {
    let mut analysis = Analysis::new();
    let sums: Vec<Op> = launch.walk().into_iter().filter(|&op| is_update(op)).collect();
    let accesses: Vec<Access> = sums.iter().flat_map(|&op| analysis.accesses(op).unwrap_or_default()).collect();
    let is_sum = |access: &Access| is_sum(access.op);
    let mut judge = |own: &Access| {
        let mut conditions = Conditions::default();
        let is_private_to = |op: Op| allocation_of(own.base).is_some_and(|memory| memory.is_defined_inside(op));
        let is_affordable = accesses.iter().filter(|other| is_sum(other) == is_sum(own)).count() <= MOST_SUMS;
        let around = own.op.ancestors().take_while(|&op| launch.contains(op));
        for each in around.filter(|&op| is_parallel(op, own.op) && !is_private_to(op)) {
            let (now, other) = analysis.counters(each.cast::<Loop>()?, each);
            let moments = Moments { within: each, relation: Formula::less(now, other) };
            // Threads that read alike meet in sums, through any names. Those that write alike use one name.
            let may_meet = |rival: &Access| is_sum(own) && is_sum(rival) || rival.base == own.base;
            let rivals = accesses.iter().filter(|rival| each.contains(rival.op) && may_meet(rival));
            let mut pairs = rivals.flat_map(|rival| [(own, rival), (rival, own)]);
            let is_alone = pairs.all(|(a, b)| is_affordable && analysis.independence(a, b, &moments, &mut conditions));
            is_alone.then_some(())?;
        }
        if conditions.is_empty() {
            return Some(Ownership::Owned);
        }
        let test = analysis.run_time_test(&conditions, *launch)?;
        let is_known_before = test.polys().into_iter().all(|poly| analysis.is_invariant(poly, *launch));
        is_known_before.then(|| Ownership::OwnedIf(analysis.emit_formula(&Builder::before(*launch), &test)))
    };
    let verdict = |op: Op| {
        (op, accesses.iter().find(|access| access.op == op).and_then(&mut judge).unwrap_or(Ownership::Contended))
    };
    sums.iter().copied().map(verdict).collect()
}

impl Ownership {
    pub fn apply(self, update: Op) {
        match takes::load_of(update) {
            Some(load) => self.apply_to_take(load, update),
            None => self.apply_to_sum(update),
        }
    }

    fn apply_to_take(self, load: Op, store: Op) {
        match self {
            Self::Owned => {}
            Self::OwnedIf(is_owned) => {
                let b = Builder::before(load);
                let exchange = |b: &Builder| vec![takes::exchange(b, store)];
                let branch = b.if_else(is_owned, &load.result_types(), |_| vec![], exchange);
                crate::wrap::move_into(load, branch);
                let after = Builder::after(load);
                store.set_operand(0, after.zero(load.result(0).ty()));
                after.insert(store);
            }
            Self::Contended => {
                store.remark("this store's adjoint is taken atomically: other threads may store to the same address");
                make_atomic(store);
            }
        }
    }

    fn apply_to_sum(self, accumulation: Op) {
        match self {
            Self::Owned => accumulation.remark("this sum is not atomic: one thread owns its address"),
            Self::OwnedIf(is_owned) if accumulation.is("ad.accumulate") => {
                accumulation.remark("this sum is atomic only if the launch's arrays overlap");
                let branch = Builder::before(accumulation).if_else(is_owned, &[], |_| vec![], |_| vec![]);
                let [plain, atomic] = [branch.then_block(), branch.ensure_else_block()].map(Builder::before_terminator);
                make_atomic(atomic.clone_with(accumulation, &accumulation.operands()));
                plain.insert(accumulation);
            }
            _ => {
                accumulation.remark("this sum is atomic: other threads may add to the same address");
                make_atomic(accumulation);
            }
        }
    }
}

/// An accumulation whose address is the same all through a loop, and is computed before it.
#[derive(Clone, Copy)]
pub struct FixedSum {
    pub op: Op,
    pub pointer: Value,
}

/// Those that can wait until `scope` ends, since nothing else in it touches their array.
pub fn fixed_sums(scope: ForOp) -> Vec<FixedSum> {
    let (mut analysis, ops) = (Analysis::new(), scope.walk());
    let plain = ops.iter().filter(|op| op.region_count() == 0 && !op.is("ad.accumulate"));
    let others: Vec<Access> = plain.flat_map(|&op| analysis.accesses(op).unwrap_or_default()).collect();
    let fixed = |op: Op| {
        let base = analysis.address(op.operand(1)).base;
        let is_alone =
            others.iter().all(|other| other.base != base) && matches!(op.operand(0).ty().width(), Some(32 | 64));
        Some(FixedSum { op, pointer: is_alone.then(|| computed_before(*scope, op.operand(1)))?? })
    };
    ops.into_iter().filter(|op| op.is("ad.accumulate")).filter_map(fixed).collect()
}

/// Makes the sum go into a new variable, which starts as zero at `b`.
pub fn redirect_to_variable(b: &Builder, sum: FixedSum) -> Value {
    let ty = sum.op.operand(0).ty();
    let variable = b.alloca(ty, b.long(1));
    b.store(b.zero(ty), variable);
    sum.op.set_operand(1, variable);
    sum.op.remove_attr(qopt_ad::attributes::ALIAS);
    variable
}

/// A value of `scope` that does not change in it, moved ahead of it.
fn computed_before(scope: Op, value: Value) -> Option<Value> {
    if value.is_defined_inside(scope) {
        let op = value.defining_op().filter(|op| op.region_count() == 0 && op.is_pure())?;
        op.operands().into_iter().try_for_each(|operand| computed_before(scope, operand).map(drop))?;
        op.move_before(scope);
    }
    Some(value)
}
