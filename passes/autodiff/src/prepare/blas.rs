//! Rewrites calls of CBLAS's `dot`, `nrm2`, `asum`, `axpy`, `scal`, `copy`, `swap`, `ger`, `gemv`, `symv` and `gemm` as
//! the loops that define them.

use crate::rules::Number;
use qopt_ad::LinearBuilder;
use qopt_ir::{Builder, Call, FloatPredicate, IntPredicate, Op, Type, Value};

const ROW_MAJOR: i64 = 101;
const NO_TRANSPOSE: i64 = 111;
const UPPER: i64 = 121;

/// A matrix or vector in memory: the elements between rows, and between columns.
#[derive(Clone, Copy)]
struct Strided {
    base: Value,
    strides: [Value; 2],
    element: Type,
}

impl Strided {
    fn address(self, b: &Builder, indices: &[Value]) -> Value {
        let offsets = indices.iter().zip(self.strides).map(|(&index, stride)| b.muli(index, stride));
        offsets.fold(self.base, |pointer, offset| b.element_at(pointer, self.element, offset))
    }

    fn get(self, b: &Builder, indices: &[Value]) -> Number {
        Number::new(b, b.load(self.element, self.address(b, indices)))
    }

    fn set(self, b: &Builder, indices: &[Value], value: Number) {
        b.store(*value, self.address(b, indices));
    }

    /// Stores `alpha * product + beta * old`. With a zero `beta`, the old value need not be a number.
    fn update(self, b: &Builder, indices: &[Value], [alpha, beta]: [Value; 2], product: Value) {
        let (old, beta) = (self.get(b, indices), Number::new(b, beta));
        let is_garbage = b.andi(
            b.cmpf(FloatPredicate::Oeq, *beta, *beta.constant(0.0)),
            b.cmpf(FloatPredicate::Ueq, *old.apply("absf"), *old.constant(f64::INFINITY)),
        );
        let old = Number::new(b, b.select(is_garbage, *old.constant(0.0), *old));
        self.set(b, indices, Number::new(b, alpha) * Number::new(b, product) + beta * old);
    }
}

fn each(b: &Builder, count: Value, body: impl FnOnce(&Builder, Value)) {
    b.for_loop([b.int(b.i64(), 0), count, b.int(b.i64(), 1)], &[], |b, index, _| {
        body(b, index);
        vec![]
    });
}

fn sum(b: &Builder, ty: Type, count: Value, term: impl FnOnce(&Builder, Value) -> Number) -> Value {
    let bounds = [b.int(b.i64(), 0), count, b.int(b.i64(), 1)];
    b.for_loop(bounds, &[b.zero(ty)], |b, index, total| vec![b.add_tangents(total[0], *term(b, index))]).result(0)
}

