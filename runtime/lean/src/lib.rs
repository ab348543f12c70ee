//! The tape and the threads without Rust's standard library, which would add 400 KB to a program's resident memory.
//!
//! Most derivatives need no more. `qopt-embed` compiles this crate with `panic=abort`, which Cargo cannot do for one
//! crate, and makes its symbols weak: a program that needs anything else gets all of them from the whole runtime.

#![no_std]
#![allow(dead_code, reason = "the modules also serve hosts that call them from Rust")]

extern crate alloc;

#[path = "../../tape/src/arena.rs"]
mod arena;
#[path = "../../tape/src/checkpoint.rs"]
mod checkpoint;
#[path = "../../threads/src/copies.rs"]
mod copies;
#[path = "../../tape/src/local.rs"]
mod local;
#[path = "../../tape/src/pages.rs"]
mod pages;
#[path = "../../threads/src/pool.rs"]
mod pool;
#[path = "../../threads/src/ranges.rs"]
mod ranges;

use core::alloc::{GlobalAlloc, Layout};
use core::fmt::{self, Write};

/// Nothing here is aligned more strictly than `malloc` aligns.
struct Malloc;

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { libc::malloc(layout.size()).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { libc::free(block.cast()) }
    }
}

struct StandardError;

impl Write for StandardError {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // Nothing can be done about a closed standard error.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        Ok(())
    }
}

fn stop(reason: fmt::Arguments) -> ! {
    _ = writeln!(StandardError, "error: {reason}");
    unsafe { libc::exit(1) }
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo) -> ! {
    stop(format_args!("{}", panic.message()))
}

fn survives(work: &dyn Fn()) -> bool {
    work();
    true
}

/// The cores that the process may run on, or as many as its container has time for.
fn cores() -> usize {
    let mut set = unsafe { core::mem::zeroed() };
    unsafe { libc::sched_getaffinity(0, size_of_val(&set), &mut set) };
    (unsafe { libc::CPU_COUNT(&set) } as usize).min(quota().unwrap_or(usize::MAX)).max(1)
}

/// A control group states its time and the period in which it gets that, or `max`.
fn quota() -> Option<usize> {
    let mut buffer = [0; 64];
    let file = unsafe { libc::open(c"/sys/fs/cgroup/cpu.max".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
    (file >= 0).then_some(())?;
    let length = unsafe { libc::read(file, buffer.as_mut_ptr().cast(), buffer.len()) };
    unsafe { libc::close(file) };
    let mut numbers =
        str::from_utf8(buffer.get(..length as usize)?).ok()?.split_ascii_whitespace().map(str::parse::<usize>);
    numbers.next()?.ok()?.checked_div(numbers.next()?.ok()?)
}
