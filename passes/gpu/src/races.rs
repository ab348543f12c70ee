//! `check-gpu-races`: finds two threads of a launch that provably touch the same bytes, one writing, with nothing to
//! order them.
//!
//! It looks for a witness. Two threads that differ along one axis get concrete coordinates, and every loop its first
//! iteration. If both then reach their accesses and the addresses are equal, that is an error. If it depends on the
//! kernel's arguments whether both get there, it is a warning. What depends on loaded data is not judged, and neither
//! are threads that all store the same value.

use crate::variation::Variation;
use qopt_analysis::{Access, AccessKind, Analysis, Atom, Formula, Loop, Poly};
use qopt_ir::{Diagnostic, ForOp, HashMap, IfOp, Op, Result, Value};
use qopt_simt::Launch;

/// Beyond this many pairs of accesses in a launch, the rest are not looked at.
const MOST_PAIRS: usize = 2000;

pub fn check(module: Op) -> Result<()> {
    module.find_all::<Launch>().into_iter().try_for_each(check_launch)
}

#[derive(Clone, Copy)]
struct Axis {
    coordinate: Value,
    size: i128,
    is_of_blocks: bool,
    letter: char,
}

fn check_launch(launch: Launch) -> Result<()> {
    let (threads, mut analysis) = (launch.threads(), Analysis::new());
    // Each access comes with the number of waits before it.
    let (mut accesses, mut waits) = (vec![], 0);
    for op in threads.body().descendants() {
        waits += usize::from(op.dialect() == "simt" || op.is("llvm.fence") || op.attr("callee").is_some());
        if matches!(op.name(), "llvm.load" | "llvm.store") {
            let own = analysis.accesses(op).unwrap_or_default().into_iter();
            accesses
                .extend(own.filter(|access| !access.base.is_defined_inside(*threads)).map(|access| (access, waits)));
        }
    }
    let levels = [(threads.coordinates(), threads.sizes(), false), (launch.coordinates(), launch.sizes(), true)];
    let mut warning = None;
    for (coordinates, sizes, is_of_blocks) in levels {
        for ((coordinate, size), letter) in coordinates.into_iter().zip(sizes).zip(['x', 'y', 'z']) {
            let Some(size @ 2..) = size.constant_int() else { continue };
            let axis = Axis { coordinate, size: size.into(), is_of_blocks, letter };
            let mut search =
                Search { launch, axis, variation: Variation::along(*launch, &[coordinate]), analysis: &mut analysis };
            let writes = accesses.iter().filter(|(access, _)| access.kind == AccessKind::Write);
            let pairs = writes.flat_map(|write| accesses.iter().map(move |other| (write, other)));
            let concurrent = pairs.filter(|((write, phase), (other, other_phase))| {
                write.base == other.base
                    && if is_of_blocks { !write.base.is_defined_inside(*launch) } else { phase == other_phase }
            });
            for ((write, _), (other, _)) in concurrent.take(MOST_PAIRS) {
                match search.witness(write, other) {
                    Some(witness) if witness.is_certain => {
                        return Err(describe(Diagnostic::error, launch, axis, &witness));
                    }
                    Some(witness) => {
                        _ = warning.get_or_insert_with(|| describe(Diagnostic::warning, launch, axis, &witness))
                    }
                    None => {}
                }
            }
        }
    }
    warning.into_iter().for_each(Diagnostic::emit);
    Ok(())
}

struct Witness {
    write: Op,
    other: Op,
    writer: i128,
    rival: i128,
    is_certain: bool,
}

fn describe(
    kind: fn(qopt_ir::Location, String) -> Diagnostic,
    launch: Launch,
    axis: Axis,
    found: &Witness,
) -> Diagnostic {
    let name = format!("{}.{}", if axis.is_of_blocks { "blockIdx" } else { "threadIdx" }, axis.letter);
    let verb = if found.other.is("llvm.load") { "reads" } else { "writes" };
    let condition = if found.is_certain { "" } else { ", if the kernel's arguments let both run" };
    let advice = match axis.is_of_blocks {
        true => "give each block its own elements, or use an atomic operation",
        false => "give each thread its own elements, put `__syncthreads()` between the two, or use an atomic operation",
    };
    kind(found.write.location(), format!("data race: the thread with {name} = {} writes here{condition}", found.writer))
        .note(found.other.location(), format!("the thread with {name} = {} {verb} the same bytes here", found.rival))
        .note(launch.location(), format!("in this launch, with {} along that axis", axis.size))
        .help(advice)
}

struct Search<'a> {
    launch: Launch,
    axis: Axis,
    variation: Variation,
    analysis: &'a mut Analysis,
}

/// An access as one thread first makes it.
struct Visit {
    offset: Poly,
    /// What it takes to get there, where that differs along the axis.
    conditions: Vec<Formula>,
}

