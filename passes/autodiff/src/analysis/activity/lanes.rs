//! Which floats an active value holds, and where in it.

use super::{Activity, CERTAIN, COUNT, F32, F64, Node, SEEN, WHOLE, WIDTHS, is_number};
use qopt_ir::{Context, HashMap, Op, Type, Value};
use std::collections::VecDeque;

/// How an integer stands for a float.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Form {
    /// It has the float's bits.
    Bits,
    /// The float was converted to it. That has a slope only where the integer is read as the bits of another float.
    Rounded,
    /// The same, but the tangent is zero unless the float was too large to have a fraction. Nothing was lost then, so the
    /// slope holds where the integer is converted back.
    Whole,
}

/// The bits of a mantissa, without the implied one.
pub fn digits(float: Type) -> i64 {
    match float.width() {
        Some(128) => 112,
        Some(80) => 63,
        Some(64) => 52,
        Some(32) => 23,
        _ if float.to_string() == "bf16" => 7,
        _ => 10,
    }
}

/// A float within a value: the float itself, or one whose lowest bit is bit `position` of an integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Lane {
    pub float: Type,
    pub position: i64,
    /// Whether the integer may be half-way through arithmetic, and not the bits of any float of interest.
    pub is_computed: bool,
    /// Whether the bits may instead be floats of the other width, which then have lanes too.
    pub is_tentative: bool,
    pub form: Form,
}

impl Lane {
    /// A float as it is in a register or in memory.
    pub fn at(float: Type, position: i64) -> Self {
        Self { float, position, is_computed: false, is_tentative: false, form: Form::Bits }
    }

    /// The lanes of a word that is a `double` or two `float`s.
    pub fn of_either_width(cx: Context, position: i64) -> [Self; 3] {
        let lanes = [(cx.f64(), position), (cx.f32(), position), (cx.f32(), position + 32)];
        lanes.map(|(float, position)| Self { is_tentative: true, ..Self::at(float, position) })
    }
}

impl Activity {
    /// The tangents that go with a value across a loop, branch or call.
    pub fn lanes(&self, value: Value) -> Vec<Lane> {
        let mut lanes = self.unshifted_lanes(value);
        // Later masks and shifts must find the mantissa where it is.
        if let ([lane], Some(&shift)) = (&mut lanes[..], self.shifts.get(&value)) {
            lane.position = if shift > -digits(lane.float) { lane.position.min(shift) } else { lane.position };
        }
        if self.is_active(value) && value.ty().is_integer() {
            let (varied, useful) = (self.varied[&Node::Value(value)], self.useful[&Node::Value(value)]);
            let converted = |form| Lane { form, ..Lane::at(value.context().f64(), 0) };
            lanes.extend((varied & COUNT != 0 && useful & WIDTHS != 0).then(|| converted(Form::Rounded)));
            lanes.extend((varied & useful & WHOLE != 0).then(|| converted(Form::Whole)));
        }
        lanes
    }

    fn unshifted_lanes(&self, value: Value) -> Vec<Lane> {
        let (ty, node) = (value.ty(), Node::Value(value));
        if !self.is_active(value) || !(is_number(ty) || ty.is_integer()) {
            return vec![];
        }
        if is_number(ty) {
            return vec![Lane::at(ty, 0)];
        }
        let (varied, useful) = (self.varied[&node] & WIDTHS, self.useful[&node]);
        let lane =
            |float, position| Lane { is_computed: self.varied[&node] & CERTAIN != 0, ..Lane::at(float, position) };
        let width = [varied & useful, varied].into_iter().find(|&one| one == F32 || one == F64);
        match (varied, width.unwrap_or(self.usual_width), i64::from(ty.width().unwrap_or(0))) {
            (0, ..) | (_, _, ..32) => vec![],
            (_, _, bits @ 64..) if self.varied[&node] & SEEN == SEEN && useful & WIDTHS == WIDTHS => {
                (0..bits / 64).flat_map(|k| Lane::of_either_width(value.context(), 64 * k)).collect()
            }
            // The upper half of a double, as C's math libraries handle it.
            (_, F64, 32) if varied == F64 => vec![lane(value.context().f64(), -32)],
            (_, F64, bits @ 64..) => (0..bits / 64).map(|k| lane(value.context().f64(), 64 * k)).collect(),
            (_, _, bits) => (0..bits / 32).map(|k| lane(value.context().f32(), 32 * k)).collect(),
        }
    }

    /// The same for a value that is loaded or stored.
    pub fn lanes_in_memory(&self, value: Value) -> Vec<Lane> {
        self.unshifted_lanes(value).into_iter().map(|lane| Lane { is_computed: false, ..lane }).collect()
    }

    pub(super) fn find_shifts(&self) -> HashMap<Value, i64> {
        let (mut next, mut pending) = (HashMap::<Value, Vec<Value>>::default(), VecDeque::new());
        for edge in self.edges.iter().filter(|edge| self.is_node_active(edge.from) && self.is_node_active(edge.to)) {
            match (edge.from, edge.to) {
                (_, Node::Value(to)) if !to.ty().is_integer() => {}
                (Node::Value(from), Node::Value(to)) if from.ty().is_integer() => {
                    next.entry(from).or_default().push(to)
                }
                (_, Node::Value(to)) if to.ty().width() == Some(32) && self.varied[&edge.to] & WIDTHS == F64 => {
                    pending.push_back((to, -32))
                }
                (_, Node::Value(to)) => pending.push_back((to, 0)),
                _ => {}
            }
        }
        let mut shifts = HashMap::default();
        while let Some((value, shift)) = pending.pop_front() {
            // Beyond that, only the sign and the exponent are left.
            let digits = if self.varied[&Node::Value(value)] & F64 != 0 { 52 } else { 23 };
            if shift <= -digits || shifts.contains_key(&value) {
                continue;
            }
            shifts.insert(value, shift);
            for &to in next.get(&value).into_iter().flatten() {
                let amount = |op: Op| op.operand(1).constant_int().map_or(0, |amount| amount.clamp(0, 128));
                let moved = to.defining_op().map_or(0, |op| match op.name() {
                    "arith.shli" => amount(op),
                    "arith.shrui" | "arith.shrsi" => -amount(op),
                    _ => 0,
                });
                pending.push_back((to, shift + moved));
            }
        }
        shifts
    }
}
