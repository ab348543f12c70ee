//! The memory accesses of a loop, and the questions about them that this crate puts to the analysis.

use crate::emit::Build;
use qopt_ad::attributes::ALIAS;
use qopt_analysis::{
    AccessKind, Analysis, Atom, AtomKind, Conditions, Formula, Interval, Loop, Moments, Poly, Sign, is_ordered,
};
use qopt_ir::{Attr, Block, Builder, Call, ForOp, Function, HashMap, IfOp, Op, Symbols, Type, Value, ValueMap};
use std::cell::RefCell;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    Write,
    /// Commutes with other accumulations.
    Accumulate,
}

#[derive(Clone)]
pub struct Access {
    pub op: Op,
    pub kind: Kind,
    pub pointer: Value,
    /// The pointer is `offset` bytes after `base`.
    pub base: Value,
    pub offset: Poly,
    pub bytes: Poly,
}

impl Access {
    fn general(&self) -> qopt_analysis::Access {
        let bytes = Some((self.offset.clone(), self.bytes.clone()));
        qopt_analysis::Access { op: self.op, kind: AccessKind::Write, base: self.base, bytes, facts: vec![] }
    }
}

pub fn callee(op: Op) -> Option<&'static str> {
    op.cast::<Call>()?.callee()
}

/// Whether an op gives fresh memory whose size is proportional to its first operand.
pub fn is_allocation(op: Op) -> bool {
    op.is("ad.tape_alloc") || op.is("llvm.alloca") || matches!(callee(op), Some("malloc" | "calloc"))
}

/// Whether an op only tells the optimiser something.
pub fn is_hint(op: Op) -> bool {
    let names =
        ["lifetime.start", "lifetime.end", "assume", "experimental.noalias.scope.decl", "dbg.value", "prefetch"];
    op.name().strip_prefix("llvm.intr.").is_some_and(|name| names.contains(&name))
}

/// What an op that is a plain access does to which pointer. Empty for any other op.
pub fn accessed_pointers(op: Op) -> Vec<(Kind, Value)> {
    let uses: &[(Kind, usize)] = match op.name() {
        "llvm.load" | "llvm.intr.masked.load" => &[(Kind::Read, 0)],
        "llvm.store" | "llvm.intr.masked.store" => &[(Kind::Write, 1)],
        "ad.accumulate" => &[(Kind::Accumulate, 1)],
        "llvm.intr.memset" => &[(Kind::Write, 0)],
        "llvm.intr.memcpy" | "llvm.intr.memmove" => &[(Kind::Write, 0), (Kind::Read, 1)],
        _ => return vec![],
    };
    uses.iter().filter(|_| !is_ordered(op)).map(|&(kind, index)| (kind, op.operand(index))).collect()
}

/// Whether an access is to the arrays that the reversal engine put on the tape.
pub fn is_on_tape(op: Op) -> bool {
    op.attr(ALIAS).and_then(Attr::as_ints).is_some_and(|classes| classes.iter().all(|&class| class < 0))
}

/// An alias class that no access in the function around `op` has yet.
pub fn fresh_alias_class(op: Op) -> Attr {
    let function = op.enclosing::<Function>().expect("the op is in a function");
    let taken = function.walk().into_iter().filter_map(|op| op.attr(ALIAS)?.as_ints()).flatten();
    op.context().i32_array_attr(&[taken.max().map_or(0, |last| last.max(0) as i32 + 1)])
}

fn are_independent(analysis: &mut Analysis, a: &Access, b: &Access, moments: &Moments) -> bool {
    let mut conditions = Conditions::default();
    analysis.independence(&a.general(), &b.general(), moments, &mut conditions) && conditions.is_empty()
}

/// An [`Analysis`] that can be shared. Make a new one after changing addresses or bounds.
#[derive(Default)]
pub struct Facts {
    analysis: RefCell<Analysis>,
    accesses: RefCell<HashMap<Op, Option<Vec<Access>>>>,
}

impl Facts {
    /// Facts for which the calls in `function` that never return, such as those of failed checks, touch no memory.
    /// They hold for the runs that get to its end.
    pub fn of_completed_runs(function: Function) -> Self {
        let symbols = Symbols::new(*function);
        let exits = function.walk().into_iter().filter(|&op| qopt_reversal::never_returns(op, &symbols));
        Self { accesses: RefCell::new(exits.map(|op| (op, Some(vec![]))).collect()), ..Self::default() }
    }

