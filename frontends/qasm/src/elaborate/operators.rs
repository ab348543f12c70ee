//! Operators and built-in functions.
//!
//! Integers are combined in 64 bits and reduced to their type when they are stored, as small types are in C. Only
//! `~`, shifts and rotations keep the width of their operand.

use qopt_ir::{FloatPredicate, IntPredicate};

use super::emitter::Emitter;
use super::number::{Num, ONE, ZERO};
use super::value::{FLOAT, INT, Scalar, Value};
use crate::source::Result;

const DURATION: Value = Value::Scalar(Scalar::Duration, ZERO);

fn is_duration(value: &Value) -> bool {
    matches!(value, Value::Scalar(Scalar::Duration, _))
}

fn predicates(operator: &str) -> Option<([IntPredicate; 2], FloatPredicate)> {
    use IntPredicate::*;
    Some(match operator {
        "==" => ([Eq, Eq], FloatPredicate::Oeq),
        "!=" => ([Ne, Ne], FloatPredicate::Une),
        "<" => ([Slt, Ult], FloatPredicate::Olt),
        "<=" => ([Sle, Ule], FloatPredicate::Ole),
        ">" => ([Sgt, Ugt], FloatPredicate::Ogt),
        ">=" => ([Sge, Uge], FloatPredicate::Oge),
        _ => return None,
    })
}

