//! Working copies of functions, and who calls whom.

use qopt_ir::{Attr, Block, Builder, Call, Function, HashMap, HashSet, Result, Symbols, Value, ValueMap};

/// Adds a private `func.func` that does what `function` does. Its signature is free to change.
pub fn copy_function(symbols: &mut Symbols, function: Function, name: &str) -> Result<Function> {
    let refuse = |why| Err(function.error(format!("cannot transform `{}`: {why}", function.symbol())));
    match function.region(0).blocks().len() {
        0 => return refuse("its body is not available"),
        1 if function.is_variadic() => return refuse("it takes a variable number of arguments"),
        1 => {}
        _ => return refuse("its control flow is not structured"),
    }
    let (inputs, results) = function.signature();
    let copy = symbols.add_function(name, &inputs, &results, function.location());
    let b = Builder::at_end(copy.body());
    let mut returned = inline_body(&b, function, &copy.body().arguments());
    if returned.len() != results.len() {
        // The function never returns.
        returned = results.iter().map(|&ty| b.poison(ty)).collect();
    }
    b.at(function.body().terminator().location()).func_return(&returned);
    Ok(copy)
}

/// Copies the one block of `function` to `b`, with memory of its own for what is passed by value. Returns its results.
pub fn inline_body(b: &Builder, function: Function, arguments: &[Value]) -> Vec<Value> {
    let by_value = |(index, argument)| {
        let Some(ty) = function.argument_attr(index, "llvm.byval").and_then(Attr::as_type) else { return argument };
        let own = b.alloca(ty, b.int(b.i64(), 1));
        b.move_bytes(own, argument, b.int(b.i64(), ty.size().expect("a type that is passed by value has a size")));
        own
    };
    let arguments: Vec<_> = arguments.iter().copied().enumerate().map(by_value).collect();
    b.clone_body(function.body(), &arguments, &mut ValueMap::new())
}

/// The direct calls between functions with bodies. It goes stale when a function's calls change.
#[derive(Default)]
pub struct CallGraph {
    callees: HashMap<Function, Vec<Function>>,
}

impl CallGraph {
    /// The functions that `block` calls, each once.
    pub fn called_in(block: Block, symbols: &Symbols) -> Vec<Function> {
        let mut seen = HashSet::default();
        let callees = block.descendants().into_iter().filter_map(|op| symbols.callee(op.cast::<Call>()?));
        callees.filter(|callee| callee.entry().is_some() && seen.insert(*callee)).collect()
    }

    /// The functions that `function` calls, directly or not. It is among them only if it is recursive.
    pub fn reachable(&mut self, function: Function, symbols: &Symbols) -> Vec<Function> {
        let (mut found, mut seen, mut pending) = (vec![], HashSet::default(), vec![function]);
        while let Some(caller) = pending.pop() {
            let direct = || caller.blocks().into_iter().flat_map(|block| Self::called_in(block, symbols)).collect();
            for &callee in self.callees.entry(caller).or_insert_with(direct).iter().filter(|&&f| seen.insert(f)) {
                found.push(callee);
                pending.push(callee);
            }
        }
        found
    }

    pub fn is_recursive(&mut self, function: Function, symbols: &Symbols) -> bool {
        self.reachable(function, symbols).contains(&function)
    }
}
