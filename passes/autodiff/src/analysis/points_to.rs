//! Which memory each pointer may reach, and where in it (Andersen's analysis, with offsets).
//!
//! One object stands for all memory of one origin. What an object holds is not told apart by field. A 64-bit integer
//! may be a pointer too.

use super::flows::{Flows, Step, is_pointer_like};
use super::{Class, Interface, Offset};
use crate::library::Model;
use crate::prepare::Program;
use qopt_ir::{Attr, GepOp, HashMap, Op, Symbols, Value};
use std::collections::{BTreeMap, BTreeSet};

pub type Object = usize;
pub type Pointees = BTreeMap<Object, Offset>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Memory that code outside the program made, other than through an argument.
    Unknown,
    /// What a parameter of the root reaches through `depth` loads. The last depth stands for all further ones.
    Argument {
        index: usize,
        depth: usize,
    },
    /// What the pointer at one place in an argument's memory leads to. Only [`PointsTo::by_field`] has these.
    /// It is named by that place, and by the place of the pointer that led there.
    Field {
        via: Offset,
        offset: Offset,
    },
    Global(Op),
    /// An `alloca`, a call of an allocator or a tape allocation.
    Allocation(Op),
}

pub const UNKNOWN: Object = 0;
const DEEPEST: usize = 2;

/// A set of pointees: a value's, an object's contents, or a helper.
type Node = usize;

enum Constraint {
    Shift { from: Node, to: Node, by: Offset },
    Load { pointer: Node, to: Node },
    Store { from: Node, pointer: Node },
}

#[derive(Default)]
pub struct PointsTo {
    pub origins: Vec<Origin>,
    objects: HashMap<Origin, Object>,
    sets: Vec<Pointees>,
    of_value: HashMap<Value, Node>,
    contents: Vec<Node>,
    constraints: Vec<Constraint>,
    nothing: Pointees,
    splits_fields: bool,
}

fn may_be_pointer(value: Value) -> bool {
    let ty = value.ty();
    is_pointer_like(value) || ty.width() == Some(64) && ty.is_integer() || ty.struct_fields().is_some()
}

pub fn is_constant_global(global: Op) -> bool {
    global.has_attr("constant")
}

impl PointsTo {
    pub fn new(program: &Program, interface: &Interface, flows: &Flows, symbols: &Symbols) -> Self {
        Self::default().analyze(program, interface, flows, symbols)
    }

    /// Takes the pointers in different fields of an argument to lead to different objects. That need not be true, so
    /// it serves only as evidence about types.
    pub fn by_field(program: &Program, interface: &Interface, flows: &Flows, symbols: &Symbols) -> Self {
        Self { splits_fields: true, ..Self::default() }.analyze(program, interface, flows, symbols)
    }

    fn analyze(self, program: &Program, interface: &Interface, flows: &Flows, symbols: &Symbols) -> Self {
        let mut analysis = self;
        analysis.object(Origin::Unknown);
        analysis.holds(UNKNOWN, UNKNOWN);
        for (index, argument) in program.root.body().arguments().into_iter().enumerate() {
            if is_pointer_like(argument) || (may_be_pointer(argument) && interface.arguments[index].is_dup()) {
                let chain: Vec<_> =
                    (0..=DEEPEST).map(|depth| analysis.object(Origin::Argument { index, depth })).collect();
                analysis.points_at(argument, chain[0]);
                (0..=DEEPEST).for_each(|depth| analysis.holds(chain[depth], chain[DEEPEST.min(depth + 1)]));
            }
        }
        flows.moves.iter().for_each(|&(from, to)| analysis.shift(from, to, Offset::ZERO));
        flows.steps.iter().for_each(|&(op, step)| analysis.add_step(op, step, symbols));
        analysis.solve();
        analysis
    }

    pub fn of(&self, value: Value) -> &Pointees {
        self.of_value.get(&value).map_or(&self.nothing, |&node| &self.sets[node])
    }

    pub fn objects_of(&self, value: Value) -> impl Iterator<Item = Object> {
        self.of(value).keys().copied()
    }

    /// The objects that the pointers inside an object may reach.
    pub fn held_by(&self, object: Object) -> impl Iterator<Item = Object> {
        self.sets[self.contents[object]].keys().copied()
    }

    /// These objects, and all that can be reached from them.
    pub fn closure(&self, objects: impl IntoIterator<Item = Object>) -> BTreeSet<Object> {
        let (mut all, mut pending) = (BTreeSet::new(), Vec::from_iter(objects));
        while let Some(object) = pending.pop() {
            if all.insert(object) {
                pending.extend(self.held_by(object));
            }
        }
        all
    }

