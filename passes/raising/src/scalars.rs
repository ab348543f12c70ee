//! `raise-scalars`: LLVM's arithmetic, intrinsics and libm calls become `arith` and `math` ops.
//!
//! Wrap, exactness and fast-math flags carry over. `or disjoint` becomes an addition, `zext nneg` a sign extension
//! and `fmuladd` a product and a sum that may contract. A remainder by a variable is written with a quotient.
//! Hints without meaning of their own are dropped.
//! Memory, pointers, aggregates and the initialisers of globals are left alone, and so are the libm calls of a
//! function that looks at `errno`.

use qopt_analysis::SCOPE_DECLARATION;
use qopt_ir::{Attr, Builder, Call, Function, Op, Options, Result, Symbols, Type, Value};

/// Ops that keep their operands and result type.
#[rustfmt::skip]
const RENAMED: &[(&str, &str)] = &[
    ("add", "addi"), ("sub", "subi"), ("mul", "muli"), ("shl", "shli"), ("trunc", "trunci"),
    ("sdiv", "divsi"), ("udiv", "divui"), ("srem", "remsi"), ("urem", "remui"), ("ashr", "shrsi"), ("lshr", "shrui"),
    ("and", "andi"), ("or", "ori"), ("xor", "xori"), ("sext", "extsi"), ("zext", "extui"),
    ("icmp", "cmpi"), ("fcmp", "cmpf"), ("select", "select"), ("bitcast", "bitcast"),
    ("fadd", "addf"), ("fsub", "subf"), ("fmul", "mulf"), ("fdiv", "divf"), ("frem", "remf"), ("fneg", "negf"),
    ("fpext", "extf"), ("fptrunc", "truncf"),
    ("sitofp", "sitofp"), ("uitofp", "uitofp"), ("fptosi", "fptosi"), ("fptoui", "fptoui"),
    ("intr.smax", "maxsi"), ("intr.smin", "minsi"), ("intr.umax", "maxui"), ("intr.umin", "minui"),
    ("intr.maxnum", "maxnumf"), ("intr.minnum", "minnumf"), ("intr.maximum", "maximumf"), ("intr.minimum", "minimumf"),
];

/// Functions of one float that libm, LLVM and `math` call by the same name.
#[rustfmt::skip]
const UNARY: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "erf", "erfc", "exp", "exp2",
    "expm1", "floor", "log", "log10", "log1p", "log2", "round", "roundeven", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
];

/// The other functions of floats, with the number of their operands.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, usize)] = &[
    ("fabs", "math.absf", 1), ("pow", "math.powf", 2), ("atan2", "math.atan2", 2), ("copysign", "math.copysign", 2),
    ("fma", "math.fma", 3), ("fmod", "arith.remf", 2), ("fmax", "arith.maxnumf", 2), ("fmin", "arith.minnumf", 2),
];

pub fn run(root: Op, _: &Options) -> Result<()> {
    let symbols = Symbols::new(root);
    // An alias scope speaks of one run of its body, which a derivative splits into two sweeps.
    let keeps_scopes = !root.walk().iter().any(|op| op.dialect() == "ad");
    for function in root.find_all::<Function>() {
        let ops = function.walk();
        let calls = |name| ops.iter().any(|op| op.cast::<Call>().and_then(Call::callee) == Some(name));
        // Lifetimes tell a thread's private memory from an iteration's.
        let (reads_errno, keeps_lifetimes) =
            (calls("__errno_location"), calls(qopt_markers::names::openmp::END_REGION));
        for op in ops.into_iter().filter(|op| op.dialect() == "llvm") {
            if keeps_lifetimes && op.name().starts_with("llvm.intr.lifetime.") {
                continue;
            }
            if is_hint(op) || (op.is(SCOPE_DECLARATION) && !keeps_scopes) {
                op.erase();
            } else if let Some(value) = raise(op, (!reads_errno).then_some(&symbols)) {
                op.replace_with(&[value]);
            } else if !keeps_scopes {
                ["alias_scopes", "noalias_scopes"].into_iter().for_each(|name| op.remove_attr(name));
            }
        }
        function.walk().into_iter().for_each(keep_remainder_in_place);
    }
    Ok(())
}

/// Upstream takes a remainder to be safe to hoist even where its divisor may be zero, but not a quotient.
fn keep_remainder_in_place(op: Op) {
    let (divide, flags) = match op.name() {
        "arith.remsi" => ("arith.divsi", 1),
        "arith.remui" => ("arith.divui", 2),
        _ => return,
    };
    if op.operand(1).constant_int().is_none_or(|divisor| divisor <= 0) && !op.result(0).ty().is_tensor() {
        let (b, x, y) = (Builder::before(op), op.operand(0), op.operand(1));
        let exact = |name, operands: [Value; 2]| {
            b.op(name).operands(&operands).attr("overflowFlags", overflow_flags(op, flags)).value(x.ty())
        };
        op.replace_with(&[exact("arith.subi", [x, exact("arith.muli", [b.apply(divide, &[x, y]), y])])]);
    }
}

