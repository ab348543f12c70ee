//! Moving numbers between tensors and the scalars and buffers of the `circuit` dialect.

use qopt_ir::{Builder, DYNAMIC, Op, Result, Symbols, Type, Value};
use qopt_stablehlo::Kind;

/// Unit attribute on the allocation of a table whose size is not static.
pub const TABLE: &str = "catalyst.table";

pub fn element(b: &Builder, tensor: Value, indices: &[Value]) -> Value {
    b.value("tensor.extract", &[&[tensor], indices].concat(), tensor.ty().element())
}

pub fn element_count(ty: Type) -> i64 {
    ty.shape().iter().product()
}

/// Takes and gives a scalar as a tensor of rank 0.
pub fn reshape(b: &Builder, value: Value, ty: Type) -> Value {
    match (value.ty().is_tensor(), ty.is_tensor()) {
        _ if value.ty() == ty => value,
        (false, _) => b.value("tensor.from_elements", &[value], ty),
        (_, false) => element(b, reshape(b, value, ty.tensor(&[])), &[]),
        _ => Kind::Reshape.build(b, &[value], Some(ty)).result(0),
    }
}

pub fn flatten(b: &Builder, value: Value) -> Value {
    reshape(b, value, value.ty().element().tensor(&[element_count(value.ty())]))
}

/// A loop over `0..count`, with an `index` as its counter.
pub fn repeat(
    b: &Builder,
    count: Value,
    inits: &[Value],
    body: impl FnOnce(&Builder, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    b.for_loop([b.int(b.index(), 0), count, b.int(b.index(), 1)], inits, body).results()
}

pub fn convert_number(b: &Builder, number: Value, to: Type) -> Value {
    match (number.ty().is_float(), to.is_float()) {
        _ if number.ty() == to => number,
        (true, true) => b.cast_float(number, to),
        (true, false) => b.value("arith.fptosi", &[number], to),
        (false, true) => b.value("arith.sitofp", &[number], to),
        (false, false) => b.cast_signed(number, to),
    }
}

/// Gives the element at a row-major position, which is an `i64`.
type Elements<'a> = &'a dyn Fn(&Builder, Value) -> Value;

pub fn generate(b: &Builder, ty: Type, elements: Elements) -> Value {
    let count = element_count(ty);
    let flat = repeat(b, b.int(b.index(), count), &[b.zero(ty.element().tensor(&[count]))], |b, index, so_far| {
        let number = elements(b, b.cast_signed(index, b.i64()));
        vec![b.value("tensor.insert", &[number, so_far[0], index], so_far[0].ty())]
    });
    reshape(b, flat[0], ty)
}

/// A memref in the shape of `ty`, with `sizes` for its dynamic extents.
pub fn generate_buffer(b: &Builder, ty: Type, sizes: &[Value], elements: Elements) -> Value {
    fill_buffer(b, ty, sizes, &|b, position, _| elements(b, b.cast_signed(position, b.i64())))
}

pub fn convert_buffer(b: &Builder, source: Value, to: Type) -> Value {
    let dynamic = (0..).zip(source.ty().shape()).filter(|entry| entry.1 == DYNAMIC);
    let sizes: Vec<_> =
        dynamic.map(|(axis, _)| b.value("memref.dim", &[source, b.int(b.index(), axis)], b.index())).collect();
    fill_buffer(
        b,
        source.ty().element().tensor(&source.ty().shape()).with_element(to.element()),
        &sizes,
        &|b, _, indices| {
            convert_number(
                b,
                b.value("memref.load", &[&[source], indices].concat(), source.ty().element()),
                to.element(),
            )
        },
    )
}

/// `elements` gets the row-major position and the indices.
fn fill_buffer(b: &Builder, ty: Type, sizes: &[Value], elements: &dyn Fn(&Builder, Value, &[Value]) -> Value) -> Value {
    let sizes: Vec<_> = sizes.iter().map(|&size| b.cast_signed(size, b.index())).collect();
    let allocation = b.op("memref.alloc").operand_groups(&[&sizes, &[]]).attr(TABLE, b.unit_attr());
    let (buffer, mut sizes) = (allocation.value(ty.element().memref(&ty.shape())), sizes.iter().copied());
    let extent =
        |extent| (extent == DYNAMIC).then(|| sizes.next()).flatten().unwrap_or_else(|| b.int(b.index(), extent));
    let extents: Vec<_> = ty.shape().into_iter().map(extent).collect();
    repeat(
        b,
        extents.iter().fold(b.int(b.index(), 1), |count, &extent| b.muli(count, extent)),
        &[],
        |b, position, _| {
            let (mut rest, mut indices) = (position, extents.clone());
            for index in indices.iter_mut().rev() {
                (*index, rest) = (b.remui(rest, *index), b.divui(rest, *index));
            }
            b.op("memref.store").operands(&[elements(b, position, &indices), buffer]).operands(&indices).build();
            vec![]
        },
    );
    buffer
}

fn call_library(b: &Builder, name: &str, argument: Value, result: Option<Type>) -> Op {
    let mut symbols = Symbols::new(b.block().parent().expect("the builder is in a function"));
    b.call_runtime(&mut symbols, name, &[argument], result)
}

/// The real and the imaginary part of a real or complex tensor.
pub fn halves(b: &Builder, tensor: Value) -> [Value; 2] {
    match tensor.ty().element().complex_part() {
        Some(part) => {
            ["stablehlo.real", "stablehlo.imag"].map(|name| b.value(name, &[tensor], tensor.ty().with_element(part)))
        }
        None => [tensor, b.zero(tensor.ty())],
    }
}

/// Lends `reader` the elements of an operand of `op` as complex doubles in memory.
pub fn with_buffer<T>(b: &Builder, op: Op, tensor: Value, shape: &[i64], reader: impl FnOnce(Value) -> T) -> Result<T> {
    let part = tensor.ty().element().complex_part();
    let fits = tensor.ty().shape() == shape && part.unwrap_or(tensor.ty().element()).is_float();
    op.require(fits, format_args!("takes a {} here", b.f64().complex().tensor(shape)))?;
    let (flat, count) = (flatten(b, tensor), element_count(tensor.ty()));
    let halves = halves(b, flat);
    let buffer = call_library(b, "malloc", b.int(b.i64(), 16 * count), Some(b.ptr())).result(0);
    repeat(b, b.int(b.index(), count), &[], |b, index, _| {
        let place = b.element_at(buffer, b.f64().array(2), index);
        for (offset, half) in [0, 8].into_iter().zip(halves) {
            b.store(convert_number(b, element(b, half, &[index]), b.f64()), b.bytes_after(place, offset));
        }
        vec![]
    });
    let built = reader(buffer);
    call_library(b, "free", buffer, None);
    Ok(built)
}
