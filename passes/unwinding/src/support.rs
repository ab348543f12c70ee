//! The functions that rewritten code calls: those of `inline.ll`, which join the module, and those of `native.ll`.

use crate::{drop_promises, is_throw};
use qopt_ir::llvm::{Builder, Linkage, Module, Result, Target, Type, Value};
use std::cell::RefCell;

const INACTIVE: &str = "enzyme_inactive";

pub struct Support<'a> {
    pub module: &'a Module,
    native: &'a Module,
    /// If not, an exception is an opaque pointer, as a Rust panic is.
    pub is_cpp: bool,
    helpers: Vec<Value>,
    caught_types: RefCell<Vec<Value>>,
}

impl<'a> Support<'a> {
    pub fn link(module: &'a Module, native: &'a Module, target: &Target) -> Result<Self> {
        let is_cpp = module.function("__gxx_personality_v0").is_some() || module.function("__cxa_throw").is_some();
        let (inline, outside) = (
            Module::parse(include_bytes!("inline.ll"), "inline.ll")?,
            Module::parse(include_bytes!("native.ll"), "native.ll")?,
        );
        let names: Vec<_> = inline.definitions().into_iter().map(Value::name).collect();
        for (part, whole) in [(inline, module), (outside, native)] {
            target.adopt(&part);
            whole.link(part)?;
        }
        let helpers = names.iter().filter_map(|name| module.function(name)).collect();
        let support = Self { module, native, is_cpp, helpers, caught_types: RefCell::default() };
        support.define_destroy();
        Ok(support)
    }

    pub fn get(&self, name: &str) -> Value {
        self.module.function(name).unwrap_or_else(|| panic!("inline.ll lacks {name}"))
    }

    pub fn for_language(&self, action: &str) -> Value {
        self.get(&format!("qopt.{}.{action}", if self.is_cpp { "cpp" } else { "opaque" }))
    }

    pub fn state_type(&self) -> Type {
        let (pointer, int, word) = (Type::ptr(), Type::int(32), Type::int(64));
        Type::structure(&[int, pointer, pointer, word, word, pointer, int, int])
    }

    /// The number by which landing pads know a type.
    pub fn selector(&self, type_info: Value) -> Value {
        let mut types = self.caught_types.borrow_mut();
        let index = types.iter().position(|&known| known == type_info).unwrap_or_else(|| {
            types.push(type_info);
            types.len() - 1
        });
        Type::int(32).constant(index as i64 + 1)
    }

    /// `destroy(destructor, object)` makes a direct call for each destructor that a `throw` names.
    fn define_destroy(&self) {
        let destroy = self.get("qopt.cpp.destroy");
        let (b, parameters) = (Builder::at_end(destroy.append_block()), destroy.parameters());
        let throws = self.module.definitions().into_iter().flat_map(Value::calls).filter(|&call| is_throw(call));
        let mut seen = qopt_ir::HashSet::default();
        for destructor in throws
            .map(|throw| throw.operand(2))
            .filter(|&destructor| destructor.is_function() && seen.insert(destructor))
        {
            let (chosen, otherwise) = (destroy.append_block(), destroy.append_block());
            b.branch(b.equal(parameters[0], destructor), chosen, otherwise);
            b.move_to_end(chosen);
            b.call(destructor, &parameters[1..]);
            b.ret_zero();
            b.move_to_end(otherwise);
        }
        b.ret_zero();
        destroy.set_linkage(Linkage::Internal);
    }

    /// Declares a function that does what `call` does but keeps any exception for `qopt.native.take`.
    pub fn catching(&self, call: Value) -> Value {
        let (callee, arguments) = (call.callee(), call.arguments());
        let signature =
            Type::function(call.ty(), &arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>(), false);
        let name = format!("{}.nothrow", callee.name());
        if let Some(known) = self.module.function(&name).filter(|known| known.content_type() == signature) {
            return known;
        }
        let thunk = self.native.add_function(&name, signature);
        let personality = if self.is_cpp { "__gxx_personality_v0" } else { "rust_eh_personality" };
        thunk
            .set_personality(Some(self.native.declare_function(personality, Type::function(Type::int(32), &[], true))));
        let [entry, returned, thrown] = [(); 3].map(|()| thunk.append_block());
        let b = Builder::at_end(entry);
        let result = b.call_like(
            call,
            self.native.declare_function(&callee.name(), callee.content_type()),
            &thunk.parameters(),
            Some((returned, thrown)),
        );
        drop_promises(result, arguments.len());
        b.move_to_end(returned);
        b.ret(result);
        b.move_to_end(thrown);
        b.call(self.native.function("qopt.native.keep").expect("native.ll defines it"), &[b.catch_all()]);
        b.ret_zero();

        let declaration = self.module.add_function(&thunk.name(), signature);
        declaration.add_attribute("nounwind");
        if call.has_attribute(INACTIVE) || call.has_attribute("noreturn") {
            declaration.add_attribute(INACTIVE);
        }
        declaration
    }

    /// Lets the helpers go once they are inlined.
    pub fn finish(self) {
        self.helpers.into_iter().for_each(|helper| helper.set_linkage(Linkage::Internal));
    }
}
