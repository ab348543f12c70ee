//! Element-wise operations, by their StableHLO names, as `arith` and `math` ops.
//!
//! Where the specification leaves a result open, it is XLA's: `x / 0` is all ones, `x % 0` is `x`, a shift by the width
//! or more shifts everything out, and a float converts to the nearest integer in range, NaN to 0.

use super::special::special_function;
use super::{Tensor, values};
use qopt_ir::{FloatPredicate, IntPredicate, Type};
use qopt_stablehlo::elementwise::Class;

/// Functions of floats that are one upstream op: the StableHLO or CHLO name, and that op.
pub(crate) const FLOAT_OPS: &[(&str, &str)] = &[
    ("stablehlo.abs", "math.absf"),
    ("stablehlo.add", "arith.addf"),
    ("stablehlo.atan2", "math.atan2"),
    ("stablehlo.cbrt", "math.cbrt"),
    ("stablehlo.ceil", "math.ceil"),
    ("stablehlo.cosine", "math.cos"),
    ("stablehlo.divide", "arith.divf"),
    ("stablehlo.exponential", "math.exp"),
    ("stablehlo.exponential_minus_one", "math.expm1"),
    ("stablehlo.floor", "math.floor"),
    ("stablehlo.log", "math.log"),
    ("stablehlo.log_plus_one", "math.log1p"),
    ("stablehlo.maximum", "arith.maximumf"),
    ("stablehlo.minimum", "arith.minimumf"),
    ("stablehlo.multiply", "arith.mulf"),
    ("stablehlo.negate", "arith.negf"),
    ("stablehlo.power", "math.powf"),
    ("stablehlo.remainder", "arith.remf"),
    ("stablehlo.round_nearest_afz", "math.round"),
    ("stablehlo.round_nearest_even", "math.roundeven"),
    ("stablehlo.rsqrt", "math.rsqrt"),
    ("stablehlo.sine", "math.sin"),
    ("stablehlo.sqrt", "math.sqrt"),
    ("stablehlo.subtract", "arith.subf"),
    ("stablehlo.tan", "math.tan"),
    ("stablehlo.tanh", "math.tanh"),
    ("chlo.acos", "math.acos"),
    ("chlo.acosh", "math.acosh"),
    ("chlo.asin", "math.asin"),
    ("chlo.asinh", "math.asinh"),
    ("chlo.atan", "math.atan"),
    ("chlo.atanh", "math.atanh"),
    ("chlo.cosh", "math.cosh"),
    ("chlo.erf", "math.erf"),
    ("chlo.erfc", "math.erfc"),
    ("chlo.sinh", "math.sinh"),
];

/// The same for integers, with the op for signed and for unsigned ones. Those that can trap are guarded below.
pub(crate) const INTEGER_OPS: &[(&str, [&str; 2])] = &[
    ("stablehlo.abs", ["math.absi"; 2]),
    ("stablehlo.add", ["arith.addi"; 2]),
    ("stablehlo.and", ["arith.andi"; 2]),
    ("stablehlo.count_leading_zeros", ["math.ctlz"; 2]),
    ("stablehlo.divide", ["arith.divsi", "arith.divui"]),
    ("stablehlo.maximum", ["arith.maxsi", "arith.maxui"]),
    ("stablehlo.minimum", ["arith.minsi", "arith.minui"]),
    ("stablehlo.multiply", ["arith.muli"; 2]),
    ("stablehlo.or", ["arith.ori"; 2]),
    ("stablehlo.popcnt", ["math.ctpop"; 2]),
    ("stablehlo.remainder", ["arith.remsi", "arith.remui"]),
    ("stablehlo.shift_left", ["arith.shli"; 2]),
    ("stablehlo.shift_right_arithmetic", ["arith.shrsi"; 2]),
    ("stablehlo.shift_right_logical", ["arith.shrui"; 2]),
    ("stablehlo.subtract", ["arith.subi"; 2]),
    ("stablehlo.xor", ["arith.xori"; 2]),
];

