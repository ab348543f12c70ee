//! Shares the iterations of a derivative's outermost loops among threads, when there is enough work.
//!
//! Each worker gets one block of iterations, or several in turn if they are uneven. Where iterations accumulate into the
//! same array, each worker but the first gets a zeroed copy, and the copies are added in the workers' order. So the result
//! depends on the number of threads, but not on their timing. With one worker the same code runs on the arrays themselves.
//!
//! [`share_loops`] wraps a loop in loops over workers and blocks, which the vectoriser looks through. Afterwards
//! [`outline`] moves the workers' loop into a function for the thread pool.

mod outline;
mod promised;
mod split;

pub use outline::outline;
pub use promised::{forget_promises, share_promised_loops};

use crate::access::{Access, Facts, Kind};
use crate::buffers::Buffers;
use crate::extent::Extent;
use crate::math::is_elementary;
use crate::missed::Missed;
use crate::overlap::Schedule;
use crate::reductions::Reductions;
use crate::span::Checks;
use crate::vectorize::cost::{constant_trips, of_op, scalar_nest};
use crate::vectorize::outermost_loops;
use qopt_ir::{ForOp, Function, Symbols, Type, Value};

/// Unit attribute on the loop over workers.
const WORKERS: &str = "qopt.workers";
/// Unit attribute on such a loop in the backward sweep, whose first iterations are the forward sweep's last.
const MIRRORED: &str = "qopt.mirrored_workers";
/// Unit attribute on a `select` of a worker's copy or the array itself, which stands for that array in the worker.
const STANDS_FOR: &str = "qopt.stands_for_array";

/// Unit attribute on the op that gives what a block's length is a multiple of, which the vectoriser decides.
const BLOCK_UNIT: &str = "qopt.block_unit";

/// The cost of an iteration without inner loops, from which computing outweighs streaming through memory.
const HEAVY_ITERATION: f64 = 60.0;
/// A loop with less of its function's work is not worth the code that sharing adds.
const LEAST_SHARE: f64 = 0.05;
const WORK_PER_WORKER: f64 = 2e5;
/// Inside a loop that stays in order, a shallower nest does too little with its arrays to pay for moving them between cores.
const DEEP_NEST: usize = 3;

struct Plan {
    root: ForOp,
    reductions: Reductions,
    copied: Vec<Copied>,
    /// Whether the first worker may add to the copied arrays themselves, since no other worker reaches them.
    spares_first_copy: bool,
    checks: Checks,
    /// The work, in the vectoriser's units, that makes waking a thread worthwhile.
    work_per_worker: f64,
    /// Whether iterations leave records for the backward sweep, so that each worker needs a tape that lasts.
    lends_tapes: bool,
}

/// An array of which each worker has its own copy.
struct Copied {
    base: Value,
    element: Type,
    extents: Vec<Extent>,
}

pub fn share_loops(function: Function, always: bool, symbols: &mut Symbols) {
    let mut roots = outermost_loops(*function);
    roots.retain(|root| !root.ancestors().any(|around| around.has_attr(WORKERS)));
    let total: f64 = roots.iter().copied().map(scalar_nest).sum();
    let matters = |root: ForOp| always || scalar_nest(root) > LEAST_SHARE * total;
    roots.retain(|&root| matters(root));
    roots.reverse();
    let mut shared = vec![];
    while let Some(root) = roots.pop() {
        // The segments of a checkpointed loop are reversed in a `while`.
        let is_time_loop = root.ancestors().any(|around| around.is("scf.while")) && !shared.contains(&root.location());
        let facts = Facts::default();
        match (always || !is_time_loop && may_be_large(root)).then(|| plan(root, &facts)) {
            Some(Ok(plan)) => {
                root.remark("loop shared among threads, if it is large enough");
                shared.push(root.location());
                split::split(&plan, &facts, always, symbols);
                continue;
            }
            Some(Err(missed)) if qopt_ir::remarks_enabled() => missed.remark(root, "shared among threads").emit(),
            _ => {}
        }
        roots.extend(outermost_loops(*root).into_iter().rev().filter(|&inner| depth(inner) >= DEEP_NEST));
    }
}

fn depth(root: ForOp) -> usize {
    1 + outermost_loops(*root)
        .into_iter()
        .filter(|&inner| constant_trips(inner).is_none())
        .map(depth)
        .max()
        .unwrap_or(0)
}

