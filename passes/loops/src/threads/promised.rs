//! Shares the loops that are marked `qopt.parallel`, at any depth and whatever they call.
//!
//! The mark leaves only accumulations to take care of. Each array that a loop adds to is treated in the first way that
//! applies: its iterations provably add to different places; each worker gets a copy; or the additions are atomic. Only
//! the last makes the order of a sum depend on timing, so it is used only if there are threads enough to pay for it.

use super::{Copied, Plan, check_form, split};
use crate::access::{Access, Facts, Kind, is_allocation};
use crate::emit::Build;
use crate::missed::Missed;
use crate::overlap::Schedule;
use crate::reductions::Reductions;
use crate::span::Checks;
use crate::vectorize::cost::of_op;
use qopt_ad::attributes::PARALLEL;
use qopt_ir::{Builder, Call, FloatPredicate, ForOp, Function, HashMap, IntPredicate, Op, Symbols, Value, ValueMap};
use qopt_reversal::{CallGraph, base_pointer};

/// What an atomic addition costs, in the vectoriser's units.
const ATOMIC: f64 = 60.0;
/// The program asked for threads, so far less work will do for each than where qopt finds the loop by itself.
const WORK_PER_WORKER: f64 = 3e4;

pub fn share_promised_loops(function: Function, always: bool, symbols: &mut Symbols) {
    let is_marked = |op: Op| op.has_attr(PARALLEL);
    let mut roots = function.find_all::<ForOp>();
    roots.retain(|root| is_marked(**root) && !root.ancestors().any(is_marked) && !crate::is_launch(**root));
    for root in roots {
        let root = sum_fixed_places(root);
        let facts = Facts::default();
        let planned = super::plan(root, &facts).map(|plan| (plan, vec![])).or_else(|_| plan(root, &facts, symbols));
        let (mut plan, contended) = match planned {
            Ok(planned) => planned,
            Err(missed) => {
                qopt_ir::remarks_enabled().then(|| missed.remark(root, "shared among threads").emit());
                continue;
            }
        };
        let (ops, callees) = (root.body().descendants(), callees(root, symbols));
        (plan.work_per_worker, plan.lends_tapes) = (WORK_PER_WORKER, keeps_tape(&ops, symbols, &mut vec![]));
        let inside_callees = callees.iter().flat_map(|callee| callee.walk());
        let all: Vec<Op> = ops.iter().copied().chain(inside_callees.clone()).collect();
        let atomics = contended.len() + inside_callees.filter(|&op| is_shared_sum(op, None)).count();
        if atomics > 0 {
            root.remark("loop shared among threads, with atomic additions, if there are threads enough");
            keep_serial_version(root, ATOMIC * atomics as f64 / weight(&all), always, symbols);
            contended.into_iter().for_each(make_atomic);
            call_atomic_versions(&ops, &callees, symbols);
        } else {
            root.remark("loop shared among threads, if it is large enough");
        }
        let has_hidden_work = !callees.is_empty() || ops.iter().any(|&op| has_unknown_length(op, root));
        split::split(&plan, &facts, always || has_hidden_work, symbols);
    }
}

/// Removes the marks once nothing reads them.
pub fn forget_promises(function: Function) {
    function.walk().into_iter().for_each(|op| op.remove_attr(PARALLEL));
}

fn has_unknown_length(op: Op, root: ForOp) -> bool {
    op.is("scf.while") || op.is("scf.for") && op.operands()[..2].iter().any(|bound| bound.is_defined_inside(*root))
}

/// The cost of one run of each op.
fn weight(ops: &[Op]) -> f64 {
    1.0 + ops.iter().copied().map(of_op).sum::<f64>()
}

fn callees(root: ForOp, symbols: &Symbols) -> Vec<Function> {
    let (mut all, mut graph) = (vec![], CallGraph::default());
    for direct in CallGraph::called_in(root.body(), symbols) {
        let new: Vec<_> = graph.reachable(direct, symbols).into_iter().chain([direct]).collect();
        new.into_iter().for_each(|callee| all.extend((!all.contains(&callee)).then_some(callee)));
    }
    all
}

