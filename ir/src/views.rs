//! Typed views of the upstream ops that every pass meets.

use crate::{Attr, Block, Builder, Op, Type, Value};

/// An op that is known to be of some kind. Declare one with [`crate::op_view`].
pub trait View: Copy {
    fn of(op: Op) -> Option<Self>;
}

/// Declares a view of the ops with the given names. It dereferences to [`Op`].
#[macro_export]
macro_rules! op_view {
    ($(#[$doc:meta])* $view:ident = $($name:literal)|+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub struct $view(pub(crate) $crate::Op);

        impl $crate::View for $view {
            fn of(op: $crate::Op) -> Option<Self> {
                ($(op.is($name))||+).then_some(Self(op))
            }
        }

        impl std::ops::Deref for $view {
            type Target = $crate::Op;

            fn deref(&self) -> &$crate::Op {
                &self.0
            }
        }
    };
}

op_view! {
    /// `for counter in (lower..upper).step_by(step)`, with loop-carried values.
    ForOp = "scf.for"
}

impl ForOp {
    pub fn lower(self) -> Value {
        self.operand(0)
    }

    pub fn upper(self) -> Value {
        self.operand(1)
    }

    pub fn step(self) -> Value {
        self.operand(2)
    }

    /// Whether the bounds compare as unsigned numbers.
    pub fn is_unsigned(self) -> bool {
        self.has_attr("unsignedCmp")
    }

    pub fn counter(self) -> Value {
        self.body().argument(0)
    }

    pub fn inits(self) -> Vec<Value> {
        self.operands().split_off(3)
    }

    /// The loop-carried values at the start of an iteration.
    pub fn carried(self) -> Vec<Value> {
        self.body().arguments().split_off(1)
    }

    /// The loop-carried values at the end of an iteration.
    pub fn yielded(self) -> Vec<Value> {
        self.body().terminator().operands()
    }
}

op_view! {
    /// A two-way branch.
    IfOp = "scf.if"
}

impl IfOp {
    pub fn condition(self) -> Value {
        self.operand(0)
    }

    pub fn then_block(self) -> Block {
        self.body()
    }

    pub fn else_block(self) -> Option<Block> {
        self.region(1).entry()
    }

    /// The else block, added empty if there was none.
    pub fn ensure_else_block(self) -> Block {
        self.else_block().unwrap_or_else(|| {
            let block = self.region(1).add_block(&[], self.location());
            Builder::at_end(block).scf_yield(&[]);
            block
        })
    }
}

op_view! {
    /// `loop { before; if !condition { break }; after }`.
    WhileOp = "scf.while"
}

impl WhileOp {
    pub fn before(self) -> Block {
        self.body()
    }

    pub fn after(self) -> Block {
        self.region(1).entry().expect("`scf.while` has two blocks")
    }

    pub fn condition(self) -> Value {
        self.before().terminator().operand(0)
    }

    /// What `before` hands to `after`, or to the results.
    pub fn forwarded(self) -> Vec<Value> {
        self.before().terminator().operands().split_off(1)
    }

    /// What `after` hands back to `before`.
    pub fn yielded(self) -> Vec<Value> {
        self.after().terminator().operands()
    }
}

op_view! {
    /// A function of either dialect.
    Function = "func.func" | "llvm.func"
}

impl Function {
    pub fn symbol(self) -> &'static str {
        self.symbol_name().unwrap_or_default()
    }

    /// `None` for a declaration.
    pub fn entry(self) -> Option<Block> {
        self.region(0).entry()
    }

    pub fn function_type(self) -> Type {
        self.attr("function_type").and_then(Attr::as_type).expect("a function has a type")
    }

    /// The types of the parameters and of the results.
    pub fn signature(self) -> (Vec<Type>, Vec<Type>) {
        let ty = self.function_type();
        ty.signature().unwrap_or_else(|| ty.llvm_signature())
    }

    pub fn is_variadic(self) -> bool {
        let (inputs, results) = self.signature();
        let fixed = || self.context().llvm_function_type(&inputs, results.first().copied(), false);
        self.is("llvm.func") && self.function_type() != fixed()
    }

    /// An attribute of a parameter, such as `llvm.noalias`.
    pub fn argument_attr(self, index: usize, name: &str) -> Option<Attr> {
        self.attr("arg_attrs")?.as_array()?.get(index)?.get(name)
    }

    pub fn set_argument_attr(self, index: usize, name: &str, value: Attr) {
        let cx = self.context();
        let none = || vec![cx.dictionary_attr(&[]); self.signature().0.len()];
        let mut all = self.attr("arg_attrs").and_then(Attr::as_array).unwrap_or_else(none);
        let mut own = all[index].as_dictionary().unwrap_or_default();
        own.retain(|entry| entry.0 != name);
        all[index] = cx.dictionary_attr(&[own, vec![(name, value)]].concat());
        self.set_attr("arg_attrs", cx.array_attr(&all));
    }

    /// Makes a `func.func`'s type agree with its entry block and its one `return`.
    pub fn update_type(self) {
        let (inputs, results) = (self.body().arguments(), self.body().terminator().operands());
        let ty = self.context().function_type(&Type::of_all(&inputs), &Type::of_all(&results));
        self.set_attr("function_type", Attr::of_type(ty));
    }
}

op_view! {
    /// A call of either dialect.
    Call = "func.call" | "llvm.call"
}

impl Call {
    /// `None` for an indirect call, whose first operand is the target.
    pub fn callee(self) -> Option<&'static str> {
        self.attr("callee")?.as_symbol()
    }

    pub fn arguments(self) -> Vec<Value> {
        let mut operands = self.operands();
        if let Some(segments) = self.attr("operandSegmentSizes").and_then(Attr::as_ints) {
            operands.truncate(segments[0] as usize);
        }
        operands.split_off(self.callee().is_none().into())
    }
}

op_view! {
    /// Pointer arithmetic.
    GepOp = "llvm.getelementptr"
}

impl GepOp {
    pub fn base(self) -> Value {
        self.operand(0)
    }

    /// The offset in bytes: a constant, plus each sign-extended index times its stride.
    /// `None` if a type on the way has no known layout.
    pub fn offset(self) -> Option<(i64, Vec<(Value, i64)>)> {
        let mut dynamic = self.operands().into_iter().skip(1);
        let mut ty = self.attr("elem_type")?.as_type()?;
        let (mut constant, mut terms) = (0i64, vec![]);
        for (depth, index) in self.attr("rawConstantIndices")?.as_ints()?.into_iter().enumerate() {
            let value = if index == i32::MIN as i64 { dynamic.next() } else { None };
            let known = value.map_or(Some(index), Value::constant_int);
            if depth > 0 {
                if let Some(fields) = ty.struct_fields() {
                    constant = constant.wrapping_add(ty.field_offsets()?[known? as usize]);
                    ty = fields[known? as usize];
                    continue;
                }
                ty = ty.as_array().map_or(ty.element(), |(element, _)| element);
            }
            match known {
                Some(index) => constant = constant.wrapping_add(index.wrapping_mul(ty.size()?)),
                None => terms.push((value?, ty.size()?)),
            }
        }
        Some((constant, terms))
    }
}
