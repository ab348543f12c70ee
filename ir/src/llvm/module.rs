//! A module: reading and writing it, its symbols, cloning and linking.

use super::*;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};

unsafe extern "C" {
    fn qoptLlvmCloneModule(
        module: LLVMModuleRef,
        keep: extern "C" fn(LLVMValueRef, *mut c_void) -> bool,
        data: *mut c_void,
    ) -> LLVMModuleRef;
    fn qoptLlvmEmbed(module: LLVMModuleRef, bytes: *const u8, length: usize, section: *const c_char);
    fn qoptLlvmKeepOnlyLineTables(module: LLVMModuleRef);
    fn qoptLlvmRemoveFromUsedLists(module: LLVMModuleRef, global: LLVMValueRef);
    fn qoptLlvmStripOffsets(module: LLVMModuleRef, pointer: LLVMValueRef, offset: *mut i64) -> LLVMValueRef;
}

pub struct Module(pub(super) LLVMModuleRef);

impl Drop for Module {
    fn drop(&mut self) {
        unsafe { LLVMDisposeModule(self.0) }
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&unsafe { take_message(LLVMPrintModuleToString(self.0)) })
    }
}

impl Module {
    /// Reads and verifies text or bitcode. Messages call the input `name`.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let (mut module, mut message) = (std::ptr::null_mut(), std::ptr::null_mut());
        unsafe {
            let label = c_string(name);
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), label.as_ptr());
            let failed = llvm_sys::ir_reader::LLVMParseIRInContext2(context(), buffer, &mut module, &mut message);
            LLVMDisposeMemoryBuffer(buffer);
            if failed != 0 {
                return Err(Error(take_message(message)));
            }
        }
        let module = Self(module);
        module.verify().map_err(|error| Error(format!("{name}: error: {error}")))?;
        Ok(module)
    }

    pub fn verify(&self) -> Result<()> {
        let mut message = std::ptr::null_mut();
        let broken =
            unsafe { LLVMVerifyModule(self.0, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message) };
        let message = unsafe { take_message(message) };
        if broken != 0 { Err(Error(message)) } else { Ok(()) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        unsafe { take_buffer(llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.0)) }
    }

    pub(super) fn into_raw(self) -> LLVMModuleRef {
        std::mem::ManuallyDrop::new(self).0
    }

    /// A copy in which the functions and globals that `keep` rejects are only declared.
    pub fn clone_definitions(&self, mut keep: impl FnMut(Value) -> bool) -> Self {
        extern "C" fn ask(global: LLVMValueRef, data: *mut c_void) -> bool {
            unsafe { (*data.cast::<&mut dyn FnMut(Value) -> bool>())(Value(global)) }
        }
        let mut keep: &mut dyn FnMut(Value) -> bool = &mut keep;
        Self(unsafe { qoptLlvmCloneModule(self.0, ask, (&raw mut keep).cast()) })
    }

    /// Moves `other` into this module, resolving symbols as a linker does.
    pub fn link(&self, other: Self) -> Result<()> {
        unsafe { llvm_sys::linker::LLVMLinkModules2(self.0, other.into_raw()) };
        reported()
    }

    pub fn source_name(&self) -> String {
        let mut length = 0;
        unsafe { copy_text(LLVMGetSourceFileName(self.0, &mut length), length) }
    }

    pub fn functions(&self) -> Vec<Value> {
        Value::all(chain(unsafe { LLVMGetFirstFunction(self.0) }, LLVMGetNextFunction))
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    pub fn variables(&self) -> Vec<Value> {
        Value::all(chain(unsafe { LLVMGetFirstGlobal(self.0) }, LLVMGetNextGlobal))
    }

    pub fn aliases(&self) -> Vec<Value> {
        Value::all(chain(unsafe { LLVMGetFirstGlobalAlias(self.0) }, LLVMGetNextGlobalAlias))
    }

    /// Functions, variables and aliases.
    pub fn symbols(&self) -> Vec<Value> {
        [self.functions(), self.variables(), self.aliases()].concat()
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::new(unsafe { LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len()) })
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        Value::new(unsafe { LLVMGetNamedGlobalWithLength(self.0, name.as_ptr().cast(), name.len()) })
    }

    pub fn symbol(&self, name: &str) -> Option<Value> {
        let alias = || Value::new(unsafe { LLVMGetNamedGlobalAlias(self.0, name.as_ptr().cast(), name.len()) });
        self.function(name).or_else(|| self.variable(name)).or_else(alias)
    }

    /// Adds an external function. A name that is taken gets a suffix.
    pub fn add_function(&self, name: &str, signature: Type) -> Value {
        Value(unsafe { LLVMAddFunction(self.0, c_string(name).as_ptr(), signature.0) })
    }

    /// The function of this name, declared now if the module lacks it.
    pub fn declare_function(&self, name: &str, signature: Type) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function(name, signature))
    }

    /// Replaces the body of `function` by one empty block.
    pub fn clear_body(&self, function: Value) -> Block {
        let discarded = self.add_function("", function.content_type());
        function.move_body(discarded);
        discarded.erase();
        function.append_block()
    }

    /// Adds an external variable. A name that is taken gets a suffix.
    pub fn add_variable(&self, name: &str, ty: Type) -> Value {
        Value(unsafe { LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr()) })
    }

    /// Adds a private constant that holds `bytes` and a final zero.
    pub fn add_string(&self, name: &str, bytes: &[u8]) -> Value {
        let data = Value(unsafe { LLVMConstStringInContext2(context(), bytes.as_ptr().cast(), bytes.len(), 0) });
        let variable = self.add_variable(name, data.ty());
        variable.set_initializer(Some(data));
        variable.set_read_only(true);
        variable.set_linkage(Linkage::Private);
        variable
    }

    /// Undoes `__attribute__((used))`.
    pub fn forget_used(&self, global: Value) {
        unsafe { qoptLlvmRemoveFromUsedLists(self.0, global.0) }
    }

    /// Writes a pointer as another one plus a constant number of bytes.
    pub fn split_offset(&self, pointer: Value) -> (Value, i64) {
        let mut offset = 0;
        (Value(unsafe { qoptLlvmStripOffsets(self.0, pointer.0, &mut offset) }), offset)
    }

    /// Sets one of the module's flags to zero, if it has that flag.
    pub fn clear_flag(&self, name: &str) {
        let list = c"llvm.module.flags".as_ptr();
        unsafe {
            let mut flags = vec![std::ptr::null_mut(); LLVMGetNamedMetadataNumOperands(self.0, list) as usize];
            LLVMGetNamedMetadataOperands(self.0, list, flags.as_mut_ptr());
            // A flag is its way of merging, its name and its value.
            for flag in
                flags.into_iter().filter(|&flag| Value(LLVMGetOperand(flag, 1)).as_text().as_deref() == Some(name))
            {
                LLVMReplaceMDNodeOperandWith(flag, 2, LLVMValueAsMetadata(Type::int(32).zero().0));
            }
        }
    }

    /// Replaces the file-scope assembly.
    pub fn set_assembly(&self, text: &str) {
        unsafe { LLVMSetModuleInlineAsm2(self.0, text.as_ptr().cast(), text.len()) }
    }

    /// Puts `bytes` in a section of the object file that linkers leave out of their output.
    pub fn embed(&self, section: &str, bytes: &[u8]) {
        unsafe { qoptLlvmEmbed(self.0, bytes.as_ptr(), bytes.len(), c_string(section).as_ptr()) }
    }

    pub fn strip_debug_info(&self) {
        unsafe { llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.0) };
    }

    pub fn keep_only_line_tables(&self) {
        unsafe { qoptLlvmKeepOnlyLineTables(self.0) }
    }
}
