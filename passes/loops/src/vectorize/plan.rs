//! Everything that must be known before a loop is vectorised: that it can be, and how each access will be made.

use super::records::{self, Record};
use super::rows::Rows;
use super::shapes::Shapes;
use crate::access::{Access, Facts, Kind};
use crate::missed::Missed;
use crate::reductions::Reductions;
use crate::span::Checks;
use crate::target::Target;
use qopt_analysis::Poly;
use qopt_ir::{ForOp, HashMap, Op, Type, Value};

/// How the addresses of neighbouring iterations are related.
#[derive(Clone, PartialEq)]
pub enum Pattern {
    /// In memory that the iteration allocates.
    Private,
    Same,
    /// This many bytes apart.
    Strided(Poly),
    Unrelated,
}

/// Accumulations into neighbouring elements of one array, as the adjoint of a stencil makes them.
pub struct Stencil {
    /// Each op, in program order, with the number of elements by which it runs ahead of the anchor.
    pub members: Vec<(Op, i64)>,
    pub anchor: Op,
}

pub struct Plan {
    pub root: ForOp,
    pub target: Target,
    pub shapes: Shapes,
    pub reductions: Reductions,
    /// The accesses to memory that iterations share, in program order.
    pub shared: Vec<Access>,
    /// The tests on which their offsets rest.
    pub assumed: Checks,
    patterns: HashMap<Op, Pattern>,
    /// Whether the last iteration of a block is in lane 0, which makes descending addresses contiguous.
    pub descending: bool,
    /// Accumulations into one fixed address, which are summed in a register.
    pub sums: Vec<Op>,
    pub stencils: Vec<Stencil>,
    pub records: Vec<Record>,
    /// The coefficients from outside that are tested to be finite, so that products with them need no care for zero.
    pub finite: Vec<Value>,
    /// The widest type that the lanes compute with.
    pub element: Type,
    pub is_innermost: bool,
    pub rows: Rows,
}

impl Plan {
    /// Without `rows`, only those inner loops stay scalar that must.
    pub fn of(root: ForOp, facts: &Facts, rows: Option<Rows>) -> Result<Self, Missed> {
        let mut shared = facts.accesses(*root).map_err(Missed::unknown_effects)?;
        let reductions = Reductions::of(root)?;
        let shapes = Shapes::of(root)?;
        shared.retain(|access| shapes.buffer(access.pointer).is_none());
        let mut assumed = Checks::default();
        for access in shared.iter_mut().filter(|access| shapes.varies(access.pointer)) {
            assumed.assume_no_wrap(facts, access, *root);
        }
        let patterns = shared.iter().map(|access| (access.op, pattern(root, &shapes, facts, access))).collect();
        let ops = root.body().descendants();
        let values = ops.iter().flat_map(|op| op.operands()).filter(|&value| shapes.varies(value));
        let floats = values.map(|value| value.ty()).filter(|ty| ty.is_float());
        let element = floats.max_by_key(|ty| ty.width()).unwrap_or(root.context().i64());
        let is_innermost = !ops.iter().any(|op| op.is("scf.for") || op.is("scf.while"));
        let (descending, sums, stencils, records, finite) = Default::default();
        let mut plan = Self {
            root,
            target: Target::of(*root),
            rows: rows.unwrap_or_else(|| Rows::uneven(root, &shapes)),
            shapes,
            reductions,
            shared,
            assumed,
            patterns,
            descending,
            sums,
            stencils,
            records,
            finite,
            element,
            is_innermost,
        };
        plan.descending = plan.in_lanes().filter_map(|access| plan.direction(access)).sum::<i64>() < 0;
        let is_fixed = |access: &&Access| access.kind == Kind::Accumulate && facts.is_fixed(access, *root);
        plan.sums = plan.in_lanes().filter(is_fixed).map(|access| access.op).collect();
        plan.stencils = plan.find_stencils(facts);
        plan.records = records::find(&plan, facts);
        for op in ops.iter().filter(|op| op.is("ad.scale") && !op.has_fast_math("nnan")) {
            let coefficient = op.operand(1);
            let is_outside = !coefficient.is_defined_inside(*root) && coefficient.constant().is_none();
            let is_in_lanes = plan.shapes.varies(op.operand(0)) && !plan.rows.hold(*op);
            if is_outside && is_in_lanes && !plan.finite.contains(&coefficient) {
                plan.finite.push(coefficient);
            }
        }
        Ok(plan)
    }