/// Each direction with its predicate for floats, signed integers and unsigned ones.
pub(crate) const COMPARISONS: [(&str, FloatPredicate, [IntPredicate; 2]); 6] = [
    ("EQ", FloatPredicate::Oeq, [IntPredicate::Eq; 2]),
    ("NE", FloatPredicate::Une, [IntPredicate::Ne; 2]),
    ("LT", FloatPredicate::Olt, [IntPredicate::Slt, IntPredicate::Ult]),
    ("LE", FloatPredicate::Ole, [IntPredicate::Sle, IntPredicate::Ule]),
    ("GT", FloatPredicate::Ogt, [IntPredicate::Sgt, IntPredicate::Ugt]),
    ("GE", FloatPredicate::Oge, [IntPredicate::Sge, IntPredicate::Uge]),
];

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(full, _)| full.split_once('.').is_some_and(|(_, short)| short == name)).map(|entry| entry.1)
}

/// The second operand of a binary operation: a tensor, or a number that takes the type of the first.
pub(crate) trait Operand: Copy {
    fn beside(self, first: Tensor) -> Tensor;
}

impl Operand for Tensor {
    fn beside(self, _: Tensor) -> Tensor {
        self
    }
}

impl Operand for f64 {
    fn beside(self, first: Tensor) -> Tensor {
        first.like(self)
    }
}

impl Operand for i64 {
    fn beside(self, first: Tensor) -> Tensor {
        first.bits(self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $name:literal,)*) => {$(
        impl<T: Operand> std::ops::$trait<T> for Tensor {
            type Output = Tensor;

            fn $method(self, other: T) -> Tensor {
                self.binary($name, other)
            }
        }

        impl std::ops::$trait<Tensor> for f64 {
            type Output = Tensor;

            fn $method(self, other: Tensor) -> Tensor {
                other.like(self).binary($name, other)
            }
        }
    )*};
}

operators! {
    Add add "add", Sub sub "subtract", Mul mul "multiply", Div div "divide", Rem rem "remainder", BitAnd bitand "and",
    BitOr bitor "or", BitXor bitxor "xor", Shl shl "shift_left", Shr shr "shift_right_logical",
}

impl std::ops::Neg for Tensor {
    type Output = Tensor;

    fn neg(self) -> Tensor {
        self.unary("negate")
    }
}

impl std::ops::Not for Tensor {
    type Output = Tensor;

    fn not(self) -> Tensor {
        self ^ -1
    }
}

macro_rules! functions {
    ($($method:ident $name:literal)*) => {$(
        pub fn $method(self) -> Self {
            self.unary($name)
        }
    )*};
}

macro_rules! comparisons {
    ($($method:ident $direction:literal)*) => {$(
        pub fn $method(self, other: impl Operand) -> Self {
            self.compare($direction, other.beside(self))
        }
    )*};
}

impl Tensor {
    functions!(abs "abs" cos "cosine" exp "exponential" floor "floor" log "log" sin "sine" sqrt "sqrt");
    comparisons!(eq "EQ" ne "NE" lt "LT" le "LE" gt "GT" ge "GE");

    pub fn max(self, other: impl Operand) -> Self {
        self.binary("maximum", other)
    }

    pub fn min(self, other: impl Operand) -> Self {
        self.binary("minimum", other)
    }

    pub fn width(self) -> i64 {
        self.element().width().map_or(0, i64::from)
    }

    /// The operands, stretched to one shape as NumPy would.
    pub fn aligned<const N: usize>(operands: [Self; N]) -> [Self; N] {
        let mut shape = vec![];
        for own in operands.map(Self::shape) {
            shape.splice(..0, vec![1; own.len().saturating_sub(shape.len())]);
            shape
                .iter_mut()
                .rev()
                .zip(own.iter().rev())
                .filter(|(old, _)| **old == 1)
                .for_each(|(old, &new)| *old = new);
        }
        operands.map(|operand| if operand.shape() == shape { operand } else { operand.stretch(&shape) })
    }

    /// An upstream op whose result has the type of its first operand.
    pub fn upstream(name: &str, operands: &[Self]) -> Self {
        let place = Self::innermost(operands);
        place.with(place.b.apply(name, &values(operands)))
    }

