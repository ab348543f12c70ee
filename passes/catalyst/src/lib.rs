//! `convert-catalyst`: turns what Catalyst's `qjit` prints into our dialects.
//!
//! Nested modules are merged into the outer one, qubit values become the handles of the `circuit` dialect, and
//! derivatives become requests of the `ad` dialect. The classical code stays as it is. A device, callback or transform
//! that qopt cannot honour is an error that names it.

mod derivatives;
mod gates;
mod matrices;
mod modules;
mod readouts;
mod tensors;
mod wires;

use qopt_circuit::ExecutionBuilder;
use qopt_ir::{Attr, Builder, Function, HashSet, Op, Options, Pass, Registry, Result, Symbols};

/// Unit attribute on the module, while it is converted, if it asks for derivatives and none is of another.
const DIFFERENTIATED: &str = "catalyst.differentiated";

pub fn register(registry: &mut Registry) {
    qopt_ad::register(registry);
    qopt_catalyst_dialects::register(registry);
    qopt_circuit::register(registry);
    qopt_stablehlo::register(registry);
    registry.add_pass(Pass::new("convert-catalyst", "Turns Catalyst's dialects into ours.", run));
}

fn run(module: Op, _: &Options) -> Result<()> {
    refuse_callbacks(module)?;
    modules::flatten(module)?;
    let symbols = Symbols::new(module);
    for op in module.walk() {
        match op.dialect() {
            "gradient" => derivatives::convert(op, callee(&symbols, op)?)?,
            "catalyst" => convert_host_op(&symbols, op)?,
            _ => {}
        }
    }
    let requests = module.walk().into_iter().filter(|op| op.dialect() == "ad");
    if requests.map(Op::enclosing::<Function>).collect::<HashSet<_>>().len() == 1 {
        module.set_attr(DIFFERENTIATED, module.context().unit_attr());
    }
    wires::convert(module).map(|()| module.remove_attr(DIFFERENTIATED))
}

fn callee(symbols: &Symbols, op: Op) -> Result<Function> {
    let name = op.attr("callee").and_then(Attr::as_symbol).unwrap_or_default();
    symbols.function(name).ok_or_else(|| op.error(format!("there is no function `{name}`")))
}

fn refuse_callbacks(module: Op) -> Result<()> {
    for op in module.walk() {
        let name = || op.attr("callee").and_then(|name| name.as_symbol().or(name.as_str())).unwrap_or_default();
        match op.name() {
            "catalyst.callback_call" => {
                return Err(op.error(format!("the callback `{}` needs Python, which qopt does not run", name())));
            }
            "catalyst.custom_call" => return Err(op.error(format!("the library call `{}` is not supported", name()))),
            "catalyst.print" => return Err(op.error("`catalyst.print` is not supported").help("return the value")),
            "catalyst.callback" | "gradient.custom_grad" => op.erase(),
            _ => {}
        }
    }
    Ok(())
}

fn convert_host_op(symbols: &Symbols, op: Op) -> Result<()> {
    let b = Builder::before(op);
    if op.is("catalyst.assert") {
        let message = op.attr("error").and_then(Attr::as_str).unwrap_or("an assertion failed");
        b.if_then(b.not(op.operand(0)), |b| _ = b.fail(message));
        op.erase();
    } else {
        let call = b.call(callee(symbols, op)?, &op.operands());
        op.require(call.result_types() == op.result_types(), "does not give what its function returns")?;
        op.replace_with(&call.results());
    }
    Ok(())
}
