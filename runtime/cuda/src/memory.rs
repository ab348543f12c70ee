//! Allocations and copies. On the CPU all kinds of memory are the heap's, and mistakes still get CUDA's error codes.

use crate::driver::{Gpu, Handle, check, output};
use crate::errors::{Code, INVALID_VALUE, OUT_OF_MEMORY, report};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// As `cudaMalloc` promises.
const ALIGNMENT: usize = 256;
/// `CU_MEM_ATTACH_GLOBAL`.
const ANY_STREAM: u32 = 1;

/// `cudaMemoryType`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
#[allow(dead_code, reason = "callers in C name the others")]
pub enum Kind {
    Unregistered,
    Host,
    Device,
    Managed,
}

/// Whether host code may touch device memory, as the derivative of a launch does.
pub static IS_ALL_MANAGED: AtomicBool = AtomicBool::new(false);

/// The size and kind of each allocation, by its address.
fn allocations() -> MutexGuard<'static, BTreeMap<Handle, (usize, Kind)>> {
    static ALLOCATIONS: Mutex<BTreeMap<Handle, (usize, Kind)>> = Mutex::new(BTreeMap::new());
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes from `address` to the end of its allocation, and the kind of that.
fn locate(address: Handle) -> Option<(usize, Kind)> {
    let (start, (size, kind)) = allocations().range(..=address).next_back().map(|(&start, &about)| (start, about))?;
    (address - start < size).then(|| (size - (address - start), kind))
}

fn check_range(address: Handle, bytes: usize) -> Result<(), Code> {
    let fits = address != 0 && locate(address).is_none_or(|(left, _)| bytes <= left);
    if fits { Ok(()) } else { Err(INVALID_VALUE) }
}

pub fn allocate_on(gpu: &Gpu, bytes: usize, kind: Kind) -> Result<Handle, Code> {
    output(|address| unsafe {
        match kind {
            Kind::Host => (gpu.driver.allocate_host)(address, bytes),
            Kind::Device if !IS_ALL_MANAGED.load(Ordering::Relaxed) => (gpu.driver.allocate)(address, bytes),
            _ => (gpu.driver.allocate_managed)(address, bytes, ANY_STREAM),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_allocate(bytes: usize, kind: Kind) -> Handle {
    let address = match Gpu::chosen() {
        _ if bytes == 0 => Ok(0),
        Some(gpu) => allocate_on(gpu, bytes, kind),
        None => Some(unsafe { libc::memalign(ALIGNMENT, bytes) } as Handle).filter(|&at| at != 0).ok_or(OUT_OF_MEMORY),
    };
    report(&address);
    allocations().extend(address.ok().filter(|_| bytes > 0).map(|address| (address, (bytes, kind))));
    address.unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_free(address: Handle) {
    let known = allocations().remove(&address);
    report(&match (known, Gpu::chosen()) {
        _ if address == 0 => Ok(()),
        (None, _) => Err(INVALID_VALUE),
        (Some((_, Kind::Host)), Some(gpu)) => check(unsafe { (gpu.driver.free_host)(address) }),
        (Some(_), Some(gpu)) => gpu.synchronize().and(check(unsafe { (gpu.driver.free)(address) })),
        (Some(_), None) => {
            unsafe { libc::free(address as *mut libc::c_void) };
            Ok(())
        }
    });
}

/// # Safety
/// Memory that CUDA did not allocate must be valid for `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_copy(to: Handle, from: Handle, bytes: usize) {
    let copy = || {
        check_range(to, bytes).and(check_range(from, bytes))?;
        match Gpu::chosen() {
            Some(gpu) => check(unsafe { (gpu.driver.copy)(to, from, bytes) }).and(gpu.synchronize())?,
            None => unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) },
        }
        Ok(())
    };
    report(&if bytes == 0 { Ok(()) } else { copy() });
}

/// # Safety
/// Memory that CUDA did not allocate must be valid for `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_fill(to: Handle, byte: i32, bytes: usize) {
    let fill = || {
        check_range(to, bytes)?;
        match Gpu::chosen().filter(|_| locate(to).is_some()) {
            Some(gpu) => check(unsafe { (gpu.driver.fill)(to, byte as u8, bytes) })?,
            None => unsafe { std::ptr::write_bytes(to as *mut u8, byte as u8, bytes) },
        }
        Ok(())
    };
    report(&if bytes == 0 { Ok(()) } else { fill() });
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_memory_type(address: Handle) -> Kind {
    locate(address).map_or(Kind::Unregistered, |(_, kind)| kind)
}