    /// `if self { yes } else { no }`.
    pub fn select(self, yes: Self, no: impl Operand) -> Self {
        let [test, yes, no] = Self::aligned([self, yes, no.beside(yes)]);
        if yes.class() == Class::Complex {
            return test.select(yes.real(), no.real()).with_imaginary(test.select(yes.imaginary(), no.imaginary()));
        }
        let place = Self::innermost(&[test, yes, no]);
        match test.value.constant_int() {
            Some(truth) => place.with(if truth == 0 { no.value } else { yes.value }),
            None => place.with(place.b.select(test.value, yes.value, no.value)),
        }
    }

    pub fn compare(self, direction: &str, other: Self) -> Self {
        let [x, y] = Self::aligned([self, other]);
        let &(_, float, integer) = COMPARISONS.iter().find(|entry| entry.0 == direction).expect("it was verified");
        let place = Self::innermost(&[x, y]);
        place.with(match x.class() {
            Class::Complex => x.compare_complex(direction, y).value,
            Class::Float => place.b.cmpf(float, x.value, y.value),
            class => place.b.cmpi(integer[usize::from(class != Class::Signed)], x.value, y.value),
        })
    }

    /// The same bits as another type of the same width.
    pub fn bitcast(self, element: Type) -> Self {
        if element == self.element() {
            return self;
        }
        self.with(self.b.value("arith.bitcast", &[self.detach().value], self.ty().with_element(element)))
    }

    pub fn to_bits(self) -> Self {
        self.bitcast(self.b.int_type(self.width() as u32))
    }

    /// Integers that are ordered as IEEE 754's total order has these floats.
    pub fn total_order_key(self) -> Self {
        let bits = self.to_bits();
        bits.lt(0).select(bits ^ !(-1 << (self.width() - 1)), bits)
    }

    pub fn copy_sign(self, from: Self) -> Self {
        Self::upstream("math.copysign", &[self, from.detach()])
    }

    pub fn unary(self, name: &str) -> Self {
        let (x, class) = (self, self.class());
        match (name, class) {
            ("square", _) => x * x,
            ("logistic", _) => 1.0 / ((-x).exp() + 1.0),
            (_, Class::Complex) => x.complex_function(name),
            ("real" | "conj", _) => x,
            ("imag", _) => x.like(0.0),
            ("not", _) => !x,
            ("is_finite", _) => x.abs().lt(f64::INFINITY),
            ("is_inf", _) => x.abs().eq(f64::INFINITY),
            ("is_pos_inf", _) => x.eq(f64::INFINITY),
            ("is_neg_inf", _) => x.eq(f64::NEG_INFINITY),
            ("sign", Class::Float) => x.gt(0.0).select(x.like(1.0), x.lt(0.0).select(x.like(-1.0), x.detach())),
            ("sign", _) => x.min(1).max(-1),
            ("negate", Class::Signed | Class::Unsigned) => 0.0 - x,
            (_, Class::Float) => match look_up(FLOAT_OPS, name) {
                Some(op) => Self::upstream(op, &[x]),
                None => special_function(name, &[x]),
            },
            _ => Self::upstream(look_up(INTEGER_OPS, name).expect("it was verified")[0], &[x]),
        }
    }

    pub fn binary(self, name: &str, other: impl Operand) -> Self {
        let [x, y] = Self::aligned([self, other.beside(self)]);
        match (name, x.class()) {
            (_, Class::Complex) => x.complex_operation(name, y),
            ("complex", _) => x.with_imaginary(y),
            ("add" | "maximum", Class::Boolean) => x | y,
            ("multiply" | "minimum", Class::Boolean) => x & y,
            (_, Class::Float) => match look_up(FLOAT_OPS, name) {
                Some(op) => Self::upstream(op, &[x, y]),
                None => special_function(name, &[x, y]),
            },
            _ => x.integer_operation(name, y),
        }
    }

