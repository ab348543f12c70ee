//! Which values and objects are active: *varied*, because they depend on an input of the derivative, and *useful*,
//! because an output depends on them.
//!
//! An integer is active when it carries a float's bits, and the analysis tracks which floats those are.

mod lanes;

pub use lanes::{Form, Lane, digits};

use super::flows::{Flows, Step, is_pointer_like};
use super::points_to::{Object, Origin, PointsTo, UNKNOWN, is_constant_global};
use super::{Access, Class, Interface, Kinds, Layout};
use crate::library::{Model, writes_raw_bytes};
use crate::prepare::Program;
use qopt_ad::attributes::INACTIVE;
use qopt_ad::{Activity as Given, STATEFUL};
use qopt_ir::{Attr, HashMap, Op, Type, Value};

/// What an integer carries. For any other node, all that matters is whether it is zero.
type Carried = u16;
const F32: Carried = 1;
const F64: Carried = 2;
const WIDTHS: Carried = F32 | F64;
/// The bits are certain to be a float's, and not only from memory that holds some.
const CERTAIN: Carried = 4;
/// A float that was converted to an integer. It has a slope only if it is then read as the bits of another.
const COUNT: Carried = 8;
/// There is evidence for each width, and not just a lack of it against.
const SEEN_F32: Carried = 16;
const SEEN_F64: Carried = 32;
const SEEN: Carried = SEEN_F32 | SEEN_F64;
/// A converted float that may have been too large to have a fraction. It then also has a slope if it is converted back.
const WHOLE: Carried = 64;
const ALL: Carried = WIDTHS | CERTAIN | COUNT | SEEN | WHOLE;

fn seen(widths: Carried) -> Carried {
    widths * SEEN_F32
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Value),
    Object(Object),
    /// Between all inputs and all outputs of an op.
    Op(Op),
    /// All that is written to files as raw bytes.
    Files,
}

#[derive(Clone, Copy)]
struct Edge {
    from: Node,
    to: Node,
    accepts: Carried,
    /// What it makes `to` carry, and what it asks of `from`. `None` passes on what arrives.
    converts: Option<(Carried, Carried)>,
}

#[derive(Default)]
pub struct Activity {
    edges: Vec<Edge>,
    varied: HashMap<Node, Carried>,
    useful: HashMap<Node, Carried>,
    /// What the bits of an integer are taken for when they could be either.
    usual_width: Carried,
    /// How far the float in an integer has been shifted to the left, on its shortest way there.
    shifts: HashMap<Value, i64>,
}

/// Whether a value's tangent has its own type.
pub fn is_number(ty: Type) -> bool {
    !ty.is_memref() && (ty.element().is_float() || ty.element().is_complex())
}

/// Whether an op converts a float to an integer, by truncating, rounding or, as Rust does, saturating.
pub fn converts_to_integer(op: Op) -> bool {
    let saturates = |name: &str| name.starts_with("llvm.fptosi.sat") || name.starts_with("llvm.fptoui.sat");
    let rounds = matches!(op.name().strip_prefix("llvm.intr."), Some("lrint" | "llrint" | "lround" | "llround"));
    matches!(op.name(), "arith.fptosi" | "arith.fptoui")
        || rounds
        || op.attr("intrin").and_then(Attr::as_str).is_some_and(saturates)
}

fn widths(kinds: Kinds) -> Carried {
    (if kinds.any_of(Kinds::F32) { F32 } else { 0 }) | (if kinds.any_of(Kinds::F64) { F64 } else { 0 })
}

