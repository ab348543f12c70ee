//! Runs a function at compile time, following both sides of whatever a measurement decides.

use std::collections::{BTreeMap, BTreeSet};

use qopt_gates::Gate;
use qopt_ir::{
    Attr, Block, Call, Diagnostic, ForOp, Function, GepOp, HashMap, IfOp, Op, Result, Symbols, Value, WhileOp,
};

use super::known::{Known, Path};
use super::{Id, Line, scalar};
use crate::limits::{MAX_ELEMENTS, MAX_FORMULA_BYTES, MAX_FORMULA_OPERATIONS, MAX_NESTING};

/// Values by their object and byte. A cell is only ever read whole.
pub type Memory = BTreeMap<(usize, i64), Known>;

/// The object whose cell number `k` is output bit `k`.
pub const OUTPUTS: usize = 0;
/// The cell that makes all cells of its object that were never written zero.
const ZEROED: i64 = -1;

pub struct Machine {
    symbols: Symbols,
    values: HashMap<Value, Known>,
    /// The calls in progress, each with its function's values.
    callers: Vec<(Op, HashMap<Value, Known>)>,
    pub memory: Memory,
    objects: usize,
    pub path: Path,
    pub lines: Vec<Line>,
    /// For each measurement, where it is made.
    pub measurements: Vec<Path>,
    /// Measurements that take the place of another in a loop.
    pub same_bit: Vec<(Id, Id)>,
    pub qubits: i64,
    /// Registers that were given back.
    pub released: Vec<i64>,
    /// A qubit that turns a computed truth value into a measurement.
    pub ancilla: Option<i64>,
    pub inputs: Vec<String>,
    steps: u64,
    max_steps: u64,
    depth: usize,
}

pub fn refuse<T>(op: Op, why: &str) -> Result<T> {
    Err(Diagnostic::error(op.location(), format!("cannot write this as a plain circuit: {why}")))
}

/// Whether `name` starts with `stem` and a digit, as the names that we make up do.
fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

impl Machine {
    pub fn new(entry: Function, max_steps: u64) -> Self {
        let (values, memory, path, lines, measurements, same_bit, released, ancilla, inputs) = Default::default();
        let (symbols, objects) = (Symbols::new(entry.module()), OUTPUTS + 1);
        Self {
            symbols,
            values,
            callers: Vec::new(),
            memory,
            objects,
            path,
            lines,
            measurements,
            same_bit,
            qubits: 0,
            released,
            ancilla,
            inputs,
            steps: 0,
            max_steps,
            depth: 0,
        }
    }

    /// The program, and for each output bit the measurements that write it.
    pub fn run_entry(&mut self, entry: Function) -> Result<(Vec<Line>, Vec<Vec<Id>>)> {
        let arguments =
            (0..entry.body().argument_count()).map(|index| self.input(entry, index)).collect::<Result<Vec<_>>>()?;
        self.run(entry.body(), &arguments)?;
        let outputs = self.finish_outputs(*entry)?;
        Ok((std::mem::take(&mut self.lines), outputs))
    }

