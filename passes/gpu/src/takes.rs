//! Threads may store one value in one place, as in `s[t / 2] = v`, but only one of them may take its adjoint.
//!
//! A *take* is the transpose of a store: it loads the adjoint and leaves zero. Where threads may meet in one, it becomes
//! an atomic exchange.

use crate::atomics::allocation_of;
use crate::bind::called_by;
use crate::emit::{Build, EXCHANGE};
use crate::loops::Level;
use qopt_ad::attributes::ALIAS;
use qopt_analysis::{Access, AccessKind, Analysis, Conditions, Formula, Loop, Moments};
use qopt_ir::{Builder, EffectKind, ForOp, IntPredicate, Op, Symbols, Type, Value};
use qopt_simt::Launch;

/// If `store` ends a take, the load that starts it.
pub fn load_of(store: Op) -> Option<Op> {
    let blank = (store.is("llvm.store") && store.has_attr(ALIAS)).then(|| store.operand(0).constant())??;
    let is_clearing = blank.as_splat().unwrap_or(blank).as_float() == Some(0.0);
    let ty = is_clearing.then(|| store.operand(0).ty()).filter(|ty| matches!(ty.element().width(), Some(32 | 64)))?;
    let only_reads = |op: &Op| op.effects().is_some_and(|all| all.iter().all(|effect| effect.kind == EffectKind::Read));
    let mut earlier = std::iter::successors(store.previous(), |op| op.previous()).take_while(only_reads);
    earlier.find(|op| op.is("llvm.load") && op.operand(0) == store.operand(1) && op.result(0).ty() == ty)
}

/// Emits at `b` the take that `store` ends, as one step.
pub fn exchange(b: &Builder, store: Op) -> Value {
    let (blank, mut taken) = (store.operand(0), store.operand(0));
    for (lane, (blank, pointer)) in (0..).zip(b.elements(blank, store.operand(1))) {
        let held = b.atomic(EXCHANGE, pointer, b.value("arith.bitcast", &[blank], bits_of(store)));
        let held = b.value("arith.bitcast", &[held], blank.ty());
        taken = if taken.ty().is_vector() { b.insert_element(taken, lane, held) } else { held };
    }
    taken
}

fn bits_of(store: Op) -> Type {
    store.context().int_type(store.operand(0).ty().element().width().expect("it stores floats"))
}

/// Makes each plain take from a GPU's main memory store only once its load has ended, and found something.
pub fn clear_only_if_set(launch: Launch) {
    let is_on_chip = |pointer| {
        let base = qopt_reversal::base_pointer(pointer);
        base.defined_by("simt.shared").is_some() || crate::wrap::is_private(pointer, launch)
    };
    let takes = launch.walk().into_iter().filter_map(|store| Some((load_of(store)?, store)));
    let gains = |store: Op| !is_on_chip(store.operand(1)) && !store.operand(0).ty().is_vector();
    for (load, store) in takes.filter(|take| gains(take.1)).collect::<Vec<_>>() {
        let (b, bits) = (Builder::before(store), bits_of(store));
        let is_set = b.cmpi(IntPredicate::Ne, b.value("arith.bitcast", &load.results(), bits), b.zero(bits));
        b.if_then(is_set, |b| _ = b.insert(store));
    }
}

/// Whether no two blocks store an active value in one place, so that their plain takes can run at once.
pub fn are_blocks_apart(nest: ForOp, symbols: &Symbols) -> bool {
    let may_be_active = |op: &Op| match op.name() {
        "llvm.store" => {
            let value = op.operand(0);
            value.constant().is_none() && (value.ty().element().is_float() || value.defined_by("llvm.load").is_some())
        }
        name => matches!(name, "llvm.intr.memcpy" | "llvm.intr.memmove"),
    };
    let mut analysis = Analysis::new();
    let mut stores_in = |scope: Op| -> Vec<Access> {
        let all =
            scope.walk().into_iter().filter(may_be_active).flat_map(|op| analysis.accesses(op).unwrap_or_default());
        let is_shared = |access: &Access| allocation_of(access.base).is_none_or(|own| !own.is_defined_inside(scope));
        all.filter(|access| access.kind == AccessKind::Write && is_shared(access)).collect()
    };
    if called_by(*nest, symbols).into_iter().any(|function| !stores_in(*function).is_empty()) {
        return false;
    }
    let stores = stores_in(*nest);
    nest.find_all::<Loop>().into_iter().filter(|op| Level::of(**op) == Some(Level::Blocks)).all(|blocks| {
        let (now, later) = analysis.counters(blocks, *blocks);
        let moments = Moments { within: *blocks, relation: Formula::less(now, later) };
        let mut conditions = Conditions::default();
        let mut pairs = stores.iter().flat_map(|a| stores.iter().filter(|b| a.base == b.base).map(move |b| (a, b)));
        pairs.all(|(a, b)| analysis.independence(a, b, &moments, &mut conditions)) && conditions.is_empty()
    })
}
