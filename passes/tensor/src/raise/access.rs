//! Loads and stores of all lanes at once.

use super::lanes::Lanes;
use super::memory::{Access, operands_of};
use crate::tensor::{Places, Tensor, range};
use qopt_analysis::{AtomKind, Poly};
use qopt_ir::Op;
use qopt_stablehlo::{inverse, pick};

/// Lanes that lie in a buffer as a box does in an array.
struct Grid {
    /// The offset of the first element in memory, apart from what is known only at run time.
    start: i64,
    /// The axes along which the lanes move, outermost in memory first.
    axes: Vec<i64>,
    /// Those of `axes`, by their places in it, that run backwards.
    reversed: Vec<i64>,
    /// The extents of the box and of the array, each with a last axis for what lies between neighbouring lanes.
    inner: Vec<i64>,
    outer: Vec<i64>,
    /// From the first element to the last.
    span: i64,
}

impl Grid {
    fn new(mut start: i64, strides: &[i64], extents: &[i64]) -> Option<Self> {
        let mut axes: Vec<i64> = range(strides.len()).into_iter().filter(|&axis| strides[axis as usize] != 0).collect();
        axes.sort_by_key(|&axis| -strides[axis as usize].abs());
        let (signed, mut inner) = (pick(strides, &axes), pick(extents, &axes));
        let steps: Vec<i64> = signed.iter().map(|stride| stride.abs()).chain([1]).collect();
        start += signed.iter().zip(&inner).map(|(stride, extent)| stride.min(&0) * (extent - 1)).sum::<i64>();
        let span = 1 + steps.iter().zip(&inner).map(|(step, extent)| step * (extent - 1)).sum::<i64>();
        inner.push(1);
        let outer: Vec<i64> = [inner[0]].into_iter().chain(steps.windows(2).map(|pair| pair[0] / pair[1])).collect();
        let nested = steps.windows(2).all(|pair| pair[0] % pair[1] == 0)
            && inner.iter().zip(&outer).all(|(part, whole)| part <= whole);
        let reversed = range(axes.len()).into_iter().filter(|&place| signed[place as usize] < 0).collect();
        nested.then_some(Self { start, axes, reversed, inner, outer, span })
    }

    /// The lanes, from the `span` elements that they lie in.
    fn read(&self, window: Tensor, shape: &[i64]) -> Tensor {
        let array =
            window.pad_zeros(&[0], &[self.outer.iter().product::<i64>() - self.span], &[0]).reshape(&self.outer);
        let lanes = array.slice(&vec![0; self.outer.len()], &self.inner, &vec![1; self.outer.len()]).squeeze(-1);
        lanes.reverse(&self.reversed).transpose(&inverse(&self.axes)).reshape(shape)
    }

    /// The opposite, with zeros between the lanes.
    fn spread(&self, lanes: Tensor) -> Tensor {
        let ascending = pick(&self.inner, &inverse(&self.axes));
        let ordered =
            lanes.reshape(&ascending).scatter_axes(&inverse(&self.axes)).reverse(&self.reversed).unsqueeze(-1);
        let (zeros, gaps) =
            (vec![0; self.outer.len()], self.outer.iter().zip(&self.inner).map(|(whole, part)| whole - part));
        ordered
            .pad_zeros(&zeros, &gaps.collect::<Vec<_>>(), &zeros)
            .reshape(&[self.outer.iter().product()])
            .part(0, 0..self.span)
    }
}

impl Lanes {
    /// Each lane's offset in elements.
    fn offsets(&self, op: Op, access: &Access) -> Tensor {
        let (pointer, indices, _) = operands_of(op).expect("it is an access");
        if pointer.ty().is_pointer() {
            return self
                .get(pointer)
                .binary("shift_right_arithmetic", i64::from(access.element.size().unwrap_or(1).ilog2()));
        }
        indices
            .into_iter()
            .zip(pointer.ty().shape())
            .fold(self.get(pointer), |offset, (index, extent)| offset * extent + self.get(index))
    }

    /// The first lane's offset and the stride along each axis, with whether that is all there is to the offset.
    /// `None` if the rest differs from lane to lane.
    fn strides(&self, offset: &Poly) -> Option<(i64, Vec<i64>, bool)> {
        let (mut rest, mut strides) = (offset.clone(), vec![]);
        for axis in &self.axes {
            let (slope, others) = rest.linear_in(axis.counter)?;
            let slope = slope.as_constant().filter(|slope| slope.abs() < 1 << 32)?;
            strides.push(if axis.extent == 1 { 0 } else { (slope as i64).checked_mul(axis.step)? });
            rest = others + slope * i128::from(axis.first);
        }
        let analysis = &self.memory.analysis;
        let is_uniform = |leaf| matches!(*analysis.atom(leaf), AtomKind::Value(value) if self.get(value).shape().iter().all(|&extent| extent == 1));
        let start = i64::try_from(rest.constant_term()).ok().filter(|start| start.abs() < 1 << 40)?;
        analysis.leaves(&rest).into_iter().all(is_uniform).then_some((start, strides, rest.as_constant().is_some()))
    }

