//! `recognize-gpu-launch`: each launch marker becomes a `simt.launch` with the kernel's body in it.
//!
//! The launch runs only if its configuration is valid; otherwise CUDA's error code is set. Constant sizes and arguments
//! take the place of `blockDim`, `gridDim` and the parameters, and the kernel's loops are raised again with those in
//! view. What is the same for all threads is computed before the launch.

mod configuration;
mod parameters;

use crate::bind::bind;
use qopt_ir::{Attr, Builder, Call, Function, Op, Result, Symbols, Value, ValueMap};
use qopt_simt::names::{DEVICE, LAUNCH, LAUNCH_SETTINGS, MARKER_PREFIX};
use qopt_simt::{ARCHITECTURE, Coordinate, DYNAMIC, Launch};

pub fn recognize(module: Op) -> Result<()> {
    module.find_all::<Call>().into_iter().try_for_each(convert_marker)?;
    module.run_pipeline("qopt-structure")?;
    let mut symbols = Symbols::new(module);
    for call in module.find_all::<Call>().into_iter().filter(|call| call.callee() == Some(LAUNCH)) {
        wrap(call, &mut symbols)?;
    }

    for function in module.find_all::<Function>() {
        let is_marker = function.symbol().starts_with(MARKER_PREFIX);
        if is_marker || compiled_for(function).is_some() && function.has_internal_linkage() {
            function.make_private();
        }
    }
    module.run_pipeline("qopt-structure,symbol-dce")?;
    module.find_all::<Launch>().into_iter().for_each(hoist_invariants);
    Ok(())
}

/// For a device function, the GPU that it was compiled for, or an empty text.
fn compiled_for(function: Function) -> Option<&'static str> {
    function.llvm_attribute(DEVICE)
}

fn convert_marker(call: Call) -> Result<()> {
    let Some(name) = call.callee().and_then(|callee| callee.strip_prefix(MARKER_PREFIX)) else { return Ok(()) };
    let b = Builder::before(*call);
    let build =
        |name: &str| b.op(&format!("simt.{name}")).operands(&call.arguments()).results(&call.result_types()).build();
    call.replace_with(&match name {
        "launch" => return Ok(()),
        "barrier" | "count" | "warp_barrier" | "ballot" | "active_lanes" => build(name).results(),
        "rsqrt" => vec![b.apply("math.rsqrt", &call.arguments())],
        _ if name.starts_with("shuffle_") => build("shuffle").results(),
        _ => {
            let coordinate = Coordinate::named(name).filter(|_| call.result_types() == [b.i32()]);
            vec![coordinate.ok_or_else(|| call.error(format!("there is no GPU operation `{name}`")))?.build(&b)]
        }
    });
    Ok(())
}

fn wrap(call: Call, symbols: &mut Symbols) -> Result<()> {
    let (b, given) = (Builder::before(*call), call.arguments());
    let address = given.first().and_then(|kernel| kernel.defining_op());
    let kernel = address.and_then(crate::emit::addressed_symbol).and_then(|name| symbols.function(name));
    let expected = |kernel: &Function| [vec![b.ptr()], vec![b.i32(); 6], vec![b.i64()], kernel.signature().0].concat();
    let kernel =
        kernel.filter(|kernel| kernel.blocks().len() == 1 && expected(kernel) == qopt_ir::Type::of_all(&given));
    let kernel =
        kernel.ok_or_else(|| call.error("a launch needs a kernel with a body, seven sizes and its arguments"))?;
    if let Some(gpu) = compiled_for(kernel).filter(|gpu| !gpu.is_empty()) {
        symbols.module().set_attr(ARCHITECTURE, b.string_attr(gpu));
    }
    let three = |first: usize| -> [Value; 3] { std::array::from_fn(|axis| given[first + axis]) };
    let launch = Launch::build(&b, three(1), three(4));
    launch.add_shared(given[7]).set_attr(DYNAMIC, b.unit_attr());

    let inside = Builder::before_terminator(launch.threads().body());
    let by_value = parameters::ByValue::of(kernel, &given[LAUNCH_SETTINGS..]);
    inside.clone_body(kernel.body(), &by_value.arguments(&inside), &mut ValueMap::new());
    bind(launch, symbols)?;
    hoist_invariants(launch);
    by_value.read_before(launch);
    configuration::guard(launch, symbols)?;
    call.erase();
    Ok(())
}

fn hoist_invariants(launch: Launch) {
    for op in launch.body().descendants() {
        let is_invariant = || op.operands().iter().all(|operand| !operand.is_defined_inside(*launch));
        if op.region_count() == 0 && !op.is_terminator() && op.is_pure() && is_invariant() {
            op.move_before(*launch);
        }
    }
}

/// The size of the variable or parameter that `ty` describes.
pub fn size_of(ty: Option<Attr>) -> Option<i64> {
    ty?.as_type()?.size()
}
