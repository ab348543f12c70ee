//! Turns the variables that register custom derivatives and inactive code into attributes.

use crate::arguments::symbol_of;
use crate::names::{self, Registration};
use qopt_ad::attributes::{AUGMENT_RULE, FORWARD_RULE, INACTIVE, LIKE, REVERSE_RULE};
use qopt_ir::{Attr, Op, Result, Symbols, Value};

pub fn lower(symbols: &Symbols) -> Result<()> {
    for op in symbols.module().body().ops() {
        if op.llvm_attribute(names::INACTIVE).is_some() {
            op.set_attr(INACTIVE, op.context().unit_attr());
        }
        if let Some(kind) = op.symbol_name().filter(|_| op.is("llvm.mlir.global")).and_then(names::registration) {
            register(op, kind, symbols)?;
            op.erase();
        }
    }
    Ok(())
}

/// The addresses in an initial value, in the order of their places.
fn addresses(value: Value, list: &mut Vec<(Vec<i64>, &'static str)>, place: Vec<i64>) {
    if let Some(insert) = value.defined_by("llvm.insertvalue") {
        addresses(insert.operand(0), list, place.clone());
        addresses(
            insert.operand(1),
            list,
            [place, insert.attr("position").and_then(Attr::as_ints).unwrap_or_default()].concat(),
        );
    } else {
        list.extend(symbol_of(value).map(|symbol| (place, symbol)));
    }
}

fn register(global: Op, kind: Registration, symbols: &Symbols) -> Result<()> {
    let (context, mut list) = (global.context(), Vec::new());
    global.region(0).entry().inspect(|block| addresses(block.terminator().operand(0), &mut list, Vec::new()));
    list.sort();
    let parts: Vec<Op> = list.into_iter().filter_map(|(_, name)| symbols.get(name)).collect();
    let are_functions = parts.iter().all(|part| part.is("llvm.func"));
    let name = |rule: Op| context.symbol_attr(rule.symbol_name().unwrap_or_default());
    match (kind, &parts[..]) {
        (Registration::Gradient, &[function, augment, reverse]) if are_functions => {
            function.set_attr(AUGMENT_RULE, name(augment));
            function.set_attr(REVERSE_RULE, name(reverse));
        }
        (Registration::Derivative, &[function, rule]) if are_functions => function.set_attr(FORWARD_RULE, name(rule)),
        (Registration::Inactive, &[subject, ..]) => subject.set_attr(INACTIVE, context.unit_attr()),
        (Registration::Like, &[function, text, ..]) if let Some(text) = text.attr("value").and_then(Attr::as_str) => {
            function.set_attr(LIKE, context.string_attr(text.trim_start_matches(names::LIKE).trim_end_matches('\0')));
        }
        _ => {
            let expected = match kind {
                Registration::Gradient => "three functions: the original, its forward sweep and its backward sweep",
                Registration::Derivative => "two functions: the original and its derivative",
                Registration::Inactive => "the address of a function or variable",
                Registration::Like => "a function and the name of a libm function",
            };
            let message = format!("`{}` must hold {expected}", global.symbol_name().unwrap_or_default());
            // Line tables do not place variables.
            return Err(parts.first().unwrap_or(&global).error(message));
        }
    }
    Ok(())
}
