//! Loads and stores, whatever op spells them.

use qopt_ir::{Attr, GepOp, HashMap, Op, Value};

/// What the source language's aliasing rules say an access holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Float,
    Pointer,
    Integer,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub op: Op,
    pub pointer: Value,
    /// What is loaded or stored.
    pub value: Value,
    pub is_store: bool,
    /// `None` where any type may be accessed, as through `char` or in Rust.
    pub class: Option<Class>,
}

impl Access {
    pub fn size(&self) -> i64 {
        self.value.ty().size().unwrap_or(8)
    }

    /// Whether it is too narrow to hold a whole float or pointer.
    pub fn is_piece(&self) -> bool {
        self.value.ty().is_integer() && self.size() < 4
    }

    /// For the store of a piece that was loaded unchanged: where from.
    pub fn piece_source(&self) -> Option<Value> {
        let load = self.value.defined_by("llvm.load")?;
        (self.is_store && self.is_piece() && self.class.is_none()).then(|| load.operand(0))
    }

    /// Whether it looks like one step of a loop over neighbouring pieces.
    pub fn walks(&self) -> bool {
        match self.pointer.defining_op() {
            Some(op) => {
                let terms = op.cast().and_then(GepOp::offset).map_or(vec![], |(_, terms)| terms);
                terms.into_iter().any(|(index, stride)| super::Offset::of(index).times(stride).stride == self.size())
            }
            None => self.pointer.block().parent().is_some_and(|op| op.dialect() == "scf"),
        }
    }
}

/// Remembers what each list of TBAA tags says.
#[derive(Default)]
pub struct AccessReader(HashMap<Attr, Option<Class>>);

impl AccessReader {
    pub fn read(&mut self, op: Op) -> Option<Access> {
        let (pointer, value, is_store) = match op.name() {
            "llvm.load" | "memref.load" => (op.operand(0), op.result(0), false),
            "llvm.store" | "memref.store" | "ad.accumulate" => (op.operand(1), op.operand(0), true),
            "llvm.atomicrmw" if is_float_addition(op) => (op.operand(0), op.operand(1), true),
            _ => return None,
        };
        let class = op.attr("tbaa").and_then(|tags| *self.0.entry(tags).or_insert_with(|| class_of(tags)));
        Some(Access { op, pointer, value, is_store, class })
    }
}

fn is_float_addition(op: Op) -> bool {
    const FADD: i64 = 11;
    !op.is_used() && op.attr("bin_op").and_then(Attr::as_int) == Some(FADD)
}

fn class_of(tags: Attr) -> Option<Class> {
    let text = tags.to_string();
    let name = text.rsplit_once("access_type = <id = \"")?.1.split('"').next()?;
    let is_typed_pointer = name.strip_prefix('p').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    match name {
        "float" | "double" | "long double" | "_Float16" => Some(Class::Float),
        "short" | "int" | "long" | "long long" | "_Bool" | "bool" => Some(Class::Integer),
        _ if is_typed_pointer || name.ends_with(" pointer") => Some(Class::Pointer),
        _ => None,
    }
}
