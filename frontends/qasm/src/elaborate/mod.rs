//! Checks a program and translates it in one walk, folding what is constant on the way.
//!
//! Variables live in memory, loops and branches become `scf` ops, and subroutines become functions. Gates are
//! expanded where they are applied. A bit holds a measurement that is only decided when its value is needed.

mod control;
mod declaration;
mod emitter;
mod expression;
mod gates;
mod number;
mod observable;
mod operators;
mod place;
mod power;
mod scopes;
mod subroutine;
mod types;
mod value;

use std::path::Path;
use std::rc::Rc;

use qopt_ir::{Context, HashMap};
use typed_arena::Arena;

use self::emitter::Emitter;
use self::expression::Reference;
use self::number::{Num, ONE};
use self::place::{Choice, Memory};
use self::scopes::{Scopes, Symbol};
use self::value::{Scalar, Type, Value};
use crate::ast::{Action, Expression, Form, Statement};
use crate::limits::{MAX_EXPANSION, MAX_INCLUDE_DEPTH, MAX_SOURCE_BYTES};
use crate::parse::Parser;
use crate::source::{File, Pos, Result, Sources};
use crate::{Error, Options, Program};

pub fn program(context: Context, name: String, text: &str, options: Options) -> std::result::Result<Program, Error> {
    let (texts, sources) = (Arena::new(), Sources::default());
    let (file, emitter) = (sources.add(name, text), Emitter::new(context, &sources));
    let mut elaborator = Elaborator {
        e: &emitter,
        texts: &texts,
        sources: &sources,
        options,
        scopes: Scopes::default(),
        gates: gates::Gates::new(),
        subroutines: HashMap::default(),
        function: control::Function::default(),
        inputs: Vec::new(),
        version: None,
        are_numbers_real: false,
        observable: None,
        include_depth: 0,
        work: 0,
    };
    let outcome = elaborator.file(&file).and_then(|()| elaborator.check_inputs_are_used());
    let outcome = outcome.and_then(|()| options.observable.map_or(Ok(()), |it| elaborator.return_expectation(it)));
    outcome.and_then(|()| emitter.finish(options.allow_flat)).map_err(|fault| {
        emitter.discard();
        sources.explain(fault)
    })
}

struct Elaborator<'s> {
    e: &'s Emitter<'s>,
    texts: &'s Arena<String>,
    sources: &'s Sources<'s>,
    options: Options<'s>,
    scopes: Scopes<'s>,
    gates: gates::Gates<'s>,
    /// An `extern` has no signature, since it cannot be called.
    subroutines: HashMap<&'s str, Option<Rc<subroutine::Signature>>>,
    function: control::Function,
    inputs: Vec<&'s str>,
    version: Option<u8>,
    /// Whether integer literals stand for floats, as they do in a gate's parameter in version 2.
    are_numbers_real: bool,
    /// Where the text of `--observable` starts. It is the last file, and in it `1/2` is a half.
    observable: Option<Pos>,
    include_depth: usize,
    work: u64,
}

impl<'s> Elaborator<'s> {
    /// Counts work that the size of the text does not bound.
    fn spend(&mut self, amount: u64) -> Result<()> {
        self.work += amount;
        if self.work > MAX_EXPANSION {
            return self.e.fault(format!("the program expands to more than {MAX_EXPANSION} steps"));
        }
        self.e.check_size()
    }

