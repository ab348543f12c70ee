//! Translates a loop: into one more axis of lanes where it can, or else into a loop that carries the buffers.

use super::independence::{is_independent, reduction};
use super::lanes::{Axis, Lanes};
use crate::tensor::{Tensor, identity, range};
use qopt_analysis::Loop;
use qopt_ir::{Builder, ForOp, HashSet, Op, Result, Type, Value, WhileOp};
use qopt_stablehlo::elementwise::Class;

/// Beyond this many lanes, a loop stays a loop, to bound the memory that the tensors take.
const MOST_LANES: i128 = 1 << 28;

impl Lanes {
    /// The axis that a loop can become, with the reduction of each carried value.
    pub fn axis_for(&mut self, op: ForOp) -> Option<(Axis, Vec<&'static str>)> {
        let bounds = self.memory.analysis.bounds(op.cast::<Loop>()?)?;
        let counter = self.memory.analysis.atom_of(op.counter());
        let (first, last) = self.memory.range(&counter.into())?;
        let step = bounds
            .step
            .as_constant()
            .filter(|&step| step == 1 || (step > 1 && bounds.lower.as_constant().is_some()))?;
        let extent = (last - first) / step + 1;
        let fits = last >= first && extent.saturating_mul(self.shape().iter().product::<i64>().into()) <= MOST_LANES;
        let combiners = (0..op.result_count()).map(|slot| reduction(op, slot)).collect::<Option<_>>()?;
        let axis = Axis { counter, first: first.try_into().ok()?, step: step.try_into().ok()?, extent: extent as i64 };
        (fits && op.find_all::<WhileOp>().is_empty() && is_independent(&mut self.memory, op))
            .then_some((axis, combiners))
    }

    fn bounds(&self, op: ForOp) -> [Tensor; 3] {
        [op.lower(), op.upper(), op.step()].map(|bound| {
            let (x, widen) =
                (self.get(bound), if op.is_unsigned() { Builder::cast_unsigned } else { Builder::cast_signed });
            x.value.constant_int().filter(|&number| number >= 0).map_or_else(
                || x.with(widen(&self.b, x.value, x.ty().with_element(self.b.i64()))),
                |number| self.number(number),
            )
        })
    }

