//! Gate calls: definitions and modifiers are expanded until only gates of the table are left.

use std::rc::Rc;

use qopt_gates::{Named, Vocabulary};
use qopt_ir::{HashMap, HashSet, IntPredicate};
use smallvec::SmallVec;

use super::emitter::Applied;
use super::expression::type_of;
use super::number::{Num, ZERO};
use super::place::{Memory, Place};
use super::value::{FLOAT, Scalar, Type, Value};
use super::{Elaborator, Symbol};
use crate::ast::{Action, Expression, Form, GateCall, GateDefinition, Name, Statement};
use crate::limits::{MAX_EXPANSION, MAX_NESTING};
use crate::parse::Parser;
use crate::source::{Pos, Result};

/// The standard gates that are not in the table.
const LIBRARY: &str = include_str!("../library.inc");
/// A larger power becomes a loop.
const MAX_UNROLLED_POWER: u64 = 16;

#[derive(Clone)]
pub enum Meaning<'s> {
    Table(Named),
    Defined(Rc<Defined<'s>>),
}

pub struct Defined<'s> {
    definition: GateDefinition<'s>,
    /// What the gates in its body meant when it was defined.
    callees: HashMap<&'s str, Meaning<'s>>,
    depth: usize,
    /// The calls that it expands to, taking each loop and power once.
    size: u64,
}

pub struct Gates<'s> {
    by_name: HashMap<&'s str, Meaning<'s>>,
    own: HashSet<&'s str>,
    has_library: bool,
    /// Whether the main program has applied a gate or called a subroutine yet.
    pub any_applied: bool,
    /// The definitions that are being expanded.
    expanding: Vec<Rc<Defined<'s>>>,
    /// Where gates go while the matrix of a definition is being found.
    pub capture: Option<Vec<Applied>>,
    /// The outermost call, whose place its gates get.
    origin: Pos,
}

impl Gates<'_> {
    pub fn new() -> Self {
        let by_name = Vocabulary::OpenQasm.names().map(|(name, named)| (name, Meaning::Table(named))).collect();
        Self {
            by_name,
            own: HashSet::default(),
            has_library: false,
            any_applied: false,
            expanding: Vec::new(),
            capture: None,
            origin: Pos(0),
        }
    }

    pub fn is_expanding(&self) -> bool {
        !self.expanding.is_empty()
    }
}

#[derive(Clone, Copy)]
pub enum Modifier {
    Control { count: usize, value: bool },
    Inverse,
    Whole(Num),
    Fraction(Num),
}

/// What the modifiers further out have added.
#[derive(Clone, Default)]
pub struct Outer {
    pub controls: SmallVec<[(Num, bool); 2]>,
    pub is_inverse: bool,
}

/// A gate with its parameters, and the modifiers that are still to be applied, the outermost first.
#[derive(Clone, Copy)]
pub struct Instance<'a, 's> {
    pub meaning: &'a Meaning<'s>,
    pub parameters: &'a [Num],
    pub modifiers: &'a [Modifier],
}

impl Meaning<'_> {
    /// Its numbers of parameters and of qubits.
    fn counts(&self) -> (usize, usize) {
        match self {
            Self::Table(named) => (named.gate.parameter_count(), named.gate.target_count() + named.controls),
            Self::Defined(defined) => (defined.definition.parameters.len(), defined.definition.qubits.len()),
        }
    }
}

impl<'s> Elaborator<'s> {
    pub fn is_subroutine_call(&self, call: &GateCall) -> bool {
        call.operands.is_empty() && call.modifiers.is_empty() && self.subroutines.contains_key(call.name.text)
    }

