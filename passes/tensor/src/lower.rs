//! Turns tensors in the core form into vector loops over buffers, and calls of the runtime.
//!
//! Each block goes through four steps. [`plan`] decides which values are stored and which stored values share a loop
//! nest. [`expression`] turns all that lies between them into one expression for an element. [`kernel`] emits a
//! nest's loops. [`block`] hands out buffers: each has one owner, is updated in place when its old value is dead, and
//! is released after its last use. A tensor with one element is an SSA scalar throughout.
//!
//! A function takes a pointer to dense row-major elements for each tensor, and after all its parameters one more for
//! each tensor that it returns. An `i1` takes a byte. Results must not overlap arguments.
//!
//! Sums are formed in an order that depends on the shapes and the vector width, never on the number of threads.

mod block;
mod clusters;
mod control;
mod expression;
mod index;
mod kernel;
mod lanes;
mod launch;
mod library;
mod nest;
mod plan;
mod products;

use qopt_ir::{Builder, Function, Op, Result, Symbols, Type, Value};
use qopt_stablehlo::elementwise::Class;

pub(crate) fn lower(module: Op) -> Result<()> {
    if !crate::legalize::uses_tensors(module) {
        return Ok(());
    }
    module.run_pipeline("simplify-tensors,loop-invariant-code-motion,cse")?;
    if products::prepare(module) {
        module.run_pipeline("loop-invariant-code-motion,cse")?;
    }
    module.context().load_dialect("vector");
    for scope in module.walk().into_iter().filter(|op| op.is("builtin.module")) {
        let mut shared = block::Shared::new(Symbols::new(scope));
        for function in scope.body().ops().into_iter().filter_map(Op::cast::<Function>) {
            let (inputs, results) = function.signature();
            if inputs.iter().chain(&results).any(|ty| ty.is_tensor()) || crate::legalize::uses_tensors(*function) {
                check_types(function)?;
                sink_views(*function);
                control::lower_function(&mut shared, function)?;
            }
        }
    }
    Ok(())
}

fn check_types(function: Function) -> Result<()> {
    let (inputs, results) = function.signature();
    let supported = |ty: &Type| !ty.is_tensor() || (Class::of(*ty).is_some() && !ty.element().is_index());
    if let Some(ty) =
        inputs.iter().chain(&results).find(|ty| !supported(ty) || (ty.is_tensor() && count(**ty).is_none()))
    {
        return Err(function
            .error(format!("`{}` cannot take or return a {ty}", function.symbol()))
            .help("tensors need static shapes, and booleans, integers, floats or complex numbers as elements"));
    }
    match function
        .walk()
        .into_iter()
        .find_map(|op| Some((op, op.result_types().into_iter().find(|ty| !supported(ty))?)))
    {
        Some((op, ty)) => Err(op.error(format!("`{}` yields a {ty}, whose elements are not supported", op.name()))),
        None => Ok(()),
    }
}

/// Repeats in each region the outer values that cost nothing to compute, which would otherwise have to be stored.
fn sink_views(function: Op) {
    let free = [
        "tensor.empty",
        "array.stack",
        "arith.constant",
        "stablehlo.broadcast_in_dim",
        "stablehlo.iota",
        "stablehlo.reshape",
        "array.view",
    ];
    let mut users = function.walk();
    while let Some(user) = users.pop() {
        for (index, operand) in user.operands().into_iter().enumerate() {
            // A buffer that starts out blank or uniform is cheaper to make again than to copy.
            let is_blank = |op: &Op| {
                op.operand_count() == 0 && plan::role(user) != plan::Role::Fusible && operand.uses().len() > 1
            };
            let is_outer = |op: &Op| {
                operand.ty().is_tensor() && free.contains(&op.name()) && (op.block() != user.block() || is_blank(op))
            };
            if let Some(op) = operand.defining_op().filter(is_outer) {
                let copy = Builder::before(user).clone_with(op, &op.operands());
                user.set_operand(index, copy.result(0));
                users.push(copy);
            }
        }
    }
    qopt_ir::erase_dead_ops(function);
}

/// The number of elements; `None` for a stack whose height is known only at run time.
fn count(ty: Type) -> Option<i64> {
    ty.shape().into_iter().map(|extent| (extent >= 0).then_some(extent)).product()
}

fn size(value: Value) -> i64 {
    count(value.ty()).unwrap_or(i64::MAX / 4)
}

/// Whether a tensor lives on the call stack, where LLVM can turn it into registers, and crosses regions by value.
fn is_small(ty: Type) -> bool {
    count(ty).is_some_and(|count| (1..=16).contains(&count))
}

/// The type in which a value crosses into or out of a region.
fn carried_type(ty: Type) -> Type {
    match count(ty) {
        _ if !ty.is_tensor() => ty,
        Some(1) => ty.element(),
        Some(count) if is_small(ty) => stored_type(ty).vector(&[count]),
        _ => ty.context().ptr(),
    }
}

/// How an element lies in memory.
fn stored_type(ty: Type) -> Type {
    if ty.element().width() == Some(1) { ty.context().i8() } else { ty.element() }
}

fn element_bytes(ty: Type) -> i64 {
    stored_type(ty).size().unwrap_or(1)
}

/// The value whose buffer holds this one's elements.
fn base(value: Value) -> Value {
    value.defined_by("stablehlo.reshape").map_or(value, |op| base(op.operand(0)))
}
