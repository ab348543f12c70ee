//! What all values share, then constants and global symbols.

use super::*;
use llvm_sys::{LLVMLinkage, LLVMVisibility};

unsafe extern "C" {
    fn qoptLlvmRemoveDeadConstantUsers(constant: LLVMValueRef);
    fn qoptLlvmReplaceUsesIf(
        from: LLVMValueRef,
        to: LLVMValueRef,
        replace: extern "C" fn(LLVMValueRef, u32, *mut c_void) -> bool,
        data: *mut c_void,
    );
}

/// A constant, symbol, parameter or instruction. A method meant for one kind panics on another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

macro_rules! linkages {
    ($($ours:ident = $theirs:ident,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Linkage { $($ours,)* }

        impl Linkage {
            fn from_raw(raw: LLVMLinkage) -> Self {
                match raw { $(LLVMLinkage::$theirs => Self::$ours,)* _ => unreachable!("obsolete linkage") }
            }

            fn raw(self) -> LLVMLinkage {
                match self { $(Self::$ours => LLVMLinkage::$theirs,)* }
            }
        }
    };
}

linkages! {
    External = LLVMExternalLinkage,
    AvailableExternally = LLVMAvailableExternallyLinkage,
    LinkOnce = LLVMLinkOnceAnyLinkage,
    LinkOnceOdr = LLVMLinkOnceODRLinkage,
    Weak = LLVMWeakAnyLinkage,
    WeakOdr = LLVMWeakODRLinkage,
    Appending = LLVMAppendingLinkage,
    Internal = LLVMInternalLinkage,
    Private = LLVMPrivateLinkage,
    ExternalWeak = LLVMExternalWeakLinkage,
    Common = LLVMCommonLinkage,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&unsafe { take_message(LLVMPrintValueToString(self.0)) })
    }
}

type Cast = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

impl Value {
    pub(super) fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub(super) fn all(raw: Vec<LLVMValueRef>) -> Vec<Self> {
        raw.into_iter().map(Self).collect()
    }

    pub(super) fn is(self, cast: Cast) -> bool {
        !unsafe { cast(self.0) }.is_null()
    }

    /// The raw handle, after checking its kind: LLVM itself does not.
    #[track_caller]
    pub(super) fn checked(self, cast: Cast) -> LLVMValueRef {
        assert!(self.is(cast), "wrong kind of LLVM value: {self:?}");
        self.0
    }

