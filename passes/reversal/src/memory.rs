//! What ops read and write, and which loads would give the same value in the backward sweep.

use crate::CallGraph;
use crate::roles::Tag;
use qopt_ad::TapeBuilder;
use qopt_ad::attributes::{ALIAS, FINAL};
use qopt_ir::{Attr, Block, Builder, Call, EffectKind, Function, HashMap, HashSet, Op, Symbols, Value};
use std::collections::BTreeSet;

/// Unit attribute on a call that only returns fresh memory, of as many bytes as its first argument says.
pub const ALLOCATES: &str = "qopt.allocates";
/// Unit attribute on a call that only frees its first argument.
pub const FREES: &str = "qopt.frees";
/// Unit attribute on a call that touches no memory.
pub const PURE: &str = "qopt.pure";
/// Unit attribute on a call that has effects, but writes no memory that the program reads.
pub const ONLY_READS: &str = "qopt.only_reads";
/// Unit attribute on a local allocation that only reversed ops use. The backward sweep makes it anew.
pub const BACKWARD_ONLY: &str = "qopt.backward_only";

/// Removes what only the engine reads, and what would not hold if the op were reversed again.
pub fn remove_marks(op: Op) {
    [
        ALLOCATES,
        FREES,
        ONLY_READS,
        crate::calls::USES_TAPE,
        crate::snapshots::SNAPSHOT,
        crate::thrift::SPARE,
        crate::repeats::REPEATS,
        crate::undo::MAY_BE_UNDONE,
        crate::undo::UNDOES,
    ]
    .iter()
    .for_each(|name| op.remove_attr(name));
}

/// Whether an op calls a function that never returns, such as one that reports a failed check. No backward sweep
/// follows such a call, and an iteration that runs again does not make it.
pub fn never_returns(op: Op, symbols: &Symbols) -> bool {
    op.cast::<Call>().and_then(|call| symbols.callee(call)?.llvm_attribute("noreturn")).is_some()
}

/// A set of alias ids.
#[derive(Clone, Default)]
pub(crate) struct Places {
    everywhere: bool,
    ids: BTreeSet<i64>,
}

impl Places {
    pub(crate) fn everywhere() -> Self {
        Self { everywhere: true, ids: BTreeSet::new() }
    }

    pub(crate) fn of(op: Op) -> Self {
        let listed = |ids: Vec<i64>| Self { everywhere: false, ids: ids.into_iter().collect() };
        op.attr(ALIAS).and_then(Attr::as_ints).map_or_else(Self::everywhere, listed)
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.everywhere && self.ids.is_empty()
    }

    fn add(&mut self, other: &Self) {
        self.everywhere |= other.everywhere;
        self.ids.extend(&other.ids);
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let either_is_empty = self.is_empty() || other.is_empty();
        !either_is_empty && (self.everywhere || other.everywhere || self.ids.iter().any(|id| other.ids.contains(id)))
    }
}

/// The pointer from which `pointer` is a chain of offsets.
pub fn base_pointer(mut pointer: Value) -> Value {
    while let Some(offset) = pointer.defined_by("llvm.getelementptr") {
        pointer = offset.operand(0);
    }
    pointer
}

/// The operands through which a plain memory op reads and writes.
fn accessed_operands(op: Op) -> Option<(Option<usize>, Option<usize>)> {
    let is_volatile = || op.has_attr("volatile_") || op.attr("isVolatile").and_then(Attr::as_bool) == Some(true);
    let accesses = match op.name() {
        "llvm.load" | "memref.load" => (Some(0), None),
        "llvm.store" | "memref.store" | "ad.accumulate" => (None, Some(1)),
        "llvm.intr.memset" => (None, Some(0)),
        "llvm.intr.memcpy" | "llvm.intr.memmove" => (Some(1), Some(0)),
        _ => return None,
    };
    let is_atomic = op.attr("ordering").and_then(Attr::as_int).is_some_and(|ordering| ordering != 0);
    (!is_volatile() && !is_atomic).then_some(accesses)
}

/// Whether an op is a load, a store, a copy or a fill that is neither volatile nor atomic.
pub(crate) fn is_plain_access(op: Op) -> bool {
    accessed_operands(op).is_some()
}

