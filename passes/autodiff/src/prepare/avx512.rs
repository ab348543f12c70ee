//! Rewrites AVX-512's own intrinsics element by element. Most take a mask, and a vector for the lanes that it leaves out.

use super::numerical::linearized;
use super::x86::{by_elements, converted, element, length, load_if, pick, store_if};
use qopt_ad::attributes::INACTIVE;
use qopt_ir::{Builder, IntPredicate, Op, Value};

/// The operand that leaves the rounding as the program has set it.
const CURRENT: i64 = 4;

/// Returns whether `op` has been replaced. `name` is that of its intrinsic, after `llvm.x86.avx512.`.
pub fn expand(b: &Builder, op: Op, name: &str) -> bool {
    let words: Vec<&str> = name.trim_start_matches("mask.").split('.').collect();
    let at = |operand, index| element(b, op.operand(operand), index);
    // `gather(others, base, indices, mask, scale)` and `scatter(base, mask, indices, values, scale)`
    let address = |base, index| {
        let offset = b.muli(b.cast_signed(at(2, index), b.i64()), b.cast_signed(op.operand(4), b.i64()));
        b.element_at(op.operand(base), b.i8(), offset)
    };
    let replacement = match words[..] {
        [operation, ..] if operation.starts_with("scatter") && op.operand(1).ty().is_vector() => {
            (0..length(op.operand(1))).for_each(|index| store_if(b, at(1, index), at(3, index), address(0, index)));
            op.erase();
            return true;
        }
        [operation, ..] if operation.starts_with("gather") && op.operand(3).ty().is_vector() => {
            by_elements(b, op, |index| match index < length(op.operand(3)) {
                true => load_if(b, at(3, index), address(1, index), at(0, index)),
                false => b.zero(op.result(0).ty().element()),
            })
        }
        ["vpermi2var", "ps" | "pd", ..] => {
            let count = length(op.operand(0));
            by_elements(b, op, |index| {
                let selector = at(1, index);
                let [first, second] = [0, 2].map(|table| pick(b, op.operand(table), 0..count, selector));
                let table = b.andi(selector, b.int(selector.ty(), count));
                b.select(b.cmpi(IntPredicate::Eq, table, b.zero(table.ty())), first, second)
            })
        }
        ["cmp" | "fpclass", ..] => {
            op.set_attr(INACTIVE, b.unit_attr());
            None
        }
        [operation, "ps" | "pd" | "128" | "256" | "512", ..] => under_mask(b, op, operation),
        _ => None,
    };
    replacement.inspect(|&value| op.replace_with(&[value])).is_some()
}

fn under_mask(b: &Builder, op: Op, operation: &str) -> Option<Value> {
    // The vector for idle lanes follows the inputs, and the mask follows that.
    let others = match operation {
        "rcp14" | "rsqrt14" | "getexp" | "cvtpd2ps" => 1,
        "cvtps2dq" | "cvttps2dq" | "cvtpd2dq" | "cvttpd2dq" | "cvtpd2qq" | "cvttpd2qq" => 1,
        "rndscale" | "reduce" | "getmant" | "scalef" => 2,
        _ => return None,
    };
    let has_own_rounding =
        op.operands().get(others + 2).is_some_and(|rounding| rounding.constant_int() != Some(CURRENT));
    if operation.starts_with("cvtp") && has_own_rounding {
        return None;
    }
    let (input, ty) = (op.operand(0), op.result(0).ty().element());
    let without_derivative = |first: Value| {
        let copy = b.clone_with(op, &[&[first], &op.operands()[1..]].concat());
        copy.set_attr(INACTIVE, b.unit_attr());
        copy.result(0)
    };
    let plain = without_derivative(input);
    let powers = (operation == "scalef").then(|| without_derivative(b.float(input.ty(), 1.0)));
    by_elements(b, op, |index| {
        if index >= length(input) {
            return b.zero(ty);
        }
        let (x, value) = (element(b, input, index), element(b, plain, index));
        let changed = match operation {
            "rcp14" => b.divf(b.float(ty, 1.0), x),
            "rsqrt14" => b.apply("math.rsqrt", &[x]),
            "rndscale" | "getexp" => value,
            "reduce" => linearized(b, value, [(x, b.float(ty, 1.0))]),
            "getmant" => {
                let power = b.divf(value, x);
                power.defining_op().into_iter().for_each(|division| division.set_attr(INACTIVE, b.unit_attr()));
                linearized(b, value, [(x, power)])
            }
            _ if let Some(powers) = powers => linearized(b, value, [(x, element(b, powers, index))]),
            _ => converted(b, x, ty, !operation.starts_with("cvtt")),
        };
        let mask = op.operand(others + 1);
        let is_on = b.cast_unsigned(b.shrui(mask, b.int(mask.ty(), index)), b.i1());
        b.select(is_on, changed, element(b, op.operand(others), index))
    })
}
