//! Keeps the promise that a subscript such as `layer * rows * columns` does not overflow.
//!
//! LLVM's `licm` would hoist `rows * columns` and drop `nsw` from both products, so that no analysis could tell one
//! layer from the next. It leaves a product alone that has a second use, so each gets a fake one meanwhile.

use qopt_ir::llvm::{Builder, Module, Opcode, Type, Value};

const FAKE_USE: &str = "llvm.fake.use";

pub(crate) fn keeping_products<T>(module: &Module, simplify: impl FnOnce() -> T) -> T {
    let is_exact = |value: &Value| value.is_a(Opcode::Multiply) && value.has_no_signed_wrap();
    let fake_use = module.declare_function(FAKE_USE, Type::function(Type::void(), &[], true));
    for outer in module.definitions().into_iter().flat_map(Value::instructions).filter(is_exact) {
        for inner in outer.operands().into_iter().filter(is_exact) {
            Builder::before(outer).call(fake_use, &[inner]);
        }
    }
    let outcome = simplify();
    if let Some(fake_use) = module.function(FAKE_USE) {
        fake_use.users().into_iter().for_each(Value::erase);
        fake_use.erase();
    }
    outcome
}
