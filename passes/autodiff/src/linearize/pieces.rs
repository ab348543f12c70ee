//! Accesses to part of a float: copies byte by byte, and stores that change its sign or exponent in place.
//!
//! Forward mode copies a shadow's bytes alike. Adjoints can only be added whole, so in reverse mode the piece at which
//! a float or pointer starts stands for all of it.

use super::Linearizer;
use super::memory::Shadow;
use crate::analysis::{Access, Kinds, Lane, Origin};
use crate::rules::MUST_BE_ZERO;
use qopt_ir::{Builder, IntPredicate, Op, Result, Type, Value};
use qopt_reversal::base_pointer;

/// What goes with a piece from its load to its store.
#[derive(Clone)]
pub(super) enum Piece {
    Bytes(Value),
    Start { address: Value, tangents: Vec<(Lane, Value)>, word: Value },
}

fn is_aligned(b: &Builder, pointer: Value, bytes: i64) -> Value {
    let low = b.andi(b.pointer_bits(pointer), b.int(b.i64(), bytes - 1));
    b.cmpi(IntPredicate::Eq, low, b.zero(b.i64()))
}

fn size(lane: Lane) -> i64 {
    lane.float.size().expect("a float has a size")
}

/// The integer, and the place in it in bits, from which a piece is cut unchanged.
fn cut_from(piece: Value) -> Option<(Value, i64)> {
    let shifted = piece.defined_by("arith.trunci").filter(|_| piece.ty().size() < Some(4))?.operand(0);
    let shift = shifted.defined_by("arith.shrui").and_then(|op| Some((op.operand(0), op.operand(1).constant_int()?)));
    Some(shift.unwrap_or((shifted, 0)))
}

/// Whether the block of `store` copies enough pieces to the same array to make up a float.
fn is_among_pieces(store: Op, float_size: i64) -> bool {
    let (ty, base) = (store.operand(0).ty(), base_pointer(store.operand(1)));
    let is_copy = |value: Value| value.defined_by("llvm.load").is_some() || cut_from(value).is_some();
    let is_alike = |op: &Op| {
        op.is("llvm.store") && op.operand(0).ty() == ty && is_copy(op.operand(0)) && base_pointer(op.operand(1)) == base
    };
    ty.size().is_some_and(|size| store.block().ops().into_iter().filter(is_alike).count() as i64 * size >= float_size)
}

