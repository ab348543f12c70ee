//! Finds which buffer took the place of which: the two that one pointer of the caller's led to, before and after.
//!
//! Pairs of buffers that hold pointers lead to further pairs. A buffer that is still in use stays out of it unless a
//! container shows its length, so plain pointers that are swapped or advanced keep their own seeds.

use crate::extent::{self, Extent, Words};
use crate::journal::{Journal, find};
use crate::memory::{self, TAIL, WORD, is_address};
use crate::transfer::{Doubt, Transfer};
use crate::{HOLDS_POINTERS, IS_SPLIT};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A pointer that changed.
struct Change {
    old: Words,
    new: Words,
    /// What the primal's pointer was, where that is known, and what it is.
    old_primal: Option<usize>,
    new_primal: usize,
}

struct Pairing<'a> {
    journal: &'a Journal,
    flags: usize,
    pending: VecDeque<Change>,
    /// The shadows that the caller's pointers lead to at the end.
    in_use: BTreeSet<usize>,
    /// For the start of each old buffer that is paired: its extent, and the number of its transfer.
    paired: BTreeMap<usize, (Extent, usize)>,
    partners: BTreeSet<usize>,
    transfers: Vec<Transfer>,
    /// Whether linked nodes turned out to be arranged differently.
    shapes_differ: bool,
}

pub fn transfers(journal: &Journal, flags: usize) -> Vec<Transfer> {
    let (pending, in_use, paired, partners, transfers, shapes_differ) = Default::default();
    let mut pairing = Pairing { journal, flags, pending, in_use, paired, partners, transfers, shapes_differ };
    let is_callers = |address| find(&journal.freed, address).or(find(&journal.fresh, address)).is_none();
    let changes = journal.written.iter().filter(|&(&address, _)| is_callers(address)).map(|(&address, entry)| {
        let is_written = |offset| journal.written.contains_key(&address.wrapping_add_signed(offset));
        let change = Change::at(journal, [address, address, entry.primal_address], is_written);
        Change { old_primal: Some(entry.primal_original), ..change }
    });
    pairing.add(changes.collect());
    while let Some(change) = pairing.pending.pop_front() {
        pairing.pair(&change);
    }
    let nodes = pairing.transfers.iter_mut().filter(|transfer| transfer.holds_pointers && pairing.shapes_differ);
    nodes.for_each(|transfer| transfer.doubt = Some(Doubt::Shape));
    pairing.transfers
}

impl Change {
    /// `is_neighbour` says whether the word so many bytes from the pointer may be part of its container.
    fn at(journal: &Journal, [old, new, primal]: [usize; 3], is_neighbour: impl Fn(isize) -> bool) -> Self {
        let words = |address: usize, read: &dyn Fn(usize) -> usize| {
            let near = |offset| is_neighbour(offset).then(|| read(address.wrapping_add_signed(offset)));
            Words { previous: near(-8), pointer: read(address), following: [near(8), near(16)] }
        };
        let (mut old, mut new) = (words(old, &|address| journal.original(address)), words(new, &memory::read));
        if old.seems_empty() && new.seems_empty() {
            (old.following, new.following) = Default::default();
        }
        Self { old, new, old_primal: None, new_primal: memory::read(primal) }
    }

    /// A pointer to constant memory is its own shadow.
    fn leads_to_shadow(&self) -> bool {
        is_address(self.new.pointer) && self.new.pointer != self.new_primal
    }
}

