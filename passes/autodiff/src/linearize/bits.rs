//! The derivative of integer arithmetic on the bits of floats.
//!
//! A float and its bits are related piecewise linearly, with the unit in the last place as the slope. So an integer's
//! derivative is a sum of terms, each a float's tangent divided by that float's unit, and times the slopes of the
//! integer ops since. Turning the integer into a float multiplies by the new unit. Adding to the exponent thus comes
//! out as scaling, and a sign mask as `abs` or negation.
//!
//! A term ends where its mantissa is shifted out or masked away, since what is left is a step function. Terms stay
//! symbolic until a float is needed, because the derivative of the bits themselves would overflow.
//!
//! A float that is converted to an integer has 1 as its unit. Converted back, it is a step function, unless it was too
//! large to have a fraction. That is what LLVM leaves of a fast `log` of a fast `exp`.

use super::Linearizer;
use crate::analysis::{Form, Lane, converts_to_integer, digits, is_number, moved_operands};
use qopt_ad::LinearBuilder;
use qopt_ir::{Attr, Builder, FloatPredicate, IntPredicate, Op, Result, Type, Value};

/// A float within an integer.
#[derive(Clone, Copy)]
struct Bits {
    word: Value,
    lane: Lane,
    /// Whether its unit is kept well inside the float's range. A mantissa alone, read as a float, is subnormal, and a
    /// tangent at that scale would vanish.
    is_bounded: bool,
}

/// A [`Form`], with what gives its unit and the width of its mantissa.
#[derive(Clone, Copy)]
enum Source {
    Bits(Bits),
    Rounded,
    Whole { digits: i64 },
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    tangent: Value,
    source: Source,
    /// Where the source's lowest bit has been shifted to.
    position: i64,
    /// An `f64`. `None` while the bits have only been moved.
    slope: Option<Value>,
}

fn width(ty: Type) -> i64 {
    ty.width().map_or(0, i64::from)
}

/// `count` bits of an integer from bit `start`, as an `i64`.
fn field(b: &Builder, word: Value, start: i64, count: i64) -> Value {
    let shifted = b.cast_unsigned(b.shrui(word, b.int(word.ty(), start)), b.i64());
    b.andi(shifted, b.int(b.i64(), (1 << count) - 1))
}

fn is_set(b: &Builder, word: Value, bit: i64) -> Value {
    b.cmpi(IntPredicate::Ne, field(b, word, bit, 1), b.zero(b.i64()))
}

/// ±2^exponent as an `f64`, with the exponent kept in range.
fn power_of_two(b: &Builder, sign: Value, exponent: Value) -> Value {
    let int = |value| b.int(b.i64(), value);
    let biased = b.minsi(b.maxsi(b.addi(exponent, int(1023)), int(0)), int(2046));
    b.value("arith.bitcast", &[b.ori(b.shli(sign, int(63)), b.shli(biased, int(52)))], b.f64())
}

impl Bits {
    /// The sign bit, and the exponent of the unit in the last place.
    fn unit(bits: Option<Self>, b: &Builder) -> (Value, Value) {
        let Some(Self { word, lane, is_bounded }) = bits else { return (b.zero(b.i64()), b.zero(b.i64())) };
        let (digits, sign) = (digits(lane.float), width(lane.float) - 1);
        let range = 1 << (sign - digits);
        let (least, most) = if is_bounded { (range / 4, range - range / 4) } else { (1, range) };
        let biased = b.minsi(
            b.maxsi(field(b, word, lane.position + digits, sign - digits), b.int(b.i64(), least)),
            b.int(b.i64(), most),
        );
        let bias = (1 << (sign - digits - 1)) - 1 + digits;
        (field(b, word, lane.position + sign, 1), b.subi(biased, b.int(b.i64(), bias)))
    }
}

impl Term {
    fn new(tangent: Value, source: Source, position: i64) -> Self {
        Self { tangent, source, position, slope: None }
    }

    fn form(&self) -> Form {
        match self.source {
            Source::Bits(_) => Form::Bits,
            Source::Rounded => Form::Rounded,
            Source::Whole { .. } => Form::Whole,
        }
    }

