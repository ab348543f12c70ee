//! Raising: every loop as structured, counted and affine as it provably is.
//!
//! `qopt-structure` gives the core form that all transformations work on, and `qopt-raise` goes on to affine form.

mod affine;
mod control_flow;
mod counting;
mod filler;
mod scalars;
mod transform;
mod variables;

use qopt_ir::{Pass, Registry};

pub fn register(registry: &mut Registry) {
    qopt_raise::register(registry);
    let passes = [
        Pass::new("raise-scalars", "Turn LLVM's arithmetic and libm calls into arith and math ops", scalars::run),
        Pass::new("lift-control-flow", "Turn any branch graph into scf.if and scf.while", control_flow::run),
        Pass::new("promote-variables", "Turn the stack variables of structured code into values", variables::run),
        Pass::new("while-to-for", "Turn each scf.while whose count is proved into scf.for", counting::run),
        Pass::new("raise-to-affine", "Turn counted loops and their accesses into affine ops", affine::run),
        Pass::new("lower-raised", "Turn affine ops and views back into scf and pointers", |op, _| affine::lower(op)),
        Pass::new("qopt-tile", "Tile the loop nests that provably allow it", transform::tile)
            .with_options(&[("size", "The iterations of each loop in a tile (default 32)")]),
        Pass::new("qopt-interchange", "Move innermost the loop that walks memory in order", transform::interchange),
        Pass::new("qopt-fuse", "Fuse neighbouring loops over one range", transform::fuse),
        Pass::new("qopt-parallelize", "Turn independent outermost loops into affine.parallel", transform::parallelize),
    ];
    passes.into_iter().for_each(|pass| registry.add_pass(pass));
    // MLIR 22's `WhileMoveIfDown` leaves a use of a value outside its region if the branch only passes the value on.
    registry.add_pipeline(
        "qopt-canonicalize",
        "Upstream's canonicalize, without its faulty rewrite of scf.while",
        r#"canonicalize{disable-patterns="(anonymous namespace)::WhileMoveIfDown"}"#,
    );
    registry.add_pipeline(
        "qopt-structure",
        "Raise to arith, math and scf",
        "lower-raised,raise-scalars,lift-control-flow,promote-variables,cse,loop-invariant-code-motion,while-to-for,\
         qopt-canonicalize,loop-invariant-code-motion,cse",
    );
    registry.add_pipeline(
        "qopt-raise",
        "Raise every function as far as it provably goes",
        "sroa,qopt-structure,raise-to-affine,cse",
    );
}
