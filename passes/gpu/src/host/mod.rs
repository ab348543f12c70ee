//! The host's part of a derivative on a GPU.
//!
//! Autodiff takes all memory as one, so between its launches it leaves loads, stores and copies of device memory: the
//! transposes of `cudaMemcpy`, the clearing of shadows, and launches that must run in order. Whose an address is shows
//! only at run time. Three steps make that code right with plain device memory, and with no wait after a launch:
//!
//! - [`offload_copies`] runs a loop that only moves floats on the GPU, if one of its arrays is there.
//! - [`tape::place`] puts in device memory the parts of the tape that a kernel may reach.
//! - [`accesses::route`] sends all other accesses through the runtime, but for loops whose arrays are all the host's.

pub mod accesses;
pub mod tape;

use crate::loops::Level;
use qopt_analysis::{Object, underlying_object};
use qopt_ir::{Attr, Builder, Call, ForOp, Function, HashSet, Op, Symbols, Value};

/// Strings on a module: how the names start of the functions whose host code may touch device memory.
const PREFIXES: &str = "simt.host_functions";
/// A call that stands for a launch that became loops. Its effect keeps the runtime, which copies only the host's memory,
/// from checkpointing a loop around it.
const LAUNCHED: &str = "qopt_cuda_launched";
/// A loop of a fixed count up to this is not worth a launch.
const SHORT: i64 = 256;

/// Has the three steps treat each function whose name starts with one of these.
pub fn enlist(module: Op, prefixes: impl IntoIterator<Item = String>) {
    let known = module.attr(PREFIXES).and_then(Attr::as_array).unwrap_or_default();
    let all: Vec<Attr> =
        known.into_iter().chain(prefixes.into_iter().map(|p| module.context().string_attr(&p))).collect();
    module.set_attr(PREFIXES, module.context().array_attr(&all));
}

pub fn note_launch(b: &Builder, symbols: &mut Symbols) {
    b.call_runtime(symbols, LAUNCHED, &[], None);
}

fn enlisted(module: Op) -> Vec<Function> {
    let prefixes = module.attr(PREFIXES).and_then(Attr::as_array).unwrap_or_default();
    let is_listed =
        |function: &Function| prefixes.iter().filter_map(|p| p.as_str()).any(|p| function.symbol().starts_with(p));
    module.find_all::<Function>().into_iter().filter(|function| function.entry().is_some()).filter(is_listed).collect()
}

/// Whether a pointer is seen to lead into the stack, the heap, a variable or the host's tape.
fn is_hosts(pointer: Value) -> bool {
    match underlying_object(pointer) {
        Object::Allocation(memory) => memory.defining_op().and_then(Op::cast::<Call>).is_none_or(|call| {
            call.callee().is_some_and(|name| matches!(name, "malloc" | "calloc" | "_Znwm" | "_Znam"))
        }),
        Object::Global(_) => true,
        _ => false,
    }
}

/// Also waits for the GPU if it may be using what one of the pointers leads to.
fn is_any_on_device(b: &Builder, pointers: &[Value], symbols: &mut Symbols) -> Value {
    pointers.iter().fold(b.boolean(false), |so_far, &pointer| {
        b.ori(so_far, b.call_runtime(symbols, "qopt_cuda_is_on_device", &[pointer], Some(b.i1())).result(0))
    })
}

pub fn offload_copies(module: Op) {
    let symbols = &mut Symbols::new(module);
    let only_moves = |op: Op| match op.name() {
        "llvm.load" => matches!(op.result(0).ty().size(), Some(4 | 8)) && op.result(0).ty().is_float(),
        "llvm.store" | "ad.accumulate" | "scf.yield" => true,
        _ => op.is_pure() && op.region_count() == 0 && op.dialect() != "math",
    };
    let is_copy = |op: &ForOp| {
        op.upper().constant_int().is_none_or(|count| count > SHORT)
            && op.result_count() == 0
            && op.body().ops().into_iter().all(only_moves)
            && op.captures().into_iter().any(|value| value.ty().is_pointer() && !is_hosts(value))
            && std::iter::once(**op).chain(op.ancestors()).all(|op| Level::of(op).is_none() && op.dialect() != "simt")
    };
    let kernels = module.walk().into_iter().filter(|&op| op.is("simt.launch") || Level::of(op).is_some());
    let on_device: HashSet<Function> = kernels.flat_map(|op| crate::bind::called_by(op, symbols)).collect();
    let hosts = enlisted(module).into_iter().filter(|function| !on_device.contains(function));
    for op in hosts.flat_map(|function| function.find_all::<ForOp>()).filter(is_copy).collect::<Vec<_>>() {
        crate::wrap::offload(op, &mut |b, starts| is_any_on_device(b, starts, symbols));
    }
}
