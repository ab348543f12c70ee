//! The body of a loop over blocks, as code that all threads of a block run.

use super::nest::Nest;
use super::{USUAL_THREADS, launch_unless_empty};
use crate::atomics::{self, FixedSum};
use crate::emit::{Build, SHARED_ALIGNMENT, write_together};
use crate::loops::{Level, SLOT_BYTES};
use crate::recognize::size_of;
use qopt_ad::TapeBuilder;
use qopt_ir::{Attr, Block, Builder, EffectKind, IntPredicate, Op, Result, Value};
use qopt_simt::{DYNAMIC, Launch, WARP_SIZE};

/// What a kernel may have without asking.
const STATIC_SHARED_BYTES: i64 = 48 << 10;

pub fn wrap_blocks(blocks: &Nest) -> Result<Launch> {
    let root = blocks.outermost();
    let nests = Nest::over_threads(root);
    let b = &Builder::before(*root);
    let is_fixed = |nest: &Nest| nest.bounds().iter().all(|bound| !bound.is_defined_inside(*root));
    let is_regular =
        nests.first().is_some_and(|first| is_fixed(first) && nests.iter().all(|nest| nest.bounds() == first.bounds()));
    let threads = match nests.first() {
        None => b.word(1),
        Some(first) if is_regular => {
            let count = b.product(&first.trips_at(b));
            b.cast_unsigned(b.andi(b.addi(count, b.long(WARP_SIZE - 1)), b.long(-WARP_SIZE)), b.i32())
        }
        Some(_) => b.word(USUAL_THREADS),
    };
    let (count, one) = (blocks.count(b), b.word(1));
    let grid = std::array::from_fn(|axis| blocks.trips.get(axis).map_or(one, |&trips| b.cast_unsigned(trips, b.i32())));
    root.require(blocks.trips.len() <= grid.len(), "has more loops over blocks than a grid has axes")?;
    let launch = launch_unless_empty(b, count, |b| Launch::build(b, grid, [threads, one, one]));
    blocks.run_at(&Builder::before_terminator(launch.threads().body()), &launch.coordinates());
    let mut block = Together { launch, nests, is_regular, static_bytes: 0, blocks: count };
    block.convert(launch.threads().body())?;
    drop_idle_barriers(launch);
    Ok(launch)
}

/// A barrier orders nothing if threads touch only their own memory between it and the next, or the kernel's end.
fn drop_idle_barriers(launch: Launch) {
    let is_own = |op: Op| match op.name() {
        "llvm.load" | "llvm.intr.memset" => is_private(op.operand(0), launch),
        "llvm.store" | "ad.accumulate" => is_private(op.operand(1), launch),
        name => op.is_effect_free() || matches!(name, "llvm.alloca" | "scf.if" | "scf.for"),
    };
    for barrier in launch.walk().into_iter().filter(|op| op.is("simt.barrier")) {
        let mut later = std::iter::successors(barrier.next(), |op| op.next());
        let next = later.find(|op| op.is_terminator() || !op.walk().into_iter().all(is_own));
        if next.is_some_and(|op| op.is("simt.barrier") || op.is("simt.yield")) {
            barrier.erase();
        }
    }
}

struct Together {
    launch: Launch,
    nests: Vec<Nest>,
    /// Whether each thread has the same one iteration in every nest.
    is_regular: bool,
    static_bytes: i64,
    blocks: Value,
}

impl Together {
    fn thread(&self) -> Value {
        self.launch.threads().coordinates()[0]
    }

    fn convert(&mut self, block: Block) -> Result<()> {
        for op in block.body_ops() {
            let holds_nest = self.nests.iter().any(|nest| op.contains(*nest.outermost()));
            let only_reads = op.effects().is_some_and(|all| all.iter().all(|effect| effect.kind == EffectKind::Read));
            if let Some(index) = self.nests.iter().position(|nest| *nest.outermost() == op) {
                let nest = self.nests.remove(index);
                self.share_out(&nest);
            } else if holds_nest {
                op.blocks().into_iter().try_for_each(|inner| self.convert(inner))?;
            } else if op.is("llvm.alloca") {
                self.allocate(op)?;
            } else if op.is("llvm.intr.memset") && op.operand(0).defined_by("llvm.alloca").is_some() {
                // Only a thread's own memory is still on the stack here.
            } else if op.is("llvm.intr.memset") || is_copy_between_arrays(op) {
                self.do_together(op);
            } else if !only_reads && !matches!(op.name(), "ad.tape_mark" | "ad.tape_release") {
                self.leave_to_first(op)?;
            }
        }
        Ok(())
    }

