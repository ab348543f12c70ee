//! Inlines the functions that compute on tensors alone, so that fusion and derivatives see through them.

use qopt_ir::{Builder, Call, Function, HashMap, HashSet, Op, Result, Symbols, ValueMap};

const TENSOR_DIALECTS: [&str; 8] = ["stablehlo", "chlo", "sdy", "array", "tensor", "arith", "math", "scf"];

struct Inliner {
    symbols: Symbols,
    /// Whether a function may be inlined; not while its own calls are being looked at, which ends recursion.
    visited: HashMap<Op, bool>,
    inlined: HashSet<Op>,
}

pub(super) fn inline(root: Op) -> Result<()> {
    for module in root.walk().into_iter().filter(|op| op.is("builtin.module")) {
        let mut inliner =
            Inliner { symbols: Symbols::new(module), visited: HashMap::default(), inlined: HashSet::default() };
        for function in module.body().ops().into_iter().filter_map(|op| op.cast::<Function>()) {
            inliner.visit(function)?;
        }
        let mut named = HashSet::default();
        let ops = if inliner.inlined.is_empty() { vec![] } else { root.walk() };
        for (_, attribute) in ops.into_iter().flat_map(Op::attrs) {
            named.extend(
                attribute.as_array().unwrap_or(vec![attribute]).into_iter().filter_map(|item| item.as_symbol()),
            );
        }
        let unused = |op: &Op| !op.is_public() && op.symbol_name().is_some_and(|name| !named.contains(name));
        inliner.inlined.into_iter().filter(unused).for_each(Op::erase);
    }
    Ok(())
}

impl Inliner {
    /// Inlines into `function`, and says whether it may be inlined itself.
    fn visit(&mut self, function: Function) -> Result<bool> {
        if let Some(&inlinable) = self.visited.get(&function) {
            return Ok(inlinable);
        }
        self.visited.insert(*function, false);
        for op in function.walk() {
            let callee = match op.name() {
                "func.call" => op.cast::<Call>().and_then(|call| self.symbols.callee(call)),
                "stablehlo.composite" => Some(self.decomposition(op)?),
                _ => None,
            };
            let Some(callee) = callee else { continue };
            if self.visit(callee)? {
                op.replace_with(&Builder::before(op).clone_body(callee.body(), &op.operands(), &mut ValueMap::new()));
                self.inlined.insert(*callee);
            } else if op.is("stablehlo.composite") {
                op.replace_with(&Builder::before(op).call(callee, &op.operands()).results());
            }
        }
        let (inputs, results) = function.signature();
        let on_tensors =
            inputs.iter().chain(&results).any(|ty| ty.is_tensor() || qopt_stablehlo::tuple_items(*ty).is_some());
        let has_own_rules = function.attrs().iter().any(|(name, _)| *name == "no_inline" || name.starts_with("ad."));
        let inlinable = matches!(function.blocks()[..], [block] if on_tensors && !has_own_rules
            && block.body_ops().into_iter().flat_map(Op::walk).all(|op| TENSOR_DIALECTS.contains(&op.dialect())));
        self.visited.insert(*function, inlinable);
        Ok(inlinable)
    }

    fn decomposition(&self, op: Op) -> Result<Function> {
        let function = op.attr("decomposition").and_then(|name| self.symbols.function(name.as_symbol()?));
        let signature = (qopt_ir::Type::of_all(&op.operands()), op.result_types());
        function.filter(|function| function.signature() == signature).ok_or_else(|| {
            op.error("`stablehlo.composite` needs a `decomposition` that names a function of the same types")
        })
    }
}