/// The pointer through which a plain memory op reads.
pub(crate) fn source_of(op: Op) -> Option<Value> {
    Some(op.operand(accessed_operands(op)?.0?))
}

/// An allocation whose address goes only to loads, stores, copies and its own `free`.
#[derive(Default)]
pub struct Local {
    pub reads: Vec<Op>,
    pub writes: Vec<Op>,
    pub frees: Vec<Op>,
}

impl Local {
    pub fn of(allocation: Op) -> Option<Local> {
        if !matches!(allocation.name(), "llvm.alloca" | "ad.tape_alloc") && !allocation.has_attr(ALLOCATES) {
            return None;
        }
        Self::uses_of(allocation.result(0), |op| op.has_attr(FREES))
    }

    /// The uses of fresh memory, if they are all of those kinds.
    pub fn uses_of(memory: Value, is_free: impl Fn(Op) -> bool) -> Option<Local> {
        let (mut local, mut pending) = (Local::default(), vec![memory]);
        while let Some(pointer) = pending.pop() {
            for used in pointer.uses() {
                match accessed_operands(used.user) {
                    Some((read, _)) if read == Some(used.index) => local.reads.push(used.user),
                    Some((_, written)) if written == Some(used.index) => local.writes.push(used.user),
                    _ if used.user.is("llvm.getelementptr") => pending.push(used.user.result(0)),
                    _ if is_free(used.user) => local.frees.push(used.user),
                    _ => return None,
                }
            }
        }
        Some(local)
    }
}

/// The local allocations in a block, at any depth.
pub(crate) struct Locals(HashMap<Op, Local>);

impl Locals {
    pub(crate) fn in_ops(ops: &[Op]) -> Self {
        Self(ops.iter().filter_map(|&op| Some((op, Local::of(op)?))).collect())
    }

    pub(crate) fn get(&self, allocation: Op) -> Option<&Local> {
        self.0.get(&allocation)
    }

    fn behind(&self, pointer: Value) -> Option<Op> {
        base_pointer(pointer).defining_op().filter(|op| self.0.contains_key(op))
    }

    pub(crate) fn read_by(&self, op: Op) -> Option<Op> {
        self.behind(source_of(op)?)
    }

    fn written_by(&self, op: Op) -> Option<Op> {
        self.behind(op.operand(if op.has_attr(FREES) { 0 } else { accessed_operands(op)?.1? }))
    }
}

/// What an op does, leaving out local allocations and reversed ops.
#[derive(Clone, Default)]
pub(crate) struct Footprint {
    pub(crate) reads: Places,
    pub(crate) writes: Places,
    /// It must run exactly once even if its results are unused.
    pub(crate) lasting: bool,
}

impl Footprint {
    fn add(&mut self, other: &Self) {
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
        self.lasting |= other.lasting;
    }

    fn anything(places: Places) -> Self {
        Self { reads: places.clone(), writes: places, lasting: true }
    }

    pub(crate) fn hidden() -> Self {
        Self { lasting: true, ..Self::default() }
    }

    /// Of an op other than `scf`'s and a call of a function with a body.
    fn of_leaf(op: Op, locals: &Locals) -> Self {
        let mut footprint = Self::default();
        if Tag::of(op) == Some(Tag::Backward) || op.is_terminator() || locals.get(op).is_some() {
            return footprint;
        }
        if let Some((read, written)) = accessed_operands(op).or(op.has_attr(FREES).then_some((None, Some(0)))) {
            if read.is_some() && locals.read_by(op).is_none() {
                footprint.reads = Places::of(op);
            }
            if written.is_some() && locals.written_by(op).is_none() {
                (footprint.writes, footprint.lasting) = (Places::of(op), true);
            }
            return footprint;
        }
        match op.name() {
            "llvm.intr.stacksave" | "llvm.intr.stackrestore" | "ad.tape_defer" | "ad.tape_mark" | "ad.tape_release" => {
                return Self::hidden();
            }
            _ if op.has_attr(ALLOCATES) || op.has_attr(PURE) => return footprint,
            _ if op.has_attr(ONLY_READS) => return Self { reads: Places::of(op), ..Self::hidden() },
            _ => {}
        }
        let Some(effects) = op.effects() else { return Self::anything(Places::of(op)) };
        for effect in effects {
            match effect.kind {
                EffectKind::Read => footprint.reads = Places::of(op),
                EffectKind::Write | EffectKind::Free => (footprint.writes, footprint.lasting) = (Places::of(op), true),
                EffectKind::Hidden => footprint.lasting = true,
                EffectKind::Allocate => {}
            }
        }
        footprint
    }
}

