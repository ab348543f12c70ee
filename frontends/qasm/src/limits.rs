//! What the front end refuses, so that no input takes unbounded time, memory or stack.

/// Of the program and everything that it includes.
pub const MAX_SOURCE_BYTES: usize = 256 << 20;
pub const MAX_INCLUDE_DEPTH: usize = 32;
/// Of blocks, of brackets, and of gates defined by other gates. The grammar repeats this number.
pub const MAX_NESTING: usize = 1000;
/// In one expression.
pub const MAX_OPERATORS: usize = 2000;
/// Qubits in all, bits in all, and elements of one array.
pub const MAX_ELEMENTS: i64 = 1 << 16;
/// Gate calls, once definitions, powers and registers are expanded.
pub const MAX_EXPANSION: u64 = 20_000_000;
/// The size of a program that has to be compiled, because it is more than a list of constant gates.
pub const MAX_COMPILED_OPS: u64 = 2_000_000;
/// Of a gate that is raised to a fractional power, which needs its whole matrix.
pub const MAX_POWER_QUBITS: usize = 5;
/// The variables of all subroutine calls that are in progress, in words of eight bytes.
pub const MAX_STACK_WORDS: i64 = 1 << 19;
/// Ops that are run at compile time to write a program as OpenQASM.
pub const MAX_EXPORT_STEPS: u64 = 10_000_000;
/// In an angle that is written as a formula. It stays below what the reader takes in nesting and in operators.
pub const MAX_FORMULA_OPERATIONS: usize = 900;
/// A longer formula has grown by reusing its parts, and would go on doubling.
pub const MAX_FORMULA_BYTES: usize = 1 << 14;