    fn meaning(&mut self, name: Name<'s>) -> Result<Meaning<'s>> {
        let known = self.gates.expanding.last().map_or(&self.gates.by_name, |defined| &defined.callees);
        if let Some(meaning) = known.get(name.text) {
            return Ok(meaning.clone());
        }
        if self.gates.has_library {
            return name.at.fault(format!("there is no gate `{}`", name.text));
        }
        // The library is read only when it is needed, and sees none of the program's gates.
        let program = std::mem::replace(&mut self.gates, Gates { has_library: true, ..Gates::new() });
        let mut parser = Parser::new(&self.sources.add("the standard gates".into(), LIBRARY));
        while let Some(Statement { kind: Action::DefineGate(definition), .. }) = parser.next(false)? {
            self.define_gate(definition)?;
        }
        for (name, meaning) in std::mem::replace(&mut self.gates, Gates { has_library: true, ..program }).by_name {
            self.gates.by_name.entry(name).or_insert(meaning);
        }
        self.meaning(name)
    }

    /// A program may replace a standard gate by its own.
    pub fn define_gate(&mut self, definition: GateDefinition<'s>) -> Result<()> {
        let (name, mut callees) = (definition.name, HashMap::default());
        let size = self.find_callees(definition.body.as_deref().unwrap_or_default(), &mut callees)?;
        let depths =
            callees.values().map(|callee| if let Meaning::Defined(defined) = callee { defined.depth + 1 } else { 0 });
        let depth = depths.max().unwrap_or(0);
        if depth > MAX_NESTING {
            return name.at.fault(format!("gate definitions are nested more than {MAX_NESTING} deep"));
        }
        if !self.gates.own.insert(name.text) {
            return name.at.fault(format!("the gate `{}` is already defined", name.text));
        }
        // Some exporters declare a standard gate opaque.
        if definition.body.is_some() || self.meaning(name).is_err() {
            self.gates
                .by_name
                .insert(name.text, Meaning::Defined(Rc::new(Defined { definition, callees, depth, size })));
        }
        Ok(())
    }

    /// Returns the [`Defined::size`] of `body`.
    fn find_callees(&mut self, body: &[Statement<'s>], callees: &mut HashMap<&'s str, Meaning<'s>>) -> Result<u64> {
        body.iter().try_fold(1u64, |size, statement| {
            Ok(size.saturating_add(match &statement.kind {
                Action::Apply(call) => match callees.entry(call.name.text).or_insert(self.meaning(call.name)?) {
                    Meaning::Defined(defined) => defined.size,
                    Meaning::Table(_) => 1,
                },
                Action::Idle(_) => 0,
                Action::Block(inner) => self.find_callees(inner, callees)?,
                Action::For(header) => self.find_callees(std::slice::from_ref(&header.body), callees)?,
                _ => return statement.at.fault("a gate may hold only gates, barriers and `for` loops"),
            }))
        })
    }

    pub fn apply(&mut self, call: &GateCall<'s>) -> Result<()> {
        self.gates.origin = self.e.at.get();
        self.gates.any_applied |= self.function.stack.is_none();
        self.apply_within(call, &Outer::default())
    }

    fn apply_within(&mut self, call: &GateCall<'s>, outer: &Outer) -> Result<()> {
        let (e, name, meaning) = (self.e, call.name, self.meaning(call.name)?);
        let modifiers = call
            .modifiers
            .iter()
            .map(|(word, arguments)| self.modifier(*word, arguments))
            .collect::<Result<Vec<_>>>()?;
        let mut parameters = SmallVec::<[Num; 3]>::new();
        self.are_numbers_real = self.version == Some(2);
        for argument in &call.arguments {
            parameters.push(e.real(&self.operand(argument, true)?)?);
            if parameters.last().and_then(|last| last.real()).is_some_and(|angle| !angle.is_finite()) {
                return argument.at.fault("this parameter is not a finite number");
            }
        }
        self.are_numbers_real = false;
        let operands =
            call.operands.iter().map(|operand| self.qubits(operand)).collect::<Result<SmallVec<[Place; 3]>>>()?;
        let (parameter_count, mut qubit_count) = meaning.counts();
        qubit_count += modifiers
            .iter()
            .map(|modifier| if let Modifier::Control { count, .. } = modifier { *count } else { 0 })
            .sum::<usize>();
        if parameters.len() != parameter_count {
            return name.at.fault(format!(
                "`{}` takes {parameter_count} parameter(s), not {}",
                name.text,
                parameters.len()
            ));
        }
        // A global phase may name qubits, and does nothing else to them.
        let is_phase = matches!(meaning, Meaning::Table(named) if named.gate.target_count() == 0);
        if operands.len() != qubit_count && !(is_phase && operands.len() > qubit_count) {
            return name.at.fault(format!(
                "`{}` acts on {qubit_count} qubit(s) here, not {}",
                name.text,
                operands.len()
            ));
        }
        e.at.set(name.at);
        let instance = Instance { meaning: &meaning, parameters: &parameters, modifiers: &modifiers };
        self.broadcast(&operands[..qubit_count], |this, qubits| {
            this.require_distinct(qubits)?;
            this.expand(instance, qubits, outer)
        })
    }

    /// The simulator checks the qubits that are not known yet.
    pub fn require_distinct(&self, qubits: &[Num]) -> Result<()> {
        let mut known: SmallVec<[i64; 4]> = qubits.iter().filter_map(|qubit| qubit.int()).collect();
        known.sort_unstable();
        if known.windows(2).any(|pair| pair[0] == pair[1]) {
            self.e.fault("the same qubit is used twice here")
        } else {
            Ok(())
        }
    }

    fn modifier(&mut self, word: Name<'s>, arguments: &[Expression<'s>]) -> Result<Modifier> {
        let value = word.text == "ctrl";
        Ok(match (word.text, arguments) {
            ("ctrl" | "negctrl", []) => Modifier::Control { count: 1, value },
            ("ctrl" | "negctrl", [count]) => {
                Modifier::Control { count: self.size(count, crate::limits::MAX_ELEMENTS)? as usize, value }
            }
            ("inv", []) => Modifier::Inverse,
            ("pow", [exponent]) => {
                // `pow(1/2)` is how the standard library itself writes a root.
                self.are_numbers_real = matches!(&exponent.kind, Form::Binary("/", parts) if parts.iter().all(|part| matches!(part.kind, Form::Integer(_))));
                let exponent = self.evaluate(exponent)?;
                self.are_numbers_real = false;
                match self.e.number(&exponent)? {
                    (Scalar::Float(_), Num::Real(real)) if real.fract() == 0.0 => {
                        Modifier::Whole(self.e.real_to_int(Num::Real(real))?)
                    }
                    (scalar, _) if scalar.is_real() => Modifier::Fraction(self.e.real(&exponent)?),
                    (_, count) => Modifier::Whole(count),
                }
            }
            _ => return word.at.fault(format!("`{}` does not take {} argument(s)", word.text, arguments.len())),
        })
    }

    pub fn expand(&mut self, instance: Instance<'_, 's>, qubits: &[Num], outer: &Outer) -> Result<()> {
        self.spend(1)?;
        if instance.modifiers.len() > MAX_NESTING {
            return self.e.fault(format!("a gate may have at most {MAX_NESTING} modifiers"));
        }
        let Some((&modifier, modifiers)) = instance.modifiers.split_first() else {
            return match instance.meaning {
                Meaning::Table(named) => self.table_gate(*named, instance.parameters, qubits, outer),
                Meaning::Defined(defined) => self.defined_gate(defined, instance.parameters, qubits, outer),
            };
        };
        let (e, inner) = (self.e, Instance { modifiers, ..instance });
        let inverted = Outer { is_inverse: !outer.is_inverse, ..outer.clone() };
        match modifier {
            Modifier::Control { count, value } => {
                let mut outer = outer.clone();
                outer.controls.extend(qubits[..count].iter().map(|&qubit| (qubit, value)));
                self.expand(inner, &qubits[count..], &outer)
            }
            Modifier::Inverse => self.expand(inner, qubits, &inverted),
            Modifier::Fraction(exponent) => self.fractional_power(inner, exponent, qubits, outer),
            Modifier::Whole(Num::Int(count))
                if count.unsigned_abs() <= MAX_UNROLLED_POWER || self.gates.capture.is_some() =>
            {
                (0..count.unsigned_abs())
                    .try_for_each(|_| self.expand(inner, qubits, if count < 0 { &inverted } else { outer }))
            }
            Modifier::Whole(_) if self.gates.capture.is_some() => {
                e.fault("a power inside a fractional power must be a constant")
            }
            Modifier::Whole(count) => {
                [(count, outer), (e.sub(ZERO, count), &inverted)].into_iter().try_for_each(|(turns, outer)| {
                    match e.compare(IntPredicate::Sgt, turns, ZERO) {
                        ZERO => Ok(()),
                        _ => e.counted_loop(turns, |_| self.expand(inner, qubits, outer)),
                    }
                })
            }
        }
    }

    pub fn table_gate(&mut self, named: Named, parameters: &[Num], qubits: &[Num], outer: &Outer) -> Result<()> {
        let (e, (own_controls, targets)) = (self.e, qubits.split_at(named.controls));
        let controls = outer.controls.iter().copied().chain(own_controls.iter().map(|&qubit| (qubit, true))).collect();
        let mut applied =
            Applied { gate: named.gate, parameters: parameters.into(), targets: targets.into(), controls };
        e.at.set(self.gates.origin);
        self.spend(applied.controls.len() as u64 / 2)?;
        if outer.is_inverse {
            let inverse = named.gate.inverse();
            applied.gate = inverse.gate;
            applied.parameters =
                inverse.parameters.iter().map(|&(from, sign)| e.scale(parameters[from], sign)).collect();
        }
        if self.gates.is_expanding() {
            // A definition can name a global qubit, which may be a control already.
            self.require_distinct(
                &applied
                    .controls
                    .iter()
                    .map(|control| control.0)
                    .chain(targets.iter().copied())
                    .collect::<SmallVec<[Num; 4]>>(),
            )?;
        }
        match &mut self.gates.capture {
            Some(gates) => gates.push(applied),
            None => e.gate(&applied),
        }
        Ok(())
    }

    fn defined_gate(
        &mut self,
        defined: &Rc<Defined<'s>>,
        parameters: &[Num],
        qubits: &[Num],
        outer: &Outer,
    ) -> Result<()> {
        let GateDefinition { name, body, .. } = &defined.definition;
        let Some(body) = body else {
            return self.e.fault(format!("`{}` is opaque, so there is nothing to simulate", name.text));
        };
        if defined.size > MAX_EXPANSION {
            return self.spend(MAX_EXPANSION);
        }
        let scope = self.scopes.enter(true);
        for (&name, &parameter) in defined.definition.parameters.iter().zip(parameters) {
            self.scopes.declare(name, Symbol::Value(Value::Scalar(FLOAT, parameter)))?;
        }
        for (&name, &qubit) in defined.definition.qubits.iter().zip(qubits) {
            self.scopes.declare(name, Symbol::Place(Place::new(&Type::of(Scalar::Qubit), Memory::Qubits, qubit)))?;
        }
        self.gates.expanding.push(defined.clone());
        self.gate_body(body, outer)?;
        self.gates.expanding.pop();
        self.scopes.leave(scope);
        Ok(())
    }

    fn gate_body(&mut self, body: &[Statement<'s>], outer: &Outer) -> Result<()> {
        let in_order = |count: i64| (0..count).map(move |turn| if outer.is_inverse { count - 1 - turn } else { turn });
        for statement in in_order(body.len() as i64).map(|index| &body[index as usize]) {
            self.spend(1)?;
            match &statement.kind {
                Action::Apply(call) => self.apply_within(call, outer)?,
                Action::Block(inner) => self.gate_body(inner, outer)?,
                Action::For(header) => {
                    let values = self.loop_values(&header.values)?;
                    let Num::Int(count) = values.count() else {
                        return statement.at.fault("a loop in a gate must have a constant length");
                    };
                    for index in in_order(count) {
                        let value = values.get(self.e, Num::Int(index))?;
                        let ty = header.ty.as_ref().map_or(Ok(type_of(&value)), |ty| self.sized_type(ty))?;
                        self.scoped(|this| {
                            this.bind(header.variable, &ty, &value, false)?;
                            this.gate_body(std::slice::from_ref(&header.body), outer)
                        })?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
