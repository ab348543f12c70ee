//! Dense arrays of numbers, and their form in JSON. A scalar is an array of rank 0.
//!
//! A complex number is `[re, im]` and an `i1` is a boolean. JSON has no words for what is not finite, so these are
//! written `NaN`, `Infinity` and `-Infinity` as Python does, and read with or without quotes.

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use qopt_ir::{DYNAMIC, Type};
use serde_json::Value as Json;
use std::fmt::{self, Display, Formatter};

const NOT_FINITE: [(&str, f64); 3] = [("NaN", f64::NAN), ("-Infinity", f64::NEG_INFINITY), ("Infinity", f64::INFINITY)];

pub fn from_text(text: &str) -> Result<Json> {
    let (mut json, mut rest, mut in_string) = (String::new(), text, false);
    while let Some(first) = rest.chars().next() {
        let bare = NOT_FINITE.iter().find(|(word, _)| !in_string && rest.starts_with(word));
        let length = match bare {
            Some((word, _)) => word.len(),
            None if first == '\\' => rest.ceil_char_boundary(2),
            None => first.len_utf8(),
        };
        let quote = if bare.is_some() { "\"" } else { "" };
        json.extend([quote, &rest[..length], quote]);
        (rest, in_string) = (&rest[length..], in_string != (first == '"'));
    }
    Ok(serde_json::from_str(&json)?)
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Float {
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Element {
    Bool,
    Int { bytes: usize, unsigned: bool },
    Float(Float),
    Complex(Float),
}

impl Float {
    fn of(ty: Type) -> Option<Self> {
        [("f16", Self::F16), ("bf16", Self::Bf16), ("f32", Self::F32), ("f64", Self::F64)]
            .into_iter()
            .find(|(name, _)| ty.to_string() == *name)
            .map(|(_, float)| float)
    }

    fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    fn encode(self, json: &Json, bytes: &mut Vec<u8>) -> Result<()> {
        let named = || NOT_FINITE.iter().find(|(word, _)| json == word).map(|&(_, value)| value);
        let value =
            json.as_f64().or_else(named).with_context(|| format!("expected a number, found {}", brief(json)))?;
        match self {
            Self::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
            Self::Bf16 => bytes.extend(bf16::from_f64(value).to_le_bytes()),
            Self::F32 => bytes.extend((value as f32).to_le_bytes()),
            Self::F64 => bytes.extend(value.to_le_bytes()),
        }
        Ok(())
    }

    fn write(self, f: &mut Formatter, bytes: &[u8]) -> fmt::Result {
        let bits = widen(bytes);
        let value = match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        };
        let named = NOT_FINITE.iter().find(|(_, special)| *special == value || (special.is_nan() && value.is_nan()));
        match named {
            Some((word, _)) => f.write_str(word),
            None => Json::from(value).fmt(f),
        }
    }
}

fn widen(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn brief(json: &Json) -> String {
    json.as_array()
        .map_or_else(|| json.to_string().chars().take(40).collect(), |items| format!("an array of {}", items.len()))
}

impl Element {
    pub fn of(ty: Type) -> Result<Self> {
        let element = match ty.width() {
            _ if ty.is_complex() => ty.complex_part().and_then(Float::of).map(Self::Complex),
            _ if ty.is_float() => Float::of(ty).map(Self::Float),
            Some(1) => Some(Self::Bool),
            Some(width @ (8 | 16 | 32 | 64)) => {
                Some(Self::Int { bytes: width as usize / 8, unsigned: ty.is_unsigned() })
            }
            _ => None,
        };
        element.with_context(|| format!("values of type `{ty}` have no form in JSON"))
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Int { bytes, .. } => bytes,
            Self::Float(float) => float.size(),
            Self::Complex(float) => 2 * float.size(),
        }
    }

    fn encode(self, json: &Json, bytes: &mut Vec<u8>) -> Result<()> {
        match (self, json) {
            (Self::Bool, Json::Bool(value)) => bytes.push((*value).into()),
            (Self::Bool, _) if json == 0 || json == 1 => bytes.push((json == 1).into()),
            (Self::Bool, _) => bail!("expected true or false, found {}", brief(json)),
            (Self::Int { bytes: size, unsigned }, _) => {
                let whole = || json.as_f64().filter(|value| value.fract() == 0.0).map(|value| value as i128);
                let value = json.as_number().and_then(|number| number.as_i128()).or_else(whole);
                let value = value.with_context(|| format!("expected an integer, found {}", brief(json)))?;
                let span = 1i128 << (8 * size);
                ensure!(
                    (if unsigned { 0 } else { -span / 2 }..span).contains(&value),
                    "{json} does not fit in {} bits",
                    8 * size
                );
                bytes.extend(&value.to_le_bytes()[..size]);
            }
            (Self::Complex(float), Json::Array(parts)) if parts.len() == 2 => {
                parts.iter().try_for_each(|part| float.encode(part, bytes))?
            }
            (Self::Complex(_), _) => bail!("expected a complex number as [re, im], found {}", brief(json)),
            (Self::Float(float), _) => float.encode(json, bytes)?,
        }
        Ok(())
    }

    fn write(self, f: &mut Formatter, bytes: &[u8]) -> fmt::Result {
        let spare = 64 - 8 * bytes.len().min(8);
        match self {
            Self::Bool => (bytes[0] & 1 != 0).fmt(f),
            Self::Int { unsigned: true, .. } => widen(bytes).fmt(f),
            Self::Int { .. } => ((widen(bytes) << spare) as i64 >> spare).fmt(f),
            Self::Float(float) => float.write(f, bytes),
            Self::Complex(float) => write_part(f, Self::Float(float), &[2], bytes),
        }
    }
}

/// Row-major, without gaps.
#[derive(Clone, Debug)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Array {
    /// Reads a value of a scalar, tensor or memref type. The JSON decides the dynamic extents.
    pub fn from_json(json: &Json, ty: Type) -> Result<Self> {
        let mut level = Some(json);
        let mut shape = Vec::new();
        for extent in ty.shape() {
            let items = level.and_then(Json::as_array);
            shape.push(if extent == DYNAMIC { items.map_or(0, Vec::len) } else { extent as usize });
            level = items.and_then(|items| items.first());
        }
        let mut array = Self { element: Element::of(ty.element())?, shape, bytes: Vec::new() };
        array.fill(json, 0)?;
        Ok(array)
    }

    fn fill(&mut self, json: &Json, dimension: usize) -> Result<()> {
        match (self.shape.get(dimension), json.as_array()) {
            (None, _) => self.element.encode(json, &mut self.bytes),
            (Some(&extent), Some(items)) if items.len() == extent => {
                items.iter().try_for_each(|item| self.fill(item, dimension + 1))
            }
            (Some(extent), _) => bail!("expected an array of {extent} in dimension {dimension}, found {}", brief(json)),
        }
    }
}

/// As JSON.
impl Display for Array {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_part(f, self.element, &self.shape, &self.bytes)
    }
}

fn write_part(f: &mut Formatter, element: Element, shape: &[usize], bytes: &[u8]) -> fmt::Result {
    let Some((&extent, inner)) = shape.split_first() else { return element.write(f, bytes) };
    let step = bytes.len() / extent.max(1);
    f.write_str("[")?;
    for index in 0..extent {
        f.write_str(if index == 0 { "" } else { "," })?;
        write_part(f, element, inner, &bytes[index * step..][..step])?;
    }
    f.write_str("]")
}
