//! Carries out a plan.

use super::expression::Applied;
use super::plan::Rewrite;
use super::subscripts::Plain;
use qopt_ir::{Attr, Block, Builder, ForOp, IfOp, Op, Value};

/// On an affine access whose `i64` stands for a pointer.
pub const HOLDS_POINTER: &str = "raise.pointer";

pub fn apply(rewrites: Vec<Rewrite>) {
    for rewrite in rewrites {
        match rewrite {
            Rewrite::Scope(op) => _ = qopt_raise::wrap_in_scope(op),
            Rewrite::Loop { op, lower, upper } => raise_loop(op, lower, upper),
            Rewrite::Guard { op, set, swapped } => raise_guard(op, set, swapped),
            Rewrite::Access { access, view, subscripts } => raise_access(access, view, subscripts),
        }
    }
}

/// Ends the block with a terminator of another kind.
pub fn rename_terminator(block: Block, name: &str) {
    let old = block.terminator();
    Builder::before(old).op(name).operands(&old.operands()).build();
    old.erase();
}

fn raise_loop(op: ForOp, lower: Applied, upper: Applied) {
    let (b, counter) = (Builder::before(*op), op.counter());
    let raised = b
        .op("affine.for")
        .operand_groups(&[&lower.operands, &upper.operands, &op.inits()])
        .attrs(&op.attrs())
        .attr("lowerBoundMap", lower.attribute)
        .attr("upperBoundMap", upper.attribute)
        .attr("step", Attr::int(b.index(), op.step().constant_int().expect("the step is fixed")))
        .results(&op.result_types())
        .regions(1)
        .build();
    // The counter stays the same value, since plans name it. Only its users from before get a cast.
    let (ty, users) = (counter.ty(), counter.uses());
    counter.set_type(b.index());
    let cast = Builder::at_start(op.body()).cast_signed(counter, ty);
    users.into_iter().for_each(|used| used.user.set_operand(used.index, cast));
    rename_terminator(op.body(), "affine.yield");
    raised.region(0).take_blocks(op.region(0));
    op.replace_with(&raised.results());
}

fn raise_guard(op: IfOp, set: Applied, swapped: bool) {
    let raised = Builder::before(*op).op("affine.if").operands(&set.operands).attr("condition", set.attribute);
    let raised = raised.results(&op.result_types()).regions(2).build();
    if swapped {
        op.ensure_else_block();
    }
    op.blocks().into_iter().for_each(|block| rename_terminator(block, "affine.yield"));
    for arm in 0..2 {
        raised.region(arm).take_blocks(op.region(arm ^ usize::from(swapped)));
    }
    op.replace_with(&raised.results());
}

fn raise_access(Plain { op, element, .. }: Plain, view: Value, subscripts: Applied) {
    let (b, stored) = (Builder::before(op), op.is("llvm.store").then(|| op.operand(0)));
    let ty = stored.unwrap_or_else(|| op.result(0)).ty();
    let mut kept = op.attrs();
    kept.retain(|&(name, value)| name != "ordering" && !(name == "alignment" && value.as_int() == ty.alignment()));
    kept.extend(ty.is_pointer().then(|| (HOLDS_POINTER, b.unit_attr())));
    let name = format!(
        "affine.{}{}",
        if ty.is_vector() { "vector_" } else { "" },
        if stored.is_some() { "store" } else { "load" }
    );
    let stored = stored.map(|value| if ty.is_pointer() { b.pointer_bits(value) } else { value });
    let raised = b.op(&name).operands(stored.as_slice()).operands(&[view]).operands(&subscripts.operands);
    let raised = raised.attr("map", subscripts.attribute).attrs(&kept);
    match stored {
        Some(_) => op.replace_with(&raised.build().results()),
        None if ty.is_pointer() => op.replace_with(&[b.value("llvm.inttoptr", &[raised.value(element)], ty)]),
        None => op.replace_with(&[raised.value(ty)]),
    }
}

/// Removes round trips from `index` through `i64`.
pub fn fold_casts(function: Op) {
    for op in function.walk().into_iter().filter(|op| op.is("arith.index_cast") && op.result(0).ty().is_index()) {
        if let Some(inner) =
            op.operand(0).defined_by("arith.index_cast").filter(|inner| inner.result(0).ty().width() == Some(64))
        {
            op.replace_with(&[inner.operand(0)]);
        }
    }
}
