//! Which values differ between the threads of a launch: a divergence analysis on structured ops.

use qopt_ir::{ForOp, HashSet, Op, Use, Value};
use qopt_reversal::structured_targets;

pub struct Variation {
    scope: Op,
    varying: HashSet<Value>,
}

impl Variation {
    /// What depends on `coordinates` within `scope`, through data or control. Memory that a thread has for itself does,
    /// and so does the result of anything with an effect other than a load.
    pub fn along(scope: Op, coordinates: &[Value]) -> Self {
        Self::of(scope, coordinates, |op, _| {
            op.region_count() == 0 && !op.is("llvm.load") && !op.is("simt.shared") && !op.is_effect_free()
        })
    }

    /// As [`Variation::along`], where `varies_anyway` picks the ops whose results vary whatever their operands are.
    pub fn of(scope: Op, coordinates: &[Value], varies_anyway: impl Fn(Op, &Self) -> bool) -> Self {
        let mut variation = Self { scope, varying: coordinates.iter().copied().collect() };
        let (ops, mut known) = (scope.body().descendants(), None);
        while known.replace(variation.varying.len()) != Some(variation.varying.len()) {
            for &op in &ops {
                if varies_anyway(op, &variation) {
                    variation.varying.extend(op.results());
                    variation.varying.extend(carried_by(op));
                }
                for (index, operand) in op.operands().into_iter().enumerate() {
                    if variation.varies(operand) {
                        variation.varying.extend(affected(Use { user: op, index }));
                    }
                }
            }
        }
        variation
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    pub fn insert(&mut self, value: Value) {
        self.varying.insert(value);
    }

    /// Whether threads may take different ways through a branch or a loop.
    pub fn splits(&self, op: Op) -> bool {
        let controls = match op.name() {
            "scf.if" => op.operands(),
            "scf.for" => op.operands()[..3].to_vec(),
            "scf.while" => vec![op.body().terminator().operand(0)],
            _ => vec![],
        };
        controls.into_iter().any(|control| self.varies(control))
    }

    /// Whether some threads may reach `op` and others not.
    pub fn is_masked(&self, op: Op) -> bool {
        op.ancestors().take_while(|&around| around != self.scope).any(|around| self.splits(around))
    }
}

fn carried_by(op: Op) -> Vec<Value> {
    op.cast::<ForOp>()
        .map_or_else(|| op.blocks().into_iter().flat_map(|block| block.arguments()).collect(), ForOp::carried)
}

/// The values that vary if this operand does.
fn affected(using: Use) -> Vec<Value> {
    if let Some(targets) = structured_targets(using) {
        return targets;
    }
    let op = if using.user.is("scf.condition") { using.user.parent().expect("it ends a loop") } else { using.user };
    let is_start_or_step = op.is("scf.for") && using.index != 1;
    let counter = is_start_or_step.then(|| op.body().argument(0));
    op.results().into_iter().chain(carried_by(op)).chain(counter).collect()
}
