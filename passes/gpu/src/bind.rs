//! Ties the code that a launch's threads call to that launch.
//!
//! A function that asks for coordinates, waits for other threads, uses shared memory or updates adjoints is inlined.
//! Coordinates then become the launch's own values, and each shared variable a `simt.shared`.

use crate::emit::{Build, addressed_symbol};
use crate::recognize::size_of;
use qopt_ir::{Attr, Builder, Call, Function, HashMap, Op, Result, Symbols, Value};
use qopt_reversal::{CallGraph, inline_body};
use qopt_simt::names::{DYNAMIC_SHARED, SHARED_PREFIX};
use qopt_simt::{ARCHITECTURE, Coordinate, DYNAMIC, Launch, ZEROED};

/// String on a `simt.shared`: the variable that it stands for.
const VARIABLE: &str = "simt.variable";

pub fn bind(launch: Launch, symbols: &Symbols) -> Result<()> {
    inline_calls(launch, symbols)?;
    for op in launch.threads().walk() {
        Coordinate::of(op).inspect(|coordinate| op.replace_with(&[coordinate.value_in(launch)]));
        // These promises were made for one thread.
        ["alias_scopes", "noalias_scopes"].into_iter().for_each(|name| op.remove_attr(name));
    }
    let inner = launch.walk().into_iter().flat_map(Op::results);
    for address in launch.captures().into_iter().chain(inner).collect::<Vec<_>>() {
        if let Some(name) = address.defining_op().and_then(shared_variable) {
            let memory = memory_of(name, address, launch, symbols)?;
            address.replace_uses_if(memory, |using| launch.contains(using.user));
        }
    }
    Ok(())
}

/// The name of the shared variable, or of the shadow of one, whose address an op gives.
fn shared_variable(op: Op) -> Option<&'static str> {
    addressed_symbol(op).filter(|name| name.contains(SHARED_PREFIX))
}

fn is_shadow(name: &str) -> bool {
    !name.starts_with(SHARED_PREFIX)
}

fn memory_of(name: &str, address: Value, launch: Launch, symbols: &Symbols) -> Result<Value> {
    let b = Builder::before(*launch);
    let is_dynamic = name.contains(DYNAMIC_SHARED);
    if is_dynamic && is_shadow(name) {
        let message = "cannot differentiate a device function that declares `extern __shared__` memory itself";
        return Err(launch
            .error(message)
            .help("pass that memory to it as `enzyme_dup`, with another part as its shadow"));
    }
    let stands_for_it = |op: &Op| {
        if is_dynamic { op.has_attr(DYNAMIC) } else { op.attr(VARIABLE).and_then(Attr::as_str) == Some(name) }
    };
    if let Some(known) = launch.shared_memory().into_iter().find(stands_for_it) {
        return Ok(known.result(0));
    }
    let bytes = size_of(symbols.get(name).and_then(|variable| variable.attr("global_type"))).filter(|_| !is_dynamic);
    let lost = || qopt_ir::Diagnostic::error(address.location(), "the size of this shared memory is not known here");
    let shared = launch.add_shared(b.long(bytes.ok_or_else(lost)?));
    shared.set_attr(VARIABLE, b.string_attr(name));
    if name.starts_with(crate::warps::EXCHANGE) {
        shared.set_attr(ZEROED, b.unit_attr());
    }
    Ok(shared.result(0))
}

fn needs_launch(op: Op) -> bool {
    op.dialect() == "simt" || shared_variable(op).is_some()
}

fn inline_calls(launch: Launch, symbols: &Symbols) -> Result<()> {
    let (mut graph, mut verdicts) = (CallGraph::default(), HashMap::default());
    let mut pending = launch.find_all::<Call>();
    while let Some(call) = pending.pop() {
        let Some(callee) = symbols.callee(call).filter(|callee| callee.blocks().len() == 1) else { continue };
        if let std::collections::hash_map::Entry::Vacant(verdict) = verdicts.entry(callee) {
            verdict.insert(must_be_inlined(callee, &mut graph, symbols)?);
        }
        if verdicts[&callee] {
            let (b, last_before) = (Builder::before(*call), call.previous());
            let results = inline_body(&b, callee, &call.arguments());
            let first = last_before.map_or(call.block().first(), Op::next);
            let copies = std::iter::successors(first, |op| op.next()).take_while(|&op| op != *call);
            let copies: Vec<Op> = copies.flat_map(Op::walk).collect();
            pending.extend(copies.iter().filter_map(|op| op.cast::<Call>()));
            // A function that never returns has no results to give.
            let or_poison = |(index, ty)| results.get(index).copied().unwrap_or_else(|| b.poison(ty));
            call.replace_with(&call.result_types().into_iter().enumerate().map(or_poison).collect::<Vec<_>>());
            if reached_ops(callee, &mut graph, symbols).any(|op| op.dialect() == "simt" && !op.is("simt.coordinate")) {
                copies.into_iter().for_each(fence_clearing_of_shadow);
            }
        }
    }
    Ok(())
}

/// The functions that the body of `scope` calls, and those that they call.
pub fn called_by(scope: Op, symbols: &Symbols) -> Vec<Function> {
    let mut graph = CallGraph::default();
    let called = CallGraph::called_in(scope.body(), symbols).into_iter();
    called.flat_map(|function| graph.reachable(function, symbols).into_iter().chain([function])).collect()
}

fn reached_ops(function: Function, graph: &mut CallGraph, symbols: &Symbols) -> impl Iterator<Item = Op> + use<> {
    std::iter::once(function).chain(graph.reachable(function, symbols)).flat_map(|function| function.walk())
}

fn must_be_inlined(function: Function, graph: &mut CallGraph, symbols: &Symbols) -> Result<bool> {
    // On a GPU, a variable's address is a parameter of the kernel.
    let is_variable = |op: Op| {
        addressed_symbol(op).and_then(|name| symbols.get(name)).is_some_and(|op| !crate::ptx::is_copied_once(op))
    };
    let needs_host =
        |op: Op| symbols.module().has_attr(ARCHITECTURE) && (is_variable(op) || op.name().starts_with("ad.tape_"));
    let need = reached_ops(function, graph, symbols).find(|&op| needs_launch(op) || needs_host(op));
    let accumulations = reached_ops(function, graph, symbols).filter(|&op| crate::atomics::is_update(op));
    if !graph.is_recursive(function, symbols) {
        return Ok(need.is_some() || accumulations.count() > 0);
    }
    if let Some(op) = need {
        let message = "a recursive device function cannot use coordinates, shared variables, barriers or warp operations, \
                       nor on a GPU device variables or a tape";
        return Err(op.error(message).help("pass it the coordinates and addresses that it needs"));
    }
    accumulations.for_each(crate::atomics::make_atomic_unless_private);
    Ok(false)
}

/// Each thread's derivative starts by clearing the shadow of a shared variable, which no other may be using then.
fn fence_clearing_of_shadow(op: Op) {
    if op.is("llvm.intr.memset") && op.operand(0).defining_op().and_then(shared_variable).is_some_and(is_shadow) {
        [Builder::before(op), Builder::after(op)].iter().for_each(Builder::barrier);
    }
}
