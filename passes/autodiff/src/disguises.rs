//! Rewrites as integers the words that travel under the wrong type.
//!
//! LLVM gives the whole of a union, or of a Rust enum's field, the type of the one member that a function names. It
//! then copies a `double` as a pointer, or a pointer as a `double`. Only an `i64` is followed as either.

use crate::analysis::{Access, Facts, Interface, Kinds, Origin, Step, moved_operands};
use crate::prepare::Program;
use qopt_ir::{Builder, HashMap, HashSet, Op, Symbols, Type, Use, Value};
use qopt_reversal::structured_targets;

/// How far a word is followed through integer ops, to or from a float.
const DEPTH: usize = 4;

/// Gives the facts about the program that is left.
pub fn remove(program: &Program, interface: &Interface, symbols: &Symbols) -> Facts {
    let ops = program.functions.iter().flat_map(|function| function.walk());
    let is_double = |cast: &Op| cast.is("arith.bitcast") && cast.operand(0).ty() == cast.context().f64();
    let narrowings = ops.filter(is_double).flat_map(|cast| cast.result(0).users()).filter(|user| !is_cast(*user));
    // The C ABI passes a union of a `float` and a `double` as a `double`.
    let hides_floats = narrowings.flat_map(Op::results).any(is_taken_for_float);
    let in_doubles = if hides_floats { Kinds::POINTER | Kinds::F32 } else { Kinds::POINTER };
    loop {
        let facts = Facts::new(program, interface, symbols);
        if !retype(program, &facts, in_doubles, symbols) {
            return facts;
        }
    }
}

fn is_taken_for_float(part: Value) -> bool {
    let narrowed = part.users().filter(|user| user.is("arith.trunci")).map(|user| user.result(0));
    narrowed
        .chain([part])
        .flat_map(Value::users)
        .any(|user| user.is("arith.bitcast") && user.result(0).ty() == user.context().f32())
}

/// Says whether there were any such words. `in_doubles` is what else a `double` may turn out to be.
fn retype(program: &Program, facts: &Facts, in_doubles: Kinds, symbols: &Symbols) -> bool {
    let has_stored_casts =
        facts.flows.steps.iter().fold(false, |any, &(_, step)| store_uncast(step, facts, in_doubles) | any);
    let copies = Copies::new(program, facts, symbols);
    let words: Vec<Value> =
        copies.groups().into_iter().filter(|group| copies.is_disguised(group, in_doubles)).flatten().collect();
    let originals: HashMap<Value, Type> = words.iter().map(|&word| (word, word.ty())).collect();
    let uses: Vec<Use> = words.iter().flat_map(|word| word.uses()).collect();
    let is_kept = |used: &Use| copies.targets.contains_key(used) || copies.is_stored(*used);
    let others: Vec<Use> = uses.into_iter().filter(|used| !is_kept(used)).collect();

    let integer = program.root.context().i64();
    words.iter().for_each(|word| word.set_type(integer));
    for used in copies.order.iter().filter(|used| originals.contains_key(&copies.targets[used][0])) {
        convert(*used, integer);
    }
    for used in others {
        let word = used.user.operand(used.index);
        match is_cast(used.user) && used.user.result(0).ty() == integer {
            true => used.user.replace_with(&[word]),
            false => convert(used, originals[&word]),
        }
    }
    program.functions.iter().filter(|_| !words.is_empty()).for_each(|function| function.update_type());
    has_stored_casts || !words.is_empty()
}

/// Whether an access's place may hold the type that its value, a pointer or a `double`, is not.
fn holds_other(access: &Access, facts: &Facts, in_doubles: Kinds) -> bool {
    let other = if access.value.ty().is_pointer() { Kinds::FLOAT } else { in_doubles };
    facts.layout.at(&facts.points_to, access.pointer, 8).any_of(other)
}

