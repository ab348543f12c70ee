//! How stored values get from the forward sweep to the backward one.
//!
//! A branch yields them. A counted loop has one array on the tape for each. A `while` chains one record to the next,
//! and a function returns its record. Loops on tensors use `stacks` instead.

use crate::backward::Pair;
use crate::calls::USES_TAPE;
use crate::loops::{Counting, carry_through, copy_before, filler, is_fixed};
use crate::memory::BACKWARD_ONLY;
use crate::repeats::{self, REPEATS};
use crate::thrift::SPARE;
use crate::{Reversal, stacks};
use qopt_ad::attributes::ALIAS;
use qopt_ad::{TAPE_ALIGNMENT, TapeBuilder};
use qopt_ir::{Attr, Block, Builder, ForOp, IfOp, Op, Symbols, Type, Value, ValueMap, WhileOp};

/// Whether a branch, loop or function can store values of this type.
pub(crate) fn can_store(owner: Op, ty: Type) -> bool {
    if owner.is("scf.if") {
        return !(stacks::is_growing(ty) && owner.is_effect_free());
    }
    type_in_memory(ty).is_some() || stacks::suits(owner, ty)
}

fn type_in_memory(ty: Type) -> Option<Type> {
    let cx = ty.context();
    if ty.is_tensor() {
        ty.shape().is_empty().then(|| ty.element())
    } else if ty.is_index() {
        Some(cx.i64())
    } else if let Some(part) = ty.complex_part() {
        Some(cx.struct_type(&[part, part]))
    } else if ty.is_memref() {
        // The descriptor that a memref is lowered to.
        let extents = cx.i64().array(ty.shape().len() as u32);
        let fields = [cx.ptr(), cx.ptr(), cx.i64(), extents, extents];
        Some(cx.struct_type(&fields[..if ty.shape().is_empty() { 3 } else { 5 }]))
    } else {
        ty.size().map(|_| ty)
    }
}

/// One array, or one field of a record.
struct Slot {
    ty: Type,
    in_memory: Type,
    alias: Option<Attr>,
}

impl Slot {
    fn new(ty: Type, alias: Option<Attr>) -> Self {
        Self { ty, in_memory: type_in_memory(ty).expect("only storable values are stored"), alias }
    }

    fn convert(b: &Builder, value: Value, to: Type) -> Value {
        match value.ty() {
            from if from == to => value,
            from if from.is_tensor() => b.value("tensor.extract", &[value], to),
            _ if to.is_tensor() => b.value("tensor.from_elements", &[value], to),
            from if from.is_index() || to.is_index() => b.cast_signed(value, to),
            _ => b.value("builtin.unrealized_conversion_cast", &[value], to),
        }
    }

    fn size(&self) -> i64 {
        self.in_memory.size().expect("the type was chosen to have a size")
    }

    fn annotate(&self, access: Op) {
        self.alias.inspect(|&ids| access.set_attr(ALIAS, ids));
        if self.size() > 8 {
            access.set_attr("alignment", access.context().i64_attr(8));
        }
    }

    fn write(&self, b: &Builder, value: Value, address: Value) {
        self.annotate(b.store(Self::convert(b, value, self.in_memory), address));
    }

    fn read(&self, b: &Builder, address: Value) -> Value {
        let load = b.op("llvm.load").operands(&[address]).results(&[self.in_memory]).build();
        self.annotate(load);
        Self::convert(b, load.result(0), self.ty)
    }
}

/// The slots of a record, each at a multiple of 8 bytes.
pub(crate) struct Record(Vec<Slot>);

/// Tape memory with `stride` bytes for each iteration of a loop.
pub(crate) struct TapeArray {
    pub(crate) address: Value,
    pub(crate) stride: Value,
}

/// The array in which a counted loop stores one value.
struct Column {
    op: ForOp,
    slot: Slot,
    array: Value,
}

impl Column {
    fn address(&self, b: &Builder, counter: Value) -> Value {
        b.element_at(self.array, self.slot.in_memory, Counting::new(self.op).iteration(b, counter))
    }

    fn write(&self, b: &Builder, value: Value) {
        self.slot.write(b, value, self.address(b, self.op.counter()));
    }

    fn read(&self, b: &Builder, counter: Value) -> Value {
        self.slot.read(b, self.address(b, counter))
    }
}

impl Record {
    /// A record for memory that is not the tape's.
    pub(crate) fn plain(types: &[Type]) -> Self {
        Self(types.iter().map(|&ty| Slot::new(ty, None)).collect())
    }

    fn fields(&self) -> impl Iterator<Item = (&Slot, i64)> {
        self.0.iter().scan(0, |end, slot| Some((slot, std::mem::replace(end, *end + (slot.size() + 7) / 8 * 8))))
    }

