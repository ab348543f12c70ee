//! Calls the derivatives that users registered. `qopt_ad::attributes` gives their signatures.

use super::Linearizer;
use crate::analysis::{is_number, is_pointer_like};
use crate::library::Model;
use crate::prepare::{assemble, leaf_types, leaves};
use crate::requests::demangled;
use qopt_ad::attributes::{AUGMENT_RULE, FORWARD_RULE, LINEAR, REVERSE_RULE};
use qopt_ir::{Attr, Builder, Call, Function, Op, Result, Symbols, Type, Value};

/// On the linear stand-in for a registered backward sweep: how many operands precede the tape and the tangents.
pub const RULE_OPERANDS: &str = "ad.rule_operands";

impl Linearizer<'_> {
    pub(super) fn custom(&mut self, b: &Builder, op: Op) -> Result<()> {
        let callee = op.cast::<Call>().and_then(|call| self.symbols.callee(call)).expect("the callee has a rule");
        let name = demangled(callee.symbol());
        let refuse =
            |why: &str| Err(op.error(format!("cannot use the derivative that is registered for `{name}`: {why}")));
        if op.result_types().iter().any(|&ty| ty.struct_fields().is_some() || ty.as_array().is_some()) {
            return refuse("the function returns a struct");
        }
        if self.width > 1 && op.operands().into_iter().any(is_pointer_like) {
            return refuse("it handles one direction, and running it again would repeat its effects");
        }
        for direction in 0..self.width {
            match self.interface.is_reverse {
                true => self.custom_reverse(b, op, callee, direction)?,
                false => self.custom_forward(b, op, callee, direction)?,
            }
        }
        Ok(())
    }

    fn rule(&self, op: Op, callee: Function, kind: &str) -> Result<Function> {
        let rule = callee.attr(kind).and_then(Attr::as_symbol).and_then(|name| self.symbols.function(name));
        rule.ok_or_else(|| op.error(format!("`{}` lacks the function that its `{kind}` should name", callee.symbol())))
    }

    /// Each argument, followed by its shadow or tangent if `is_doubled`.
    fn rule_arguments(&self, b: &Builder, op: Op, direction: usize, is_doubled: impl Fn(Value) -> bool) -> Vec<Value> {
        let companion = |argument: Value| match is_pointer_like(argument) {
            true => self.shadow(argument, direction),
            false => self.tangent(argument, direction).unwrap_or_else(|| b.zero(argument.ty())),
        };
        let each = |argument| {
            std::iter::once(self.primal.apply(argument)).chain(is_doubled(argument).then(|| companion(argument)))
        };
        op.operands().into_iter().flat_map(each).collect()
    }

    /// Records the result of `op`, calling the function itself if its rule did not return it.
    fn set_result(&mut self, b: &Builder, op: Op, from_rule: Option<Value>) {
        match (op.results().first(), from_rule) {
            (Some(&result), Some(value)) => self.primal.insert(result, value),
            (Some(&result), None) if self.primal.get(result).is_none() => {
                let copy = b.clone_op(op, &mut self.primal);
                self.tag_call(copy, op, Model::Custom, false);
            }
            _ => {}
        }
    }

    fn custom_forward(&mut self, b: &Builder, op: Op, callee: Function, direction: usize) -> Result<()> {
        let rule = self.rule(op, callee, FORWARD_RULE)?;
        let doubles_all = parameters_of(rule, usize::MAX).len() == 2 * op.operand_count();
        let arguments = self.rule_arguments(b, op, direction, |argument| doubles_all || !argument.ty().is_integer());
        let returned = call_rule(b, op, rule, &arguments)?;
        let Some(&result) = op.results().first() else { return Ok(()) };
        if returned.len() > 2 || returned.is_empty() || returned.iter().any(|value| value.ty() != result.ty()) {
            return Err(mismatch(op, rule, "return the result's tangent, or a struct of the result and its tangent"));
        }
        self.set_result(b, op, (returned.len() == 2).then(|| returned[0]));
        let companions = if is_number(result.ty()) { &mut self.tangents } else { &mut self.shadows };
        companions.insert((result, direction), returned[returned.len() - 1]);
        Ok(())
    }

    fn custom_reverse(&mut self, b: &Builder, op: Op, callee: Function, direction: usize) -> Result<()> {
        let (augment, reverse) = (self.rule(op, callee, AUGMENT_RULE)?, self.rule(op, callee, REVERSE_RULE)?);
        let arguments = self.rule_arguments(b, op, direction, is_pointer_like);
        let mut tape = call_rule(b, op, augment, &arguments)?;
        let result = op.results().first().copied();
        if let Some(result) = result {
            let is_like_result = |value: &mut Value| value.ty() == result.ty();
            if is_pointer_like(result) && tape.len() == 3 {
                self.shadows.extend(tape.pop().map(|shadow| ((result, direction), shadow)));
            }
            self.set_result(b, op, tape.pop_if(is_like_result));
        }

        let outputs: Vec<_> = result.map(Value::ty).filter(|&ty| is_number(ty)).into_iter().collect();
        let expected = [Type::of_all(&arguments), outputs.clone()].concat();
        let parameters = parameters_of(reverse, expected.len());
        tape.truncate(parameters.len().saturating_sub(expected.len()));
        tape.extend(parameters.iter().skip(expected.len() + tape.len()).map(|&ty| b.zero(ty)));
        if parameters != [expected, Type::of_all(&tape)].concat() {
            return Err(mismatch(
                op,
                reverse,
                "take each argument, a shadow after each pointer, the result's adjoint and the tape",
            ));
        }
        let numbers = op.operands().into_iter().filter(|argument| is_number(argument.ty()));
        let tangents: Vec<_> = numbers.map(|x| self.tangent(x, direction).unwrap_or_else(|| b.zero(x.ty()))).collect();
        let stand_in = b
            .op("func.call")
            .operands(&[&arguments[..], &tape, &tangents].concat())
            .results(&outputs)
            .attr("callee", b.symbol_attr(reverse.symbol()))
            .attr(RULE_OPERANDS, b.i64_array_attr(&[arguments.len() as i64, tape.len() as i64]))
            .attr(LINEAR, b.unit_attr())
            .build();
        self.tangents
            .extend(result.zip(stand_in.results().first()).map(|(result, &tangent)| ((result, direction), tangent)));
        Ok(())
    }
}

