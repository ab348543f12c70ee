//! NVIDIA's driver, loaded at run time. The signatures are those of the CUDA Driver API's reference.

use crate::errors::{Code, SUCCESS, report, stop};
use libloading::Library;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

const LIBRARY: &str = "libcuda.so.1";

/// A context, module or function of the driver, or an address in the space that the host and the device share.
pub type Handle = usize;

macro_rules! driver {
    ($($field:ident = $symbol:literal ($($parameter:ty),*);)*) => {
        pub struct Driver {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Code,)*
        }

        impl Driver {
            unsafe fn load() -> Result<Self, libloading::Error> {
                let library = Box::leak(Box::new(unsafe { Library::new(LIBRARY) }?));
                Ok(Self { $($field: *unsafe { library.get($symbol) }?,)* })
            }
        }
    };
}

driver! {
    initialize = b"cuInit"(u32);
    error_text = b"cuGetErrorString"(Code, *mut *const c_char);
    device = b"cuDeviceGet"(*mut i32, i32);
    device_name = b"cuDeviceGetName"(*mut c_char, i32, i32);
    attribute = b"cuDeviceGetAttribute"(*mut i32, i32, i32);
    retain_context = b"cuDevicePrimaryCtxRetain"(*mut Handle, i32);
    set_context = b"cuCtxSetCurrent"(Handle);
    set_limit = b"cuCtxSetLimit"(i32, usize);
    synchronize = b"cuCtxSynchronize"();
    memory_size = b"cuMemGetInfo_v2"(*mut usize, *mut usize);
    allocate = b"cuMemAlloc_v2"(*mut Handle, usize);
    allocate_managed = b"cuMemAllocManaged"(*mut Handle, usize, u32);
    allocate_host = b"cuMemAllocHost_v2"(*mut Handle, usize);
    free = b"cuMemFree_v2"(Handle);
    free_host = b"cuMemFreeHost"(Handle);
    copy = b"cuMemcpy"(Handle, Handle, usize);
    fill = b"cuMemsetD8_v2"(Handle, u8, usize);
    load_module = b"cuModuleLoadData"(*mut Handle, *const c_void);
    function = b"cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
    set_function_attribute = b"cuFuncSetAttribute"(Handle, i32, i32);
    launch = b"cuLaunchKernel"(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *mut c_void, *mut *mut c_void);
}

pub struct Gpu {
    pub driver: Driver,
    pub device: i32,
    context: Handle,
}

static GPU: OnceLock<Result<Gpu, String>> = OnceLock::new();
static IS_CHOSEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether this thread has given the GPU work since it last waited.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

#[unsafe(no_mangle)]
pub extern "C" fn qopt_cuda_use_gpu() {
    IS_CHOSEN.store(true, Ordering::Relaxed);
}

pub fn check(code: Code) -> Result<(), Code> {
    if code == SUCCESS { Ok(()) } else { Err(code) }
}

/// What a driver call writes through its first parameter.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Code) -> Result<T, Code> {
    let mut value = T::default();
    check(call(&raw mut value)).map(|()| value)
}

impl Gpu {
    /// `None` if kernels run on the CPU.
    pub fn chosen() -> Option<&'static Self> {
        IS_CHOSEN.load(Ordering::Relaxed).then(Self::get)
    }

    /// `None` if nothing has needed the GPU yet.
    pub fn opened() -> Option<&'static Self> {
        GPU.get().map(|_| Self::get())
    }

    /// Ends the program if there is no GPU to be had.
    pub fn get() -> &'static Self {
        thread_local!(static IS_CURRENT: Cell<bool> = const { Cell::new(false) });
        let gpu = GPU.get_or_init(Self::open).as_ref().unwrap_or_else(|why| {
            stop(format!("this program was built for a GPU, but {why}; build it without `-arch=` to run it on the CPU"))
        });
        if !IS_CURRENT.replace(true) {
            gpu.insist(check(unsafe { (gpu.driver.set_context)(gpu.context) }), "use the GPU from this thread");
        }
        gpu
    }

    fn open() -> Result<Self, String> {
        let driver =
            unsafe { Driver::load() }.map_err(|error| format!("NVIDIA's driver cannot be loaded ({error})"))?;
        let start = || unsafe {
            check((driver.initialize)(0))?;
            let device = output(|device| (driver.device)(device, 0))?;
            Ok((device, output(|context| (driver.retain_context)(context, device))?))
        };
        let (device, context) = start().map_err(|code| format!("the driver says: {}", driver.describe(code)))?;
        Ok(Self { driver, device, context })
    }

    /// Ends the program on an error.
    pub fn insist<T>(&self, outcome: Result<T, Code>, purpose: &str) -> T {
        outcome.unwrap_or_else(|code| stop(format!("cannot {purpose}: {}", self.driver.describe(code))))
    }

    pub fn memory_size(&self, only_free: bool) -> usize {
        let (mut free, mut total) = (0, 0);
        report(&check(unsafe { (self.driver.memory_size)(&raw mut free, &raw mut total) }));
        if only_free { free } else { total }
    }

    /// Precedes each launch, copy and fill.
    pub fn begin_work(&self) {
        crate::windows::close_all(self);
        IS_BUSY.set(true);
    }

    pub fn synchronize(&self) -> Result<(), Code> {
        crate::windows::close_all(self);
        IS_BUSY.set(false);
        check(unsafe { (self.driver.synchronize)() })
    }

    /// Waits for this thread's work, for a derivative. That has no way to fail, so an error ends the program.
    pub fn finish_work(&self) {
        if IS_BUSY.get() {
            self.insist(self.synchronize(), "run a derivative on the GPU");
        }
    }
}

impl Driver {
    fn describe(&self, code: Code) -> String {
        let mut text = std::ptr::null();
        match unsafe { (self.error_text)(code, &raw mut text) } {
            SUCCESS => unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned(),
            _ => format!("error {code}"),
        }
    }
}
