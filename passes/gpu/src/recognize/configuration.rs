//! The limits that a device puts on a launch, from the table of compute capabilities in CUDA's programming guide.

use crate::emit::Build;
use qopt_ir::{Builder, IntPredicate, Result, Symbols, Value};
use qopt_simt::{DYNAMIC, Launch, MOST_THREADS};

const LARGEST_GRID: [i64; 3] = [i32::MAX as i64, 65535, 65535];
const LARGEST_BLOCK: [i64; 3] = [1024, 1024, 64];
/// A program may ask for more dynamic shared memory, but not for more static.
const SHARED_BYTES: i64 = 48 << 10;

const INVALID_VALUE: i64 = 1;
const INVALID_CONFIGURATION: i64 = 9;

/// Puts the launch in a branch whose other side sets the error.
pub fn guard(launch: Launch, symbols: &mut Symbols) -> Result<()> {
    let (b, block) = (Builder::before(*launch), launch.threads().sizes());
    let (dynamic, fixed): (Vec<_>, Vec<_>) = launch.shared_memory().into_iter().partition(|op| op.has_attr(DYNAMIC));
    let fixed: i64 = fixed.iter().filter_map(|op| op.operand(0).constant_int()).sum();
    if fixed > SHARED_BYTES {
        let message =
            format!("this kernel has {fixed} bytes of static shared memory, and a block may have {SHARED_BYTES}");
        return Err(launch
            .error(message)
            .help("use `extern __shared__`, and `cudaFuncSetAttribute` to raise its limit"));
    }
    let is_within = |(size, most): (Value, i64)| b.cmpi(IntPredicate::Ult, b.subi(size, b.word(1)), b.word(most));
    let limited = launch.sizes().into_iter().zip(LARGEST_GRID).chain(block.into_iter().zip(LARGEST_BLOCK));
    let is_shaped = limited.map(is_within).fold(is_within((b.product(&block), MOST_THREADS)), |a, c| b.andi(a, c));

    let bytes = dynamic[0].operand(0);
    let is_allowed = |b: &Builder| {
        let limit = b.call_runtime(symbols, "qopt_cuda_shared_limit", &[], Some(b.i64())).result(0);
        vec![b.cmpi(IntPredicate::Ule, bytes, limit)]
    };
    let is_modest = b.cmpi(IntPredicate::Ule, bytes, b.long(SHARED_BYTES - fixed));
    let fits = b.if_else(is_modest, &[b.i1()], |b| vec![b.boolean(true)], is_allowed).result(0);
    let run = |b: &Builder| {
        b.insert(*launch);
        vec![]
    };
    let fail = |b: &Builder| {
        let code = b.select(is_shaped, b.word(INVALID_VALUE), b.word(INVALID_CONFIGURATION));
        b.call_runtime(symbols, "qopt_cuda_fail", &[code], Some(b.i32()));
        vec![]
    };
    b.if_else(b.andi(is_shaped, fits), &[], run, fail);
    Ok(())
}