/// Whether these ops leave anything on the tape that they do not release themselves.
fn keeps_tape(ops: &[Op], symbols: &Symbols, seen: &mut Vec<Function>) -> bool {
    let is_followed_by_release = |op: Op| {
        let mut later = std::iter::successors(op.next(), |op| op.next());
        later.any(|later| {
            later.is("ad.tape_release")
                && later.operand(0).defining_op().is_some_and(|mark| mark.block() == op.block() && mark.is_before(op))
        })
    };
    let is_released = |op: Op| {
        std::iter::once(op).chain(op.ancestors().filter(|around| ops.contains(around))).any(is_followed_by_release)
    };
    ops.iter().any(|&op| match op.cast::<Call>().and_then(|call| symbols.callee(call)) {
        Some(callee) if callee.entry().is_some() && !seen.contains(&callee) && !is_released(op) => {
            seen.push(callee);
            keeps_tape(&callee.body().descendants(), symbols, seen)
        }
        _ => matches!(op.name(), "ad.tape_alloc" | "ad.tape_defer") && !is_released(op),
    })
}

/// Whether `op` adds to memory other than what one iteration of `root`, or else one call, allocates.
fn is_shared_sum(op: Op, root: Option<ForOp>) -> bool {
    let is_own = |allocation: Op| is_allocation(allocation) && root.is_none_or(|root| root.contains(allocation));
    op.is("ad.accumulate") && !base_pointer(op.operand(1)).defining_op().is_some_and(is_own)
}

/// The ops of a loop's body that touch memory, in order, each with its accesses if they are known.
struct Body(Vec<(Op, Option<Vec<Access>>)>);

impl Body {
    fn of(root: ForOp, facts: &Facts) -> Self {
        let leaves = root
            .body()
            .descendants()
            .into_iter()
            .filter(|op| op.region_count() == 0 && op.dialect() != "ad" || op.is("ad.accumulate"));
        Self(leaves.map(|op| (op, facts.accesses(op).ok())).collect())
    }

    fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.0.iter().flat_map(|(_, accesses)| accesses.iter().flatten())
    }

    /// Whether nothing later in the same iteration may look at the place that `sum` adds to.
    fn may_delay(&self, sum: &Access, root: ForOp, facts: &Facts) -> bool {
        let repeated = sum.op.ancestors().take_while(|&op| op != *root).filter(|op| !op.is("scf.if")).last();
        let mut later = self.0.iter().skip_while(|(op, _)| !repeated.unwrap_or(sum.op).contains(*op));
        later
            .all(|(_, accesses)| accesses.as_ref().is_some_and(|all| all.iter().all(|other| facts.commute(sum, other))))
    }
}

/// Has the loop carry what all its iterations add to one place.
fn sum_fixed_places(mut root: ForOp) -> ForOp {
    let facts = Facts::default();
    let body = Body::of(root, &facts);
    let is_fixed = |sum: &&Access| {
        let is_scalar_sum = sum.kind == Kind::Accumulate && sum.op.operand(0).ty().is_float();
        is_scalar_sum && sum.op.block() == root.body() && !sum.pointer.is_defined_inside(*root)
    };
    let sums: Vec<Op> =
        body.accesses().filter(is_fixed).filter(|sum| body.may_delay(sum, root, &facts)).map(|sum| sum.op).collect();
    for sum in sums {
        let (b, ty) = (Builder::before(sum), sum.operand(0).ty());
        root.body()
            .terminator()
            .append_operands(&[b.add_freely(root.body().add_argument(ty, sum.location()), sum.operand(0))]);
        root =
            root.extend(&[Builder::before(*root).float(ty, -0.0)], &[ty]).cast().expect("a rebuilt op keeps its name");
        crate::emit::accumulate_unless_zero(
            &Builder::after(*root),
            root.result(root.result_count() - 1),
            sum.operand(1),
            sum,
        );
        sum.erase();
    }
    root
}

