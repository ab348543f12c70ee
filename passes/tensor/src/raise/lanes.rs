//! Translates a body for all iterations of the loops around it at once.
//!
//! A scalar becomes a tensor with one axis for each of those loops, of extent 1 where it does not vary. A pointer
//! becomes its offset in bytes.

use super::memory::{Memory, constant_behind, operands_of};
use crate::tensor::{Tensor, identity, range, values};
use qopt_analysis::Atom;
use qopt_ir::{Block, Builder, ForOp, Function, GepOp, HashMap, HashSet, IfOp, Op, Result, Type, Value, WhileOp};
use qopt_stablehlo::elementwise::Class;
use qopt_stablehlo::{DotAxes, other_axes};

/// A loop that became an axis. Its counter is `first + step * index`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub counter: Atom,
    pub first: i64,
    pub step: i64,
    pub extent: i64,
}

pub(super) struct Lanes {
    pub b: Builder,
    pub memory: Memory,
    pub axes: Vec<Axis>,
    /// The lanes that really run; `None` for all.
    pub mask: Option<Value>,
    /// The flat tensor that each buffer holds now.
    pub contents: HashMap<Value, Value>,
    pub scalars: HashMap<Value, Value>,
    /// The factors of each product, whose sum may become a `dot_general`.
    factors: HashMap<Value, [Value; 2]>,
    /// The starts of reductions, which combine to nothing.
    pub neutral: HashSet<Value>,
}

pub(super) fn translate(function: Function, raised: Function, inputs: &[(Value, Type)], memory: Memory) -> Result<()> {
    let b = Builder::at_end(raised.body());
    let (contents, scalars, factors, neutral) = Default::default();
    let mut lanes = Lanes { b, memory, axes: vec![], mask: None, contents, scalars, factors, neutral };
    let mut written = vec![];
    for (&(old, ty), new) in inputs.iter().zip(raised.body().arguments()) {
        let new = Tensor::new(&b, new);
        if old.ty().is_pointer() || old.ty().is_memref() {
            lanes.define_buffer(old, new);
            written.extend(lanes.memory.accesses_to(old).any(|access| access.writes).then_some((old, ty)));
        } else {
            lanes.scalars.insert(old, new.value);
        }
    }
    function.require(
        function.signature().1.iter().all(|&ty| !ty.is_shaped() && Class::of(ty).is_some()),
        "may return only numbers",
    )?;
    let mut results = lanes.block(function.body(), &[])?;
    results.extend(written.into_iter().map(|(buffer, ty)| lanes.here(lanes.contents[&buffer]).reshape(&ty.shape())));
    b.func_return(&values(&results));
    Ok(())
}

impl Lanes {
    pub fn here(&self, value: Value) -> Tensor {
        Tensor::new(&self.b, value)
    }

    /// With an axis for each open loop.
    pub fn lifted(&self, value: Value) -> Tensor {
        let mut shape = value.ty().shape();
        shape.resize(self.axes.len(), 1);
        self.here(value).reshape(&shape)
    }

    pub fn get(&self, old: Value) -> Tensor {
        self.lifted(self.scalars[&old])
    }

    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    pub fn number(&self, number: i64) -> Tensor {
        self.lifted(self.b.int(self.b.i64().tensor(&[]), number))
    }

    fn define_buffer(&mut self, buffer: Value, contents: Tensor) {
        self.contents.insert(buffer, contents.reshape(&[contents.shape().iter().product()]).value);
        self.scalars.insert(buffer, self.number(0).value);
    }

    pub fn block(&mut self, block: Block, arguments: &[Value]) -> Result<Vec<Tensor>> {
        self.scalars.extend(block.arguments().into_iter().zip(arguments.iter().copied()));
        for op in block.body_ops() {
            self.b = self.b.at(op.location());
            let results = self.op(op)?;
            self.scalars.extend(op.results().into_iter().zip(values(&results)));
        }
        Ok(block.terminator().operands().into_iter().map(|value| self.get(value)).collect())
    }

    /// Translates a block for the lanes in which `test` holds too.
    pub fn masked(&mut self, test: Option<Tensor>, block: Block, arguments: &[Value]) -> Result<Vec<Tensor>> {
        let outer = self.mask;
        self.mask = test.map(|test| outer.map_or(test, |mask| self.lifted(mask) & test).value).or(outer);
        let results = self.block(block, arguments);
        self.mask = outer;
        results
    }

