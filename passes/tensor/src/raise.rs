//! `raise-to-stablehlo`: one function of loops over memory becomes a module with one function of tensors, `main`.
//!
//! ```text
//! for i in 0..8 { for k in 0..4 { y[i] += a[4*i + k] * x[k] } }   =>   y + dot_general(reshape(a), x)
//! ```
//!
//! A loop whose iterations are independent, apart from sums, minima and maxima, becomes an axis: its body runs once, on
//! tensors with one lane for each iteration. Branches and varying bounds become masks. Any other loop stays a loop
//! that carries the memory. Affine accesses become slices and broadcasts, and the rest gathers and scatters.
//!
//! Each pointer or memref parameter becomes a tensor, and they are taken not to overlap. The new function returns
//! the old one's results, then each tensor that it writes. Sums may be reordered.

mod access;
mod copies;
mod independence;
mod lanes;
mod loops;
mod memory;
mod sinking;

use crate::legalize::SOURCE_TYPE;
use memory::Memory;
use qopt_ir::llvm::demangle;
use qopt_ir::{Builder, Call, Function, HashSet, Op, Options, Result, Symbols, Type, Value, ValueMap};
use qopt_stablehlo::elementwise::Class;

pub(crate) const OPTIONS: &[(&str, &str)] = &[
    ("entry", "The function to raise, if there are several"),
    ("arguments", "For each parameter: a pointer's number of elements, an integer's fixed value, or _"),
];

const DEEPEST_CALLS: usize = 32;
/// A function that calls itself twice doubles its calls at each depth.
const MOST_RECURSIVE_COPIES: usize = 512;
/// For a function that launches kernels or asks for derivatives.
const TO_PLAIN_LOOPS: &str =
    "lower-markers,recognize-gpu-launch,check-gpu-races,gpu-to-loops,qopt-prepare-loops,autodiff,lower-tape";
/// Every launch has ended, and none has failed, by the time the next op runs.
const SUCCEEDING: [&str; 2] = ["qopt_cuda_synchronize", "qopt_cuda_last_error"];

pub(crate) fn raise(module: Op, options: &Options) -> Result<()> {
    let name = entry_name(module, options.get("entry")?)?;
    let entry = || Symbols::new(module).function(&name).expect("the function was found");
    let settings = settings(entry(), options.get("arguments")?)?;
    let has_markers =
        |op: Op| op.symbol_name().is_some_and(|name| name.contains("__enzyme_") || name.contains("__qopt_gpu_"));
    if module.walk().into_iter().any(|op| has_markers(op) || matches!(op.dialect(), "ad" | "simt")) {
        module.run_pipeline(TO_PLAIN_LOOPS)?;
    }
    module.run_pipeline("qopt-structure")?;
    inline_calls(entry());
    specialise(entry(), &settings);
    module.run_pipeline("qopt-structure")?;
    if let Some(call) = entry().find_all::<Call>().first() {
        let name = demangle(call.callee().unwrap_or("a pointer"));
        return Err(call.error(format!("cannot raise the call of `{name}`: it is recursive or has no body")));
    }
    while sinking::sink_stores(entry()) {
        module.run_pipeline("qopt-canonicalize")?;
    }
    let function = entry();
    function.require(function.blocks().len() == 1, "has branches that could not be structured")?;
    split_fused_products(function);
    copies::expand(function);

    let mut memory = Memory::new(function)?;
    let mut inputs: Vec<(Value, Type)> = vec![];
    for (argument, &setting) in function.body().arguments().into_iter().zip(&settings) {
        if argument.ty().is_pointer() || argument.ty().is_memref() {
            inputs.push((argument, memory.parameter_type(argument, setting)?));
        } else if setting.is_none() {
            let ty = memory::in_tensor(argument.ty());
            let is_number = !ty.is_shaped() && Class::of(ty).is_some();
            function.require(is_number, "may take only numbers, pointers and memrefs")?;
            inputs.push((argument, ty.tensor(&[])));
        }
    }
    let types: Vec<Type> = inputs.iter().map(|input| input.1).collect();
    let raised = Symbols::new(module).add_function(&name, &types, &[], function.location());
    lanes::translate(function, raised, &inputs, memory)?;
    raised.update_type();
    Op::erase_all(&module.body().ops().into_iter().filter(|&op| op != *raised).collect::<Vec<_>>());
    raised.set_attr("sym_name", module.context().string_attr("main"));
    ["sym_visibility", SOURCE_TYPE].iter().for_each(|attribute| raised.remove_attr(attribute));
    module.run_pipeline("cse,export-stablehlo")
}

