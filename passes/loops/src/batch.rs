//! Makes a loop that asks for one small derivative in each iteration into a loop that can be vectorised.
//!
//! ```text
//! for i { f.gradient(x + 3 * pick[i], row + 3 * i) }
//!     =>   if the arrays are apart { for most i { body of f.gradient } }   for the other i { f.gradient(..) }
//! ```
//!
//! The function around the loop is then treated as a derivative, so it must do no float arithmetic of its own.

use crate::access::{Access, Facts, Kind, fresh_alias_class};
use crate::emit::{Build, WHOLE_BLOCKS, mark_scaffolding};
use crate::extent::Extent;
use crate::prepare::privatize::privatize_where_possible;
use qopt_ad::attributes::{ALIAS, DERIVATIVE};
use qopt_analysis::{Object, underlying_object};
use qopt_ir::{Builder, Call, ForOp, Function, IntPredicate, Op, Result, Symbols, Value, ValueMap};

/// The inlined loop runs a multiple of this many iterations, so that its vector form leaves none over.
const BATCH: i64 = 16;
const LARGEST_BODY: usize = 2000;

pub fn batch_derivative_calls(module: Op) -> Result<()> {
    let mut symbols = Symbols::new(module);
    for function in module.find_all::<Function>() {
        let ops = function.walk();
        let calls: Vec<Call> = ops.iter().filter_map(|op| op.cast()).collect();
        let is_repeated = |call: &Call| call.ancestors().any(|op| op.is("scf.for") || op.is("scf.while"));
        if function.has_attr(DERIVATIVE)
            || !calls.iter().any(is_repeated)
            || !calls.iter().all(|&call| symbols.callee(call).is_some_and(is_small_derivative))
            || ops.iter().any(|&op| rounds(op))
        {
            continue;
        }
        hoist_variables(function, &symbols);
        function.run_pipeline("loop-invariant-code-motion,cse,while-to-for,qopt-canonicalize,cse")?;
        let loops = function.find_all::<ForOp>().into_iter().filter(|root| root.find_all::<ForOp>().len() == 1);
        for root in loops.filter(|root| !root.find_all::<Call>().is_empty()) {
            if batch(root, &mut symbols).is_some() {
                function.set_attr(DERIVATIVE, module.context().unit_attr());
            }
        }
        // Calls at one point with different seeds come to share their forward sweep: first indices, then all else.
        for _ in 0..if function.has_attr(DERIVATIVE) { 2 } else { 0 } {
            crate::traffic::merge_accesses(function);
            function.run_pipeline("cse")?;
        }
        function.run_pipeline("qopt-canonicalize,cse")?;
    }
    Ok(())
}

fn is_small_derivative(function: Function) -> bool {
    let ops = function.walk().split_off(1);
    let is_simple = |op: &Op| {
        op.is("scf.if") || op.region_count() == 0 && op.cast::<Call>().is_none() && !op.name().starts_with("ad.tape")
    };
    function.has_attr(DERIVATIVE)
        && function.region(0).blocks().len() == 1
        && ops.len() <= LARGEST_BODY
        && ops.iter().all(is_simple)
}

fn rounds(op: Op) -> bool {
    op.dialect() == "math" || ["arith.addf", "arith.subf", "arith.mulf", "arith.divf"].contains(&op.name())
}

/// Loads global counts and pointers once, at the start, if the function and its callees write nothing but floats.
fn hoist_variables(function: Function, symbols: &Symbols) {
    let callees = function.find_all::<Call>().into_iter().filter_map(|call| symbols.callee(call));
    let bodies = callees.chain([function]).flat_map(|body| body.walk().split_off(1));
    let writes_floats = |op: Op| match op.name() {
        "llvm.store" | "ad.accumulate" if op.operand(0).ty().is_float() => true,
        "llvm.store" => matches!(underlying_object(op.operand(1)), Object::Allocation(_)),
        "llvm.intr.memset" | "llvm.intr.memcpy" => matches!(underlying_object(op.operand(0)), Object::Allocation(_)),
        _ => op.region_count() > 0 || op.cast::<Call>().is_some() || op.is_terminator() || is_harmless(op),
    };
    if !bodies.into_iter().all(writes_floats) {
        return;
    }
    let entry = Builder::at_start(function.body());
    for load in function.walk().into_iter().filter(|op| op.is("llvm.load") && !qopt_analysis::is_ordered(*op)) {
        let address = load.operand(0).defined_by("llvm.mlir.addressof");
        let variable = address.and_then(|address| symbols.get(address.attr("global_name")?.as_symbol()?));
        let ty = load.result(0).ty();
        // A float that overwrote a variable of another type would be a fault of the program.
        let is_whole = variable.and_then(|variable| variable.attr("global_type")?.as_type()) == Some(ty);
        let is_weak = variable
            .and_then(|variable| variable.attr("linkage"))
            .is_some_and(|linkage| linkage.to_string().contains("extern_weak"));
        if let Some(address) = address.filter(|_| is_whole && !is_weak && (ty.is_pointer() || ty.is_integer())) {
            load.replace_with(&[entry.load(ty, entry.clone_op(address, &mut ValueMap::new()).result(0))]);
        }
    }
}

