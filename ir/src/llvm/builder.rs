//! Creates LLVM instructions.

use super::*;
use llvm_sys::LLVMIntPredicate;
use llvm_sys::debuginfo::*;

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder(LLVMBuilderRef);

impl Drop for Builder {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.0) }
    }
}

impl Builder {
    /// Inserts before `instruction`, at its source line.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        unsafe { LLVMPositionBuilderBefore(builder.0, instruction.0) };
        builder.locate_at(instruction);
        builder
    }

    /// Appends to `block`, at no source line in particular.
    pub fn at_end(block: Block) -> Self {
        let builder = Self(unsafe { LLVMCreateBuilderInContext(context()) });
        builder.move_to_end(block);
        builder.locate(0, 0);
        builder
    }

    pub fn move_to_end(&self, block: Block) {
        unsafe { LLVMPositionBuilderAtEnd(self.0, block.0) }
    }

    pub fn block(&self) -> Block {
        Block(unsafe { LLVMGetInsertBlock(self.0) })
    }

    /// A call in a function with debug information must have a location, if only line 0.
    fn locate(&self, line: u32, column: u32) {
        unsafe {
            let scope = LLVMGetSubprogram(self.block().function().0);
            if !scope.is_null() {
                let location = LLVMDIBuilderCreateDebugLocation(context(), line, column, scope, std::ptr::null_mut());
                LLVMSetCurrentDebugLocation2(self.0, location);
            }
        }
    }

    /// Gives later instructions the source line of `instruction`. If that is in another function, this
    /// one, which must have no debug information yet, is described as starting on that line.
    pub fn locate_at(&self, instruction: Value) {
        let function = self.block().function();
        unsafe {
            let location = LLVMInstructionGetDebugLoc(instruction.instruction());
            if location.is_null() {
                self.locate(0, 0);
            } else if instruction.parent() == function {
                LLVMSetCurrentDebugLocation2(self.0, location);
            } else {
                let (line, column) = (LLVMDILocationGetLine(location), LLVMDILocationGetColumn(location));
                describe(function, LLVMDIScopeGetFile(LLVMDILocationGetScope(location)), line);
                self.locate(line, column);
            }
        }
    }

    pub fn alloca(&self, ty: Type) -> Value {
        Value(unsafe { LLVMBuildAlloca(self.0, ty.0, UNNAMED) })
    }

    /// The address that lies `bytes` after `base`.
    pub fn offset(&self, base: Value, bytes: i64) -> Value {
        let mut index = Type::int(64).constant(bytes).0;
        Value(unsafe { LLVMBuildInBoundsGEP2(self.0, Type::int(8).0, base.0, &mut index, 1, UNNAMED) })
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.0, ty.0, address.0, UNNAMED) })
    }

    pub fn store(&self, value: Value, address: Value) {
        unsafe { LLVMBuildStore(self.0, value.0, address.0) };
    }

    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let call = self.call_as(function.content_type(), function, arguments);
        call.use_convention_of(function);
        call
    }

    pub fn call_as(&self, signature: Type, callee: Value, arguments: &[Value]) -> Value {
        let (start, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(unsafe { LLVMBuildCall2(self.0, signature.0, callee.0, start, count, UNNAMED) })
    }

    pub fn invoke(&self, function: Value, arguments: &[Value], successors: (Block, Block)) -> Value {
        self.invoke_as(function.content_type(), function, arguments, successors)
    }

    fn invoke_as(&self, signature: Type, callee: Value, arguments: &[Value], (normal, pad): (Block, Block)) -> Value {
        let (start, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(unsafe { LLVMBuildInvoke2(self.0, signature.0, callee.0, start, count, normal.0, pad.0, UNNAMED) })
    }

    /// A call with the signature and properties of `model`; an invoke if it has `successors`.
    pub fn call_like(
        &self,
        model: Value,
        callee: Value,
        arguments: &[Value],
        successors: Option<(Block, Block)>,
    ) -> Value {
        let signature = model.call_signature();
        let call = match successors {
            Some(successors) => self.invoke_as(signature, callee, arguments, successors),
            None => self.call_as(signature, callee, arguments),
        };
        call.copy_call_properties(model);
        call
    }

    /// A landing pad that catches everything. Gives the exception.
    pub fn catch_all(&self) -> Value {
        let pad = self.cleanup();
        unsafe { LLVMAddClause(pad.0, Type::ptr().zero().0) };
        self.extract(pad, 0)
    }

    /// A landing pad that catches nothing. Gives what [`Builder::resume`] takes.
    pub fn cleanup(&self) -> Value {
        let ty = Type::structure(&[Type::ptr(), Type::int(32)]);
        let pad = unsafe { LLVMBuildLandingPad(self.0, ty.0, std::ptr::null_mut(), 0, UNNAMED) };
        unsafe { LLVMSetCleanup(pad, 1) };
        Value(pad)
    }

    pub fn resume(&self, pad: Value) {
        unsafe { LLVMBuildResume(self.0, pad.0) };
    }

    pub fn extract(&self, aggregate: Value, index: u32) -> Value {
        Value(unsafe { LLVMBuildExtractValue(self.0, aggregate.0, index, UNNAMED) })
    }

    pub fn insert(&self, aggregate: Value, index: u32, value: Value) -> Value {
        Value(unsafe { LLVMBuildInsertValue(self.0, aggregate.0, value.0, index, UNNAMED) })
    }

    pub fn add(&self, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildAdd(self.0, a.0, b.0, UNNAMED) })
    }

    pub fn equal(&self, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildICmp(self.0, LLVMIntPredicate::LLVMIntEQ, a.0, b.0, UNNAMED) })
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(unsafe { LLVMBuildSelect(self.0, condition.0, then.0, otherwise.0, UNNAMED) })
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(unsafe { LLVMBuildPhi(self.0, ty.0, UNNAMED) })
    }

    pub fn jump(&self, target: Block) {
        unsafe { LLVMBuildBr(self.0, target.0) };
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) {
        unsafe { LLVMBuildCondBr(self.0, condition.0, then.0, otherwise.0) };
    }

    /// Returns `value`, or nothing if its type is `void`.
    pub fn ret(&self, value: Value) {
        if value.ty().is_void() {
            unsafe { LLVMBuildRetVoid(self.0) };
        } else {
            unsafe { LLVMBuildRet(self.0, value.0) };
        }
    }

    /// Returns zero, or nothing from a `void` function.
    pub fn ret_zero(&self) {
        match self.block().function().content_type().result() {
            ty if ty.is_void() => drop(unsafe { LLVMBuildRetVoid(self.0) }),
            ty => self.ret(ty.zero()),
        }
    }

    pub fn unreachable(&self) {
        unsafe { LLVMBuildUnreachable(self.0) };
    }
}

