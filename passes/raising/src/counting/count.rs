//! Proving how often an `scf.while` repeats, by scalar evolution.
//!
//! Each side of each exit test is written as `start + slope * k` in iteration `k`, as if nothing wrapped. That gives
//! a count. Then every wrap that no flag rules out is shown not to happen before the loop ends.

use super::implied::Implied;
use super::rewrite::Shape;
use super::steps::{Step, read_on_back_edge};
use crate::control_flow::FINITE;
use qopt_analysis::{
    Analysis, Atom, AtomKind, Comparison, Formula, ITERATION_LIMIT, Interval, Place, Poly, SCOPE_DECLARATION, Sign,
    as_choice, is_ordered,
};
use qopt_ir::{Call, Function, HashMap, IfOp, IntPredicate, Op, Symbols, Value, WhileOp};
use std::cell::LazyCell;

/// Why a loop is not counted.
pub type Missed = &'static str;

const NOT_A_COMPARISON: Missed = "it ends on a condition that is no comparison of integers or pointers";
const NOT_A_RECURRENCE: Missed = "it ends on a value that does not move by a fixed step";
const NO_PROGRESS: Missed = "its step is not known to move the counter towards the bound";
const MAY_WRAP: Missed = "its counter may wrap around before it reaches the bound";

pub struct Plan {
    pub analysis: Analysis,
    /// The place of the loop, with what follows from its being well defined.
    pub place: Place,
    pub shape: Shape,
    /// Both fit an `i64`.
    pub lower: Poly,
    pub upper: Poly,
    /// The carried values that the tests read, with their steps.
    pub steps: HashMap<Value, Option<Step>>,
}

pub fn plan(op: WhileOp) -> Result<Plan, Missed> {
    let leaves = Implied::by(op.condition(), true).leaves.into_iter();
    let tests: Option<Vec<_>> = leaves.map(|(condition, holds)| Comparison::of(condition, holds)).collect();
    let with = |failed: &[Value]| plan_with(op, tests.clone().ok_or(NOT_A_COMPARISON)?, failed);
    let planned =
        with(&[]).or_else(|reason| if reason == NO_PROGRESS { with(&passed_checks(*op)) } else { Err(reason) });
    planned.or_else(|reason| plan_with(op, vec![common_test(op).ok_or(reason)?], &[]))
}

/// The conditions on which the program would have stopped before `op`, as it does for chunks of no length.
fn passed_checks(op: Op) -> Vec<Value> {
    let around = std::iter::once(op).chain(op.ancestors()).take_while(|op| op.cast::<Function>().is_none());
    let earlier = around.flat_map(|op| std::iter::successors(op.previous(), |op| op.previous()));
    let symbols = LazyCell::new(|| Symbols::new(op));
    let stops = |call: Call| symbols.callee(call).is_some_and(|callee| callee.llvm_attribute("noreturn").is_some());
    let is_check = |branch: &IfOp| branch.then_block().ops().into_iter().filter_map(Op::cast).any(stops);
    earlier.filter_map(Op::cast::<IfOp>).filter(is_check).map(IfOp::condition).collect()
}

/// The one test that decides the loop, where an optimiser has copied it into several branches.
fn common_test(op: WhileOp) -> Option<Comparison> {
    const SEARCH_LIMIT: usize = 32;
    let (mut sources, mut tests) = (vec![op.condition()], vec![]);
    for next in 0..SEARCH_LIMIT {
        let Some(&value) = sources.get(next) else { break };
        let Some(definition) = value.defining_op().filter(|_| value.is_defined_inside(*op)) else { continue };
        match (as_choice(value), Comparison::of(value, true)) {
            (Some((test, first, second)), _) => sources.extend([first, second, test]),
            (_, Some(test)) if as_choice(test.left).is_some() => sources.push(test.left),
            (_, Some(_)) => tests.push(value),
            _ if value.ty().width() == Some(1) => sources.extend(definition.operands()),
            _ => {}
        }
    }
    let mut analysis = Analysis::new();
    let whole = (tests.len() > 1).then(|| analysis.condition(op.condition()))?;
    let (test, holds) =
        tests.into_iter().take(4).flat_map(|test| [(test, true), (test, false)]).find(|&(test, holds)| {
            let part = analysis.condition(test).with_truth(holds);
            analysis.refutes(op.before(), &part.negated().and(whole.clone()))
                && analysis.refutes(op.before(), &part.and(whole.negated()))
        })?;
    Comparison::of(test, holds)
}

