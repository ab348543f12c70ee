//! Keeps a large tape from holding *spare* values, which are stored only because that is faster than recomputing them.
//!
//! A second cut, which prices bytes far higher, says which those are. The size of the tape is known only at run time:
//!
//! ```text
//! for i in 0..n { y = exp(x[i]); if n is small { tape[i] = y } }
//! for i in n..0 { y = if n is small { tape[i] } else { exp(x[i]) } }
//! ```
//!
//! A loop that can be checkpointed needs no such second version. Its arrays say how much of them is spare, and the
//! runtime drops that much of its tape.

use crate::Reversal;
use crate::backward::{Pair, Scope};
use crate::loops::{copy_before, is_fixed};
use crate::memory::is_loop;
use crate::repeats::{self, REPEATS};
use qopt_ad::attributes::MAPPING;
use qopt_ir::{Builder, ForOp, IntPredicate, Op, Value, ValueMap};

/// Attribute on a tape allocation: how many of [`PARTS`] equal parts of it are spare.
pub(crate) const SPARE: &str = "qopt.spare";
const PARTS: i64 = 64;
/// A nest keeps spare values up to this many bytes, which the last level of cache holds.
const MODEST: i64 = 16 << 20;

/// A cheaper way to have the values that a loop stores.
pub(crate) struct Thrift {
    /// What has to be stored.
    pub(crate) needed: Vec<Value>,
    /// The ops that give the rest, in order.
    pub(crate) ops: Vec<Op>,
}

/// A counted loop whose tape lasts.
pub(crate) struct Site<'a> {
    pub(crate) pair: Pair,
    /// As [`lasting_nest`] gives it.
    pub(crate) nest: Vec<Op>,
    /// The start of the backward loop's body, and the forward loop's counter there.
    pub(crate) start: &'a Builder,
    pub(crate) counter: Value,
}

pub(crate) fn bytes_of(values: &[Value]) -> i64 {
    values.iter().filter_map(|value| value.ty().size()).sum()
}

/// The loops of a scope around `op`, and `op`, from the inside out. `None` if their tape is short-lived or a kernel's.
pub(crate) fn lasting_nest(scope: &Scope, op: Op) -> Option<Vec<Op>> {
    let around = std::iter::once(op).chain(op.ancestors()).take_while(|&op| Some(op) != scope.block.parent());
    let nest: Vec<Op> = around.filter(|&op| is_loop(op)).collect();
    let lasts = |op: &Op| !scope.whole.contains(&op.body()) && !op.has_attr(MAPPING);
    nest.iter().all(lasts).then_some(nest)
}

/// Builds, before a rectangular nest, whether `bytes` for each of its innermost iterations are a modest tape.
fn is_modest(nest: &[Op], bytes: i64) -> Option<Value> {
    let outermost = *nest.last()?;
    let loops: Vec<ForOp> = nest.iter().map(|op| op.cast()).collect::<Option<_>>()?;
    let is_rectangular = |op: &ForOp| {
        op.step().constant_int().is_some() && [op.lower(), op.upper()].iter().all(|&bound| is_fixed(bound, outermost))
    };
    loops.iter().all(is_rectangular).then_some(())?;
    let (b, limit) = (Builder::before(outermost), MODEST / bytes);
    let iterations = loops.into_iter().fold(b.int(b.i64(), 1), |product, op| {
        let trips = copy_before(outermost, Builder::before(*op).trip_count(op), &mut ValueMap::new());
        // The bounds of a loop that is never reached may be poison.
        b.minui(
            b.muli(product, b.minui(b.apply("llvm.freeze", &[trips]), b.int(b.i64(), limit + 1))),
            b.int(b.i64(), limit + 1),
        )
    });
    Some(b.cmpi(IntPredicate::Ule, iterations, b.int(b.i64(), limit)))
}

impl Reversal<'_> {
    /// Adds to `map` how the backward loop has the `stored` values. Returns the ops that it may recompute for that.
    pub(crate) fn store_sparingly(
        &mut self,
        scope: &Scope,
        site: &Site,
        stored: &[Value],
        thrift: Option<Thrift>,
        map: &mut ValueMap,
    ) -> Vec<Op> {
        let Some(Thrift { needed, ops }) = thrift else {
            self.store_always(scope, site, stored, 0, map);
            return vec![];
        };
        // Values that depend on nothing stored fill an array, which is too much state for checkpoints to pay.
        let is_checkpointed = !needed.is_empty() && site.nest.iter().any(|op| scope.repeatable.contains(&op.body()));
        let has_choice = !is_checkpointed && needed.iter().all(|value| stored.contains(value));
        let spare_bytes = bytes_of(stored) - bytes_of(&needed);
        let op: ForOp = site.nest[0].cast().expect("the loop is counted");
        let recompute = |b: &Builder, map: &ValueMap, values: &[Value]| {
            let mut copies = ValueMap::new();
            ops.iter().for_each(|&op| map.remap(b.clone_op(op, &mut copies)));
            copies.apply_all(values)
        };
        let Some(is_modest) = has_choice.then(|| is_modest(&site.nest, spare_bytes)).flatten() else {
            // Rows of different lengths are allocated one by one, which keeps their loop from threads and lanes.
            if needed.is_empty() && site.nest.iter().all(|op| op.is("scf.for")) {
                let values = recompute(site.start, map, stored);
                map.insert_all(stored, &values);
                return ops;
            }
            self.store_always(scope, site, stored, PARTS * spare_bytes / bytes_of(stored), map);
            return vec![];
        };
        op.remark("if the loop is long, it recomputes what it can instead of storing it");
        self.store_always(scope, site, &needed, 0, map);
        let spare: Vec<Value> = stored.iter().copied().filter(|value| !needed.contains(value)).collect();
        let loaded = self.store_if(is_modest, op, (site.start, site.counter), &spare, |b| recompute(b, map, &spare));
        map.insert_all(&spare, &loaded);
        ops
    }

    fn store_always(&mut self, scope: &Scope, site: &Site, values: &[Value], spare_parts: i64, map: &mut ValueMap) {
        let first = self.arrays.len();
        map.insert_all(values, &self.store(site.pair, site.start, Some(site.counter), values, &mut None));
        for (array, &value) in self.arrays[first..].iter().zip(values) {
            let array = array.address.defining_op().expect("it was allocated");
            if self.client.stays_on_host() && repeats::may_repeat(scope, value, &site.nest) {
                array.set_attr(REPEATS, array.context().unit_attr());
            } else if spare_parts > 0 {
                array.set_attr(SPARE, array.context().i64_attr(spare_parts));
            }
        }
    }
}

/// Builds, before a loop, how many spare bytes an iteration is known to store. `arrays` are its arrays and strides.
pub(crate) fn spare_bytes(op: Op, arrays: impl Iterator<Item = (Value, Value)>) -> Value {
    let b = Builder::before(op);
    let is_even = |inner: &Op| inner.has_attr(SPARE) && is_fixed(inner.operand(0), op);
    let own = op.body().ops().into_iter().filter(is_even);
    let own = own.map(|inner| (inner.result(0), copy_before(op, inner.operand(0), &mut ValueMap::new())));
    let spare = |(array, bytes): (Value, Value)| {
        let parts = array.defining_op()?.attr(SPARE)?.as_int()?;
        Some(b.muli(bytes, b.int(b.i64(), parts)))
    };
    let parts = arrays.chain(own).filter_map(spare).fold(b.zero(b.i64()), |sum, parts| b.addi(sum, parts));
    b.divui(parts, b.int(b.i64(), PARTS))
}
