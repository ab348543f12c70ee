//! Lets a function's own results wait until the backward sweep is done.
//!
//! ```text
//! s = for i { s + f(i) };  *out = s;  for i { f(i); f'(i) }   =>   s = for i { s + f(i); f'(i) };  *out = s
//! ```
//!
//! A store at the very end then disturbs no load, and a loop that is replayed gives its sums from the replay, so that
//! it runs once.

use crate::memory::is_plain_access;
use crate::roles::Tag;
use qopt_analysis::{Loop, carried_reduction};
use qopt_ir::{Block, Builder, ForOp, HashSet, IfOp, Op, Value};

/// A loop of the outermost block whose backward body starts with a copy of its own.
pub(crate) struct Replay {
    pub(crate) op: ForOp,
    pub(crate) back: Block,
    /// What the copy yields.
    pub(crate) yielded: Vec<Value>,
    /// As [`sums_of`] gave them before the loop was copied.
    pub(crate) sums: Vec<usize>,
}

/// The carried values that are sums of floats, and whose partial values nothing reads.
pub(crate) fn sums_of(op: ForOp) -> Vec<usize> {
    let is_sum = |&slot: &usize| {
        op.cast::<Loop>().and_then(|op| carried_reduction(op, slot)).is_some_and(|sum| sum.combiner == "arith.addf")
    };
    (0..op.result_count()).filter(is_sum).collect()
}

/// The stores of floats after which the forward sweep touches no memory, in order. One that is under a condition gets a
/// branch of its own, which stands for it.
pub(crate) fn last_stores(block: Block, may_wait: impl Fn(Op) -> bool) -> Vec<Op> {
    let is_store = |op: Op| {
        op.is("llvm.store")
            && op.operand(0).ty().is_float()
            && is_plain_access(op)
            && Tag::of(op).is_none()
            && may_wait(op)
    };
    let is_idle = |op: Op| Tag::of(op) == Some(Tag::Backward) || is_arithmetic(op);
    let mut stores = vec![];
    for op in block.body_ops().into_iter().rev().filter(|&op| !is_idle(op)) {
        let arm = op.cast::<IfOp>().map_or(vec![], |branch| branch.then_block().body_ops());
        let busy: Vec<Op> = op.walk().into_iter().skip(1).filter(|&op| !is_idle(op) && !op.is_terminator()).collect();
        match busy[..] {
            [] if is_store(op) => stores.insert(0, op),
            [] if op.is("scf.if") => {}
            [store]
                if arm.contains(&store)
                    && is_store(store)
                    && !store.operands().iter().any(|v| v.is_defined_inside(op)) =>
            {
                stores.insert(0, *Builder::after(op).if_then(op.operand(0), |b| _ = b.insert(store)));
            }
            _ => break,
        }
    }
    stores
}

fn is_arithmetic(op: Op) -> bool {
    Tag::of(op).is_none() && op.region_count() == 0 && !op.is_terminator() && op.is_effect_free()
}

/// `forward` holds the forward sweep's ops in the block, and `late` those that come after the backward sweep.
pub(crate) fn sum_in_replay(replay: &Replay, linear: &HashSet<Value>, forward: &HashSet<Op>, late: &mut HashSet<Op>) {
    let (op, block) = (replay.op, replay.op.block());
    let slots: Vec<usize> = (0..op.result_count())
        .filter(|&slot| !linear.contains(&op.result(slot)) && op.result(slot).is_used())
        .collect();
    let Some(users) = waiting_users(slots.iter().map(|&slot| op.result(slot)).collect(), forward, late) else { return };
    if slots.is_empty() || !slots.iter().all(|slot| replay.sums.contains(slot)) {
        return;
    }
    let first_late = block.ops().into_iter().find(|op| late.contains(op)).unwrap_or(block.terminator());
    let b = Builder::before(first_late).at(op.location());
    for slot in slots {
        let (carried, back) = (op.carried()[slot], replay.back.parent().expect("the loop is there"));
        let own = replay.back.add_argument(carried.ty(), op.location());
        carried.replace_uses_if(own, |using| back.contains(using.user));
        replay.back.terminator().append_operands(&[replay.yielded[slot]]);
        let nothing = Builder::before(*op).float(carried.ty(), -0.0);
        let back = back.extend(&[nothing], &[carried.ty()]);
        let sum = b.addf(op.inits()[slot], back.result(back.result_count() - 1));
        op.set_operand(slot + 3, nothing);
        op.result(slot).replace_uses_if(sum, |using| Tag::of(using.user).is_none());
        late.extend(sum.defining_op());
    }
    for user in block.ops().into_iter().filter(|op| users.contains(op)) {
        late.insert(b.insert(user));
    }
}

/// The forward sweep's arithmetic on `values`, if nothing but late ops and the block's terminator depends on them.
fn waiting_users(mut values: Vec<Value>, forward: &HashSet<Op>, late: &HashSet<Op>) -> Option<HashSet<Op>> {
    let mut waiting = HashSet::default();
    while let Some(value) = values.pop() {
        for user in value.users() {
            let is_late = value.block().ancestor_of(user).is_some_and(|own| late.contains(&own));
            if is_late || Tag::of(user) == Some(Tag::Backward) || user == value.block().terminator() {
                continue;
            }
            (forward.contains(&user) && is_arithmetic(user)).then_some(())?;
            if waiting.insert(user) {
                values.extend(user.results());
            }
        }
    }
    Some(waiting)
}