/// Whether `op` is one of the three `scf` ops that the engine looks into.
pub fn is_structured(op: Op) -> bool {
    matches!(op.name(), "scf.for" | "scf.if" | "scf.while")
}

pub(crate) fn is_loop(op: Op) -> bool {
    matches!(op.name(), "scf.for" | "scf.while")
}

/// The footprints of functions, with all that they call.
#[derive(Default)]
pub(crate) struct Footprints {
    calls: CallGraph,
    own: HashMap<Function, Footprint>,
    whole: HashMap<&'static str, Footprint>,
}

impl Footprints {
    /// Of `op` itself; that of an `scf` op is empty.
    pub(crate) fn of(&mut self, op: Op, locals: &Locals, symbols: &Symbols) -> Footprint {
        if is_structured(op) || Tag::of(op) == Some(Tag::Backward) {
            return Footprint::default();
        }
        if never_returns(op, symbols) {
            return Footprint::hidden();
        }
        let Some(name) = op.cast::<Call>().and_then(Call::callee) else { return Footprint::of_leaf(op, locals) };
        match (self.whole.get(name), symbols.function(name).filter(|callee| callee.entry().is_some())) {
            (Some(known), _) => known.clone(),
            (None, Some(callee)) => self.of_function(callee, symbols),
            (None, None) => Footprint::of_leaf(op, locals),
        }
    }

    pub(crate) fn declare(&mut self, function: &'static str, footprint: Footprint) {
        self.whole.insert(function, footprint);
    }

    pub(crate) fn of_function(&mut self, function: Function, symbols: &Symbols) -> Footprint {
        let mut whole = Footprint::default();
        for function in self.calls.reachable(function, symbols).into_iter().chain([function]) {
            whole.add(self.own.entry(function).or_insert_with(|| Self::without_callees(function, symbols)));
        }
        self.whole.insert(function.symbol(), whole.clone());
        whole
    }

    fn without_callees(function: Function, symbols: &Symbols) -> Footprint {
        let ops = function.walk().split_off(1);
        let locals = Locals::in_ops(&ops);
        let has_body = |op: Op| op.cast().and_then(|call| symbols.callee(call)).is_some_and(|f| f.entry().is_some());
        let mut own = Footprint::default();
        for &op in ops.iter().filter(|&&op| !is_structured(op) && !has_body(op)) {
            own.add(&if never_returns(op, symbols) { Footprint::hidden() } else { Footprint::of_leaf(op, &locals) });
        }
        own.writes.add(&short_lived_places(&ops, &locals, None));
        own
    }

    pub(crate) fn of_block(&mut self, block: Block, symbols: &Symbols) -> Footprint {
        let ops = block.descendants();
        let locals = Locals::in_ops(&ops);
        let mut whole = Footprint::default();
        ops.iter().for_each(|&op| whole.add(&self.of(op, &locals, symbols)));
        whole.writes.add(&short_lived_places(&ops, &locals, Some(block)));
        whole
    }
}

/// The stack memory that is reached through other pointers, and is gone when `lasting`, if any, ends.
fn short_lived_places(ops: &[Op], locals: &Locals, lasting: Option<Block>) -> Places {
    let mut places = Places::default();
    for &op in ops.iter().filter(|&&op| matches!(op.name(), "llvm.alloca" | "memref.alloca")) {
        if locals.get(op).is_none() && !(Some(op.block()) == lasting && has_fixed_size(op)) {
            places.add(&Places::of(op));
        }
    }
    places
}

