//! Inner loops that stay scalar in the loop that is vectorised, because each lane walks along a row of its own.
//!
//! ```text
//! for i by 4 { for j { s0 += a[i][j] * x[j]; ..; s3 += a[i + 3][j] * x[j] }   y[i..i + 4] = exp([s0, .., s3]) }
//! ```
//!
//! Rows of one length are jammed into one loop, where they share what they have in common. Other rows run in
//! turn. Either way the new loop is then vectorised along the rows, and the rest of the body across them.

use super::plan::{Pattern, Plan};
use super::shapes::Shapes;
use super::widen::{Mask, Widener};
use crate::access::{Facts, is_hint};
use crate::emit::{Build, mark_scaffolding};
use qopt_analysis::Poly;
use qopt_ir::{Builder, ForOp, Op, Type, Value, ValueMap};

/// Unit attribute on a new loop along rows, until it is vectorised.
pub const ROW: &str = "qopt.row";
/// More rows than this in one loop run out of registers.
pub const JAMMED_ROWS: i64 = 4;
const MOST_SHORT_TRIPS: i128 = 7;

#[derive(Clone, PartialEq)]
pub struct Rows {
    pub jammed: Vec<ForOp>,
    pub in_turn: Vec<ForOp>,
    /// These run in lanes like any other loop, but only if a test finds them too short to be vectorised themselves.
    pub short: Vec<ForOp>,
}

impl Rows {
    /// The outermost loops inside `root` whose bounds leave no other way than to run in turn.
    pub fn uneven(root: ForOp, shapes: &Shapes) -> Self {
        let loops = root.body().descendants().into_iter().filter(|&op| shapes.runs_in_turn(op));
        let outermost = loops.filter(|op| !op.ancestors().any(|around| shapes.runs_in_turn(around)));
        Self { jammed: vec![], short: vec![], in_turn: outermost.filter_map(Op::cast).collect() }
    }

    /// `None` unless the loops in `root` are innermost, and some have a length that is known only just before it.
    pub fn short(root: ForOp, facts: &Facts) -> Option<Self> {
        let mut short = root.find_all::<ForOp>().split_off(1);
        short.iter().all(|inner| inner.find_all::<ForOp>().len() == 1).then_some(())?;
        short.retain(|&inner| super::cost::constant_trips(inner).is_none());
        // In a square nest, the outer loop would be just as short.
        let sizes = facts.values(&spare_trips(root, facts));
        let is_known = |&inner: &ForOp| {
            let spare = spare_trips(inner, facts);
            inner.step().constant_int() == Some(1)
                && facts.is_invariant(&spare, *root)
                && facts.values(&spare).iter().all(|size| !sizes.contains(size))
        };
        (!short.is_empty() && short.iter().all(is_known)).then_some(Self { jammed: vec![], in_turn: vec![], short })
    }

    pub fn hold(&self, op: Op) -> bool {
        self.jammed.iter().chain(&self.in_turn).any(|row| row.contains(op))
    }
}

/// Not negative if a loop is short.
pub fn spare_trips(inner: ForOp, facts: &Facts) -> Poly {
    let (first, last) = facts.range(inner);
    first - &last + (MOST_SHORT_TRIPS - 1)
}

/// The innermost loops of a plan that could stay scalar, and do not yet.
pub fn candidates(plan: &Plan) -> Vec<ForOp> {
    let mut loops = plan.root.find_all::<ForOp>().split_off(1);
    loops.retain(|&inner| inner.find_all::<ForOp>().len() == 1 && !plan.rows.hold(*inner));
    loops.retain(|&inner| !plan.shapes.has_own_memory(*inner) && !crate::is_launch(*inner));
    loops
}

/// The plan for vectorising `inner` along its rows, if those can be jammed and lie contiguous in memory.
pub fn plan_along(plan: &Plan, inner: ForOp, facts: &Facts) -> Option<Plan> {
    let is_flat = inner.body().ops().iter().all(|op| op.region_count() == 0);
    let is_even = !plan.shapes.splits(*inner) && !plan.shapes.diverges(*inner, *plan.root);
    (is_flat && is_even && facts.has_plain_counter(inner)).then_some(())?;
    let along = Plan::of(inner, facts, None).ok()?;
    let is_row = |access| along.direction(access).is_some() || *along.pattern(access.op) == Pattern::Same;
    along.shared.iter().all(is_row).then_some(along)
}

/// Whether each row needs its own copy of an op.
pub fn is_for_each_row(shapes: &Shapes, op: Op) -> bool {
    match op.name() {
        "ad.accumulate" | "llvm.store" => shapes.varies(op.operand(1)),
        _ => op.results().iter().any(|&result| shapes.varies(result)),
    }
}

