//! CUDA source to one LLVM module.
//!
//! clang compiles the file twice, for the host and for the device, with qopt's own headers. The device's functions and
//! variables then move into the host's module, and each launch becomes a call of [`qopt_simt::names::LAUNCH`].

mod device;
mod launches;
mod registrations;

use anyhow::{Result, bail};
use qopt_ir::llvm::{Module, Target};
use qopt_native::{Flags, Goal, Header};
use registrations::Registrations;
use std::path::Path;

macro_rules! headers {
    ($($name:literal $(= $same_as:literal)?),* $(,)?) => { &[$(headers!(@one $name $($same_as)?)),*] };
    (@one $name:literal) => { ($name, include_str!(concat!("../include/", $name))) };
    (@one $name:literal $same_as:literal) => { ($name, concat!("#include <", $same_as, ">\n")) };
}

pub const HEADERS: &[Header] = headers![
    "cooperative_groups.h",
    "cooperative_groups/reduce.h" = "cooperative_groups.h",
    "cuda.h" = "cuda_runtime.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h" = "cuda_runtime.h",
    "device_launch_parameters.h" = "cuda_runtime.h",
    "math_constants.h",
    "qopt/cuda/atomics.h",
    "qopt/cuda/devices.h",
    "qopt/cuda/errors.h",
    "qopt/cuda/launch.h",
    "qopt/cuda/library.h",
    "qopt/cuda/memory.h",
    "qopt/cuda/numbers.h",
    "qopt/cuda/qualifiers.h",
    "qopt/cuda/streams.h",
    "qopt/cuda/threads.h",
    "qopt/cuda/vectors.h",
    "vector_types.h" = "cuda_runtime.h",
];

/// The GPU that `__CUDA_ARCH__` names when kernels run on the CPU.
const EMULATED: &str = "sm_80";

/// The unoptimised IR of a `.cu` file, host and device code together.
pub fn compile(source: &Path, flags: &Flags, headers: &[Header], target: &Target) -> Result<Module> {
    if source == "-" {
        bail!("CUDA is compiled twice, so it cannot be read from standard input");
    }
    let gpu = flags.gpu.as_deref();
    let side = |own: &[&str], is_kept: fn(&str) -> bool| {
        let mut flags = flags.clone();
        flags.compile.retain(|flag| flag.to_str().is_none_or(is_kept));
        let architecture = format!("--cuda-gpu-arch={}", gpu.unwrap_or(EMULATED));
        let common = ["-nocudainc", "-nocudalib", "-Xclang", "-target-sdk-version=12.0", "-D__CUDACC__", &architecture];
        let words = common.into_iter().chain(["--cuda-feature=+ptx88", "-include", "cuda_runtime.h"]);
        let words = words.chain(gpu.map(|_| "-D__QOPT_GPU__")).chain(own.iter().copied());
        flags.compile.splice(0..0, words.map(Into::into));
        // MLIR cannot import the flag that holds that version.
        qopt_native::compile_c(source, "cuda", &flags, headers).inspect(|module| module.clear_flag("SDK Version"))
    };
    // With any binary to include, clang lists which host function stands for which kernel.
    let host = side(&["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", "/dev/null"], |_| true)?;
    let device = side(&["--cuda-device-only", "-fno-builtin-printf"], |flag| !["-MD", "-MMD"].contains(&flag))?;

    let registrations = Registrations::take_from(&host);
    let kernels = device::move_into(&host, device, &registrations, flags, target)?;
    let is_whole_program = flags.goal == Goal::Link && flags.files().count() == 1 && !flags.has("-shared");
    launches::rewrite(&host, &kernels, is_whole_program, target)?;
    host.verify()?;
    Ok(host)
}
