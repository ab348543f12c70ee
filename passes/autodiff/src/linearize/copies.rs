//! `memcpy`, `memmove` and `memset` in shadow memory.
//!
//! Forward mode does the same to the shadow's bytes. Reverse mode must move shadow pointers in the forward sweep and
//! transpose the moves of floats, so it copies word by word. The width of each float comes from the inferred layout.
//! Whether a word is a pointer is seen at run time, from the shadow itself.

use super::Linearizer;
use super::memory::Shadow;
use crate::analysis::{Bulk, Cell, Kinds, Lane};
use qopt_ad::attributes::LINEAR;
use qopt_ir::{Builder, IntPredicate, Op, Result, Type, Value};

/// How the bytes of one copy are taken.
struct Plan {
    /// `None` if they hold no active float.
    float: Option<Type>,
    /// Where words of 8 bytes hold two `float`s instead.
    pairs: Vec<Cell>,
    /// Whether any word may hold either.
    is_tentative: bool,
    /// Where all the floats are, if some are not aligned, as in a packed struct.
    packed: Vec<Cell>,
    /// Where floats of 16 bytes start.
    long: Vec<Cell>,
    has_pointers: bool,
    is_aligned: bool,
    may_overlap: bool,
}

impl Linearizer<'_> {
    pub(super) fn bulk(&mut self, b: &Builder, op: Op, bulk: &Bulk) -> Result<()> {
        self.report_bulk(b, bulk);
        self.copy_access(b, op, &[&[bulk.to], bulk.from.as_slice()].concat(), None);
        if !self.holds_floats(bulk.to) && !self.holds_pointers(bulk.to) {
            return Ok(());
        }
        let length = b.cast_unsigned(self.primal.apply(bulk.length), b.i64());
        let source = bulk.from.filter(|&from| self.has_shadow(from));
        let plan = self.interface.is_reverse.then(|| self.plan(op, bulk, source)).transpose()?;
        for direction in 0..self.width {
            let to = self.shadow_memory(bulk.to, None, direction);
            let copy = |b: &Builder, from: Option<Shadow>| {
                match (&plan, from) {
                    (Some(plan), _) if from.is_some() || plan.has_pointers => plan.copy(b, to, from, length),
                    (_, Some(from)) => {
                        _ = self.tagged(
                            b.move_bytes(to.pointer, from.pointer, length),
                            &[bulk.to, source.unwrap_or(bulk.to)],
                            true,
                        )
                    }
                    (_, None) => to.tag(b.zero_bytes(to.pointer, length)).set_attr(LINEAR, b.unit_attr()),
                }
                vec![]
            };
            self.if_shadowed(b, (bulk.to, direction), &[], |b| {
                let from = source.map(|from| self.shadow_memory(from, None, direction));
                match source.and_then(|source| self.shadow_test(b, source, direction)) {
                    Some(test) => b.if_else(test, &[], |b| copy(b, from), |b| copy(b, None)).results(),
                    None => copy(b, from),
                }
            });
        }
        Ok(())
    }

    /// Has the backward sweep leave no adjoint in a shadow, so that it can run again.
    pub(super) fn clear_adjoints(&self, b: &Builder, pointer: Value, length: Value, direction: usize) {
        let shadow = self.shadow_memory(pointer, None, direction);
        if self.holds_floats(pointer) && self.holds_pointers(pointer) {
            let (pairs, packed, long) = (vec![], vec![], vec![]);
            let plan = Plan {
                float: Some(b.f64()),
                pairs,
                packed,
                long,
                is_tentative: false,
                has_pointers: true,
                is_aligned: true,
                may_overlap: false,
            };
            plan.copy(b, shadow, None, length);
        } else if self.holds_floats(pointer) {
            shadow.tag(b.zero_bytes(shadow.pointer, length)).set_attr(LINEAR, b.unit_attr());
        }
    }

    fn plan(&self, op: Op, bulk: &Bulk, source: Option<Value>) -> Result<Plan> {
        let (points_to, layout, cx) = (&self.facts.points_to, &self.facts.layout, op.context());
        let cells = layout.copied_by(points_to, bulk);
        let has_pointers = self.holds_pointers(bulk.to);
        self.check_tentative(op, bulk.to)?;
        let seen = cells.iter().fold(Kinds::NONE, |kinds, cell| kinds | cell.kind);
        let floats = if seen.any_of(Kinds::FLOAT) { seen } else { layout.floats }.only(Kinds::FLOAT);
        let of_kind = |kind| cells.iter().copied().filter(|cell| cell.kind == kind).collect::<Vec<_>>();
        let (pairs, long) = (of_kind(Kinds::F32), of_kind(Kinds::OTHER_FLOAT));
        let (moves_floats, is_tentative) = (self.holds_floats(bulk.to), self.facts.mixed.is_tentative(op));
        let is_apart = |x: &Cell| {
            let meets = |y: &Cell| y.kind != x.kind && x.offset.overlaps(x.size, y.offset, y.size);
            x.size == 16 && x.offset.remainder(16) == Some(0) && !cells.iter().any(meets)
        };
        if moves_floats
            && source.is_some()
            && !(long.iter().all(is_apart) && (long.is_empty() || layout.has_only_long_doubles))
        {
            let message =
                "cannot differentiate this copy: it moves floats that are not `float`, `double` or `long double`";
            return Err(op.error(message).help("copy the fields one by one"));
        }
        let is_narrow = floats == Kinds::F32 && !seen.any_of(Kinds::POINTER);
        let mut offsets = source.iter().chain([&bulk.to]).flat_map(|&pointer| points_to.of(pointer).values());
        let is_shared = |from: Value| {
            points_to.objects_of(from).any(|o| self.facts.shadows.may_overlap(o, points_to.objects_of(bulk.to)))
        };
        let mut packed = [of_kind(Kinds::F32), of_kind(Kinds::F64)].concat();
        let is_exact = |cell: &Cell| cell.offset.stride == 0 || cell.offset.stride >= cell.size;
        let is_plain = |cell: &Cell| cell.offset.start >= 0 && cell.size == if cell.kind == Kinds::F32 { 4 } else { 8 };
        let is_packed = packed.iter().all(|cell| is_exact(cell) && is_plain(cell))
            && packed.iter().any(|cell| cell.offset.remainder(4) != Some(0));
        // Doubles at multiples of 8 from the start say where the words are, wherever the copy starts.
        let doubles = of_kind(Kinds::F64);
        let starts_at_word = !doubles.is_empty() && doubles.iter().all(|cell| cell.offset.remainder(8) == Some(0));
        packed.retain(|_| is_packed && moves_floats && !is_tentative);
        Ok(Plan {
            float: (moves_floats && packed.is_empty()).then(|| if is_narrow { cx.f32() } else { cx.f64() }),
            pairs: if is_narrow { vec![] } else { pairs },
            is_tentative,
            packed,
            long,
            has_pointers: has_pointers && !is_narrow,
            is_aligned: starts_at_word || offsets.all(|offset| offset.remainder(8) == Some(0)),
            may_overlap: op.is("llvm.intr.memmove") && source.is_some_and(is_shared),
        })
    }
}

