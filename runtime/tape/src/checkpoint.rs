//! Decides how a long loop is cut into segments, and keeps the snapshots from which they are run again.
//!
//! While the rest of the loop's tape is expected to fit its allowance, segments are only ever longer and all are kept.
//! Otherwise each starts with a snapshot of the loop's state, and its tape is dropped when the next begins. These are
//! sized so that their tape and all the snapshots are about equally large, which makes the sum least.
//!
//! The allowance is the user's budget. By default it is also no more than the tape would take without its *spare*
//! values, which are stored only because that is faster than recomputing them.

use crate::arena::{Tape, qopt_tape_current};
use alloc::{boxed::Box, vec, vec::Vec};
use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::{AtomicUsize, Ordering};

const DEFAULT_BUDGET: usize = 256 << 20;
/// A tape up to this size keeps its spare values, since dropping them would save next to nothing.
const MODEST: usize = 1 << 20;
/// A segment's tape may be this large whatever the budget, since shorter ones would save nothing.
const SMALLEST_SEGMENT: usize = 1 << 18;
/// How much longer than all before it a segment may be, while the size of an iteration is still a guess.
const GROWTH: usize = 7;

/// The user's, if there is one.
fn budget() -> Option<usize> {
    const UNREAD: usize = usize::MAX;
    const UNSET: usize = UNREAD - 1;
    static BUDGET: AtomicUsize = AtomicUsize::new(UNREAD);
    if BUDGET.load(Ordering::Relaxed) == UNREAD {
        let text = unsafe { libc::getenv(c"QOPT_TAPE_BUDGET".as_ptr()).as_ref().map(|text| CStr::from_ptr(text)) };
        let parse = |text: &CStr| match text.to_str().ok().and_then(parse_size) {
            Some(bytes) => bytes.min(UNSET - 1),
            None => crate::stop(format_args!("QOPT_TAPE_BUDGET is {text:?}, and should be a size such as 500M or 4G")),
        };
        BUDGET.store(text.map_or(UNSET, parse), Ordering::Relaxed);
    }
    Some(BUDGET.load(Ordering::Relaxed)).filter(|&bytes| bytes != UNSET)
}

fn parse_size(text: &str) -> Option<usize> {
    let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let power = ["", "K", "M", "G", "T"].iter().position(|unit| unit.eq_ignore_ascii_case(&text[digits.len()..]))?;
    digits.parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}

/// Compiled code knows the first four fields. The forward loop sets all of them but `start`.
#[repr(C)]
pub struct Segment {
    start: usize,
    end: usize,
    /// Where its stored values are. Null if it has to be run again.
    record: *mut u8,
    continues: usize,
    snapshot: *mut u8,
}

/// Runs the iterations of one segment, given its context.
type Forward = unsafe extern "C-unwind" fn(*mut u8, *mut Segment);

pub struct Schedule {
    tape: *mut Tape,
    forward: Option<(Forward, *mut u8)>,
    /// The start and length of all memory that an iteration may change.
    state: Vec<(*mut u8, usize)>,
    is_safe: bool,
    segments: Vec<Segment>,
    recorded_bytes: usize,
    /// The snapshots, and the tapes that were not dropped.
    held_bytes: usize,
    /// What an iteration stores that it need not.
    spare_bytes: usize,
    /// Whether each iteration stores just the least that the forward loop states, so that nothing has to be guessed.
    is_even: bool,
    /// The end of the tape before the segment that is running.
    mark: *mut u8,
    /// The state and the end of the tape as the backward sweep found them, once a segment has run again.
    resumed: Option<(Vec<u8>, *mut u8)>,
}

impl Schedule {
    fn state_bytes(&self) -> usize {
        self.state.iter().map(|&(_, length)| length).sum()
    }

    unsafe fn transfer(&self, mut snapshot: *mut u8, is_restoring: bool) {
        for &(memory, length) in &self.state {
            let (from, to) = if is_restoring { (snapshot, memory) } else { (memory, snapshot) };
            unsafe { ptr::copy_nonoverlapping(from, to, length) };
            snapshot = snapshot.wrapping_add(length);
        }
    }

    /// The length of the next segment, and whether its tape will be dropped.
    fn plan(&self, done: usize, total: Option<usize>, least_bytes: usize) -> (usize, bool) {
        let each = (self.recorded_bytes / done.max(1)).max(least_bytes).max(1);
        let left = total.map_or(usize::MAX, |total| total - done);
        let length = if self.is_even { left } else { left.min((done * GROWTH).max(1)) };
        let ahead = total.map_or(length, |_| left);
        let rest = ahead.saturating_mul(each);
        let expected = self.recorded_bytes.saturating_add(rest);
        // A loop of unknown length leaves half of the budget for its snapshots.
        let mut allowance = budget().unwrap_or(DEFAULT_BUDGET) / if total.is_some() { 1 } else { 2 };
        if budget().is_none() {
            allowance =
                allowance.min(expected.saturating_sub(self.spare_bytes.saturating_mul(done + ahead)).max(MODEST));
        }
        if expected <= allowance || !self.is_safe {
            return (length, false);
        }
        let balanced = (expected as u128 * self.state_bytes() as u128 / 2).isqrt() as usize;
        let segment = balanced.max(SMALLEST_SEGMENT);
        // Keeping the end of the tape saves running it again, which matters only if it is a fair share.
        let rest_fits = self.held_bytes.saturating_add(rest) < allowance.saturating_sub(2 * segment.max(each));
        if rest_fits && allowance > expected / 8 || 3 * segment >= expected {
            return (length, false);
        }
        (length.min((segment / each).max(1)), true)
    }

