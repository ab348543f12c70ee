//! The passes between a front end and LLVM, in order.

use crate::entry::{public_functions, rename};
use qopt_ir::{Failure, Op, Result, Symbols};
use qopt_lowering::names_in;

pub struct Stage {
    /// The dialects or ops of which the module must hold one for the stage to run, or an attribute that it must have.
    /// Empty means always.
    /// `@text` stands for any symbol whose name contains the text. A module with the attribute `name` skips
    /// a stage that lists `!name`.
    pub when: &'static [&'static str],
    pub passes: &'static str,
}

/// Stands for any op or argument of a tensor type.
const TENSORS: &[&str] = &["tensor"];

/// After these the module holds only what `qopt-lower` takes.
#[rustfmt::skip]
pub const STAGES: &[Stage] = &[
    Stage { when: &["quantum", "gradient", "catalyst"], passes: "convert-catalyst,legalize-tensors,qopt-canonicalize,cse,quantum-weigh" },
    Stage { when: &["@__enzyme_"], passes: "lower-markers" },
    Stage { when: &["@__qopt_circuit_"], passes: "import-cudaq" },
    Stage { when: &["@__qopt_gpu_"], passes: "recognize-gpu-launch" },
    Stage { when: &["ad", "circuit", "!qopt.light"], passes: "qopt-structure" },
    Stage { when: &["@qopt.omp."], passes: "mark-parallel-loops,qopt-canonicalize,loop-invariant-code-motion,cse" },
    Stage { when: &["circuit"], passes: "qopt-quantum" },
    Stage { when: &["simt"], passes: "check-gpu-races,prepare-gpu-derivatives" },
    Stage { when: TENSORS, passes: "legalize-tensors" },
    Stage { when: &["ad.reverse", "!qopt.light"], passes: "qopt-prepare-loops{versions}" },
    Stage { when: &["ad"], passes: "autodiff,symbol-dce,qopt-canonicalize,cse" },
    Stage { when: TENSORS, passes: "lower-tensors" },
    Stage { when: &[qopt_simt::ARCHITECTURE], passes: "wrap-gpu-launch,gpu-to-ptx" },
    Stage { when: &["simt"], passes: "gpu-to-cpu" },
    Stage { when: &["ad", "!qopt.light"], passes: "qopt-tune-loops" },
    Stage { when: &["circuit"], passes: "lower-circuit" },
    Stage { when: &["ad", "llvm.alloca"], passes: "lower-tape,split-long-blocks" },
];

/// Runs [`STAGES`]. With `QOPT_PRINT_STAGES` set, prints the module to standard error before the first and after each.
pub fn transform(module: Op) -> Result<()> {
    run(module, STAGES)
}

/// Resolves derivative requests, and leaves StableHLO.
pub fn export_stablehlo(module: Op) -> Result<()> {
    if names_in(module).contains("ad") {
        run(module, &STAGES[..STAGES.iter().take_while(|stage| stage.passes != "lower-tensors").count()])?;
    }
    // XLA looks for `main`.
    if let ([only], None) = (&public_functions(module)[..], Symbols::new(module).get("main")) {
        rename(*only, "main");
    }
    module.run_pipeline("symbol-dce,export-stablehlo")
}

/// Resolves adjoints and controls, and leaves a circuit.
pub fn export_circuit(module: Op) -> Result<()> {
    run(module, &STAGES[..STAGES.iter().take_while(|stage| stage.passes != "lower-circuit").count()])
}

fn run(module: Op, stages: &[Stage]) -> Result<()> {
    let print = |heading: &str| {
        if std::env::var_os("QOPT_PRINT_STAGES").is_some() {
            eprintln!("// ----- {heading}\n{module}");
        }
    };
    print("input");
    let mut present = names_in(module);
    for stage in stages {
        let has_symbol =
            |text: &str| module.body().ops().into_iter().filter_map(Op::symbol_name).any(|name| name.contains(text));
        let holds =
            |name: &&str| name.strip_prefix('@').map_or(present.contains(name) || module.has_attr(name), has_symbol);
        let forbids = |name: &&str| name.strip_prefix('!').is_some_and(|name| module.has_attr(name));
        if (stage.when.is_empty() || stage.when.iter().any(holds)) && !stage.when.iter().any(forbids) {
            crate::compiler::timed(stage.passes, || run_passes(module, stage.passes))?;
            print(&format!("after {}", stage.passes));
            present = names_in(module);
        }
    }
    Ok(())
}

/// A failure that is not a refusal of the input is the compiler's own fault, and leaves a reproducer.
pub(crate) fn run_passes(module: Op, passes: &str) -> Result<()> {
    let before = module.to_bytecode();
    Failure::take();
    module.run_pipeline(passes).inspect_err(|_| {
        if let Some(failure) = Failure::take().filter(|failure| !failure.is_refusal) {
            crate::reproducer::report(&failure, module.context(), &before, "input");
        }
    })
}