    /// The grid of an access, and the tensor that holds its start if that is not a constant.
    fn grid(&self, op: Op, access: &Access) -> Option<(Grid, Option<Tensor>)> {
        let (start, strides, is_static) = self.strides(&access.offset)?;
        // Of lanes that store to one place, the mask keeps at most one, and only a scatter finds it.
        let shares_places = strides.iter().zip(&self.axes).any(|(&stride, axis)| stride == 0 && axis.extent > 1);
        if shares_places && access.writes && access.accumulates.is_none() {
            return None;
        }
        let grid = Grid::new(start, &strides, &self.shape())?;
        let length = self.contents[&access.buffer].ty().shape()[0];
        if is_static {
            return (grid.span <= 2 * length && grid.start < length && grid.start + grid.span > 0)
                .then_some((grid, None));
        }
        // Lanes that do not run may lie outside, which would move a dynamic slice.
        let (offsets, rank) = (self.offsets(op, access), self.axes.len());
        let first = offsets.slice(&vec![0; rank], &vec![1; rank], &vec![1; rank]).reshape(&[]) + (grid.start - start);
        (grid.span <= length && (self.mask.is_none() || grid.span == 1 && !access.writes))
            .then_some((grid, Some(first)))
    }

    /// The result, if it is a load.
    pub fn access(&mut self, op: Op) -> Option<Tensor> {
        let access = self.memory.accesses[&op].clone();
        let (old, grid) = (self.here(self.contents[&access.buffer]), self.grid(op, &access));
        let (length, rank) = (old.extent(0), self.axes.len());
        let Some((grid, start)) = grid else { return self.scattered(op, &access) };
        let around = [grid.start, length - grid.start - grid.span];
        let window = start.map_or_else(
            || old.pad_zeros(&[-around[0]], &[-around[1]], &[0]),
            |start| old.dynamic_slice(&[start], &[grid.span]),
        );
        let still = qopt_stablehlo::other_axes(rank, &grid.axes);
        let shape: Vec<i64> =
            (0..).zip(self.shape()).map(|(axis, extent)| if still.contains(&axis) { 1 } else { extent }).collect();
        if !access.writes {
            return Some(grid.read(window, &shape));
        }
        let mask = self.mask.map(|mask| self.lifted(mask));
        let current = grid.read(window, &shape);
        let new = match self.addend(&access) {
            Some((name, addend)) => {
                Tensor::upstream(name, &[current, self.reduce(name, addend, mask, &still).stretch(&shape)])
            }
            None => mask
                .map_or(self.get(op.operand(0)), |mask| mask.select(self.get(op.operand(0)), current))
                .stretch(&shape),
        };
        let is_dense = grid.span == shape.iter().product::<i64>();
        let own = grid.spread(new.filled(new.ty().with_element(new.b.i1()), 1.0));
        let window = if is_dense { grid.spread(new) } else { own.select(grid.spread(new), window) };
        let inside = window.pad_zeros(&[around[0].min(0)], &[around[1].min(0)], &[0]);
        let updated = start.map_or_else(
            || old.update_slice(inside, &[old.index(around[0].max(0))]),
            |start| old.update_slice(window, &[start]),
        );
        self.contents.insert(access.buffer, updated.value);
        None
    }

    /// The sum's op and what it adds, for a store that accumulates.
    fn addend(&self, access: &Access) -> Option<(&'static str, Tensor)> {
        let (sum, load) = access.accumulates?;
        let addend = self.get(sum.operand(usize::from(sum.operand(0) == load.result(0))));
        Some((
            if access.element.is_float() { "arith.addf" } else { "arith.addi" },
            if sum.name().contains("sub") { -addend } else { addend },
        ))
    }

    fn scattered(&mut self, op: Op, access: &Access) -> Option<Tensor> {
        let (old, offsets) = (self.here(self.contents[&access.buffer]), self.offsets(op, access));
        if !access.writes {
            return Some(old.gather(&Places::new(&[offsets], vec![0]), &[1]).squeeze(-1));
        }
        // An update out of range is dropped.
        let offsets = self.mask.map_or(offsets, |mask| self.lifted(mask).select(offsets, -1)).stretch(&self.shape());
        let (combiner, updates) =
            self.addend(access).map_or_else(|| (None, self.get(op.operand(0))), |(_, addend)| (Some("add"), addend));
        let updated =
            old.scatter_with(combiner, &Places::new(&[offsets], vec![0]), updates.stretch(&self.shape()).unsqueeze(-1));
        self.contents.insert(access.buffer, updated.value);
        None
    }
}
