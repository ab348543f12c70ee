//! The tuned path: passes that make the loops of derivatives fast.
//!
//! `qopt-prepare-loops` runs before `autodiff` and `qopt-tune-loops` after it. The second touches only functions with
//! the attribute `ad.derivative`, in which sums may be reordered, products fused and libm's vector forms called.

mod access;
mod batch;
mod boundaries;
mod bounds_checks;
mod budget;
mod buffers;
mod carry;
mod direction;
pub mod emit;
mod extent;
mod flags;
mod fuse;
mod guards;
mod jam;
pub mod math;
mod missed;
mod overlap;
mod pack;
mod prepare;
mod reciprocals;
mod recurrences;
mod reductions;
mod search;
mod span;
mod sums;
pub mod target;
mod threads;
mod traffic;
mod unswitch;
mod vectorize;
mod zeros;

use qopt_ad::attributes::{DERIVATIVE, MAPPING};
use qopt_ir::{Attr, Call, Function, Op, Options, Pass, Registry, Result, Symbols, erase_dead_ops};
use qopt_reversal::VECTORIZED;

/// The LLVM attribute of a function in which all loops that matter are tuned, so that it needs few of LLVM's passes.
pub const TUNED: &str = "qopt-tuned";

pub fn register(registry: &mut Registry) {
    let passes = [
        Pass::new("qopt-prepare-loops", "Make the loops of a function cheaper to reverse", |module, options| {
            prepare::prepare(module, options.flag("versions")?);
            Ok(())
        })
        .with_options(&[("versions", "Add a version for calls whose arrays do not overlap, and a test of that")]),
        Pass::new("mark-parallel-loops", "Mark the OpenMP loops whose iterations share no scratch", |module, _| {
            prepare::mark_parallel_loops(module);
            Ok(())
        }),
        Pass::new("batch-derivative-calls", "Inline small derivatives into the loops that call them", |module, _| {
            batch::batch_derivative_calls(module)
        }),
        Pass::new(
            "skip-zero-adjoints",
            "Move work on an adjoint into the branch in which it is not zero",
            |module, _| for_each_modest_derivative(module, zeros::skip_zero_adjoints),
        ),
        Pass::new("share-reciprocals", "Multiply tangents by a reciprocal instead of dividing them", |module, _| {
            for_each_derivative(module, reciprocals::share_reciprocals)
        }),
        Pass::new("merge-accesses", "Merge a derivative's accesses to one address", |module, _| {
            for_each_modest_derivative(module, traffic::merge_accesses)
        }),
        Pass::new("reshape-loops", "Split and fuse a derivative's loops, so that they vectorise well", |module, _| {
            for_each_derivative(module, flags::store_flags_as_bytes)?;
            for_each_modest_derivative(module, |function| {
                math::spell_out_calls(function);
                bounds_checks::check_ahead(function);
                unswitch::unswitch_guards(function);
                recurrences::split_recurrences(function);
                fuse::fuse_loops(function);
                direction::run_upwards(function);
                direction::end_together(function);
                boundaries::split_boundaries(function);
            })
        }),
        Pass::new("qopt-vectorize", "Run a derivative's iterations in the lanes of vectors", vectorize).with_options(
            &[
                ("always", "Transform every loop that can be, whatever it costs"),
                ("threads", "Also share outermost loops among threads"),
            ],
        ),
        Pass::new("hoist-accumulations", "Sum in a register what a loop accumulates into one address", |module, _| {
            for_each_modest_derivative(module, sums::hoist_accumulations)
        }),
        Pass::new("carry-elements", "Hand an element to a scalar loop's next iteration in a register", |module, _| {
            for_each_modest_derivative(module, carry::carry_elements)
        }),
        Pass::new(
            "test-coefficients",
            "Test a scalar stretch's coefficients once instead of each tangent",
            |module, _| for_each_modest_derivative(module, guards::test_coefficients),
        ),
        Pass::new("expand-math", "Give a derivative's elementary functions inline or vector forms", |module, _| {
            let mut symbols = Symbols::new(module);
            for_each_derivative(module, |function| math::expand(function, &mut symbols))
        }),
    ];
    passes.into_iter().for_each(|pass| registry.add_pass(pass));
    registry.add_pipeline(
        "qopt-tune-loops",
        "Vectorise and tune the loops of derivatives",
        "batch-derivative-calls,loop-invariant-code-motion,reshape-loops,merge-accesses,cse,share-reciprocals,\
         skip-zero-adjoints,qopt-canonicalize,loop-invariant-code-motion,qopt-vectorize{threads},cse,\
         loop-invariant-code-motion,\
         hoist-accumulations,carry-elements,test-coefficients,expand-math",
    );
}

fn vectorize(module: Op, options: &Options) -> Result<()> {
    let (always, uses_threads, mut symbols) = (options.flag("always")?, options.flag("threads")?, Symbols::new(module));
    // This copies callees, which must still be as `autodiff` left them.
    for_each_derivative(module, |function| {
        if uses_threads && !function.has_attr(VECTORIZED) {
            threads::share_promised_loops(function, always, &mut symbols);
        }
    })?;
    for_each_derivative(module, |function| {
        if function.has_attr(VECTORIZED) {
            return;
        }
        function.set_attr(VECTORIZED, module.context().unit_attr());
        let is_tuned = if budget::is_large(function) {
            vectorize::vectorize(&budget::choose_loops(function), always);
            true
        } else {
            if uses_threads {
                threads::share_loops(function, always, &mut symbols);
            }
            let covered = vectorize::vectorize(&vectorize::outermost_loops(*function), always);
            jam::jam_loops(function);
            covered > 0.9
        };
        // LLVM could not inline the callees of a function that it otherwise leaves alone.
        let has_body = |call| symbols.callee(call).is_some_and(|callee| callee.entry().is_some());
        let calls = function.find_all::<Call>();
        if is_tuned && calls.into_iter().all(|call| !has_body(call) || is_left_over(*call)) {
            let cx = function.context();
            let mut attributes = function.attr("passthrough").and_then(Attr::as_array).unwrap_or_default();
            attributes.push(cx.array_attr(&[cx.string_attr(TUNED), cx.string_attr("true")]));
            function.set_attr("passthrough", cx.array_attr(&attributes));
        }
        threads::forget_promises(function);
        threads::outline(function, &mut symbols);
        erase_dead_ops(*function);
    })
}

/// Vectorises the given loops, over the threads of a GPU kernel, or loops inside them where that is faster.
pub fn tune_kernel(function: Function, threads: &[qopt_ir::ForOp], symbols: &mut Symbols) {
    vectorize::vectorize(threads, false);
    erase_dead_ops(*function);
    math::expand_functions(function, symbols);
}

fn for_each_derivative(module: Op, run: impl FnMut(Function)) -> Result<()> {
    module.find_all::<Function>().into_iter().filter(|function| function.has_attr(DERIVATIVE)).for_each(run);
    Ok(())
}

fn for_each_modest_derivative(module: Op, run: fn(Function)) -> Result<()> {
    for_each_derivative(module, |function| Some(function).into_iter().filter(|&f| !budget::is_large(f)).for_each(run))
}

/// Whether a loop stands for blocks or threads of a launch, or lies in one. Its shape is not ours to change.
fn is_launch(op: Op) -> bool {
    std::iter::once(op).chain(op.ancestors()).chain(op.walk()).any(|op| op.has_attr(MAPPING))
}

fn is_left_over(op: Op) -> bool {
    op.parent().is_some_and(|around| around.has_attr(emit::SCAFFOLDING))
}
