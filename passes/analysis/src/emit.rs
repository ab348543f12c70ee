//! Turning a polynomial back into IR.

use crate::{Analysis, Atom, AtomKind, Formula, Interval, Place, Poly, Sign};
use qopt_ir::{Builder, Type, Value};

impl Analysis {
    /// Computes `poly` modulo 2^64, as an `i64`. Its [values](Analysis::values) must be available at the builder.
    /// The code cannot trap, and has `nsw` wherever that is proved.
    pub fn emit(&mut self, b: &Builder, poly: &Poly) -> Value {
        self.emit_at(b, poly, &b.into())
    }

    /// As [`Analysis::emit`], with what the caller knows of the builder's place.
    pub fn emit_at(&mut self, b: &Builder, poly: &Poly, place: &Place) -> Value {
        Emitter { analysis: self, b, place, ty: b.i64() }.sum(poly).value
    }

    /// Computes a formula, as an `i1`.
    pub fn emit_formula(&mut self, b: &Builder, formula: &Formula) -> Value {
        use qopt_ir::IntPredicate::{Eq, Sge, Uge};
        let mut each = |parts: &[Formula]| parts.iter().map(|part| self.emit_formula(b, part)).collect::<Vec<_>>();
        match formula {
            Formula::All(parts) => each(parts).into_iter().fold(b.boolean(true), |x, y| b.andi(x, y)),
            Formula::Any(parts) => each(parts).into_iter().fold(b.boolean(false), |x, y| b.ori(x, y)),
            Formula::NonNegative(p) | Formula::Zero(p) => {
                let (left, right) = p.partition(|_, c| c > 0);
                let mut emitter = Emitter { analysis: self, b, place: &b.into(), ty: b.i64() };
                let (x, y, sign) = emitter.exact_pair(&left, &-right);
                let order = if sign == Sign::Signed { Sge } else { Uge };
                b.cmpi(if matches!(formula, Formula::Zero(_)) { Eq } else { order }, x, y)
            }
        }
    }
}

/// `x / y`, rounded down, for a positive `y`.
pub fn floor_divide(b: &Builder, x: Value, y: Value) -> Value {
    let width = x.ty().width().expect("it is an integer");
    // Upstream expands `floordivsi` wrongly beyond 64 bits, and hoists it to where its divisor may be zero.
    if width <= 64 && y.constant_int().is_some() {
        return b.apply("arith.floordivsi", &[x, y]);
    }
    let quotient = b.divsi(x, y);
    b.addi(quotient, b.shrsi(b.subi(x, b.muli(quotient, y)), b.int(x.ty(), (width - 1).into())))
}

struct Emitter<'a> {
    analysis: &'a mut Analysis,
    b: &'a Builder,
    place: &'a Place,
    /// `i64`, or `i128` inside a comparison or division whose operands might not fit that.
    ty: Type,
}

/// A value that is congruent to `poly`, and equal to it if `exact`.
struct Emitted {
    value: Value,
    poly: Poly,
    exact: bool,
}

