//! Tensor programs for other programs to call: as StableHLO, or as a shared library with a C header.

use crate::entry::{self, rename};
use crate::gradient;
use anyhow::{Result, ensure};
use qopt_ir::{Function, Op, Type};
use std::fmt::Write;

/// Which function of an MLIR file is wanted, or which gradient.
#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// With --emit or build: keep only this function
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// With --emit or build: make the function return its value and its gradients for these arguments
    #[arg(long, value_name = "INDICES", value_delimiter = ',')]
    pub grad: Vec<usize>,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.entry.is_none() && self.grad.is_empty()
    }

    /// Leaves one public function, under the name that the chosen one had.
    pub fn apply(&self, module: Op, file: &str) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut entry = entry::named(module, self.entry.as_deref(), file)?;
        if !self.grad.is_empty() {
            let (name, primal) = (entry.symbol(), entry);
            ensure!(
                !primal.signature().0.iter().any(|ty| ty.is_memref()),
                "--grad needs `{name}` to take tensors or scalars"
            );
            rename(primal, &format!("{name}.primal"));
            entry = gradient::add_function(primal, &self.grad)?.function;
            rename(entry, name);
        }
        entry::keep_only(entry);
        Ok(())
    }
}

fn c_element(ty: Type) -> Option<String> {
    let element = ty.element();
    if let Some(part) = element.complex_part() {
        return c_element(part).filter(|_| ty.is_tensor());
    }
    Some(match (element.is_float(), element.width()?) {
        (true, 64) => "double".into(),
        (true, 32) => "float".into(),
        (true, 16) if ty.is_tensor() => "uint16_t".into(),
        (false, 1) => "bool".into(),
        (false, width @ (8 | 16 | 32 | 64)) => format!("{}int{width}_t", if element.is_unsigned() { "u" } else { "" }),
        _ => return None,
    })
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
}

fn declaration(function: Function) -> Option<String> {
    let (inputs, results) = qopt_tensor::original_type(function);
    let (tensors, scalars): (Vec<Type>, Vec<Type>) = results.into_iter().partition(|ty| ty.is_tensor());
    let parameter =
        |ty: Type, qualifier: &str, name: String| match c_element(ty).filter(|_| ty.is_tensor() || !ty.is_shaped())? {
            element if ty.is_tensor() => Some(format!("\n    {qualifier}{element} *{name} /* {ty} */")),
            element => Some(format!("\n    {element} {name}")),
        };
    let arguments = inputs.iter().enumerate().map(|(index, &ty)| parameter(ty, "const ", format!("argument{index}")));
    let outputs = tensors.iter().enumerate().map(|(index, &ty)| parameter(ty, "", format!("result{index}")));
    let parameters = arguments.chain(outputs).collect::<Option<Vec<_>>>()?.join(",");
    let returned = match scalars[..] {
        [] => "void".into(),
        [ty] if !ty.is_shaped() => c_element(ty)?,
        _ => return None,
    };
    is_identifier(function.symbol()).then(|| format!("{returned} {}({parameters});", function.symbol()))
}

/// Declares the public functions on tensors, if there are any. `main` takes the name of its module, which JAX gives.
pub fn header(module: Op) -> Result<Option<String>> {
    let mut declarations = String::new();
    for function in entry::public_functions(module) {
        let (inputs, results) = function.signature();
        if !inputs.iter().chain(&results).any(|ty| ty.is_tensor()) {
            continue;
        }
        if function.symbol() == "main" {
            rename(function, module.symbol_name().filter(|name| is_identifier(name)).unwrap_or("qopt_main"));
        }
        let declared = declaration(function);
        ensure!(declared.is_some(), "C cannot declare `{}`, a `{}`", function.symbol(), function.function_type());
        writeln!(declarations, "{}\n", declared.unwrap_or_default())?;
    }
    Ok((!declarations.is_empty()).then(|| include_str!("library.h").replace("DECLARATIONS\n", &declarations)))
}
