//! `prepare-gpu-derivatives`: what `autodiff` needs in order to work through launches, and inside kernels.
//!
//! A launch that is differentiated becomes loops, so its barriers and shared memory reverse as any other code does.
//! A device function that is differentiated keeps its barriers, each of which is its own transpose.

use crate::atomics;
use crate::loops::{self, Level};
use crate::variation::Variation;
use qopt_ad::attributes::{LINEAR, MAPPING, PARALLEL};
use qopt_ad::{RequestOp, RuleRegistry};
use qopt_ir::{Attr, Builder, Function, HashMap, HashSet, Op, Registry, Result, Symbols};
use qopt_simt::{ARCHITECTURE, Launch};

/// Unit attribute on a function that is there only to be differentiated.
const DIFFERENTIATED: &str = "simt.differentiated";

pub fn register_rules(registry: &mut Registry) {
    for name in ["simt.barrier", "simt.warp_barrier"] {
        registry.add_stateful_op(name);
        registry.add_forward_rule(name, |b, op, _| {
            b.clone_with(op, &op.operands()).set_attr(LINEAR, b.unit_attr());
            Ok(vec![])
        });
        registry.add_transpose_rule(name, |b, op, _, _| {
            b.op(op.name()).operands(&op.operands()).build();
            Ok(vec![])
        });
    }
}

pub fn prepare(module: Op) -> Result<()> {
    let mut copier = Copier { symbols: Symbols::new(module), copies: HashMap::default() };
    module.find_all::<RequestOp>().into_iter().for_each(|request| copier.redirect(*request));
    if copier.copies.values().all(Option::is_none) {
        return Ok(());
    }
    for &function in copier.copies.values().flatten() {
        crate::warps::expand(*function, &mut copier.symbols);
    }
    let is_chosen =
        |launch: Launch| launch.enclosing::<Function>().is_some_and(|function| function.has_attr(DIFFERENTIATED));
    let is_for_cpu = !module.has_attr(ARCHITECTURE);
    for function in module
        .find_all::<Launch>()
        .into_iter()
        .filter(|&launch| is_chosen(launch) && !is_for_cpu)
        .filter_map(|launch| launch.enclosing::<Function>())
    {
        // Host code in the derivative may touch what earlier launches are still writing.
        crate::ptx::share_memory(&mut copier.symbols);
        let b = Builder::at_start(function.body());
        b.call_runtime(&mut copier.symbols, "qopt_cuda_synchronize", &[], Some(b.i32()));
    }
    loops::prepare(module, &is_chosen, is_for_cpu)?;
    for launch in module.find_all::<Launch>().into_iter().filter(|&launch| is_chosen(launch)) {
        let ordered = levels_in_order(launch);
        let nest = loops::convert(launch)?;
        if !ordered.contains(&Level::Blocks) {
            atomics::write_sums_as_accumulations(*nest);
        }
        for op in nest.walk() {
            match Level::of(op) {
                Some(level) if ordered.contains(&level) => op.remove_attr(MAPPING),
                Some(Level::Blocks) if is_for_cpu => op.set_attr(PARALLEL, op.context().unit_attr()),
                _ => {}
            }
        }
    }
    module.run_pipeline("symbol-dce,qopt-canonicalize,cse,loop-invariant-code-motion")
}

/// The loops whose backward sweep is right only if it undoes the forward sweep's iterations one by one.
fn levels_in_order(launch: Launch) -> Vec<Level> {
    if atomics::reveals_order(*launch) {
        launch.remark("this launch's derivative runs on one thread: it has atomics whose order matters");
        return vec![Level::Blocks, Level::Threads];
    }
    // Threads may all store one value in one place, but only one of them may take its adjoint.
    let stores_alike = |level: Level, (coordinate, size): (qopt_ir::Value, qopt_ir::Value)| {
        let variation = Variation::along(*launch, &[coordinate]);
        let is_alike = |op: Op| {
            let is_store = op.is("llvm.store") && op.operand(0).ty().element().is_float();
            let is_own = || {
                level == Level::Blocks && qopt_reversal::base_pointer(op.operand(1)).defined_by("simt.shared").is_some()
            };
            is_store && !variation.varies(op.operand(1)) && !variation.is_masked(op) && !is_own()
        };
        size.constant_int() != Some(1) && launch.walk().into_iter().any(is_alike)
    };
    let threads = launch.threads();
    let axes = [
        (Level::Blocks, launch.coordinates(), launch.sizes()),
        (Level::Threads, threads.coordinates(), threads.sizes()),
    ];
    let ordered =
        axes.into_iter().filter(|&(level, at, sizes)| at.into_iter().zip(sizes).any(|axis| stores_alike(level, axis)));
    ordered.map(|(level, ..)| level).collect()
}

/// Gives requests their own copies of the functions that hold GPU ops, since other callers need those as they are.
struct Copier {
    symbols: Symbols,
    /// `None` for a function that needs no copy.
    copies: HashMap<Function, Option<Function>>,
}

impl Copier {
    /// The function that a call or a request names, if it is differentiated through its body.
    fn callee(&self, op: Op) -> Option<Function> {
        let callee = self.symbols.function(op.attr("callee").and_then(Attr::as_symbol)?)?;
        let is_described = callee.attrs().iter().any(|(name, _)| name.starts_with("ad."));
        (callee.entry().is_some() && !is_described).then_some(callee)
    }

    fn reaches_gpu_ops(&self, function: Function) -> bool {
        let (mut seen, mut pending) = (HashSet::default(), vec![function]);
        while let Some(function) = pending.pop() {
            let ops = function.walk();
            if ops.iter().any(|op| op.dialect() == "simt") {
                return true;
            }
            pending.extend(ops.into_iter().filter_map(|op| self.callee(op)).filter(|&callee| seen.insert(callee)));
        }
        false
    }

    fn redirect(&mut self, op: Op) {
        let Some(function) = self.callee(op).filter(|callee| !callee.has_attr(DIFFERENTIATED)) else { return };
        if !self.copies.contains_key(&function) {
            let copy = self.reaches_gpu_ops(function).then(|| self.symbols.clone_function(function, function.symbol()));
            self.copies.insert(function, copy);
            if let Some(copy) = copy {
                copy.set_attr(DIFFERENTIATED, op.context().unit_attr());
                copy.walk().into_iter().for_each(|op| self.redirect(op));
            }
        }
        self.copies[&function].inspect(|copy| op.set_attr("callee", op.context().symbol_attr(copy.symbol())));
    }
}
