//! Which functions act on the quantum state, themselves or through those that they call.

use qopt_circuit::irreversible_step;
use qopt_ir::{Call, Function, HashMap, HashSet, Op, Symbols};

/// The functions that hold, or directly call a function that holds, an op that passes `test`.
pub fn functions_reaching(module: Op, test: impl Fn(Op) -> bool) -> HashSet<&'static str> {
    functions_reaching_through(module, test, |_| true)
}

/// The same, by the calls that pass `follows` alone.
pub fn functions_reaching_through(
    module: Op,
    test: impl Fn(Op) -> bool,
    follows: impl Fn(Op) -> bool,
) -> HashSet<&'static str> {
    let mut callers: HashMap<&str, Vec<&'static str>> = HashMap::default();
    let mut pending = Vec::new();
    for function in module.find_all::<Function>() {
        for op in function.walk() {
            if let Some(callee) = op.cast().and_then(Call::callee).filter(|_| follows(op)) {
                callers.entry(callee).or_default().push(function.symbol());
            }
            if test(op) && pending.last() != Some(&function.symbol()) {
                pending.push(function.symbol());
            }
        }
    }
    let mut found = HashSet::default();
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(callers.get(name).into_iter().flatten());
        }
    }
    found
}

/// The first op that `root` reaches and that passes `test`, after the calls that lead to it.
pub fn find_path(symbols: &Symbols, root: Op, test: &impl Fn(Op) -> bool) -> Option<Vec<Op>> {
    let mut seen = HashSet::default();
    let mut pending = std::collections::VecDeque::from([(root, vec![])]);
    while let Some((holder, path)) = pending.pop_front() {
        for op in holder.walk() {
            if test(op) {
                return Some([path, vec![op]].concat());
            }
            if let Some(callee) = op.cast().and_then(|call| symbols.callee(call)).filter(|&callee| seen.insert(callee))
            {
                pending.push_back((*callee, [&path[..], &[op]].concat()));
            }
        }
    }
    None
}

/// Refuses a modifier around anything that is not unitary. `verb` says what the modifier would do.
pub fn require_unitary(symbols: &Symbols, modifier: Op, verb: &str) -> qopt_ir::Result<()> {
    let Some(path) = find_path(symbols, modifier, &|op| irreversible_step(op).is_some()) else { return Ok(()) };
    let (&culprit, calls) = path.split_last().expect("a path ends with the op that was found");
    let what = irreversible_step(culprit).unwrap_or_default();
    let error = modifier.error(format!("cannot {verb} a kernel that holds {what}"));
    let calls = calls.iter().filter(|call| call.location().position() != modifier.location().position());
    let error = calls.fold(error, |error, call| error.note(call.location(), "through this call"));
    Err(error.note(culprit.location(), format!("{what} is not unitary")))
}
