//! Runs nests: tiny ones in place, others through a function that all nests of the same form share.

use super::block::Lowering;
use super::expression::Expression;
use super::kernel::Kernel;
use super::lanes::{load_element, store_element};
use super::nest::{Nest, Write};
use super::{count, element_bytes, size, stored_type};
use crate::tensor::identity;
use qopt_ir::{Attr, Builder, Function, HashMap, Symbols, Type, Value};
use qopt_loops::emit::{Build, mark_finished};
use qopt_loops::target::Target;

/// A nest with no more iterations than this is not worth a function of its own.
const INLINE_ITERATIONS: i64 = 16;

/// Each stored value that a nest reads or writes, with its scalar or pointer.
type Bindings = Vec<(Value, Value)>;

/// All that a nest's code depends on. Stored values appear as their places among the bindings.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Form {
    extents: Vec<i64>,
    ordered: usize,
    bound: Vec<(Type, i64)>,
    expressions: Vec<Option<(Expression<usize>, Type)>>,
    writes: Vec<Write<usize>>,
}

impl Form {
    fn new(nest: &Nest, bindings: &Bindings) -> Self {
        let slot = |value: Value| bindings.iter().position(|bound| bound.0 == value).expect("it is bound");
        let live = nest.graph.items.iter().zip(nest.live());
        let write = |&Write { target, ref offset, value, mask, combiner }: &Write| Write {
            target: slot(target),
            offset: offset.clone(),
            value,
            mask,
            combiner,
        };
        Self {
            extents: nest.graph.extents.clone(),
            ordered: nest.ordered,
            bound: bindings.iter().map(|&(value, _)| (value.ty().element(), size(value))).collect(),
            expressions: live.map(|((item, ty), live)| live.then(|| (item.with_sources(slot), *ty))).collect(),
            writes: nest.writes.iter().map(write).collect(),
        }
    }
}

/// Memory that holds the bound scalars and pointers, for a function from [`outline`].
pub(super) fn context(b: &Builder, bindings: &Bindings) -> Value {
    let context = b.variable(b.i64().array(bindings.len() as u32));
    (0..).zip(bindings).for_each(|(slot, &(_, place))| _ = b.store(place, b.bytes_after(context, 8 * slot)));
    context
}

/// Adds a function of a [`context`] and of `count` integers.
pub(super) fn outline(
    symbols: &mut Symbols,
    b: &Builder,
    bindings: &Bindings,
    (count, result): (usize, Option<Type>),
    body: impl FnOnce(&mut Symbols, &Builder, Bindings, &[Value]) -> Option<Value>,
) -> Function {
    let parameters = [vec![b.ptr()], vec![b.i64(); count]].concat();
    let function = symbols.add_llvm_function("qopt.kernel", &parameters, result, b.location());
    function.set_attr("no_inline", b.unit_attr());
    let entry = function.body();
    let inner = Builder::at_end(entry);
    let unpack = |(slot, &(value, place)): (i64, &(Value, Value))| {
        (value, inner.load(place.ty(), inner.bytes_after(entry.argument(0), 8 * slot)))
    };
    let returned = body(symbols, &inner, (0..).zip(bindings).map(unpack).collect(), &entry.arguments()[1..]);
    inner.op("llvm.return").operands(returned.as_slice()).build();

    qopt_loops::math::expand(function, symbols);
    function
}

impl Lowering<'_> {
    /// Runs a nest whose targets have memory.
    pub fn run(&mut self, nest: &Nest) {
        let (b, kernel) = (self.b, Kernel::new(nest, Target::of(self.b.block().parent().expect("it is in an op"))));
        let mut bindings = self.bindings(&nest.graph, &nest.live());
        for write in &nest.writes {
            if bindings.iter().all(|(source, _)| *source != write.target) {
                bindings.push((write.target, self.shared.places[&write.target]));
            }
        }
        let symbols = &mut self.shared.symbols;
        let has_sizes = bindings.iter().all(|&(tensor, _)| count(tensor.ty()).is_some());
        let kernel =
            if has_sizes && symbols.module().has_attr(qopt_simt::ARCHITECTURE) { kernel.for_gpu() } else { kernel };
        if kernel.iterations <= INLINE_ITERATIONS {
            return launch(symbols, &b, &kernel, bindings);
        }
        let function = *self.shared.kernels.entry(Form::new(nest, &bindings)).or_insert_with(|| {
            outline(symbols, &b, &bindings, (0, None), |symbols, b, bindings, _| {
                launch(symbols, b, &kernel, bindings);
                None
            })
        });
        b.call(function, &[context(&b, &bindings)]);
    }
}

