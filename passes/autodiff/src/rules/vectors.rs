//! The rules of the ops that move the elements of LLVM's vectors.

use qopt_ad::{LinearBuilder, RuleRegistry};
use qopt_ir::{Attr, Builder, Registry, Value};

fn extract(b: &Builder, vector: Value, index: Value) -> Value {
    b.value("llvm.extractelement", &[vector, index], vector.ty().element())
}

fn insert(b: &Builder, vector: Value, element: Value, index: Value) -> Value {
    b.apply("llvm.insertelement", &[vector, element, index])
}

pub fn register(registry: &mut Registry) {
    for name in ["llvm.extractelement", "llvm.insertelement", "llvm.shufflevector"] {
        registry.add_linear_op(name);
    }
    registry.add_forward_rule("llvm.intr.vector.reduce.fadd", |b, op, tangents| {
        let lanes = 0..op.operand(1).ty().shape()[0];
        let terms = lanes.map(|lane| Some(b.extract_element(tangents[1]?, lane)));
        Ok(vec![b.sum_tangents(terms.chain([tangents[0]]))])
    });

    registry.add_transpose_rule("llvm.extractelement", |b, op, adjoints, _| {
        Ok(vec![adjoints[0].map(|adjoint| insert(b, b.zero(op.operand(0).ty()), adjoint, op.operand(1)))])
    });
    registry.add_transpose_rule("llvm.insertelement", |b, op, adjoints, _| {
        let (zero, index) = (b.zero(op.operand(1).ty()), op.operand(2));
        Ok(vec![adjoints[0].map(|all| insert(b, all, zero, index)), adjoints[0].map(|all| extract(b, all, index))])
    });
    registry.add_transpose_rule("llvm.shufflevector", |b, op, adjoints, _| {
        let Some(adjoint) = adjoints[0] else { return Ok(vec![]) };
        let (ty, index) = (op.operand(0).ty(), |lane: i64| b.int(b.i32(), lane));
        let (length, mut sources) = (ty.shape()[0], [b.zero(ty); 2]);
        let mask = op.attr("mask").and_then(Attr::as_ints).unwrap_or_default();
        for (lane, from) in (0..).zip(mask).filter(|&(_, from)| from >= 0) {
            let (source, at) = (&mut sources[(from / length) as usize], index(from % length));
            *source = insert(b, *source, b.add_tangents(extract(b, *source, at), extract(b, adjoint, index(lane))), at);
        }
        Ok(sources.map(Some).to_vec())
    });
}
