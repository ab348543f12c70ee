//! Runs neighbouring iterations of a derivative's loops in the lanes of vectors.
//!
//! Takes `scf.for` loops on LLVM pointers. In each nest, the loop that is cheapest to vectorise is chosen, whether
//! innermost or not. Branches become masks, carried sums, extremes and searches become partial results, and memory
//! that an iteration allocates gets one copy for each lane. Arrays that may overlap are tested at run time, and the
//! original loop takes over if they do. Only the order of sums changes. Every loop gets a remark.

pub mod cost;
mod memory;
mod plan;
mod records;
mod rows;
mod shapes;
mod stages;
mod stencil;
mod uneven;
mod widen;

use crate::access::{Access, Facts, Kind};
use crate::emit::{LANES, SCAFFOLDING, mark_finished};
use crate::missed::Missed;
use crate::overlap::Schedule;
use crate::pack::Packing;
use crate::span::Checks;
use plan::{Pattern, Plan};
use qopt_ir::{Diagnostic, ForOp, Function, HashMap, Op, remarks_enabled};
use rows::Rows;
use stages::Stages;

/// Vectorising an outer loop keeps a second copy of the nest, so it has to win by more.
const GAIN_FOR_INNER: f64 = 1.1;
const GAIN_FOR_OUTER: f64 = 1.3;
/// With less work than this beside its inner loops, an iteration is unlikely to have short ones.
const WORK_BESIDE_SHORT_LOOPS: f64 = 7.0;

/// A nest with less than this share of a function's work is not worth a second copy.
const MINOR_SHARE: f64 = 0.02;

#[derive(Clone, Copy)]
struct Policy {
    always: bool,
    only_innermost: bool,
}

struct Verdict {
    /// The inner loops that stay scalar, if the loop is to be vectorised.
    choice: Result<Rows, Missed>,
    cost: f64,
    is_minor: bool,
}

type Verdicts = HashMap<ForOp, Verdict>;

/// With `always`, a loop that can be vectorised is, whatever it costs. Returns the share of the work that was.
pub fn vectorize(roots: &[ForOp], always: bool) -> f64 {
    let (mut verdicts, facts, mut remarks) = (Verdicts::default(), Facts::default(), vec![]);
    let total: f64 = roots.iter().copied().map(cost::scalar_nest).sum();
    for &root in roots {
        let is_minor = cost::scalar_nest(root) < MINOR_SHARE * total;
        judge(root, &facts, Policy { always, only_innermost: is_minor && !always }, &mut verdicts);
    }
    let covered: f64 = roots.iter().map(|&root| vectorized_work(root, &verdicts)).sum();
    let Some(function) = roots.first().and_then(|root| root.enclosing::<Function>()) else { return 0.0 };
    // From the last loop to the first, so that no fact that is still needed speaks of a replaced value.
    roots.iter().rev().for_each(|&root| carry_out(root, &facts, &verdicts, Some(&mut remarks)));
    vectorize_rows(function, always);
    remarks.into_iter().rev().filter(|_| remarks_enabled()).for_each(Diagnostic::emit);
    covered / total.max(1.0)
}

fn vectorize_rows(function: Function, always: bool) {
    let (mut verdicts, facts) = (Verdicts::default(), Facts::default());
    for row in function.find_all::<ForOp>().into_iter().rev().filter(|row| row.has_attr(rows::ROW)) {
        row.remove_attr(rows::ROW);
        judge(row, &facts, Policy { always, only_innermost: true }, &mut verdicts);
        carry_out(row, &facts, &verdicts, None);
    }
}

fn vectorized_work(root: ForOp, verdicts: &Verdicts) -> f64 {
    match verdicts[&root].choice {
        Ok(_) => cost::scalar_nest(root),
        Err(_) => {
            cost::scalar_loop(root, &mut |inner| vectorized_work(inner, verdicts))
                - cost::scalar_loop(root, &mut |_| 0.0)
        }
    }
}

/// The loops inside `op` that no other loop inside it holds.
pub fn outermost_loops(op: Op) -> Vec<ForOp> {
    let ops = op.blocks().into_iter().flat_map(|block| block.ops());
    let own = |op: Op| op.cast::<ForOp>().filter(|&root| !root.has_attr(SCAFFOLDING));
    ops.flat_map(|op| own(op).map_or_else(|| outermost_loops(op), |root| vec![root])).collect()
}

