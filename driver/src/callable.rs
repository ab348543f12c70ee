//! A function of scalars, memrefs and tensors, compiled into this process.
//!
//! A wrapper takes one pointer to a frame of 64-bit words, with a slot for each parameter and then each result. A slot
//! holds the address of the caller's own memory, or a memref's descriptor: allocation, data, offset, extents, strides.
//! The pipeline makes each tensor result a further argument, so no element is copied on the way in or out.

use crate::array::{Array, Element};
use crate::{Compiler, Report, entry, pipeline};
use anyhow::{Context, Result, bail};
use qopt_ir::llvm::{Entry, Jit};
use qopt_ir::{Builder, DYNAMIC, Function, Symbols, Type, Value};

/// A parameter or a result.
#[derive(Clone, Debug)]
pub struct Port {
    pub element: Element,
    /// An extent that is known only at run time is zero here.
    pub shape: Vec<usize>,
    /// Whether it is a memref, or a tensor without a static shape. Such a result has no [`Place`], and is copied.
    pub has_descriptor: bool,
    /// Whether the function allocates this result for the caller to free.
    is_fresh: bool,
}

impl Port {
    fn of(ty: Type) -> Result<Self> {
        let is_fresh = ty.is_tensor() && ty.shape().contains(&DYNAMIC);
        let shape = ty.shape().into_iter().map(|extent| extent.max(0) as usize).collect();
        Ok(Self { element: Element::of(ty.element())?, shape, has_descriptor: is_fresh || ty.is_memref(), is_fresh })
    }

    /// The size of its elements, if its shape is static.
    pub fn bytes(&self) -> usize {
        self.shape.iter().fold(self.element.size(), |bytes, &extent| bytes.saturating_mul(extent))
    }

    fn words(&self) -> usize {
        if self.has_descriptor { 3 + 2 * self.shape.len() } else { 1 }
    }
}

/// The caller's memory for an argument or a result: dense, row-major and aligned to its element.
pub struct Place<'a> {
    pub address: u64,
    pub shape: &'a [usize],
}

pub struct Callable {
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
    code: Jit,
}

const CALL: &str = "qopt.entry";
/// Frees the allocation in the frame's first word.
const FREE: &str = "qopt.free";

impl Callable {
    /// Takes the function's whole module through the pipeline.
    pub fn compile(compiler: &Compiler, function: Function) -> Result<Self> {
        let (module, name) = (function.module(), function.symbol());
        let (inputs, declared) = qopt_tensor::original_type(function);
        if let Some(ty) = inputs.iter().find(|ty| ty.is_memref() && **ty != ty.element().memref(&ty.shape())) {
            bail!("`{name}` takes a `{ty}`, but only memrefs without a layout can be passed");
        }
        let ports = |types: &[Type]| types.iter().map(|&ty| Port::of(ty)).collect::<Result<Vec<_>>>();
        let (parameters, results) = (ports(&inputs)?, ports(&declared)?);
        entry::keep_only(function);
        module.run_pipeline("symbol-dce").report()?;
        pipeline::transform(module).report()?;
        let mut symbols = Symbols::new(module);
        let function = symbols.function(name).context("the pipeline removed the entry function")?;
        add_call(&mut symbols, function, &parameters, &results, &declared);
        if results.iter().any(|port| port.is_fresh) {
            let (b, frame) = add_wrapper(&mut symbols, FREE, function);
            b.call(symbols.declare("free", &[b.ptr()], None), &[b.load(b.ptr(), frame)]);
            b.func_return(&[]);
        }
        let code = compiler.jit(module)?;
        code.entry(CALL)?;
        Ok(Self { parameters, results, code })
    }

