//! Brings any tensor program into the core form, which derivatives, lowering and export work on.
//!
//! In the core form
//! - element-wise ops are `arith` and `math` ops on tensors, and integers are signless;
//! - control flow is `scf`, and a `while` that counts is an `scf.for`;
//! - functions of tensors alone are inlined;
//! - a complex tensor is two real ones, or across loops and calls one with a last axis of 2;
//! - a `reduce` has one input and a plain combiner; a `gather` or `scatter` has the axes of [`Places`]; only the order
//!   that a `sort` finds is used; `tensor.extract` and `from_elements` have rank 0;
//! - the other StableHLO ops are those that move elements, `dot_general` and `convolution`.
//!
//! Everything else is expanded into these, and gets its derivative from them. Running the pass again changes nothing.
//!
//! [`Places`]: crate::tensor::Places

mod bits;
mod calls;
mod control;
mod factorisations;
mod indexing;
mod lapack;
mod numerical;
mod random;
mod reductions;
mod spectra;
mod types;

pub(crate) use indexing::places_of;
pub(crate) use reductions::{combiner_of, indices_in};
pub(crate) use types::SOURCE_TYPE;
pub use types::original_type;

use crate::tensor::Tensor;
use qopt_ir::{Attr, Block, Builder, HashMap, Op, Result, Value, erase_dead_ops};
use qopt_stablehlo::elementwise::{Class, Elementwise};
use qopt_stablehlo::{Kind, enum_of, integers};

/// An op's results and the arguments of its blocks.
pub(crate) fn defined_values(op: Op) -> Vec<Value> {
    op.results().into_iter().chain(op.blocks().into_iter().flat_map(|block| block.arguments())).collect()
}

pub(crate) fn uses_tensors(root: Op) -> bool {
    root.walk().into_iter().flat_map(defined_values).any(|value| value.ty().is_tensor())
}

pub(crate) fn legalize(module: Op) -> Result<()> {
    if !uses_tensors(module) {
        return Ok(());
    }
    calls::inline(module)?;
    control::flatten_tuples(module)?;
    legalize_inside(module)?;
    erase_dead_ops(module);
    types::retype(module);
    erase_dead_ops(module);
    Ok(())
}

fn legalize_inside(parent: Op) -> Result<()> {
    for op in parent.blocks().into_iter().flat_map(Block::ops) {
        match op.name() {
            "stablehlo.while" | "stablehlo.case" | "stablehlo.if" => legalize_inside(control::to_scf(op))?,
            "sdy.mesh" => op.erase(),
            _ if matches!(op.dialect(), "stablehlo" | "chlo" | "sdy" | "tensor") => {
                if let Some(results) = translate(op)? {
                    op.replace_with(&results);
                }
            }
            _ => legalize_inside(op)?,
        }
    }
    Ok(())
}

/// `None` for an op that is in the core form.
fn translate(op: Op) -> Result<Option<Vec<Value>>> {
    let b = Builder::before(op);
    let operands = Tensor::all(&b, &op.operands());
    if op.dialect() == "tensor" {
        return indexing::upstream_op(op, &operands);
    }
    if op.is("stablehlo.convert") {
        op.require(!op.operand(0).ty().shape().contains(&qopt_ir::DYNAMIC), "needs static shapes")?;
    }
    if op.result_count() > 0 && op.result_types().iter().all(|ty| ty.shape().contains(&0) && Class::of(*ty).is_some()) {
        let place = Tensor::new(&b, op.result(0));
        return Ok(Some(op.result_types().into_iter().map(|ty| place.filled(ty, 0.0).value).collect()));
    }
    let results = match (pointwise(op, &b, &operands), Kind::of(op)) {
        (Some(result), _) => vec![result],
        (_, Some(kind)) if is_core(op, &kind) => return Ok(None),
        (_, Some(kind)) => structural(op, &kind, &operands)?,
        _ => numerical::expand(op, &b, &operands)?,
    };
    let types: Vec<_> = results.iter().map(|result| result.ty()).collect();
    op.require(types == op.result_types(), "has result types that its operands do not give")?;
    Ok(Some(crate::tensor::values(&results)))
}

