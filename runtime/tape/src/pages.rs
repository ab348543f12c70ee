//! Address space from the system. A page costs memory only once it is touched.

use core::ffi::CStr;
use core::ptr;

const HUGE_PAGE: usize = 2 << 20;
/// Vector code may touch a few elements after the end. A whole huge page keeps the mapping aligned to one.
const SLACK: usize = HUGE_PAGE;
/// Beside this much memory, a huge page that is partly used is a negligible waste.
const VAST: usize = 64 << 20;
/// Linux's number for merging small pages into huge ones at once. Before 6.1 it is refused, and they merge later.
const MADV_COLLAPSE: libc::c_int = 25;

pub struct Pages {
    pub start: *mut u8,
    pub length: usize,
    /// How many bytes may be used without a call of [`Pages::prepare`].
    pub ready: usize,
}

impl Pages {
    /// Stops the program if the system refuses, since a derivative has no way to fail.
    pub fn reserve(length: usize, purpose: &str) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = unsafe {
            libc::mmap(ptr::null_mut(), length.saturating_add(SLACK), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        if start == libc::MAP_FAILED {
            let cause = unsafe { CStr::from_ptr(libc::strerror(*libc::__errno_location())) };
            let cause = cause.to_str().unwrap_or_default();
            crate::stop(format_args!("cannot reserve {length} bytes for {purpose}: {cause}"));
        }
        Self { start: start.cast(), length, ready: length.min(HUGE_PAGE) }
    }

    pub fn end(&self) -> *mut u8 {
        self.start.wrapping_add(self.length)
    }

    /// Makes more than `used` bytes ready, if there are more. Only the huge pages that they fill are asked for.
    pub fn prepare(&mut self, used: usize) {
        if used < self.ready || self.ready == self.length {
            return;
        }
        let (current, filled) = (self.ready - HUGE_PAGE, used / HUGE_PAGE * HUGE_PAGE);
        let is_creeping = filled == self.ready && used > VAST;
        self.advise(0, if is_creeping { self.length } else { filled }, libc::MADV_HUGEPAGE);
        self.advise(current, HUGE_PAGE, MADV_COLLAPSE);
        self.ready = if is_creeping { self.length } else { self.length.min(filled + HUGE_PAGE) };
    }

    /// Advice may be ignored.
    pub fn advise(&self, offset: usize, length: usize, advice: libc::c_int) {
        unsafe { libc::madvise(self.start.wrapping_add(offset).cast(), length, advice) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        unsafe { libc::munmap(self.start.cast(), self.length + SLACK) };
    }
}
