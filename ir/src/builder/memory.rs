//! Memory and aggregates, through LLVM pointers.

use crate::{Attr, Builder, IntPredicate, Type, Value};

impl Builder {
    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        self.value("llvm.load", &[pointer], ty)
    }

    pub fn store(&self, value: Value, pointer: Value) -> crate::Op {
        self.op("llvm.store").operands(&[value, pointer]).build()
    }

    /// The address of element `index` of an array of `element` at `base`. The index is sign-extended.
    pub fn element_at(&self, base: Value, element: Type, index: Value) -> Value {
        let index = if index.ty().is_index() { self.cast_signed(index, self.i64()) } else { index };
        self.op("llvm.getelementptr")
            .operands(&[base, index])
            .attr("elem_type", Attr::of_type(element))
            .attr("rawConstantIndices", self.i32_array_attr(&[i32::MIN]))
            .value(base.ty())
    }

    /// The address that lies a fixed number of bytes after `base`.
    pub fn bytes_after(&self, base: Value, bytes: i64) -> Value {
        if bytes == 0 { base } else { self.element_at(base, self.i8(), self.int(self.i64(), bytes)) }
    }

    /// Stack space for `count` elements.
    pub fn alloca(&self, element: Type, count: Value) -> Value {
        self.op("llvm.alloca").operands(&[count]).attr("elem_type", Attr::of_type(element)).value(self.ptr())
    }

    pub fn null(&self) -> Value {
        self.zero(self.ptr())
    }

    pub fn address_of(&self, symbol: &str) -> Value {
        self.op("llvm.mlir.addressof").attr("global_name", self.symbol_attr(symbol)).value(self.ptr())
    }

    /// A pointer's address as an `i64`.
    pub fn pointer_bits(&self, pointer: Value) -> Value {
        self.value("llvm.ptrtoint", &[pointer], self.i64())
    }

    pub fn compare_pointers(&self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        // `llvm.icmp` numbers its predicates as `arith.cmpi` does.
        self.op("llvm.icmp").operands(&[a, b]).attr("predicate", self.i64_attr(predicate as i64)).value(self.i1())
    }

    pub fn zero_bytes(&self, pointer: Value, bytes: Value) -> crate::Op {
        let operands = [pointer, self.int(self.i8(), 0), bytes];
        self.op("llvm.intr.memset").operands(&operands).attr("isVolatile", self.bool_attr(false)).build()
    }

    /// The ranges may overlap.
    pub fn move_bytes(&self, to: Value, from: Value, bytes: Value) -> crate::Op {
        self.op("llvm.intr.memmove").operands(&[to, from, bytes]).attr("isVolatile", self.bool_attr(false)).build()
    }

    /// A field of a struct, or an element of an array.
    pub fn extract_value(&self, aggregate: Value, index: usize) -> Value {
        let ty = aggregate.ty();
        let field = ty.as_array().map(|(element, _)| element).or_else(|| ty.struct_fields()?.get(index).copied());
        self.op("llvm.extractvalue")
            .operands(&[aggregate])
            .attr("position", self.i64_array_attr(&[index as i64]))
            .value(field.unwrap_or_else(|| panic!("{ty} has no field {index}")))
    }

    pub fn insert_value(&self, aggregate: Value, index: usize, value: Value) -> Value {
        self.op("llvm.insertvalue")
            .operands(&[aggregate, value])
            .attr("position", self.i64_array_attr(&[index as i64]))
            .value(aggregate.ty())
    }

    /// An element of one of LLVM's vectors.
    pub fn extract_element(&self, vector: Value, index: i64) -> Value {
        self.value("llvm.extractelement", &[vector, self.int(self.i32(), index)], vector.ty().element())
    }

    pub fn insert_element(&self, vector: Value, index: i64, element: Value) -> Value {
        self.apply("llvm.insertelement", &[vector, element, self.int(self.i32(), index)])
    }

    /// A struct or array from its parts.
    pub fn aggregate(&self, ty: Type, parts: &[Value]) -> Value {
        let empty = self.value("llvm.mlir.poison", &[], ty);
        parts.iter().enumerate().fold(empty, |whole, (index, &part)| self.insert_value(whole, index, part))
    }
}
