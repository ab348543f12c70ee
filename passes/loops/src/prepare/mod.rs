//! Rewrites a function, before reverse-mode differentiation, into one whose loops are cheaper to reverse.
//!
//! The rewritten function computes the same results, but is slower to run on its own, so only the requests for a
//! derivative are pointed at it.

mod apart;
mod copies;
mod exits;
mod extremes;
mod invariants;
mod last_accesses;
mod offsets;
mod openmp;
mod private_memory;
pub mod privatize;
mod rust_vectors;
mod shared_sums;
mod stores;

pub use openmp::mark_parallel_loops;

use qopt_ad::attributes::PREPARED_SUFFIX;
use qopt_ad::{Activity, Mode, RequestOp};
use qopt_ir::{ForOp, Function, HashMap, Op, Symbols, erase_dead_ops};

pub fn prepare(module: Op, adds_versions: bool) {
    let mut symbols = Symbols::new(module);
    let requests = || module.find_all::<RequestOp>().into_iter().filter(|request| request.mode() == Mode::Reverse);
    requests().filter(|_| adds_versions).for_each(|request| _ = apart::add_version(request, &mut symbols));
    let mut prepared: HashMap<(&str, Vec<usize>), Option<Function>> = HashMap::default();
    for request in requests() {
        let name = request.callee();
        let asked = symbols.function(name).and_then(|function| request.request(function).ok());
        let activities = asked.into_iter().flat_map(|asked| asked.arguments).enumerate();
        let unneeded = activities.filter(|given| given.1 == Activity::DupNoNeed).map(|given| given.0).collect();
        let entry = prepared.entry((name, unneeded));
        if let Some(function) = *entry.or_insert_with_key(|(_, unneeded)| prepared_copy(name, unneeded, &mut symbols)) {
            request.set_attr("callee", module.context().symbol_attr(function.symbol()));
        }
    }
}

/// `None` if there is nothing to improve.
fn prepared_copy(name: &str, unneeded: &[usize], symbols: &mut Symbols) -> Option<Function> {
    let original = symbols
        .function(name)
        .filter(|&function| !function.find_all::<ForOp>().is_empty() && !crate::budget::is_large(function))?;
    let copy = symbols.clone_function(original, &format!("{name}{PREPARED_SUFFIX}"));
    let changed = rust_vectors::allocate_plainly(copy, symbols)
        | offsets::choose_offsets(copy)
        | invariants::hoist_loads(copy)
        | stores::sink_stores(copy)
        | exits::count_ahead(copy)
        | extremes::split_searches(copy)
        | privatize::privatize_scratch(copy, symbols)
        | copies::copy_by_elements(copy);
    erase_dead_ops(*copy);
    let changed = changed | last_accesses::mark_final_reads(copy) | last_accesses::mark_unneeded_stores(copy, unneeded);
    if !changed {
        copy.erase();
    }
    changed.then_some(copy)
}