/// Returns whether `op` was such a call, and has been replaced.
pub fn expand(op: Op) -> bool {
    let b = &Builder::before(op);
    let Some(call) = op.cast::<Call>() else { return false };
    let (element, routine) = match call.callee().and_then(|name| name.strip_prefix("cblas_")?.split_at_checked(1)) {
        Some(("d", routine)) => (b.f64(), routine),
        Some(("s", routine)) => (b.f32(), routine),
        _ => return false,
    };
    let widen = |value: Value| if value.ty().is_integer() { b.cast_signed(value, b.i64()) } else { value };
    let arguments: Vec<_> = call.arguments().into_iter().map(widen).collect();
    let (zero, one) = (b.int(b.i64(), 0), b.int(b.i64(), 1));
    let is = |flag, value| b.cmpi(IntPredicate::Eq, flag, b.int(b.i64(), value));
    // With a negative increment a vector starts at its far end.
    let vector = |base, increment, length| {
        let start = b.select(b.cmpi(IntPredicate::Slt, increment, zero), b.muli(b.subi(one, length), increment), zero);
        Strided { base: b.element_at(base, element, start), strides: [increment, zero], element }
    };
    let matrix = |base, leading, order, plain| {
        let by_rows = b.cmpi(IntPredicate::Eq, is(order, ROW_MAJOR), plain);
        Strided { base, strides: [b.select(by_rows, leading, one), b.select(by_rows, one, leading)], element }
    };
    let scalar = Number::new;

    let mut results = vec![];
    match (routine, &arguments[..]) {
        ("dot", &[n, x, x_step, y, y_step]) => {
            let (x, y) = (vector(x, x_step, n), vector(y, y_step, n));
            results.push(sum(b, element, n, |b, i| x.get(b, &[i]) * y.get(b, &[i])));
        }
        ("nrm2", &[n, x, step]) => {
            // Scaled by the largest element, as the library is, so that the squares stay in range.
            let x = vector(x, step, n);
            let larger = |b: &Builder, i, top: &[Value]| {
                vec![b.apply("arith.maxnumf", &[top[0], *x.get(b, &[i]).apply("absf")])]
            };
            let top = b.for_loop([zero, n, one], &[b.float(element, f32::MIN_POSITIVE.into())], larger).result(0);
            let top = super::numerical::linearized(b, top, []);
            let square = |x: Number| x * x;
            let squares = sum(b, element, n, |b, i| square(x.get(b, &[i]) / scalar(b, top)));
            results.push(*(scalar(b, squares).apply("sqrt") * scalar(b, top)));
        }
        ("axpy", &[n, alpha, x, x_step, y, y_step]) => {
            let (x, y) = (vector(x, x_step, n), vector(y, y_step, n));
            each(b, n, |b, i| y.set(b, &[i], scalar(b, alpha) * x.get(b, &[i]) + y.get(b, &[i])));
        }
        ("copy", &[n, x, x_step, y, y_step]) => {
            let (x, y) = (vector(x, x_step, n), vector(y, y_step, n));
            each(b, n, |b, i| y.set(b, &[i], x.get(b, &[i])));
        }
        ("swap", &[n, x, x_step, y, y_step]) => {
            let (x, y) = (vector(x, x_step, n), vector(y, y_step, n));
            each(b, n, |b, i| {
                let (from_x, from_y) = (x.get(b, &[i]), y.get(b, &[i]));
                x.set(b, &[i], from_y);
                y.set(b, &[i], from_x);
            });
        }
        ("asum", &[n, x, step]) => {
            let (x, n) = (vector(x, step, n), b.select(b.cmpi(IntPredicate::Sgt, step, zero), n, zero));
            results.push(sum(b, element, n, |b, i| x.get(b, &[i]).apply("absf")));
        }
        ("ger", &[order, m, n, alpha, x, x_step, y, y_step, a, leading]) => {
            let (x, y, a) = (vector(x, x_step, m), vector(y, y_step, n), matrix(a, leading, order, b.boolean(true)));
            each(b, m, |b, i| {
                each(b, n, |b, j| {
                    a.set(b, &[i, j], scalar(b, alpha) * x.get(b, &[i]) * y.get(b, &[j]) + a.get(b, &[i, j]))
                });
            });
        }
        ("symv", &[order, half, n, alpha, a, leading, x, x_step, beta, y, y_step]) => {
            let (a, x, y) = (matrix(a, leading, order, is(half, UPPER)), vector(x, x_step, n), vector(y, y_step, n));
            each(b, n, |b, i| {
                let product = sum(b, element, n, |b, j| a.get(b, &[b.minsi(i, j), b.maxsi(i, j)]) * x.get(b, &[j]));
                y.update(b, &[i], [alpha, beta], product);
            });
        }
        ("scal", &[n, alpha, x, step]) => {
            let (x, n) = (vector(x, step, n), b.select(b.cmpi(IntPredicate::Sgt, step, zero), n, zero));
            each(b, n, |b, i| x.set(b, &[i], scalar(b, alpha) * x.get(b, &[i])));
        }
        ("gemv", &[order, transpose, m, n, alpha, a, leading, x, x_step, beta, y, y_step]) => {
            let plain = is(transpose, NO_TRANSPOSE);
            let (rows, columns) = (b.select(plain, m, n), b.select(plain, n, m));
            let (a, x, y) = (matrix(a, leading, order, plain), vector(x, x_step, columns), vector(y, y_step, rows));
            each(b, b.select(b.cmpi(IntPredicate::Sgt, columns, zero), rows, zero), |b, i| {
                y.update(b, &[i], [alpha, beta], sum(b, element, columns, |b, j| a.get(b, &[i, j]) * x.get(b, &[j])));
            });
        }
        (
            "gemm",
            &[order, x_transpose, y_transpose, m, n, k, alpha, x, x_leading, y, y_leading, beta, z, z_leading],
        ) => {
            let x = matrix(x, x_leading, order, is(x_transpose, NO_TRANSPOSE));
            let y = matrix(y, y_leading, order, is(y_transpose, NO_TRANSPOSE));
            let z = matrix(z, z_leading, order, b.boolean(true));
            each(b, m, |b, i| {
                each(b, n, |b, j| {
                    let product = sum(b, element, k, |b, l| x.get(b, &[i, l]) * y.get(b, &[l, j]));
                    z.update(b, &[i, j], [alpha, beta], product);
                });
            });
        }
        _ => return false,
    }
    op.replace_with(&results);
    true
}