    fn bits(&self) -> Option<Bits> {
        if let Source::Bits(bits) = self.source { Some(bits) } else { None }
    }

    /// The highest bit of the mantissa; of a rounded float, its lowest.
    fn top(&self) -> i64 {
        self.position
            + match self.source {
                Source::Bits(bits) => digits(bits.lane.float) - 1,
                Source::Rounded => 0,
                Source::Whole { digits } => digits - 1,
            }
    }

    fn times(self, b: &Builder, factor: Value) -> Self {
        Self { slope: Some(self.slope.map_or(factor, |slope| b.mulf(slope, factor))), ..self }
    }

    fn only_if(self, b: &Builder, condition: Value) -> Self {
        self.times(b, b.select(condition, b.float(b.f64(), 1.0), b.zero(b.f64())))
    }

    fn negated(self, b: &Builder) -> Self {
        self.times(b, b.float(b.f64(), -1.0))
    }

    /// Whether it is part of the float at `lane`, and not of a neighbour or of that float's exponent.
    fn belongs_to(&self, lane: Lane) -> bool {
        match self.source {
            Source::Bits(source)
                if (source.lane.is_tentative || lane.is_tentative) && source.lane.float != lane.float =>
            {
                false
            }
            Source::Bits(_) => (lane.position..lane.position + width(lane.float)).contains(&self.top()),
            Source::Rounded => (lane.position..=lane.position + digits(lane.float) - 10).contains(&self.position),
            Source::Whole { .. } => false,
        }
    }

    /// Its share in the tangent of a float of type `ty`: the one at `target`, or else the integer's own value.
    fn tangent_of(&self, b: &Builder, target: Option<Bits>, ty: Type) -> Value {
        let shift = self.position - target.map_or(0, |target| target.lane.position);
        let is_same_scale = self.bits().map(|from| from.is_bounded) == target.map(|to| to.is_bounded);
        if self.slope.is_none() && shift == 0 && self.tangent.ty() == ty && is_same_scale {
            return self.tangent;
        }
        let ((old_sign, old_unit), (new_sign, new_unit)) = (Bits::unit(self.bits(), b), Bits::unit(target, b));
        let ratio =
            power_of_two(b, b.xori(old_sign, new_sign), b.addi(b.subi(new_unit, old_unit), b.int(b.i64(), shift)));
        let factor = self.slope.map_or(ratio, |slope| b.mulf(slope, ratio));
        b.cast_float(b.scale(b.cast_float(self.tangent, b.f64()), factor), ty)
    }
}

/// The floats of a float or of a vector of them.
fn lanes_of(ty: Type) -> Vec<Lane> {
    let float = ty.element();
    (0..ty.shape().iter().product()).map(|index| Lane::at(float, index * width(float))).collect()
}

