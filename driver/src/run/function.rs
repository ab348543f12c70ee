//! Runs a function of scalars, memrefs and tensors on `--args`.

use super::{Results, Session, numpy};
use crate::array::{self, Array};
use crate::callable::{Callable, Place, Port};
use crate::{entry, gradient};
use anyhow::{Context, Result, ensure};
use qopt_ir::{Function, Op, Type};
use serde_json::Value as Json;

const ALIGNMENT: usize = 64;

pub fn run(session: &mut Session, module: Op) -> Result<Results> {
    let mut function = find_entry(session, module)?;
    let mut arguments = read_arguments(session, function)?;
    if !session.options.grad.is_empty() {
        let gradient = gradient::add_function(function, &session.options.grad)?;
        for index in gradient.shadowed {
            arguments.push(Array { bytes: vec![0; arguments[index].bytes.len()], ..arguments[index].clone() });
        }
        function = gradient.function;
    }
    let callable = Callable::compile(session.compiler, function)?;
    let outputs: Vec<_> = callable.results.iter().filter(|port| !port.has_descriptor).collect();
    let (returned, written) = measure(session, &arguments, &outputs, |places| callable.call(places))?;
    let (mut returned, mut written) = (returned.into_iter(), written.into_iter());
    let next = |port: &Port| if port.has_descriptor { returned.next() } else { written.next() };
    Ok(Results::Arrays(callable.results.iter().filter_map(next).collect()))
}

/// The function that `--entry` names.
pub fn find_entry(session: &Session, module: Op) -> Result<Function> {
    entry::named(module, session.options.entry.as_deref(), &session.input.name())
}

enum Item {
    Json(Json),
    Numpy(Vec<u8>),
}

/// `--args`, checked against the parameters of `function`.
pub fn read_arguments(session: &Session, function: Function) -> Result<Vec<Array>> {
    let text = session.options.args.as_deref().unwrap_or("[]");
    let items: Vec<Item> = if numpy::is_file_name(text) {
        numpy::read(text)?.into_iter().map(Item::Numpy).collect()
    } else {
        let json = array::from_text(text).context("--args is not JSON")?;
        let item = |json: &Json| match json.as_str().filter(|name| numpy::has_extension(name, "npy")) {
            Some(name) => Ok(Item::Numpy(numpy::read(name)?.concat())),
            None => Ok(Item::Json(json.clone())),
        };
        json.as_array()
            .context("--args must be an array with one item for each argument")?
            .iter()
            .map(item)
            .collect::<Result<_>>()?
    };
    let (name, (types, _)) = (function.symbol(), function.signature());
    ensure!(items.len() == types.len(), "`{name}` takes {} arguments, but --args has {}", types.len(), items.len());
    let read = |(index, (item, &ty)): (usize, (&Item, &Type))| {
        let array = match item {
            Item::Json(json) => Array::from_json(json, ty),
            Item::Numpy(bytes) => numpy::decode(bytes, ty),
        };
        array.with_context(|| format!("argument {index} of `{name}`, a `{ty}`"))
    };
    items.iter().zip(&types).enumerate().map(read).collect()
}

/// An array's bytes, which begin on a cache line.
struct Aligned {
    buffer: Vec<u8>,
    start: usize,
}

impl Aligned {
    /// `bytes`, and then zeros up to `length`. Every page is touched, so that the run is not charged for that.
    fn new(bytes: &[u8], length: usize) -> Self {
        let mut buffer = Vec::<u8>::with_capacity(length + ALIGNMENT);
        let start = buffer.as_ptr().align_offset(ALIGNMENT);
        buffer.resize(start, 0);
        buffer.extend_from_slice(bytes);
        buffer.resize(start + length, 0);
        Self { buffer, start }
    }
}

/// Times `call` once for each repeat, on fresh copies of `arguments` and then room for `outputs`. Returns the last
/// outcome and those outputs.
pub fn measure<T>(
    session: &mut Session,
    arguments: &[Array],
    outputs: &[&Port],
    call: impl Fn(&[Place]) -> Result<T>,
) -> Result<(T, Vec<Array>)> {
    let needed = outputs.iter().fold(0u64, |sum, port| sum.saturating_add(port.bytes() as u64));
    ensure!(
        qopt_simulator::fits_in_memory(needed),
        "the results need {needed} bytes, more than the memory that is available"
    );
    let fresh = || {
        let copies = arguments.iter().map(|array| Aligned::new(&array.bytes, array.bytes.len()));
        copies.chain(outputs.iter().map(|port| Aligned::new(&[], port.bytes()))).collect::<Vec<_>>()
    };
    let (outcome, memory) = session.measure(fresh, |mut memory| {
        let shapes = arguments.iter().map(|array| &array.shape).chain(outputs.iter().map(|port| &port.shape));
        let addresses = memory.iter_mut().map(|bytes| bytes.buffer[bytes.start..].as_mut_ptr() as u64);
        (call(&addresses.zip(shapes).map(|(address, shape)| Place { address, shape }).collect::<Vec<_>>()), memory)
    });
    let output = |(Aligned { mut buffer, start }, port): (Aligned, &&Port)| {
        buffer.drain(..start);
        Array { element: port.element, shape: port.shape.clone(), bytes: buffer }
    };
    Ok((outcome?, memory.into_iter().skip(arguments.len()).zip(outputs).map(output).collect()))
}
