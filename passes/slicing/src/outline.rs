//! Finds where the slice begins, and moves each derivative marker and each launch into a function of its own.

use crate::device::is_device_code;
use crate::families::{Family, function_operands};
use qopt_ir::HashSet;
use qopt_ir::llvm::{AttributePlace, Builder, Linkage, Module, Opcode, Result, Target, Type, Value, demangle};
use qopt_markers::names;

/// How many wrappers may stand between a marker and the code that names its function.
const WRAPPER_DEPTH: usize = 64;

/// How the name of a function that holds just a marker begins.
pub const STUB: &str = "qopt.request";

/// The functions of `host` that are to be replaced by what the slice compiles to.
pub fn find_roots(host: &Module, target: &Target) -> Result<Vec<Value>> {
    if !Family::Circuit.calls(host).is_empty() {
        target.run_passes(host, "always-inline,globaldce")?;
    }
    expose_arguments(host, target)?;
    for call in Family::Derivative.calls(host) {
        check_function(call)?;
        if !is_batch(call.parent()) && !is_device_code(call.parent()) {
            outline(host, call);
        }
    }
    Family::Launch.calls(host).into_iter().for_each(|call| outline(host, call));
    let mut roots =
        holders([Family::Derivative, Family::Circuit, Family::Launch].map(|family| family.calls(host)).concat());
    roots.retain(|&root| !is_device_code(root));
    Ok(roots)
}

/// Whether a function only loops over derivatives. It is imported whole, so that its loops can be vectorised.
fn is_batch(function: Value) -> bool {
    let is_marker = |call: &Value| names::marker(&call.callee().name()).is_some();
    let is_plain =
        |call: &Value| ["llvm.lifetime.", "llvm.mem"].iter().any(|name| call.callee().name().starts_with(name));
    let repeats = |call: &Value| {
        let (mut seen, mut pending) = (HashSet::default(), call.block().successors());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                pending.extend(block.successors());
            }
        }
        seen.contains(&call.block())
    };
    let calls = function.calls();
    calls.iter().all(|call| call.invoke_successors().is_none() && (is_marker(call) || is_plain(call)))
        && calls.iter().filter(|call| is_marker(call)).any(repeats)
}

/// Removes the calls by which a program tells Enzyme what qopt finds out by itself.
pub fn drop_hints(host: &Module) {
    let hints =
        host.functions().into_iter().filter(|function| function.is_declaration() && names::is_hint(&function.name()));
    for call in hints.flat_map(Value::call_sites).map(Value::into_plain_call) {
        call.arguments().first().filter(|given| given.ty() == call.ty()).inspect(|&&given| call.replace_uses(given));
        call.erase();
    }
}

fn holders(calls: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::default();
    calls.into_iter().map(Value::parent).filter(|&function| seen.insert(function)).collect()
}

fn function_operand(call: Value) -> Option<Value> {
    call.arguments().get(function_operands(call)[0]).copied()
}

/// Makes the function and the activity markers constant operands, inlining the wrappers that hide them.
fn expose_arguments(host: &Module, target: &Target) -> Result<()> {
    for _ in 0..WRAPPER_DEPTH {
        let mut inlined = false;
        for holder in holders(Family::Derivative.calls(host)) {
            holder.remove_attributes(AttributePlace::Function, &["optnone"]);
            target.run_function_passes(holder, "sroa,early-cse")?;
        }
        let calls = Family::Derivative.calls(host);
        calls.iter().for_each(|&call| name_activities(host, call));
        let wrappers = holders(calls.iter().copied().filter(|&call| depends_on_caller(call)).collect());
        let mut seen = HashSet::default();
        // Such as the conversion of a lambda to a function pointer.
        let getters: Vec<_> = calls
            .into_iter()
            .filter_map(function_operand)
            .filter(|&function| function.is_call() && seen.insert(function))
            .collect();
        for getter in getters {
            inlined |= getter.callee().is_function() && getter.inline();
        }
        for wrapper in wrappers {
            for site in wrapper.call_sites().into_iter().filter(|site| site.parent() != wrapper) {
                inlined |= site.inline();
            }
            if is_discardable(wrapper) && wrapper.users().is_empty() {
                wrapper.erase();
            }
        }
        if !inlined {
            break;
        }
    }
    Ok(())
}

