//! What the functions without a body do to memory. The derivatives of numerical ones are in `prepare`.

use qopt_ad::attributes::INACTIVE;
use qopt_ir::{Builder, Call, Op, Symbols, Value};
use qopt_reversal::PURE;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Size {
    Argument(usize),
    /// The product of the two arguments.
    Product,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Model {
    /// Returns fresh memory. `plain` memory has no special alignment or header, so the tape can supply it.
    Allocates {
        size: Size,
        zeroed: bool,
        plain: bool,
    },
    Frees,
    /// Says how large an allocation is.
    Measures,
    /// Touches no memory, and no derivative flows through it.
    Pure,
    /// No derivative flows through it, and it writes nothing that the program reads.
    Reads,
    /// No derivative flows through it.
    Inactive,
    /// The same, but it may overwrite a float at each pointer, or with `fills` as many elements as it returns.
    Input {
        fills: bool,
    },
    /// Only follows and sets links between nodes, so the same call does the same for their shadows.
    Links {
        writes: bool,
    },
    /// Returns memory outside the program that has nothing to do with its arguments.
    Finds,
    /// The user registered its derivative.
    Custom,
    Unknown,
}

/// The runtime's table of shadows.
pub const SHADOW_BY_ADDRESS: &str = "qopt_shadow_by_address";
pub const CLEAR_SHADOWS: &str = "qopt_shadow_clear";

const fn allocates(size: usize, zeroed: bool, plain: bool) -> Model {
    Model::Allocates { size: Size::Argument(size), zeroed, plain }
}

/// A name that ends in `*` stands for all that start with the rest.
#[rustfmt::skip]
const MODELS: &[(Model, &[&str])] = &[
    (allocates(0, false, true), &["malloc", "_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t"]),
    (allocates(0, false, false), &["_ZnwmSt11align_val_t*", "_ZnamSt11align_val_t*", "__rust_alloc", "__rdl_alloc", "valloc"]),
    (allocates(0, false, false), &["__cxa_allocate_exception", "qopt_cuda_allocate"]),
    (allocates(0, true, false), &["__rust_alloc_zeroed", "__rdl_alloc_zeroed"]),
    (allocates(1, false, false), &["aligned_alloc", "memalign"]),
    (Model::Allocates { size: Size::Product, zeroed: true, plain: true }, &["calloc"]),
    (Model::Frees, &["free", "_ZdlPv*", "_ZdaPv*", "__rust_dealloc", "__rdl_dealloc", "__cxa_free_exception"]),
    (Model::Frees, &["qopt_cuda_free", "munmap"]),
    (Model::Finds, &[SHADOW_BY_ADDRESS]),
    (Model::Measures, &["malloc_usable_size"]),
    (Model::Pure, &[
        "ilogb", "ilogbf", "ilogbl", "logb", "logbf", "logbl", "lrint*", "llrint*", "lround*", "llround*", "nan", "nanf",
        "__fpclassify*", "__isinf*", "__isnan*", "__finite*", "__signbit*", "abs", "labs", "llabs",
        "__rust_no_alloc_shim_is_unstable*",
    ]),
    (Model::Reads, &[
        "printf", "fprintf", "vprintf", "vfprintf", "dprintf", "__printf_chk", "__fprintf_chk", "puts", "fputs",
        "putchar", "putc", "fputc", "fwrite", "write", "fflush", "perror", "strlen", "strcmp", "strncmp", "strchr",
        "memchr", "memcmp", "bcmp", "getenv", "atoi", "atol", "atof", "clock", "rand", "random", "drand48", "lrand48",
        "cblas_idamax", "cblas_isamax", "strrchr", "strstr", "strcasecmp", "fetestexcept", "omp_in_parallel", "getpid",
        "warn", "warnx", "syslog", "wprintf", "fwrite_unlocked",
        "usleep", "nanosleep", "omp_get_*", "abort", "exit", "_exit", "__assert_fail", "__stack_chk_fail",
        "__errno_location", "_ZSt9terminatev", "_ZSt21__glibcxx_assert_fail*", "_ZNSo*", "_ZStls*",
        "_ZSt16__ostream_insert*", "_ZSt4endl*", "_ZSt5flush*", "_ZNKSt5ctype*", "_ZNSt6chrono*", "_ZSt11_Hash_bytes*",
        "__cxa_pure_virtual", "qopt_cuda_*", "qopt_handover_*",
    ]),
    (Model::Inactive, &[
        "asprintf", "vasprintf", "__asprintf_chk", "vsprintf", "swprintf", "strfrom*", "gcvt", "strtok*", "strftime",
        "_ZSt8to_chars*", "_ZNSt13basic_filebufIc*", "_ZNSt14basic_ofstreamIc*", "_ZNSt16nested_exception*",
        "sprintf", "snprintf", "vsnprintf", "__sprintf_chk", "__snprintf_chk", "strcpy", "strncpy", "strcat", "strtod",
        "strtol", "time", "clock_gettime", "gettimeofday", "srand", "srand48", "rand_r", "erand48", "fopen", "fclose",
        "__isoc23_strto*", "strtoul", "strtoll", "strtof", "strdup", "strncat", "getrusage", "__cxa_guard_*",
        "__cxa_atexit", "__cxa_thread_atexit*", "pthread_rwlock_*", "pthread_spin_*", "omp_init_*", "omp_destroy_*",
        "omp_test_*", "feclearexcept", "pthread_mutex_*", "omp_set_*", "omp_unset_*", "fegetround", "fesetround",
        "feraiseexcept", "_ZStrs*", "_ZSt7getline*", "fgets", "_ZNSt7__cxx11*", "_ZNKSt7__cxx11*", "_ZNSt9basic_ios*",
        "_ZNSt8ios_base*", "_ZNSt6locale*", "_ZNSt13runtime_error*", "_ZNSt11logic_error*", "_ZNSt12domain_error*",
        "_ZNSt16invalid_argument*", "_ZNSt12out_of_range*", "_ZNSt12length_error*", "_ZNSt11range_error*",
        "_ZNSt14overflow_error*", "_ZNSt15underflow_error*", "_ZNSt9exception*", "_ZNKSt13runtime_error*",
        "_ZNKSt11logic_error*", "_ZNKSt8__detail20_Prime_rehash_policy*", "_ZNSt13random_device*", CLEAR_SHADOWS,
        "_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv", "_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv",
        "_ZNKSt15__exception_ptr*", "__cxa_init_primary_exception", "_ZSt17current_exceptionv",
        "_ZSt19uncaught_exceptionsv",
    ]),
    (Model::Input { fills: false }, &["scanf", "sscanf", "fscanf", "__isoc99_*", "__isoc23_*", "_ZNSi10_M_extractI*", "_ZNSirs*"]),
    (Model::Input { fills: true }, &["fread"]),
    (Model::Links { writes: false }, &["_ZSt18_Rb_tree_increment*", "_ZSt18_Rb_tree_decrement*"]),
    (Model::Links { writes: true }, &[
        "_ZSt29_Rb_tree_insert_and_rebalance*", "_ZSt28_Rb_tree_rebalance_for_erase*", "_ZNSt8__detail15_List_node_base*",
    ]),
];

/// The name under which the table knows a function.
pub fn plain_name(symbol: &str) -> &str {
    let name = symbol.strip_suffix(".nothrow").unwrap_or(symbol);
    // rustc mangles its allocator's entry points into a crate called `__rustc`.
    let in_rustc = name.split_once("7___rustc").and_then(|(_, rest)| Some(&rest[rest.find("___r")? + 1..]));
    in_rustc.unwrap_or(name)
}

pub fn listed_model(symbol: &str) -> Option<Model> {
    let name = plain_name(symbol);
    let matches = |pattern: &&str| pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start));
    MODELS.iter().find(|(_, names)| names.iter().any(matches)).map(|&(model, _)| model)
}

