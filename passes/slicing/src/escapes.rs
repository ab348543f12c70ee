//! Gives back the tape when an exception leaves a derivative, which then has no backward sweep to do it.

use crate::families::Family;
use qopt_ir::llvm::{Builder, Linkage, Module, Type, Value};

/// Whether anything that `slice` calls may throw, by the look of its declarations.
pub fn may_throw(slice: &Module) -> bool {
    let throws = |function: &Value| function.has_attribute("noreturn") && !function.has_attribute("nounwind");
    slice.functions().iter().any(throws)
}

/// Whether the program may go on after an exception or a panic has left a derivative in `slice`.
pub fn may_be_caught(host: &Module, slice: &Module) -> bool {
    let is_own = |function: Value| {
        let is_library = ["_ZSt", "_ZNSt", "_ZNKSt", "__clang"].iter().any(|start| function.name().starts_with(start));
        !is_library && slice.function(&function.name()).is_none_or(Value::is_declaration)
    };
    let is_handler =
        |function: &Value| function.name() == "__cxa_begin_catch" || function.name().contains("catch_unwind7cleanup");
    let handlers = host.functions().into_iter().filter(is_handler).flat_map(Value::call_sites);
    let has_handler = handlers.into_iter().any(|call| is_own(call.parent()));
    !Family::Derivative.calls(slice).is_empty() && (has_handler || host.function("main").is_none())
}

/// Wraps each call of `derivative` in the host.
pub fn release_tape_on_exceptions(host: &Module, derivative: Value) {
    let personality = host.definitions().into_iter().find_map(Value::personality);
    let [Some(current), Some(release)] = ["qopt_tape_current", "qopt_tape_release"].map(|name| host.function(name))
    else {
        return;
    };
    if personality.is_none() {
        return;
    }
    let wrapper = host.add_function("qopt.guard", derivative.content_type());
    wrapper.set_linkage(Linkage::Internal);
    wrapper.set_personality(personality);
    wrapper.inherit_processor(derivative);
    derivative.replace_uses(wrapper);

    let [entry, returned, thrown] = [(); 3].map(|()| wrapper.append_block());
    let b = Builder::at_end(entry);
    let tape = b.call(current, &[]);
    // A tape begins with its cursor, which serves as a mark.
    let mark = b.load(Type::ptr(), tape);
    let result = b.invoke(derivative, &wrapper.parameters(), (returned, thrown));
    result.add_attribute("noinline");
    b.move_to_end(returned);
    b.ret(result);
    b.move_to_end(thrown);
    let pad = b.cleanup();
    b.call(release, &[tape, mark]);
    b.resume(pad);
}
