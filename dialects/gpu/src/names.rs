//! How launches and device code are spelt in LLVM IR, between the front end and `recognize-gpu-launch`.

/// Begins the name of each declared function that becomes an op.
pub const MARKER_PREFIX: &str = "__qopt_gpu_";

/// `void(kernel, i32 × 3 grid, i32 × 3 block, i64 bytes of dynamic shared memory, the kernel's arguments…)`.
pub const LAUNCH: &str = "__qopt_gpu_launch";
/// How many of its arguments come before the kernel's own.
pub const LAUNCH_SETTINGS: usize = 8;

/// Begins the name of each variable that a block has for itself.
pub const SHARED_PREFIX: &str = "qopt.shared.";
/// The one variable that stands for all `extern __shared__` arrays.
pub const DYNAMIC_SHARED: &str = "qopt.shared.extern";

/// Attribute of a function that only threads run. Its text is the GPU that it was compiled for, if any.
pub const DEVICE: &str = "qopt-device";
