//! Derivatives of the core ops. Element-wise ops need none here: they are `arith` and `math` ops, with the rules of
//! scalars. Where several elements tie for a maximum or minimum, they share its derivative equally, as in JAX.

mod products;
mod scatter;
mod triangular;

use crate::legalize::{combiner_of, places_of};
use crate::tensor::{ONCE, Tensor, range};
use qopt_ad::{LinearBuilder, RuleRegistry, Tangents};
use qopt_ir::{Builder, Op, Registry, Result, Value};
use qopt_stablehlo::{Kind, inverse, other_axes, pick};

/// Beside [`ONCE`], when the first derivatives have been taken.
const SPENT: &str = "differentiated";

/// The ops that only move elements.
const MOVES: [&str; 10] = [
    "stablehlo.broadcast_in_dim",
    "stablehlo.concatenate",
    "stablehlo.dynamic_slice",
    "stablehlo.dynamic_update_slice",
    "stablehlo.gather",
    "stablehlo.pad",
    "stablehlo.reshape",
    "stablehlo.reverse",
    "stablehlo.slice",
    "stablehlo.transpose",
];

pub(crate) fn register(registry: &mut Registry) {
    for name in MOVES {
        registry.add_linear_op(name);
        registry.add_transpose_rule(name, |b, op, adjoints, linear| {
            let adjoint = Tensor::new(b, adjoints[0].expect("one adjoint is present"));
            each_linear(linear, |operand| move_back(op, adjoint, operand))
        });
    }
    // Later rules win.
    registry.add_forward_rule("stablehlo.dynamic_update_slice", |b, op, tangents| {
        if op.operand(0).ty().shape().contains(&qopt_ir::DYNAMIC) {
            return Err(op.error("cannot differentiate the gradient of a loop whose trip count depends on the data"));
        }
        let [whole, part] = [0, 1].map(|at| tangents[at].unwrap_or_else(|| b.zero(op.operand(at).ty())));
        Ok(vec![Some(b.clone_with(op, &[&[whole, part], &op.operands()[2..]].concat()).result(0))])
    });
    let mut add_unary = |name, transpose: fn(Op, Tensor) -> Result<Value>| {
        registry.add_linear_op(name);
        registry.add_transpose_rule(name, move |b, op, adjoints, _| {
            Ok(vec![adjoints[0].map(|adjoint| transpose(op, Tensor::new(b, adjoint))).transpose()?])
        });
    };
    add_unary("tensor.extract", |op, adjoint| {
        require_core(op, op.operand_count() == 1).map(|()| Tensor::from_scalar(&adjoint.b, adjoint.value).value)
    });
    add_unary("tensor.from_elements", |op, adjoint| require_core(op, adjoint.rank() == 0).map(|()| adjoint.scalar()));
    add_unary("array.fourier", |op, adjoint| Ok(adjoint.fourier_pairs(!op.has_attr("inverse")).value));
    registry.add_forward_rule("array.detach", |b, op, _| {
        if op.has_attr(SPENT) {
            return Err(op.error("cannot differentiate a decomposition or the matrix of a gate twice"));
        }
        if op.has_attr(ONCE) {
            op.set_attr(SPENT, b.unit_attr());
        }
        Ok(vec![None])
    });
    registry.add_forward_rule("stablehlo.sort", |_, op, _| {
        let unused = op.results().iter().all(|result| !result.ty().element().is_float() || !result.is_used());
        require_core(op, unused).map(|()| vec![None; op.result_count()])
    });
    registry.add_forward_rule("stablehlo.reduce", reduce);
    registry.add_transpose_rule("stablehlo.reduce", |b, op, adjoints, _| {
        Ok(vec![adjoints[0].map(|adjoint| spread(op, Tensor::new(b, adjoint)).value), None])
    });
    products::register(registry);
    scatter::register(registry);
    triangular::register(registry);
}

fn require_core(op: Op, holds: bool) -> Result<()> {
    let advice = "run `legalize-tensors` before `autodiff`";
    if holds {
        Ok(())
    } else {
        Err(op.error(format!("cannot differentiate `{}` in this form", op.name())).help(advice))
    }
}

fn each_linear(linear: &[bool], adjoint: impl Fn(usize) -> Result<Tensor>) -> Result<Tangents> {
    (0..linear.len())
        .map(|operand| linear[operand].then(|| adjoint(operand).map(|found| found.value)).transpose())
        .collect()
}

