//! Turns the test with which a segment starts into the bounds of its loop.
//!
//! ```text
//! for t in 0..256 { if base + t < n && y < h { B } }   =>   for t in 0..min(256, n - base) { if y < h { B } }
//! ```

use qopt_analysis::{Analysis, Formula, Poly};
use qopt_ir::{Builder, ForOp, IfOp, Op};

pub fn narrow(threads: ForOp) {
    let mut block = threads.body();
    while let Some(guard) = only_branch(block).filter(|_| threads.result_count() == 0) {
        absorb(threads, guard);
        block = guard.then_block();
    }
}

/// The one op with effects in a block, if it is a branch with one side.
fn only_branch(block: qopt_ir::Block) -> Option<IfOp> {
    let effects: Vec<Op> =
        block.body_ops().into_iter().filter(|op| !op.is_effect_free() && !op.is("llvm.alloca")).collect();
    let [only] = effects[..] else { return None };
    only.cast::<IfOp>().filter(|branch| {
        branch.else_block().is_none_or(|side| side.body_ops().is_empty()) && branch.result_count() == 0
    })
}

fn absorb(threads: ForOp, guard: IfOp) {
    let mut analysis = Analysis::new();
    let counter = analysis.atom_of(threads.counter());
    let (mut lower, mut upper) = (analysis.signed(threads.lower()), analysis.signed(threads.upper()));
    let (original, mut rest, mut is_absorbed) = ([lower.clone(), upper.clone()], vec![], true);
    let condition = analysis.condition(guard.condition());
    for part in analysis.prune(&condition).conjuncts() {
        let sides: Vec<Poly> = match &part {
            Formula::NonNegative(poly) => vec![poly.clone()],
            Formula::Zero(poly) => vec![poly.clone(), -poly],
            _ => vec![],
        };
        let line = |side: &Poly| {
            let (slope, offset) = side.linear_in(counter)?;
            let slope = slope.as_constant().filter(|slope| slope.abs() == 1)?;
            let is_small = analysis.interval(&offset).size() < 1 << 62;
            (is_small && analysis.is_invariant(&offset, *threads)).then_some((slope, offset))
        };
        match sides.iter().map(line).collect::<Option<Vec<_>>>().filter(|lines| !lines.is_empty()) {
            Some(lines) => {
                for (slope, offset) in lines {
                    if slope > 0 {
                        lower = analysis.max(&lower, &-offset)
                    } else {
                        upper = analysis.min(&upper, &(offset + 1))
                    }
                }
            }
            None => {
                is_absorbed &= part.polys().into_iter().all(|poly| analysis.is_invariant(poly, *threads));
                rest.push(part);
            }
        }
    }
    if [&lower, &upper] == original.each_ref() {
        return;
    }
    let (b, ty) = (Builder::before(*threads), threads.counter().ty());
    // Both stay within the old bounds, and so within the counter's type.
    let bounds = [analysis.min(&lower, &original[1]), analysis.max(&upper, &original[0])];
    let [lower, upper] = bounds.map(|bound| b.cast_signed(analysis.emit(&b, &bound), ty));
    if is_absorbed {
        guard.set_operand(0, analysis.emit_formula(&b, &Formula::All(rest)));
    }
    threads.set_operands(&[lower, upper, threads.step()]);
}