/// Whether a call is of `mmap`, for private memory at any address.
fn is_anonymous_mapping(call: Call) -> bool {
    const PRIVATE_AND_ANONYMOUS: i64 = 0x22;
    matches!(call.callee(), Some("mmap" | "mmap64"))
        && call.operand_count() == 6
        && call.operand(0).defined_by("llvm.mlir.zero").is_some()
        && call.operand(3).constant_int().is_some_and(|flags| flags & PRIVATE_AND_ANONYMOUS == PRIVATE_AND_ANONYMOUS)
}

/// Whether a call writes the memory at its first argument to a file, from where it could be read back exactly.
pub fn writes_raw_bytes(op: Op) -> bool {
    op.cast::<Call>().and_then(Call::callee).is_some_and(|name| plain_name(name).starts_with("fwrite"))
}

fn never_returns(op: Op) -> bool {
    op.has_attr("noreturn") || op.llvm_attribute("noreturn").is_some()
}

/// The model of a call whose callee is not differentiated through its body. `rule` is the attribute that names a
/// registered derivative in this mode.
pub fn model_of(call: Call, rule: &str, symbols: &Symbols) -> Model {
    let callee = symbols.callee(call);
    let marked = |name| call.has_attr(name) || callee.is_some_and(|callee| callee.has_attr(name));
    match call.callee().and_then(listed_model) {
        _ if call.has_attr(PURE) => Model::Pure,
        _ if callee.is_some_and(|callee| callee.has_attr(rule)) => Model::Custom,
        Some(model) => model,
        None if is_anonymous_mapping(call) => allocates(1, true, false),
        None if never_returns(*call) || callee.is_some_and(|callee| never_returns(*callee)) => Model::Reads,
        None if marked(INACTIVE) => Model::Inactive,
        None => Model::Unknown,
    }
}

impl Size {
    /// The bytes that a call with these arguments allocates, as an `i64`.
    pub fn bytes(self, b: &Builder, arguments: &[Value]) -> Value {
        let argument = |index: usize| b.cast_unsigned(arguments[index], b.i64());
        match self {
            Size::Argument(index) => argument(index),
            Size::Product => b.muli(argument(0), argument(1)),
        }
    }
}
