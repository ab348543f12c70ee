//! Emits a loop's body once for a block of iterations, one in each lane.
//!
//! A branch on which lanes disagree becomes both of its sides under masks, each skipped when it has no lane.

use super::cost;
use super::plan::Plan;
use super::shapes::is_made_lane_by_lane;
use crate::access::{Facts, is_allocation, is_hint};
use crate::emit::{Build, CACHE_LINE, mark_finished};
use crate::math::whole_power;
use qopt_ad::TapeBuilder;
use qopt_ir::{Block, Builder, ForOp, GepOp, HashMap, IfOp, Op, Type, Value, ValueMap, WhileOp};

const SMALL_ARRAY: i64 = 256;
/// How many levels of address arithmetic are repeated for each lane.
const ADDRESS_DEPTH: u32 = 6;

/// The lanes that are running; `None` if all are.
pub type Mask = Option<Value>;

pub struct Widener<'a> {
    pub plan: &'a Plan,
    pub facts: &'a Facts,
    pub lanes: i64,
    /// Whether this block runs the loop's last iterations under a mask.
    pub is_tail: bool,
    /// The counter in lane 0, and what it grows by from lane to lane, as `i64`.
    pub first: Value,
    pub lane_step: Value,
    /// The copy of each value: a vector if it varies.
    pub copies: ValueMap,
    /// The lanes of the vectors that were put together from scalars.
    pub pieces: HashMap<Value, Vec<Value>>,
    /// The variable that gathers each accumulation of [`Plan::sums`].
    pub sums: &'a HashMap<Op, Value>,
    /// What each member of a stencil adds; `None` if they go to memory one by one.
    pub stencil_terms: Option<HashMap<Op, Value>>,
}

