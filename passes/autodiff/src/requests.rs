//! Replaces requests for derivatives by calls, innermost first, so that a derivative can be differentiated.

use crate::derivative::{Derivative, derive, leaf_activity};
use crate::prepare::{assemble, leaf_types, leaves};
use qopt_ad::attributes::{APART_SUFFIX, AUGMENT_RULE, FORWARD_RULE, KEEPS_TAPE, PREPARED_SUFFIX, REVERSE_RULE};
use qopt_ad::{Activity, Mode, Request, RequestOp, TapeBuilder};
use qopt_ir::{Attr, Builder, Function, HashMap, HashSet, Op, Result, Symbols, Type, Value};
use qopt_reversal::CallGraph;

pub fn expand_all(module: Op) -> Result<()> {
    if module.walk().iter().any(|op| op.dialect() == "affine") {
        module.run_pipeline("lower-affine")?;
    }
    let (symbols, mut calls) = (Symbols::new(module), CallGraph::default());
    let roots = module.find_all::<RequestOp>().into_iter().filter_map(|op| symbols.function(op.callee()));
    let differentiated = roots.flat_map(|root| calls.reachable(root, &symbols).into_iter().chain([root])).collect();
    let mut expander = Expander { symbols, differentiated, derivatives: HashMap::default(), open: vec![] };
    module.find_all().into_iter().try_for_each(|op| expander.expand(op))?;
    // `symbol-dce` may then remove the functions that were only there to be differentiated.
    module
        .body()
        .ops()
        .into_iter()
        .filter(|op| op.is("llvm.func") && op.has_internal_linkage())
        .for_each(Op::make_private);
    Ok(())
}

/// A symbol as the user wrote it.
pub fn demangled(mut symbol: &str) -> String {
    for suffix in [PREPARED_SUFFIX, APART_SUFFIX] {
        let split = symbol.rsplit_once(suffix).filter(|(_, number)| !number.contains(char::is_alphabetic));
        symbol = split.map_or(symbol, |(name, _)| name);
    }
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?.demangle().ok();
    rust.or_else(cpp).unwrap_or_else(|| symbol.to_owned())
}

struct Expander {
    symbols: Symbols,
    /// The functions that some request reaches.
    differentiated: HashSet<Function>,
    /// By what is asked, and whether that is a backward sweep which is differentiated in turn.
    derivatives: HashMap<(Request, bool), Derivative>,
    /// The requests that wait for those inside their functions.
    open: Vec<RequestOp>,
}

impl Expander {
    fn expand(&mut self, op: RequestOp) -> Result<()> {
        if op.is_erased() {
            return Ok(());
        }
        let name = op.callee();
        let function = self.symbols.function(name).ok_or_else(|| op.error(format!("there is no function `{name}`")))?;
        if self.open.contains(&op) {
            return Err(op.error(format!("the derivative of `{}` needs itself", demangled(name))));
        }
        let request = op.request(function)?;
        // The two halves of a split derivative must agree on the tape.
        let key = match request.mode {
            Mode::Augment | Mode::Finish => Request { mode: Mode::Augment, primal: true, ..request.clone() },
            _ => request.clone(),
        };
        let is_nested = op.enclosing().is_some_and(|caller| self.differentiated.contains(&caller));
        let key = (key, is_nested && request.mode != Mode::Forward);
        if !self.derivatives.contains_key(&key) {
            self.open.push(op);
            let derivative = self.expand_inside(function).and_then(|()| derive(&key.0, key.1, &mut self.symbols));
            let note = format!("the derivative of `{}` is asked for here", demangled(name));
            self.derivatives.insert(key.clone(), derivative.map_err(|error| error.note(op.location(), note))?);
            self.open.pop();
        }
        let derivative = self.derivatives[&key];
        if op.has_attr(KEEPS_TAPE) && matches!(derivative, Derivative::Split { is_repeatable: false, .. }) {
            let message = format!(
                "the tape of `{}` cannot be kept: it has active values in global or constant memory",
                demangled(name)
            );
            return Err(op.error(message).help("pass that memory as `enzyme_dup`, with a shadow"));
        }
        op.replace_with(&call(*op, &request, derivative));
        Ok(())
    }

    fn expand_inside(&mut self, function: Function) -> Result<()> {
        let mut functions = CallGraph::default().reachable(function, &self.symbols);
        functions.push(function);
        let rules = functions.iter().flat_map(|f| [FORWARD_RULE, AUGMENT_RULE, REVERSE_RULE].map(|kind| f.attr(kind)));
        let rules: Vec<_> = rules.filter_map(|rule| self.symbols.function(rule.and_then(Attr::as_symbol)?)).collect();
        // A rule's own requests are expanded in their turn, unless it is differentiated itself.
        let inner = functions.iter().chain(rules.iter().filter(|_| self.open.len() > 1)).flat_map(|f| f.find_all());
        inner.collect::<Vec<_>>().into_iter().try_for_each(|op| self.expand(op))
    }
}

