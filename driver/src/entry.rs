//! Choosing the function of a module that is run or exported.

use anyhow::{Result, bail};
use qopt_ir::{Function, Op, Symbols};

fn defined_functions(module: Op) -> impl Iterator<Item = Function> {
    module.body().ops().into_iter().filter_map(Op::cast::<Function>).filter(|function| function.entry().is_some())
}

pub fn public_functions(module: Op) -> Vec<Function> {
    defined_functions(module).filter(|function| function.is_public()).collect()
}

/// Makes the other functions private, so that they are compiled only if they are called.
pub fn keep_only(entry: Function) {
    for function in defined_functions(entry.module()).filter(|function| function.is("func.func")) {
        function.make_private();
    }
    entry.make_public();
}

/// Without a `name`, it is `main` or else the only public function.
pub fn named(module: Op, name: Option<&str>, file: &str) -> Result<Function> {
    let (defined, public) = (defined_functions(module).collect::<Vec<_>>(), public_functions(module));
    match (defined.iter().find(|function| function.symbol() == name.unwrap_or("main")), name, &public[..]) {
        (Some(&function), ..) | (None, None, &[function]) => Ok(function),
        _ => {
            let names: Vec<_> = public.iter().take(20).map(|function| function.symbol()).collect();
            let choices =
                if names.is_empty() { String::new() } else { format!("; --entry may be {}", names.join(", ")) };
            bail!("{file} defines no function `{}`{choices}", name.unwrap_or("main"))
        }
    }
}

/// Takes a variant of the name if it is in use.
pub(crate) fn rename(function: Function, name: &str) {
    let (module, cx, old) = (function.module(), function.context(), function.symbol());
    let new = Symbols::new(module).insert(*function, name);
    for op in module.walk() {
        for (key, _) in op.attrs().into_iter().filter(|(_, value)| *value == cx.symbol_attr(old)) {
            op.set_attr(key, cx.symbol_attr(new));
        }
    }
}
