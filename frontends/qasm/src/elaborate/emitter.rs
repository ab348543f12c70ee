//! Where the program goes: into a [`Flat`] for as long as it is one, and from then on into MLIR.

use std::cell::{Cell, OnceCell, RefCell};

use qopt_circuit::{Control, ExecutionBuilder, QubitBuilder, UnitaryBuilder};
use qopt_gates::{Gate, packed};
use qopt_ir::{Attr, Block, Builder, Context, Function, HashMap, Location, Symbols, Value};
use smallvec::SmallVec;

use super::number::Num;
use crate::flat::{Event, Flat, Step};
use crate::limits::MAX_COMPILED_OPS;
use crate::source::{Pos, Result, Sources};
use crate::{ENTRY, Program};

/// A gate of the table, on qubits by their numbers.
#[derive(Clone)]
pub struct Applied {
    pub gate: Gate,
    pub parameters: SmallVec<[Num; 3]>,
    pub targets: SmallVec<[Num; 2]>,
    pub controls: SmallVec<[(Num, bool); 2]>,
}

/// The function that is being written.
pub struct Frame {
    pub entry: Block,
    /// The register of all qubits.
    pub register: Value,
    /// The words of variables so far.
    pub words: i64,
    /// Constant qubits, which are made once, next to the register.
    qubits: HashMap<i64, Value>,
}

impl Frame {
    pub fn new(entry: Block, register: Value) -> Self {
        Self { entry, register, words: 0, qubits: HashMap::default() }
    }
}

/// The entry function, with the constants that are known only at the end.
struct Main {
    symbols: RefCell<Symbols>,
    function: Function,
    qubit_count: Value,
    bit_count: Value,
    bits: Value,
}

pub struct Emitter<'s> {
    context: Context,
    sources: &'s Sources<'s>,
    /// The place in the source that new ops and errors get.
    pub at: Cell<Pos>,
    pub flat: RefCell<Flat>,
    main: OnceCell<Main>,
    pub frame: RefCell<Option<Frame>>,
    /// New ops go before this block's terminator.
    pub block: Cell<Option<Block>>,
    /// Where each `Else` and `End` that is still to come goes on, the next one last.
    resumed: RefCell<Vec<Option<Block>>>,
    located: Cell<Option<(Pos, Location)>>,
    ops: Cell<u64>,
}

impl<'s> Emitter<'s> {
    pub fn new(context: Context, sources: &'s Sources<'s>) -> Self {
        let (at, flat, main, frame, block, resumed, located, ops) = Default::default();
        Self { context, sources, at, flat, main, frame, block, resumed, located, ops }
    }

    pub fn fault<T>(&self, message: impl Into<String>) -> Result<T> {
        self.at.get().fault(message)
    }

    pub fn location(&self) -> Location {
        let at = self.at.get();
        let location = self.located.get().filter(|known| known.0 == at).map(|known| known.1).unwrap_or_else(|| {
            let file = self.sources.file(at);
            let (line, column) = file.position(at);
            self.context.location(&file.name, line, column)
        });
        self.located.set(Some((at, location)));
        location
    }

    /// Refuses a program that has become too large to compile.
    pub fn check_size(&self) -> Result<()> {
        if self.ops.get() > MAX_COMPILED_OPS {
            return self.fault(format!("a program with classical code may have at most {MAX_COMPILED_OPS} operations"));
        }
        Ok(())
    }

    /// A builder for the next op. The first call ends the flat form.
    pub fn b(&self) -> Builder {
        if self.is_flat() {
            self.begin_module();
        }
        self.ops.set(self.ops.get() + 1);
        Builder::before_terminator(self.block.get().expect("the module has begun")).at(self.location())
    }

    fn main(&self) -> &Main {
        self.b();
        self.main.get().expect("the module has begun")
    }

    pub fn add_function(&self, name: &str, inputs: &[qopt_ir::Type], results: &[qopt_ir::Type]) -> Function {
        self.main().symbols.borrow_mut().add_function(name, inputs, results, self.location())
    }

    pub fn entry(&self) -> Function {
        self.main().function
    }

