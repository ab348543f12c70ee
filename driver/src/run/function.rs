//! Runs a function of scalars, memrefs and tensors on `--args`.

use super::{Session, numpy};
use crate::array::{self, Array};
use crate::callable::{Callable, Place};
use crate::{entry, gradient};
use anyhow::{Context, Result, ensure};
use qopt_ir::{Function, Op, Type};
use serde_json::Value as Json;

const ALIGNMENT: usize = 64;

pub fn run(session: &mut Session, module: Op) -> Result<Json> {
    let mut function = find_entry(session, module)?;
    let mut arrays = read_arguments(session, function)?;
    if !session.options.grad.is_empty() {
        let gradient = gradient::add_function(function, &session.options.grad)?;
        for index in gradient.shadowed {
            arrays.push(Array::zeros(arrays[index].element, arrays[index].shape.clone())?);
        }
        function = gradient.function;
    }
    let callable = Callable::compile(session.compiler, function)?;
    for port in callable.results.iter().filter(|port| !port.has_descriptor) {
        arrays.push(Array::zeros(port.element, port.shape.clone())?);
    }
    let (returned, arrays) = measure(session, &arrays, |places| callable.call(places))?;
    let (mut returned, mut written) = (returned.into_iter(), arrays.into_iter().skip(callable.parameters.len()));
    let results =
        callable.results.iter().filter_map(|port| if port.has_descriptor { returned.next() } else { written.next() });
    match &session.options.results {
        Some(path) => numpy::write(path, &results.collect::<Vec<_>>()).map(|()| Json::Null),
        None => Ok(results.map(|result| result.to_json()).collect()),
    }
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
        let item = |json: &Json| match json.as_str().filter(|name| name.ends_with(".npy")) {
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

/// Times `call` once for each repeat, on fresh copies of `arrays`. Returns its last outcome, and what it left in them.
pub fn measure<T>(
    session: &mut Session,
    arrays: &[Array],
    call: impl Fn(&[Place]) -> Result<T>,
) -> Result<(T, Vec<Array>)> {
    let copy = |array: &Array| {
        let mut buffer = vec![0; array.bytes.len() + ALIGNMENT];
        let start = buffer.as_ptr().align_offset(ALIGNMENT);
        buffer[start..][..array.bytes.len()].copy_from_slice(&array.bytes);
        (buffer, start)
    };
    let fresh = || arrays.iter().map(copy).collect::<Vec<_>>();
    let (outcome, copies) = session.measure(fresh, |mut copies| {
        let places = copies.iter_mut().zip(arrays);
        let places = places.map(|((buffer, start), array)| Place {
            address: buffer[*start..].as_mut_ptr() as u64,
            shape: &array.shape,
        });
        (call(&places.collect::<Vec<_>>()), copies)
    });
    let outcome = outcome?;
    let left = |((buffer, start), array): ((Vec<u8>, usize), &Array)| Array {
        element: array.element,
        shape: array.shape.clone(),
        bytes: buffer[start..][..array.bytes.len()].to_vec(),
    };
    Ok((outcome, copies.into_iter().zip(arrays).map(left).collect()))
}
