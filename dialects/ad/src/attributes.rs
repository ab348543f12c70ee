//! Attributes by which other ops take part in differentiation.

/// Unit attribute on a function, call or global: no derivative flows through it.
pub const INACTIVE: &str = "ad.inactive";

/// Symbol on a function: its derivative in forward mode. The rule takes each argument and, after each one that is
/// not an integer, its tangent or shadow. It does the function's work too, and returns the result's tangent, or a
/// struct of the result and its tangent.
pub const FORWARD_RULE: &str = "ad.forward_rule";

/// Symbol on a function: its forward sweep. The rule takes each argument and, after each pointer, its shadow. It
/// returns a tape of any type, or, if the function has a result, that result or a struct of the tape and the result.
pub const AUGMENT_RULE: &str = "ad.augment_rule";

/// Symbol on a function: its backward sweep. The rule takes what [`AUGMENT_RULE`] takes, then the adjoint of a float
/// result, then the tape. It returns the adjoints of the float arguments, as a struct if there are several.
pub const REVERSE_RULE: &str = "ad.reverse_rule";

/// String on a function: it has the derivative of the libm function of this name.
pub const LIKE: &str = "ad.like";

/// Unit attribute on a function that `autodiff` made. Its sums may be reordered and its products fused.
pub const DERIVATIVE: &str = "ad.derivative";

/// `array<i32: …>` on a memory op of a derivative. Two ops of one call of one function whose sets are disjoint never
/// touch the same bytes.
pub const ALIAS: &str = "qopt.alias";

/// Unit attribute on an op that a forward rule built, and that is linear though none of its operands is a tangent,
/// or though it may be given a zero: one that reads or writes tangents somewhere else.
pub const LINEAR: &str = "ad.linear";

/// Unit attribute on an `scf.for` whose iterations may run on several threads. Each byte that the body touches is only
/// read, or only accumulated into, or belongs to one iteration. The carried values promise nothing.
pub const PARALLEL: &str = "qopt.parallel";

/// String on an `scf.for` over the `"blocks"` or the `"threads"` of a GPU launch. Its iterations are independent, in
/// both sweeps, so the backward one takes them in the same order.
pub const MAPPING: &str = "qopt.mapping";

/// Unit attribute on a store that adds to an adjoint by rewriting its whole word. The word's load comes before it in
/// its block, with only arithmetic between them.
pub const REWRITES_WORD: &str = "ad.rewrites_word";

/// Unit attribute on an `llvm.alloca` whose memory is not used after its block.
pub const SCOPED: &str = "ad.scoped";

/// Unit attribute on a load: nothing overwrites its bytes before its function returns. `autodiff` drops it.
pub const FINAL: &str = "qopt.final";

/// Unit attribute on a store: neither its function nor the derivative's caller reads the value. Its shadow is still updated.
pub const UNNEEDED: &str = "qopt.unneeded";

/// Unit attribute on `ad.finish`: the tape is not freed, and may be reversed again.
pub const KEEPS_TAPE: &str = "ad.keeps_tape";

/// The LLVM function attribute that lists, with commas, what the source calls each parameter.
pub const PARAMETER_NAMES: &str = "qopt.parameters";

/// What follows the user's name in the copies of a function that are made before it is differentiated.
pub const PREPARED_SUFFIX: &str = ".prepared";
pub const APART_SUFFIX: &str = ".apart";