impl Linearizer<'_> {
    /// The one type of float that is at a place and in all its object, if nothing else is.
    fn only_float(&self, access: &Access) -> Option<Type> {
        let (kinds, cx) = (self.kinds_at(access.pointer, access.size()), access.op.context());
        let mut objects = self.facts.points_to.objects_of(access.pointer);
        let float = [(Kinds::F32, cx.f32()), (Kinds::F64, cx.f64())].into_iter().find(|(kind, _)| *kind == kinds)?.1;
        (access.class.is_none() && objects.all(|object| self.facts.layout.anywhere_in(object) == kinds))
            .then_some(float)
    }

    /// A block of the heap may hold bytes of its own beside its floats, as a hash table does.
    fn is_plain_array(&self, access: &Access) -> bool {
        let points_to = &self.facts.points_to;
        points_to.objects_of(access.pointer).all(|object| match points_to.origins[object] {
            Origin::Allocation(op) => op.is("llvm.alloca"),
            origin => matches!(origin, Origin::Argument { depth: 0, .. }),
        })
    }

    /// Where in a float of this type an access is, if that is always the same.
    fn place_in(&self, access: &Access, float: Type) -> Option<i64> {
        let mut places = self.facts.points_to.of(access.pointer).values().map(|offset| offset.remainder(float.size()?));
        let first = places.next()??;
        places.all(|place| place == Some(first)).then_some(first)
    }

    /// Returns whether `access` is either end of the copy of a piece that may be part of a float or a pointer.
    pub(super) fn move_piece(&mut self, b: &Builder, access: &Access) -> Result<bool> {
        if access.is_store {
            let is_piece = self.pieces.contains_key(&(access.value, 0));
            (0..self.width)
                .filter(|_| is_piece && self.has_shadow(access.pointer))
                .for_each(|k| self.store_piece(b, access, k));
            return Ok(is_piece);
        }
        let kinds = self.kinds_at(access.pointer, access.size()).only(Kinds::FLOAT | Kinds::POINTER);
        if !access.is_piece() || access.class.is_some() || kinds == Kinds::NONE {
            return Ok(false);
        }
        let float = self.only_float(access).filter(|_| self.is_plain_array(access));
        let is_widened =
            |user: Op| user.name().starts_with("arith.ext") && self.facts.activity.is_active(user.result(0));
        if float.is_some_and(|float| self.place_in(access, float).is_none_or(|at| at == 0))
            && access.value.users().any(is_widened)
        {
            return Err(access
                .op
                .error("cannot differentiate a float that is put together from bytes")
                .help("use `memcpy`"));
        }
        let is_stored = access.value.users().any(|user| user.is("llvm.store") && self.has_shadow(user.operand(1)));
        let is_unrolled =
            |float_size| access.value.users().any(|store| store.is("llvm.store") && is_among_pieces(store, float_size));
        let is_piece = is_stored
            && (access.walks() || kinds == Kinds::F32 && is_unrolled(4) || kinds == Kinds::F64 && is_unrolled(8));
        for direction in (0..self.width).filter(|_| is_piece) {
            let piece = self.load_piece(b, access, kinds, direction);
            self.pieces.insert((access.value, direction), piece);
        }
        Ok(is_piece)
    }

    /// LLVM takes the pieces of a float that it has in a register from there.
    fn cut_piece(&mut self, b: &Builder, store: &Access) -> Option<()> {
        let ((word, shift), float) = (cut_from(store.value).filter(|_| store.is_store)?, self.only_float(store)?);
        if word.ty().size() != float.size()
            || !is_among_pieces(store.op, float.size()?)
            || !self.holds_floats(store.pointer)
        {
            return None;
        }
        for direction in 0..self.width {
            let lane = Lane::at(float, 0);
            let tangent = self.lane(b, word, lane, direction).unwrap_or_else(|| b.zero(float));
            let piece = if self.interface.is_reverse {
                let tangents = if shift == 0 { vec![(lane, tangent)] } else { vec![] };
                Piece::Start { address: b.null(), tangents, word: b.zero(b.i64()) }
            } else {
                let bits = b.shrui(b.value("arith.bitcast", &[tangent], word.ty()), b.int(word.ty(), shift));
                Piece::Bytes(b.cast_unsigned(bits, store.value.ty()))
            };
            self.pieces.insert((store.value, direction), piece);
        }
        Some(())
    }

    fn load_piece(&self, b: &Builder, access: &Access, kinds: Kinds, direction: usize) -> Piece {
        let (shadow, address) = (self.accessed_shadow(access, direction), self.primal.apply(access.pointer));
        let read = |ty: Type, alignment, load: &dyn Fn(&Builder) -> Value| {
            let has_shadow = self.shadow_test(b, access.pointer, direction);
            let is_there = b.andi(has_shadow.unwrap_or_else(|| b.boolean(true)), is_aligned(b, address, alignment));
            b.if_else(is_there, &[ty], |b| vec![load(b)], |b| vec![b.zero(ty)]).result(0)
        };
        if !self.interface.is_reverse {
            return Piece::Bytes(read(access.value.ty(), 1, &|b| shadow.load(b, access.value.ty())));
        }
        let floats = [(Kinds::F64, b.f64()), (Kinds::F32, b.f32())].into_iter().filter(|(kind, _)| kinds.any_of(*kind));
        let lanes = floats.map(|(_, float)| Lane { is_tentative: kinds.has_both_widths(), ..Lane::at(float, 0) });
        let tangent =
            |lane: Lane| (lane, read(lane.float, size(lane), &|b| shadow.of_lane(b, lane).load_tangent(b, lane.float)));
        let tangents = lanes.filter(|_| self.facts.activity.is_active(access.value)).map(tangent).collect();
        let word = if shadow.holds_pointers { read(b.i64(), 8, &|b| shadow.load(b, b.i64())) } else { b.zero(b.i64()) };
        Piece::Start { address, tangents, word }
    }

    fn store_piece(&self, b: &Builder, access: &Access, direction: usize) {
        let (shadow, to) = (self.accessed_shadow(access, direction), self.primal.apply(access.pointer));
        self.if_shadowed(b, (access.pointer, direction), &[], |b| {
            match self.pieces[&(access.value, direction)].clone() {
                Piece::Bytes(bytes) => _ = shadow.store(b, bytes),
                Piece::Start { address, tangents, word } => {
                    if shadow.holds_pointers {
                        b.if_then(is_aligned(b, to, 8), |b| shadow.store_if_address(b, word));
                    }
                    tangents
                        .into_iter()
                        .for_each(|(lane, tangent)| store_start(b, shadow, [address, to], lane, tangent));
                }
            }
            vec![]
        });
    }

    /// Returns whether `access` is a store of new bits to part of an active float, and has been dealt with.
    pub(super) fn partial_store(&mut self, b: &Builder, access: &Access) -> Result<bool> {
        self.cut_piece(b, access);
        let is_partial = |float: &Type| Some(access.size()) < float.size() && self.holds_floats(access.pointer);
        let is_integer = access.op.is("llvm.store") && access.value.ty().is_integer();
        let is_copied = self.pieces.contains_key(&(access.value, 0));
        let Some(float) = self.only_float(access).filter(|_| is_integer && !is_copied).filter(is_partial) else {
            return Ok(false);
        };
        // Neighbouring fields of a struct, such as a flag, are no part of a float.
        let (place, bytes) = (self.place_in(access, float), float.size().unwrap_or(8));
        let is_lost = access.is_piece() && place.is_none_or(|place| place + access.size() < bytes || access.size() > 1);
        let Some(place) = place.filter(|_| !(is_lost && self.facts.activity.is_active(access.value))) else {
            if !self.facts.activity.is_active(access.value) || !access.is_piece() || !self.is_plain_array(access) {
                return Ok(false);
            }
            return Err(access
                .op
                .error("cannot differentiate a float that is changed byte by byte")
                .help("store it whole"));
        };
        let read = |this: &Self| {
            let start = b.bytes_after(this.primal.apply(access.pointer), -place);
            Shadow::new(start, this.alias(&[access.pointer], None, false)).load(b, b.int_type(8 * bytes as u32))
        };
        let old = read(self);
        self.copy_access(b, access.op, &[access.pointer], None);
        let new = read(self);
        for direction in 0..self.width {
            let shadow = self.shadow_memory(access.pointer, None, direction);
            self.if_shadowed(b, (access.pointer, direction), &[], |b| {
                let whole = shadow.at(b.bytes_after(shadow.pointer, -place));
                let before = (old, whole.load_tangent(b, float));
                let after = self.after_partial_store(b, before, (access.value, 8 * place, direction), new);
                whole.store_tangent(b, after.unwrap_or_else(|| b.zero(float)));
                vec![]
            });
        }
        Ok(true)
    }
}

/// A float whose first piece came from the middle of another place has lost its derivative, which stops the program.
fn store_start(b: &Builder, shadow: Shadow, [from, to]: [Value; 2], lane: Lane, tangent: Value) {
    b.if_then(is_aligned(b, to, size(lane)), |b| {
        let store = |b: &Builder| shadow.of_lane(b, lane).store_tangent(b, tangent);
        let matched = |b: &Builder| {
            store(b);
            vec![]
        };
        let shifted = |b: &Builder| {
            store(b).set_attr(MUST_BE_ZERO, b.unit_attr());
            vec![]
        };
        b.if_else(is_aligned(b, from, size(lane)), &[], matched, shifted);
    });
}
