//! What `thread_local!` does, without `std`.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering};

const NO_KEY: u32 = u32::MAX;

/// A pointer of which each thread has its own. It starts as null.
pub struct Local<T>(AtomicU32, PhantomData<fn() -> T>);

impl<T> Local<T> {
    pub const fn new() -> Self {
        Self(AtomicU32::new(NO_KEY), PhantomData)
    }

    pub fn get(&self) -> *mut T {
        unsafe { libc::pthread_getspecific(self.key()) }.cast()
    }

    pub fn set(&self, value: *mut T) {
        unsafe { libc::pthread_setspecific(self.key(), value.cast()) };
    }

    fn key(&self) -> libc::pthread_key_t {
        if self.0.load(Ordering::Acquire) == NO_KEY {
            let mut key = 0;
            if unsafe { libc::pthread_key_create(&mut key, None) } != 0 {
                crate::stop(format_args!("no thread-specific key is left for the tape"));
            }
            if self.0.compare_exchange(NO_KEY, key, Ordering::AcqRel, Ordering::Acquire).is_err() {
                unsafe { libc::pthread_key_delete(key) };
            }
        }
        self.0.load(Ordering::Acquire)
    }
}

/// Calls `run` when this thread ends. Unlike a key's destructor, that keeps a shared library loaded until then.
pub fn at_thread_exit(run: unsafe extern "C" fn(*mut u8), argument: *mut u8) {
    unsafe extern "C" {
        static __dso_handle: c_void;
        fn __cxa_thread_atexit_impl(run: unsafe extern "C" fn(*mut u8), argument: *mut u8, home: *const c_void) -> i32;
    }
    unsafe { __cxa_thread_atexit_impl(run, argument, &raw const __dso_handle) };
}
