//! What `cuda_runtime.h` and compiled launches call.
//!
//! A program's kernels run on the CPU unless it was compiled for a GPU. Then NVIDIA's driver is loaded when it is first
//! needed, and all work goes to the default stream of the first device.
#![allow(unsafe_code)]

mod derivatives;
mod device;
mod driver;
mod errors;
mod events;
mod kernels;
mod launch;
mod memory;
mod shadows;
mod tape;
mod windows;

/// The C entry points that compiled launches use, for the JIT.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    macro_rules! table {
        ($($module:ident::$function:ident),*) => { vec![$((stringify!($function), $module::$function as *const ())),*] };
    }
    table![
        derivatives::qopt_cuda_is_on_device,
        derivatives::qopt_cuda_move,
        derivatives::qopt_cuda_reach,
        derivatives::qopt_cuda_set,
        derivatives::qopt_cuda_wait,
        errors::qopt_cuda_fail,
        kernels::qopt_cuda_check_launch,
        kernels::qopt_cuda_launch,
        kernels::qopt_cuda_stage,
        kernels::qopt_cuda_unstage,
        launch::qopt_cuda_shared_limit,
        launch::qopt_cuda_stop_overflow,
        shadows::qopt_cuda_clear_shadows,
        shadows::qopt_cuda_shadow,
        tape::qopt_cuda_tape_allocate,
        tape::qopt_cuda_tape_keep,
        tape::qopt_cuda_tape_open,
        tape::qopt_cuda_tape_release
    ]
}
