//! GPU launches, from the front end's markers to code for a CPU or a GPU.
//!
//! ```text
//! markers ──recognize-gpu-launch──> simt.launch ──────────────────────────────gpu-to-ptx──> PTX
//!                                        │                          ^ wrap-gpu-launch
//!                                        └──gpu-to-loops──> marked loops ──> autodiff, StableHLO, gpu-to-cpu
//! ```
//!
//! As loops, split at its barriers, a launch is ordinary code, so nothing after that step knows of threads.

mod atomics;
mod bind;
mod cpu;
mod derivatives;
mod emit;
mod host;
mod loops;
mod ptx;
mod races;
mod recognize;
mod staging;
mod takes;
mod variation;
mod warps;
mod wrap;

pub use ptx::PTX_VARIABLE;

use qopt_ir::{Pass, Registry};

pub fn register(registry: &mut Registry) {
    qopt_simt::register(registry);
    derivatives::register_rules(registry);
    let passes = [
        Pass::new("recognize-gpu-launch", "Turn each launch and its kernel into a simt.launch", |module, _| {
            recognize::recognize(module)
        }),
        Pass::new("check-gpu-races", "Refuse a launch in which two threads provably race", |module, _| {
            races::check(module)
        }),
        Pass::new("prepare-gpu-derivatives", "Make launches and kernels ready for autodiff", |module, _| {
            derivatives::prepare(module)
        }),
        Pass::new("gpu-to-loops", "Turn launches into plain loops, split at their barriers", |module, _| {
            loops::convert_all(module)
        }),
        Pass::new("gpu-to-cpu", "Run blocks on threads, and a block's threads in the lanes of vectors", |module, _| {
            cpu::lower(module)
        }),
        Pass::new("wrap-gpu-launch", "Turn loops over blocks and threads back into launches", |module, options| {
            wrap::wrap_all(module, options.flag("parallel")?)
        })
        .with_options(&[("parallel", "Also take the loops of plain code that are provably parallel")]),
        Pass::new("gpu-to-ptx", "Compile launches to PTX, and start them through the driver", |module, options| {
            ptx::lower(module, options.get("arch")?)
        })
        .with_options(&[("arch", "The GPU, such as sm_80, if the module does not name one")]),
    ];
    passes.into_iter().for_each(|pass| registry.add_pass(pass));
}
