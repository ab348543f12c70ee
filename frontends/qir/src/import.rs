//! Turns the calls of QIR's instruction set and runtime into ops of the `circuit` dialect.
//!
//! A `Qubit*` is the qubit's number. A `Result*` is either a static number, which indexes a table of results, or the
//! complement of a result that a measurement returned. An `Array*` points to its length, which its items follow.
//! Each recorded result or boolean is the next output bit.

use qopt_circuit::{Action, Control, ExecutionBuilder, Gate, QubitBuilder, Unitary};
use qopt_gates::{Named, Vocabulary};
use qopt_ir::{Builder, Call, Function, IntPredicate, Op, Result, Symbols, Type, Value, llvm};

const PREFIX: &str = "__quantum__";
/// Bounds the tables that a program's attributes can ask for.
const MAX_STATIC: i64 = 1 << 20;

pub fn is_qir(module: &llvm::Module) -> bool {
    module.functions().into_iter().any(|function| function.name().starts_with(PREFIX))
}

/// `module` is QIR in MLIR's `llvm` dialect. Its entry point becomes its only public function.
pub fn import(module: Op) -> Result<()> {
    let entry = entry_point(module)?;
    let calls: Vec<_> = module.find_all::<Call>().into_iter().filter(|&call| name_of(call).is_some()).collect();
    let is_dynamic = calls.iter().any(|&call| name_of(call).is_some_and(|name| name.starts_with("rt__qubit_allocate")));
    let [qubits, results] = static_counts(entry, &calls)?;

    let start = Builder::at_start(entry.body());
    let register = (qubits > 0 || !is_dynamic).then(|| start.alloc_qubits(start.int(start.i64(), qubits)));
    let mut importer = Importer { symbols: Symbols::new(module), entry, register, results, table: "" };
    importer.table = importer.add_result_table();
    start.zero_bytes(start.address_of(importer.table), start.int(start.i64(), 8 * results));
    for &call in &calls {
        let name = name_of(call).unwrap_or_default();
        let values = importer.convert(&Builder::before(*call), name, &call.arguments());
        let values = values.filter(|values| Type::of_all(values) == call.result_types());
        call.replace_with(
            &values.ok_or_else(|| call.error(format!("`{PREFIX}{name}` is not supported with this type")))?,
        );
    }
    if !module.walk().iter().any(|op| op.is("circuit.output")) {
        for exit in entry.walk().into_iter().filter(|op| op.is("llvm.return")) {
            let b = &Builder::before(exit);
            (0..results).for_each(|number| _ = output(b, b.load(b.i64(), importer.slot(b, b.int(b.i64(), number)))));
        }
    }
    for function in module.find_all::<Function>().into_iter().filter(|&function| function != entry) {
        match function.entry() {
            Some(_) => function.make_private(),
            None if function.symbol().starts_with(PREFIX) => function.erase(),
            None => {}
        }
    }
    Ok(())
}

fn name_of(call: Call) -> Option<&'static str> {
    call.callee()?.strip_prefix(PREFIX)
}

/// The value of one of LLVM's string attributes, under either of its spellings.
fn attribute(function: Function, names: [&str; 2]) -> Option<&'static str> {
    names.into_iter().find_map(|name| function.llvm_attribute(name))
}

fn entry_point(module: Op) -> Result<Function> {
    let defined: Vec<_> =
        module.find_all::<Function>().into_iter().filter(|function| function.entry().is_some()).collect();
    let marked = defined.iter().find(|&&function| attribute(function, ["entry_point", "EntryPoint"]).is_some());
    let entry = marked.or_else(|| defined.iter().find(|function| function.symbol() == "main" || defined.len() == 1));
    entry.copied().ok_or_else(|| module.error("this QIR has no function with the attribute \"entry_point\""))
}

/// The number that a constant pointer stands for.
fn static_number(pointer: Value) -> Option<i64> {
    let op = pointer.defining_op()?;
    if op.is("llvm.mlir.zero") { Some(0) } else { op.is("llvm.inttoptr").then(|| op.operand(0).constant_int())? }
}

/// How many static qubits and results there are: what the entry point says, or else what the calls name.
fn static_counts(entry: Function, calls: &[Call]) -> Result<[i64; 2]> {
    let mut used = [0, 0];
    for call in calls.iter().filter(|&&call| name_of(call).is_some_and(|name| name.starts_with("qis__"))) {
        let name = name_of(*call).unwrap_or_default();
        for (place, argument) in call.arguments().into_iter().enumerate() {
            let is_result = name.starts_with("qis__read_result") || (name.starts_with("qis__m") && place == 1);
            let count = &mut used[usize::from(is_result)];
            *count = static_number(argument).map_or(*count, |number| number.saturating_add(1).max(*count));
        }
    }
    let names = [["required_num_qubits", "requiredQubits"], ["required_num_results", "requiredResults"]];
    let counts =
        [0, 1].map(|kind| attribute(entry, names[kind]).and_then(|text| text.parse().ok()).unwrap_or(used[kind]));
    match counts.iter().all(|count| (0..=MAX_STATIC).contains(count)) {
        true => Ok(counts),
        false => Err(entry.error(format!("cannot provide {} qubits and {} results", counts[0], counts[1]))),
    }
}