/// The leaves of each value's companions that the derivative takes: first the shadows, then the numbers.
fn companions(b: &Builder, request: &Request, values: &[Vec<Value>], activities: &[Activity]) -> [Vec<Value>; 2] {
    let mut sorted = [vec![], vec![]];
    for (copies, &activity) in values.iter().zip(activities).filter(|(copies, _)| !copies.is_empty()) {
        let (ty, copies) = (copies[0].ty(), copies.iter().map(|&copy| leaves(b, copy)).collect::<Vec<_>>());
        for (index, leaf) in leaf_types(ty).into_iter().enumerate() {
            if leaf_activity(activity, leaf, request.mode, leaf == ty) != Activity::Const {
                sorted[usize::from(crate::analysis::is_number(leaf))].extend(copies.iter().map(|copy| copy[index]));
            }
        }
    }
    sorted
}

/// The inverse of `companions`, for the values whose activity is `wanted`. Parts that take no part are zero.
fn reassemble(
    b: &Builder,
    request: &Request,
    (types, activities): (&[Type], &[Activity]),
    wanted: fn(Activity) -> bool,
    flat: &[Value],
) -> Vec<Value> {
    let (numbers, shadows): (Vec<Value>, Vec<Value>) =
        flat.iter().partition(|value| crate::analysis::is_number(value.ty()));
    let mut sources = [shadows.into_iter(), numbers.into_iter()];
    let mut whole = vec![];
    for (&ty, &activity) in types.iter().zip(activities).filter(|(_, activity)| wanted(**activity)) {
        let mut copies = vec![vec![]; request.width];
        for leaf in leaf_types(ty) {
            let takes_part = leaf_activity(activity, leaf, request.mode, leaf == ty) != Activity::Const;
            let source = &mut sources[usize::from(crate::analysis::is_number(leaf))];
            copies.iter_mut().for_each(|copy| {
                copy.push(takes_part.then(|| source.next()).flatten().unwrap_or_else(|| b.zero(leaf)))
            });
        }
        whole.extend(copies.into_iter().map(|copy| assemble(b, ty, &mut copy.into_iter())));
    }
    whole
}

fn call(op: Op, request: &Request, derivative: Derivative) -> Vec<Value> {
    let (b, given) = (&Builder::before(op), request.split_operands(&op.operands()));
    let (inputs, outputs) = request.function.signature();
    let arguments: Vec<_> = given.arguments.iter().flat_map(|&argument| leaves(b, argument)).collect();
    let [shadows, tangents] = companions(b, request, &given.shadows, &request.arguments);
    let [_, seeds] = companions(b, request, &given.seeds, &request.results);
    let switch_to = |tape| b.value("ad.tape_switch", &[tape], b.ptr());
    let second_field = |header| b.bytes_after(header, 8);

    // A split derivative has a tape of its own. The user holds a header on it: the tape, then the record.
    let mut header = None;
    let (mut flat, has_primal) = match (derivative, given.tape) {
        (Derivative::Whole(function), _) => {
            (b.call(function, &[arguments, shadows, tangents, seeds].concat()).results(), request.primal)
        }
        (Derivative::Split { forward, .. }, None) => {
            let tape = b.value("ad.tape_create", &[], b.ptr());
            let previous = switch_to(tape);
            let mut results = b.call(forward, &[arguments, shadows].concat()).results();
            let header = *header.insert(b.tape_alloc(b.int(b.i64(), 16)));
            b.store(tape, header);
            results.pop().inspect(|&record| _ = b.store(record, second_field(header)));
            switch_to(previous);
            (results, true)
        }
        (Derivative::Split { backward, .. }, Some(header)) => {
            let previous = switch_to(b.load(b.ptr(), header));
            let results = b.call(backward, &[vec![b.load(b.ptr(), second_field(header))], seeds].concat()).results();
            if !op.has_attr(KEEPS_TAPE) {
                b.tape_release(b.null());
            }
            switch_to(previous);
            (results, false)
        }
    };

    let primal_count = if has_primal { outputs.iter().map(|&ty| leaf_types(ty).len()).sum() } else { 0 };
    let rest = flat.split_off(primal_count);
    let primal = &mut flat.into_iter();
    let mut results: Vec<_> =
        outputs.iter().filter(|_| has_primal && request.primal).map(|&ty| assemble(b, ty, primal)).collect();
    results.extend(match request.mode {
        Mode::Forward | Mode::Augment => reassemble(b, request, (&outputs, &request.results), Activity::is_dup, &rest),
        Mode::Reverse | Mode::Finish => {
            reassemble(b, request, (&inputs, &request.arguments), |a| a == Activity::Active, &rest)
        }
    });
    results.extend(header);
    results
}
