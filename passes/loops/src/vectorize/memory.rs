//! Loads, stores and accumulations for a block of iterations.

use super::plan::Pattern;
use super::widen::{Mask, Widener};
use crate::access::{Access, is_on_tape};
use crate::emit::{Build, CACHE_LINE, SCAFFOLDING, inherit_alias, lane_count};
use crate::pack::PADDED;
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::{MAPPING, PARALLEL};
use qopt_ir::{Attr, Builder, Op, Type, Value};

/// In bytes.
const PREFETCH_DISTANCE: i64 = 512;

/// Where the lanes' elements lie.
enum Place {
    /// Side by side from this address, in the order of the lanes or `reversed`.
    Row {
        start: Value,
        reversed: bool,
    },
    /// At one address for each lane.
    Apart(Vec<Value>),
    Same(Value),
}

impl Widener<'_> {
    pub fn load(&mut self, b: &Builder, op: Op, mask: Mask) -> Value {
        let (element, pointer) = (op.result(0).ty(), op.operand(0));
        let aliased = |value: Value| {
            value.defining_op().into_iter().for_each(|new| inherit_alias(new, op));
            value
        };
        match self.place(b, op, pointer, element) {
            Place::Same(address) => b.splat(aliased(b.load_elements(element, address)), self.lanes),
            Place::Row { start, reversed } => {
                self.prefetch_tape(b, op, start, element);
                let mask = mask.filter(|_| !self.is_readable(op, pointer)).map(|mask| in_order(b, mask, reversed));
                in_order(b, aliased(load_row(b, self.wide(element), start, mask)), reversed)
            }
            // A gather instruction is slower than this on AMD's processors, and on Intel's with mended microcode.
            Place::Apart(addresses) => {
                let addresses = harmless_when_idle(b, addresses, mask);
                let pieces: Vec<Value> =
                    addresses.into_iter().map(|at| aliased(b.clone_with(op, &[at]).result(0))).collect();
                let vector = b.vector_of(&pieces);
                self.pieces.insert(op.result(0), pieces);
                vector
            }
        }
    }

    /// A store or an accumulation.
    pub fn write(&mut self, b: &Builder, op: Op, mask: Mask) {
        let (value, pointer) = (self.vector(b, op.operand(0)), op.operand(1));
        let accumulates = op.is("ad.accumulate");
        let term = || mask.map_or(value, |mask| b.select(mask, value, b.float(value.ty(), -0.0)));
        if let Some(&variable) = self.sums.get(&op) {
            b.store(b.add_freely(b.load(value.ty(), variable), term()), variable);
            return;
        }
        if let Some(terms) = self.stencil_terms.as_mut().filter(|_| self.plan.is_in_stencil(op)) {
            terms.insert(op, value);
            return;
        }
        let is_private = self.plan.shapes.buffer(pointer).is_some();
        let element = op.operand(0).ty();
        let place = match self.place(b, op, pointer, element) {
            // A load waits long for an earlier store under a mask to the same line, as that of the row before is.
            Place::Row { start, reversed }
                if accumulates
                    && mask.is_some()
                    && (self.is_tail || !self.plan.target.has_mask_registers)
                    && !self.is_readable(op, pointer) =>
            {
                let index = |lane| if reversed { self.lanes - 1 - lane } else { lane };
                Place::Apart((0..self.lanes).map(|lane| b.element_at(start, element, b.long(index(lane)))).collect())
            }
            place => place,
        };
        let new = match place {
            // The overlap test lets no store get here.
            Place::Same(address) => b.accumulate(b.sum_lanes(term()), address),
            Place::Apart(addresses) => {
                let addresses = harmless_when_idle(b, addresses, mask);
                for lane in if accumulates { spread_out(self.lanes) } else { (0..self.lanes).collect() } {
                    b.clone_with(op, &[b.lane(value, lane), addresses[lane as usize]]);
                }
                return;
            }
            Place::Row { start, reversed } => {
                self.prefetch_tape(b, op, start, element);
                let owns_all_lanes = is_private && !self.plan.shapes.diverges_from_owner(op, pointer);
                let ordered = |vector| in_order(b, vector, reversed);
                match mask.filter(|_| !owns_all_lanes) {
                    None if accumulates => b.accumulate(ordered(value), start),
                    None => b.store_elements(ordered(value), start),
                    Some(_) if accumulates && self.is_readable(op, pointer) => b.accumulate(ordered(term()), start),
                    Some(mask) if is_private => {
                        b.store_elements(b.select(mask, value, b.load_elements(value.ty(), start)), start)
                    }
                    Some(mask) if !accumulates && self.may_rewrite_neighbours(op) => {
                        let old = b.load_elements(value.ty(), start);
                        // LLVM would otherwise make a masked store of it again.
                        old.defining_op().expect("it was loaded").set_attr("volatile_", b.unit_attr());
                        b.store_elements(b.select(ordered(mask), ordered(value), old), start)
                    }
                    Some(mask) => {
                        let (mut value, mask) = (ordered(value), ordered(mask));
                        if accumulates {
                            value = b.add_freely(load_row(b, value.ty(), start, Some(mask)), value);
                        }
                        let store = b.op("llvm.intr.masked.store").operands(&[value, start, mask]);
                        let store = store.attr("alignment", alignment(value.ty())).build();
                        if self.plan.root.has_attr(MAPPING) && !self.plan.target.has_mask_registers {
                            // A kernel's guards seldom split a vector, and such a store takes many cycles.
                            let whole = |b: &Builder| {
                                inherit_alias(b.store_elements(value, start), op);
                                vec![]
                            };
                            b.if_else(b.any(b.not(mask)), &[], |b| b.insert(store).results(), whole);
                        }
                        store
                    }
                }
            }
        };
        inherit_alias(new, op);
    }

    /// The address that lane 0 of an access with a stride has when its counter is `counter`.
    pub fn strided_address(&self, b: &Builder, op: Op, counter: Value) -> Value {
        let access = self.plan.access(op);
        let (slope, start) =
            access.offset.linear_in(self.facts.counter(self.plan.root)).expect("the access has a stride");
        let [slope, start] = [slope, start].map(|poly| self.facts.emit(b, &poly, &self.copies));
        b.offset_by(b.offset_by(self.copies.apply(access.base), start), b.muli(slope, counter))
    }

    /// For an access that is not contiguous, the address `shift` elements from each lane's.
    pub fn scattered_addresses(&self, b: &Builder, op: Op, element: Type, shift: i64, mask: Mask) -> Vec<Value> {
        let Place::Apart(addresses) = self.place(b, op, self.plan.access(op).pointer, element) else {
            unreachable!("the access is scattered")
        };
        harmless_when_idle(b, addresses.into_iter().map(|at| b.element_at(at, element, b.long(shift))).collect(), mask)
    }

    /// A sweep moves through more arrays of the tape at once than the processor's own prefetcher follows.
    fn prefetch_tape(&self, b: &Builder, op: Op, start: Value, element: Type) {
        if !is_on_tape(op) || *self.plan.pattern(op) == Pattern::Private {
            return;
        }
        let access = self.plan.access(op);
        let is_near = |other: &&Access| {
            other.base == access.base
                && (&other.offset - &access.offset).as_constant().is_some_and(|gap| gap.abs() < CACHE_LINE.into())
        };
        if self.plan.shared.iter().find(is_near).is_some_and(|first| first.op != op) {
            return;
        }
        let ahead = PREFETCH_DISTANCE * self.plan.direction(access).unwrap_or(1);
        for line in (0..self.lanes * element.size().unwrap_or(8)).step_by(CACHE_LINE as usize) {
            let hints = [("rw", op.is("llvm.store").into()), ("hint", 3), ("cache", 1)]
                .map(|(name, value)| (name, Attr::int(b.i32(), value)));
            b.op("llvm.intr.prefetch").operands(&[b.bytes_after(start, ahead + line)]).attrs(&hints).build();
        }
    }

    /// A store under a mask is slow before AVX-512. The tape has room after its last array, so idle lanes may write
    /// back what they find there, unless another thread could be at work on it.
    fn may_rewrite_neighbours(&self, op: Op) -> bool {
        let is_shared = |around: Op| {
            // A function that threads are handed is an `llvm.func`.
            [SCAFFOLDING, PARALLEL, MAPPING].iter().any(|name| around.has_attr(name)) || around.is("llvm.func")
        };
        is_on_tape(op)
            && !self.plan.target.has_mask_registers
            && self.plan.direction(self.plan.access(op)) == Some(1)
            && op.operand(0).ty().is_float()
            && !op.ancestors().any(is_shared)
    }

    /// Whether idle lanes may touch their elements too.
    fn is_readable(&self, op: Op, pointer: Value) -> bool {
        self.plan.shapes.is_wide(pointer) || op.has_attr(PADDED)
    }

    fn place(&self, b: &Builder, op: Op, pointer: Value, element: Type) -> Place {
        let size = element.size().expect("a lane type has a size");
        let each_lane = |address: &dyn Fn(i64) -> Value| Place::Apart((0..self.lanes).map(address).collect());
        let own = |lane| self.address_piece(b, pointer, lane);
        match self.plan.pattern(op) {
            Pattern::Private if !self.plan.shapes.varies(pointer) => {
                Place::Row { start: self.copies.apply(pointer), reversed: false }
            }
            Pattern::Private if self.plan.shapes.is_wide(pointer) => {
                each_lane(&|lane| b.bytes_after(own(lane), lane * size))
            }
            Pattern::Private | Pattern::Unrelated => each_lane(&own),
            Pattern::Same => Place::Same(self.copies.apply(pointer)),
            Pattern::Strided(stride) => {
                let first = self.strided_address(b, op, self.first);
                let order = self.plan.lane_order();
                match self.plan.direction(self.plan.access(op)).filter(|_| element.width() != Some(1)) {
                    Some(direction) if direction == order => Place::Row { start: first, reversed: false },
                    Some(_) => Place::Row { start: b.bytes_after(first, (1 - self.lanes) * size), reversed: true },
                    None => {
                        let stride = self.facts.emit(b, stride, &self.copies);
                        each_lane(&|lane| b.offset_by(first, b.muli(stride, b.long(lane * order))))
                    }
                }
            }
        }
    }
}

