//! Whether running iterations side by side keeps the order of every two accesses to the same bytes.
//!
//! Every question is put as "are these two spans of memory apart?". What cannot be proved is tested at run time.

use crate::access::{Access, Facts, Kind, is_on_tape};
use crate::missed::Missed;
use crate::span::{Checks, Span};
use qopt_ad::attributes::PARALLEL;
use qopt_analysis::Poly;
use qopt_ir::{ForOp, Op};

/// More run-time tests than this cost more, in code and in time, than they are likely to gain.
const MOST_CHECKS: usize = 24;

/// A way of running a loop.
pub struct Schedule<'a> {
    pub root: ForOp,
    pub facts: &'a Facts,
    /// How many neighbouring iterations run in lockstep. With `None`, all run at once, each at its own pace.
    pub lanes: Option<i64>,
    /// Whether an accumulation reaches memory only at some later time.
    pub is_delayed: &'a dyn Fn(&Access) -> bool,
}

impl Schedule<'_> {
    /// Adds the tests under which the schedule is right for `accesses`, which are in program order.
    pub fn checks(&self, accesses: &[Access], mut checks: Checks) -> Result<Checks, Missed> {
        for (place, first) in accesses.iter().enumerate() {
            for second in &accesses[place..] {
                if !self.commute(first, second) && !self.require_order(first, second, &mut checks) {
                    let writer = if first.kind == Kind::Read { second } else { first };
                    return Err(Missed::new(writer.op, "one iteration may write memory that another uses"));
                }
            }
        }
        if checks.len() > MOST_CHECKS / 2 {
            checks.coarsen();
        }
        if checks.len() > MOST_CHECKS {
            return Err(Missed::new(*self.root, "too many arrays would have to be tested for overlap"));
        }
        if self.root.find_all::<ForOp>().len() > 1 && checks.look_hopeless(self.facts, &self.facts.range(self.root).0) {
            return Err(Missed::new(*self.root, "one iteration may write memory that another uses"));
        }
        Ok(checks)
    }

    fn commute(&self, first: &Access, second: &Access) -> bool {
        let cannot_race = || self.lanes.is_some() || (self.is_delayed)(first) || (self.is_delayed)(second);
        match (first.kind, second.kind) {
            (Kind::Read, Kind::Read) => true,
            // Each value on the tape has a place of its own.
            _ if first.op == second.op && first.op.is("llvm.store") && is_on_tape(first.op) => {
                !first.base.is_defined_inside(*self.root)
            }
            (Kind::Accumulate, Kind::Accumulate) if cannot_race() => true,
            // The program promises that all else is touched by one iteration, in which the order is kept.
            (Kind::Write, _) | (_, Kind::Write) | (Kind::Read, _) | (_, Kind::Read)
                if self.root.has_attr(PARALLEL) && !(self.is_delayed)(first) && !(self.is_delayed)(second) =>
            {
                true
            }
            _ => !self.facts.may_alias(first, second) || self.are_different_fields(first, second),
        }
    }

    /// Whether the addresses differ modulo the size of the structs that both step through.
    fn are_different_fields(&self, first: &Access, second: &Access) -> bool {
        let moving = |access: &Access| (&access.offset - access.offset.constant_term()).content();
        let period = qopt_analysis::gcd(moving(first), moving(second));
        let (Some(a), Some(b)) = (first.bytes.as_constant(), second.bytes.as_constant()) else { return false };
        first.base == second.base && !first.base.is_defined_inside(*self.root) && period > 0 && {
            let gap = (second.offset.constant_term() - first.offset.constant_term()).rem_euclid(period);
            a <= gap && gap + b <= period
        }
    }

    /// Returns false if no test can show that the pair is safe.
    fn require_order(&self, first: &Access, second: &Access, checks: &mut Checks) -> bool {
        let Self { root, facts, .. } = *self;
        let require = |checks: &mut Checks, spans: Vec<(Span, Span)>| {
            spans.into_iter().all(|(a, b)| checks.require_apart(facts, a, b, *root))
        };
        let in_nest = |access| Span::of_nest(facts, access, *root);
        if let Some(spans) = (first.base != second.base).then(|| in_nest(first).zip(in_nest(second))).flatten() {
            return require(checks, vec![spans]);
        }
        let usual_reach = Poly::constant(self.lanes.map_or(1, |lanes| lanes - 1).into());
        let Some(usual) = self.spans_at_one_pace(first, second, &usual_reach) else {
            let whole = |access| Span::of(facts, access, *root);
            return whole(first).zip(whole(second)).is_some_and(|spans| require(checks, vec![spans]));
        };
        let mut trial = Checks::default();
        if !require(&mut trial, usual) {
            return false;
        }
        // A short loop has no iterations that are a whole block apart.
        let (start, end) = facts.range(root);
        let reach = if self.lanes.is_some() { facts.min(&usual_reach, &(end - start)) } else { end - start };
        (trial.is_empty() && self.lanes.is_some())
            || self.spans_at_one_pace(first, second, &reach).is_some_and(|spans| require(checks, spans))
    }

    /// For accesses that move at the same pace, it is enough to compare the first iteration with the next `reach`.
    fn spans_at_one_pace(&self, first: &Access, second: &Access, reach: &Poly) -> Option<Vec<(Span, Span)>> {
        let Self { root, facts, .. } = *self;
        let (counter, start) = (facts.counter(root), facts.range(root).0);
        let slope = first.offset.linear_in(counter)?.0;
        let stride = slope.times(&facts.int(root.step())).filter(|stride| facts.is_invariant(stride, *root))?;
        let in_first_iteration = |access| {
            let at_start =
                |bound: &Poly| Some(bound.linear_in(counter).filter(|line| line.0 == slope)?.1 + slope.times(&start)?);
            let span = Span::of_iteration(facts, access, root).filter(|_| !(self.is_delayed)(access))?;
            span.map(at_start).filter(|span| span.is_invariant(facts, *root))
        };
        let (a, b, far) = (in_first_iteration(first)?, in_first_iteration(second)?, stride.times(reach)?);
        let ahead = |span: &Span| span.swept(facts, &stride, &far, *root);
        // Lockstep runs `first` of later iterations before `second` of earlier ones. An inner loop adds the converse.
        let repeats_both = |op: Op| !op.is("scf.if") && op.contains(second.op);
        if self.lanes.is_some() && !first.op.ancestors().take_while(|around| *around != *root).any(repeats_both) {
            return Some(vec![(ahead(&a), b)]);
        }
        let columns = self.spans_of_columns(first, second, &stride, reach);
        columns.or_else(|| Some(vec![(ahead(&a), b.clone()), (a.clone(), ahead(&b))]))
    }

    /// Iterations that each walk down one column of a matrix are apart if a row is as long as all of them.
    fn spans_of_columns(
        &self,
        first: &Access,
        second: &Access,
        stride: &Poly,
        reach: &Poly,
    ) -> Option<Vec<(Span, Span)>> {
        let Self { root, facts, .. } = *self;
        let (step, counter) = (stride.as_constant()?.abs(), facts.counter(root));
        let moving = first.offset.atoms().find(|&atom| atom != counter && !facts.is_invariant(&atom.into(), *root))?;
        let pitch = first.offset.linear_in(moving)?.0;
        let column = |access: &Access| access.offset.divide(&pitch).map(|(_, column)| column);
        let shared = column(first).filter(|shared| Some(shared) == column(second).as_ref())?;
        let (slope, rest) = shared.linear_in(counter)?;
        let fits = |access: &Access| access.bytes.as_constant().is_some_and(|bytes| bytes <= step);
        let sound = first.base == second.base
            && fits(first)
            && fits(second)
            && slope == first.offset.linear_in(counter)?.0
            && [&rest, &pitch].iter().all(|poly| facts.is_invariant(poly, *root));
        let row = |start: &Poly| Span::new(first.base, start.clone(), start + (reach + 1) * step);
        sound.then(|| vec![(row(&Poly::default()), row(&pitch))])
    }
}