pub(crate) fn has_fixed_size(allocation: Op) -> bool {
    !allocation.has_attr(ALLOCATES) && allocation.operands().iter().all(|size| size.constant().is_some())
}

/// The size, as an `i64`, of what an `alloca`, a memref or tape allocation, or a call marked [`ALLOCATES`] gives.
pub fn allocated_bytes(b: &Builder, op: Op) -> Option<Value> {
    let ty = op.result(0).ty();
    let element =
        if ty.is_memref() { ty.element() } else { op.attr("elem_type").and_then(Attr::as_type).unwrap_or(b.i8()) };
    let fixed: i64 = ty.shape().into_iter().filter(|&extent| extent != qopt_ir::DYNAMIC).product();
    let times = |bytes: Value, count| match bytes.constant_int() {
        Some(1) => b.cast_unsigned(count, b.i64()),
        _ => b.muli(b.cast_unsigned(count, b.i64()), bytes),
    };
    let counts = op.operands().into_iter().take(if ty.is_memref() { usize::MAX } else { 1 });
    Some(counts.fold(b.int(b.i64(), fixed * element.size()?), times))
}

/// Replaces a local allocation by tape memory, which lasts until the backward sweep is done.
pub(crate) fn move_to_tape(allocation: Op) {
    if allocation.is("ad.tape_alloc") {
        return;
    }
    let b = Builder::before(allocation);
    let bytes = allocated_bytes(&b, allocation).expect("a local allocation has a size");
    allocation.result(0).users().filter(|user| user.has_attr(FREES)).for_each(Op::erase);
    let memory = b.tape_alloc(bytes);
    for name in [ALIAS, BACKWARD_ONLY] {
        if let (Some(value), Some(op)) = (allocation.attr(name), memory.defining_op()) {
            op.set_attr(name, value);
        }
    }
    allocation.replace_with(&[memory]);
}

/// The loads and calls in `block` whose memory nothing overwrites before the backward sweep, given that `later` is
/// written after the block. Whether a local allocation still exists by then is another matter.
pub(crate) fn undisturbed_reads(
    block: Block,
    later: &Places,
    footprints: &mut Footprints,
    symbols: &Symbols,
) -> HashSet<Op> {
    let ops = block.descendants();
    let locals = Locals::in_ops(&ops);
    let position: HashMap<Op, usize> = ops.iter().enumerate().map(|(index, &op)| (op, index)).collect();
    // A write in the same loop comes after the read, in the next iteration.
    let horizon = |op: Op, scope: Block| {
        let loops = op.ancestors().take_while(|&op| Some(op) != scope.parent()).filter(|&op| is_loop(op));
        position[&loops.last().unwrap_or(op)]
    };

    let mut undisturbed = HashSet::default();
    let mut waiting: HashMap<usize, Vec<(Op, Places)>> = HashMap::default();
    let (mut written, is_outermost) = (later.clone(), later.is_empty());
    written.add(&short_lived_places(&ops, &locals, Some(block)));
    for (index, &op) in ops.iter().enumerate().rev() {
        let footprint = footprints.of(op, &locals, symbols);
        written.add(&footprint.writes);
        if op.has_attr(FINAL) {
            // It would not hold if the derivative became part of another function.
            op.remove_attr(FINAL);
            let lasts = locals.read_by(op).is_some() || base_pointer(op.operand(0)).defining_op().is_none();
            undisturbed.extend(Some(op).filter(|_| lasts && is_outermost));
        }
        if let Some(local) = locals.get(op) {
            let kept = local.writes.iter().filter(|&&write| Tag::of(write) != Some(Tag::Backward));
            let last_write = kept.map(|write| position[write]).max();
            undisturbed.extend(local.reads.iter().filter(|&&read| last_write < Some(horizon(read, op.block()))));
        } else if !footprint.reads.is_empty() {
            waiting.entry(horizon(op, block)).or_default().push((op, footprint.reads));
        }
        let reads = waiting.remove(&index).unwrap_or_default();
        undisturbed.extend(reads.into_iter().filter(|(_, places)| !places.overlaps(&written)).map(|(op, _)| op));
    }
    undisturbed
}