impl Plan {
    /// Without a source, the destination is cleared.
    fn copy(&self, b: &Builder, to: Shadow, from: Option<Shadow>, length: Value) {
        let int = |value| b.int(b.i64(), value);
        self.packed.iter().for_each(|cell| move_each(b, cell, (to, from), length));
        let unit = self.float.and_then(Type::size).unwrap_or(8);
        let head = if self.is_aligned || unit == 4 {
            int(0)
        } else {
            b.minui(length, b.andi(b.subi(int(0), b.pointer_bits(to.pointer)), int(7)))
        };
        let count = b.shrui(b.subi(length, head), int(unit.ilog2().into()));
        let descends = from
            .filter(|_| self.may_overlap)
            .map(|from| b.compare_pointers(IntPredicate::Ugt, to.pointer, from.pointer));
        let at = |b: &Builder, offset: Value| {
            let shift = |shadow: Shadow| shadow.at(b.element_at(shadow.pointer, b.i8(), offset));
            (shift(to), from.map(shift))
        };
        // A lone `float` before the first whole word, or after the last.
        let edges = [(int(0), head), (b.addi(head, b.muli(count, int(unit))), length)];
        let edge = |b: &Builder, which: usize, when_descending: Option<bool>| {
            let (start, end) = edges[which];
            let mut is_there = b.cmpi(IntPredicate::Uge, b.subi(end, start), b.int(b.i64(), 4));
            if let (Some(descends), Some(wanted)) = (descends, when_descending) {
                is_there = b.andi(is_there, b.cmpi(IntPredicate::Eq, descends, b.boolean(wanted)));
            }
            if (self.is_tentative || !self.pairs.is_empty())
                && self.float.is_some()
                && (descends.is_some() || when_descending == Some(false))
            {
                b.if_then(is_there, |b| move_float(b, at(b, start), b.f32(), false));
            }
        };
        edge(b, 0, Some(false));
        edge(b, 1, Some(true));
        b.for_loop([int(0), count, int(1)], &[], |b, step, _| {
            let mirrored = || b.subi(b.subi(count, b.int(b.i64(), 1)), step);
            let index = descends.map_or(step, |descends| b.select(descends, mirrored(), step));
            let offset = b.addi(head, b.muli(index, b.int(b.i64(), unit)));
            self.move_word(b, at(b, offset), offset);
            vec![]
        });
        edge(b, 1, Some(false));
        edge(b, 0, Some(true));
    }

