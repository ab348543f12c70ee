//! Keeps what a few stores overwrite, in place of the many values that inner loops load through pointers to rows.
//!
//! ```text
//! for j { for k { s -= a[i][k] * a[j][k] }  tape[j] = a[i][j];  a[i][j] = s }
//! for j backwards { a[i][j] = tape[j];  for k backwards { .. a[i][k] .. a[j][k] .. } }
//! ```
//!
//! No analysis says which rows are the same. But if the backward sweep undoes every store, each loop that writes nothing
//! finds the memory as it was. That memory must be of no use to anyone afterwards.

use crate::Reversal;
use crate::backward::Scope;
use crate::memory::{Locals, Places, base_pointer, is_loop, is_plain_access};
use crate::roles::Tag;
use indexmap::IndexSet;
use qopt_ad::attributes::{ALIAS, MAPPING};
use qopt_ir::{Builder, Op, Value};

/// Unit attribute on a store to memory that lasts until the backward sweep is done, and no longer.
pub const MAY_BE_UNDONE: &str = "qopt.may_be_undone";
/// Unit attribute on a store that the backward sweep makes as it is.
pub(crate) const UNDOES: &str = "qopt.undoes";

impl Reversal<'_> {
    pub(crate) fn undo_stores(&mut self, scope: &mut Scope) {
        let ops = scope.block.descendants();
        let mut loads: Vec<Op> = ops.iter().copied().filter(|&op| is_needed_from_row(op)).collect();
        if loads.is_empty() {
            return;
        }
        let locals = Locals::in_ops(&ops);
        let written = |(position, &op): (usize, &Op)| (position, self.footprints.of(op, &locals, self.symbols).writes);
        let writes: Vec<(usize, Places)> = ops.iter().enumerate().map(written).filter(|w| !w.1.is_empty()).collect();
        let mut undone = IndexSet::<Op>::new();
        loads.retain(|&load| {
            let (nest, places) = (loops_around(load), Places::of(load));
            let start = ops.iter().position(|op| Some(op) == nest.last()).unwrap_or(0);
            let later = writes.iter().filter(|write| write.0 > start && write.1.overlaps(&places));
            let later: Vec<Op> = later.map(|write| ops[write.0]).collect();
            let is_cheap = |&store: &Op| {
                store.has_attr(MAY_BE_UNDONE)
                    && is_plain_access(store)
                    && self.client.may_repeat(store)
                    && loops_around(store).len() < nest.len()
                    && !store.ancestors().any(|around| around.has_attr(MAPPING))
            };
            let pays = !later.is_empty() && later.iter().all(is_cheap);
            undone.extend(later.into_iter().filter(|_| pays));
            pays
        });
        scope.undisturbed.extend(loads);
        for restoring in undone.into_iter().map(undo) {
            let around = restoring.ancestors().take_while(|&op| Some(op) != scope.block.parent());
            scope.involved.extend(around.chain([restoring]));
        }
    }
}

fn loops_around(op: Op) -> Vec<Op> {
    op.ancestors().filter(|&around| is_loop(around)).collect()
}

/// Whether an op in an inner loop loads a float that reversed ops use, from a row whose address a loop loads.
fn is_needed_from_row(op: Op) -> bool {
    fn is_needed(value: Value, depth: u32) -> bool {
        value.users().any(|user| match Tag::of(user) {
            Some(_) => true,
            None => depth > 0 && user.is_effect_free() && user.results().into_iter().any(|v| is_needed(v, depth - 1)),
        })
    }
    let is_float_load = op.is("llvm.load") && Tag::of(op).is_none() && op.result(0).ty().is_float();
    let row = is_float_load.then(|| base_pointer(op.operand(0)).defined_by("llvm.load")).flatten();
    row.is_some_and(|row| !loops_around(row).is_empty() && loops_around(op).len() > 1 && is_needed(op.result(0), 2))
}

/// Returns the reversed op that puts the old value back.
fn undo(store: Op) -> Op {
    let (b, pointer) = (Builder::before(store), store.operand(1));
    let old = b.op("llvm.load").operands(&[pointer]).results(&[store.operand(0).ty()]).build();
    for name in [ALIAS, "alignment"] {
        store.attr(name).inspect(|&value| old.set_attr(name, value));
    }
    let restoring = b.clone_with(store, &[old.result(0), pointer]);
    restoring.set_attr(UNDOES, b.unit_attr());
    Tag::Backward.put_on(restoring);
    restoring
}
