//! Replaces struct and array values by their scalar leaves, so that each value is a number or a pointer.

use qopt_ir::{Attr, Block, Builder, Function, Op, Type, Value};

/// The type and byte offset of each direct part, for a struct or an array.
fn parts(ty: Type) -> Option<Vec<(Type, i64)>> {
    match ty.as_array() {
        Some((element, length)) => {
            Some((0..length).map(|index| (element, index * element.size().unwrap_or(0))).collect())
        }
        None => Some(ty.struct_fields()?.into_iter().zip(ty.field_offsets()?).collect()),
    }
}

fn is_aggregate(value: &Value) -> bool {
    value.ty().as_array().is_some() || value.ty().struct_fields().is_some()
}

fn leaf_layout(ty: Type, start: i64) -> Vec<(Type, i64)> {
    let nested = |parts: Vec<(Type, i64)>| parts.into_iter().flat_map(|(ty, at)| leaf_layout(ty, start + at)).collect();
    parts(ty).map_or_else(|| vec![(ty, start)], nested)
}

pub fn leaf_types(ty: Type) -> Vec<Type> {
    leaf_layout(ty, 0).into_iter().map(|(ty, _)| ty).collect()
}

/// Builds a value of type `ty` from the next leaves.
pub fn assemble(b: &Builder, ty: Type, leaves: &mut impl Iterator<Item = Value>) -> Value {
    let Some(parts) = parts(ty) else { return leaves.next().expect("there is a value for each leaf") };
    b.aggregate(ty, &parts.into_iter().map(|(ty, _)| assemble(b, ty, leaves)).collect::<Vec<_>>())
}

/// Which leaves of `ty` lie under the position of an `insertvalue` or `extractvalue`.
fn leaf_range(mut ty: Type, op: Op) -> std::ops::Range<usize> {
    let mut start = 0;
    for index in op.attr("position").and_then(Attr::as_ints).unwrap_or_default() {
        let parts = parts(ty).unwrap_or_default();
        start += parts[..index as usize].iter().map(|&(ty, _)| leaf_types(ty).len()).sum::<usize>();
        ty = parts[index as usize].0;
    }
    start..start + leaf_types(ty).len()
}

/// The leaves of a value, taken from what built it where that is known.
pub fn leaves(b: &Builder, value: Value) -> Vec<Value> {
    let Some(parts) = parts(value.ty()) else { return vec![value] };
    let each = |build: &dyn Fn(Type) -> Value| leaf_types(value.ty()).into_iter().map(build).collect();
    match value.defining_op().map(|op| (op.name(), op)) {
        Some(("llvm.insertvalue", op)) => {
            let mut all = leaves(b, op.operand(0));
            all.splice(leaf_range(value.ty(), op), leaves(b, op.operand(1)));
            all
        }
        Some(("llvm.mlir.poison" | "ub.poison", _)) => each(&|ty| b.poison(ty)),
        Some(("llvm.mlir.undef" | "llvm.mlir.zero", _)) => each(&|ty| b.zero(ty)),
        _ => (0..parts.len()).flat_map(|index| leaves(b, b.extract_value(value, index))).collect(),
    }
}

/// `is_ours` says whether a call's callee is flattened too.
pub fn flatten(function: Function, is_ours: impl Fn(Op) -> bool) {
    flatten_arguments(function.body());
    for op in function.body().descendants() {
        let is_structured = qopt_reversal::is_structured(op);
        if is_structured {
            op.blocks().into_iter().for_each(flatten_arguments);
        }
        if !op.operands().iter().chain(&op.results()).any(is_aggregate) {
            continue;
        }
        let b = &Builder::before(op);
        let operand = |index: usize| leaves(b, op.operand(index));
        let operands = || (0..op.operand_count()).flat_map(operand).collect::<Vec<_>>();
        let replacement = match op.name() {
            "scf.yield" | "scf.condition" | "func.return" => {
                op.set_operands(&operands());
                continue;
            }
            _ if is_structured || is_ours(op) => {
                let types: Vec<_> = op.result_types().into_iter().flat_map(leaf_types).collect();
                let new = b.op(op.name()).operands(&operands()).results(&types).attrs(&op.attrs());
                let new = new.regions(op.region_count()).build();
                new.regions().iter().zip(op.regions()).for_each(|(to, from)| to.take_blocks(from));
                new.results()
            }
            "llvm.extractvalue" => operand(0)[leaf_range(op.operand(0).ty(), op)].to_vec(),
            "llvm.freeze" => operand(0).into_iter().map(|leaf| b.apply("llvm.freeze", &[leaf])).collect(),
            "arith.select" | "llvm.select" => {
                operand(1).into_iter().zip(operand(2)).map(|(x, y)| b.select(op.operand(0), x, y)).collect()
            }
            "llvm.load" => {
                let load = |(ty, at)| b.op("llvm.load").operands(&[b.bytes_after(op.operand(0), at)]).results(&[ty]);
                let loads = leaf_layout(op.result(0).ty(), 0).into_iter().map(|leaf| unaligned(load(leaf).build()));
                loads.map(|load| load.result(0)).collect()
            }
            "llvm.store" => {
                for (leaf, (_, at)) in operand(0).into_iter().zip(leaf_layout(op.operand(0).ty(), 0)) {
                    unaligned(b.store(leaf, b.bytes_after(op.operand(1), at)));
                }
                vec![]
            }
            _ => continue,
        };
        let replacement = &mut replacement.into_iter();
        op.replace_with(&op.result_types().into_iter().map(|ty| assemble(b, ty, replacement)).collect::<Vec<_>>());
    }
    function.update_type();
}

/// The struct may be packed.
fn unaligned(access: Op) -> Op {
    access.set_attr("alignment", access.context().i64_attr(1));
    access
}

fn flatten_arguments(block: Block) {
    let old = block.arguments();
    if !old.iter().any(is_aggregate) {
        return;
    }
    let b = Builder::at_start(block);
    for argument in &old {
        let mut leaves = leaf_types(argument.ty()).into_iter().map(|ty| block.add_argument(ty, argument.location()));
        argument.replace_uses(assemble(&b, argument.ty(), &mut leaves));
    }
    (0..old.len()).rev().for_each(|index| block.erase_argument(index));
}
