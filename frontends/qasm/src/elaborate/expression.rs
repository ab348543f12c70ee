//! Expressions, as values and as places.

use std::f64::consts::{E, PI, TAU};

use super::number::{Num, ONE, ZERO};
use super::place::{Axis, Choice, Memory, Place};
use super::value::{FLOAT, INT, Scalar, Type, Value};
use super::{Elaborator, Symbol};
use crate::ast::{Expression, Form, Selector};
use crate::limits::MAX_ELEMENTS;
use crate::source::Result;

/// What an expression names.
pub enum Reference {
    Value(Value),
    Place(Place),
    /// Bits of the integer or angle in a place.
    Bits(Place, Choice),
}

impl<'s> Elaborator<'s> {
    pub fn evaluate(&mut self, expression: &Expression<'s>) -> Result<Value> {
        let (e, at) = (self.e, expression.at);
        e.at.set(at);
        let value = match &expression.kind {
            &Form::Integer(n) if self.are_numbers_real => Value::Scalar(FLOAT, Num::Real(n as f64)),
            &Form::Integer(n) => Value::Scalar(if n >> 63 == 0 { INT } else { Scalar::Uint(64) }, Num::Int(n as i64)),
            &Form::Real(real) => Value::Scalar(FLOAT, Num::Real(real)),
            &Form::Imaginary(im) => Value::Complex(Num::Real(0.0), Num::Real(im)),
            Form::Duration => Value::Scalar(Scalar::Duration, ZERO),
            Form::Bits(text) => {
                bit_string(text).map_or_else(|| at.fault("a string may hold only the digits 0 and 1"), Ok)?
            }
            Form::Set(items) => Value::List(self.evaluate_all(items)?),
            Form::Name(_) | Form::Index(..) => {
                let reference = self.reference(expression)?;
                self.fetch(reference)?
            }
            Form::Unary(operator, operand) => {
                let operand = self.evaluate(operand)?;
                e.at.set(at);
                e.unary(operator, &operand)?
            }
            &Form::Binary(operator @ ("&&" | "||"), ref operands) => {
                let left = self.condition(&operands[0])?;
                let is_open = if operator == "&&" { left } else { e.not(left) };
                Value::Scalar(
                    Scalar::Bool,
                    e.only_if(is_open, (operator == "||").into(), || self.condition(&operands[1]))?,
                )
            }
            Form::Binary(operator, operands) => {
                let is_real = matches!(operands[1].kind, Form::Real(_) | Form::Name("pi" | "π" | "tau" | "τ"));
                let left = self.operand(&operands[0], is_real)?;
                let right = self.operand(&operands[1], matches!(left, Value::Scalar(Scalar::Float(_), _)))?;
                e.at.set(at);
                let is_fraction = matches!(
                    (*operator, &left, &right),
                    ("/", Value::Scalar(_, Num::Int(top)), Value::Scalar(_, Num::Int(bottom)))
                        if top.checked_rem(*bottom).is_some_and(|rest| rest != 0)
                );
                let is_coefficient = self.observable.is_some_and(|start| at >= start);
                let left = if is_fraction && is_coefficient { e.cast_scalar(&left, FLOAT)? } else { left };
                let value = e.binary(operator, &left, &right)?;
                if matches!(&value, Value::List(items) if items.len() as i64 > MAX_ELEMENTS) {
                    return at.fault(format!("an array may have at most {MAX_ELEMENTS} elements"));
                }
                value
            }
            Form::Call(callee, arguments) => {
                self.call(callee, arguments)?.map_or_else(|| at.fault("this subroutine returns no value"), Ok)?
            }
            Form::Measure(operand) => {
                let qubits = self.collapsing(operand)?;
                let measure = |index| Value::Scalar(Scalar::Bit, e.measure(e.element(&qubits, Num::Int(index)).offset));
                match qubits.axes.first() {
                    Some(axis) => Value::List((0..e.known_length(axis)?).map(measure).collect()),
                    None => measure(0),
                }
            }
        };
        e.at.set(at);
        self.spend(if let Value::List(items) = &value { items.len() as u64 } else { 0 })?;
        Ok(value)
    }

    /// A power that is about to become a float is taken as one, so that `pi * 2 ** -k` has a value.
    pub fn operand(&mut self, expression: &Expression<'s>, becomes_float: bool) -> Result<Value> {
        let (Form::Binary("**", parts), true) = (&expression.kind, becomes_float) else {
            return self.evaluate(expression);
        };
        let (base, exponent) = (self.evaluate(&parts[0])?, self.evaluate(&parts[1])?);
        self.e.at.set(expression.at);
        let base = if let Value::Complex(..) = base { base } else { self.e.cast_scalar(&base, FLOAT)? };
        self.e.binary("**", &base, &exponent)
    }

