//! Ranges of memory with symbolic ends, and tests that two of them do not overlap.

use crate::access::{Access, Facts};
use crate::emit::Build;
use qopt_analysis::Poly;
use qopt_ir::{Builder, ForOp, IntPredicate, Op, Value, ValueMap};

/// The bytes after `base` from the least of `starts` up to, but not including, the greatest of `ends`.
#[derive(Clone, PartialEq)]
pub struct Span {
    pub base: Value,
    pub starts: Vec<Poly>,
    pub ends: Vec<Poly>,
}

impl Span {
    pub fn new(base: Value, start: Poly, end: Poly) -> Self {
        Self { base, starts: vec![start], ends: vec![end] }
    }

    /// Covers all that an access touches while `scope` runs, in terms of values from outside it.
    pub fn of(facts: &Facts, access: &Access, scope: Op) -> Option<Self> {
        let span = Self::over(facts, access, |around| scope.contains(around))?;
        Some(span.without_clamps(facts, scope)).filter(|span| span.is_invariant(facts, scope))
    }

    /// Covers all that an access touches in the largest nest around `root` that is rectangular, and in which no branch
    /// passes it over. Such a span is no wider than it must be, and a test of it can leave the nest.
    pub fn of_nest(facts: &Facts, access: &Access, root: Op) -> Option<Self> {
        let is_exact = |scope: &Op| {
            let is_fixed = |around: Op| match around.cast::<ForOp>() {
                Some(inner) => <[_; 2]>::from(facts.range(inner)).iter().all(|end| facts.is_invariant(end, *scope)),
                None => around.is("scf.if") && !around.operand(0).is_defined_inside(*scope),
            };
            access.op.ancestors().take_while(|around| around != scope).all(is_fixed)
        };
        let scopes = root.ancestors().filter(|around| around.is("scf.for")).take_while(is_exact);
        scopes.map_while(|scope| Self::of(facts, access, scope)).last()
    }

    /// Covers all that an access touches in one iteration of `root`.
    pub fn of_iteration(facts: &Facts, access: &Access, root: ForOp) -> Option<Self> {
        Self::over(facts, access, |around| around != *root)
    }

    /// Puts the first and last value of each loop's counter in its place, from the innermost loop outwards.
    pub fn over(facts: &Facts, access: &Access, includes: impl Fn(Op) -> bool) -> Option<Self> {
        let mut span = Self::new(access.base, access.offset.clone(), &access.offset + &access.bytes);
        for around in access.op.ancestors().take_while(|&around| includes(around)).filter_map(Op::cast::<ForOp>) {
            let (counter, (first, last)) = (facts.counter(around), facts.range(around));
            let extremes = |bounds: &[Poly], if_rising: &Poly, if_falling: &Poly| {
                let mut extremes = vec![];
                for bound in bounds {
                    let (slope, rest) = bound.linear_in(counter)?;
                    let rises = facts.is_non_negative(&slope, access.op);
                    let falls = !rises && facts.is_non_negative(&-&slope, access.op);
                    for (value, needed) in [(if_rising, !falls), (if_falling, !rises)] {
                        if needed {
                            extremes.push(&rest + slope.times(value)?);
                        }
                    }
                }
                (extremes.len() <= 8).then_some(extremes)
            };
            (span.starts, span.ends) = (extremes(&span.starts, &first, &last)?, extremes(&span.ends, &last, &first)?);
        }
        Some(span)
    }

    /// Puts both of its limits in the place of each value that changes in `scope`, but is clamped to a fixed range.
    pub fn without_clamps(self, facts: &Facts, scope: Op) -> Self {
        let limits = |bound: &Poly| {
            let (atom, ends) = bound.atoms().find_map(|atom| Some((atom, facts.clamp(atom, scope)?)))?;
            let (slope, rest) = bound.linear_in(atom)?;
            ends.iter().map(|end| Some(&rest + slope.times(end)?)).collect::<Option<Vec<_>>>()
        };
        let all =
            |bounds: Vec<Poly>| bounds.into_iter().flat_map(|bound| limits(&bound).unwrap_or(vec![bound])).collect();
        Self { base: self.base, starts: all(self.starts), ends: all(self.ends) }
    }

    pub fn is_invariant(&self, facts: &Facts, scope: Op) -> bool {
        !self.base.is_defined_inside(scope) && self.bounds().all(|bound| facts.is_invariant(bound, scope))
    }

