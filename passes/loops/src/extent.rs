//! Finds, at run time, the least and greatest offset at which a loop nest makes an access.
//!
//! Counters in which the offset is linear are replaced by their bounds. Over the others, as in the index of a packed
//! triangle or an index that is loaded from a table, a copy of their loops runs that does nothing else. The rows of a
//! sparse matrix are too short for that, so one loop scans their table from the first entry in use to the last.

use crate::access::{Access, Facts};
use crate::emit::{Build, mark_scaffolding};
use crate::span::Span;
use qopt_analysis::is_machine_integer;
use qopt_ir::{Builder, ForOp, IntPredicate, Op, Value, ValueMap};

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
    /// If there is one, the steps locate it, and the offset depends on the last table alone.
    row: Option<Row>,
}

/// The entries of a table that an inner loop reads in one run.
#[derive(PartialEq)]
struct Row {
    inner: ForOp,
    entries: Span,
    stride: u32,
}

impl Extent {
    pub fn of(access: &Access, root: ForOp, facts: &Facts) -> Option<Self> {
        let around = access.op.ancestors().take_while(|&around| root.contains(around));
        let nest: Vec<ForOp> = around.filter_map(Op::cast::<ForOp>).collect();
        (0..=nest.len()).rev().find_map(|linear| {
            let span = Span::over(facts, access, |around| linear > 0 && nest[linear - 1].contains(around))?;
            let span = span.without_clamps(facts, *root);
            let needed: Vec<Value> = span.bounds().flat_map(|bound| facts.values(bound)).collect();
            let outer = &nest[linear..];
            Self::from_values(needed.clone(), outer, root, span.clone(), facts)
                .or_else(|| Self::from_rows(needed, outer, span, facts))
        })
    }

    /// Finds the steps and the loops, among the `outer` ones, that give the `needed` values.
    fn from_values(mut needed: Vec<Value>, outer: &[ForOp], root: ForOp, span: Span, facts: &Facts) -> Option<Self> {
        let (mut tables, mut steps): (Vec<Access>, Vec<Op>) = Default::default();
        while let Some(place) = needed.iter().position(|value| value.defining_op().is_some_and(|op| root.contains(op)))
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
        for &outer in outer {
            if needed.contains(&outer.counter()) {
                let (first, last) = facts.range(outer);
                needed.retain(|&value| value != outer.counter());
                needed.extend(facts.values(&first).into_iter().chain(facts.values(&last)));
                loops.insert(0, outer);
            }
        }
        let is_complete = needed.iter().all(|value| !value.is_defined_inside(*root));
        is_complete.then_some(Self { loops, tables, steps, span, row: None })
    }

    fn from_rows(mut needed: Vec<Value>, outer: &[ForOp], span: Span, facts: &Facts) -> Option<Self> {
        let &[row, root] = outer else { return None };
        needed.retain(|value| value.is_defined_inside(*root));
        let entry = needed.first()?.defined_by("llvm.load").filter(|load| load.block() == row.body())?;
        let table = facts.accesses(entry).ok()?.pop()?;
        let stride = u32::try_from(table.offset.linear_in(facts.counter(row))?.0.as_constant()?.abs()).ok()?;
        let entries = Span::of_iteration(facts, &table, root)?;
        let is_scan = row.block() == root.body()
            && row.step().constant_int() == Some(1)
            && !row.is_unsigned()
            && needed.iter().all(|&value| value == entry.result(0))
            && !table.base.is_defined_inside(*root)
            && stride > 0
            && (&table.offset - table.offset.constant_term()).content() % i128::from(stride) == 0;
        is_scan.then_some(())?;
        let needed = entries.bounds().flat_map(|bound| facts.values(bound)).chain([row.lower(), row.upper()]);
        let mut extent = Self::from_values(needed.collect(), &[root], root, span, facts)?;
        extent.tables.push(table);
        Some(Self { row: Some(Row { inner: row, entries, stride }), ..extent })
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
        let is_plain = |extent: &&Self| extent.row.is_some() || extent.steps.len() == extent.tables.len();
        let only_tables = [self, other].iter().all(is_plain) && self.row == other.row;
        let alike =
            only_tables && self.tables.len() == other.tables.len() && pairs.clone().all(|(a, b)| place(a) == place(b));
        let entry = |table: &Access| facts.int(table.op.result(0));
        let indices = pairs.filter(|(own, _)| is_machine_integer(own.op.result(0)));
        let renamed = |atom| {
            indices.clone().find(|(own, _)| entry(own).as_atom() == Some(atom)).map_or(atom.into(), |(_, b)| entry(b))
        };
        let is_same = self.steps == other.steps && self.row == other.row;
        ((alike || is_same) && self.loops == other.loops).then_some(())?;
        self.span.map(|bound| bound.substitute(|atom| Some(renamed(atom))))
    }

