//! Says, in the user's names, why an op that is refused has to be differentiated.

use super::Linearizer;
use crate::analysis::Origin;
use crate::requests::demangled;
use qopt_ir::{Diagnostic, Op, Value};

impl Linearizer<'_> {
    pub(super) fn explain(&self, mut error: Diagnostic, op: Op) -> Diagnostic {
        let root = self.program.root;
        let is_argument = |value: &Value| value.defining_op().is_none() && value.block() == root.body();
        error = match self.facts.activity.path_to_input(op).pop() {
            Some(argument) if is_argument(&argument) => {
                let message = format!("its input depends on {}, which is active", self.describe(argument.position()));
                error.note(root.location(), message)
            }
            Some(value) => {
                let load = value.defined_by("llvm.load");
                let source = load.and_then(|load| self.argument_behind(&load.operands()));
                let origin = source.map_or("which is active".to_owned(), |source| format!("which comes from {source}"));
                error.note(value.location(), format!("its input depends on this value, {origin}"))
            }
            None => {
                let source = self.argument_behind(&op.operands());
                let message = source.map_or_else(
                    || format!("it is given memory that is active in the derivative of `{}`", self.root_name()),
                    |source| format!("it is given active memory that comes from {source}"),
                );
                error.note(root.location(), message)
            }
        };
        self.program.with_call_chain(error, op, self.symbols)
    }

    fn root_name(&self) -> String {
        demangled(self.program.name_of(self.program.root))
    }

    fn describe(&self, parameter: usize) -> String {
        let name = self.program.parameter_names.get(parameter).filter(|name| !name.is_empty());
        let name = name.map_or(String::new(), |name| format!("`{name}`, "));
        format!("{name}argument {} of `{}`", parameter + 1, self.root_name())
    }

    /// A duplicated argument that these pointers may lead to.
    fn argument_behind(&self, pointers: &[Value]) -> Option<String> {
        let points_to = &self.facts.points_to;
        points_to.reachable_from(pointers).into_iter().find_map(|object| match points_to.origins[object] {
            Origin::Argument { index, .. } if self.interface.arguments[index].is_dup() => Some(self.describe(index)),
            _ => None,
        })
    }
}
