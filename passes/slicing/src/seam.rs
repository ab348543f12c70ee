//! What the host and the slice know of each other, and the joining of the two.

use crate::addresses::SUFFIX;
use crate::dispatch::Targets;
use crate::outline::STUB;
use crate::registrations::is_registration;
use crate::{escapes, has_markers};
use qopt_ir::HashMap;
use qopt_ir::llvm::{Linkage, Module, Result, Target, Value};

pub struct Seam {
    roots: Vec<String>,
    /// The host's symbol for each name that the slice was given.
    originals: HashMap<String, Value>,
    /// Support code that the slice calls, and that bypasses MLIR.
    native: Module,
}

impl Seam {
    pub(crate) fn new(
        host: &Module,
        slice: &Module,
        roots: &[Value],
        targets: &Targets,
        target: &Target,
    ) -> Result<Self> {
        let names = slice.symbols().into_iter().map(Value::name).chain(targets.names());
        let originals = names.filter_map(|name| host.symbol(&name).map(|original| (name, original)));
        let native = Module::parse(include_bytes!("native.ll"), "native.ll")?;
        target.adopt(&native);
        Ok(Self { roots: roots.iter().map(|root| root.name()).collect(), originals: originals.collect(), native })
    }

    pub(crate) fn roots(&self) -> &[String] {
        &self.roots
    }

    pub(crate) fn native(&self) -> &Module {
        &self.native
    }

    /// Puts `slice`, as it has been compiled meanwhile, in the place of the markers of `host`, which must be unchanged.
    pub fn join(self, host: &Module, slice: Module) -> Result<()> {
        let may_throw = escapes::may_throw(&slice);
        let is_unresolved = has_markers(&slice);
        host.variables().into_iter().filter(|&variable| is_registration(variable)).for_each(Value::erase);
        slice.link(self.native)?;
        let model = self.originals[&self.roots[0]];
        slice.definitions().into_iter().for_each(|function| function.inherit_processor(model));
        // The linker matches by name, which would miss the host's local symbols, so these are matched by hand.
        let (mut borrowed, mut replaced) = (Vec::new(), Vec::new());
        for (index, symbol) in slice.symbols().into_iter().enumerate() {
            if symbol.is_variable() && symbol.linkage() == Linkage::AvailableExternally {
                symbol.set_initializer(None);
                symbol.set_linkage(Linkage::External);
            }
            let name = symbol.name();
            let original = self.originals.get(name.strip_suffix(SUFFIX).unwrap_or(&name)).copied();
            let list = match original {
                Some(original) if symbol.is_declaration() && !original.is_declaration() => &mut borrowed,
                Some(_) if self.roots.contains(&name) => &mut replaced,
                _ if symbol.is_declaration() || symbol.linkage() == Linkage::Appending || is_registration(symbol) => {
                    continue;
                }
                // Until its markers are lowered, a function with a custom rule must stay out of LLVM's reach.
                _ if symbol.linkage() == Linkage::Weak && is_unresolved => {
                    symbol.set_name(&format!("{name}.ruled"));
                    continue;
                }
                _ => {
                    symbol.set_linkage(Linkage::Internal);
                    continue;
                }
            };
            symbol.set_name(&format!("qopt.seam.{index}"));
            symbol.set_linkage(Linkage::External);
            list.extend(original.map(|original| (symbol.name(), original)));
        }
        host.link(slice)?;
        for (name, original) in borrowed {
            if let Some(placeholder) = host.symbol(&name) {
                placeholder.replace_uses(original);
                placeholder.erase();
            }
        }
        for (name, original) in replaced {
            let (compiled, own_name) =
                (host.symbol(&name).expect("the linker keeps external definitions"), original.name());
            compiled.set_linkage(original.linkage());
            original.replace_uses(compiled);
            original.erase();
            compiled.set_name(&own_name);
            if may_throw && own_name.starts_with(STUB) {
                escapes::release_tape_on_exceptions(host, compiled);
            }
        }
        // What read the activity markers is gone, unless the program is not optimised.
        for variable in host.variables().into_iter().filter(|variable| variable.is_declaration()) {
            if qopt_markers::names::keyword(&variable.name()).is_some() {
                variable.set_initializer(Some(variable.content_type().zero()));
                variable.set_linkage(Linkage::Internal);
            }
        }
        host.verify()
    }
}
