//! Functions, their blocks, and the attributes of functions and calls.

use super::*;

unsafe extern "C" {
    fn qoptLlvmCloneFunction(function: LLVMValueRef) -> LLVMValueRef;
    fn qoptLlvmMoveBody(from: LLVMValueRef, to: LLVMValueRef);
    fn qoptLlvmRemoveUnreachableBlocks(function: LLVMValueRef);
    fn qoptLlvmReplaceBlockAddress(block: Block, with: LLVMValueRef);
    fn qoptLlvmSplitPhiEdge(block: Block, from: Block, to: *const Block, count: usize);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Block {
    pub fn function(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockParent(self.0) })
    }

    pub fn instructions(self) -> Vec<Value> {
        Value::all(chain(unsafe { LLVMGetFirstInstruction(self.0) }, LLVMGetNextInstruction))
    }

    /// Makes `&&label` give a constant pointer instead of this block's address.
    pub fn replace_address(self, with: Value) {
        unsafe { qoptLlvmReplaceBlockAddress(self, with.checked(LLVMIsAConstant)) }
    }

    pub fn terminator(self) -> Value {
        Value::new(unsafe { LLVMGetBasicBlockTerminator(self.0) }).expect("the block is finished")
    }

    pub fn successors(self) -> Vec<Self> {
        let terminator = self.terminator().0;
        unsafe {
            (0..LLVMGetNumSuccessors(terminator)).map(|index| Self(LLVMGetSuccessor(terminator, index))).collect()
        }
    }

    /// Tells this block's phis that what came from `from` now comes from each of `to`.
    pub fn retarget_phis(self, from: Self, to: &[Self]) {
        unsafe { qoptLlvmSplitPhiEdge(self, from, to.as_ptr(), to.len()) }
    }
}

/// What an attribute of a function or call applies to.
#[derive(Clone, Copy)]
pub enum AttributePlace {
    Function,
    Result,
    Parameter(usize),
}

impl AttributePlace {
    fn raw(self) -> u32 {
        match self {
            Self::Function => llvm_sys::LLVMAttributeFunctionIndex,
            Self::Result => llvm_sys::LLVMAttributeReturnIndex,
            Self::Parameter(index) => index as u32 + 1,
        }
    }
}

/// The number of one of LLVM's own attributes. Any other name is a string attribute.
fn built_in(name: &str) -> Option<u32> {
    Some(unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }).filter(|&kind| kind != 0)
}

impl Value {
    #[track_caller]
    fn function_ref(self) -> LLVMValueRef {
        self.checked(LLVMIsAFunction)
    }

    pub fn parameters(self) -> Vec<Self> {
        Self::all(chain(unsafe { LLVMGetFirstParam(self.function_ref()) }, LLVMGetNextParam))
    }

    pub fn blocks(self) -> Vec<Block> {
        chain(unsafe { LLVMGetFirstBasicBlock(self.function_ref()) }, LLVMGetNextBasicBlock)
            .into_iter()
            .map(Block)
            .collect()
    }

    pub fn append_block(self) -> Block {
        Block(unsafe { LLVMAppendBasicBlockInContext(context(), self.function_ref(), c"".as_ptr()) })
    }

    pub fn instructions(self) -> Vec<Self> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// The calls and invokes in this function's body.
    pub fn calls(self) -> Vec<Self> {
        self.instructions().into_iter().filter(|instruction| instruction.is_call()).collect()
    }

    /// The calls and invokes whose callee is this function.
    pub fn call_sites(self) -> Vec<Self> {
        let mut seen = rustc_hash::FxHashSet::default();
        self.users().into_iter().filter(|&user| user.is_call() && user.callee() == self && seen.insert(user)).collect()
    }

    pub fn is_intrinsic(self) -> bool {
        self.is_function() && unsafe { LLVMGetIntrinsicID(self.0) } != 0
    }

    pub fn personality(self) -> Option<Self> {
        unsafe { (LLVMHasPersonalityFn(self.function_ref()) != 0).then(|| Self(LLVMGetPersonalityFn(self.0))) }
    }

    pub fn set_personality(self, personality: Option<Self>) {
        unsafe { LLVMSetPersonalityFn(self.function_ref(), personality.map_or(std::ptr::null_mut(), |value| value.0)) }
    }

    /// A copy of this function in the same module.
    pub fn clone_function(self) -> Self {
        Self(unsafe { qoptLlvmCloneFunction(self.function_ref()) })
    }

