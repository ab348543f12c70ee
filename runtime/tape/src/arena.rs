//! The tape: a stack of chunks from which memory is taken by moving a cursor.
//!
//! A thread keeps its chunks between derivatives, because touching fresh pages costs more than most sweeps do.
//! Compiled code moves the cursor itself, and calls in here only to cross the limit or a deferred call.

use crate::local::{Local, at_thread_exit};
use crate::pages::Pages;
use alloc::{boxed::Box, vec, vec::Vec};
use core::ptr;

const LINE: usize = 64;
const FIRST_CHUNK: usize = 1 << 20;
/// The first chunk of a thread's own tape. Within one chunk, no touched memory is passed over.
const OWN_CHUNK: usize = 1 << 26;
/// Later chunks are this large at least.
const LARGE_CHUNK: usize = 1 << 28;

struct Deferred {
    function: unsafe extern "C" fn(*mut u8),
    argument: *mut u8,
    /// It runs when the tape is released to a mark before this place.
    after: Place,
}

/// A chunk's index and an address in it, in the order of allocation.
type Place = (usize, *mut u8);

/// `lower-tape` knows the first three fields.
#[repr(C)]
pub struct Tape {
    cursor: *mut u8,
    /// The end of what is ready in the current chunk, a multiple of the largest alignment.
    limit: *mut u8,
    /// Releasing to a mark between here and the cursor needs no more than moving the cursor.
    floor: *mut u8,
    chunks: Vec<Pages>,
    /// Where the cursor left each chunk before the current one.
    ends: Vec<*mut u8>,
    current: usize,
    deferred: Vec<Deferred>,
    /// A tape from `qopt_tape_create` that was released whole. It is freed when the thread leaves it.
    is_finished: bool,
    /// The tapes of the workers of parallel loops. Compiled code reads this as an array of pointers.
    #[allow(clippy::vec_box)]
    workers: Vec<Box<Tape>>,
    loans: Vec<Loan>,
}

/// What a worker's tape held before one parallel loop.
struct Loan {
    worker: usize,
    mark: *mut u8,
    /// It ends when the lender is released to a mark before this place.
    after: Place,
}

impl Tape {
    fn new() -> Self {
        Self::with_room(FIRST_CHUNK)
    }

    fn with_room(bytes: usize) -> Self {
        let first = Pages::reserve(bytes, "the tape");
        let (cursor, limit) = (first.start, first.start.wrapping_add(first.ready));
        Self {
            cursor,
            limit,
            floor: cursor,
            chunks: vec![first],
            ends: vec![],
            current: 0,
            deferred: vec![],
            is_finished: false,
            workers: vec![],
            loans: vec![],
        }
    }

    fn move_to(&mut self, (chunk, cursor): Place) {
        let pages = &mut self.chunks[chunk];
        pages.prepare(cursor as usize - pages.start as usize);
        (self.current, self.cursor, self.limit) = (chunk, cursor, pages.start.wrapping_add(pages.ready));
        let last_deferred = self.deferred.last().filter(|deferred| deferred.after.0 == chunk);
        self.floor = last_deferred.map_or(self.chunks[chunk].start, |deferred| deferred.after.1);
    }

    pub(crate) fn allocate(&mut self, bytes: usize) -> *mut u8 {
        let start = self.cursor.wrapping_add(self.cursor.align_offset(LINE));
        if bytes > self.chunks[self.current].end() as usize - start as usize {
            return self.grow(bytes);
        }
        self.move_to((self.current, start.wrapping_add(bytes)));
        start
    }

    fn grow(&mut self, bytes: usize) -> *mut u8 {
        self.ends.truncate(self.current);
        self.ends.push(self.cursor);
        let next = self.current + 1;
        if self.chunks.get(next).is_none_or(|chunk| chunk.length < bytes) {
            self.chunks.truncate(next);
            let length = bytes.max(LARGE_CHUNK).checked_next_multiple_of(FIRST_CHUNK).unwrap_or(usize::MAX);
            self.chunks.push(Pages::reserve(length, "the tape"));
        }
        let start = self.chunks[next].start;
        // At least a line, so that a mark at a chunk's start is never also the end of its neighbour.
        self.move_to((next, start.wrapping_add(bytes.max(LINE))));
        start
    }