fn number(b: &Builder, pointer: Value) -> Value {
    static_number(pointer).map_or_else(|| b.pointer_bits(pointer), |number| b.int(b.i64(), number))
}

fn pointer(b: &Builder, number: Value) -> Value {
    b.value("llvm.inttoptr", &[b.cast_signed(number, b.i64())], b.ptr())
}

fn output(b: &Builder, result: Value) -> Op {
    b.output_result(result, b.int(b.i64(), -1))
}

fn item(b: &Builder, array: Value, index: Value) -> Value {
    b.element_at(b.bytes_after(array, 8), b.ptr(), index)
}

/// A loop over an array's indices.
fn for_items(
    b: &Builder,
    array: Value,
    inits: &[Value],
    body: impl FnOnce(&Builder, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    b.for_loop([b.zero(b.i64()), b.load(b.i64(), array), b.int(b.i64(), 1)], inits, body).results()
}

struct Importer {
    symbols: Symbols,
    entry: Function,
    /// The static qubits. They are allocated first, so their numbers are their indices.
    register: Option<Value>,
    results: i64,
    table: &'static str,
}

impl Importer {
    fn add_result_table(&mut self) -> &'static str {
        self.symbols.add_variable("qir.results", 8 * self.results.max(1) as usize, 8)
    }

    fn qubit(&self, b: &Builder, pointer: Value) -> Value {
        let in_entry = b.anchor().is_some_and(|op| self.entry.contains(op));
        match self.register.filter(|_| in_entry && static_number(pointer).is_some()) {
            Some(register) => b.qubit(register, number(b, pointer)),
            None => b.cast_signed(number(b, pointer), b.i32()),
        }
    }

    fn slot(&self, b: &Builder, number: Value) -> Value {
        if !number.constant_int().is_some_and(|number| (0..self.results).contains(&number)) {
            let is_beyond = b.cmpi(IntPredicate::Uge, number, b.int(b.i64(), self.results));
            b.if_then(is_beyond, |b| _ = b.fail("this result is beyond the entry point's `required_num_results`"));
        }
        b.element_at(b.address_of(self.table), b.i64(), number)
    }

    fn result(&self, b: &Builder, pointer: Value) -> Value {
        let number = number(b, pointer);
        let stored = |b: &Builder| vec![b.load(b.i64(), self.slot(b, number))];
        if number.constant_int().is_some_and(|number| number >= 0) {
            return stored(b)[0];
        }
        let is_returned = b.cmpi(IntPredicate::Slt, number, b.zero(b.i64()));
        b.if_else(is_returned, &[b.i64()], |b| vec![b.not(number)], stored).result(0)
    }

    fn new_array(&mut self, b: &Builder, length: Value) -> Value {
        let sizes = [b.addi(length, b.int(b.i64(), 1)), b.int(b.i64(), 8)];
        let array = b.call_runtime(&mut self.symbols, "calloc", &sizes, Some(b.ptr())).result(0);
        b.store(length, array);
        array
    }

    /// `None` for a call that is unknown or ill-typed.
    fn convert(&mut self, b: &Builder, name: &str, arguments: &[Value]) -> Option<Vec<Value>> {
        let letter = |value: &Value| {
            [(b.ptr(), 'p'), (b.i64(), 'n'), (b.i1(), 'b')]
                .iter()
                .find(|kind| kind.0 == value.ty())
                .map_or('?', |kind| kind.1)
        };
        let types: String = arguments.iter().map(letter).collect();
        let read = |b: &Builder, place: usize| b.read_result(self.result(b, arguments[place]));
        match (name, &*types) {
            ("qis__mz__body" | "qis__m__body" | "qis__mresetz__body", "p" | "pp") => {
                let qubit = self.qubit(b, arguments[0]);
                let result = b.measure(qubit);
                name.contains("reset").then(|| b.reset(qubit));
                match arguments.get(1) {
                    Some(&place) => _ = b.store(result, self.slot(b, number(b, place))),
                    None => return Some(vec![pointer(b, b.not(result))]),
                }
            }
            ("qis__reset__body", "p") => _ = b.reset(self.qubit(b, arguments[0])),
            ("qis__read_result__body" | "rt__read_result", "p") => return Some(vec![read(b, 0)]),
            ("rt__result_equal", "pp") => return Some(vec![b.cmpi(IntPredicate::Eq, read(b, 0), read(b, 1))]),
            ("rt__result_get_zero", "") => return Some(vec![pointer(b, b.int(b.i64(), !0))]),
            ("rt__result_get_one", "") => return Some(vec![pointer(b, b.int(b.i64(), !1))]),
            ("rt__result_record_output", "p" | "pp") => _ = output(b, self.result(b, arguments[0])),
            ("rt__bool_record_output", "b" | "bp") => _ = output(b, b.cast_unsigned(arguments[0], b.i64())),
            ("rt__qubit_allocate", "") => {
                return Some(vec![pointer(b, b.qubit(b.alloc_qubits(b.int(b.i64(), 1)), b.zero(b.i64())))]);
            }
            ("rt__qubit_release", "p") => _ = b.release_qubits(b.register_of(self.qubit(b, arguments[0]))),
            ("rt__qubit_allocate_array", "n") => {
                let (register, array) = (b.alloc_qubits(arguments[0]), self.new_array(b, arguments[0]));
                for_items(b, array, &[], |b, index, _| {
                    b.store(pointer(b, b.qubit(register, index)), item(b, array, index)).results()
                });
                return Some(vec![array]);
            }
            ("rt__qubit_release_array", "p") => {
                let qubit = |b: &Builder, index| self.qubit(b, b.load(b.ptr(), item(b, arguments[0], index)));
                for_items(b, arguments[0], &[], |b, index, _| {
                    b.release_qubits(b.register_of(qubit(b, index))).results()
                });
            }
            ("rt__array_create_1d", "?n") if arguments[0].constant_int()? <= 8 => {
                return Some(vec![self.new_array(b, arguments[1])]);
            }
            ("rt__array_get_size_1d", "p") => return Some(vec![b.load(b.i64(), arguments[0])]),
            ("rt__array_get_element_ptr_1d", "pn") => {
                let is_beyond = b.cmpi(IntPredicate::Uge, arguments[1], b.load(b.i64(), arguments[0]));
                b.if_then(is_beyond, |b| _ = b.fail("the index is out of range for its array"));
                return Some(vec![item(b, arguments[0], arguments[1])]);
            }
            ("rt__fail", _) => _ = b.fail("the program failed"),
            ("rt__initialize" | "qis__barrier__body", _) => {}
            _ if name.ends_with("_update_reference_count") || name.ends_with("_update_alias_count") => {}
            _ if name.ends_with("_record_output")
                && (name.starts_with("rt__array_") || name.starts_with("rt__tuple_")) => {}
            _ => self.apply_gate(b, name.strip_prefix("qis__")?, arguments)?,
        }
        Some(vec![])
    }

    /// A controlled form takes an array of controls first, and then a rotation's angle and qubit as one tuple.
    fn apply_gate(&self, b: &Builder, name: &str, arguments: &[Value]) -> Option<()> {
        let (name, form) = name.rsplit_once("__").unwrap_or((name, "body"));
        let Named { gate, controls: own } = Vocabulary::Qir.lookup(name)?;
        ["body", "adj", "ctl", "ctladj"].contains(&form).then_some(())?;
        let (mut arguments, mut controls) = (arguments.to_vec(), vec![]);
        if form.starts_with("ctl") {
            let array =
                arguments.first().copied().filter(|array| array.ty().is_pointer()).map(|_| arguments.remove(0))?;
            let set = for_items(b, array, &[Control::merge(b, &[]).handle], |b, index, set| {
                let qubit = self.qubit(b, b.load(b.ptr(), item(b, array, index)));
                vec![Control::merge(b, &[Control::on(set[0]), Control::on(qubit)]).handle]
            });
            controls.push(Control::on(set[0]));
            if let (&[tuple], Gate::Rx | Gate::Ry | Gate::Rz | Gate::Phase) = (&arguments[..], gate) {
                tuple.ty().is_pointer().then_some(())?;
                arguments = vec![b.load(b.f64(), tuple), b.load(b.ptr(), b.bytes_after(tuple, 8))];
            }
        }
        let expected = [vec![b.f64(); gate.parameter_count()], vec![b.ptr(); own + gate.target_count()]].concat();
        (Type::of_all(&arguments) == expected).then_some(())?;
        let mut qubits: Vec<_> =
            arguments.drain(gate.parameter_count()..).map(|pointer| self.qubit(b, pointer)).collect();
        controls.extend(qubits.drain(..own).map(Control::on));
        let unitary = Unitary { action: Action::Gate(gate), parameters: arguments, targets: qubits, controls };
        if form.ends_with("adj") { unitary.inverse(b) } else { unitary }.build(b);
        Some(())
    }
}
