//! Inlines far more than LLVM would, because a loop or a container that is seen whole needs little or no tape.

use qopt_ir::llvm::{Linkage, Module, Value};
use qopt_ir::{HashMap, HashSet};
use qopt_markers::names::CANDIDATE;

/// The most instructions that inlining one function at all its calls may add.
const GROWTH: usize = 4000;
/// A function this small is inlined however often it is called.
const SMALL: usize = 60;
/// A function this large takes in only small ones, and those that nothing else calls.
const LARGE: usize = 20_000;

/// Says whether anything was inlined.
pub fn flatten(module: &Module) -> bool {
    let (order, recursive) = callees_first(module);
    let mut sizes = HashMap::default();
    let mut changed = false;
    let counts: HashMap<_, _> = order.iter().map(|&function| (function, function.call_sites().len())).collect();
    for function in order {
        let mut size = function.instructions().len();
        // Last first: inlining moves what follows the call to a new block.
        for call in function.calls().into_iter().rev() {
            let callee = call.callee();
            let Some(&added) = sizes.get(&callee) else { continue };
            let copies = counts[&callee].saturating_sub(1);
            let affordable = added <= SMALL || copies == 0 || (added * copies <= GROWTH && size < LARGE);
            let possible = callee.linkage() != Linkage::Weak
                && !recursive.contains(&callee)
                && call.call_signature() == callee.content_type();
            if affordable
                && possible
                && !callee.has_attribute("noreturn")
                && !callee.has_attribute(CANDIDATE)
                && !callee.content_type().is_variadic()
                && call.inline()
            {
                size += added;
                changed = true;
            }
        }
        // `setjmp` must stay in the frame that called it.
        if !function.calls().iter().any(|call| call.has_attribute("returns_twice")) {
            sizes.insert(function, size);
        }
    }
    changed
}

/// The defined functions, each after those it calls, and enough functions to break every cycle of calls.
pub fn callees_first(module: &Module) -> (Vec<Value>, HashSet<Value>) {
    fn visit(
        function: Value,
        finished: &mut HashMap<Value, bool>,
        order: &mut Vec<Value>,
        recursive: &mut HashSet<Value>,
    ) {
        match finished.get(&function) {
            Some(true) => {}
            Some(false) => drop(recursive.insert(function)),
            None => {
                finished.insert(function, false);
                let callees = function.calls().into_iter().map(Value::callee);
                callees
                    .filter(|callee| callee.is_function() && !callee.is_declaration())
                    .for_each(|callee| visit(callee, finished, order, recursive));
                finished.insert(function, true);
                order.push(function);
            }
        }
    }
    let (mut finished, mut order, mut recursive) = Default::default();
    module.definitions().into_iter().for_each(|function| visit(function, &mut finished, &mut order, &mut recursive));
    (order, recursive)
}
