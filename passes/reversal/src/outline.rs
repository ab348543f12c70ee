//! Moves an op into a function that the runtime calls back, with the values that it needs in a context on the stack.

use crate::storage::Record;
use qopt_ad::attributes::DERIVATIVE;
use qopt_ir::{Builder, Function, Op, Symbols, Type, Value, ValueMap, erase_dead_ops};

/// Unit attribute on a stack allocation that is only a variable: its contents matter to no op but its own users.
pub const VARIABLE: &str = "qopt.variable";
/// Unit attribute on a function whose remaining scalar loops are meant to stay so.
pub const VECTORIZED: &str = "qopt.vectorized";

const INHERITED: [&str; 6] = [DERIVATIVE, VECTORIZED, "target_cpu", "target_features", "tune_cpu", "passthrough"];

/// A function `void(context, parameters..)`, and the context to call it with.
pub struct Callback {
    pub definition: Function,
    pub function: Value,
    pub context: Value,
}

/// Moves `op`, which has no results, into a new function. `connect` makes it use that function's `parameters`.
/// The callback is built where `op` stood, and stays valid until the function around that place returns.
pub fn outline(
    op: Op,
    suffix: &str,
    parameters: &[Type],
    symbols: &mut Symbols,
    connect: impl FnOnce(&Builder, &[Value]),
) -> Callback {
    take_in_cheap_values(op);
    erase_dead_ops(op);
    let parent: Function = op.enclosing().expect("the op is in a function");
    let b = Builder::after(op);
    let function = add_function(parent, suffix, &[&[b.ptr()], parameters].concat(), symbols);
    let (entry, arguments) = (Builder::at_end(function.body()), function.body().arguments());
    entry.insert(op);
    entry.op("llvm.return").build();
    connect(&Builder::before(op), &arguments[1..]);
    for variable in op.body().ops().into_iter().filter(|op| op.has_attr(VARIABLE)) {
        let start = Builder::at_start(function.body());
        variable.set_operand(0, start.int(b.i64(), 1));
        start.insert(variable);
    }

    let mut captured = op.captures();
    captured.retain(|value| !value.is_defined_inside(*function));
    let (record, start) = (Record::plain(&Type::of_all(&captured)), Builder::at_start(parent.body()));
    let context = start.alloca(b.i64(), start.int(b.i64(), record.size() / 8 + 1));
    record.write_at(&b, context, &captured);
    let mut copies = ValueMap::new();
    copies.insert_all(&captured, &record.read(&Builder::before(op), arguments[0]));
    copies.remap(op);
    Callback { definition: function, function: b.address_of(function.symbol()), context }
}

/// Copies constants and address arithmetic into the first block of `op`, and moves its own variables there.
pub fn take_in_cheap_values(op: Op) {
    let is_inside = |user: Op| user != op && op.contains(user);
    let mut pending = op.captures();
    while let Some(value) = pending.pop() {
        let Some(source) = value.defining_op().filter(|&source| source.result_count() == 1) else { continue };
        if op.contains(source) || !value.users().any(is_inside) {
            continue;
        }
        let b = Builder::at_start(op.body());
        if source.has_attr(VARIABLE) && value.users().all(is_inside) {
            source.set_operand(0, b.int(b.i64(), 1));
            b.insert(source);
        } else if source.is("llvm.getelementptr") || source.is_pure() && source.captures().is_empty() {
            let mut copies = ValueMap::new();
            let copy = copy_address(&b, source, &mut copies);
            value.replace_uses_if(copy, |using| is_inside(using.user));
        }
    }
}

/// Copies an op with the offsets and constants that it is made of.
fn copy_address(b: &Builder, op: Op, copies: &mut ValueMap) -> Value {
    let sources = op.operands().into_iter().filter_map(Value::defining_op);
    for source in sources.filter(|source| source.is("llvm.getelementptr") || source.is("arith.constant")) {
        copy_address(b, source, copies);
    }
    b.clone_op(op, copies).result(0)
}

fn add_function(parent: Function, suffix: &str, inputs: &[Type], symbols: &mut Symbols) -> Function {
    let function = symbols.add_llvm_function(&format!("{}.{suffix}", parent.symbol()), inputs, None, parent.location());
    for name in INHERITED {
        parent.attr(name).inspect(|&value| function.set_attr(name, value));
    }
    function
}
