//! Sends the host's accesses that may be to device memory through the runtime, and waits where the host must.
//!
//! ```text
//! for i { a[i] += 1 }   =>   if is_on_device(a) { for i { *reach(&a[i]) += 1 } } else { for i { a[i] += 1 } }
//! ```

use super::tape::{ALLOCATE, Flow};
use super::{LAUNCHED, PREFIXES, enlisted, is_any_on_device, is_hosts};
use crate::emit::{Build, addressed_symbol};
use qopt_ad::attributes::{ALIAS, PARALLEL};
use qopt_ir::{Attr, Builder, Call, Function, HashSet, IntPredicate, Op, Symbols, Value, ValueMap};
use qopt_reversal::base_pointer;

/// Follows the lowering of launches, whose kernels have their own copies of functions by then.
pub fn route(module: Op) {
    let functions: HashSet<Function> = enlisted(module).into_iter().collect();
    module.remove_attr(PREFIXES);
    if functions.is_empty() {
        return;
    }
    let (symbols, calls) = (Symbols::new(module), module.find_all::<Call>());
    let pieces = calls.iter().filter(|call| call.callee() == Some(ALLOCATE)).map(|call| call.result(0));
    let device_tape = Flow::new(module, &symbols).from(pieces.collect());
    let mut router = Router { symbols, functions, device_tape };
    for call in calls {
        match call.callee() {
            Some(LAUNCHED) => call.erase(),
            Some("qopt_shadow_by_address") => router.find_shadow(call),
            Some("qopt_shadow_clear") => {
                router.call(&Builder::before(*call), "qopt_cuda_clear_shadows", &call.arguments())
            }
            _ => {}
        }
    }
    let entered = router.entered_from_outside(module);
    for function in module.find_all::<Function>() {
        if router.functions.contains(&function) {
            router.route_within(*function);
            let exits = function.walk().into_iter().filter(|op| op.name().ends_with(".return"));
            exits.filter(|_| entered.contains(function.symbol())).for_each(|exit| router.wait_before(exit));
        }
    }
}

struct Router {
    symbols: Symbols,
    functions: HashSet<Function>,
    device_tape: HashSet<Value>,
}

/// An access to one value: which operand is its address, the value, and whether it writes.
fn single_access(op: Op) -> Option<(usize, Value, bool)> {
    match op.name() {
        "llvm.load" => Some((0, op.result(0), false)),
        "llvm.store" | "ad.accumulate" => Some((1, op.operand(0), true)),
        "llvm.atomicrmw" | "llvm.cmpxchg" => Some((0, op.operand(1), true)),
        _ => None,
    }
}

impl Router {
    fn call(&mut self, b: &Builder, name: &str, arguments: &[Value]) {
        b.call_runtime(&mut self.symbols, name, arguments, None);
    }

    fn wait_before(&mut self, op: Op) {
        self.call(&Builder::before(op), "qopt_cuda_wait", &[]);
    }

