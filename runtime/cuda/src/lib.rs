//! What `cuda_runtime.h` and compiled launches call.
//!
//! A program's kernels run on the CPU unless it was compiled for a GPU. Then NVIDIA's driver is loaded when it is first
//! needed, and all work goes to the default stream of the first device.
#![allow(unsafe_code)]

mod device;
mod driver;
mod errors;
mod events;
mod kernels;
mod launch;
mod memory;

/// The C entry points that compiled launches use, for the JIT.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    macro_rules! table {
        ($($module:ident::$function:ident),*) => { vec![$((stringify!($function), $module::$function as *const ())),*] };
    }
    table![
        device::qopt_cuda_synchronize,
        errors::qopt_cuda_fail,
        kernels::qopt_cuda_arena_size,
        kernels::qopt_cuda_launch,
        kernels::qopt_cuda_share_memory,
        kernels::qopt_cuda_stage,
        kernels::qopt_cuda_unstage,
        kernels::qopt_cuda_wait,
        launch::qopt_cuda_shared_limit,
        launch::qopt_cuda_stop_overflow
    ]
}
