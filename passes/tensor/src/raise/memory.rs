//! What a function's loads and stores touch.

use qopt_analysis::{Analysis, AtomKind, Loop, Poly};
use qopt_ir::{Attr, Function, HashMap, Op, Result, Symbols, Type, Value};
use qopt_stablehlo::elementwise::Class;

#[derive(Clone)]
pub(super) struct Access {
    /// A parameter, a stack allocation, or the address of a constant.
    pub buffer: Value,
    /// In elements.
    pub offset: Poly,
    pub element: Type,
    pub writes: bool,
    /// The `arith` op by which a store adds to what its place held, and the load that read that.
    pub accumulates: Option<(Op, Op)>,
}

pub(super) struct Memory {
    pub analysis: Analysis,
    pub accesses: HashMap<Op, Access>,
    /// In the order of the program.
    pub order: Vec<Op>,
}

/// The pointer or memref of a load or store, the indices into a memref, and whether it is a store.
pub(super) fn operands_of(op: Op) -> Option<(Value, Vec<Value>, bool)> {
    let writes = matches!(op.name(), "llvm.store" | "memref.store");
    let mut operands =
        (writes || matches!(op.name(), "llvm.load" | "memref.load")).then(|| op.operands())?.split_off(writes.into());
    Some((operands.remove(0), operands, writes))
}

/// StableHLO has no `index`.
pub(super) fn in_tensor(element: Type) -> Type {
    if element.is_index() { element.context().i64() } else { element }
}

/// The elements of a constant global.
pub(super) fn constant_behind(address: Op) -> Option<Attr> {
    let global = Symbols::new(address).get(address.attr("global_name")?.as_symbol()?)?;
    global.attr("value").filter(|value| global.has_attr("constant") && value.as_dense_bytes().is_some())
}

impl Memory {
    pub fn new(function: Function) -> Result<Self> {
        let mut memory = Self { analysis: Analysis::new(), accesses: HashMap::default(), order: vec![] };
        let mut elements = HashMap::default();
        for op in function.walk().into_iter().filter(|&op| operands_of(op).is_some()) {
            let access = memory.describe(op, function)?;
            if *elements.entry(access.buffer).or_insert(access.element) != access.element {
                return Err(
                    op.error("cannot raise this access: a tensor has one element type, and this memory holds several")
                );
            }
            memory.accesses.insert(op, access);
            memory.order.push(op);
        }
        for op in memory.order.clone() {
            let accumulates = memory.accumulation(op);
            memory.accesses.entry(op).and_modify(|access| access.accumulates = accumulates);
        }
        Ok(memory)
    }

    fn describe(&mut self, op: Op, function: Function) -> Result<Access> {
        let refuse = |why: &str| op.error(format!("cannot raise this access: {why}"));
        let (pointer, indices, writes) = operands_of(op).expect("it is an access");
        let element = if writes { op.operand(0) } else { op.result(0) }.ty();
        let size = element
            .size()
            .filter(|_| !element.is_shaped() && Class::of(element).is_some_and(|class| class != Class::Complex));
        let size = i128::from(size.ok_or_else(|| refuse("it is not of one number"))?);
        let (buffer, offset) = if pointer.ty().is_memref() {
            let shape = pointer.ty().shape();
            if pointer.ty() != element.memref(&shape) || shape.iter().any(|&extent| extent < 1) {
                return Err(refuse("the memref needs a static shape and the plain layout"));
            }
            let row_major =
                |offset: Poly, (&index, extent): (&Value, i64)| offset * extent.into() + self.analysis.signed(index);
            (pointer, indices.iter().zip(shape).fold(Poly::constant(0), row_major))
        } else {
            let address = self.analysis.exact_address(pointer);
            if address.offset.content() % size != 0 {
                return Err(refuse("it may not be aligned to its element"));
            }
            (address.base, address.offset.map_coefficients(|bytes| bytes / size))
        };
        let known = match buffer.defining_op() {
            Some(source) if source.is("llvm.mlir.addressof") => {
                constant_behind(source).is_some_and(|value| value.ty().element() == element)
            }
            Some(source) if source.is("llvm.alloca") => source.operand(0).constant_int().is_some(),
            Some(source) => matches!(source.name(), "memref.alloca" | "memref.alloc"),
            None => buffer.block() == function.body(),
        };
        if !known {
            return Err(refuse("it is not into one parameter, local array or constant table"));
        }
        Ok(Access { buffer, offset, element: in_tensor(element), writes, accumulates: None })
    }