    /// Widens the offsets `[start, end]` to cover all extents, perhaps only in a `part` of one loop that has to be run.
    /// Those that run the same loops do so together.
    pub fn include(all: &[Self], b: &Builder, facts: &Facts, part: Part, mut so_far: Vec<Value>) -> Vec<Value> {
        let mut pending: Vec<&Self> = all.iter().collect();
        while let Some(&first) = pending.first() {
            let is_alike = |other: &mut &Self| other.loops == first.loops && other.row == first.row;
            let group: Vec<&Self> = pending.extract_if(.., is_alike).collect();
            let run = |so_far: &[Value], visit: &Visit| {
                run_loops(b, facts, (&first.loops, part), &mut ValueMap::new(), so_far, visit)
            };
            so_far = match &first.row {
                None => run(&so_far, &|b, copies, so_far| {
                    group.iter().fold(so_far.to_vec(), |so_far, extent| {
                        extent.take_steps(b, facts, copies);
                        // Where a branch would have skipped the access, its offset may be poison.
                        let (start, end) = extent.span.emit(b, facts, copies);
                        widened(b, &so_far, [start, end].map(|bound| b.apply("llvm.freeze", &[bound])))
                    })
                }),
                Some(row) => {
                    let in_use = run(&[b.long(i64::MAX), b.long(i64::MIN)], &|b, copies, so_far| {
                        first.take_steps(b, facts, copies);
                        row.include(b, facts, copies, so_far)
                    });
                    row.scan(b, facts, &group, &in_use, &so_far)
                }
            };
        }
        so_far
    }

    fn take_steps(&self, b: &Builder, facts: &Facts, copies: &mut ValueMap) {
        for &step in &self.steps {
            let operands = match self.tables.iter().find(|table| table.op == step) {
                Some(table) => vec![b.offset_by(copies.apply(table.base), facts.emit(b, &table.offset, copies))],
                None => copies.apply_all(&step.operands()),
            };
            copies.insert_all(&step.results(), &b.clone_with(step, &operands).results());
        }
    }
}

impl Row {
    /// Widens a range of the table's bytes to cover this row, unless it is empty.
    fn include(&self, b: &Builder, facts: &Facts, copies: &ValueMap, so_far: &[Value]) -> Vec<Value> {
        let is_used = b.cmpi(IntPredicate::Slt, copies.apply(self.inner.lower()), copies.apply(self.inner.upper()));
        let wider = widened(b, so_far, self.entries.emit(b, facts, copies).into());
        wider.iter().zip(so_far).map(|(&wider, &old)| b.select(is_used, wider, old)).collect()
    }

    /// Widens the offsets to cover what the `group` makes of each entry among the bytes `in_use`.
    fn scan(&self, b: &Builder, facts: &Facts, group: &[&Extent], in_use: &[Value], so_far: &[Value]) -> Vec<Value> {
        let (start, stride) = (b.minsi(in_use[0], in_use[1]), i64::from(self.stride));
        let count = b.divui(b.addi(b.subi(in_use[1], start), b.long(stride - 1)), b.long(stride));
        let first = b.offset_by(self.entries.base, start);
        let each_entry = b.for_loop([b.long(0), count, b.long(1)], so_far, |b, counter, so_far| {
            let address = b.element_at(first, b.i8().array(self.stride), counter);
            group.iter().fold(so_far.to_vec(), |so_far, extent| {
                let (load, mut copies) = (extent.tables[extent.tables.len() - 1].op, ValueMap::new());
                copies.insert(load.result(0), b.clone_with(load, &[address]).result(0));
                widened(b, &so_far, extent.span.emit(b, facts, &copies).into())
            })
        });
        each_entry.results()
    }
}

fn widened(b: &Builder, range: &[Value], [start, end]: [Value; 2]) -> Vec<Value> {
    vec![b.minsi(range[0], start), b.maxsi(range[1], end)]
}

/// Builds the next carried values, given the copies of the counters.
type Visit<'a> = dyn Fn(&Builder, &mut ValueMap, &[Value]) -> Vec<Value> + 'a;

/// Builds copies of a nest of loops that do nothing but `visit`.
fn run_loops(
    b: &Builder,
    facts: &Facts,
    (loops, part): (&[ForOp], Part),
    copies: &mut ValueMap,
    so_far: &[Value],
    visit: &Visit,
) -> Vec<Value> {
    let Some((&outer, inner)) = loops.split_first() else { return visit(b, copies, so_far) };
    let (first, last) = facts.range(outer);
    let mut bounds =
        [first, last + 1, 1.into()].map(|bound| b.cast_signed(facts.emit(b, &bound, copies), outer.counter().ty()));
    if let Some((_, part)) = part.filter(|part| part.0 == outer) {
        bounds[..2].copy_from_slice(&part);
    }
    let copy = b.for_loop(bounds, so_far, |b, counter, so_far| {
        copies.insert(outer.counter(), counter);
        run_loops(b, facts, (inner, part), copies, so_far, visit)
    });
    mark_scaffolding(copy);
    copy.results()
}
