//! Recognising sums, products, minima and the like, in carried values and in memory.

use crate::{Access, AccessKind, Loop};
use qopt_ir::{FloatPredicate, Op, Value};

#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    /// The name of the associative op.
    pub combiner: &'static str,
    /// The carried value, or `None` for a reduction into memory.
    pub carried: Option<Value>,
}

#[rustfmt::skip]
const ASSOCIATIVE: [&str; 15] = [
    "arith.addf", "arith.mulf", "arith.maxnumf", "arith.minnumf", "arith.maximumf", "arith.minimumf",
    "arith.addi", "arith.muli", "arith.andi", "arith.ori", "arith.xori",
    "arith.maxsi", "arith.minsi", "arith.maxui", "arith.minui",
];

/// The reduction that carried value number `at` is, if nothing reads its partial results.
pub fn carried_reduction(op: Loop, at: usize) -> Option<Reduction> {
    let carried = op.carried()[at];
    let mut chain = Chain::default();
    chain.reaches(op.yielded()[at], carried)?;
    chain.is_private(|user, index| user == op.body().terminator() && index == at)?;
    Some(Reduction { combiner: chain.combiner?, carried: Some(carried) })
}

/// Marks each load and store that together only update a location.
pub(crate) fn mark_updates(accesses: &mut [Access]) {
    for store in 0..accesses.len() {
        let Access { op, kind: AccessKind::Write, base, bytes: Some(_), .. } = accesses[store] else { continue };
        let Some(load) = store.checked_sub(1).and_then(|last| {
            let since_write = (0..=last).rev().take_while(|&at| accesses[at].kind == AccessKind::Read);
            since_write.into_iter().find(|&at| accesses[at].base == base && accesses[at].bytes == accesses[store].bytes)
        }) else {
            continue;
        };
        let (source, mut chain) = (accesses[load].op, Chain::default());
        if op.name().ends_with(".store")
            && source.result_count() == 1
            && chain.reaches(op.operand(0), source.result(0)).is_some()
            && chain.is_private(|user, _| user == op).is_some()
            && let Some(combiner) = chain.combiner
        {
            [load, store].into_iter().for_each(|at| accesses[at].kind = AccessKind::Update(combiner));
        }
    }
}

/// The partial results on the way from one value to another, and the operands through which they pass.
#[derive(Default, Clone)]
struct Chain {
    combiner: Option<&'static str>,
    partials: Vec<Value>,
    links: Vec<(Op, usize)>,
    /// Values that are known not to come from the start.
    unrelated: Vec<Value>,
}

impl Chain {
    fn is_private(&self, is_end: impl Fn(Op, usize) -> bool) -> Option<()> {
        let mut uses = self.partials.iter().flat_map(|partial| partial.uses());
        uses.all(|used| self.links.contains(&(used.user, used.index)) || is_end(used.user, used.index)).then_some(())
    }

    /// Whether `value` is `start` combined with other things, on every path.
    fn reaches(&mut self, value: Value, start: Value) -> Option<()> {
        const LENGTH_LIMIT: usize = 256;
        if self.partials.contains(&value) {
            return Some(());
        }
        if self.unrelated.contains(&value) || self.unrelated.len() > LENGTH_LIMIT {
            return None;
        }
        self.unrelated.push(value);
        if value != start {
            self.step_back(value, start)?;
        }
        self.partials.push(value);
        Some(())
    }

    fn through(&mut self, op: Op, index: usize, start: Value) -> Option<()> {
        self.reaches(op.operand(index), start)?;
        self.links.push((op, index));
        Some(())
    }

    fn combine(&mut self, name: &'static str) -> Option<()> {
        (*self.combiner.get_or_insert(name) == name).then_some(())
    }

    fn step_back(&mut self, value: Value, start: Value) -> Option<()> {
        let (op, at) = (value.defining_op()?, value.position());
        match op.name() {
            name if ASSOCIATIVE.contains(&name) => {
                self.through(op, 0, start).or_else(|| self.through(op, 1, start))?;
                self.combine(name)
            }
            "arith.subf" => self.through(op, 0, start).and_then(|()| self.combine("arith.addf")),
            "arith.subi" => self.through(op, 0, start).and_then(|()| self.combine("arith.addi")),
            "math.fma" => self.through(op, 2, start).and_then(|()| self.combine("arith.addf")),
            "arith.select" => match extremum(op) {
                Some((name, test)) => {
                    let index = [1, 2].into_iter().find(|&index| self.through(op, index, start).is_some())?;
                    self.links.push((test, usize::from(test.operand(1) == op.operand(index))));
                    self.combine(name)
                }
                None => self.through(op, 1, start).and_then(|()| self.through(op, 2, start)),
            },
            "scf.if" | "affine.if" | "raise.scope" => {
                op.blocks().into_iter().try_for_each(|block| self.through(block.terminator(), at, start))
            }
            _ => {
                let inner = carried_reduction(op.cast()?, at)?;
                self.through(op, op.operand_count() - op.result_count() + at, start)?;
                self.combine(inner.combiner)
            }
        }
    }
}

/// The op that `a > b ? a : b` or its like amounts to, and the comparison, which nothing else reads.
fn extremum(select: Op) -> Option<(&'static str, Op)> {
    use FloatPredicate::*;
    let test = select.operand(0).defining_op().filter(|test| test.result(0).uses().len() == 1)?;
    let is_greater = match FloatPredicate::of(test)? {
        Ogt | Oge | Ugt | Uge => true,
        Olt | Ole | Ult | Ule => false,
        _ => return None,
    };
    let (compared, chosen) = ([test.operand(0), test.operand(1)], [select.operand(1), select.operand(2)]);
    let picks_first =
        [true, false].into_iter().find(|&same| compared == if same { chosen } else { [chosen[1], chosen[0]] })?;
    Some((if is_greater == picks_first { "arith.maxnumf" } else { "arith.minnumf" }, test))
}
