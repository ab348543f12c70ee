//! Makes and frees shadows. Each starts as zeros.

use super::Linearizer;
use super::handover::FREE_RECORD;
use super::memory::{Shadow, address};
use crate::analysis::{Flows, Origin, Placement, Step};
use crate::library::{CLEAR_SHADOWS, Model, SHADOW_BY_ADDRESS};
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::ALIAS;
use qopt_ir::{Attr, Builder, Call, Function, IntPredicate, Op, Result, Type, Value};
use qopt_reversal::{ALLOCATES, BACKWARD_ONLY, FREES, Local, allocated_bytes};

impl Linearizer<'_> {
    pub(super) fn allocation(&mut self, b: &Builder, op: Op) -> Result<()> {
        let object = self.facts.points_to.allocated_by(op).expect("the op allocates");
        let (result, model) = (op.result(0), self.facts.flows.step(op));
        let copy = self.copy_access(b, op, &[result], None);
        let asked = match model {
            Step::External(Model::Allocates { size, .. }) => size.bytes(b, &copy.operands()),
            _ => allocated_bytes(b, copy).ok_or_else(|| op.error("the size of this allocation is not known"))?,
        };
        if matches!(model, Step::External(Model::Allocates { plain: true, zeroed: false, .. })) {
            copy.set_attr(ALLOCATES, b.unit_attr());
        }
        let (placement, mut bytes) = (self.facts.shadows.placement(object), asked);
        if placement != Placement::Nowhere && self.facts.shadows.measured.contains(&object) {
            let measure = self.symbols.declare("malloc_usable_size", &[b.ptr()], Some(b.i64()));
            bytes = self.tagged(b.call(measure, &copy.results()), &[], false).result(0);
        }
        for direction in (0..self.width).filter(|_| placement != Placement::Nowhere) {
            let shadow = self.allocate_shadow(b, op, copy, bytes, placement);
            self.shadows.insert((result, direction), shadow);
            let is_read_later = self.interface.is_split || self.is_replaceable(result);
            if is_read_later && matches!(model, Step::External(Model::Allocates { zeroed: true, .. })) {
                self.clear_adjoints(b, result, bytes, direction);
            }
        }
        op.cast().inspect(|&call| self.report_allocation(b, call, asked));
        if self.facts.shadows.kept_on_tape.contains(&object) {
            let memory = b.tape_alloc(bytes);
            if matches!(model, Step::External(Model::Allocates { zeroed: true, .. })) {
                self.tagged(b.zero_bytes(memory, bytes), &[result], false);
            }
            self.primal.insert(result, memory);
            copy.erase();
        }
        Ok(())
    }

    pub(super) fn tagged(&self, op: Op, pointers: &[Value], is_shadow: bool) -> Op {
        self.alias(pointers, None, is_shadow).inspect(|&alias| op.set_attr(ALIAS, alias));
        op
    }

    fn allocate_shadow(&mut self, b: &Builder, op: Op, copy: Op, bytes: Value, placement: Placement) -> Value {
        let result = op.result(0);
        let is_small_stack = op.is("llvm.alloca") && op.operand(0).constant().is_some();
        // The forward sweep writes nothing but pointers to a shadow.
        let is_backward_only = self.interface.is_reverse && !self.holds_pointers(result) && self.is_local(op);
        let lasts = is_backward_only || (op.parent() == Some(*self.program.root) && !self.interface.is_split);
        let allocation = match placement {
            Placement::Tape if result.ty().is_memref() => {
                let heap =
                    b.op("memref.alloc").operand_groups(&[&copy.operands(), &[]]).results(&[result.ty()]).build();
                self.symbols.declare("free", &[b.ptr()], None);
                b.tape_defer(b.address_of("free"), address(b, heap.result(0)));
                heap
            }
            Placement::Tape if !(is_small_stack && lasts) => {
                b.op("ad.tape_alloc").operands(&[bytes]).results(&[b.ptr()]).build()
            }
            _ if matches!(
                self.facts.flows.step(op),
                Step::External(Model::Allocates { plain: true, zeroed: false, .. })
            ) =>
            {
                b.clone_with(copy, &[&[bytes], &copy.operands()[1..]].concat())
            }
            _ => b.clone_with(copy, &copy.operands()),
        };
        let shadow = self.tagged(allocation, &[result], true).result(0);
        if is_backward_only && placement == Placement::Tape {
            // It is cleared once the engine has placed it.
            allocation.set_attr(BACKWARD_ONLY, b.unit_attr());
        } else {
            self.tagged(b.zero_bytes(address(b, shadow), bytes), &[result], true);
        }
        shadow
    }

    fn is_local(&self, allocation: Op) -> bool {
        let frees = |op| self.facts.flows.try_step(op).is_some_and(|step| matches!(step, Step::External(Model::Frees)));
        !allocation.result(0).ty().is_memref() && Local::uses_of(allocation.result(0), frees).is_some()
    }

    pub(super) fn free(&mut self, b: &Builder, op: Op) {
        let pointer = op.operand(0);
        let copy = self.copy_access(b, op, &[pointer], None);
        if op.cast::<Call>().is_some() {
            copy.set_attr(FREES, b.unit_attr());
        }
        let is_freed_alike = |object| {
            matches!(self.facts.shadows.placement(object), Placement::Given | Placement::Alongside)
                && !self.is_stack(object)
        };
        let frees_shadow = self.facts.points_to.objects_of(pointer).any(is_freed_alike);
        let thunk = (frees_shadow && self.interface.is_reverse).then(|| self.free_later(copy));

        let postponing = self.postponing_free(pointer);
        for direction in (0..self.width).filter(|_| frees_shadow) {
            let operands = [&[self.shadow(pointer, direction)], &copy.operands()[1..]].concat();
            let is_on_heap = self.is_on_heap(b, pointer, direction);
            let b = &is_on_heap
                .map_or(*b, |test| Builder::before_terminator(b.if_then(test, |_| {}).then_block()).at(op.location()));
            op.cast().inspect(|&call| self.report_free(b, call, direction));
            match thunk {
                Some(thunk) if op.is("memref.dealloc") => {
                    _ = b.tape_defer(b.address_of(thunk.symbol()), address(b, operands[0]))
                }
                Some(thunk) => {
                    let record = b.tape_alloc(b.int(b.i64(), FREE_RECORD));
                    let field = |index: usize| {
                        Shadow::new(b.bytes_after(record, 8 * index as i64), Some(b.i32_array_attr(&[])))
                    };
                    operands.iter().enumerate().for_each(|(index, &operand)| _ = field(index).store(b, operand));
                    if postponing.is_some() {
                        field(3).store(b, b.address_of(thunk.symbol()));
                    }
                    b.tape_defer(b.address_of(postponing.unwrap_or(thunk).symbol()), record);
                }
                None => _ = self.tagged(b.clone_with(copy, &operands), &[pointer], true),
            }
        }
        if self
            .facts
            .points_to
            .objects_of(pointer)
            .any(|object| self.facts.shadows.kept_on_tape.contains(&object) && !self.is_stack(object))
        {
            copy.erase();
        }
    }

    /// Whether a pointer has a shadow that is not in the runtime's table, if that is known only at run time.
    fn is_on_heap(&mut self, b: &Builder, pointer: Value, direction: usize) -> Option<Value> {
        let is_by_address =
            pointer.ty().is_pointer() && self.reaches(pointer, |placement| placement == Placement::ByAddress);
        let is_apart = is_by_address.then(|| {
            let listed = self.shadow_by_address(b, self.primal.apply(pointer), direction);
            b.compare_pointers(IntPredicate::Ne, self.shadow(pointer, direction), listed)
        });
        self.shadow_test(b, pointer, direction).into_iter().chain(is_apart).reduce(|x, y| b.andi(x, y))
    }

    pub(super) fn is_stack(&self, object: usize) -> bool {
        matches!(self.facts.points_to.origins[object], Origin::Allocation(op) if op.is("llvm.alloca"))
    }

    /// A function that makes the call `free` with the arguments in a record.
    fn free_later(&mut self, free: Op) -> Function {
        let b = self.symbols.builder().at(free.location());
        if free.is("memref.dealloc") {
            return self.symbols.declare("free", &[b.ptr()], None);
        }
        let thunk = self.symbols.add_llvm_function("qopt.free_shadow", &[b.ptr()], None, free.location());
        let b = Builder::at_end(thunk.body());
        let field = |(index, ty): (usize, Type)| b.load(ty, b.bytes_after(b.block().argument(0), 8 * index as i64));
        let arguments: Vec<_> = Type::of_all(&free.operands()).into_iter().enumerate().map(field).collect();
        b.clone_with(free, &arguments).remove_attr(ALIAS);
        b.op("llvm.return").build();
        thunk
    }

    pub(super) fn shadow_by_address(&mut self, b: &Builder, pointer: Value, direction: usize) -> Value {
        let look_up = self.symbols.declare(SHADOW_BY_ADDRESS, &[b.ptr(), b.i64()], Some(b.ptr()));
        let direction = b.int(b.i64(), self.first_direction + direction as i64);
        self.tagged(b.call(look_up, &[pointer, direction]), &[], false).result(0)
    }

    pub(super) fn shadow_of_global(&mut self, b: &Builder, op: Op, direction: usize) -> Value {
        let object = self.facts.points_to.objects_of(op.result(0)).next().expect("the global has a shadow");
        let (Origin::Global(global), Placement::Global) =
            (self.facts.points_to.origins[object], self.facts.shadows.placement(object))
        else {
            return self.shadow_by_address(b, self.primal.apply(op.result(0)), direction);
        };
        let name = *self.shadow_globals.entry((global, direction)).or_insert_with(|| {
            let name = format!("qopt.shadow.{}", global.symbol_name().unwrap_or_default());
            self.symbols.add_variable(&name, global_size(global) as usize, 64)
        });
        b.address_of(name)
    }

    /// What the shadows that outlive a call hold is left over from the last one.
    pub(super) fn prepare_shadows_at_entry(&mut self, root: Function) {
        let b = Builder::at_start(root.body());
        let mut globals: Vec<_> = self.shadow_globals.iter().map(|(&(global, _), &name)| (name, global)).collect();
        globals.sort_by_key(|&(name, _)| name);
        for (name, global) in globals {
            let object = self.facts.points_to.origins.iter().position(|&origin| origin == Origin::Global(global));
            let ids = self.facts.shadows.alias_ids(object.into_iter(), None, true);
            b.zero_bytes(b.address_of(name), b.int(b.i64(), global_size(global)))
                .set_attr(ALIAS, b.i32_array_attr(&ids));
        }
        if self.facts.shadows.uses(Placement::ByAddress) {
            let directions = [self.first_direction, self.width as i64].map(|number| b.int(b.i64(), number));
            b.call(self.symbols.declare(CLEAR_SHADOWS, &[b.i64(); 2], None), &directions);
        }
        if !self.interface.is_reverse && self.facts.shadows.uses(Placement::Tape) {
            Builder::before_terminator(root.body()).tape_release(b.tape_mark());
        }
    }
}

/// The first direction of the runtime's table that no derivative inside the program uses.
pub(super) fn first_free_direction(flows: &Flows) -> i64 {
    let clears = flows.steps.iter().filter(|(op, _)| op.cast::<Call>().and_then(Call::callee) == Some(CLEAR_SHADOWS));
    clears.map(|(op, _)| op.operands().into_iter().filter_map(Value::constant_int).sum()).max().unwrap_or(0)
}

fn global_size(global: Op) -> i64 {
    global.attr("global_type").and_then(Attr::as_type).and_then(Type::size).expect("the global has plain storage")
}

/// Clears the shadows that the backward sweep makes for itself.
pub fn clear_backward_shadows(function: Function) {
    for op in function.walk().into_iter().filter(|op| op.has_attr(BACKWARD_ONLY)) {
        let b = Builder::after(op);
        let clear = b.zero_bytes(op.result(0), allocated_bytes(&b, op).expect("it had a size before"));
        op.attr(ALIAS).inspect(|&alias| clear.set_attr(ALIAS, alias));
        op.remove_attr(BACKWARD_ONLY);
    }
}