    fn file(&mut self, file: &File<'s>) -> Result<()> {
        if self.sources.size() > MAX_SOURCE_BYTES {
            return self.e.fault(format!("a program may have at most {} MiB of text", MAX_SOURCE_BYTES >> 20));
        }
        if file.text.trim().is_empty() && self.include_depth == 0 {
            return Pos(file.start).fault("the file is empty");
        }
        let mut parser = Parser::new(file);
        while let Some(Statement { at, kind }) = parser.next(self.version == Some(2))? {
            self.e.at.set(at);
            match kind {
                Action::Version(number) => match number.split('.').next() {
                    Some(major @ ("2" | "3")) => self.version = Some(if major == "2" { 2 } else { 3 }),
                    _ => return at.fault(format!("qopt reads OpenQASM 2 and 3, not {number}")),
                },
                // The gates of these two are built in.
                Action::Include("stdgates.inc") => {}
                Action::Include("qelib1.inc") => _ = self.version.get_or_insert(2),
                Action::Include(name) => self.include(&Path::new(&file.name).with_file_name("").join(name))?,
                Action::DefineGate(definition) => self.define_gate(definition)?,
                Action::DefineSubroutine(subroutine) => self.define_subroutine(&subroutine)?,
                Action::External(name) => _ = self.subroutines.insert(name.text, None),
                kind => {
                    let jumps = self.statement(&Statement { at, kind })?;
                    self.guard_the_rest(jumps)?;
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, path: &Path) -> Result<()> {
        if self.include_depth == MAX_INCLUDE_DEPTH {
            return self.e.fault(format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep"));
        }
        let room = MAX_SOURCE_BYTES.saturating_sub(self.sources.size()) as u64;
        let read = std::fs::metadata(path).and_then(|file| match file.is_file() && file.len() < room {
            true => std::fs::read(path),
            false => Err(std::io::Error::other("it is not a plain file, or makes the program too large")),
        });
        let bytes = read.or_else(|error| self.e.fault(format!("cannot include {}: {error}", path.display())))?;
        self.spend(1000)?;
        let text = self.texts.alloc(String::from_utf8_lossy(&bytes).into_owned());
        self.include_depth += 1;
        self.file(&self.sources.add(path.display().to_string(), text))?;
        self.include_depth -= 1;
        Ok(())
    }

    /// Returns the jumps by which control may leave the statement.
    fn statement(&mut self, statement: &Statement<'s>) -> Result<control::Jumps> {
        let (e, at) = (self.e, statement.at);
        e.at.set(at);
        self.spend(1)?;
        match &statement.kind {
            Action::Apply(call) if self.is_subroutine_call(call) => {
                self.call(&Expression { at, kind: Form::Name(call.name.text) }, &call.arguments)?;
            }
            Action::Apply(call) => self.apply(call)?,
            Action::Declare(declaration) => self.declare(declaration)?,
            Action::Alias(name, value) => match self.reference(value)? {
                Reference::Place(place) => self.scopes.declare(*name, Symbol::Place(place))?,
                _ => return value.at.fault("an alias must name qubits, global bits, or parts of one variable"),
            },
            Action::Assign(target, operator, value) => {
                let target = self.reference(target)?;
                self.assign(target, operator, value, at)?;
            }
            Action::Evaluate(Expression { kind: Form::Measure(operand), .. }) => {
                let qubits = self.collapsing(operand)?;
                self.broadcast(&[qubits], |_, qubits| Ok(_ = e.measure(qubits[0])))?;
            }
            Action::Evaluate(Expression { kind: Form::Call(callee, arguments), .. }) => {
                _ = self.call(callee, arguments)?
            }
            Action::Evaluate(expression) => _ = self.evaluate(expression)?,
            Action::Reset(operand) if !self.gates.any_applied && self.scopes.is_global() => _ = self.qubits(operand)?,
            Action::Reset(operand) => {
                let qubits = self.collapsing(operand)?;
                self.broadcast(&[qubits], |_, qubits| {
                    e.reset(qubits[0]);
                    Ok(())
                })?;
            }
            Action::Idle(operands) => operands.iter().try_for_each(|operand| self.qubits(operand).map(drop))?,
            Action::Block(body) => return self.scoped(|this| this.statements(body)),
            Action::If(condition, then, otherwise) if let Some((test, is_negated)) = self.flat_test(condition) => {
                let sides = [Some(&**then), otherwise.as_deref()];
                return self.flat_branch(test, if is_negated { [sides[1], sides[0]] } else { sides });
            }
            Action::If(condition, then, otherwise) => {
                let truth = self.condition(condition)?;
                return self.branch(truth, then, |this| otherwise.as_ref().map_or(Ok(0), |body| this.body(body)));
            }
            Action::Switch(value, cases) => return self.switch(value, cases),
            Action::For(header) => return self.for_loop(header),
            Action::While(condition, body) => return self.while_loop(condition, body),
            Action::Jump(word, value) => return self.jump(word, value.as_ref()),
            Action::Version(_)
            | Action::Include(_)
            | Action::DefineGate(_)
            | Action::DefineSubroutine(_)
            | Action::External(_) => {
                return at.fault("this may only stand at the top level of a program");
            }
        }
        Ok(0)
    }

    /// The qubits of a measurement, or of a reset after which the state may be mixed.
    fn collapsing(&mut self, operand: &Expression<'s>) -> Result<place::Place> {
        if self.options.observable.is_some() {
            return operand
                .at
                .fault("an observable needs a pure state; leave out measurements, and resets after gates");
        }
        self.qubits(operand)
    }

    /// Calls `action` with one element of each place, for each element of those that are registers.
    fn broadcast(
        &mut self,
        places: &[place::Place],
        mut action: impl FnMut(&mut Self, &[Num]) -> Result<()>,
    ) -> Result<()> {
        let (e, at) = (self.e, self.e.at.get());
        e.for_each(e.broadcast_length(places.iter())?.unwrap_or(ONE), |index| {
            e.at.set(at);
            self.spend(1)?;
            let numbers: smallvec::SmallVec<[Num; 4]> =
                places.iter().map(|place| e.element(place, index).offset).collect();
            action(self, &numbers)
        })
    }

    fn assign(&mut self, target: Reference, operator: &str, value: &Expression<'s>, at: Pos) -> Result<()> {
        let e = self.e;
        if let (Reference::Place(bits), "", Form::Measure(operand)) = (&target, operator, &value.kind)
            && bits.scalar == Scalar::Bit
            && bits.axes.len() <= 1
        {
            let places = [self.collapsing(operand)?, bits.clone()];
            let [qubit_count, bit_count] =
                places.each_ref().map(|place| place.axes.first().map_or(ONE, |axis| axis.length));
            e.at.set(at);
            e.require_equal_sizes(qubit_count, bit_count)?;
            return self.broadcast(&places, |_, numbers| match bits.memory {
                Memory::GlobalBits => {
                    e.measure_into(numbers[0], numbers[1]);
                    Ok(())
                }
                _ => {
                    let bit = place::Place { offset: numbers[1], axes: Vec::new(), ..*bits };
                    e.store(&bit, &Value::Scalar(Scalar::Bit, e.measure(numbers[0])))
                }
            });
        }
        let mut value = self.evaluate(value)?;
        e.at.set(at);
        match target {
            Reference::Value(_) => at.fault("this is a constant, and cannot be assigned to"),
            Reference::Place(place) if operator.is_empty() => e.store(&place, &value),
            Reference::Place(place) => e.store(&place, &e.binary(operator, &e.load(&place)?, &value)?),
            Reference::Bits(place, choice) => {
                let mut pattern = e.pattern(&e.load(&place)?)?.0;
                let positions = match &choice {
                    Choice::One(position) => vec![*position],
                    Choice::Many(axis) => e.items(axis)?,
                };
                if !operator.is_empty() {
                    value = e.binary(operator, &self.pick(e.load(&place)?, choice)?, &value)?;
                }
                let bits = e.cast(&value, &Type { scalar: Scalar::Bit, shape: vec![positions.len() as i64] })?;
                for (position, result) in positions.into_iter().zip(bits.words()) {
                    let others = e.op("arith.xori", &[e.op("arith.shli", &[ONE, position]), Num::Int(-1)]);
                    pattern = e.or(e.and(pattern, others), e.op("arith.shli", &[e.read(result), position]));
                }
                e.store(&place, &e.unpattern(pattern, place.scalar))
            }
        }
    }
}