    pub fn map(&self, map: impl Fn(&Poly) -> Option<Poly>) -> Option<Self> {
        let all = |bounds: &[Poly]| bounds.iter().map(&map).collect::<Option<Vec<_>>>();
        Some(Self { base: self.base, starts: all(&self.starts)?, ends: all(&self.ends)? })
    }

    /// Covers the span moved by any distance from `near` to `far`, which have the same sign.
    pub fn swept(&self, facts: &Facts, near: &Poly, far: &Poly, at: Op) -> Self {
        let (lows, highs) = match () {
            _ if facts.is_non_negative(near, at) => (vec![near], vec![far]),
            _ if facts.is_non_negative(&-near, at) => (vec![far], vec![near]),
            _ => (vec![near, far], vec![near, far]),
        };
        let moved =
            |bounds: &[Poly], by: Vec<&Poly>| bounds.iter().flat_map(|b| by.iter().map(move |&d| b + d)).collect();
        Self { base: self.base, starts: moved(&self.starts, lows), ends: moved(&self.ends, highs) }
    }

    pub fn bounds(&self) -> impl Iterator<Item = &Poly> {
        self.starts.iter().chain(&self.ends)
    }

    /// The distances from each end of this span to each start of `other`.
    pub fn gaps_to(&self, other: &Span) -> Vec<Poly> {
        other.starts.iter().flat_map(|start| self.ends.iter().map(move |end| start - end)).collect()
    }

    /// The span that covers both, if their bounds differ only by small constants.
    pub fn joined(&self, other: &Span) -> Option<Span> {
        let outer = |mine: &[Poly], theirs: &[Poly], sign: i128| {
            let pick = |(a, b): (&Poly, &Poly)| {
                let distance = (b - a).as_constant().filter(|distance| distance.abs() <= 256)?;
                Some(if distance * sign > 0 { b.clone() } else { a.clone() })
            };
            mine.iter().zip(theirs).map(pick).collect::<Option<Vec<_>>>().filter(|_| mine.len() == theirs.len())
        };
        let (starts, ends) = (outer(&self.starts, &other.starts, -1)?, outer(&self.ends, &other.ends, 1)?);
        (self.base == other.base).then_some(Span { base: self.base, starts, ends })
    }

    pub fn cover(&mut self, other: Span) {
        for (own, more) in [(&mut self.starts, other.starts), (&mut self.ends, other.ends)] {
            more.into_iter().for_each(|bound| own.extend(Some(bound).filter(|bound| !own.contains(bound))));
        }
    }

    /// The offsets of the start and the end.
    pub fn emit(&self, b: &Builder, facts: &Facts, copies: &ValueMap) -> (Value, Value) {
        let extreme = |bounds: &[Poly], pick: fn(&Builder, Value, Value) -> Value| {
            let values = bounds.iter().map(|bound| facts.emit(b, bound, copies));
            values.reduce(|x, y| pick(b, x, y)).expect("a span has bounds")
        };
        (extreme(&self.starts, Builder::minsi), extreme(&self.ends, Builder::maxsi))
    }
}

/// What has to be tested before a loop is entered.
#[derive(Clone, Default)]
pub struct Checks {
    apart: Vec<(Span, Span)>,
    non_negative: Vec<Poly>,
}

impl Checks {
    pub fn len(&self) -> usize {
        self.apart.len() + self.non_negative.len() / 4
    }

    pub fn require_non_negative(&mut self, poly: Poly) {
        if !self.non_negative.contains(&poly) {
            self.non_negative.push(poly);
        }
    }

    /// Whether a test fails when all arrays are equally and amply long, as that of a time loop or a wavefront does.
    /// The loop is taken to start near zero, even if it runs only a segment.
    pub fn look_hopeless(&self, facts: &Facts, start: &Poly) -> bool {
        const AMPLE: i128 = 1000;
        let is_size = |value: &Value| {
            value.block().parent().is_some_and(|op| op.enclosing::<ForOp>().is_none() && !op.is("scf.for"))
        };
        let is_negative = |gap: &Poly| {
            let usual = |atom| Some(if start.as_atom() == Some(atom) { 0 } else { AMPLE }.into());
            let typical = gap.substitute(usual).and_then(|gap| gap.as_constant());
            facts.values(gap).iter().all(is_size) && typical.is_some_and(|gap| gap <= -AMPLE)
        };
        let overlap = |a: &Span, b: &Span| [a.gaps_to(b), b.gaps_to(a)].iter().all(|gaps| gaps.iter().any(is_negative));
        self.apart.iter().any(|(a, b)| a.base == b.base && overlap(a, b))
    }