impl Emitter<'_> {
    fn fits(&mut self, poly: &Poly, sign: Sign) -> bool {
        self.analysis.proves(self.place, &Formula::within(poly, Interval::of_type(64, sign)))
    }

    fn constant(&self, number: i128) -> Emitted {
        let exact = i64::try_from(number).is_ok();
        let value = match self.ty.width() {
            Some(128) if !exact => self.b.constant(self.b.parse_attr(&format!("{number} : i128"))),
            _ => self.b.int(self.ty, number as i64),
        };
        Emitted { value, poly: number.into(), exact }
    }

    fn combine(&mut self, name: &str, left: Emitted, right: Emitted, poly: Option<Poly>) -> Emitted {
        let exact = left.exact && right.exact && poly.as_ref().is_some_and(|poly| self.fits(poly, Sign::Signed));
        let mut op = self.b.op(name).operands(&[left.value, right.value]);
        if exact {
            op = op.attr("overflowFlags", self.b.parse_attr("#arith.overflow<nsw>"));
        }
        Emitted { value: op.value(self.ty), poly: poly.unwrap_or_default(), exact }
    }

    fn sum(&mut self, poly: &Poly) -> Emitted {
        let mut terms: Vec<_> = poly.terms().collect();
        let has_added = terms.iter().any(|&(monomial, c)| c > 0 && !monomial.is_empty());
        terms.sort_by_key(|&(monomial, c)| (monomial.is_empty() == has_added, c < 0));
        let mut total: Option<Emitted> = None;
        for (monomial, c) in terms {
            let subtracts = c < 0 && !monomial.is_empty() && total.is_some();
            let term = self.product(monomial, if subtracts { -c } else { c });
            total = Some(match total {
                None => term,
                Some(total) => {
                    let poly = &total.poly + Poly::term(monomial, c);
                    self.combine(if subtracts { "arith.subi" } else { "arith.addi" }, total, term, Some(poly))
                }
            });
        }
        total.unwrap_or_else(|| self.constant(0))
    }

    fn product(&mut self, monomial: &[Atom], factor: i128) -> Emitted {
        let mut factors: Vec<Emitted> = monomial.iter().map(|&atom| self.atom(atom)).collect();
        if factor != 1 || factors.is_empty() {
            factors.push(self.constant(factor));
        }
        let multiply = |left: Emitted, right: Emitted| {
            let poly = left.poly.times(&right.poly);
            self.combine("arith.muli", left, right, poly)
        };
        factors.into_iter().reduce(multiply).expect("there is a factor")
    }

    fn atom(&mut self, atom: Atom) -> Emitted {
        let b = self.b;
        let (value, sign) = match &self.analysis.atom(atom).clone() {
            AtomKind::Value(v) if v.ty().is_pointer() => (b.pointer_bits(*v), Sign::Signed),
            AtomKind::Value(v) => (*v, Sign::Signed),
            AtomKind::Extent(memref, axis) => {
                (b.value("memref.dim", &[*memref, b.int(b.index(), *axis as i64)], b.index()), Sign::Signed)
            }
            AtomKind::Wrap(p, width, sign) => match p.as_atom().map(|inner| self.analysis.atom(inner)) {
                Some(&AtomKind::Value(v)) if v.ty().width() == Some(*width) => (v, *sign),
                _ => (b.cast_signed(self.analysis.emit_at(b, p, self.place), b.int_type(*width)), *sign),
            },
            AtomKind::Quotient(p, d) => self.quotient(p, d),
            kind @ (AtomKind::Min(x, y) | AtomKind::Max(x, y)) => {
                let (x, y, sign) = self.exact_pair(x, y);
                let pick = match (matches!(kind, AtomKind::Min(..)), sign) {
                    (true, Sign::Signed) => Builder::minsi,
                    (true, Sign::Unsigned) => Builder::minui,
                    (false, Sign::Signed) => Builder::maxsi,
                    (false, Sign::Unsigned) => Builder::maxui,
                };
                (pick(b, x, y), sign)
            }
            AtomKind::Iteration(_) | AtomKind::Primed(..) => panic!("only proofs speak of other iterations"),
        };
        let value = if sign == Sign::Signed { b.cast_signed(value, self.ty) } else { b.cast_unsigned(value, self.ty) };
        Emitted { value, poly: atom.into(), exact: self.fits(&atom.into(), Sign::Signed) }
    }

    fn quotient(&mut self, dividend: &Poly, divisor: &Poly) -> (Value, Sign) {
        let b = self.b;
        let is_positive = self.analysis.proves(self.place, &Formula::less(0, divisor));
        let divisor = if is_positive { divisor.clone() } else { self.analysis.max(divisor, &1.into()) };
        let variable = dividend - dividend.constant_term();
        if divisor.as_constant().is_some()
            && [Sign::Signed, Sign::Unsigned].into_iter().all(|sign| !self.fits(dividend, sign))
            && [Sign::Signed, Sign::Unsigned].into_iter().any(|sign| self.fits(&variable, sign))
        {
            // Only the constant that rounds up overflows, so it is added to the remainder instead.
            let whole = self.analysis.quotient(&variable, &divisor);
            if let Some(rest) = whole.times(&divisor).map(|multiple| dividend - multiple)
                && self.fits(&rest, Sign::Signed)
            {
                let (carry, whole) = (self.quotient(&rest, &divisor).0, self.sum(&whole).value);
                return (b.addi(whole, b.cast_signed(carry, self.ty)), Sign::Signed);
            }
        }
        let (x, y, sign) = self.exact_pair(dividend, &divisor);
        let shift = divisor.as_constant().filter(|d| d.count_ones() == 1).map(|d| b.int(x.ty(), d.ilog2().into()));
        let value = match (shift, sign) {
            (Some(shift), Sign::Signed) => b.shrsi(x, shift),
            (Some(shift), Sign::Unsigned) => b.shrui(x, shift),
            (None, Sign::Unsigned) => b.divui(x, y),
            (None, Sign::Signed) if self.analysis.is_non_negative(dividend, self.place) => b.divsi(x, y),
            (None, Sign::Signed) => floor_divide(b, x, y),
        };
        (value, sign)
    }

    /// Both numbers without wrapping, in the cheapest type that holds them.
    fn exact_pair(&mut self, x: &Poly, y: &Poly) -> (Value, Value, Sign) {
        let narrow = [Sign::Signed, Sign::Unsigned].into_iter().find(|&sign| self.fits(x, sign) && self.fits(y, sign));
        let ty = self.b.int_type(if narrow.is_some() { 64 } else { 128 });
        let mut emitter = Emitter { analysis: self.analysis, b: self.b, place: self.place, ty };
        (emitter.sum(x).value, emitter.sum(y).value, narrow.unwrap_or(Sign::Signed))
    }
}