    /// All that a function may reach from these arguments.
    pub fn reachable_from(&self, values: &[Value]) -> BTreeSet<Object> {
        self.closure(values.iter().flat_map(|&value| self.objects_of(value)))
    }

    pub fn allocated_by(&self, op: Op) -> Option<Object> {
        self.objects.get(&Origin::Allocation(op)).copied()
    }

    fn fresh(&mut self) -> Node {
        self.sets.push(Pointees::new());
        self.sets.len() - 1
    }

    fn node(&mut self, value: Value) -> Node {
        self.of_value.get(&value).copied().unwrap_or_else(|| {
            let node = self.fresh();
            self.of_value.insert(value, node);
            node
        })
    }

    fn object(&mut self, origin: Origin) -> Object {
        self.objects.get(&origin).copied().unwrap_or_else(|| {
            let contents = self.fresh();
            self.contents.push(contents);
            self.origins.push(origin);
            self.objects.insert(origin, self.origins.len() - 1);
            self.origins.len() - 1
        })
    }

    fn points_at(&mut self, value: Value, object: Object) {
        let node = self.node(value);
        self.sets[node].insert(object, Offset::ZERO);
    }

    fn holds(&mut self, holder: Object, object: Object) {
        self.sets[self.contents[holder]].insert(object, Offset::ZERO);
    }

    fn shift(&mut self, from: Value, to: Value, by: Offset) {
        if may_be_pointer(from) && may_be_pointer(to) && from.constant().is_none() {
            let (from, to) = (self.node(from), self.node(to));
            self.constraints.push(Constraint::Shift { from, to, by });
        }
    }

    fn add_step(&mut self, op: Op, step: Step, symbols: &Symbols) {
        match step {
            Step::Access(access) => {
                let is_number = !is_pointer_like(access.value) && access.class == Some(Class::Float);
                if may_be_pointer(access.value) && !is_number {
                    let (pointer, value) = (self.node(access.pointer), self.node(access.value));
                    self.constraints.push(match access.is_store {
                        true => Constraint::Store { from: value, pointer },
                        false => Constraint::Load { pointer, to: value },
                    });
                }
                access.piece_source().filter(|_| access.walks()).inspect(|&from| self.copy(from, access.pointer));
            }
            Step::Bulk(bulk) => _ = bulk.from.inspect(|&from| self.copy(from, bulk.to)),
            Step::External(model) => self.add_call(op, model),
            Step::Move => {}
            Step::Other => self.add_other(op, symbols),
        }
    }

    fn copy(&mut self, from: Value, to: Value) {
        let (from, to, anywhere, copied) = (self.node(from), self.node(to), self.fresh(), self.fresh());
        self.constraints.push(Constraint::Shift { from, to: anywhere, by: Offset::ANY });
        self.constraints.push(Constraint::Load { pointer: anywhere, to: copied });
        self.constraints.push(Constraint::Store { from: copied, pointer: to });
    }

    fn add_call(&mut self, op: Op, model: Model) {
        let (pointers, results) = (op.operands().into_iter().filter(|&v| is_pointer_like(v)), op.results());
        match model {
            Model::Allocates { .. } => self.allocate(op),
            Model::Finds => self.points_at(op.result(0), UNKNOWN),
            Model::Frees | Model::Measures | Model::Pure => {}
            Model::Links { writes } => {
                let linked = self.fresh();
                for from in pointers.map(|pointer| self.node(pointer)).collect::<Vec<_>>() {
                    self.constraints.push(Constraint::Shift { from, to: linked, by: Offset::ZERO });
                }
                self.constraints.push(Constraint::Load { pointer: linked, to: linked });
                self.constraints.extend(writes.then_some(Constraint::Store { from: linked, pointer: linked }));
                for result in results {
                    let to = self.node(result);
                    self.constraints.push(Constraint::Shift { from: linked, to, by: Offset::ZERO });
                }
            }
            Model::Reads | Model::Inactive | Model::Input { .. } | Model::Custom | Model::Unknown => {
                let returned: Vec<_> =
                    results.into_iter().filter(|&v| may_be_pointer(v) && !v.ty().is_integer()).collect();
                returned.iter().for_each(|&result| self.points_at(result, UNKNOWN));
                for pointer in pointers {
                    returned.iter().for_each(|&result| self.shift(pointer, result, Offset::ANY));
                    if matches!(model, Model::Inactive | Model::Unknown) {
                        let pointer = self.node(pointer);
                        self.constraints.push(Constraint::Store { from: self.contents[UNKNOWN], pointer });
                    }
                }
            }
        }
    }

