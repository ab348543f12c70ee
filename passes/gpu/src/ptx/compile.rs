//! From the device's module to PTX, through LLVM's NVPTX back end.

use super::mathematics;
use qopt_ir::llvm::{self, Builder, FileKind, Linkage, Module, Target, Type, Value};
use qopt_ir::{Diagnostic, Op, Result};

/// What the driver gives every kernel.
const PROVIDED: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

pub fn to_ptx(device: Op, architecture: &str) -> Result<String> {
    mathematics::call_for_remainders(device);
    mathematics::use_instructions(device);
    device.run_pipeline("lower-tape,qopt-lower")?;
    let lines = first_calls(device);
    device.run_pipeline("strip-debuginfo")?;
    let module = Module::from_mlir(device)?;
    let failure = |error: llvm::Error| device.error(format!("cannot compile for the GPU: {error}"));
    let target =
        Target::gpu(architecture).map_err(|error| failure(error).help("name one such as `sm_80` or `sm_90`"))?;
    target.adopt(&module);
    module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration())
        .for_each(|function| adapt(&module, function));
    target.run_passes(&module, "function(scalarizer),globaldce").map_err(failure)?;
    mathematics::link(&module, &target).map_err(failure)?;
    // This pipeline would also turn loops into calls of the C library.
    module.definitions().into_iter().for_each(|function| function.add_attribute("no-builtins"));
    target.run_passes(&module, "default<O3>").map_err(failure)?;
    let is_missing = |function: &Value| {
        function.is_declaration() && !function.is_intrinsic() && !PROVIDED.contains(&&*function.name())
    };
    if let Some(name) = module.functions().into_iter().find(is_missing).map(Value::name) {
        let location = lines.iter().find(|call| call.0 == name).map_or(device.location(), |call| call.1);
        return Err(Diagnostic::error(location, format!("a kernel cannot call `{}` on a GPU", llvm::demangle(&name))));
    }
    Ok(String::from_utf8_lossy(&target.compile(&module, FileKind::Assembly).map_err(failure)?).into_owned())
}

fn first_calls(device: Op) -> Vec<(&'static str, qopt_ir::Location)> {
    device.find_all::<qopt_ir::Call>().into_iter().filter_map(|call| Some((call.callee()?, call.location()))).collect()
}

/// Gives a declared function the device's counterpart.
fn adapt(module: &Module, function: Value) {
    let define = || {
        function.set_linkage(Linkage::Internal);
        Builder::at_end(function.append_block())
    };
    match &*function.name() {
        // The back end packs variadic arguments as this function takes them.
        "printf" => function.set_name("vprintf"),
        "__assert_fail" => {
            let arguments = [function.parameters(), vec![Type::int(64).constant(1)]].concat();
            let types: Vec<Type> = arguments.iter().map(|argument| argument.ty()).collect();
            let b = define();
            b.call(module.declare_function("__assertfail", Type::function(Type::void(), &types, false)), &arguments);
            b.unreachable();
        }
        _ if function.is_intrinsic() => {}
        // Only its address is used, to tell it from other functions.
        _ if function.call_sites().is_empty() && !function.users().is_empty() => {
            let token = module.add_variable("token", Type::int(8));
            token.set_initializer(Some(Type::int(8).zero()));
            token.set_linkage(Linkage::Internal);
            function.replace_uses(token);
        }
        name if function.has_attribute("noreturn") || name == "qopt.stop" => {
            let b = define();
            b.call(module.declare_function("llvm.trap", Type::function(Type::void(), &[], false)), &[]);
            b.unreachable();
        }
        _ => {}
    }
}