/// The adjoint of one operand of an op in [`MOVES`].
fn move_back(op: Op, adjoint: Tensor, operand: usize) -> Result<Tensor> {
    let ty = op.operand(operand).ty();
    let (shape, result) = (ty.shape(), adjoint.shape());
    let per_axis = |f: &dyn Fn(usize) -> i64| (0..result.len()).map(f).collect::<Vec<i64>>();
    let starts = |first: usize| Tensor::all(&adjoint.b, &op.operands()[first..]);
    Ok(match Kind::of(op).expect("it was verified") {
        Kind::Reshape => adjoint.reshape(&shape),
        Kind::Transpose { order } => adjoint.scatter_axes(&order),
        Kind::Reverse { axes } => adjoint.reverse(&axes),
        Kind::Broadcast { axes } => {
            let kept: Vec<i64> =
                axes.iter().zip(&shape).filter(|(_, extent)| **extent != 1).map(|(&axis, _)| axis).collect();
            adjoint.sum(&other_axes(result.len(), &kept)).scatter_axes(&inverse(&kept)).reshape(&shape)
        }
        Kind::Slice { starts, strides, .. } => {
            let high = per_axis(&|a| shape[a] - starts[a] - (result[a] - 1) * strides[a] - 1);
            adjoint.pad_zeros(&starts, &high, &per_axis(&|a| strides[a] - 1))
        }
        Kind::Pad { low, high, interior } if operand == 0 => {
            let core = adjoint.pad_zeros(&per_axis(&|a| -low[a]), &per_axis(&|a| -high[a]), &per_axis(&|_| 0));
            core.slice(&per_axis(&|_| 0), &core.shape(), &per_axis(&|a| interior[a] + 1))
        }
        Kind::Pad { low, high, interior } => {
            let own =
                adjoint.filled(op.operand(0).ty().with_element(adjoint.b.i1()), 1.0).pad_zeros(&low, &high, &interior);
            own.select(adjoint.like(0.0), adjoint).sum(&range(result.len()))
        }
        Kind::Concatenate { axis } => {
            let start: i64 = op.operands()[..operand].iter().map(|part| part.ty().shape()[axis as usize]).sum();
            adjoint.part(axis, start..start + shape[axis as usize])
        }
        Kind::DynamicSlice { .. } => adjoint.filled(ty, 0.0).update_slice(adjoint, &starts(1)),
        Kind::DynamicUpdateSlice if operand == 0 => {
            adjoint.update_slice(adjoint.filled(op.operand(1).ty(), 0.0), &starts(2))
        }
        Kind::DynamicUpdateSlice => adjoint.dynamic_slice(&starts(2), &shape),
        Kind::Gather { sizes, .. } => {
            let places = places_of(op, &adjoint.b);
            require_core(op, places.is_some())?;
            let inside = places.expect("it is in the core form").clamped(&shape, &sizes).0;
            adjoint.filled(ty, 0.0).scatter_with(Some("add"), &inside, adjoint)
        }
        kind => unreachable!("{kind:?} is not among the moves"),
    })
}

fn reduced_axes(op: Op) -> Vec<i64> {
    if let Some(Kind::Reduce { axes }) = Kind::of(op) { axes } else { unreachable!("it is a reduction") }
}

/// Repeats something shaped like a reduction's result along the reduced axes.
fn spread(op: Op, reduced: Tensor) -> Tensor {
    let shape = op.operand(0).ty().shape();
    reduced.broadcast(&shape, &other_axes(shape.len(), &reduced_axes(op)))
}

fn reduce(b: &Builder, op: Op, tangents: &[Option<Value>]) -> Result<Tangents> {
    require_core(op, combiner_of(op).is_some())?;
    let (tangent, axes) = (Tensor::new(b, tangents[0].expect("the initial value is a constant")), reduced_axes(op));
    if combiner_of(op) == Some("arith.addf") {
        return Ok(vec![Some(tangent.sum(&axes).value)]);
    }
    let chosen = tangent.with(op.operand(0)).eq(spread(op, tangent.with(op.result(0))));
    let ties = chosen.convert(tangent.element()).sum(&axes);
    Ok(vec![Some(b.divide(chosen.select(tangent, 0.0).sum(&axes).value, ties.value))])
}

/// The extents of some of a value's axes.
fn extents(value: Value, axes: &[i64]) -> Vec<i64> {
    pick(&value.ty().shape(), axes)
}
