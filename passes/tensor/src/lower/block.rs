//! Emits the steps of one block, and keeps track of who owns which buffer.

use super::expression::{Expression, Graph};
use super::index::Index;
use super::lanes::{Lanes, load_element, store_element};
use super::launch::Form;
use super::nest::{Nest, long_reduction};
use super::plan::{Plan, Role, Step, role};
use super::{base, carried_type, count, element_bytes, is_small, size, stored_type};
use qopt_ir::{Attr, Block, Builder, Function, HashMap, HashSet, Op, Result, Symbols, Type, Value};
use qopt_loops::emit::Build;
use qopt_stablehlo::Kind;

/// What the blocks of a module have in common.
pub(super) struct Shared {
    pub symbols: Symbols,
    pub globals: HashMap<Attr, &'static str>,
    pub kernels: HashMap<Form, Function>,
    /// The scalar that stands for a stored tensor of one element, or the pointer to a larger one.
    pub places: HashMap<Value, Value>,
    /// What to erase when the function is done; until then their handles are keys of `places`.
    pub old_ops: Vec<Op>,
    pub old_arguments: Vec<(Block, usize)>,
}

impl Shared {
    /// Lets `new`, of the [`carried_type`], stand for `old` from `b` on.
    pub fn receive(&mut self, b: &Builder, old: Value, mut new: Value) {
        if !old.ty().is_tensor() {
            return old.replace_uses(new);
        }
        if new.ty().is_vector() {
            let variable = b.variable(new.ty().element().array(size(old) as u32));
            b.store_elements(new, variable);
            new = variable;
        }
        self.places.insert(old, new);
    }

    pub fn new(symbols: Symbols) -> Self {
        Self {
            symbols,
            globals: HashMap::default(),
            kernels: HashMap::default(),
            places: HashMap::default(),
            old_ops: vec![],
            old_arguments: vec![],
        }
    }
}

pub(super) struct Lowering<'a> {
    pub shared: &'a mut Shared,
    pub b: Builder,
    pub inlined: &'a HashSet<Value>,
    /// The buffers that this block has to release or hand on.
    pub owned: HashSet<Value>,
    /// How often each value is still to be read, counting the current step.
    pub reads_left: HashMap<Value, usize>,
    /// Memory of the caller's that a value may be computed straight into.
    pub destinations: HashMap<Value, Value>,
}

/// Lowers a block that owns some buffers on entry. `results` are where a function's tensors are returned.
pub(super) fn lower_block(shared: &mut Shared, block: Block, owned: &[Value], results: &[Value]) -> Result<()> {
    let Plan { steps, inlined } = Plan::new(block);
    let mut reads_left = HashMap::default();
    steps.iter().flat_map(|step| &step.reads).for_each(|&read| *reads_left.entry(read).or_default() += 1);
    let Some(end) = block.last().filter(|op| op.is_terminator()) else {
        return Err(block
            .parent()
            .expect("it is in an op")
            .error("tensors are not supported in a region without a terminator"));
    };
    let returned = end.operands().into_iter().filter(|value| value.ty().is_tensor()).map(base);
    let destinations = returned.zip(results.iter().copied()).collect();
    shared.old_ops.extend(block.ops().into_iter().filter(|&op| role(op) != Role::Foreign));
    let owned = owned.iter().copied().filter(|value| !is_small(value.ty())).collect();
    let mut lowering = Lowering { shared, b: Builder::before(end), inlined: &inlined, owned, reads_left, destinations };
    lowering.release_dead(&lowering.owned.iter().copied().collect::<Vec<_>>());
    for step in &steps {
        lowering.b = lowering.b.at(step.ops[0].location());
        let results =
            if step.ops[0] == end { lowering.terminator(end, results).map(|()| vec![]) } else { lowering.step(step) }?;
        step.reads.iter().for_each(|read| *lowering.reads_left.entry(*read).or_insert(1) -= 1);
        lowering.release_dead(&[&step.reads[..], &results].concat());
    }
    Ok(())
}

