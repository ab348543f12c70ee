//! Gives a derivative a second version, for calls in which the arrays that it writes overlap no others.
//!
//! ```text
//! ad.reverse @f(x, y)   =>   if x and y are apart { ad.reverse @f.apart(x, restrict y) } else { ad.reverse @f(x, y) }
//! ```
//!
//! Without `restrict`, a store to `y` may overwrite `x`, so the tape would hold all that a nest reads from there.

use super::last_accesses::reads_and_writes;
use crate::access::{Access, Facts};
use crate::span::Span;
use qopt_ad::attributes::APART_SUFFIX;
use qopt_ad::{Request, RequestOp};
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Symbols, Value, ValueMap};

/// More pairs of arrays than this are seldom all apart, and take long to test.
const MOST_PAIRS: usize = 32;

/// The arguments that are written, and for each the others that must lie elsewhere.
struct Plan {
    pairs: Vec<(Value, Value)>,
    spans: Vec<Span>,
}

pub fn add_version(op: RequestOp, symbols: &mut Symbols) -> Option<()> {
    let request = op.request(symbols.function(op.callee())?).ok().filter(|request| request.width == 1)?;
    let (function, facts) = (request.function, Facts::of_completed_runs(request.function));
    (!crate::is_launch(*function) && !crate::is_launch(*op) && !crate::budget::is_large(function)).then_some(())?;
    let plan = Plan::of(function, &facts)?;
    op.remark("this derivative has a second version, for arrays that do not overlap");

    let restricted = symbols.clone_function(function, &format!("{}{APART_SUFFIX}", function.symbol()));
    plan.pairs
        .iter()
        .for_each(|pair| restricted.set_argument_attr(pair.0.position(), "llvm.noalias", op.context().unit_attr()));
    let b = Builder::before(*op);
    let version = |b: &Builder, function| {
        let copy = b.clone_with(*op, &op.operands());
        copy.set_attr("callee", b.symbol_attr(Function::symbol(function)));
        copy.results()
    };
    let are_apart = plan.test(&b, &request, &op.operands(), &facts);
    let choice = b.if_else(are_apart, &op.result_types(), |b| version(b, restricted), |b| version(b, function));
    op.replace_with(&choice.results());
    Some(())
}

impl Plan {
    fn of(function: Function, facts: &Facts) -> Option<Self> {
        let is_nested = |op: ForOp| op.enclosing::<ForOp>().is_some();
        function.find_all::<ForOp>().into_iter().any(is_nested).then_some(())?;
        let (reads, writes) = reads_and_writes(function, facts)?;
        let arguments = function.body().arguments();
        let (mut pairs, mut spans, mut pays) = (vec![], vec![], false);
        for write in writes.iter().filter(|write| arguments.contains(&write.base)) {
            let may_meet = |other: &&Access| other.base != write.base && facts.may_alias(write, other);
            for other in reads.iter().chain(&writes).filter(may_meet) {
                arguments.contains(&other.base).then_some(())?;
                pays |= write.op.enclosing::<ForOp>().is_some() && other.op.enclosing().is_some_and(is_nested);
                pairs.extend(Some((write.base, other.base)).filter(|pair| !pairs.contains(pair)));
            }
        }
        (pays && pairs.len() <= MOST_PAIRS).then_some(())?;
        let is_tested = |access: &&Access| pairs.iter().any(|pair| [pair.0, pair.1].contains(&access.base));
        for access in reads.iter().chain(&writes).filter(is_tested) {
            let span = Span::over(facts, access, |_| true)?;
            span.bounds().flat_map(|bound| facts.values(bound)).all(|value| arguments.contains(&value)).then_some(())?;
            match spans.iter_mut().find(|known: &&mut Span| known.base == span.base) {
                Some(known) => known.cover(span),
                None => spans.push(span),
            }
        }
        Some(Self { pairs, spans })
    }

    /// Whether each pair is apart, and so are their shadows.
    fn test(&self, b: &Builder, request: &Request, operands: &[Value], facts: &Facts) -> Value {
        let (given, mut copies) = (request.split_operands(operands), ValueMap::new());
        copies.insert_all(&request.function.body().arguments(), &given.arguments);
        let offsets: Vec<_> = self.spans.iter().map(|span| span.emit(b, facts, &copies)).collect();
        let places = |array: Value| {
            let (start, end) = offsets[self.spans.iter().position(|span| span.base == array).expect("it was accessed")];
            let pointers = std::iter::once(&given.arguments[array.position()]).chain(&given.shadows[array.position()]);
            pointers.map(move |&pointer| [start, end].map(|offset| b.addi(b.pointer_bits(pointer), offset)))
        };
        // The bounds for a loop that does not run may lie below zero, so the comparisons are signed.
        let precedes = |first: [Value; 2], second: [Value; 2]| b.cmpi(IntPredicate::Sle, first[1], second[0]);
        let both = self.pairs.iter().flat_map(|&(written, other)| places(written).zip(places(other)));
        both.fold(b.boolean(true), |all, (x, y)| b.andi(all, b.ori(precedes(x, y), precedes(y, x))))
    }
}