    pub fn evaluate_all(&mut self, expressions: &[Expression<'s>]) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression)).collect()
    }

    pub fn condition(&mut self, expression: &Expression<'s>) -> Result<Num> {
        let value = self.evaluate(expression)?;
        self.e.truth(&value)
    }

    pub fn integer(&mut self, expression: &Expression<'s>) -> Result<Num> {
        let value = self.evaluate(expression)?;
        self.e.integer(&value)
    }

    /// A constant in `1..=most`.
    pub fn size(&mut self, expression: &Expression<'s>, most: i64) -> Result<i64> {
        match self.integer(expression)? {
            Num::Int(size) if (1..=most).contains(&size) => Ok(size),
            Num::Int(size) => expression.at.fault(format!("this must be between 1 and {most}, not {size}")),
            _ => expression.at.fault("this must be known at compile time; declare its variables `const`"),
        }
    }

    /// A subroutine call, a cast or a built-in function.
    pub fn call(&mut self, callee: &Expression<'s>, arguments: &[Expression<'s>]) -> Result<Option<Value>> {
        let e = self.e;
        let name = callee.root().unwrap_or_default();
        let value = match (&callee.kind, name, arguments) {
            (Form::Name(_), ..) if self.subroutines.contains_key(name) => {
                return self.call_subroutine(name, callee.at, arguments);
            }
            (_, "bit" | "bool" | "int" | "uint" | "float" | "angle" | "complex" | "duration" | "array", [argument]) => {
                let (ty, value) = (self.sized_type(callee)?, self.evaluate(argument)?);
                e.at.set(callee.at);
                e.cast(&value, &ty)?
            }
            (Form::Name("sizeof"), _, [array, axis @ ..]) if axis.len() < 2 => {
                let position = axis.first().map_or(Ok(ZERO), |axis| self.integer(axis))?.int().unwrap_or(-1) as usize;
                let length = match self.reference(array)? {
                    Reference::Place(place) => place.axes.get(position).map(|axis| axis.length),
                    Reference::Value(value) => extent(&value, position),
                    Reference::Bits(..) => None,
                };
                Value::Scalar(INT, length.map_or_else(|| array.at.fault("this has no such dimension"), Ok)?)
            }
            (Form::Name(_), ..) => {
                let arguments = self.evaluate_all(arguments)?;
                e.at.set(callee.at);
                e.function(name, &arguments)?
            }
            _ => return callee.at.fault("this cannot be called"),
        };
        Ok(Some(value))
    }

    pub fn fetch(&mut self, reference: Reference) -> Result<Value> {
        match reference {
            Reference::Value(value) => Ok(value),
            Reference::Place(place) => self.e.load(&place),
            Reference::Bits(place, choice) => self.pick(self.e.load(&place)?, choice),
        }
    }

    pub fn qubits(&mut self, expression: &Expression<'s>) -> Result<Place> {
        match self.reference(expression)? {
            Reference::Place(place) if place.memory == Memory::Qubits => Ok(place),
            _ => expression.at.fault("expected a qubit or a register of qubits"),
        }
    }

    pub fn reference(&mut self, expression: &Expression<'s>) -> Result<Reference> {
        let reference = match &expression.kind {
            Form::Name(name) => self.named(name, expression)?,
            Form::Index(base, selectors) => {
                let reference = self.reference(base)?;
                self.indexed(reference, selectors, base.root().unwrap_or("this"))?
            }
            Form::Binary("++", operands) => match (self.reference(&operands[0])?, self.reference(&operands[1])?) {
                (Reference::Place(a), Reference::Place(b)) if a.memory == b.memory => {
                    let joined = self.e.join([a, b])?;
                    self.spend(joined.axes[0].length.int().unwrap_or(0) as u64)?;
                    Reference::Place(joined)
                }
                (a, b) => {
                    let (a, b) = (self.fetch(a)?, self.fetch(b)?);
                    Reference::Value(self.e.binary("++", &a, &b)?)
                }
            },
            _ => Reference::Value(self.evaluate(expression)?),
        };
        self.e.at.set(expression.at);
        Ok(reference)
    }

    fn named(&mut self, name: &'s str, expression: &Expression<'s>) -> Result<Reference> {
        let real = |value| Value::Scalar(FLOAT, Num::Real(value));
        Ok(Reference::Value(match (self.scopes.find(name, expression.at)?, name) {
            (Some(Symbol::Value(value)), _) => value.clone(),
            (Some(Symbol::Place(place)), _) => return Ok(Reference::Place(place.clone())),
            (None, "pi" | "π") => real(PI),
            (None, "tau" | "τ") => real(TAU),
            (None, "euler" | "ℇ") => real(E),
            (None, "true" | "false") => Value::Scalar(Scalar::Bool, Num::Int((name == "true").into())),
            (None, _) if name.starts_with('$') => {
                return self.physical_qubit(name, expression.at).map(Reference::Place);
            }
            (None, _) => return expression.at.fault(format!("`{name}` is not declared")),
        }))
    }

