//! Calls of functions that are not differentiated through their bodies.

use super::Linearizer;
use crate::analysis::{Kinds, is_pointer_like};
use crate::library::{Model, plain_name};
use crate::requests::demangled;
use qopt_ad::attributes::{ALIAS, LINEAR};
use qopt_ir::{Builder, Call, Diagnostic, Op, Result};
use qopt_reversal::{ONLY_READS, PURE};

impl Linearizer<'_> {
    pub(super) fn external(&mut self, b: &Builder, op: Op, model: Model) -> Result<()> {
        match model {
            Model::Allocates { .. } => return self.allocation(b, op),
            Model::Frees => {
                self.free(b, op);
                return Ok(());
            }
            Model::Finds if self.interface.is_reverse && self.has_shadow(op.result(0)) => {
                return Err(op
                    .error("cannot reverse a derivative that keeps active values in memory without a shadow")
                    .help("pass that memory to the inner derivative as `enzyme_dup`, with a shadow"));
            }
            Model::Custom if self.facts.activity.is_call_active(op) => return self.custom(b, op),
            Model::Input { .. } if self.facts.activity.is_call_active(op) => {
                return Err(op
                    .error("cannot differentiate through a file: this may read back active values that were written")
                    .help("keep them in memory, or write the file in a function that is marked inactive"));
            }
            Model::Unknown if self.facts.activity.has_varied_input(op) && !self.is_harmless(op) => {
                return Err(self.refuse_call(op));
            }
            _ => {}
        }
        let copy = b.clone_op(op, &mut self.primal);
        self.tag_call(copy, op, model, false);
        for direction in 0..self.width {
            if let Model::Input { fills } = model {
                self.forget_overwritten(b, op, fills, direction);
            }
            let node = op.operands().into_iter().find(|&operand| self.has_shadow(operand));
            if let (Model::Links { .. }, Some(node)) = (model, node) {
                let shadows: Vec<_> =
                    op.operands().into_iter().map(|operand| self.shadow(operand, direction)).collect();
                let results = self.if_shadowed(b, (node, direction), &op.result_types(), |b| {
                    self.tag_call(b.clone_with(copy, &shadows), op, model, true).results()
                });
                op.results()
                    .into_iter()
                    .zip(results)
                    .for_each(|(result, shadow)| self.complete_shadow(b, result, direction, Some(shadow)));
            } else {
                op.results().into_iter().for_each(|result| self.complete_shadow(b, result, direction, None));
            }
        }
        Ok(())
    }

    /// What is read from a file or parsed from text is constant.
    fn forget_overwritten(&self, b: &Builder, op: Op, fills: bool, direction: usize) {
        let targets = op.operands().into_iter().enumerate().filter(|&(index, _)| fills == (index == 0));
        for (_, pointer) in targets.filter(|&(_, pointer)| self.holds_floats(pointer) && self.has_shadow(pointer)) {
            let (shadow, kinds) = (self.shadow_memory(pointer, None, direction), self.kinds_at(pointer, 4));
            self.if_shadowed(b, (pointer, direction), &[], |b| {
                if fills {
                    let bytes = b.muli(self.primal.apply(op.result(0)), self.primal.apply(op.operand(1)));
                    shadow.tag(b.zero_bytes(shadow.pointer, bytes)).set_attr(LINEAR, b.unit_attr());
                } else if kinds.any_of(Kinds::F32 | Kinds::F64) {
                    shadow.store_tangent(b, b.zero(if kinds.any_of(Kinds::F32) { b.f32() } else { b.f64() }));
                }
                vec![]
            });
        }
    }

    /// Says what a copy of the call `op` may do to memory.
    pub(super) fn tag_call(&self, copy: Op, op: Op, model: Model, is_shadow: bool) -> Op {
        let cx = op.context();
        let mut reached = self.facts.points_to.reachable_from(&op.operands());
        match model {
            Model::Pure => copy.set_attr(PURE, cx.unit_attr()),
            Model::Reads | Model::Measures | Model::Links { writes: false } => {
                copy.set_attr(ONLY_READS, cx.unit_attr())
            }
            Model::Links { .. } => {}
            _ => _ = reached.insert(crate::analysis::UNKNOWN),
        }
        copy.set_attr(ALIAS, cx.i32_array_attr(&self.facts.shadows.alias_ids(reached.into_iter(), None, is_shadow)));
        copy
    }

    /// Whether a call only computes results that the derivative does not depend on.
    fn is_harmless(&self, op: Op) -> bool {
        let callee = op.cast().and_then(|call| self.symbols.callee(call));
        let effects = callee.and_then(|callee| callee.attr("memory_effects")).map(|effects| effects.to_string());
        let only_reads = effects.is_some_and(|effects| !effects.contains("write"));
        let is_function_of_values = op.result_count() > 0 && !op.operands().into_iter().any(is_pointer_like);
        (only_reads || is_function_of_values)
            && !op.results().into_iter().any(|result| self.facts.activity.is_useful(result) || is_pointer_like(result))
    }

    fn refuse_call(&self, op: Op) -> Diagnostic {
        let callee = op.cast::<Call>().and_then(|call| self.symbols.callee(call));
        let Some(callee) = callee else {
            let what = if op.is("llvm.inline_asm") {
                "inline assembly"
            } else {
                "a call through a pointer whose target is not known"
            };
            return op
                .error(format!("cannot differentiate {what}"))
                .help("move it into a function, and register a derivative for that or mark it inactive");
        };
        let name = demangled(plain_name(callee.symbol()));
        let why = match callee.region(0).blocks().len() {
            0 => "its body is not available",
            1 => "it takes a variable number of arguments",
            _ => "its control flow is not structured",
        };
        op.error(format!("cannot differentiate `{name}`: {why}"))
            .help(format!("link its definition, register a derivative for it, or mark `{name}` inactive"))
    }
}
