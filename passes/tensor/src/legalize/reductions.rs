//! Reductions with any combiner, and sliding windows, as slices and element-wise ops.
//!
//! Both take a number of steps that is logarithmic in the extent, and keep the order of the elements.

use super::Combiner;
use crate::tensor::{Tensor, identity, range};
use qopt_ir::{Op, Result};
use qopt_stablehlo::elementwise::Class;
use qopt_stablehlo::{Kind, Window, other_axes, sole_op};

/// Windows up to this size along an axis are combined one element after another.
const SMALL_WINDOW: i64 = 4;

/// The `arith` op of a `reduce` that is in the core form.
pub(crate) fn combiner_of(op: Op) -> Option<&'static str> {
    let name = sole_op(op.body())?.name();
    (op.result_count() == 1 && op.operand(1).constant() == identity(name, op.result(0).ty().element()))
        .then_some(name)
        .filter(|_| op.operand(1).constant().is_some())
}

/// The `arith` op with an identity that a combiner comes down to for tensors like `x`, or for their halves.
fn plain_combiner(combiner: Combiner, x: Tensor) -> Option<&'static str> {
    let op = sole_op(combiner.0).filter(|op| match x.class() {
        Class::Complex => op.is("stablehlo.add"),
        _ => !op.is("stablehlo.compare"),
    })?;
    let sample = x.filled(x.real().element().tensor(&[]), 0.0);
    let name = if op.dialect() == "arith" {
        op.name()
    } else {
        sample.binary(op.name().strip_prefix("stablehlo.")?, sample).value.defining_op()?.name()
    };
    identity(name, sample.ty()).map(|_| name)
}

/// Several tensors of one shape that are combined together.
#[derive(Clone)]
struct Group<'a>(Vec<Tensor>, &'a dyn Fn(&[Tensor]) -> Vec<Tensor>);

impl Group<'_> {
    fn map(&self, f: impl Fn(Tensor) -> Tensor) -> Self {
        Self(self.0.iter().copied().map(f).collect(), self.1)
    }

    fn then(&self, later: &Self) -> Self {
        Self(self.1(&[&self.0[..], &later.0].concat()), self.1)
    }

    fn take(&self, axis: i64, start: i64, count: i64, stride: i64) -> Self {
        self.map(|x| x.stride_along(axis, start, count, stride))
    }

    /// Combines neighbours along an axis until one element is left, and removes the axis.
    fn fold(&self, axis: i64) -> Self {
        let extent = self.0[0].extent(axis);
        if extent == 1 {
            return self.map(|x| x.squeeze(axis));
        }
        let pairs = self.take(axis, 0, extent / 2, 2).then(&self.take(axis, 1, extent / 2, 2)).fold(axis);
        if extent % 2 == 0 { pairs } else { pairs.then(&self.map(|x| x.at(axis, extent - 1))) }
    }

    /// Combines `count` windows along an axis. Large ones are put together from runs whose lengths are powers of 2.
    fn slide(&self, axis: i64, count: i64, [size, stride, dilation]: [i64; 3]) -> Self {
        let (mut runs, mut length, mut covered, mut total) = (self.clone(), 1, 0, None::<Self>);
        while covered < size {
            if size <= SMALL_WINDOW || size & length != 0 {
                let next = runs.take(axis, covered * dilation, count, stride);
                total = Some(total.map_or(next.clone(), |total| total.then(&next)));
                covered += length;
            }
            if size > SMALL_WINDOW && covered < size {
                let starts = runs.0[0].extent(axis) - length * dilation;
                runs = runs.take(axis, 0, starts, 1).then(&runs.take(axis, length * dilation, starts, 1));
                length *= 2;
            }
        }
        total.expect("a window is not empty")
    }
}

