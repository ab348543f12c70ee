//! Operations: reading, editing, moving and erasing them.

use crate::raw::{self, handle, printable, string_ref};
use crate::{Attr, Block, Context, Diagnostic, HashSet, Location, Region, Result, Type, Value, View};
use mlir_sys::*;
use std::cell::RefCell;

unsafe extern "C" {
    fn qoptOpDropReferences(op: MlirOperation);
    fn qoptOpPrevious(op: MlirOperation) -> MlirOperation;
    fn qoptOpIsTerminator(op: MlirOperation) -> bool;
    fn qoptOpAttributes(op: MlirOperation) -> MlirAttribute;
}

handle! {
    /// An operation. Lists that it returns are snapshots, so the IR may be edited while they are walked.
    Op(MlirOperation)
}
printable!(Op, mlirOperationPrint);

impl Op {
    pub fn name(self) -> &'static str {
        unsafe { raw::text(mlirIdentifierStr(mlirOperationGetName(self.0))) }
    }

    pub fn is(self, name: &str) -> bool {
        unsafe { raw::bytes(mlirIdentifierStr(mlirOperationGetName(self.0))) == name.as_bytes() }
    }

    pub fn dialect(self) -> &'static str {
        self.name().split('.').next().unwrap_or_default()
    }

    pub fn cast<V: View>(self) -> Option<V> {
        V::of(self)
    }

    pub fn context(self) -> Context {
        Context(unsafe { mlirOperationGetContext(self.0) })
    }

    pub fn location(self) -> Location {
        Location(unsafe { mlirOperationGetLocation(self.0) })
    }

    pub fn set_location(self, location: Location) {
        unsafe { mlirOperationSetLocation(self.0, location.0) }
    }

    /// An error at this op.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.location(), message)
    }

    /// Tells the user what a pass did here, if remarks were asked for.
    pub fn remark(self, message: impl Into<String>) {
        Diagnostic::remark(self.location(), message).emit();
    }

    pub fn operand_count(self) -> usize {
        unsafe { mlirOperationGetNumOperands(self.0) as usize }
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "`{}` has no operand {index}", self.name());
        Value::nullable(unsafe { mlirOperationGetOperand(self.0, index as isize) }).expect("the op is not erased")
    }

    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.operand_count(), "`{}` has no operand {index}", self.name());
        unsafe { mlirOperationSetOperand(self.0, index as isize, value.0) }
    }

    pub fn set_operands(self, values: &[Value]) {
        unsafe { mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr().cast()) }
    }

    pub fn result_count(self) -> usize {
        unsafe { mlirOperationGetNumResults(self.0) as usize }
    }

    pub fn result(self, index: usize) -> Value {
        assert!(index < self.result_count(), "`{}` has no result {index}", self.name());
        Value(unsafe { mlirOperationGetResult(self.0, index as isize) })
    }

    pub fn results(self) -> Vec<Value> {
        (0..self.result_count()).map(|index| self.result(index)).collect()
    }

    pub fn result_types(self) -> Vec<Type> {
        Type::of_all(&self.results())
    }

    pub fn is_used(self) -> bool {
        (0..self.result_count()).any(|index| self.result(index).is_used())
    }

    pub fn attr(self, name: &str) -> Option<Attr> {
        Attr::nullable(unsafe { mlirOperationGetAttributeByName(self.0, string_ref(name)) })
    }

    pub fn has_attr(self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    /// Both the inherent and the discardable attributes.
    pub fn attrs(self) -> Vec<(&'static str, Attr)> {
        Attr(unsafe { qoptOpAttributes(self.0) }).as_dictionary().unwrap_or_default()
    }

    pub fn set_attr(self, name: &str, value: Attr) {
        unsafe { mlirOperationSetAttributeByName(self.0, string_ref(name), value.0) }
    }

    pub fn remove_attr(self, name: &str) {
        unsafe { mlirOperationRemoveAttributeByName(self.0, string_ref(name)) };
    }

    pub fn region_count(self) -> usize {
        unsafe { mlirOperationGetNumRegions(self.0) as usize }
    }

    pub fn region(self, index: usize) -> Region {
        assert!(index < self.region_count(), "`{}` has no region {index}", self.name());
        Region(unsafe { mlirOperationGetRegion(self.0, index as isize) })
    }

    pub fn regions(self) -> Vec<Region> {
        (0..self.region_count()).map(|index| self.region(index)).collect()
    }

    /// The blocks of all regions.
    pub fn blocks(self) -> Vec<Block> {
        self.regions().into_iter().flat_map(Region::blocks).collect()
    }

    /// The entry block of the first region.
    pub fn body(self) -> Block {
        self.region(0).entry().unwrap_or_else(|| panic!("`{}` has no body", self.name()))
    }

    pub fn successors(self) -> Vec<Block> {
        unsafe { (0..mlirOperationGetNumSuccessors(self.0)).map(|i| Block(mlirOperationGetSuccessor(self.0, i))) }
            .collect()
    }

    pub fn set_successor(self, index: usize, block: Block) {
        assert!(index < self.successors().len(), "`{}` has no successor {index}", self.name());
        unsafe { mlirOperationSetSuccessor(self.0, index as isize, block.0) }
    }

    pub fn is_terminator(self) -> bool {
        unsafe { qoptOpIsTerminator(self.0) }
    }

    pub fn block(self) -> Block {
        self.try_block().unwrap_or_else(|| panic!("`{}` is in no block", self.name()))
    }

    pub fn try_block(self) -> Option<Block> {
        Block::nullable(unsafe { mlirOperationGetBlock(self.0) })
    }

    pub fn parent(self) -> Option<Op> {
        Op::nullable(unsafe { mlirOperationGetParentOperation(self.0) })
    }

    /// The ops around this one, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Op> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    /// The innermost op of a kind around this one.
    pub fn enclosing<V: View>(self) -> Option<V> {
        self.ancestors().find_map(V::of)
    }

    /// The innermost module that is this op or holds it.
    pub fn module(self) -> Op {
        std::iter::once(self).chain(self.ancestors()).find(|op| op.is("builtin.module")).expect("the op is in a module")
    }

    /// Whether `other` is this op or inside it.
    pub fn contains(self, other: Op) -> bool {
        self == other || other.ancestors().any(|op| op == self)
    }

    pub fn next(self) -> Option<Op> {
        self.try_block().and_then(|_| Op::nullable(unsafe { mlirOperationGetNextInBlock(self.0) }))
    }

    pub fn previous(self) -> Option<Op> {
        self.try_block().and_then(|_| Op::nullable(unsafe { qoptOpPrevious(self.0) }))
    }

    /// For two ops of one block.
    pub fn is_before(self, other: Op) -> bool {
        assert!(self.block() == other.block(), "the ops are in different blocks");
        unsafe { mlirOperationIsBeforeInBlock(self.0, other.0) }
    }

    /// This op and all inside it, each before those inside it.
    pub fn walk(self) -> Vec<Op> {
        self.collect(MlirWalkOrder_MlirWalkPreOrder)
    }

    /// This op and all inside it, each after those inside it.
    pub fn walk_post_order(self) -> Vec<Op> {
        self.collect(MlirWalkOrder_MlirWalkPostOrder)
    }

    /// The ops of a kind in [`Op::walk`].
    pub fn find_all<V: View>(self) -> Vec<V> {
        self.walk().into_iter().filter_map(V::of).collect()
    }

    fn collect(self, order: MlirWalkOrder) -> Vec<Op> {
        unsafe extern "C" fn push(op: MlirOperation, ops: *mut std::ffi::c_void) -> MlirWalkResult {
            unsafe { (*ops.cast::<Vec<Op>>()).push(Op(op)) };
            MlirWalkResult_MlirWalkResultAdvance
        }
        let mut ops = Vec::new();
        unsafe { mlirOperationWalk(self.0, Some(push), (&raw mut ops).cast(), order) };
        ops
    }

    /// The values from outside that this op, or any op inside it, uses, in order of first use.
    pub fn captures(self) -> Vec<Value> {
        let ops = self.walk();
        let inner: HashSet<Block> = ops.iter().flat_map(|op| op.blocks()).collect();
        let mut seen = HashSet::default();
        ops.iter().flat_map(|op| op.operands()).filter(|&v| !inner.contains(&v.block()) && seen.insert(v)).collect()
    }

    pub fn move_before(self, anchor: Op) {
        if self != anchor {
            self.detach();
            unsafe { mlirBlockInsertOwnedOperationBefore(anchor.block().0, anchor.0, self.0) }
        }
    }

    pub fn move_after(self, anchor: Op) {
        if self != anchor {
            self.detach();
            unsafe { mlirBlockInsertOwnedOperationAfter(anchor.block().0, anchor.0, self.0) }
        }
    }

    pub fn move_to_end(self, block: Block) {
        self.detach();
        unsafe { mlirBlockAppendOwnedOperation(block.0, self.0) }
    }

    fn detach(self) {
        unsafe { mlirOperationRemoveFromParent(self.0) }
    }

    /// Redirects the uses of the results to `values` and erases the op.
    pub fn replace_with(self, values: &[Value]) {
        assert_eq!(self.result_count(), values.len(), "`{}` is replaced by too few or too many values", self.name());
        self.results().iter().zip(values).for_each(|(old, &new)| old.replace_uses(new));
        self.erase();
    }

    /// Removes an op whose results are unused. Its handle stays safe to compare, hash and name until the pass ends.
    pub fn erase(self) {
        Op::erase_all(&[self]);
    }

    /// Removes ops that only each other use, in any order.
    pub fn erase_all(ops: &[Op]) {
        ops.iter().for_each(|op| unsafe { qoptOpDropReferences(op.0) });
        for &op in ops {
            assert!(!op.is_used(), "an erased `{}` is still used", op.name());
            op.detach();
            GRAVEYARD.with_borrow_mut(|graveyard| graveyard.ops.insert(op));
        }
    }

    /// Whether this op, or one around it, was erased in the current pass.
    pub fn is_erased(self) -> bool {
        let root = self.ancestors().last().unwrap_or(self);
        GRAVEYARD.with_borrow(|graveyard| {
            graveyard.ops.contains(&root) || root.try_block().is_some_and(|block| graveyard.blocks.contains(&block))
        })
    }

    /// Runs the verifier, which reports what it finds.
    pub fn verify(self) -> Result<()> {
        if unsafe { mlirOperationVerify(self.0) } { Ok(()) } else { Err(Diagnostic::already_reported()) }
    }
}

/// What the running pass has erased.
#[derive(Default)]
struct Graveyard {
    ops: HashSet<Op>,
    blocks: HashSet<Block>,
}

thread_local! {
    static GRAVEYARD: RefCell<Graveyard> = RefCell::default();
}

pub(crate) fn bury_block(block: Block) {
    block.ops().iter().for_each(|op| unsafe { qoptOpDropReferences(op.0) });
    unsafe { mlirBlockDetach(block.0) };
    GRAVEYARD.with_borrow_mut(|graveyard| graveyard.blocks.insert(block));
}

/// Runs a pass and, if it succeeds, frees what it erased. A failed pass may have left uses of those ops behind.
pub(crate) fn with_graveyard(pass: impl FnOnce() -> bool) -> bool {
    let outer = GRAVEYARD.take();
    let succeeded = pass();
    let erased = GRAVEYARD.replace(outer);
    if succeeded {
        erased.ops.iter().for_each(|op| unsafe { mlirOperationDestroy(op.0) });
        erased.blocks.iter().for_each(|block| unsafe { mlirBlockDestroy(block.0) });
    }
    succeeded
}
