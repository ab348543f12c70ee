//! Loads, stores and pointer arithmetic in shadow memory.
//!
//! A shadow has its object's layout. Where the object has a float, the shadow has its tangent; where it has a pointer,
//! that pointer's shadow, or null if the pointer is its own.

use super::Linearizer;
use crate::analysis::{Access, Class, Kinds, Lane, Origin, Placement, is_number, is_pointer_like};
use crate::rules::{ADDRESS_BITS, MAY_HOLD_ADDRESS, MIXED, TENTATIVE, is_address_like};
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::{ALIAS, LINEAR, UNNEEDED};
use qopt_ir::{Attr, Builder, FloatPredicate, IntPredicate, Op, Result, Type, Value, ValueMap};

/// Builds accesses to one piece of shadow memory.
#[derive(Clone, Copy)]
pub(super) struct Shadow {
    pub pointer: Value,
    pub alias: Option<Attr>,
    pub holds_pointers: bool,
    pub is_mixed: bool,
    pub is_tentative: bool,
}

impl Shadow {
    pub fn new(pointer: Value, alias: Option<Attr>) -> Self {
        Self { pointer, alias, holds_pointers: false, is_mixed: false, is_tentative: false }
    }

    /// Where one float of the word at this place is.
    pub fn of_lane(self, b: &Builder, lane: Lane) -> Self {
        Self { pointer: b.bytes_after(self.pointer, lane.position / 8), is_tentative: lane.is_tentative, ..self }
    }

    pub fn at(self, pointer: Value) -> Self {
        Self { pointer, ..self }
    }

    pub fn tag(self, op: Op) -> Op {
        self.alias.inspect(|&alias| op.set_attr(ALIAS, alias));
        op
    }

    /// A shadow may be less aligned than its object.
    fn access(self, op: Op, ty: Type) -> Op {
        if let Some(size) = ty.element().size().filter(|_| ty.is_vector() || ty.size() > Some(8)) {
            op.set_attr("alignment", op.context().i64_attr(size.min(8)));
        }
        self.tag(op)
    }

    pub fn load(self, b: &Builder, ty: Type) -> Value {
        self.access(b.op("llvm.load").operands(&[self.pointer]).results(&[ty]).build(), ty).result(0)
    }

    pub fn store(self, b: &Builder, value: Value) -> Op {
        self.access(b.store(value, self.pointer), value.ty())
    }

    pub fn load_tangent(self, b: &Builder, ty: Type) -> Value {
        let tangent = self.load(b, ty);
        tangent.defining_op().inspect(|&load| self.mark_linear(load, ty));
        tangent
    }

    pub fn store_tangent(self, b: &Builder, tangent: Value) -> Op {
        let store = self.store(b, tangent);
        self.mark_linear(store, tangent.ty());
        store
    }

    fn mark_linear(self, op: Op, ty: Type) {
        let may_hold_address = self.holds_pointers && (ty == op.context().f64() || self.is_mixed && ty.is_float());
        let marks = [
            (LINEAR, true),
            (MAY_HOLD_ADDRESS, may_hold_address),
            (MIXED, self.is_mixed),
            (TENTATIVE, self.is_tentative),
        ];
        marks.into_iter().filter(|mark| mark.1).for_each(|(name, _)| op.set_attr(name, op.context().unit_attr()));
    }

    /// Stores an `i64` if it is an address or a size, and otherwise only clears such a word. A derivative stays.
    pub fn store_if_address(self, b: &Builder, word: Value) {
        let old = self.load(b, word.ty());
        let cleared = b.select(is_address_like(b, old), b.zero(word.ty()), old);
        self.store(b, b.select(is_address_like(b, word), word, cleared));
    }
}

/// The address of a pointer or memref.
pub(super) fn address(b: &Builder, value: Value) -> Value {
    if !value.ty().is_memref() {
        return value;
    }
    let index = b.value("memref.extract_aligned_pointer_as_index", &[value], b.index());
    b.value("llvm.inttoptr", &[b.cast_signed(index, b.i64())], b.ptr())
}

