//! Gives back the tape when an exception leaves a derivative, which then has no backward sweep to do it.

use qopt_ir::llvm::{Builder, Linkage, Module, Type, Value};

/// Whether anything that `slice` calls may throw, by the look of its declarations.
pub fn may_throw(slice: &Module) -> bool {
    let throws = |function: &Value| function.has_attribute("noreturn") && !function.has_attribute("nounwind");
    slice.functions().iter().any(throws)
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
