//! One element of a tensor as an expression in loop counters and stored values. Ops that only move elements leave
//! nothing behind but the offsets of loads.

use super::index::{Atom, Index};
use super::size;
use crate::legalize::{combiner_of, indices_in};
use qopt_ir::{Attr, Context, FloatPredicate, HashMap, Op, Type, Value};
use qopt_stablehlo::{Kind, inverse, other_axes, pick};

pub(super) type Id = usize;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(super) enum Expression<Source = Value> {
    /// A scalar, or a stored tensor of one element.
    Input(Source),
    Constant(Attr),
    Index(Index),
    /// `0 <= index < extent`.
    Within(Index, i64),
    /// Where the mask is false, the offset may be out of range and the result is unspecified.
    Load {
        source: Source,
        offset: Index,
        mask: Option<Id>,
    },
    Apply {
        name: &'static str,
        operands: Vec<Id>,
        predicate: Option<Attr>,
    },
}

impl Expression {
    pub fn with_sources<Source>(&self, renamed: impl Fn(Value) -> Source) -> Expression<Source> {
        match self.clone() {
            Self::Input(source) => Expression::Input(renamed(source)),
            Self::Load { source, offset, mask } => Expression::Load { source: renamed(source), offset, mask },
            Self::Constant(number) => Expression::Constant(number),
            Self::Index(index) => Expression::Index(index),
            Self::Within(index, extent) => Expression::Within(index, extent),
            Self::Apply { name, operands, predicate } => Expression::Apply { name, operands, predicate },
        }
    }

    pub fn index(&self) -> Option<&Index> {
        match self {
            Self::Index(index) | Self::Within(index, _) | Self::Load { offset: index, .. } => Some(index),
            _ => None,
        }
    }

    pub fn operands(&self) -> Vec<Id> {
        let direct = match self {
            Self::Apply { operands, .. } => &operands[..],
            Self::Load { mask, .. } => mask.as_slice(),
            _ => &[],
        };
        direct.iter().copied().chain(self.index().into_iter().flat_map(Index::computed)).collect()
    }
}

/// Expressions with their types, each once, and each after its operands.
pub(super) struct Graph<'a> {
    pub items: Vec<(Expression, Type)>,
    /// The extent of each loop.
    pub extents: Vec<i64>,
    cx: Context,
    /// Whether a value is computed where it is used, rather than read.
    is_inlined: &'a dyn Fn(Value) -> bool,
    known: HashMap<(Expression, Type), Id>,
    elements: HashMap<(Value, Vec<Index>, Option<Id>), Id>,
}

impl<'a> Graph<'a> {
    pub fn new(cx: Context, extents: Vec<i64>, is_inlined: &'a dyn Fn(Value) -> bool) -> Self {
        Self { items: vec![], extents, cx, is_inlined, known: HashMap::default(), elements: HashMap::default() }
    }

    /// The position that the loops are at, in a tensor whose axes are the loops.
    pub fn counters(&self) -> Vec<Index> {
        self.extents
            .iter()
            .enumerate()
            .map(|(axis, &extent)| if extent == 1 { 0.into() } else { Atom::Loop(axis).into() })
            .collect()
    }

    fn add(&mut self, expression: Expression, ty: Type) -> Id {
        *self.known.entry((expression, ty)).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }

    pub fn constant(&mut self, number: Attr) -> Id {
        self.add(Expression::Constant(number), number.ty())
    }

    fn zero(&mut self, ty: Type) -> Id {
        self.constant(if ty.is_float() { Attr::float(ty, 0.0) } else { Attr::int(ty, 0) })
    }

    fn known_number(&self, id: Id) -> Option<Attr> {
        if let Expression::Constant(number) = self.items[id].0 { Some(number) } else { None }
    }

    pub fn number(&mut self, index: Index, ty: Type) -> Id {
        match index.as_constant() {
            Some(constant) => self.constant(Attr::int(ty, constant)),
            None => self.add(Expression::Index(index), ty),
        }
    }

    /// An `i64` as a position.
    pub fn position(&self, id: Id) -> Index {
        match &self.items[id].0 {
            Expression::Index(index) => index.clone(),
            _ => self.known_number(id).and_then(Attr::as_int).map_or(Atom::Computed(id).into(), Index::from),
        }
    }