    fn indexed(&mut self, mut reference: Reference, selectors: &[Selector<'s>], name: &str) -> Result<Reference> {
        let e = self.e;
        // The axes that earlier selectors of this list have kept.
        let mut kept = 0;
        for selector in selectors {
            reference = match reference {
                Reference::Place(mut place) if kept < place.axes.len() => {
                    let choice = self.choice(selector, place.axes[kept].length, name)?;
                    let is_kept = matches!(choice, Choice::Many(_));
                    e.choose(&mut place, kept, choice)?;
                    kept += usize::from(is_kept);
                    Reference::Place(place)
                }
                _ if kept > 0 => return e.fault(format!("`{name}` cannot be indexed in this way")),
                Reference::Place(place) => {
                    let (Scalar::Int(width) | Scalar::Uint(width) | Scalar::Angle(width)) = place.scalar else {
                        return e.fault(format!("`{name}` is {}, which cannot be indexed", place.scalar));
                    };
                    Reference::Bits(place, self.choice(selector, Num::Int(width.into()), name)?)
                }
                other => {
                    let value = self.fetch(other)?;
                    let length =
                        extent(&value, 0).map_or_else(|| e.pattern(&value).map(|bits| Num::Int(bits.1.into())), Ok)?;
                    let choice = self.choice(selector, length, name)?;
                    kept += usize::from(matches!(choice, Choice::Many(_)));
                    Reference::Value(self.pick(value, choice)?)
                }
            };
        }
        Ok(reference)
    }

    /// Elements of a list, or bits of a number.
    pub fn pick(&mut self, value: Value, choice: Choice) -> Result<Value> {
        let e = self.e;
        match (choice, &value) {
            (Choice::Many(axis), _) => {
                let items = e.items(&axis)?.into_iter().map(|index| self.pick(value.clone(), Choice::One(index)));
                items.collect::<Result<_>>().map(Value::List)
            }
            (Choice::One(Num::Int(index)), Value::List(items)) => {
                self.spend(items.len() as u64 / 16)?;
                Ok(items[index as usize].clone())
            }
            (Choice::One(index), Value::List(_)) => {
                let copy = e.variable(&type_of(&value));
                e.store(&copy, &value)?;
                e.load(&e.element(&copy, index))
            }
            (Choice::One(index), _) => Ok(e.bit_of(e.pattern(&value)?.0, index)),
        }
    }

    fn choice(&mut self, selector: &Selector<'s>, length: Num, name: &str) -> Result<Choice> {
        let e = self.e;
        let mut index = |expression| self.integer(expression).and_then(|index| e.checked_index(index, length, name));
        match selector {
            Selector::At(Expression { kind: Form::Set(items), .. }) => {
                Ok(Choice::Many(Axis::listing(items.iter().map(index).collect::<Result<_>>()?)))
            }
            Selector::At(expression) => index(expression).map(Choice::One),
            Selector::Range(at, fields) => {
                let (start, end) =
                    (fields[0].as_ref().map(&mut index).transpose()?, fields[2].as_ref().map(&mut index).transpose()?);
                let step = fields[1].as_ref().map_or(Ok(ONE), |step| self.integer(step))?;
                e.at.set(*at);
                let (is_down, last) = (e.compare(qopt_ir::IntPredicate::Slt, step, ZERO), e.sub(length, ONE));
                let start = start.unwrap_or_else(|| e.select(is_down, last, ZERO));
                e.range(start, step, end.unwrap_or_else(|| e.select(is_down, ZERO, last))).map(Choice::Many)
            }
            Selector::Rank(expression) => expression.at.fault("`#dim` belongs in the type of an array parameter"),
        }
    }
}

/// The last digit is the lowest bit.
pub fn bit_string(text: &str) -> Option<Value> {
    let digits = text.chars().rev().filter(|&c| c != '_').map(|c| c.to_digit(2));
    digits
        .map(|digit| Some(Value::Scalar(Scalar::Bit, Num::Int(digit?.into()))))
        .collect::<Option<_>>()
        .map(Value::List)
}

fn extent(value: &Value, axis: usize) -> Option<Num> {
    let Value::List(items) = value else { return None };
    if axis == 0 { Some(Num::Int(items.len() as i64)) } else { extent(items.first()?, axis - 1) }
}

/// A list takes the type of its first element, or of its first real one.
pub fn type_of(value: &Value) -> Type {
    match value {
        Value::Scalar(scalar, _) => Type::of(*scalar),
        Value::Complex(..) => Type::of(Scalar::Complex(64)),
        Value::List(items) => {
            let mut ty = items.iter().map(type_of).min_by_key(|ty| !ty.scalar.is_real()).unwrap_or(Type::of(INT));
            ty.shape.insert(0, items.len() as i64);
            ty
        }
    }
}
