//! Gives each variadic function a copy that takes its further arguments in one block of memory.
//!
//! The copy's `va_list` says that the registers are used up, so `va_arg` reads that block as it would the stack.

use crate::messages::may_be_float;
use crate::models;
use qopt_ir::llvm::{AttributePlace, Builder, Linkage, Module, Result, Target, Type, Value};
use qopt_markers::names::INACTIVE;

/// Says whether there was any such function that may be given floats or their addresses.
pub fn lower(slice: &Module, target: &Target) -> Result<bool> {
    let further = |call: Value| call.arguments().split_off(call.callee().parameters().len());
    let may_be_active =
        |call: Value| call.arguments().iter().any(|value| value.ty().is_pointer() || may_be_float(value.ty()));
    let is_plain = |&call: &Value| {
        let is_by_value = |index| call.has_attribute_at(AttributePlace::Parameter(index), "byval");
        call.call_signature() == call.callee().content_type() && !(0..call.arguments().len()).any(is_by_value)
    };
    let mut functions = slice.definitions();
    functions.retain(|function| function.content_type().is_variadic() && function.linkage() != Linkage::Weak);
    functions.retain(|function| !function.has_attribute(INACTIVE) && !function.has_attribute("noreturn"));
    functions.retain(|function| function.call_sites().into_iter().any(may_be_active));
    for &function in &functions {
        let copy = with_block(slice, function);
        for call in function.call_sites().into_iter().filter(is_plain) {
            let (fixed, block) = (&call.arguments()[..function.parameters().len()], block_of(call, &further(call)));
            let (b, arguments) = (Builder::before(call), [fixed, &[block]].concat());
            let new = call
                .invoke_successors()
                .map_or_else(|| b.call(copy, &arguments), |next| b.invoke(copy, &arguments, next));
            if !call.ty().is_void() {
                call.replace_uses(new);
            }
            call.erase();
        }
    }
    if !functions.is_empty() {
        models::provide(slice, models::LIBRARY, target)?;
    }
    Ok(!functions.is_empty())
}

fn with_block(slice: &Module, function: Value) -> Value {
    let (signature, pointer) = (function.content_type(), Type::ptr());
    let parameters = [signature.parameters(), vec![pointer]].concat();
    let copy = slice
        .add_function(&format!("{}.packed", function.name()), Type::function(signature.result(), &parameters, false));
    let body = function.clone_function();
    body.move_body(copy);
    body.erase();
    copy.set_linkage(Linkage::Internal);
    copy.remove_attributes(AttributePlace::Function, &["memory"]);
    let block = copy.parameters().pop().expect("the block is the last parameter");
    for call in copy.calls() {
        let model = |name, source| {
            let model = slice.declare_function(name, Type::function(Type::void(), &[pointer, pointer], false));
            Builder::before(call).call(model, &[call.operand(0), source]);
        };
        match call.callee().name().strip_prefix("llvm.va_").and_then(|rest| rest.split('.').next()) {
            Some("start") => model("qopt.start_arguments", block),
            Some("copy") => model("qopt.copy_arguments", call.operand(1)),
            Some(_) => {}
            None => continue,
        }
        call.erase();
    }
    copy
}

/// Stores the arguments each at a multiple of 8 bytes.
fn block_of(call: Value, arguments: &[Value]) -> Value {
    let slot =
        |argument: &Value| Type::structure(&vec![argument.ty(); if argument.ty() == Type::int(32) { 2 } else { 1 }]);
    let fields: Vec<_> = arguments.iter().map(slot).collect();
    let layout = Type::structure(&fields);
    let block = Builder::before(call.parent().blocks()[0].instructions()[0]).alloca(layout);
    let b = Builder::before(call);
    let put = |all, (index, &argument): (usize, &Value)| {
        b.insert(all, index as u32, b.insert(fields[index].zero(), 0, argument))
    };
    b.store(arguments.iter().enumerate().fold(layout.zero(), put), block);
    block
}
