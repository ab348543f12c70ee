//! What the host code of a derivative calls where it cannot know whether an address is the host's or the GPU's.

use crate::driver::{Gpu, Handle};
use crate::memory::{self, Kind, locate, nearest};

/// Makes all that this thread has done on either side visible on the other.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_wait() {
    if let Some(gpu) = Gpu::opened() {
        crate::windows::close_all(gpu);
        gpu.finish_work();
    }
}

/// Whether a pointer leads into device memory, or just past it. If not, the host may now use what it leads to.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_is_on_device(pointer: Handle) -> bool {
    let kind = nearest(pointer).filter(|allocation| pointer <= allocation.end).map(|allocation| allocation.kind);
    if matches!(kind, Some(Kind::Host | Kind::Managed)) {
        Gpu::get().finish_work();
    }
    kind == Some(Kind::Device)
}

/// Where the host can make one access to these bytes, before its next call of this runtime.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_cuda_reach(address: Handle, bytes: usize, is_write: i32) -> Handle {
    let Some(allocation) = locate(address) else { return address };
    if allocation.kind == Kind::Device {
        return crate::windows::open(Gpu::get(), allocation, address..address + bytes, is_write != 0);
    }
    Gpu::get().finish_work();
    address
}

/// `memmove`, though device memory must not overlap.
///
/// # Safety
/// Both addresses are valid for `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_move(to: Handle, from: Handle, bytes: usize) {
    if bytes > 0 && (qopt_cuda_is_on_device(to) || qopt_cuda_is_on_device(from)) {
        let gpu = Gpu::get();
        gpu.insist(unsafe { memory::copy_on(gpu, to, from, bytes) }, "copy memory for a derivative");
    } else if bytes > 0 {
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
    }
}

/// `memset`.
///
/// # Safety
/// The address is valid for `bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_cuda_set(to: Handle, byte: i32, bytes: usize) {
    let gpu = Gpu::opened();
    if bytes > 0 {
        let outcome = unsafe { memory::fill(gpu, to, byte as u8, bytes) };
        gpu.inspect(|gpu| gpu.insist(outcome, "clear memory for a derivative"));
    }
}
