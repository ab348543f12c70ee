//! Address space from the system. A page costs memory only once it is touched.

use std::ptr;
use std::sync::OnceLock;

type Reserve = fn(usize) -> *mut u8;
type Release = fn(*mut u8);

/// How to take memory and give it back, if not from the system.
static SOURCE: OnceLock<(Reserve, Release)> = OnceLock::new();

/// Makes tapes from now on lie in other memory, such as a GPU can reach.
pub fn use_memory(reserve: Reserve, release: Release) {
    SOURCE.get_or_init(|| (reserve, release));
}

/// Vector code may touch a few elements after the end. A whole huge page keeps the mapping aligned to one.
const SLACK: usize = 2 << 20;

pub struct Pages {
    pub start: *mut u8,
    pub length: usize,
    release: Option<Release>,
}

impl Pages {
    /// Stops the program if the system refuses, since a derivative has no way to fail.
    pub fn reserve(length: usize, purpose: &str) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = unsafe {
            libc::mmap(ptr::null_mut(), length.saturating_add(SLACK), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        if start == libc::MAP_FAILED {
            let cause = std::io::Error::last_os_error();
            qopt_failure::stop(None, format_args!("cannot reserve {length} bytes for {purpose}: {cause}"));
        }
        Self { start: start.cast(), length, release: None }
    }

    pub fn for_tape(length: usize) -> Self {
        match SOURCE.get() {
            // Launch after launch asks for the same large stretch and keeps a little of it.
            Some(&(reserve, release)) => {
                Self { start: reserve(2 * length + SLACK), length: 2 * length, release: Some(release) }
            }
            None => Self::reserve(length, "the tape"),
        }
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
        match self.release {
            Some(release) => release(self.start),
            None => _ = unsafe { libc::munmap(self.start.cast(), self.length + SLACK) },
        }
    }
}
