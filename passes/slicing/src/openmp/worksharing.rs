//! Gives a member of a team its share of each loop: one block of iterations, whatever the schedule.

use super::{BARRIER, Runtime, WORKSHARING, calls_in, replace_call};
use qopt_ir::llvm::{Builder, Opcode, Type, Value};

#[derive(Clone, Copy)]
pub(super) enum Member {
    Alone,
    Among { number: Value, size: Value },
}

/// The variables in which the runtime answers. The bounds are inclusive, and a loop always counts from zero.
struct Share {
    is_last: Value,
    lower: Value,
    upper: Value,
    chunk: Value,
}

impl Runtime<'_> {
    pub(super) fn share_work(self, function: Value, member: Member) {
        for init in calls_in(function, &WORKSHARING[..1]) {
            self.share_static(init.into_plain_call(), member);
        }
        let nexts = calls_in(function, &["__kmpc_dispatch_next_"]);
        for (init, next) in calls_in(function, &WORKSHARING[1..2]).into_iter().zip(nexts) {
            self.share_dynamic(init.into_plain_call(), next.into_plain_call(), member);
        }
        let int = Type::int(32);
        for call in calls_in(function, &WORKSHARING[2..]) {
            let (b, chosen) = (Builder::before(call), call.arguments().get(2).copied().unwrap_or(int.zero()));
            let number = if let Member::Among { number, .. } = member { number } else { int.zero() };
            let is_chosen = b.equal(number, if matches!(member, Member::Alone) { number } else { chosen });
            replace_call(call, b.select(is_chosen, int.constant(1), int.zero()));
        }
        if let Member::Alone = member {
            calls_in(function, &[BARRIER]).into_iter().for_each(|call| call.into_plain_call().erase());
        }
    }

    /// `init(place, thread, schedule, &is_last, &lower, &upper, &stride, step, chunk)`
    fn share_static(self, init: Value, member: Member) {
        let given = init.arguments();
        let share = Share { is_last: given[3], lower: given[4], upper: given[5], chunk: given[8] };
        // The loop over chunks ends by adding the stride. It leaves instead.
        let step = given[6].users().into_iter().find(|user| user.is_a(Opcode::Load));
        if let (Some(step), Some(start)) = (step, counter_start(share.lower)) {
            let exit = start.block().successors()[1];
            step.block().terminator().erase();
            Builder::at_end(step.block()).jump(exit);
        }
        self.narrow(&Builder::before(init), &share, member);
        init.erase();
    }

    /// `init(place, thread, schedule, lower, upper, step, chunk)` comes before a loop over
    /// `next(place, thread, &is_last, &lower, &upper, &stride)`, which says whether there is another chunk.
    fn share_dynamic(self, init: Value, next: Value, member: Member) {
        let (int, given, wanted) = (Type::int(32), init.arguments(), next.arguments());
        let is_pending = Builder::before(init.parent().blocks()[0].instructions()[0]).alloca(int);
        Builder::before(init).store(int.constant(1), is_pending);
        let b = Builder::before(next);
        next.replace_uses(b.load(int, is_pending));
        b.store(int.zero(), is_pending);
        b.store(given[3], wanted[3]);
        b.store(given[4], wanted[4]);
        self.narrow(&b, &Share { is_last: wanted[2], lower: wanted[3], upper: wanted[4], chunk: given[6] }, member);
        init.erase();
        next.erase();
    }

    fn narrow(self, b: &Builder, share: &Share, member: Member) {
        match member {
            Member::Alone => {
                b.store(Type::int(32).constant(1), share.is_last);
                self.mark_loop(share);
            }
            Member::Among { number, size } => {
                let helper = self.helper(if share.chunk.ty() == Type::int(32) { "narrow_32" } else { "narrow_64" });
                b.call(helper, &[number, size, share.is_last, share.lower, share.upper]);
            }
        }
    }

    fn mark_loop(self, share: &Share) -> Option<()> {
        let start = counter_start(share.lower)?;
        let mut stores = start.operand(1).users().into_iter().filter(|user| user.is_a(Opcode::Store));
        let increment = stores.find(|&store| store != start)?;
        let has_chunks = Type::int(1).constant((share.chunk != share.chunk.ty().constant(1)).into());
        let token = Builder::before(start).call(self.helper("begin_loop"), &[has_chunks]);
        Builder::before(increment).call(self.helper("end_iteration"), &[token]);
        Some(())
    }
}

/// The store that sets a loop's counter to its lower bound.
fn counter_start(lower: Value) -> Option<Value> {
    let loads = lower.users().into_iter().filter(|user| user.is_a(Opcode::Load));
    loads.flat_map(Value::users).find(|user| user.is_a(Opcode::Store))
}
