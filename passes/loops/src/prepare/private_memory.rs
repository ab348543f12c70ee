//! Finds the memory that each thread of an OpenMP region has to itself, and moves a loop's scratch into its body.

use super::openmp::{is_marker, is_openmp_loop};
use crate::access::{Kind, accessed_pointers, callee, is_hint};
use crate::missed::Missed;
use crate::reductions::Reductions;
use qopt_ir::{Builder, Call, ForOp, Function, HashSet, Op, Value};

/// The ops between the markers of a parallel region, in program order.
pub struct Region {
    pub ops: Vec<Op>,
}

impl Region {
    pub fn ended_by(end: Op) -> Option<Self> {
        let (begin, all) =
            (end.operand(0).defining_op().filter(|&op| is_marker(op))?, end.enclosing::<Function>()?.walk());
        Some(Self { ops: all.into_iter().skip_while(|&op| op != begin).take_while(|&op| op != end).collect() })
    }
}

/// An allocation and what is done with it.
pub struct Memory {
    allocation: Op,
    /// Each after the one that it uses.
    offsets: Vec<Op>,
    /// Lifetime markers and frees.
    bounds: Vec<Op>,
    uses: Vec<Op>,
}

/// The private memory that must move into `root` for its iterations to share none that they write.
pub fn scratch_of(root: ForOp, region: &Region, has_chunks: bool) -> Result<Vec<Memory>, Missed> {
    let inside: HashSet<Op> = region.ops.iter().copied().collect();
    let gives_memory = |op: &Op| {
        let is_allocator = op.cast::<Call>().is_some() && op.results().iter().any(|value| value.ty().is_pointer());
        !root.contains(*op) && (op.is("llvm.alloca") || is_allocator && inside.contains(op))
    };
    // A thread that cannot tell its first iteration from the others must write its scratch in each.
    let runs_once = root.ancestors().all(|op| !inside.contains(&op) || op.is("scf.if"));
    let is_oblivious = runs_once && !has_chunks && Reductions::of(root).is_ok();
    let function = root.enclosing::<Function>().expect("the loop is in a function");
    let mut scratch = vec![];
    for memory in function.walk().into_iter().filter(gives_memory).map(Memory::of) {
        let mut all = memory.uses.iter().chain(&memory.bounds);
        let is_shared = !inside.contains(&memory.allocation) && all.any(|op| !inside.contains(op));
        let is_elsewhere = |op: &Op| !root.contains(*op) && op.ancestors().any(is_openmp_loop);
        let is_harmless = |&op: &Op| {
            let reads = |(kind, pointer)| kind == Kind::Read || !memory.holds(pointer);
            let accesses = accessed_pointers(op);
            let escapes =
                accesses.is_empty() && !op.is("llvm.icmp") || op.is("llvm.store") && memory.holds(op.operand(0));
            !escapes && (!root.contains(op) || accesses.into_iter().all(reads))
        };
        if is_shared || memory.uses.iter().all(is_elsewhere) || memory.uses.iter().all(is_harmless) {
            continue;
        }
        let is_renewed = memory.bounds.iter().any(|&op| op.is("llvm.intr.lifetime.start") && root.contains(op));
        let is_blank = memory.bounds.iter().any(|op| op.is("llvm.intr.lifetime.start"))
            || matches!(callee(memory.allocation), Some("malloc" | "_Znam"));
        if !memory.uses.iter().all(|&op| root.contains(op)) || !(is_renewed || is_blank && is_oblivious) {
            return Err(Missed::new(
                memory.allocation,
                "this memory of a thread may carry values between its iterations",
            ));
        }
        scratch.push(memory);
    }
    Ok(scratch)
}

impl Memory {
    fn of(allocation: Op) -> Self {
        let mut memory = Self { allocation, offsets: vec![], bounds: vec![], uses: vec![] };
        let mut pending = allocation.results();
        while let Some(pointer) = pending.pop() {
            for user in pointer.users() {
                let frees = callee(user).is_some_and(|name| name == "free" || name.starts_with("_Zd"));
                if user.is("llvm.getelementptr") {
                    memory.offsets.push(user);
                    pending.push(user.result(0));
                } else if frees || is_hint(user) {
                    memory.bounds.push(user);
                } else {
                    memory.uses.push(user);
                }
            }
        }
        memory
    }

    fn holds(&self, pointer: Value) -> bool {
        pointer.defining_op().is_some_and(|op| op == self.allocation || self.offsets.contains(&op))
    }

    pub fn sink_into(self, root: ForOp) {
        let b = Builder::at_start(root.body());
        let outside: Vec<Op> = self.offsets.into_iter().filter(|&op| !root.contains(op)).collect();
        [self.allocation].into_iter().chain(outside).for_each(|op| _ = b.insert(op));
        if let Some(&free) = self.bounds.iter().find(|&&op| !is_hint(op)) {
            Builder::before_terminator(root.body()).clone_with(free, &free.operands());
        }
        Op::erase_all(&self.bounds);
    }
}
