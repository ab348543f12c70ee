//! Calls to the simulator's C interface, and the data that they point to.

use qopt_ir::{Builder, HashMap, Op, Symbols, Type, Value};

pub struct Runtime {
    symbols: Symbols,
    strings: HashMap<String, &'static str>,
}

impl Runtime {
    pub fn new(module: Op) -> Self {
        Self { symbols: Symbols::new(module), strings: HashMap::default() }
    }

    pub fn call_symbol(
        &mut self,
        b: &Builder,
        symbol: &str,
        arguments: &[Value],
        result: Option<Type>,
    ) -> Option<Value> {
        b.call_runtime(&mut self.symbols, symbol, arguments, result).results().pop()
    }

    /// Calls `qopt_quantum_NAME`.
    pub fn call(&mut self, b: &Builder, name: &str, arguments: &[Value], result: Option<Type>) -> Option<Value> {
        self.call_symbol(b, &format!("qopt_quantum_{name}"), arguments, result)
    }

    /// The same, with the builder's location as a last argument.
    pub fn call_located(
        &mut self,
        b: &Builder,
        name: &str,
        arguments: &[Value],
        result: Option<Type>,
    ) -> Option<Value> {
        let at = b.location().place().map_or_else(|| b.null(), |place| self.string(b, place));
        self.call(b, name, &[arguments, &[at]].concat(), result)
    }

    pub fn fail(&mut self, b: &Builder, message: &str) {
        let message = self.string(b, message.to_owned());
        self.call_located(b, "fail", &[message], None);
    }

    fn string(&mut self, b: &Builder, text: String) -> Value {
        b.address_of(self.strings.entry(text).or_insert_with_key(|text| self.symbols.add_string(text)))
    }

    /// The address of a constant array.
    pub fn table(&mut self, b: &Builder, words: &[i64]) -> Value {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        b.address_of(self.symbols.add_constant("qopt.gates", &bytes, 8))
    }

    /// The address and length of an array of `qubits` on the stack.
    pub fn qubit_list(&mut self, b: &Builder, qubits: &[Value]) -> [Value; 2] {
        // In a loop, each `alloca` would take new space.
        let function = b.anchor().and_then(Op::enclosing::<qopt_ir::Function>);
        let entry = function.map_or(*b, |function| Builder::at_start(function.body()));
        let array = entry.alloca(b.i32(), entry.int(b.i64(), qubits.len() as i64));
        for (index, &qubit) in qubits.iter().enumerate() {
            b.store(qubit, b.bytes_after(array, 4 * index as i64));
        }
        [array, b.int(b.i64(), qubits.len() as i64)]
    }
}
