//! Turns clang's launches into markers.
//!
//! clang pushes the configuration and calls the kernel's stub, which pops it and launches. Here the stub gets the
//! marker in place of that. Where a launch names its kernel, the stub is inlined and given the configuration directly,
//! so constant sizes and arguments reach the marker. A call through a pointer, or from another file, uses the stub.

use crate::device::Kernel;
use qopt_ir::HashSet;
use qopt_ir::llvm::{AttributePlace, Builder, Linkage, Module, Opcode, Result, Target, Type, Value};
use qopt_simt::names::LAUNCH;

const PUSH: &str = "qopt_cuda_push_configuration";
const POP: &str = "qopt_cuda_pop_configuration";
const SIMPLIFY: &str =
    "sroa,instcombine<no-verify-fixpoint>,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";

/// In a whole program, no other file can call a stub.
pub fn rewrite(host: &Module, kernels: &[Kernel], is_whole_program: bool, target: &Target) -> Result<()> {
    for kernel in kernels {
        fill_stub(host, kernel);
        if is_whole_program {
            kernel.stub.clear_placement();
            kernel.stub.set_linkage(Linkage::Internal);
        }
    }
    if let Some(dispatcher) = host.function("__qopt_cuda_launch_by_address") {
        dispatch_by_address(host, dispatcher, kernels);
    }
    let stubs: HashSet<Value> = kernels.iter().map(|kernel| kernel.stub).collect();
    for push in host.function("__cudaPushCallConfiguration").map(Value::call_sites).unwrap_or_default() {
        launched_after(push, &stubs).inspect(|&call| pass_directly(host, push, call));
    }
    let mut seen = HashSet::default();
    let launchers = host.function(LAUNCH).map(Value::call_sites).unwrap_or_default().into_iter().map(Value::parent);
    for launcher in launchers.filter(|&launcher| seen.insert(launcher)).collect::<Vec<_>>() {
        // Among these are the constructors of `dim3`.
        let is_small = |call: &Value| call.callee().is_function() && call.callee().has_attribute("alwaysinline");
        launcher.calls().into_iter().filter(is_small).for_each(|call| _ = call.inline());
        target.run_function_passes(launcher, SIMPLIFY)?;
    }
    target.run_passes(host, "globaldce")
}

/// clang's stub lists the addresses of its arguments for `cudaLaunchKernel`.
fn fill_stub(host: &Module, kernel: &Kernel) {
    for call in kernel.stub.calls() {
        match &*call.callee().name() {
            "__cudaPopCallConfiguration" => call.erase(),
            "cudaLaunchKernel" => {
                let list = call.arguments().into_iter().find(|argument| argument.is_a(Opcode::Alloca));
                launch(host, &Builder::before(call), kernel.function, list.expect("clang passes a list"));
                call.erase();
            }
            _ => {}
        }
    }
}

fn launch(host: &Module, b: &Builder, kernel: Value, argument_list: Value) {
    let (word, long) = (Type::int(32), Type::int(64));
    let configuration = b.call(declare(host, POP, Type::function(Type::ptr(), &[], false)), &[]);
    // The host is little-endian, so the low half of a long is at its start.
    let setting = |index: i64| b.load(if index < 6 { word } else { long }, b.offset(configuration, 8 * index));
    let argument = |(index, parameter): (usize, Value)| {
        let address = b.load(Type::ptr(), b.offset(argument_list, 8 * index as i64));
        match parameter.ty() {
            _ if kernel.has_attribute_at(AttributePlace::Parameter(index), "byval") => address,
            ty if ty == Type::int(1) => b.equal(b.load(Type::int(8), address), Type::int(8).constant(1)),
            ty => b.load(ty, address),
        }
    };
    let settings: Vec<Value> = std::iter::once(kernel).chain((0..7).map(setting)).collect();
    let marker =
        declare(host, LAUNCH, Type::function(Type::void(), &settings.iter().map(|v| v.ty()).collect::<Vec<_>>(), true));
    b.call(
        marker,
        &settings.into_iter().chain(kernel.parameters().into_iter().enumerate().map(argument)).collect::<Vec<_>>(),
    );
}

fn declare(host: &Module, name: &str, signature: Type) -> Value {
    let function = host.declare_function(name, signature);
    function.add_attribute("nounwind");
    function
}

/// Defines `bool dispatcher(stub, argument list)`, on which `cudaLaunchKernel` rests.
fn dispatch_by_address(host: &Module, dispatcher: Value, kernels: &[Kernel]) {
    let [wanted, argument_list] = dispatcher.parameters()[..] else { unreachable!("the header declares it") };
    dispatcher.set_linkage(Linkage::Internal);
    let b = Builder::at_end(dispatcher.append_block());
    for kernel in kernels {
        let (found, next) = (dispatcher.append_block(), dispatcher.append_block());
        b.branch(b.equal(wanted, kernel.stub), found, next);
        b.move_to_end(found);
        launch(host, &b, kernel.function, argument_list);
        b.ret(Type::int(1).constant(1));
        b.move_to_end(next);
    }
    b.call(declare(host, POP, Type::function(Type::ptr(), &[], false)), &[]);
    b.ret_zero();
}

/// clang writes `if (push(…) == 0) stub(…)`.
fn launched_after(push: Value, stubs: &HashSet<Value>) -> Option<Value> {
    let branch = *push.users().first()?.users().first()?;
    let [skipped, taken] = branch.block().successors()[..] else { return None };
    let (mut seen, mut pending, mut calls) = (HashSet::from_iter([skipped, taken]), vec![taken], vec![]);
    while let Some(block) = pending.pop() {
        calls.extend(block.instructions().into_iter().filter(|instruction| instruction.is_call()));
        let next =
            block.terminator().invoke_successors().map_or_else(|| block.successors(), |(normal, _)| vec![normal]);
        pending.extend(next.into_iter().filter(|&next| seen.insert(next)));
    }
    let is_nested = calls.iter().any(|call| call.callee() == push.callee());
    calls.retain(|call| stubs.contains(&call.callee()));
    (!is_nested && calls.len() == 1).then(|| calls[0])
}

fn pass_directly(host: &Module, push: Value, call: Value) {
    let caller = push.parent();
    assert!(push.inline() && call.inline(), "both are small functions of known form");
    let inlined = |name| {
        let sites = host.function(name).map(Value::call_sites).unwrap_or_default();
        sites.into_iter().find(|site| site.parent() == caller).expect("it was just inlined")
    };
    let (push, pop) = (inlined(PUSH), inlined(POP));
    let configuration = push.operand(0);
    let is_lifetime = |user: &Value| user.is_call() && user.callee().name().starts_with("llvm.lifetime.");
    host.split_offset(configuration).0.users().into_iter().filter(is_lifetime).for_each(Value::erase);
    pop.replace_uses(configuration);
    pop.erase();
    push.erase();
}