    pub fn parallel(&mut self, op: ForOp, axis: Axis, combiners: &[&'static str]) -> Result<Vec<Tensor>> {
        let (last, inits) = (self.axes.len() as i64, op.inits());
        self.axes.push(axis);
        let [lower, upper, _] = self.bounds(op);
        let counter = lower.iota(&crate::tensor::resized(&vec![1; self.axes.len()], last, axis.extent), last)
            * axis.step
            + axis.first;
        let tests = [(lower, "GE"), (upper, "LT")].into_iter().filter(|(bound, _)| bound.uniform().is_none());
        let inside = tests.map(|(bound, direction)| counter.compare(direction, bound)).reduce(|a, b| a & b);
        let start = |(&init, name): (&Value, &&str)| {
            self.b.constant(identity(name, self.get(init).element().tensor(&[])).expect("it is a reduction"))
        };
        let starts: Vec<Value> = inits.iter().zip(combiners).map(start).collect();
        self.neutral.extend(&starts);
        let arguments = [vec![counter.convert(self.get(op.lower()).element()).value], starts].concat();
        let yielded = self.masked(inside, op.body(), &arguments)?;
        let totals: Vec<Tensor> = yielded
            .into_iter()
            .zip(combiners)
            .map(|(x, name)| self.reduce(name, x, inside, &[last]).squeeze(last))
            .collect();
        self.axes.pop();
        let finish = |slot: usize| {
            self.combine(
                combiners[slot],
                [self.scalars[&inits[slot]], totals[slot].value],
                [self.get(inits[slot]), totals[slot]],
            )
        };
        Ok((0..inits.len()).map(finish).collect())
    }

    /// The buffers from outside that an op writes.
    fn written_by(&self, op: Op) -> Vec<Value> {
        let mut seen = HashSet::default();
        let stores =
            self.memory.order.iter().filter(|&&access| op.contains(access)).map(|access| &self.memory.accesses[access]);
        stores
            .filter(|access| access.writes && !access.buffer.is_defined_inside(op) && seen.insert(access.buffer))
            .map(|access| access.buffer)
            .collect()
    }

    /// What a loop hands on: some values with all their lanes, then the contents of the buffers.
    fn state(&self, carried: &[Tensor], buffers: &[Value]) -> Vec<Value> {
        carried
            .iter()
            .map(|x| self.here(x.value).stretch(&self.shape()).value)
            .chain(buffers.iter().map(|buffer| self.contents[buffer]))
            .collect()
    }

    /// Takes the contents of the buffers from the end of a loop's state, and gives the rest.
    fn resume(&mut self, mut state: Vec<Value>, buffers: &[Value]) -> Vec<Value> {
        self.contents.extend(buffers.iter().copied().zip(state.split_off(state.len() - buffers.len())));
        state
    }

    pub fn sequential(&mut self, op: ForOp) -> Result<Vec<Tensor>> {
        let (outer, buffers, [lower, upper, step]) = (self.b, self.written_by(*op), self.bounds(op));
        let distance = match (lower.value.constant_int(), upper.value.constant_int()) {
            (Some(lower), Some(upper)) => self.number(upper.wrapping_sub(lower).max(0)),
            _ => (upper - lower).max(0),
        };
        let trips = if step.value.constant_int() == Some(1) { distance } else { (distance + step - 1) / step };
        let trips =
            self.mask.filter(|_| trips.uniform().is_none()).map_or(trips, |mask| self.lifted(mask).select(trips, 0));
        let most = trips.reduce("arith.maxsi", &range(trips.rank()));
        let inits: Vec<Tensor> = op.inits().into_iter().map(|init| self.get(init)).collect();
        let new =
            outer.empty_for(most.bits(0).scalar(), most.scalar(), most.bits(1).scalar(), &self.state(&inits, &buffers));
        self.b = Builder::at_end(new.body());
        let (carried, trip) =
            (self.resume(new.carried(), &buffers), self.lifted(Tensor::from_scalar(&self.b, new.counter()).value));
        let counter = (self.here(lower.value) + trip * self.here(step.value)).convert(self.get(op.lower()).element());
        let running = trips.shape().iter().any(|&extent| extent > 1).then(|| trip.lt(self.here(trips.value)));
        let yielded = self.masked(running, op.body(), &[&[counter.value], &carried[..]].concat())?;
        let next: Vec<Tensor> = yielded
            .into_iter()
            .zip(carried)
            .map(|(x, old)| running.map_or(x, |running| running.select(x, x.with(old))))
            .collect();
        self.b.scf_yield(&self.state(&next, &buffers));
        self.b = outer;
        Ok(Tensor::all(&outer, &self.resume(new.results(), &buffers)))
    }

    /// No loop around a `while` is an axis.
    pub fn repeat_while(&mut self, op: WhileOp) -> Result<Vec<Tensor>> {
        let (outer, buffers) = (self.b, self.written_by(*op));
        let inits = self.state(&op.operands().into_iter().map(|init| self.get(init)).collect::<Vec<_>>(), &buffers);
        let element = |ty: Type| if ty.is_index() || ty.is_pointer() { outer.i64() } else { ty };
        op.require(
            op.result_types().into_iter().all(|ty| !ty.is_shaped() && Class::of(element(ty)).is_some()),
            "may carry only numbers",
        )?;
        let types = op
            .result_types()
            .into_iter()
            .map(|ty| element(ty).tensor(&[]))
            .chain(Type::of_all(&inits[op.operand_count()..]));
        let new = outer.empty_while(&inits, &types.collect::<Vec<_>>());
        self.b = Builder::at_end(new.before());
        let arguments = self.resume(new.before().arguments(), &buffers);
        let exit = self.block(op.before(), &arguments)?;
        let again = self.mask.map_or(exit[0], |mask| self.lifted(mask) & exit[0]);
        self.b.scf_condition(again.scalar(), &self.state(&exit[1..], &buffers));
        self.b = Builder::at_end(new.after());
        let arguments = self.resume(new.after().arguments(), &buffers);
        let next = self.block(op.after(), &arguments)?;
        self.b.scf_yield(&self.state(&next, &buffers));
        self.b = outer;
        Ok(Tensor::all(&outer, &self.resume(new.results(), &buffers)))
    }
}