    fn raw(&mut self, name: &'static str, operands: &[Id], ty: Type, predicate: Option<Attr>) -> Id {
        self.add(Expression::Apply { name, operands: operands.into(), predicate }, ty)
    }

    /// An op whose result has the type of its last operand.
    pub fn apply(&mut self, name: &'static str, operands: &[Id]) -> Id {
        self.typed(name, operands, self.items[operands[operands.len() - 1]].1, None)
    }

    fn typed(&mut self, name: &'static str, operands: &[Id], ty: Type, predicate: Option<Attr>) -> Id {
        let (cx, (first, first_type)) = (self.cx, self.items[operands[0]].clone());
        let is_half = |ty: Type| ty.is_float() && ty.width() == Some(16);
        let fits_i32 = |index: &Index| {
            index.bounds(&self.extents).is_some_and(|(low, high)| low >= i32::MIN.into() && high <= i32::MAX.into())
        };
        match (name, first) {
            ("array.detach", _) => operands[0],
            ("arith.select", Expression::Constant(test)) => operands[if test.as_int() == Some(0) { 2 } else { 1 }],
            ("arith.trunci", Expression::Index(index)) if ty.width() > Some(1) => self.number(index, ty),
            ("arith.sitofp", Expression::Index(index)) if first_type == cx.i64() && fits_i32(&index) => {
                let narrow = self.number(index, cx.i32());
                self.typed(name, &[narrow], ty, None)
            }
            ("arith.select" | "arith.bitcast", _) => self.raw(name, operands, ty, predicate),
            // Floats of 16 bits are computed with in 32, and rounded after each op.
            _ if is_half(first_type) => {
                let wide: Vec<Id> =
                    operands.iter().map(|&operand| self.raw("arith.extf", &[operand], cx.f32(), None)).collect();
                if name == "arith.extf" && ty == cx.f32() { wide[0] } else { self.typed(name, &wide, ty, predicate) }
            }
            _ if is_half(ty) => {
                let exact = name == "arith.truncf" && first_type == cx.f32();
                let wide = if exact { operands[0] } else { self.typed(name, operands, cx.f32(), predicate) };
                self.raw("arith.truncf", &[wide], ty, None)
            }
            ("ad.scale" | "ad.divide", _) => self.keep_zero(name == "ad.scale", operands[0], operands[1]),
            ("math.powf", _) => {
                self.simple_power(operands[0], operands[1]).unwrap_or_else(|| self.raw(name, operands, ty, None))
            }
            _ => self.raw(name, operands, ty, predicate),
        }
    }

    /// A power with a small, constant exponent that is a multiple of one half.
    fn simple_power(&mut self, mut base: Id, exponent: Id) -> Option<Id> {
        let exponent =
            self.known_number(exponent)?.as_float().filter(|y| y.abs() <= 8.0 && (2.0 * y).fract() == 0.0)?;
        let (cx, ty) = (self.cx, self.items[base].1);
        let [zero, one, lowest, highest] =
            [0.0, 1.0, f64::NEG_INFINITY, f64::INFINITY].map(|x| self.constant(Attr::float(ty, x)));
        let mut power = one;
        if exponent.fract() != 0.0 {
            // Unlike a square root, a power treats -0 and -∞ as positive.
            let is_lowest =
                self.raw("arith.cmpf", &[base, lowest], cx.i1(), Some(cx.i64_attr(FloatPredicate::Oeq as i64)));
            let unsigned_zero = self.apply("arith.addf", &[base, zero]);
            base = self.apply("arith.select", &[is_lowest, highest, unsigned_zero]);
            power = self.apply("math.sqrt", &[base]);
        }
        let power = (0..exponent.abs() as u8).fold(power, |power, _| self.apply("arith.mulf", &[power, base]));
        Some(if exponent < 0.0 { self.apply("arith.divf", &[one, power]) } else { power })
    }