    fn share_out(&self, nest: &Nest) {
        let (b, thread) = (&Builder::before(*nest.outermost()), self.thread());
        // What all threads have just read may be overwritten here.
        if follows_read(b) {
            b.barrier();
        }
        let count = b.cast_unsigned(nest.count(b), b.i32());
        summing_in_warps(atomics::fixed_sums(nest.outermost()), b, self.launch, |b| match self.is_regular {
            true => _ = b.if_then(b.cmpi(IntPredicate::Ult, thread, count), |b| nest.run_iteration(b, thread)),
            false => {
                b.for_loop([thread, count, self.launch.threads().sizes()[0]], &[], |b, rank, _| {
                    nest.run_iteration(b, rank);
                    vec![]
                });
            }
        });
        b.barrier();
        nest.outermost().erase();
    }

    fn allocate(&mut self, op: Op) -> Result<()> {
        if self.is_regular && keep_in_thread(op).is_some() {
            return Ok(());
        }
        let (host, count) = (&Builder::before(*self.launch), op.operand(0));
        let element = size_of(op.attr("elem_type")).ok_or_else(|| op.error("the size of this memory is not known"))?;
        let memory = match count.constant_int() {
            Some(count) => self.memory(&Builder::before(op), count * element),
            None if count.is_defined_inside(*self.launch) => {
                let b = Builder::before(op);
                let memory = b.tape_alloc(b.muli(b.cast_unsigned(count, b.i64()), b.long(element)));
                op.replace_with(&[memory]);
                return self.leave_to_first(memory.defining_op().expect("it was built"));
            }
            None => {
                let known = self.launch.shared_memory().into_iter().find(|op| op.has_attr(DYNAMIC));
                let dynamic = known.unwrap_or_else(|| self.launch.add_shared(host.long(0)));
                let (start, bytes) =
                    (dynamic.operand(0), host.muli(host.cast_unsigned(count, host.i64()), host.long(element)));
                let padded = host.andi(host.addi(bytes, host.long(SHARED_ALIGNMENT - 1)), host.long(-SHARED_ALIGNMENT));
                dynamic.set_attr(DYNAMIC, host.unit_attr());
                dynamic.set_operand(0, host.addi(start, padded));
                Builder::before(op).element_at(dynamic.result(0), host.i8(), start)
            }
        };
        op.replace_with(&[memory]);
        Ok(())
    }

    /// Shared memory while it lasts, and then the block's part of an array on the tape.
    fn memory(&mut self, b: &Builder, bytes: i64) -> Value {
        let (host, bytes) = (Builder::before(*self.launch), (bytes + SHARED_ALIGNMENT - 1) & -SHARED_ALIGNMENT);
        if self.static_bytes + bytes <= STATIC_SHARED_BYTES {
            self.static_bytes += bytes;
            return self.launch.add_shared(host.long(bytes)).result(0);
        }
        let (mark, whole) = (host.tape_mark(), host.tape_alloc(host.muli(self.blocks, host.long(bytes))));
        if !self.launch.walk().iter().any(|op| op.is("ad.tape_alloc")) {
            Builder::after(*self.launch).tape_release(mark);
        }
        let [block, grid] =
            [self.launch.coordinates(), self.launch.sizes()].map(|all| all.map(|x| b.cast_unsigned(x, b.i64())));
        b.element_at(whole, b.i8().array(bytes as u32), b.rank(block, grid))
    }

    fn do_together(&self, op: Op) {
        let b = Builder::before(op);
        b.barrier();
        write_together(&b, self.launch, op.operand(0), op.operand(1), op.operand(2));
        b.barrier();
        op.erase();
    }

