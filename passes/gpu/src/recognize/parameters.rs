//! Structs that a kernel takes by value. They arrive as addresses in the host's memory.

use super::size_of;
use crate::emit::{Build, aligned};
use qopt_ir::{Builder, Function, Value};
use qopt_simt::Launch;

pub struct ByValue {
    given: Vec<Value>,
    structs: Vec<Struct>,
}

struct Struct {
    index: usize,
    bytes: i64,
    is_written: bool,
}

impl ByValue {
    pub fn of(kernel: Function, given: &[Value]) -> Self {
        let describe = |index| {
            let bytes = size_of(kernel.argument_attr(index, "llvm.byval"))?;
            Some(Struct { index, bytes, is_written: kernel.argument_attr(index, "llvm.readonly").is_none() })
        };
        Self { given: given.to_vec(), structs: (0..given.len()).filter_map(describe).collect() }
    }

    /// The kernel's arguments, with a copy for the thread of each struct that it may change.
    pub fn arguments(&self, thread: &Builder) -> Vec<Value> {
        let mut arguments = self.given.clone();
        for parameter in self.structs.iter().filter(|parameter| parameter.is_written) {
            arguments[parameter.index] =
                aligned(thread.alloca(thread.i8().array(parameter.bytes as u32), thread.long(1)));
            thread.move_bytes(arguments[parameter.index], self.given[parameter.index], thread.long(parameter.bytes));
        }
        arguments
    }

    /// Loads the fields before the launch. What threads still read themselves goes into a variable, whose size is known.
    pub fn read_before(&self, launch: Launch) {
        for parameter in &self.structs {
            let given = self.given[parameter.index];
            let is_field = |pointer: Value| !pointer.is_defined_inside(*launch) && leads_from(given, pointer);
            let is_fixed = |mut pointer: Value| {
                while let Some(offset) = pointer.defined_by("llvm.getelementptr") {
                    if offset.operand_count() > 1 {
                        return false;
                    }
                    pointer = offset.operand(0);
                }
                true
            };
            let loads = launch.walk().into_iter().filter(|op| op.is("llvm.load"));
            for load in loads.filter(|load| is_field(load.operand(0)) && is_fixed(load.operand(0))) {
                load.move_before(*launch);
            }
            if launch.captures().into_iter().any(is_field) {
                let b = Builder::before(*launch);
                let copy = aligned(b.variable(b.i8().array(parameter.bytes as u32)));
                b.move_bytes(copy, given, b.long(parameter.bytes));
                crate::staging::rebase_within(*launch, given, copy);
            }
        }
    }
}

fn leads_from(base: Value, pointer: Value) -> bool {
    pointer == base
        || pointer.defined_by("llvm.getelementptr").is_some_and(|offset| leads_from(base, offset.operand(0)))
}
