//! Functions that only the threads of a GPU launch run. They are compiled as part of each launch that reaches them.

use qopt_ir::llvm::{Builder, Module, Value};

pub fn is_device_code(function: Value) -> bool {
    function.has_attribute(qopt_simt::names::DEVICE)
}

/// The host has no use for their code, but a table of virtual functions may hold their addresses.
pub fn keep_only_addresses(host: &Module) {
    for function in host.definitions().into_iter().filter(|&function| is_device_code(function)) {
        Builder::at_end(host.clear_body(function)).ret_zero();
    }
}