impl Widener<'_> {
    /// Takes the reductions' partial results and returns the next ones.
    pub fn iterations(&mut self, b: &Builder, state: &[Value], mask: Mask) -> Vec<Value> {
        let root = self.plan.root;
        let ty = root.counter().ty();
        let (first, step) = (b.cast_signed(self.first, ty), b.cast_signed(self.lane_step, ty));
        let steps =
            b.muli(b.cast_signed(b.int_vector(b.i64(), 0..self.lanes), self.wide(ty)), b.splat(step, self.lanes));
        self.copies.insert(root.counter(), b.addi(b.splat(first, self.lanes), steps));
        self.copies.insert_all(&root.carried(), state);
        let next = self.block(b, root.body(), mask, &root.carried());
        next.iter().zip(state).map(|(&new, &old)| mask.map_or(new, |mask| b.select(mask, new, old))).collect()
    }

    pub fn wide(&self, ty: Type) -> Type {
        ty.vector(&[self.lanes])
    }

    pub fn vector(&self, b: &Builder, value: Value) -> Value {
        let copy = self.copies.apply(value);
        if self.plan.shapes.varies(value) { copy } else { b.splat(copy, self.lanes) }
    }

    /// One lane of a value. Address arithmetic is repeated on scalars, which is cheaper than taking vectors apart.
    pub fn address_piece(&self, b: &Builder, value: Value, lane: i64) -> Value {
        self.piece(b, value, lane, ADDRESS_DEPTH)
    }

    fn piece(&self, b: &Builder, value: Value, lane: i64, depth: u32) -> Value {
        if !self.plan.shapes.varies(value) {
            return self.copies.apply(value);
        }
        if value == self.plan.root.counter() {
            return b.cast_signed(b.addi(self.first, b.muli(self.lane_step, b.long(lane))), value.ty());
        }
        if let Some(pieces) = self.pieces.get(&value) {
            return pieces[lane as usize];
        }
        let is_address_part = |op: &Op| op.operands().iter().all(|operand| !operand.ty().is_float());
        let repeated = value.defining_op().filter(|op| depth > 0 && op.region_count() == 0 && op.is_pure());
        let Some(op) = repeated.filter(is_address_part) else { return b.lane(self.copies.apply(value), lane) };
        let piece = |operand| self.piece(b, operand, lane, depth - 1);
        match op.cast::<GepOp>() {
            Some(gep) => self.address(b, gep, piece),
            None => {
                b.clone_with(op, &op.operands().into_iter().map(piece).collect::<Vec<_>>()).result(value.position())
            }
        }
    }

    /// Emits a block's ops, and returns what it passes on to `receivers`.
    pub fn block(&mut self, b: &Builder, block: Block, mask: Mask, receivers: &[Value]) -> Vec<Value> {
        for op in block.body_ops().into_iter().filter(|&op| !is_hint(op)) {
            self.op(&b.at(op.location()), op, mask);
        }
        let passed = block.terminator().operands();
        self.shaped_as(b, &passed[passed.len() - receivers.len()..], receivers)
    }

    pub fn shaped_as(&self, b: &Builder, values: &[Value], receivers: &[Value]) -> Vec<Value> {
        let shaped = |(&value, &receiver)| {
            if self.plan.shapes.varies(receiver) { self.vector(b, value) } else { self.copies.apply(value) }
        };
        values.iter().zip(receivers).map(shaped).collect()
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&v| if self.plan.shapes.varies(v) { self.wide(v.ty()) } else { v.ty() }).collect()
    }

    fn op(&mut self, b: &Builder, op: Op, mask: Mask) {
        if let Some(record) = self.plan.records.iter().find(|record| record.fields.contains(&op)) {
            return self.record(b, record, op, mask);
        }
        let (shapes, among) = (&self.plan.shapes, |rows: &[ForOp]| rows.iter().copied().find(|row| **row == op));
        let results = match op.name() {
            "scf.if" => self.branch(b, op.cast().expect("it is a branch"), mask),
            "scf.for" if let Some(row) = among(&self.plan.rows.jammed) => self.jammed_rows(b, row),
            "scf.for" if let Some(row) = among(&self.plan.rows.in_turn) => self.rows_in_turn(b, row, mask),
            "scf.for" if shapes.splits(op) => self.uneven_counted_loop(b, op.cast().expect("it is a loop"), mask),
            "scf.while" if shapes.splits(op) => self.uneven_open_loop(b, op.cast().expect("it is a loop"), mask),
            "scf.for" => self.counted_loop(b, op.cast().expect("it is a loop"), mask),
            "scf.while" => self.open_loop(b, op.cast().expect("it is a loop"), mask),
            "llvm.load" if shapes.varies(op.result(0)) => vec![self.load(b, op, mask)],
            "llvm.store" | "ad.accumulate"
                if shapes.buffer(op.operand(1)).is_none() || shapes.is_wide(op.operand(1)) =>
            {
                return self.write(b, op, mask);
            }
            "llvm.intr.memset" | "llvm.intr.memcpy" | "llvm.intr.memmove" if shapes.is_wide(op.operand(0)) => {
                self.scaled(b, op, 2).results()
            }
            "llvm.alloca" if shapes.is_wide(op.result(0)) => vec![self.wide_stack_memory(b, op)],
            "ad.tape_alloc" if shapes.varies(op.operand(0)) => {
                let sizes = self.copies.apply(op.operand(0));
                let most =
                    b.reduce_lanes("arith.maxui", mask.map_or(sizes, |mask| b.select(mask, sizes, b.zero(sizes.ty()))));
                let copies = if shapes.is_wide(op.result(0)) { self.lanes } else { 1 };
                b.clone_with(op, &[b.muli(most, b.long(copies))]).results()
            }
            _ if is_allocation(op) && shapes.is_wide(op.result(0)) => self.scaled(b, op, 0).results(),
            "llvm.getelementptr" if shapes.varies(op.result(0)) => {
                vec![self.address(b, op.cast().expect("it is a gep"), |value| self.vector(b, value))]
            }
            "llvm.getelementptr" if shapes.is_wide(op.operand(0)) => {
                vec![self.address(b, op.cast().expect("it is a gep"), |value| self.copies.apply(value))]
            }
            "math.fpowi"
                if shapes.varies(op.operand(0))
                    && !shapes.varies(op.operand(1))
                    && op.operand(1).ty().width() <= Some(32) =>
            {
                vec![b.apply(
                    "llvm.intr.powi",
                    &[self.vector(b, op.operand(0)), b.cast_signed(self.copies.apply(op.operand(1)), b.i32())],
                )]
            }
            "math.fpowi" if shapes.varies(op.result(0)) => {
                vec![whole_power(b, self.vector(b, op.operand(0)), self.vector(b, op.operand(1)), mask)]
            }
            _ if is_made_lane_by_lane(op) && shapes.varies(op.result(0)) => {
                let piece =
                    |lane| op.operands().into_iter().map(|operand| self.piece(b, operand, lane, 0)).collect::<Vec<_>>();
                vec![b.vector_of(
                    &(0..self.lanes).map(|lane| b.clone_with(op, &piece(lane)).result(0)).collect::<Vec<_>>(),
                )]
            }
            "ad.scale" if shapes.varies(op.result(0)) && self.plan.finite.contains(&op.operand(1)) => {
                vec![b.multiply_freely(self.vector(b, op.operand(0)), self.vector(b, op.operand(1)))]
            }
            _ if op.results().iter().any(|&result| shapes.varies(result)) => self.elementwise(b, op, mask),
            _ => b.clone_with(op, &self.copies.apply_all(&op.operands())).results(),
        };
        self.copies.insert_all(&op.results(), &results);
    }

    /// A copy of an op in which one operand, a size, counts for all lanes.
    fn scaled(&self, b: &Builder, op: Op, size: usize) -> Op {
        let mut operands = self.copies.apply_all(&op.operands());
        operands[size] = b.muli(operands[size], b.int(operands[size].ty(), self.lanes));
        b.clone_with(op, &operands)
    }

    /// A copy for each lane could overflow the stack, so only small arrays stay there.
    fn wide_stack_memory(&self, b: &Builder, op: Op) -> Value {
        let element = op.attr("elem_type").and_then(|ty| ty.as_type()?.size()).expect("the layout was checked");
        if let Some(count) = op.operand(0).constant_int().filter(|&count| count.saturating_mul(element) <= SMALL_ARRAY)
        {
            let memory = b.alloca(b.i8(), b.long(count * element * self.lanes));
            memory.defining_op().expect("it was allocated").set_attr("alignment", b.i64_attr(CACHE_LINE));
            return memory;
        }
        b.tape_alloc(b.muli(b.cast_unsigned(self.copies.apply(op.operand(0)), b.i64()), b.long(element * self.lanes)))
    }

    /// In a wide buffer, the element at offset `n` becomes the vector at offset `n * lanes`.
    fn address(&self, b: &Builder, gep: GepOp, copy: impl Fn(Value) -> Value) -> Value {
        let scale = if self.plan.shapes.is_wide(gep.base()) { self.lanes } else { 1 };
        let (constant, terms) = gep.offset().expect("the layout was checked");
        let base = copy(gep.base());
        let ty = base.ty().with_element(b.i64());
        let offset = terms.into_iter().fold(b.int(ty, constant.wrapping_mul(scale)), |offset, (index, stride)| {
            b.addi(offset, b.muli(b.cast_signed(copy(index), ty), b.int(ty, stride.wrapping_mul(scale))))
        });
        b.offset_by(base, offset)
    }

    fn elementwise(&self, b: &Builder, op: Op, mask: Mask) -> Vec<Value> {
        let mut operands: Vec<Value> = op.operands().into_iter().map(|operand| self.vector(b, operand)).collect();
        if let Some(mask) =
            mask.filter(|_| op.dialect() == "arith" && (op.name().contains("div") || op.name().contains("rem")))
        {
            // Dividing by what an idle lane holds could trap.
            if operands[1].ty().element().width().is_some() && !operands[1].ty().element().is_float() {
                operands[0] = b.select(mask, operands[0], b.zero(operands[0].ty()));
                if self.plan.shapes.varies(op.operand(1)) {
                    operands[1] = b.select(mask, operands[1], b.int(operands[1].ty(), 1));
                }
            }
        }
        let copy = b.clone_with(op, &operands);
        copy.results().into_iter().for_each(|result| result.set_type(self.wide(result.ty())));
        copy.results()
    }

    fn counted_loop(&mut self, b: &Builder, op: ForOp, mask: Mask) -> Vec<Value> {
        let [lower, upper, step] = [op.lower(), op.upper(), op.step()].map(|bound| self.copies.apply(bound));
        let copy =
            b.for_loop([lower, upper, step], &self.shaped_as(b, &op.inits(), &op.carried()), |b, counter, carried| {
                self.copies.insert(op.counter(), counter);
                self.copies.insert_all(&op.carried(), carried);
                self.block(b, op.body(), mask, &op.carried())
            });
        op.attrs().into_iter().for_each(|(name, value)| copy.set_attr(name, value));
        mark_finished(*copy);
        copy.results()
    }

    fn open_loop(&mut self, b: &Builder, op: WhileOp, mask: Mask) -> Vec<Value> {
        let arguments = op.before().arguments();
        let copy = b.empty_while(&self.shaped_as(b, &op.operands(), &arguments), &self.types(&op.results()));
        let (before, after) = (Builder::at_end(copy.before()), Builder::at_end(copy.after()));
        self.copies.insert_all(&arguments, &copy.before().arguments());
        let forwarded = self.block(&before, op.before(), mask, &op.results());
        before.scf_condition(self.copies.apply(op.condition()), &forwarded);
        self.copies.insert_all(&op.after().arguments(), &copy.after().arguments());
        after.scf_yield(&self.block(&after, op.after(), mask, &arguments));
        copy.results()
    }

    fn branch(&mut self, b: &Builder, op: IfOp, mask: Mask) -> Vec<Value> {
        let (condition, results) = (self.copies.apply(op.condition()), op.results());
        if !self.plan.shapes.varies(op.condition()) {
            let copy = b.empty_if(condition, &self.types(&results));
            for (side, to) in [Some(op.then_block()), op.else_block()].into_iter().zip(copy.blocks()) {
                let b = Builder::at_end(to);
                b.scf_yield(&side.map_or(vec![], |side| self.block(&b, side, mask, &results)));
            }
            return copy.results();
        }
        // What an idle lane computed may be poison, which `select` stops and `and` does not.
        let within = |taken: Value| mask.map_or(taken, |mask| b.select(mask, taken, b.zero(mask.ty())));
        let sides = [(Some(op.then_block()), condition), (op.else_block(), b.not(condition))];
        let mut sides: Vec<(Block, Value)> =
            sides.into_iter().filter_map(|(side, taken)| Some((side?, taken))).collect();
        sides.sort_by_key(|&(side, _)| !cost::is_trivial(side));
        let mut merged: Option<(Block, Vec<Value>)> = None;
        for (side, taken) in sides {
            merged = Some((side, self.side(b, side, [within(taken), taken], &results, merged)));
        }
        merged.expect("a branch has a side").1
    }

    /// Runs a side of a branch for the lanes of `mask`, and puts its results in the `taken` lanes of the other side's.
    fn side(
        &mut self,
        b: &Builder,
        side: Block,
        [mask, taken]: [Value; 2],
        results: &[Value],
        other: Option<(Block, Vec<Value>)>,
    ) -> Vec<Value> {
        let (types, buffers) = (self.types(results), &self.plan.shapes.buffers);
        let mut run = |b: &Builder| {
            let own = self.block(b, side, Some(mask), results);
            let Some((other_side, others)) = &other else { return own };
            let stands_in = |side: Block, place| buffers.stands_in(side.terminator().operand(place), results[place]);
            let choose = |place| match () {
                _ if stands_in(*other_side, place) => own[place],
                _ if stands_in(side, place) => others[place],
                _ => b.select(taken, own[place], others[place]),
            };
            (0..results.len()).map(choose).collect()
        };
        if cost::is_trivial(side) {
            return run(b);
        }
        let zeros = |b: &Builder| types.iter().map(|&ty| b.zero(ty)).collect();
        let skipped = |b: &Builder| other.as_ref().map_or_else(|| zeros(b), |other| other.1.clone());
        b.if_else(b.any(mask), &types, run, skipped).results()
    }
}
