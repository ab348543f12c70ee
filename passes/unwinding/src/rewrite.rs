//! Rewrites one function that receives or passes on what unwinds.

use crate::jumps::{self, is_longjmp};
use crate::plan::Plan;
use crate::support::Support;
use crate::{drop_promises, is_throw};
use qopt_ir::llvm::{Block, Builder, Opcode, Result, Target, Type, Value};
use qopt_ir::{HashMap, HashSet};

pub struct Frame<'a> {
    pub support: &'a Support<'a>,
    pub plan: &'a Plan<'a>,
    /// The guarded copy of each function.
    pub copies: &'a HashMap<Value, Value>,
    pub target: &'a Target,
    pub function: Value,
    /// Whether the function is such a copy. If not, it owns the state, and what it does not receive leaves for real.
    pub is_guarded: bool,
}

impl Frame<'_> {
    pub fn rewrite(self) -> Result<()> {
        let (function, support) = (self.function, self.support);
        let guarded = if self.is_guarded {
            function.calls().into_iter().filter(|&call| self.plan.needs_state(call)).collect()
        } else {
            self.plan.guarded_calls(function)
        };
        let guarded: HashSet<_> = guarded.into_iter().collect();
        function.calls().into_iter().filter(|call| !guarded.contains(call)).for_each(|call| _ = call.into_plain_call());

        let state = self.state();
        let landings = jumps::prepare(function, state, support, self.target)?;
        let original = function.instructions();
        let on_throw = self.exit(function.append_block(), state, support.for_language("escape"));
        let on_jump = function.append_block();
        let b = Builder::at_end(on_jump);
        jumps::receive(&b, &landings, state, support);
        self.exit(b.block(), state, support.get("qopt.jump.escape"));

        for instruction in original {
            match instruction.opcode() {
                _ if guarded.contains(&instruction) => self.guard(instruction, state, on_throw, on_jump),
                Some(Opcode::Call) => self.replace_runtime_call(instruction, state),
                Some(Opcode::LandingPad) => self.replace_pad(instruction, state),
                Some(Opcode::Resume) => {
                    let b = Builder::before(instruction);
                    b.call(support.get("qopt.unwind.resume"), &[state, b.extract(instruction.operand(0), 0)]);
                    b.jump(on_throw);
                    instruction.erase();
                }
                _ => {}
            }
        }
        function.remove_unreachable_blocks();
        function.set_personality(None);
        Ok(())
    }

    fn state(&self) -> Value {
        if self.is_guarded {
            return self.function.parameters().pop().expect("a guarded copy takes the state");
        }
        let b = Builder::before(self.function.blocks()[0].instructions()[0]);
        let state = b.alloca(self.support.state_type());
        b.call(self.support.get("qopt.unwind.start"), &[state]);
        state
    }

    /// Ends `block` by passing the status to the caller, or else with `escape`.
    fn exit(&self, block: Block, state: Value, escape: Value) -> Block {
        let b = Builder::at_end(block);
        if self.is_guarded {
            b.ret_zero();
        } else {
            b.call(escape, &[state]);
            b.unreachable();
        }
        block
    }

    fn guard(&self, call: Value, state: Value, on_throw: Block, on_jump: Block) {
        let (origin, support) = (call.block(), self.support);
        let (may_throw, may_jump) = (self.plan.may_throw(call), self.plan.may_jump(call));
        let (normal, pad) = call.invoke_successors().unwrap_or_else(|| {
            let rest = call.next().expect("a call ends no block").split_block_before();
            origin.terminator().erase();
            (rest, on_throw)
        });
        let b = Builder::at_end(origin);
        b.locate_at(call);
        let result = self.call_guarded(&b, call, state);
        if !call.ty().is_void() {
            call.replace_uses(result);
        }
        call.erase();
        for (is_possible, test, handler) in
            [(may_throw, "qopt.unwind.is_thrown", pad), (may_jump, "qopt.unwind.is_jump", on_jump)]
        {
            if is_possible {
                let next = self.function.append_block();
                b.branch(b.call(support.get(test), &[state]), handler, next);
                b.move_to_end(next);
            }
        }
        if !may_throw && pad != on_throw {
            pad.retarget_phis(origin, &[]);
        }
        normal.retarget_phis(origin, &[b.block()]);
        b.jump(normal);
    }

    fn call_guarded(&self, b: &Builder, call: Value, state: Value) -> Value {
        let (support, callee, mut arguments) = (self.support, call.callee(), call.arguments());
        let with_state = |helper| b.call(helper, &[&[state], &call.arguments()[..]].concat());
        if is_longjmp(call) {
            return with_state(support.get("qopt.jump.start"));
        } else if is_throw(call) {
            return with_state(support.get("qopt.cpp.throw"));
        } else if callee.name() == "__cxa_rethrow" {
            return with_state(support.get("qopt.cpp.rethrow"));
        } else if callee.name().starts_with("_ZSt17rethrow_exception") {
            return with_state(support.get("qopt.cpp.throw_held"));
        }
        let Some(&copy) = self.copies.get(&callee) else {
            let result = b.call(support.catching(call), &arguments);
            b.call(support.for_language("poll"), &[state]);
            return result;
        };
        let fixed = callee.parameters().len();
        arguments.insert(fixed.min(arguments.len()), state);
        let guarded = b.call(copy, &arguments);
        if arguments.len() == fixed + 1 {
            guarded.copy_call_properties(call);
            drop_promises(guarded, fixed);
        }
        guarded
    }

    fn replace_runtime_call(&self, call: Value, state: Value) {
        let (b, support, arguments) = (Builder::before(call), self.support, call.arguments());
        let replacement = match &*call.callee().name() {
            "__cxa_begin_catch" => b.call(support.get("qopt.cpp.begin_catch"), &[state, arguments[0]]),
            "__cxa_end_catch" => b.call(support.get("qopt.cpp.end_catch"), &[state]),
            "__cxa_get_exception_ptr" => b.call(support.get("qopt.cpp.caught_object"), &arguments),
            "_ZSt17current_exceptionv" => b.call(support.get("qopt.cpp.current"), &[state, arguments[0]]),
            "_ZSt19uncaught_exceptionsv" => b.call(support.get("qopt.cpp.uncaught"), &[state]),
            "__clang_call_terminate" => b.call(support.get("qopt.cpp.terminate"), &[]),
            name if name.starts_with("llvm.eh.typeid.for") => support.selector(arguments[0]),
            _ => return,
        };
        if !call.ty().is_void() {
            call.replace_uses(replacement);
        }
        call.erase();
    }

    /// Builds the pad's value: the exception, and the selector of the first clause that matches it.
    fn replace_pad(&self, pad: Value, state: Value) {
        let (b, support, int) = (Builder::before(pad), self.support, Type::int(32));
        let exception = b.call(support.get("qopt.unwind.land"), &[state]);
        let selector = pad.clauses().into_iter().fold(int.zero(), |earlier, clause| {
            if clause.is_symbol() && support.is_cpp {
                let catches_pointer = Type::int(1).constant(clause.name().starts_with("_ZTIP").into());
                b.call(
                    support.get("qopt.cpp.select"),
                    &[exception, clause, catches_pointer, support.selector(clause), earlier],
                )
            } else {
                let own = if clause.ty().is_pointer() { support.selector(clause) } else { int.constant(-1) };
                b.select(b.equal(earlier, int.zero()), own, earlier)
            }
        });
        pad.replace_uses(b.insert(b.insert(pad.ty().zero(), 0, exception), 1, selector));
        pad.erase();
    }
}
