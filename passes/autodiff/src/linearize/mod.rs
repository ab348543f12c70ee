//! Builds, from each function of a program, one that also computes tangents and keeps shadow memory.
//!
//! That is forward mode as it stands. For reverse mode, the ops on tangents are later transposed, while all that
//! handles shadow pointers stays in the forward sweep, and shadows are kept until the backward one.
//!
//! A function's parameters, its results and a loop's carried values are each the primal ones, then the shadows, then
//! the tangents.

mod allocations;
mod bits;
mod calls;
mod copies;
mod custom;
mod explain;
mod handover;
mod memory;
mod pieces;

pub use allocations::clear_backward_shadows;
pub use custom::{RULE_OPERANDS, transpose_custom_call};
pub use handover::RUNS_BACKWARD;

use crate::analysis::{Facts, Interface, Lane, Placement, Step, is_number, is_pointer_like, moved_operands};
use crate::library::Model;
use crate::prepare::Program;
use bits::Term;
use qopt_ad::attributes::{DERIVATIVE, INACTIVE, PARALLEL};
use qopt_ad::{Activity, FORWARD_RULE, STATEFUL};
use qopt_ir::{Attr, Block, Builder, Function, HashMap, Op, Result, Symbols, Type, Value, ValueMap};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Shadow,
    Tangent(Lane),
}

/// One of the values that go with item `index` of a list.
#[derive(Clone, Copy)]
struct Slot {
    index: usize,
    direction: usize,
    part: Part,
}

/// The functions that were built. The root is first.
pub struct Linearized {
    pub functions: Vec<Function>,
    /// How many of each one's last parameters, and last results, are tangents.
    pub tangent_counts: HashMap<Function, (usize, usize)>,
}

struct Linearizer<'a> {
    program: &'a Program,
    interface: &'a Interface,
    facts: &'a Facts,
    symbols: &'a mut Symbols,
    width: usize,
    /// Where our directions start in the table of shadows by address.
    first_direction: i64,
    /// The objects whose shadows the runtime is told about, since they may take each other's place.
    replaceable: BTreeSet<usize>,
    derivatives: HashMap<Function, Function>,
    /// These five are keyed by the program's values, and by the direction.
    primal: ValueMap,
    shadows: HashMap<(Value, usize), Value>,
    tangents: HashMap<(Value, usize), Value>,
    terms: HashMap<(Value, usize), Vec<Term>>,
    pieces: HashMap<(Value, usize), pieces::Piece>,
    shadow_globals: HashMap<(Op, usize), &'static str>,
    assumes_no_nans: HashMap<Attr, bool>,
}

pub fn linearize(
    program: &Program,
    interface: &Interface,
    facts: &Facts,
    width: usize,
    symbols: &mut Symbols,
) -> Result<Linearized> {
    let (derivatives, primal, shadows, tangents, terms, pieces, shadow_globals, assumes_no_nans) = Default::default();
    let mut linearizer = Linearizer {
        program,
        interface,
        facts,
        symbols,
        width,
        first_direction: allocations::first_free_direction(&facts.flows),
        replaceable: handover::replaceable_objects(facts, interface),
        derivatives,
        primal,
        shadows,
        tangents,
        terms,
        pieces,
        shadow_globals,
        assumes_no_nans,
    };
    let tangent_counts = program.functions.iter().map(|&function| linearizer.declare(function)).collect();
    program.functions.iter().try_for_each(|&function| linearizer.define(function))?;
    let functions: Vec<_> = program.functions.iter().map(|function| linearizer.derivatives[function]).collect();
    linearizer.prepare_shadows_at_entry(functions[0]);
    linearizer.add_handover(functions[0]);
    Ok(Linearized { functions, tangent_counts })
}