/// An order of the lanes that keeps neighbours apart. They often add to the same bytes, and then wait for each other.
pub fn spread_out(lanes: i64) -> Vec<i64> {
    let mut order: Vec<i64> = (0..lanes).collect();
    order.sort_by_key(|lane| lane % 4);
    order
}

fn in_order(b: &Builder, vector: Value, reversed: bool) -> Value {
    if reversed { b.shuffle(vector, vector, (0..lane_count(vector)).rev()) } else { vector }
}

fn load_row(b: &Builder, ty: Type, start: Value, mask: Mask) -> Value {
    let Some(mask) = mask else { return b.load_elements(ty, start) };
    b.op("llvm.intr.masked.load").operands(&[start, mask, b.zero(ty)]).attr("alignment", alignment(ty)).value(ty)
}

/// Points the idle lanes at a spare variable, which is cheaper than a branch for each lane.
fn harmless_when_idle(b: &Builder, addresses: Vec<Value>, mask: Mask) -> Vec<Value> {
    let Some(mask) = mask else { return addresses };
    let spare = b.variable(b.i64().vector(&[8]));
    addresses
        .into_iter()
        .enumerate()
        .map(|(lane, address)| b.select(b.lane(mask, lane as i64), address, spare))
        .collect()
}

fn alignment(ty: Type) -> Attr {
    Attr::int(ty.context().i32(), ty.element().alignment().unwrap_or(1))
}