fn is_harmless(op: Op) -> bool {
    Facts::default().accesses(op).is_ok_and(|accesses| accesses.iter().all(|access| access.kind == Kind::Read))
}

fn batch(root: ForOp, symbols: &mut Symbols) -> Option<()> {
    let b = Builder::before(*root);
    if root.step().constant_int() != Some(1) || root.is_unsigned() {
        return None;
    }
    let inlined = b.clone_op(*root, &mut ValueMap::new()).cast::<ForOp>()?;
    for call in inlined.find_all::<Call>() {
        let body = symbols.callee(call)?.body();
        call.replace_with(&Builder::before(*call).clone_body(body, &call.arguments(), &mut ValueMap::new()));
    }
    // What held within one call need not hold between two.
    inlined
        .walk()
        .into_iter()
        .for_each(|op| [ALIAS, "alias_scopes", "noalias_scopes"].into_iter().for_each(|name| op.remove_attr(name)));
    privatize_where_possible(inlined, root, symbols);
    let b = Builder::before(*inlined);
    let Some(apart) = separate_arrays(&b, inlined) else {
        inlined.erase();
        return None;
    };
    let count = b.select(apart, b.andi(b.trip_count(root), b.long(-BATCH)), b.long(0));
    let middle = b.addi(root.lower(), b.cast_signed(count, root.lower().ty()));
    inlined.set_attr(WHOLE_BLOCKS, b.i64_attr(BATCH));
    inlined.set_operand(1, b.minsi(middle, root.upper()));
    root.set_operands(&[&[middle, root.upper(), root.step()], &inlined.results()[..]].concat());
    mark_scaffolding(root);
    Some(())
}

/// Gives each array of the loop an alias class of its own, and returns the test under which that is true.
fn separate_arrays(b: &Builder, root: ForOp) -> Option<Value> {
    let facts = Facts::default();
    let mut arrays: Vec<Vec<Access>> = vec![];
    for access in facts.accesses(*root).ok()? {
        match arrays.iter_mut().find(|array| array[0].base == access.base) {
            Some(array) => array.push(access),
            None => arrays.push(vec![access]),
        }
    }
    let is_own = |array: &Vec<Access>| matches!(underlying_object(array[0].base), Object::Allocation(own) if own.is_defined_inside(*root));
    let is_written = |array: &[Access]| array.iter().any(|access| access.kind != Kind::Read);
    let shared: Vec<&Vec<Access>> = arrays.iter().filter(|array| !is_own(array)).collect();
    let extents = shared.iter().map(|array| Extent::of_all(array, root, &facts)).collect::<Option<Vec<_>>>()?;
    let mut tables = extents.iter().flatten().flat_map(|extent| &extent.tables);
    let is_changed = |table: &Access| shared.iter().any(|array| array[0].base == table.base && is_written(array));
    // An index that was read from overwritten memory must not be used to read another.
    let is_chained = extents.iter().flatten().any(|extent| {
        extent
            .tables
            .iter()
            .any(|table| facts.values(&table.offset).iter().any(|&v| v != root.counter() && v.is_defined_inside(*root)))
    });
    if shared.iter().any(|array| array[0].base.is_defined_inside(*root)) || tables.any(is_changed) || is_chained {
        return None;
    }
    let bounds = |(array, extents): (&&Vec<Access>, &Vec<Extent>)| {
        let empty = vec![b.long(i64::MAX / 2), b.long(i64::MIN / 2)];
        let offsets = Extent::include(extents, b, &facts, None, empty);
        [0, 1].map(|end| b.offset_by(array[0].base, offsets[end]))
    };
    let bounds: Vec<[Value; 2]> = shared.iter().zip(&extents).map(bounds).collect();
    let mut apart = b.boolean(true);
    for (i, j) in (0..shared.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        if (is_written(shared[i]) || is_written(shared[j]))
            && facts.may_share_object(shared[i][0].base, shared[j][0].base)
        {
            let before = |i: usize, j: usize| b.compare_pointers(IntPredicate::Ule, bounds[i][1], bounds[j][0]);
            apart = b.andi(apart, b.ori(before(i, j), before(j, i)));
        }
    }
    for array in
        arrays.iter().filter(|array| array.iter().all(|access| crate::access::accessed_pointers(access.op).len() == 1))
    {
        let class = fresh_alias_class(*root);
        array.iter().for_each(|access| access.op.set_attr(ALIAS, class));
    }
    Some(apart)
}
