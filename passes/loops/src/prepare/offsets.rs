//! Turns a choice among pointers into one allocation, as `std::max_element` makes, into a choice among offsets.
//!
//! ```text
//! best = if c { p + i } else { best };  *best   =>   best = if c { i } else { best };  *(p + best)
//! ```
//!
//! Only loads and stores then see the allocation's address, so it can be an iteration's own.

use crate::access::callee;
use crate::emit::Build;
use qopt_ir::{Builder, ForOp, Function, GepOp, HashMap, HashSet, Op, Value};
use qopt_reversal::base_pointer;

/// A pointer that comes from one of several operands.
struct Merge {
    /// A loop has two: the argument of its body, and its result.
    values: Vec<Value>,
    sources: Vec<(Op, usize)>,
}

/// Returns whether anything changed.
pub fn choose_offsets(function: Function) -> bool {
    let merges: Vec<Merge> = function.walk().into_iter().flat_map(merges_of).collect();
    let by_value = merges.iter().flat_map(|merge| merge.values.iter().map(move |&value| (value, merge))).collect();
    let chosen: Vec<_> = merges.iter().filter_map(|merge| Some((merge, merge.allocation(&by_value)?))).collect();
    for &(merge, allocation) in &chosen {
        for &value in &merge.values {
            let b = value.defining_op().map_or_else(|| Builder::at_start(value.block()), Builder::after);
            let uses = value.uses();
            value.set_type(b.i64());
            let pointer = b.offset_by(allocation, value);
            uses.into_iter().for_each(|using| using.user.set_operand(using.index, pointer));
        }
    }
    for &(user, index) in chosen.iter().flat_map(|(merge, _)| &merge.sources) {
        user.set_operand(index, offset_of(&Builder::before(user), user.operand(index)));
    }
    !chosen.is_empty()
}

fn merges_of(op: Op) -> Vec<Merge> {
    let merge = |index: usize| {
        let mut values = vec![op.result(index)];
        let mut sources: Vec<_> = op.blocks().into_iter().map(|block| (block.terminator(), index)).collect();
        match op.cast::<ForOp>() {
            // Buffers that swap places are told apart as pointers.
            Some(root) if root.carried().contains(&root.yielded()[index]) => return None,
            Some(root) => {
                values.push(root.carried()[index]);
                sources.push((op, 3 + index));
            }
            None if op.is("arith.select") => sources = vec![(op, 1), (op, 2)],
            None => op.is("scf.if").then_some(())?,
        }
        Some(Merge { values, sources })
    };
    (0..op.result_count()).filter(|&index| op.result(index).ty().is_pointer()).filter_map(merge).collect()
}

impl Merge {
    /// The allocation into which all that reaches this merge points.
    fn allocation(&self, merges: &HashMap<Value, &Merge>) -> Option<Value> {
        let (mut pending, mut seen, mut found) = (self.sources.clone(), HashSet::default(), None);
        while let Some((user, index)) = pending.pop() {
            let base = base_pointer(user.operand(index));
            steps_to(user.operand(index)).all(|step| step.offset().is_some()).then_some(())?;
            match merges.get(&base) {
                Some(merge) if seen.insert(base) => pending.extend(&merge.sources),
                Some(_) => {}
                None => (*found.get_or_insert(base) == base).then_some(())?,
            }
        }
        let allocates =
            |op: Op| op.is("llvm.alloca") || matches!(callee(op), Some("malloc" | "calloc" | "_Znwm" | "_Znam"));
        found.filter(|base| base.defining_op().is_some_and(allocates))
    }
}

fn steps_to(pointer: Value) -> impl Iterator<Item = GepOp> {
    let step = |pointer: Value| pointer.defining_op()?.cast::<GepOp>();
    std::iter::successors(step(pointer), move |last| step(last.base()))
}

fn offset_of(b: &Builder, pointer: Value) -> Value {
    steps_to(pointer).fold(b.long(0), |offset, step| {
        let (constant, terms) = step.offset().expect("the layout was checked");
        let term = |(index, stride)| b.muli(b.cast_signed(index, b.i64()), b.long(stride));
        terms.into_iter().map(term).fold(b.addi(offset, b.long(constant)), |x, y| b.addi(x, y))
    })
}