    pub(crate) fn size(&self) -> i64 {
        self.fields().last().map_or(0, |(slot, offset)| offset + slot.size())
    }

    /// Puts a new record on the tape.
    pub(crate) fn write(&self, b: &Builder, values: &[Value]) -> Value {
        let record = b.tape_alloc(b.int(b.i64(), self.size()));
        self.write_at(b, record, values);
        record
    }

    pub(crate) fn write_at(&self, b: &Builder, record: Value, values: &[Value]) {
        self.fields().zip(values).for_each(|((slot, at), &value)| slot.write(b, value, b.bytes_after(record, at)));
    }

    pub(crate) fn read(&self, b: &Builder, record: Value) -> Vec<Value> {
        self.fields().map(|(slot, offset)| slot.read(b, b.bytes_after(record, offset))).collect()
    }
}

impl Reversal<'_> {
    /// Stores values of the forward block, and returns them as the backward block has them at `start`.
    /// `counter` is a counted loop's counter there.
    pub(crate) fn store(
        &mut self,
        pair: Pair,
        start: &Builder,
        counter: Option<Value>,
        values: &[Value],
        function_record: &mut Option<Value>,
    ) -> Vec<Value> {
        let owner = pair.forward.parent().expect("the block exists");
        let stacked: Vec<bool> = values.iter().map(|value| stacks::suits(owner, value.ty())).collect();
        let others: Vec<Value> = values.iter().zip(&stacked).filter(|pair| !pair.1).map(|pair| *pair.0).collect();
        let mut others = self.store_on_tape(pair, start, counter, &others, function_record).into_iter();
        let load = |(&value, stacked)| match stacked {
            true => Some(stacks::store(pair.forward, start, counter, value)),
            false => others.next(),
        };
        values.iter().zip(stacked).filter_map(load).collect()
    }

    fn store_on_tape(
        &mut self,
        Pair { forward, backward }: Pair,
        start: &Builder,
        counter: Option<Value>,
        values: &[Value],
        function_record: &mut Option<Value>,
    ) -> Vec<Value> {
        let (owner, back) = (forward.parent().expect("the block exists"), backward.parent().expect("the block exists"));
        if let (Some(op), Some(counter)) = (owner.cast(), counter) {
            values.iter().map(|&value| self.store_in_array(op, start, counter, value)).collect()
        } else if values.is_empty() {
            vec![]
        } else if let Some(op) = owner.cast() {
            yield_from_branch(op, forward, values)
        } else if let (Some(op), Some(back)) = (owner.cast(), back.cast()) {
            self.store_in_chain(op, back, start, values)
        } else {
            let record = self.record(&Type::of_all(values));
            record.read(start, *function_record.insert(record.write(&Builder::before(back), values)))
        }
    }

    pub(crate) fn fresh_alias_id(&mut self) -> i32 {
        self.last_alias_id -= 1;
        self.last_alias_id
    }

    fn slot(&mut self, ty: Type) -> Slot {
        Slot::new(ty, Some(ty.context().i32_array_attr(&[self.fresh_alias_id()])))
    }

    pub(crate) fn record(&mut self, types: &[Type]) -> Record {
        Record(types.iter().map(|&ty| self.slot(ty)).collect())
    }

    fn store_in_array(&mut self, op: ForOp, start: &Builder, counter: Value, value: Value) -> Value {
        let column = self.column(op, value.ty(), None);
        column.write(&Builder::after_definition(value).at(value.location()), value);
        column.read(start, counter)
    }

    /// Stores values only if `condition`, which is fixed, holds. If not, the backward loop has them from `otherwise`.
    pub(crate) fn store_if(
        &mut self,
        condition: Value,
        op: ForOp,
        (start, counter): (&Builder, Value),
        values: &[Value],
        otherwise: impl FnOnce(&Builder) -> Vec<Value>,
    ) -> Vec<Value> {
        let columns: Vec<_> = values.iter().map(|value| self.column(op, value.ty(), Some(condition))).collect();
        let write = |b: &Builder| columns.iter().zip(values).for_each(|(column, &value)| column.write(b, value));
        Builder::before_terminator(op.body()).if_then(condition, write);
        let read = |b: &Builder| columns.iter().map(|column| column.read(b, counter)).collect();
        start.if_else(condition, &Type::of_all(values), read, otherwise).results()
    }

    fn column(&mut self, op: ForOp, ty: Type, is_used: Option<Value>) -> Column {
        let (slot, b) = (self.slot(ty), Builder::before(*op));
        let stride = b.int(b.i64(), slot.size());
        let stride = is_used.map_or(stride, |is_used| b.select(is_used, stride, b.zero(b.i64())));
        let array = b.tape_alloc(b.muli(b.trip_count(op), stride));
        self.arrays.push(TapeArray { address: array, stride });
        Column { op, slot, array }
    }

    fn store_in_chain(&mut self, op: WhileOp, back: ForOp, start: &Builder, values: &[Value]) -> Vec<Value> {
        let record = self.record(&[Type::of_all(values), vec![start.ptr()]].concat());
        let first = Builder::before(*op).null();
        let op = carry_through(op, first, |b, previous| record.write(b, &[values, &[previous]].concat()));
        let mut loaded = record.read(start, back.body().add_argument(start.ptr(), back.location()));
        back.body().terminator().append_operands(loaded.pop().as_slice());
        back.extend(&[op.result(op.result_count() - 1)], &[start.ptr()]);
        loaded
    }
}