    /// A product or quotient in which a zero tangent stays zero.
    fn keep_zero(&mut self, multiply: bool, tangent: Id, mut coefficient: Id) -> Id {
        let is_normal = |id| self.known_number(id).and_then(Attr::as_float).is_some_and(f64::is_normal);
        if !is_normal(coefficient) && !is_normal(tangent) {
            let (cx, ty) = (self.cx, self.items[tangent].1);
            let [zero, harmless] = [0.0, f64::from(!multiply)].map(|number| self.constant(Attr::float(ty, number)));
            let is_zero =
                self.raw("arith.cmpf", &[tangent, zero], cx.i1(), Some(cx.i64_attr(FloatPredicate::Oeq as i64)));
            coefficient = self.apply("arith.select", &[is_zero, harmless, coefficient]);
        }
        self.apply(if multiply { "arith.mulf" } else { "arith.divf" }, &[tangent, coefficient])
    }

    /// `None` stands for true.
    pub fn both(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        let never = [a, b].into_iter().find(|&id| self.known_number(id).is_some());
        never.or_else(|| Some(self.apply("arith.andi", &[a.min(b), a.max(b)])))
    }

    /// `None` if it is always so.
    pub fn within(&mut self, index: &Index, extent: i64) -> Option<Id> {
        match index.bounds(&self.extents) {
            Some((low, high)) if low >= 0 && high < extent => None,
            Some((low, high)) if high < 0 || low >= extent => Some(self.constant(Attr::int(self.cx.i1(), 0))),
            _ => Some(self.add(Expression::Within(index.clone(), extent), self.cx.i1())),
        }
    }

    /// The quotient and the remainder of an index; where it is negative, neither is specified.
    fn divide(&mut self, index: Index, divisor: i64) -> (Index, Index) {
        index.divided(divisor, &self.extents).unwrap_or_else(|| {
            let operands = [index.clone(), divisor.into()].map(|side| self.number(side, self.cx.i64()));
            let quotient = Index::from(Atom::Computed(self.apply("arith.divui", &operands)));
            (quotient.clone(), index + quotient * -divisor)
        })
    }

    /// Where a window starts once it is moved inside its tensor.
    pub fn clamped(&mut self, start: Id, extent: i64, window: i64) -> Index {
        let (index, room) = (self.position(start), if extent < 0 { i64::MAX } else { extent - window });
        match index.bounds(&self.extents) {
            _ if room == 0 => 0.into(),
            Some((low, high)) if low >= 0 && high <= room => index,
            Some((low, high)) if low == high => low.clamp(0, room).into(),
            _ => {
                let [least, most] = [0, room].map(|bound| self.constant(self.cx.i64_attr(bound)));
                let raised = self.apply("arith.maxsi", &[start, least]);
                Atom::Computed(self.apply("arith.minsi", &[raised, most])).into()
            }
        }
    }

    /// `position` in a window whose corner is given by tensors of rank 0.
    pub fn in_window(&mut self, starts: &[Value], position: &[Index], window: &[i64], shape: &[i64]) -> Vec<Index> {
        let along = |axis: usize| {
            let start = self.element(starts[axis], &[], None);
            self.clamped(start, shape[axis], window[axis]) + position[axis].clone()
        };
        (0..shape.len()).map(along).collect()
    }

    pub fn load(&mut self, source: Value, offset: Index, mask: Option<Id>) -> Id {
        let inside = offset.bounds(&self.extents).is_some_and(|(low, high)| low >= 0 && high < size(source));
        self.add(Expression::Load { source, offset, mask: mask.filter(|_| !inside) }, source.ty().element())
    }

    /// The element of `value` at a position, which is in range wherever the mask is true.
    pub fn element(&mut self, value: Value, position: &[Index], mask: Option<Id>) -> Id {
        let ty = value.ty().element();
        if let Some(number) = value.constant().filter(|number| !number.ty().is_shaped()) {
            return self.constant(number);
        }
        if size(value) == 0 || mask.is_some_and(|mask| self.known_number(mask).is_some()) {
            return self.zero(ty);
        }
        if !(self.is_inlined)(value) {
            let offset = Index::flat(position, &value.ty().shape());
            return if size(value) == 1 {
                self.add(Expression::Input(value), ty)
            } else {
                self.load(value, offset, mask)
            };
        }
        let key = (value, position.to_vec(), mask);
        self.elements.get(&key).copied().unwrap_or_else(|| {
            let id = self.compute(value.defining_op().expect("only an op's result is inlined"), position, mask);
            *self.elements.entry(key).or_insert(id)
        })
    }

