//! Turns C++ exceptions, Rust panics and `longjmp` into calls and branches, in LLVM IR without indirect calls.
//!
//! A call is *guarded* if a handler or a `setjmp` of the module may receive what leaves it. A guarded call goes to a
//! copy of its callee that takes a pointer to the unwinding state, sets a status there and returns, and the caller
//! branches on that status. A guarded call of an external function `f` goes to `f.nothrow`, which catches for real.
//! What nothing in the module receives is thrown again for real, so the code around sees no difference.
//!
//! A landing pad that only frees memory guards nothing, which keeps the common path of container code straight, unless
//! the program may catch what leaves the module. Even then it does not guard against running out of memory.
//!
//! Afterwards there is no `invoke`, `landingpad`, `resume` or `setjmp`. A thrown object is reached by ordinary loads
//! and stores, so it may hold active values.

mod jumps;
mod plan;
mod rewrite;
mod support;

use plan::Plan;
use qopt_ir::HashMap;
use qopt_ir::llvm::{AttributePlace, Linkage, Module, Result, Target, Type, Value};
use rewrite::Frame;
use support::Support;

/// Adds the code that really throws and catches to `native`. Says whether any call is guarded.
pub fn lower(module: &Module, native: &Module, target: &Target, is_caught_outside: bool) -> Result<bool> {
    let (functions, plan) = (module.definitions(), Plan::new(module, is_caught_outside));
    let (receivers, others): (Vec<_>, Vec<_>) = functions.into_iter().partition(|&function| plan.receives(function));
    let is_needed = !receivers.is_empty();
    if is_needed {
        let support = Support::link(module, native, target)?;
        let copies: HashMap<_, _> = plan
            .guarded_functions(&receivers)
            .into_iter()
            .map(|function| (function, guarded_copy(module, function)))
            .collect();
        let frame = |function, is_guarded| Frame {
            support: &support,
            plan: &plan,
            copies: &copies,
            target,
            function,
            is_guarded,
        };
        let guarded = module
            .definitions()
            .into_iter()
            .filter_map(|function| copies.get(&function))
            .map(|&copy| frame(copy, true));
        guarded.chain(receivers.into_iter().map(|function| frame(function, false))).try_for_each(Frame::rewrite)?;
        support.finish();
    }
    for function in others {
        function.calls().into_iter().for_each(|call| _ = call.into_plain_call());
        function.remove_unreachable_blocks();
        function.set_personality(None);
    }
    if is_needed {
        // A function whose every call is guarded is left unused.
        target.run_passes(module, "globaldce")?;
        refuse_inquiries(module)?;
    }
    Ok(is_needed)
}

/// What is left of these would look for the exception where the C++ library keeps it.
fn refuse_inquiries(module: &Module) -> Result<()> {
    let inquiries = [
        ("_ZSt17current_exceptionv", "std::current_exception"),
        ("_ZSt19uncaught_exceptionsv", "std::uncaught_exceptions"),
        ("_ZSt18uncaught_exceptionv", "std::uncaught_exception"),
        ("__cxa_current_exception_type", "abi::__cxa_current_exception_type"),
    ];
    for (symbol, name) in inquiries {
        if let Some(call) = module.function(symbol).and_then(|function| function.call_sites().pop()) {
            return Err(call.error(format!(
                "`{name}` cannot be used here in code that qopt transforms; catch by type, or rethrow with `throw;`"
            )));
        }
    }
    Ok(())
}

/// Whether `instruction` is a C++ `throw`, whose arguments are the object, its type and its destructor.
pub fn is_throw(instruction: Value) -> bool {
    instruction.is_call() && instruction.callee().name() == "__cxa_throw"
}

/// A copy with one more parameter, for the state.
fn guarded_copy(module: &Module, function: Value) -> Value {
    let signature = function.content_type();
    let parameters = [signature.parameters(), vec![Type::ptr()]].concat();
    let copy = module.add_function(
        &format!("{}.guarded", function.name()),
        Type::function(signature.result(), &parameters, signature.is_variadic()),
    );
    let body = function.clone_function();
    body.move_body(copy);
    body.erase();
    copy.set_linkage(Linkage::Internal);
    drop_promises(copy, parameters.len());
    copy
}

/// Removes from a function or call what is no longer true once it may return early with a status.
fn drop_promises(holder: Value, parameter_count: usize) {
    holder.remove_attributes(
        AttributePlace::Function,
        &["noreturn", "memory", "builtin", "allocsize", "allockind", "alloc-family"],
    );
    holder.remove_attributes(AttributePlace::Result, &["nonnull", "noundef", "dereferenceable", "range", "nofpclass"]);
    (0..parameter_count)
        .for_each(|index| holder.remove_attributes(AttributePlace::Parameter(index), &["returned", "initializes"]));
}
