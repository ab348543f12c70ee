//! Rewrites the library's compound memory functions as allocations, copies and frees.

use crate::library::plain_name;
use qopt_ir::{Builder, Call, GepOp, IntPredicate, Op, Symbols, Type, Value};

const ENOMEM: i64 = 12;

/// Returns whether `op` was such a call, and has been replaced.
pub fn expand(op: Op, symbols: &mut Symbols) -> bool {
    let Some((call, symbol)) = op.cast::<Call>().and_then(|call| Some((call, call.callee()?))) else { return false };
    let b = &Builder::before(op);
    let mut declare = |name: &str, arguments: &[Value], result| symbols.declare(name, &Type::of_all(arguments), result);
    let is_set = |pointer| b.compare_pointers(IntPredicate::Ne, pointer, b.null());
    let results = match (plain_name(symbol), &call.arguments()[..]) {
        ("realloc" | "reallocarray", &[old, size, ref count @ ..]) => {
            let size = count.iter().fold(size, |size, &count| b.muli(size, count));
            let (malloc, free) = (declare("malloc", &[size], Some(b.ptr())), declare("free", &[old], None));
            let measure = declare("malloc_usable_size", &[old], Some(size.ty()));
            let new = b.call(malloc, &[size]).result(0);
            b.if_then(b.andi(is_set(old), is_set(new)), |b| {
                copy_block(b, [new, old], b.minui(size, b.call(measure, &[old]).result(0)));
                b.call(free, &[old]);
            });
            vec![new]
        }
        (name @ ("__rust_realloc" | "__rdl_realloc"), &[old, old_size, alignment, size]) => {
            // A mangled name has its length before it.
            let sibling = |verb: &str| {
                let other = name.replace("realloc", verb);
                symbol
                    .replace(&format!("{}_{name}", name.len()), &format!("{}_{other}", other.len()))
                    .replace(name, &other)
            };
            let sibling = |verb| sibling(verb).replace(".nothrow", "");
            let allocate = declare(&sibling("alloc"), &[size, alignment], Some(b.ptr()));
            let free = declare(&sibling("dealloc"), &[old, old_size, alignment], None);
            let new = b.call(allocate, &[size, alignment]).result(0);
            b.if_then(is_set(new), |b| {
                b.move_bytes(new, old, b.minui(size, old_size));
                b.call(free, &[old, old_size, alignment]);
            });
            vec![new]
        }
        ("posix_memalign", &[result, alignment, size]) => {
            let new = b.call(declare("memalign", &[alignment, size], Some(b.ptr())), &[alignment, size]).result(0);
            b.store(new, result);
            vec![b.select(is_set(new), b.int(b.i32(), 0), b.int(b.i32(), ENOMEM))]
        }
        ("memcpy" | "memmove" | "__memcpy_chk" | "__memmove_chk" | "qopt_cuda_copy", &[to, from, size, ..]) => {
            b.move_bytes(to, from, size);
            vec![to]
        }
        ("mempcpy", &[to, from, size]) => {
            b.move_bytes(to, from, size);
            vec![b.element_at(to, b.i8(), size)]
        }
        ("bzero" | "explicit_bzero", &[to, size]) => {
            b.zero_bytes(to, size);
            vec![]
        }
        ("memset" | "__memset_chk" | "qopt_cuda_fill", &[to, byte, size, ..]) => {
            b.zero_bytes(to, size).set_operand(1, Builder::after_definition(byte).cast_signed(byte, b.i8()));
            vec![to]
        }
        _ => return false,
    };
    op.replace_with(&results[..op.result_count()]);
    true
}

/// An allocator that aligns by hand keeps a block's address in the word before the buffer. The caller's shadow may have
/// another gap between the two, so the buffer is copied from its own address.
fn copy_block(b: &Builder, [new, old]: [Value; 2], bytes: Value) {
    let header = old.defined_by("llvm.load").and_then(|load| load.operand(0).defining_op()?.cast::<GepOp>());
    let Some(buffer) = header.filter(|header| header.offset() == Some((-8, vec![]))).map(GepOp::base) else {
        b.move_bytes(new, old, bytes);
        return;
    };
    let distance = b.subi(b.pointer_bits(buffer), b.pointer_bits(old));
    let gap = b.minui(distance, bytes);
    b.move_bytes(new, old, gap);
    b.move_bytes(b.element_at(new, b.i8(), gap), buffer, b.subi(bytes, gap));
}