impl Linearizer<'_> {
    pub(super) fn alias(&self, pointers: &[Value], class: Option<Class>, is_shadow: bool) -> Option<Attr> {
        let points_to = &self.facts.points_to;
        let ids =
            self.facts.shadows.alias_ids(pointers.iter().flat_map(|&p| points_to.objects_of(p)), class, is_shadow);
        // A pointer that was made from a plain integer may be anything.
        pointers
            .iter()
            .all(|&pointer| !points_to.of(pointer).is_empty())
            .then(|| self.program.root.context().i32_array_attr(&ids))
    }

    /// Copies an op that accesses memory through these pointers.
    pub(super) fn copy_access(&mut self, b: &Builder, op: Op, pointers: &[Value], class: Option<Class>) -> Op {
        let copy = b.clone_op(op, &mut self.primal);
        self.alias(pointers, class, false).inspect(|&alias| copy.set_attr(ALIAS, alias));
        copy
    }

    pub(super) fn holds_floats(&self, pointer: Value) -> bool {
        self.facts.points_to.objects_of(pointer).any(|object| self.facts.activity.is_object_active(object))
    }

    pub(super) fn holds_pointers(&self, pointer: Value) -> bool {
        self.facts.points_to.objects_of(pointer).any(|object| self.facts.shadows.holds_pointers(object))
    }

    /// Whether a pointer may turn out to be its own shadow. Inside a caller's shadow, any pointer may.
    pub(super) fn may_lack_shadow(&self, pointer: Value) -> bool {
        let is_inner = |object| matches!(self.facts.points_to.origins[object], Origin::Argument { depth: 1.., .. });
        self.reaches(pointer, |placement| placement == Placement::Nowhere)
            || self.facts.points_to.objects_of(pointer).any(is_inner)
    }

    pub(super) fn shadow_memory(&self, pointer: Value, class: Option<Class>, direction: usize) -> Shadow {
        let is_mixed = self.facts.mixed.is_reached(&self.facts.points_to, pointer);
        // Such an access also touches its neighbour in the word.
        let alias = self.alias(&[pointer], class.filter(|_| !is_mixed), true);
        Shadow { is_mixed, ..Shadow::new(self.shadow(pointer, direction), alias) }
    }

    pub(super) fn kinds_at(&self, pointer: Value, size: i64) -> Kinds {
        self.facts.layout.at(&self.facts.points_to, pointer, size)
    }

    /// Refuses a move of floats of either width whose adjoints would not say which they are.
    pub(super) fn check_tentative(&self, op: Op, to: Value) -> Result<()> {
        let why = match self.facts.mixed.is_tentative(op) {
            true if self.reaches(to, |placement| placement == Placement::Given) => "they go to a duplicated argument",
            true if self.interface.is_nested => "the derivative is differentiated again",
            _ => return Ok(()),
        };
        let message =
            format!("cannot differentiate this copy: its bytes may be either `float`s or `double`s, and {why}");
        Err(op.error(message).help("copy the fields one by one"))
    }

    /// Whether a pointer has a shadow, if that is known only at run time.
    pub(super) fn shadow_test(&self, b: &Builder, pointer: Value, direction: usize) -> Option<Value> {
        self.may_lack_shadow(pointer).then(|| {
            let (mut shadow, mut primal) = (self.shadow(pointer, direction), self.primal.apply(pointer));
            // The same offset from both changes nothing, and the test without it can leave a loop.
            while let (Some(x), Some(y)) =
                (shadow.defined_by("llvm.getelementptr"), primal.defined_by("llvm.getelementptr"))
            {
                if x.operands()[1..] != y.operands()[1..]
                    || x.attr("rawConstantIndices") != y.attr("rawConstantIndices")
                {
                    break;
                }
                (shadow, primal) = (x.operand(0), y.operand(0));
            }
            b.compare_pointers(IntPredicate::Ne, address(b, shadow), address(b, primal))
        })
    }

    /// Builds `body` to run if a pointer has a shadow. Its results are zero if not.
    pub(super) fn if_shadowed(
        &self,
        b: &Builder,
        (pointer, direction): (Value, usize),
        types: &[Type],
        body: impl FnOnce(&Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        match self.shadow_test(b, pointer, direction) {
            Some(test) => b.if_else(test, types, body, |b| types.iter().map(|&ty| b.zero(ty)).collect()).results(),
            None => body(b),
        }
    }

    pub(super) fn access(&mut self, b: &Builder, access: &Access) -> Result<()> {
        self.check_tentative(access.op, access.pointer)?;
        if self.partial_store(b, access)? {
            return Ok(());
        }
        if access.op.is("llvm.store") {
            self.report_store(b, access);
        }
        let copy = self.copy_access(b, access.op, &[access.pointer], access.class);
        if !is_number(access.value.ty()) && access.value.ty().is_vector() && self.facts.activity.is_active(access.value)
        {
            return Err(access
                .op
                .error(format!("cannot differentiate a copy of floats as {}", access.value.ty()))
                .help("copy them as floats, or with `memcpy`"));
        }
        if self.move_piece(b, access)? {
            return Ok(());
        }
        for direction in 0..self.width {
            match (access.op.dialect(), access.is_store) {
                ("memref", _) => self.memref_access(b, access, copy, direction),
                (_, false) => self.load(b, access, direction),
                (_, true) if self.has_shadow(access.pointer) => self.store(b, access, direction)?,
                _ => {}
            }
        }
        let objects = || self.facts.points_to.objects_of(access.pointer);
        let is_temporary = |object| self.facts.shadows.kept_on_tape.contains(&object) && !self.is_stack(object);
        if access.is_store && access.value.ty().is_float() && objects().next().is_some() && objects().all(is_temporary)
        {
            copy.set_attr(qopt_reversal::MAY_BE_UNDONE, b.unit_attr());
        }
        if copy.has_attr(UNNEEDED) {
            copy.erase();
        }
        Ok(())
    }

    /// The shadow that an access goes to. Only an untyped access may find either a tangent or an address there.
    pub(super) fn accessed_shadow(&self, access: &Access, direction: usize) -> Shadow {
        let shadow = self.shadow_memory(access.pointer, access.class, direction);
        let is_untyped = access.value.ty().is_integer() || shadow.is_mixed;
        Shadow { holds_pointers: is_untyped && self.holds_pointers(access.pointer), ..shadow }
    }

    fn load(&mut self, b: &Builder, access: &Access, direction: usize) {
        let (value, shadow) = (access.value, self.accessed_shadow(access, direction));
        let lanes = if self.has_shadow(access.pointer) { self.facts.activity.lanes_in_memory(value) } else { vec![] };
        if !lanes.is_empty() {
            let types: Vec<_> = lanes.iter().map(|lane| lane.float).collect();
            let tangents = self.if_shadowed(b, (access.pointer, direction), &types, |b| {
                lanes.iter().map(|&lane| shadow.of_lane(b, lane).load_tangent(b, lane.float)).collect()
            });
            lanes.into_iter().zip(tangents).for_each(|(lane, tangent)| self.set_lane(value, lane, direction, tangent));
        }
        if self.has_shadow(value) {
            let held = self.holds_pointers(access.pointer).then(|| shadow.load(b, value.ty()));
            self.complete_shadow(b, value, direction, held);
        }
    }

    /// Sets the shadow of a pointer that came from memory or from outside, given what came with it.
    pub(super) fn complete_shadow(&mut self, b: &Builder, value: Value, direction: usize, given: Option<Value>) {
        let primal = self.primal.apply(value);
        let is_equal = |b: &Builder, x: Value, y| match x.ty().is_pointer() {
            true => b.compare_pointers(IntPredicate::Eq, x, y),
            false => b.cmpi(IntPredicate::Eq, x, y),
        };
        let is_loaded = value.defining_op().is_some();
        let mut shadow = match given {
            Some(given) if is_loaded && given.ty() == b.i64() => {
                let tag = b.andi(primal, b.int(b.i64(), !ADDRESS_BITS));
                b.select(is_address_like(b, given), b.ori(tag, given), primal)
            }
            Some(given) if is_loaded => b.select(is_equal(b, given, b.zero(given.ty())), primal, given),
            _ => given.unwrap_or(primal),
        };
        if value.ty().is_pointer() && self.reaches(value, |placement| placement == Placement::ByAddress) {
            let look_up = |b: &Builder| vec![self.shadow_by_address(b, primal, direction)];
            let known = shadow;
            shadow = b.if_else(is_equal(b, known, primal), &[value.ty()], look_up, |_| vec![known]).result(0);
        }
        if shadow != primal {
            self.shadows.insert((value, direction), shadow);
        }
    }

    fn store(&mut self, b: &Builder, access: &Access, direction: usize) -> Result<()> {
        let (value, ty, shadow) = (access.value, access.value.ty(), self.accessed_shadow(access, direction));
        let lanes = self.stored_lanes(access);
        if lanes.iter().any(|lane| lane.position < 0 && self.lane(b, value, *lane, direction).is_some()) {
            return Err(access
                .op
                .error("cannot differentiate a store to half of a `double`")
                .help("store the whole value"));
        }
        let lanes = lanes.into_iter().filter(|lane| lane.position >= 0);
        let tangents: Vec<_> = lanes.map(|lane| (lane, self.stored_lane(b, value, lane, direction))).collect();
        let (is_addition, mirrored) = (!access.op.is("llvm.store"), self.shadow(value, direction));
        let is_mirrored = self.holds_pointers(access.pointer)
            && (ty.is_pointer() || ty.is_integer() && (access.size() == 8 || tangents.is_empty() && !shadow.is_mixed));
        if tangents.is_empty() && !is_mirrored {
            return Ok(());
        }
        let has_narrow = tangents.iter().any(|(lane, _)| lane.float == b.f32()) || self.may_be_read_as_float(access);
        self.if_shadowed(b, (access.pointer, direction), &[], |b| {
            self.store_tangents(b, shadow, &tangents, is_addition);
            match (is_mirrored, ty == b.i64()) {
                (true, true) => self.mirror_word(b, shadow, [self.primal.apply(value), mirrored], has_narrow),
                (true, false) => _ = shadow.store(b, mirrored),
                (false, _) => {}
            }
            vec![]
        });
        Ok(())
    }

    /// Whether a size that a store mirrors could be taken for a `float`'s tangent. Only the caller needs such sizes.
    fn may_be_read_as_float(&self, access: &Access) -> bool {
        let (points_to, pointer) = (&self.facts.points_to, access.pointer);
        let is_seen = points_to.objects_of(pointer).any(|object| self.facts.shadows.is_exposed(object));
        access.class.is_none()
            && self.kinds_at(pointer, access.size()).any_of(Kinds::F32)
            && (!is_seen || self.facts.layout.may_mix_pointers(points_to, pointer))
    }

    /// Stores the shadow of an `i64` that may be a pointer or a size.
    fn mirror_word(&self, b: &Builder, shadow: Shadow, [primal, mirrored]: [Value; 2], may_be_floats: bool) {
        let is_shadowed = b.cmpi(IntPredicate::Ne, mirrored, primal);
        let address = b.andi(mirrored, b.int(b.i64(), ADDRESS_BITS));
        // A `float` may look like a size.
        match (may_be_floats, self.interface.is_reverse) {
            (false, _) => shadow.store_if_address(b, b.select(is_shadowed, address, primal)),
            (true, true) => shadow.store_if_address(b, b.select(is_shadowed, address, b.zero(b.i64()))),
            (true, false) => _ = b.if_then(is_shadowed, |b| _ = shadow.store(b, address)),
        }
    }

    fn store_tangents(&self, b: &Builder, shadow: Shadow, tangents: &[(Lane, Option<Value>)], is_addition: bool) {
        let store = |b: &Builder, &(lane, tangent): &(Lane, Option<Value>)| {
            let shadow = shadow.of_lane(b, lane);
            match (is_addition, tangent) {
                (true, Some(tangent)) => _ = shadow.tag(b.accumulate(tangent, shadow.pointer)),
                (true, None) => {}
                (false, _) => _ = shadow.store_tangent(b, tangent.unwrap_or_else(|| b.zero(lane.float))),
            }
        };
        if self.interface.is_reverse || tangents.iter().all(|(lane, _)| !lane.is_tentative) {
            return tangents.iter().for_each(|tangent| store(b, tangent));
        }
        // A `double`'s tangent that was loaded as such has all the bits of the word, whatever they are.
        for word in tangents.chunks(3) {
            word[1..].iter().for_each(|half| store(b, half));
            let is_whole = word[0].1.map(|whole| b.cmpf(FloatPredicate::Une, whole, b.zero(whole.ty())));
            is_whole.inspect(|&is_whole| _ = b.if_then(is_whole, |b| store(b, &word[0])));
        }
    }

    /// The floats that a store may overwrite. A constant may be one too, whatever its type.
    fn stored_lanes(&self, access: &Access) -> Vec<Lane> {
        let (ty, cx) = (access.value.ty(), access.op.context());
        let active = self.facts.activity.lanes_in_memory(access.value);
        let kinds = self.kinds_at(access.pointer, access.size());
        let may_be_float = access.class.is_none_or(|class| class == Class::Float) || kinds.any_of(Kinds::FLOAT);
        let each =
            |float: Type, bytes: i64| (0..access.size() / bytes).map(|k| Lane::at(float, 8 * bytes * k)).collect();
        match access.size() {
            _ if !self.holds_floats(access.pointer) || is_pointer_like(access.value) => vec![],
            _ if is_number(ty) => vec![Lane::at(ty, 0)],
            _ if !may_be_float => vec![],
            _ if !active.is_empty() => active,
            8.. if kinds.only(Kinds::FLOAT | Kinds::POINTER) == Kinds::F32 => each(cx.f32(), 4),
            8.. => each(cx.f64(), 8),
            4 if kinds.any_of(Kinds::F32) || (kinds == Kinds::NONE && !self.holds_pointers(access.pointer)) => {
                each(cx.f32(), 4)
            }
            _ => vec![],
        }
    }

    fn memref_access(&mut self, b: &Builder, access: &Access, copy: Op, direction: usize) {
        let (value, shadow) = (access.value, self.shadow_memory(access.pointer, None, direction));
        let is_needed =
            if access.is_store { self.holds_floats(access.pointer) } else { self.facts.activity.is_active(value) };
        if !is_needed || !is_number(value.ty()) || !self.has_shadow(access.pointer) {
            return;
        }
        let mut operands = copy.operands();
        operands[usize::from(access.is_store)] = shadow.pointer;
        if access.is_store {
            operands[0] = self.tangent(value, direction).unwrap_or_else(|| b.zero(value.ty()));
        }
        let loaded = self.if_shadowed(b, (access.pointer, direction), &copy.result_types(), |b| {
            let op = shadow.tag(b.clone_with(copy, &operands));
            op.set_attr(LINEAR, b.unit_attr());
            op.results()
        });
        self.tangents.extend(loaded.first().map(|&tangent| ((value, direction), tangent)));
    }

    /// The shadow of a pointer that `op` computes from others.
    pub(super) fn derive_shadow(&mut self, b: &Builder, op: Op, result: Value, direction: usize) {
        let primal = self.primal.apply(result);
        let carriers: Vec<_> =
            op.operands().into_iter().filter(|&v| self.shadows.contains_key(&(v, direction))).collect();
        let shadow = match op.name() {
            "llvm.mlir.addressof" | "memref.get_global" => self.shadow_of_global(b, op, direction),
            "llvm.intr.threadlocal.address" if !carriers.is_empty() => self.shadow_by_address(b, primal, direction),
            _ if carriers.is_empty() => return self.complete_shadow(b, result, direction, None),
            // A shadow is aligned differently, so it moves as far as the primal did and is not masked itself.
            "arith.andi" | "arith.ori" | "arith.xori" => {
                b.addi(primal, b.subi(self.shadow(carriers[0], direction), self.primal.apply(carriers[0])))
            }
            "llvm.intr.ptrmask" => {
                let moved = b.subi(b.pointer_bits(primal), b.pointer_bits(self.primal.apply(carriers[0])));
                b.element_at(self.shadow(carriers[0], direction), b.i8(), moved)
            }
            _ => {
                let is_offset = |index| op.is("llvm.getelementptr") && index > 0 && self.has_shadow(op.operand(0));
                let operand =
                    |(index, v)| if is_offset(index) { self.primal.apply(v) } else { self.shadow(v, direction) };
                let copy = b.clone_op(op, &mut ValueMap::new());
                copy.set_operands(&op.operands().into_iter().enumerate().map(operand).collect::<Vec<_>>());
                if op.is("arith.addi") || op.is("arith.subi") {
                    copy.set_attr("overflowFlags", b.parse_attr("#arith.overflow<none>"));
                }
                copy.result(result.position())
            }
        };
        self.shadows.insert((result, direction), shadow);
    }
}
