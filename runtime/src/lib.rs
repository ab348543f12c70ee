//! All of the runtime as one library: an archive for `qopt build`, and a table of addresses for `qopt run`.

mod heap;

/// The name and address of each function that compiled code may call.
#[rustfmt::skip]
pub fn symbols() -> Vec<(&'static str, *const ())> {
    [
        heap::symbols(),
        qopt_cuda_runtime::symbols(),
        qopt_handover::symbols(),
        qopt_hybrid::symbols(),
        qopt_simulator::symbols(),
        qopt_tensor_runtime::symbols(),
        qopt_tape::symbols(),
        qopt_threads::symbols(),
    ]
    .concat()
}

/// Runs compiled code in this process. After a failure its memory is freed, and the runtime is ready for the next call.
pub fn attempt(code: impl FnOnce()) -> Result<(), qopt_failure::Failure> {
    qopt_failure::catch(code).map(|()| heap::keep()).inspect_err(|_| {
        // The tape goes first, since it frees what was deferred.
        qopt_tape::abandon();
        qopt_hybrid::abandon();
        qopt_tensor_runtime::abandon();
        heap::abandon();
    })
}