    fn input(&mut self, entry: Function, index: usize) -> Result<Known> {
        let ty = entry.body().argument(index).ty();
        let given = entry.argument_attr(index, crate::INPUT_NAME).and_then(Attr::as_str);
        // Our own names are short, and gates share the namespace.
        let is_free = |name: &&str| {
            let is_element = |other: &String| ty.is_memref() && is_numbered(other, &format!("{name}_"));
            let is_taken = ["q", "c", "m", "u2", "cu"].contains(name)
                || is_numbered(name, "argument")
                || self.inputs.iter().any(|other| other == name || is_element(other));
            let is_gate = qopt_gates::Vocabulary::OpenQasm.lookup(name).is_some() || Gate::from_name(name).is_some();
            name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c == '_' || c.is_alphanumeric())
                && !is_taken
                && !is_gate
        };
        let name = given.filter(is_free).map_or(format!("argument{index}"), str::to_owned);
        let count = ty
            .shape()
            .iter()
            .try_fold(1, |count: i64, &extent| count.checked_mul(extent).filter(|n| (0..=MAX_ELEMENTS).contains(n)));
        let (true, Some(count), false) = (ty.element().is_float(), count, ty.is_tensor()) else {
            return refuse(*entry, &format!("the input `{name}` is a `{ty}`, and only real numbers can stay open"));
        };
        if !ty.is_memref() {
            self.inputs.push(name.clone());
            return Ok(Known::Formula(name.into()));
        }
        let object = self.allocate();
        for element in 0..count {
            self.inputs.push(format!("{name}_{element}"));
            self.memory.insert((object, element), Known::Formula(format!("{name}_{element}").into()));
        }
        Ok(Known::Pointer(object, 0))
    }

    fn allocate(&mut self) -> usize {
        self.objects += 1;
        self.objects - 1
    }

    pub fn spend(&mut self, op: Op, steps: usize) -> Result<()> {
        self.steps += steps as u64;
        if self.steps > self.max_steps {
            refuse(op, &format!("unrolling it takes more than {} steps", self.max_steps))
        } else {
            Ok(())
        }
    }

    fn get(&self, values: &[Value]) -> Vec<Known> {
        values
            .iter()
            .map(|value| self.values.get(value).map_or(Known::Undefined, |known| known.given(&self.path)))
            .collect()
    }

    /// Returns the operands of the block's terminator.
    pub fn run(&mut self, block: Block, arguments: &[Known]) -> Result<Vec<Known>> {
        self.values.extend(block.arguments().into_iter().zip(arguments.iter().cloned()));
        for op in block.body_ops() {
            let results = self.by_cases(op, &self.get(&op.operands()))?;
            self.values.extend(op.results().into_iter().zip(results));
        }
        if !block.successors().is_empty() {
            return refuse(block.terminator(), "its control flow is not structured");
        }
        Ok(self.get(&block.terminator().operands()))
    }

    /// Runs `op` for each case of the measurements that it needs to know, which are those in `operands` but for
    /// the values that `op` only hands on.
    fn by_cases(&mut self, op: Op, operands: &[Known]) -> Result<Vec<Known>> {
        self.spend(op, 1)?;
        let needed = match op.name() {
            "scf.while" | "func.call" | "llvm.call" => &[],
            "scf.for" => &operands[..3],
            "llvm.store" | "memref.store" | "circuit.output" => &operands[1..],
            "arith.select" => &operands[..1],
            _ => operands,
        };
        let Some(id) = Known::first_split(needed) else { return self.step(op, operands) };
        self.fork(op, id, !op.is_effect_free(), &mut |this| {
            let operands: Vec<_> = operands.iter().map(|operand| operand.given(&this.path)).collect();
            this.by_cases(op, &operands)
        })
    }

    /// Runs `side` for both outcomes of a measurement, and merges what the two leave.
    pub fn fork(
        &mut self,
        op: Op,
        id: Id,
        may_write: bool,
        side: &mut dyn FnMut(&mut Self) -> Result<Vec<Known>>,
    ) -> Result<Vec<Known>> {
        let (outer, mut other) = (std::mem::take(&mut self.lines), may_write.then(|| self.memory.clone()));
        self.spend(op, other.as_ref().map_or(0, |memory| memory.len() / 4))?;
        let mut run = |this: &mut Self, outcome| {
            this.path.push((id, outcome));
            let results = this.nested(op, |this| side(this));
            this.path.pop();
            other.iter_mut().for_each(|other| std::mem::swap(&mut this.memory, other));
            results.map(|results| (results, std::mem::take(&mut this.lines)))
        };
        let (zero, one) = (run(self, false)?, run(self, true)?);
        self.lines = outer;
        if !(zero.1.is_empty() && one.1.is_empty()) {
            self.lines.push(Line::If(id, [zero.1, one.1]));
        }
        if let Some(other) = other {
            let cells: BTreeSet<_> = self.memory.keys().chain(other.keys()).copied().collect();
            let merged = |cell| (cell, Known::split(id, [read(&self.memory, cell), read(&other, cell)]));
            self.memory = cells.into_iter().map(merged).collect();
        }
        Ok(zero.0.into_iter().zip(one.0).map(|(zero, one)| Known::split(id, [zero, one])).collect())
    }

    fn nested<T>(&mut self, op: Op, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return refuse(op, &format!("its calls and branches are nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let outcome = inside(self);
        self.depth -= 1;
        outcome
    }

    fn step(&mut self, op: Op, operands: &[Known]) -> Result<Vec<Known>> {
        if op.dialect() == qopt_circuit::DIALECT {
            return self.quantum(op, operands).map(Vec::from_iter);
        }
        if let Some(op) = op.cast::<WhileOp>() {
            return self.while_loop(op, operands);
        }
        match (op.name(), operands) {
            ("scf.if", &[Known::Int(condition)]) => {
                let block = op
                    .cast::<IfOp>()
                    .and_then(|op| if condition != 0 { Some(op.then_block()) } else { op.else_block() });
                block.map_or(Ok(Vec::new()), |block| self.run(block, &[]))
            }
            ("scf.for", &[Known::Int(lower), Known::Int(upper), Known::Int(step @ 1..), ref carried @ ..]) => {
                let unsigned = op.cast::<ForOp>().is_some_and(ForOp::is_unsigned);
                let width = scalar::width(op.operand(0).ty());
                let [lower, upper] = [lower, upper]
                    .map(|n| if unsigned { crate::fold::unsigned(n, width).into() } else { i128::from(n) });
                (lower..upper).step_by(step as usize).try_fold(carried.to_vec(), |carried, counter| {
                    self.spend(op, 1)?;
                    self.run(
                        op.body(),
                        &[vec![Known::Int(crate::fold::signed(counter as i64, width))], carried].concat(),
                    )
                })
            }
            _ if let Some(callee) =
                op.cast::<Call>().and_then(|call| self.symbols.callee(call)).and_then(Function::entry) =>
            {
                self.callers.push((op, std::mem::take(&mut self.values)));
                let first_local = self.objects;
                let results = self.nested(op, |this| this.run(callee, operands))?;
                self.values = self.callers.pop().map(|caller| caller.1).unwrap_or_default();
                self.free_from(first_local);
                Ok(results)
            }
            ("scf.if" | "scf.for", _) => refuse(op, "what it does depends on an input"),
            _ => match self.access(op, operands).or_else(|| scalar::evaluate(op, operands).map(Some)) {
                Some(Some(Known::Formula(text))) if scalar::is_too_long(&text) => {
                    let limits = format!("{MAX_FORMULA_OPERATIONS} operations or {MAX_FORMULA_BYTES} bytes");
                    refuse(op, &format!("its formula in the inputs has more than {limits}"))
                }
                Some(result) => Ok(Vec::from_iter(result)),
                None => refuse(op, &format!("`{}` has no value at compile time here", op.name())),
            },
        }
    }

    /// Whether a value from before `op` depends on the measurement `id`, and may be used within `op` or after it.
    pub fn is_needed_from(&self, op: Op, id: Id) -> bool {
        let frames = self.callers.iter().map(|(call, values)| (*call, values)).chain([(op, &self.values)]);
        let mut held = frames.flat_map(|(op, values)| values.iter().map(move |(value, known)| (op, *value, known)));
        held.any(|(op, value, known)| {
            let Some(now) = value.block().ancestor_of(op).filter(|_| known.mentions(id)) else { return false };
            let is_past = |user: Op| {
                (user == op && now == op) || value.block().ancestor_of(user).is_some_and(|it| it.is_before(now))
            };
            value.defining_op().is_none_or(|definition| definition.is_before(now)) && !value.users().all(is_past)
        })
    }

    /// Forgets a returning function's variables. Its tape may live on, and is marked by a cell at `i64::MIN`.
    fn free_from(&mut self, first: usize) {
        let locals = self.memory.split_off(&(first, i64::MIN));
        let kept = locals.iter().filter(|(cell, _)| locals.contains_key(&(cell.0, i64::MIN)));
        self.memory.extend(kept.map(|(&cell, value)| (cell, value.clone())));
    }

    /// A memory op's result, if it is one that can be followed.
    fn access(&mut self, op: Op, operands: &[Known]) -> Option<Option<Known>> {
        use Known::{Int, Pointer};
        let element = |memref: Value, indices: &[Known]| {
            indices.iter().zip(memref.ty().shape()).try_fold(0i64, |sum, (index, extent)| {
                index
                    .int()
                    .filter(|index| (0..extent).contains(index))
                    .and_then(|index| sum.checked_mul(extent)?.checked_add(index))
            })
        };
        let load = |this: &Self, cell| match read(&this.memory, cell).given(&this.path) {
            value if op.result(0).ty().is_float() => reals_for_zeros(&value),
            value => value,
        };
        Some(Some(match (op.name(), operands) {
            ("llvm.alloca" | "memref.alloca", _) => Pointer(self.allocate(), 0),
            ("ad.tape_alloc", _) => {
                let object = self.allocate();
                self.memory.insert((object, i64::MIN), Int(0));
                Pointer(object, 0)
            }
            ("ad.tape_mark", _) => Known::Undefined,
            ("llvm.getelementptr", &[Pointer(object, base), ..]) => {
                let (constant, terms) = op.cast::<GepOp>()?.offset()?;
                let term = |(index, stride): (Value, i64)| self.get(&[index])[0].int()?.checked_mul(stride);
                Pointer(
                    object,
                    terms
                        .into_iter()
                        .map(term)
                        .try_fold(base.checked_add(constant)?, |sum, term| sum.checked_add(term?))?,
                )
            }
            ("llvm.load", &[Pointer(object, byte @ 0..)]) => load(self, (object, byte)),
            ("memref.load", &[Pointer(object, _), ref indices @ ..]) => {
                load(self, (object, element(op.operand(0), indices)?))
            }
            ("llvm.store", &[ref value, Pointer(object, byte @ 0..)]) => return self.write((object, byte), value),
            ("memref.store", &[ref value, Pointer(object, _), ref indices @ ..]) => {
                return self.write((object, element(op.operand(1), indices)?), value);
            }
            ("llvm.intr.memset", &[Pointer(object, start @ 0..), Int(0), Int(bytes @ 0..)]) => {
                self.memory
                    .range_mut((object, start)..(object, start.checked_add(bytes)?))
                    .for_each(|cell| *cell.1 = Int(0));
                return self.write((object, ZEROED), &Int(0));
            }
            ("ad.tape_release" | "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end" | "llvm.intr.assume", _) => {
                return Some(None);
            }
            _ => return None,
        }))
    }

    fn write(&mut self, cell: (usize, i64), value: &Known) -> Option<Option<Known>> {
        self.memory.insert(cell, value.clone());
        Some(None)
    }
}

pub fn read(memory: &Memory, cell: (usize, i64)) -> Known {
    let default =
        || if cell.0 == OUTPUTS || memory.contains_key(&(cell.0, ZEROED)) { Known::Int(0) } else { Known::Undefined };
    memory.get(&cell).cloned().unwrap_or_else(default)
}

/// Memory that was filled with zero bytes holds the real number zero too.
fn reals_for_zeros(value: &Known) -> Known {
    match value {
        Known::Int(0) => Known::Real(0.0),
        Known::Split(id, sides) => Known::split(*id, sides.each_ref().map(reals_for_zeros)),
        other => other.clone(),
    }
}
