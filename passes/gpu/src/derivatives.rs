//! `prepare-gpu-derivatives`: what `autodiff` needs in order to work through launches, and inside kernels.
//!
//! A launch that is differentiated becomes loops, so its barriers and shared memory reverse as any other code does.
//! A device function that is differentiated keeps its barriers, each of which is its own transpose.

use crate::bind::called_by;
use crate::loops::{self, Level};
use crate::{atomics, host, takes};
use qopt_ad::attributes::{LINEAR, MAPPING, PARALLEL};
use qopt_ad::{RequestOp, RuleRegistry};
use qopt_ir::{Attr, Builder, Call, Function, HashMap, HashSet, Op, Registry, Result, Symbols};
use qopt_simt::{ARCHITECTURE, Launch};

/// Unit attribute on a function that is there only to be differentiated.
const DIFFERENTIATED: &str = "simt.differentiated";

const COPY: &str = "qopt_cuda_copy";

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
    let (requests, is_for_cpu) = (module.find_all::<RequestOp>(), !module.has_attr(ARCHITECTURE));
    let mut copier = Copier { symbols: Symbols::new(module), copies: HashMap::default(), is_for_cpu };
    if !is_for_cpu && !requests.is_empty() {
        let hosts = module.find_all::<Function>().into_iter().filter(|&function| copier.reaches(function, uses_gpu));
        // Copies and derivatives have their original's name, a dot and more.
        host::enlist(module, hosts.map(|function| format!("{}.", function.symbol())));
    }
    requests.into_iter().for_each(|request| copier.redirect(*request));
    if copier.copies.values().all(Option::is_none) {
        return Ok(());
    }
    for &function in copier.copies.values().flatten() {
        crate::warps::expand(*function, &mut copier.symbols);
        function.find_all::<Call>().into_iter().filter(|_| !is_for_cpu).for_each(expand_copy);
    }
    let is_chosen =
        |launch: Launch| launch.enclosing::<Function>().is_some_and(|function| function.has_attr(DIFFERENTIATED));
    loops::prepare(module, &is_chosen, is_for_cpu)?;
    let symbols = &mut Symbols::new(module);
    for launch in module.find_all::<Launch>().into_iter().filter(|&launch| is_chosen(launch)) {
        if !is_for_cpu {
            host::note_launch(&Builder::before(*launch), symbols);
        }
        // The backward sweep is then right only if it undoes the forward sweep's iterations one by one.
        let is_ordered = atomics::reveals_order(*launch);
        if is_ordered {
            launch.remark("this launch's derivative runs on one thread: it has atomics whose order matters");
        }
        let nest = loops::convert(launch)?;
        if is_ordered {
            nest.walk().into_iter().for_each(|op| op.remove_attr(MAPPING));
            if !is_for_cpu {
                host::enlist(module, called_by(*nest, symbols).into_iter().map(|callee| callee.symbol().to_owned()));
            }
            continue;
        }
        atomics::write_sums_as_accumulations(*nest);
        if is_for_cpu && takes::are_blocks_apart(nest, symbols) {
            let blocks = nest.walk().into_iter().filter(|&op| Level::of(op) == Some(Level::Blocks));
            blocks.for_each(|op| op.set_attr(PARALLEL, op.context().unit_attr()));
        }
    }
    module.run_pipeline("symbol-dce,qopt-canonicalize,cse,loop-invariant-code-motion")
}

/// Whether an op of the host's launches a kernel, or makes or touches device memory.
fn uses_gpu(op: Op) -> bool {
    let callee = op.cast::<Call>().and_then(Call::callee);
    op.is("simt.launch") || matches!(callee, Some(COPY | "qopt_cuda_fill" | "qopt_cuda_allocate"))
}

/// CUDA's copies must not overlap, so their transposes are parallel loops.
fn expand_copy(call: Call) {
    if call.callee() == Some(COPY) {
        let b = Builder::before(*call);
        b.op("llvm.intr.memcpy").operands(&call.arguments()).attr("isVolatile", b.bool_attr(false)).build();
        call.erase();
    }
}

/// Gives requests their own copies of the functions that hold GPU ops, since other callers need those as they are.
struct Copier {
    symbols: Symbols,
    /// `None` for a function that needs no copy.
    copies: HashMap<Function, Option<Function>>,
    is_for_cpu: bool,
}

impl Copier {
    /// The function that a call or a request names, if it is differentiated through its body.
    fn callee(&self, op: Op) -> Option<Function> {
        let callee = self.symbols.function(op.attr("callee").and_then(Attr::as_symbol)?)?;
        let is_described = callee.attrs().iter().any(|(name, _)| name.starts_with("ad."));
        (callee.entry().is_some() && !is_described).then_some(callee)
    }

    fn reaches(&self, function: Function, is_sought: impl Fn(Op) -> bool) -> bool {
        let (mut seen, mut pending) = (HashSet::default(), vec![function]);
        while let Some(function) = pending.pop() {
            let ops = function.walk();
            if ops.iter().any(|&op| is_sought(op)) {
                return true;
            }
            pending.extend(ops.into_iter().filter_map(|op| self.callee(op)).filter(|&callee| seen.insert(callee)));
        }
        false
    }

    fn redirect(&mut self, op: Op) {
        let Some(function) = self.callee(op).filter(|callee| !callee.has_attr(DIFFERENTIATED)) else { return };
        if !self.copies.contains_key(&function) {
            let needs_copy = self.reaches(function, |op| op.dialect() == "simt" || !self.is_for_cpu && uses_gpu(op));
            let copy = needs_copy.then(|| self.symbols.clone_function(function, function.symbol()));
            self.copies.insert(function, copy);
            if let Some(copy) = copy {
                copy.set_attr(DIFFERENTIATED, op.context().unit_attr());
                copy.walk().into_iter().for_each(|op| self.redirect(op));
            }
        }
        self.copies[&function].inspect(|copy| op.set_attr("callee", op.context().symbol_attr(copy.symbol())));
    }
}
