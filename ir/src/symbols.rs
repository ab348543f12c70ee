//! The functions and globals of a module, by name.

use crate::{Attr, Builder, Call, Function, HashMap, Location, Op, OpBuilder, Type, Value, ValueMap};

const VISIBILITY: &str = "sym_visibility";
const INTERNAL: &str = "#llvm.linkage<internal>";

impl Op {
    pub fn symbol_name(self) -> Option<&'static str> {
        self.attr("sym_name")?.as_str()
    }

    /// Whether MLIR keeps this symbol though nothing in its module uses it.
    pub fn is_public(self) -> bool {
        self.attr(VISIBILITY).and_then(Attr::as_str).is_none_or(|word| word == "public")
    }

    pub fn make_public(self) {
        self.remove_attr(VISIBILITY);
    }

    /// Lets `symbol-dce` remove this symbol once it is unused.
    pub fn make_private(self) {
        self.set_attr(VISIBILITY, self.context().string_attr("private"));
    }

    /// Whether this symbol of the LLVM dialect is local to its object file, as a `static` one in C is.
    pub fn has_internal_linkage(self) -> bool {
        self.attr("linkage") == Some(self.context().parse_attr(INTERNAL))
    }

    /// The value of an LLVM function attribute that MLIR has no name for. It is empty for one that takes no value.
    pub fn llvm_attribute(self, name: &str) -> Option<&'static str> {
        self.attr("passthrough")?.as_array()?.into_iter().find_map(|entry| match entry.as_array().as_deref() {
            Some(&[key, value]) => value.as_str().filter(|_| key.as_str() == Some(name)),
            _ => (entry.as_str() == Some(name)).then_some(""),
        })
    }
}

impl Builder {
    /// Calls a function of the runtime or of the C library, which is declared by these types if the module lacks it.
    pub fn call_runtime(&self, symbols: &mut Symbols, name: &str, arguments: &[Value], result: Option<Type>) -> Op {
        self.call(symbols.declare(name, &Type::of_all(arguments), result), arguments)
    }
}

/// An index of a module's symbols. It sees only the additions that are made through it.
pub struct Symbols {
    module: Op,
    by_name: HashMap<&'static str, Op>,
    /// How many variants of a name were tried, so that finding a fresh one takes constant time.
    suffixes: HashMap<String, usize>,
}

impl Symbols {
    /// The symbols of the module that is `op` or holds it.
    pub fn new(op: Op) -> Self {
        let module = op.module();
        let by_name = module.body().ops().into_iter().filter_map(|op| Some((op.symbol_name()?, op))).collect();
        Self { module, by_name, suffixes: HashMap::default() }
    }

    pub fn module(&self) -> Op {
        self.module
    }

    pub fn get(&self, name: &str) -> Option<Op> {
        self.by_name.get(name).copied().filter(|op| op.try_block().is_some())
    }

    pub fn function(&self, name: &str) -> Option<Function> {
        self.get(name)?.cast()
    }

    /// `None` for an indirect call.
    pub fn callee(&self, call: Call) -> Option<Function> {
        self.function(call.callee()?)
    }

    /// Moves a symbol to the end of the module under `name`, or a variant of it if that is taken.
    pub fn insert(&mut self, op: Op, name: &str) -> &'static str {
        let mut fresh = name.to_owned();
        while self.get(&fresh).is_some() {
            let suffix = self.suffixes.entry(name.to_owned()).or_default();
            *suffix += 1;
            fresh = format!("{name}.{suffix}");
        }
        op.set_attr("sym_name", op.context().string_attr(&fresh));
        op.move_to_end(self.module.body());
        let name = op.symbol_name().expect("the name was just set");
        self.by_name.insert(name, op);
        name
    }

    /// A builder for a symbol that is then given to [`Symbols::insert`].
    pub fn builder(&self) -> Builder {
        Builder::at_end(self.module.body())
    }

    /// Adds a private `func.func` with an empty entry block.
    pub fn add_function(&mut self, name: &str, inputs: &[Type], results: &[Type], at: Location) -> Function {
        let b = self.builder().at(at);
        let op = b.op("func.func").attr("function_type", Attr::of_type(b.function_type(inputs, results)));
        let op = op.regions(1).build();
        op.make_private();
        op.region(0).add_block(inputs, at);
        self.insert(op, name);
        Function(op)
    }

    /// Adds an internal `llvm.func` with an empty entry block. Unlike a `func.func`, it has an address.
    pub fn add_llvm_function(&mut self, name: &str, inputs: &[Type], result: Option<Type>, at: Location) -> Function {
        let b = self.builder().at(at);
        let op = b.op("llvm.func").attr("function_type", Attr::of_type(b.llvm_function_type(inputs, result, false)));
        let op = op.attr("linkage", b.parse_attr(INTERNAL)).regions(1).build();
        op.region(0).add_block(inputs, at);
        self.insert(op, name);
        Function(op)
    }

    /// Adds a private copy of a function, of the same dialect.
    pub fn clone_function(&mut self, function: Function, name: &str) -> Function {
        let b = self.builder();
        let copy = b.clone_op(*function, &mut ValueMap::new());
        if copy.is("llvm.func") {
            copy.set_attr("linkage", b.parse_attr(INTERNAL));
            copy.set_attr("visibility_", b.i64_attr(0));
            copy.remove_attr("comdat");
        }
        copy.make_private();
        self.insert(copy, name);
        Function(copy)
    }

    /// The function of this name, declared as an `llvm.func` if the module has none.
    pub fn declare(&mut self, name: &str, inputs: &[Type], result: Option<Type>) -> Function {
        self.function(name).unwrap_or_else(|| {
            let b = self.builder();
            let ty = Attr::of_type(b.llvm_function_type(inputs, result, false));
            let op = b.op("llvm.func").attr("function_type", ty).regions(1).build();
            self.insert(op, name);
            Function(op)
        })
    }

    /// Adds a constant that holds `text` and a terminating NUL, and returns its name.
    pub fn add_string(&mut self, text: &str) -> &'static str {
        self.add_constant("qopt.text", format!("{text}\0").as_bytes(), 1)
    }

    /// Adds a private, read-only global, and returns its name.
    pub fn add_constant(&mut self, name: &str, bytes: &[u8], alignment: i64) -> &'static str {
        let (b, global) = (self.builder(), self.byte_array(bytes.len(), alignment));
        self.insert(global.attr("constant", b.unit_attr()).attr("value", b.bytes_attr(bytes)).build(), name)
    }

    /// Adds a private global that starts as `size` bytes of zeros, and returns its name.
    pub fn add_variable(&mut self, name: &str, size: usize, alignment: i64) -> &'static str {
        let global = self.byte_array(size, alignment).build();
        let b = Builder::at_end(global.region(0).add_block(&[], global.location()));
        b.op("llvm.return").operands(&[b.zero(b.i8().array(size as u32))]).build();
        self.insert(global, name)
    }

    fn byte_array(&self, size: usize, alignment: i64) -> OpBuilder<'static> {
        let b = self.builder();
        b.op("llvm.mlir.global")
            .attr("global_type", Attr::of_type(b.i8().array(size as u32)))
            .attr("linkage", b.parse_attr("#llvm.linkage<private>"))
            .attr("alignment", b.i64_attr(alignment))
            .regions(1)
    }
}