fn is_hint(op: Op) -> bool {
    ["llvm.intr.lifetime.", "llvm.intr.dbg.", "llvm.intr.assume"].iter().any(|prefix| op.name().starts_with(prefix))
}

fn raise(op: Op, libm: Option<&Symbols>) -> Option<Value> {
    let (b, name) = (Builder::before(op), op.name().strip_prefix("llvm.")?);
    let ty = (op.result_count() == 1).then(|| op.result(0).ty())?;
    let operands = op.operands();
    let is_number = |ty: Type| ty.element().width().is_some();
    if name.starts_with("intr.expect") {
        return Some(operands[0]);
    }
    if name != "select" && !(is_number(ty) && operands.iter().all(|operand| is_number(operand.ty()))) {
        return None;
    }
    let build = |name: &str| with_flags_of(op, b.value(name, &operands, ty));
    match name {
        "mlir.constant" => op.attr("value").filter(|value| value.ty() == ty).map(|value| b.constant(value)),
        "mlir.zero" => Some(b.zero(ty)),
        "bitcast" if operands[0].ty().shape() != ty.shape() => None,
        "select" => Some(b.select(operands[0], operands[1], operands[2])),
        "or" if op.has_attr("isDisjoint") => {
            Some(b.op("arith.addi").operands(&operands).attr("overflowFlags", overflow_flags(op, 3)).value(ty))
        }
        "zext" if op.has_attr("nonNeg") => Some(build("arith.extsi")),
        "uitofp" if op.has_attr("nonNeg") => Some(build("arith.sitofp")),
        "intr.abs" => Some(build("math.absi")),
        "intr.powi" if operands[1].ty().shape() == ty.shape() => Some(build("math.fpowi")),
        "intr.fmuladd" => {
            let contracting = |value: Value| {
                with_flags_of(op, value).defining_op()?.add_fast_math(&["contract"]);
                Some(value)
            };
            contracting(b.addf(contracting(b.mulf(operands[0], operands[1]))?, operands[2]))
        }
        "call" => Some(build(&libm_op(op.cast()?, libm?)?)),
        _ => match RENAMED.iter().find(|entry| entry.0 == name) {
            Some((_, renamed)) => Some(build(&format!("arith.{renamed}"))),
            None => Some(build(&function_op(name.strip_prefix("intr.")?, operands.len())?)),
        },
    }
}

fn function_op(name: &str, operands: usize) -> Option<String> {
    if UNARY.contains(&name) && operands == 1 {
        return Some(format!("math.{name}"));
    }
    FUNCTIONS.iter().find(|entry| entry.0 == name && entry.2 == operands).map(|entry| entry.1.to_owned())
}

/// The op for a call of libm, unless the program defines the function or its derivative.
fn libm_op(call: Call, symbols: &Symbols) -> Option<String> {
    let callee = symbols.callee(call).filter(|callee| callee.entry().is_none())?;
    let ty = call.result(0).ty();
    let name = match ty {
        _ if ty == ty.context().f64() => callee.symbol(),
        _ if ty == ty.context().f32() => callee.symbol().strip_suffix('f')?,
        _ => return None,
    };
    let has_rule = callee.attrs().iter().any(|(key, _)| key.starts_with("ad."));
    let is_standard = !has_rule && call.operands().iter().all(|operand| operand.ty() == ty);
    function_op(name, call.operand_count()).filter(|_| is_standard)
}

fn with_flags_of(source: Op, value: Value) -> Value {
    let op = value.defining_op().expect("the value was just built");
    for name in ["predicate", "isExact"] {
        source.attr(name).into_iter().for_each(|attribute| op.set_attr(name, attribute));
    }
    if let Some(bits) = source.property("overflowFlags").and_then(Attr::as_int).filter(|&bits| bits != 0) {
        op.set_attr("overflowFlags", overflow_flags(op, bits));
    }
    let flags = source.attr("fastmathFlags").map(|flags| flags.to_string());
    if let Some(flags) = flags.filter(|flags| !flags.ends_with("<none>")) {
        op.set_attr("fastmath", op.context().parse_attr(&flags.replace("#llvm.", "#arith.")));
    }
    value
}

fn overflow_flags(op: Op, llvm_bits: i64) -> Attr {
    let flags = ["none", "nsw", "nuw", "nsw, nuw"][llvm_bits as usize & 3];
    op.context().parse_attr(&format!("#arith.overflow<{flags}>"))
}
