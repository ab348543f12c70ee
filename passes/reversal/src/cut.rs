//! Chooses between storing a value and recomputing it.
//!
//! An op is on the sink's side of the cut if the backward sweep runs it again, at the op's cost. A value is stored,
//! at its own cost, if something on that side needs it and its op is not there.

use petgraph::Direction;
use petgraph::algo::maximum_flow::dinics;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use qopt_ir::{HashMap, HashSet, Op, Value};

pub(crate) const IMPOSSIBLE: u64 = 1 << 40;

/// What the choices cost, for the values of one block.
pub(crate) trait Costs {
    /// `None` for a value that the backward sweep has anyway.
    fn of_storing(&self, value: Value) -> Option<u64>;
    /// The op's own cost, and the number and cost of something that it shares with other ops.
    fn of_recomputing(&mut self, op: Op) -> (u64, Option<(usize, u64)>);
}

/// The ops to run again so that `needed` is available at the least cost. Ties go to recomputing.
pub(crate) fn ops_to_recompute(needed: &[Value], costs: &mut impl Costs) -> HashSet<Op> {
    let mut graph = DiGraph::<(), u64>::new();
    let (source, sink) = (graph.add_node(()), graph.add_node(()));
    let (mut values, mut ops) = (HashMap::<Value, NodeIndex>::default(), HashMap::<Op, NodeIndex>::default());
    let mut shared = HashMap::<usize, NodeIndex>::default();
    let mut pending: Vec<(Value, NodeIndex)> = needed.iter().map(|&value| (value, sink)).collect();
    while let Some((value, user)) = pending.pop() {
        let Some(storing) = costs.of_storing(value) else { continue };
        let node = *values.entry(value).or_insert_with(|| {
            let producer = value.defining_op().map_or(source, |op| {
                *ops.entry(op).or_insert_with(|| {
                    let (node, (cost, share)) = (graph.add_node(()), costs.of_recomputing(op));
                    if let Some((number, cost)) = share {
                        let common = *shared.entry(number).or_insert_with(|| {
                            let common = graph.add_node(());
                            graph.add_edge(source, common, cost);
                            common
                        });
                        graph.add_edge(common, node, 2 * IMPOSSIBLE);
                    }
                    if cost > 0 {
                        graph.add_edge(source, node, cost);
                    }
                    if cost < IMPOSSIBLE {
                        pending.extend(op.captures().into_iter().map(|operand| (operand, node)));
                    }
                    node
                })
            });
            let node = graph.add_node(());
            graph.add_edge(producer, node, storing);
            node
        });
        graph.add_edge(node, user, 2 * IMPOSSIBLE);
    }

    let (_, flows) = dinics(&graph, source, sink);
    let (mut forward_side, mut frontier) = (HashSet::from_iter([source]), vec![source]);
    while let Some(node) = frontier.pop() {
        let ahead = graph.edges(node).filter(|edge| flows[edge.id().index()] < *edge.weight()).map(|e| e.target());
        let behind = graph.edges_directed(node, Direction::Incoming).filter(|edge| flows[edge.id().index()] > 0);
        frontier.extend(ahead.chain(behind.map(|edge| edge.source())).filter(|&next| forward_side.insert(next)));
    }
    ops.into_iter().filter(|(_, node)| !forward_side.contains(node)).map(|(op, _)| op).collect()
}

/// Roughly the cycles that one op takes.
pub(crate) fn work(op: Op) -> u64 {
    let Some(ty) = op.results().first().map(|result| result.ty()) else { return 0 };
    let each = match op.name() {
        "arith.constant" => 0,
        "arith.divf" | "ad.divide" | "math.sqrt" | "math.rsqrt" => 12,
        "arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui" if op.operand(1).constant().is_none() => 20,
        "math.absf" | "math.copysign" | "math.fma" | "math.floor" | "math.ceil" | "math.trunc" | "math.round"
        | "math.roundeven" => 2,
        "arith.remf" | "llvm.call" | "func.call" => 80,
        "llvm.load" | "memref.load" => 2,
        _ if op.dialect() == "math" && ty.element().is_float() => 60,
        // An op of a dialect of whole tensors, such as a product of matrices, does much work for each element.
        _ if ty.is_tensor() && op.dialect() != "arith" && op.dialect() != "ad" && reduces(op) => 200,
        _ if op.dialect() == "stablehlo" => 0,
        _ if ty.element().is_float() => 2,
        _ => 0,
    };
    each * elements(ty)
}

fn reduces(op: Op) -> bool {
    op.region_count() > 0 || ["dot", "convolution", "fft", "solve", "cholesky"].iter().any(|w| op.name().contains(w))
}

pub(crate) fn elements(ty: qopt_ir::Type) -> u64 {
    let count = if ty.is_tensor() { ty.shape().iter().map(|&extent| extent.max(1) as u64).product() } else { 1 };
    count.min(1 << 24)
}