impl Activity {
    pub fn new(program: &Program, interface: &Interface, flows: &Flows, points_to: &PointsTo, layout: &Layout) -> Self {
        let usual_width = if widths(layout.floats) == F32 { F32 } else { F64 };
        let mut activity = Self { usual_width, ..Self::default() };
        let (mut inputs, mut outputs) = (vec![], vec![]);
        let is_given = |object: &Object| matches!(points_to.origins[*object], Origin::Argument { index, .. } if interface.arguments[index].is_dup());
        let given_objects: Vec<_> = (0..points_to.origins.len()).filter(is_given).collect();
        inputs.extend(given_objects.iter().copied().map(Node::Object));
        outputs.extend(points_to.closure(given_objects).into_iter().filter(|&o| o != UNKNOWN).map(Node::Object));
        let given = |values: Vec<Value>, given: &[Given]| -> Vec<Value> {
            values.into_iter().zip(given).filter(|(_, given)| **given != Given::Const).map(|(v, _)| v).collect()
        };
        let numbers =
            |values: &[Value]| values.iter().filter(|v| is_number(v.ty())).map(|&v| Node::Value(v)).collect::<Vec<_>>();
        let returned = given(program.root.body().terminator().operands(), &interface.results);
        inputs.extend(numbers(&given(program.root.body().arguments(), &interface.arguments)));
        outputs.extend(numbers(&returned));
        outputs.extend(points_to.reachable_from(&returned).into_iter().map(Node::Object));

        for &(from, to) in flows.moves.iter().filter(|(from, _)| !is_pointer_like(*from)) {
            activity.add(Node::Value(from), Node::Value(to), ALL, None);
        }
        for &(op, step) in flows.steps.iter().filter(|(op, _)| !op.has_attr(INACTIVE)) {
            if matches!(step, Step::Other) && op.context().hook(STATEFUL, op.name()).is_some() {
                inputs.extend(numbers(&op.results()));
                outputs.extend(numbers(&op.operands()));
                continue;
            }
            activity.add_step(op, step, points_to, layout);
        }
        activity.connect_globals(points_to);
        activity.varied = activity.spread(inputs, true);
        activity.useful = activity.spread(outputs, false);
        activity.shifts = activity.find_shifts();
        activity
    }

    pub fn is_active(&self, value: Value) -> bool {
        self.is_node_active(Node::Value(value))
    }

    pub fn is_varied(&self, value: Value) -> bool {
        self.varied.contains_key(&Node::Value(value))
    }

    pub fn is_useful(&self, value: Value) -> bool {
        self.useful.contains_key(&Node::Value(value))
    }

    pub fn is_object_active(&self, object: Object) -> bool {
        self.is_node_active(Node::Object(object))
    }

    /// For a call with a registered derivative, or one that reads a file.
    pub fn is_call_active(&self, call: Op) -> bool {
        self.is_node_active(Node::Op(call))
    }

    /// Whether an op that nothing is known about is given a varied value, or can reach one.
    pub fn has_varied_input(&self, op: Op) -> bool {
        self.varied.contains_key(&Node::Op(op))
    }

    /// The values through which an op's input comes to be varied, nearest first. The last is an input of the
    /// derivative, or was loaded from one.
    pub fn path_to_input(&self, op: Op) -> Vec<Value> {
        let mut sources = HashMap::<Node, Vec<Node>>::default();
        for edge in self.edges.iter().filter(|edge| self.varied.contains_key(&edge.from)) {
            sources.entry(edge.to).or_default().push(edge.from);
        }
        let starts = op.captures().into_iter().map(Node::Value).chain([Node::Op(op)]);
        let (mut path, mut seen) = (vec![], qopt_ir::HashSet::default());
        let mut next = starts.into_iter().find(|node| self.varied.contains_key(node));
        while let Some(node) = next {
            seen.insert(node);
            path.extend(if let Node::Value(value) = node { Some(value) } else { None });
            next = sources.get(&node).and_then(|all| all.iter().find(|node| !seen.contains(node)).copied());
        }
        path
    }

    fn is_node_active(&self, node: Node) -> bool {
        self.varied.contains_key(&node) && self.useful.contains_key(&node)
    }

    fn add(&mut self, from: Node, to: Node, accepts: Carried, converts: Option<(Carried, Carried)>) {
        self.edges.push(Edge { from, to, accepts, converts });
    }

    fn connect(&mut self, from: Node, to: Node) {
        self.add(from, to, ALL, Some((WIDTHS, WIDTHS)));
    }

    /// A pointer from outside may be a global's address. That matters if floats are moved through one.
    fn connect_globals(&mut self, points_to: &PointsTo) {
        let outside = Node::Object(UNKNOWN);
        if self.edges.iter().all(|edge| edge.from != outside && edge.to != outside) {
            return;
        }
        for (object, &origin) in points_to.origins.iter().enumerate() {
            if matches!(origin, Origin::Global(op) if !is_constant_global(op) && !op.has_attr(INACTIVE)) {
                self.connect(Node::Object(object), outside);
                self.connect(outside, Node::Object(object));
            }
        }
    }

