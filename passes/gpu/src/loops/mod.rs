//! `gpu-to-loops`: a launch becomes loops over its blocks, around loops over a block's threads.
//!
//! ```text
//! threads t { A(t); barrier; B(t) }   =>   for t { A(t) }; for t { B(t) }
//! ```
//!
//! Run in order, the loops give one of the results that the launch allows. They are marked with `qopt.mapping`, which
//! says that their iterations are still independent. Shared memory becomes stack memory of the block.

mod indices;
mod lockstep;
mod strides;

pub use indices::{is_block_start, rule_out_overflow};
pub use lockstep::{SLOT_BYTES, waits};

use crate::atomics::{self, Ownership};
use crate::emit::{Build, aligned};
use crate::{bind, warps};
use qopt_ad::attributes::MAPPING;
use qopt_ir::{Attr, Builder, ForOp, Op, Result, Symbols, Value, erase_dead_ops};
use qopt_reversal::base_pointer;
use qopt_simt::{Launch, ZEROED};

/// The values of [`MAPPING`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Blocks,
    Threads,
}

impl Level {
    fn name(self) -> &'static str {
        if self == Self::Blocks { "blocks" } else { "threads" }
    }

    pub fn of(op: Op) -> Option<Self> {
        let name = op.attr(MAPPING).and_then(Attr::as_str)?;
        [Self::Blocks, Self::Threads].into_iter().find(|level| level.name() == name)
    }

    pub fn mark(self, op: ForOp) {
        op.set_attr(MAPPING, op.context().string_attr(self.name()));
    }
}

pub fn convert_all(module: Op) -> Result<()> {
    prepare(module, &|_| true, false)?;
    module.find_all::<Launch>().into_iter().try_for_each(|launch| convert(launch).map(drop))?;
    module.run_pipeline("symbol-dce")
}

/// Makes the launches that are `chosen` ready for [`convert`]. It runs passes, so all handles go stale.
pub fn prepare(module: Op, chosen: &dyn Fn(Launch) -> bool, is_for_cpu: bool) -> Result<()> {
    let launches = || module.find_all::<Launch>().into_iter().filter(|&launch| chosen(launch));
    let mut symbols = Symbols::new(module);
    for launch in launches() {
        bind::bind(launch, &symbols)?;
        indices::rule_out_overflow(launch, &mut symbols);
        warps::expand(*launch, &mut symbols);
        bind::bind(launch, &symbols)?;
    }
    module.run_pipeline("while-to-for,qopt-canonicalize,cse")?;
    for launch in launches() {
        launch.walk().into_iter().for_each(make_waits_explicit);
        strides::count_from_zero(launch, is_for_cpu);
    }
    Ok(())
}

/// All threads of a block run in lockstep, so a warp's barrier is the block's. Older code has a warp's threads pass
/// values through `volatile` shared memory with no barrier at all.
fn make_waits_explicit(op: Op) {
    if op.is("simt.warp_barrier") {
        Builder::before(op).barrier();
        op.erase();
    } else if op.is("llvm.store")
        && op.has_attr("volatile_")
        && base_pointer(op.operand(1)).defined_by("simt.shared").is_some()
    {
        [Builder::before(op), Builder::after(op)].iter().for_each(Builder::barrier);
    }
}

/// Returns the outermost loop.
pub fn convert(launch: Launch) -> Result<ForOp> {
    let b = Builder::before(*launch);
    let sizes = launch.sizes().map(|size| b.cast_unsigned(size, b.i64()));
    let is_single = launch.sizes().map(|size| size.constant_int() == Some(1));
    let mut outcome = Ok(());
    let outermost = nest(&b, Level::Blocks, sizes, is_single, &[], &mut |b, coordinates, _| {
        let flags = b.parse_attr("#arith.overflow<nsw, nuw>");
        let narrow = |wide| b.op("arith.trunci").operands(&[wide]).attr("overflowFlags", flags).value(b.i32());
        let (threads, shared) = (launch.threads(), launch.shared_memory());
        launch.coordinates().into_iter().zip(coordinates).for_each(|(old, new)| old.replace_uses(narrow(new)));
        launch.body().body_ops().into_iter().for_each(|op| _ = b.insert(op));
        shared.into_iter().for_each(allocate_shared);
        outcome = lockstep::split(threads);
        vec![]
    });
    launch.erase();
    erase_dead_ops(*outermost);
    outcome.map(|()| outermost)
}

/// Who owns the address of each of `sums`, which are in `launch`, as a copy of it in loops shows.
pub fn owned_sums(launch: Launch, sums: &[Op]) -> Result<Vec<Option<Ownership>>> {
    const NUMBER: &str = "simt.sum";
    let b = Builder::before(*launch);
    sums.iter().zip(0..).for_each(|(sum, number)| sum.set_attr(NUMBER, b.i64_attr(number)));
    let copy: Launch = b.clone_op(*launch, &mut qopt_ir::ValueMap::new()).cast().expect("it is a copy");
    sums.iter().for_each(|sum| sum.remove_attr(NUMBER));
    // Without its barriers the copy means something else, but it touches the same addresses.
    copy.walk().into_iter().filter(|op| op.name().ends_with("barrier")).for_each(Op::erase);
    let loops = convert(copy)?;
    let mut verdicts = vec![None; sums.len()];
    for (sum, verdict) in atomics::ownership(loops, |op, _| Level::of(op).is_some()) {
        sum.attr(NUMBER).and_then(Attr::as_int).inspect(|&number| verdicts[number as usize] = Some(verdict));
    }
    loops.erase();
    Ok(verdicts)
}

fn allocate_shared(op: Op) {
    let (b, bytes) = (Builder::before(op), op.operand(0));
    let memory = match bytes.constant_int() {
        Some(bytes) => aligned(b.alloca(b.i8().array(bytes as u32), b.long(1))),
        None => aligned(b.alloca(b.i8(), bytes)),
    };
    if op.has_attr(ZEROED) && op.is_used() {
        b.zero_bytes(memory, bytes);
    }
    op.replace_with(&[memory]);
}

type Body<'a> = &'a mut dyn FnMut(&Builder, [Value; 3], &[Value]) -> Vec<Value>;

/// Loops over z, y and x. There is none for a y or z that `is_single`. Returns the outermost.
fn nest(b: &Builder, level: Level, sizes: [Value; 3], is_single: [bool; 3], inits: &[Value], body: Body) -> ForOp {
    fn along(
        b: &Builder,
        level: Level,
        axes: &[(usize, Value)],
        mut at: [Value; 3],
        inits: &[Value],
        body: Body,
    ) -> ForOp {
        let (&(axis, size), inner) = axes.split_last().expect("there is a loop over x");
        let each = b.for_loop([b.zero(size.ty()), size, b.int(size.ty(), 1)], inits, |b, counter, carried| {
            at[axis] = counter;
            if inner.is_empty() { body(b, at, carried) } else { along(b, level, inner, at, carried, body).results() }
        });
        level.mark(each);
        each
    }
    let axes: Vec<_> = sizes.into_iter().enumerate().filter(|&(axis, _)| axis == 0 || !is_single[axis]).collect();
    along(b, level, &axes, [b.zero(sizes[0].ty()); 3], inits, body)
}
