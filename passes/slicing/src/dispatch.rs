//! Turns an indirect call into a choice between direct ones.
//!
//! ```text
//! r = p(x)   =>   if p == &f { r = f(x) } else if p == &g { r = g(x) } else { stop with a message }
//! ```
//!
//! The candidates are the functions of the call's type whose address the program takes. A call through a constant
//! table can only reach that table's, and a virtual call only those in the same slot of a vtable. A virtual call
//! without floats may also go to the C++ library, as `what()` does, and is then inactive. So is
//! the drop of a Rust trait object whose code is in `std`, such as a panic's message.

use crate::addresses::{self, SUFFIX};
use crate::families::Family;
use crate::messages::may_be_float;
use crate::reach::stays_in_host;
use qopt_ir::HashSet;
use qopt_ir::llvm::{AttributePlace, Block, Builder, Module, Opcode, Result, Type, Value};
use qopt_markers::names::{CANDIDATE, INACTIVE};
use std::collections::BTreeMap;

/// Library functions that call a function which they are given, and never hand it back.
const CONSUMERS: [&str; 6] = ["__cxa_atexit", "__cxa_thread_atexit", "__cxa_throw", "__kmpc_", "atexit", "qsort"];

/// What runs when a call reaches none of its candidates.
pub const DISPATCH_FAILURES: [&str; 2] = ["qopt.stop", "qopt.require_library"];

struct Candidate {
    signature: Type,
    is_inactive: bool,
    /// Its offsets in vtables, if it is found nowhere else.
    slots: Option<Vec<i64>>,
}

/// The host's functions that an indirect call may reach.
pub struct Targets(BTreeMap<String, Candidate>);

