//! The workers. They stay awake for a while between jobs, since loops tend to come in quick succession and waking a
//! thread takes as long as a short loop. A job never waits for a worker that has not joined it.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

/// A waiting thread spins this often between its offers of the core to other threads.
const SPINS: u32 = 64;
/// About two milliseconds on an idle core.
const OFFERS_BEFORE_SLEEP: u32 = 1000;
/// As much as a main thread gets, since compiled loop bodies keep their arrays on the stack.
const STACK_BYTES: usize = 8 << 20;

struct Job<'a> {
    work: &'a (dyn Fn() + Sync),
    panicked: AtomicBool,
}

/// Held by the thread whose job is running.
static BUSY: AtomicBool = AtomicBool::new(false);
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static JOB: AtomicPtr<Job<'static>> = AtomicPtr::new(ptr::null_mut());
/// Where the last job was posted.
static OWNER_CORE: AtomicUsize = AtomicUsize::new(0);
/// Workers sleep on this word.
static JOBS_POSTED: AtomicU32 = AtomicU32::new(0);
/// Raised before a worker's last look at `JOBS_POSTED`.
static SLEEPERS: AtomicUsize = AtomicUsize::new(0);
/// Workers that may hold a reference to the job. Raised before `JOB` is read.
static JOINED: AtomicUsize = AtomicUsize::new(0);

/// Takes the job back when it is dropped, even by a panic.
struct Posting;

impl Drop for Posting {
    fn drop(&mut self) {
        JOB.store(ptr::null_mut(), SeqCst);
        while !comes_soon(|| JOINED.load(SeqCst) == 0) {}
        BUSY.store(false, SeqCst);
    }
}

/// Runs `work` on this thread, and on each worker that arrives before this thread has finished.
pub fn share(work: &(dyn Fn() + Sync)) {
    if BUSY.swap(true, SeqCst) {
        return work();
    }
    let job = Job { work, panicked: AtomicBool::new(false) };
    let posting = Posting;
    JOB.store(ptr::from_ref(&job).cast_mut().cast(), SeqCst);
    OWNER_CORE.store(current_core(), SeqCst);
    JOBS_POSTED.fetch_add(1, SeqCst);
    if !HAS_STARTED.swap(true, SeqCst) {
        start_workers();
    } else if SLEEPERS.load(SeqCst) > 0 {
        futex(libc::FUTEX_WAKE, i32::MAX as u32);
    }
    work();
    drop(posting);
    assert!(!job.panicked.load(SeqCst), "a parallel loop panicked");
}

/// A thread that the system refuses to start is done without.
fn start_workers() {
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (attributes, thread) = (attributes.as_mut_ptr(), thread.as_mut_ptr());
    // SAFETY: the attributes are initialised first.
    unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstacksize(attributes, STACK_BYTES);
        (1..crate::ranges::thread_count())
            .all(|_| libc::pthread_create(thread, attributes, serve, ptr::null_mut()) == 0);
        libc::pthread_attr_destroy(attributes);
    }
}

extern "C" fn serve(_: *mut c_void) -> *mut c_void {
    let mut seen = 0;
    loop {
        while !comes_soon(|| JOBS_POSTED.load(SeqCst) != seen) {
            SLEEPERS.fetch_add(1, SeqCst);
            futex(libc::FUTEX_WAIT, seen);
            SLEEPERS.fetch_sub(1, SeqCst);
        }
        seen = JOBS_POSTED.load(SeqCst);
        keep_off(OWNER_CORE.load(SeqCst));
        JOINED.fetch_add(1, SeqCst);
        // SAFETY: `share` clears `JOB` and then waits for `JOINED` to be zero before the job dies.
        if let Some(job) = unsafe { JOB.load(SeqCst).as_ref() } {
            job.panicked.fetch_or(!crate::survives(job.work), SeqCst);
        }
        JOINED.fetch_sub(1, SeqCst);
    }
}

fn current_core() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::sched_getcpu() as usize }
}

/// Moves this thread if it is on `core` and there are cores enough. A scheduler may start or wake a thread beside the one
/// that asked for it, and leave it there for a good part of a second.
fn keep_off(core: usize) {
    if current_core() != core || core >= libc::CPU_SETSIZE as usize {
        return;
    }
    // SAFETY: the sets are plain bits, and their size is given.
    unsafe {
        let mut allowed: libc::cpu_set_t = core::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        if libc::CPU_COUNT(&allowed) as usize >= crate::ranges::thread_count() {
            let mut others = allowed;
            libc::CPU_CLR(core, &mut others);
            [others, allowed].iter().for_each(|set| _ = libc::sched_setaffinity(0, size_of_val(set), set));
        }
    }
}

/// Sleeps while `JOBS_POSTED` holds `value`, or wakes that many sleepers.
fn futex(operation: libc::c_int, value: u32) {
    let (word, no_timeout) = (JOBS_POSTED.as_ptr(), ptr::null::<libc::timespec>());
    // SAFETY: the word is a static.
    unsafe { libc::syscall(libc::SYS_futex, word, operation | libc::FUTEX_PRIVATE_FLAG, value, no_timeout) };
}

fn comes_soon(ready: impl Fn() -> bool) -> bool {
    for _ in 0..OFFERS_BEFORE_SLEEP {
        for _ in 0..SPINS {
            if ready() {
                return true;
            }
            core::hint::spin_loop();
        }
        // SAFETY: it has no conditions.
        unsafe { libc::sched_yield() };
    }
    false
}
