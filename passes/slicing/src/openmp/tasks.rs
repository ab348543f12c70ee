//! Runs each task where it is made, which satisfies every dependence.

use super::{Runtime, replace_call};
use qopt_ir::llvm::{Builder, Type, Value};

/// Those of a tied task without destructors, which may be final and have a priority.
const PLAIN_FLAGS: [i64; 4] = [1, 3, 33, 35];

impl Runtime<'_> {
    /// What is left of other tasks is refused later.
    pub(super) fn run_tasks_at_once(self) {
        let is_plain = |call: &Value| PLAIN_FLAGS.map(|flags| Type::int(32).constant(flags)).contains(&call.operand(2));
        // `alloc(place, thread, flags, size, size of the shared part, entry)`
        for alloc in self.calls_of("__kmpc_omp_task_alloc").into_iter().filter(is_plain) {
            let entry = alloc.operand(5);
            for call in alloc.users().into_iter().filter(|user| user.is_call()) {
                let runs = match &*call.callee().name() {
                    "__kmpc_omp_task" | "__kmpc_omp_task_with_deps" => true,
                    // The last argument copies private variables.
                    "__kmpc_taskloop" | "__kmpc_taskloop_5"
                        if call.arguments().last().is_some_and(|copy| copy.is_zero()) =>
                    {
                        true
                    }
                    "__kmpc_omp_task_complete_if0" => false,
                    _ => continue,
                };
                let b = Builder::before(call);
                if runs {
                    b.call(entry, &[call.operand(1), alloc]);
                }
                b.call(self.helper("free_task"), &[alloc]);
                call.into_plain_call().erase();
            }
            replace_call(alloc, Builder::before(alloc).call(self.helper("new_task"), &alloc.arguments()[3..5]));
        }
    }
}