impl Pairing<'_> {
    /// Of several pointers into one buffer, the lowest comes first and stands for it.
    fn add(&mut self, mut changes: Vec<Change>) {
        changes.retain(Change::leads_to_shadow);
        self.in_use.extend(changes.iter().map(|change| change.new.pointer));
        changes.retain(|Change { old, new, old_primal, .. }| {
            is_address(old.pointer) && old.pointer != new.pointer && Some(old.pointer) != *old_primal
        });
        changes.sort_by_key(|change| change.old.pointer);
        self.pending.extend(changes);
    }

    /// The old buffer, and whether the function freed it.
    fn old_extent(&self, change: &Change) -> Option<(Extent, bool)> {
        let pointer = change.old.pointer;
        if let Some(block) = find(&self.journal.freed, pointer) {
            return Some((change.old.extent_in(block), true));
        }
        // An output may start empty while its shadow has room for the seeds.
        let was_empty = change.old_primal.is_some_and(|primal| !is_address(primal));
        // In split mode, an earlier call's backward sweep may still count on a buffer that is in use.
        let has_moved = self.in_use.contains(&pointer) && self.flags & IS_SPLIT == 0;
        let is_alive = (was_empty || has_moved) && find(&self.journal.fresh, pointer).is_none();
        let extent = is_alive.then(|| change.old.extent_alone(change.old_primal.filter(|_| !was_empty), false))?;
        Some((extent?, false))
    }

    fn pair(&mut self, change: &Change) {
        let (old, new) = (change.old.pointer, change.new.pointer);
        if let Some((_, &(extent, number))) = self.paired.range(..=old).next_back()
            && old <= extent.limit
        {
            let first = &mut self.transfers[number];
            let disagrees = new.wrapping_sub(first.new) != old - first.old;
            self.shapes_differ |= disagrees && old == first.old && self.partners.contains(&new);
            // A pointer to the end may well move, but any other says that the buffers are divided differently.
            if disagrees && old > first.old && !extent.is_vector && old + TAIL <= extent.limit {
                first.doubt = Some(Doubt::Shape);
            }
            return;
        }
        let Some((old_extent, is_freed)) = self.old_extent(change) else { return };
        let fresh = find(&self.journal.fresh, new);
        let new_extent = fresh.map(|block| change.new.extent_in(block));
        let new_extent = new_extent.or_else(|| change.new.extent_alone(Some(change.new_primal), is_freed));
        if new_extent.is_none() && !is_freed {
            return;
        }
        // Three short arrays in one block look like a vector, but not in a new block, whose length is exact.
        let whole = old_extent.block.filter(|_| new_extent.is_some_and(|new| !new.is_vector));
        let old_extent = whole.map_or(old_extent, |block| change.old.rest_of(block));
        self.paired.insert(old, (old_extent, self.transfers.len()));
        let is_shared = !self.partners.insert(new);
        self.shapes_differ |= is_shared;

        let new_length = new_extent.filter(|_| !is_shared).map_or(0, |extent| extent.length);
        let used =
            new_extent.and_then(|new| extent::length_before_growth((&change.old, &old_extent), (&change.new, &new)));
        let may_hold_pointers = fresh.map_or(self.flags & HOLDS_POINTERS != 0, |block| block.holds_pointers);
        let transfer = Transfer {
            old,
            old_length: used.unwrap_or(old_extent.length),
            old_room: old_extent.limit - old,
            new,
            new_length,
            primal: change.new_primal,
            holds_pointers: may_hold_pointers && memory::aligned_from(new).is_none(),
            doubt: match new_extent {
                _ if is_shared => Some(Doubt::Shape),
                None => Some(Doubt::NewLength),
                _ if used.is_none() && !old_extent.is_exact && new_length > old_extent.length + TAIL => {
                    Some(Doubt::OldLength)
                }
                _ => None,
            },
        };
        if transfer.holds_pointers {
            self.add_pointers_inside(&transfer);
        }
        self.transfers.push(transfer);
    }

    fn add_pointers_inside(&mut self, transfer: &Transfer) {
        let length = transfer.length() / WORD * WORD;
        let change = |offset: usize| {
            let is_inside = |distance| offset.checked_add_signed(distance).is_some_and(|near| near < length);
            Change::at(self.journal, [transfer.old, transfer.new, transfer.primal].map(|at| at + offset), is_inside)
        };
        self.add((0..length).step_by(WORD).map(change).collect());
    }
}
