//! Runs the first and last few iterations of a loop on their own, if only they wrap around or meet a boundary.
//!
//! ```text
//! for i in 0..n { x[(i + 1) % n]; if i > 0 { .. } }   =>   for i in 0..1 { as before }
//!                                                          for i in 1..n - 1 { x[i + 1]; .. }
//!                                                          for i in n - 1..n { as before }
//! ```
//!
//! The loop in the middle can then be vectorised. Takes innermost loops that count up by one.

use crate::access::Facts;
use crate::emit::{Build, WHOLE_BLOCKS, mark_scaffolding};
use qopt_analysis::Poly;
use qopt_ir::{Builder, ForOp, Function, IntPredicate, Op, Value, ValueMap};

/// The most iterations that are taken off either end.
const WIDEST_BOUNDARY: i128 = 4;

/// In ops. The loop is copied twice.
const LARGEST_BODY: usize = 400;

/// How many iterations to leave out at the start and at the end.
type Margins = [i128; 2];

/// What an op gives between the margins.
enum Interior {
    Truth(bool),
    /// Of a division or a remainder. If there is a `room`, the dividend is known not to wrap only where that is not
    /// negative.
    Quotient {
        quotient: i64,
        room: Option<Poly>,
    },
}

pub fn split_boundaries(function: Function) {
    let is_candidate = |op: Op| op.is("arith.cmpi") || is_division(op);
    let mut loops = function.find_all::<ForOp>();
    loops.retain(|root| root.walk().len() <= LARGEST_BODY);
    loops.retain(|root| root.find_all::<ForOp>().len() == 1 && root.walk().into_iter().any(is_candidate));
    let facts = Facts::default();
    // From the last loop to the first, so that no fact that is still needed speaks of a replaced value.
    for root in loops.into_iter().rev() {
        let is_plain = root.step().constant_int() == Some(1) && !root.is_unsigned() && facts.has_plain_counter(root);
        if !is_plain || crate::is_launch(*root) || crate::vectorize::cost::constant_trips(root).is_some_and(|n| n < 16)
        {
            continue;
        }
        let ops = root.walk().into_iter().filter(|&op| is_candidate(op));
        let found: Vec<_> = ops.filter_map(|op| Some((op, Line { root, facts: &facts }.interior(op)?))).collect();
        let margins = [0, 1].map(|end| found.iter().map(|(_, (margins, _))| margins[end]).max().unwrap_or(0));
        if margins != [0, 0] {
            root.remark("the loop's boundaries run on their own");
            let rooms: Vec<&Poly> = found.iter().filter_map(|(_, (_, interior))| interior.room()).collect();
            let b = Builder::before(*root);
            let fits =
                rooms.into_iter().fold(b.boolean(true), |all, room| b.andi(all, facts.emit_is_non_negative(&b, room)));
            split(root, margins, fits);
            found.into_iter().for_each(|(op, (_, interior))| op.replace_with(&[interior.emit(op)]));
        }
    }
}

fn is_division(op: Op) -> bool {
    matches!(op.name(), "arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui")
}

/// Questions about numbers that grow or shrink by one in each iteration of `root`.
struct Line<'a> {
    root: ForOp,
    facts: &'a Facts,
}