    /// The array of the global bits.
    pub fn global_bits(&self) -> Value {
        self.main().bits
    }

    pub fn add_input(&self, ty: qopt_ir::Type, name: &str) -> Value {
        let function = self.main().function;
        let argument = function.body().add_argument(ty, self.location());
        function.update_type();
        let mut all = function.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_default();
        all.push(self.context.dictionary_attr(&[(crate::INPUT_NAME, self.context.string_attr(name))]));
        function.set_attr("arg_attrs", self.context.array_attr(&all));
        argument
    }

    fn begin_module(&self) {
        let at = self.at.replace(Pos(0));
        let mut symbols = Symbols::new(self.context.empty_module(self.location()));
        let function = symbols.add_function(ENTRY, &[], &[], self.location());
        function.make_public();
        let b = Builder::before(Builder::at_end(function.body()).func_return(&[]));
        let (qubit_count, bit_count) = (b.int(b.i64(), 0), b.int(b.i64(), 0));
        let bits = b.alloca(b.i64(), bit_count);
        b.zero_bytes(bits, b.muli(bit_count, b.int(b.i64(), 8)));
        self.frame.replace(Some(Frame::new(function.body(), b.alloc_qubits(qubit_count))));
        self.block.set(Some(function.body()));
        self.main.get_or_init(|| Main { symbols: symbols.into(), function, qubit_count, bit_count, bits });

        let flat = self.flat.take();
        self.flat.replace(Flat { qubits: flat.qubits, bits: flat.bits, ..Flat::default() });
        for (step, event) in flat.steps().zip(&flat.events).take_while(|_| self.ops.get() <= MAX_COMPILED_OPS) {
            self.at.set(event.0);
            match step {
                Step::Gate(gate) => self.gate(&Applied {
                    gate: gate.gate,
                    parameters: gate.parameters[..gate.gate.parameter_count()].iter().map(|&p| Num::Real(p)).collect(),
                    targets: gate.targets.iter().map(|&qubit| Num::Int(qubit)).collect(),
                    controls: gate
                        .controls
                        .iter()
                        .map(|&word| packed::split_control(word))
                        .map(|c| (Num::Int(c.0), c.1))
                        .collect(),
                }),
                Step::Other(event) => self.event(event),
            }
        }
        self.at.set(at);
    }

    pub fn finish(&self, allow_flat: bool) -> Result<Program> {
        if allow_flat && self.is_flat() {
            return Ok(Program::Flat(self.flat.take()));
        }
        let Main { function, qubit_count, bit_count, bits, .. } = *self.main();
        self.check_size()?;
        let flat = self.flat.take();
        set_constant(qubit_count, flat.qubits as i64);
        set_constant(bit_count, flat.bits as i64);
        if !function.signature().1.is_empty() {
            return Ok(Program::Module(function.module()));
        }
        let b = Builder::before_terminator(function.body());
        b.for_loop([b.int(b.i64(), 0), bit_count, b.int(b.i64(), 1)], &[], |b, bit, _| {
            b.output_result(b.load(b.i64(), b.element_at(bits, b.i64(), bit)), bit);
            Vec::new()
        });
        Ok(Program::Module(function.module()))
    }

    pub fn discard(&self) {
        self.main.get().into_iter().for_each(|main| main.function.module().erase());
    }

    /// Stack space in the current function.
    pub fn allocate(&self, element: qopt_ir::Type, count: i64) -> Value {
        let location = self.b().location();
        let mut frame = self.frame.borrow_mut();
        let frame = frame.as_mut().expect("the module has begun");
        frame.words += count;
        let b = Builder::at_start(frame.entry).at(location);
        b.alloca(element, b.int(b.i64(), count))
    }

    pub fn register(&self) -> Value {
        self.b();
        self.frame.borrow().as_ref().expect("the module has begun").register
    }

    pub fn qubit(&self, number: Num) -> Value {
        let (register, b) = (self.register(), self.b());
        let Num::Int(number) = number else { return b.qubit(register, self.value(number)) };
        let mut frame = self.frame.borrow_mut();
        *frame.as_mut().expect("the module has begun").qubits.entry(number).or_insert_with(|| {
            let b = Builder::after_definition(register).at(b.location());
            b.qubit(register, b.int(b.i64(), number))
        })
    }

