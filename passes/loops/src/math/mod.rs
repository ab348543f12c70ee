//! Gives a derivative's elementary functions vector forms, and lets its products fuse with its sums.
//!
//! `exp`, `log`, `tanh`, `sin` and `cos` become inline arithmetic, so that no register is spilled around a call, and
//! a sine and cosine of one angle share their work. The other functions of vectors call the C library's vector forms
//! where it has them, and are otherwise left to run lane by lane.

mod calls;
mod kernels;
mod library;
mod power;

pub use calls::spell_out_calls;
pub use power::whole_power;

use kernels::Kernels;
use qopt_ir::{Builder, Function, HashMap, Op, Symbols, Value};

use crate::emit::Build;
use crate::target::Target;

/// Whether an op is a function that takes tens of instructions.
pub fn is_elementary(op: Op) -> bool {
    library::name_of(op).is_some() && !op.result(0).ty().is_tensor()
}

pub fn expand(function: Function, symbols: &mut Symbols) {
    let may_fuse =
        |op: &Op| matches!(op.name(), "arith.addf" | "arith.subf" | "arith.mulf") && !op.has_fast_math("contract");
    function.walk().into_iter().filter(may_fuse).for_each(|op| op.add_fast_math(&["contract"]));
    expand_functions(function, symbols);
}

pub fn expand_functions(function: Function, symbols: &mut Symbols) {
    let target = Target::of(*function);
    let mut pairs = HashMap::default();
    for op in function.walk() {
        if let Some(result) = (target.has_fma && is_elementary(op)).then(|| inline(op, &mut pairs)).flatten() {
            op.replace_with(&[result]);
        }
    }
    for op in function.walk().into_iter().filter(|&op| is_elementary(op)) {
        library::call_vector_form(op, target, symbols);
    }
}

/// `pairs` holds the sine and cosine of each angle seen so far.
fn inline(op: Op, pairs: &mut HashMap<Value, Op>) -> Option<Value> {
    let (b, x) = (Builder::before(op), op.operand(0));
    let kernels = Kernels::new(b, x.ty())?;
    // On one number, the C library's tables make `exp` and `log` as fast as a polynomial.
    match op.name() {
        "math.exp" if x.ty().is_vector() => Some(kernels.exp(x)),
        "math.log" if x.ty().is_vector() => Some(kernels.log(x)),
        "math.tanh" => Some(kernels.tanh(x)),
        "math.sin" | "math.cos" => {
            let known = pairs.get(&x).copied().filter(|pair| pair.block().ancestor_of(op).is_some());
            let pair = known.unwrap_or_else(|| {
                let from_library = |b: &Builder| vec![b.apply("math.sin", &[x]), b.apply("math.cos", &[x])];
                let inline = |b: &Builder| Kernels::new(*b, x.ty()).expect("the type has kernels").sin_cos(x).to_vec();
                *b.if_else(b.unlikely(kernels.is_huge_angle(x)), &[x.ty(); 2], from_library, inline)
            });
            pairs.insert(x, pair);
            Some(pair.result(op.is("math.cos").into()))
        }
        _ => None,
    }
}
