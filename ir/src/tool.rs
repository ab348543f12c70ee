//! What a command-line tool needs of MLIR: `mlir-opt`'s options and main loop, and its way of printing diagnostics.

use crate::raw::{self, string_ref};
use crate::{Block, Context, Location, Op, Registry, failure};
use melior::dialect::DialectRegistry;
use mlir_sys::*;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};

/// The folder of the clang that matches the LLVM in use.
pub const LLVM_BINARIES: &str = env!("QOPT_LLVM_BINDIR");
pub const MLIR_VERSION: u32 = 22;
pub const LLVM_LIBRARIES: &str = env!("QOPT_LLVM_LIBDIR");

/// Lets the C heap grow in large steps. On any thread but the first, glibc makes a system call for each page.
pub fn grow_heap_in_bulk() {
    #[cfg(target_env = "gnu")]
    {
        const M_TOP_PAD: i32 = -2;
        unsafe extern "C" {
            safe fn mallopt(parameter: i32, value: i32) -> i32;
        }
        mallopt(M_TOP_PAD, 32 << 20);
    }
}

unsafe extern "C" {
    fn qoptToolRegisterOptions(registry: MlirDialectRegistry);
    fn qoptToolOptionKind(name: MlirStringRef) -> i32;
    fn qoptToolParseOptions(count: i32, arguments: *const *const c_char, overview: *const c_char) -> bool;
    fn qoptToolMain(
        registry: MlirDialectRegistry,
        input: MlirStringRef,
        name: MlirStringRef,
        bytecode: bool,
        prepare: extern "C" fn(MlirPassManager),
        write: MlirStringCallback,
        data: *mut c_void,
    ) -> bool;
    fn qoptToolLoadPassPlugin(path: MlirStringRef, error: MlirStringCallback, data: *mut c_void);
    fn qoptToolLoadDialectPlugin(
        registry: MlirDialectRegistry,
        path: MlirStringRef,
        error: MlirStringCallback,
        data: *mut c_void,
    );
    fn qoptToolPrintDiagnostics(context: MlirContext, write: MlirStringCallback);
    fn qoptToolNewContext(registry: MlirDialectRegistry) -> MlirContext;
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum OptionKind {
    Flag,
    NeedsValue,
}

/// `mlir-opt` with more dialects and passes. Its options are global, so a process has one at most.
pub struct OptTool(DialectRegistry);

impl OptTool {
    pub fn new(registry: &Registry) -> Self {
        registry.install_passes();
        Self(registry.dialect_registry())
    }

    /// Loads a plugin's passes. The error is the loader's message.
    pub fn load_passes(&self, path: &str) -> Result<(), String> {
        nothing_to_report(raw::collect_text(|error, data| unsafe {
            qoptToolLoadPassPlugin(string_ref(path), error, data)
        }))
    }

    /// Loads a plugin's dialects. The error is the loader's message.
    pub fn load_dialects(&self, path: &str) -> Result<(), String> {
        let registry = self.0.to_raw();
        nothing_to_report(raw::collect_text(|error, data| unsafe {
            qoptToolLoadDialectPlugin(registry, string_ref(path), error, data)
        }))
    }

    /// Creates the options, among them one for each pass that is loaded by now.
    pub fn declare_options(&self) {
        unsafe { qoptToolRegisterOptions(self.0.to_raw()) };
    }

    /// `None` if there is no option of this name, which is given without its dashes.
    pub fn option(&self, name: &str) -> Option<OptionKind> {
        [None, Some(OptionKind::Flag), Some(OptionKind::NeedsValue)]
            [unsafe { qoptToolOptionKind(string_ref(name)) } as usize]
    }

    /// Takes the options. Prints what is wrong with them, if anything.
    /// `--help` prints `overview` and the passes, and exits.
    #[must_use]
    pub fn configure(&self, options: &[String], overview: &str) -> bool {
        // LLVM keeps pointers into these.
        let keep = |text: &str| CString::new(text).unwrap_or_default().into_raw().cast_const();
        let arguments: Vec<_> = std::iter::once("qopt").chain(options.iter().map(String::as_str)).map(keep).collect();
        unsafe { qoptToolParseOptions(arguments.len() as i32, arguments.as_ptr(), keep(overview)) }
    }

    /// A context with the dialects of the plugins as well.
    pub fn context(&self) -> Context {
        let context = Context(unsafe { qoptToolNewContext(self.0.to_raw()) });
        unsafe { mlirRegisterAllLLVMTranslations(context.0) };
        context.load_core_dialects();
        context
    }

    /// Parses `input`, runs the configured passes and prints the result. Says whether all went well:
    /// with `--split-input-file` there is output for the good parts even if not.
    pub fn run(&self, input: &[u8], name: &str, bytecode: bool) -> (Vec<u8>, bool) {
        let mut succeeded = false;
        let output = raw::collect_bytes(|write, data| {
            succeeded = unsafe {
                qoptToolMain(
                    self.0.to_raw(),
                    string_ref(input),
                    string_ref(name),
                    bytecode,
                    failure::watch,
                    write,
                    data,
                )
            };
        });
        (output, succeeded)
    }
}

fn nothing_to_report(problem: String) -> Result<(), String> {
    if problem.is_empty() { Ok(()) } else { Err(problem) }
}

impl Context {
    /// Sends diagnostics to standard error, each with its line of source.
    pub fn print_diagnostics(self) {
        unsafe { qoptToolPrintDiagnostics(self.0, None) }
    }

    /// Keeps the same text for [`take_diagnostics`] instead.
    pub fn keep_diagnostics(self) {
        unsafe extern "C" fn keep(text: MlirStringRef, _: *mut c_void) {
            KEPT.with_borrow_mut(|kept| kept.extend(unsafe { raw::bytes(text) }));
        }
        unsafe { qoptToolPrintDiagnostics(self.0, Some(keep)) }
    }
}

thread_local! {
    static KEPT: RefCell<Vec<u8>> = RefCell::default();
}

/// What this thread's contexts have kept since the last call.
pub fn take_diagnostics() -> String {
    String::from_utf8_lossy(&KEPT.take()).into_owned()
}

impl Op {
    /// Reduces the location of each op and block argument inside this op to its file, line and column.
    pub fn keep_only_positions(self) {
        let context = self.context();
        let plain = |location: Location| {
            location
                .position()
                .map_or(context.unknown_location(), |(file, line, column)| context.location(file, line, column))
        };
        for op in self.walk() {
            op.set_location(plain(op.location()));
            for argument in op.blocks().into_iter().flat_map(Block::arguments) {
                unsafe { mlirBlockArgumentSetLocation(argument.0, plain(argument.location()).0) };
            }
        }
    }

    /// The text of this op, with its locations.
    pub fn to_located_text(self) -> String {
        unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
            let text = raw::collect_text(|write, data| mlirOperationPrintWithFlags(self.0, flags, write, data));
            mlirOpPrintingFlagsDestroy(flags);
            text
        }
    }

    pub fn to_bytecode(self) -> Vec<u8> {
        raw::collect_bytes(|write, data| unsafe { mlirOperationWriteBytecode(self.0, write, data) })
    }
}
