//! The declared-only functions that qopt gives a meaning to.

use qopt_ir::llvm::{Module, Value};
use qopt_markers::names;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Asks for a derivative. Only the call itself goes into the slice, with what it differentiates.
    Derivative,
    /// A quantum operation. The whole function that holds it goes into the slice.
    Circuit,
    /// Launches a GPU kernel. Only the call itself goes into the slice, with the kernel.
    Launch,
}

const CIRCUIT_PREFIX: &str = "__qopt_circuit_";

impl Family {
    pub fn of(function: Value) -> Option<Self> {
        let name = (function.is_function() && function.is_declaration()).then(|| function.name())?;
        let derivative = names::marker(&name).map(|_| Self::Derivative);
        let launch = (name == qopt_simt::names::LAUNCH).then_some(Self::Launch);
        derivative.or(launch).or(name.starts_with(CIRCUIT_PREFIX).then_some(Self::Circuit))
    }

    /// The calls of this family's markers.
    pub fn calls(self, module: &Module) -> Vec<Value> {
        module
            .functions()
            .into_iter()
            .filter(|&function| Self::of(function) == Some(self))
            .flat_map(Value::call_sites)
            .collect()
    }
}

pub fn has_markers(module: &Module) -> bool {
    [Family::Derivative, Family::Circuit, Family::Launch].iter().any(|family| !family.calls(module).is_empty())
}

/// The arguments of a call that name a function for the marker to transform, and not just an address.
pub fn function_operands(call: Value) -> Vec<usize> {
    let after_result = usize::from(call.has_attribute_at(qopt_ir::llvm::AttributePlace::Parameter(0), "sret"));
    match Family::of(call.callee()) {
        Some(Family::Derivative | Family::Launch) => vec![after_result],
        Some(Family::Circuit) => match &call.callee().name()[CIRCUIT_PREFIX.len()..] {
            "adjoint" | "control" => vec![0],
            "conjugate" => vec![0, 2],
            _ => vec![],
        },
        None => vec![],
    }
}

/// Whether `user` needs the code of its operand `index` and not its address.
pub fn uses_code(user: Value, index: usize) -> bool {
    user.is_call() && (index == user.operands().len() - 1 || function_operands(user).contains(&index))
}

/// Gives each circuit marker that passes functions to its function a copy in which they are constants.
/// The arguments for a function are the last ones before the next function, or before the end.
pub fn bind_function_arguments(module: &Module) -> bool {
    let mut changed = false;
    for call in Family::Circuit.calls(module) {
        let (arguments, positions) = (call.arguments(), function_operands(call));
        for (nth, &position) in positions.iter().enumerate() {
            let function = arguments[position];
            if !function.is_function() || function.is_declaration() {
                continue;
            }
            let given = &arguments[position + 1..positions.get(nth + 1).copied().unwrap_or(arguments.len())];
            let pairs = |function: Value| function.parameters().into_iter().rev().zip(given.iter().rev());
            let is_bindable =
                |(parameter, value): &(Value, &Value)| value.is_function() && !parameter.users().is_empty();
            if pairs(function).any(|pair| is_bindable(&pair)) {
                let copy = function.clone_function();
                pairs(copy).filter(is_bindable).for_each(|(parameter, &value)| parameter.replace_uses(value));
                call.set_operand(position, copy);
                changed = true;
            }
        }
    }
    changed
}