fn is_discardable(function: Value) -> bool {
    function.linkage().is_local() || matches!(function.linkage(), Linkage::LinkOnceOdr | Linkage::AvailableExternally)
}

/// Whether the function, or what may be an activity marker, comes from the parameters of the function around `call`.
fn depends_on_caller(call: Value) -> bool {
    let is_passed =
        |value: Value| value.is_parameter() || (value.is_a(Opcode::Load) && value.operand(0).is_parameter());
    let is_template = call.parent().linkage() == Linkage::LinkOnceOdr || call.parent().name().starts_with("_Z");
    let may_be_marker = |value: Value| value.ty() == Type::int(32) && is_passed(value);
    function_operand(call).is_some_and(|function| !function.is_constant())
        || (is_template && is_discardable(call.parent()) && call.arguments().into_iter().any(may_be_marker))
}

/// Writes each activity marker as the address of the variable of that name, which no optimisation disturbs.
fn name_activities(host: &Module, call: Value) {
    for (index, argument) in call.arguments().into_iter().enumerate() {
        let variable = if argument.is_a(Opcode::Load) { argument.operand(0) } else { argument };
        let text = if variable.is_variable() { Some(demangle(&variable.name())) } else { argument.as_text() };
        if let Some(word) = text.as_deref().and_then(names::keyword) {
            let canonical = host.variable(word).unwrap_or_else(|| host.add_variable(word, Type::int(32)));
            call.set_operand(
                index,
                canonical.address_as(if argument.ty().is_integer() { argument.ty() } else { Type::ptr() }),
            );
        }
    }
}

fn check_function(call: Value) -> Result<()> {
    let marker = names::marker(&call.callee().name()).map_or("", |marker| marker.name());
    match function_operand(call) {
        Some(function) if function.is_function() => Ok(()),
        Some(function) if function.ty().is_pointer() && !function.is_constant() => Err(call.error(format!(
            "`{marker}` must know its function when it is compiled; name it here, or make this wrapper `static` and name it in each call"
        ))),
        _ => Err(call.error(format!("the first argument of `{marker}` must be the function to differentiate"))),
    }
}

/// Replaces `call` by a call of a new function that holds nothing else.
fn outline(host: &Module, call: Value) {
    let arguments = call.arguments();
    let is_keyword = |value: Value| value.is_variable() && names::keyword(&value.name()).is_some();
    let stays =
        |value: Value| value.is_function() || is_keyword(value) || (value.is_constant() && !value.ty().is_pointer());
    let passed: Vec<_> = arguments.iter().copied().filter(|&value| !stays(value)).collect();
    let signature = Type::function(call.ty(), &passed.iter().map(|value| value.ty()).collect::<Vec<_>>(), false);
    let stub = host.add_function(STUB, signature);
    stub.set_linkage(Linkage::Internal);
    stub.inherit_processor(call.parent());

    let b = Builder::at_end(stub.append_block());
    b.locate_at(call);
    let mut parameters = stub.parameters().into_iter();
    let inner: Vec<_> =
        arguments.iter().filter_map(|&value| if stays(value) { Some(value) } else { parameters.next() }).collect();
    // The program may have cast the marker to another type.
    let (declared, called) = (call.callee(), call.call_signature());
    let marker = if declared.content_type() == called { declared } else { host.add_function(&declared.name(), called) };
    let request = b.call_like(call, marker, &inner, None);
    request.add_attribute("nomerge");
    b.ret(request);

    let b = Builder::before(call);
    let replacement = match call.invoke_successors() {
        Some(successors) => b.invoke(stub, &passed, successors),
        None => b.call(stub, &passed),
    };
    if !call.ty().is_void() {
        call.replace_uses(replacement);
    }
    call.erase();
}