fn is_core(op: Op, kind: &Kind) -> bool {
    let converted = || op.body().body_ops().iter().all(|inner| matches!(inner.dialect(), "arith" | "math" | "array"));
    let signless = || {
        op.operands()
            .iter()
            .all(|operand| !operand.ty().element().is_unsigned() && !operand.ty().element().is_complex())
    };
    match kind {
        Kind::Reduce { .. } => reductions::combiner_of(op).is_some(),
        Kind::Scatter { .. } => indexing::places_of(op, &Builder::before(op)).is_some() && converted() && signless(),
        Kind::Sort { axis } => {
            let (order, keys) = (op.result(op.result_count() - 1), &op.results()[..op.result_count() - 1]);
            let counts = Kind::Iota { axis: *axis };
            let positions = op.operand(keys.len()).defining_op().and_then(Kind::of) == Some(counts);
            let last = *axis + 1 == order.ty().shape().len() as i64 && order.ty().element() == op.context().i64();
            positions && last && keys.iter().all(|key| !key.is_used()) && converted() && signless()
        }
        _ => false,
    }
}

fn constant(b: &Builder, value: Attr) -> Tensor {
    let Some(part) = value.ty().element().complex_part() else { return Tensor::new(b, b.constant(value)) };
    let size = part.size().unwrap_or(1) as usize;
    let [real, imaginary] = [0, 1].map(|half| {
        let halves = value.as_dense_bytes().unwrap_or_default().chunks(size).skip(half).step_by(2);
        let dense =
            Attr::dense_from_bytes(value.ty().with_element(part), &halves.flatten().copied().collect::<Vec<_>>());
        Tensor::new(b, b.constant(dense.expect("there are as many halves as elements")))
    });
    real.with_imaginary(imaginary)
}

/// An op that needs no look at shapes, applied to operands of any one shape.
fn pointwise(op: Op, b: &Builder, operands: &[Tensor]) -> Option<Tensor> {
    let name = op.name().split_once('.')?.1;
    let element = op.results().first()?.ty().element();
    Some(match (name, operands) {
        ("constant", []) => constant(b, op.attr("value")?),
        ("select", &[test, yes, no]) => test.select(yes, no),
        ("clamp", &[low, x, high]) => x.max(low).min(high),
        ("convert", &[x]) => x.convert(element),
        ("bitcast_convert", &[x]) if element.width() == x.element().width() => bits::from_bits(x, element),
        ("reduce_precision", &[x]) => {
            bits::reduce_precision(x, op.attr("exponent_bits")?.as_int()?, op.attr("mantissa_bits")?.as_int()?)
        }
        ("compare", &[x, y]) => {
            let total = enum_of(op, "compare_type") == Some("TOTALORDER") && x.class() == Class::Float;
            let [x, y] = [x, y].map(|side| if total { side.total_order_key() } else { side });
            x.compare(enum_of(op, "comparison_direction")?, y)
        }
        (_, &[x]) => Elementwise::named(op.name()).map(|_| x.unary(name))?,
        (_, &[x, y]) => Elementwise::named(op.name()).map(|_| x.binary(name, y))?,
        _ => return None,
    })
}

/// A region of scalar ops, as a function of whole tensors.
#[derive(Clone, Copy)]
struct Combiner(Block);

impl Combiner {
    fn of(op: Op, region: usize) -> Result<Self> {
        let block = op.region(region).entry().expect("it was verified");
        for inner in block.body_ops() {
            let known = Elementwise::named(inner.name()).is_some()
                || matches!(inner.dialect(), "arith" | "math")
                || ["constant", "select", "clamp", "bitcast_convert", "reshape", "broadcast_in_dim", "detach"]
                    .contains(&inner.name().split_once('.').map_or("", |(_, name)| name));
            let values = [inner.operands(), inner.results()].concat();
            let scalar =
                values.iter().all(|value| value.ty().is_tensor() && value.ty().shape().iter().all(|&n| n == 1));
            if !known || !scalar || inner.result_count() != 1 {
                return Err(inner
                    .error(format!("`{}` is not supported in the region of `{}`", inner.name(), op.name()))
                    .help("such a region may hold element-wise ops on single elements"));
            }
        }
        Ok(Self(block))
    }

