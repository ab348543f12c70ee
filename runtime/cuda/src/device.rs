//! The device's properties. On the CPU they are the limits of compute capability 8.0, with a multiprocessor for each thread.

use crate::driver::{Gpu, check, output};
use crate::errors::{Code, report};
use std::ffi::{CString, c_char};
use std::sync::OnceLock;

/// Numbers of `cudaDeviceAttr`.
const SHARED_MEMORY: i32 = 8;
const MULTIPROCESSORS: i32 = 16;
pub const SHARED_MEMORY_ON_REQUEST: i32 = 97;

const EMULATED: [(i32, i32); 20] = [
    (1, 1024),       // threads in a block
    (2, 1024),       // a block's size along x,
    (3, 1024),       // y
    (4, 64),         // and z
    (5, i32::MAX),   // the grid's size along x,
    (6, 65535),      // y
    (7, 65535),      // and z
    (9, 64 << 10),   // constant memory
    (10, 32),        // the warp's size
    (12, 64 << 10),  // registers of a block
    (18, 1),         // the device's memory is the host's
    (19, 1),         // it can map host memory
    (39, 2048),      // threads on a multiprocessor
    (41, 1),         // unified addressing
    (75, 8),         // compute capability
    (81, 164 << 10), // shared memory of a multiprocessor
    (83, 1),         // managed memory,
    (89, 1),         // which the host may use while a kernel runs
    (SHARED_MEMORY, 48 << 10),
    (SHARED_MEMORY_ON_REQUEST, 163 << 10),
];

/// Zero for what the device does not have.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_attribute(attribute: i32) -> i32 {
    match Gpu::chosen() {
        Some(gpu) => output(|value| unsafe { (gpu.driver.attribute)(value, attribute, gpu.device) }).unwrap_or(0),
        None if attribute == MULTIPROCESSORS => qopt_threads::thread_count() as i32,
        None => EMULATED.iter().find(|known| known.0 == attribute).map_or(0, |known| known.1),
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_device_name() -> *const c_char {
    static NAME: OnceLock<CString> = OnceLock::new();
    let Some(gpu) = Gpu::chosen() else { return c"CPU".as_ptr() };
    let ask = || {
        let mut name = [0; 256];
        unsafe { (gpu.driver.device_name)(name.as_mut_ptr(), name.len() as i32 - 1, gpu.device) };
        unsafe { std::ffi::CStr::from_ptr(name.as_ptr()) }.to_owned()
    };
    NAME.get_or_init(ask).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_memory_size(only_free: bool) -> usize {
    let Some(gpu) = Gpu::chosen() else {
        let pages = if only_free { libc::_SC_AVPHYS_PAGES } else { libc::_SC_PHYS_PAGES };
        return unsafe { libc::sysconf(pages) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    };
    gpu.memory_size(only_free)
}

/// On the CPU, the heap and the output of kernels are the process's own.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_set_limit(limit: i32, value: usize) -> Code {
    report(&Gpu::chosen().map_or(Ok(()), |gpu| check(unsafe { (gpu.driver.set_limit)(limit, value) })))
}

/// On the CPU, a launch has ended when it returns.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_synchronize() -> Code {
    report(&Gpu::chosen().map_or(Ok(()), Gpu::synchronize))
}