/// Stores an `i64` in place of its cast to such a place. Says whether it did.
fn store_uncast(step: Step, facts: &Facts, in_doubles: Kinds) -> bool {
    let Step::Access(access) = step else { return false };
    let word =
        access.value.defining_op().filter(|&op| is_cast(op) && access.op.is("llvm.store") && access.class.is_none());
    let word = word
        .map(|cast| cast.operand(0))
        .filter(|word| word.ty() == word.context().i64() && holds_other(&access, facts, in_doubles));
    word.inspect(|&word| access.op.set_operand(0, word)).is_some()
}

fn is_cast(op: Op) -> bool {
    matches!(op.name(), "llvm.ptrtoint" | "llvm.inttoptr" | "arith.bitcast")
}

fn convert(used: Use, ty: Type) {
    let value = used.user.operand(used.index);
    let source = value.defining_op().filter(|&op| is_cast(op)).map(|cast| cast.operand(0));
    let name = match (value.ty().is_pointer(), ty.is_pointer()) {
        (true, _) => "llvm.ptrtoint",
        (_, true) => "llvm.inttoptr",
        _ => "arith.bitcast",
    };
    let b = Builder::before(used.user);
    // Upstream crashes when it folds the cast of an undefined value.
    let blank = value
        .defining_op()
        .filter(|op| matches!(op.name(), "llvm.mlir.undef" | "llvm.mlir.poison"))
        .map(|_| b.zero(ty));
    let known = [Some(value), source, blank].into_iter().flatten().find(|value| value.ty() == ty);
    used.user.set_operand(used.index, known.unwrap_or_else(|| b.value(name, &[value], ty)));
}

/// Where the pointers and `double`s of a program are passed on unchanged.
struct Copies<'a> {
    facts: &'a Facts,
    targets: HashMap<Use, Vec<Value>>,
    order: Vec<Use>,
    /// The loads, and the casts from integers, that may give a word of another type.
    sources: Vec<Value>,
    /// The values that are passed a cast of what seems to be the other type.
    cast_in: HashSet<Value>,
}

impl<'a> Copies<'a> {
    fn new(program: &Program, facts: &'a Facts, symbols: &Symbols) -> Self {
        let ops: Vec<Op> = program.functions.iter().flat_map(|function| function.body().descendants()).collect();
        let mut calls = HashMap::<Op, Vec<Op>>::default();
        for &op in &ops {
            program.callee(op, symbols).inspect(|callee| calls.entry(callee.body().terminator()).or_default().push(op));
        }
        let is_word = |value: Value| value.ty() == value.context().ptr() || value.ty() == value.context().f64();
        let mut copies =
            Self { facts, targets: HashMap::default(), order: vec![], sources: vec![], cast_in: HashSet::default() };
        for op in ops {
            let is_source = copies.untyped_access(op).is_some() || is_cast(op);
            copies.sources.extend(op.results().into_iter().filter(|&result| is_source && is_word(result)));
            for index in (0..op.operand_count()).filter(|&index| is_word(op.operand(index))) {
                let used = Use { user: op, index };
                let targets = match (program.callee(op, symbols), calls.get(&op)) {
                    (Some(callee), _) => vec![callee.body().argument(index)],
                    (_, Some(calls)) => calls.iter().map(|call| call.result(index)).collect(),
                    _ if op.is("llvm.freeze") || op.name().ends_with(".select") && moved_operands(op).is_some() => {
                        op.results()
                    }
                    _ => structured_targets(used).unwrap_or_default(),
                };
                if !targets.is_empty() {
                    copies.cast_in.extend(was_other(op.operand(index), facts).then(|| targets[0]));
                    copies.order.push(used);
                    copies.targets.insert(used, targets);
                }
            }
        }
        copies
    }

    fn untyped_access(&self, op: Op) -> Option<Access> {
        match self.facts.flows.try_step(op)? {
            Step::Access(access) if access.class.is_none() && (op.is("llvm.load") || op.is("llvm.store")) => {
                Some(access)
            }
            _ => None,
        }
    }

