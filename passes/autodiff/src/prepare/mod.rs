//! Working copies of the functions to differentiate, rewritten so that the later steps meet few kinds of op.

mod aggregates;
mod avx512;
mod blas;
mod complex;
mod heap;
mod numerical;
mod rounding;
mod stack;
mod words;
mod x86;

pub use aggregates::{assemble, leaf_types, leaves};

use crate::library::{Model, listed_model};
use crate::requests::demangled;
use qopt_ad::attributes::{ALIAS, INACTIVE, LIKE, PARAMETER_NAMES};
use qopt_ir::{Builder, Call, Diagnostic, Function, HashMap, HashSet, Op, Result, Symbols, ValueMap, erase_dead_ops};
use qopt_reversal::{CallGraph, base_pointer, copy_function};

/// A callee from LLVM that is larger than this was left out of line for a reason.
const SMALL_CALLEE: usize = 400;
const LARGEST_CALLER: usize = 100_000;

/// Private copies of a function and of all that it calls. They have no struct or array values, except around calls
/// of other functions.
pub struct Program {
    pub root: Function,
    /// The root first.
    pub functions: Vec<Function>,
    /// The attribute that names a registered derivative in this mode.
    pub rule: &'static str,
    /// The user's name for each copy.
    names: HashMap<Function, &'static str>,
    /// The user's name for each of the root's parameters, where it is known.
    pub parameter_names: Vec<&'static str>,
}

impl Program {
    pub fn new(function: Function, rule: &'static str, symbols: &mut Symbols) -> Result<Self> {
        let mut copier =
            Copier { symbols, rule, calls: CallGraph::default(), copies: HashMap::default(), order: vec![] };
        let root = copier.copy_root(function)?;
        let mut functions = CallGraph::default().reachable(root, copier.symbols);
        let copies: HashSet<Function> = copier.order.iter().copied().collect();
        functions.retain(|function| copies.contains(function));
        functions.insert(0, root);
        Op::erase_all(&copier.order.iter().filter(|f| !functions.contains(f)).map(|f| **f).collect::<Vec<_>>());

        let mut names: HashMap<_, _> =
            copier.copies.iter().map(|(original, &copy)| (copy, original.symbol())).collect();
        names.insert(root, function.symbol());
        let program = Self { root, functions, rule, names, parameter_names: parameter_names(function) };
        for &function in &program.functions {
            aggregates::flatten(function, |call| program.callee(call, symbols).is_some());
            words::simplify(function);
            stack::scope_arrays(function);
            rounding::mark_rounded_values(function);
            erase_dead_ops(*function);
        }
        Ok(program)
    }

    /// The working copy that an op calls, if it calls one.
    pub fn callee(&self, op: Op, symbols: &Symbols) -> Option<Function> {
        symbols.callee(op.cast()?).filter(|callee| self.names.contains_key(callee))
    }

    pub fn name_of(&self, function: Function) -> &'static str {
        self.names[&function]
    }

    /// Adds the calls that lead from the root to the function that holds `op`.
    pub fn with_call_chain(&self, mut error: Diagnostic, op: Op, symbols: &Symbols) -> Diagnostic {
        let mut current = op.enclosing::<Function>();
        // Each function comes after one of its callers.
        for &caller in self.functions.iter().rev() {
            let calls_it =
                |op: &Op| current != Some(caller) && self.callee(*op, symbols).is_some_and(|f| Some(f) == current);
            if let Some(call) = caller.walk().into_iter().find(calls_it) {
                error = error.note(call.location(), format!("called from `{}`", demangled(self.name_of(caller))));
                current = Some(caller);
            }
        }
        error
    }

    pub fn erase(self) {
        Op::erase_all(&self.functions.iter().map(|function| **function).collect::<Vec<_>>());
    }
}

struct Copier<'a> {
    symbols: &'a mut Symbols,
    rule: &'static str,
    calls: CallGraph,
    copies: HashMap<Function, Function>,
    order: Vec<Function>,
}

