//! Decides what the slice holds, and copies it.

use crate::addresses::SUFFIX;
use crate::dispatch::{DISPATCH_FAILURES, Targets};
use crate::families::{Family, function_operands};
use crate::registrations::{Registrations, is_registration};
use qopt_ir::HashSet;
use qopt_ir::llvm::{AttributePlace, Linkage, Module, Opcode, Value, demangle};
use qopt_markers::names;

/// C++ library code for text and errors, by the start of its mangled name. No derivative flows through it.
const CPP_TEXT: &[&str] = &[
    "_ZNSo",
    "_ZStls",
    "_ZSt4endl",
    "_ZSt5flush",
    "_ZSt16__ostream_insert",
    "_ZNSt9basic_ios",
    "_ZNKSt9basic_ios",
    "_ZNSt8ios_base",
    "_ZNKSt5ctypeIcE",
    "_ZNSt7__cxx1112basic_stringIc",
    "_ZNKSt7__cxx1112basic_stringIc",
    "_ZNSt7__cxx119to_string",
    "_ZStplIc",
    "_ZNSt7__cxx1119basic_ostringstream",
    "_ZNKSt7__cxx1119basic_ostringstream",
    "_ZNSt7__cxx1118basic_stringstream",
    "_ZNKSt7__cxx1118basic_stringstream",
    "_ZNSt9exception",
    "_ZNSt13runtime_error",
    "_ZNKSt13runtime_error",
    "_ZNSt11logic_error",
    "_ZNKSt11logic_error",
    "_ZNSt12domain_error",
    "_ZNSt16invalid_argument",
    "_ZNSt12length_error",
    "_ZNSt12out_of_range",
    "_ZNSt11range_error",
    "_ZNSt14overflow_error",
    "_ZNSt15underflow_error",
    "__clang_call_terminate",
];

/// The same for Rust, by the start of the path.
const RUST_TEXT: &[&str] = &[
    "core::fmt::",
    "alloc::fmt::",
    "std::io::stdio::",
    "std::panicking::catch_unwind::cleanup",
    "std::time::",
    "std::env::",
    "std::sys::sync::mutex::",
    "std::sys::sync::rwlock::",
    "std::sys::thread_local::destructors::",
];

/// The same for the functions that `std` has only in compiled form, by any part of the path.
const RUST_COMPILED_TEXT: &[&str] = &[
    "alloc::string::",
    "core::str::",
    "core::error::",
    "core::num::",
    "core::unicode::",
    "core::slice::memchr::",
    "std::io::",
    "std::fs::",
    "::random",
];

/// Whether the slice calls the host's own copy of `function`, and takes it to be inactive.
pub fn stays_in_host(function: Value) -> bool {
    let name = function.name();
    if function.has_attribute(names::INACTIVE) || CPP_TEXT.iter().any(|prefix| name.starts_with(prefix)) {
        return true;
    }
    let is_rust = name.starts_with("_R")
        || (name.starts_with("_ZN") && name.rfind("17h").is_some_and(|hash| name.len() >= hash + 20));
    is_rust && {
        let path = demangle(&name);
        let is_text = RUST_TEXT.iter().any(|prefix| path.trim_start_matches('<').starts_with(prefix));
        // A Rust function that never returns can only panic or exit.
        let takes_floats = function.content_type().parameters().into_iter().any(crate::messages::may_be_float);
        let is_generic = ["alloc::vec::", "alloc::raw_vec::", "core::ptr::"].iter().any(|part| path.contains(part));
        is_text
            || function.is_declaration()
                && !is_generic
                && !takes_floats
                && RUST_COMPILED_TEXT.iter().any(|part| path.contains(part))
            || function.has_attribute("noreturn")
            || name.contains("core..fmt..")
            || path.contains(" as core::fmt::")
    }
}