impl Emitter<'_> {
    pub fn unary(&self, operator: &str, value: &Value) -> Result<Value> {
        let negated = |real| self.op("arith.negf", &[real]);
        Ok(match (operator, value) {
            ("!", _) => Value::Scalar(Scalar::Bool, self.not(self.truth(value)?)),
            ("~", Value::List(items)) => {
                Value::List(items.iter().map(|item| self.unary("~", item)).collect::<Result<_>>()?)
            }
            ("~", &Value::Scalar(Scalar::Bit, result)) => Value::Scalar(Scalar::Bit, self.not(self.read(result))),
            ("~", _) => {
                self.unpattern(self.op("arith.xori", &[self.pattern(value)?.0, Num::Int(-1)]), self.number(value)?.0)
            }
            ("+", _) | (_, Value::Scalar(Scalar::Duration, _)) => value.clone(),
            (_, &Value::Complex(re, im)) => Value::Complex(negated(re), negated(im)),
            _ => match self.number(value)? {
                (Scalar::Angle(width), turns) => self.angle(negated(turns), width, "math.roundeven"),
                (scalar @ Scalar::Float(_), real) => Value::Scalar(scalar, negated(real)),
                (_, integer) => Value::Scalar(INT, self.sub(ZERO, integer)),
            },
        })
    }

    /// Any operator that evaluates both of its operands.
    pub fn binary(&self, operator: &str, left: &Value, right: &Value) -> Result<Value> {
        let truth = |truth| Ok(Value::Scalar(Scalar::Bool, truth));
        match (operator, left, right) {
            ("++", Value::List(a), Value::List(b)) => return Ok(Value::List([&a[..], b].concat())),
            ("++", ..) => return self.fault("`++` joins registers or arrays"),
            ("in", _, Value::List(items)) => {
                let found = |any, item| Ok(self.or(any, self.truth(&self.binary("==", left, item)?)?));
                return truth(items.iter().try_fold(ZERO, found)?);
            }
            ("+" | "-" | "*", ..) if is_duration(left) || is_duration(right) => return Ok(DURATION),
            ("/", ..) if is_duration(left) && !is_duration(right) => return Ok(DURATION),
            _ if is_duration(left) || is_duration(right) => {
                return self.fault("durations have no values in an ideal simulation");
            }
            (_, Value::Complex(..), _) | (_, _, Value::Complex(..)) => {
                return self.on_complex(operator, self.complex(left)?, self.complex(right)?);
            }
            ("==" | "!=", Value::List(bits), _) if bits.len() > 64 => {
                let ty = super::value::Type { scalar: Scalar::Bit, shape: vec![bits.len() as i64] };
                let pairs = self.cast(left, &ty)?.words().into_iter().zip(self.cast(right, &ty)?.words());
                let differs =
                    pairs.fold(ZERO, |any, (a, b)| self.or(any, self.op("arith.xori", &[self.read(a), self.read(b)])));
                return truth(if operator == "==" { self.not(differs) } else { differs });
            }
            _ => {}
        }
        let ((left_type, a), (right_type, b)) = (self.number(left)?, self.number(right)?);
        let (left, right) = (&Value::Scalar(left_type, a), &Value::Scalar(right_type, b));
        match (operator, left_type, right_type) {
            ("<<" | ">>", ..) => self.shift(operator, left, self.integer(right)?),
            (_, Scalar::Angle(_), _) | (_, _, Scalar::Angle(_)) => self.on_angles(operator, left, right),
            ("**", ..) if b.int().is_some_and(i64::is_negative) => {
                self.on_reals(operator, self.real(left)?, self.real(right)?)
            }
            _ if left_type.is_real() || right_type.is_real() => {
                self.on_reals(operator, self.real(left)?, self.real(right)?)
            }
            _ => self.on_integers(operator, (left_type, a), (right_type, b)),
        }
    }

    fn undefined(&self, operator: &str, operands: &str) -> Result<Value> {
        self.fault(format!("`{operator}` is not defined for {operands}"))
    }

    fn on_integers(
        &self,
        operator: &str,
        (left_type, a): (Scalar, Num),
        (right_type, b): (Scalar, Num),
    ) -> Result<Value> {
        let unsigned = left_type == Scalar::Uint(64) || right_type == Scalar::Uint(64);
        if let Some((predicates, _)) = predicates(operator) {
            return Ok(Value::Scalar(Scalar::Bool, self.compare(predicates[usize::from(unsigned)], a, b)));
        }
        if matches!(operator, "/" | "%") {
            self.require(self.compare(IntPredicate::Ne, b, ZERO), || "division by zero".into())?;
            let overflows = self.only_if(self.compare(IntPredicate::Eq, b, Num::Int(-1)), 0, || {
                Ok(self.compare(IntPredicate::Eq, a, Num::Int(i64::MIN)))
            })?;
            self.require(self.not(overflows), || "this division overflows".into())?;
        }
        let name = match (operator, unsigned) {
            ("+", _) => "arith.addi",
            ("-", _) => "arith.subi",
            ("*", _) => "arith.muli",
            ("/", false) => "arith.divsi",
            ("/", true) => "arith.divui",
            ("%", false) => "arith.remsi",
            ("%", true) => "arith.remui",
            ("&", _) => "arith.andi",
            ("|", _) => "arith.ori",
            ("^", _) => "arith.xori",
            ("**", _) => {
                let message = || "an integer has no negative power; write the base as a float".into();
                self.require(self.compare(IntPredicate::Sge, b, ZERO), message)?;
                return Ok(Value::Scalar(INT, self.power(a, b)));
            }
            _ => return self.undefined(operator, "integers"),
        };
        let scalar = match (operator, left_type, right_type) {
            ("&" | "|" | "^", Scalar::Uint(a), Scalar::Uint(b)) => Scalar::Uint(a.max(b)),
            ("&" | "|" | "^", ..) if left_type == right_type => left_type,
            _ if unsigned => Scalar::Uint(64),
            _ => INT,
        };
        Ok(Value::Scalar(scalar, self.op(name, &[a, b])))
    }

    fn on_reals(&self, operator: &str, a: Num, b: Num) -> Result<Value> {
        let name = match (operator, predicates(operator)) {
            (_, Some((_, predicate))) => return Ok(Value::Scalar(Scalar::Bool, self.compare_reals(predicate, a, b))),
            ("+", _) => "arith.addf",
            ("-", _) => "arith.subf",
            ("*", _) => "arith.mulf",
            ("/", _) => "arith.divf",
            ("%", _) => "arith.remf",
            ("**", _) => "math.powf",
            _ => return self.undefined(operator, "floats"),
        };
        Ok(Value::Scalar(FLOAT, self.op(name, &[a, b])))
    }

    /// Both are scalars, and one is an angle. Sums and whole multiples stay angles; the rest are floats.
    fn on_angles(&self, operator: &str, left: &Value, right: &Value) -> Result<Value> {
        let ((left_type, a), (right_type, b)) = (self.number(left)?, self.number(right)?);
        let width = [left_type, right_type]
            .map(|ty| if let Scalar::Angle(width) = ty { width } else { 0 })
            .into_iter()
            .fold(0, u32::max);
        let as_angle = |value| self.cast_scalar(value, Scalar::Angle(width));
        let angle = |turns: Value, rounding| Ok(self.angle(self.real(&turns)?, width, rounding));
        match (operator, left_type, right_type) {
            ("*", Scalar::Angle(_), other) if !other.is_real() => {
                angle(self.on_reals("*", a, self.real(right)?)?, "math.roundeven")
            }
            ("*", other, _) if !other.is_real() => self.on_angles("*", right, left),
            ("/", Scalar::Angle(_), other) if !other.is_real() => {
                self.require(self.compare(IntPredicate::Ne, b, ZERO), || "division by zero".into())?;
                angle(self.on_reals("/", a, self.real(right)?)?, "math.floor")
            }
            ("/", Scalar::Angle(_), Scalar::Angle(_)) => self.cast_scalar(&self.on_reals("/", a, b)?, INT),
            ("*" | "/" | "%" | "**", ..) => self.on_reals(operator, self.real(left)?, self.real(right)?),
            ("&" | "|" | "^", Scalar::Angle(_), Scalar::Angle(_)) => {
                let pattern = |value| Ok((INT, self.pattern(&as_angle(value)?)?.0));
                let combined = self.on_integers(operator, pattern(left)?, pattern(right)?)?;
                Ok(self.unpattern(self.integer(&combined)?, Scalar::Angle(width)))
            }
            _ => match self.on_reals(operator, self.number(&as_angle(left)?)?.1, self.number(&as_angle(right)?)?.1)? {
                truth @ Value::Scalar(Scalar::Bool, _) => Ok(truth),
                turns => angle(turns, "math.roundeven"),
            },
        }
    }

    fn on_complex(&self, operator: &str, [a, b]: [Num; 2], [c, d]: [Num; 2]) -> Result<Value> {
        let [add, sub, mul, div] =
            ["arith.addf", "arith.subf", "arith.mulf", "arith.divf"].map(|name| move |x, y| self.op(name, &[x, y]));
        let equal =
            || self.and(self.compare_reals(FloatPredicate::Oeq, a, c), self.compare_reals(FloatPredicate::Oeq, b, d));
        Ok(match operator {
            "+" => Value::Complex(add(a, c), add(b, d)),
            "-" => Value::Complex(sub(a, c), sub(b, d)),
            "*" => Value::Complex(sub(mul(a, c), mul(b, d)), add(mul(a, d), mul(b, c))),
            "/" => {
                let norm = add(mul(c, c), mul(d, d));
                Value::Complex(div(add(mul(a, c), mul(b, d)), norm), div(sub(mul(b, c), mul(a, d)), norm))
            }
            // Products are exact where a logarithm is not.
            "**" if let (Num::Real(power @ 1.0..=64.0), Num::Real(0.0)) = (c, d)
                && power.fract() == 0.0 =>
            {
                let base = Value::Complex(a, b);
                (1..power as u32).try_fold(base.clone(), |product, _| self.binary("*", &product, &base))?
            }
            "**" => {
                // Zero gets a finite logarithm, since infinity times a part of the exponent may be NaN.
                let norm = add(mul(a, a), mul(b, b));
                let is_zero = self.compare_reals(FloatPredicate::Oeq, norm, Num::Real(0.0));
                let real = self.select(is_zero, Num::Real(-1e300), self.scale(self.op("math.log", &[norm]), 0.5));
                let logarithm = [real, self.op("math.atan2", &[b, a])];
                self.function("exp", &[self.on_complex("*", logarithm, [c, d])?])?
            }
            "==" => Value::Scalar(Scalar::Bool, equal()),
            "!=" => Value::Scalar(Scalar::Bool, self.not(equal())),
            _ => return self.undefined(operator, "complex numbers"),
        })
    }

    fn shift(&self, operator: &str, value: &Value, distance: Num) -> Result<Value> {
        self.require(self.compare(IntPredicate::Sge, distance, ZERO), || "cannot shift by a negative number".into())?;
        let (limited, (scalar, number)) = (self.op("arith.minsi", &[distance, Num::Int(63)]), self.number(value)?);
        if let (">>", Scalar::Int(_)) = (operator, scalar) {
            return Ok(Value::Scalar(scalar, self.op("arith.shrsi", &[number, limited])));
        }
        let moved =
            self.op(if operator == "<<" { "arith.shli" } else { "arith.shrui" }, &[self.pattern(value)?.0, limited]);
        let moved = self.select(self.compare(IntPredicate::Eq, distance, limited), moved, ZERO);
        // A bit or a bool would be shifted out at once, so it counts as an integer.
        Ok(self.unpattern(moved, if matches!(scalar, Scalar::Bool | Scalar::Uint(1)) { INT } else { scalar }))
    }

    fn rotate_left(&self, value: &Value, distance: Num) -> Result<Value> {
        let (pattern, width) = self.pattern(value)?;
        let (width, rest) = (Num::Int(width.into()), |a, width| self.op("arith.remsi", &[a, width]));
        let left = rest(self.add(rest(distance, width), width), width);
        // Two steps, since one shift may not be by all 64 bits.
        let wrapped =
            self.op("arith.shrui", &[self.op("arith.shrui", &[pattern, ONE]), self.sub(self.sub(width, ONE), left)]);
        Ok(self.unpattern(self.or(self.op("arith.shli", &[pattern, left]), wrapped), self.number(value)?.0))
    }

    pub fn function(&self, name: &str, arguments: &[Value]) -> Result<Value> {
        let op = match name {
            "sin" => "math.sin",
            "cos" => "math.cos",
            "tan" => "math.tan",
            "arcsin" | "asin" => "math.asin",
            "arccos" | "acos" => "math.acos",
            "arctan" | "atan" => "math.atan",
            "exp" => "math.exp",
            "log" | "ln" => "math.log",
            "sqrt" => "math.sqrt",
            "floor" => "math.floor",
            "ceiling" => "math.ceil",
            "pow" | "mod" | "popcount" | "rotl" | "rotr" | "real" | "imag" => "",
            _ => return self.fault(format!("`{name}` is not a subroutine or a built-in function")),
        };
        match (name, arguments) {
            ("exp", &[Value::Complex(re, im)]) => {
                let part = |name| self.op("arith.mulf", &[self.op("math.exp", &[re]), self.op(name, &[im])]);
                Ok(Value::Complex(part("math.cos"), part("math.sin")))
            }
            ("sqrt", &[Value::Complex(re, im)]) => self.on_complex("**", [re, im], [Num::Real(0.5), Num::Real(0.0)]),
            (_, [value]) if !op.is_empty() => Ok(Value::Scalar(FLOAT, self.op(op, &[self.real(value)?]))),
            ("real" | "imag", [value]) => Ok(Value::Scalar(FLOAT, self.complex(value)?[usize::from(name == "imag")])),
            ("pow", [a, b]) => self.binary("**", a, b),
            ("mod", [a, b]) => self.binary("%", a, b),
            ("popcount", [value]) => Ok(Value::Scalar(
                INT,
                match value.bits() {
                    Some(bits) => bits.into_iter().fold(ZERO, |sum, result| self.add(sum, self.read(result))),
                    None => self.op("math.ctpop", &[self.pattern(value)?.0]),
                },
            )),
            ("rotl", [value, distance]) => self.rotate_left(value, self.integer(distance)?),
            ("rotr", [value, distance]) => self.rotate_left(value, self.sub(ZERO, self.integer(distance)?)),
            _ => self.fault(format!("`{name}` does not take {} argument(s)", arguments.len())),
        }
    }
}