pub(super) fn expand(op: Op, kind: &Kind, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (combiner, count, shape) = (Combiner::of(op, 0)?, op.result_count(), op.result(0).ty().shape());
    let converted =
        |first: usize| (0..count).map(|i| operands[first + i].convert(op.result(i).ty().element())).collect();
    let x = operands[0].convert(op.result(0).ty().element());
    let plain = plain_combiner(combiner, x).filter(|_| count == 1);
    let combine = |elements: &[Tensor]| match (plain, elements) {
        // In pooling, the first of equal elements takes the whole derivative.
        (Some("arith.maximumf"), &[a, b]) => vec![(a.ge(b) | a.ne(a)).select(a, b)],
        (Some("arith.minimumf"), &[a, b]) => vec![(a.le(b) | a.ne(a)).select(a, b)],
        _ => combiner.apply(elements),
    };
    let (inputs, inits) = (Group(converted(0), &combine), Group(converted(count), &combine));
    let combined = match (kind, plain) {
        (Kind::Reduce { .. }, _) if x.is_empty() => return Ok(inits.map(|init| init.stretch(&shape)).0),
        (Kind::Reduce { axes }, Some(name)) => inputs.map(|x| x.by_halves(|half| half.reduce(name, axes))),
        (Kind::Reduce { axes }, None) => {
            let mut descending = other_axes(x.rank(), &other_axes(x.rank(), axes));
            descending.reverse();
            descending.into_iter().fold(inputs, |group, axis| group.fold(axis))
        }
        (Kind::ReduceWindow(window), _) => {
            let interior: Vec<i64> = window.base_dilations.iter().map(|dilation| dilation - 1).collect();
            let padded =
                inputs.0.iter().zip(&inits.0).map(|(x, &init)| x.pad(init, &window.low, &window.high, &interior));
            (0..shape.len()).rev().fold(Group(padded.collect(), &combine), |group, axis| {
                group.slide(
                    axis as i64,
                    shape[axis],
                    [window.sizes[axis], window.strides[axis], window.dilations[axis]],
                )
            })
        }
        _ => unreachable!("it is a reduction"),
    };
    let neutral = |half: &Tensor| plain.is_some_and(|name| half.uniform() == identity(name, half.element()));
    Ok(if inits.0[0].halves().iter().all(neutral) {
        combined
    } else {
        inits.map(|init| init.stretch(&shape)).then(&combined)
    }
    .0)
}

/// Every index into a box of the given sizes, in row-major order.
pub(crate) fn indices_in(sizes: &[i64]) -> Vec<Vec<i64>> {
    sizes.iter().fold(vec![vec![]], |prefixes, &size| {
        prefixes.iter().flat_map(|prefix| (0..size).map(move |index| [&prefix[..], &[index]].concat())).collect()
    })
}

pub(super) fn select_and_scatter(operands: &[Tensor], window: &Window, keeps: Combiner, combine: Combiner) -> Tensor {
    let (x, source, init) = (operands[0].detach(), operands[1], operands[2]);
    let (shape, positions, axes) = (x.shape(), source.shape(), range(x.rank()));
    let mut result = init.stretch(&shape);
    if source.is_empty() {
        return result;
    }
    let per_axis = |f: &dyn Fn(usize) -> i64| (0..axes.len()).map(f).collect::<Vec<i64>>();
    let (spans, gaps) =
        (per_axis(&|a| (positions[a] - 1) * window.strides[a] + 1), per_axis(&|a| window.strides[a] - 1));
    let truth = x.filled(x.b.i1().tensor(&shape), 1.0);
    let [padded, real] = [x, truth].map(|x| x.pad_zeros(&window.low, &window.high, &vec![0; axes.len()]));
    let offsets = indices_in(&window.sizes);
    let number = |offset: usize| x.filled(x.b.i32().tensor(&positions), offset as f64);
    let (mut best, mut chosen) = (source.like(0.0), number(0).bits(-1));
    for (offset, start) in offsets.iter().enumerate() {
        let [candidate, is_real] =
            [padded, real].map(|x| x.slice(start, &per_axis(&|a| start[a] + spans[a]), &window.strides));
        let wins = is_real & (chosen.lt(0) | !keeps.apply(&[best, candidate])[0]);
        (best, chosen) = (wins.select(candidate, best), wins.select(number(offset), chosen));
    }
    // Later offsets belong to earlier windows.
    for (offset, start) in offsets.iter().enumerate().rev() {
        let low = per_axis(&|a| start[a] - window.low[a]);
        let high = per_axis(&|a| shape[a] - low[a] - spans[a]);
        let [value, chosen] = [source, chosen + 1].map(|x| x.pad_zeros(&low, &high, &gaps));
        result = chosen.eq(offset as i64 + 1).select(combine.apply(&[result, value])[0], result);
    }
    result
}
