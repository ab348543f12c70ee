//! A program as the analyses read it: values that are copied unchanged, and the ops that do anything else.

use super::access::{Access, AccessReader};
use crate::library::{Model, model_of};
use crate::prepare::Program;
use qopt_ir::{Attr, Block, Call, HashMap, Op, Symbols, Use, Value};
use qopt_reversal::{is_structured, structured_targets};

/// A `memcpy`, `memmove` or, without a source, `memset`.
#[derive(Clone, Copy)]
pub struct Bulk {
    pub to: Value,
    pub from: Option<Value>,
    pub length: Value,
}

#[derive(Clone, Copy)]
pub enum Step {
    Access(Access),
    Bulk(Bulk),
    /// A call of a function that is not in the program, or an op that acts like one.
    External(Model),
    /// Its results are some of its operands.
    Move,
    Other,
}

#[derive(Default)]
pub struct Flows {
    /// From a value to one that may be a copy of it.
    pub moves: Vec<(Value, Value)>,
    /// The ops other than `scf`'s, terminators and calls within the program, in order.
    pub steps: Vec<(Op, Step)>,
    index: HashMap<Op, usize>,
    reader: AccessReader,
}

pub fn is_pointer_like(value: Value) -> bool {
    value.ty().is_pointer() || value.ty().is_memref()
}

impl Flows {
    pub fn new(program: &Program, symbols: &Symbols) -> Self {
        let mut flows = Self::default();
        program.functions.iter().for_each(|function| flows.add_block(function.body(), program, symbols));
        flows
    }

    pub fn step(&self, op: Op) -> Step {
        self.try_step(op).expect("the op is a step")
    }

    pub fn try_step(&self, op: Op) -> Option<Step> {
        self.index.get(&op).map(|&index| self.steps[index].1)
    }

    fn add_block(&mut self, block: Block, program: &Program, symbols: &Symbols) {
        for op in block.ops() {
            if op.is_terminator() || is_structured(op) {
                for (index, operand) in op.operands().into_iter().enumerate() {
                    let targets = structured_targets(Use { user: op, index }).unwrap_or_default();
                    self.moves.extend(targets.into_iter().map(|target| (operand, target)));
                }
                op.blocks().into_iter().for_each(|block| self.add_block(block, program, symbols));
            } else if let Some(callee) = program.callee(op, symbols) {
                self.moves.extend(op.operands().into_iter().zip(callee.body().arguments()));
                self.moves.extend(callee.body().terminator().operands().into_iter().zip(op.results()));
            } else {
                let step = self.classify(op, program, symbols);
                self.index.insert(op, self.steps.len());
                self.steps.push((op, step));
            }
        }
    }

    fn classify(&mut self, op: Op, program: &Program, symbols: &Symbols) -> Step {
        if let Some(access) = self.reader.read(op) {
            return Step::Access(access);
        }
        if let Some(sources) = moved_operands(op) {
            self.moves.extend(sources.into_iter().map(|source| (source, op.result(0))));
            return Step::Move;
        }
        let bulk = |from| Step::Bulk(Bulk { to: op.operand(0), from, length: op.operand(2) });
        match op.name() {
            "llvm.intr.memcpy" | "llvm.intr.memmove" => bulk(Some(op.operand(1))),
            "llvm.intr.memset" => bulk(None),
            "memref.dealloc" => Step::External(Model::Frees),
            "llvm.inline_asm" if is_empty_assembly(op) => Step::External(Model::Inactive),
            "llvm.inline_asm" => Step::External(Model::Unknown),
            _ => op.cast::<Call>().map_or(Step::Other, |call| Step::External(model_of(call, program.rule, symbols))),
        }
    }
}

/// An optimisation barrier, such as Rust's `black_box`.
fn is_empty_assembly(op: Op) -> bool {
    op.attr("asm_string").and_then(Attr::as_str).is_some_and(|text| text.trim().is_empty())
}

/// The operands of which the op's one result is a copy.
pub fn moved_operands(op: Op) -> Option<Vec<Value>> {
    match op.name() {
        "arith.select" | "llvm.select" if op.operand(0).ty().is_integer() => Some(op.operands().split_off(1)),
        "llvm.freeze"
        | "llvm.addrspacecast"
        | "llvm.intr.threadlocal.address"
        | "llvm.intr.launder.invariant.group" => Some(op.operands()),
        "llvm.inline_asm" if is_empty_assembly(op) && op.result_count() == 1 => {
            Some(vec![op.operands().into_iter().rfind(|operand| operand.ty() == op.result(0).ty())?])
        }
        _ => None,
    }
}
