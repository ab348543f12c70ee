//! Copies scattered elements that a loop nest visits again and again into a contiguous buffer.
//!
//! ```text
//! for i { for j in i + 1..n { .. p[j].x .. } }   =>   for j in 1..n { x[j] = p[j].x }  for i { for j { .. x[j] .. } }
//! ```
//!
//! An accumulation goes into a zeroed buffer instead, which is added to its target afterwards. Only elements that the
//! nest itself would touch are read or written.

use crate::access::{Access, Facts, Kind, fresh_alias_class};
use crate::emit::{Build, accumulate_unless_zero, inherit_alias, mark_scaffolding};
use qopt_ad::attributes::ALIAS;
use qopt_ad::{LinearBuilder, TapeBuilder};
use qopt_analysis::Poly;
use qopt_ir::{Builder, ForOp, IntPredicate, Op, Value, ValueMap};

/// Unit attribute on an access around whose array there is room for a whole vector.
pub const PADDED: &str = "qopt.padded";

pub struct Packing {
    access: Access,
    /// The loop whose every iteration visits the elements again.
    across: ForOp,
    /// One end of the inner loop's elements, which is the same in each iteration of `across`.
    anchor: Poly,
    /// The bytes from one element to the next, going away from the anchor.
    stride: Poly,
    /// How many elements from the anchor the access is.
    distance: Poly,
    /// How many elements the first and the last iteration of `across` visit.
    lengths: [Poly; 2],
    is_for_inner_loop: bool,
}

impl Packing {
    /// A packing that makes an access contiguous when the iterations of `root` run in lanes. Either `root` is the loop
    /// around the access, or the buffer lies within it and gets a copy for each lane.
    pub fn for_lanes_of(root: ForOp, op: Op, facts: &Facts) -> Option<Self> {
        let access = &facts.accesses(op).ok()?.pop()?;
        let along = access.op.enclosing::<ForOp>().filter(|along| along.step().constant_int() == Some(1))?;
        let across = along.enclosing::<ForOp>().filter(|across| across.step().constant_int() == Some(1))?;
        let (counter, (first, last)) = (facts.counter(along), facts.range(along));
        let mut guards = std::iter::once(*along).chain(along.ancestors()).take_while(|op| op.parent() != Some(*across));
        let is_idle =
            |inner: Op| inner.parent().is_some_and(|guard| facts.is_taken_if(inner.block(), &(&last - &first), guard));
        let always_runs = access.op.block() == along.body() && guards.all(is_idle);
        if across == root || !(access.kind == Kind::Accumulate || access.op.is("llvm.load") && always_runs) {
            return None;
        }
        let (slope, rest) = access.offset.linear_in(counter)?;
        let ends = [(&first, slope.clone(), Poly::from(counter) - &first), (&last, -&slope, &last - counter)];
        let (anchor, stride, distance) = ends.into_iter().find_map(|(end, stride, distance)| {
            let anchor = &rest + slope.times(end)?;
            facts.is_invariant(&anchor, *across).then_some((anchor, stride, distance))
        })?;
        let (growth, least) = (&last - &first + 1).linear_in(facts.counter(across))?;
        let (outer_first, outer_last) = facts.range(across);
        let lengths = [&least + growth.times(&outer_first)?, &least + growth.times(&outer_last)?];
        let is_fixed = lengths.iter().chain([&stride]).all(|poly| facts.is_invariant(poly, *across));
        let commutes = |other: &Access| facts.commute(access, other);
        (is_fixed && !access.base.is_defined_inside(*across) && facts.accesses(*across).ok()?.iter().all(commutes))
            .then(|| Self {
                access: access.clone(),
                across,
                anchor,
                stride,
                distance,
                lengths,
                is_for_inner_loop: along == root,
            })
    }

    pub fn apply(&self, facts: &Facts, lanes: i64) {
        let (op, across) = (self.access.op, self.across);
        let element = if op.is("llvm.load") { op.result(0).ty() } else { op.operand(0).ty() };
        let emit = |b: &Builder, poly: &Poly| facts.emit(b, poly, &ValueMap::new());
        let class = fresh_alias_class(op);
        let (b, after) = (Builder::before(*across), Builder::after(*across));
        let longest = b.maxsi(b.maxsi(emit(&b, &self.lengths[0]), emit(&b, &self.lengths[1])), b.long(0));
        let length = b.select(b.cmpi(IntPredicate::Sgt, b.trip_count(across), b.long(0)), longest, b.long(0));
        // If the nest puts anything on the tape, a mark further out gives this back too.
        let mark = (!across.walk().iter().any(|op| op.is("ad.tape_alloc"))).then(|| b.tape_mark());
        let padding = if self.is_for_inner_loop { lanes } else { 0 };
        let bytes = b.muli(b.addi(length, b.long(2 * padding)), emit(&b, &self.access.bytes));
        let memory = b.tape_alloc(bytes);
        // The buffer keeps the order that the elements have in memory.
        let falls = self.stride.terms().all(|(_, coefficient)| coefficient < 0);
        let origin = if falls { b.addi(length, b.long(padding - 1)) } else { b.long(padding) };
        let origin = b.element_at(memory, element, origin);
        let slot = |b: &Builder, distance: Value| {
            b.element_at(origin, element, if falls { exact(b.subi(b.long(0), distance)) } else { distance })
        };
        let (anchor, stride) = (b.offset_by(self.access.base, emit(&b, &self.anchor)), emit(&b, &self.stride));
        let for_each_element = |b: &Builder, body: &dyn Fn(&Builder, Value, Value)| {
            mark_scaffolding(b.for_loop([b.long(0), length, b.long(1)], &[], |b, distance, _| {
                body(b, b.offset_by(anchor, exact(b.muli(distance, stride))), slot(b, distance));
                vec![]
            }));
        };
        let here = Builder::before(op);
        let own_slot = slot(&here, emit(&here, &self.distance));
        let new = if op.is("llvm.load") {
            for_each_element(&b, &|b, original, slot| {
                let value = b.load_elements(element, original);
                inherit_alias(value.defining_op().expect("it was loaded"), op);
                b.store(value, slot).set_attr(ALIAS, class);
            });
            here.load(element, own_slot).defining_op().expect("it was loaded")
        } else {
            b.zero_bytes(memory, bytes).set_attr(ALIAS, class);
            for_each_element(&after, &|b, original, slot| {
                let sum = b.load(element, slot);
                sum.defining_op().expect("it was loaded").set_attr(ALIAS, class);
                accumulate_unless_zero(b, sum, original, op);
            });
            here.accumulate(op.operand(0), own_slot)
        };
        mark.into_iter().for_each(|mark| _ = after.tape_release(mark));
        new.set_attr(ALIAS, class);
        if self.is_for_inner_loop {
            new.set_attr(PADDED, b.unit_attr());
        }
        op.replace_with(&new.results());
    }
}

/// Records that an integer op does not overflow.
pub fn exact(value: Value) -> Value {
    let op = value.defining_op().expect("it is an op's result");
    op.set_attr("overflowFlags", op.context().parse_attr("#arith.overflow<nsw>"));
    value
}
