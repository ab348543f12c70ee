//! Groups the stored values of a block into loop nests, and orders those.
//!
//! Values with the same loops share a nest when one reads the other at the very position that it writes, or both read
//! the same tensor, and nothing has to run between them.

use super::index::Index;
use super::nest::{Nest, domain, long_reduction};
use super::plan::{Role, Step, captured, overwritten, stored_operands};
use super::{base, size};
use qopt_ir::{HashMap, HashSet, Op, Value};

/// Beyond this many expressions, a nest spills more than fusion saves.
const LARGEST_NEST: usize = 400;
const SIBLINGS_TRIED: usize = 4;

pub(super) fn steps(ops: &[(Op, Role)], inlined: &HashSet<Value>) -> Vec<Step> {
    let mut clusters =
        Clusters { inlined, all: vec![], home: HashMap::default(), readers: HashMap::default(), last_effect: None };
    for &(op, role) in ops.iter().filter(|(op, role)| *role != Role::Fusible || !inlined.contains(&op.result(0))) {
        clusters.add(op, role);
    }
    clusters.schedule()
}

struct Cluster {
    step: Step,
    /// The loops, if other fusible ops may join.
    domain: Option<Vec<i64>>,
    /// The clusters that run before it, each with whether it could instead run in the same loops.
    after: Vec<(usize, bool)>,
    expressions: usize,
    /// The cluster that it became part of; at first itself.
    merged_into: usize,
}

struct Clusters<'a> {
    inlined: &'a HashSet<Value>,
    all: Vec<Cluster>,
    home: HashMap<Value, usize>,
    readers: HashMap<Value, Vec<usize>>,
    last_effect: Option<usize>,
}

impl Clusters<'_> {
    fn find(&self, mut cluster: usize) -> usize {
        while self.all[cluster].merged_into != cluster {
            cluster = self.all[cluster].merged_into;
        }
        cluster
    }

    /// The stored values that an op reads, and the inlined ones that it shares with other ops.
    fn reads(&self, op: Op, role: Role) -> (Vec<Value>, Vec<Value>) {
        let mut reads = if op.is("array.view") { vec![] } else { stored_operands(op, role) };
        if role == Role::Foreign {
            return (reads, vec![]);
        }
        let mut pending = captured(op);
        if !op.is("stablehlo.sort") {
            pending.extend(&op.operands()[overwritten(op).len()..]);
        }
        let (mut seen, mut shared) = (HashSet::default(), vec![]);
        while let Some(value) = pending.pop() {
            match value.defining_op() {
                _ if !seen.insert(value) || value.constant().is_some_and(|number| !number.ty().is_shaped()) => {}
                Some(producer) if self.inlined.contains(&value) => {
                    shared.extend((producer.dialect() != "stablehlo" && value.uses().len() > 1).then_some(value));
                    pending.extend(producer.operands());
                }
                _ => reads.push(value),
            }
        }
        (reads, shared)
    }

    fn add(&mut self, op: Op, role: Role) {
        let (own, (reads, shared)) = (self.all.len(), self.reads(op, role));
        let shares_loops = role == Role::Fusible && (size(op.result(0)) > 1 || long_reduction(op).is_some());
        let (mut expressions, mut aligned) = (0, HashMap::default());
        if shares_loops {
            let is_inlined = |value| self.inlined.contains(&value);
            let nest = Nest::unrolled(&[op], &is_inlined);
            expressions = nest.graph.items.len();
            for (source, offset) in nest.loads() {
                let copies = size(source) / nest.graph.extents.iter().product::<i64>();
                let own_position = Index::flat(&nest.graph.counters(), &nest.graph.extents) * copies;
                let same = offset.terms == own_position.terms && (0..copies).contains(&offset.constant);
                *aligned.entry(source).or_insert(true) &= same;
            }
        }
        let can_join = |read: &Value| {
            aligned.get(read) == Some(&true) && read.defining_op().is_none_or(|op| long_reduction(op).is_none())
        };
        let mut after: Vec<(usize, bool)> =
            reads.iter().filter_map(|read| Some((*self.home.get(read)?, can_join(read)))).collect();
        let producers = after.iter().filter(|edge| edge.1).map(|edge| edge.0).collect::<Vec<_>>();
        let earlier_readers = |value| self.readers.get(&value).into_iter().flatten().copied();
        after.extend(overwritten(op).into_iter().map(base).flat_map(earlier_readers).map(|reader| (reader, false)));
        let large =
            reads.iter().filter(|read| aligned.get(read) == Some(&true)).chain(shared.iter().filter(|_| shares_loops));
        let siblings: Vec<usize> = large.flat_map(|&read| earlier_readers(read).rev().take(SIBLINGS_TRIED)).collect();
        if role == Role::Foreign && !op.is_pure() {
            after.extend(self.last_effect.replace(own).map(|effect| (effect, false)));
        }
        self.home.extend(op.results().into_iter().map(|result| (result, own)));
        reads.iter().chain(&shared).for_each(|&read| self.readers.entry(read).or_default().push(own));
        let (step, domain) = (Step { ops: vec![op], reads }, shares_loops.then(|| domain(op)));
        self.all.push(Cluster { step, domain, after, expressions, merged_into: own });
        for other in producers.into_iter().chain(siblings) {
            self.try_merge(self.find(other), own);
        }
    }

    /// Whether something other than a shared loop nest has to come between `earlier` and `later`.
    fn are_apart(&self, earlier: usize, later: usize) -> bool {
        let edges = self.all[later].after.iter().map(|&(cluster, joinable)| (self.find(cluster), joinable));
        let mut pending: Vec<usize> = edges
            .filter(|&(cluster, joinable)| cluster != later && !(cluster == earlier && joinable))
            .map(|edge| edge.0)
            .collect();
        let mut seen = HashSet::default();
        while let Some(cluster) = pending.pop() {
            if cluster == earlier {
                return true;
            }
            if seen.insert(cluster) {
                pending.extend(self.all[cluster].after.iter().map(|edge| self.find(edge.0)));
            }
        }
        false
    }

    fn try_merge(&mut self, other: usize, own: usize) {
        let (a, b) = (&self.all[other], &self.all[own]);
        let fits = other != own && a.domain == b.domain && a.expressions + b.expressions <= LARGEST_NEST;
        if !fits || self.are_apart(other, own) || self.are_apart(own, other) {
            return;
        }
        let [a, b] = self.all.get_disjoint_mut([other, own]).expect("they differ");
        b.step.ops.splice(..0, a.step.ops.drain(..));
        b.step.reads.append(&mut a.step.reads);
        b.after.append(&mut a.after);
        (b.expressions, a.merged_into) = (a.expressions + b.expressions, own);
    }

    /// The steps in the order of their last ops, as far as dependences allow.
    fn schedule(mut self) -> Vec<Step> {
        let (mut steps, mut visited) = (vec![], vec![false; self.all.len()]);
        let mut pending: Vec<(usize, bool)> =
            (0..self.all.len()).rev().filter(|&c| self.find(c) == c).map(|c| (c, false)).collect();
        while let Some((cluster, ready)) = pending.pop() {
            if ready {
                steps.push(std::mem::replace(&mut self.all[cluster].step, Step { ops: vec![], reads: vec![] }));
            } else if !std::mem::replace(&mut visited[cluster], true) {
                pending.push((cluster, true));
                pending.extend(self.all[cluster].after.iter().rev().map(|edge| (self.find(edge.0), false)));
            }
        }
        steps
    }
}