/// The conditions in `failed` are false where the loop is.
fn plan_with(op: WhileOp, tests: Vec<Comparison>, failed: &[Value]) -> Result<Plan, Missed> {
    let continuing = Implied::by(op.condition(), true);
    let mut analysis = Analysis::new();
    let mut counter = Counter {
        op,
        k: analysis.intern(AtomKind::Iteration(*op)),
        place: Place::from(*op),
        analysis,
        continuing,
        steps: HashMap::default(),
        unproved: vec![],
        promised: vec![],
        only_exit: tests.len() == 1 && !may_leave_otherwise(*op),
    };
    for &condition in failed {
        let fact = counter.analysis.condition(condition).negated();
        counter.assume(fact);
    }
    let counts = tests.into_iter().map(|test| counter.count(test)).collect::<Result<Vec<_>, _>>()?;
    Ok(counter.choose_bounds(&counts))
}

/// Whether the loop could be left, or be watched, other than through its condition.
fn may_leave_otherwise(op: Op) -> bool {
    op.walk()
        .into_iter()
        .filter(|op| op.region_count() == 0 && !op.is_terminator())
        .any(|op| is_ordered(op) || (op.effects().is_none() && !op.is(SCOPE_DECLARATION)))
}

struct Counter {
    op: WhileOp,
    analysis: Analysis,
    place: Place,
    continuing: Implied,
    /// The number of the iteration.
    k: Atom,
    /// The carried values that the tests read.
    steps: HashMap<Value, Option<Step>>,
    /// Recurrences that were taken to stay in a range, and those that a flag keeps in one.
    unproved: Vec<(Poly, Interval)>,
    promised: Vec<Formula>,
    /// Whether the one test is the only way out, so that a loop that it never ends is undefined or hangs.
    only_exit: bool,
}

impl Counter {
    /// How often the test passes before it first fails. A negative result means never.
    fn count(&mut self, test: Comparison) -> Result<Poly, Missed> {
        match test.predicate {
            IntPredicate::Eq => Err(NO_PROGRESS),
            IntPredicate::Ne => {
                let exact =
                    [Sign::Signed, Sign::Unsigned].into_iter().find_map(|sign| self.count_until_equal(test, sign));
                exact.map_or_else(|| self.count_with_wrapping(test), Ok)
            }
            _ => self.count_while_ordered(test),
        }
    }

    /// `right - left` as `distance - speed * k`, with what the first test says about its operands.
    fn gap(&mut self, test: Comparison, sign: Sign) -> Option<(Poly, Poly, Formula)> {
        self.unproved.clear();
        let [left, right] = [test.left, test.right].map(|side| {
            let reading = read_on_back_edge(&mut self.analysis, *self.op, side, sign, &self.continuing)?;
            self.unwrapped(&reading)?.linear_in(self.k)
        });
        let ((left_slope, left), (right_slope, right)) = (left?, right?);
        let range = Interval::of_type(test.width(), sign);
        let operands_fit = Formula::within(&left, range).and(Formula::within(&right, range));
        let [distance, speed] = [right - left, left_slope - right_slope].map(|p| self.analysis.refine(&p, &self.place));
        Some((distance, speed, operands_fit))
    }

    fn count_while_ordered(&mut self, test: Comparison) -> Result<Poly, Missed> {
        let (distance, mut speed, operands_fit) = self.gap(test, test.sign()).ok_or(NOT_A_RECURRENCE)?;
        let slack = distance - i128::from(test.is_strict());
        let must_end = self.only_exit && self.op.has_attr(FINITE);
        if !self.analysis.proves(&self.place, &Formula::less(0, &speed)) {
            if !(must_end && self.unproved.is_empty() && speed.as_constant().is_none()) {
                return Err(NO_PROGRESS);
            }
            speed = self.analysis.max(&speed, &1.into());
        }
        // A power of two that carries the counter past the bound and round does so for ever.
        let wrap_would_hang = matches!(&self.unproved[..], [(only, _)] if speed.as_constant().is_some_and(|speed| {
            let slope = only.linear_in(self.k).and_then(|(slope, _)| slope.as_constant());
            speed.count_ones() == 1 && slope.map(i128::abs) == Some(speed)
        }));
        let covered = speed.times(&(Poly::from(self.k) - 1)).ok_or(NOT_A_RECURRENCE)?;
        if !(self.never_wraps(Formula::at_most(covered, &slack)) || (must_end && wrap_would_hang)) {
            return Err(MAY_WRAP);
        }
        self.assume(operands_fit);
        Ok(self.analysis.quotient(&slack, &speed) + 1)
    }