    /// The accesses in `scope`, in program order, or else an op with other effects.
    pub fn accesses(&self, scope: Op) -> Result<Vec<Access>, Op> {
        let mut all = vec![];
        for op in scope.walk() {
            let releases_more = op.is("ad.tape_release") && !op.operand(0).is_defined_inside(scope);
            let mut known = self.accesses.borrow_mut();
            let own = known.entry(op).or_insert_with(|| self.accesses_of(op)).as_ref();
            all.extend(own.filter(|_| !releases_more).ok_or(op)?.iter().cloned());
        }
        Ok(all)
    }

    fn accesses_of(&self, op: Op) -> Option<Vec<Access>> {
        let pointers = accessed_pointers(op);
        if pointers.is_empty() {
            let manages_memory = is_allocation(op) || callee(op) == Some("free");
            let is_pure = op.has_attr(qopt_reversal::PURE) || op.region_count() == 0 && op.is_effect_free();
            let is_known = ["scf.for", "scf.if", "scf.while", "ad.tape_mark", "ad.tape_release"].contains(&op.name());
            return (is_known || manages_memory || is_hint(op) || is_pure).then(Vec::new);
        }
        let bytes = match op.name().starts_with("llvm.intr.mem") {
            true => self.size(op.operand(2)),
            false => i128::from(op.results().first().copied().unwrap_or(op.operand(0)).ty().size()?).into(),
        };
        let access = |(kind, pointer)| {
            let analysis = &mut *self.analysis.borrow_mut();
            let address = analysis.address(pointer);
            Access {
                op,
                kind,
                pointer,
                base: address.base,
                offset: analysis.refine(&address.offset, op),
                bytes: bytes.clone(),
            }
        };
        Some(pointers.into_iter().map(access).collect())
    }

    /// Whether two accesses can ever touch the same bytes, whatever their offsets.
    pub fn may_alias(&self, a: &Access, b: &Access) -> bool {
        let function = a.op.ancestors().find(|op| op.cast::<Function>().is_some()).unwrap_or(a.op);
        self.analysis.borrow_mut().may_alias(&a.general(), &b.general(), function)
    }

    pub fn may_share_object(&self, a: Value, b: Value) -> bool {
        self.analysis.borrow_mut().may_share_object(a, b)
    }

    /// Whether two accesses can change places.
    pub fn commute(&self, a: &Access, b: &Access) -> bool {
        a.kind == b.kind && a.kind != Kind::Write || !self.may_alias(a, b)
    }

    /// Whether `second` provably stays off the bytes of `first` when it runs later: in a later iteration of `scope` if
    /// that is a loop around both, and else anywhere in `scope`.
    pub fn misses_later(&self, first: &Access, second: &Access, scope: Op) -> bool {
        let analysis = &mut *self.analysis.borrow_mut();
        let repeated = scope.cast::<Loop>().filter(|_| scope.contains(first.op));
        let counters = repeated.map(|repeated| analysis.counters(repeated, scope));
        let moments = Moments {
            within: scope,
            relation: counters.map_or(Formula::TRUE, |(now, later)| Formula::less(now, later)),
        };
        are_independent(analysis, first, second, &moments)
    }

    /// Whether two accesses provably touch different bytes, whenever in one run of `scope` each is made.
    pub fn never_meet(&self, a: &Access, b: &Access, scope: Op) -> bool {
        are_independent(&mut self.analysis.borrow_mut(), a, b, &Moments { within: scope, relation: Formula::TRUE })
    }

    /// Whether an access has one address all the while that `scope` runs.
    pub fn is_fixed(&self, access: &Access, scope: Op) -> bool {
        !access.base.is_defined_inside(scope) && self.is_invariant(&access.offset, scope)
    }

    pub fn counter(&self, root: ForOp) -> Atom {
        self.analysis.borrow_mut().atom_of(root.counter())
    }

    /// Whether a loop's counter is a machine integer that does not wrap when it is read as signed.
    pub fn has_plain_counter(&self, root: ForOp) -> bool {
        qopt_analysis::is_machine_integer(root.counter())
            && (!root.is_unsigned() || self.analysis.borrow_mut().unsigned(root.counter()) == self.counter(root).into())
    }

