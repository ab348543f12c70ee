//! Writing tensor code as expressions.
//!
//! Every method builds core ops only (see [`crate::legalize`]), whatever it is given: it splits complex numbers,
//! picks the `arith` op for a type's signedness, and leaves out ops that would change nothing.

mod arithmetic;
mod combining;
mod complex;
mod indexing;
mod matrices;
mod special;

pub(crate) use arithmetic::{COMPARISONS, FLOAT_OPS, INTEGER_OPS};
pub(crate) use combining::identity;
pub(crate) use indexing::Places;

use qopt_ir::{Attr, Builder, Type, Value};
use qopt_stablehlo::elementwise::Class;
use qopt_stablehlo::{Kind, inverse, other_axes, pick};

/// On an `array.detach` around which only first derivatives come out right.
pub const ONCE: &str = "first_order";

/// A tensor, and the place where ops that use it go.
#[derive(Clone, Copy)]
pub(crate) struct Tensor {
    pub value: Value,
    pub b: Builder,
    /// How many regions were opened on the way to `b`. An op goes where its deepest operand is.
    depth: u8,
}

pub(crate) fn values(tensors: &[Tensor]) -> Vec<Value> {
    tensors.iter().map(|tensor| tensor.value).collect()
}

pub(crate) fn range(count: usize) -> Vec<i64> {
    (0..count as i64).collect()
}

/// `shape` with another extent along one axis.
pub(crate) fn resized(shape: &[i64], axis: i64, extent: i64) -> Vec<i64> {
    (0..).zip(shape).map(|(at, &old)| if at == axis { extent } else { old }).collect()
}

impl Tensor {
    pub fn new(b: &Builder, value: Value) -> Self {
        Self { value, b: *b, depth: 0 }
    }

    pub fn all(b: &Builder, values: &[Value]) -> Vec<Self> {
        values.iter().map(|&value| Self::new(b, value)).collect()
    }

    /// A scalar as a tensor of rank 0.
    pub fn from_scalar(b: &Builder, scalar: Value) -> Self {
        let ty = scalar.ty().tensor(&[]);
        let known = scalar.defined_by("tensor.extract").map(|op| op.operand(0)).filter(|source| source.ty() == ty);
        match (scalar.constant_int(), known) {
            (Some(number), _) => Self::new(b, b.int(ty, number)),
            (_, Some(source)) => Self::new(b, source),
            _ => Self::new(b, b.value("tensor.from_elements", &[scalar], ty)),
        }
    }

    /// The one element.
    pub fn scalar(self) -> Value {
        let whole = self.reshape(&[]).value;
        match (whole.constant(), whole.defined_by("tensor.from_elements")) {
            (Some(number), _) => self.b.constant(number),
            (_, Some(op)) => op.operand(0),
            _ => self.b.value("tensor.extract", &[whole], self.element()),
        }
    }

    /// Another value at the same place.
    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    /// A value of a region that is being built at this place.
    fn nested(self, b: &Builder, value: Value) -> Self {
        Self { value, b: *b, depth: self.depth + 1 }
    }

    fn innermost(tensors: &[Self]) -> Self {
        *tensors.iter().max_by_key(|tensor| tensor.depth).expect("there is an operand")
    }

    pub fn ty(self) -> Type {
        self.value.ty()
    }

    pub fn element(self) -> Type {
        self.ty().element()
    }

    pub fn class(self) -> Class {
        Class::of(self.ty()).expect("legalisation refuses other element types")
    }