    pub fn is_empty(&self) -> bool {
        self.apart.is_empty() && self.non_negative.is_empty()
    }

    /// Takes the offset of an access out of the narrow integers in which it is computed, where a test can show that
    /// they do not wrap while `scope` runs.
    pub fn assume_no_wrap(&mut self, facts: &Facts, access: &mut Access, scope: Op) {
        if let Some(offset) = self.unwrapped(facts, &access.offset, access, scope) {
            access.offset = offset;
        }
    }

    fn unwrapped(&mut self, facts: &Facts, poly: &Poly, access: &Access, scope: Op) -> Option<Poly> {
        poly.substitute(|atom| {
            let moving = facts.as_wrapped(atom).filter(|(inner, _)| !facts.is_invariant(inner, scope));
            // A narrower one, such as `i & 15`, is meant to wrap.
            let moving = moving.filter(|(_, range)| range.high >= i32::MAX.into());
            let plain = moving.and_then(|(inner, range)| {
                let inner = self.unwrapped(facts, &inner, access, scope)?;
                let values = Access { offset: inner.clone(), bytes: Poly::default(), ..access.clone() };
                let span = Span::of_nest(facts, &values, scope).or_else(|| Span::of(facts, &values, scope))?;
                let margins = span
                    .starts
                    .iter()
                    .map(|low| low - range.low)
                    .chain(span.ends.iter().map(|high| -high + range.high));
                for margin in margins {
                    if !self.non_negative.contains(&margin) && !facts.is_non_negative(&margin, scope) {
                        self.non_negative.push(margin);
                    }
                }
                Some(inner)
            });
            Some(plain.unwrap_or_else(|| atom.into()))
        })
    }

    /// Adds a test unless its outcome is known. Returns false if it is known to fail.
    pub fn require_apart(&mut self, facts: &Facts, mut a: Span, mut b: Span, at: Op) -> bool {
        if a.base == b.base {
            let sides = [a.gaps_to(&b), b.gaps_to(&a)];
            if sides.iter().any(|gaps| gaps.iter().all(|gap| facts.is_non_negative(gap, at))) {
                return true;
            }
            let is_negative = |gap: &Poly| facts.is_non_negative(&(-gap - 1), at);
            if a == b || sides.iter().all(|gaps| gaps.iter().any(is_negative)) {
                return false;
            }
            // Only the distance matters, which is the same for many pairs and in every row of a nest.
            let origin = &a.starts[0] - a.starts[0].constant_term();
            [a, b] = [a, b].map(|span| span.map(|bound| Some(bound - &origin)).expect("every bound is mapped"));
        }
        for (x, y) in &mut self.apart {
            if let Some(joined) = x.joined(&a).zip(y.joined(&b)).or_else(|| x.joined(&b).zip(y.joined(&a))) {
                (*x, *y) = joined;
                return true;
            }
        }
        self.apart.push((a, b));
        true
    }

    /// Leaves one test for each two different arrays, which covers all that is touched of either.
    pub fn coarsen(&mut self) {
        for (a, b) in std::mem::take(&mut self.apart) {
            let is_for = |(x, y): &&mut (Span, Span)| [[x.base, y.base], [y.base, x.base]].contains(&[a.base, b.base]);
            let Some((x, y)) = self.apart.iter_mut().find(is_for).filter(|_| a.base != b.base) else {
                self.apart.push((a, b));
                continue;
            };
            for part in [a, b] {
                if part.base == x.base { x.cover(part) } else { y.cover(part) }
            }
        }
    }

    /// Whether all tests pass, and `also` holds.
    pub fn emit(&self, b: &Builder, facts: &Facts, also: Value) -> Value {
        let also = self.non_negative.iter().fold(also, |all, poly| b.andi(all, facts.emit_is_non_negative(b, poly)));
        self.apart.iter().fold(also, |all, (x, y)| {
            let before = |first: &Span, end, second: &Span, start| match x.base == y.base {
                true => b.cmpi(IntPredicate::Sle, end, start),
                false => {
                    b.compare_pointers(IntPredicate::Ule, b.offset_by(first.base, end), b.offset_by(second.base, start))
                }
            };
            let [(x_start, x_end), (y_start, y_end)] = [x, y].map(|span| span.emit(b, facts, &ValueMap::new()));
            b.andi(all, b.ori(before(x, x_end, y, y_start), before(y, y_end, x, x_start)))
        })
    }
}