impl Targets {
    pub fn of(host: &Module) -> Self {
        let candidate = |function: Value| {
            let mut slots = Some(Vec::new());
            for user in function.users() {
                let is_consumed = user.is_call() && CONSUMERS.iter().any(|name| user.callee().name().starts_with(name));
                let is_taken = |(index, operand)| operand == function && addresses::is_address(user, index);
                match holder(user).map(Value::name) {
                    _ if is_consumed || !user.operands().into_iter().enumerate().any(is_taken) => {}
                    Some(name) if name.starts_with("llvm.") => {}
                    Some(name) if name.starts_with("_ZTV") || name.starts_with("_ZTC") => {
                        slots.iter_mut().for_each(|slots| slots.extend(vtable_slots(user, function)))
                    }
                    _ => slots = None,
                }
            }
            (slots != Some(Vec::new())).then(|| {
                (
                    function.name(),
                    Candidate { signature: function.content_type(), is_inactive: stays_in_host(function), slots },
                )
            })
        };
        Self(host.functions().into_iter().filter_map(candidate).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.keys().cloned()
    }

    /// The candidate's copy, or else its declaration, which LLVM may have dropped as unused.
    fn find(&self, slice: &Module, name: &str) -> Value {
        let function = slice.declare_function(name, self.0[name].signature);
        if self.0[name].is_inactive {
            function.add_attribute(INACTIVE);
        }
        function
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The functions that `instruction` may call, if it is an indirect call.
    pub fn of_call(&self, module: &Module, instruction: Value) -> Vec<&str> {
        if !is_indirect(instruction) {
            return Vec::new();
        }
        let mut listed = HashSet::default();
        let is_listed = list_sources(instruction.callee(), &mut HashSet::default(), &mut listed);
        let slot = virtual_slot(module, instruction.callee());
        let fits = |name: &str, candidate: &Candidate| {
            let in_slot = candidate.slots.as_ref().zip(slot).is_none_or(|(slots, slot)| slots.contains(&slot));
            candidate.signature == instruction.call_signature()
                && if is_listed { listed.contains(name) } else { in_slot }
        };
        self.0.iter().filter(|(name, candidate)| fits(name, candidate)).map(|(name, _)| name.as_str()).collect()
    }
}

fn is_indirect(instruction: Value) -> bool {
    instruction.is_call() && !instruction.callee().is_symbol() && !instruction.callee().is_inline_assembly()
}

/// The variable whose initial value holds `constant`.
fn holder(constant: Value) -> Option<Value> {
    match constant.is_constant() {
        true if constant.is_symbol() => Some(constant),
        true => {
            constant.users().into_iter().filter_map(holder).max_by_key(|variable| !variable.name().starts_with("_ZT"))
        }
        false => None,
    }
}

/// Objects point to the first function of a vtable.
fn vtable_slots(table: Value, function: Value) -> Vec<i64> {
    let entries = table.operands().into_iter().skip_while(|entry| !entry.is_function());
    entries.zip((0..).step_by(8)).filter(|&(entry, _)| entry == function).map(|(_, slot)| slot).collect()
}

/// The offset in `object->table[offset]`.
fn virtual_slot(module: &Module, callee: Value) -> Option<i64> {
    let (table, offset) = callee.is_a(Opcode::Load).then(|| module.split_offset(callee.operand(0)))?;
    table.is_a(Opcode::Load).then_some(offset)
}

/// Whether `call` is of the first entry of a trait object's vtable, in a Rust program.
fn is_rust_drop(module: &Module, call: Value) -> bool {
    let is_first_entry = call.callee().is_a(Opcode::Load) && module.split_offset(call.callee().operand(0)).1 == 0;
    let signature = Type::function(Type::void(), &[Type::ptr()], false);
    is_first_entry && call.call_signature() == signature && module.function("rust_eh_personality").is_some()
}

/// Collects the functions that `pointer` may be or be read from constant tables. False if it may be anything else.
fn list_sources(pointer: Value, seen: &mut HashSet<Value>, names: &mut HashSet<String>) -> bool {
    let mut all = |parts: &[Value], names: &mut HashSet<String>| {
        parts.iter().all(|&part| !seen.insert(part) || list_sources(part, seen, names))
    };
    match pointer.opcode() {
        Some(Opcode::Phi) => all(&pointer.operands(), names),
        Some(Opcode::Select) => all(&pointer.operands()[1..], names),
        Some(Opcode::Load | Opcode::GetElementPtr) => all(&[pointer.operand(0)], names),
        None if pointer.is_function() => {
            names.insert(pointer.name().trim_end_matches(SUFFIX).to_owned());
            true
        }
        None if pointer.is_symbol() => {
            pointer.is_read_only() && pointer.initializer().is_some_and(|contents| all(&[contents], names))
        }
        None if pointer.is_constant() => all(&pointer.operands(), names),
        _ => false,
    }
}

/// Says whether there was any indirect call.
pub fn lower(slice: &Module, native: &Module, targets: &Targets) -> Result<bool> {
    let calls: Vec<_> =
        slice.definitions().into_iter().flat_map(Value::calls).filter(|&call| is_indirect(call)).collect();
    let is_quantum = !Family::Circuit.calls(slice).is_empty();
    for &call in &calls {
        let candidates: Vec<_> =
            targets.of_call(slice, call).into_iter().map(|name| targets.find(slice, name)).collect();
        // A candidate that measures is no reason to refuse an adjoint, so it must stay a call that can be told apart.
        for candidate in candidates.iter().filter(|_| is_quantum && candidates.len() > 1) {
            candidate.remove_attributes(AttributePlace::Function, &["alwaysinline"]);
            [CANDIDATE, "noinline"].into_iter().for_each(|name| candidate.add_attribute(name));
        }
        dispatch(slice, native, call, &candidates);
    }
    Ok(!calls.is_empty())
}

fn dispatch(slice: &Module, native: &Module, call: Value, candidates: &[Value]) {
    let (function, origin, pointer, arguments) = (call.parent(), call.block(), call.callee(), call.arguments());
    let unwinding = call.invoke_successors();
    let rest = || call.next().expect("a call ends no block").split_block_before();
    let next = unwinding.map_or_else(rest, |(normal, _)| normal);
    let join = function.append_block();
    let b = Builder::at_end(join);
    b.locate_at(call);
    let result = (!call.ty().is_void()).then(|| b.phi(call.ty()));
    b.jump(next);
    next.retarget_phis(origin, &[join]);

    let mut throwers: Vec<Block> = Vec::new();
    let mut finish = |b: &Builder, callee: Value| {
        let direct = b.call_like(call, callee, &arguments, unwinding.map(|(_, pad)| (join, pad)));
        result.inspect(|phi| phi.add_incoming(direct, b.block()));
        if unwinding.is_some() { throwers.push(b.block()) } else { b.jump(join) }
    };
    let first = function.append_block();
    b.move_to_end(first);
    for &candidate in candidates {
        let (chosen, otherwise) = (function.append_block(), function.append_block());
        b.branch(b.equal(pointer, addresses::address_of(slice, candidate)), chosen, otherwise);
        b.move_to_end(chosen);
        finish(&b, candidate);
        b.move_to_end(otherwise);
    }
    let place = call.source_line().map_or_else(|| function.name(), |line| line.to_string());
    let message =
        format!("{place}: error: this call reaches a function that qopt did not see when it compiled the program\n\0");
    let message = slice.add_string("qopt.message", message.as_bytes());
    let has_floats = arguments.iter().chain([&call]).any(|value| may_be_float(value.ty()));
    let is_drop = is_rust_drop(slice, call);
    if is_drop || (virtual_slot(slice, pointer).is_some() && !has_floats && !call.call_signature().is_variadic()) {
        if !is_drop {
            b.call(helper(slice, native, "qopt.require_library"), &[pointer, message]);
        }
        let caller = library_caller(slice, native, call);
        let direct = b.call(caller, &[&arguments[..], &[pointer]].concat());
        result.inspect(|phi| phi.add_incoming(direct, b.block()));
        b.jump(join);
    } else {
        b.call(helper(slice, native, "qopt.stop"), &[message]);
        b.unreachable();
    }

    unwinding.inspect(|(_, pad)| pad.retarget_phis(origin, &throwers));
    result.inspect(|&phi| call.replace_uses(phi));
    drop(b);
    if unwinding.is_none() {
        origin.terminator().erase();
    }
    call.erase();
    Builder::at_end(origin).jump(first);
}

/// Declares in the slice one of the functions of `native.ll`.
fn helper(slice: &Module, native: &Module, name: &str) -> Value {
    let definition = native.function(name).expect("native.ll defines it");
    let declaration = slice.declare_function(name, definition.content_type());
    let attributes = ["noreturn", "nounwind", "cold"].into_iter().filter(|name| definition.has_attribute(name));
    attributes.chain([INACTIVE]).for_each(|name| declaration.add_attribute(name));
    declaration
}

/// A function that makes `call`, with the callee as one more argument.
fn library_caller(slice: &Module, native: &Module, call: Value) -> Value {
    let parameters = [call.call_signature().parameters(), vec![Type::ptr()]].concat();
    let caller = native.add_function("qopt.call_library", Type::function(call.ty(), &parameters, false));
    let (b, mut arguments) = (Builder::at_end(caller.append_block()), caller.parameters());
    let callee = arguments.pop().expect("the callee comes last");
    b.ret(b.call_like(call, callee, &arguments, None));
    caller.add_attribute("nounwind");
    helper(slice, native, &caller.name())
}