    fn accumulation(&self, store: Op) -> Option<(Op, Op)> {
        let own = self.accesses.get(&store).filter(|access| access.writes)?;
        let is_private = |op: &Op| op.block() == store.block() && op.result(0).uses().len() == 1;
        let sum = store.operand(0).defining_op().filter(is_private)?;
        let sides = match sum.name() {
            "arith.addf" | "arith.addi" => 2,
            "arith.subf" | "arith.subi" => 1,
            _ => 0,
        };
        let same_place = |load: &Op| {
            self.accesses.get(load).is_some_and(|read| read.buffer == own.buffer && read.offset == own.offset)
        };
        let load = sum
            .operands()
            .into_iter()
            .take(sides)
            .filter_map(Value::defining_op)
            .filter(is_private)
            .find(same_place)?;
        let mut between =
            std::iter::successors(load.next(), |op| op.next()).take_while(|&op| op != store).flat_map(Op::walk);
        between
            .all(|op| self.accesses.get(&op).is_none_or(|other| other.buffer != own.buffer || !other.writes))
            .then_some((sum, load))
    }

    pub fn accesses_to(&self, buffer: Value) -> impl Iterator<Item = &Access> {
        self.order.iter().map(|op| &self.accesses[op]).filter(move |access| access.buffer == buffer)
    }

    /// The least and the greatest value of a polynomial, if loop bounds limit it.
    pub fn range(&mut self, poly: &Poly) -> Option<(i128, i128)> {
        poly.terms().try_fold((0, 0), |(low, high), (atoms, factor)| {
            let (least, most) = match *atoms {
                [] => (1, 1),
                [atom] => self.range_of_atom(self.analysis.atom(atom).clone())?,
                _ => return None,
            };
            let ends = [least.checked_mul(factor)?, most.checked_mul(factor)?];
            Some((low + ends[0].min(ends[1]), high + ends[0].max(ends[1])))
        })
    }

    fn range_of_atom(&mut self, atom: AtomKind) -> Option<(i128, i128)> {
        match atom {
            AtomKind::Value(value) => {
                let bounds = self.analysis.bounds(Loop::counted_by(value)?)?;
                let (first, last) = (self.range(&bounds.lower)?.0, self.range(&bounds.upper)?.1 - 1);
                let step =
                    bounds.step.as_constant().filter(|_| bounds.lower.as_constant().is_some()).unwrap_or(1).max(1);
                Some((first, last - (last - first).rem_euclid(step)))
            }
            AtomKind::Min(a, b) => self.range(&a).zip(self.range(&b)).map(|(a, b)| (a.0.min(b.0), a.1.min(b.1))),
            AtomKind::Max(a, b) => self.range(&a).zip(self.range(&b)).map(|(a, b)| (a.0.max(b.0), a.1.max(b.1))),
            AtomKind::Quotient(a, b) => {
                let ((low, high), divisor) = (self.range(&a)?, b.as_constant().filter(|&divisor| divisor > 0)?);
                Some((low.div_euclid(divisor), high.div_euclid(divisor)))
            }
            _ => None,
        }
    }

    /// Without a given length, a pointer's tensor reaches as far as the function may.
    pub fn parameter_type(&mut self, parameter: Value, length: Option<i64>) -> Result<Type> {
        let refuse = |what: &str| {
            qopt_ir::Diagnostic::error(parameter.location(), format!("parameter {} {what}", parameter.position()))
        };
        if parameter.ty().is_memref() {
            let shape = parameter.ty().shape();
            return if shape.iter().all(|&extent| extent > 0) {
                Ok(in_tensor(parameter.ty().element()).tensor(&shape))
            } else {
                Err(refuse("needs a static shape"))
            };
        }
        let accesses: Vec<Access> = self.accesses_to(parameter).cloned().collect();
        let element = accesses.first().map_or(parameter.context().f64(), |access| access.element);
        let reach =
            accesses.iter().try_fold(1, |reach: i128, access| Some(reach.max(self.range(&access.offset)?.1 + 1)));
        let length = length.or(reach.filter(|&reach| reach < 1 << 32).map(|reach| reach as i64));
        let advice = "give its number of elements, and the values of the integers that bound loops, in `arguments=`";
        Ok(element.tensor(&[length.ok_or_else(|| refuse("points to an array of unknown length").help(advice))?]))
    }
}