/// A loop that only streams through memory gains too little for the code that sharing adds.
fn may_be_large(root: ForOp) -> bool {
    let is_search = || (0..root.result_count()).any(|index| crate::search::Search::of(root, index).is_some());
    let ops = root.body().descendants();
    let is_nest = ops.iter().any(|op| op.is("scf.for"));
    let is_heavy =
        is_nest || ops.iter().any(|&op| is_elementary(op)) || ops.into_iter().map(of_op).sum::<f64>() > HEAVY_ITERATION;
    let is_short = constant_trips(root).is_some_and(|trips| trips < if is_nest { 4 } else { 1024 });
    (is_heavy || is_search()) && !is_short
}

fn check_form(root: ForOp) -> Result<(), Missed> {
    if root.step().constant_int() != Some(1) || root.is_unsigned() || root.counter().ty() != root.context().i64() {
        return Err(Missed::new(*root, "it does not count up by one in 64 bits"));
    }
    let is_plain = |value: &Value| value.ty().size().is_some() && !value.ty().is_index();
    if !root.captures().iter().all(is_plain) {
        return Err(Missed::new(*root, "it uses a value that cannot be handed to a thread"));
    }
    Ok(())
}

fn plan(root: ForOp, facts: &Facts) -> Result<Plan, Missed> {
    check_form(root)?;
    let reductions = Reductions::of(root)?;
    let mut shared = facts.accesses(*root).map_err(Missed::unknown_effects)?;
    let buffers = Buffers::of(root)?;
    shared.retain(|access| buffers.of_pointer(access.pointer).is_none());
    let mut assumed = Checks::default();
    shared.iter_mut().for_each(|access| assumed.assume_no_wrap(facts, access, *root));
    let mut copied: Vec<Copied> = vec![];
    for (place, access) in shared.iter().enumerate() {
        if shared[..place].iter().all(|earlier| earlier.base != access.base) {
            let group: Vec<Access> = shared.iter().filter(|other| other.base == access.base).cloned().collect();
            let alone = Schedule { root, facts, lanes: None, is_delayed: &|_| false };
            if group.iter().all(|member| member.kind == Kind::Accumulate)
                && alone.checks(&group, Checks::default()).is_err()
            {
                let unbounded = || Missed::new(access.op, "iterations add to an array whose extent is not known");
                copied.push(Copied::of(root, &group, facts).ok_or_else(unbounded)?);
            }
        }
    }
    let is_delayed = |access: &Access| copied.iter().any(|array| array.base == access.base);
    let checks = Schedule { root, facts, lanes: None, is_delayed: &is_delayed }.checks(&shared, assumed)?;
    let (delayed, direct): (Vec<&Access>, Vec<&Access>) = shared.iter().partition(|access| is_delayed(access));
    let meet = |a: &Access, b: &Access| b.kind == Kind::Accumulate && facts.may_alias(a, b);
    let spares_first_copy = !delayed.iter().any(|a| direct.iter().any(|b| meet(a, b)));
    let is_changed =
        |table: &Access| shared.iter().any(|other| other.kind != Kind::Read && facts.may_alias(table, other));
    if let Some(table) = copied.iter().flat_map(|array| &array.extents).flat_map(|e| &e.tables).find(|t| is_changed(t))
    {
        return Err(Missed::new(table.op, "iterations add to an array through a table that may change"));
    }
    Ok(Plan {
        root,
        reductions,
        copied,
        spares_first_copy,
        checks,
        work_per_worker: WORK_PER_WORKER,
        lends_tapes: false,
    })
}

impl Copied {
    fn of(root: ForOp, group: &[Access], facts: &Facts) -> Option<Self> {
        let (base, element) = (group[0].base, group[0].op.operand(0).ty());
        let context = element.context();
        let size = i128::from(element.size().filter(|_| element == context.f32() || element == context.f64())?);
        let is_element = |access: &Access| access.op.operand(0).ty() == element && access.offset.content() % size == 0;
        let extents = Extent::of_all(group, root, facts)?;
        let only_here = !base.is_defined_inside(*root) && is_only_offset(base, root);
        (only_here && group.iter().all(|access| is_element(access) && root_of(access.pointer) == base))
            .then_some(Self { base, element, extents })
    }
}

/// Whether all that `root` does with a pointer, or with one at an offset from it, is to accumulate there.
fn is_only_offset(pointer: Value, root: ForOp) -> bool {
    pointer.users().all(|user| match user.name() {
        "llvm.getelementptr" => is_only_offset(user.result(0), root),
        name => name == "ad.accumulate" || !root.contains(user),
    })
}

fn root_of(pointer: Value) -> Value {
    pointer.defined_by("llvm.getelementptr").map_or(pointer, |gep| root_of(gep.operand(0)))
}
