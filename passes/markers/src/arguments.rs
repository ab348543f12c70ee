//! Reads a marker's arguments against the parameters of its function.
//!
//! Each parameter takes an optional activity keyword, a value, and a shadow for each direction if it is duplicated.
//! Without a keyword, pointers are duplicated, integers are constant, and floats are active, or duplicated in forward
//! mode. A struct passed in registers is several parameters, all under the keyword of the first.

use crate::abi;
use crate::names::{self, Marker};
use qopt_ad::{Activity, Mode, Request};
use qopt_ir::llvm::demangle;
use qopt_ir::{Attr, Builder, Call, Diagnostic, Function, Result, Symbols, Type, Value};

const MAX_WIDTH: i64 = 4096;

pub struct Arguments {
    pub request: Request,
    /// Those of the request, without a tape that is in a buffer.
    pub operands: Vec<Value>,
    /// Where `enzyme_allocated` keeps the tape.
    pub tape_buffer: Option<Value>,
    /// Memory whose contents the marker returns after the results of the request.
    pub result_buffers: Vec<(Type, Value)>,
    pub keeps_tape: bool,
}

/// The symbol whose address `value` is.
pub fn symbol_of(value: Value) -> Option<&'static str> {
    value.defined_by("llvm.mlir.addressof")?.attr("global_name")?.as_symbol()
}

fn keyword(value: Value) -> Option<&'static str> {
    let op = value.defining_op()?;
    let address = if op.is("llvm.load") || op.is("llvm.ptrtoint") { op.operand(0) } else { value };
    names::keyword(&demangle(symbol_of(address)?))
}

fn has_part(ty: Type, wanted: fn(Type) -> bool) -> bool {
    let inner = ty.struct_fields().or(ty.as_array().map(|(element, _)| vec![element]));
    inner.map_or(wanted(ty.element()), |parts| parts.into_iter().any(|part| has_part(part, wanted)))
}

fn has_floats(ty: Type) -> bool {
    has_part(ty, Type::is_float)
}

struct Reader<'a> {
    b: &'a Builder,
    call: Call,
    marker: Marker,
    function: Function,
    values: Vec<Value>,
    position: usize,
    request: Request,
    result: Option<Activity>,
    tape: Option<Value>,
    is_allocated: bool,
    keeps_tape: bool,
    /// Whether the next value is given by its address.
    is_by_reference: bool,
    /// What follows `enzyme_interleave`: the shadows that are still to be read.
    shadows: Option<Vec<Value>>,
    /// With `enzyme_interleave`, a keyword holds until the next.
    last_keyword: Option<&'static str>,
}

impl Arguments {
    pub fn read(b: &Builder, call: Call, marker: Marker, mode: Mode, symbols: &Symbols) -> Result<Self> {
        let (mut values, first) = (call.arguments(), usize::from(abi::pointee(call, 0, "llvm.sret").is_some()));
        let function = values.get(first).and_then(|&value| symbols.function(symbol_of(value)?));
        let function = function.ok_or_else(|| {
            call.error(format!("the first argument of `{}` must be the function to differentiate", marker.name()))
        })?;
        let mut request = Request::new(mode, function, Vec::new());
        request.primal = mode == Mode::Augment;
        let divider = values.iter().position(|&value| keyword(value) == Some("enzyme_interleave"));
        let shadows = divider.map(|divider| values.drain(divider..).skip(1).collect());
        Reader {
            b,
            call,
            marker,
            function,
            values,
            position: first + 1,
            request,
            result: None,
            tape: None,
            is_allocated: false,
            keeps_tape: false,
            is_by_reference: false,
            shadows,
            last_keyword: None,
        }
        .read()
    }
}

