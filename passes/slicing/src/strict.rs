//! Turns the constrained floating-point operations of `-frounding-math` and `FENV_ACCESS` into plain ones.
//!
//! Those round by the mode that the thread has, too. Only a change of mode needs more, so it is refused.

use qopt_ir::llvm::{AttributePlace, Builder, Linkage, Module, Result, Target, Type, Value};

const PREFIX: &str = "llvm.experimental.constrained.";
const MODE_SETTERS: [&str; 4] = ["fesetround", "fesetenv", "feupdateenv", "llvm.set.rounding"];

pub fn relax(slice: &Module, target: &Target) -> Result<()> {
    let intrinsics = slice.functions().into_iter().filter(|function| function.name().starts_with(PREFIX));
    let calls: Vec<_> = intrinsics.flat_map(Value::call_sites).collect();
    if calls.is_empty() {
        return Ok(());
    }
    if let Some(call) = MODE_SETTERS.iter().filter_map(|name| slice.function(name)).flat_map(Value::call_sites).next() {
        return Err(call.error("cannot transform code that changes the rounding mode; set it before the call"));
    }
    for call in calls {
        let (texts, operands): (Vec<_>, Vec<_>) =
            call.arguments().into_iter().partition(|value| value.as_text().is_some());
        let plain = plain_function(slice, target, call, &operands, &texts[0].as_text().unwrap_or_default())?;
        call.replace_uses(Builder::before(call).call(plain, &operands));
        call.erase();
    }
    for function in slice.functions() {
        let holders = function.calls().into_iter().chain([function]);
        holders.for_each(|holder| holder.remove_attributes(AttributePlace::Function, &["strictfp"]));
    }
    Ok(())
}

/// As LLVM writes it.
pub fn type_name(ty: Type) -> String {
    let typed_zero = format!("{:?}", ty.zero());
    typed_zero.rsplit_once(' ').map_or(String::new(), |(ty, _)| ty.to_owned())
}

/// A function that does what `call` does. `predicate` matters only to a comparison.
fn plain_function(slice: &Module, target: &Target, call: Value, operands: &[Value], predicate: &str) -> Result<Value> {
    let full = call.callee().name().replace(PREFIX, "");
    let name = format!("qopt.plain.{full}.{predicate}");
    if let Some(known) = slice.function(&name) {
        return Ok(known);
    }
    let typed: Vec<_> =
        operands.iter().enumerate().map(|(index, &value)| format!("{} %{index}", type_name(value.ty()))).collect();
    let (result, parameters) = (type_name(call.ty()), typed.join(", "));
    let body = match full.split('.').next().unwrap_or_default() {
        operation @ ("fadd" | "fsub" | "fmul" | "fdiv" | "frem") => format!("{operation} {}, %1", typed[0]),
        "fcmp" | "fcmps" => format!("fcmp {predicate} {}, %1", typed[0]),
        operation @ ("fptosi" | "fptoui" | "sitofp" | "uitofp" | "fpext" | "fptrunc") => {
            format!("{operation} {} to {result}", typed[0])
        }
        operation => format!("call {result} @llvm.{operation}({parameters})"),
    };
    let text = format!("define {result} @{name}({parameters}) alwaysinline {{\n%y = {body}\nret {result} %y\n}}");
    let definition = Module::parse(text.as_bytes(), &name)?;
    target.adopt(&definition);
    slice.link(definition)?;
    let function = slice.function(&name).expect("it was just linked");
    function.set_linkage(Linkage::Internal);
    Ok(function)
}