fn entry_name(module: Op, wanted: Option<String>) -> Result<String> {
    let defined = module.find_all::<Function>().into_iter().filter(|function| function.entry().is_some());
    let names: Vec<&str> = defined.map(Function::symbol).collect();
    // A C++ function may be named without its parameters. Copies of it have a suffix.
    let is_meant = |name: &&str| {
        let is_short_for = |wanted: &String| !name.contains('.') && demangle(name).split('(').next() == Some(wanted);
        wanted.as_ref().is_none_or(|wanted| name == wanted || is_short_for(wanted))
    };
    match names.iter().copied().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only.into()),
        _ => Err(module.error(format!("`raise-to-stablehlo` needs `entry=` to be one of: {}", names.join(", ")))),
    }
}

fn settings(function: Function, text: Option<String>) -> Result<Vec<Option<i64>>> {
    let types = function.signature().0;
    let Some(text) = text else { return Ok(vec![None; types.len()]) };
    let words: Vec<&str> = text.split(',').map(str::trim).collect();
    let read = |(word, ty): (&&str, &Type)| match word.parse() {
        _ if *word == "_" => Some(None),
        Ok(number @ 1..0x1_0000_0000) if ty.is_pointer() => Some(Some(number)),
        Ok(number) if ty.is_integer() || ty.is_index() => Some(Some(number)),
        _ => None,
    };
    let settings =
        words.iter().zip(&types).map(read).collect::<Option<Vec<_>>>().filter(|_| words.len() == types.len());
    settings.ok_or_else(|| {
        function
            .error(format!("`arguments={text}` does not fit `{}`, a {}", function.symbol(), function.function_type()))
            .help("give a number of elements for a pointer, a value for an integer, or `_`")
    })
}

fn inline_calls(function: Function) {
    let symbols = Symbols::new(*function);
    let has_body = |callee: &Function| callee.blocks().len() == 1 && *callee != function && !callee.is_variadic();
    let mut recursive_copies = 0;
    for call in (0..DEEPEST_CALLS).flat_map(|_| function.find_all::<Call>()) {
        let b = Builder::before(*call);
        if let Some(callee) = symbols.callee(call).filter(has_body) {
            if is_recursive(&symbols, callee) {
                recursive_copies += 1;
                if recursive_copies > MOST_RECURSIVE_COPIES {
                    continue;
                }
            }
            call.replace_with(&b.clone_body(callee.body(), &call.arguments(), &mut ValueMap::new()));
        } else if call.callee().is_some_and(|name| SUCCEEDING.contains(&name)) {
            call.replace_with(&[b.zero(b.i32())]);
        }
    }
}

fn is_recursive(symbols: &Symbols, function: Function) -> bool {
    let mut reached: HashSet<Function> = HashSet::default();
    let mut pending = vec![function];
    while let Some(caller) = pending.pop() {
        let callees = caller.find_all::<Call>().into_iter().filter_map(|call| symbols.callee(call));
        pending.extend(callees.filter(|&callee| reached.insert(callee)));
    }
    reached.contains(&function)
}

fn specialise(function: Function, settings: &[Option<i64>]) {
    for (argument, setting) in function.body().arguments().into_iter().zip(settings) {
        if let Some(number) = setting.filter(|_| !argument.ty().is_pointer()) {
            argument.replace_uses(Builder::at_start(function.body()).int(argument.ty(), number));
        }
    }
}

/// Brings out the sums that a C compiler fused with their products.
fn split_fused_products(function: Function) {
    for op in function.walk().into_iter().filter(|op| op.is("math.fma") || op.is("llvm.intr.fmuladd")) {
        let b = Builder::before(op);
        op.replace_with(&[b.addf(op.operand(2), b.mulf(op.operand(0), op.operand(1)))]);
    }
}
