//! Rewrites the x86 instructions that SIMD libraries spell as intrinsics or as inline assembly, element by element.

use qopt_ir::{Attr, Builder, FloatPredicate, IntPredicate, Op, Type, Value};
use std::ops::Range;

/// Returns whether `op` was such an instruction, and has been replaced.
pub fn expand(op: Op) -> bool {
    let text = |name| op.attr(name).and_then(Attr::as_str);
    let b = &Builder::before(op);
    let replacement = match (text("asm_string"), text("intrin").and_then(|name| name.strip_prefix("llvm.x86."))) {
        (Some(assembly), _)
            if op.operand_count() == 0
                && !op.is_used()
                && assembly.lines().all(|line| line.trim().starts_with('#')) =>
        {
            op.erase();
            return true;
        }
        (Some(assembly), _) => single_instruction(b, op, assembly, text("constraints").unwrap_or_default()),
        (_, Some(intrinsic)) if intrinsic.contains(".maskstore.p") => {
            store_by_elements(b, op, [0, 1, 2]);
            return true;
        }
        _ if op.is("llvm.intr.masked.store") => {
            store_by_elements(b, op, [1, 2, 0]);
            return true;
        }
        (_, Some(intrinsic)) if intrinsic.contains(".maskload.") => load_by_elements(b, op),
        _ if op.is("llvm.intr.masked.load") => load_by_elements(b, op),
        (_, Some(intrinsic))
            if intrinsic.strip_prefix("avx512.").is_some_and(|name| super::avx512::expand(b, op, name)) =>
        {
            return true;
        }
        (_, Some("sse.sfence" | "sse2.lfence" | "sse2.mfence")) => {
            op.erase();
            return true;
        }
        (_, Some(intrinsic)) if intrinsic.contains(".cvt") && !intrinsic.starts_with("avx512") => {
            conversion(b, op, intrinsic)
        }
        (_, Some(intrinsic)) => intrinsic_by_elements(b, op, intrinsic),
        _ => reduction(b, op),
    };
    replacement.inspect(|&value| op.replace_with(&[value])).is_some()
}

pub(super) fn element(b: &Builder, vector: Value, index: i64) -> Value {
    // The vector was usually just put together.
    let mut source = vector;
    while let Some(insert) = source.defined_by("llvm.insertelement") {
        match insert.operand(2).constant_int() {
            Some(at) if at == index => return insert.operand(1),
            Some(_) => source = insert.operand(0),
            None => break,
        }
    }
    b.extract_element(vector, index)
}

/// A vector like `op`'s result. The uses that take one element get it directly.
pub(super) fn by_elements(b: &Builder, op: Op, each: impl Fn(i64) -> Value) -> Option<Value> {
    let ty = op.results().first()?.ty();
    let elements: Vec<_> = (0..*ty.shape().first()?).map(each).collect();
    for user in op.result(0).users().filter(|user| user.is("llvm.extractelement")) {
        let index = user.operand(1).constant_int().and_then(|index| elements.get(index as usize));
        index.inspect(|&&element| user.result(0).replace_uses(element));
    }
    let insert = |vector, (index, element)| b.insert_element(vector, index, element);
    Some((0..).zip(elements).fold(b.poison(ty), insert))
}

/// x86 gives the second operand at a tie or a NaN.
fn extremum(b: &Builder, name: &str, x: Value, y: Value) -> Value {
    b.select(b.cmpf(if name == "max" { FloatPredicate::Ogt } else { FloatPredicate::Olt }, x, y), x, y)
}