impl Lowering<'_> {
    pub fn runtime(&mut self, name: &str, arguments: &[Value], result: Option<Type>) -> Op {
        self.b.call_runtime(&mut self.shared.symbols, name, arguments, result)
    }

    pub fn allocate_bytes(&mut self, bytes: Value) -> Value {
        self.runtime("qopt_tensor_allocate", &[bytes], Some(self.b.ptr())).result(0)
    }

    fn bytes(&self, value: Value) -> Value {
        self.b.long(count(value.ty()).unwrap_or(0) * element_bytes(value.ty()))
    }

    fn release(&mut self, pointer: Value) {
        self.runtime("qopt_tensor_release", &[pointer], None);
    }

    fn release_dead(&mut self, candidates: &[Value]) {
        for value in candidates {
            if self.reads_left.get(value).is_none_or(|&left| left == 0) && self.owned.remove(value) {
                self.release(self.shared.places[value]);
            }
        }
    }

    /// Gives a value memory to be written, until [`Self::settle`].
    pub fn allocate(&mut self, value: Value) -> Value {
        let pointer = match self.destinations.get(&value) {
            _ if is_small(value.ty()) => self.b.variable(stored_type(value.ty()).array(size(value) as u32)),
            Some(&destination) => destination,
            None => {
                self.owned.insert(value);
                self.allocate_bytes(self.bytes(value))
            }
        };
        self.shared.places.insert(value, pointer);
        pointer
    }

    /// Turns a tensor of one element that was written to memory into a scalar.
    pub fn settle(&mut self, value: Value) {
        if size(value) == 1 {
            let scalar = load_element(&self.b, value.ty().element(), self.shared.places[&value]);
            self.shared.places.insert(value, scalar);
        }
    }

    /// The scalar or the pointer of a stored value; any other scalar is its own.
    pub fn place(&self, value: Value) -> Value {
        match value.ty().is_tensor() {
            true if size(value) == 0 => self.b.null(),
            true => self.shared.places[&base(value)],
            false => value,
        }
    }

    /// Memory to read a stored value from.
    pub fn pointer(&mut self, value: Value) -> Value {
        if size(value) != 1 {
            return self.place(value);
        }
        let variable = self.b.variable(stored_type(value.ty()));
        store_element(&self.b, self.place(value), variable);
        variable
    }

    pub fn copy_to(&mut self, value: Value, destination: Value) {
        match size(value) {
            1 => store_element(&self.b, self.place(value), destination),
            _ if size(value) == 0 || self.place(value) == destination => {}
            _ => _ = self.b.move_bytes(destination, self.place(value), self.bytes(value)),
        }
    }

    /// Gives up a buffer if this is the last time that it is read.
    pub fn give_up(&mut self, value: Value) -> bool {
        self.reads_left.get(&value) == Some(&1) && self.owned.remove(&value)
    }

    /// A small value itself, or a buffer with the value's elements that whoever receives it owns.
    pub fn take(&mut self, value: Value) -> Value {
        if !value.ty().is_tensor() || size(value) == 1 || self.give_up(base(value)) {
            return self.place(value);
        }
        if is_small(value.ty()) {
            return self.b.load_elements(carried_type(value.ty()), self.place(value));
        }
        if count(value.ty()).is_none() {
            return self.runtime("qopt_tensor_duplicate", &[self.place(value)], Some(self.b.ptr())).result(0);
        }
        let copy = self.allocate_bytes(self.bytes(value));
        self.copy_to(value, copy);
        copy
    }

    /// Makes `result` start out as `input`, in the same buffer if that is free.
    pub fn overwrite(&mut self, input: Value, result: Value) -> Value {
        if is_small(result.ty()) {
            let pointer = self.allocate(result);
            self.copy_to(input, pointer);
            return pointer;
        }
        let pointer = self.take(input);
        self.owned.insert(result);
        self.shared.places.insert(result, pointer);
        pointer
    }

    /// The stored values that live expressions read, with their places.
    pub fn bindings(&self, graph: &Graph, live: &[bool]) -> Vec<(Value, Value)> {
        let mut seen = HashSet::default();
        let sources = graph.items.iter().zip(live).filter_map(|((item, _), live)| match item {
            Expression::Input(source) | Expression::Load { source, .. } if *live && seen.insert(*source) => {
                Some(*source)
            }
            _ => None,
        });
        sources.map(|source| (source, self.place(source))).collect()
    }

    pub fn evaluate(&self, graph: &Graph, root: usize) -> Value {
        Lanes::new(graph, self.bindings(graph, &graph.needed_for([root])).into_iter().collect()).evaluate(&self.b, root)
    }

    /// Returns the values that the step defines.
    fn step(&mut self, step: &Step) -> Result<Vec<Value>> {
        let (op, inlined) = (step.ops[0], self.inlined);
        let results: Vec<Value> = step.ops.iter().flat_map(|op| op.results()).collect();
        let is_inlined = |value| inlined.contains(&value);
        match (role(op), op.name()) {
            (Role::Foreign, _) => self.foreign(op)?,
            (_, "tensor.extract") => {
                let mut graph = Graph::new(op.context(), vec![], &is_inlined);
                let element = graph.element(op.operand(0), &[], None);
                results[0].replace_uses(self.evaluate(&graph, element));
            }
            (_, "tensor.from_elements") => _ = self.shared.places.insert(results[0], op.operand(0)),
            (Role::Fusible, _) if size(results[0]) == 1 && long_reduction(op).is_none() => {
                let mut graph = Graph::new(op.context(), vec![], &is_inlined);
                let element = graph.compute(op, &vec![Index::default(); results[0].ty().shape().len()], None);
                let scalar = self.evaluate(&graph, element);
                self.shared.places.insert(results[0], scalar);
            }
            (role, _) => {
                if role == Role::Fusible {
                    results.iter().for_each(|&result| _ = self.allocate(result));
                    self.run(&Nest::fused(&step.ops, &|value| is_inlined(value) || results.contains(&value)));
                } else {
                    self.alone(op, &is_inlined);
                }
                results.iter().for_each(|&result| self.settle(result));
            }
        }
        Ok(results)
    }

    fn alone(&mut self, op: Op, is_inlined: &dyn Fn(Value) -> bool) {
        let (operands, result) = (op.operands(), op.result(0));
        match Kind::of(op) {
            Some(Kind::Concatenate { axis }) => {
                self.allocate(result);
                let mut start = 0;
                for part in operands {
                    self.run(&Nest::copy(part, result, is_inlined, |_, mut position| {
                        position[axis as usize].constant += start;
                        position
                    }));
                    start += part.ty().shape()[axis as usize];
                }
            }
            Some(Kind::DynamicUpdateSlice) => {
                let pointer = self.overwrite(operands[0], result);
                if count(result.ty()).is_none() {
                    self.grow(result, pointer, operands[1], operands[2], is_inlined);
                }
                self.run(&Nest::copy(operands[1], result, is_inlined, |graph, position| {
                    graph.in_window(&operands[2..], &position, &operands[1].ty().shape(), &result.ty().shape())
                }));
            }
            Some(Kind::Scatter { axes }) => {
                operands.iter().zip(op.results()).for_each(|(&input, result)| _ = self.overwrite(input, result));
                self.run(&Nest::scatter(op, &axes.indexed, is_inlined));
            }
            Some(Kind::Dot(axes)) => self.product(op, &axes, is_inlined),
            Some(_) => self.sort(op, is_inlined),
            None => self.without_loops(op),
        }
    }

    /// Makes room on a stack for an update that starts at a row.
    fn grow(&mut self, stack: Value, pointer: Value, update: Value, row: Value, is_inlined: &dyn Fn(Value) -> bool) {
        let mut graph = Graph::new(*self.b, vec![], is_inlined);
        let (b, row) = (self.b, graph.element(row, &[], None));
        let row_bytes = stack.ty().shape()[1..].iter().product::<i64>() * element_bytes(stack.ty());
        let before = b.muli(b.maxsi(self.evaluate(&graph, row), b.long(0)), b.long(row_bytes));
        let grown = self.runtime("qopt_tensor_reserve", &[pointer, b.addi(before, self.bytes(update))], Some(b.ptr()));
        self.shared.places.insert(stack, grown.result(0));
    }
}
