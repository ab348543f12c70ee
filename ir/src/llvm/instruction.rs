//! Instructions: what they are, where they stand in the source, and edits of calls.

use super::*;
use llvm_sys::LLVMOpcode;

unsafe extern "C" {
    fn qoptLlvmInlineCall(call: LLVMValueRef) -> bool;
    fn qoptLlvmInvokeToCall(invoke: LLVMValueRef) -> LLVMValueRef;
    fn qoptLlvmCopyCallProperties(from: LLVMValueRef, to: LLVMValueRef);
    fn qoptLlvmSplitBefore(instruction: LLVMValueRef) -> LLVMBasicBlockRef;
}

/// The instructions that clients tell apart.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Opcode {
    Alloca,
    Atomic,
    Bitcast,
    Call,
    Compare,
    GetElementPtr,
    IndirectBranch,
    Invoke,
    LandingPad,
    Load,
    Multiply,
    Phi,
    Resume,
    Return,
    Select,
    Store,
    Unreachable,
    Other,
}

pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Value {
    /// `None` for a value that is no instruction.
    pub fn opcode(self) -> Option<Opcode> {
        self.is(LLVMIsAInstruction).then(|| match unsafe { LLVMGetInstructionOpcode(self.0) } {
            LLVMOpcode::LLVMAlloca => Opcode::Alloca,
            LLVMOpcode::LLVMAtomicRMW | LLVMOpcode::LLVMAtomicCmpXchg => Opcode::Atomic,
            LLVMOpcode::LLVMCall => Opcode::Call,
            LLVMOpcode::LLVMICmp => Opcode::Compare,
            LLVMOpcode::LLVMGetElementPtr => Opcode::GetElementPtr,
            LLVMOpcode::LLVMIndirectBr => Opcode::IndirectBranch,
            LLVMOpcode::LLVMInvoke => Opcode::Invoke,
            LLVMOpcode::LLVMLandingPad => Opcode::LandingPad,
            LLVMOpcode::LLVMLoad => Opcode::Load,
            LLVMOpcode::LLVMMul => Opcode::Multiply,
            LLVMOpcode::LLVMBitCast => Opcode::Bitcast,
            LLVMOpcode::LLVMPHI => Opcode::Phi,
            LLVMOpcode::LLVMResume => Opcode::Resume,
            LLVMOpcode::LLVMRet => Opcode::Return,
            LLVMOpcode::LLVMSelect => Opcode::Select,
            LLVMOpcode::LLVMStore => Opcode::Store,
            LLVMOpcode::LLVMUnreachable => Opcode::Unreachable,
            _ => Opcode::Other,
        })
    }

    pub fn is_a(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    #[track_caller]
    pub(super) fn instruction(self) -> LLVMValueRef {
        self.checked(LLVMIsAInstruction)
    }

    pub fn block(self) -> Block {
        Block(unsafe { LLVMGetInstructionParent(self.instruction()) })
    }

    /// The function that holds this instruction.
    pub fn parent(self) -> Self {
        self.block().function()
    }

    pub fn next(self) -> Option<Self> {
        Self::new(unsafe { LLVMGetNextInstruction(self.instruction()) })
    }

    /// Moves this instruction and those after it to a new block, to which the old one branches.
    pub fn split_block_before(self) -> Block {
        Block(unsafe { qoptLlvmSplitBefore(self.instruction()) })
    }

    pub fn source_line(self) -> Option<SourceLine> {
        unsafe {
            let (line, mut length) = (LLVMGetDebugLocLine(self.instruction()), 0);
            let file = copy_text(LLVMGetDebugLocFilename(self.0, &mut length), length as usize);
            (line != 0).then(|| SourceLine { file, line, column: LLVMGetDebugLocColumn(self.0) })
        }
    }

    /// An error about this instruction, at its source line or else in its function.
    pub fn error(self, message: impl std::fmt::Display) -> Error {
        Error(match self.source_line() {
            Some(line) => format!("{line}: error: {message}"),
            None => {
                let mut length = 0;
                let file = unsafe {
                    copy_text(LLVMGetSourceFileName(LLVMGetGlobalParent(self.parent().0), &mut length), length)
                };
                format!("{file}: error: in `{}`: {message}", demangle(&self.parent().name()))
            }
        })
    }

    /// Of a load or a store.
    pub fn set_volatile(self, volatile: bool) {
        assert!(self.is_a(Opcode::Load) || self.is_a(Opcode::Store));
        unsafe { LLVMSetVolatile(self.0, volatile.into()) }
    }

    /// For an addition, subtraction, multiplication or left shift: whether it promises not to overflow as signed.
    pub fn has_no_signed_wrap(self) -> bool {
        unsafe { LLVMGetNSW(self.0) != 0 }
    }

    pub fn is_volatile(self) -> bool {
        (self.is_a(Opcode::Load) || self.is_a(Opcode::Store)) && unsafe { LLVMGetVolatile(self.0) != 0 }
    }

    pub fn add_incoming(self, value: Self, from: Block) {
        unsafe { LLVMAddIncoming(self.checked(LLVMIsAPHINode), [value.0].as_mut_ptr(), [from.0].as_mut_ptr(), 1) }
    }

    /// A landing pad's clauses: a type to catch, null to catch all, or an array of allowed types.
    pub fn clauses(self) -> Vec<Self> {
        let pad = self.checked(LLVMIsALandingPadInst);
        unsafe { (0..LLVMGetNumClauses(pad)).map(|index| Self(LLVMGetClause(pad, index))).collect() }
    }

    /// True of invokes too.
    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::Call | Opcode::Invoke))
    }

    #[track_caller]
    pub(super) fn call_ref(self) -> LLVMValueRef {
        assert!(self.is_call(), "not a call: {self:?}");
        self.0
    }

    pub fn callee(self) -> Self {
        Self(unsafe { LLVMGetCalledValue(self.call_ref()) })
    }

    pub fn call_signature(self) -> Type {
        Type(unsafe { LLVMGetCalledFunctionType(self.call_ref()) })
    }

    pub fn arguments(self) -> Vec<Self> {
        (0..unsafe { LLVMGetNumArgOperands(self.call_ref()) }).map(|index| self.operand(index as usize)).collect()
    }

    /// An invoke's normal successor and its landing pad.
    pub fn invoke_successors(self) -> Option<(Block, Block)> {
        self.is_a(Opcode::Invoke)
            .then(|| unsafe { (Block(LLVMGetNormalDest(self.0)), Block(LLVMGetUnwindDest(self.0))) })
    }

    /// Replaces an invoke by a call and a branch to its normal successor, and returns the call.
    pub fn into_plain_call(self) -> Self {
        if self.is_a(Opcode::Invoke) { Self(unsafe { qoptLlvmInvokeToCall(self.0) }) } else { self }
    }

    /// Takes another call's attributes, convention and fast-math flags.
    pub fn copy_call_properties(self, from: Self) {
        unsafe { qoptLlvmCopyCallProperties(from.call_ref(), self.call_ref()) }
    }

    /// Replaces this call by its callee's body, if LLVM can.
    pub fn inline(self) -> bool {
        unsafe { qoptLlvmInlineCall(self.call_ref()) }
    }
}
