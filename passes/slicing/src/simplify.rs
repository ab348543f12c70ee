//! The LLVM passes that run before import: those of `-O2` that make code plainer, and none that make it harder to raise.
//!
//! Left out are vectorisation, partial unrolling and peeling, PRE (it turns a stencil's loads into carried values),
//! `indvars` (its subscripts lose `nsw`), loop idioms (a `memcpy` has no float type),
//! the merging of branches' common code (it makes selects of pointers),
//! and whatever changes a function's signature.

use crate::families::Family;
use crate::flatten::flatten;
use crate::long_blocks::{exempt_long_blocks, lift_exemptions};
use crate::products::keeping_products;
use qopt_ir::llvm::{Module, Opcode, Result, Target, Type, Value};
use qopt_markers::names::{INACTIVE, openmp};

const COMBINE: &str = "instcombine<no-verify-fixpoint>";
pub(crate) const COROUTINES: &str = "coro-early,cgscc(coro-split),coro-cleanup";
const SCALARIZE: &str = "scalarizer<load-store>,instsimplify,dce";
const TIDY: &str = "simplifycfg<switch-range-to-icmp>";

fn light() -> String {
    format!("sroa<modify-cfg>,early-cse,{TIDY},{COMBINE},{TIDY}")
}

fn thorough(module: &Module) -> String {
    // It could merge a thread's private copy of an array with the shared original.
    let copies = if module.function(openmp::END_REGION).is_some() { "" } else { "memcpyopt," };
    [
        &format!("sroa<modify-cfg>,early-cse<memssa>,jump-threading,correlated-propagation,{TIDY},{COMBINE},constraint-elimination"),
        "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>,simple-loop-unswitch<no-nontrivial;trivial>)",
        &format!("{TIDY},{COMBINE},loop(loop-deletion),loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound;full-unroll-max=9>"),
        &format!("sroa<modify-cfg>,gvn<no-pre;no-load-pre>,sccp,{COMBINE},correlated-propagation,adce,{copies}dse"),
        &format!("sroa<modify-cfg>,loop-mssa(licm<allowspeculation>),{TIDY},{COMBINE},{TIDY}"),
    ]
    .join(",")
}

fn inline_small(passes: &str) -> String {
    format!(
        "inferattrs,function(lower-expect,lower-constant-intrinsics),cgscc(devirt<4>(inline,function({passes}),function-attrs)),globaldce"
    )
}

pub(crate) fn inline(slice: &Module, target: &Target) -> Result<()> {
    exempt_long_blocks(slice, target)?;
    target.run_passes(slice, &inline_small(&light()))?;
    if flatten(slice) {
        exempt_long_blocks(slice, target)?;
        target.run_passes(slice, &format!("globaldce,function({})", light()))?;
    }
    Ok(())
}

pub(crate) fn finish(slice: &Module, target: &Target) -> Result<()> {
    keeping_products(slice, || {
        target.run_passes(slice, &format!("cgscc(function({}),function-attrs)", thorough(slice)))
    })?;
    lift_exemptions(slice);
    if !Family::Derivative.calls(slice).is_empty() {
        // Derivatives are taken of scalars, and vectorised afresh.
        for function in slice.definitions().into_iter().filter(|&function| !is_float_kernel(function)) {
            target.run_function_passes(function, SCALARIZE)?;
            if join_casts(function) {
                target.run_function_passes(function, SCALARIZE)?;
            }
        }
    }
    // No backward sweep follows a call that never returns.
    slice
        .functions()
        .into_iter()
        .filter(|function| function.has_attribute("noreturn") && !function.is_intrinsic())
        .for_each(|function| function.add_attribute(INACTIVE));
    Ok(())
}

/// LLVM takes half of a vector as one wide integer, which the scalariser does not look through. Says whether it did.
fn join_casts(function: Value) -> bool {
    let is_vector = |value: Value| value.ty().vector_element().is_some();
    let is_detour = |cast: &Value| {
        let is_from_vector =
            |word: Value| word.is_a(Opcode::Bitcast) && word.ty().is_integer() && is_vector(word.operand(0));
        cast.is_a(Opcode::Bitcast) && is_vector(*cast) && is_from_vector(cast.operand(0))
    };
    let casts: Vec<Value> = function.instructions().into_iter().filter(is_detour).collect();
    casts.iter().for_each(|cast| cast.set_operand(0, cast.operand(0).operand(0)));
    !casts.is_empty()
}

/// Whether a function is hand-vectorised at such length that scalars would make it several times slower to compile,
/// and has no vectors of integers or pointers, which have no derivative rules.
fn is_float_kernel(function: Value) -> bool {
    let elements: Vec<_> = function.instructions().iter().filter_map(|value| value.ty().vector_element()).collect();
    let is_supported = |&element: &Type| element == Type::int(1) || !(element.is_integer() || element.is_pointer());
    elements.len() > 200 && elements.iter().all(is_supported)
}

/// Simplifies a whole program for import, with only the inlining that its source allows.
pub fn simplify_whole(module: &Module, target: &Target) -> Result<()> {
    target.run_passes(module, &inline_small(&light()))?;
    keeping_products(module, || target.run_passes(module, &format!("function({})", thorough(module))))
}
