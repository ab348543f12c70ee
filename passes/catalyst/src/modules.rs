//! Merges the module of each circuit into the outermost one.

use qopt_ir::{Attr, Function, HashMap, Op, Result, Symbols};

/// Catalyst's passes that leave a circuit's results as they are, so that it may run without them.
const OPTIMISATIONS: &[&str] = &[
    "cancel-inverses",
    "combine-global-phases",
    "decompose-lowering",
    "diagonalize-final-measurements",
    "disentangle-cnot",
    "disentangle-swap",
    "empty",
    "ions-decomposition",
    "loop-boundary",
    "merge-rotations",
    "parity-synth",
    "remove-chained-self-inverse",
    "split-non-commuting",
    "split-to-single-terms",
];

fn nested_modules(module: Op) -> Vec<Op> {
    module.body().ops().into_iter().filter(|op| op.is("builtin.module")).collect()
}

pub fn flatten(module: Op) -> Result<()> {
    let mut symbols = Symbols::new(module);
    // By the text of a reference such as `@module::@function`.
    let mut outer_names = HashMap::default();
    for inner in nested_modules(module) {
        if inner.has_attr("transform.with_named_sequence") {
            drop_transforms(inner)?;
            continue;
        }
        flatten(inner)?;
        let (ops, mut inner_names) = (inner.walk(), HashMap::default());
        let reference = |name: Option<&str>| module.context().symbol_attr(name.unwrap_or_default()).to_string();
        for op in inner.body().ops() {
            let Some(old) = op.symbol_name() else { continue };
            let new = symbols.insert(op, old);
            if op.cast::<Function>().is_some() {
                op.make_private();
            }
            inner_names.insert(reference(Some(old)), new);
            outer_names.insert(format!("{}::{}", reference(inner.symbol_name()), reference(Some(old))), new);
        }
        rename_callees(&ops, &inner_names);
        inner.erase();
    }
    rename_callees(&module.walk(), &outer_names);
    Ok(())
}

fn rename_callees(ops: &[Op], names: &HashMap<String, &str>) {
    for op in ops {
        if let Some(name) = op.attr("callee").and_then(|old| names.get(&old.to_string())) {
            op.set_attr("callee", op.context().symbol_attr(name));
        }
    }
}

fn drop_transforms(module: Op) -> Result<()> {
    for op in module.walk().into_iter().filter(|op| op.is("transform.apply_registered_pass")) {
        let name = op.attr("pass_name").and_then(Attr::as_str).unwrap_or_default();
        if !OPTIMISATIONS.contains(&name) {
            return Err(op.error(format!("Catalyst's pass `{name}` may change the results, and qopt does not have it")));
        }
    }
    module.erase();
    Ok(())
}
