//! Finds, at run time, the least and greatest offset at which a loop nest makes an access.
//!
//! Counters in which the offset is linear are replaced by their bounds. Over the others, as in the index of a packed
//! triangle or an index that is loaded from a table, a copy of their loops runs that does nothing else.

use crate::access::{Access, Facts};
use crate::emit::{Build, mark_scaffolding};
use crate::span::Span;
use qopt_ir::{Builder, ForOp, Op, Value, ValueMap};

/// A loop, and the bounds of some of its iterations.
pub type Part = Option<(ForOp, [Value; 2])>;

pub struct Extent {
    /// The loops that have to be run, outermost first.
    pub loops: Vec<ForOp>,
    /// The loads among the steps. The nest must not change their memory.
    pub tables: Vec<Access>,
    /// The ops that the offset needs and the analysis cannot see through, in program order.
    steps: Vec<Op>,
    span: Span,
}

impl Extent {
    pub fn of(access: &Access, root: ForOp, facts: &Facts) -> Option<Self> {
        let around = access.op.ancestors().take_while(|&around| root.contains(around));
        let nest: Vec<ForOp> = around.filter_map(Op::cast::<ForOp>).collect();
        (0..=nest.len()).rev().find_map(|linear| {
            let span = Span::over(facts, access, |around| linear > 0 && nest[linear - 1].contains(around))?;
            let span = span.without_clamps(facts, *root);
            let mut needed: Vec<Value> = span.bounds().flat_map(|bound| facts.values(bound)).collect();
            let (mut tables, mut steps): (Vec<Access>, Vec<Op>) = Default::default();
            while let Some(place) =
                needed.iter().position(|value| value.defining_op().is_some_and(|op| root.contains(op)))
            {
                let op = needed.swap_remove(place).defining_op()?;
                if steps.contains(&op) {
                    continue;
                }
                // Only a load that every iteration makes can be made ahead of time.
                if op.is("llvm.load") && op.block() == root.body() && root.step().constant_int() == Some(1) {
                    let table = facts.accesses(op).ok()?.pop()?;
                    needed.extend(facts.values(&table.offset).into_iter().chain([table.base, root.counter()]));
                    tables.push(table);
                } else {
                    (op.is_pure() && op.region_count() == 0).then(|| needed.extend(op.operands()))?;
                }
                steps.push(op);
            }
            let steps = root.walk().into_iter().filter(|op| steps.contains(op)).collect();
            let mut loops = vec![];
            for &outer in &nest[linear..] {
                if needed.contains(&outer.counter()) {
                    let (first, last) = facts.range(outer);
                    needed.retain(|&value| value != outer.counter());
                    needed.extend(facts.values(&first).into_iter().chain(facts.values(&last)));
                    loops.insert(0, outer);
                }
            }
            needed.iter().all(|value| !value.is_defined_inside(*root)).then_some(Self { loops, tables, steps, span })
        })
    }

    /// The extents of several accesses, merged where they differ only by a small constant.
    pub fn of_all(accesses: &[Access], root: ForOp, facts: &Facts) -> Option<Vec<Self>> {
        let mut all: Vec<Self> = vec![];
        for access in accesses {
            let new = Self::of(access, root, facts)?;
            let joined = |known: &Self| known.span.joined(&new.span_in_terms_of(known, facts)?);
            match all.iter().enumerate().find_map(|(place, known)| Some((place, joined(known)?))) {
                Some((place, span)) => all[place].span = span,
                None => all.push(new),
            }
        }
        Some(all)
    }

    /// `None` unless both run the same loops and read the same tables.
    fn span_in_terms_of(&self, other: &Self, facts: &Facts) -> Option<Span> {
        let pairs = self.tables.iter().zip(&other.tables);
        let place = |table: &Access| (table.base, table.offset.clone(), table.op.result(0).ty());
        let only_tables = [self, other].iter().all(|extent| extent.steps.len() == extent.tables.len());
        let alike =
            only_tables && self.tables.len() == other.tables.len() && pairs.clone().all(|(a, b)| place(a) == place(b));
        let entry = |table: &Access| facts.int(table.op.result(0));
        let renamed = |atom| {
            pairs.clone().find(|(own, _)| entry(own).as_atom() == Some(atom)).map_or(atom.into(), |(_, b)| entry(b))
        };
        self.span
            .map(|bound| bound.substitute(|atom| Some(renamed(atom))))
            .filter(|_| alike && self.loops == other.loops)
    }

    /// Widens the offsets `[start, end]` to cover the access, perhaps only in a `part` of one loop that has to be run.
    pub fn include(&self, b: &Builder, facts: &Facts, part: Part, so_far: &[Value]) -> Vec<Value> {
        self.include_from(b, facts, (&self.loops, part), &mut ValueMap::new(), so_far)
    }

    fn include_from(
        &self,
        b: &Builder,
        facts: &Facts,
        (loops, part): (&[ForOp], Part),
        copies: &mut ValueMap,
        so_far: &[Value],
    ) -> Vec<Value> {
        let Some((&outer, inner)) = loops.split_first() else {
            for &step in &self.steps {
                let operands = match self.tables.iter().find(|table| table.op == step) {
                    Some(table) => vec![b.offset_by(copies.apply(table.base), facts.emit(b, &table.offset, copies))],
                    None => copies.apply_all(&step.operands()),
                };
                copies.insert_all(&step.results(), &b.clone_with(step, &operands).results());
            }
            // Where a branch would have skipped the access, its offset may be poison.
            let [start, end] =
                <[Value; 2]>::from(self.span.emit(b, facts, copies)).map(|bound| b.apply("llvm.freeze", &[bound]));
            return vec![b.minsi(so_far[0], start), b.maxsi(so_far[1], end)];
        };
        let (first, last) = facts.range(outer);
        let mut bounds =
            [first, last + 1, 1.into()].map(|bound| b.cast_signed(facts.emit(b, &bound, copies), outer.counter().ty()));
        if let Some((_, part)) = part.filter(|part| part.0 == outer) {
            bounds[..2].copy_from_slice(&part);
        }
        let copy = b.for_loop(bounds, so_far, |b, counter, so_far| {
            copies.insert(outer.counter(), counter);
            self.include_from(b, facts, (inner, part), copies, so_far)
        });
        mark_scaffolding(copy);
        copy.results()
    }
}