    fn move_word(&self, b: &Builder, (to, from): (Shadow, Option<Shadow>), offset: Value) {
        let (Some(is_long), Some(_)) = (touches_any(b, &self.long, offset), self.float) else {
            return self.move_plain_word(b, (to, from), offset);
        };
        b.if_then(b.not(is_long), |b| self.move_plain_word(b, (to, from), offset));
        let is_first = b.cmpi(IntPredicate::Eq, b.andi(offset, b.int(b.i64(), 8)), b.zero(b.i64()));
        b.if_then(b.andi(is_long, is_first), |b| move_float(b, (to, from), b.parse_type("f80"), false));
    }

    fn move_lane(&self, b: &Builder, (to, from): (Shadow, Option<Shadow>), lane: Lane) {
        move_float(b, (to.of_lane(b, lane), from.map(|from| from.of_lane(b, lane))), lane.float, self.has_pointers);
    }

    fn move_plain_word(&self, b: &Builder, (to, from): (Shadow, Option<Shadow>), offset: Value) {
        if self.has_pointers {
            to.store_if_address(b, from.map_or_else(|| b.zero(b.i64()), |from| from.load(b, b.i64())));
        }
        let Some(float) = self.float else { return };
        if self.is_tentative && from.is_some() {
            return Lane::of_either_width(**b, 0).into_iter().for_each(|lane| self.move_lane(b, (to, from), lane));
        }
        let whole = |b: &Builder| {
            move_float(b, (to, from), float, self.has_pointers);
            vec![]
        };
        let Some(is_pair) = touches_any(b, &self.pairs, offset) else {
            whole(b);
            return;
        };
        let halves = |b: &Builder| {
            match to.is_mixed || from.is_some_and(|from| from.is_mixed) {
                true => [0, 32]
                    .map(|at| Lane::at(b.f32(), at))
                    .into_iter()
                    .for_each(|lane| self.move_lane(b, (to, from), lane)),
                false => move_float(b, (to, from), b.f32().vector(&[2]), false),
            }
            vec![]
        };
        b.if_else(is_pair, &[], halves, whole);
    }
}

fn move_float(b: &Builder, (to, from): (Shadow, Option<Shadow>), ty: Type, holds_pointers: bool) {
    let tangent = from.map_or_else(|| b.zero(ty), |from| Shadow { holds_pointers, ..from }.load_tangent(b, ty));
    Shadow { holds_pointers, ..to }.store_tangent(b, tangent);
}

/// Moves the floats of one cell that lie within `length` bytes.
fn move_each(b: &Builder, cell: &Cell, (to, from): (Shadow, Option<Shadow>), length: Value) {
    let (int, float) = (|value| b.int(b.i64(), value), if cell.kind == Kinds::F32 { b.f32() } else { b.f64() });
    let (start, end) = (int(cell.offset.start), b.subi(length, int(cell.size - 1)));
    let bounds = match cell.offset.stride {
        0 => [start, b.minsi(end, int(cell.offset.start + 1)), int(1)],
        stride => [start, end, int(stride)],
    };
    b.for_loop(bounds, &[], |b, offset, _| {
        let shift = |shadow: Shadow| shadow.at(b.element_at(shadow.pointer, b.i8(), offset));
        move_float(b, (shift(to), from.map(shift)), float, false);
        vec![]
    });
}

fn touches_any(b: &Builder, cells: &[Cell], offset: Value) -> Option<Value> {
    cells.iter().map(|cell| touches(b, cell, offset)).reduce(|x, y| b.ori(x, y))
}

/// Whether the 8 bytes at `offset` share one with a cell.
fn touches(b: &Builder, cell: &Cell, offset: Value) -> Value {
    let int = |value| b.int(b.i64(), value);
    let mut distance = b.addi(offset, int(7 - cell.offset.start + cell.offset.stride));
    if cell.offset.stride != 0 {
        distance = b.remui(distance, int(cell.offset.stride));
    }
    b.cmpi(IntPredicate::Ult, distance, int(cell.size + 7))
}
