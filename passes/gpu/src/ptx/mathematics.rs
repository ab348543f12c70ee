//! The C library's mathematics on a GPU, from libclc, LLVM's library for OpenCL.

use qopt_ir::llvm::{Error, Linkage, Module, Result, Target, Type, Value};
use qopt_ir::{Builder, Op, Symbols};

const LIBRARY: &str = "/usr/lib/clc/nvptx64--.bc";

/// What the GPU has no exact instruction for. Each comes with the parameters after its first, as C++ mangles them,
/// where `T` is the type of the first.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &[&str])] = &[
    ("", &[
        "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp10", "exp2",
        "expm1", "ilogb", "lgamma", "log", "log10", "log1p", "log2", "logb", "sin", "sinh", "tan", "tanh", "tgamma",
    ]),
    ("T", &["atan2", "fdim", "fmod", "hypot", "nextafter", "pow", "remainder"]),
    ("i", &["ldexp", "pown"]),
    ("Pi", &["frexp"]),
    ("PT", &["modf"]),
    ("TPi", &["remquo"]),
];

/// The back end's own remainder is not exact.
pub fn call_for_remainders(device: Op) {
    let mut symbols = Symbols::new(device);
    for op in device.walk().into_iter().filter(|op| op.is("arith.remf") && op.result(0).ty().is_float()) {
        let (b, ty) = (Builder::before(op), op.result(0).ty());
        let function = symbols.declare(if ty == b.f32() { "fmodf" } else { "fmod" }, &[ty, ty], Some(ty));
        op.replace_with(&b.call(function, &op.operands()).results());
    }
}

/// The instruction is CUDA's `rsqrtf`, which is within 2 units in the last place.
pub fn use_instructions(device: Op) {
    for op in device.walk().into_iter().filter(|op| op.is("math.rsqrt") && op.result(0).ty() == op.context().f32()) {
        op.replace_with(&super::kernel::intrinsic(
            &Builder::before(op),
            "rsqrt.approx.f",
            &op.operands(),
            &op.result_types(),
        ));
    }
}

/// libclc's name for a function of libm or one of LLVM's intrinsics.
fn counterpart(name: &str) -> Option<String> {
    let spellings = match name.strip_prefix("llvm.").and_then(|rest| rest.split_once('.')) {
        // This one returns a pair, and the back end expands it.
        Some(("frexp", _)) => vec![],
        Some((base, ty)) if ty.starts_with("f32") => vec![(base, "f")],
        Some((base, ty)) => ty.starts_with("f64").then_some((base, "d")).into_iter().collect(),
        None => std::iter::once((name, "d")).chain(name.strip_suffix('f').map(|base| (base, "f"))).collect(),
    };
    spellings.into_iter().find_map(|(base, letter)| {
        let base = match base {
            "powi" => "pown",
            "scalbn" => "ldexp",
            _ => base,
        };
        let (rest, _) = FUNCTIONS.iter().find(|(_, names)| names.contains(&base))?;
        Some(format!("_Z{}{base}{letter}{}", base.len(), rest.replace('T', letter)))
    })
}

pub fn link(module: &Module, target: &Target) -> Result<()> {
    let declared = module.functions().into_iter().filter(|function| function.is_declaration());
    let wanted: Vec<(Value, String)> =
        declared.filter_map(|function| Some((function, counterpart(&function.name())?))).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    for (function, name) in wanted {
        let returns_pair = function.name().starts_with("llvm.modf.");
        let direct = || module.declare_function(&name, function.content_type());
        function.replace_uses(if returns_pair {
            parts_as_pair(module, &name, function.content_type())
        } else {
            direct()
        });
        function.erase();
    }
    let path = std::env::var("QOPT_LIBCLC").unwrap_or_else(|_| LIBRARY.to_owned());
    let advice = "install libclc-22, or set QOPT_LIBCLC to a copy of that file";
    let bytes =
        std::fs::read(&path).map_err(|error| Error(format!("its mathematics needs {path} ({error}); {advice}")))?;
    let library = Module::parse(&bytes, &path)?;
    target.adopt(&library);
    // The linker then takes only what is called.
    for function in library.definitions().into_iter().filter(|function| !function.linkage().is_local()) {
        function.set_linkage(Linkage::LinkOnceOdr);
    }
    module.link(library)?;
    for function in module.definitions() {
        function.remove_attributes(qopt_ir::llvm::AttributePlace::Function, &["target-features", "frame-pointer"]);
    }
    Ok(())
}

/// LLVM's `modf` returns both parts of a number, and libclc's stores the whole one.
fn parts_as_pair(module: &Module, modf: &str, signature: Type) -> Value {
    let (function, float) = (module.add_function("parts", signature), signature.parameters()[0]);
    function.set_linkage(Linkage::Internal);
    let b = qopt_ir::llvm::Builder::at_end(function.append_block());
    let (modf, whole) =
        (module.declare_function(modf, Type::function(float, &[float, Type::ptr()], false)), b.alloca(float));
    let fraction = b.insert(signature.result().zero(), 0, b.call(modf, &[function.parameters()[0], whole]));
    b.ret(b.insert(fraction, 1, b.load(float, whole)));
    function
}

#[cfg(test)]
mod tests {
    use super::counterpart;

    #[test]
    fn libm_and_intrinsics_find_the_same_function() {
        for (name, expected) in
            [("erf", "_Z3erfd"), ("erff", "_Z3erff"), ("llvm.pow.f32", "_Z3powff"), ("modff", "_Z4modffPf")]
        {
            assert_eq!(counterpart(name).as_deref(), Some(expected));
        }
        assert_eq!(counterpart("llvm.sqrt.f64"), None);
    }
}
