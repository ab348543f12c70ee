//! Gives each iteration of a loop its own copy of the scratch buffers that it overwrites.
//!
//! A loop whose iterations write only their own memory can be reversed one iteration at a time, with a tape that
//! stays in the cache, and its iterations can run side by side. So a loop is changed only if all that it writes is
//! scratch: allocated by this function, read only in the loop, and there only where the same iteration wrote first.

use crate::access::{Access, Facts, Kind, callee};
use crate::emit::allocate_for_block;
use qopt_ad::attributes::SCOPED;
use qopt_analysis::Poly;
use qopt_ir::{Block, Builder, ForOp, Function, Op, Symbols, Value, ValueMap, erase_dead_ops};

/// A buffer from the heap that may be larger than this could overflow the stack.
const SMALL: i128 = 4096;

/// Returns whether anything changed.
pub fn privatize_scratch(function: Function, symbols: &mut Symbols) -> bool {
    let mut changed = false;
    let mut facts = Facts::of_completed_runs(function);
    for root in function.find_all::<ForOp>() {
        let Some(buffers) = scratch_of(root, &facts).filter(|buffers| !buffers.is_empty()) else { continue };
        root.remark(format!("each iteration gets its own copy of {} scratch buffer(s)", buffers.len()));
        buffers.iter().for_each(|buffer| buffer.sink_into(root, &facts, symbols));
        (facts, changed) = (Facts::of_completed_runs(function), true);
    }
    changed
}

/// Privatises those of the buffers that a loop writes that are scratch, whatever else it writes. `twin` is a loop
/// that does the same for other iterations, so its uses of a buffer do not count.
pub fn privatize_where_possible(root: ForOp, twin: ForOp, symbols: &mut Symbols) {
    let facts = Facts::default();
    let mut bases: Vec<Value> = vec![];
    for access in facts.accesses(*root).unwrap_or_default() {
        if !bases.contains(&access.base) && !access.base.is_defined_inside(*root) {
            bases.push(access.base);
        }
    }
    let buffers = bases.into_iter().filter_map(|base| Buffer::of(base, &facts, Some(twin)));
    let scratch: Vec<Buffer> = buffers.filter(|buffer| buffer.is_scratch_of(root, &facts)).collect();
    scratch.iter().for_each(|buffer| buffer.sink_into(root, &facts, symbols));
}

struct Buffer {
    pointer: Value,
    bytes: Poly,
    /// The address arithmetic on it, each op after the one that it uses.
    offsets: Vec<Op>,
    accesses: Vec<Access>,
}

/// The buffers from outside that a loop writes, if they are all scratch.
fn scratch_of(root: ForOp, facts: &Facts) -> Option<Vec<Buffer>> {
    let mut buffers: Vec<Buffer> = vec![];
    for write in facts.accesses(*root).ok()?.iter().filter(|access| access.kind != Kind::Read) {
        if buffers.iter().all(|buffer| buffer.pointer != write.base) {
            let buffer = Buffer::of(write.base, facts, None)?;
            if !buffer.pointer.is_defined_inside(*root) {
                buffers.push(Some(buffer).filter(|buffer| buffer.is_scratch_of(root, facts))?);
            }
        }
    }
    Some(buffers)
}

impl Buffer {
    /// `None` unless the pointer is a fresh allocation, all of whose uses are known.
    fn of(pointer: Value, facts: &Facts, twin: Option<ForOp>) -> Option<Self> {
        let allocation = pointer.defining_op()?;
        let size = |index| facts.size(allocation.operand(index));
        let bytes = match callee(allocation) {
            Some("malloc" | "_Znwm" | "_Znam") => size(0),
            Some("calloc") => size(0).times(&size(1))?,
            None if allocation.is("llvm.alloca") => size(0) * allocation.attr("elem_type")?.as_type()?.size()?.into(),
            _ => return None,
        };
        let mut buffer = Self { pointer, bytes, offsets: vec![], accesses: vec![] };
        let mut pending = vec![pointer];
        while let Some(derived) = pending.pop() {
            for using in derived.uses().into_iter().filter(|using| twin.is_none_or(|twin| !twin.contains(using.user))) {
                let user = using.user;
                let releases = matches!(callee(user), Some("free" | "_ZdlPv" | "_ZdlPvm" | "_ZdaPv" | "_ZdaPvm"));
                match user.name() {
                    "llvm.getelementptr" => {
                        buffer.offsets.push(user);
                        pending.push(user.result(0));
                    }
                    "llvm.store" if using.index == 0 => return None,
                    "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end" => {}
                    "llvm.icmp" if user.operand(1 - using.index).defined_by("llvm.mlir.zero").is_some() => {}
                    _ if releases => {}
                    _ => {
                        let mut accesses = facts.accesses(user).ok().filter(|_| user.region_count() == 0)?;
                        accesses.retain(|access| access.pointer == derived);
                        accesses.first().filter(|access| access.base == pointer)?;
                        buffer.accesses.extend(accesses);
                    }
                }
            }
        }
        Some(buffer)
    }

    fn is_scratch_of(&self, root: ForOp, facts: &Facts) -> bool {
        let mut reads = self.accesses.iter().filter(|access| access.kind != Kind::Write);
        reads.all(|read| root.contains(read.op) && self.was_written(read, root, facts))
    }