impl Copier<'_> {
    /// The root gets a copy of its own even if it is recursive, since only its arguments are the user's.
    fn copy_root(&mut self, function: Function) -> Result<Function> {
        let name = format!("{}.primal", function.symbol());
        if function.entry().is_some() && !self.is_described(function) {
            let root = copy_function(self.symbols, function, &name)?;
            return self.simplify(root).map(|()| root);
        }
        // A function with a rule or a model, such as `sin`, is differentiated through a call of it.
        let (inputs, results) = function.signature();
        let root = self.symbols.add_function(&name, &inputs, &results, function.location());
        let b = Builder::at_end(root.body());
        b.func_return(&b.call(function, &root.body().arguments()).results());
        self.simplify(root).map(|()| root)
    }

    fn looks_inside(&self, function: Function) -> bool {
        function.region(0).blocks().len() == 1 && !function.is_variadic() && !self.is_described(function)
    }

    /// Whether something other than its body says how a function is differentiated.
    fn is_described(&self, function: Function) -> bool {
        matches!(listed_model(function.symbol()), Some(Model::Allocates { .. } | Model::Frees))
            || [self.rule, INACTIVE, LIKE].iter().any(|name| function.has_attr(name))
    }

    fn copy(&mut self, function: Function) -> Result<Function> {
        if let Some(&copy) = self.copies.get(&function) {
            return Ok(copy);
        }
        let copy = copy_function(self.symbols, function, &format!("{}.primal", function.symbol()))?;
        self.copies.insert(function, copy);
        self.order.push(copy);
        self.simplify(copy).map(|()| copy)
    }

    fn simplify(&mut self, function: Function) -> Result<()> {
        let ops = function.body().descendants();
        let mut size = ops.len();
        for op in ops {
            if op.is_erased() {
                continue;
            }
            // These promises hold for one run of the op, and the backward sweep makes a second.
            for name in [ALIAS, "alias_scopes", "noalias_scopes", "access_groups"] {
                op.remove_attr(name);
            }
            let call = op.cast::<Call>().filter(|call| !call.has_attr(INACTIVE));
            match call.and_then(|call| Some((call, self.symbols.callee(call).filter(|&f| self.looks_inside(f))?))) {
                Some((call, callee)) => size += self.enter(call, callee, size)?,
                None if is_hint(op) => op.erase(),
                None if is_atomic_on_stack(op) => qopt_ad::lower_atomic(op),
                None if call.and_then(|call| self.symbols.callee(call)).is_some_and(|f| f.has_attr(self.rule)) => {}
                None => {
                    let _ = x86::expand(op)
                        || heap::expand(op, self.symbols)
                        || numerical::expand(op, self.symbols)
                        || complex::expand(op, self.symbols)
                        || blas::expand(op);
                }
            }
        }
        Ok(())
    }

    /// Inlines a call, or points it at the callee's copy. Returns the number of ops that this adds.
    fn enter(&mut self, call: Call, callee: Function, caller_size: usize) -> Result<usize> {
        let is_recursive = self.calls.is_recursive(callee, self.symbols);
        let copy = self.copy(callee)?;
        let (b, ops) = (Builder::before(*call), copy.walk());
        let grows_stack = ops.iter().any(|op| op.is("llvm.alloca") && op.operand(0).constant().is_none());
        let is_worthwhile = ops.len() <= SMALL_CALLEE || callee.is("func.func");
        if is_recursive || grows_stack || !is_worthwhile || caller_size + ops.len() > LARGEST_CALLER {
            call.replace_with(&b.call(copy, &call.arguments()).results());
            return Ok(0);
        }
        let mut map = ValueMap::new();
        map.insert_all(&copy.body().arguments(), &call.arguments());
        for op in copy.body().body_ops().into_iter().flat_map(|op| b.clone_op(op, &mut map).walk()) {
            op.set_location(op.location().called_from(call.location()));
        }
        call.replace_with(&map.apply_all(&copy.body().terminator().operands()));
        Ok(ops.len())
    }
}

fn parameter_names(function: Function) -> Vec<&'static str> {
    let names = function.llvm_attribute(PARAMETER_NAMES).unwrap_or_default().split(',');
    // A front end appends a suffix to the parts of a struct.
    names.map(|name| name.split('.').next().unwrap_or(name)).collect()
}

/// A derivative starts no thread, so none can share its stack.
fn is_atomic_on_stack(op: Op) -> bool {
    (op.is("llvm.atomicrmw") || op.is("llvm.cmpxchg"))
        && base_pointer(op.operand(0)).defined_by("llvm.alloca").is_some()
}

fn is_hint(op: Op) -> bool {
    let hints = ["lifetime.", "dbg.", "assume", "experimental.noalias.scope.decl", "prefetch", "invariant.end"];
    op.name().strip_prefix("llvm.intr.").is_some_and(|name| hints.iter().any(|hint| name.starts_with(hint)))
}