    fn apply(self, arguments: &[Tensor]) -> Vec<Tensor> {
        let (place, shape) = (arguments[0], arguments[0].shape());
        let mut known: HashMap<Value, Tensor> = self.0.arguments().into_iter().zip(arguments.iter().copied()).collect();
        let inputs = |known: &HashMap<Value, Tensor>, op: Op| -> Vec<Tensor> {
            let captured = |value| place.with(value).reshape(&[]).stretch(&shape);
            op.operands()
                .into_iter()
                .map(|value| known.get(&value).copied().unwrap_or_else(|| captured(value)))
                .collect()
        };
        for op in self.0.body_ops() {
            let operands = inputs(&known, op);
            let result = if operands.is_empty() {
                let value = constant(&place.b, op.attr("value").expect("only a constant has no operands")).value;
                place.with(value).reshape(&[]).stretch(&shape)
            } else if matches!(op.dialect(), "arith" | "math" | "array") {
                let copy = place.b.clone_with(op, &crate::tensor::values(&operands)).result(0);
                copy.set_type(copy.ty().element().tensor(&shape));
                place.with(copy)
            } else {
                pointwise(op, &place.b, &operands).unwrap_or(operands[0])
            };
            known.insert(op.result(0), result);
        }
        inputs(&known, self.0.terminator())
    }
}

fn structural(op: Op, kind: &Kind, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let result = op.result(0).ty();
    let x = operands.first().copied().unwrap_or_else(|| Tensor::new(&Builder::before(op), op.result(0)));
    let starts = |from: usize| operands[from..].iter().map(|start| start.to_indices()).collect::<Vec<_>>();
    // Products are formed in the result's type, which may be the wider.
    let factors = || [0, 1].map(|side| operands[side].convert(result.element()));
    Ok(vec![match kind {
        Kind::Iota { axis } => x.iota(&result.shape(), *axis).convert(result.element()),
        Kind::Broadcast { axes } => x.broadcast(&result.shape(), axes),
        Kind::Reshape => x.reshape(&result.shape()),
        Kind::Transpose { order } => x.transpose(order),
        Kind::Reverse { axes } => x.reverse(axes),
        Kind::Slice { starts, limits, strides } => x.slice(starts, limits, strides),
        Kind::Pad { low, high, interior } => x.pad(operands[1], low, high, interior),
        Kind::Concatenate { axis } => Tensor::concatenate(operands, *axis),
        Kind::DynamicSlice { sizes } => x.dynamic_slice(&starts(1), sizes),
        Kind::DynamicUpdateSlice => x.update_slice(operands[1], &starts(2)),
        Kind::Gather { axes, sizes } => indexing::gather(x, operands[1], axes, sizes, &result.shape()),
        Kind::Dot(axes) => factors()[0].dot(factors()[1], axes),
        Kind::Convolution(convolution) => factors()[0].convolve(factors()[1], convolution),
        Kind::Fft { transform, lengths } => numerical::fourier(x, *transform, lengths),
        Kind::SelectAndScatter(window) => {
            reductions::select_and_scatter(operands, window, Combiner::of(op, 0)?, Combiner::of(op, 1)?)
        }
        Kind::Scatter { axes } => return Ok(indexing::scatter(operands, axes, Combiner::of(op, 0)?)),
        Kind::Sort { axis } => return Ok(indexing::sort(operands, *axis, Combiner::of(op, 0)?)),
        Kind::Reduce { .. } | Kind::ReduceWindow(_) => return reductions::expand(op, kind, operands),
    }])
}

/// The numbers of an operand that has to be a constant.
fn constant_operand(op: Op, index: usize) -> Result<Vec<i64>> {
    let value = op.operands().get(index).and_then(|operand| operand.defined_by("arith.constant")?.attr("value"));
    let numbers = value.and_then(integers).filter(|numbers| numbers.iter().all(|n| n.unsigned_abs() < 1 << 40));
    numbers.ok_or_else(|| op.error(format!("`{}` needs a constant as operand {index}: shapes are static", op.name())))
}
