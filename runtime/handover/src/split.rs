//! Chains of split derivatives, in which each forward sweep replaces the buffer that the one before it made.
//!
//! That buffer is where the later backward sweep leaves its gradient for the earlier one. So it must keep that
//! gradient and outlive the later tape, and the earlier call's own gradient must go to the buffer that is current.

use crate::journal::{Journal, find};
use crate::{Handover, transfer};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// For the start of each shadow whose maker's backward sweep is still to come: its end, and that call.
static AWAITED: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());

fn awaited() -> MutexGuard<'static, BTreeMap<usize, (usize, usize)>> {
    AWAITED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Edits the call that still needs the shadow at an address, and says whether there is one.
fn with_maker(address: usize, edit: impl FnOnce(&mut Handover)) -> bool {
    let awaited = awaited();
    let maker = awaited.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
    // SAFETY: a call leaves the table before it runs its backward sweep or ends, and the table is locked.
    maker.map(|(_, &(_, maker))| edit(unsafe { &mut *(maker as *mut Handover) })).is_some()
}

pub fn await_backward_sweep(handover: &mut Handover, journal: &Journal) {
    let kept = journal.fresh.iter().filter(|block| find(&journal.freed, block.start).is_none());
    handover.made = kept.map(|block| (block.start, block.end())).collect();
    let maker = &raw mut *handover as usize;
    awaited().extend(handover.made.iter().map(|&(start, end)| (start, (end, maker))));
}

pub fn forget(handover: &mut Handover) {
    for (start, _) in std::mem::take(&mut handover.made) {
        awaited().remove(&start);
    }
}

pub fn move_gradients(handover: &mut Handover) {
    forget(handover);
    transfer::run(&handover.transfers, |later| {
        !with_maker(later.old, |maker| {
            for earlier in maker.transfers.iter_mut().filter(|earlier| earlier.new == later.old) {
                (earlier.new, earlier.new_length, earlier.primal) = (later.new, later.new_length, later.primal);
            }
        })
    });
}

/// A record of the tape: the arguments of a call that frees a shadow, and a function that makes the call from them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Free {
    arguments: [usize; 3],
    function: extern "C" fn(&Free),
}

impl Free {
    pub fn run(&self) {
        (self.function)(self)
    }
}

/// Frees a shadow now, or else with the tape of the call that still needs it.
#[unsafe(no_mangle)]
pub extern "C" fn qopt_handover_free(free: &Free) {
    if !with_maker(free.arguments[0], |maker| maker.frees.push(*free)) {
        free.run();
    }
}