    fn count_until_equal(&mut self, test: Comparison, sign: Sign) -> Option<Poly> {
        let (distance, speed, operands_fit) = self.gap(test, sign)?;
        let speed = speed.as_constant().filter(|&speed| speed != 0)?;
        let (distance, speed) = (distance * speed.signum(), Poly::constant(speed.abs()));
        let count = self.analysis.quotient(&distance, &speed);
        let arrives = Formula::at_most(0, &distance).and(Formula::equal(count.times(&speed)?, &distance));
        // Missing the bound would end in an overflow that a flag forbids.
        let must_arrive = self.only_exit && self.unproved.is_empty();
        let is_proved = must_arrive
            || (self.analysis.proves(&self.place, &arrives) && self.never_wraps(Formula::at_most(self.k, &count)));
        is_proved.then(|| {
            self.assume(operands_fit.and(Formula::at_most(0, distance)));
            count
        })
    }

    /// A counter that moves by a power of two meets the bound within one turn, if it ever does.
    fn count_with_wrapping(&mut self, test: Comparison) -> Result<Poly, Missed> {
        self.unproved.clear();
        let gap = self.analysis.signed(test.right) - self.analysis.signed(test.left);
        let (slope, distance) =
            self.modular(&gap, test.width()).and_then(|gap| gap.linear_in(self.k)).ok_or(NOT_A_RECURRENCE)?;
        let speed = -slope.as_constant().filter(|&slope| slope != 0).ok_or(NO_PROGRESS)?;
        let meets = distance.content() % speed == 0 || (self.only_exit && self.op.has_attr(FINITE));
        if speed.abs().count_ones() != 1 || !meets || !self.unproved.is_empty() {
            return Err(MAY_WRAP);
        }
        let distance = self.analysis.wrap(&(distance * speed.signum()), test.width(), Sign::Unsigned, &self.place);
        Ok(self.analysis.quotient(&distance, &speed.abs().into()))
    }

    fn assume(&mut self, fact: Formula) {
        self.place.assumptions.extend(self.analysis.prune(&fact).conjuncts());
    }

    /// Whether the unproved recurrences are in range in each iteration after the first that is `reached`.
    fn never_wraps(&mut self, reached: Formula) -> bool {
        let place = (self.place.clone())
            .assuming(Formula::within(&self.k.into(), Interval::new(1, ITERATION_LIMIT)))
            .assuming(reached)
            .assuming(Formula::All(self.promised.clone()));
        self.unproved
            .iter()
            .all(|(recurrence, range)| self.analysis.proves(&place, &Formula::within(recurrence, *range)))
    }

    /// The initial value and step of the carried value that `atom` stands for.
    fn induction(&mut self, atom: Atom) -> Option<(Value, Step)> {
        let AtomKind::Value(value) = *self.analysis.atom(atom) else { return None };
        if value.defining_op().is_some() || value.block() != self.op.before() {
            return None;
        }
        let next = self.op.yielded()[value.position()];
        let find = || Step::find(&mut self.analysis, *self.op, value, next, &self.continuing);
        Some((self.op.operand(value.position()), self.steps.entry(value).or_insert_with(find).clone()?))
    }

    /// `poly` in iteration `k`, provided that what this adds to `unproved` holds.
    fn unwrapped(&mut self, poly: &Poly) -> Option<Poly> {
        poly.substitute(|atom| match self.analysis.atom(atom).clone() {
            _ if self.analysis.is_invariant(&atom.into(), *self.op) => Some(atom.into()),
            AtomKind::Value(value) if self.induction(atom).is_some() => {
                self.recurrence(&atom.into(), value.ty().width().unwrap_or(64), Sign::Signed)
            }
            AtomKind::Wrap(inner, width, sign) => self.recurrence(&inner, width, sign),
            _ => None,
        })
    }

