//! Takes the OpenMP runtime out of the slice, and leaves sequential code that says which loops are parallel.
//!
//! A region that only shares out work runs as a team of one, and its loops are the parallel ones. A region whose
//! threads ask who they are runs once for each of them, and that loop is the parallel one. A task runs where it is made.
//! The calls named in [`qopt_markers::names::openmp`] carry this through LLVM's passes to `mark-parallel-loops`.

mod tasks;
mod team;
mod worksharing;

use crate::flatten::callees_first;
use qopt_ir::HashSet;
use qopt_ir::llvm::{Builder, Linkage, Module, Result, Target, Type, Value};
use worksharing::Member;

const IDENTITY: [&str; 2] = ["omp_get_thread_num", "omp_get_num_threads"];
const WORKSHARING: [&str; 5] =
    ["__kmpc_for_static_init_", "__kmpc_dispatch_init_", "__kmpc_single", "__kmpc_master", "__kmpc_masked"];
const BARRIER: &str = "__kmpc_barrier";

/// The slice, with the functions of `runtime.ll` in it.
#[derive(Clone, Copy)]
struct Runtime<'a> {
    slice: &'a Module,
    target: &'a Target,
}

pub fn serialize(slice: &Module, target: &Target) -> Result<()> {
    if !slice.functions().iter().any(|function| function.name().starts_with("__kmpc_")) {
        return Ok(());
    }
    let own = Module::parse(include_bytes!("runtime.ll"), "runtime.ll")?;
    target.adopt(&own);
    let helpers: Vec<_> = own.definitions().into_iter().map(Value::name).collect();
    slice.link(own)?;
    let runtime = Runtime { slice, target };
    runtime.run_tasks_at_once();
    while let Some(start) = runtime.calls_of("__kmpc_serialized_parallel").pop() {
        runtime.replace_serial_region(start)?;
    }
    while let Some(fork) = runtime.calls_of("__kmpc_fork_call").pop() {
        runtime.replace_fork(fork.into_plain_call())?;
    }
    // These are outside any region, or behind a pointer.
    slice.definitions().into_iter().for_each(|function| runtime.share_work(function, Member::Alone));
    helpers.iter().filter_map(|name| slice.function(name)).for_each(|helper| helper.set_linkage(Linkage::Internal));

    let is_missing = |function: &Value| function.is_declaration() && function.name().starts_with("__kmpc_");
    match slice.functions().into_iter().filter(is_missing).flat_map(Value::call_sites).next() {
        Some(call) => Err(unsupported(call)),
        None => Ok(()),
    }
}

fn unsupported(call: Value) -> qopt_ir::llvm::Error {
    let name = call.callee().name();
    call.error(format!(
        "cannot differentiate this OpenMP construct (`{name}`); regions, loops, sections and tasks can be"
    ))
}

/// The calls in `function` of functions whose names start with one of these.
fn calls_in(function: Value, prefixes: &[&str]) -> Vec<Value> {
    let is_wanted = |call: &Value| prefixes.iter().any(|prefix| call.callee().name().starts_with(prefix));
    function.calls().into_iter().filter(is_wanted).collect()
}

fn replace_call(call: Value, result: Value) {
    let call = call.into_plain_call();
    call.replace_uses(result);
    call.erase();
}