    /// `places` are the arguments, then the results without a descriptor. Returns the other results.
    pub fn call(&self, places: &[Place]) -> Result<Vec<Array>> {
        let (mut frame, mut places) = (Vec::new(), places.iter());
        let mut next = || places.next().context("a call needs a place for each argument and result");
        for port in &self.parameters {
            let &Place { address, shape } = next()?;
            frame.push(address);
            if port.has_descriptor {
                frame.extend([address, 0]);
                frame.extend(shape.iter().map(|&extent| extent as u64));
                frame.extend((1..=shape.len()).map(|inner| shape[inner..].iter().product::<usize>() as u64));
            }
        }
        let mut descriptors = Vec::new();
        for port in &self.results {
            if port.has_descriptor {
                descriptors.push((port, frame.len()));
                frame.resize(frame.len() + port.words(), 0);
            } else {
                frame.push(next()?.address);
            }
        }
        let entry = self.code.entry(CALL)?;
        qopt_runtime::attempt(|| entry.call(&mut frame))?;
        let returned =
            descriptors.iter().map(|&(port, start)| read_memref(entry, &frame[start..][..port.words()], port));
        let returned = returned.collect();
        let fresh = descriptors.iter().filter(|(port, _)| port.is_fresh).map(|&(_, start)| frame[start]);
        for allocation in fresh.collect::<qopt_ir::HashSet<_>>() {
            self.code.entry(FREE)?.call(&mut [allocation]);
        }
        Ok(returned)
    }
}

/// How the LLVM dialect represents a value of this type.
fn stored_type(ty: Type) -> Type {
    let context = ty.context();
    let rank = ty.shape().len() as u32;
    match ty.complex_part() {
        Some(part) => context.struct_type(&[part, part]),
        None if ty.is_memref() => {
            let (pointer, word) = (context.ptr(), context.i64());
            context.struct_type(
                &[pointer, pointer, word, word.array(rank), word.array(rank)][..if rank == 0 { 3 } else { 5 }],
            )
        }
        None if ty.is_float() => ty,
        None => ty.width().map_or(ty, |width| context.int_type(width)),
    }
}

/// A builder in a new public function, and the frame that it takes.
fn add_wrapper(symbols: &mut Symbols, name: &str, function: Function) -> (Builder, Value) {
    let wrapper = symbols.add_function(name, &[function.context().ptr()], &[], function.location());
    wrapper.make_public();
    (Builder::at_end(wrapper.body()), wrapper.body().argument(0))
}

fn add_call(symbols: &mut Symbols, function: Function, parameters: &[Port], results: &[Port], declared: &[Type]) {
    let (b, frame) = add_wrapper(symbols, CALL, function);
    let mut offset = 0;
    // Where the port's elements are, or its descriptor.
    let mut address = |port: &Port| {
        let slot = b.bytes_after(frame, 8 * offset as i64);
        offset += port.words();
        if port.has_descriptor { slot } else { b.load(b.ptr(), slot) }
    };
    let cast = |value: Value, ty: Type| {
        if value.ty() == ty { value } else { b.value("builtin.unrealized_conversion_cast", &[value], ty) }
    };
    let argument = |(port, ty): (&Port, Type)| {
        if ty.is_pointer() { address(port) } else { cast(b.load(stored_type(ty), address(port)), ty) }
    };
    let mut arguments: Vec<_> = parameters.iter().zip(function.signature().0).map(argument).collect();
    let mut destinations = Vec::new();
    for (port, ty) in results.iter().zip(declared) {
        if ty.is_tensor() && !port.has_descriptor { &mut arguments } else { &mut destinations }.push(address(port));
    }
    for (result, destination) in b.call(function, &arguments).results().into_iter().zip(destinations) {
        b.store(cast(result, stored_type(result.ty())), destination);
    }
    b.func_return(&[]);
}

fn read_memref(entry: Entry, words: &[u64], port: &Port) -> Array {
    let (element, (extents, strides)) = (port.element, words[3..].split_at(port.shape.len()));
    let mut positions = vec![words[2]];
    for (&extent, &stride) in extents.iter().zip(strides) {
        positions = positions
            .iter()
            .flat_map(|start| (0..extent).map(move |index| start.wrapping_add(index.wrapping_mul(stride))))
            .collect();
    }
    let address = |position: u64| words[1].wrapping_add(position.wrapping_mul(element.size() as u64));
    let bytes = positions.into_iter().flat_map(|position| entry.read(address(position), element.size())).collect();
    Array { element, shape: extents.iter().map(|&extent| extent as usize).collect(), bytes }
}