    fn op(&mut self, op: Op) -> Result<Vec<Tensor>> {
        let unknown = || op.error(format!("cannot raise `{}` to StableHLO", op.name()));
        if operands_of(op).is_some() {
            return Ok(self.access(op).into_iter().collect());
        }
        if let Some(op) = op.cast::<ForOp>() {
            return match self.axis_for(op) {
                Some((axis, combiners)) => self.parallel(op, axis, &combiners),
                None => self.sequential(op),
            };
        }
        if let Some(op) = op.cast::<WhileOp>() {
            return self.repeat_while(op);
        }
        if let Some(op) = op.cast::<IfOp>() {
            let test = self.get(op.condition());
            let yes = self.masked(Some(test), op.then_block(), &[])?;
            let no = self.masked(Some(!test), op.ensure_else_block(), &[])?;
            return Ok(yes.into_iter().zip(no).map(|(yes, no)| test.select(yes, no)).collect());
        }
        if let Some(gep) = op.cast::<GepOp>() {
            let (constant, terms) = gep.offset().ok_or_else(unknown)?;
            let add =
                |sum: Tensor, (index, stride): (Value, i64)| sum + self.signed(index).convert(sum.element()) * stride;
            return Ok(vec![terms.into_iter().fold(self.get(gep.base()) + constant, add)]);
        }
        match op.name() {
            "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end" | "llvm.intr.assume" | "memref.dealloc" => Ok(vec![]),
            "llvm.alloca" | "memref.alloca" | "memref.alloc" | "llvm.mlir.addressof" => {
                self.allocate(op).ok_or_else(unknown)?;
                Ok(vec![self.number(0)])
            }
            "ub.poison" | "llvm.mlir.poison" | "llvm.mlir.undef" => {
                let element = Some(op.result(0).ty()).filter(|&ty| Class::of(ty).is_some() && !ty.is_index());
                Ok(vec![self.number(0).convert(element.unwrap_or(self.b.i64()))])
            }
            "llvm.freeze" => Ok(vec![self.get(op.operand(0))]),
            _ => Ok(vec![self.arithmetic(op).ok_or_else(unknown)?]),
        }
    }

    fn signed(&self, old: Value) -> Tensor {
        if old.ty() == self.b.i1() { -self.get(old).convert(self.b.i64()) } else { self.get(old) }
    }

    fn allocate(&mut self, op: Op) -> Option<()> {
        let buffer = op.result(0);
        let Some(element) = self.memory.accesses_to(buffer).next().map(|access| access.element) else {
            return Some(());
        };
        let contents = match op.attr("elem_type").and_then(|ty| ty.as_type()) {
            _ if op.is("llvm.mlir.addressof") => self.b.constant(constant_behind(op)?),
            Some(ty) => {
                self.b.zero(element.tensor(&[(ty.size()? * op.operand(0).constant_int()? / element.size()?).max(1)]))
            }
            None => self.b.zero(element.tensor(&buffer.ty().shape())),
        };
        self.define_buffer(buffer, self.here(contents));
        Some(())
    }

