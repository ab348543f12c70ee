//! `quantum-guard-calls`: stops the program if a call whose code we cannot see applies gates under a modifier.
//!
//! Such gates would be neither inverted nor controlled. The call may be indirect, or go to a kernel that was compiled
//! apart. Guards go into copies, so the same functions run as before where nothing modifies them.
//!
//! An indirect call of C++ arrives as a choice among candidates. One that is not unitary may never be chosen, so under a
//! modifier its call stops the program, where a direct call would be refused.

use qopt_circuit::{ExecutionBuilder, ModifierOp, irreversible_step};
use qopt_ir::{Builder, Call, Function, HashMap, HashSet, IntPredicate, Op, Options, Result, Symbols};
use qopt_markers::names::CANDIDATE;

use crate::reach::{functions_reaching, functions_reaching_through};

/// Unit attribute on a call that has its guard.
const GUARDED: &str = "circuit.guarded";

struct Guards {
    symbols: Symbols,
    /// The functions that reach a call which needs a guard or a stop.
    affected: HashSet<&'static str>,
    /// The functions that are not unitary, whichever candidates they choose.
    irreversible: HashSet<&'static str>,
    copies: HashMap<Function, Function>,
}

pub fn run(module: Op, _: &Options) -> Result<()> {
    let symbols = Symbols::new(module);
    let irreversible = functions_reaching_through(
        module,
        |op| irreversible_step(op).is_some(),
        |call| candidate(&symbols, call).is_none(),
    );
    let mut guards = Guards { symbols, affected: HashSet::default(), irreversible, copies: HashMap::default() };
    guards.affected = functions_reaching(module, |op| is_opaque(&guards.symbols, op) || guards.must_stop(op));
    let outermost = module.find_all::<ModifierOp>().into_iter().filter(|op| op.enclosing::<ModifierOp>().is_none());
    outermost.for_each(|modifier| guards.visit(*modifier));
    Ok(())
}

fn is_opaque(symbols: &Symbols, op: Op) -> bool {
    let is_hidden = |call| symbols.callee(call).is_none_or(|callee| callee.entry().is_none() && may_be_kernel(callee));
    (op.is("func.call_indirect") || op.cast().is_some_and(is_hidden)) && !op.has_attr(GUARDED) && !op.is_effect_free()
}

/// The function that `op` calls, if that is one of an indirect call's candidates.
fn candidate(symbols: &Symbols, op: Op) -> Option<Function> {
    symbols.callee(op.cast()?).filter(|callee| callee.llvm_attribute(CANDIDATE).is_some())
}

/// The commonest library functions stay bare, which keeps the code that holds them simple.
fn may_be_kernel(function: Function) -> bool {
    let name = function.symbol();
    let is_library =
        ["_Znw", "_Zna", "_Zdl", "_Zda", "_ZSt", "__", "qopt."].iter().any(|start| name.starts_with(start));
    !is_library && !matches!(name, "malloc" | "free" | "printf" | "fprintf" | "puts" | "exit" | "abort")
}

impl Guards {
    fn must_stop(&self, op: Op) -> bool {
        candidate(&self.symbols, op).is_some_and(|callee| self.irreversible.contains(callee.symbol()))
    }

    fn visit(&mut self, root: Op) {
        for call in root.walk() {
            let callee = call.cast::<Call>().and_then(|call| self.symbols.callee(call));
            if is_opaque(&self.symbols, call) {
                guard(call);
            } else if self.must_stop(call) {
                let b = Builder::before(call);
                b.fail("this call runs a kernel that measures or resets, so it cannot be inverted or controlled");
                call.replace_with(&call.result_types().into_iter().map(|ty| b.poison(ty)).collect::<Vec<_>>());
            } else if let Some(callee) = callee.filter(|f| self.affected.contains(f.symbol())) {
                call.set_attr("callee", call.context().symbol_attr(self.guarded(callee).symbol()));
            }
        }
    }

    fn guarded(&mut self, function: Function) -> Function {
        self.copies.get(&function).copied().unwrap_or_else(|| {
            let copy = self.symbols.clone_function(function, &format!("{}.guarded", function.symbol()));
            self.copies.insert(function, copy);
            self.visit(*copy);
            copy
        })
    }
}

fn guard(call: Op) {
    call.set_attr(GUARDED, call.context().unit_attr());
    let before = Builder::before(call).step_count();
    let b = Builder::after(call);
    b.if_then(b.cmpi(IntPredicate::Ne, b.step_count(), before), |b| {
        b.fail("this call runs a kernel that cannot be inverted or controlled, since its code was not at hand");
    });
}