/// Gives `function` line-table debug information, in a compile unit of its own.
unsafe fn describe(function: Value, file: LLVMMetadataRef, line: u32) {
    let name = function.name();
    unsafe {
        let builder = LLVMCreateDIBuilder(LLVMGetGlobalParent(function.0));
        let (language, kind) = (
            LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC,
            LLVMDWARFEmissionKind::LLVMDWARFEmissionKindLineTablesOnly,
        );
        LLVMDIBuilderCreateCompileUnit(
            builder, language, file, UNNAMED, 0, 1, UNNAMED, 0, 0, UNNAMED, 0, kind, 0, 0, 0, UNNAMED, 0, UNNAMED, 0,
        );
        let ty = LLVMDIBuilderCreateSubroutineType(builder, file, std::ptr::null_mut(), 0, LLVMDIFlagZero);
        let (start, length) = (name.as_ptr().cast(), name.len());
        let scope = LLVMDIBuilderCreateFunction(
            builder,
            file,
            start,
            length,
            UNNAMED,
            0,
            file,
            line,
            ty,
            1,
            1,
            line,
            LLVMDIFlagZero,
            1,
        );
        LLVMSetSubprogram(function.0, scope);
        LLVMDIBuilderFinalize(builder);
        LLVMDisposeDIBuilder(builder);
    }
}
