//! Which types memory holds where, inferred from its uses.
//!
//! A typed access is evidence for its bytes. Evidence travels both ways along copies, and along integers that are
//! loaded and stored unchanged, since a compiler moves floats and pointers that way.

use super::flows::{Bulk, Flows, Step, is_pointer_like};
use super::points_to::{Object, PointsTo};
use super::{Access, Class, Offset};
use crate::library::Model;
use qopt_ir::{HashMap, Op, Type, Value};
use std::ops::BitOr;

/// More cells than this are merged into strided ones.
const MOST_CELLS: usize = 48;
/// The length of a copy whose length is not known.
const UNBOUNDED: i64 = 1 << 60;

/// A set of kinds of data.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const F32: Self = Self(1);
    pub const F64: Self = Self(2);
    /// A float of another width.
    pub const OTHER_FLOAT: Self = Self(4);
    pub const FLOAT: Self = Self(7);
    pub const POINTER: Self = Self(8);
    pub const INTEGER: Self = Self(16);
    /// Goes with a float that is held as an integer, half-way through arithmetic on its bits.
    pub const BITS: Self = Self(32);

    pub fn of_float(ty: Type) -> Self {
        match ty.element().complex_part().unwrap_or(ty.element()) {
            element if !element.is_float() => Self::NONE,
            element if element.width() == Some(32) => Self::F32,
            element if element.width() == Some(64) => Self::F64,
            _ => Self::OTHER_FLOAT,
        }
    }

    pub fn only(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn any_of(self, other: Self) -> bool {
        self.only(other) != Self::NONE
    }

    pub fn has_both_widths(self) -> bool {
        self.any_of(Self::F32) && self.any_of(Self::F64)
    }

    fn each(self) -> impl Iterator<Item = Self> {
        (0..6).map(|bit| Self(1 << bit)).filter(move |&kind| self.any_of(kind))
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Bytes that are known to hold one kind of data at some time.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Cell {
    pub offset: Offset,
    pub size: i64,
    pub kind: Kinds,
}

impl Cell {
    /// Whether a `float` among these cells may share a word with a cell of one of the `wide` kinds.
    pub fn floats_meet(cells: &[Self], wide: Kinds) -> bool {
        let of = |kinds| cells.iter().filter(move |cell| cell.kind.any_of(kinds));
        of(Kinds::F32).any(|x| of(wide).any(|y| x.offset.overlaps(x.size, y.offset, y.size)))
    }
}

pub struct Layout {
    cells: Vec<Vec<Cell>>,
    /// The floats that the program computes with.
    pub floats: Kinds,
    /// Whether `long double` is the only other float in memory.
    pub has_only_long_doubles: bool,
    changed: bool,
    /// Settles what would otherwise be either a `float` or a `double`.
    by_field: Option<Box<(PointsTo, Layout)>>,
}

impl Layout {
    pub fn new(flows: &Flows, points_to: &PointsTo) -> Self {
        let cells = vec![vec![]; points_to.origins.len()];
        let mut layout =
            Self { cells, floats: Kinds::NONE, has_only_long_doubles: true, changed: true, by_field: None };
        let mut words = Words::default();
        let (mut untyped, mut copies, mut piecewise) = (vec![], vec![], vec![]);
        flows.moves.iter().filter(|(from, _)| is_word(*from)).for_each(|&(from, to)| words.unite(from, to));
        for &(op, step) in &flows.steps {
            layout.floats = op.results().iter().fold(layout.floats, |all, value| all | Kinds::of_float(value.ty()));
            match step {
                Step::Access(access) => {
                    let kind = declared_kind(&access);
                    layout.floats = layout.floats | kind.only(Kinds::FLOAT);
                    layout.has_only_long_doubles &= kind != Kinds::OTHER_FLOAT || access.value.ty().width() == Some(80);
                    // LLVM turns an integer access into one of the float that the integer is cast to.
                    let is_bits = kind.any_of(Kinds::FLOAT) && access.class == Some(Class::Integer);
                    let kind =
                        if is_bits && !points_to.reaches_argument(access.pointer) { kind | Kinds::BITS } else { kind };
                    layout.record(points_to, access.pointer, access.size(), kind);
                    untyped.extend(is_word(access.value).then_some(access));
                    piecewise
                        .extend(access.piece_source().filter(|_| access.walks()).map(|from| (from, access.pointer)));
                }
                Step::Bulk(bulk) => copies.push(bulk),
                Step::External(Model::Links { .. }) => {
                    op.operands().into_iter().for_each(|node| layout.record(points_to, node, 16, Kinds::POINTER));
                }
                _ => words.observe(op),
            }
        }

        layout.record_bits(flows, points_to, &untyped);

        while std::mem::take(&mut layout.changed) {
            for access in &untyped {
                let in_memory = layout.at(points_to, access.pointer, access.size()).only(Kinds::FLOAT | Kinds::POINTER);
                let (kinds, grew) = words.add(access.value, in_memory);
                layout.changed |= grew;
                let whole = if access.size() < 8 { kinds.only(Kinds::F32) } else { kinds };
                layout.record(points_to, access.pointer, access.size(), whole);
            }
            piecewise.iter().for_each(|&(from, to)| layout.type_buffers(points_to, from, to));
            for copy in &copies {
                let cells = layout.copied_by(points_to, copy);
                for (&object, &start) in
                    copy.from.iter().flat_map(|&from| [from, copy.to]).flat_map(|p| points_to.of(p))
                {
                    cells
                        .iter()
                        .for_each(|cell| layout.insert(object, Cell { offset: cell.offset.plus(start), ..*cell }));
                }
            }
        }
        layout
    }

    pub fn refine(&mut self, flows: &Flows, by_field: PointsTo) {
        let layout = Self::new(flows, &by_field);
        self.by_field = Some(Box::new((by_field, layout)));
    }

    /// The program's own integer arrays hold floats if arithmetic connects their elements with the bits of one.
    fn record_bits(&mut self, flows: &Flows, points_to: &PointsTo, accesses: &[Access]) {
        const ARITHMETIC: [&str; 14] = [
            "addi", "subi", "muli", "divsi", "divui", "shrsi", "shrui", "andi", "ori", "xori", "minui", "maxui",
            "minsi", "maxsi",
        ];
        let mut related = Words::default();
        flows.moves.iter().filter(|(from, _)| is_word(*from)).for_each(|&(from, to)| related.unite(from, to));
        for &(op, _) in &flows.steps {
            match op.name().strip_prefix("arith.") {
                Some("bitcast") => related.observe(op),
                // A longer shift puts an integer into the exponent.
                Some("shli") if op.operand(1).constant_int().is_some_and(|amount| amount < 8) => {
                    related.unite(op.operand(0), op.result(0))
                }
                Some(name) if ARITHMETIC.contains(&name) => {
                    let inputs = op.operands().into_iter().take(if name.starts_with("sh") || name.starts_with("div") {
                        1
                    } else {
                        2
                    });
                    inputs.filter(|&input| is_word(input)).for_each(|input| related.unite(input, op.result(0)));
                }
                _ => {}
            }
        }
        for access in accesses.iter().filter(|access| !points_to.reaches_argument(access.pointer)) {
            let kind =
                related.add(access.value, Kinds::NONE).0.only(if access.size() == 4 { Kinds::F32 } else { Kinds::F64 });
            if kind != Kinds::NONE && access.class == Some(Class::Integer) {
                self.record(points_to, access.pointer, access.size(), kind | Kinds::BITS);
            }
        }
    }

    /// A buffer that is only filled piece by piece holds whatever its source does.
    fn type_buffers(&mut self, points_to: &PointsTo, from: Value, to: Value) {
        let kinds = points_to.objects_of(from).fold(Kinds::NONE, |kinds, object| kinds | self.anywhere_in(object));
        for object in points_to.objects_of(to) {
            if self.cells[object].iter().all(|cell| cell.size == 1) {
                kinds.each().for_each(|kind| self.insert(object, Cell { offset: Offset::ANY, size: 1, kind }));
            }
        }
    }

    /// The kinds that `size` bytes at a pointer are known to hold.
    pub fn at(&self, points_to: &PointsTo, pointer: Value, size: i64) -> Kinds {
        let kinds = self.all_at(points_to, pointer, size);
        let finer = self.by_field.as_deref().filter(|_| kinds.has_both_widths());
        let finer = finer.map(|(points_to, layout)| layout.all_at(points_to, pointer, size));
        finer.filter(|finer| finer.any_of(Kinds::FLOAT)).unwrap_or(kinds)
    }

    fn all_at(&self, points_to: &PointsTo, pointer: Value, size: i64) -> Kinds {
        let cells = points_to.of(pointer).iter().flat_map(|(&object, &offset)| {
            self.cells[object].iter().filter(move |cell| offset.overlaps(size, cell.offset, cell.size))
        });
        cells.fold(Kinds::NONE, |kinds, cell| kinds | cell.kind)
    }

    /// Whether `float`s and pointers that seem to share a place may really do so. What is known about an argument's
    /// memory, or about a plain array of `float`s, comes from pointers that may reach unrelated objects too.
    pub fn may_mix_pointers(&self, points_to: &PointsTo, pointer: Value) -> bool {
        let is_dense = |cell: &Cell| cell.kind == Kinds::F32 && cell.offset.stride == 4;
        let is_array = |object: Object| self.cells[object].iter().any(is_dense);
        !points_to.reaches_argument(pointer) && !points_to.objects_of(pointer).any(is_array)
    }

    pub fn anywhere_in(&self, object: Object) -> Kinds {
        self.cells[object].iter().fold(Kinds::NONE, |kinds, cell| kinds | cell.kind)
    }

    /// The cells on either side of a copy, with offsets from its start.
    pub fn copied_by(&self, points_to: &PointsTo, copy: &Bulk) -> Vec<Cell> {
        let cells = self.all_copied_by(points_to, copy);
        let finer = self.by_field.as_deref().filter(|_| Cell::floats_meet(&cells, Kinds::F64));
        let finer = finer.map(|(points_to, layout)| layout.all_copied_by(points_to, copy));
        finer.filter(|finer| !finer.is_empty()).unwrap_or(cells)
    }

    fn all_copied_by(&self, points_to: &PointsTo, copy: &Bulk) -> Vec<Cell> {
        let length = copy.length.constant_int().unwrap_or(UNBOUNDED);
        let mut cells = vec![];
        for (&object, &start) in copy.from.iter().chain([&copy.to]).flat_map(|&pointer| points_to.of(pointer)) {
            for cell in self.cells[object].iter().filter(|cell| start.overlaps(length, cell.offset, cell.size)) {
                let mut offset = cell.offset.plus(start.times(-1));
                if offset.stride >= length {
                    // Only one repetition lies inside.
                    offset = Offset::exactly(if offset.start < length {
                        offset.start
                    } else {
                        offset.start - offset.stride
                    });
                }
                if !cells.contains(&Cell { offset, ..*cell }) {
                    cells.push(Cell { offset, ..*cell });
                }
            }
        }
        cells
    }

    fn record(&mut self, points_to: &PointsTo, pointer: Value, size: i64, kinds: Kinds) {
        for (&object, &offset) in points_to.of(pointer) {
            kinds.each().for_each(|kind| self.insert(object, Cell { offset, size, kind }));
        }
    }

    fn insert(&mut self, object: Object, new: Cell) {
        let cells = &mut self.cells[object];
        let is_alike = |a: &Cell, b: &Cell| a.kind == b.kind && a.size == b.size;
        if cells.iter().any(|cell| is_alike(cell, &new) && cell.offset.join(new.offset) == cell.offset) {
            return;
        }
        self.changed = true;
        cells.push(new);
        if cells.len() > MOST_CELLS {
            for cell in std::mem::take(cells) {
                match cells.iter_mut().find(|merged| is_alike(merged, &cell)) {
                    Some(merged) => merged.offset = merged.offset.join(cell.offset),
                    None => cells.push(cell),
                }
            }
        }
    }
}

/// An integer that is wide enough to be a float or a pointer in disguise.
fn is_word(value: Value) -> bool {
    value.ty().is_integer() && value.ty().width() >= Some(32) && value.constant().is_none()
}

fn declared_kind(access: &Access) -> Kinds {
    let ty = access.value.ty();
    match access.class {
        _ if is_pointer_like(access.value) => Kinds::POINTER,
        _ if !ty.element().is_integer() => Kinds::of_float(ty),
        Some(Class::Float) if access.size() == 4 => Kinds::F32,
        Some(Class::Pointer) => Kinds::POINTER,
        Some(Class::Integer) => Kinds::INTEGER,
        _ => Kinds::NONE,
    }
}

/// Sets of integers that are copies of each other, and what they are converted from or to.
#[derive(Default)]
struct Words {
    parents: HashMap<Value, Value>,
    kinds: HashMap<Value, Kinds>,
}

impl Words {
    fn root(&mut self, mut word: Value) -> Value {
        while let Some(&parent) = self.parents.get(&word) {
            self.parents.get(&parent).copied().inspect(|&further| _ = self.parents.insert(word, further));
            word = parent;
        }
        word
    }

    fn unite(&mut self, a: Value, b: Value) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            self.parents.insert(a, b);
            self.kinds.remove(&a).inspect(|&kinds| _ = self.add(b, kinds));
        }
    }

    /// Returns all the word's kinds, and whether they grew.
    fn add(&mut self, word: Value, new: Kinds) -> (Kinds, bool) {
        let root = self.root(word);
        let kinds = self.kinds.entry(root).or_default();
        let grew = *kinds | new != *kinds;
        *kinds = *kinds | new;
        (*kinds, grew)
    }

    fn observe(&mut self, op: Op) {
        match op.name() {
            "llvm.ptrtoint" => _ = self.add(op.result(0), Kinds::POINTER),
            "llvm.inttoptr" if is_word(op.operand(0)) => _ = self.add(op.operand(0), Kinds::POINTER),
            "arith.bitcast" | "llvm.bitcast" => {
                for (word, other) in [(op.operand(0), op.result(0)), (op.result(0), op.operand(0))] {
                    if is_word(word) {
                        self.add(word, Kinds::of_float(other.ty()));
                    }
                }
            }
            // A mask leaves a float a float, and a pointer a pointer.
            "arith.andi" | "arith.ori" | "arith.xori" if is_word(op.operand(0)) && !is_word(op.operand(1)) => {
                self.unite(op.operand(0), op.result(0));
            }
            _ => {}
        }
    }
}
