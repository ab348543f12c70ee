//! `lower-tape`: turns the tape ops and the linear ops into `arith`, `llvm` and calls of the runtime.
//!
//! Taking and giving back tape memory is done in line, on the first fields of the runtime's `Tape`. Stack memory
//! inside a derivative's loops is moved out of them, or given back after each iteration.

use qopt_ad::TAPE_ALIGNMENT;
use qopt_ad::attributes::{ALIAS, DERIVATIVE, PARALLEL, SCOPED};
use qopt_ir::{Block, Builder, FloatPredicate, Function, HashMap, IntPredicate, Op, Symbols, Type, Value};
use qopt_reversal::Local;

/// Arrays start on a cache line.
const LINE: i64 = 64;
const ROUND: i64 = 1 << 16;
/// The byte offsets of the runtime's fields.
const CURSOR: i64 = 0;
const LIMIT: i64 = 8;
const FLOOR: i64 = 16;

pub fn lower(module: Op) {
    let mut symbols = Symbols::new(module);
    qopt_reversal::outline_segments(module, &mut symbols);
    for function in module.find_all::<Function>() {
        let ops = function.walk();
        let switches = ops.iter().any(|op| op.is("ad.tape_switch"));
        let mut tapes = Tapes { symbols: &mut symbols, fetched: HashMap::default(), switches };
        for op in ops {
            match op.name() {
                "llvm.alloca" if function.has_attr(DERIVATIVE) => confine_stack_memory(op),
                "ad.scale" | "ad.divide" => op.replace_with(&[product(op)]),
                "ad.linearize" => op.replace_with(&[op.operand(0)]),
                "ad.accumulate" => accumulate(op),
                name if name.starts_with("ad.tape_") => op.replace_with(&tapes.lower(op)),
                _ => {}
            }
        }
    }
}

/// Masks the coefficient and not the product, so that the product can still be fused with a sum.
fn product(op: Op) -> Value {
    let (b, tangent, mut coefficient) = (Builder::before(op), op.operand(0), op.operand(1));
    let is_product = op.is("ad.scale");
    let is_safe = coefficient.constant_float().is_some_and(f64::is_normal)
        || tangent.constant_float().is_some_and(f64::is_normal);
    if !is_safe && !op.has_fast_math("nnan") {
        let is_zero = b.cmpf(FloatPredicate::Oeq, tangent, b.zero(tangent.ty()));
        coefficient = b.select(is_zero, b.float(tangent.ty(), if is_product { 0.0 } else { 1.0 }), coefficient);
    }
    let flags = op.attr("fastmath").unwrap_or_else(|| b.parse_attr("#arith.fastmath<nsz,contract>"));
    let name = if is_product { "arith.mulf" } else { "arith.divf" };
    b.op(name).operands(&[tangent, coefficient]).attr("fastmath", flags).value(tangent.ty())
}

fn accumulate(op: Op) {
    use qopt_ad::LinearBuilder;
    let (b, value, pointer) = (Builder::before(op), op.operand(0), op.operand(1));
    let load = b.op("llvm.load").operands(&[pointer]).results(&[value.ty()]).build();
    let store = b.store(b.add_tangents(load.result(0), value), pointer);
    let alignment = b.i64_attr(value.ty().element().alignment().unwrap_or(1).min(8));
    for access in [load, store] {
        access.set_attr("alignment", alignment);
        op.attrs().into_iter().for_each(|(name, value)| access.set_attr(name, value));
    }
    op.erase();
}

/// The bytes to take for an allocation. Arrays of a round size that lay end to end would compete for the same sets of
/// the caches.
fn staggered(b: &Builder, allocation: Op) -> Value {
    let (bytes, zero) = (allocation.operand(0), b.zero(b.i64()));
    if allocation.block() != frame(allocation) || bytes.constant_int().is_some_and(|bytes| bytes < ROUND) {
        return bytes;
    }
    let is_round = b.cmpi(IntPredicate::Eq, b.andi(bytes, b.int(b.i64(), ROUND - 1)), zero);
    b.addi(bytes, b.select(is_round, b.minui(bytes, b.int(b.i64(), 69 * LINE)), zero))
}

/// The outermost block around `op` that one thread runs once.
fn frame(op: Op) -> Block {
    let is_plain = |op: &Op| qopt_reversal::is_structured(*op) && !op.has_attr(PARALLEL);
    let block = op.ancestors().take_while(is_plain).last().unwrap_or(op).block();
    if block.parent().is_some_and(|op| op.cast::<Function>().is_some()) {
        block.region().entry().unwrap_or(block)
    } else {
        block
    }
}