    /// Applies an element-wise op.
    fn elementwise(&mut self, op: Op, operands: &[Id]) -> Id {
        let ty = op.result(0).ty().element();
        if op.is("ad.divide") && op.operand(1).defined_by("stablehlo.broadcast_in_dim").is_some() {
            // The reciprocal is shared by many elements.
            let one = self.constant(Attr::float(ty, 1.0));
            let reciprocal = self.apply("arith.divf", &[one, operands[1]]);
            return self.apply("ad.scale", &[operands[0], reciprocal]);
        }
        self.typed(op.name(), operands, ty, op.attr("predicate"))
    }

    /// The results of a region that computes on tensors of rank 0.
    pub fn call(&mut self, op: Op, arguments: &[Id]) -> Vec<Id> {
        let mut local: HashMap<Value, Id> = op.body().arguments().into_iter().zip(arguments.iter().copied()).collect();
        let mut operands = vec![];
        for inner in op.body().ops() {
            let look_up = |value| local.get(&value).copied().unwrap_or_else(|| self.element(value, &[], None));
            operands = inner.operands().into_iter().map(look_up).collect();
            if !operands.is_empty() && !inner.is_terminator() {
                local.insert(inner.result(0), self.elementwise(inner, &operands));
            }
        }
        operands
    }

    /// The element that an op gives at a position, whether or not its result is stored.
    pub fn compute(&mut self, op: Op, position: &[Index], mask: Option<Id>) -> Id {
        let Some(kind) = Kind::of(op) else {
            if op.is("arith.constant") {
                return self.element(op.result(0), position, mask);
            }
            if let Some(strides) = op.attr("strides").and_then(Attr::as_ints) {
                let offset =
                    position.iter().zip(strides).fold(Index::default(), |sum, (index, by)| sum + index.clone() * by);
                return self.flat_element(op.operand(0), offset, mask);
            }
            let operands: Vec<Id> =
                op.operands().into_iter().map(|operand| self.element(operand, position, mask)).collect();
            return self.elementwise(op, &operands);
        };
        let (operands, shape) = (op.operands(), op.result(0).ty().shape());
        let from = operands.first().map_or(vec![], |operand| operand.ty().shape());
        let each = |index: &dyn Fn(usize) -> Index| (0..from.len()).map(index).collect::<Vec<_>>();
        let source = match kind {
            Kind::Iota { axis } => return self.number(position[axis as usize].clone(), op.result(0).ty().element()),
            Kind::Broadcast { axes } => {
                each(&|a| if from[a] == 1 { 0.into() } else { position[axes[a] as usize].clone() })
            }
            Kind::Transpose { order } => pick(position, &inverse(&order)),
            Kind::Reverse { axes } => each(&|a| {
                if axes.contains(&(a as i64)) { position[a].clone() * -1 + (from[a] - 1) } else { position[a].clone() }
            }),
            Kind::Slice { starts, strides, .. } => each(&|a| position[a].clone() * strides[a] + starts[a]),
            Kind::DynamicSlice { sizes } => self.in_window(&operands[1..], position, &sizes, &from),
            Kind::Reshape if !(self.is_inlined)(operands[0]) => {
                return self.flat_element(operands[0], Index::flat(position, &shape), mask);
            }
            Kind::Reshape => self.reshaped(position, &shape, &from),
            Kind::Gather { axes, sizes } => {
                let (batch, window) = position.split_at(shape.len() - from.len());
                let mut source = window.to_vec();
                for (component, axis) in (0..).zip(axes.indexed.iter().map(|&axis| axis as usize)) {
                    let start = self.element(operands[1], &[batch, &[Index::from(component)]].concat(), mask);
                    source[axis] = self.clamped(start, from[axis], sizes[axis]) + window[axis].clone();
                }
                source
            }
            Kind::Pad { low, interior, .. } => return self.padded(&operands, position, &low, &interior, mask),
            Kind::Concatenate { axis } => return self.joined(&operands, position, axis as usize, mask),
            Kind::Reduce { axes } => return self.reduced(op, position, &axes, mask),
            _ => unreachable!("`{}` is never fused", op.name()),
        };
        self.element(operands[0], &source, mask)
    }