    pub fn ty(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { copy_text(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn set_name(self, name: &str) {
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    /// Empty for a value that uses no others. A variable's operand is its initialiser.
    pub fn operands(self) -> Vec<Self> {
        let count = if self.is(LLVMIsAUser) { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count).filter_map(|index| Self::new(unsafe { LLVMGetOperand(self.0, index as u32) })).collect()
    }

    fn operand_index(self, index: usize) -> u32 {
        assert!(index < unsafe { LLVMGetNumOperands(self.checked(LLVMIsAUser)) } as usize, "no such operand");
        index as u32
    }

    pub fn operand(self, index: usize) -> Self {
        Self(unsafe { LLVMGetOperand(self.0, self.operand_index(index)) })
    }

    pub fn set_operand(self, index: usize, value: Self) {
        unsafe { LLVMSetOperand(self.checked(LLVMIsAInstruction), self.operand_index(index), value.0) }
    }

    /// Each user, once for each of its uses. Plain numbers have no list of users.
    pub fn users(self) -> Vec<Self> {
        if self.is_symbol() {
            unsafe { qoptLlvmRemoveDeadConstantUsers(self.0) };
        }
        let uses = chain(unsafe { LLVMGetFirstUse(self.0) }, LLVMGetNextUse);
        uses.into_iter().map(|used| Self(unsafe { LLVMGetUser(used) })).collect()
    }

    pub fn replace_uses(self, with: Self) {
        assert_eq!(self.ty(), with.ty());
        unsafe { LLVMReplaceAllUsesWith(self.0, with.0) }
    }

    /// Replaces the uses for which `select(user, operand index)` holds.
    pub fn replace_uses_if(self, with: Self, mut select: impl FnMut(Self, usize) -> bool) {
        type Select<'a> = &'a mut dyn FnMut(Value, usize) -> bool;
        extern "C" fn ask(user: LLVMValueRef, index: u32, data: *mut c_void) -> bool {
            unsafe { (*data.cast::<Select>())(Value(user), index as usize) }
        }
        let mut select: Select = &mut select;
        unsafe { qoptLlvmReplaceUsesIf(self.0, with.0, ask, (&raw mut select).cast()) }
    }

    /// Deletes an instruction or a symbol. Whatever still uses it gets poison.
    pub fn erase(self) {
        unsafe {
            if !self.ty().is_void() {
                self.replace_uses(Self(LLVMGetPoison(self.ty().0)));
            }
            if self.is_function() {
                LLVMDeleteFunction(self.0);
            } else if self.is_variable() {
                LLVMDeleteGlobal(self.0);
            } else {
                LLVMInstructionEraseFromParent(self.checked(LLVMIsAInstruction));
            }
        }
    }

    /// True of symbols too.
    pub fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    pub fn is_zero(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub fn is_parameter(self) -> bool {
        self.is(LLVMIsAArgument)
    }

    pub fn is_inline_assembly(self) -> bool {
        self.is(LLVMIsAInlineAsm)
    }

    /// The text of a constant array of characters, without its final zero, or of a metadata string.
    pub fn as_text(self) -> Option<String> {
        unsafe {
            if self.is(LLVMIsAMDString) {
                let mut length = 0;
                return Some(copy_text(LLVMGetMDString(self.0, &mut length), length as usize));
            }
            (self.is(LLVMIsAConstantDataSequential) && LLVMIsConstantString(self.0) != 0).then(|| {
                let mut length = 0;
                copy_text(LLVMGetAsString(self.0, &mut length), length).trim_end_matches('\0').to_owned()
            })
        }
    }

    /// The address of a symbol as a constant of type `ty`, an integer or a pointer.
    pub fn address_as(self, ty: Type) -> Self {
        if ty.is_pointer() { self } else { Self(unsafe { LLVMConstPtrToInt(self.global(), ty.0) }) }
    }

    /// An integer constant as a pointer.
    pub fn as_pointer(self) -> Self {
        Self(unsafe { LLVMConstIntToPtr(self.checked(LLVMIsAConstantInt), Type::ptr().0) })
    }

    pub fn is_symbol(self) -> bool {
        self.is(LLVMIsAGlobalValue)
    }

    pub fn is_function(self) -> bool {
        self.is(LLVMIsAFunction)
    }

    pub fn is_variable(self) -> bool {
        self.is(LLVMIsAGlobalVariable)
    }

    pub fn aliasee(self) -> Option<Self> {
        self.is(LLVMIsAGlobalAlias).then(|| Self(unsafe { LLVMAliasGetAliasee(self.0) }))
    }

    #[track_caller]
    fn global(self) -> LLVMValueRef {
        self.checked(LLVMIsAGlobalValue)
    }

    pub fn is_declaration(self) -> bool {
        unsafe { LLVMIsDeclaration(self.global()) != 0 }
    }

    /// A function's signature, or the type of a variable's contents.
    pub fn content_type(self) -> Type {
        Type(unsafe { LLVMGlobalGetValueType(self.global()) })
    }

    pub fn linkage(self) -> Linkage {
        Linkage::from_raw(unsafe { LLVMGetLinkage(self.global()) })
    }

    pub fn set_linkage(self, linkage: Linkage) {
        unsafe { LLVMSetLinkage(self.global(), linkage.raw()) }
    }

    /// Takes the symbol out of its section and its COMDAT group, and gives it default visibility.
    pub fn clear_placement(self) {
        unsafe {
            LLVMSetVisibility(self.global(), LLVMVisibility::LLVMDefaultVisibility);
            if self.is(LLVMIsAGlobalObject) {
                llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
                LLVMSetSection(self.0, c"".as_ptr());
            }
        }
    }

    pub fn initializer(self) -> Option<Self> {
        Self::new(unsafe { LLVMGetInitializer(self.checked(LLVMIsAGlobalVariable)) })
    }

    pub fn set_initializer(self, value: Option<Self>) {
        let value = value.map_or(std::ptr::null_mut(), |value| value.checked(LLVMIsAConstant));
        unsafe { LLVMSetInitializer(self.checked(LLVMIsAGlobalVariable), value) }
    }

    /// Of a variable.
    pub fn alignment(self) -> u32 {
        unsafe { LLVMGetAlignment(self.checked(LLVMIsAGlobalVariable)) }
    }

    pub fn set_alignment(self, bytes: u32) {
        unsafe { LLVMSetAlignment(self.checked(LLVMIsAGlobalVariable), bytes) }
    }

    pub fn address_space(self) -> u32 {
        unsafe { LLVMGetPointerAddressSpace(LLVMTypeOf(self.global())) }
    }

    pub fn is_read_only(self) -> bool {
        self.is_variable() && unsafe { LLVMIsGlobalConstant(self.0) != 0 }
    }

    pub fn set_read_only(self, read_only: bool) {
        unsafe { LLVMSetGlobalConstant(self.checked(LLVMIsAGlobalVariable), read_only.into()) }
    }
}
