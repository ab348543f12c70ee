//! Makes the function, or the two functions, that one request asks for.

use crate::analysis::{Interface, Placement, is_number};
use crate::disguises;
use crate::linearize::{Linearized, clear_backward_shadows, linearize};
use crate::prepare::{Program, leaf_types};
use crate::rules::{MAY_HOLD_ADDRESS, MIXED, TENTATIVE};
use crate::transpose::Transposer;
use qopt_ad::attributes::{AUGMENT_RULE, FORWARD_RULE, LINEAR};
use qopt_ad::{Activity, Mode, Request};
use qopt_ir::{Function, Op, Result, Symbols, Type};
use qopt_reversal::{CallGraph, Reversal, prune, remove_marks};

/// Parameters and results are flattened. In each list, a value's shadows, tangents or adjoints are next to each other.
#[derive(Clone, Copy)]
pub enum Derivative {
    /// `(arguments, shadows, tangents or seeds) -> (results if asked for, their shadows, tangents or gradients)`.
    Whole(Function),
    /// `(arguments, shadows) -> (results if asked for, their shadows, record)` and `(record, seeds) -> gradients`.
    /// The second `is_repeatable` unless it leaves adjoints in shadows that outlive it.
    Split { forward: Function, backward: Function, is_repeatable: bool },
}

/// How one scalar part of an argument or result takes part.
pub fn leaf_activity(whole: Activity, leaf: Type, mode: Mode, is_alone: bool) -> Activity {
    let is_address = leaf.is_pointer() || leaf.is_memref() || (is_alone && leaf == leaf.context().i64());
    match whole {
        Activity::Active if is_number(leaf) => whole,
        _ if whole.is_dup() && (is_address || (is_number(leaf) && mode == Mode::Forward)) => whole,
        _ => Activity::Const,
    }
}

fn leaf_activities(types: &[Type], activities: &[Activity], mode: Mode) -> Vec<Activity> {
    let of = |(&ty, &whole): (&Type, &Activity)| {
        leaf_types(ty).into_iter().map(move |leaf| leaf_activity(whole, leaf, mode, leaf == ty))
    };
    types.iter().zip(activities).flat_map(of).collect()
}

/// `is_nested` says that the derivative is differentiated in turn.
pub fn derive(request: &Request, is_nested: bool, symbols: &mut Symbols) -> Result<Derivative> {
    let (function, mode) = (request.function, request.mode);
    let (inputs, outputs) = function.signature();
    let is_restricted = |(index, &ty): (usize, &Type)| {
        vec![function.argument_attr(index, "llvm.noalias").is_some(); leaf_types(ty).len()]
    };
    let interface = Interface {
        arguments: leaf_activities(&inputs, &request.arguments, mode),
        results: leaf_activities(&outputs, &request.results, mode),
        restricted: inputs.iter().enumerate().flat_map(is_restricted).collect(),
        is_reverse: mode != Mode::Forward,
        is_split: matches!(mode, Mode::Augment | Mode::Finish),
        is_nested,
    };
    let last_before = symbols.module().body().last();
    let program = Program::new(function, if interface.is_reverse { AUGMENT_RULE } else { FORWARD_RULE }, symbols)?;
    let facts = disguises::remove(&program, &interface, symbols);
    let linearized = linearize(&program, &interface, &facts, request.width, symbols)?;
    program.erase();

    let root = linearized.functions[0];
    if !request.primal {
        let exit = root.body().terminator();
        exit.set_operands(&exit.operands()[interface.results.len()..]);
        root.update_type();
    }
    let mut derivative = match interface.is_reverse {
        true => transpose(&linearized, interface.is_split, !is_nested && mode == Mode::Reverse, symbols)?,
        false => {
            linearized.functions.iter().for_each(|function| prune(function.body(), symbols));
            Derivative::Whole(root)
        }
    };
    if let Derivative::Split { is_repeatable, .. } = &mut derivative {
        *is_repeatable = !facts.shadows.uses(Placement::Global) && !facts.shadows.uses(Placement::ByAddress);
    }
    let made = std::iter::successors(last_before.and_then(Op::next), |op| op.next());
    for function in made.filter_map(Op::cast::<Function>).collect::<Vec<_>>() {
        clear_backward_shadows(function);
        for op in function.walk() {
            remove_marks(op);
            [LINEAR, MAY_HOLD_ADDRESS, MIXED, TENTATIVE].iter().for_each(|name| op.remove_attr(name));
        }
    }
    Ok(derivative)
}

fn transpose(linearized: &Linearized, is_split: bool, is_final: bool, symbols: &mut Symbols) -> Result<Derivative> {
    let root = linearized.functions[0];
    let mut transposer = Transposer { linearized, symbols: Symbols::new(*root), may_checkpoint: is_final };
    let reversal = Reversal::new(&mut transposer, symbols);
    let derivative = if is_split {
        let split = reversal.split(root)?;
        Derivative::Split { forward: split.forward, backward: split.backward, is_repeatable: false }
    } else {
        let (entry, (input_count, output_count)) = (root.body(), linearized.tangent_counts[&root]);
        let first_input = entry.argument_count() - input_count;
        let inputs = entry.arguments().split_off(first_input);
        let outputs = entry.terminator().operands().split_off(entry.terminator().operand_count() - output_count);
        let seeds: Vec<_> = outputs.iter().map(|output| entry.add_argument(output.ty(), root.location())).collect();
        reversal.in_place(entry, &inputs, &seeds)?;
        (first_input..first_input + input_count).rev().for_each(|index| entry.erase_argument(index));
        root.update_type();
        Derivative::Whole(root)
    };
    // The engine split copies of all that have tangents.
    let kept = match derivative {
        Derivative::Whole(root) => root,
        Derivative::Split { forward, .. } => forward,
    };
    let called = CallGraph::default().reachable(kept, symbols);
    let unused = linearized.functions.iter().filter(|&function| *function != kept && !called.contains(function));
    Op::erase_all(&unused.map(|function| **function).collect::<Vec<_>>());
    Ok(derivative)
}