    fn allocate(&mut self, op: Op) {
        let object = self.object(Origin::Allocation(op));
        self.points_at(op.result(0), object);
    }

    fn add_other(&mut self, op: Op, symbols: &Symbols) {
        let Some(result) = op.results().into_iter().find(|&result| may_be_pointer(result)) else { return };
        match op.name() {
            "llvm.alloca" | "memref.alloca" | "memref.alloc" | "ad.tape_alloc" => self.allocate(op),
            "llvm.mlir.addressof" | "memref.get_global" => {
                let name = op.attr("global_name").or(op.attr("name")).and_then(Attr::as_symbol);
                if let Some(global) = name.and_then(|name| symbols.get(name)).filter(|op| op.name().ends_with("global"))
                {
                    let object = self.object(Origin::Global(global));
                    self.points_at(result, object);
                    self.holds(object, UNKNOWN);
                }
            }
            "llvm.getelementptr" => {
                let offset = op.cast().and_then(GepOp::offset).map_or(Offset::ANY, |(constant, terms)| {
                    let terms = terms.into_iter().map(|(index, stride)| Offset::of(index).times(stride));
                    terms.fold(Offset::exactly(constant), Offset::plus)
                });
                self.shift(op.operand(0), result, offset);
                // Rust turns an integer into a pointer as an offset from null.
                if op.operand(0).defined_by("llvm.mlir.zero").is_some() && op.operand_count() == 2 {
                    self.shift(op.operand(1), result, Offset::ZERO);
                }
            }
            "llvm.ptrtoint" | "llvm.inttoptr" => self.shift(op.operand(0), result, Offset::ZERO),
            "arith.subi" => self.shift(op.operand(0), result, Offset::ANY),
            "arith.addi" | "arith.andi" | "arith.ori" | "arith.xori" | "llvm.intr.ptrmask" | "llvm.extractvalue" => {
                op.operands().into_iter().for_each(|operand| self.shift(operand, result, Offset::ANY));
            }
            _ if is_pointer_like(result) && op.dialect() != "ad" => {
                let sources = op.operands().into_iter().filter(|&operand| is_pointer_like(operand));
                sources.for_each(|source| self.shift(source, result, Offset::ANY));
                if !op.is_effect_free() && !op.is("llvm.intr.stacksave") {
                    self.points_at(result, UNKNOWN);
                }
            }
            _ => {}
        }
    }

    fn solve(&mut self) {
        let constraints = std::mem::take(&mut self.constraints);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for constraint in &constraints {
                let mut held = |pointer: Node| -> Vec<Node> {
                    let places: Vec<_> = self.sets[pointer].iter().map(|(&object, &offset)| (object, offset)).collect();
                    places.into_iter().map(|(object, offset)| self.contents_at(object, offset)).collect()
                };
                let edges: Vec<_> = match *constraint {
                    Constraint::Shift { from, to, by } => vec![(from, to, by)],
                    Constraint::Load { pointer, to } => {
                        held(pointer).into_iter().map(|from| (from, to, Offset::ZERO)).collect()
                    }
                    Constraint::Store { from, pointer } => {
                        held(pointer).into_iter().map(|to| (from, to, Offset::ZERO)).collect()
                    }
                };
                edges.into_iter().for_each(|(from, to, by)| changed |= self.include(from, to, by));
            }
        }
    }

    /// What the pointer at one place in an object may reach.
    fn contents_at(&mut self, holder: Object, offset: Offset) -> Node {
        let via = match self.origins[holder] {
            Origin::Argument { index, .. } if self.splits_fields => Offset::exactly(-1 - index as i64),
            Origin::Field { offset, .. } => offset,
            _ => return self.contents[holder],
        };
        // Nothing else uses the contents of a field's object, so they stand for the field.
        let field = self.object(Origin::Field { via, offset });
        self.sets[self.contents[field]].entry(field).or_insert(Offset::ZERO);
        self.contents[field]
    }

    /// Whether the caller made all or part of what a pointer may reach.
    pub fn reaches_argument(&self, pointer: Value) -> bool {
        self.objects_of(pointer).any(|object| matches!(self.origins[object], Origin::Argument { .. }))
    }

    fn include(&mut self, from: Node, to: Node, by: Offset) -> bool {
        let mut changed = false;
        for (object, offset) in self.sets[from].clone() {
            let old = self.sets[to].get(&object).copied();
            let new = old.map_or(offset.plus(by), |old| old.join(offset.plus(by)));
            changed |= self.sets[to].insert(object, new) != Some(new);
        }
        changed
    }
}
