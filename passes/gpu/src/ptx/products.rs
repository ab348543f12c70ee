//! Lets a loop that only sums multiply its adjoints plainly.
//!
//! `ad.scale` keeps a zero adjoint at zero when its coefficient is not finite, at two more instructions for each product.
//! A plain product differs only by being NaN there. So the loop runs with plain ones, and again if it gives a NaN.

use qopt_ir::{Builder, EffectKind, FloatPredicate, ForOp, HashSet, Op, Value, ValueMap};
use qopt_reversal::structured_targets;

const GUARDED: [(&str, &str); 2] = [("ad.scale", "arith.mulf"), ("ad.divide", "arith.divf")];

pub fn try_plain_first(scope: Op) {
    for op in scope.find_all::<ForOp>().into_iter().filter(|&op| suits(op)).collect::<Vec<_>>() {
        let b = &Builder::before(*op);
        let quick = b.clone_op(*op, &mut ValueMap::new());
        for product in quick.walk() {
            if let Some((_, plain)) = GUARDED.iter().find(|names| product.is(names.0)) {
                let b = Builder::before(product);
                let flags = b.parse_attr("#arith.fastmath<nsz,contract>");
                product.replace_with(&[b
                    .op(plain)
                    .operands(&product.operands())
                    .attr("fastmath", flags)
                    .value(product.result(0).ty())]);
            }
        }
        crate::emit::unroll(op, 1);
        let is_nan = |&total: &Value| b.cmpf(FloatPredicate::Une, total, total);
        let has_nan = quick.results().iter().map(is_nan).fold(b.boolean(false), |x, y| b.ori(x, y));
        crate::wrap::move_into(*op, b.if_else(has_nan, &op.result_types(), |_| vec![], |_| quick.results()));
    }
}

/// Whether a loop is an innermost one that only reads, and a NaN among its products would show in its results.
fn suits(op: ForOp) -> bool {
    let ops = op.body().descendants();
    let only_reads = |op: &Op| {
        op.is("scf.if")
            || op.region_count() == 0
                && op.effects().is_some_and(|all| all.iter().all(|effect| effect.kind == EffectKind::Read))
    };
    let products = ops.iter().filter(|op| GUARDED.iter().any(|names| op.is(names.0)));
    let mut pending: Vec<Value> = products.map(|product| product.result(0)).collect();
    if pending.is_empty() || !ops.iter().all(only_reads) || !op.result_types().iter().all(|ty| ty.is_float()) {
        return false;
    }
    let mut seen = HashSet::default();
    while let Some(value) = pending.pop() {
        for using in value.uses().into_iter().filter(|using| op.contains(using.user)) {
            let keeps_nan = matches!(
                using.user.name().trim_start_matches("arith."),
                "addf" | "subf" | "negf" | "mulf" | "select" | "extf" | "truncf" | "ad.scale" | "ad.divide"
            );
            let Some(next) = structured_targets(using).or_else(|| keeps_nan.then(|| using.user.results())) else {
                return false;
            };
            pending.extend(next.into_iter().filter(|&next| seen.insert(next)));
        }
    }
    true
}
