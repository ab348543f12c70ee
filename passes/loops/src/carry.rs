//! Hands an element from one iteration of a scalar loop to the next in a register.
//!
//! ```text
//! for i { c[i] = f(c[i - 1]) }        =>   for i { last = f(last); c[i] = last }
//! for i { t = d[i]; d[i - 1] += g(t) }   =>   for i { t = d[i] + owed; d[i] = t; owed = g(t) }  d[..] += owed
//! ```
//!
//! The way through memory would otherwise be the longest part of such a recurrence. The second form is the adjoint of
//! the first. This is predictive commoning at a distance of one.

use crate::access::{Access, Facts, Kind};
use crate::emit::{Build, inherit_alias, is_finished};
use crate::traffic;
use qopt_ad::LinearBuilder;
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Value, ValueMap};

pub fn carry_elements(function: Function) {
    let is_innermost =
        |root: &ForOp| root.body().descendants().iter().all(|op| op.is("scf.if") || op.region_count() == 0);
    for mut root in function.find_all::<ForOp>().into_iter().filter(is_innermost) {
        if is_finished(*root) || crate::is_launch(*root) || root.is_unsigned() || root.step().constant_int() != Some(1)
        {
            continue;
        }
        let mut facts = Facts::default();
        while let Some((writer, load)) = find(root, &facts) {
            root.remark("an element goes from one iteration to the next in a register");
            root = if writer.kind == Kind::Write {
                carry_value(root, &writer, &load, &facts)
            } else {
                carry_term(root, &writer, &load)
            };
            facts = Facts::default();
            traffic::merge_in(root.body(), &facts);
            facts = Facts::default();
        }
    }
}

/// A store or accumulation, and the load that is the next to touch its element, in the following iteration.
fn find(root: ForOp, facts: &Facts) -> Option<(Access, Access)> {
    let (accesses, counter) = (facts.accesses(*root).ok()?, facts.counter(root));
    let is_plain = |access: &&Access| access.op.block() == root.body() && !access.op.name().contains("intr");
    let (loads, writers): (Vec<&Access>, Vec<&Access>) =
        accesses.iter().filter(is_plain).partition(|a| a.kind == Kind::Read);
    let follows = |writer: &Access, load: &Access| {
        let (stride, start) = load.offset.linear_in(counter)?;
        let (stride, size) = (stride.as_constant()?, load.bytes.as_constant()?);
        let distance =
            |other: &Access| (&other.offset - &load.offset).as_constant().filter(|_| other.base == load.base);
        let ty = load.op.result(0).ty();
        let is_alike = ty.is_float() && ty == writer.op.operand(0).ty() && stride.abs() >= size;
        let is_fixed = !load.base.is_defined_inside(*root) && facts.is_invariant(&start, *root);
        (is_alike && is_fixed && distance(writer) == Some(stride) && facts.has_plain_counter(root)).then_some(())?;
        let place = |access: &Access| accesses.iter().position(|other| other.op == access.op);
        let misses = |other: &Access, element: i128| {
            let bytes = distance(other).zip(other.bytes.as_constant());
            bytes.is_some_and(|(start, length)| start + length <= element || element + size <= start)
        };
        let stays_clear = |other: &Access| {
            let is_harmless = if writer.kind == Kind::Write { Kind::Read } else { Kind::Accumulate };
            other.kind == is_harmless
                || !facts.may_alias(other, load)
                || (place(other) <= place(writer) || misses(other, stride))
                    && (place(other) >= place(load) || misses(other, 0))
        };
        accesses.iter().all(stays_clear).then_some(())
    };
    let pairs = writers.iter().flat_map(|&writer| loads.iter().map(move |&load| (writer, load)));
    pairs.filter(|(writer, load)| follows(writer, load).is_some()).map(|(a, b)| (a.clone(), b.clone())).next()
}

fn carry_value(root: ForOp, store: &Access, load: &Access, facts: &Facts) -> ForOp {
    let (b, ty) = (Builder::before(*root), load.op.result(0).ty());
    let mut at_start = ValueMap::new();
    at_start.insert(root.counter(), root.lower());
    let first = |b: &Builder| {
        b.clone_with(load.op, &[b.offset_by(load.base, facts.emit(b, &load.offset, &at_start))]).results()
    };
    let first = b.if_else(runs(&b, root), &[ty], first, |b| vec![b.zero(ty)]).result(0);
    load.op.replace_with(&[root.body().add_argument(ty, root.location())]);
    also_carrying(root, &[first], &[store.op.operand(0)])
}

fn carry_term(root: ForOp, accumulation: &Access, load: &Access) -> ForOp {
    let (b, ty) = (Builder::after(load.op), load.op.result(0).ty());
    let [owed, _] = [ty, b.ptr()].map(|ty| root.body().add_argument(ty, root.location()));
    let sum = b.addf(b.clone_with(load.op, &[load.pointer]).result(0), owed);
    inherit_alias(b.store_elements(sum, load.pointer), accumulation.op);
    load.op.replace_with(&[sum]);
    let b = Builder::before(*root);
    let root = also_carrying(root, &[b.float(ty, -0.0), b.null()], &accumulation.op.operands());
    let (b, last) = (Builder::after(*root), root.results().split_off(root.result_count() - 2));
    b.if_then(runs(&b, root), |b| inherit_alias(b.accumulate(last[0], last[1]), accumulation.op));
    accumulation.op.erase();
    root
}

fn runs(b: &Builder, root: ForOp) -> Value {
    b.cmpi(IntPredicate::Slt, root.lower(), root.upper())
}

/// The body must have its new arguments already.
fn also_carrying(root: ForOp, inits: &[Value], next: &[Value]) -> ForOp {
    root.body().terminator().append_operands(next);
    root.extend(inits, &qopt_ir::Type::of_all(inits)).cast().expect("a rebuilt op keeps its name")
}