fn mismatch(op: Op, rule: Function, expectation: &str) -> qopt_ir::Diagnostic {
    op.error(format!("the registered derivative `{}` has the wrong type", demangled(rule.symbol())))
        .note(rule.location(), format!("it must {expectation}"))
}

fn in_memory(rule: Function, index: usize, kind: &str) -> Option<Type> {
    rule.argument_attr(index, kind).and_then(Attr::as_type)
}

/// A rule's parameters without the address of a large result, and with a large struct after the first `plain` taken apart.
fn parameters_of(rule: Function, plain: usize) -> Vec<Type> {
    let declared =
        rule.signature().0.into_iter().enumerate().filter(|&(index, _)| in_memory(rule, index, "llvm.sret").is_none());
    let expand = |(place, (index, ty))| {
        in_memory(rule, index, "llvm.byval").filter(|_| place >= plain).map_or(vec![ty], leaf_types)
    };
    declared.enumerate().flat_map(expand).collect()
}

fn call_rule(b: &Builder, op: Op, rule: Function, arguments: &[Value]) -> Result<Vec<Value>> {
    if parameters_of(rule, usize::MAX) != Type::of_all(arguments) {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().to_string()).collect();
        return Err(mismatch(op, rule, &format!("take ({})", types.join(", "))));
    }
    Ok(call_flat(b, rule, arguments, &[]))
}

/// Calls a rule on the values of [`parameters_of`], and takes its results apart, with the vectors that the C ABI packs
/// floats into.
fn call_flat(b: &Builder, rule: Function, plain: &[Value], tape: &[Value]) -> Vec<Value> {
    let (count, variable) = (rule.signature().0.len(), |ty| b.alloca(ty, b.int(b.i64(), 1)));
    let result = (count > 0).then(|| in_memory(rule, 0, "llvm.sret")).flatten().map(|ty| (ty, variable(ty)));
    let mut arguments: Vec<Value> = result.iter().map(|&(_, place)| place).chain(plain.iter().copied()).collect();
    let tape = &mut tape.iter().copied();
    for index in arguments.len()..count {
        let spill = |ty| {
            let place = variable(ty);
            b.store(assemble(b, ty, tape), place);
            place
        };
        let spilled = in_memory(rule, index, "llvm.byval").map(spill);
        arguments.extend(spilled.or_else(|| tape.next()));
    }
    let returned = b.call(rule, &arguments).results().into_iter().chain(result.map(|(ty, place)| b.load(ty, place)));
    let elements = |value: Value| match value.ty().shape()[..] {
        [count] => (0..count).map(|i| b.extract_element(value, i)).collect(),
        _ => vec![value],
    };
    returned.flat_map(|result| leaves(b, result)).flat_map(elements).collect()
}

/// Calls the registered backward sweep for which `op` stands.
pub fn transpose_custom_call(
    b: &Builder,
    op: Op,
    adjoints: &[Option<Value>],
    symbols: &Symbols,
) -> Result<Vec<Option<Value>>> {
    let rule = op.cast().and_then(|call| symbols.callee(call)).expect("the stand-in names the rule");
    let counts = op.attr(RULE_OPERANDS).and_then(Attr::as_ints).expect("the op is a stand-in");
    let (operands, arguments, fixed) = (op.operands(), counts[0] as usize, (counts[0] + counts[1]) as usize);
    let seeds: Vec<_> =
        adjoints.iter().zip(op.result_types()).map(|(seed, ty)| seed.unwrap_or_else(|| b.zero(ty))).collect();
    let returned = call_flat(b, rule, &[&operands[..arguments], &seeds].concat(), &operands[arguments..fixed]);
    if Type::of_all(&returned) != Type::of_all(&operands[fixed..]) {
        return Err(mismatch(op, rule, "return the adjoint of each floating-point argument"));
    }
    Ok(std::iter::repeat_n(None, fixed).chain(returned.into_iter().map(Some)).collect())
}