    pub fn shape(self) -> Vec<i64> {
        self.ty().shape()
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// Counted from the end if `axis` is negative.
    pub fn extent(self, axis: i64) -> i64 {
        self.shape()[self.axis(axis) as usize]
    }

    pub fn axis(self, axis: i64) -> i64 {
        if axis < 0 { axis + self.rank() as i64 } else { axis }
    }

    pub fn is_empty(self) -> bool {
        self.shape().contains(&0)
    }

    /// A tensor of any type whose elements are all `number`.
    pub fn filled(self, ty: Type, number: f64) -> Self {
        match ty.element().complex_part() {
            Some(part) => {
                self.filled(ty.with_element(part), number).with_imaginary(self.filled(ty.with_element(part), 0.0))
            }
            None if ty.element().is_float() => self.with(self.b.float(ty, number)),
            None => self.with(self.b.int(ty, number as i64)),
        }
    }

    pub fn like(self, number: f64) -> Self {
        self.filled(self.ty(), number)
    }

    /// Integers of this type with the given bits.
    pub fn bits(self, bits: i64) -> Self {
        self.with(self.b.int(self.ty(), bits))
    }

    /// An `i64` of rank 0.
    pub fn index(self, number: i64) -> Self {
        self.with(self.b.int(self.b.i64().tensor(&[]), number))
    }

    fn splat(self, ty: Type, number: Attr) -> Self {
        self.with(self.b.constant(match number.as_float() {
            Some(float) => Attr::float(ty, float),
            None => Attr::int(ty, number.as_int().unwrap_or_default()),
        }))
    }

    /// The number in all elements, if that is a constant.
    pub fn uniform(self) -> Option<Attr> {
        self.value.constant().filter(|number| !number.ty().is_shaped())
    }

    /// Each element's index along an axis of `shape`, as `i64`.
    pub fn iota(self, shape: &[i64], axis: i64) -> Self {
        let ty = self.b.i64().tensor(shape);
        if shape.contains(&0) || shape[axis as usize] == 1 {
            return self.filled(ty, 0.0);
        }
        self.with(Kind::Iota { axis }.build(&self.b, &[], Some(ty)).result(0))
    }

    /// An op that only moves the elements of `data`, by the given indices.
    pub fn rearranged(kind: &Kind, data: &[Self], indices: &[Self], shape: Option<&[i64]>) -> Self {
        if data[0].class() == Class::Complex {
            let [real, imaginary] = [Self::real, Self::imaginary]
                .map(|part| Self::rearranged(kind, &data.iter().map(|&z| part(z)).collect::<Vec<_>>(), indices, shape));
            return real.with_imaginary(imaginary);
        }
        let operands = [data, indices].concat();
        let (place, operands) = (Self::innermost(&operands), values(&operands));
        let declared = shape.map(|shape| data[0].element().tensor(shape));
        let inferred = kind.infer(&Type::of_all(&operands), declared.as_slice());
        let ty = inferred.unwrap_or_else(|problem| panic!("{kind:?} {problem}"))[0];
        let mut filled = data.iter().filter(|part| !part.is_empty());
        let Some(first) = filled.next().filter(|_| !ty.shape().contains(&0)) else { return place.filled(ty, 0.0) };
        match first.uniform() {
            Some(number) if filled.all(|part| part.uniform() == Some(number)) && ty.shape().iter().all(|&n| n > 0) => {
                place.splat(ty, number)
            }
            _ => place.with(kind.build(&place.b, &operands, declared).result(0)),
        }
    }

    fn source(self) -> Option<(Kind, Self)> {
        let op = self.value.defining_op().filter(|op| op.operand_count() == 1)?;
        Some((Kind::of(op)?, self.with(op.operand(0))))
    }

    pub fn reshape(self, shape: &[i64]) -> Self {
        match self.source() {
            _ if self.shape() == shape => self,
            Some((Kind::Reshape, source)) => source.reshape(shape),
            Some((Kind::Broadcast { .. }, source)) if source.rank() == 0 => source.broadcast(shape, &[]),
            _ => Self::rearranged(&Kind::Reshape, &[self], &[], Some(shape)),
        }
    }

    /// With a new axis of one element, so that it is axis number `axis`.
    pub fn unsqueeze(self, axis: i64) -> Self {
        let mut shape = self.shape();
        shape.insert(if axis < 0 { axis + shape.len() as i64 + 1 } else { axis } as usize, 1);
        self.reshape(&shape)
    }

    pub fn squeeze(self, axis: i64) -> Self {
        self.reshape(&pick(&self.shape(), &other_axes(self.rank(), &[self.axis(axis)])))
    }

    pub fn broadcast(self, shape: &[i64], axes: &[i64]) -> Self {
        match self.source() {
            _ if axes.is_sorted() && self.shape().iter().product::<i64>() == shape.iter().product() => {
                self.reshape(shape)
            }
            Some((Kind::Broadcast { axes: inner }, source)) => source.broadcast(shape, &pick(axes, &inner)),
            _ => Self::rearranged(&Kind::Broadcast { axes: axes.into() }, &[self], &[], Some(shape)),
        }
    }

    /// Broadcasts as NumPy does, aligning the last axes.
    pub fn stretch(self, shape: &[i64]) -> Self {
        self.broadcast(shape, &range(shape.len())[shape.len() - self.rank()..])
    }

    pub fn transpose(self, order: &[i64]) -> Self {
        let shape = self.shape();
        match self.source() {
            _ if order.iter().filter(|&&axis| shape[axis as usize] != 1).is_sorted() => {
                self.reshape(&pick(&shape, order))
            }
            Some((Kind::Transpose { order: inner }, source)) => source.transpose(&pick(&inner, order)),
            _ => Self::rearranged(&Kind::Transpose { order: order.into() }, &[self], &[], None),
        }
    }

    /// Moves axis `i` to `places[i]`.
    pub fn scatter_axes(self, places: &[i64]) -> Self {
        self.transpose(&inverse(places))
    }

    pub fn swap_axes(self, a: i64, b: i64) -> Self {
        let mut order = range(self.rank());
        order.swap(self.axis(a) as usize, self.axis(b) as usize);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: &[i64]) -> Self {
        if axes.is_empty() { self } else { Self::rearranged(&Kind::Reverse { axes: axes.into() }, &[self], &[], None) }
    }

    pub fn slice(self, starts: &[i64], limits: &[i64], strides: &[i64]) -> Self {
        if starts.iter().all(|&start| start == 0) && limits == self.shape() && strides.iter().all(|&stride| stride == 1)
        {
            return self;
        }
        let kind = Kind::Slice { starts: starts.into(), limits: limits.into(), strides: strides.into() };
        Self::rearranged(&kind, &[self], &[], None)
    }

    /// `count` elements along one axis.
    pub fn stride_along(self, axis: i64, start: i64, count: i64, stride: i64) -> Self {
        let (axis, rank) = (self.axis(axis), self.rank());
        let limits = resized(&self.shape(), axis, start + (count * stride - stride + 1).max(0));
        self.slice(&resized(&vec![0; rank], axis, start), &limits, &resized(&vec![1; rank], axis, stride))
    }

    pub fn part(self, axis: i64, range: std::ops::Range<i64>) -> Self {
        self.stride_along(axis, range.start, range.end - range.start, 1)
    }

    /// The elements with one index along an axis, without that axis.
    pub fn at(self, axis: i64, index: i64) -> Self {
        self.part(axis, index..index + 1).squeeze(axis)
    }

    pub fn pad(self, fill: Self, low: &[i64], high: &[i64], interior: &[i64]) -> Self {
        if [low, high, interior].concat().iter().all(|&amount| amount == 0) {
            return self;
        }
        if self.is_empty() {
            return fill.stretch(
                &(0..self.rank())
                    .map(|at| {
                        let extent = self.extent(at as i64);
                        extent + (extent - 1).max(0) * interior[at] + low[at] + high[at]
                    })
                    .collect::<Vec<_>>(),
            );
        }
        let kind = Kind::Pad { low: low.into(), high: high.into(), interior: interior.into() };
        Self::rearranged(&kind, &[self, fill], &[], None)
    }

    pub fn pad_zeros(self, low: &[i64], high: &[i64], interior: &[i64]) -> Self {
        self.pad(self.filled(self.element().tensor(&[]), 0.0), low, high, interior)
    }

    pub fn concatenate(parts: &[Self], axis: i64) -> Self {
        let filled: Vec<Self> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
        let kind = Kind::Concatenate { axis: parts[0].axis(axis) };
        match filled[..] {
            [] => Self::rearranged(&kind, parts, &[], None),
            [only] => only,
            _ => Self::rearranged(&kind, &filled, &[], None),
        }
    }

    /// Joins along a new axis.
    pub fn stack(parts: &[Self], axis: i64) -> Self {
        Self::concatenate(&parts.iter().map(|part| part.unsqueeze(axis)).collect::<Vec<_>>(), axis)
    }

    /// The same elements, with a derivative of zero.
    pub fn detach(self) -> Self {
        match self.class() {
            Class::Complex => self.real().detach().with_imaginary(self.imaginary().detach()),
            Class::Float if self.value.constant().is_none() => self.with(self.b.apply("array.detach", &[self.value])),
            _ => self,
        }
    }

    /// Runs `body` on the state for each `i64` in `0..count`.
    pub fn repeat<const N: usize>(
        count: i64,
        state: [Self; N],
        body: impl FnOnce(Self, [Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let place = Self::innermost(&state);
        let [lower, upper, step] = [0, count, 1].map(|bound| place.b.int(place.b.i64(), bound));
        let op = place.b.for_loop([lower, upper, step], &values(&state), |b, counter, carried| {
            let counter = place.nested(b, Self::from_scalar(b, counter).value);
            values(&body(counter, std::array::from_fn(|i| counter.with(carried[i]))))
        });
        // What the body computed from outer values alone went after the loop.
        place.b.insert(*op);
        std::array::from_fn(|i| place.with(op.result(i)))
    }
}