fn launch(symbols: &mut Symbols, b: &Builder, kernel: &Kernel, mut bindings: Bindings) {
    // Each chunk of a sum that spans chunks has a copy of the target to itself.
    let mut copied = vec![];
    for (target, pointer) in &mut bindings {
        let Some(write) = kernel.nest.writes.iter().find(|write| write.target == *target) else { continue };
        let copies = if kernel.spans_chunks(write) { kernel.chunks } else { 1 };
        if copies > 1 {
            let bytes = b.long(copies * size(*target) * element_bytes(target.ty()));
            let all = b.call_runtime(symbols, "qopt_tensor_allocate", &[bytes], Some(b.ptr())).result(0);
            copied.push((write, std::mem::replace(pointer, all), all));
        }
        if kernel.revisits(write) {
            each_element(b, write, copies * size(*target), *pointer, |b, _, start| b.constant(start));
        }
    }
    if kernel.is_on_gpu {
        return run_on_gpu(b, kernel, bindings);
    }
    if kernel.chunks == 1 {
        return kernel.emit(b, bindings.into_iter().collect(), None);
    }
    let chunks = outline(symbols, b, &bindings, (2, None), |_, b, bindings, range| {
        mark_finished(*b.for_loop([range[0], range[1], b.long(1)], &[], |b, chunk, _| {
            let mut bindings: HashMap<Value, Value> = bindings.into_iter().collect();
            for &(&Write { target, .. }, ..) in &copied {
                bindings.insert(target, element_at(b, target, bindings[&target], b.muli(chunk, b.long(size(target)))));
            }
            kernel.emit(b, bindings, Some(chunk));
            vec![]
        }));
        None
    });
    let arguments = [b.long(kernel.chunks), b.long(1), b.address_of(chunks.symbol()), context(b, &bindings)];
    b.call_runtime(symbols, "qopt_parallel_for", &arguments, None);
    for (write, target, all) in copied {
        let (elements, name) = (size(write.target), write.combiner.unwrap_or_default());
        each_element(b, write, elements, target, |b, index, start| {
            let range = [index, b.long(kernel.chunks * elements), b.long(elements)];
            let total = b.for_loop(range, &[b.constant(start)], |b, at, total| {
                vec![b.apply(name, &[total[0], load_element(b, start.ty(), element_at(b, write.target, all, at))])]
            });
            mark_finished(*total);
            total.result(0)
        });
        b.call_runtime(symbols, "qopt_tensor_release", &[all], None);
    }
}

/// Emits the loop that `wrap-gpu-launch` turns into a launch.
fn run_on_gpu(b: &Builder, kernel: &Kernel, mut bindings: Bindings) {
    for (tensor, place) in bindings.iter_mut().filter(|(_, place)| place.ty().is_pointer()) {
        let bytes = size(*tensor) * element_bytes(tensor.ty());
        *place = b.apply("simt.borrow", &[*place, b.long(0), b.long(bytes)]);
    }
    let threads = b.for_loop([b.long(0), b.long(kernel.chunks), b.long(1)], &[], |b, chunk, _| {
        kernel.emit(b, bindings.into_iter().collect(), Some(chunk));
        vec![]
    });
    threads.set_attr(qopt_ad::attributes::MAPPING, b.string_attr("threads"));
}

fn element_at(b: &Builder, tensor: Value, pointer: Value, index: Value) -> Value {
    b.element_at(pointer, stored_type(tensor.ty()), index)
}

/// Sets each element of a reduction's memory. `value` gets its index and the reduction's identity.
fn each_element(
    b: &Builder,
    write: &Write,
    count: i64,
    pointer: Value,
    value: impl FnOnce(&Builder, Value, Attr) -> Value,
) {
    let start = write.combiner.and_then(|name| identity(name, write.target.ty().element())).expect("it is a reduction");
    b.for_loop([b.long(0), b.long(count), b.long(1)], &[], |b, index, _| {
        store_element(b, value(b, index, start), element_at(b, write.target, pointer, index));
        vec![]
    });
}
