//! `qopt-lower`: from upstream's mid-level dialects to the LLVM dialect.
//!
//! Takes `affine`, `scf`, `cf`, `linalg` on buffers, `vector`, `memref`, `complex`, `math`, `arith`, `index`, `func`,
//! `omp` and `ub`, in functions of either dialect. Leaves only what translates to LLVM IR, or names the first op
//! that does not. A step is skipped when the module has nothing of its dialects.

mod libm;
mod long_blocks;
mod switches;

use qopt_ir::{HashSet, Op, Pass, Registry, Result};

pub fn register(registry: &mut Registry) {
    registry.add_pass(Pass::new("qopt-lower", "Lower to the LLVM dialect", |module, _| lower(module)));
    registry.add_pass(Pass::new(
        "split-long-blocks",
        "Cut very long straight-line code into functions",
        |module, _| {
            long_blocks::split(module);
            Ok(())
        },
    ));
    registry.add_pass(Pass::new("math-to-libm", "Call libm for the math ops that LLVM lacks", |module, _| {
        libm::lower(module)
    }));
}

/// Passes, in order, each with the dialects or ops that call for it.
const STEPS: &[(&[&str], &str)] = &[
    (&["raise"], "lower-raised"),
    (&["linalg"], "convert-linalg-to-loops"),
    (&["vector.multi_reduction"], "func.func(lower-vector-multi-reduction)"),
    (&["vector.transfer_read", "vector.transfer_write"], "convert-vector-to-scf"),
    (&["memref.realloc"], "expand-realloc"),
    (&["memref"], "expand-strided-metadata"),
    (&["affine"], "lower-affine"),
    (&["complex"], "convert-complex-to-standard"),
    (&["math.ipowi"], "convert-math-to-funcs"),
    (&["math"], "math-to-libm"),
    (&["arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"], "arith-expand"),
    (&["vector"], "convert-vector-to-llvm"),
    (&["scf"], "convert-scf-to-cf{allow-pattern-rollback=false}"),
    (&["omp"], "convert-openmp-to-llvm"),
];

const TRANSLATABLE: [&str; 3] = ["llvm", "omp", "builtin.module"];

fn lower(module: Op) -> Result<()> {
    // Line numbers are stripped after this, and LLVM crashes on a loop hint that has lost its own.
    for op in module.walk().into_iter().filter(|op| op.is_terminator()) {
        if op.attr("loop_annotation").is_some_and(|hints| hints.to_string().contains("startLoc")) {
            op.remove_attr("loop_annotation");
        }
    }
    let mut present = names_in(module);
    for (triggers, passes) in STEPS {
        if triggers.iter().any(|trigger| present.contains(trigger)) {
            module.run_pipeline(passes)?;
            present = names_in(module);
        }
    }
    module.run_pipeline("convert-to-llvm{allow-pattern-rollback=false},reconcile-unrealized-casts")?;
    switches::rebuild(module);
    let is_left = |op: &Op| !TRANSLATABLE.contains(&op.dialect()) && !TRANSLATABLE.contains(&op.name());
    // A cast is only the symptom of another op that stayed.
    match module.walk().into_iter().filter(is_left).min_by_key(|op| op.dialect() == "builtin") {
        Some(op) => Err(op.error(format!("cannot compile `{}`: it has no lowering to LLVM", op.name()))),
        None => Ok(()),
    }
}

/// The names of the ops in `module`, and of their dialects. A value of a tensor type counts as the `tensor` dialect.
pub fn names_in(module: Op) -> HashSet<&'static str> {
    let all = module.walk();
    let mut values = all
        .iter()
        .flat_map(|op| op.results().into_iter().chain(op.blocks().into_iter().flat_map(|block| block.arguments())));
    let tensors = values.any(|value| value.ty().is_tensor()).then_some("tensor");
    let ops: HashSet<_> = all.iter().map(|op| op.name()).chain(tensors).collect();
    ops.into_iter().flat_map(|name| [name, name.split('.').next().unwrap_or(name)]).collect()
}