    /// Inclusive bounds on a loop's counter. If there are none, both are the counter itself.
    pub fn range(&self, root: ForOp) -> (Poly, Poly) {
        let counter = Poly::from(self.counter(root));
        if !self.has_plain_counter(root) {
            return (counter.clone(), counter);
        }
        let analysis = &mut *self.analysis.borrow_mut();
        let read = if root.is_unsigned() { Analysis::unsigned } else { Analysis::signed };
        let [lower, upper] = [root.lower(), root.upper()].map(|bound| {
            let bound = read(analysis, bound);
            analysis.refine(&bound, *root)
        });
        (lower, upper - 1)
    }

    /// The bytes from a pointer's base to it.
    pub fn offset_of(&self, pointer: Value) -> Poly {
        self.analysis.borrow_mut().address(pointer).offset
    }

    pub fn int(&self, value: Value) -> Poly {
        self.analysis.borrow_mut().signed(value)
    }

    /// A signed integer, as simple as the facts at `at` make it.
    pub fn int_at(&self, value: Value, at: Op) -> Poly {
        self.refined(&self.int(value), at)
    }

    pub fn refined(&self, poly: &Poly, at: Op) -> Poly {
        self.analysis.borrow_mut().refine(poly, at)
    }

    /// A number of bytes or elements, which is taken modulo 2^64 as an address is.
    pub fn size(&self, value: Value) -> Poly {
        let analysis = &mut *self.analysis.borrow_mut();
        let size = analysis.unsigned(value);
        analysis.modulo_width(&size, 64)
    }

    pub fn min(&self, a: &Poly, b: &Poly) -> Poly {
        self.analysis.borrow_mut().min(a, b)
    }

    pub fn values(&self, poly: &Poly) -> Vec<Value> {
        self.analysis.borrow().values(poly)
    }

    pub fn is_invariant(&self, poly: &Poly, scope: Op) -> bool {
        self.analysis.borrow().is_invariant(poly, scope)
    }

    pub fn is_non_negative(&self, poly: &Poly, at: Op) -> bool {
        poly.as_constant().map_or_else(|| self.analysis.borrow_mut().is_non_negative(poly, at), |number| number >= 0)
    }

    /// Whether, at `at`, the branch around `side` is known to take that side if `premise` is not negative.
    pub fn is_taken_if(&self, side: Block, premise: &Poly, at: Op) -> bool {
        let Some(branch) = side.parent().and_then(Op::cast::<IfOp>) else { return false };
        let analysis = &mut *self.analysis.borrow_mut();
        let taken = analysis.condition(branch.condition()).with_truth(side == branch.then_block());
        analysis.proves(at, &taken.or(Formula::less(premise, 0)))
    }

    /// For an atom that is a polynomial wrapped to a machine integer: that polynomial, and where it does not wrap.
    pub fn as_wrapped(&self, atom: Atom) -> Option<(Poly, Interval)> {
        match self.analysis.borrow().atom(atom) {
            AtomKind::Wrap(poly, width, sign) => Some((poly.clone(), Interval::of_type(*width, *sign))),
            _ => None,
        }
    }

    /// The fixed limits of an atom that changes in `scope`, if it is made of minima and maxima that have such limits.
    pub fn clamp(&self, atom: Atom, scope: Op) -> Option<[Poly; 2]> {
        let poly = Some(Poly::from(atom)).filter(|poly| !self.is_invariant(poly, scope))?;
        Some([self.limit(&poly, scope, false)?, self.limit(&poly, scope, true)?])
    }

    fn limit(&self, poly: &Poly, scope: Op, is_upper: bool) -> Option<Poly> {
        let (moving, fixed) = poly.partition(|atoms, _| atoms.iter().any(|&a| !self.is_invariant(&a.into(), scope)));
        if moving.is_zero() {
            return Some(fixed);
        }
        let kind = self.analysis.borrow().atom(moving.as_atom()?).clone();
        let (AtomKind::Min(x, y) | AtomKind::Max(x, y)) = &kind else { return None };
        let (x, y) = (self.limit(x, scope, is_upper), self.limit(y, scope, is_upper));
        let extreme = if is_upper { Analysis::max } else { Analysis::min };
        let either_suffices = is_upper == matches!(kind, AtomKind::Min(..));
        Some(fixed + if either_suffices { x.or(y)? } else { extreme(&mut self.analysis.borrow_mut(), &x?, &y?) })
    }