/// Decides for each loop of a nest whether to vectorise it, and returns the cost of the best choice.
fn judge(root: ForOp, facts: &Facts, policy: Policy, verdicts: &mut Verdicts) -> f64 {
    let scalar = cost::scalar_loop(root, &mut |inner| judge(inner, facts, policy, verdicts));
    let is_passed_over = policy.only_innermost && !outermost_loops(*root).is_empty();
    let chosen = match is_passed_over {
        true => Err(Missed::new(*root, "it is a small part of the work")),
        false => choose(root, facts, policy, scalar, &|inner| verdicts[&inner].cost),
    };
    // Jammed rows still stream their arrays once for each iteration further out, so they must not keep that loop
    // from being vectorised instead.
    let cost = chosen.as_ref().ok().filter(|chosen| chosen.0.jammed.is_empty()).map_or(scalar, |chosen| chosen.1);
    verdicts.insert(root, Verdict { choice: chosen.map(|chosen| chosen.0), cost, is_minor: policy.only_innermost });
    cost
}

/// The inner loops that stay scalar in the cheapest way of vectorising a loop, and its cost, if that beats `scalar`.
fn choose(
    root: ForOp,
    facts: &Facts,
    policy: Policy,
    scalar: f64,
    alone: &dyn Fn(ForOp) -> f64,
) -> Result<(Rows, f64), Missed> {
    let priced = |plan: Plan| (cost::vector_loop(&plan, facts, &cost::stages(&plan), scalar, alone), plan);
    let mut best = priced(plan(root, None, facts)?);
    for rows in cost::other_rows(&best.1, facts, alone) {
        best = std::cmp::min_by(best, priced(plan(root, Some(rows), facts)?), |a, b| a.0.total_cmp(&b.0));
    }
    let (vector, plan) = best;
    let gain = if plan.is_innermost { GAIN_FOR_INNER } else { GAIN_FOR_OUTER };
    let is_faster = policy.always || vector * gain < scalar;
    // The tests take long to find, but a dependence is the more useful reason.
    if is_faster || remarks_enabled() {
        checks(&plan, &cost::stages(&plan), facts)?;
    }
    if is_faster { Ok((plan.rows, vector)) } else { Err(Missed::new(*root, "it would not be faster")) }
}

fn plan(root: ForOp, rows: Option<Rows>, facts: &Facts) -> Result<Plan, Missed> {
    if !facts.has_plain_counter(root) {
        return Err(Missed::new(*root, "its counter may not fit a signed machine integer"));
    }
    let plan = Plan::of(root, facts, rows)?;
    let is_contended = |access: &&Access| access.kind == Kind::Write && *plan.pattern(access.op) == Pattern::Same;
    match plan.shared.iter().find(is_contended) {
        Some(access) => Err(Missed::new(access.op, "one iteration may write memory that another uses")),
        None => Ok(plan),
    }
}

fn checks(plan: &Plan, stages: &Stages, facts: &Facts) -> Result<Checks, Missed> {
    let is_delayed = |access: &Access| plan.sums.contains(&access.op) || plan.is_in_stencil(access.op);
    let schedule = Schedule { root: plan.root, facts, lanes: Some(stages.widths[0]), is_delayed: &is_delayed };
    let mut checks = schedule.checks(&plan.shared, plan.assumed.clone())?;
    plan.rows.short.iter().for_each(|&inner| checks.require_non_negative(rows::spare_trips(inner, facts)));
    Ok(checks)
}

fn prepare(root: ForOp, rows: &Rows, facts: &Facts) -> Result<(Plan, Stages, Checks), Missed> {
    let plan = plan(root, Some(rows.clone()), facts)?;
    let stages = cost::stages(&plan);
    let checks = checks(&plan, &stages, facts)?;
    Ok((plan, stages, checks))
}