    fn arithmetic(&mut self, op: Op) -> Option<Tensor> {
        let is_number = |value: &Value| !value.ty().is_shaped() && Class::of(value.ty()).is_some();
        let known = matches!(op.dialect(), "arith" | "math") || op.is("llvm.mlir.constant");
        let [result] = op.results()[..] else { return None };
        if !known || !is_number(&result) || !op.operands().iter().all(is_number) {
            return None;
        }
        let element = super::memory::in_tensor(result.ty());
        if let Some(number) = result.constant() {
            let ty = element.tensor(&[]);
            return Some(self.here(
                number.as_float().map(|x| self.b.float(ty, x)).or_else(|| Some(self.b.int(ty, number.as_int()?)))?,
            ));
        }
        let mut operands: Vec<Tensor> = op.operands().into_iter().map(|operand| self.get(operand)).collect();
        match (op.name(), &operands[..]) {
            ("arith.index_cast", _) => return Some(self.signed(op.operand(0)).convert(element)),
            ("arith.index_castui", &[x]) => {
                return Some(x.with(self.b.cast_unsigned(x.value, x.ty().with_element(element))));
            }
            (name, &[x, y]) if identity(name, element).is_some() => {
                return Some(self.combine(name, [0, 1].map(|side| self.scalars[&op.operand(side)]), [x, y]));
            }
            // A lane that does not run may hold anything.
            ("arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui", &[_, y]) if y.uniform().is_none() => {
                operands[1] = self.mask.map_or(y, |mask| self.lifted(mask).select(y, 1));
            }
            _ => {}
        }
        let shape = operands
            .iter()
            .fold(vec![1; self.axes.len()], |shape, x| shape.iter().zip(x.shape()).map(|(&a, b)| a.max(b)).collect());
        let stretched: Vec<Tensor> = operands.iter().map(|operand| operand.stretch(&shape)).collect();
        let new = self.b.clone_with(op, &values(&stretched)).result(0);
        new.set_type(element.tensor(&shape));
        if op.is("arith.mulf") {
            self.factors.insert(new, [operands[0].value, operands[1].value]);
        }
        Some(self.here(new))
    }

    /// `sources` are the operands before they were lifted.
    pub fn combine(&self, name: &str, sources: [Value; 2], operands: [Tensor; 2]) -> Tensor {
        match sources.iter().position(|source| self.neutral.contains(source)) {
            Some(side) => operands[1 - side],
            None => Tensor::upstream(name, &Tensor::aligned(operands)),
        }
    }

    /// Reduces the lanes that `mask` keeps along some axes, which stay with extent 1.
    pub fn reduce(&self, name: &str, x: Tensor, mask: Option<Tensor>, axes: &[i64]) -> Tensor {
        let (rank, factors) =
            (self.axes.len(), self.factors.get(&x.value).map(|pair| pair.map(|factor| self.lifted(factor))));
        let nothing = x.with(self.b.constant(identity(name, x.element().tensor(&[])).expect("it is a reduction")));
        let varies = |y: Tensor, axis: i64| y.extent(axis) > 1;
        let (steady, mask) = match mask {
            Some(mask) if !axes.iter().any(|&axis| varies(mask, axis)) => (Some(mask), None),
            _ => (None, mask),
        };
        let own = mask.map_or(x, |mask| mask.select(x, nothing));
        let along = |extent: &dyn Fn(i64) -> i64| {
            range(rank)
                .into_iter()
                .map(|axis| if axes.contains(&axis) { extent(axis) } else { own.extent(axis) })
                .collect::<Vec<_>>()
        };
        let total = match factors.filter(|pair| {
            name == "arith.addf"
                && mask.is_none()
                && !axes.is_empty()
                && pair.iter().all(|&y| axes.iter().all(|&axis| varies(y, axis)))
        }) {
            Some([left, right]) => {
                let rest = other_axes(rank, axes);
                let group = |wanted: [bool; 2]| {
                    rest.iter()
                        .copied()
                        .filter(|&axis| [varies(left, axis), varies(right, axis)] == wanted)
                        .collect::<Vec<_>>()
                };
                let result_axes = [group([true, true]), group([true, false]), group([false, true])].concat();
                let [(left, left_batch, left_summed), (right, right_batch, right_summed)] = [left, right].map(|y| {
                    let kept: Vec<i64> = range(rank).into_iter().filter(|&axis| varies(y, axis)).collect();
                    let renumbered = |list: &[i64]| {
                        list.iter()
                            .filter_map(|axis| kept.binary_search(axis).ok())
                            .map(|at| at as i64)
                            .collect::<Vec<_>>()
                    };
                    (
                        y.reshape(&qopt_stablehlo::pick(&y.shape(), &kept)),
                        renumbered(&group([true, true])),
                        renumbered(axes),
                    )
                });
                let product = left.dot(
                    right,
                    &DotAxes { batch: [left_batch, right_batch], contracting: [left_summed, right_summed] },
                );
                product.transpose(&qopt_stablehlo::inverse(&result_axes))
            }
            None => own.stretch(&along(&|axis| self.axes[axis as usize].extent)).reduce(name, axes),
        };
        let total = total.reshape(&along(&|_| 1));
        steady.map_or(total, |mask| mask.select(total, nothing))
    }
}