impl Line<'_> {
    fn interior(&self, op: Op) -> Option<(Margins, Interior)> {
        op.operands().into_iter().all(qopt_analysis::is_machine_integer).then_some(())?;
        let [x, y] = [0, 1].map(|index| self.facts.int_at(op.operand(index), op));
        if is_division(op) {
            // LLVM drops the flags of `i + n - 1` when it reorders the sum.
            let wrapped = x
                .as_atom()
                .and_then(|atom| self.facts.as_wrapped(atom))
                .filter(|_| self.facts.is_invariant(&y, *self.root));
            let x = wrapped.as_ref().map_or(&x, |(inner, _)| inner);
            // With `0 <= x - q * y < y` and a small `q`, both are positive, so their signedness does not matter.
            return (0..3).find_map(|quotient| {
                let rest = x - &y * quotient;
                let margins = widest(self.stays_natural(&rest)?, self.stays_natural(&(&y - &rest - 1))?);
                let room = wrapped.as_ref().map(|(_, range)| -(&y * (quotient + 1)) + range.high);
                Some((margins, Interior::Quotient { quotient: quotient as i64, room }))
            });
        }
        use IntPredicate::*;
        let predicate = IntPredicate::of(op)?;
        let is_signed = matches!(predicate, Eq | Ne | Slt | Sle | Sgt | Sge);
        (is_signed || [&x, &y].iter().all(|poly| self.facts.is_non_negative(poly, op))).then_some(())?;
        let (is_above, is_below) =
            (matches!(predicate, Ne | Sgt | Sge | Ugt | Uge), matches!(predicate, Ne | Slt | Sle | Ult | Ule));
        let if_equal = matches!(predicate, Eq | Sle | Sge | Ule | Uge);
        [(&x - &y, is_above), (&y - &x, is_below)].into_iter().find_map(|(gap, truth)| {
            Some((self.stays_natural(&(gap - i128::from(truth != if_equal)))?, Interior::Truth(truth)))
        })
    }

    /// The margins between which a number is not negative.
    fn stays_natural(&self, poly: &Poly) -> Option<Margins> {
        let (slope, rest) = poly.linear_in(self.facts.counter(self.root))?;
        let slope = slope.as_constant().filter(|slope| slope.abs() == 1)?;
        let (first, last) = self.facts.range(self.root);
        let least = rest + if slope > 0 { first } else { -last };
        let least = self.facts.refined(&least, self.root.body().terminator());
        let margin = (-least.as_constant()?).max(0);
        (margin <= WIDEST_BOUNDARY).then_some(if slope > 0 { [margin, 0] } else { [0, margin] })
    }
}

fn widest(a: Margins, b: Margins) -> Margins {
    [a[0].max(b[0]), a[1].max(b[1])]
}

impl Interior {
    fn room(&self) -> Option<&Poly> {
        if let Self::Quotient { room, .. } = self { room.as_ref() } else { None }
    }

    fn emit(&self, op: Op) -> Value {
        let (b, ty) = (Builder::before(op), op.result(0).ty());
        match *self {
            Self::Truth(truth) => b.boolean(truth),
            Self::Quotient { quotient, .. } if op.name().contains("div") => b.int(ty, quotient),
            Self::Quotient { quotient, .. } => b.subi(op.operand(0), b.muli(op.operand(1), b.int(ty, quotient))),
        }
    }
}

/// Leaves `root` with the iterations between the margins, if `fits` holds, and else with none.
fn split(root: ForOp, [head, tail]: Margins, fits: Value) {
    let (b, ty) = (Builder::before(*root), root.counter().ty());
    let (lower, upper, count) = (root.lower(), root.upper(), b.trip_count(root));
    // A loop that is too short for both margins runs whole as the first of them.
    let has_interior = b.andi(fits, b.cmpi(IntPredicate::Sgt, count, b.long((head + tail) as i64)));
    let start = b.select(has_interior, b.addi(lower, b.int(ty, head as i64)), if head > 0 { upper } else { lower });
    let end = b.select(has_interior, b.subi(upper, b.int(ty, tail as i64)), start);
    let boundary = |b: &Builder, bounds: [Value; 2], inits: &[Value]| {
        let copy: ForOp = b.clone_op(*root, &mut ValueMap::new()).cast().expect("it is a loop");
        copy.set_operands(&[&bounds[..], &[root.step()], inits].concat());
        mark_scaffolding(copy);
        copy.results()
    };
    root.remove_attr(WHOLE_BLOCKS);
    let inits = if head > 0 { boundary(&b, [lower, start], &root.inits()) } else { root.inits() };
    if tail > 0 {
        let uses = root.results().into_iter().map(Value::uses).collect::<Vec<_>>();
        let results = boundary(&Builder::after(*root), [end, upper], &root.results());
        for (uses, result) in uses.into_iter().zip(results) {
            uses.into_iter().for_each(|using| using.user.set_operand(using.index, result));
        }
    }
    // The clamps change nothing, and tell later passes that the counter stays in its old range.
    let [start, end] = [start, end].map(|bound| b.apply("llvm.freeze", &[bound]));
    root.set_operands(&[&[b.maxsi(start, lower), b.minsi(end, upper), root.step()], &inits[..]].concat());
}
