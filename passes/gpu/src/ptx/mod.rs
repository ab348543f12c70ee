//! `gpu-to-ptx`: each launch becomes a kernel of one PTX module, and a call of the runtime that starts it.
//!
//! The values that a launch takes from outside are the kernel's parameters. The host's stack variables and global
//! variables among them are copied to the device for the launch, and back if it may write them.

mod arena;
mod compile;
mod kernel;
mod mathematics;
mod products;

pub use kernel::is_copied_once;

use crate::atomics::Ownership;
use crate::emit::{Build, addressed_symbol};
use crate::recognize::size_of;
use crate::staging::{self, Borrowed};
use crate::wrap::{GENERATED, SETTLED};
use qopt_ir::{Builder, Op, Result, Symbols, Value};
use qopt_reversal::base_pointer;
use qopt_simt::{ARCHITECTURE, DYNAMIC, Launch};

/// Begins the name of the variable that holds the PTX.
pub const PTX_VARIABLE: &str = "qopt.ptx";

pub fn lower(module: Op, architecture: Option<String>) -> Result<()> {
    let named = architecture.or_else(|| Some(module.attr(ARCHITECTURE)?.as_str()?.to_owned()));
    let architecture = named.ok_or_else(|| module.error("`gpu-to-ptx` needs an architecture, such as `arch=sm_80`"))?;
    module.set_attr(ARCHITECTURE, module.context().string_attr(&architecture));
    if !module.find_all::<Launch>().is_empty() {
        lower_launches(module, &architecture)?;
    }
    staging::drop_borrows(module);
    module.run_pipeline("symbol-dce")?;
    crate::host::accesses::route(module);
    Ok(())
}

fn lower_launches(module: Op, architecture: &str) -> Result<()> {
    let mut symbols = Symbols::new(module);
    module.find_all::<Launch>().into_iter().try_for_each(|launch| crate::bind::bind(launch, &symbols))?;
    module.run_pipeline("qopt-canonicalize,cse")?;
    symbols = Symbols::new(module);
    crate::host::tape::place(module, &mut symbols);
    let launches = module.find_all::<Launch>();
    let mut device = kernel::Device::new(module);
    let mut kernels = vec![];
    for &launch in &launches {
        settle_sums(launch, &mut symbols)?;
        crate::takes::clear_only_if_set(launch);
        products::try_plain_first(*launch);
        arena::provide(launch, &mut symbols)?;
        if launch.has_attr(GENERATED) {
            Builder::after(*launch).call_runtime(&mut symbols, "qopt_cuda_check_launch", &[], None);
        }
        lend_variables(launch, &mut symbols)?;
        kernels.push(device.add_kernel(launch, &symbols)?);
    }
    let text = compile::to_ptx(device.module(), architecture)?;
    let placeholder = symbols.add_string(&text);
    let ptx = symbols.insert(symbols.get(placeholder).expect("it was added"), PTX_VARIABLE);
    for (launch, (name, arguments)) in launches.into_iter().zip(kernels) {
        call(launch, ptx, name, &arguments, &mut symbols);
    }
    Ok(())
}

/// Sums in a launch that was never loops are judged on a copy that is.
fn settle_sums(launch: Launch, symbols: &mut Symbols) -> Result<()> {
    let open = |scope: Op| {
        scope
            .walk()
            .into_iter()
            .filter(|op| crate::atomics::is_update(*op) && !op.has_attr(SETTLED))
            .collect::<Vec<_>>()
    };
    let sums = open(*launch);
    if sums.is_empty() {
        return Ok(());
    }
    crate::loops::rule_out_overflow(launch, symbols);
    let owned = crate::loops::owned_sums(launch, &sums)?;
    for (sum, verdict) in sums.into_iter().zip(owned) {
        verdict.unwrap_or(Ownership::Contended).apply(sum);
    }
    Ok(())
}

fn lend_variables(launch: Launch, symbols: &mut Symbols) -> Result<()> {
    // The address of a global must be the host's, wherever it is taken.
    for op in launch.walk().into_iter().filter(|&op| addressed_symbol(op).is_some()) {
        op.move_before(*launch);
    }
    let (b, mut ranges) = (Builder::before(*launch), Vec::<Borrowed>::new());
    for base in launch.captures().into_iter().filter(|value| value.ty().is_pointer()).map(base_pointer) {
        let Some(source) = base.defining_op().filter(|_| ranges.iter().all(|range| range.base != base)) else {
            continue;
        };
        let variable =
            addressed_symbol(source).and_then(|name| symbols.get(name)).filter(|&op| !kernel::is_copied_once(op));
        let bytes = match variable {
            Some(variable) => size_of(variable.attr("global_type")).map(|bytes| b.long(bytes)),
            None if source.is("llvm.alloca") => size_of(source.attr("elem_type"))
                .map(|each| b.muli(b.cast_unsigned(source.operand(0), b.i64()), b.long(each))),
            None if source.is("simt.borrow") => Some(source.operand(2)),
            None => continue,
        };
        let end = bytes.filter(|bytes| variable.is_none() || bytes.constant_int() != Some(0));
        let end =
            end.ok_or_else(|| launch.error("this launch uses a variable whose size is not known in this file"))?;
        let uses = uses_within(base, *launch);
        if let Some(using) =
            uses.iter().find(|using| variable.is_some() && using.user.is("llvm.store") && using.index == 0)
        {
            let error = using.user.error("on a GPU, the address of a device variable cannot be kept in memory");
            return Err(error.help("allocate that memory with `cudaMalloc`"));
        }
        let reads =
            |using: &qopt_ir::Use| using.user.is("llvm.load") || using.user.is("llvm.intr.memcpy") && using.index == 1;
        let start = if source.is("simt.borrow") { source.operand(1) } else { b.long(0) };
        ranges.push(Borrowed { base, start, end, is_written: !uses.iter().all(reads) });
    }
    staging::lend(*launch, &ranges, symbols);
    Ok(())
}

/// The uses in `scope` of a pointer and of those at offsets from it.
fn uses_within(pointer: Value, scope: Op) -> Vec<qopt_ir::Use> {
    let own = |using: qopt_ir::Use| match using.user.is("llvm.getelementptr") {
        true => uses_within(using.user.result(0), scope),
        false => scope.contains(using.user).then_some(using).into_iter().collect(),
    };
    pointer.uses().into_iter().flat_map(own).collect()
}

fn call(launch: Launch, ptx: &str, name: &str, arguments: &[Value], symbols: &mut Symbols) {
    let b = &Builder::before(*launch);
    let dynamic = launch.shared_memory().into_iter().find(|op| op.has_attr(DYNAMIC));
    let outside = |value: Value| value.constant().map_or(value, |constant| b.constant(constant));
    let shared = dynamic.map_or(b.word(0), |op| b.cast_unsigned(outside(op.operand(0)), b.i32()));
    let array_of = |values: &[Value], ty: qopt_ir::Type| {
        let array = b.variable(ty.array(values.len().max(1) as u32));
        values.iter().zip(0..).for_each(|(&value, index)| _ = b.store(value, b.element_at(array, ty, b.long(index))));
        array
    };
    let sizes = [&launch.sizes()[..], &launch.threads().sizes().map(outside), &[shared]].concat();
    let addresses: Vec<Value> = arguments.iter().map(|&value| array_of(&[value], value.ty())).collect();
    let name = b.address_of(symbols.add_string(name));
    let given = [b.address_of(ptx), name, array_of(&sizes, b.i32()), array_of(&addresses, b.ptr())];
    b.call_runtime(symbols, "qopt_cuda_launch", &given, None);
    launch.erase();
}