/// There are no `remarks` inside a loop that only runs the iterations that its vector form left over. Such a loop
/// matters little, so only its innermost loops are vectorised, and in one stage.
fn carry_out(root: ForOp, facts: &Facts, verdicts: &Verdicts, mut remarks: Option<&mut Vec<Diagnostic>>) {
    let (inner, is_rest) = (outermost_loops(*root), remarks.is_none());
    let mut after_packing = None;
    let outcome = match &verdicts[&root].choice {
        Ok(_) if is_rest && !inner.is_empty() => Err(Missed::new(*root, "it only runs what is left over")),
        Ok(rows) => rewrite(root, rows, facts, &mut after_packing, is_rest),
        Err(missed) => Err(missed.clone()),
    };
    if outcome.is_err()
        && !verdicts[&root].is_minor
        && let Some(remarks) = &mut remarks
    {
        remarks.extend(add_short_version(root, facts));
    }
    if is_rest && outcome.is_err() {
        mark_finished(*root);
    }
    for &inner in inner.iter().rev() {
        let remarks = remarks.as_deref_mut().filter(|_| outcome.is_err());
        carry_out(inner, after_packing.as_ref().unwrap_or(facts), verdicts, remarks);
    }
    remarks
        .into_iter()
        .for_each(|all| all.push(outcome.clone().unwrap_or_else(|missed| missed.remark(root, "vectorised"))));
}

/// Vectorises a loop for the runs in which its inner loops are too short for that, as those over coordinates are.
fn add_short_version(root: ForOp, facts: &Facts) -> Option<Diagnostic> {
    (cost::beside_inner_loops(root) > WORK_BESIDE_SHORT_LOOPS).then_some(())?;
    let (plan, stages, checks) = prepare(root, &Rows::short(root, facts)?, facts).ok()?;
    let scalar = cost::short_nest(root, &plan.rows.short);
    let vector = cost::vector_loop(&plan, facts, &stages, scalar, &cost::scalar_nest);
    (vector * GAIN_FOR_OUTER < scalar).then(|| {
        stages::rewrite(&plan, facts, &stages, &checks);
        let text = format!("loop vectorised with {} lanes if its inner loops are short", stages.widths[0]);
        Diagnostic::remark(root.location(), text)
    })
}

fn rewrite(
    root: ForOp,
    rows: &Rows,
    facts: &Facts,
    after_packing: &mut Option<Facts>,
    is_rest: bool,
) -> Result<Diagnostic, Missed> {
    let mut prepared = prepare(root, rows, facts)?;
    let packings = if is_rest { vec![] } else { packings(&prepared.0, facts) };
    if !packings.is_empty() {
        packings.iter().for_each(|packing| packing.apply(facts, prepared.1.widths[0]));
        prepared = prepare(root, rows, after_packing.insert(Facts::default()))?;
    }
    let (plan, mut stages, checks) = prepared;
    if is_rest || plan.is_innermost && !root.ancestors().any(is_repeated) && stages.widths.len() > 1 {
        // A loop that runs once is either long or does not matter.
        stages.widths = vec![if is_rest { stages.narrowest() } else { stages.widths[0] }];
    }
    let tested = if checks.is_empty() { "" } else { ", after a test of its addresses" };
    let rows = if rows.jammed.is_empty() { "" } else { " that share inner loops along their rows" };
    let remark =
        Diagnostic::remark(root.location(), format!("loop vectorised with {} lanes{rows}{tested}", stages.widths[0]));
    if let Some(around) = root.parent().filter(|around| around.has_attr(SCAFFOLDING)) {
        around.set_attr(LANES, root.context().i64_attr(stages.widths[0]));
    }
    stages::rewrite(&plan, after_packing.as_ref().unwrap_or(facts), &stages, &checks);
    Ok(remark)
}

fn is_repeated(op: Op) -> bool {
    op.is("scf.while") || op.is("scf.for") && !op.has_attr(SCAFFOLDING)
}

fn packings(plan: &Plan, facts: &Facts) -> Vec<Packing> {
    let strided = plan.in_lanes().filter(|access| matches!(plan.pattern(access.op), Pattern::Strided(_)));
    let scattered = strided.filter(|access| plan.direction(access).is_none());
    scattered.filter_map(|access| Packing::for_lanes_of(plan.root, access.op, facts)).collect()
}
