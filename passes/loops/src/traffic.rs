//! Merges the accesses that one block makes to one address.
//!
//! The adjoint of `a[i] += x` reads the shadow, zeroes it and adds the same value back; this leaves only the read.
//! A load, an addition and a store become an `ad.accumulate`, which other accumulations may pass.

use crate::access::{Access, Facts, Kind};
use crate::emit::{Build, inherit_alias};
use qopt_ad::LinearBuilder;
use qopt_analysis::Poly;
use qopt_ir::{Block, Builder, Function, Op, Value};

/// How far back a partner is looked for, which keeps long blocks from taking quadratic time.
const WINDOW: usize = 96;

pub fn merge_accesses(function: Function) {
    let facts = Facts::default();
    for block in function.walk().into_iter().flat_map(Op::blocks) {
        merge_in(block, &facts);
    }
}

pub fn merge_in(block: Block, facts: &Facts) {
    Merger { facts, block, earlier: vec![] }.run();
}

struct Merger<'a> {
    facts: &'a Facts,
    block: Block,
    /// The accesses since the last op with unknown effects, those in regions included.
    earlier: Vec<Access>,
}

/// The value that a plain access reads or writes.
fn value_of(op: Op) -> Option<Value> {
    match op.name() {
        "llvm.load" => Some(op.result(0)),
        "llvm.store" | "ad.accumulate" => Some(op.operand(0)),
        _ => None,
    }
}

/// Whether two accesses of one iteration lie a fixed distance apart, and do not overlap.
fn are_neighbours(a: &Access, b: &Access) -> bool {
    let numbers = [&(&b.offset - &a.offset), &a.bytes, &b.bytes].map(Poly::as_constant);
    let [Some(gap), Some(a_bytes), Some(b_bytes)] = numbers else { return false };
    a.base == b.base && a.op.block() == b.op.block() && (gap >= a_bytes || gap <= -b_bytes) && gap.abs() < 1 << 32
}

impl Merger<'_> {
    fn run(&mut self) {
        for op in self.block.body_ops() {
            match self.facts.accesses(op) {
                Ok(mut accesses) if value_of(op).is_some() => self.add(accesses.remove(0)),
                Ok(accesses) => self.earlier.extend(accesses),
                Err(_) => self.earlier.clear(),
            }
        }
    }

    fn add(&mut self, access: Access) {
        let kept = match access.kind {
            Kind::Read => self.load(access),
            Kind::Write => self.store(access),
            Kind::Accumulate => self.accumulation(access),
        };
        self.earlier.extend(kept);
    }

    /// The latest access to the same element that `wanted` accepts, if all that may overlap it since then are of the
    /// kind `passable`. The flag says whether there were any.
    fn partner(&self, access: &Access, wanted: impl Fn(&Access) -> bool, passable: Kind) -> Option<(Access, bool)> {
        let mut passed = false;
        for other in self.earlier.iter().rev().take(WINDOW).filter(|other| !other.op.is_erased()) {
            let same = other.op.block() == self.block
                && (other.base, &other.offset) == (access.base, &access.offset)
                && value_of(other.op).map(Value::ty) == value_of(access.op).map(Value::ty);
            if same && wanted(other) {
                return Some((other.clone(), passed));
            }
            if !are_neighbours(access, other) && self.facts.may_alias(access, other) {
                passed = true;
                if other.kind != passable {
                    return None;
                }
            }
        }
        None
    }

    fn load(&mut self, access: Access) -> Option<Access> {
        let Some((source, _)) = self.partner(&access, |other| other.kind != Kind::Accumulate, Kind::Read) else {
            return Some(access);
        };
        access.op.replace_with(&[value_of(source.op)?]);
        None
    }

    fn store(&mut self, access: Access) -> Option<Access> {
        let (op, value) = (access.op, access.op.operand(0));
        while let Some((overwritten, _)) = self.partner(&access, |other| other.kind != Kind::Read, Kind::Write) {
            overwritten.op.erase();
        }
        let holds = |value: Value| self.partner(&access, |other| other.op.results() == [value], Kind::Read).is_some();
        if holds(value) {
            op.erase();
            return None;
        }
        let is_only_use = |value: Value| value.uses().len() == 1;
        let sum =
            value.defining_op().filter(|sum| is_only_use(value) && matches!(sum.name(), "arith.addf" | "arith.subf"));
        let Some((sum, place)) = sum.and_then(|sum| {
            let mut places = 0..if sum.is("arith.addf") { 2 } else { 1 };
            Some((sum, places.find(|&place| is_only_use(sum.operand(place)) && holds(sum.operand(place)))?))
        }) else {
            return Some(access);
        };
        let (b, term) = (Builder::before(op), sum.operand(1 - place));
        let new = b.accumulate(if sum.is("arith.subf") { b.negf(term) } else { term }, op.operand(1));
        inherit_alias(new, op);
        Op::erase_all(&[op, sum, sum.operand(place).defining_op()?]);
        self.accumulation(Access { op: new, kind: Kind::Accumulate, ..access })
    }

    fn accumulation(&mut self, access: Access) -> Option<Access> {
        let (op, term) = (access.op, access.op.operand(0));
        let Some((first, passed)) = self.partner(&access, |other| other.kind != Kind::Read, Kind::Accumulate) else {
            return Some(access);
        };
        let total = |before: Op| {
            let start = first.op.operand(0);
            if start.constant_float() == Some(0.0) { term } else { Builder::before(before).add_freely(start, term) }
        };
        if first.kind == Kind::Accumulate {
            op.set_operand(0, total(op));
            first.op.erase();
            return Some(access);
        }
        // A store cannot move past other accumulations, but this one can move up to it.
        let is_ready =
            term.defining_op().is_none_or(|source| source.block() != self.block || source.is_before(first.op));
        if passed && !is_ready {
            return Some(access);
        }
        let place = self.earlier.iter().rposition(|other| other.op == first.op)?;
        let later = self.earlier.split_off(place + 1);
        self.earlier.pop();
        if !is_ready {
            first.op.move_before(op);
            self.earlier.extend(later.iter().cloned());
        }
        first.op.set_operand(0, total(first.op));
        op.erase();
        self.add(first);
        self.earlier.extend(later.into_iter().filter(|_| is_ready));
        None
    }
}