/// Also returns the accumulations that must be atomic.
fn plan(root: ForOp, facts: &Facts, symbols: &Symbols) -> Result<(Plan, Vec<Op>), Missed> {
    check_form(root)?;
    let (reductions, body, mut checks) = (Reductions::of(root)?, Body::of(root, facts), Checks::default());
    let mut groups: Vec<Vec<Access>> = vec![];
    for mut sum in body.accesses().filter(|access| is_shared_sum(access.op, Some(root))).cloned() {
        checks.assume_no_wrap(facts, &mut sum, *root);
        match groups.iter_mut().find(|group| group[0].base == sum.base) {
            Some(group) => group.push(sum),
            None => groups.push(vec![sum]),
        }
    }
    let apart = Schedule { root, facts, lanes: None, is_delayed: &|_| false };
    let copy = |group: &[Access]| {
        let is_stable = |table: &Access| {
            body.0.iter().all(|(_, known)| known.is_some())
                && body.accesses().all(|other| other.kind == Kind::Read || !facts.may_alias(table, other))
        };
        let copied =
            Copied::of(root, group, facts).filter(|_| group.iter().all(|sum| body.may_delay(sum, root, facts)))?;
        copied.extents.iter().flat_map(|extent| &extent.tables).all(is_stable).then_some(copied)
    };
    let (mut copied, mut contended) = (vec![], vec![]);
    let mut share = |group: Vec<Access>, contended: &mut Vec<Access>| match copy(&group) {
        Some(array) => copied.push(array),
        None => contended.extend(group),
    };
    let (own, shared): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| apart.checks(group, Checks::default()).is_ok());
    shared.into_iter().for_each(|group| share(group, &mut contended));
    let meets_atomic = own.iter().flatten().any(|sum| contended.iter().any(|other| facts.may_alias(sum, other)))
        || callees(root, symbols).iter().flat_map(|callee| callee.walk()).any(|op| is_shared_sum(op, None));
    match apart.checks(&own.concat(), checks.clone()) {
        Ok(more) if !meets_atomic => checks = more,
        _ => own.into_iter().for_each(|group| share(group, &mut contended)),
    }
    let plan = Plan {
        root,
        reductions,
        copied,
        spares_first_copy: false,
        checks,
        work_per_worker: WORK_PER_WORKER,
        lends_tapes: false,
    };
    Ok((plan, contended.into_iter().map(|sum| sum.op).collect()))
}

/// Runs a plain copy of the loop unless the threads outnumber the cost of the atomics, relative to all else.
fn keep_serial_version(root: ForOp, overhead: f64, always: bool, symbols: &mut Symbols) {
    let b = &Builder::before(*root);
    let threads = b.call(symbols.declare("qopt_thread_count", &[], Some(b.i64())), &[]).result(0);
    let least = b.float(b.f64(), if always { 1.0 } else { 1.0 + overhead });
    let are_enough = b.cmpf(FloatPredicate::Ogt, b.value("arith.sitofp", &[threads], b.f64()), least);
    let pays = b.andi(are_enough, b.cmpi(IntPredicate::Sgt, b.trip_count(root), b.long(1)));
    let serial = |b: &Builder| {
        let copy = b.clone_op(*root, &mut ValueMap::new());
        copy.walk().into_iter().for_each(|op| op.remove_attr(PARALLEL));
        copy.results()
    };
    let choice = b.if_else(pays, &root.result_types(), |_| vec![], serial);
    root.results().into_iter().zip(choice.results()).for_each(|(old, new)| old.replace_uses(new));
    let end = choice.then_block().terminator();
    root.move_before(end);
    end.set_operands(&root.results());
}

fn make_atomic(sum: Op) {
    const FADD: i64 = 11;
    const MONOTONIC: i64 = 2;
    let (b, term) = (&Builder::before(sum), sum.operand(0));
    let add = |term: Value, pointer: Value| {
        b.if_then(b.cmpf(FloatPredicate::Une, term, b.zero(term.ty())), |b| {
            let op = b.op("llvm.atomicrmw").operands(&[pointer, term]);
            op.attr("bin_op", b.i64_attr(FADD)).attr("ordering", b.i64_attr(MONOTONIC)).value(term.ty());
        });
    };
    match term.ty().shape()[..] {
        [lanes] => {
            (0..lanes).for_each(|k| add(b.lane(term, k), b.element_at(sum.operand(1), term.ty().element(), b.long(k))))
        }
        _ => add(term, sum.operand(1)),
    }
    sum.erase();
}

fn call_atomic_versions(ops: &[Op], callees: &[Function], symbols: &mut Symbols) {
    let mut copy =
        |callee: &Function| (callee.symbol(), symbols.clone_function(*callee, &format!("{}.atomic", callee.symbol())));
    let versions: HashMap<&str, Function> = callees.iter().map(&mut copy).collect();
    let inside: Vec<Op> = callees.iter().flat_map(|callee| versions[callee.symbol()].walk()).collect();
    for &op in ops.iter().chain(&inside).filter(|op| !op.is_erased()) {
        if let Some(version) = op.cast::<Call>().and_then(|call| versions.get(call.callee()?)) {
            op.set_attr("callee", op.context().symbol_attr(version.symbol()));
        }
    }
    inside.iter().for_each(|op| op.remove_attr(PARALLEL));
    inside.into_iter().filter(|&op| is_shared_sum(op, None)).for_each(make_atomic);
}
