//! CUDA's error codes, which the driver shares with the runtime API, and each thread's last error.

use std::cell::Cell;

pub type Code = i32;

pub const SUCCESS: Code = 0;
pub const INVALID_VALUE: Code = 1;
pub const OUT_OF_MEMORY: Code = 2;
pub const INVALID_HANDLE: Code = 400;

thread_local! {
    static LAST: Cell<Code> = const { Cell::new(SUCCESS) };
    static OUTCOME: Cell<Code> = const { Cell::new(SUCCESS) };
}

/// Notes how a call went, and returns its code.
pub fn report<T>(outcome: &Result<T, Code>) -> Code {
    let code = outcome.as_ref().err().copied().unwrap_or(SUCCESS);
    OUTCOME.set(code);
    if code != SUCCESS {
        LAST.set(code);
    }
    code
}

/// For what the program cannot be told through an error code.
pub fn stop(message: impl std::fmt::Display) -> ! {
    qopt_failure::stop(None, message)
}

#[unsafe(no_mangle)]
pub extern "C" fn qopt_cuda_fail(code: Code) -> Code {
    report::<()>(&Err(code))
}

#[unsafe(no_mangle)]
pub extern "C" fn qopt_cuda_outcome() -> Code {
    OUTCOME.take()
}

#[unsafe(no_mangle)]
pub extern "C" fn qopt_cuda_last_error(clear: bool) -> Code {
    if clear { LAST.take() } else { LAST.get() }
}
