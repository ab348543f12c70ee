//! Allocations and copies. On the CPU all kinds of memory are the heap's, and mistakes still get CUDA's error codes.

use crate::driver::{Gpu, Handle, check, output};
use crate::errors::{Code, INVALID_VALUE, OUT_OF_MEMORY, report};
use std::collections::BTreeMap;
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

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: Handle,
    pub end: Handle,
    pub kind: Kind,
}

/// By their addresses.
fn allocations() -> MutexGuard<'static, BTreeMap<Handle, Allocation>> {
    static ALLOCATIONS: Mutex<BTreeMap<Handle, Allocation>> = Mutex::new(BTreeMap::new());
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The last allocation that starts at or before `address`.
pub fn nearest(address: Handle) -> Option<Allocation> {
    allocations().range(..=address).next_back().map(|(_, &allocation)| allocation)
}

pub fn locate(address: Handle) -> Option<Allocation> {
    nearest(address).filter(|allocation| address < allocation.end)
}

fn check_range(address: Handle, bytes: usize) -> Result<(), Code> {
    let fits = address != 0 && locate(address).is_none_or(|allocation| bytes <= allocation.end - address);
    if fits { Ok(()) } else { Err(INVALID_VALUE) }
}

pub fn allocate_on(gpu: &Gpu, bytes: usize, kind: Kind) -> Result<Handle, Code> {
    output(|address| unsafe {
        match kind {
            Kind::Host => (gpu.driver.allocate_host)(address, bytes),
            Kind::Managed => (gpu.driver.allocate_managed)(address, bytes, ANY_STREAM),
            _ => (gpu.driver.allocate)(address, bytes),
        }
    })
}

/// Takes at least one byte.
pub fn allocate(gpu: Option<&Gpu>, bytes: usize, kind: Kind) -> Result<Handle, Code> {
    let start = match gpu {
        Some(gpu) => allocate_on(gpu, bytes, kind),
        None => Some(unsafe { libc::memalign(ALIGNMENT, bytes) } as Handle).filter(|&at| at != 0).ok_or(OUT_OF_MEMORY),
    }?;
    allocations().insert(start, Allocation { start, end: start + bytes, kind });
    Ok(start)
}

pub fn free(gpu: Option<&Gpu>, address: Handle) -> Result<(), Code> {
    let kind = allocations().remove(&address).ok_or(INVALID_VALUE)?.kind;
    let Some(gpu) = gpu else {
        unsafe { libc::free(address as *mut libc::c_void) };
        return Ok(());
    };
    crate::shadows::free_those_of(gpu, address);
    let free = if kind == Kind::Host { gpu.driver.free_host } else { gpu.driver.free };
    gpu.synchronize().and(check(unsafe { free(address) }))
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_allocate(bytes: usize, kind: Kind) -> Handle {
    let gpu = Gpu::chosen();
    let mut address = if bytes == 0 { Ok(0) } else { allocate(gpu, bytes, kind) };
    if let (Err(OUT_OF_MEMORY), Some(gpu)) = (address, gpu) {
        crate::tape::free_unused(gpu);
        address = allocate(Some(gpu), bytes, kind);
    }
    report(&address);
    address.unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_free(address: Handle) {
    report(&if address == 0 { Ok(()) } else { free(Gpu::chosen(), address) });
}

/// A copy within the device is only queued. Any other has ended when this returns.
///
/// # Safety
/// Memory that CUDA did not allocate must be valid for `bytes`.
pub unsafe fn copy_on(gpu: &Gpu, to: Handle, from: Handle, bytes: usize) -> Result<(), Code> {
    gpu.begin_work();
    check(unsafe { (gpu.driver.copy)(to, from, bytes) })?;
    let is_queued = [to, from].into_iter().all(|address| qopt_cuda_memory_type(address) == Kind::Device);
    if is_queued { Ok(()) } else { gpu.synchronize() }
}

/// # Safety
/// Memory that CUDA did not allocate must be valid for `bytes`.
pub unsafe fn fill(gpu: Option<&Gpu>, to: Handle, byte: u8, bytes: usize) -> Result<(), Code> {
    let Some((gpu, allocation)) = gpu.zip(locate(to)) else {
        unsafe { std::ptr::write_bytes(to as *mut u8, byte, bytes) };
        return Ok(());
    };
    gpu.begin_work();
    check(unsafe { (gpu.driver.fill)(to, byte, bytes) })?;
    // As in CUDA, pinned memory is filled when this returns.
    if allocation.kind == Kind::Host { gpu.synchronize() } else { Ok(()) }
}

/// # Safety
/// Memory that CUDA did not allocate must be valid for `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_copy(to: Handle, from: Handle, bytes: usize) {
    let copy = || {
        check_range(to, bytes).and(check_range(from, bytes))?;
        match Gpu::chosen() {
            Some(gpu) => unsafe { copy_on(gpu, to, from, bytes) }?,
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
    let fill = || check_range(to, bytes).and_then(|()| unsafe { fill(Gpu::chosen(), to, byte as u8, bytes) });
    report(&if bytes == 0 { Ok(()) } else { fill() });
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_memory_type(address: Handle) -> Kind {
    locate(address).map_or(Kind::Unregistered, |allocation| allocation.kind)
}
