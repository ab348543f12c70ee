//! The last step of legalisation: integers lose their sign, and complex tensors gain a last axis of 2.
//! Neither changes how a tensor lies in memory.

use super::defined_values;
use crate::tensor::Tensor;
use qopt_ir::{Attr, Builder, Function, Op, Type};

/// On a function whose signature changed: the one it had, for export and for C headers.
pub(crate) const SOURCE_TYPE: &str = "qopt.source_type";

/// The types of a function's parameters and results as its author wrote them.
pub fn original_type(function: Function) -> (Vec<Type>, Vec<Type>) {
    function.attr(SOURCE_TYPE).and_then(|ty| ty.as_type()?.signature()).unwrap_or_else(|| function.signature())
}

fn core_type(ty: Type) -> Type {
    let element = ty.element();
    match element.complex_part() {
        Some(part) if ty.is_tensor() => part.tensor(&[ty.shape(), vec![2]].concat()),
        _ if element.is_integer() && !ty.is_memref() => {
            ty.with_element(ty.context().int_type(element.width().unwrap_or(64)))
        }
        _ => ty,
    }
}

pub(super) fn retype(module: Op) {
    let ops = module.walk();
    ops.iter().copied().flat_map(defined_values).for_each(|value| value.set_type(core_type(value.ty())));
    for op in ops {
        let operands = || Tensor::all(&Builder::before(op), &op.operands());
        match op.name() {
            "stablehlo.complex" => op.replace_with(&[Tensor::stack(&operands(), -1).value]),
            "stablehlo.real" => op.replace_with(&[operands()[0].at(-1, 0).value]),
            "stablehlo.imag" => op.replace_with(&[operands()[0].at(-1, 1).value]),
            "arith.bitcast" if op.operand(0).ty() == op.result(0).ty() => op.replace_with(&op.operands()),
            "arith.constant" => retype_constant(op),
            "func.func" => retype_function(op.cast().expect("it is a function")),
            _ => {}
        }
    }
}

fn retype_constant(op: Op) {
    let (value, ty) = (op.attr("value").expect("it was verified"), op.result(0).ty());
    if value.ty() == ty {
        return;
    }
    let Some(bytes) = value.as_dense_bytes() else {
        return op.set_attr("value", Attr::int(ty, value.as_int().unwrap_or(0)));
    };
    // A complex splat is one pair, which has to be repeated.
    let repeated = || bytes.repeat(value.ty().shape().iter().product::<i64>() as usize);
    let dense = Attr::dense_from_bytes(ty, bytes).or_else(|| Attr::dense_from_bytes(ty, &repeated()));
    op.set_attr("value", dense.expect("the bytes are the same"));
}

fn retype_function(function: Function) {
    let (inputs, results) = function.signature();
    let [inputs, results] = [inputs, results].map(|types| types.into_iter().map(core_type).collect::<Vec<_>>());
    let ty = function.context().function_type(&inputs, &results);
    if ty != function.function_type() {
        function.set_attr(SOURCE_TYPE, Attr::of_type(function.function_type()));
        function.set_attr("function_type", Attr::of_type(ty));
    }
}