    /// The shared accesses that are made for all lanes at once.
    pub fn in_lanes(&self) -> impl Iterator<Item = &Access> {
        self.shared.iter().filter(|access| !self.rows.hold(access.op))
    }

    /// How many iterations fill one register.
    pub fn native_lanes(&self) -> i64 {
        self.target.lanes(self.element)
    }

    /// No block is narrower than this.
    pub fn modest_lanes(&self) -> i64 {
        self.target.modest_lanes(self.element)
    }

    pub fn pattern(&self, op: Op) -> &Pattern {
        self.patterns.get(&op).unwrap_or(&Pattern::Private)
    }

    pub fn access(&self, op: Op) -> &Access {
        self.shared.iter().find(|access| access.op == op).expect("the op accesses shared memory")
    }

    /// 1 or -1 if each iteration touches the element after or before that of the one before.
    pub fn direction(&self, access: &Access) -> Option<i64> {
        let Pattern::Strided(stride) = self.pattern(access.op) else { return None };
        [1, -1].into_iter().find(|&sign| *stride == &access.bytes * i128::from(sign))
    }

    /// 1 if lanes are in the order of iterations, and else -1.
    pub fn lane_order(&self) -> i64 {
        if self.descending { -1 } else { 1 }
    }

    pub fn is_in_stencil(&self, op: Op) -> bool {
        self.stencils.iter().any(|stencil| stencil.members.iter().any(|member| member.0 == op))
    }

    fn find_stencils(&self, facts: &Facts) -> Vec<Stencil> {
        let order = self.lane_order();
        let counter = facts.counter(self.root);
        let mut rest: Vec<&Access> = self.shared.iter().collect();
        rest.retain(|access| {
            access.kind == Kind::Accumulate
                && access.op.block() == self.root.body()
                && self.direction(access) == Some(order)
                && !access.base.is_defined_inside(*self.root)
                && access.offset.linear_in(counter).is_some_and(|(_, start)| facts.is_invariant(&start, *self.root))
        });
        let mut stencils = vec![];
        while let Some(&first) = rest.first() {
            let lead = |access: &Access| {
                let (bytes, size) = ((&access.offset - &first.offset).as_constant()?, first.bytes.as_constant()?);
                let alike = access.base == first.base && access.op.operand(0).ty() == first.op.operand(0).ty();
                (alike && bytes % size == 0 && (bytes / size).abs() <= self.modest_lanes().into())
                    .then(|| (bytes / size) as i64 * order)
            };
            let mut members: Vec<(Op, i64)> =
                rest.iter().filter_map(|access| Some((access.op, lead(access)?))).collect();
            rest.retain(|access| lead(access).is_none());
            let (anchor, least) = *members.iter().min_by_key(|member| member.1).expect("the first access is a member");
            members.iter_mut().for_each(|member| member.1 -= least);
            members.retain(|member| member.1 <= self.modest_lanes());
            if members.iter().any(|member| member.1 > 0) {
                stencils.push(Stencil { members, anchor });
            }
        }
        stencils
    }
}

fn pattern(root: ForOp, shapes: &Shapes, facts: &Facts, access: &Access) -> Pattern {
    if !shapes.varies(access.pointer) {
        return Pattern::Same;
    }
    let is_uniform = |poly: &Poly| facts.values(poly).into_iter().all(|value| !shapes.varies(value));
    let linear = access.offset.linear_in(facts.counter(root));
    let linear = linear.filter(|(slope, start)| !shapes.varies(access.base) && is_uniform(slope) && is_uniform(start));
    linear.and_then(|(slope, _)| slope.times(&facts.int(root.step()))).map_or(Pattern::Unrelated, Pattern::Strided)
}