    /// Accounts for the segment that has just run, and drops its tape if it has a snapshot. Says whether another follows.
    unsafe fn close_segment(&mut self) -> bool {
        let state_bytes = self.state_bytes();
        let Some(segment) = self.segments.last_mut() else { return true };
        let (bytes, is_dropped) = (unsafe { (*self.tape).bytes_since(self.mark) }, !segment.snapshot.is_null());
        self.recorded_bytes += bytes;
        self.held_bytes += if is_dropped { state_bytes } else { bytes };
        if is_dropped && segment.continues != 0 {
            segment.record = ptr::null_mut();
            unsafe { (*self.tape).release(self.mark) };
        }
        segment.continues != 0
    }
}

/// The schedule is freed with the tape, which also happens when an exception leaves the loop.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_checkpoint_begin(spare_bytes: usize, is_even: usize) -> *mut Schedule {
    unsafe extern "C" fn free(schedule: *mut u8) {
        drop(unsafe { Box::from_raw(schedule.cast::<Schedule>()) })
    }
    let (forward, state, segments, mark, resumed) = Default::default();
    let schedule = Box::into_raw(Box::new(Schedule {
        tape: qopt_tape_current(),
        forward,
        state,
        is_safe: true,
        segments,
        recorded_bytes: 0,
        held_bytes: 0,
        spare_bytes,
        is_even: is_even != 0,
        mark,
        resumed,
    }));
    unsafe { (*qopt_tape_current()).defer(free, schedule.cast()) };
    schedule
}

#[unsafe(no_mangle)]
pub extern "C" fn qopt_checkpoint_add_state(schedule: &mut Schedule, memory: *mut u8, bytes: isize) {
    if bytes > 0 && !memory.is_null() && !schedule.state.contains(&(memory, bytes as usize)) {
        schedule.state.push((memory, bytes as usize));
    }
}

/// Names a shadow. If it lies among the state, as in an array of structs, a snapshot would undo its adjoints.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_checkpoint_avoid(schedule: &mut Schedule, shadow: *mut u8) {
    let lies_inside = |&(memory, length): &(*mut u8, usize)| (shadow as usize).wrapping_sub(memory as usize) < length;
    schedule.is_safe &= !schedule.state.iter().any(lies_inside);
}

/// The segment for the forward loop to run next, or null. The caller runs it, since no exception can pass through the
/// runtime. `total` is negative if it is not known, and an iteration stores `least_bytes` or more.
///
/// # Safety
/// The state must be readable, and `forward` must be safe to call with `context` until the schedule ends.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_checkpoint_advance(
    schedule: &mut Schedule,
    total: isize,
    least_bytes: usize,
    forward: Forward,
    context: *mut u8,
) -> *mut Segment {
    schedule.forward = Some((forward, context));
    if !unsafe { schedule.close_segment() } {
        return ptr::null_mut();
    }
    let (tape, start) = (unsafe { &mut *schedule.tape }, qopt_checkpoint_count(schedule));
    let (length, is_dropped) = schedule.plan(start, total.try_into().ok(), least_bytes);
    let snapshot = if is_dropped { tape.allocate(schedule.state_bytes()) } else { ptr::null_mut() };
    if is_dropped {
        unsafe { schedule.transfer(snapshot, false) };
    }
    schedule.mark = tape.mark();
    schedule.segments.push(Segment { start, end: start + length, record: ptr::null_mut(), continues: 0, snapshot });
    schedule.segments.last_mut().map_or(ptr::null_mut(), ptr::from_mut)
}

/// How many iterations the forward loop ran.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_checkpoint_count(schedule: &Schedule) -> usize {
    schedule.segments.last().map_or(0, |segment| segment.end)
}

/// The last segment that has not been reversed, with its tape. That of the one before is given up.
///
/// # Safety
/// The state must be writable, and the segment is valid until the next call.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn qopt_checkpoint_retreat(schedule: &mut Schedule, end: usize) -> *const Segment {
    while schedule.segments.pop_if(|segment| segment.end > end).is_some() {}
    let (Some(mut segment), Some((forward, context))) = (schedule.segments.pop(), schedule.forward) else {
        return ptr::null();
    };
    if segment.record.is_null() {
        match schedule.resumed {
            Some((_, mark)) => unsafe { (*schedule.tape).release(mark) },
            None => {
                let mut state = vec![0; schedule.state_bytes()];
                unsafe { schedule.transfer(state.as_mut_ptr(), false) };
                schedule.resumed = Some((state, unsafe { (*schedule.tape).mark() }));
            }
        }
        unsafe { schedule.transfer(segment.snapshot, true) };
        unsafe { forward(context, &mut segment) };
    }
    schedule.segments.push(segment);
    &schedule.segments[schedule.segments.len() - 1]
}

/// Puts back the state that the forward sweep left.
///
/// # Safety
/// The state must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qopt_checkpoint_end(schedule: &mut Schedule) {
    if let Some((mut state, mark)) = schedule.resumed.take() {
        unsafe { schedule.transfer(state.as_mut_ptr(), true) };
        unsafe { (*schedule.tape).release(mark) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit() {
        assert_eq!(["12", "3k", "2G", "M", "1x"].map(parse_size), [Some(12), Some(3072), Some(2 << 30), None, None]);
    }
}