    fn flat_element(&mut self, value: Value, offset: Index, mask: Option<Id>) -> Id {
        let stored = super::base(value);
        if !(self.is_inlined)(stored)
            && size(stored) > 1
            && stored.constant().is_none_or(|number| number.ty().is_shaped())
        {
            return self.load(stored, offset, mask);
        }
        let position = self.reshaped(&[offset], &[size(value)], &value.ty().shape());
        self.element(value, &position, mask)
    }

    /// The position in `target` of the element at `position` in `shape`.
    fn reshaped(&mut self, position: &[Index], shape: &[i64], target: &[i64]) -> Vec<Index> {
        let mut result = vec![Index::default(); target.len()];
        for (own, other) in matching_runs(shape, target) {
            let mut rest = Index::flat(&position[own.clone()], &shape[own]);
            for axis in other.clone().skip(1).rev().filter(|&axis| target[axis] > 1) {
                (rest, result[axis]) = self.divide(rest, target[axis]);
            }
            result[other.start] = rest;
        }
        result
    }

    fn padded(
        &mut self,
        operands: &[Value],
        position: &[Index],
        low: &[i64],
        interior: &[i64],
        mask: Option<Id>,
    ) -> Id {
        let (mut inside, mut source) = (None, vec![]);
        for (axis, extent) in operands[0].ty().shape().into_iter().enumerate() {
            let (shifted, step) = (position[axis].clone() - low[axis], interior[axis] + 1);
            let (index, between) = self.divide(shifted.clone(), step);
            for (tested, limit) in [(shifted, (extent - 1) * step + 1), (between, 1)] {
                let holds = self.within(&tested, limit);
                inside = self.both(inside, holds);
            }
            source.push(index);
        }
        let fill = self.element(operands[1], &[], None);
        self.choose(inside, operands[0], &source, mask, fill)
    }

    /// An element of `value` where `test` holds, and `otherwise` elsewhere.
    fn choose(&mut self, test: Option<Id>, value: Value, position: &[Index], mask: Option<Id>, otherwise: Id) -> Id {
        let mask = self.both(mask, test);
        let chosen = self.element(value, position, mask);
        test.map_or(chosen, |test| self.apply("arith.select", &[test, chosen, otherwise]))
    }

    fn joined(&mut self, parts: &[Value], position: &[Index], axis: usize, mask: Option<Id>) -> Id {
        let ty = parts[0].ty().element();
        let mut result = self.zero(ty);
        let mut source = position.to_vec();
        for &part in parts {
            let extent = part.ty().shape()[axis];
            let inside = self.within(&source[axis], extent);
            result = self.choose(inside, part, &source, mask, result);
            source[axis] = source[axis].clone() - extent;
        }
        result
    }

    fn reduced(&mut self, op: Op, position: &[Index], axes: &[i64], mask: Option<Id>) -> Id {
        let (shape, combiner) = (op.operand(0).ty().shape(), combiner_of(op).expect("it is in the core form"));
        let order = inverse(&[&other_axes(shape.len(), axes), axes].concat());
        let mut total = None;
        for along in indices_in(&pick(&shape, axes)) {
            let source: Vec<Index> = position.iter().cloned().chain(along.into_iter().map(Index::from)).collect();
            let term = self.element(op.operand(0), &pick(&source, &order), mask);
            total = Some(total.map_or(term, |total| self.apply(combiner, &[total, term])));
        }
        total.expect("it is not empty")
    }
}

type Run = std::ops::Range<usize>;

/// The shortest runs of axes in two shapes that hold the same elements. Each starts with an axis longer than 1.
pub(super) fn matching_runs(a: &[i64], b: &[i64]) -> Vec<(Run, Run)> {
    let next_long = |shape: &[i64], from: usize| (from..shape.len()).find(|&axis| shape[axis] > 1);
    let (mut runs, mut i, mut j) = (vec![], 0, 0);
    while let (Some(first), Some(second)) = (next_long(a, i), next_long(b, j)) {
        (i, j) = (first + 1, second + 1);
        loop {
            match a[first..i].iter().product::<i64>().cmp(&b[second..j].iter().product()) {
                std::cmp::Ordering::Less => i += 1,
                std::cmp::Ordering::Greater => j += 1,
                std::cmp::Ordering::Equal => break,
            }
        }
        runs.push((first..i, second..j));
    }
    runs
}
