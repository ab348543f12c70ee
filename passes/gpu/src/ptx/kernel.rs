//! The device's module: a kernel for each launch, in NVVM's intrinsics, and copies of what the kernels call and read.

use crate::emit::{Build, SHARED_ALIGNMENT, addressed_symbol, write_together};
use qopt_ir::{Attr, Builder, Function, Op, Result, Symbols, Type, Value, ValueMap};
use qopt_simt::{DYNAMIC, Launch, MOST_THREADS, WARP_SIZE, ZEROED};

const SHARED_SPACE: i64 = 3;
const FOR_THE_HOST: [&str; 7] =
    ["target_cpu", "target_features", "tune_cpu", "passthrough", "personality", "comdat", "section"];

pub struct Device {
    symbols: Symbols,
}

/// Whether a symbol is a function or a constant, of which the device's module can have its own copy.
pub fn is_copied_once(symbol: Op) -> bool {
    symbol.cast::<Function>().is_some()
        || symbol.has_attr("constant") && (symbol.has_attr("value") || !symbol.blocks().is_empty())
}

impl Device {
    pub fn new(host: Op) -> Self {
        Self { symbols: Symbols::new(host.context().empty_module(host.location())) }
    }

    pub fn module(&self) -> Op {
        self.symbols.module()
    }

    /// Returns the kernel's name, and the host's values for its parameters.
    pub fn add_kernel(&mut self, launch: Launch, host: &Symbols) -> Result<(&'static str, Vec<Value>)> {
        let before = Builder::before(*launch);
        for shared in launch.shared_memory().into_iter().filter(|op| op.has_attr(ZEROED)) {
            let b = Builder::at_start(launch.threads().body());
            write_together(&b, launch, shared.result(0), b.zero(b.i8()), shared.operand(0));
            b.barrier();
        }
        let b = self.symbols.builder().at(launch.location());
        let kernel = b.op("llvm.func").attr("CConv", b.parse_attr("#llvm.cconv<ptx_kernelcc>")).regions(1).build();
        let name = self.symbols.insert(kernel, &format!("kernel_{}", self.module().body().ops().len()));
        let entry = kernel.region(0).add_block(&[], b.location());
        let b = Builder::at_end(entry).at(launch.location());

        let (mut copies, mut arguments) = (ValueMap::new(), vec![]);
        let is_only_a_size = |value: Value| {
            value.users().all(|user| {
                !launch.contains(user) || matches!(user.name(), "simt.launch" | "simt.threads" | "simt.shared")
            })
        };
        for value in launch.captures() {
            if is_only_a_size(value) {
                copies.insert(value, value.constant().map_or_else(|| b.poison(value.ty()), |size| b.constant(size)));
                continue;
            }
            if let Some(copy) = self.recompute(&b, value, host) {
                copies.insert(value, copy);
                continue;
            }
            let passed = if value.ty().is_index() { before.cast_signed(value, b.i64()) } else { value };
            passed.ty().size().ok_or_else(|| launch.error(format!("cannot pass a {} to a kernel", value.ty())))?;
            let parameter = entry.add_argument(passed.ty(), value.location());
            copies.insert(value, if value.ty().is_index() { b.cast_signed(parameter, value.ty()) } else { parameter });
            arguments.push(passed);
        }
        kernel.set_attr("function_type", Attr::of_type(b.llvm_function_type(&Type::of_all(&arguments), None, false)));
        // The assembler must not use more registers than a block of this size has.
        let most = launch.threads().count().or(launch.has_attr(crate::wrap::GENERATED).then_some(MOST_THREADS));
        let bound = most.map(|most| b.array_attr(&[b.string_attr("nvvm.maxntid"), b.string_attr(&most.to_string())]));
        kernel.set_attr("passthrough", b.array_attr(bound.as_slice()));

        let copy: Launch = b.clone_op(*launch, &mut copies).cast().expect("it is a copy");
        b.op("llvm.return").build();
        let (b, threads) = (Builder::before(*copy), copy.threads());
        let registers = |name: &str| {
            ["x", "y", "z"].map(|axis| intrinsic(&b, &format!("read.ptx.sreg.{name}.{axis}"), &[], &[b.i32()])[0])
        };
        threads.body().inline_before(*threads, &registers("tid"));
        threads.erase();
        copy.body().inline_before(*copy, &registers("ctaid"));
        copy.erase();
        kernel.walk().into_iter().for_each(|op| self.lower(op, kernel));
        self.copy_symbols(kernel, host)?;
        Ok((name, arguments))
    }

    /// Constants, and addresses within the device's own module.
    fn recompute(&self, b: &Builder, value: Value, host: &Symbols) -> Option<Value> {
        let op = value.defining_op().filter(|op| op.region_count() == 0 && op.is_pure())?;
        let symbol = addressed_symbol(op).and_then(|name| host.get(name));
        symbol.is_none_or(is_copied_once).then_some(())?;
        let operands: Option<Vec<Value>> =
            op.operands().into_iter().map(|operand| self.recompute(b, operand, host)).collect();
        Some(b.clone_with(op, &operands?).result(value.position()))
    }