    pub(crate) fn mark(&self) -> *mut u8 {
        self.cursor
    }

    /// How much was allocated since a mark, not counting the ends of chunks that were passed over.
    pub(crate) fn bytes_since(&self, mark: *mut u8) -> usize {
        let (chunk, mark) = self.place_of(mark);
        let end = |index: usize| if index == self.current { self.cursor } else { self.ends[index] };
        let first_loan = self.loans.partition_point(|loan| loan.after <= (chunk, mark));
        let loans = self.loans[first_loan..].iter().take(self.workers.len());
        let lent: usize = loans.map(|loan| self.workers[loan.worker].bytes_since(loan.mark)).sum();
        lent + (chunk..=self.current)
            .map(|index| end(index) as usize - self.chunks[index].start as usize)
            .sum::<usize>()
            - (mark as usize - self.chunks[chunk].start as usize)
    }

    fn place_of(&self, mark: *mut u8) -> Place {
        let holds_mark = |&chunk: &usize| self.chunks[chunk].start < mark && mark <= self.chunks[chunk].end();
        (0..=self.current).rev().find(holds_mark).map_or((0, self.chunks[0].start), |chunk| (chunk, mark))
    }

    pub(crate) fn release(&mut self, mark: *mut u8) {
        self.is_finished = mark.is_null();
        let place = self.place_of(mark);
        while let Some(deferred) = self.deferred.pop_if(|deferred| deferred.after > place) {
            unsafe { (deferred.function)(deferred.argument) }
        }
        while let Some(loan) = self.loans.pop_if(|loan| loan.after > place) {
            self.workers[loan.worker].release(loan.mark);
        }
        self.move_to(place);
    }

    fn lend(&mut self, count: usize) -> *const Box<Tape> {
        unsafe extern "C" fn nothing(_: *mut u8) {}
        self.workers.resize_with(count.max(self.workers.len()), || Box::new(Tape::new()));
        // This keeps compiled code from releasing past the loans by itself.
        self.defer(nothing, ptr::null_mut());
        let after = (self.current, self.cursor);
        self.loans.extend(self.workers.iter().enumerate().map(|(worker, tape)| Loan {
            worker,
            mark: tape.cursor,
            after,
        }));
        self.workers.as_ptr()
    }

    pub(crate) fn defer(&mut self, function: unsafe extern "C" fn(*mut u8), argument: *mut u8) {
        // Taking a byte puts the call after every earlier mark.
        if self.cursor == self.chunks[self.current].end() {
            self.grow(1);
        }
        let after = (self.current, self.cursor.wrapping_add(1));
        self.deferred.push(Deferred { function, argument, after });
        self.move_to(after);
    }
}

static OWN: Local<Tape> = Local::new();
static CURRENT: Local<Tape> = Local::new();

