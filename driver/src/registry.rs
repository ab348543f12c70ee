//! The built-in dialects, passes and rules.

use qopt_ir::Registry;

pub fn registry() -> Registry {
    let mut registry = Registry::new();
    qopt_catalyst::register(&mut registry);
    qopt_autodiff::register(&mut registry);
    qopt_circuit::register(&mut registry);
    qopt_gpu::register(&mut registry);
    qopt_loops::register(&mut registry);
    qopt_lowering::register(&mut registry);
    qopt_markers::register(&mut registry);
    qopt_quantum::register(&mut registry);
    qopt_raising::register(&mut registry);
    qopt_tensor::register(&mut registry);
    registry
}