    /// The machine integer that is congruent to `poly`, in iteration `k`.
    fn recurrence(&mut self, poly: &Poly, width: u32, sign: Sign) -> Option<Poly> {
        if let Some((init, step)) = poly.as_atom().and_then(|atom| self.induction(atom))
            && init.ty().width().unwrap_or(64) == width
            && let Some(amount) = step.without_wrapping(sign)
        {
            return Some(self.analysis.read(init, sign) + amount.times(&self.k.into())?);
        }
        let (slope, start) = self.modular(poly, width)?.linear_in(self.k)?;
        let recurrence = self.analysis.wrap(&start, width, sign, &self.place) + slope.times(&self.k.into())?;
        self.unproved.push((recurrence.clone(), Interval::of_type(width, sign)));
        Some(recurrence)
    }

    /// `poly` in iteration `k`, modulo `2^width`.
    fn modular(&mut self, poly: &Poly, width: u32) -> Option<Poly> {
        let moved = self.analysis.modulo_width(poly, width).substitute(|atom| match self.induction(atom) {
            Some((init, step)) if init.ty().width().unwrap_or(64) >= width => {
                let start = self.analysis.signed(init);
                if let (Some(amount), Some(own)) = (step.without_wrapping(Sign::Signed), init.ty().width()) {
                    let range = Interval::of_type(own, Sign::Signed);
                    self.promised.push(Formula::within(&(amount.times(&self.k.into())? + &start), range));
                }
                Some(start + step.amount.times(&self.k.into())?)
            }
            _ => self.unwrapped(&atom.into()),
        })?;
        Some(self.analysis.modulo_width(&moved, width))
    }

    /// Counts from where the program's own counter starts, if it has one that moves up by one, or else from zero.
    fn choose_bounds(mut self, counts: &[Poly]) -> Plan {
        let shape = Shape::of(self.op);
        let zero = Poly::default();
        if self.only_exit {
            self.assume(Formula::at_most(&counts[0], ITERATION_LIMIT));
        }
        let mut starts = vec![];
        for (carried, init) in self.op.before().arguments().into_iter().zip(self.op.operands()) {
            if matches!(self.steps.get(&carried), Some(Some(step)) if step.amount == 1.into() && !init.ty().is_pointer())
            {
                starts.extend([self.analysis.signed(init), self.analysis.unsigned(init)]);
            }
        }
        starts.push(zero.clone());
        starts.dedup();
        let mut candidates: Vec<(Poly, Poly)> =
            starts.iter().map(|start| self.bounds_from(start, counts, shape)).collect();
        let (_, whole) = candidates.last().cloned().expect("zero is a candidate");
        candidates.sort_by_key(|(lower, upper)| {
            (upper - upper.constant_term()).terms().len() + lower.terms().len().saturating_sub(3)
        });
        let fits = |(lower, upper): &(Poly, Poly)| {
            self.analysis
                .proves(&self.place, &Formula::within(lower, Interval::I64).and(Formula::within(upper, Interval::I64)))
        };
        let (lower, upper) = candidates.into_iter().find(fits).unwrap_or_else(|| {
            let count = self.analysis.max(&whole, &zero);
            let count = self.analysis.min(&count, &Interval::I64.high.into());
            (zero, self.analysis.refine(&count, &self.place))
        });
        Plan { analysis: self.analysis, place: self.place, shape, lower, upper, steps: self.steps }
    }

    fn bounds_from(&mut self, start: &Poly, counts: &[Poly], shape: Shape) -> (Poly, Poly) {
        let ends: Vec<Poly> = counts.iter().map(|count| start + count + i128::from(shape == Shape::TestLast)).collect();
        let mut end = ends.into_iter().reduce(|a, b| self.analysis.min(&a, &b)).expect("a loop has a test");
        if shape == Shape::TestLast {
            end = self.analysis.max(&end, &(start + 1));
        }
        (self.analysis.refine(start, &self.place), self.analysis.refine(&end, &self.place))
    }
}
