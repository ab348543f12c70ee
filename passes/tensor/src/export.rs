//! Turns the core form back into StableHLO that XLA accepts: scalars become tensors of rank 0, `scf` becomes `while`
//! and `if`, and functions get back their unsigned and complex types. A module that is StableHLO already stays as it is.

mod control;
mod elementwise;
mod stacks;

use crate::legalize::{SOURCE_TYPE, defined_values, original_type};
use crate::tensor::Tensor;
use qopt_ir::{Attr, Builder, Call, Function, HashSet, Op, Result, Type, Value};
use qopt_stablehlo::elementwise::Class;
use qopt_stablehlo::{Fourier, Kind, enum_attr};

fn is_exported(op: Op) -> bool {
    matches!(op.dialect(), "stablehlo" | "chlo" | "sdy")
        || matches!(op.name(), "builtin.module" | "func.func" | "func.call" | "func.return")
}

pub(crate) fn export(module: Op) -> Result<()> {
    if module
        .walk()
        .into_iter()
        .all(|op| is_exported(op) && defined_values(op).iter().all(|value| value.ty().is_tensor()))
    {
        return Ok(());
    }
    module.run_pipeline("simplify-tensors,cse")?;
    stacks::bound(module)?;
    for op in module.walk() {
        for value in defined_values(op) {
            let unfit =
                || op.error(format!("cannot export `{}`: StableHLO has nothing like a {}", op.name(), value.ty()));
            value.set_type(
                as_tensor(value.ty())
                    .ok_or_else(|| unfit().help("`raise-to-stablehlo` turns loops over memory into tensor ops"))?,
            );
        }
    }
    for op in module.walk_post_order().into_iter().filter(|&op| !is_exported(op) && !op.is_terminator()) {
        let b = Builder::before(op);
        let results = match op.name() {
            "scf.for" | "scf.while" | "scf.if" => control::convert(op),
            "tensor.extract" | "tensor.from_elements" | "array.detach" => op.operands(),
            "array.cholesky" | "array.solve" => vec![triangular(&b, op)],
            "array.fourier" => vec![fourier(&b, op)],
            _ => vec![
                elementwise::convert(&b, op)
                    .ok_or_else(|| op.error(format!("cannot export `{}` as StableHLO", op.name())))?,
            ],
        };
        op.replace_with(&results);
    }
    let called: HashSet<&str> = module.find_all::<Call>().into_iter().filter_map(Call::callee).collect();
    for function in module.find_all::<Function>() {
        function.require(
            function.is("func.func") && function.blocks().len() == 1,
            "cannot be exported without a body of one block",
        )?;
        if !called.contains(function.symbol()) {
            restore_signature(function);
        }
        function.update_type();
        let kept = ["sym_name", "sym_visibility", "function_type"];
        function
            .attrs()
            .iter()
            .filter(|(name, _)| !kept.contains(name))
            .for_each(|(name, _)| function.remove_attr(name));
    }
    // What the tensor builder made above.
    for op in module.walk().into_iter().filter(|op| op.is("arith.constant")) {
        op.replace_with(elementwise::convert(&Builder::before(op), op).as_slice());
    }
    module
        .attrs()
        .iter()
        .filter(|(name, _)| name.starts_with("llvm.") || name.starts_with("dlti."))
        .for_each(|(name, _)| module.remove_attr(name));
    qopt_ir::erase_dead_ops(module);
    Ok(())
}

fn as_tensor(ty: Type) -> Option<Type> {
    let element = if ty.element().is_index() { ty.context().i64() } else { ty.element() };
    ((ty.is_tensor() || !ty.is_shaped()) && Class::of(element).is_some()).then(|| element.tensor(&ty.shape()))
}

/// Complex numbers from a last axis of 2, or unsigned integers from signless ones.
fn from_core(b: &Builder, value: Value, ty: Type) -> Value {
    let x = Tensor::new(b, value);
    if ty.element().is_complex() {
        x.at(-1, 0).with_imaginary(x.at(-1, 1)).value
    } else {
        elementwise::cast(b, value, ty.element())
    }
}

fn to_core(b: &Builder, value: Value, ty: Type) -> Value {
    let x = Tensor::new(b, value);
    if x.element().is_complex() {
        Tensor::stack(&x.halves(), -1).value
    } else {
        elementwise::cast(b, value, ty.element())
    }
}

fn restore_signature(function: Function) {
    if !function.has_attr(SOURCE_TYPE) {
        return;
    }
    let ((inputs, results), body) = (original_type(function), function.body());
    let (start, end) = (Builder::at_start(body), body.terminator());
    for (argument, ty) in
        body.arguments().into_iter().zip(inputs).filter(|(argument, ty)| ty.is_tensor() && argument.ty() != *ty)
    {
        let (uses, core) = (argument.uses(), argument.ty());
        argument.set_type(ty);
        let converted = to_core(&start, argument, core);
        uses.into_iter().for_each(|used| used.user.set_operand(used.index, converted));
    }
    let restored =
        end.operands().into_iter().zip(results).map(|(value, ty)| from_core(&Builder::before(end), value, ty));
    end.set_operands(&restored.collect::<Vec<_>>());
}

fn triangular(b: &Builder, op: Op) -> Value {
    let (x, flag) = (op.operand(0), |name, value| (name, b.bool_attr(value)));
    if op.is("array.solve") {
        let plain = ("transpose_a", enum_attr(**b, "transpose", "NO_TRANSPOSE"));
        let settings = [flag("left_side", true), flag("lower", true), flag("unit_diagonal", false), plain];
        return b.op("stablehlo.triangular_solve").operands(&[op.operand(1), x]).attrs(&settings).value(x.ty());
    }
    // StableHLO leaves the other triangle open.
    let upper = Tensor::new(b, b.op("stablehlo.cholesky").operands(&[x]).attrs(&[flag("lower", false)]).value(x.ty()));
    let [rows, columns] = [2, 1].map(|back| upper.iota(&upper.shape(), upper.rank() as i64 - back).value);
    b.value("stablehlo.select", &[elementwise::compare(b, "LE", rows, columns), upper.value, b.zero(x.ty())], x.ty())
}

fn fourier(b: &Builder, op: Op) -> Value {
    let (pairs, inverse) = (op.operand(0), op.has_attr("inverse"));
    let mut shape = pairs.ty().shape();
    shape.pop();
    let (length, rows) = (shape[shape.len() - 1], from_core(b, pairs, b.f64().complex().tensor(&shape)));
    let transform = if inverse { Fourier::Inverse } else { Fourier::Forward };
    let result =
        to_core(b, Kind::Fft { transform, lengths: vec![length] }.build(b, &[rows], None).result(0), pairs.ty());
    if inverse {
        b.apply("stablehlo.multiply", &[result, b.constant(Attr::float(result.ty(), length as f64))])
    } else {
        result
    }
}
