//! Arrays in NumPy's `.npy` and `.npz` files. NumPy has no `bf16`, so such arrays are read and written as `float32`.

use crate::array::{Array, Element, Float};
use crate::output;
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader};
use qopt_ir::{DYNAMIC, Type};
use std::borrow::Cow;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use zip::write::SimpleFileOptions;

pub fn is_file_name(text: &str) -> bool {
    has_extension(text, "npy") || has_extension(text, "npz")
}

pub fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// NumPy's name for an element type, without the byte order.
fn code(element: Element) -> String {
    let kind = match element {
        Element::Float(Float::Bf16) => return "f4".into(),
        Element::Bool => 'b',
        Element::Int { unsigned: true, .. } => 'u',
        Element::Int { .. } => 'i',
        Element::Float(_) => 'f',
        Element::Complex(_) => 'c',
    };
    format!("{kind}{}", element.size())
}

/// The contents of a `.npy` file, or of each one in a `.npz` file, in the order in which they were saved.
pub fn read(path: &str) -> Result<Vec<Vec<u8>>> {
    let members = || -> Result<_> {
        let bytes = std::fs::read(path)?;
        if has_extension(path, "npy") {
            return Ok(vec![bytes]);
        }
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        let count = archive.len();
        let member = |index| {
            let mut contents = vec![];
            archive.by_index(index)?.read_to_end(&mut contents)?;
            Ok(contents)
        };
        (0..count).map(member).collect()
    };
    members().with_context(|| format!("cannot read {path}"))
}

pub fn decode(mut bytes: &[u8], ty: Type) -> Result<Array> {
    let header = NpyHeader::from_reader(&mut bytes).context("not in NumPy's format")?;
    let (element, shape) = (Element::of(ty.element())?, header.shape().iter().map(|&n| n as usize).collect::<Vec<_>>());
    let stored = match header.dtype() {
        DType::Plain(stored) if stored.to_string()[1..] == code(element) => stored,
        other => bail!("expected NumPy's type '{}', found {}", code(element), other.descr()),
    };
    let fits = |(&wanted, &found): (&i64, &usize)| wanted == DYNAMIC || wanted == found as i64;
    ensure!(ty.shape().len() == shape.len() && ty.shape().iter().zip(&shape).all(fits), "found the shape {shape:?}");
    let size = stored.size_field() as usize;
    ensure!(
        shape.iter().try_fold(size, |total, &n| total.checked_mul(n)) == Some(bytes.len()),
        "the file's length does not match its header"
    );
    let mut offsets = vec![0];
    for (&extent, &stride) in shape.iter().zip(header.strides()) {
        offsets = offsets
            .iter()
            .flat_map(|start| (0..extent).map(move |index| start + index * stride as usize * size))
            .collect();
    }
    let mut bytes: Vec<u8> = offsets.into_iter().flat_map(|offset| &bytes[offset..offset + size]).copied().collect();
    if stored.endianness() == Endianness::Big {
        bytes.chunks_mut(if ty.element().is_complex() { size / 2 } else { size }).for_each(<[u8]>::reverse);
    }
    if element == Element::Float(Float::Bf16) {
        bytes = bytes
            .as_chunks()
            .0
            .iter()
            .flat_map(|&word| half::bf16::from_f32(f32::from_le_bytes(word)).to_le_bytes())
            .collect();
    }
    Ok(Array { element, shape, bytes })
}

fn encode(array: &Array) -> Vec<u8> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let extents: String = array.shape.iter().map(|extent| format!("{extent},")).collect();
    let header = format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({extents})}}", code(array.element));
    // The data start at a multiple of 64 bytes.
    let length = (MAGIC.len() + 2 + header.len() + 1).next_multiple_of(64) - MAGIC.len() - 2;
    let data = match array.element {
        Element::Float(Float::Bf16) => array.bytes.chunks(2).flat_map(|half| [0, 0, half[0], half[1]]).collect(),
        _ => Cow::from(&array.bytes),
    };
    [MAGIC, &(length as u16).to_le_bytes(), format!("{header:0$}\n", length - 1).as_bytes(), &data].concat()
}

/// A `.npz` file names its arrays `arr_0`, `arr_1`, … as `numpy.savez` does.
pub fn write(path: &Path, arrays: &[Array]) -> Result<()> {
    let bytes = match (["npy", "npz"].into_iter().find(|known| has_extension(path, known)), arrays) {
        (Some("npy"), [array]) => encode(array),
        (Some("npy"), _) => bail!("a .npy file holds one array, but there are {} results; use .npz", arrays.len()),
        (Some("npz"), _) => {
            let mut archive = zip::ZipWriter::new(Cursor::new(vec![]));
            let options =
                SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored).large_file(true);
            for (index, array) in arrays.iter().enumerate() {
                archive.start_file(format!("arr_{index}.npy"), options)?;
                archive.write_all(&encode(array))?;
            }
            archive.finish()?.into_inner()
        }
        _ => bail!("--results needs a name that ends in .npy or .npz"),
    };
    output::write(Some(path), &bytes)
}