fn yield_from_branch(op: IfOp, arm: Block, values: &[Value]) -> Vec<Value> {
    op.ensure_else_block();
    for block in op.blocks() {
        let b = Builder::before_terminator(block);
        let yielded = values.iter().map(|&value| if block == arm { value } else { filler(&b, value.ty()) });
        block.terminator().append_operands(&yielded.collect::<Vec<_>>());
    }
    let own = op.result_count();
    op.extend(&[], &Type::of_all(values)).results().split_off(own)
}

/// Replaces each allocation of the same size in every iteration by a slice of one before the loop. Its address can
/// then be recomputed, and a rectangular nest has flat arrays.
pub(crate) fn hoist_allocations(op: ForOp, symbols: &mut Symbols) -> Vec<TapeArray> {
    let (b, mut arrays) = (Builder::before(*op), vec![]);
    for allocation in op.body().ops().into_iter().filter(|op| op.is("ad.tape_alloc") && !op.has_attr(BACKWARD_ONLY)) {
        let Some(size) = size_before(*op, allocation) else { continue };
        let bytes = size;
        let size = b.andi(b.addi(size, b.int(b.i64(), TAPE_ALIGNMENT - 1)), b.int(b.i64(), -TAPE_ALIGNMENT));
        let (trips, is_shared) = (b.trip_count(op), allocation.has_attr(REPEATS).then(|| repeats::is_long(&b, bytes)));
        let rows = is_shared.map_or(trips, |is_shared| b.select(is_shared, b.int(b.i64(), 1), trips));
        let whole = b.tape_alloc(b.muli(size, rows));
        let inner = Builder::before(allocation);
        let offset = inner.muli(Counting::new(op).iteration(&inner, op.counter()), size);
        let slice = inner.element_at(whole, b.i8(), offset);
        if let Some(is_shared) = is_shared {
            repeats::share(op, allocation, [whole, slice, bytes, is_shared], symbols);
            continue;
        }
        allocation.attr(SPARE).zip(whole.defining_op()).inspect(|(spare, whole)| whole.set_attr(SPARE, *spare));
        allocation.replace_with(&[slice]);
        arrays.push(TapeArray { address: whole, stride: size });
    }
    arrays
}

/// Moves the allocations out of an arm that every iteration of the loop around it takes, or none does, so that
/// [`hoist_allocations`] finds them.
pub(crate) fn hoist_from_fixed_branch(op: IfOp, arm: Block) {
    if op.enclosing::<ForOp>().is_none_or(|around| op.condition().is_defined_inside(*around)) {
        return;
    }
    let b = Builder::before(*op);
    for allocation in arm.ops().into_iter().filter(|op| op.is("ad.tape_alloc") && !op.has_attr(BACKWARD_ONLY)) {
        let Some(size) = size_before(*op, allocation) else { continue };
        let is_taken = if arm == op.then_block() { op.condition() } else { b.not(op.condition()) };
        allocation.set_operand(0, b.select(is_taken, size, b.zero(size.ty())));
        allocation.move_before(*op);
    }
}

/// Computes the size of an allocation before `within`, if it is the same each time.
fn size_before(within: Op, allocation: Op) -> Option<Value> {
    let size = allocation.operand(0);
    is_fixed(size, within).then(|| copy_before(within, size, &mut ValueMap::new()))
}

fn uses_tape(block: Block) -> bool {
    let takes_tape = |op: &Op| matches!(op.name(), "ad.tape_alloc" | "ad.tape_defer") || op.has_attr(USES_TAPE);
    block.descendants().iter().any(|op| takes_tape(op) && !op.has_attr(BACKWARD_ONLY))
}

/// Gives back, at the end of `block`, what it put on the tape.
pub(crate) fn release_at_end(block: Block) {
    if uses_tape(block) || block.ops().iter().any(|op| op.is("ad.tape_alloc")) {
        let mark = Builder::at_start(block).tape_mark();
        Builder::before_terminator(block).tape_release(mark);
    }
}
