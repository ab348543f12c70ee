//! Takes the special cases for no elements out of libstdc++'s `std::vector`.
//!
//! With them, a buffer is a choice between null and an allocation, and so is its end. Without them it is plainly one
//! allocation of a known size, which can be scratch, move to the tape, or be told apart from others.

use crate::models;
use qopt_ir::llvm::{Module, Result, Target, Type, Value};

const FILLS: &str = include_str!("vectors.ll");

/// The mangled name, type and size of each element that has models.
const ELEMENTS: [(&str, &str, &str); 6] = [
    ("d", "double", "8"),
    ("f", "float", "4"),
    ("i", "i32", "4"),
    ("j", "i32", "4"),
    ("l", "i64", "8"),
    ("m", "i64", "8"),
];

pub fn simplify(slice: &Module, target: &Target) -> Result<()> {
    slice.definitions().into_iter().for_each(allocate_even_if_empty);
    for (code, ty, size) in ELEMENTS {
        let replaced = [
            (format!("_ZSt27__uninitialized_default_n_aIP{code}m{code}ET_S1_T0_RSaIT1_E"), "zero"),
            (format!("_ZSt24__uninitialized_fill_n_aIP{code}m{code}{code}ET_S1_T0_RKT1_RSaIT2_E"), "fill"),
        ];
        let present: Vec<_> =
            replaced.iter().filter_map(|(name, model)| Some((slice.function(name)?, model))).collect();
        if !present.is_empty() {
            let text = FILLS.replace("CODE", code).replace("TYPE", ty).replace("SIZE", size);
            models::provide(slice, text.as_bytes(), target)?;
        }
        for (function, model) in present {
            function.replace_uses(slice.function(&format!("qopt.vector.{model}.{code}")).expect("it was provided"));
        }
    }
    Ok(())
}

/// The standard leaves open whether an empty vector's `data()` is null.
fn allocate_even_if_empty(function: Value) {
    if !(function.name().starts_with("_ZNSt12_Vector_baseI") && function.name().contains("E11_M_allocateEm")) {
        return;
    }
    let uses_default_allocator = |call: &Value| call.callee().name().starts_with("_ZNSt16allocator_traitsISaI");
    let (entry, allocation) = (function.blocks()[0], function.calls().into_iter().find(uses_default_allocator));
    if matches!(entry.successors()[..], [taken, _] if Some(taken) == allocation.map(Value::block)) {
        entry.terminator().set_operand(0, Type::int(1).constant(1));
    }
}