impl Search<'_> {
    fn witness(&mut self, write: &Access, other: &Access) -> Option<Witness> {
        let is_alike = |op: Op| op.is("llvm.store") && !self.variation.varies(op.operand(0));
        let stores_the_same = is_alike(write.op) && is_alike(other.op) && write.op.operand(0) == other.op.operand(0);
        let is_repeated_by_all =
            is_alike(write.op) && !self.variation.varies(write.op.operand(1)) && !self.variation.is_masked(write.op);
        let reads_own_write = is_repeated_by_all && other.kind == AccessKind::Read && precedes(write.op, other.op);
        if reads_own_write || stores_the_same {
            return None;
        }
        let unknown = self.analysis.atom_of(self.axis.coordinate);
        let (slope, start) = self.visit(other, &unknown.into(), true)?.offset.linear_in(unknown)?;
        let (mut possible, size) = (None, self.axis.size);
        for writer in [0, 1, size - 1] {
            let Some(first) = self.visit(write, &writer.into(), false) else { continue };
            let rivals = match ((&first.offset - &start).as_constant()?, slope.as_constant()?) {
                (0, 0) => vec![0, 1, 2],
                (gap, slope) => (slope != 0 && gap % slope == 0).then(|| gap / slope).into_iter().collect(),
            };
            for rival in rivals.into_iter().filter(|&rival| rival != writer && (0..size).contains(&rival)) {
                let Some(second) =
                    self.visit(other, &rival.into(), false).filter(|second| second.offset == first.offset)
                else {
                    continue;
                };
                let needed = self.analysis.prune(&Formula::All([&first.conditions[..], &second.conditions].concat()));
                let found =
                    Witness { write: write.op, other: other.op, writer, rival, is_certain: needed == Formula::TRUE };
                if found.is_certain {
                    return Some(found);
                } else if !self.analysis.refutes(*self.launch, &needed) {
                    possible.get_or_insert(found);
                }
            }
        }
        possible
    }

    /// With `place` along the axis and zero along the others. `None` if the thread does not get there, or if loaded data
    /// has a say. An `outline` has no conditions, and takes no integer to wrap.
    fn visit(&mut self, access: &Access, place: &Poly, is_outline: bool) -> Option<Visit> {
        let coordinates = [self.launch.coordinates(), self.launch.threads().coordinates()].concat();
        let choose = |value: Value| if value == self.axis.coordinate { place.clone() } else { Poly::default() };
        let mut known: HashMap<Atom, Poly> =
            coordinates.into_iter().map(|value| (self.analysis.atom_of(value), choose(value))).collect();
        let mut around: Vec<Op> =
            std::iter::once(access.op).chain(access.op.ancestors()).take_while(|op| op.dialect() != "simt").collect();
        around.reverse();
        let mut conditions = vec![];
        for pair in around.windows(2) {
            let (op, inner) = (pair[0], pair[1]);
            let condition = if let Some(branch) = op.cast::<IfOp>() {
                self.analysis.condition(branch.condition()).with_truth(inner.block() == branch.then_block())
            } else if let Some(counted) = op.cast::<ForOp>() {
                let bounds = self.analysis.bounds(op.cast::<Loop>()?)?;
                let first = self.evaluate(&bounds.lower, &known)?;
                known.insert(self.analysis.atom_of(counted.counter()), first);
                Formula::less(bounds.lower, bounds.upper)
            } else if inner.block() == op.body() {
                Formula::TRUE
            } else {
                return None;
            };
            if !is_outline {
                let condition = condition.try_map(&mut |poly| self.evaluate(poly, &known))?;
                (self.analysis.prune(&condition) != Formula::FALSE).then_some(())?;
                conditions.extend(self.variation.splits(op).then_some(condition));
            }
        }
        let offset = self.evaluate(&access.bytes.as_ref()?.0, &known)?;
        Some(Visit { offset: if is_outline { self.unwrapped(&offset)? } else { offset }, conditions })
    }

    fn evaluate(&mut self, poly: &Poly, known: &HashMap<Atom, Poly>) -> Option<Poly> {
        let value = self.analysis.replace_leaves(poly, &mut |_, leaf| known.get(&leaf).cloned())?;
        let is_given = |value: Value| value == self.axis.coordinate || !value.is_defined_inside(*self.launch);
        self.analysis.values(&value).into_iter().all(is_given).then_some(value)
    }

    fn unwrapped(&self, poly: &Poly) -> Option<Poly> {
        poly.substitute(|atom| match self.analysis.atom(atom) {
            qopt_analysis::AtomKind::Wrap(inner, 32.., _) => self.unwrapped(inner),
            _ => Some(atom.into()),
        })
    }
}

fn precedes(first: Op, second: Op) -> bool {
    first.block().ancestor_of(second).is_some_and(|holder| first.is_before(holder))
}
