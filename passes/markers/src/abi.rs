//! Undoes what the C calling convention does to a marker's arguments and results.

use crate::names::Marker;
use qopt_ir::{Attr, Builder, Call, Result, Type, Value};

/// The type behind an argument that is passed as `sret` or `byval`.
pub fn pointee(call: Call, index: usize, kind: &str) -> Option<Type> {
    call.attr("arg_attrs").and_then(Attr::as_array)?.get(index)?.get(kind)?.as_type()
}

/// `value` as a `ty`, if the default promotions or a differently sized integer explain the difference.
pub fn convert(b: &Builder, value: Value, ty: Type) -> Option<Value> {
    match value.ty() {
        given if given == ty => Some(value),
        given if given.is_float() && ty.is_float() => Some(b.cast_float(value, ty)),
        given if given.is_integer() && ty.is_integer() => Some(b.cast_signed(value, ty)),
        given if given.is_integer() && ty.is_pointer() && value.constant_int() == Some(0) => Some(b.null()),
        _ => None,
    }
}

/// The scalars of a type, with their byte offsets.
fn leaves(ty: Type, start: i64, list: &mut Vec<(i64, Type)>) {
    let repeated = ty.as_array().or_else(|| ty.is_vector().then(|| (ty.element(), ty.shape().iter().product())));
    if let Some((fields, offsets)) = ty.struct_fields().zip(ty.field_offsets()) {
        fields.into_iter().zip(offsets).for_each(|(field, offset)| leaves(field, start + offset, list));
    } else if let Some((element, count)) = repeated {
        (0..count).for_each(|index| leaves(element, start + index * element.size().unwrap_or(0), list));
    } else {
        list.push((start, ty));
    }
}

fn scalars(b: &Builder, value: Value, list: &mut Vec<Value>) {
    let ty = value.ty();
    if let Some(count) =
        ty.struct_fields().map(|fields| fields.len()).or(ty.as_array().map(|(_, count)| count as usize))
    {
        (0..count).for_each(|index| scalars(b, b.extract_value(value, index), list));
    } else if ty.is_vector() {
        list.extend((0..ty.shape()[0]).map(|lane| b.extract_element(value, lane)));
    } else {
        list.push(value);
    }
}

/// The inverse of [`scalars`].
fn assemble(b: &Builder, ty: Type, parts: &mut impl Iterator<Item = Value>) -> Value {
    if let Some(fields) = ty.struct_fields().or(ty.as_array().map(|(element, count)| vec![element; count as usize])) {
        b.aggregate(ty, &fields.into_iter().map(|field| assemble(b, field, parts)).collect::<Vec<_>>())
    } else if ty.is_vector() {
        (0..ty.shape()[0])
            .fold(b.zero(ty), |vector, lane| b.insert_element(vector, lane, assemble(b, ty.element(), parts)))
    } else {
        parts.next().unwrap_or_else(|| b.zero(ty))
    }
}

/// Replaces `call` by `results`, fitted to the type that it was declared to return. A `void` marker drops them.
/// With `lenient`, the declared type may have more or fewer parts; those beyond the results are zero.
pub fn deliver(b: &Builder, call: Call, marker: Marker, results: &[Value], lenient: bool) -> Result<()> {
    let in_memory = pointee(call, 0, "llvm.sret");
    let Some(ty) = in_memory.or(call.result_types().first().copied()).filter(|_| in_memory.is_some() || call.is_used())
    else {
        call.erase();
        return Ok(());
    };
    let (mut places, mut values) = (Vec::new(), Vec::new());
    leaves(ty, 0, &mut places);
    results.iter().for_each(|&result| scalars(b, result, &mut values));
    let fitted: Option<Vec<_>> = values.iter().zip(&places).map(|(&value, &(_, ty))| convert(b, value, ty)).collect();
    let Some(fitted) = fitted.filter(|_| lenient || values.len() == places.len()) else {
        let list = |types: Vec<Type>| {
            if types.is_empty() {
                "nothing".into()
            } else {
                types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
            }
        };
        let (given, declared) = (list(Type::of_all(&values)), list(places.iter().map(|place| place.1).collect()));
        let message =
            format!("this call of `{}` gives {given}, but it is declared to return {declared}", marker.name());
        return Err(call
            .error(message)
            .help("declare it to return a struct of just these values, under a name with a suffix if need be"));
    };
    if in_memory.is_some() {
        places
            .iter()
            .zip(fitted)
            .for_each(|(&(offset, _), value)| _ = b.store(value, b.bytes_after(call.operand(0), offset)));
        call.erase();
    } else {
        call.replace_with(&[assemble(b, ty, &mut fitted.into_iter())]);
    }
    Ok(())
}
