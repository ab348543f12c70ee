//! Which calls may unwind, and which landing pads matter.

use crate::jumps::{is_longjmp, is_setjmp};
use qopt_ir::HashSet;
use qopt_ir::llvm::{Block, Linkage, Module, Opcode, Value};

/// By the start of their names: calls that a landing pad may skip at no cost but memory.
const HARMLESS: &[&str] = &[
    "free",
    "_ZdlPv",
    "_ZdaPv",
    "llvm.lifetime",
    "llvm.assume",
    "llvm.experimental.noalias",
    "llvm.eh.",
    "__cxa_begin_catch",
    "__cxa_end_catch",
    "__cxa_rethrow",
    "__cxa_free_exception",
    "__clang_call_terminate",
    "_ZSt9terminatev",
    "_ZNSt7__cxx1112basic_stringIc",
    "__qopt_circuit_release",
    "qopt.stop",
    "qopt.require_library",
    "qopt.call_library",
];

/// The same, by part of their mangled names.
const HARMLESS_IN_RUST: [&str; 3] = ["__rust_dealloc", "panic_in_cleanup", "panic_cannot_unwind"];

/// By part of their names: external functions that later passes must recognise, and that do not throw.
const TRANSPARENT: [&str; 4] = ["__enzyme_", "cblas_", "__cxa_end_catch", "__qopt_"];

/// By part of their names: failures that a program does not recover from.
const OUT_OF_MEMORY: [&str; 7] =
    ["bad_alloc", "bad_array", "length_error", "capacity_overflow", "handle_error", "alloc_error", "panic_nounwind"];

/// The inquiries that the unwinding state answers.
const ANSWERED: [&str; 2] = ["_ZSt17current_exceptionv", "_ZSt19uncaught_exceptionsv"];

pub struct Plan<'a> {
    module: &'a Module,
    throwing: HashSet<Value>,
    jumping: HashSet<Value>,
    /// The functions that may throw on purpose, if the program goes on after that.
    giving_up: HashSet<Value>,
    /// The functions that ask about exceptions, themselves or through a callee, and so need the state too.
    inquiring: HashSet<Value>,
}

impl<'a> Plan<'a> {
    pub fn new(module: &'a Module, is_caught_outside: bool) -> Self {
        let (throwing, jumping, giving_up, inquiring) = Default::default();
        let mut plan = Self { module, throwing, jumping, giving_up, inquiring };
        let mut pending: Vec<Value> = module.definitions().into_iter().flat_map(Value::calls).collect();
        while let Some(call) = pending.pop() {
            let function = call.parent();
            // A function with a custom rule is called as it is.
            if function.linkage() != Linkage::Weak
                && (plan.may_throw(call) && plan.throwing.insert(function))
                    | (plan.may_jump(call) && plan.jumping.insert(function))
            {
                pending.extend(function.call_sites());
            }
        }
        let gives_up = |function: &Value| {
            let is_hopeless = OUT_OF_MEMORY.iter().any(|part| function.name().contains(part));
            let never_returns = function.has_attribute("noreturn") || function.name() == "__cxa_throw";
            is_caught_outside && never_returns && function.is_declaration() && !is_hopeless
        };
        let mut pending: Vec<Value> = module.functions().into_iter().filter(gives_up).collect();
        while let Some(function) = pending.pop() {
            if plan.giving_up.insert(function) {
                pending
                    .extend(function.call_sites().into_iter().filter(|&call| plan.may_throw(call)).map(Value::parent));
            }
        }
        let mut pending: Vec<Value> = ANSWERED.iter().filter_map(|name| module.function(name)).collect();
        while let Some(function) = pending.pop() {
            let callers = function.call_sites().into_iter().map(Value::parent);
            pending
                .extend(callers.filter(|&caller| caller.linkage() != Linkage::Weak && plan.inquiring.insert(caller)));
        }
        plan
    }

    /// Whether a call must be guarded where its caller is.
    pub fn needs_state(&self, call: Value) -> bool {
        self.may_throw(call) || self.may_jump(call) || self.inquiring.contains(&call.callee())
    }

    pub fn may_throw(&self, call: Value) -> bool {
        let callee = call.callee();
        let is_external = || {
            callee.is_declaration()
                && !callee.is_intrinsic()
                && !is_longjmp(call)
                && !TRANSPARENT.iter().any(|part| callee.name().contains(part))
        };
        callee.is_function() && !call.has_attribute("nounwind") && (self.throwing.contains(&callee) || is_external())
    }

    pub fn may_jump(&self, call: Value) -> bool {
        is_longjmp(call) || self.jumping.contains(&call.callee())
    }