    /// Computes, without overflow, whether a polynomial is not negative.
    pub fn emit_is_non_negative(&self, b: &Builder, poly: &Poly) -> Value {
        self.analysis.borrow_mut().emit_formula(b, &Formula::NonNegative(poly.clone()))
    }

    /// Computes a polynomial modulo 2^64 from the copies of its values. Unlike the analysis's own emitter it sets no
    /// overflow flags, whose proofs would take longer than all the rest of vectorising.
    pub fn emit(&self, b: &Builder, poly: &Poly, copies: &ValueMap) -> Value {
        self.emit_as(b, poly, copies, b.i64())
    }

    /// In `i128`, the coefficients must fit `i64`.
    fn emit_as(&self, b: &Builder, poly: &Poly, copies: &ValueMap, ty: Type) -> Value {
        let term = |(monomial, coefficient): (&[Atom], i128)| {
            let factor = |&atom: &Atom| {
                let is_natural = self.analysis.borrow_mut().interval(&atom.into()).low >= 0;
                (if is_natural { Builder::cast_unsigned } else { Builder::cast_signed })(
                    b,
                    self.emit_atom(b, atom, copies),
                    ty,
                )
            };
            let scale =
                (coefficient != 1 || monomial.is_empty()).then(|| b.cast_signed(b.long(coefficient as i64), ty));
            monomial.iter().map(factor).chain(scale).reduce(|x, y| b.muli(x, y)).expect("a term has a factor")
        };
        poly.terms().map(term).reduce(|sum, term| b.addi(term, sum)).unwrap_or_else(|| b.int(ty, 0))
    }

    /// The type in which polynomials can be computed without wrapping, if that is easy to see.
    fn exact_type(&self, b: &Builder, polys: &[&Poly]) -> Option<Type> {
        let interval = |poly: &Poly| self.analysis.borrow_mut().interval(poly);
        let is_machine_number =
            |atom: Atom| Interval::I64.contains(interval(&atom.into())) || self.as_wrapped(atom).is_some();
        let is_linear = |poly: &&Poly| {
            poly.degree() <= 1 && poly.terms().all(|(_, c)| c.abs() < 1 << 48) && poly.atoms().all(is_machine_number)
        };
        let fits = polys.iter().all(|poly| Interval::I64.contains(interval(poly)));
        if fits { Some(b.i64()) } else { polys.iter().all(is_linear).then(|| b.int_type(128)) }
    }

    fn emit_atom(&self, b: &Builder, atom: Atom, copies: &ValueMap) -> Value {
        let (kind, emit) = (self.analysis.borrow().atom(atom).clone(), |poly: &Poly| self.emit(b, poly, copies));
        let exactly = |combine: fn(&Builder, Value, Value) -> Value, x: &Poly, y: &Poly| {
            let ty = self.exact_type(b, &[x, y])?;
            Some(b.cast_signed(combine(b, self.emit_as(b, x, copies, ty), self.emit_as(b, y, copies, ty)), b.i64()))
        };
        let simple = match &kind {
            AtomKind::Min(x, y) => exactly(Builder::minsi, x, y),
            AtomKind::Max(x, y) => exactly(Builder::maxsi, x, y),
            AtomKind::Quotient(x, y) => {
                let power = y.as_constant().filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
                power.and_then(|power| exactly(Builder::shrsi, x, &Poly::constant(power.ilog2().into())))
            }
            _ => None,
        };
        match &kind {
            _ if let Some(value) = simple => value,
            AtomKind::Value(value) if !value.ty().is_pointer() => b.cast_signed(copies.apply(*value), b.i64()),
            AtomKind::Wrap(poly, width, Sign::Signed) => {
                b.cast_signed(b.cast_signed(emit(poly), b.int_type(*width)), b.i64())
            }
            AtomKind::Wrap(poly, width, _) => b.cast_unsigned(b.cast_signed(emit(poly), b.int_type(*width)), b.i64()),
            _ => {
                let last_before = b.anchor().map_or(b.block().last(), Op::previous);
                let value = self.analysis.borrow_mut().emit(b, &atom.into());
                let first = last_before.map_or(b.block().first(), Op::next);
                let emitted = std::iter::successors(first, |op| op.next()).take_while(|&op| Some(op) != b.anchor());
                emitted.for_each(|op| copies.remap(op));
                value
            }
        }
    }
}
