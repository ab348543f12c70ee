//! Writes the operations of a warp, and the barrier that counts, as traffic in shared variables between barriers.
//!
//! That form runs on a CPU, and has a derivative. A lane that takes no part in a shuffle reads as zero.

use crate::emit::{ADD, Build, OR};
use qopt_ir::{Attr, Builder, Op, Symbols, Type, Value};
use qopt_simt::{Coordinate, MOST_THREADS, WARP_SIZE};

/// Begins the names of the variables through which shuffles go. They are zero between shuffles.
pub const EXCHANGE: &str = "qopt.shared.exchange";
const TALLY: &str = "qopt.shared.tally";

pub fn expand(scope: Op, symbols: &mut Symbols) {
    for op in scope.walk() {
        let b = &|| Builder::before(op);
        let result = match op.name() {
            "simt.shuffle" => shuffle(&b(), op.operand(0), op.operand(1), op.operand(2), symbols),
            "simt.ballot" => ballot(&b(), op.operand(0), op.operand(1), symbols),
            "simt.active_lanes" => ballot(&b(), b().word(-1), b().boolean(true), symbols),
            "simt.count" => {
                let b = &b();
                let (total, wait) = (variable(b, TALLY, b.i32(), MOST_THREADS / WARP_SIZE, symbols), || b.barrier());
                tally(b, total, ADD, b.cast_unsigned(op.operand(0), b.i32()), &wait)
            }
            _ => continue,
        };
        op.replace_with(&[result]);
    }
}

fn variable(b: &Builder, name: &str, element: Type, length: i64, symbols: &mut Symbols) -> Value {
    if symbols.get(name).is_none() {
        let attributes = [
            ("global_type", Attr::of_type(element.array(length as u32))),
            ("linkage", b.parse_attr("#llvm.linkage<external>")),
            ("sym_visibility", b.string_attr("private")),
        ];
        let declaration = symbols.builder().op("llvm.mlir.global").attrs(&attributes).regions(1).build();
        symbols.insert(declaration, name);
    }
    b.address_of(name)
}

fn own_rank(b: &Builder) -> Value {
    let along = |kind: fn(usize) -> Coordinate| [0, 1, 2].map(|axis| kind(axis).build(b));
    b.rank(along(Coordinate::thread), along(Coordinate::block_size))
}

fn warp_barrier(b: &Builder, mask: Value) {
    b.op("simt.warp_barrier").operands(&[mask]).build();
}

fn shuffle(b: &Builder, mask: Value, value: Value, lane: Value, symbols: &mut Symbols) -> Value {
    let (ty, rank) = (value.ty(), own_rank(b));
    let slots = variable(b, &format!("{EXCHANGE}.{ty}"), ty, MOST_THREADS, symbols);
    let source = b.exactly("arith.addi", b.andi(rank, b.word(-WARP_SIZE)), b.andi(lane, b.word(WARP_SIZE - 1)));
    b.store(value, b.element_at(slots, ty, rank));
    warp_barrier(b, mask);
    let received = b.load(ty, b.element_at(slots, ty, source));
    warp_barrier(b, mask);
    b.store(b.zero(ty), b.element_at(slots, ty, rank));
    received
}

fn ballot(b: &Builder, mask: Value, condition: Value, symbols: &mut Symbols) -> Value {
    let [lane, warp] = b.unrank(own_rank(b), &[b.word(WARP_SIZE); 2])[..] else { unreachable!("there are two sizes") };
    let votes = b.element_at(variable(b, TALLY, b.i32(), MOST_THREADS / WARP_SIZE, symbols), b.i32(), warp);
    let own = b.shli(b.cast_unsigned(condition, b.i32()), lane);
    b.andi(tally(b, votes, OR, own, &|| warp_barrier(b, mask)), mask)
}

fn tally(b: &Builder, total: Value, operation: i64, own: Value, wait: &dyn Fn()) -> Value {
    wait();
    b.store(b.word(0), total);
    wait();
    b.atomic(operation, total, own);
    wait();
    b.load(b.i32(), total)
}
