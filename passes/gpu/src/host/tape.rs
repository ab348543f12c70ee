//! Puts in device memory each part of the tape whose address may reach a kernel.

use qopt_ad::TapeBuilder;
use qopt_ad::attributes::ALIAS;
use qopt_ir::{Attr, Builder, Call, Function, HashSet, Op, Symbols, Use, Value};
use qopt_reversal::structured_targets;
use qopt_simt::Launch;

pub const ALLOCATE: &str = "qopt_cuda_tape_allocate";

pub fn place(module: Op, symbols: &mut Symbols) {
    let is_on_host = |op: &Op| op.is("ad.tape_alloc") && op.enclosing::<Launch>().is_none();
    let flow = Flow::new(module, symbols);
    let reaches_kernel = |op: &Op| {
        let mut users = flow.from(vec![op.result(0)]).into_iter().flat_map(Value::users);
        users.any(|user| user.enclosing::<Launch>().is_some())
    };
    for op in module.walk().into_iter().filter(is_on_host).filter(reaches_kernel).collect::<Vec<_>>() {
        let b = &Builder::before(op);
        let piece = b.call_runtime(symbols, ALLOCATE, &op.operands(), Some(b.ptr())).result(0);
        release_with_tape(b, piece, symbols);
        op.replace_with(&[piece]);
    }
}

/// Makes a piece of the device's tape last as long as one that the host's tape gave here would.
pub fn release_with_tape(b: &Builder, piece: Value, symbols: &mut Symbols) {
    b.tape_defer(b.address_of(symbols.declare("qopt_cuda_tape_release", &[b.ptr()], None).symbol()), piece);
}

/// Where an address may go on the host: through values, calls and memory.
pub struct Flow<'a> {
    symbols: &'a Symbols,
    loads: Vec<Op>,
    calls: Vec<Call>,
}

fn may_hold_address(value: &Value) -> bool {
    value.ty().is_pointer() || value.ty().struct_fields().is_some()
}

impl<'a> Flow<'a> {
    pub fn new(module: Op, symbols: &'a Symbols) -> Self {
        let is_load = |op: &Op| op.is("llvm.load") && op.has_attr(ALIAS) && may_hold_address(&op.result(0));
        Self { symbols, loads: module.walk().into_iter().filter(is_load).collect(), calls: module.find_all() }
    }

    pub fn from(&self, mut pending: Vec<Value>) -> HashSet<Value> {
        let mut reached: HashSet<Value> = pending.iter().copied().collect();
        while let Some(value) = pending.pop() {
            let next = value.uses().into_iter().flat_map(|using| self.targets(using)).filter(may_hold_address);
            pending.extend(next.filter(|&next| reached.insert(next)));
        }
        reached
    }

    fn targets(&self, using @ Use { user, index }: Use) -> Vec<Value> {
        let ids = |op: Op| op.attr(ALIAS).and_then(Attr::as_ints);
        if let Some(call) = user.cast::<Call>() {
            let entry = self.symbols.callee(call).and_then(Function::entry);
            return entry.and_then(|entry| entry.arguments().get(index).copied()).into_iter().collect();
        }
        match user.name() {
            "llvm.store" if index == 0 => {
                let may_read =
                    |load: &&Op| ids(user).zip(ids(**load)).is_none_or(|(a, b)| a.iter().any(|id| b.contains(id)));
                self.loads.iter().filter(may_read).map(|load| load.result(0)).collect()
            }
            "func.return" | "llvm.return" => {
                let name = user.enclosing::<Function>().map(Function::symbol);
                self.calls.iter().filter(|call| call.callee() == name).map(|call| call.result(index)).collect()
            }
            // What is borrowed is copied for the launch.
            "llvm.load" | "simt.borrow" => vec![],
            _ => structured_targets(using).unwrap_or_else(|| user.results()),
        }
    }
}