    /// Whether `function` has a `setjmp`, or a landing pad that matters.
    pub fn receives(&self, function: Value) -> bool {
        let mut pads = HashSet::default();
        function.calls().into_iter().any(|call| {
            is_setjmp(call)
                || self.would_leak(call)
                || self.pad_of(call).is_some_and(|pad| pads.insert(pad) && self.matters(pad, false))
        })
    }

    /// Whether `call` has something to clean up after a failure that the program survives.
    fn would_leak(&self, call: Value) -> bool {
        let ends_program =
            |pad: Block| pad.instructions().into_iter().any(|call| call.is_call() && call.has_attribute("noreturn"));
        self.giving_up.contains(&call.callee()) && self.pad_of(call).is_some_and(|pad| !ends_program(pad))
    }

    fn pad_of(&self, call: Value) -> Option<Block> {
        call.invoke_successors().filter(|_| self.may_throw(call)).map(|(_, pad)| pad)
    }

    /// The guarded calls of a function that receives, when it is called unguarded itself.
    pub fn guarded_calls(&self, function: Value) -> Vec<Value> {
        let calls = function.calls();
        let has_setjmp = calls.iter().any(|&call| is_setjmp(call));
        let pads: HashSet<_> = calls.iter().filter_map(|&call| self.pad_of(call)).collect();
        let kept: HashSet<_> = pads.into_iter().filter(|&pad| self.matters(pad, true)).collect();
        calls
            .into_iter()
            .filter(|&call| {
                (has_setjmp && self.may_jump(call))
                    || self.inquiring.contains(&call.callee())
                    || self.would_leak(call)
                    || self.pad_of(call).is_some_and(|pad| kept.contains(&pad))
            })
            .collect()
    }

    /// The functions that need a guarded copy.
    pub fn guarded_functions(&self, receivers: &[Value]) -> Vec<Value> {
        let (mut functions, mut seen) = (Vec::new(), HashSet::default());
        let mut pending: Vec<_> = receivers.iter().flat_map(|&function| self.guarded_calls(function)).collect();
        while let Some(callee) = pending.pop().map(Value::callee) {
            if !callee.is_declaration() && seen.insert(callee) {
                functions.push(callee);
                pending.extend(callee.calls().into_iter().filter(|&call| self.needs_state(call)));
            }
        }
        functions
    }

    /// Whether the code from `pad` on may return, or does more than free memory.
    /// `with_handlers` says that some handler of the function is kept, whose end must then be seen.
    fn matters(&self, pad: Block, with_handlers: bool) -> bool {
        let (mut seen, mut pending, mut callees) = (HashSet::from_iter([pad]), vec![pad], HashSet::default());
        while let Some(block) = pending.pop() {
            let ends_handler = |instruction: Value| {
                with_handlers && instruction.is_call() && instruction.callee().name() == "__cxa_end_catch"
            };
            let matters = |instruction: Value| {
                instruction.is_a(Opcode::Return)
                    || ends_handler(instruction)
                    || self.has_effect(instruction, false, &mut callees)
            };
            if block.instructions().into_iter().any(matters) {
                return true;
            }
            pending.extend(block.successors().into_iter().filter(|&next| seen.insert(next)));
        }
        false
    }

    /// `in_callee` says that the instruction is in a destructor, whose stores to its own object do not count.
    fn has_effect(&self, instruction: Value, in_callee: bool, seen: &mut HashSet<Value>) -> bool {
        let base = |pointer| self.module.split_offset(pointer).0;
        match instruction.opcode() {
            Some(Opcode::Store) => {
                let (value, object) = (instruction.operand(0), base(instruction.operand(1)));
                let is_vtable = value.ty().is_pointer() && base(value).name().starts_with("_ZTV");
                !(is_vtable || object.is_a(Opcode::Alloca) || (in_callee && object.is_parameter()))
            }
            Some(Opcode::Call | Opcode::Invoke) => match instruction.callee() {
                callee if HARMLESS.iter().any(|prefix| callee.name().starts_with(prefix)) => false,
                callee if HARMLESS_IN_RUST.iter().any(|part| callee.name().contains(part)) => false,
                callee if callee.is_function() && callee.is_intrinsic() && callee.has_attribute("speculatable") => {
                    false
                }
                callee if !callee.is_function() || callee.is_declaration() => true,
                callee => {
                    seen.insert(callee)
                        && callee.instructions().into_iter().any(|inner| self.has_effect(inner, true, seen))
                }
            },
            opcode => opcode == Some(Opcode::Atomic),
        }
    }
}
