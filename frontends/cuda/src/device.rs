//! Moves the device's functions and variables into the host's module, as code for the host with one address space.

use crate::registrations::Registrations;
use qopt_ir::llvm::{AttributePlace, Linkage, Module, Result, Target, Type, Value};
use qopt_native::Flags;
use qopt_simt::names::{DEVICE, DYNAMIC_SHARED, MARKER_PREFIX, SHARED_PREFIX};

const SHARED_SPACE: u32 = 3;
/// Keeps the device's version of a function apart from the host's.
const SUFFIX: &str = ".device";

pub struct Kernel {
    /// The host function that has the kernel's name in the source.
    pub stub: Value,
    pub function: Value,
}

pub fn move_into(
    host: &Module,
    device: Module,
    registrations: &Registrations,
    flags: &Flags,
    target: &Target,
) -> Result<Vec<Kernel>> {
    refuse_gpu_instructions(&device)?;
    ["llvm.compiler.used", "llvm.used"].into_iter().filter_map(|list| device.variable(list)).for_each(Value::erase);
    device.variables().into_iter().filter(|old| old.address_space() != 0).for_each(|old| make_generic(&device, old));
    let placeholder = |name: &str| format!("{name}.registered");
    let is_exported = |name: &String| device.variable(name).is_some_and(|v| v.linkage() == Linkage::External);
    let exported: Vec<bool> =
        registrations.variables.iter().map(|(_, name)| flags.links_device_code && is_exported(name)).collect();
    // The linker would drop what nothing refers to yet, so these are external until they are tied to the host's.
    let registered = registrations.kernels.iter().chain(&registrations.variables);
    for (name, symbol) in registered.filter_map(|(_, name)| Some((name, device.symbol(name)?))) {
        symbol.set_name(&placeholder(name));
        symbol.set_linkage(Linkage::External);
    }
    for function in device.functions().into_iter().filter(|function| !function.is_intrinsic()) {
        adapt(function, host, flags.gpu.as_deref());
    }
    device.variables().into_iter().filter(|variable| !variable.is_declaration()).for_each(privatize_copy);
    target.adopt(&device);
    host.link(device)?;

    for ((shadow, name), is_exported) in registrations.variables.iter().zip(exported) {
        if let Some(variable) = host.variable(&placeholder(name)) {
            take_place_of(variable, *shadow);
            variable.set_linkage(if is_exported { Linkage::External } else { Linkage::Internal });
        }
    }
    let kernel = |(stub, name): &(Value, String)| {
        let function = host.function(&placeholder(name))?;
        function.set_name(name);
        function.set_linkage(Linkage::Internal);
        Some(Kernel { stub: *stub, function })
    };
    let kernels: Vec<Kernel> = registrations.kernels.iter().filter_map(kernel).collect();
    let model = host.definitions().into_iter().find(|function| function.has_attribute("target-cpu"));
    for function in host.definitions().into_iter().filter(|function| function.has_attribute(DEVICE)) {
        model.inspect(|&model| function.inherit_processor(model));
    }
    Ok(kernels)
}

fn refuse_gpu_instructions(device: &Module) -> Result<()> {
    for call in device.definitions().into_iter().flat_map(Value::calls) {
        let callee = call.callee();
        if callee.is_inline_assembly() {
            return Err(call.error("inline PTX is not supported; write it in C++, with CUDA's device functions"));
        }
        if let Some(name) = callee.name().strip_prefix("llvm.nvvm.") {
            return Err(call.error(format!("the NVVM builtin `{name}` is not supported; use CUDA's device functions")));
        }
    }
    Ok(())
}

/// clang casts such a variable to the generic address space wherever it is used.
fn make_generic(device: &Module, old: Value) {
    let (name, is_shared) = (old.name(), old.address_space() == SHARED_SPACE);
    old.set_name("");
    let new = if is_shared && old.is_declaration() {
        device.variable(DYNAMIC_SHARED).unwrap_or_else(|| device.add_variable(DYNAMIC_SHARED, old.content_type()))
    } else {
        device.add_variable(&if is_shared { format!("{SHARED_PREFIX}{name}") } else { name }, old.content_type())
    };
    new.set_alignment(new.alignment().max(old.alignment()));
    for cast in old.users().into_iter().filter(|user| user.is_constant() && user.ty() == Type::ptr()) {
        cast.replace_uses(new);
    }
    if is_shared {
        new.set_initializer(Some(new.content_type().zero()));
        new.set_linkage(Linkage::Internal);
    } else {
        new.set_initializer(old.initializer());
        new.set_linkage(old.linkage());
        new.set_read_only(old.is_read_only());
    }
    old.erase();
}

/// An inline function or a table may differ from the host's of the same name.
fn privatize_copy(symbol: Value) {
    symbol.clear_placement();
    if !matches!(symbol.linkage(), Linkage::External | Linkage::Private | Linkage::Appending) {
        symbol.set_linkage(Linkage::Internal);
    }
}

fn adapt(function: Value, host: &Module, gpu: Option<&str>) {
    let name = function.name();
    function.remove_attributes(AttributePlace::Function, &["target-cpu", "target-features"]);
    // Any other declaration is of the C or C++ library, or a marker.
    let is_own = name.starts_with("_Z") && !["_Znw", "_Zna", "_Zd"].iter().any(|operator| name.starts_with(operator));
    if function.is_declaration() {
        if is_own && !name.contains("__enzyme_") {
            function.set_name(&format!("{name}{SUFFIX}"));
        } else if !name.starts_with(MARKER_PREFIX) || function.has_attribute("memory") {
            let holders = function.call_sites().into_iter().chain([function]);
            holders.for_each(|holder| holder.remove_attributes(AttributePlace::Function, &["convergent"]));
        }
        return;
    }
    function.reset_convention();
    function.set_attribute_text(DEVICE, gpu.unwrap_or_default());
    privatize_copy(function);
    if !name.ends_with(".registered") && (is_own || host.symbol(&name).is_some()) {
        function.set_name(&format!("{name}{SUFFIX}"));
    }
}

/// Makes the device's variable the only one. The host may write even one that is constant for kernels.
fn take_place_of(variable: Value, shadow: Value) {
    let name = shadow.name();
    variable.set_read_only(shadow.is_read_only() && variable.is_read_only());
    variable.set_alignment(variable.alignment().max(shadow.alignment()));
    shadow.replace_uses(variable);
    shadow.erase();
    variable.set_name(&name);
}
