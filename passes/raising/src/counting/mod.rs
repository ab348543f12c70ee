//! `while-to-for`: each `scf.while` whose count is proved becomes an `scf.for`.
//!
//! ```text
//! if (n > 0) { i = 0; do { f(p); p += 3; } while (++i != n); }   =>   for i in 0..n { f(p + 3 * i) }
//! ```
//!
//! The new loop has an `i64` counter and step 1. Guards that only skip loops with no iterations are dropped. In
//! every `scf.for`, values that move by a fixed amount are rewritten in terms of the counter, inside the loop and
//! after it. Any other loop stays as it was, with a remark that says what was missing.

mod count;
mod flags;
mod guards;
mod implied;
mod inductions;
mod rewrite;
mod steps;

use qopt_ir::{Block, ForOp, IfOp, Op, Options, Result, WhileOp};

pub fn run(root: Op, _: &Options) -> Result<()> {
    root.blocks().into_iter().for_each(raise_level);
    Ok(())
}

/// Outer loops go first, since their counters bound the inner ones. They are tried again afterwards, since what
/// they carry may move by the count of an inner loop.
fn raise_level(block: Block) {
    let mut nested = vec![];
    count_loops(block, &mut nested);
    for mut op in nested {
        if let Some(branch) = op.cast::<IfOp>() {
            guards::fold(branch);
            continue;
        }
        op.cast::<ForOp>().into_iter().for_each(inductions::eliminate);
        op.blocks().into_iter().for_each(raise_level);
        if let Some(repeat) = op.cast::<WhileOp>() {
            match count::plan(repeat) {
                Ok(plan) => op = *rewrite::apply(repeat, plan),
                Err(reason) => op.remark(format!("loop is structured but not counted: {reason}")),
            }
        }
        op.cast::<ForOp>().into_iter().for_each(inductions::eliminate);
    }
}

/// Counts the loops in `block` and in its branches. Lists the ops with regions that remain, each branch after
/// what it holds.
fn count_loops(block: Block, nested: &mut Vec<Op>) {
    for op in block.ops().into_iter().filter(|op| op.region_count() > 0) {
        let op = op.cast().map_or(op, |repeat| *flags::restore_counter(repeat));
        if let Some(branch) = op.cast::<IfOp>() {
            op.blocks().into_iter().for_each(|arm| count_loops(arm, nested));
            nested.extend((!guards::fold(branch)).then_some(op));
        } else if let Some((repeat, Ok(plan))) = op.cast::<WhileOp>().map(|repeat| (repeat, count::plan(repeat))) {
            nested.push(*rewrite::apply(repeat, plan));
        } else {
            nested.push(op);
        }
    }
}
