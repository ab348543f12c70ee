//! The variables and annotations by which a program registers custom derivatives and inactive code.

use qopt_ir::llvm::{Linkage, Module, Result, Value};
use qopt_markers::names::{self, Registration};

pub struct Registrations {
    /// Each registering variable, with the symbol that it is about.
    entries: Vec<(Value, Value)>,
}

impl Registrations {
    /// Keeps the registering variables alive, and turns what makes a function inactive into an attribute.
    pub fn protect(host: &Module) -> Result<Self> {
        read_annotations(host);
        let mut entries = Vec::new();
        for variable in host.variables() {
            let (Some(kind), Some(contents)) = (names::registration(&variable.name()), variable.initializer()) else {
                continue;
            };
            let mut subject = contents;
            while !subject.is_symbol() && !subject.operands().is_empty() {
                subject = subject.operand(0);
            }
            if !subject.is_symbol() {
                let file = host.source_name();
                return Err(qopt_ir::llvm::Error(format!(
                    "{file}: error: `{}` must begin with the address of what it registers",
                    variable.name()
                )));
            }
            if kind == Registration::Inactive && subject.is_function() {
                subject.add_attribute(names::INACTIVE);
            }
            host.forget_used(variable);
            variable.set_linkage(Linkage::External);
            entries.push((variable, subject));
        }
        Ok(Self { entries })
    }

    /// The variables that say something about `symbol`.
    pub fn about(&self, symbol: Value) -> impl Iterator<Item = Value> {
        self.entries.iter().filter(move |(_, subject)| *subject == symbol).map(|&(variable, _)| variable)
    }
}

pub fn is_registration(symbol: Value) -> bool {
    symbol.is_variable() && names::registration(&symbol.name()).is_some()
}

/// `__attribute__((annotate("enzyme_inactive")))`, and its relative for `enzyme_function_like`.
fn read_annotations(host: &Module) {
    let Some(table) = host.variable("llvm.global.annotations").and_then(Value::initializer) else { return };
    for entry in table.operands() {
        let (subject, text) = (entry.operand(0), entry.operand(1));
        let (kind, contents) = match text.is_variable().then(|| text.initializer()?.as_text()).flatten() {
            Some(text) if text == names::INACTIVE => ("inactive_global", subject),
            Some(text) if text.starts_with(names::LIKE) => ("function_like", entry),
            _ => continue,
        };
        host.add_variable(&format!("__enzyme_{kind}.{}", subject.name()), contents.ty())
            .set_initializer(Some(contents));
    }
}

pub fn has_registrations(module: &Module) -> bool {
    module
        .variables()
        .into_iter()
        .any(|variable| is_registration(variable) || variable.name() == "llvm.global.annotations")
}