#[cold]
fn make_own_tape() -> *mut Tape {
    unsafe extern "C" fn free(tape: *mut u8) {
        // A later destructor may still take a derivative.
        [&OWN, &CURRENT].iter().for_each(|local| local.set(ptr::null_mut()));
        drop(unsafe { Box::from_raw(tape.cast::<Tape>()) });
    }
    let tape = Box::into_raw(Box::new(Tape::with_room(OWN_CHUNK)));
    at_thread_exit(free, tape.cast());
    [&OWN, &CURRENT].iter().for_each(|local| local.set(tape));
    tape
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_tape_current() -> *mut Tape {
    let tape = CURRENT.get();
    if tape.is_null() { make_own_tape() } else { tape }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_tape_create() -> *mut Tape {
    Box::into_raw(Box::new(Tape::new()))
}

/// # Safety
/// `tape` must come from one of the two functions above, and must not have been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_tape_switch(tape: *mut Tape) -> *mut Tape {
    let previous = qopt_tape_current();
    CURRENT.set(tape);
    if unsafe { (*previous).is_finished } {
        drop(unsafe { Box::from_raw(previous) });
    }
    previous
}

/// Empties this thread's tape, after the code that used it has stopped.
pub fn abandon() {
    if !CURRENT.get().is_null() {
        CURRENT.set(OWN.get());
        // SAFETY: it is the thread's own tape, and nothing runs on it.
        let tape = unsafe { &mut *CURRENT.get() };
        tape.release(tape.chunks[0].start);
    }
}

/// Gives `count` tapes, whose new contents last until the current tape is released past this point.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_tape_lend(count: usize) -> *const Box<Tape> {
    // SAFETY: the current tape is alive, and only this thread uses it.
    unsafe { (*qopt_tape_current()).lend(count) }
}

/// Takes `bytes` that do not fit below the limit.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_tape_grow(tape: &mut Tape, bytes: usize) -> *mut u8 {
    tape.allocate(bytes)
}

/// A null mark releases a tape from `qopt_tape_create` whole.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_tape_release(tape: &mut Tape, mark: *mut u8) {
    tape.release(mark)
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_tape_defer(tape: &mut Tape, function: unsafe extern "C" fn(*mut u8), argument: *mut u8) {
    tape.defer(function, argument)
}

/// The rows that the iterations of a loop fill.
#[repr(C)]
pub struct Rows {
    next: *mut u8,
    previous: *mut u8,
}

/// Where the row that was just filled is kept: in the one before, if they are equal.
///
/// # Safety
/// The rows must be `bytes` long. The previous one may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_tape_share(rows: &mut Rows, bytes: usize) -> *mut u8 {
    if rows.previous.is_null() || unsafe { libc::memcmp(rows.previous.cast(), rows.next.cast(), bytes) } != 0 {
        *rows = Rows { previous: rows.next, next: unsafe { (*qopt_tape_current()).allocate(bytes) } };
    }
    rows.previous
}

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" fn count(counter: *mut u8) {
        unsafe { *counter += 1 }
    }

    #[test]
    fn deferred_calls_run_when_their_mark_is_released() {
        let (mut tape, mut outer, mut inner) = (Tape::new(), 0, 0);
        let first = tape.cursor;
        tape.defer(count, &mut outer);
        let second = tape.cursor;
        tape.grow(2 * FIRST_CHUNK);
        tape.defer(count, &mut inner);
        tape.release(second);
        assert_eq!((outer, inner, tape.cursor, tape.floor), (0, 1, second, second));
        tape.release(first);
        assert_eq!((outer, inner, tape.cursor, tape.floor), (1, 1, first, first));
    }

    #[test]
    fn what_workers_store_counts_for_the_lender_and_is_released_with_it() {
        let mut tape = Tape::new();
        let mark = tape.cursor;
        for _ in 0..2 {
            tape.lend(2);
            tape.workers[1].allocate(1024);
        }
        assert_eq!(tape.bytes_since(mark), 2 + 2048);
        tape.release(mark);
        assert_eq!(tape.workers[1].cursor, tape.workers[1].chunks[0].start);
    }

    #[test]
    fn the_limit_moves_within_a_chunk() {
        let mut tape = Tape::with_room(OWN_CHUNK);
        let (first, second) = (tape.allocate(5 << 20), tape.allocate(1 << 20));
        assert_eq!(second, first.wrapping_add(5 << 20));
        assert_eq!(tape.limit, first.wrapping_add(8 << 20));
    }

    #[test]
    fn chunks_are_kept_for_the_next_derivative() {
        let mut tape = Tape::new();
        let (mark, large) = (tape.cursor, tape.grow(3 * FIRST_CHUNK));
        tape.release(mark);
        assert_eq!(tape.grow(2 * FIRST_CHUNK), large);
    }
}