fn confine_stack_memory(op: Op) {
    let (frame, count) = (frame(op), op.operand(0));
    if let Some(elements) = count.constant_int() {
        let b = Builder::at_start(frame);
        if op.block() != frame {
            op.set_operand(0, b.int(count.ty(), elements));
            b.insert(op);
        }
        return;
    }
    let (end, is_scoped) = (op.block().terminator(), op.has_attr(SCOPED) || Local::of(op).is_some());
    // Restoring the stack for an earlier array of the block gives this one back too.
    let restored = end.previous().filter(|last| last.is("llvm.intr.stackrestore"));
    let is_covered = restored
        .and_then(|last| last.operand(0).defining_op())
        .is_some_and(|save| save.block() == op.block() && save.is_before(op));
    if op.block() != frame && end.dialect() == "scf" && is_scoped && !is_covered {
        let saved = Builder::before(op).value("llvm.intr.stacksave", &[], op.context().ptr());
        Builder::before(end).op("llvm.intr.stackrestore").operands(&[saved]).build();
    }
}

struct Tapes<'a> {
    symbols: &'a mut Symbols,
    /// The thread's tape, as each frame fetched it.
    fetched: HashMap<Block, Value>,
    /// Whether the function changes the thread's tape.
    switches: bool,
}

impl Tapes<'_> {
    fn call(&mut self, b: &Builder, name: &str, arguments: &[Value], result: Option<Type>) -> Vec<Value> {
        b.call_runtime(self.symbols, name, arguments, result).results()
    }

    fn current(&mut self, op: Op) -> Value {
        if let Some(&tape) = self.fetched.get(&frame(op)).filter(|_| !self.switches) {
            return tape;
        }
        let b = if self.switches { Builder::before(op) } else { Builder::at_start(frame(op)) };
        let tape = self.call(&b, "qopt_tape_current", &[], Some(b.ptr()))[0];
        self.fetched.insert(frame(op), tape);
        tape
    }

    fn lower(&mut self, op: Op) -> Vec<Value> {
        let b = &Builder::before(op);
        if matches!(op.name(), "ad.tape_create" | "ad.tape_switch") {
            return self.call(b, &op.name().replace("ad.", "qopt_"), &op.operands(), Some(b.ptr()));
        }
        let tape = self.current(op);
        let own = |op: Op| {
            op.set_attr(ALIAS, b.i32_array_attr(&[i32::MIN]));
            op
        };
        let field = |offset| {
            own(b.op("llvm.load").operands(&[b.bytes_after(tape, offset)]).results(&[b.ptr()]).build()).result(0)
        };
        let integer = |pointer| b.pointer_bits(pointer);
        let move_cursor = |b: &Builder, to| _ = own(b.store(to, b.bytes_after(tape, CURSOR)));
        match op.name() {
            "ad.tape_mark" => vec![field(CURSOR)],
            "ad.tape_alloc" => {
                let (bytes, cursor) = (staggered(b, op), field(CURSOR));
                let alignment =
                    if bytes.constant_int().is_some_and(|bytes| bytes < LINE) { TAPE_ALIGNMENT } else { LINE };
                let start = b.element_at(
                    cursor,
                    b.i8(),
                    b.andi(b.subi(b.zero(b.i64()), integer(cursor)), b.int(b.i64(), alignment - 1)),
                );
                let fits = b.cmpi(IntPredicate::Ule, bytes, b.subi(integer(field(LIMIT)), integer(start)));
                let take = |b: &Builder| {
                    move_cursor(b, b.element_at(start, b.i8(), bytes));
                    vec![start]
                };
                b.if_else(fits, &[b.ptr()], take, |b| self.call(b, "qopt_tape_grow", &[tape, bytes], Some(b.ptr())))
                    .results()
            }
            "ad.tape_release" => {
                let (mark, floor) = (op.operand(0), integer(field(FLOOR)));
                let is_near =
                    b.cmpi(IntPredicate::Ule, b.subi(integer(mark), floor), b.subi(integer(field(CURSOR)), floor));
                let rewind = |b: &Builder| {
                    move_cursor(b, mark);
                    vec![]
                };
                b.if_else(is_near, &[], rewind, |b| self.call(b, "qopt_tape_release", &[tape, mark], None)).results()
            }
            _ => self.call(b, "qopt_tape_defer", &[tape, op.operand(0), op.operand(1)], None),
        }
    }
}
