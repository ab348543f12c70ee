//! The names of Enzyme's interface. A symbol need only contain one, so that it may be mangled or carry a suffix.

use qopt_ad::Mode;

/// The LLVM function attribute, and the source annotation, for a function that has no derivative.
pub const INACTIVE: &str = "enzyme_inactive";

/// The LLVM function attribute for one of several functions that an indirect call in a quantum program may reach.
pub const CANDIDATE: &str = "qopt.candidate";

/// How the source annotation begins that names the libm function whose derivative a function has.
pub const LIKE: &str = "enzyme_function_like=";

/// The LLVM function attribute that lists, with commas, the parameters that continue the struct in the one before.
pub const STRUCT_PARTS: &str = "qopt.struct_parts";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Derivative(Mode),
    /// The bytes that `enzyme_allocated` must provide for a tape.
    TapeSize,
    /// Forward mode after `__enzyme_augmentfwd`.
    ForwardSplit,
}

const MARKERS: [(&str, Marker); 6] = [
    ("__enzyme_autodiff", Marker::Derivative(Mode::Reverse)),
    ("__enzyme_fwddiff", Marker::Derivative(Mode::Forward)),
    ("__enzyme_augmentfwd", Marker::Derivative(Mode::Augment)),
    ("__enzyme_reverse", Marker::Derivative(Mode::Finish)),
    ("__enzyme_augmentsize", Marker::TapeSize),
    ("__enzyme_fwdsplit", Marker::ForwardSplit),
];

impl Marker {
    pub fn name(self) -> &'static str {
        MARKERS.iter().find(|(_, marker)| *marker == self).expect("every marker has a name").0
    }
}

pub fn marker(symbol: &str) -> Option<Marker> {
    MARKERS.iter().find(|(name, _)| symbol.contains(name)).map(|&(_, marker)| marker)
}

/// Whether a function only describes memory or makes the shadow of a function pointer. It gives its first argument.
pub fn is_hint(symbol: &str) -> bool {
    let hints = ["double", "float", "integer", "pointer", "iter", "virtualreverse"];
    symbol.split_once("__enzyme_").is_some_and(|(_, rest)| hints.iter().any(|hint| rest.starts_with(hint)))
}

const KEYWORDS: [&str; 20] = [
    "enzyme_const",
    "enzyme_out",
    "enzyme_dup",
    "enzyme_dupnoneed",
    "enzyme_dupv",
    "enzyme_dupnoneedv",
    "enzyme_width",
    "enzyme_primal_return",
    "enzyme_noret",
    "enzyme_const_return",
    "enzyme_active_return",
    "enzyme_dup_return",
    "enzyme_tape",
    "enzyme_allocated",
    "enzyme_nofree",
    "enzyme_runtime_activity",
    "enzyme_strong_zero",
    "enzyme_not_overwritten",
    "enzyme_byref",
    "enzyme_interleave",
];

/// The keyword that a variable stands for, given its demangled name. It may be in a namespace or a function.
pub fn keyword(variable: &str) -> Option<&'static str> {
    // The first four also have older names, such as `diffe_dup`.
    let older =
        |part: &str| KEYWORDS[..4].iter().copied().find(|keyword| part.strip_prefix("diffe") == Some(&keyword[6..]));
    variable
        .split([':', '.'])
        .find_map(|part| KEYWORDS.into_iter().find(|keyword| *keyword == part).or_else(|| older(part)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registration {
    /// `{function, forward sweep, backward sweep}`
    Gradient,
    /// `{function, forward-mode derivative}`
    Derivative,
    /// The address of a function or variable.
    Inactive,
    /// `{function, "name in libm"}`
    Like,
}

pub fn registration(variable: &str) -> Option<Registration> {
    let kinds = [
        ("__enzyme_register_gradient", Registration::Gradient),
        ("__enzyme_register_derivative", Registration::Derivative),
        ("__enzyme_inactive", Registration::Inactive),
        ("__enzyme_function_like", Registration::Like),
    ];
    kinds.into_iter().find(|(name, _)| variable.contains(name)).map(|(_, kind)| kind)
}

/// The calls that stand for OpenMP's constructs once its runtime is gone. Each end is given its beginning's result.
pub mod openmp {
    pub const PREFIX: &str = "qopt.omp.";
    pub const END_REGION: &str = "qopt.omp.end_region";
    /// Its argument says whether the schedule has chunks.
    pub const BEGIN_LOOP: &str = "qopt.omp.begin_loop";
    pub const END_ITERATION: &str = "qopt.omp.end_iteration";
    pub const BEGIN_EXCLUSIVE: &str = "qopt.omp.begin_exclusive";
    pub const END_EXCLUSIVE: &str = "qopt.omp.end_exclusive";
}