impl Reader<'_> {
    fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        self.call.error(format!("`{}` of `{}`: {message}", self.marker.name(), demangle(self.function.symbol())))
    }

    fn peek_keyword(&self) -> Option<&'static str> {
        keyword(*self.values.get(self.position)?)
    }

    /// The next argument, as a value of type `ty`.
    fn take(&mut self, ty: Type, role: impl std::fmt::Display) -> Result<Value> {
        let value = *self.values.get(self.position).ok_or_else(|| self.error(format!("{role} is missing")))?;
        if let Some(word) = keyword(value) {
            return Err(self.error(format!("found `{word}` where {role} should be")));
        }
        self.position += 1;
        if std::mem::take(&mut self.is_by_reference) && value.ty().is_pointer() {
            return Ok(self.b.load(ty, value));
        }
        abi::convert(self.b, value, ty)
            .ok_or_else(|| self.error(format!("{role} should be {}, but is {}", describe(ty), describe(value.ty()))))
    }

    /// Reads the keywords that are about the whole call.
    fn read_options(&mut self) -> Result<()> {
        while let Some(word) = self.peek_keyword() {
            self.position += 1;
            match word {
                "enzyme_width" => {
                    let given = self.values.get(self.position).and_then(|value| value.constant_int());
                    let width = given.filter(|width| {
                        (1..=MAX_WIDTH).contains(width) && self.request.arguments.iter().all(|a| !a.is_dup())
                    });
                    self.request.width = width.ok_or_else(|| {
                        self.error(format!("`enzyme_width` comes first, with a constant from 1 to {MAX_WIDTH}"))
                    })? as usize;
                    self.position += 1;
                }
                "enzyme_primal_return" => self.request.primal = true,
                "enzyme_noret" => self.request.primal = false,
                "enzyme_const_return" => self.result = Some(Activity::Const),
                "enzyme_active_return" => {
                    self.result =
                        Some(if self.request.mode == Mode::Forward { Activity::Dup } else { Activity::Active })
                }
                "enzyme_dup_return" => self.result = Some(Activity::Dup),
                "enzyme_tape" => self.tape = Some(self.take(self.b.ptr(), "the tape")?),
                "enzyme_allocated" => {
                    self.is_allocated = self.take(self.b.i64(), "the size of the tape").map(|_| true)?
                }
                // These ask for what qopt always does, or allow what it does not need.
                "enzyme_runtime_activity" | "enzyme_strong_zero" | "enzyme_not_overwritten" => {}
                "enzyme_nofree" => self.keeps_tape = true,
                "enzyme_byref" => {
                    self.is_by_reference = self.take(self.b.i64(), "the size of the value").map(|_| true)?
                }
                _ => {
                    self.position -= 1;
                    break;
                }
            }
        }
        Ok(())
    }

    fn read(mut self) -> Result<Arguments> {
        if self.function.is_variadic() {
            return Err(
                self.error("a variadic function cannot be differentiated; wrap the call in one with fixed parameters")
            );
        }
        let (inputs, outputs) = self.function.signature();
        let (mut operands, mut result_buffers) = (Vec::new(), Vec::new());
        self.read_options()?;
        let mut index = 0;
        if let Some(ty) = self.function.argument_attr(0, "llvm.sret").and_then(Attr::as_type) {
            result_buffers = self.provide_result_memory(ty, &mut operands)?;
            index = 1;
        }
        let hidden = index;
        while index < inputs.len() {
            let count = self.register_parts(index);
            self.read_parameter(
                index + 1 - hidden,
                index,
                &inputs[index..index + count],
                &mut operands,
                &mut result_buffers,
            )?;
            self.read_options()?;
            index += count;
        }

        let mode = self.request.mode;
        let default = |ty| if has_floats(ty) { mode.default_result_activity(self.b.f64()) } else { Activity::Const };
        self.request.results = outputs.iter().map(|&ty| self.result.unwrap_or_else(|| default(ty))).collect();
        if mode == Mode::Forward && self.result.is_none() && outputs.first().is_some_and(|ty| ty.is_pointer()) {
            self.request.results = vec![Activity::Dup];
        }
        let wants_tape = mode == Mode::Finish && self.tape.is_none();
        if let ([ty], [Activity::Active], Mode::Reverse | Mode::Finish) =
            (&outputs[..], &self.request.results[..], mode)
        {
            // Only split mode takes a seed; `__enzyme_autodiff` gives the gradient itself.
            let is_given = mode == Mode::Finish && self.values.len() > self.position + usize::from(wants_tape);
            if !is_given && !ty.is_float() {
                return Err(self
                    .error("it returns several values, so it has no gradient")
                    .help("differentiate a function that writes them through a pointer"));
            }
            for _ in 0..self.request.width {
                operands.push(if is_given {
                    self.take(*ty, "the seed of the result")?
                } else {
                    self.b.float(*ty, 1.0)
                });
            }
        }
        self.read_options()?;
        if mode == Mode::Finish && self.tape.is_none() {
            self.tape = Some(self.take(self.b.ptr(), "the tape")?);
        }
        let extra = self.values.len() - self.position + self.shadows.as_ref().map_or(0, Vec::len);
        if extra > 0 {
            return Err(self.error(format!("{extra} more argument{} than it takes", if extra == 1 { "" } else { "s" })));
        }
        let tape_buffer = self.tape.filter(|_| self.is_allocated);
        operands.extend(self.tape.filter(|_| mode == Mode::Finish && !self.is_allocated));
        Ok(Arguments { request: self.request, operands, tape_buffer, result_buffers, keeps_tape: self.keeps_tape })
    }

    /// How many parameters from `index` on are the registers of one argument.
    fn register_parts(&self, index: usize) -> usize {
        let parts = self.function.llvm_attribute(names::STRUCT_PARTS).unwrap_or_default();
        1 + usize::from(parts.split(',').any(|part| part.parse() == Ok(index + 1)))
    }

    /// The next argument, as values of `types`. A small struct comes in memory once the marker has no registers left.
    fn take_parts(&mut self, types: &[Type], in_memory: bool, role: &str) -> Result<Vec<Value>> {
        if in_memory || abi::pointee(self.call, self.position, "llvm.byval").is_none() {
            return types.iter().map(|&ty| self.take(ty, role)).collect();
        }
        let (b, address) = (self.b, self.take(self.b.ptr(), role)?);
        Ok(types.iter().zip([0, 8]).map(|(&ty, offset)| b.load(ty, b.bytes_after(address, offset))).collect())
    }

    fn take_shadow(&mut self, types: &[Type], in_memory: bool, number: usize) -> Result<Vec<Value>> {
        if let Some(shadows) = &mut self.shadows {
            self.values.splice(self.position..self.position, shadows.drain(..types.len().min(shadows.len())));
        }
        self.take_parts(types, in_memory, &format!("the shadow of argument {number}"))
    }

    fn buffer(&self, ty: Type) -> Value {
        let entry = self.call.enclosing::<Function>().and_then(Function::entry).unwrap_or(self.call.block());
        let at_entry = Builder::at_start(entry).at(self.call.location());
        let buffer = at_entry.alloca(ty, at_entry.int(self.b.i64(), 1));
        self.b.zero_bytes(buffer, self.b.int(self.b.i64(), ty.size().unwrap_or(0)));
        buffer
    }

    /// For a function that returns a struct through a hidden pointer.
    fn provide_result_memory(&mut self, ty: Type, operands: &mut Vec<Value>) -> Result<Vec<(Type, Value)>> {
        let is_container = self.request.mode == Mode::Forward && has_part(ty, Type::is_pointer);
        let is_constant = self.result == Some(Activity::Const) || !(has_floats(ty) || is_container);
        if self.request.mode != Mode::Forward && !is_constant {
            return Err(self
                .error("it returns several values, so it has no gradient")
                .help("differentiate a function that writes them through a pointer"));
        }
        let buffers: Vec<_> = (0..=if is_constant { 0 } else { self.request.width }).map(|_| self.buffer(ty)).collect();
        self.request.arguments.push(if is_constant { Activity::Const } else { Activity::Dup });
        operands.extend(&buffers);
        Ok(buffers.into_iter().skip(usize::from(!self.request.primal)).map(|buffer| (ty, buffer)).collect())
    }

    /// Reads argument `number` as the user counts, which is the parameters of `types` from `index` on.
    fn read_parameter(
        &mut self,
        number: usize,
        index: usize,
        types: &[Type],
        operands: &mut Vec<Value>,
        results: &mut Vec<(Type, Value)>,
    ) -> Result<()> {
        let (b, mode, width) = (self.b, self.request.mode, self.request.width);
        let by_value = self.function.argument_attr(index, "llvm.byval").and_then(Attr::as_type);
        let is_real = by_value.map_or(types.iter().any(|&ty| has_floats(ty)), has_floats);
        let mut word = self.peek_keyword();
        self.position += usize::from(word.is_some());
        if self.shadows.is_some() {
            word = word.or(self.last_keyword).or(Some("enzyme_dup"));
            self.last_keyword = word.map(|word| word.trim_end_matches('v'));
        }
        let activity = match word {
            Some("enzyme_const") => Activity::Const,
            Some("enzyme_out") if is_real && mode != Mode::Forward => Activity::Active,
            Some("enzyme_out") => {
                return Err(self.error(format!(
                    "`enzyme_out` on argument {number} needs reverse mode and a float passed by value"
                )));
            }
            Some("enzyme_dup" | "enzyme_dupv") => Activity::Dup,
            Some(_) => Activity::DupNoNeed,
            None if is_real && mode != Mode::Forward && by_value.is_none() => Activity::Active,
            None if is_real || types.iter().any(|ty| ty.is_pointer()) => Activity::Dup,
            None => Activity::Const,
        };
        if activity.is_dup()
            && mode != Mode::Forward
            && is_real
            && (by_value.is_some() || types.iter().all(|ty| !ty.is_pointer()))
        {
            let message = format!("argument {number} is passed by value, so its shadow could not receive a gradient");
            return Err(self
                .error(message)
                .help("mark it `enzyme_out` to have the gradient returned, or pass a pointer"));
        }
        let stride = word
            .is_some_and(|word| word.ends_with('v'))
            .then(|| self.take(b.i64(), "the distance between shadows"))
            .transpose()?;
        if stride.is_some() && (types.len() > 1 || !types[0].is_pointer()) {
            return Err(self.error(format!("`enzyme_dupv` on argument {number} needs a pointer")));
        }
        let mut copies = vec![self.take_parts(types, by_value.is_some(), &format!("argument {number}"))?];
        for direction in 0..if activity.is_dup() { width } else { 0 } {
            copies.push(match stride.filter(|_| direction > 0) {
                Some(stride) => vec![b.element_at(copies[direction][0], b.i8(), stride)],
                None => self.take_shadow(types, by_value.is_some(), number)?,
            });
        }
        if let Some(ty) = by_value {
            let gradients: Vec<_> =
                (0..if activity == Activity::Active { width } else { 0 }).map(|_| self.buffer(ty)).collect();
            results.extend(gradients.iter().map(|&gradient| (ty, gradient)));
            operands.extend(copies.concat().into_iter().chain(gradients));
            self.request.arguments.push(if activity == Activity::Active { Activity::Dup } else { activity });
            return Ok(());
        }
        for (part, &ty) in types.iter().enumerate() {
            let is_inert = !has_floats(ty) && (activity == Activity::Active || types.len() > 1 && !ty.is_pointer());
            self.request.arguments.push(if is_inert { Activity::Const } else { activity });
            operands.extend(copies.iter().take(if is_inert { 1 } else { copies.len() }).map(|copy| copy[part]));
        }
        Ok(())
    }
}

fn describe(ty: Type) -> String {
    match ty {
        _ if ty.is_pointer() => "a pointer".into(),
        _ if ty.is_float() => "a float".into(),
        _ if ty.is_integer() => "an integer".into(),
        _ => format!("a `{ty}`"),
    }
}
