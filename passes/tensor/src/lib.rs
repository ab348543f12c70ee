//! Tensor programs, from StableHLO to fused loops and back.
//!
//! ```text
//! StableHLO ──legalize-tensors──> core form ──autodiff──> core form ──lower-tensors─────> loops and runtime calls
//!                                                                   └─export-stablehlo──> StableHLO
//! ```

mod export;
mod legalize;
mod lower;
mod raise;
mod rules;
mod simplify;
mod tensor;

pub use legalize::original_type;
pub use tensor::ONCE;

use qopt_ir::{Pass, Registry};

pub fn register(registry: &mut Registry) {
    qopt_stablehlo::register(registry);
    rules::register(registry);
    let passes = [
        Pass::new("legalize-tensors", "Bring StableHLO into the core form", |module, _| legalize::legalize(module)),
        Pass::new("simplify-tensors", "Legalise, and add partial adjoints in place", |module, _| {
            legalize::legalize(module).map(|()| simplify::simplify(module))
        }),
        Pass::new("lower-tensors", "Fuse tensor ops into vector loops over buffers", |module, _| lower::lower(module)),
        Pass::new("export-stablehlo", "Turn the core form back into StableHLO", |module, _| export::export(module)),
        Pass::new("raise-to-stablehlo", "Turn a function of loops over memory into tensor ops", raise::raise)
            .with_options(raise::OPTIONS),
    ];
    passes.into_iter().for_each(|pass| registry.add_pass(pass));
}