    /// Whether the iteration of `root` that makes a read has written those bytes before.
    fn was_written(&self, read: &Access, root: ForOp, facts: &Facts) -> bool {
        let writes = self.accesses.iter().filter(|write| write.kind == Kind::Write && root.contains(write.op));
        let mut ranges: Vec<(Poly, Poly)> =
            writes.clone().filter_map(|write| written_before(write, read.op, &self.bytes, facts)).collect();
        // An empty buffer has nothing that could be read.
        ranges.push(Default::default());
        for _ in 0..ranges.len().min(3) {
            let adjoining = |(start, end): &(Poly, Poly)| {
                let next = ranges.iter().filter(|next| next.0 == *end);
                next.map(|next| (start.clone(), next.1.clone())).collect::<Vec<_>>()
            };
            let joined: Vec<_> = ranges.iter().flat_map(adjoining).filter(|range| !ranges.contains(range)).collect();
            ranges.extend(joined.into_iter().take(32));
        }
        let at_most = |a: &Poly, b: &Poly| facts.is_non_negative(&(b - a), read.op);
        ranges.iter().any(|(start, end)| {
            (at_most(start, &Poly::default()) || at_most(start, &read.offset))
                && (at_most(&self.bytes, end) || at_most(&(&read.offset + &read.bytes), end))
        }) || writes.into_iter().any(|write| meets_every(write, read, facts).is_some())
    }

    /// Also erases the copies of address arithmetic that the loop does not use, whose operands may come after it.
    fn sink_into(&self, root: ForOp, facts: &Facts, symbols: &mut Symbols) {
        let b = Builder::at_start(root.body()).at(self.pointer.location());
        let bytes = facts.emit(&Builder::before(*root), &self.bytes, &ValueMap::new());
        let is_small = self.bytes.as_constant().is_some_and(|bytes| bytes <= SMALL);
        let fresh = if is_small || self.pointer.defined_by("llvm.alloca").is_some() {
            let memory = b.alloca(b.i8(), bytes);
            let allocation = memory.defining_op().expect("it was allocated");
            allocation.set_attr("alignment", b.i64_attr(16));
            allocation.set_attr(SCOPED, b.unit_attr());
            memory
        } else {
            allocate_for_block(&b, bytes, symbols)
        };
        let mut copies = ValueMap::new();
        copies.insert(self.pointer, fresh);
        for &offset in self.offsets.iter().filter(|&&offset| !root.contains(offset)) {
            b.clone_op(offset, &mut copies);
        }
        root.body().ops().into_iter().for_each(|op| copies.remap(op));
        erase_dead_ops(*root);
    }
}

/// Whether a rectangular nest has made `write`, before `read`, at that very element. Its rows may have gaps between them.
fn meets_every(write: &Access, read: &Access, facts: &Facts) -> Option<()> {
    let around: Vec<Op> = write.op.ancestors().take_while(|around| !around.contains(read.op)).collect();
    let nest = *around.last()?;
    let is_earlier = nest.block().ancestor_of(read.op).is_some_and(|later| nest.is_before(later));
    (is_earlier && write.bytes == read.bytes).then_some(())?;
    let (mut start, mut axes) = (write.offset.clone(), vec![]);
    for each in around.iter().rev().filter(|op| !op.is("scf.if")) {
        let each = each.cast::<ForOp>().filter(|each| each.step().constant_int() == Some(1))?;
        let ((slope, rest), (first, last)) = (start.linear_in(facts.counter(each))?, facts.range(each));
        [&slope, &first, &last].iter().all(|poly| facts.is_invariant(poly, nest)).then_some(())?;
        axes.push((slope, first, last));
        start = rest;
    }
    let skips_nothing =
        |arm: Block| axes.iter().any(|(_, first, last)| facts.is_taken_if(arm, &(last - first), read.op));
    let mut arms = around.iter().flat_map(|op| op.blocks()).filter(|arm| arm.ancestor_of(write.op).is_some());
    let is_unconditional = arms.all(|arm| !arm.parent().is_some_and(|op| op.is("scf.if")) || skips_nothing(arm));
    (is_unconditional && facts.is_invariant(&start, nest)).then_some(())?;
    let mut distance = &read.offset - start;
    for (slope, first, last) in axes {
        let (constant, stride) = (distance.constant_term(), slope.as_constant().filter(|&bytes| bytes > 0));
        let nearest = stride.map_or(0, |bytes| (constant + bytes / 2).div_euclid(bytes));
        let index = (&distance - constant).divide(&slope)?.0 + nearest;
        [&index - first, last - &index].iter().all(|margin| facts.is_non_negative(margin, read.op)).then_some(())?;
        distance = distance - index.times(&slope)?;
    }
    distance.is_zero().then_some(())
}

/// The bytes that `write` has filled, without gaps, whenever `reader` runs on a buffer of `size` bytes.
fn written_before(write: &Access, reader: Op, size: &Poly, facts: &Facts) -> Option<(Poly, Poly)> {
    let (mut start, mut length, mut outermost) = (write.offset.clone(), write.bytes.clone(), write.op);
    loop {
        if let Some(later) = outermost.block().ancestor_of(reader) {
            let is_fixed = facts.is_invariant(&start, outermost) && facts.is_invariant(&length, outermost);
            return (is_fixed && outermost.is_before(later)).then(|| (start.clone(), start + length));
        }
        if facts.is_taken_if(outermost.block(), &(size - 1), reader) {
            outermost = outermost.parent()?;
            continue;
        }
        let around = outermost.parent()?.cast::<ForOp>().filter(|around| around.step().constant_int() == Some(1))?;
        let (counter, (first, last)) = (facts.counter(around), facts.range(around));
        let (slope, rest) = start.linear_in(counter)?;
        // Two negative lengths would make a positive product.
        if !facts.is_invariant(&length, *around) || !facts.is_non_negative(&length, reader) {
            return None;
        }
        let lowest = [(&length, &first), (&-&length, &last)].into_iter().find(|(step, _)| **step == slope)?.1.clone();
        (start, length, outermost) = (rest + slope.times(&lowest)?, length.times(&(last - first + 1))?, *around);
    }
}
