//! Keeps seeds and gradients with their container when a function gives it another buffer.
//!
//! After `y = std::move(result)`, the caller's seeds are in a shadow that `y` no longer has, and the gradient of what
//! `y` held at first would end up there too. So the forward sweep keeps a `journal` of the caller's pointers that it
//! overwrites, and of the shadows that it allocates and frees. At its end, `pairing` finds which buffer took the place
//! of which, and `extent` how long they are. The seeds move from old to new then, and the gradients do after the
//! backward sweep.
//!
//! Addresses are integers here. All of them come from compiled code, and are of memory that lasts until the tape is
//! released, since that is when shadows are freed.

mod extent;
mod journal;
mod memory;
mod pairing;
mod spare;
mod split;
mod transfer;

use journal::{Block, Journal};
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use transfer::{Doubt, Transfer};

/// The bits of `flags`, which `passes/autodiff` knows too.
const HOLDS_POINTERS: usize = 1;
const IS_SPLIT: usize = 2;
const IS_NESTED: usize = 4;
const FROM_MALLOC: usize = 8;
const FROM_RUST: usize = 16;
const IS_VECTOR_END: usize = 32;

/// One call of a derivative.
pub struct Handover {
    /// `file:line:column` of the function, or empty.
    place: &'static CStr,
    flags: usize,
    /// Whether it has a journal. An exception may end the forward sweep early.
    is_recording: bool,
    transfers: Vec<Transfer>,
    /// In split mode, the start and end of each shadow that it made and kept.
    made: Vec<(usize, usize)>,
    /// What the calls that depend on this one have left for it to free.
    frees: Vec<split::Free>,
}

thread_local! {
    /// One for each forward sweep in progress.
    static JOURNALS: RefCell<Vec<Journal>> = const { RefCell::new(Vec::new()) };
}

fn with_journal(note: impl FnOnce(&mut Journal)) {
    JOURNALS.with_borrow_mut(|journals| journals.last_mut().map(note));
}

impl Handover {
    fn take_journal(&mut self) -> Journal {
        let journal = std::mem::take(&mut self.is_recording).then(|| JOURNALS.with_borrow_mut(Vec::pop));
        journal.flatten().unwrap_or_default()
    }

    fn stop(&self, reason: &str) -> ! {
        let place = Some(self.place.to_string_lossy().into_owned()).filter(|place| !place.is_empty());
        let message = format!("this function replaces a buffer of a duplicated argument, and {reason}");
        qopt_failure::stop(place, format_args!("{message}; copy into the buffer that is there instead"))
    }

    /// Stops the program if a transfer has something to move, and cannot be trusted with it.
    fn check(&self, transfer: &Transfer, doubt: Option<Doubt>) {
        let doubt = doubt.or((self.flags & IS_NESTED != 0).then_some(Doubt::Nested));
        if let Some(doubt) = doubt.filter(|&doubt| transfer.is_affected_by(doubt)) {
            self.stop(doubt.reason());
        }
    }
}

/// Starts a forward sweep. With `HOLDS_POINTERS`, the caller's buffers may hold pointers in turn.
///
/// # Safety
/// `place` is a constant string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qopt_handover_begin(place: *const c_char, flags: usize) -> Box<Handover> {
    JOURNALS.with_borrow_mut(|journals| journals.push(Journal::default()));
    Box::new(Handover {
        place: unsafe { CStr::from_ptr(place) },
        flags,
        is_recording: true,
        transfers: vec![],
        made: vec![],
        frees: vec![],
    })
}

/// Comes before a write that may change pointers or sizes in the caller's shadow.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_handover_write(shadow: usize, primal: usize, bytes: usize, flags: usize) {
    with_journal(|journal| journal.before_write(shadow, primal, bytes, flags & IS_VECTOR_END != 0));
}

/// Notes a shadow that the caller may be given.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_handover_allocated(start: usize, length: usize, flags: usize) {
    with_journal(|journal| journal.fresh.push(Block::exactly(start, length, flags)));
}

/// Notes that a shadow, which may be the caller's, will be freed. `length` is the primal's, or `usize::MAX`.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_handover_freed(start: usize, length: usize, flags: usize) {
    with_journal(|journal| journal.freed.extend(Block::at_most(start, length, flags)));
}

/// Ends the forward sweep, and moves the seeds.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_handover_seeds(handover: &mut Handover) {
    let mut journal = handover.take_journal();
    journal.sort();
    handover.transfers = pairing::transfers(&journal, handover.flags);
    handover.transfers.iter().for_each(|transfer| handover.check(transfer, transfer.doubt));
    if handover.flags & IS_NESTED == 0 {
        spare::clear(&journal, handover.flags);
        transfer::run(&handover.transfers, |_| true);
    }
    if handover.flags & IS_SPLIT != 0 {
        split::await_backward_sweep(handover, &journal);
    }
}

/// Ends the backward sweep, and moves the gradients.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn qopt_handover_gradients(handover: &mut Handover) {
    for transfer in &handover.transfers {
        handover.check(transfer, transfer.doubt.filter(|&doubt| doubt == Doubt::Shape));
    }
    match (handover.flags & IS_NESTED != 0, handover.flags & IS_SPLIT != 0) {
        (true, _) => {}
        (_, true) => split::move_gradients(handover),
        _ => transfer::run(&handover.transfers, |_| true),
    }
}

/// Runs when the tape is released.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_handover_end(mut handover: Box<Handover>) {
    handover.take_journal();
    split::forget(&mut handover);
    handover.frees.iter().for_each(split::Free::run);
}

/// The name and address of each function that compiled code may call.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    vec![
        ("qopt_handover_begin", qopt_handover_begin as *const ()),
        ("qopt_handover_write", qopt_handover_write as *const ()),
        ("qopt_handover_allocated", qopt_handover_allocated as *const ()),
        ("qopt_handover_freed", qopt_handover_freed as *const ()),
        ("qopt_handover_seeds", qopt_handover_seeds as *const ()),
        ("qopt_handover_gradients", qopt_handover_gradients as *const ()),
        ("qopt_handover_end", qopt_handover_end as *const ()),
        ("qopt_handover_free", split::qopt_handover_free as *const ()),
    ]
}
