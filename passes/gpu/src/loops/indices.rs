//! Lets analyses see through the two sums that nearly every kernel has.
//!
//! `blockIdx.x * blockDim.x + threadIdx.x` and `i += blockDim.x * gridDim.x` are unsigned, so they may wrap, and
//! nothing could be proved about subscripts or trip counts. A test before the launch stops the program if one would,
//! and then the first is marked as exact, and the loop of the second becomes a counted one.

use crate::emit::Build;
use qopt_analysis::{Analysis, Comparison, Formula, is_machine_integer};
use qopt_ir::{Builder, IntPredicate, Op, Symbols, Value, ValueMap, WhileOp};
use qopt_simt::Launch;

pub fn rule_out_overflow(launch: Launch, symbols: &mut Symbols) {
    let b = &Builder::before(*launch);
    let mut require = |is_safe: Value, op: Op| {
        let line = op.location().position().map_or(0, |(_, line, _)| line);
        b.if_then(b.not(is_safe), |b| {
            _ = b.call_runtime(symbols, "qopt_cuda_stop_overflow", &[b.word(line.into())], None)
        });
    };
    // Along y and z the grid is too small for that.
    let (blocks, threads) = (launch.sizes()[0], launch.threads().sizes()[0]);
    let sums = global_indices(launch);
    if let Some(&first) = sums.iter().find(|op| !op.has_overflow_flag("nsw")) {
        let count = b.muli(b.cast_unsigned(blocks, b.i64()), b.cast_unsigned(threads, b.i64()));
        require(b.cmpi(IntPredicate::Ule, count, b.long(1 << 31)), first);
    }
    sums.into_iter().for_each(|op| op.set_attr("overflowFlags", b.parse_attr("#arith.overflow<nsw, nuw>")));

    for stride in launch.find_all::<WhileOp>().into_iter().rev().filter_map(|op| Stride::of(op, launch)) {
        let (ty, step) = (stride.bound.ty(), stride.step);
        let (at_most, most) = match stride.is_signed {
            true => (IntPredicate::Sle, i64::MAX >> (64 - ty.width().unwrap_or(64))),
            false => (IntPredicate::Ule, -1),
        };
        let fits = b.cmpi(at_most, stride.bound, b.subi(b.int(ty, most), b.subi(step, b.int(ty, 1))));
        require(b.andi(b.cmpi(IntPredicate::Sgt, step, b.zero(ty)), fits), *stride.op);
        stride.make_counted(b.maxsi(step, b.int(ty, 1)));
    }
}

/// The products and sums that give a thread's place in the grid, or its block's start.
fn global_indices(launch: Launch) -> Vec<Op> {
    let (threads, mut found) = (launch.threads(), vec![]);
    for ((block, thread), size) in launch.coordinates().into_iter().zip(threads.coordinates()).zip(threads.sizes()) {
        for start in block.users().filter(|&op| is_block_start(op, block, size)) {
            found.push(start);
            found
                .extend(start.result(0).users().filter(|sum| sum.is("arith.addi") && sum.operands().contains(&thread)));
        }
    }
    found
}

/// Whether an op multiplies a block's coordinate by the block's size.
pub fn is_block_start(op: Op, block: Value, size: Value) -> bool {
    let is_size = |factor: Value| factor == size || size.constant().is_some() && factor.constant() == size.constant();
    let times = |bits: i64| 1i64.checked_shl(bits as u32);
    match (op.name(), &op.operands()[..]) {
        ("arith.muli", &[a, b]) => a == block && is_size(b) || b == block && is_size(a),
        ("arith.shli", &[a, bits]) => {
            a == block && bits.constant_int().and_then(times).is_some_and(|n| Some(n) == size.constant_int())
        }
        _ => false,
    }
}

/// `if (i < bound) do { …; i += step } while (i < bound)`, where the step is made of the launch's sizes.
struct Stride {
    op: WhileOp,
    counter: Value,
    step: Value,
    bound: Value,
    is_signed: bool,
    /// What each carried value is in the next iteration.
    next: Vec<Value>,
}

impl Stride {
    fn of(op: WhileOp, launch: Launch) -> Option<Self> {
        let test =
            Comparison::of(op.condition(), true).filter(|test| test.is_strict() && is_machine_integer(test.left))?;
        let (sum, bound) = (test.left.defined_by("arith.addi")?, test.right);
        let side = (0..2).find(|&side| is_made_of_sizes(sum.operand(side), launch))?;
        let (step, counter) = (sum.operand(side), sum.operand(1 - side));
        let handed_back =
            |value: Value| if value.block() == op.after() { op.forwarded()[value.position()] } else { value };
        op.after().body_ops().is_empty().then_some(())?;
        let next: Vec<Value> = op.yielded().into_iter().map(handed_back).collect();
        let is_counter = op.before().arguments().contains(&counter) && next[counter.position()] == test.left;
        let is_fixed = [bound, step].iter().all(|value| !value.is_defined_inside(*launch));
        let is_entered_in_range = || {
            let mut analysis = Analysis::new();
            let [first, end] = [op.operand(counter.position()), bound].map(|value| analysis.read(value, test.sign()));
            analysis.proves(*op, &Formula::less(first, end))
        };
        let is_signed = test.predicate == IntPredicate::Slt;
        (is_counter && is_fixed && is_entered_in_range()).then_some(Self { op, counter, step, bound, is_signed, next })
    }

    /// The new loop also carries the old one's results.
    fn make_counted(&self, step: Value) {
        let (op, b) = (self.op, Builder::before(*self.op));
        let inits: Vec<Value> =
            op.operands().into_iter().chain(op.result_types().into_iter().map(|ty| b.poison(ty))).collect();
        let counted =
            b.for_loop([op.operand(self.counter.position()), self.bound, step], &inits, |b, counter, carried| {
                let mut copies = ValueMap::new();
                let mut arguments = carried[..op.operand_count()].to_vec();
                arguments[self.counter.position()] = counter;
                let forwarded = b.clone_body(op.before(), &arguments, &mut copies).split_off(1);
                [copies.apply_all(&self.next), forwarded].concat()
            });
        if !self.is_signed {
            counted.set_attr("unsignedCmp", b.unit_attr());
        }
        op.replace_with(&counted.results()[op.operand_count()..]);
    }
}

fn is_made_of_sizes(value: Value, launch: Launch) -> bool {
    let is_size = [launch.sizes(), launch.threads().sizes()].concat().contains(&value);
    let is_product = |op: Op| {
        matches!(op.name(), "arith.muli" | "arith.shli" | "arith.extui" | "arith.extsi")
            && op.operands().into_iter().all(|factor| is_made_of_sizes(factor, launch))
    };
    is_size || value.constant_int().is_some_and(|step| step > 0) || value.defining_op().is_some_and(is_product)
}