/// A module with the definitions of all that `roots` may call, of the constants they read and of their rules.
pub fn copy(host: &Module, roots: &[Value], registrations: &Registrations, targets: &Targets) -> Module {
    let (mut seen, mut copied) = (HashSet::default(), HashSet::default());
    let (mut opaque, mut ruled) = (Vec::new(), Vec::new());
    let mut pending = roots.to_vec();
    while let Some(constant) = pending.pop() {
        if !seen.insert(constant) {
            continue;
        }
        if !constant.is_symbol() {
            pending.extend(constant.operands().into_iter().filter(|part| part.is_constant()));
            continue;
        }
        if constant.name().is_empty() {
            constant.set_name("anonymous");
        }
        pending.extend(registrations.about(constant));
        if constant.is_function() && stays_in_host(constant) && !roots.contains(&constant) {
            opaque.push(constant.name());
        } else if constant.is_function() && !constant.is_declaration() {
            copied.insert(constant);
            crate::computed_goto::lower(constant);
            ruled.extend(registrations.about(constant).next().map(|_| constant.name()));
            for instruction in constant.instructions() {
                pending.extend(instruction.operands().into_iter().filter(|operand| operand.is_constant()));
                pending.extend(targets.of_call(host, instruction).into_iter().filter_map(|name| host.function(name)));
            }
        } else if (is_registration(constant) || is_known(constant))
            && let Some(contents) = constant.initializer()
        {
            copied.insert(constant);
            pending.push(contents);
        }
    }

    let slice = host.clone_definitions(|symbol| copied.contains(&symbol));
    slice.set_assembly("");
    slice.keep_only_line_tables();
    for symbol in slice.symbols() {
        if symbol.is_declaration()
            && symbol.users().is_empty()
            && !host.symbol(&symbol.name()).is_some_and(|original| seen.contains(&original))
        {
            symbol.erase();
        } else if !symbol.is_intrinsic() {
            detach(symbol);
        }
    }
    for call in Family::Derivative.calls(&slice) {
        let function = call.operand(function_operands(call)[0]);
        note_struct_parts(&slice, function);
        let parameters: Vec<_> = function.parameters().into_iter().map(Value::name).collect();
        function.set_attribute_text(qopt_ad::attributes::PARAMETER_NAMES, &parameters.join(","));
    }
    opaque.iter().filter_map(|name| slice.function(name)).for_each(|function| function.add_attribute(names::INACTIVE));
    // LLVM neither inlines a weak function nor draws conclusions from its body.
    ruled.iter().filter_map(|name| slice.function(name)).for_each(|function| function.set_linkage(Linkage::Weak));
    slice
}

/// Records which parameters are the second register of a struct. Only unoptimised code shows it: there such a
/// parameter is stored into the middle of a local.
fn note_struct_parts(slice: &Module, function: Value) {
    // clang gives every function this attribute. Other front ends store ordinary parameters in that way too.
    if !function.has_attribute("stack-protector-buffer-size") {
        return;
    }
    let is_second = |parameter: Value| match parameter.users()[..] {
        [store] if store.is_a(Opcode::Store) && store.operand(0) == parameter => {
            matches!(slice.split_offset(store.operand(1)), (local, 8) if local.is_a(Opcode::Alloca))
        }
        _ => false,
    };
    let parts = function.parameters().into_iter().enumerate().filter(|&(_, parameter)| is_second(parameter));
    let parts: Vec<_> = parts.map(|(index, _)| index.to_string()).collect();
    if !parts.is_empty() {
        function.set_attribute_text(names::STRUCT_PARTS, &parts.join(","));
    }
}

/// Whether a variable holds its initial value for good.
fn is_known(symbol: Value) -> bool {
    fn only_read(address: Value) -> bool {
        use Opcode::{GetElementPtr, Load};
        address.users().into_iter().all(|user| match user.opcode() {
            Some(Load) => !user.is_volatile(),
            Some(GetElementPtr) => only_read(user),
            None => !user.is_symbol() && user.ty().is_pointer() && only_read(user),
            _ => false,
        })
    }
    let replaceable = matches!(symbol.linkage(), Linkage::Weak | Linkage::LinkOnce);
    symbol.is_variable()
        && !replaceable
        && (symbol.is_read_only() || (symbol.linkage().is_local() && only_read(symbol)))
}

/// Frees a copied symbol from what the host's options said about it.
fn detach(symbol: Value) {
    symbol.clear_placement();
    if symbol.is_declaration() || is_registration(symbol) {
        return;
    }
    if symbol.is_variable() {
        symbol.set_read_only(true);
        symbol.set_linkage(Linkage::AvailableExternally);
        return;
    }
    symbol.set_linkage(Linkage::Internal);
    for holder in std::iter::once(symbol).chain(symbol.calls()) {
        let hindrances = ["optnone", "noinline", "minsize", "optsize", "min-legal-vector-width", "frame-pointer"];
        holder.remove_attributes(AttributePlace::Function, &hindrances);
    }
}

/// Whether no other file can supply anything to `slice`: it dispatches no indirect call, and all that it calls but
/// does not define is inactive, or part of the C or C++ library.
pub fn is_self_contained(slice: &Module) -> bool {
    let is_in_library =
        |name: &str| ["libm.so.6", "libstdc++.so.6"].iter().any(|library| qopt_ir::host_library_defines(library, name));
    slice
        .functions()
        .into_iter()
        .filter(|function| {
            function.is_declaration() && !function.users().is_empty() && !function.name().ends_with(SUFFIX)
        })
        .all(|function| {
            let name = function.name();
            let is_known =
                function.is_intrinsic() || function.has_attribute(names::INACTIVE) || Family::of(function).is_some();
            !DISPATCH_FAILURES.contains(&&*name) && (is_known || is_in_library(name.trim_end_matches(".nothrow")))
        })
}
