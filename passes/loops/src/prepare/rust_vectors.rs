//! Makes the buffer of a Rust `Vec` that stays within its block one plain allocation.
//!
//! ```text
//! a = if size == 0 { 8 } else { ptrtoint(__rust_alloc(size)) };  p = inttoptr(a)   =>   p = malloc(size); ..; free(p)
//! ```
//!
//! As a choice between integers, it could be neither scratch nor told apart from other memory.

use crate::access::{Facts, callee, is_hint};
use crate::emit::{Build, allocate_for_block};
use qopt_ir::{Builder, Function, IfOp, IntPredicate, Op, Symbols, ValueMap, erase_dead_ops};
use qopt_reversal::Local;

/// What `malloc` promises.
const ALIGNMENT: i64 = 16;

struct Buffer {
    choice: IfOp,
    allocation: Op,
    /// The `inttoptr`s of the choice.
    pointers: Vec<Op>,
    frees: Vec<Op>,
    /// The subtractions of the choice from an address within the buffer.
    lengths: Vec<Op>,
}

/// Returns whether anything changed.
pub fn allocate_plainly(function: Function, symbols: &mut Symbols) -> bool {
    let buffers: Vec<Buffer> = function.walk().into_iter().filter_map(Buffer::of).collect();
    buffers.iter().for_each(|buffer| buffer.rewrite(symbols));
    if !buffers.is_empty() {
        function.walk().into_iter().filter(|&op| calls(op, "__rust_no_alloc_shim_is_unstable_v2")).for_each(Op::erase);
        erase_dead_ops(*function);
    }
    !buffers.is_empty()
}

fn calls(op: Op, name: &str) -> bool {
    callee(op).is_some_and(|symbol| symbol.ends_with(name))
}

impl Buffer {
    fn of(allocation: Op) -> Option<Self> {
        (calls(allocation, "__rust_alloc") || calls(allocation, "__rust_alloc_zeroed")).then_some(())?;
        let choice = allocation.parent()?.cast::<IfOp>().filter(|choice| choice.result_count() == 1)?;
        let [empty, given] = [choice.then_block(), choice.else_block()?].map(|arm| arm.terminator().operand(0));
        let address = given.defined_by("llvm.ptrtoint").filter(|cast| cast.operand(0) == allocation.result(0))?;
        let is_plain = empty.constant_int().is_some()
            && given.uses().len() == 1
            && allocation.result(0).users().all(|user| user == address || failure_after(user).is_some())
            && !allocation.operand(0).is_defined_inside(*choice)
            && allocation.operand(1).constant_int()? <= ALIGNMENT;
        is_plain.then_some(())?;

        let (pointers, lengths): (Vec<Op>, Vec<Op>) =
            choice.result(0).users().partition(|user| user.is("llvm.inttoptr"));
        let measures = |op: Op| op.is("llvm.ptrtoint") && op.result(0).users().all(|user| lengths.contains(&user));
        let mut frees = vec![];
        for pointer in &pointers {
            let is_other = |op: Op| calls(op, "__rust_dealloc") || is_hint(op) || measures(op);
            frees.extend(
                Local::uses_of(pointer.result(0), is_other)?.frees.into_iter().filter(|op| op.result_count() == 0),
            );
        }
        let is_length = |op: &Op| {
            let end = op.operand(0).defined_by("llvm.ptrtoint").filter(|_| op.is("arith.subi"));
            let base = end.and_then(|end| qopt_reversal::base_pointer(end.operand(0)).defining_op());
            base.is_some_and(|base| pointers.contains(&base))
        };
        (lengths.iter().all(is_length) && !frees.is_empty()).then_some(Self {
            choice,
            allocation,
            pointers,
            frees,
            lengths,
        })
    }

    fn rewrite(&self, symbols: &mut Symbols) {
        let (choice, b) = (self.choice, Builder::before(*self.choice).at(self.allocation.location()));
        let size = self.allocation.operand(0);
        let is_size_test = |test: &Op| test.operand(0) == size && test.operand(1).constant_int() == Some(0);
        let is_zero_anyway =
            choice.condition().defined_by("arith.cmpi").filter(is_size_test).and_then(IntPredicate::of)
                == Some(IntPredicate::Eq);
        let size = if is_zero_anyway { size } else { b.select(choice.condition(), b.long(0), size) };
        let memory = allocate_for_block(&b, size, symbols);
        if calls(self.allocation, "__rust_alloc_zeroed") {
            b.zero_bytes(memory, size);
        }
        self.pointers.iter().for_each(|pointer| pointer.replace_with(&[memory]));
        let facts = Facts::default();
        for &length in &self.lengths {
            let end = length.operand(0).defining_op().expect("it was matched").operand(0);
            length.replace_with(&[facts.emit(&Builder::before(length), &facts.offset_of(end), &ValueMap::new())]);
        }
        let failures = self.allocation.result(0).users().filter_map(failure_after);
        Op::erase_all(&failures.chain(self.frees.iter().copied()).collect::<Vec<_>>());
        self.allocation.replace_with(&[b.null()]);
    }
}

/// If `test` only decides whether an allocation has failed, the branch that reports that.
fn failure_after(test: Op) -> Option<Op> {
    let [using] = test.results().first()?.uses()[..] else { return None };
    let reports = using.user.is("scf.if") && using.user.walk().into_iter().any(|op| calls(op, "handle_error"));
    (test.is("llvm.icmp") && reports && using.user.result_count() == 0).then_some(using.user)
}
