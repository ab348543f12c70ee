//! Reverse mode as a client of the reversal engine: reversing a linear op is transposing it.

use crate::analysis::is_shadow_id;
use crate::linearize::{Linearized, RULE_OPERANDS, RUNS_BACKWARD, transpose_custom_call};
use qopt_ad::TRANSPOSE_RULE;
use qopt_ad::attributes::{ALIAS, LINEAR};
use qopt_ir::{Attr, Builder, Function, Op, Result, Symbols, Value};
use qopt_reversal::{BACKWARD_ONLY, Client, Role};

pub struct Transposer<'a> {
    pub linearized: &'a Linearized,
    /// Finds registered derivatives.
    pub symbols: Symbols,
    /// False for a derivative that is differentiated in turn, since a snapshot has no derivative.
    pub may_checkpoint: bool,
}

impl Client for Transposer<'_> {
    fn role(&self, op: Op) -> Role {
        if op.has_attr(LINEAR) { Role::Backward } else { Role::Forward }
    }

    fn reverse(
        &mut self,
        b: &Builder,
        op: Op,
        adjoints: &[Option<Value>],
        linear: &[bool],
    ) -> Result<Vec<Option<Value>>> {
        if op.has_attr(RULE_OPERANDS) {
            return transpose_custom_call(b, op, adjoints, &self.symbols);
        }
        if op.has_attr(RUNS_BACKWARD) {
            b.clone_with(op, &op.operands()).remove_attr(RUNS_BACKWARD);
            return Ok(vec![]);
        }
        let rule = b.hook(TRANSPOSE_RULE, op.name()).ok_or_else(|| {
            op.error(format!("a derivative rule applies `{}` to a tangent, and that op has no transpose", op.name()))
        })?;
        let tangents = op.operands().into_iter().zip(linear).map(|(operand, &linear)| linear.then_some(operand));
        rule.call(b, op, &adjoints.iter().copied().chain(tangents).collect::<Vec<_>>())
    }

    fn may_repeat(&self, op: Op) -> bool {
        // Putting a shadow back as it was would undo its adjoints.
        let touches_shadow =
            op.attr(ALIAS).and_then(Attr::as_ints).is_some_and(|ids| ids.into_iter().any(is_shadow_id));
        self.may_checkpoint && (!touches_shadow || op.is("llvm.load") || op.has_attr(BACKWARD_ONLY))
    }

    fn stays_on_host(&self) -> bool {
        !self.symbols.module().has_attr(qopt_simt::ARCHITECTURE)
    }

    fn linear_signature(&self, function: Function) -> (usize, usize) {
        self.linearized.tangent_counts.get(&function).copied().unwrap_or_default()
    }
}
