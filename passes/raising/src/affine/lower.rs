//! `lower-raised`: from affine form back to `scf` and LLVM pointers.
//!
//! Each access through a view gets back the alignment and alias information that it had, and each loop keeps its
//! attributes. Upstream's `lower-affine` takes the affine ops that raising does not make.

use super::rewrite::{HOLDS_POINTER, rename_terminator};
use qopt_ir::{AffineExpr, Attr, Builder, GepOp, IntPredicate, Op, Result, Value};
use qopt_raise::{SubscriptedOp, ViewOp};

pub fn lower(root: Op) -> Result<()> {
    let ops = root.walk();
    if !ops.iter().any(|op| matches!(op.dialect(), "affine" | "raise")) {
        return Ok(());
    }
    for view in ops.iter().filter_map(|op| op.cast::<ViewOp>()) {
        let is_access = |user: &Op| user.cast::<SubscriptedOp>().is_some_and(|op| op.stored() != Some(view.result(0)));
        if let Some(user) = view.result(0).users().find(|user| !is_access(user)) {
            let message =
                format!("cannot lower a view that `{}` uses: a view can only be loaded and stored", user.name());
            return Err(user.error(message).note(view.location(), "the view is made here"));
        }
    }
    for &op in &ops {
        if let Some((access, view)) = op.cast::<SubscriptedOp>().and_then(|op| Some((op, ViewOp::giving(op.memref())?)))
        {
            lower_access(access, view);
        } else if op.is("affine.for") {
            lower_loop(op);
        } else if op.is("affine.if") {
            lower_guard(op);
        } else if op.is("raise.scope") {
            op.replace_with(&op.body().inline_before(op, &[]));
        }
    }
    ops.into_iter().filter(|op| op.is("raise.view")).for_each(Op::erase);
    if root.walk().iter().any(|op| op.dialect() == "affine") { root.run_pipeline("lower-affine") } else { Ok(()) }
}

fn lower_guard(op: Op) {
    let (b, set) =
        (Builder::before(op), op.attr("condition").and_then(Attr::as_integer_set).expect("a guard has a set"));
    let test = |(expression, is_equality): &(AffineExpr, bool)| {
        let predicate = if *is_equality { IntPredicate::Eq } else { IntPredicate::Sge };
        b.cmpi(predicate, evaluate(&b, expression, &op.operands()), b.int(b.index(), 0))
    };
    let condition = set.iter().map(test).reduce(|x, y| b.andi(x, y)).unwrap_or_else(|| b.boolean(true));
    let lowered = b.op("scf.if").operands(&[condition]).results(&op.result_types()).regions(2).build();
    op.blocks().into_iter().for_each(|block| rename_terminator(block, "scf.yield"));
    (0..2).for_each(|arm| lowered.region(arm).take_blocks(op.region(arm)));
    op.replace_with(&lowered.results());
}

fn lower_loop(op: Op) {
    const INHERENT: [&str; 4] = ["lowerBoundMap", "upperBoundMap", "step", "operandSegmentSizes"];
    let (b, mut operands) = (Builder::before(op), op.operands());
    let [lower, upper] = [("lowerBoundMap", "arith.maxsi"), ("upperBoundMap", "arith.minsi")].map(|(name, pick)| {
        let (count, results) = op.attr(name).and_then(Attr::as_affine_map).expect("a loop has bounds");
        let inputs: Vec<Value> = operands.drain(..count).collect();
        let values = results.iter().map(|result| evaluate(&b, result, &inputs));
        values.reduce(|x, y| b.apply(pick, &[x, y])).expect("a bound has a result")
    });
    let step = b.constant(op.attr("step").expect("a loop has a step"));
    let mut kept = op.attrs();
    kept.retain(|(name, _)| !INHERENT.contains(name));
    let lowered = b.op("scf.for").operands(&[lower, upper, step]).operands(&operands).attrs(&kept);
    let lowered = lowered.results(&op.result_types()).regions(1).build();
    rename_terminator(op.body(), "scf.yield");
    lowered.region(0).take_blocks(op.region(0));
    op.replace_with(&lowered.results());
}

fn lower_access(op: SubscriptedOp, view: ViewOp) {
    let b = Builder::before(*op);
    let pointer = element_pointer(&b, op, view);
    let mut kept = op.attrs();
    kept.retain(|&(name, value)| !["map", HOLDS_POINTER].contains(&name) && value.as_bool() != Some(false));
    let holds_pointer = op.has_attr(HOLDS_POINTER) && op.ty() == b.i64();
    if let Some(value) = op.stored() {
        let original = value.defined_by("llvm.ptrtoint").filter(|_| holds_pointer).map(|cast| cast.operand(0));
        b.op("llvm.store").operands(&[original.unwrap_or(value), pointer]).attrs(&kept).build();
        return op.erase();
    }
    let mut loaded =
        b.op("llvm.load").operands(&[pointer]).attrs(&kept).value(if holds_pointer { b.ptr() } else { op.ty() });
    if holds_pointer {
        let casts = op.result(0).users().filter(|user| user.is("llvm.inttoptr") && user.result(0).ty() == b.ptr());
        casts.for_each(|cast| cast.replace_with(&[loaded]));
        loaded = b.pointer_bits(loaded);
    }
    op.replace_with(&[loaded]);
}

fn element_pointer(b: &Builder, op: SubscriptedOp, view: ViewOp) -> Value {
    let subscripts = match op.attr("map").and_then(Attr::as_affine_map) {
        Some((_, results)) => results.iter().map(|result| evaluate(b, result, &op.indices())).collect(),
        None => op.indices(),
    };
    let (first, later) = subscripts.split_first().expect("a view has a dimension");
    let index =
        later.iter().zip(view.extents()).fold(*first, |row, (&column, extent)| b.addi(b.muli(row, extent), column));
    let pointer = b.element_at(view.pointer(), view.result(0).ty().element(), index);
    if let Some(step) = pointer.defining_op().and_then(Op::cast::<GepOp>).filter(|_| view.is_in_bounds()) {
        step.set_in_bounds();
    }
    pointer
}

fn evaluate(b: &Builder, expression: &AffineExpr, operands: &[Value]) -> Value {
    use qopt_ir::{AffineExpr::*, AffineOperator::*};
    let (operator, x, y) = match expression {
        Constant(value) => return b.int(b.index(), *value),
        Input(position) => return operands[*position],
        Binary(operator, x, y) => (operator, evaluate(b, x, operands), evaluate(b, y, operands)),
    };
    let shift = y.constant_int().filter(|&divisor| divisor > 0 && divisor.count_ones() == 1).map(i64::ilog2);
    let floor = || match shift {
        Some(shift) => b.shrsi(x, b.int(b.index(), shift.into())),
        None => qopt_analysis::floor_divide(b, x, y),
    };
    match (operator, shift) {
        (Add, _) => b.addi(x, y),
        (Multiply, _) => b.muli(x, y),
        (FloorDivide, _) => floor(),
        (CeilDivide, _) => b.apply("arith.ceildivsi", &[x, y]),
        (Modulo, Some(shift)) => b.andi(x, b.int(b.index(), (1 << shift) - 1)),
        (Modulo, None) => b.subi(x, b.muli(floor(), y)),
    }
}
