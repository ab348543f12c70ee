//! Address space from the system. A page costs memory only once it is touched.

use std::ptr;

pub struct Pages {
    pub start: *mut u8,
    pub length: usize,
}

impl Pages {
    /// Stops the program if the system refuses, since a derivative has no way to fail.
    pub fn reserve(length: usize, purpose: &str) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let cause = std::io::Error::last_os_error();
            qopt_failure::stop(None, format_args!("cannot reserve {length} bytes for {purpose}: {cause}"));
        }
        Self { start: start.cast(), length }
    }

    pub fn end(&self) -> *mut u8 {
        self.start.wrapping_add(self.length)
    }

    /// Advice may be ignored.
    pub fn advise(&self, advice: libc::c_int) {
        unsafe { libc::madvise(self.start.cast(), self.length, advice) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}