impl Linearizer<'_> {
    fn has_shadow(&self, value: Value) -> bool {
        self.reaches(value, |placement| placement != Placement::Nowhere)
    }

    fn reaches(&self, pointer: Value, wanted: impl Fn(Placement) -> bool) -> bool {
        self.facts.points_to.objects_of(pointer).any(|object| wanted(self.facts.shadows.placement(object)))
    }

    fn parts(&self, value: Value) -> Vec<Part> {
        let lanes = self.facts.activity.lanes(value).into_iter().map(Part::Tangent);
        (self.has_shadow(value) && value.ty().struct_fields().is_none())
            .then_some(Part::Shadow)
            .into_iter()
            .chain(lanes)
            .collect()
    }

    fn arrange(&self, parts: impl Iterator<Item = Vec<Part>>) -> Vec<Slot> {
        let mut slots = vec![];
        for (index, parts) in parts.enumerate() {
            slots.extend(
                (0..self.width).flat_map(|direction| parts.iter().map(move |&part| Slot { index, direction, part })),
            );
        }
        slots.sort_by_key(|slot| slot.part != Part::Shadow);
        slots
    }

    fn slots(&self, values: &[Value]) -> Vec<Slot> {
        self.arrange(values.iter().map(|&value| self.parts(value)))
    }

    /// Slots that serve two lists, such as a loop's arguments and its results.
    fn shared_slots(&self, first: &[Value], second: &[Value]) -> Vec<Slot> {
        let richer = |(&a, &b)| [self.parts(b), self.parts(a)].into_iter().max_by_key(Vec::len).unwrap_or_default();
        self.arrange(first.iter().zip(second).map(richer))
    }

    /// The slots of a function's parameters and of its results.
    fn signature_slots(&self, function: Function) -> [Vec<Slot>; 2] {
        let (parameters, results) = (function.body().arguments(), function.body().terminator().operands());
        if function != self.program.root {
            return [self.slots(&parameters), self.slots(&results)];
        }
        let given = |(value, &activity): (Value, &Activity)| match activity {
            Activity::Const => vec![],
            _ if is_number(value.ty()) => vec![Part::Tangent(Lane::at(value.ty(), 0))],
            _ => vec![Part::Shadow],
        };
        [(parameters, &self.interface.arguments), (results, &self.interface.results)]
            .map(|(values, activities)| self.arrange(values.into_iter().zip(activities).map(given)))
    }

    fn types(values: &[Value], slots: &[Slot]) -> Vec<Type> {
        let of_slot = |slot: &Slot| match slot.part {
            Part::Shadow => values[slot.index].ty(),
            Part::Tangent(lane) => lane.float,
        };
        Type::of_all(values).into_iter().chain(slots.iter().map(of_slot)).collect()
    }

    /// The copies of `values`, followed by what fills the slots.
    fn gather(&mut self, b: &Builder, values: &[Value], slots: &[Slot]) -> Vec<Value> {
        let mut all = self.primal.apply_all(values);
        all.extend(slots.iter().map(|&Slot { index, direction, part }| match part {
            Part::Shadow => self.shadow(values[index], direction),
            Part::Tangent(lane) => self.lane(b, values[index], lane, direction).unwrap_or_else(|| b.zero(lane.float)),
        }));
        all
    }

    /// The inverse of `gather`.
    fn scatter(&mut self, values: &[Value], slots: &[Slot], all: &[Value]) {
        self.primal.insert_all(values, all);
        for (&Slot { index, direction, part }, &new) in slots.iter().zip(&all[values.len()..]) {
            match part {
                Part::Shadow => _ = self.shadows.insert((values[index], direction), new),
                Part::Tangent(lane) => self.set_lane(values[index], lane, direction, new),
            }
        }
    }

    /// A pointer to memory without a shadow is its own.
    fn shadow(&self, value: Value, direction: usize) -> Value {
        self.shadows.get(&(value, direction)).copied().unwrap_or_else(|| self.primal.apply(value))
    }

    fn tangent(&self, value: Value, direction: usize) -> Option<Value> {
        self.tangents.get(&(value, direction)).copied()
    }

    fn declare(&mut self, function: Function) -> (Function, (usize, usize)) {
        let [parameters, results] = self.signature_slots(function);
        let inputs = Self::types(&function.body().arguments(), &parameters);
        let outputs = Self::types(&function.body().terminator().operands(), &results);
        let mode = if self.interface.is_reverse { "gradient" } else { "tangent" };
        let name = format!("{}.{mode}", self.program.name_of(function));
        let derivative = self.symbols.add_function(&name, &inputs, &outputs, function.location());
        derivative.set_attr(DERIVATIVE, function.context().unit_attr());
        self.derivatives.insert(function, derivative);
        let count = |slots: &[Slot]| slots.iter().filter(|slot| slot.part != Part::Shadow).count();
        (derivative, (count(&parameters), count(&results)))
    }

    fn define(&mut self, function: Function) -> Result<()> {
        let ([parameters, results], entry) = (self.signature_slots(function), self.derivatives[&function].body());
        self.scatter(&function.body().arguments(), &parameters, &entry.arguments());
        for parameter in function.body().arguments() {
            for direction in (0..self.width).filter(|_| function == self.program.root) {
                self.complete_shadow(
                    &Builder::at_end(entry),
                    parameter,
                    direction,
                    self.shadows.get(&(parameter, direction)).copied(),
                );
            }
        }
        self.block(function.body(), entry, 0, &results)
    }

    /// Fills `new` from `old`. The terminator's first `fixed` operands have no slots.
    fn block(&mut self, old: Block, new: Block, fixed: usize, slots: &[Slot]) -> Result<()> {
        for op in old.body_ops() {
            let b = &Builder::at_end(new).at(op.location());
            match qopt_reversal::is_structured(op) {
                true => self.structured(b, op)?,
                false => self.leaf(b, op).map_err(|error| self.explain(error, op))?,
            }
        }
        let (exit, b) = (old.terminator(), &Builder::at_end(new).at(old.terminator().location()));
        let operands = exit.operands();
        let all = [self.primal.apply_all(&operands[..fixed]), self.gather(b, &operands[fixed..], slots)].concat();
        b.clone_with(exit, &all);
        Ok(())
    }

    fn structured(&mut self, b: &Builder, op: Op) -> Result<()> {
        let (operands, results, blocks) = (op.operands(), op.results(), op.blocks());
        // For each block: its arguments that have no slots, their slots, and the same for its terminator.
        let (fixed, entering, leaving) = match op.name() {
            "scf.if" => (1, vec![], self.slots(&results)),
            "scf.for" => {
                let slots = self.shared_slots(&blocks[0].arguments()[1..], &results);
                (3, slots.clone(), slots)
            }
            _ => (0, self.slots(&blocks[0].arguments()), self.shared_slots(&blocks[1].arguments(), &results)),
        };
        let all = [self.primal.apply_all(&operands[..fixed]), self.gather(b, &operands[fixed..], &entering)].concat();
        let new = b.op(op.name()).operands(&all).results(&Self::types(&results, &leaving)).attrs(&op.attrs());
        let new = new.regions(op.region_count()).build();

        for (index, old) in blocks.into_iter().enumerate() {
            let is_after = op.is("scf.while") && index == 1;
            let (taken, given) = if is_after { (&leaving, &entering) } else { (&entering, &leaving) };
            let mut arguments = old.arguments();
            let carried = arguments.split_off(op.is("scf.for").into());
            let block = new
                .region(index)
                .add_block(&[Type::of_all(&arguments), Self::types(&carried, taken)].concat(), op.location());
            self.primal.insert_all(&arguments, &block.arguments());
            self.scatter(&carried, taken, &block.arguments()[arguments.len()..]);
            self.block(old, block, old.terminator().is("scf.condition").into(), given)?;
        }
        if new.has_attr(PARALLEL) && (!self.allows_threads() || self.may_report(new)) {
            new.remove_attr(PARALLEL);
        }
        self.scatter(&results, &leaving, &new.results());
        Ok(())
    }

    /// The table of shadows belongs to one thread. Neither an adjoint that says its type nor one that a registered
    /// derivative updates is added with `ad.accumulate`.
    fn allows_threads(&self) -> bool {
        let updates_shadow = |&(op, step): &(Op, Step)| {
            matches!(step, Step::External(Model::Custom)) && op.operands().into_iter().any(is_pointer_like)
        };
        !self.facts.shadows.uses(Placement::ByAddress)
            && self.facts.mixed.is_empty()
            && !(self.interface.is_reverse && self.facts.flows.steps.iter().any(updates_shadow))
    }

    fn leaf(&mut self, b: &Builder, op: Op) -> Result<()> {
        if let Some(callee) = self.program.callee(op, self.symbols) {
            let [parameters, results] = self.signature_slots(callee);
            let call = b.call(self.derivatives[&callee], &self.gather(b, &op.operands(), &parameters));
            if self.interface.is_reverse
                && [Placement::Tape, Placement::Alongside].iter().any(|&p| self.facts.shadows.uses(p))
            {
                call.set_attr(qopt_reversal::USES_TAPE, b.unit_attr());
            }
            self.scatter(&op.results(), &results, &call.results());
            return Ok(());
        }
        match self.facts.flows.step(op) {
            Step::Access(access) => self.access(b, &access),
            Step::Bulk(bulk) => self.bulk(b, op, &bulk),
            Step::External(model) => self.external(b, op, model),
            Step::Other if self.facts.points_to.allocated_by(op).is_some() => self.allocation(b, op),
            Step::Other
                if self.interface.is_reverse && op.name().starts_with("ad.tape_") && !op.is("ad.tape_defer") =>
            {
                // An inner derivative's tape must last until our own backward sweep.
                op.results().iter().for_each(|&result| self.primal.insert(result, b.null()));
                Ok(())
            }
            Step::Move | Step::Other => {
                let copy = b.clone_op(op, &mut self.primal);
                (0..self.width).try_for_each(|direction| self.computation(b, op, copy, direction))
            }
        }
    }

    fn computation(&mut self, b: &Builder, op: Op, copy: Op, direction: usize) -> Result<()> {
        if let Some(result) = op.results().into_iter().find(|&result| self.has_shadow(result)) {
            self.derive_shadow(b, op, result, direction);
        }
        let is_stateful = op.context().hook(STATEFUL, op.name()).is_some();
        if !is_stateful
            && !op.is_effect_free()
            && self.facts.activity.has_varied_input(op)
            && op.captures().into_iter().any(is_pointer_like)
        {
            return Err(op.error(format!("cannot differentiate `{}`: it accesses active memory", op.name())));
        }
        if op.has_attr(INACTIVE)
            || !(is_stateful || op.results().iter().any(|&result| self.facts.activity.is_active(result)))
        {
            return Ok(());
        }
        if !is_stateful && self.bit_operation(b, op, direction)? {
            return Ok(());
        }
        let tangents: Vec<_> = op.operands().into_iter().map(|operand| self.tangent(operand, direction)).collect();
        let is_captured = |value: &Value| !op.operands().contains(value) && self.tangent(*value, direction).is_some();
        if op.region_count() > 0 && op.captures().iter().any(is_captured) {
            return Err(
                op.error(format!("cannot differentiate `{}`: its body uses an active value from outside", op.name()))
            );
        }
        if !is_stateful && tangents.iter().all(Option::is_none) {
            return Ok(());
        }
        let last = b.block().last();
        let results = match (b.hook(FORWARD_RULE, op.name()), moved_operands(op)) {
            (Some(rule), _) => rule.call(b, copy, &tangents)?,
            (None, Some(sources)) => vec![self.tangent(sources[0], direction)],
            (None, None) => {
                let name = op.attr("intrin").and_then(Attr::as_str).unwrap_or(op.name());
                return Err(op.error(format!("cannot differentiate `{name}`: it has no derivative rule")));
            }
        };
        self.pass_on_fast_math(op, last);
        for (result, tangent) in op.results().into_iter().zip(results) {
            self.tangents.extend(tangent.map(|tangent| ((result, direction), tangent)));
        }
        Ok(())
    }

    /// Where the user has ruled out NaNs, the products after `last` need not keep a zero tangent zero.
    fn pass_on_fast_math(&mut self, op: Op, last: Option<Op>) {
        let Some(flags) = op.attr("fastmath") else { return };
        if *self.assumes_no_nans.entry(flags).or_insert_with(|| op.has_fast_math("nnan") && op.has_fast_math("ninf")) {
            let built = std::iter::successors(last.and_then(Op::next), |op| op.next());
            built
                .filter(|op| op.has_attr("fastmath") || op.is("ad.scale") || op.is("ad.divide"))
                .for_each(|op| op.set_attr("fastmath", flags));
        }
    }
}