    /// The names that other code calls, or has the address of.
    fn entered_from_outside(&self, module: Op) -> HashSet<&'static str> {
        let is_outside = |call: &Call| call.enclosing().is_none_or(|caller| !self.functions.contains(&caller));
        let called = module.find_all::<Call>().into_iter().filter(is_outside).filter_map(Call::callee);
        called.chain(module.walk().into_iter().filter_map(addressed_symbol)).collect()
    }

    fn find_shadow(&mut self, call: Call) {
        let b = &Builder::before(*call);
        let own = b.call_runtime(&mut self.symbols, "qopt_cuda_shadow", &call.arguments(), Some(b.ptr())).result(0);
        let ask_host = |b: &Builder| b.clone_with(*call, &call.operands()).results();
        let is_hosts = b.compare_pointers(IntPredicate::Eq, own, b.null());
        call.replace_with(&b.if_else(is_hosts, &[b.ptr()], ask_host, |_| vec![own]).results());
    }

    /// The addresses that an op uses, but for those that are surely the host's.
    fn doubtful_pointers(&self, op: Op) -> Vec<Value> {
        let is_tape = op.attr(ALIAS).and_then(Attr::as_ints).is_some_and(|ids| ids.first().is_some_and(|&id| id < 0));
        let mut pointers = match (single_access(op), op.name()) {
            (Some((index, ..)), _) if is_tape && !self.device_tape.contains(&op.operand(index)) => vec![],
            (Some((index, ..)), _) => vec![op.operand(index)],
            (_, "llvm.intr.memset") => vec![op.operand(0)],
            (_, "llvm.intr.memcpy" | "llvm.intr.memmove") => op.operands()[..2].to_vec(),
            _ => vec![],
        };
        pointers.retain(|&pointer| !is_hosts(pointer));
        pointers
    }

    /// Whether a call may use pinned or managed memory without asking the runtime.
    fn needs_wait(&self, op: Op) -> bool {
        op.cast::<Call>().is_some_and(|call| match self.symbols.callee(call) {
            Some(callee) if self.functions.contains(&callee) || callee.symbol().starts_with("qopt_cuda_") => false,
            Some(callee) if callee.entry().is_none() => call.arguments().iter().any(|value| value.ty().is_pointer()),
            _ => true,
        })
    }

    fn route_within(&mut self, scope: Op) {
        for op in scope.blocks().into_iter().flat_map(|block| block.ops()) {
            if op.region_count() == 0 {
                self.route_access(op);
            } else if self.keep_for_host(op).is_none() {
                self.route_within(op);
            }
        }
    }

    /// Gives a loop that starts nothing on the GPU a twin, which runs as it is if its arrays are all the host's.
    fn keep_for_host(&mut self, op: Op) -> Option<()> {
        let ops = matches!(op.name(), "scf.for" | "scf.while").then(|| op.walk())?;
        let may_use_gpu = |call: Call| {
            self.symbols
                .callee(call)
                .is_none_or(|callee| callee.entry().is_some() || callee.symbol().starts_with("qopt_cuda_"))
        };
        let mut bases: Vec<Value> = ops.iter().flat_map(|&op| self.doubtful_pointers(op)).map(base_pointer).collect();
        let mut seen = HashSet::default();
        bases.retain(|&base| seen.insert(base));
        let can_be_tested = |base: &Value| !base.is_defined_inside(op) && !self.device_tape.contains(base);
        let is_plain = !ops.iter().any(|&op| op.cast().is_some_and(may_use_gpu) || self.needs_wait(op));
        (is_plain && !bases.is_empty() && bases.iter().all(can_be_tested)).then_some(())?;

        let b = &Builder::before(op);
        let twin = |b: &Builder| b.clone_op(op, &mut ValueMap::new()).results();
        let branch = b.if_else(is_any_on_device(b, &bases, &mut self.symbols), &op.result_types(), |_| vec![], twin);
        crate::wrap::move_into(op, branch);
        ops.into_iter().for_each(|op| self.route_access(op));
        Some(())
    }

    fn route_access(&mut self, op: Op) {
        if self.needs_wait(op) {
            return self.wait_before(op);
        }
        if self.doubtful_pointers(op).is_empty() {
            return;
        }
        let b = &Builder::before(op);
        if let Some((index, value, is_write)) = single_access(op) {
            // Each thread has its own copies of device memory.
            op.ancestors().for_each(|around| around.remove_attr(PARALLEL));
            let bytes = b.long(value.ty().size().expect("what is in memory has a size"));
            let arguments = [op.operand(index), bytes, b.word(is_write.into())];
            op.set_operand(
                index,
                b.call_runtime(&mut self.symbols, "qopt_cuda_reach", &arguments, Some(b.ptr())).result(0),
            );
            return [ALIAS, "alias_scopes", "noalias_scopes", "invariant"]
                .into_iter()
                .for_each(|name| op.remove_attr(name));
        }
        let (to, bytes) = (op.operand(0), b.cast_unsigned(op.operand(2), b.i64()));
        match op.is("llvm.intr.memset") {
            true => self.call(b, "qopt_cuda_set", &[to, b.cast_unsigned(op.operand(1), b.i32()), bytes]),
            false => self.call(b, "qopt_cuda_move", &[to, op.operand(1), bytes]),
        }
        op.erase();
    }
}