    /// Gives the body and attributes to `target`, whose parameters begin with the same ones.
    pub fn move_body(self, target: Self) {
        unsafe { qoptLlvmMoveBody(self.function_ref(), target.function_ref()) };
        self.parameters().into_iter().zip(target.parameters()).for_each(|(old, new)| old.replace_uses(new));
    }

    pub fn remove_unreachable_blocks(self) {
        unsafe { qoptLlvmRemoveUnreachableBlocks(self.function_ref()) }
    }

    /// Compiles a function that names no processor for that of `model`, which may come from a run with another `-march=`.
    pub fn inherit_processor(self, model: Self) {
        for name in ["target-cpu", "target-features", "tune-cpu"].into_iter().filter(|name| !self.has_attribute(name)) {
            model.attribute_text(name).inspect(|text| self.set_attribute_text(name, text));
        }
    }

    /// Gives a function the calling convention of C.
    pub fn reset_convention(self) {
        unsafe { LLVMSetFunctionCallConv(self.function_ref(), llvm_sys::LLVMCallConv::LLVMCCallConv as u32) }
    }

    /// Makes this call use the calling convention of `function`.
    pub fn use_convention_of(self, function: Self) {
        unsafe { LLVMSetInstructionCallConv(self.call_ref(), LLVMGetFunctionCallConv(function.function_ref())) }
    }

    fn attribute(self, place: AttributePlace, name: &str) -> LLVMAttributeRef {
        let (place, key, length) = (place.raw(), name.as_ptr().cast(), name.len() as u32);
        unsafe {
            match (self.is_function(), built_in(name)) {
                (true, Some(kind)) => LLVMGetEnumAttributeAtIndex(self.0, place, kind),
                (true, None) => LLVMGetStringAttributeAtIndex(self.0, place, key, length),
                (false, Some(kind)) => LLVMGetCallSiteEnumAttribute(self.call_ref(), place, kind),
                (false, None) => LLVMGetCallSiteStringAttribute(self.call_ref(), place, key, length),
            }
        }
    }

    /// Whether a function has this attribute. A call has its callee's as well as its own.
    pub fn has_attribute(self, name: &str) -> bool {
        let inherited = || self.is_call() && self.callee().is_function() && self.callee().has_attribute(name);
        self.has_attribute_at(AttributePlace::Function, name) || inherited()
    }

    pub fn has_attribute_at(self, place: AttributePlace, name: &str) -> bool {
        !self.attribute(place, name).is_null()
    }

    /// The value of a string attribute of a function or call.
    pub fn attribute_text(self, name: &str) -> Option<String> {
        let attribute = self.attribute(AttributePlace::Function, name);
        let mut length = 0;
        unsafe {
            (!attribute.is_null() && LLVMIsStringAttribute(attribute) != 0)
                .then(|| copy_text(LLVMGetStringAttributeValue(attribute, &mut length), length as usize))
        }
    }

    /// Adds an attribute that has no value to a function or call.
    pub fn add_attribute(self, name: &str) {
        match built_in(name) {
            Some(kind) => self.attach(unsafe { LLVMCreateEnumAttribute(context(), kind, 0) }),
            None => self.set_attribute_text(name, ""),
        }
    }

    pub fn set_attribute_text(self, name: &str, text: &str) {
        let (key, value) = (name.as_ptr().cast(), text.as_ptr().cast());
        self.attach(unsafe { LLVMCreateStringAttribute(context(), key, name.len() as u32, value, text.len() as u32) });
    }

    fn attach(self, attribute: LLVMAttributeRef) {
        let place = AttributePlace::Function.raw();
        unsafe {
            if self.is_function() {
                LLVMAddAttributeAtIndex(self.0, place, attribute);
            } else {
                LLVMAddCallSiteAttribute(self.call_ref(), place, attribute);
            }
        }
    }

    pub fn remove_attributes(self, place: AttributePlace, names: &[&str]) {
        for name in names {
            let (place, key, length) = (place.raw(), name.as_ptr().cast(), name.len() as u32);
            unsafe {
                match (self.is_function(), built_in(name)) {
                    (true, Some(kind)) => LLVMRemoveEnumAttributeAtIndex(self.0, place, kind),
                    (true, None) => LLVMRemoveStringAttributeAtIndex(self.0, place, key, length),
                    (false, Some(kind)) => LLVMRemoveCallSiteEnumAttribute(self.call_ref(), place, kind),
                    (false, None) => LLVMRemoveCallSiteStringAttribute(self.call_ref(), place, key, length),
                }
            }
        }
    }
}
