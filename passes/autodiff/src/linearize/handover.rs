//! Lets the runtime move the caller's seeds, and later its gradients, to the buffers that replace its own.
//!
//! It applies in reverse mode, to a program that may change a pointer in a duplicated argument. The forward sweep
//! reports those writes, and the shadows that it allocates or frees for such an argument. `runtime/handover` does the
//! rest.

use super::Linearizer;
use crate::analysis::{Access, Bulk, Facts, Interface, Kinds, Origin, Placement, Step};
use crate::library::plain_name;
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::{ALIAS, LINEAR};
use qopt_ir::{Builder, Call, Function, Op, Type, Value};
use qopt_reversal::ONLY_READS;
use std::collections::BTreeSet;

/// Unit attribute on a call that is made as it is, but in the backward sweep.
pub const RUNS_BACKWARD: &str = "ad.runs_backward";

/// The runtime's flags.
const HOLDS_POINTERS: i64 = 1;
const IS_SPLIT: i64 = 2;
const IS_NESTED: i64 = 4;
const FROM_MALLOC: i64 = 8;
const FROM_RUST: i64 = 16;
const IS_VECTOR_END: i64 = 32;

/// The bytes of a record for a deferred free: three arguments, and then the function that passes them on.
pub(super) const FREE_RECORD: i64 = 32;

fn flag(is_set: bool, flag: i64) -> i64 {
    if is_set { flag } else { 0 }
}

/// The objects that a duplicated argument may lead to, if it may be given another buffer. Otherwise none.
pub(super) fn replaceable_objects(facts: &Facts, interface: &Interface) -> BTreeSet<usize> {
    let (points_to, shadows) = (&facts.points_to, &facts.shadows);
    let is_given = |&object: &usize| shadows.placement(object) == Placement::Given;
    let mut objects = points_to.closure((0..points_to.origins.len()).filter(is_given));
    objects.retain(|&object| matches!(shadows.placement(object), Placement::Given | Placement::Alongside));
    let is_holder = |pointer| points_to.objects_of(pointer).any(|o| is_given(&o) && shadows.holds_pointers(o));
    let replaces = |&(_, step): &(Op, Step)| match step {
        Step::Access(access) if access.is_store && is_holder(access.pointer) => {
            let holds_address = || facts.layout.at(points_to, access.pointer, 8).any_of(Kinds::POINTER);
            points_to.objects_of(access.value).any(|object| objects.contains(&object)) && holds_address()
        }
        Step::Bulk(bulk) => bulk.from.is_some() && is_holder(bulk.to) && copies_pointers(facts, &bulk),
        _ => false,
    };
    let has_floats = objects.iter().any(|&object| facts.activity.is_object_active(object));
    if interface.is_reverse && has_floats && facts.flows.steps.iter().any(replaces) { objects } else { BTreeSet::new() }
}

/// Whether an op calls Rust's allocator.
fn is_rusts(op: Op) -> bool {
    op.cast()
        .and_then(Call::callee)
        .map(plain_name)
        .is_some_and(|name| name.starts_with("__rust_") || name.starts_with("__rdl_"))
}

/// Whether a store sets the end of a `std::vector`, by the field that its TBAA tag names.
fn is_vector_end(store: Op) -> bool {
    let tags = store.attr("tbaa").map(|tags| tags.to_string()).unwrap_or_default();
    tags.contains("_Vector_impl_dataE") && tags.contains("offset = 8>")
}

fn copies_pointers(facts: &Facts, bulk: &Bulk) -> bool {
    facts.layout.copied_by(&facts.points_to, bulk).iter().any(|cell| cell.kind == Kinds::POINTER)
}