    fn is_stored(&self, used: Use) -> bool {
        used.index == 0 && self.untyped_access(used.user).is_some_and(|access| access.is_store)
    }

    /// The sets of values that must have one type, and that a source may reach.
    fn groups(&self) -> Vec<Vec<Value>> {
        let passed: HashSet<Value> = self.targets.values().flatten().copied().collect();
        let mut neighbours = HashMap::<Value, Vec<Value>>::default();
        for used in &self.order {
            let (value, targets) = (used.user.operand(used.index), &self.targets[used]);
            let is_member =
                passed.contains(&value) || value.defining_op().and_then(|op| self.untyped_access(op)).is_some();
            for &other in targets.iter().chain(is_member.then_some(&value)) {
                neighbours.entry(targets[0]).or_default().push(other);
                neighbours.entry(other).or_default().push(targets[0]);
            }
        }
        let first_targets =
            |source: Value| source.uses().into_iter().filter_map(|used| Some(self.targets.get(&used)?[0]));
        let starts = |&source: &Value| match source.defining_op().is_some_and(is_cast) {
            true => first_targets(source).collect(),
            false => vec![source],
        };
        let mut seen = HashSet::default();
        let group = |start: Value| {
            let (mut group, mut pending) = (vec![], vec![start]);
            while let Some(value) = pending.pop() {
                if seen.insert(value) {
                    group.push(value);
                    pending.extend(neighbours.get(&value).into_iter().flatten());
                }
            }
            group
        };
        self.sources.iter().flat_map(starts).map(group).filter(|group| !group.is_empty()).collect()
    }

    /// Whether the group's words leave it as they came, and something shows that they may be of the other type.
    fn is_disguised(&self, group: &[Value], in_doubles: Kinds) -> bool {
        let is_pointer = group[0].ty().is_pointer();

        let uses: Vec<Use> = group.iter().flat_map(|value| value.uses()).collect();
        let stores =
            uses.iter().filter(|&&used| self.is_stored(used)).filter_map(|used| self.untyped_access(used.user));
        let stores: Vec<Access> = stores.collect();
        let loads = group.iter().filter_map(|value| self.untyped_access(value.defining_op()?));
        let is_cast_out =
            uses.iter().any(|used| is_cast(used.user) && becomes_other(used.user.result(0), is_pointer, DEPTH));
        // The difference of two pointers is no copy of either.
        let is_passed_on =
            |cast: Op| cast.result(0).users().any(|user| !matches!(user.name(), "arith.subi" | "arith.cmpi"));
        let leaves = !stores.is_empty() || uses.iter().any(|used| is_cast(used.user) && is_passed_on(used.user));
        let was_cast_in = group.iter().any(|value| self.cast_in.contains(value));
        is_cast_out
            || leaves && (was_cast_in || loads.chain(stores).any(|access| holds_other(&access, self.facts, in_doubles)))
    }
}

/// Whether a value is cast from an integer that may be the program's own pointer, or else a float.
fn was_other(value: Value, facts: &Facts) -> bool {
    let Some(word) = value.defining_op().filter(|&op| is_cast(op)).map(|cast| cast.operand(0)) else { return false };
    let is_allocation = |object: usize| matches!(facts.points_to.origins[object], Origin::Allocation(_));
    match value.ty().is_pointer() {
        true => facts.activity.is_varied(word),
        false => word.defined_by("llvm.ptrtoint").is_some() || facts.points_to.objects_of(word).any(is_allocation),
    }
}

/// Whether an integer is soon taken for a float, or else for a pointer.
fn becomes_other(word: Value, is_float: bool, depth: usize) -> bool {
    word.users().any(|user| match user.name() {
        "arith.bitcast" => is_float,
        "llvm.inttoptr" => !is_float,
        "arith.trunci" | "arith.shrui" | "arith.select" => {
            depth > 0 && becomes_other(user.result(0), is_float, depth - 1)
        }
        _ => false,
    })
}
