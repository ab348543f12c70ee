//! The `simt` dialect, which wraps a GPU launch as two nested parallel loops.
//!
//! ```text
//! simt.launch(%blocks, %one, %one) : (i32, i32, i32) -> () {
//! ^grid(%block: i32, %_: i32, %__: i32):
//!   %tile = simt.shared(%bytes) : (i64) -> !llvm.ptr
//!   simt.threads(%threads, %one, %one) : (i32, i32, i32) -> () {
//!   ^block(%thread: i32, …):
//!     …
//!     simt.barrier() : () -> ()
//! ```
//!
//! A thread's own work is in the core form. Atomics are `llvm.atomicrmw` and `llvm.cmpxchg`, and an `ad.accumulate`
//! is atomic wherever two threads may meet in it.

pub mod names;
mod views;

pub use views::{Coordinate, Launch, Threads};

use qopt_ir::{Attr, Dialect, Function, Op, OpDefinition, Registry, Result, Traits, Type};

pub const WARP_SIZE: i64 = 32;
pub const MOST_THREADS: i64 = 1024;

/// String on a module: its launches are for this GPU, such as `sm_80`, and not for the CPU.
pub const ARCHITECTURE: &str = "simt.architecture";
/// Unit attribute on the `simt.shared` whose size the launch gives. There is at most one.
pub const DYNAMIC: &str = "dynamic";

/// Unit attribute on a `simt.shared` that starts as zeros.
pub const ZEROED: &str = "zeroed";

pub fn register(registry: &mut Registry) {
    let summary = "GPU launches, with shared memory, barriers and the operations of a warp.";
    registry.add_dialect(Dialect { name: "simt", summary, ops: OPS.into() });
}

const LOOP: Traits = Traits::RECURSIVE_EFFECTS.and(Traits::ALLOCATION_SCOPE);
const FENCE: Traits = Traits::READS.and(Traits::WRITES);

const OPS: [OpDefinition; 12] = [
    OpDefinition::new(
        "simt.launch",
        "Runs its region once for each block of a grid of three positive sizes, in any order or all at once. The region \
         gets the block's coordinates. It holds shared memory, ops without effects, and one `simt.threads` at its end.",
    )
    .traits(LOOP)
    .verify(verify_launch),
    OpDefinition::new(
        "simt.threads",
        "Runs its region once for each thread of a block of three positive sizes, all at once. The region gets the \
         thread's coordinates. Each 32 threads, counted along x first, form a warp.",
    )
    .traits(LOOP)
    .verify(|op| verify_loop(op).and_then(|()| require_parent(op, "simt.launch"))),
    OpDefinition::new("simt.yield", "Ends a block or a thread.").traits(Traits::TERMINATOR.and(Traits::PURE)).verify(|op| {
        op.require_counts(0, 0)?;
        op.require(op.parent().is_some_and(|parent| parent.dialect() == "simt"), "ends a launch or its threads")
    }),
    OpDefinition::new(
        "simt.shared",
        "So many bytes for the threads of a block. Unless it is `dynamic`, the size is a constant. Unless it is \
         `zeroed`, it starts undefined.",
    )
    .traits(Traits::ALLOCATES)
    .attributes(&[DYNAMIC, ZEROED])
    .verify(verify_shared),
    OpDefinition::new(
        "simt.borrow",
        "Gives its pointer into host memory back, and says between which two offsets from it a launch uses the result. \
         For a GPU, those bytes are copied.",
    )
    .traits(Traits::EFFECT_FREE)
    .verify(|op| {
        let (pointer, offset) = (op.context().ptr(), op.context().i64());
        let is_typed = Type::of_all(&op.operands()) == [pointer, offset, offset] && op.result_types() == [pointer];
        op.require(is_typed, "is (!llvm.ptr, i64, i64) -> !llvm.ptr")
    }),
    OpDefinition::new(
        "simt.coordinate",
        "In a function that threads call: the `axis` (0 to 2) `of` the `thread`, `block`, `block_size` or `grid_size`.",
    )
    .traits(Traits::PURE)
    .attributes(&["of", "axis"])
    .verify(|op| {
        verify_in_thread(op, &[], &[op.context().i32()])?;
        op.require(Coordinate::of(op).is_some(), "needs a known `of`, and an `axis` from 0 to 2")
    }),
    OpDefinition::new("simt.barrier", "Waits for the block's threads that have not ended, and for their writes.")
        .traits(FENCE)
        .verify(|op| verify_in_thread(op, &[], &[])),
    OpDefinition::new("simt.count", "A barrier that gives the number of threads whose operand is true.")
        .traits(FENCE)
        .verify(|op| verify_in_thread(op, &[op.context().i1()], &[op.context().i32()])),
    OpDefinition::new("simt.warp_barrier", "A barrier for the lanes of a mask.")
        .traits(FENCE)
        .verify(|op| verify_in_thread(op, &[op.context().i32()], &[])),
    OpDefinition::new(
        "simt.shuffle",
        "Takes a mask of lanes, a number of 32 or 64 bits and a lane, and gives the number that that lane has.",
    )
    .traits(Traits::HIDDEN_STATE)
    .verify(|op| {
        op.require_counts(3, 1)?;
        let (word, ty) = (op.context().i32(), op.result(0).ty());
        op.require(matches!(ty.width(), Some(32 | 64)), "moves a number of 32 or 64 bits")?;
        verify_in_thread(op, &[word, ty, word], &[ty])
    }),
    OpDefinition::new("simt.ballot", "Takes a mask of lanes and a condition, and gives the lanes in which that is true.")
        .traits(Traits::HIDDEN_STATE)
        .verify(|op| verify_in_thread(op, &[op.context().i32(), op.context().i1()], &[op.context().i32()])),
    OpDefinition::new("simt.active_lanes", "Gives the lanes that run it together with this one.")
        .traits(Traits::HIDDEN_STATE)
        .verify(|op| verify_in_thread(op, &[], &[op.context().i32()])),
];