    fn add_step(&mut self, op: Op, step: Step, points_to: &PointsTo, layout: &Layout) {
        let is_inactive =
            |object: Object| matches!(points_to.origins[object], Origin::Global(op) if op.has_attr(INACTIVE));
        let objects = |pointer: Value| points_to.objects_of(pointer).filter(|&o| !is_inactive(o)).map(Node::Object);
        match step {
            Step::Access(access) => {
                let Some(carried) = carried_by(&access, points_to, layout) else { return };
                // Half of a double is more likely a counter in memory that is only thought to hold doubles.
                let accepted = if access.size() == 4 && carried & WIDTHS == F64 { CERTAIN } else { WIDTHS };
                let is_float = || layout.at(points_to, access.pointer, access.size()).any_of(Kinds::FLOAT);
                let accepted = if carried & CERTAIN != 0 && (is_float() || access.class == Some(Class::Float)) {
                    accepted | COUNT
                } else {
                    accepted
                };
                for object in objects(access.pointer) {
                    match access.is_store {
                        true => self.add(Node::Value(access.value), object, accepted, Some((WIDTHS, carried & WIDTHS))),
                        false => self.add(object, Node::Value(access.value), ALL, Some((carried, WIDTHS))),
                    }
                }
            }
            Step::Bulk(bulk) => {
                bulk.from.into_iter().flat_map(objects).for_each(|from| self.connect(from, Node::Op(op)));
                objects(bulk.to).for_each(|to| self.connect(Node::Op(op), to));
            }
            Step::External(model @ (Model::Custom | Model::Unknown)) => {
                let reached = points_to.reachable_from(&op.operands());
                reached.iter().for_each(|&object| self.connect(Node::Object(object), Node::Op(op)));
                if model == Model::Custom {
                    let pointers = op.operands().into_iter().filter(|&operand| is_pointer_like(operand));
                    pointers.flat_map(objects).for_each(|object| self.connect(Node::Op(op), object));
                }
                self.connect_numbers(op, &op.operands());
                // The C ABI passes a small struct of floats and integers as an integer.
                for value in op.operands().into_iter().filter(|value| value.ty().is_integer()) {
                    self.add(Node::Value(value), Node::Op(op), CERTAIN, Some((WIDTHS, WIDTHS)));
                }
                for value in op.results().into_iter().filter(|value| value.ty().is_integer()) {
                    self.connect(Node::Op(op), Node::Value(value));
                }
            }
            Step::External(Model::Reads) if writes_raw_bytes(op) => {
                objects(op.operand(0)).for_each(|object| self.connect(object, Node::Files))
            }
            Step::External(Model::Input { fills: true }) => {
                self.connect(Node::Files, Node::Op(op));
                objects(op.operand(0)).for_each(|object| self.connect(Node::Op(op), object));
            }
            Step::External(_) | Step::Move => {}
            Step::Other => {
                let is_on_integers = op.dialect() == "llvm" && op.results().iter().any(|v| v.ty().is_integer());
                if !op.is_effect_free() && op.dialect() != "ad" && !is_on_integers && !op.is("llvm.cmpxchg") {
                    op.captures().into_iter().flat_map(objects).for_each(|object| self.connect(object, Node::Op(op)));
                }
                if op.is("llvm.cmpxchg") || op.is("llvm.atomicrmw") {
                    // It has no rule, so it is refused if it is given a float's bits.
                    self.add(
                        Node::Value(op.operand(op.operand_count() - 1)),
                        Node::Op(op),
                        CERTAIN,
                        Some((WIDTHS, WIDTHS)),
                    );
                }
                self.add_computation(op);
            }
        }
    }

    fn connect_numbers(&mut self, op: Op, inputs: &[Value]) {
        let may_vary = |value: &&Value| {
            let ty = value.ty();
            is_number(ty) || ty.struct_fields().is_some() || ty.as_array().is_some()
        };
        inputs.iter().filter(may_vary).for_each(|&input| self.connect(Node::Value(input), Node::Op(op)));
        op.results().iter().filter(may_vary).for_each(|&result| self.connect(Node::Op(op), Node::Value(result)));
    }