/// Assembly that is one square root, minimum, maximum or fused multiply-add on registers, with one output.
fn single_instruction(b: &Builder, op: Op, assembly: &str, constraints: &str) -> Option<Value> {
    let (mnemonic, list) = assembly.trim().split_once(char::is_whitespace)?;
    let number =
        |operand: &str| operand.trim().strip_prefix('$')?.trim_matches(['{', '}']).split(':').next()?.parse().ok();
    let mut numbers: Vec<usize> = list.split(',').map(number).collect::<Option<_>>()?;
    // AT&T's syntax has the destination last.
    if op.attr("asm_dialect").and_then(Attr::as_int).unwrap_or(0) == 0 {
        numbers.reverse();
    }
    let inputs: Vec<_> = constraints.split(',').skip(1).take(op.operand_count()).collect();
    let value = |place: usize| match *numbers.get(place)? {
        0 => inputs.iter().position(|&constraint| constraint == "0").map(|index| op.operand(index)),
        number => op.operands().get(number - 1).copied(),
    };
    let ty = op.results().first()?.ty();
    let (name, form) = mnemonic.split_at_checked(mnemonic.len().checked_sub(2)?)?;
    let is_whole = form.starts_with('p') == ty.is_vector() && form.ends_with('d') == (ty.element() == b.f64());
    if numbers[0] != 0 || !is_whole || !ty.element().is_float() || op.operands().iter().any(|v| v.ty() != ty) {
        return None;
    }
    match (name.trim_start_matches('v'), name.strip_prefix("vfmadd")) {
        ("sqrt", _) => Some(b.apply("math.sqrt", &[value(numbers.len() - 1)?])),
        (name @ ("max" | "min"), _) => {
            Some(extremum(b, name, value(numbers.len().checked_sub(2)?)?, value(numbers.len() - 1)?))
        }
        // The digits say which operands are the factors and which is added. Without them, the last three are.
        (_, Some(order @ ("132" | "213" | "231" | ""))) => {
            let places = if order.is_empty() { "234" } else { order }.bytes().map(|digit| usize::from(digit - b'1'));
            Some(b.apply("math.fma", &places.map(value).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

fn reduction(b: &Builder, op: Op) -> Option<Value> {
    let (name, start) = match op.name().strip_prefix("llvm.intr.vector.reduce.")? {
        "fmax" => ("arith.maxnumf", None),
        "fmin" => ("arith.minnumf", None),
        "fmul" => ("arith.mulf", Some(op.operand(0))),
        _ => return None,
    };
    let vector = *op.operands().last()?;
    let elements = (0..length(vector)).map(|index| element(b, vector, index));
    start.into_iter().chain(elements).reduce(|x, y| b.apply(name, &[x, y]))
}

pub(super) fn length(vector: Value) -> i64 {
    vector.ty().shape()[0]
}

/// Masks are read by their sign bits.
fn is_negative(b: &Builder, mask: Value) -> Value {
    if mask.ty().is_integer() {
        return b.cmpi(IntPredicate::Slt, mask, b.zero(mask.ty()));
    }
    let sign = b.apply("math.copysign", &[b.float(mask.ty(), 1.0), mask]);
    b.cmpf(FloatPredicate::Olt, sign, b.zero(sign.ty()))
}

/// The element, among a power of two of them, that the low bits of `selector` name.
pub(super) fn pick(b: &Builder, vector: Value, among: Range<i64>, selector: Value) -> Value {
    let low = b.andi(selector, b.int(selector.ty(), among.end - among.start - 1));
    let choose = |other, k| {
        let is_named = b.cmpi(IntPredicate::Eq, low, b.int(low.ty(), k - among.start));
        b.select(is_named, element(b, vector, k), other)
    };
    among.clone().skip(1).fold(element(b, vector, among.start), choose)
}

pub(super) fn load_if(b: &Builder, condition: Value, pointer: Value, other: Value) -> Value {
    b.if_else(condition, &[other.ty()], |b| vec![b.load(other.ty(), pointer)], |_| vec![other]).result(0)
}

pub(super) fn store_if(b: &Builder, condition: Value, value: Value, pointer: Value) {
    b.if_then(condition, |b| _ = b.store(value, pointer));
}

/// A float as a narrower one, or as an integer that is rounded or else cut.
pub(super) fn converted(b: &Builder, x: Value, ty: Type, rounds: bool) -> Value {
    let Some(bits) = ty.width().filter(|_| ty.is_integer()) else { return b.cast_float(x, ty) };
    let whole = match rounds {
        true => super::numerical::linearized(b, b.apply("math.roundeven", &[x]), [(x, b.float(x.ty(), 1.0))]),
        false => x,
    };
    let fits = b.cmpf(FloatPredicate::Olt, b.apply("math.absf", &[whole]), b.float(x.ty(), 2f64.powi(bits as i32 - 1)));
    b.select(fits, b.value("arith.fptosi", &[whole], ty), b.int(ty, -1 << (bits - 1)))
}

fn conversion(b: &Builder, op: Op, intrinsic: &str) -> Option<Value> {
    let (name, input) = (intrinsic.split_once(".cvt")?.1.replace('.', ""), *op.operands().last()?);
    let ty = op.results().first()?.ty().element();
    let convert = |index| converted(b, element(b, input, index), ty, !name.starts_with('t'));
    match name.trim_end_matches("256") {
        "ps2dq" | "tps2dq" | "pd2dq" | "tpd2dq" | "pd2ps" => {
            by_elements(b, op, |index| if index < length(input) { convert(index) } else { b.zero(ty) })
        }
        "sd2ss" => by_elements(b, op, |index| if index == 0 { convert(0) } else { element(b, op.operand(0), index) }),
        _ => None,
    }
}

fn store_by_elements(b: &Builder, op: Op, [base, mask, values]: [usize; 3]) {
    for index in 0..length(op.operand(values)) {
        let value = element(b, op.operand(values), index);
        let place = b.element_at(op.operand(base), value.ty(), b.int(b.i64(), index));
        store_if(b, is_negative(b, element(b, op.operand(mask), index)), value, place);
    }
    op.erase();
}

/// `load(base, mask, others)`
fn load_by_elements(b: &Builder, op: Op) -> Option<Value> {
    let ty = op.result(0).ty().element();
    by_elements(b, op, |index| {
        let other = op.operands().get(2).map_or_else(|| b.zero(ty), |&others| element(b, others, index));
        let place = b.element_at(op.operand(0), ty, b.int(b.i64(), index));
        load_if(b, is_negative(b, element(b, op.operand(1), index)), place, other)
    })
}

fn intrinsic_by_elements(b: &Builder, op: Op, intrinsic: &str) -> Option<Value> {
    let words: Vec<_> = intrinsic.split('.').collect();
    let (operation, form) = match (*words.get(1)?, words.get(2)) {
        ("dpps" | "dppd", _) => ("dp", "p"),
        ("permps", _) => ("permvar", "p"),
        (operation @ ("blendvps" | "blendvpd"), _) => (&operation[..6], "p"),
        ("gather" | "permvar" | "vpermilvar", _) => (words[1], "p"),
        (operation, form) => (operation, *form?),
    };
    let at = |operand, index| element(b, op.operand(operand), index);
    // A scalar form leaves all but the first element as they are.
    let is_changed = |index| index == 0 || form.starts_with('p');
    let float = Some(op.results().first()?.ty().element()).filter(|ty| ty.is_float())?;
    let per_half = 128 / i64::from(float.width()?);
    let formula: &dyn Fn(i64) -> Value = match operation {
        "max" | "min" => &|i| extremum(b, operation, at(0, i), at(1, i)),
        "addsub" => &|i| if i % 2 == 0 { b.subf(at(0, i), at(1, i)) } else { b.addf(at(0, i), at(1, i)) },
        "vfmaddsub" => {
            &|i| b.apply("math.fma", &[at(0, i), at(1, i), if i % 2 == 0 { b.negf(at(2, i)) } else { at(2, i) }])
        }
        "rcp" => &|i| b.divf(b.float(at(0, i).ty(), 1.0), at(0, i)),
        "rsqrt" => &|i| b.apply("math.rsqrt", &[at(0, i)]),
        "hadd" | "hsub" => &|i| {
            let (operand, first) =
                (usize::from(i % per_half >= per_half / 2), i / per_half * per_half + i % (per_half / 2) * 2);
            b.apply(
                if operation == "hadd" { "arith.addf" } else { "arith.subf" },
                &[at(operand, first), at(operand, first + 1)],
            )
        },
        "blendv" => &|i| b.select(is_negative(b, at(2, i)), at(1, i), at(0, i)),
        "permvar" => &|i| pick(b, op.operand(0), 0..length(op.operand(0)), at(1, i)),
        "vpermilvar" => &|i| {
            let (first, selector) = (i / per_half * per_half, at(1, i));
            let selector = if per_half == 2 { b.shrui(selector, b.int(selector.ty(), 1)) } else { selector };
            pick(b, op.operand(0), first..first + per_half, selector)
        },
        "dp" => {
            let mask = op.operand(2).constant_int()?;
            &move |i| {
                let chosen = (0..per_half).filter(|k| mask >> (4 + k) & 1 == 1 && mask >> (i % per_half) & 1 == 1);
                let products = chosen.map(|k| i / per_half * per_half + k).map(|k| b.mulf(at(0, k), at(1, k)));
                products.reduce(|x, y| b.addf(x, y)).unwrap_or_else(|| b.zero(float))
            }
        }
        // `gather(others, base, indices, mask, scale)`
        "gather" => &|i| match i < length(op.operand(2)) {
            true => {
                let offset = b.muli(b.cast_signed(at(2, i), b.i64()), b.cast_signed(op.operand(4), b.i64()));
                load_if(b, is_negative(b, at(3, i)), b.element_at(op.operand(1), b.i8(), offset), at(0, i))
            }
            false => b.zero(float),
        },
        "round" | "cmp" => {
            op.set_attr(qopt_ad::attributes::INACTIVE, b.unit_attr());
            return None;
        }
        _ => return None,
    };
    by_elements(b, op, |index| if is_changed(index) { formula(index) } else { at(0, index) })
}