impl Linearizer<'_> {
    fn terms(&self, value: Value, direction: usize) -> Vec<Term> {
        self.terms.get(&(value, direction)).cloned().unwrap_or_default()
    }

    fn bits(&self, value: Value, lane: Lane) -> Bits {
        Bits { word: self.primal.apply(value), lane, is_bounded: lane.is_computed }
    }

    /// The tangent of one float in a value. `None` stands for zero.
    pub(super) fn lane(&self, b: &Builder, value: Value, lane: Lane, direction: usize) -> Option<Value> {
        if is_number(value.ty()) {
            return self.tangent(value, direction);
        }
        let mut terms = self.terms(value, direction);
        terms.retain(|term| term.form() == lane.form);
        if lane.form != Form::Bits {
            let widest = Lane::at(if width(value.ty()) < 64 { b.f32() } else { b.f64() }, 0);
            terms.retain(|term| lane.form == Form::Whole || term.belongs_to(widest));
            return b.sum_tangents(terms.iter().map(|term| Some(term.tangent_of(b, None, lane.float))));
        }
        sum_at(b, &terms, self.bits(value, lane))
    }

    /// The same for a value that is stored as a float. A converted float counts unless the integer is as small as an
    /// index, whose bits are no normal float's.
    pub(super) fn stored_lane(&self, b: &Builder, value: Value, lane: Lane, direction: usize) -> Option<Value> {
        let counts = self.terms(value, direction).into_iter().filter(|term| term.form() == Form::Rounded).map(|term| {
            let exponent_bits = width(lane.float) - 1 - digits(lane.float);
            let exponent = field(b, self.primal.apply(value), lane.position + digits(lane.float), exponent_bits);
            let is_normal = b.cmpi(
                IntPredicate::Ult,
                b.subi(exponent, b.int(b.i64(), 1)),
                b.int(b.i64(), (1 << exponent_bits) - 2),
            );
            term.only_if(b, is_normal)
        });
        let converted = sum_at(b, &counts.collect::<Vec<_>>(), self.bits(value, lane));
        b.sum_tangents([self.lane(b, value, lane, direction), converted])
    }

    pub(super) fn set_lane(&mut self, value: Value, lane: Lane, direction: usize, tangent: Value) {
        if is_number(value.ty()) {
            self.tangents.insert((value, direction), tangent);
        } else {
            let source = match lane.form {
                Form::Bits => Source::Bits(self.bits(value, lane)),
                Form::Rounded => Source::Rounded,
                Form::Whole => Source::Whole { digits: if width(value.ty()) < 64 { 23 } else { 52 } },
            };
            self.terms.entry((value, direction)).or_default().push(Term::new(tangent, source, lane.position));
        }
    }

    /// The tangent of the float in `new`, which is the one in `old` with `part` put at bit `position`.
    pub(super) fn after_partial_store(
        &self,
        b: &Builder,
        (old, old_tangent): (Value, Value),
        (part, position, direction): (Value, i64, usize),
        new: Value,
    ) -> Option<Value> {
        let whole = |word| Bits { word, lane: Lane::at(old_tangent.ty(), 0), is_bounded: false };
        let kept = Term {
            tangent: old_tangent,
            source: Source::Bits(whole(old)),
            position: 0,
            slope: Some(b.float(b.f64(), 1.0)),
        };
        let moved = |term: Term| Term { position: term.position + position, ..term };
        let terms = match (position..position + width(part.ty())).contains(&kept.top()) {
            true => self.terms(part, direction).into_iter().map(moved).collect(),
            false => vec![kept],
        };
        sum_at(b, &terms, whole(new))
    }

    /// Differentiates `op` if it works on bits, and returns whether it does.
    pub(super) fn bit_operation(&mut self, b: &Builder, op: Op, direction: usize) -> Result<bool> {
        let Some(&result) = op.results().first() else { return Ok(false) };
        let ty = result.ty();
        let is_cast = matches!(op.name(), "arith.bitcast" | "llvm.bitcast");
        if is_cast && !ty.is_tensor() {
            self.reinterpret(b, op, direction)?;
        } else if matches!(op.name(), "arith.sitofp" | "arith.uitofp") {
            let terms = self.terms(op.operand(0), direction);
            let tangent = b.sum_tangents(
                terms.iter().filter(|term| term.form() != Form::Rounded).map(|term| Some(term.tangent_of(b, None, ty))),
            );
            self.tangents.extend(tangent.map(|tangent| ((result, direction), tangent)));
        } else if ty.is_integer() {
            let mut terms = self.integer_terms(b, op, direction)?;
            terms.retain(|term| (0..width(ty)).contains(&term.top()));
            // Without this, each use of a long chain would repeat all its terms.
            let lanes = if terms.len() > 4 { self.facts.activity.lanes(result) } else { vec![] };
            self.terms.insert((result, direction), terms);
            if !lanes.is_empty() {
                let tangents: Vec<_> =
                    lanes.iter().map(|&lane| Some((lane, self.lane(b, result, lane, direction)?))).collect();
                self.terms.remove(&(result, direction));
                tangents
                    .into_iter()
                    .flatten()
                    .for_each(|(lane, tangent)| self.set_lane(result, lane, direction, tangent));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn reinterpret(&mut self, b: &Builder, op: Op, direction: usize) -> Result<()> {
        let (input, result) = (op.operand(0), op.result(0));
        let (from, to) = (input.ty(), result.ty());
        let is_supported = |ty: Type| ty.is_integer() || (ty.element().is_float() && width(ty.element()) <= 64);
        if self.tangent(input, direction).is_none() && self.terms(input, direction).is_empty() {
            return Ok(());
        }
        if !is_supported(from) || !is_supported(to) {
            return Err(op.error(format!("cannot differentiate through the bits of {from} as {to}")));
        }
        let primal = self.primal.apply(input);
        let word = match (from.is_integer(), to.is_integer()) {
            (true, _) => primal,
            (_, true) => self.primal.apply(result),
            _ => b.value("llvm.bitcast", &[primal], b.int_type(8 * from.size().unwrap_or(0) as u32)),
        };
        let index = |lane: Lane| lane.position / width(lane.float);
        let mut terms = self.terms(input, direction);
        if let Some(all) = self.tangent(input, direction) {
            terms.extend(lanes_of(from).into_iter().map(|lane| Term {
                tangent: if from.is_vector() { b.extract_element(all, index(lane)) } else { all },
                source: Source::Bits(Bits { word, lane, is_bounded: false }),
                position: lane.position,
                slope: None,
            }));
        }
        if to.is_integer() {
            self.terms.insert((result, direction), terms);
            return Ok(());
        }
        let mut whole = None;
        for lane in lanes_of(to) {
            let Some(tangent) = sum_at(b, &terms, Bits { word, lane, is_bounded: false }) else { continue };
            let insert = || b.insert_element(whole.unwrap_or_else(|| b.zero(to)), index(lane), tangent);
            whole = Some(if to.is_vector() { insert() } else { tangent });
        }
        self.tangents.extend(whole.map(|tangent| ((result, direction), tangent)));
        Ok(())
    }

    /// The terms of a float that `op` converts to an integer.
    fn converted(&self, b: &Builder, op: Op, direction: usize) -> Vec<Term> {
        let Some(mut tangent) = self.tangent(op.operand(0), direction) else { return vec![] };
        let (input, float) = (self.primal.apply(op.operand(0)), tangent.ty());
        let size = b.apply("math.absf", &[input]);
        if let Some(name) = op.attr("intrin").and_then(Attr::as_str) {
            let is_signed = name.starts_with("llvm.fptosi");
            let end = b.float(float, 2f64.powi(width(op.result(0).ty()) as i32 - i32::from(is_signed)));
            let start = if is_signed { b.negf(end) } else { b.zero(float) };
            let fits = b.andi(b.cmpf(FloatPredicate::Oge, input, start), b.cmpf(FloatPredicate::Olt, input, end));
            tangent = b.select(fits, tangent, b.zero(float));
        }
        let term = |lane: Lane| match lane.form {
            Form::Whole => {
                let is_whole = b.cmpf(FloatPredicate::Oge, size, b.float(float, 2f64.powi(digits(float) as i32)));
                Term::new(b.select(is_whole, tangent, b.zero(float)), Source::Whole { digits: digits(float) }, 0)
            }
            _ => Term::new(tangent, Source::Rounded, 0),
        };
        self.facts.activity.lanes(op.result(0)).into_iter().map(term).collect()
    }

    fn integer_terms(&self, b: &Builder, op: Op, direction: usize) -> Result<Vec<Term>> {
        let terms = |index: usize| self.terms(op.operand(index), direction).into_iter();
        let primal = |index: usize| self.primal.apply(op.operand(index));
        let real = |name: &str, index| b.value(name, &[primal(index)], b.f64());
        let one = || b.float(b.f64(), 1.0);
        let either = |each: &dyn Fn(Term, usize) -> Option<Term>| -> Vec<Term> {
            (0..2).flat_map(|index| terms(index).filter_map(move |term| each(term, 1 - index))).collect()
        };
        let chosen = |condition: Value, [first, second]: [Value; 2]| -> Vec<Term> {
            let arm =
                |value, condition| self.terms(value, direction).into_iter().map(move |term| term.only_if(b, condition));
            arm(first, condition).chain(arm(second, b.not(condition))).collect()
        };
        Ok(match op.name() {
            _ if converts_to_integer(op) => self.converted(b, op, direction),
            _ if (0..op.operand_count()).all(|index| terms(index).next().is_none()) => vec![],
            "arith.extui" | "arith.extsi" | "arith.trunci" => terms(0).collect(),
            "arith.addi" => either(&|term, _| Some(term.times(b, one()))),
            "arith.subi" => {
                either(&|term, other| Some(if other == 1 { term.times(b, one()) } else { term.negated(b) }))
            }
            "llvm.intr.usub.sat" => {
                let is_positive = b.cmpi(IntPredicate::Ugt, primal(0), primal(1));
                either(&|term, other| Some(if other == 1 { term } else { term.negated(b) }.only_if(b, is_positive)))
            }
            "arith.muli" => either(&|term, other| Some(term.times(b, real("arith.sitofp", other)))),
            "arith.divui" => terms(0).map(|term| term.times(b, b.divf(one(), real("arith.uitofp", 1)))).collect(),
            "arith.divsi" => terms(0).map(|term| term.times(b, b.divf(one(), real("arith.sitofp", 1)))).collect(),
            // The remainder by a constant is an index into a table.
            "arith.remui" | "arith.remsi" if primal(1).constant().is_some() => vec![],
            "arith.remui" | "arith.remsi" => {
                let quotient = match op.is("arith.remui") {
                    true => b.value("arith.uitofp", &[b.divui(primal(0), primal(1))], b.f64()),
                    false => b.value("arith.sitofp", &[b.divsi(primal(0), primal(1))], b.f64()),
                };
                either(&|term, other| Some(term.times(b, if other == 1 { one() } else { b.negf(quotient) })))
            }
            "arith.shli" | "arith.shrui" | "arith.shrsi" => {
                let sign = if op.is("arith.shli") { 1 } else { -1 };
                terms(0).map(|term| shifted(b, term, primal(1), sign)).collect()
            }
            "llvm.intr.fshl" | "llvm.intr.fshr" => {
                let bits = b.int(primal(2).ty(), width(primal(2).ty()));
                let known = primal(2).constant_int().map(|amount| (amount, width(primal(2).ty()) - amount));
                let (amount, rest) = known.map_or_else(
                    || (primal(2), b.subi(bits, primal(2))),
                    |(x, y)| (b.int(bits.ty(), x), b.int(bits.ty(), y)),
                );
                let (left, right) = if op.is("llvm.intr.fshl") { (amount, rest) } else { (rest, amount) };
                terms(0)
                    .map(|term| shifted(b, term, left, 1))
                    .chain(terms(1).map(|term| shifted(b, term, right, -1)))
                    .collect()
            }
            "arith.andi" => either(&|term, other| masked(b, term, primal(other))),
            "arith.ori" => either(&|term, other| Some(term.only_if(b, b.not(is_set(b, primal(other), term.top()))))),
            "arith.xori" => match blend(op) {
                Some((kept, replaced, mask)) => {
                    let mask = self.primal.apply(mask);
                    let arm = |value, mask| {
                        self.terms(value, direction).into_iter().filter_map(move |term| masked(b, term, mask))
                    };
                    arm(replaced, mask).chain(arm(kept, b.not(mask))).collect()
                }
                None if scrambles(op, terms(0), terms(1)) => {
                    return Err(op
                        .error("cannot differentiate an exclusive or of two floats")
                        .help("swap them through a variable"));
                }
                None => either(&|term, other| {
                    let flips = is_set(b, primal(other), term.top());
                    Some(term.times(b, b.select(flips, b.float(b.f64(), -1.0), one())))
                }),
            },
            "arith.select" | "llvm.select" => chosen(primal(0), [op.operand(1), op.operand(2)]),
            "arith.minsi" | "arith.maxsi" | "arith.minui" | "arith.maxui" => chosen(
                b.cmpi(IntPredicate::Eq, primal(0), self.primal.apply(op.result(0))),
                [op.operand(0), op.operand(1)],
            ),
            _ => match moved_operands(op) {
                Some(sources) => self.terms(sources[0], direction),
                // What is only converted back is an ordinary integer.
                None if (0..op.operand_count()).flat_map(terms).all(|term| term.form() == Form::Whole) => vec![],
                None => return Err(op.error(format!("cannot differentiate `{}` on the bits of a float", op.name()))),
            },
        })
    }
}

fn sum_at(b: &Builder, terms: &[Term], target: Bits) -> Option<Value> {
    let parts = terms.iter().filter(|term| term.belongs_to(target.lane));
    b.sum_tangents(parts.map(|term| Some(term.tangent_of(b, Some(target), target.lane.float))))
}

fn shifted(b: &Builder, term: Term, amount: Value, sign: i64) -> Term {
    if let Some(amount) = amount.constant_int() {
        let position = term.position + sign * amount;
        return match term.source {
            // A converted float goes on in steps of one.
            Source::Rounded if position < 0 => {
                Term { position: 0, ..term }.times(b, b.float(b.f64(), (position as f64).exp2()))
            }
            _ => Term { position, ..term },
        };
    }
    let int = |value| b.int(b.i64(), value);
    let shift = b.muli(b.cast_unsigned(amount, b.i64()), int(sign));
    let stays = b.cmpi(IntPredicate::Ult, b.addi(shift, int(term.top())), int(width(amount.ty())));
    term.times(b, power_of_two(b, int(0), shift)).only_if(b, stays)
}

/// A mask that clears the low end of a mantissa rounds it. The exception is the upper half of a double, which stands
/// for the whole value in code that takes doubles apart into two words.
fn masked(b: &Builder, term: Term, mask: Value) -> Option<Term> {
    let bottom = term.position.max(0);
    if term.form() == Form::Rounded {
        // A narrower mask makes an index of a converted float.
        let kept = mask.constant_int().map(|mask| (mask >> bottom.min(63)).trailing_ones());
        return (kept >= Some(20)).then_some(term);
    }
    let (top, is_double) =
        (term.top(), term.bits().is_some_and(|bits| width(bits.lane.float) == 64 && !bits.lane.is_tentative));
    match mask.constant_int().filter(|_| top < 64) {
        Some(mask) => {
            let cut = i64::from(mask.trailing_zeros());
            let is_upper_half =
                is_double && (cut == term.position + 32 || cut == 32 && term.position < 0) && mask >> top & 1 == 1;
            // LLVM clears the few lowest bits before a shift that drops them anyway.
            let bottom = cut.clamp(bottom, bottom + 4).min(63);
            // Without its few highest bits a mantissa wraps around, but has the same slope.
            let reach = bottom + i64::from((mask >> bottom).trailing_ones());
            let keeps_both_ends =
                mask >> bottom & 1 == 1 && (mask >> top & 1 == 1 || reach > (top - 4).max(bottom + 16));
            (keeps_both_ends || is_upper_half).then(|| term.times(b, b.float(b.f64(), 1.0)))
        }
        None => Some(term.only_if(b, b.andi(is_set(b, mask, top), is_set(b, mask, bottom)))),
    }
}

/// Whether an exclusive or mixes two whole mantissas into a value that is kept.
fn scrambles(op: Op, left: impl Iterator<Item = Term>, right: impl Iterator<Item = Term>) -> bool {
    let is_whole = |term: &Term| term.form() == Form::Bits && term.slope.is_none();
    let places: Vec<_> = left.filter(is_whole).map(|term| term.position).collect();
    right.filter(is_whole).any(|term| places.contains(&term.position))
        && op.result(0).users().any(|user| user.is("llvm.store"))
}

/// The parts of `x ^ ((x ^ y) & mask)`, which is `y` where the mask is set and `x` elsewhere.
fn blend(op: Op) -> Option<(Value, Value, Value)> {
    let orders = |op: Op| [(op.operand(0), op.operand(1)), (op.operand(1), op.operand(0))];
    orders(op).into_iter().find_map(|(x, masked)| {
        orders(masked.defined_by("arith.andi")?).into_iter().find_map(|(difference, mask)| {
            let (_, y) = orders(difference.defined_by("arith.xori")?).into_iter().find(|&(first, _)| first == x)?;
            Some((x, y, mask))
        })
    })
}
