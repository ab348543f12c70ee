//! Compiles a module into this process and calls it.

use super::*;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;

/// Code in memory. It sees the process's symbols, libm's vector functions and those it was given.
pub struct Jit(LLVMOrcLLJITRef);

// SAFETY: ORC locks its session, and the code is compiled before it gets there.
unsafe impl Send for Jit {}
unsafe impl Sync for Jit {}

impl Drop for Jit {
    fn drop(&mut self) {
        // Nothing can be done about a failure to release the code.
        let _ = unsafe { check(LLVMOrcDisposeLLJIT(self.0)) };
    }
}

impl Jit {
    pub fn new(target: &Target, module: &Module, symbols: &[(&str, *const ())]) -> Result<Self> {
        unsafe {
            for library in [c"libm.so.6", c"libmvec.so.1"] {
                llvm_sys::support::LLVMLoadLibraryPermanently(library.as_ptr());
            }
        }
        let undefined = module.symbols().into_iter().filter(|symbol| symbol.is_declaration() && !symbol.is_intrinsic());
        for name in undefined.filter(|symbol| !symbol.users().is_empty()).map(Value::name) {
            let in_process =
                !unsafe { llvm_sys::support::LLVMSearchForAddressOfSymbol(c_string(&name).as_ptr()) }.is_null();
            if !in_process && !symbols.iter().any(|(known, _)| *known == name) {
                return Err(Error(format!("`{name}` is used but not defined")));
            }
        }
        let object = target.compile(module, FileKind::Object)?;
        unsafe {
            let mut raw = std::ptr::null_mut();
            check(LLVMOrcCreateLLJIT(&mut raw, std::ptr::null_mut()))?;
            let jit = Self(raw);
            let library = LLVMOrcLLJITGetMainJITDylib(raw);
            let mut definitions: Vec<_> =
                symbols.iter().map(|&(name, address)| jit.definition(name, address)).collect();
            if !definitions.is_empty() {
                check(LLVMOrcJITDylibDefine(
                    library,
                    LLVMOrcAbsoluteSymbols(definitions.as_mut_ptr(), definitions.len()),
                ))?;
            }
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"qopt".as_ptr());
            check(LLVMOrcLLJITAddObjectFile(raw, library, buffer))?;
            Ok(jit)
        }
    }

    fn definition(&self, name: &str, address: *const ()) -> LLVMOrcCSymbolMapPair {
        let exported = LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8;
        LLVMOrcCSymbolMapPair {
            Name: unsafe { LLVMOrcLLJITMangleAndIntern(self.0, c_string(name).as_ptr()) },
            Sym: LLVMJITEvaluatedSymbol {
                Address: address as u64,
                Flags: LLVMJITSymbolFlags { GenericFlags: exported, TargetFlags: 0 },
            },
        }
    }

    /// The function `void name(ptr)`, linked and ready.
    pub fn entry(&self, name: &str) -> Result<Entry<'_>> {
        let mut address = 0;
        unsafe {
            check(LLVMOrcLLJITLookup(self.0, &mut address, c_string(name).as_ptr()))?;
            Ok(Entry {
                function: std::mem::transmute::<usize, extern "C-unwind" fn(*mut u64)>(address as usize),
                _code: self,
            })
        }
    }
}

/// A compiled function of one pointer. It is trusted as any program that the user asks to run is.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    function: extern "C-unwind" fn(*mut u64),
    _code: &'a Jit,
}

impl Entry<'_> {
    /// Passes the address of `frame`, through which arguments and results travel.
    pub fn call(self, frame: &mut [u64]) {
        (self.function)(frame.as_mut_ptr());
    }

    /// Copies `length` bytes from an address that the compiled code returned.
    pub fn read(self, address: u64, length: usize) -> Vec<u8> {
        if length == 0 {
            Vec::new()
        } else {
            unsafe { std::slice::from_raw_parts(address as *const u8, length) }.to_vec()
        }
    }
}
