//! Reads and accumulates neighbouring fields of scattered records together.
//!
//! For `p[k].x` and `p[k].y`, each lane makes one access to both fields, and shuffles exchange lanes and fields.

use super::memory::spread_out;
use super::plan::{Pattern, Plan};
use super::widen::{Mask, Widener};
use crate::access::{Access, Facts, Kind};
use crate::emit::{Build, inherit_alias};
use qopt_ad::LinearBuilder;
use qopt_ir::{Builder, Op, Value};

const MOST_FIELDS: usize = 4;

/// Two or four loads, or accumulations, in one block.
pub struct Record {
    /// In the order of their addresses.
    pub fields: Vec<Op>,
    /// The first load, or the last accumulation. All happen there.
    at: Op,
}

pub fn find(plan: &Plan, facts: &Facts) -> Vec<Record> {
    let value = |access: &Access| access.op.results().first().copied().unwrap_or(access.op.operand(0));
    let mut rest: Vec<&Access> = plan.in_lanes().collect();
    rest.retain(|access| {
        let is_scattered = *plan.pattern(access.op) != Pattern::Same && plan.direction(access).is_none();
        let may_move = || plan.shared.iter().all(|other| facts.commute(access, other));
        access.kind != Kind::Write && is_scattered && value(access).ty().is_float() && may_move()
    });
    rest.sort_by_key(|access| access.offset.constant_term());
    let mut records = vec![];
    while !rest.is_empty() {
        let mut run = vec![rest.remove(0)];
        while run.len() < MOST_FIELDS.min(plan.native_lanes() as usize) {
            let last = run[run.len() - 1];
            let kind = |access: &Access| (access.kind, access.base, access.op.block(), value(access).ty());
            let Some(&next) =
                rest.iter().find(|next| kind(next) == kind(last) && next.offset == &last.offset + &last.bytes)
            else {
                break;
            };
            run.push(next);
        }
        let fields: Vec<Op> = run[..1 << run.len().ilog2()].iter().map(|access| access.op).collect();
        rest.retain(|access| !fields.contains(&access.op));
        let mut in_order = plan.shared.iter().map(|access| access.op).filter(|op| fields.contains(op));
        let at = if run[0].kind == Kind::Read { in_order.next() } else { in_order.next_back() };
        records.extend(at.filter(|_| fields.len() > 1).map(|at| Record { fields, at }));
    }
    records
}

impl Widener<'_> {
    /// Makes all the accesses of a record when `op` is the one at which they happen.
    pub fn record(&mut self, b: &Builder, record: &Record, op: Op, mask: Mask) {
        if op != record.at {
            return;
        }
        let (lanes, count, is_load) = (self.lanes, record.fields.len() as i64, op.is("llvm.load"));
        let element = if is_load { op.result(0).ty() } else { op.operand(0).ty() };
        let place = record.fields.iter().position(|&field| field == op).expect("it is a field") as i64;
        let starts = self.scattered_addresses(b, op, element, -place, mask);
        if is_load {
            let load = |start| b.load_elements(element.vector(&[count]), start);
            let rows: Vec<Value> = starts.into_iter().map(load).collect();
            rows.iter().filter_map(|row| row.defining_op()).for_each(|row| inherit_alias(row, op));
            let all = b.concatenate(&rows);
            for (place, field) in (0..).zip(&record.fields) {
                self.copies.insert(field.result(0), b.shuffle(all, all, (0..lanes).map(|lane| lane * count + place)));
            }
        } else {
            let all =
                b.concatenate(&record.fields.iter().map(|field| self.vector(b, field.operand(0))).collect::<Vec<_>>());
            for lane in spread_out(lanes) {
                let start = starts[lane as usize];
                inherit_alias(
                    b.accumulate(b.shuffle(all, all, (0..count).map(|place| place * lanes + lane)), start),
                    op,
                );
            }
        }
    }
}