impl Runtime<'_> {
    fn helper(self, name: &str) -> Value {
        self.slice.function(&format!("qopt.omp.{name}")).unwrap_or_else(|| panic!("runtime.ll lacks {name}"))
    }

    fn calls_of(self, name: &str) -> Vec<Value> {
        self.slice.function(name).map(Value::call_sites).unwrap_or_default()
    }

    /// Where an `if` clause is false, the region's function is called directly, after `start`.
    fn replace_serial_region(self, start: Value) -> Result<()> {
        let mut following = std::iter::successors(start.next(), |instruction| instruction.next());
        let call = following.find(|call| call.is_call() && !call.callee().is_declaration());
        let call = call.ok_or_else(|| unsupported(start))?.into_plain_call();
        start.erase();
        let member = self.member_of(call.callee());
        self.call_alone(call, member, &call.arguments()[2..]);
        Ok(())
    }

    /// `__kmpc_fork_call(place, count, region, shared…)`
    fn replace_fork(self, fork: Value) -> Result<()> {
        let (region, shared) = (fork.operand(2), &fork.arguments()[3..]);
        let member = self.member_of(region);
        if calls_in(member, &IDENTITY).is_empty() && !calls_in(member, &WORKSHARING).is_empty() {
            self.call_alone(fork, member, shared);
            return Ok(());
        }
        let team = self.team_of(member)?;
        let b = Builder::before(fork);
        let mut earlier =
            fork.block().instructions().into_iter().take_while(|&other| other != fork).collect::<Vec<_>>();
        earlier.retain(|call| call.is_call() && call.callee().name().starts_with("__kmpc_"));
        let since_last_region = earlier.into_iter().rev().take_while(|call| call.callee().name().contains("_push_"));
        let clause = since_last_region.into_iter().find(|call| call.callee().name() == "__kmpc_push_num_threads");
        let size = clause.map_or_else(|| b.call(self.helper("team_size"), &[]), |clause| clause.operand(2));
        self.bracket(fork, |b| _ = b.call(team, &[&[size], shared].concat()));
        clause.inspect(|clause| clause.erase());
        Ok(())
    }

    fn call_alone(self, call: Value, member: Value, shared: &[Value]) {
        let [number, size] = [0, 1].map(|value| Type::int(32).constant(value));
        self.answer(member, Member::Alone);
        self.bracket(call, |b| _ = b.call(member, &[&[number, size], shared].concat()));
    }

    /// Replaces `call` by a region that holds what `build` makes.
    fn bracket(self, call: Value, build: impl FnOnce(&Builder)) {
        let b = Builder::before(call);
        let region = b.call(self.helper("begin_region"), &[]);
        build(&b);
        b.call(self.helper("end_region"), &[region]);
        call.erase();
    }

    /// Makes `member(number, size, shared…)` from `region(&thread, &thread, shared…)`, with all the callees that take
    /// part in the team's work inlined.
    fn member_of(self, region: Value) -> Value {
        let int = Type::int(32);
        let parameters = [&[int, int], &region.content_type().parameters()[2..]].concat();
        let member = self.slice.add_function("qopt.omp.member", Type::function(Type::void(), &parameters, false));
        member.set_linkage(Linkage::Internal);
        member.inherit_processor(region);
        let b = Builder::at_end(member.append_block());
        let thread = b.alloca(int);
        b.store(int.zero(), thread);
        let call = b.call(region, &[&[thread, thread], &member.parameters()[2..]].concat());
        b.ret_zero();
        let involved = self.involved_functions();
        let mut calls = vec![call];
        while calls.into_iter().fold(false, |any, call| call.inline() | any) {
            calls = member.calls().into_iter().filter(|call| involved.contains(&call.callee())).collect();
        }
        member
    }

    /// The functions, but for recursive ones, whose behaviour depends on the thread that runs them.
    fn involved_functions(self) -> HashSet<Value> {
        let (order, recursive) = callees_first(self.slice);
        let mut involved = HashSet::default();
        for function in order.into_iter().filter(|function| !recursive.contains(function)) {
            let is_direct = !calls_in(function, &[&IDENTITY[..], &WORKSHARING, &[BARRIER]].concat()).is_empty();
            let is_indirect = || function.calls().iter().any(|call| involved.contains(&call.callee()));
            if !function.name().starts_with("qopt.omp.") && (is_direct || is_indirect()) {
                involved.insert(function);
            }
        }
        involved
    }

    /// Tells a member who it is and what it has to do.
    fn answer(self, function: Value, member: Member) {
        for (name, answer) in IDENTITY.into_iter().zip(function.parameters()) {
            calls_in(function, &[name]).into_iter().for_each(|call| replace_call(call, answer));
        }
        self.share_work(function, member);
    }
}