    pub fn gate(&self, applied: &Applied) {
        if self.is_flat() && self.pack(applied).is_some() {
            return;
        }
        let parameters: Vec<_> = applied.parameters.iter().map(|&parameter| self.value(parameter)).collect();
        let targets: Vec<_> = applied.targets.iter().map(|&target| self.qubit(target)).collect();
        let controls: Vec<_> =
            applied.controls.iter().map(|&(qubit, value)| Control { handle: self.qubit(qubit), value }).collect();
        self.b().gate(applied.gate, &parameters, &targets, &controls);
    }

    fn pack(&self, applied: &Applied) -> Option<()> {
        type Few<T> = SmallVec<[T; 4]>;
        let parameters: Few<f64> = applied.parameters.iter().map(|p| p.real()).collect::<Option<_>>()?;
        let targets: Few<i64> = applied.targets.iter().map(|target| target.int()).collect::<Option<_>>()?;
        let controls = applied.controls.iter().map(|&(qubit, value)| Some(packed::control(qubit.int()?, value)));
        let (controls, mut flat) = (controls.collect::<Option<Few<i64>>>()?, self.flat.borrow_mut());
        packed::push(&mut flat.words, applied.gate, &controls, &targets, &parameters);
        flat.events.push((self.at.get(), None));
        Some(())
    }

    pub fn is_flat(&self) -> bool {
        self.main.get().is_none()
    }

    pub fn event(&self, event: Event) {
        if self.is_flat() {
            return self.flat.borrow_mut().events.push((self.at.get(), Some(event)));
        }
        match event {
            Event::Measure { qubit, bit } => self.measure_into(Num::Int(qubit.into()), Num::Int(bit.into())),
            Event::Reset(qubit) => self.reset(Num::Int(qubit.into())),
            Event::If(test) => {
                let agrees = |(bit, value): (usize, bool)| {
                    let address = self.bit_address(Num::Int(bit as i64));
                    let actual = self.read(Num::Run(self.b().load(self.context.i64(), address)));
                    if value { actual } else { self.not(actual) }
                };
                let [then, otherwise] =
                    self.branch(test.bits().map(agrees).reduce(|a, b| self.and(a, b)).unwrap_or(Num::Int(1)));
                self.resumed.borrow_mut().extend([self.block.replace(Some(then)), Some(otherwise)]);
            }
            Event::Else | Event::End => self.block.set(self.resumed.borrow_mut().pop().flatten()),
        }
    }

    fn bit_address(&self, bit: Num) -> Value {
        let (bits, bit) = (self.global_bits(), self.value(bit));
        self.b().element_at(bits, bit.ty(), bit)
    }

    /// Returns a result, which is only decided when it is [`Self::read`].
    pub fn measure(&self, qubit: Num) -> Num {
        let qubit = self.qubit(qubit);
        Num::Run(self.b().measure(qubit))
    }

    pub fn read(&self, result: Num) -> Num {
        let Num::Run(result) = result else { return result };
        self.boolean(self.b().read_result(result))
    }

    /// Measures into the global bit with the number `bit`.
    pub fn measure_into(&self, qubit: Num, bit: Num) {
        if let (Num::Int(qubit), Num::Int(bit), true) = (qubit, bit, self.is_flat()) {
            return self.event(Event::Measure { qubit: qubit as u32, bit: bit as u32 });
        }
        let (result, address) = (self.value(self.measure(qubit)), self.bit_address(bit));
        self.b().store(result, address);
    }

    pub fn reset(&self, qubit: Num) {
        if let (Num::Int(qubit), true) = (qubit, self.is_flat()) {
            return self.event(Event::Reset(qubit as u32));
        }
        let qubit = self.qubit(qubit);
        self.b().reset(qubit);
    }
}

/// Gives a placeholder its final value.
pub fn set_constant(placeholder: Value, value: i64) {
    placeholder.defining_op().expect("it is a constant").set_attr("value", Attr::int(placeholder.ty(), value));
}
