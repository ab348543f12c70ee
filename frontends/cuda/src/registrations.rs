//! What clang's host code would tell NVIDIA's runtime: which of its symbols stand for which of the device's.

use qopt_ir::llvm::{Builder, Module, Value};

/// Each is the host's symbol and the device's name for it.
pub struct Registrations {
    pub kernels: Vec<(Value, String)>,
    pub variables: Vec<(Value, String)>,
}

impl Registrations {
    /// Also stops `host` from registering anything.
    pub fn take_from(host: &Module) -> Self {
        let registered = |registrar: &str| {
            let calls = host.function(registrar).map(Value::call_sites).unwrap_or_default();
            let pair = |call: Value| Some((call.operand(1), call.operand(2).initializer()?.as_text()?));
            calls.into_iter().filter_map(pair).collect()
        };
        let found = Self { kernels: registered("__cudaRegisterFunction"), variables: registered("__cudaRegisterVar") };
        if let Some(constructor) = host.function("__cuda_module_ctor") {
            Builder::at_end(host.clear_body(constructor)).ret_zero();
        }
        found
    }
}
