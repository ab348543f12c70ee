//! `lower-markers`: from Enzyme's source-level interface to the `ad` dialect.
//!
//! Calls of `__enzyme_autodiff` and its relatives become `ad.reverse` and its relatives. The variables that register
//! custom derivatives and inactive code become attributes of what they register. A marker whose arguments do not fit
//! its function is an error at the call.

mod abi;
mod arguments;
pub mod names;
mod registrations;

use arguments::Arguments;
use names::Marker;
use qopt_ad::attributes::KEEPS_TAPE;
use qopt_ad::{Activity, Mode};
use qopt_ir::{Builder, Call, Op, Pass, Registry, Result, Symbols, Value};

pub fn register(registry: &mut Registry) {
    registry.add_pass(Pass::new("lower-markers", "Turn Enzyme's markers into ad ops", |module, _| lower(module)));
}

fn lower(module: Op) -> Result<()> {
    module.context().load_dialect("ad");
    let symbols = Symbols::new(module);
    registrations::lower(&symbols)?;
    for call in module.find_all::<Call>() {
        let declared = symbols.callee(call).filter(|callee| callee.entry().is_none());
        if let Some(marker) = declared.and_then(|callee| names::marker(callee.symbol())) {
            let operands = call.operands();
            lower_call(call, marker, &symbols)?;
            operands.into_iter().for_each(erase_if_dead);
        }
    }
    Ok(())
}

/// Leaves no address of a function or keyword behind to make it look as if it escaped.
fn erase_if_dead(value: Value) {
    let is_name = |op: &Op| ["llvm.mlir.addressof", "llvm.ptrtoint"].contains(&op.name());
    if let Some(op) = value.defining_op().filter(|op| !op.is_erased() && is_name(op) && !op.is_used()) {
        let operands = op.operands();
        op.erase();
        operands.into_iter().for_each(erase_if_dead);
    }
}

fn lower_call(call: Call, marker: Marker, symbols: &Symbols) -> Result<()> {
    let b = Builder::before(*call);
    let mode = match marker {
        Marker::Derivative(mode) => mode,
        // A tape is one pointer, whatever it records.
        Marker::TapeSize => return abi::deliver(&b, call, marker, &[b.int(b.i64(), 8)], true),
        Marker::ForwardSplit => {
            return Err(call.error("`__enzyme_fwdsplit` is not supported; `__enzyme_fwddiff` gives the same tangents"));
        }
    };
    let Arguments { request, mut operands, tape_buffer, result_buffers, keeps_tape } =
        Arguments::read(&b, call, marker, mode, symbols)?;
    let (outputs, is_backward) = (request.function.signature().1, matches!(mode, Mode::Reverse | Mode::Finish));
    if let (Mode::Finish, Some(buffer)) = (mode, tape_buffer) {
        operands.push(b.load(b.ptr(), buffer));
    }
    let op = request.build(&b, &operands);
    if keeps_tape && mode == Mode::Finish {
        op.set_attr(KEEPS_TAPE, b.unit_attr());
    }
    let mut results = op.results();
    if mode == Mode::Augment {
        // The op gives the tape last, and the marker first.
        let tape = results.pop().expect("ad.augment gives a tape");
        match tape_buffer {
            Some(buffer) => drop(b.store(tape, buffer)),
            None => results.insert(0, tape),
        }
    }
    results.extend(result_buffers.iter().map(|&(ty, buffer)| b.load(ty, buffer)));
    let asks_for_nothing = is_backward && !request.primal && !request.arguments.contains(&Activity::Active);
    abi::deliver(
        &b,
        call,
        marker,
        &results,
        asks_for_nothing || mode == Mode::Augment || outputs.is_empty() && results.is_empty(),
    )
}