    /// Thread 0 runs the op, and hands its results to the others.
    fn leave_to_first(&mut self, op: Op) -> Result<()> {
        let b = &Builder::after(op).at(op.location());
        let mut cells = vec![];
        for result in op.results() {
            let bytes = result.ty().size().ok_or_else(|| op.error("this value cannot be handed to other threads"))?;
            cells.push(self.memory(b, bytes));
        }
        b.barrier();
        let first = b.if_then(b.cmpi(IntPredicate::Eq, self.thread(), b.word(0)), |b| _ = b.insert(op));
        b.barrier();
        for (result, cell) in op.results().into_iter().zip(cells) {
            result.replace_uses(b.load(result.ty(), cell));
            Builder::before_terminator(first.then_block()).store(result, cell);
        }
        Ok(())
    }
}

/// A copy of shared memory to the tape, which cannot overlap it.
fn is_copy_between_arrays(op: Op) -> bool {
    let is_shared = |index| qopt_reversal::base_pointer(op.operand(index)).defined_by("simt.shared").is_some();
    op.is("llvm.intr.memmove") && is_shared(0) != is_shared(1)
}

/// Whether a pointer leads into a thread's own memory.
pub fn is_private(pointer: Value, launch: Launch) -> bool {
    atomics::allocation_of(pointer)
        .is_some_and(|memory| memory.defined_by("llvm.alloca").is_some() && memory.is_defined_inside(*launch))
}

/// Whether a load may have run since the last barrier.
fn follows_read(b: &Builder) -> bool {
    let around = b.anchor().and_then(|op| op.ancestors().find(|op| op.is("simt.threads")));
    let is_between_nests = |op: &Op| {
        op.ancestors().all(|around| Level::of(around) != Some(Level::Threads) && !around.has_attr(SHARED_OUT))
    };
    around.is_some_and(|threads| {
        threads.walk().iter().any(|op| !op.is_effect_free() && op.name().contains("load") && is_between_nests(op))
    })
}

/// Unit attribute on what has become of a nest.
const SHARED_OUT: &str = "simt.shared_out";

/// An array with a slot for each thread needs only the thread's own.
fn keep_in_thread(allocation: Op) -> Option<()> {
    let (bytes, array) = (allocation.attr(SLOT_BYTES).and_then(Attr::as_int)?, allocation.result(0));
    let is_slot =
        |op: Op| op.is("llvm.getelementptr") && op.ancestors().any(|op| Level::of(op) == Some(Level::Threads));
    let users: Vec<Op> = array.users().collect();
    users.iter().all(|&op| is_slot(op) && op.operand_count() == 2 || op.is("llvm.intr.memset")).then_some(())?;
    let b = Builder::before(allocation);
    allocation.set_attr("elem_type", Attr::of_type(b.i8().array(bytes as u32)));
    for op in users {
        if is_slot(op) { op.replace_with(&[array]) } else { op.set_operand(2, b.int(op.operand(2).ty(), bytes)) }
    }
    Some(())
}

/// Has `run` emit a nest's iterations. What all of them add to one address is summed in each warp first.
pub fn summing_in_warps(mut sums: Vec<FixedSum>, b: &Builder, launch: Launch, run: impl FnOnce(&Builder)) {
    let thread = launch.threads().coordinates()[0];
    sums.retain(|sum| !is_private(sum.pointer, launch));
    let variables: Vec<Value> = sums.iter().map(|&sum| atomics::redirect_to_variable(b, sum)).collect();
    run(b);
    b.anchor().and_then(Op::previous).inspect(|op| op.set_attr(SHARED_OUT, b.unit_attr()));
    for (sum, variable) in sums.into_iter().zip(variables) {
        let (b, lane) = (&b.at(sum.op.location()), b.andi(thread, b.word(WARP_SIZE - 1)));
        let total = (0..WARP_SIZE.ilog2()).fold(b.load(sum.op.operand(0).ty(), variable), |total, bit| {
            b.addf(total, b.value("simt.shuffle", &[b.word(-1), total, b.xori(lane, b.word(1 << bit))], total.ty()))
        });
        b.if_then(b.cmpi(IntPredicate::Eq, lane, b.word(0)), |b| atomics::add_atomically(b, total, sum.pointer));
    }
}