    fn integer_operation(self, name: &str, y: Self) -> Self {
        let (x, width, signed) = (self, self.width(), self.class() == Class::Signed);
        let plain =
            |y| Self::upstream(look_up(INTEGER_OPS, name).expect("it was verified")[usize::from(!signed)], &[x, y]);
        let known = |range: std::ops::Range<i64>| y.value.constant_int().is_some_and(|n| range.contains(&n));
        match name {
            "divide" | "remainder" if !known(1..i64::MAX) => {
                let by_zero = y.eq(0);
                let unsafe_ = if signed { by_zero | (x.eq(-1 << (width - 1)) & y.eq(-1)) } else { by_zero };
                by_zero.select(if name == "divide" { x.bits(-1) } else { x }, plain(unsafe_.select(y.bits(1), y)))
            }
            "shift_left" | "shift_right_logical" | "shift_right_arithmetic" if !known(0..width) => {
                let bounded = Self::upstream("arith.minui", &[y, y.bits(width - 1)]);
                if name == "shift_right_arithmetic" { plain(bounded) } else { bounded.eq(y).select(plain(bounded), 0) }
            }
            "power" => {
                let (mut power, mut square) = (x.bits(1), x);
                for bit in 0..width {
                    (power, square) = (((y >> bit) & 1).eq(1).select(power * square, power), square * square);
                }
                if signed { (y.ge(0) | x.abs().eq(1)).select(power, 0) } else { power }
            }
            "mulhi" => {
                // From half words, since there are no tensors of 128 bits.
                let half = width / 2;
                let split = |v: Self| (v >> half, v & !(-1 << half));
                let ((x1, x0), (y1, y0)) = (split(x), split(y));
                let (carry, middle) = split(x1 * y0 + ((x0 * y0) >> half));
                let high = x1 * y1 + carry + ((x0 * y1 + middle) >> half);
                if signed { high - x.lt(0).select(y, 0) - y.lt(0).select(x, 0) } else { high }
            }
            _ => plain(y),
        }
    }

    pub fn convert(self, element: Type) -> Self {
        let (x, b, ty) = (self, self.b, self.ty().with_element(element));
        let cast = |name| x.with(b.value(name, &[x.value], ty));
        match (x.class(), Class::of(element).expect("it was verified")) {
            _ if element == x.element() => x,
            (_, Class::Complex) => {
                let part = element.complex_part().expect("it is complex");
                x.real().convert(part).with_imaginary(x.imaginary().convert(part))
            }
            (_, Class::Boolean) => x.ne(0.0),
            (Class::Complex, _) => x.real().convert(element),
            (Class::Float, Class::Float) if Some(x.width() as u32) == element.width() => {
                x.convert(b.f32()).convert(element)
            }
            (Class::Float, Class::Float) => x.with(b.cast_float(x.value, ty)),
            (Class::Float, to) => x.detach().saturate(ty, to == Class::Signed),
            (Class::Signed, Class::Float) => cast("arith.sitofp"),
            (_, Class::Float) => cast("arith.uitofp"),
            _ if Some(x.width() as u32) == element.width() && !element.is_index() && !x.element().is_index() => {
                x.bitcast(element)
            }
            (Class::Signed, _) => x.with(b.cast_signed(x.value, ty)),
            _ => x.with(b.cast_unsigned(x.value, ty)),
        }
    }

    fn saturate(self, ty: Type, signed: bool) -> Self {
        let x = if self.width() == 16 { self.convert(self.b.f32()) } else { self };
        let magnitude = ty.element().width().map_or(0, |width| width as i32) - i32::from(signed);
        let (name, low, least) =
            if signed { ("arith.fptosi", -2f64.powi(magnitude), -1 << magnitude) } else { ("arith.fptoui", 0.0, 0) };
        let too_high = x.ge(2f64.powi(magnitude));
        let inside = x.with(x.b.value(name, &[(x.gt(low) & !too_high).select(x, 0.0).value], ty));
        too_high.select(inside.bits(!least), x.le(low).select(inside.bits(least), inside))
    }

    /// Indices as `i64`; an unsigned one that does not fit is as far out of range as it was.
    pub fn to_indices(self) -> Self {
        let bounded = if self.class() == Class::Unsigned && self.width() == 64 { self.min(i64::MAX) } else { self };
        bounded.convert(self.b.i64())
    }
}