    fn add_computation(&mut self, op: Op) {
        let (operand, result) = (|index| Node::Value(op.operand(index)), || Node::Value(op.result(0)));
        let is_scalar = op.result_count() == 1 && !op.result(0).ty().is_shaped();
        let width = |value: Value| match widths(Kinds::of_float(value.ty())) {
            0 => WIDTHS,
            known => known,
        };
        match op.name() {
            "arith.bitcast" | "llvm.bitcast" => {
                let evidence = seen(widths(Kinds::of_float(op.operand(0).ty())));
                self.add(
                    operand(0),
                    result(),
                    ALL,
                    Some((width(op.operand(0)) | evidence | CERTAIN, width(op.result(0)))),
                );
            }
            _ if is_scalar && converts_to_integer(op) => {
                let may_be_whole = op.result(0).ty().width() > Some(digits(op.operand(0).ty()) as u32);
                self.add(operand(0), result(), ALL, Some((if may_be_whole { COUNT | WHOLE } else { COUNT }, WIDTHS)))
            }
            "arith.sitofp" | "arith.uitofp" if is_scalar => {
                self.add(operand(0), result(), CERTAIN, Some((WIDTHS, WIDTHS)));
                self.add(operand(0), result(), WHOLE, Some((WIDTHS, WHOLE)));
            }
            "ad.linearize" => {
                (1..op.operand_count()).step_by(2).for_each(|index| self.connect(operand(index), result()))
            }
            // Integer arithmetic, and the moves of a vector's integer elements, pass bits on.
            name if op.result_count() == 1
                && op.result(0).ty().element().is_integer()
                && !op.result(0).ty().is_tensor() =>
            {
                let is_flat = ["cmp", "ctlz", "cttz", "ctpop", "math."].iter().any(|word| name.contains(word));
                let integers = op.operands().into_iter().filter(|value| value.ty().element().is_integer() && !is_flat);
                // What has no rule is taken for integer work, such as a hash, unless it is certain to be on a float.
                let has_rule =
                    op.dialect() == "arith" || name.starts_with("llvm.intr.fsh") || name.ends_with("element");
                let (accepts, converts) =
                    if has_rule { (ALL, None) } else { (CERTAIN, Some((WIDTHS | CERTAIN, WIDTHS))) };
                integers.for_each(|value| self.add(Node::Value(value), result(), accepts, converts));
            }
            _ => self.connect_numbers(op, &op.captures()),
        }
    }

    /// What reaches each node from `seeds`, along the edges or against them.
    fn spread(&self, seeds: Vec<Node>, is_forward: bool) -> HashMap<Node, Carried> {
        let mut leaving = HashMap::<Node, Vec<&Edge>>::default();
        self.edges
            .iter()
            .for_each(|edge| leaving.entry(if is_forward { edge.from } else { edge.to }).or_default().push(edge));
        let mut reached = HashMap::<Node, Carried>::default();
        let mut pending: Vec<_> = seeds.into_iter().map(|seed| (seed, WIDTHS)).collect();
        while let Some((node, new)) = pending.pop() {
            let old = reached.get(&node).copied().unwrap_or(0);
            if old | new == old {
                continue;
            }
            reached.insert(node, old | new);
            for edge in leaving.get(&node).into_iter().flatten() {
                if is_forward && (old | new) & edge.accepts != 0 {
                    pending.push((edge.to, edge.converts.map_or((old | new) & edge.accepts, |(gives, _)| gives)));
                } else if !is_forward && self.varied.get(&edge.from).is_some_and(|varied| varied & edge.accepts != 0) {
                    pending.push((edge.from, edge.converts.map_or(old | new, |(_, asks)| asks)));
                }
            }
        }
        reached
    }
}

/// Which floats an access may move, if any.
fn carried_by(access: &Access, points_to: &PointsTo, layout: &Layout) -> Option<Carried> {
    let ty = access.value.ty();
    if is_number(ty) {
        return Some(WIDTHS);
    }
    let kinds = layout.at(points_to, access.pointer, access.size());
    let is_float = access.class == Some(Class::Float) || kinds.any_of(Kinds::FLOAT);
    if !ty.element().is_integer() || !(is_float || access.class.is_none()) {
        return None;
    }
    let is_upper_half = || points_to.of(access.pointer).values().all(|offset| offset.remainder(8) == Some(4));
    let possible = match (access.size(), widths(kinds)) {
        (..4, _) => return is_float.then_some(WIDTHS),
        (4, F64) => is_upper_half().then_some(F64)?,
        (4, _) => F32,
        (_, 0) => WIDTHS,
        // A shadow pointer must not be taken for two `float`s.
        (_, F32) if kinds.any_of(Kinds::POINTER) && layout.may_mix_pointers(points_to, access.pointer) => WIDTHS | SEEN,
        (_, known) => known | seen(known),
    };
    // The evidence about what an argument reaches through other pointers mixes unrelated memory.
    let is_all_floats = |object: Object| {
        let (origin, anywhere) = (points_to.origins[object], layout.anywhere_in(object));
        let is_distinct = !matches!(origin, Origin::Unknown | Origin::Argument { depth: 1.., .. });
        is_distinct
            && !anywhere.any_of(Kinds::POINTER)
            && (kinds.only(Kinds::FLOAT) == kinds && is_float || anywhere == Kinds::NONE)
    };
    let is_certain = access.class == Some(Class::Float)
        || kinds.any_of(Kinds::BITS)
        || points_to.objects_of(access.pointer).all(is_all_floats);
    Some(if is_certain { possible | CERTAIN } else { possible })
}