fn require_parent(op: Op, name: &str) -> Result<()> {
    op.require(op.parent().is_some_and(|parent| parent.is(name)), format!("belongs directly in a `{name}`"))
}

fn verify_loop(op: Op) -> Result<()> {
    let sizes = [op.context().i32(); 3];
    op.require(Type::of_all(&op.operands()) == sizes && op.result_count() == 0, "takes three sizes of type i32")?;
    op.require(op.region_count() == 1 && op.blocks().len() == 1, "has one region with one block")?;
    op.require(Type::of_all(&op.body().arguments()) == sizes, "gives its region three coordinates of type i32")?;
    op.require(op.body().last().is_some_and(|end| end.is("simt.yield")), "ends with `simt.yield`")
}

fn verify_launch(op: Op) -> Result<()> {
    verify_loop(op)?;
    op.require(op.enclosing::<Launch>().is_none(), "cannot stand in another launch")?;
    let mut ops = op.body().body_ops();
    let threads = ops.pop().filter(|last| last.is("simt.threads"));
    op.require(threads.is_some(), "has a `simt.threads` as its last op")?;
    op.require(ops.iter().all(|op| op.is("simt.shared") || op.is_effect_free()), "leaves all effects to its threads")?;
    op.require(ops.iter().filter(|op| op.has_attr(DYNAMIC)).count() <= 1, "has at most one dynamic `simt.shared`")?;
    let mut sizes = threads.into_iter().chain(ops.into_iter().filter(|op| op.is("simt.shared"))).flat_map(Op::operands);
    let is_common = |size: qopt_ir::Value| size.constant().is_some() || !size.is_defined_inside(op);
    op.require(sizes.all(is_common), "gives all blocks the same number of threads and the same shared memory")
}

fn verify_shared(op: Op) -> Result<()> {
    op.require_counts(1, 1)?;
    op.require(op.operand(0).ty() == op.context().i64() && op.result(0).ty().is_pointer(), "is (i64) -> !llvm.ptr")?;
    let is_sized =
        op.has_attr(DYNAMIC) || op.operand(0).constant().and_then(Attr::as_int).is_some_and(|size| size >= 0);
    op.require(is_sized, "is `dynamic` or has a constant size")?;
    require_parent(op, "simt.launch")
}

fn verify_in_thread(op: Op, operands: &[Type], results: &[Type]) -> Result<()> {
    let signature = op.context().function_type(operands, results);
    let is_typed = Type::of_all(&op.operands()) == operands && op.result_types() == results && op.region_count() == 0;
    op.require(is_typed, format!("is {signature}"))?;
    let holder = op.ancestors().find(|around| around.dialect() == "simt" || around.cast::<Function>().is_some());
    op.require(holder.is_some_and(|holder| !holder.is("simt.launch")), "belongs in a thread, or in a function")
}
