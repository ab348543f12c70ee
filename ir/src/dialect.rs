//! Dialects that are declared in Rust.
//!
//! An op's traits, attributes, prose, verifier and syntax sit in one [`OpDefinition`]. The dialect's types and
//! attributes are opaque text ([`crate::Context::opaque_type`]), which the verifiers of its ops check.

use crate::diagnostic::guarded;
use crate::raw::{catch_panic, leak_string_refs, string_ref};
use crate::{Diagnostic, Op, Parser, Printer, Result, Value};
use mlir_sys::*;
use std::ffi::c_void;

/// What MLIR may assume about an op. One with none of the effect traits may do anything.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Traits(u32);

impl Traits {
    pub const NONE: Self = Self(0);
    /// No effects, and safe to run speculatively.
    pub const PURE: Self = Self(1 << 0);
    pub const TERMINATOR: Self = Self(1 << 1);
    /// Its regions use no value from outside.
    pub const ISOLATED: Self = Self(1 << 2);
    /// Values defined outside it, or at the top of its regions, are affine symbols.
    pub const AFFINE_SCOPE: Self = Self(1 << 3);
    /// It has the effects of the ops in its regions.
    pub const RECURSIVE_EFFECTS: Self = Self(1 << 4);
    pub const COMMUTATIVE: Self = Self(1 << 5);
    pub const READS: Self = Self(1 << 6);
    pub const WRITES: Self = Self(1 << 7);
    /// Its results are fresh, and it may be erased when they are unused.
    pub const ALLOCATES: Self = Self(1 << 8);
    /// The one block of each region needs no terminator.
    pub const NO_TERMINATOR: Self = Self(1 << 9);
    /// Stack allocations inside it end with it.
    pub const ALLOCATION_SCOPE: Self = Self(1 << 10);
    /// No effects, but it may stop the program, so it is not run speculatively.
    pub const EFFECT_FREE: Self = Self(1 << 11);
    /// It reads and writes state that no pointer reaches, such as qubits.
    pub const HIDDEN_STATE: Self = Self(1 << 12);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

type Parse = fn(&mut Parser) -> Result<()>;
type Print = fn(Op, &mut Printer);

/// One op of a dialect.
#[derive(Clone, Copy)]
pub struct OpDefinition {
    /// With the dialect's prefix.
    pub name: &'static str,
    pub summary: &'static str,
    traits: Traits,
    attributes: &'static [&'static str],
    verify: fn(Op) -> Result<()>,
    fold: fn(Op) -> Option<Value>,
    parse: Parse,
    print: Option<Print>,
}

impl OpDefinition {
    /// An op that is written `name @callee(%a, %b) {attributes} : (types) -> types { regions }`,
    /// where `@callee` stands for the attribute `callee` and all but the operands and types is optional.
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            traits: Traits::NONE,
            attributes: &[],
            verify: |_| Ok(()),
            fold: |_| None,
            parse: Parser::default_syntax,
            print: Some(|op, printer| printer.default_syntax(op)),
        }
    }

    pub const fn traits(self, traits: Traits) -> Self {
        Self { traits: self.traits.and(traits), ..self }
    }

    /// The inherent attributes, which the generic syntax prints as `<{…}>`.
    pub const fn attributes(self, attributes: &'static [&'static str]) -> Self {
        Self { attributes, ..self }
    }

    /// Checks all that passes rely on, the numbers of operands, results and regions included.
    /// It runs after the ops in the regions were verified.
    pub const fn verify(self, verify: fn(Op) -> Result<()>) -> Self {
        Self { verify, ..self }
    }

    /// Gives an existing value that the op's one result equals.
    pub const fn fold(self, fold: fn(Op) -> Option<Value>) -> Self {
        Self { fold, ..self }
    }

    /// Custom syntax for all that follows the op's name.
    pub const fn syntax(self, parse: Parse, print: Print) -> Self {
        Self { parse, print: Some(print), ..self }
    }

    /// Reads custom syntax, and prints MLIR's generic form.
    pub const fn parse_only(self, parse: Parse) -> Self {
        Self { parse, print: None, ..self }
    }
}

pub struct Dialect {
    pub name: &'static str,
    pub summary: &'static str,
    pub ops: Vec<OpDefinition>,
}

#[repr(C)]
struct RawOp {
    name: MlirStringRef,
    traits: Traits,
    attribute_count: isize,
    attributes: *const MlirStringRef,
    data: *const c_void,
    verify: unsafe extern "C" fn(*const c_void, Op) -> bool,
    fold: unsafe extern "C" fn(*const c_void, Op) -> MlirValue,
    parse: unsafe extern "C" fn(*const c_void, *mut c_void) -> bool,
    print: Option<unsafe extern "C" fn(*const c_void, Op, *mut c_void)>,
}

#[repr(C)]
pub(crate) struct RawDialect {
    name: MlirStringRef,
    op_count: isize,
    ops: *const RawOp,
}

impl Dialect {
    pub(crate) fn leak(&self) -> *const RawDialect {
        let ops = self.ops.iter().map(|&op| RawOp {
            name: string_ref(op.name),
            traits: op.traits,
            attribute_count: op.attributes.len() as isize,
            attributes: leak_string_refs(op.attributes.iter().copied()),
            data: Box::into_raw(Box::new(op)).cast(),
            verify,
            fold,
            parse,
            print: op.print.and(Some(print)),
        });
        let ops = ops.collect::<Vec<_>>().leak();
        let dialect = RawDialect { name: string_ref(self.name), op_count: ops.len() as isize, ops: ops.as_ptr() };
        Box::into_raw(Box::new(dialect))
    }
}

unsafe fn definition(data: *const c_void) -> &'static OpDefinition {
    unsafe { &*data.cast() }
}

unsafe extern "C" fn verify(data: *const c_void, op: Op) -> bool {
    let definition = unsafe { definition(data) };
    let outcome = guarded(op.location(), || format!("the verifier of `{}`", op.name()), || (definition.verify)(op));
    outcome.map_err(Diagnostic::emit).is_ok()
}

unsafe extern "C" fn fold(data: *const c_void, op: Op) -> MlirValue {
    Value::or_null(catch_panic(|| (unsafe { definition(data) }.fold)(op)).unwrap_or(None))
}

unsafe extern "C" fn parse(data: *const c_void, parser: *mut c_void) -> bool {
    let (definition, mut parser) = (unsafe { definition(data) }, Parser(parser, vec![]));
    let culprit = || format!("the parser of `{}`", definition.name);
    let at = parser.location();
    guarded(at, culprit, || (definition.parse)(&mut parser).and_then(|()| parser.resolve_operands()))
        .map_err(Diagnostic::emit)
        .is_ok()
}

unsafe extern "C" fn print(data: *const c_void, op: Op, printer: *mut c_void) {
    let mut printer = Printer(printer);
    let print = unsafe { definition(data) }.print;
    if let Err(panic) = catch_panic(|| print.map(|print| print(op, &mut printer))) {
        printer.text(&format!(" <<{panic}>>"));
    }
}

impl Op {
    /// For verifiers: fails with "`name` message" unless the condition holds.
    pub fn require(self, condition: bool, message: impl std::fmt::Display) -> Result<()> {
        if condition { Ok(()) } else { Err(self.error(format!("`{}` {message}", self.name()))) }
    }

    /// For verifiers: fails unless the op has exactly these numbers of operands and results.
    pub fn require_counts(self, operands: usize, results: usize) -> Result<()> {
        self.require(self.operand_count() == operands, format_args!("takes {operands} operand(s)"))?;
        self.require(self.result_count() == results, format_args!("has {results} result(s)"))
    }
}
