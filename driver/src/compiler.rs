//! The steps from a program to machine code.

use crate::input::Program;
use crate::{Flags, Reported, pipeline};
use anyhow::Result;
use qopt_ir::llvm::{self, Jit, Target};
use qopt_ir::{Context, Op, Registry};

/// All that a function still needs whose loops qopt has tuned itself. It takes a third of the time of `-O3`.
const PASSES_FOR_TUNED: &str = "lower-expect,sroa,early-cse,simplifycfg,reassociate,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),early-cse,simplifycfg";

/// Shows a diagnostic to the user, and carries on with an error that says so.
pub trait Report<T> {
    fn report(self) -> Result<T>;
}

impl<T> Report<T> for qopt_ir::Result<T> {
    fn report(self) -> Result<T> {
        self.map_err(|diagnostic| {
            diagnostic.emit();
            Reported.into()
        })
    }
}

/// With `QOPT_TIME_STAGES` set, prints how long `step` takes.
pub(crate) fn timed<T>(name: &str, step: impl FnOnce() -> T) -> T {
    let start = std::time::Instant::now();
    let outcome = step();
    if std::env::var_os("QOPT_TIME_STAGES").is_some() {
        eprintln!("{:8.3} s  {name}", start.elapsed().as_secs_f64());
    }
    outcome
}

pub struct Compiler {
    pub context: Context,
    pub target: Target,
    pub flags: Flags,
}

impl Compiler {
    /// A compiler with the passes of `registry`, usually [`crate::registry`]. It prints diagnostics to standard error.
    pub fn new(registry: &Registry, flags: Flags) -> Result<Self> {
        registry.install_passes();
        Self::printing(Context::new(registry), flags)
    }

    pub(crate) fn printing(context: Context, flags: Flags) -> Result<Self> {
        context.print_diagnostics();
        Self::with_context(context, flags)
    }

    /// Leaves the context's diagnostics as they are.
    pub fn with_context(context: Context, flags: Flags) -> Result<Self> {
        Ok(Self { context, target: Target::new(flags.cpu.as_deref())?, flags })
    }

    /// The whole program as MLIR.
    pub fn import(&self, program: Program) -> Result<Op> {
        match program {
            Program::Mlir(module) => Ok(module),
            Program::Llvm(module) if !qopt_slicing::has_markers(&module) => module.into_mlir(self.context).report(),
            Program::Source(module) | Program::Llvm(module) => {
                if let Some((slice, seam)) = qopt_slicing::cut(&module, &self.target)? {
                    seam.join(&module, slice)?;
                }
                qopt_slicing::simplify_whole(&module, &self.target)?;
                module.into_mlir(self.context).report()
            }
        }
    }

    /// The program as unoptimised LLVM IR, with its derivatives and kernels compiled.
    pub fn resolve(&self, program: Program) -> Result<llvm::Module> {
        match program {
            Program::Mlir(module) => {
                if let Some(gpu) = &self.flags.gpu {
                    module.set_attr(qopt_simt::ARCHITECTURE, self.context.string_attr(gpu));
                }
                pipeline::transform(module).report().and_then(|()| self.export(module))
            }
            Program::Source(host) | Program::Llvm(host) => self.resolve_if(&host, |_| true).map(|_| host),
        }
    }

    /// Compiles the markers of `host` if its slice is `acceptable`, and says whether it was. If not, `host` is spoilt.
    pub(crate) fn resolve_if(&self, host: &llvm::Module, acceptable: fn(&llvm::Module) -> bool) -> Result<bool> {
        let Some((slice, seam)) = timed("slicing", || qopt_slicing::cut(host, &self.target))? else { return Ok(true) };
        if !acceptable(&slice) {
            return Ok(false);
        }
        let imported = timed("import", || slice.into_mlir(self.context)).report()?;
        seam.join(host, self.resolve(Program::Mlir(imported))?)?;
        Ok(true)
    }

    /// Lowers a module that has been through [`pipeline::transform`].
    pub fn export(&self, module: Op) -> Result<llvm::Module> {
        timed("qopt-lower", || pipeline::run_passes(module, "qopt-lower")).report()?;
        // Passes copy code from one function to another, so of each location only the line stays true.
        if self.flags.debug {
            module.keep_only_positions();
            for op in module.walk() {
                op.remove_attr("loop_annotation");
                if op.location().position().is_none() {
                    op.set_location(op.parent().map_or_else(|| self.context.location("<unknown>", 0, 0), Op::location));
                }
            }
        }
        module
            .run_pipeline(if self.flags.debug { "ensure-debug-info-scope-on-llvm-func" } else { "strip-debuginfo" })
            .report()?;
        let exported = timed("export", || llvm::Module::from_mlir(module)).report()?;
        if !self.flags.debug {
            exported.strip_debug_info();
        }
        self.target.adopt(&exported);
        Ok(exported)
    }

    pub fn optimize(&self, module: &llvm::Module) -> Result<()> {
        if !self.flags.debug {
            module.strip_debug_info();
        }
        if self.flags.level.as_deref() == Some("g") {
            // This also selects the fast code generator.
            leave_unoptimized(module);
            return Ok(self.target.run_passes(module, "default<O0>,globaldce")?);
        }
        let level = self.flags.level.as_deref().filter(|level| ["1", "s", "z"].contains(level)).unwrap_or("3");
        Ok(timed("LLVM optimisation", || {
            let is_tuned = |function: &llvm::Value| function.attribute_text(qopt_loops::TUNED).is_some();
            let tuned = || module.definitions().into_iter().filter(is_tuned);
            for function in tuned() {
                self.target.run_function_passes(function, PASSES_FOR_TUNED)?;
                function.add_attribute("noinline");
                function.add_attribute("optnone");
            }
            self.target.run_passes(module, &format!("default<O{level}>"))?;
            tuned().for_each(|function| function.remove_attributes(llvm::AttributePlace::Function, &["optnone"]));
            llvm::Result::Ok(())
        })?)
    }

    /// Compiles a module that has been through [`pipeline::transform`] into this process.
    pub fn jit(&self, module: Op) -> Result<Jit> {
        let is_light = module.has_attr(qopt_quantum::LIGHT);
        let exported = self.export(module)?;
        if is_light {
            leave_unoptimized(&exported)
        } else {
            self.optimize(&exported)?
        }
        Ok(timed("code generation", || Jit::new(&self.target, &exported, &qopt_runtime::symbols()))?)
    }
}

/// Exempts the functions that `module` has by now. Derivatives that join it later are optimised all the same.
pub(crate) fn leave_unoptimized(module: &llvm::Module) {
    for function in module.definitions().into_iter().filter(|function| !function.has_attribute("alwaysinline")) {
        function.remove_attributes(llvm::AttributePlace::Function, &["optsize", "minsize", "optdebug"]);
        function.add_attribute("noinline");
        function.add_attribute("optnone");
    }
}
