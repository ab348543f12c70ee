//! Inner loops that lanes enter or leave at different times. They run while any lane does, and the others keep their values.

use super::widen::{Mask, Widener};
use crate::emit::{Build, mark_finished};
use qopt_ir::{Builder, ForOp, IntPredicate, Type, Value, WhileOp};

fn blend(b: &Builder, running: Value, new: &[Value], old: &[Value]) -> Vec<Value> {
    new.iter().zip(old).map(|(&new, &old)| b.select(running, new, old)).collect()
}

impl Widener<'_> {
    /// Only one of the bounds varies.
    pub fn uneven_counted_loop(&mut self, b: &Builder, op: ForOp, mask: Mask) -> Vec<Value> {
        use IntPredicate::{Sge, Slt, Uge, Ult};
        let mut bounds = [op.lower(), op.upper(), op.step()].map(|bound| self.copies.apply(bound));
        let place = usize::from(self.plan.shapes.varies(op.upper()));
        let (extreme, has_turn) = match (place, op.is_unsigned()) {
            (0, false) => ("arith.minsi", Sge),
            (0, true) => ("arith.minui", Uge),
            (_, false) => ("arith.maxsi", Slt),
            (_, true) => ("arith.maxui", Ult),
        };
        let own =
            mask.map_or(bounds[place], |mask| b.select(mask, bounds[place], b.splat(bounds[1 - place], self.lanes)));
        bounds[place] = b.reduce_lanes(extreme, own);
        let copy = b.for_loop(bounds, &self.shaped_as(b, &op.inits(), &op.carried()), |b, counter, carried| {
            let running = b.cmpi(has_turn, b.splat(counter, self.lanes), own);
            self.copies.insert(op.counter(), counter);
            self.copies.insert_all(&op.carried(), carried);
            blend(b, running, &self.block(b, op.body(), Some(running), &op.carried()), carried)
        });
        op.attrs().into_iter().for_each(|(name, value)| copy.set_attr(name, value));
        mark_finished(*copy);
        copy.results()
    }

    /// The new loop also carries the results so far, and which lanes are running.
    pub fn uneven_open_loop(&mut self, b: &Builder, op: WhileOp, mask: Mask) -> Vec<Value> {
        let (arguments, count) = (op.before().arguments(), op.result_count());
        let all = mask.unwrap_or_else(|| b.int(self.wide(b.i1()), 1));
        let state: Vec<Value> = self.types(&op.results()).into_iter().map(|ty| b.poison(ty)).chain([all]).collect();
        let inits = [self.shaped_as(b, &op.operands(), &arguments), state.clone()].concat();
        let copy = b.empty_while(&inits, &Type::of_all(&state));

        let (before, given) = (Builder::at_end(copy.before()), copy.before().arguments());
        let (so_far, running) = (&given[arguments.len()..][..count], given[given.len() - 1]);
        self.copies.insert_all(&arguments, &given);
        let results = blend(&before, running, &self.block(&before, op.before(), Some(running), &op.results()), so_far);
        let running = before.select(running, self.copies.apply(op.condition()), before.zero(running.ty()));
        before.scf_condition(before.any(running), &[results, vec![running]].concat());

        let (after, state) = (Builder::at_end(copy.after()), copy.after().arguments());
        self.copies.insert_all(&op.after().arguments(), &state);
        after.scf_yield(&[self.block(&after, op.after(), Some(state[count]), &arguments), state].concat());
        copy.results()[..count].to_vec()
    }
}
