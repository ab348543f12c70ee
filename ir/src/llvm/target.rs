//! The machine that code is optimised and compiled for.

use super::*;
use llvm_sys::target::{LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

#[derive(Clone, Copy)]
pub enum FileKind {
    Assembly,
    Object,
}

/// A processor of the host's architecture, or a GPU. Code for it is position-independent.
pub struct Target(pub(super) LLVMTargetMachineRef);

impl Drop for Target {
    fn drop(&mut self) {
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

macro_rules! initialize {
    ($($function:ident),*) => {{
        unsafe extern "C" { $(safe fn $function();)* }
        $($function();)*
    }};
}

fn initialize_host() {
    #[cfg(target_arch = "x86_64")]
    initialize!(
        LLVMInitializeX86TargetInfo,
        LLVMInitializeX86Target,
        LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter,
        LLVMInitializeX86AsmParser
    );
    #[cfg(target_arch = "aarch64")]
    initialize!(
        LLVMInitializeAArch64TargetInfo,
        LLVMInitializeAArch64Target,
        LLVMInitializeAArch64TargetMC,
        LLVMInitializeAArch64AsmPrinter,
        LLVMInitializeAArch64AsmParser
    );
}

unsafe extern "C" {
    fn qoptLlvmUseClangDefaults(machine: LLVMTargetMachineRef);
    fn qoptLlvmIsKnownCpu(machine: LLVMTargetMachineRef) -> bool;
}

impl Target {
    /// The processor named as for `-march=`, or this machine's own.
    pub fn new(cpu: Option<&str>) -> Result<Self> {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            initialize_host();
            // It takes a twelfth of code generation, and processors that reorder for themselves gain nothing from it.
            let options = [c"qopt".as_ptr(), c"-post-RA-scheduler=false".as_ptr()];
            unsafe { llvm_sys::support::LLVMParseCommandLineOptions(2, options.as_ptr(), c"".as_ptr()) }
        });
        let (cpu, features) = match cpu {
            Some(cpu) if cpu != "native" => (cpu.to_owned(), String::new()),
            _ => unsafe { (take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures())) },
        };
        Self::create(&unsafe { take_message(LLVMGetDefaultTargetTriple()) }, &cpu, &features)
    }

    /// An NVIDIA GPU, such as `sm_80`. Its assembly is PTX of the oldest version that knows it.
    pub fn gpu(architecture: &str) -> Result<Self> {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            initialize!(
                LLVMInitializeNVPTXTargetInfo,
                LLVMInitializeNVPTXTarget,
                LLVMInitializeNVPTXTargetMC,
                LLVMInitializeNVPTXAsmPrinter
            )
        });
        Self::create("nvptx64-nvidia-cuda", architecture, "")
    }

    fn create(triple: &str, cpu: &str, features: &str) -> Result<Self> {
        let triple = c_string(triple);
        unsafe {
            let (mut target, mut message) = (std::ptr::null_mut(), std::ptr::null_mut());
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(Error(take_message(message)));
            }
            let machine = Self(LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                c_string(cpu).as_ptr(),
                c_string(features).as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelSmall,
            ));
            qoptLlvmUseClangDefaults(machine.0);
            if !qoptLlvmIsKnownCpu(machine.0) {
                return Err(Error(format!("unknown processor `{cpu}`")));
            }
            Ok(machine)
        }
    }

    /// Gives `module` this target's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        unsafe {
            LLVMSetTarget(module.0, c_string(&take_message(LLVMGetTargetMachineTriple(self.0))).as_ptr());
            let layout = LLVMCreateTargetDataLayout(self.0);
            LLVMSetModuleDataLayout(module.0, layout);
            LLVMDisposeTargetData(layout);
        }
    }

    /// Runs passes written as for `opt -passes=`, such as `default<O3>`.
    pub fn run_passes(&self, module: &Module, pipeline: &str) -> Result<()> {
        self.with_pass_options(|options| unsafe {
            LLVMRunPasses(module.0, c_string(pipeline).as_ptr(), self.0, options)
        })
    }

    /// Runs function passes on one function.
    pub fn run_function_passes(&self, function: Value, pipeline: &str) -> Result<()> {
        let function = function.checked(LLVMIsAFunction);
        self.with_pass_options(|options| unsafe {
            LLVMRunPassesOnFunction(function, c_string(pipeline).as_ptr(), self.0, options)
        })
    }

    fn with_pass_options(&self, run: impl FnOnce(LLVMPassBuilderOptionsRef) -> LLVMErrorRef) -> Result<()> {
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
            let result = check(run(options));
            LLVMDisposePassBuilderOptions(options);
            result.and(reported())
        }
    }

    pub fn compile(&self, module: &Module, kind: FileKind) -> Result<Vec<u8>> {
        let kind = match kind {
            FileKind::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            FileKind::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut message, mut buffer) = (std::ptr::null_mut(), std::ptr::null_mut());
        if unsafe { LLVMTargetMachineEmitToMemoryBuffer(self.0, module.0, kind, &mut message, &mut buffer) } != 0 {
            return Err(Error(unsafe { take_message(message) }));
        }
        let bytes = unsafe { take_buffer(buffer) };
        reported().map(|()| bytes)
    }
}
