//! Which values of a loop differ between iterations that run side by side, and which memory each has to itself.
//!
//! This is the divergence analysis of whole-function vectorisation (Karrenberg and Hack, CGO 2011), on structured ops.

use crate::access::{Kind, accessed_pointers, callee, is_allocation, is_hint};
use crate::buffers::{Buffers, flows};
use crate::missed::Missed;
use qopt_ad::attributes::MAPPING;
use qopt_ir::{ForOp, HashMap, HashSet, IfOp, Op, Value, WhileOp};
use qopt_reversal::PURE;

pub struct Shapes {
    root: ForOp,
    varying: HashSet<Value>,
    pub buffers: Buffers,
    /// The buffers whose contents vary. Each of their elements becomes a vector.
    wide: HashSet<Value>,
}

impl Shapes {
    pub fn of(root: ForOp) -> Result<Self, Missed> {
        let varying = root.body().arguments().into_iter().collect();
        let mut shapes = Self { root, varying, buffers: Buffers::of(root)?, wide: HashSet::default() };
        let ops = root.body().descendants();
        let mut known = 0;
        while known < shapes.varying.len() + shapes.wide.len() {
            known = shapes.varying.len() + shapes.wide.len();
            ops.iter().for_each(|&op| shapes.follow_variation(op));
        }
        ops.iter().try_for_each(|&op| shapes.check(op))?;
        shapes.check_elements(&ops)?;
        Ok(shapes)
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    /// The allocation, made by the iteration itself, that a pointer points into.
    pub fn buffer(&self, pointer: Value) -> Option<Value> {
        self.buffers.of_pointer(pointer)
    }

    pub fn is_wide(&self, pointer: Value) -> bool {
        self.buffer(pointer).is_some_and(|buffer| self.wide.contains(&buffer))
    }

    /// Whether some of the lanes that reach `anchor` may not reach `op`.
    pub fn diverges(&self, op: Op, anchor: Op) -> bool {
        let mut between = op.ancestors().take_while(|around| *around != *self.root && !around.contains(anchor));
        between.any(|around| self.splits(around))
    }

    /// Whether lanes may take different sides of a branch, or leave a loop at different times.
    pub fn splits(&self, op: Op) -> bool {
        let condition = op.cast().map(IfOp::condition).or(op.cast().map(WhileOp::condition));
        let bounds = op.cast().map(|op: ForOp| [op.lower(), op.upper(), op.step()]);
        condition.into_iter().chain(bounds.into_iter().flatten()).any(|control| self.varies(control))
    }

    /// Whether an inner loop may run from when its first lane starts until its last is done.
    fn may_wait_for_lanes(&self, op: Op) -> bool {
        let is_own_memory = |op: &Op| is_allocation(*op) || flows(*op).iter().any(|flow| self.buffer(flow.1).is_some());
        let ends_together = |op: ForOp| !self.varies(op.upper()) && op.step().constant_int() == Some(1);
        let shares_counter = |op: ForOp| !self.varies(op.step()) && (!self.varies(op.lower()) || ends_together(op));
        op.cast().is_none_or(shares_counter) && !op.walk().iter().any(is_own_memory)
    }

    /// Whether an op is an inner loop that runs for one lane after another.
    pub fn runs_in_turn(&self, op: Op) -> bool {
        let is_inner_loop = op.is("scf.for") && op != *self.root && self.root.contains(op);
        is_inner_loop && self.splits(op) && !self.root.has_attr(MAPPING) && !self.has_own_memory(op)
    }

    /// Whether an op allocates memory, or uses what the iteration allocated.
    pub fn has_own_memory(&self, op: Op) -> bool {
        let uses_buffer = |op: &Op| op.operands().into_iter().any(|operand| self.buffer(operand).is_some());
        op.walk().iter().any(|op| is_allocation(*op) || uses_buffer(op))
    }

    /// Whether some of the lanes that own the buffer at `pointer` may not reach `op`.
    pub fn diverges_from_owner(&self, op: Op, pointer: Value) -> bool {
        self.buffer(pointer).and_then(Value::defining_op).is_some_and(|allocation| self.diverges(op, allocation))
    }

    fn follow_variation(&mut self, op: Op) {
        let flows = flows(op);
        if op.region_count() > 0 {
            let chooses = self.splits(op);
            for &(from, to) in &flows {
                let has_filler = || flows.iter().any(|&(other, same)| same == to && self.buffers.stands_in(other, to));
                if self.varies(from) || chooses && !has_filler() {
                    self.varying.insert(to);
                }
            }
            return;
        }
        let operands_vary = op.operands().into_iter().any(|operand| self.varies(operand));
        let pointers = accessed_pointers(op);
        let reads_wide = pointers.iter().any(|&(kind, pointer)| kind == Kind::Read && self.is_wide(pointer));
        // Each lane gets as much of the tape as the one that needs most.
        if (operands_vary || reads_wide) && !op.is("ad.tape_alloc") {
            self.varying.extend(op.results());
        }
        for (_, pointer) in pointers.into_iter().filter(|&(kind, _)| kind != Kind::Read) {
            // A buffer of pointers is a tape: a lane that did not write a slot does not read it.
            let partial = self.diverges_from_owner(op, pointer) && self.buffers.pointee(pointer).is_none();
            if let Some(buffer) = self.buffer(pointer).filter(|_| operands_vary || reads_wide || partial) {
                self.wide.insert(buffer);
            }
        }
    }

    fn check(&self, op: Op) -> Result<(), Missed> {
        let varies = |values: &[Value]| values.iter().any(|&value| self.varies(value));
        let operands = op.operands();
        let refuse = |reason: &str| Err(Missed::new(op, reason));
        match op.name() {
            "scf.for" if self.splits(op) && !self.may_wait_for_lanes(op) && !self.runs_in_turn(op) => {
                refuse("the bounds of an inner loop differ between iterations")
            }
            "scf.while" if self.splits(op) && !self.may_wait_for_lanes(op) => {
                refuse("an inner loop ends at different times")
            }
            "scf.for" | "scf.if" | "scf.while" | "scf.yield" | "scf.condition" => Ok(()),
            _ if is_hint(op) => Ok(()),
            "llvm.alloca" if op.attr("elem_type").and_then(|ty| ty.as_type()?.size()).is_none() => {
                refuse("it allocates a type of unknown size")
            }
            "ad.tape_alloc" => Ok(()),
            _ if is_allocation(op) && varies(&operands) => {
                refuse("the size of an allocation differs between iterations")
            }
            "llvm.intr.memset" | "llvm.intr.memcpy" | "llvm.intr.memmove" => {
                let pointers = accessed_pointers(op);
                let whole = |&(_, pointer): &(Kind, Value)| {
                    self.buffer(pointer).is_some()
                        && !self.diverges_from_owner(op, pointer)
                        && self.is_wide(pointer) == self.is_wide(operands[0])
                        && self.buffers.pointee(pointer).is_none()
                };
                if !varies(&operands) && pointers.iter().all(whole) {
                    Ok(())
                } else {
                    refuse("it copies or fills memory")
                }
            }
            "llvm.store" if self.buffer(operands[0]).is_some() && self.is_wide(operands[1]) => {
                refuse("iterations keep different pointers to their own memory")
            }
            "llvm.intr.masked.load" | "llvm.intr.masked.store" => refuse("it has vector code already"),
            _ if accessed_pointers(op).iter().all(|access| access.0 == Kind::Read)
                && !varies(&operands)
                && !varies(&op.results()) =>
            {
                Ok(())
            }
            _ if !is_elementwise(op) && accessed_pointers(op).is_empty() => {
                refuse(&format!("`{}` has no vector form", callee(op).unwrap_or(op.name())))
            }
            _ if !operands.iter().chain(&op.results()).all(|value| is_lane_type(*value)) => {
                refuse("it computes with a type that has no vector form")
            }
            _ => Ok(()),
        }
    }

    /// Interleaving the lanes' copies of a buffer needs one element size for all its accesses.
    fn check_elements(&self, ops: &[Op]) -> Result<(), Missed> {
        let mut sizes = HashMap::default();
        for &op in ops {
            let (value, pointer) = match op.name() {
                "llvm.load" => (op.result(0), op.operand(0)),
                "llvm.store" | "ad.accumulate" => (op.operand(0), op.operand(1)),
                _ => continue,
            };
            let size = value.ty().size();
            let aligned = op.attr("alignment").and_then(|alignment| alignment.as_int()).is_none_or(|a| Some(a) >= size);
            if self.is_wide(pointer) && (*sizes.entry(self.buffer(pointer)).or_insert(size) != size || !aligned) {
                return Err(Missed::new(op, "a buffer of the iteration holds elements of several sizes"));
            }
        }
        Ok(())
    }
}

fn is_elementwise(op: Op) -> bool {
    let others = ["ad.scale", "ad.divide", "llvm.getelementptr", "llvm.freeze", "llvm.icmp", "llvm.intr.fmuladd"];
    matches!(op.dialect(), "arith" | "math") && !op.is("math.ipowi")
        || others.contains(&op.name())
        || is_made_lane_by_lane(op)
}

/// Whether an op has no vector form, but is harmless to repeat for every lane, idle ones too.
pub fn is_made_lane_by_lane(op: Op) -> bool {
    let is_pure_intrinsic = op.name().starts_with("llvm.intr.") && op.is_pure() && !op.is("llvm.intr.fmuladd");
    op.result_count() == 1 && (is_pure_intrinsic || op.is("llvm.ptrtoint") || is_library_function(op))
}

/// A function of floats only, so that no idle lane can make it trap or run long.
fn is_library_function(op: Op) -> bool {
    op.has_attr(PURE) && op.operands().iter().all(|operand| operand.ty().is_float())
}

fn is_lane_type(value: Value) -> bool {
    value.ty().is_pointer() || matches!(value.ty().width(), Some(1 | 8 | 16 | 32 | 64))
}
