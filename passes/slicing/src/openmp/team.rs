//! Runs the members of a team one after the other. If they meet at barriers, each is a coroutine that pauses there.

use super::worksharing::Member;
use super::{BARRIER, IDENTITY, Runtime, calls_in, unsupported};
use qopt_ir::HashSet;
use qopt_ir::llvm::{Builder, Linkage, Opcode, Result, Type, Value};

impl Runtime<'_> {
    /// Makes `team(size, shared…)`.
    pub(super) fn team_of(self, member: Value) -> Result<Value> {
        if let Some(&call) = calls_in(member, &["__kmpc_copyprivate"]).first() {
            return Err(unsupported(call));
        }
        let parameters = member.parameters();
        self.answer(member, Member::Among { number: parameters[0], size: parameters[1] });
        for (name, marker) in [("__kmpc_reduce", "begin_exclusive"), ("__kmpc_end_reduce", "end_exclusive")] {
            calls_in(member, &[name])
                .into_iter()
                .for_each(|call| _ = Builder::before(call).call(self.helper(marker), &[]));
        }
        self.target.run_function_passes(member, "sroa")?;
        let idle: Vec<_> =
            calls_in(member, &[BARRIER]).into_iter().filter(|&call| is_followed_by_nothing(call)).collect();
        idle.into_iter().for_each(|call| call.into_plain_call().erase());

        let hidden = reached_from(member).into_iter().flat_map(|function| calls_in(function, &IDENTITY));
        if let Some(call) = hidden.into_iter().next() {
            return Err(
                call.error("cannot differentiate a recursive function that asks for its thread; pass the number in")
            );
        }
        if calls_in(member, &[BARRIER]).is_empty() {
            return Ok(self.instantiate("team", member, 1).0);
        }
        let (first_stretch, later_stretch) = self.split_at_barriers(member)?;
        let (team, _) = self.instantiate("team_with_barriers", first_stretch, 1);
        let placeholder = calls_in(team, &["qopt.omp.resume"])[0];
        Builder::before(placeholder).call(later_stretch, &placeholder.arguments()).use_convention_of(later_stretch);
        placeholder.erase();
        Ok(team)
    }

    /// Copies a template, whose `own` parameters are then followed by the shared ones of `member`. Returns the copy
    /// and its call of `member`, which takes the place of `qopt.omp.run`.
    fn instantiate(self, template: &str, member: Value, own: usize) -> (Value, Value) {
        let body = self.helper(template).clone_function();
        let (signature, shared) = (body.content_type(), &member.content_type().parameters()[2..]);
        let parameters = [&signature.parameters()[..], shared].concat();
        let copy = self.slice.add_function(
            &format!("qopt.omp.{template}.instance"),
            Type::function(signature.result(), &parameters, false),
        );
        body.move_body(copy);
        body.erase();
        copy.set_linkage(Linkage::Internal);
        copy.inherit_processor(member);
        let placeholder = calls_in(copy, &["qopt.omp.run"])[0];
        let arguments = [&placeholder.arguments()[..], &copy.parameters()[own..]].concat();
        let call = Builder::before(placeholder).call(member, &arguments);
        if call.ty().is_pointer() {
            placeholder.replace_uses(call);
        }
        placeholder.erase();
        (copy, call)
    }

    /// Returns a function that runs a member up to its first barrier and gives its frame, and one that takes the frame
    /// to the next barrier.
    fn split_at_barriers(self, member: Value) -> Result<(Value, Value)> {
        let (coroutine, call) = self.instantiate("coroutine", member, 2);
        coroutine.add_attribute("presplitcoroutine");
        let last = calls_in(coroutine, &["llvm.coro.suspend"])[0];
        let pause = last.block().successors()[0];
        call.inline();
        for barrier in calls_in(coroutine, &[BARRIER]).into_iter().map(Value::into_plain_call) {
            let (before, rest) = (barrier.block(), barrier.split_block_before());
            barrier.erase();
            before.terminator().erase();
            let b = Builder::at_end(before);
            let outcome = b.call(last.callee(), &[last.operand(0), Type::int(1).zero()]);
            b.branch(b.equal(outcome, outcome.ty().zero()), rest, pause);
        }
        member.erase();
        // LLVM splits only what can be reached.
        coroutine.set_linkage(Linkage::External);
        self.target.run_passes(self.slice, crate::simplify::COROUTINES)?;
        coroutine.set_linkage(Linkage::Internal);
        let [resume, destroy, cleanup] = ["resume", "destroy", "cleanup"].map(|part| {
            let function = self.slice.function(&format!("{}.{part}", coroutine.name()));
            // The frame begins with this address until the coroutine ends. Nothing is called through it.
            function.inspect(|function| function.replace_uses(Type::int(64).constant(1).as_pointer()))
        });
        [destroy, cleanup].into_iter().flatten().for_each(Value::erase);
        Ok((coroutine, resume.expect("a coroutine with a barrier can be resumed")))
    }
}

/// The functions that `function` calls directly or not, and itself.
fn reached_from(function: Value) -> HashSet<Value> {
    let (mut reached, mut pending) = (HashSet::default(), vec![function]);
    while let Some(caller) = pending.pop() {
        if caller.is_function() && reached.insert(caller) {
            pending.extend(caller.calls().into_iter().map(Value::callee));
        }
    }
    reached
}

/// Whether all that a member does after `barrier` is to give back its own memory.
fn is_followed_by_nothing(barrier: Value) -> bool {
    let mut later: Vec<_> = std::iter::successors(barrier.next(), |instruction| instruction.next()).collect();
    let (mut seen, mut pending) = (HashSet::default(), barrier.block().successors());
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            later.extend(block.instructions());
            pending.extend(block.successors());
        }
    }
    later.into_iter().all(|instruction| match instruction.opcode() {
        Some(Opcode::Call | Opcode::Invoke) => {
            let name = instruction.callee().name();
            let frees_own =
                || ["free", "_Zd"].iter().any(|start| name.starts_with(start)) && instruction.operand(0).is_call();
            name.starts_with("llvm.lifetime") || name == BARRIER || frees_own()
        }
        opcode => !matches!(opcode, Some(Opcode::Store | Opcode::Atomic)),
    })
}