    fn lower(&mut self, op: Op, kernel: Op) {
        let b = &Builder::before(op);
        let call = |name: &str, operands: &[Value]| intrinsic(b, name, operands, &op.result_types());
        op.replace_with(&match op.name() {
            "simt.shared" => vec![self.shared_variable(b, op)],
            "simt.barrier" => call("barrier.cta.sync.aligned.all", &[b.word(0)]),
            "simt.count" => call("barrier.cta.red.popc.aligned.all", &[b.word(0), op.operand(0)]),
            "simt.warp_barrier" => call("bar.warp.sync", &op.operands()),
            "simt.ballot" => call("vote.ballot.sync", &op.operands()),
            "simt.active_lanes" => call("activemask", &[]),
            "simt.shuffle" => vec![shuffle(b, op.operand(0), op.operand(1), op.operand(2))],
            "llvm.atomicrmw" | "llvm.cmpxchg" | "llvm.fence" => {
                return op.set_attr("syncscope", b.string_attr("device"));
            }
            "llvm.alloca" if op.operand(0).constant().is_some() && op.block() != kernel.body() => {
                let start = Builder::at_start(kernel.body());
                op.set_operand(0, start.constant(op.operand(0).constant().expect("it was tested")));
                start.insert(op);
                return;
            }
            _ => return,
        });
    }

    fn shared_variable(&mut self, b: &Builder, op: Op) -> Value {
        let bytes = op.operand(0).constant_int().filter(|_| !op.has_attr(DYNAMIC));
        let attributes = [
            ("global_type", Attr::of_type(b.i8().array(bytes.unwrap_or(0) as u32))),
            (
                "linkage",
                b.parse_attr(if bytes.is_some() { "#llvm.linkage<internal>" } else { "#llvm.linkage<external>" }),
            ),
            ("addr_space", Attr::int(b.i32(), SHARED_SPACE)),
            ("alignment", b.i64_attr(if bytes.is_some() { 16 } else { SHARED_ALIGNMENT })),
        ];
        let variable = self.symbols.builder().op("llvm.mlir.global").attrs(&attributes).regions(1).build();
        let name = self.symbols.insert(variable, &format!("shared_{}", self.module().body().ops().len()));
        let own = b.parse_type(&format!("!llvm.ptr<{SHARED_SPACE}>"));
        let address = b.op("llvm.mlir.addressof").attr("global_name", b.symbol_attr(name)).value(own);
        b.value("llvm.addrspacecast", &[address], b.ptr())
    }

    fn copy_symbols(&mut self, user: Op, host: &Symbols) -> Result<()> {
        for op in user.walk() {
            let Some(name) = addressed_symbol(op).or_else(|| op.attr("callee")?.as_symbol()) else { continue };
            let Some(symbol) = host.get(name).filter(|_| self.symbols.get(name).is_none()) else { continue };
            op.require(
                is_copied_once(symbol),
                "names a variable, which on a GPU only a kernel and what it inlines may",
            )?;
            let copy = self.symbols.builder().clone_op(symbol, &mut ValueMap::new());
            self.symbols.insert(copy, name);
            FOR_THE_HOST.into_iter().for_each(|attribute| copy.remove_attr(attribute));
            if !copy.is("func.func") && (copy.has_attr("value") || !copy.blocks().is_empty()) {
                copy.set_attr("linkage", op.context().parse_attr("#llvm.linkage<internal>"));
            }
            self.copy_symbols(copy, host)?;
        }
        Ok(())
    }
}

pub fn intrinsic(b: &Builder, name: &str, operands: &[Value], results: &[Type]) -> Vec<Value> {
    let attributes =
        [("intrin", b.string_attr(&format!("llvm.nvvm.{name}"))), ("op_bundle_sizes", b.i32_array_attr(&[]))];
    b.op("llvm.call_intrinsic").operand_groups(&[operands, &[]]).attrs(&attributes).results(results).build().results()
}

/// The hardware moves 32 bits at a time.
fn shuffle(b: &Builder, mask: Value, value: Value, lane: Value) -> Value {
    let (ty, width) = (value.ty(), value.ty().width().expect("the op was verified"));
    let reinterpret =
        |value: Value, ty: Type| if value.ty() == ty { value } else { b.value("arith.bitcast", &[value], ty) };
    let bits = reinterpret(value, b.int_type(width));
    let word = |shift: i64| {
        let (shift, last) = (b.int(bits.ty(), shift), b.word(WARP_SIZE - 1));
        let own = b.cast_unsigned(b.shrui(bits, shift), b.i32());
        b.shli(
            b.cast_unsigned(intrinsic(b, "shfl.sync.idx.i32", &[mask, own, lane, last], &[b.i32()])[0], bits.ty()),
            shift,
        )
    };
    reinterpret(
        (0..width.into()).step_by(32).map(word).reduce(|low, high| b.ori(low, high)).expect("there is a word"),
        ty,
    )
}