impl Widener<'_> {
    pub fn jammed_rows(&mut self, b: &Builder, op: ForOp) -> Vec<Value> {
        let shapes = &self.plan.shapes;
        let mut rows = vec![ValueMap::new(); self.lanes as usize];
        for value in op.captures() {
            (0..).zip(&mut rows).for_each(|(lane, row)| row.insert(value, self.address_piece(b, value, lane)));
        }
        // Each carried value of the new loop, as its place in the old one and its row.
        let copies_of = |place: usize| if shapes.varies(op.result(place)) { self.lanes as usize } else { 1 };
        let slots: Vec<(usize, usize)> =
            (0..op.result_count()).flat_map(|place| (0..copies_of(place)).map(move |row| (place, row))).collect();
        let gather = |rows: &[ValueMap], values: &[Value]| -> Vec<Value> {
            slots.iter().map(|&(place, row)| rows[row].apply(values[place])).collect()
        };
        let bounds = [op.lower(), op.upper(), op.step()].map(|bound| self.copies.apply(bound));
        let copy = b.for_loop(bounds, &gather(&rows, &op.inits()), |b, counter, carried| {
            rows.iter_mut().for_each(|row| row.insert(op.counter(), counter));
            for (&(place, first), &value) in slots.iter().zip(carried) {
                rows[first..].iter_mut().for_each(|row| row.insert(op.carried()[place], value));
            }
            for op in op.body().body_ops().into_iter().filter(|&op| !is_hint(op)) {
                jam(&b.at(op.location()), op, is_for_each_row(shapes, op), &mut rows);
            }
            gather(&rows, &op.yielded())
        });
        copy.set_attr(ROW, b.unit_attr());
        let mut results = copy.results().into_iter();
        let each_result = |place| results.by_ref().take(copies_of(place)).collect::<Vec<_>>();
        let joined = |pieces: Vec<Value>| if pieces.len() > 1 { b.vector_of(&pieces) } else { pieces[0] };
        (0..op.result_count()).map(each_result).map(joined).collect()
    }

    pub fn rows_in_turn(&mut self, b: &Builder, op: ForOp, mask: Mask) -> Vec<Value> {
        let varying = op.captures().into_iter().filter(|&value| self.plan.shapes.varies(value));
        let inputs: Vec<_> = varying.map(|value| (value, Spilled::of(b, self.copies.apply(value)))).collect();
        let outputs: Vec<_> = self.types(&op.results()).into_iter().map(|ty| Spilled::of(b, b.zero(ty))).collect();
        let mask = mask.map(|mask| Spilled::of(b, mask));
        mark_scaffolding(b.for_loop([0, self.lanes, 1].map(|bound| b.long(bound)), &[], |b, lane, _| {
            let run = |b: &Builder| {
                let mut row = ValueMap::new();
                row.insert_all(&op.captures(), &self.copies.apply_all(&op.captures()));
                inputs.iter().for_each(|(value, lanes)| row.insert(*value, lanes.get(b, lane)));
                let copy = b.clone_op(*op, &mut row);
                copy.set_attr(ROW, b.unit_attr());
                outputs.iter().zip(copy.results()).for_each(|(lanes, result)| lanes.set(b, lane, result));
            };
            match &mask {
                Some(mask) => _ = b.if_then(mask.get(b, lane), run),
                None => run(b),
            }
            vec![]
        }));
        outputs.iter().map(|lanes| lanes.vector(b)).collect()
    }
}

/// A vector on the stack. LLVM would put it there anew for each lane that is chosen at run time.
struct Spilled {
    memory: Value,
    ty: Type,
    /// The same type, but with bytes for flags.
    stored: Type,
}

impl Spilled {
    fn of(b: &Builder, vector: Value) -> Self {
        let ty = vector.ty();
        let stored = if ty.element() == b.i1() { ty.with_element(b.i8()) } else { ty };
        let memory = b.variable(stored);
        b.store(convert(b, vector, stored), memory);
        Self { memory, ty, stored }
    }

    fn get(&self, b: &Builder, lane: Value) -> Value {
        let element = self.stored.element();
        convert(b, b.load(element, b.element_at(self.memory, element, lane)), self.ty.element())
    }

    fn set(&self, b: &Builder, lane: Value, value: Value) {
        let element = self.stored.element();
        b.store(convert(b, value, element), b.element_at(self.memory, element, lane));
    }

    fn vector(&self, b: &Builder) -> Value {
        convert(b, b.load(self.stored, self.memory), self.ty)
    }
}

fn convert(b: &Builder, value: Value, to: Type) -> Value {
    if value.ty() == to { value } else { b.cast_unsigned(value, to) }
}

fn jam(b: &Builder, op: Op, is_for_each_row: bool, rows: &mut [ValueMap]) {
    if is_for_each_row {
        return rows.iter_mut().for_each(|row| _ = b.clone_op(op, row));
    }
    let mut operands = rows[0].apply_all(&op.operands());
    if op.is("ad.accumulate") {
        let terms = rows.iter().map(|row| row.apply(op.operand(0)));
        operands[0] = terms.reduce(|x, y| b.add_freely(x, y)).expect("there are rows");
    }
    let results = b.clone_with(op, &operands).results();
    rows.iter_mut().for_each(|row| row.insert_all(&op.results(), &results));
}
