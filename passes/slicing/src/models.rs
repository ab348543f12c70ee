//! Gives the slice bodies for library functions, in terms that later passes understand.

use qopt_ir::llvm::{Linkage, Module, Result, Target, Value, demangle};

pub const LIBRARY: &[u8] = include_bytes!("models.ll");

/// Defines, privately, each function of the IR `text` that `slice` only declares.
pub fn provide(slice: &Module, text: &[u8], target: &Target) -> Result<()> {
    let models = Module::parse(text, "models")?;
    target.adopt(&models);
    // A model may bring in another.
    let is_wanted = |name: &String| slice.function(name).is_none_or(Value::is_declaration);
    let wanted: Vec<_> = models.definitions().into_iter().map(Value::name).filter(is_wanted).collect();
    slice.link(models)?;
    wanted.iter().filter_map(|name| slice.function(name)).for_each(|function| function.set_linkage(Linkage::Internal));
    Ok(())
}

/// Calls the C library for the functions of Rust's `libm` crate that divide mantissas as long integers, which has no
/// slope. Their results are exact, so they are the same.
pub fn use_exact_remainders(slice: &Module) -> Result<()> {
    let declared = Module::parse(b"declare double @fmod(double, double) declare float @fmodf(float, float)", "models")?;
    for function in slice.definitions().into_iter().filter(|function| function.name().contains("4fmod")) {
        let path = demangle(&function.name());
        let is_same =
            |model: &Value| path.starts_with("libm::math::") && model.content_type() == function.content_type();
        if let Some(model) = declared.functions().into_iter().find(is_same) {
            let library = slice.declare_function(&model.name(), model.content_type());
            function.call_sites().into_iter().for_each(|call| call.use_convention_of(library));
            function.replace_uses(library);
        }
    }
    Ok(())
}