impl Linearizer<'_> {
    pub(super) fn is_replaceable(&self, pointer: Value) -> bool {
        self.facts.points_to.objects_of(pointer).any(|object| self.replaceable.contains(&object))
    }

    fn is_callers(&self, pointer: Value) -> bool {
        self.is_replaceable(pointer) && self.reaches(pointer, |placement| placement == Placement::Given)
    }

    /// Calls `qopt_handover_NAME` on the shadow of `pointer` in one direction, and on `details`.
    fn report(&mut self, b: &Builder, name: &str, (pointer, direction): (Value, usize), details: &[Value]) {
        let arguments = [&[self.shadow(pointer, direction)], details].concat();
        let function = self.symbols.declare(&format!("qopt_handover_{name}"), &Type::of_all(&arguments), None);
        self.if_shadowed(b, (pointer, direction), &[], |b| {
            self.tagged(b.call(function, &arguments), &[pointer], true).set_attr(ONLY_READS, b.unit_attr());
            vec![]
        });
    }

    fn report_write(&mut self, b: &Builder, pointer: Value, bytes: Value, flags: i64) {
        let details = [self.primal.apply(pointer), bytes, b.int(b.i64(), flags)];
        (0..self.width).for_each(|direction| self.report(b, "write", (pointer, direction), &details));
    }

    /// Whether a loop of the derivative may report anything. The runtime listens to one thread only.
    pub(super) fn may_report(&self, op: Op) -> bool {
        let reports =
            |call: Call| call.is("func.call") || call.callee().is_some_and(|name| name.starts_with("qopt_handover_"));
        !self.replaceable.is_empty() && op.find_all().into_iter().any(reports)
    }

    /// Comes before the store, if that may be of a pointer or of a count.
    pub(super) fn report_store(&mut self, b: &Builder, access: &Access) {
        let (ty, kinds) = (access.value.ty(), self.kinds_at(access.pointer, access.size()));
        let is_float = kinds.any_of(Kinds::FLOAT) && !kinds.any_of(Kinds::POINTER | Kinds::INTEGER);
        let is_structure = ty.is_pointer() || ty.is_integer() && !access.is_piece() && !is_float;
        if is_structure && self.is_callers(access.pointer) && self.holds_pointers(access.pointer) {
            self.report_write(
                b,
                access.pointer,
                b.int(b.i64(), access.size()),
                flag(is_vector_end(access.op), IS_VECTOR_END),
            );
        }
    }

    pub(super) fn report_bulk(&mut self, b: &Builder, bulk: &Bulk) {
        if self.is_callers(bulk.to) && self.holds_pointers(bulk.to) && copies_pointers(self.facts, bulk) {
            let length = b.cast_unsigned(self.primal.apply(bulk.length), b.i64());
            self.report_write(b, bulk.to, length, 0);
        }
    }

    pub(super) fn report_allocation(&mut self, b: &Builder, call: Call, bytes: Value) {
        let memory = call.result(0);
        if self.is_replaceable(memory) {
            let flags = flag(self.holds_pointers(memory), HOLDS_POINTERS) | flag(is_rusts(*call), FROM_RUST);
            let details = [bytes, b.int(b.i64(), flags)];
            (0..self.width).for_each(|direction| self.report(b, "allocated", (memory, direction), &details));
        }
    }

    pub(super) fn report_free(&mut self, b: &Builder, call: Call, direction: usize) {
        let (memory, name) = (call.operand(0), plain_name(call.callee().unwrap_or_default()));
        if self.is_replaceable(memory) {
            let is_sized =
                is_rusts(*call) || ["_ZdlPvm", "_ZdaPvm", "munmap"].iter().any(|start| name.starts_with(start));
            let bytes = if is_sized { self.primal.apply(call.operand(1)) } else { b.int(b.i64(), -1) };
            let is_libcs = is_rusts(*call) || name == "free" || name.starts_with("_Zd");
            let is_replaced = self.symbols.callee(call).is_some_and(|callee| callee.entry().is_some());
            let flags = b.int(b.i64(), flag(is_libcs && !is_replaced, FROM_MALLOC));
            self.report(b, "freed", (memory, direction), &[bytes, flags]);
        }
    }

    /// In split mode, the runtime decides when a record is used to free the shadow of `pointer`.
    pub(super) fn postponing_free(&mut self, pointer: Value) -> Option<Function> {
        let is_chained = self.interface.is_split && self.is_replaceable(pointer);
        is_chained.then(|| self.symbols.declare("qopt_handover_free", &[pointer.ty()], None))
    }

    pub(super) fn add_handover(&mut self, root: Function) {
        if self.replaceable.is_empty() {
            return;
        }
        let (facts, b) = (self.facts, &Builder::at_start(root.body()));
        let is_buffer = |object: usize| !matches!(facts.points_to.origins[object], Origin::Argument { depth: 0, .. });
        let has_pointers =
            |&object: &usize| is_buffer(object) && facts.layout.anywhere_in(object).any_of(Kinds::POINTER);
        let flags = flag(self.replaceable.iter().any(has_pointers), HOLDS_POINTERS)
            | flag(facts.flows.steps.iter().any(|&(op, _)| is_rusts(op)), FROM_RUST)
            | flag(self.interface.is_split, IS_SPLIT)
            | flag(self.interface.is_nested, IS_NESTED);
        let place = b.address_of(self.symbols.add_string(&root.location().place().unwrap_or_default()));
        let shadows = b.i32_array_attr(&facts.shadows.alias_ids(self.replaceable.iter().copied(), None, true));
        let mut call = |b: &Builder, name: &str, arguments: &[Value], result| {
            let call = b.call_runtime(self.symbols, &format!("qopt_handover_{name}"), arguments, result);
            call.set_attr(ALIAS, shadows);
            call
        };
        let handover = call(b, "begin", &[place, b.int(b.i64(), flags)], Some(b.ptr())).result(0);
        let last = call(b, "gradients", &[handover], None);
        [LINEAR, RUNS_BACKWARD].iter().for_each(|name| last.set_attr(name, b.unit_attr()));
        call(&Builder::before_terminator(root.body()), "seeds", &[handover], None);
        b.tape_defer(b.address_of(self.symbols.declare("qopt_handover_end", &[b.ptr()], None).symbol()), handover);
    }
}
