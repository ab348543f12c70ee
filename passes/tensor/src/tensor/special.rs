//! Special functions that libm lacks, from their series. They are computed in f64.

use super::Tensor;
use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

/// B₂, B₄, …
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];
/// From here on, the asymptotic series in those numbers are accurate to rounding.
const LARGE: u8 = 10;

pub(super) fn special_function(name: &str, operands: &[Tensor]) -> Tensor {
    let wide = |position: usize| operands[position].convert(operands[0].b.f64());
    let result = match name {
        "next_after" => return next_after(operands[0], operands[1]),
        "erf_inv" => inverse_erf(wide(0), if operands[0].width() == 64 { 3 } else { 2 }),
        "lgamma" => log_gamma(wide(0)),
        "digamma" => digamma(wide(0)),
        "polygamma" => polygamma(wide(0).detach(), wide(1)),
        "zeta" => hurwitz_zeta(wide(0), wide(1)),
        "bessel_i1e" => scaled_bessel_i1(wide(0)),
        _ => unreachable!("the verifier allows no `{name}` on floats"),
    };
    result.convert(operands[0].element())
}

/// `Σ coefficients[k] · xᵏ`.
fn polynomial(x: Tensor, coefficients: impl IntoIterator<Item = f64>) -> Tensor {
    let coefficients: Vec<f64> = coefficients.into_iter().collect();
    coefficients.iter().rev().fold(x.like(0.0), |sum, &coefficient| sum * x + coefficient)
}

/// `B₂ₖ · weight(2k)` for k = 1, 2, ….
fn bernoulli(weight: impl Fn(f64) -> f64) -> impl Iterator<Item = f64> {
    (1..).zip(BERNOULLI).map(move |(k, number)| number * weight(f64::from(2 * k)))
}

/// Halley's iteration from Winitzki's approximation.
fn inverse_erf(x: Tensor, iterations: usize) -> Tensor {
    const SHAPE: f64 = 0.147;
    let sign = x.like(1.0).copy_sign(x);
    let size = x * sign;
    let log = (-(size * size)).unary("log_plus_one").detach();
    let middle = log * 0.5 + 2.0 / (PI * SHAPE);
    let mut y = ((middle * middle - log / SHAPE).sqrt() - middle).max(0.0).sqrt();
    for _ in 0..iterations {
        let excess = size.lt(0.5).select(y.unary("erf") - size, (1.0 - size) - y.unary("erfc"));
        let newton = excess * (y * y).exp() / FRAC_2_SQRT_PI;
        y = y - newton / (newton * y + 1.0);
    }
    size.eq(1.0).select(x.like(f64::INFINITY), y) * sign
}

/// The fraction of a half turn that `πx` is from the nearest multiple of `π`.
fn reduced_angle(x: Tensor) -> Tensor {
    (x - x.unary("round_nearest_even")) * PI
}

fn log_gamma(x: Tensor) -> Tensor {
    let reflected = x.lt(0.5);
    let z = reflected.select(1.0 - x, x);
    let small = z.lt(f64::from(LARGE));
    let factors = (1..LARGE).fold(z, |product, k| product * (z + f64::from(k)));
    let w = small.select(z + f64::from(LARGE), z);
    let stirling = (w - 0.5) * (w.log() - 1.0)
        + (TAU.ln() - 1.0) / 2.0
        + polynomial(1.0 / (w * w), bernoulli(|n| 1.0 / (n * (n - 1.0)))) / w;
    let direct = stirling - small.select(factors, 1.0).log();
    let result = reflected.select(PI.ln() - reduced_angle(x).sin().abs().log() - direct, direct);
    x.unary("is_inf").select(x.like(f64::INFINITY), result)
}

fn digamma(x: Tensor) -> Tensor {
    let reflected = x.lt(0.5);
    let z = reflected.select(1.0 - x, x);
    let w = z + f64::from(LARGE);
    let series = w.log() - 0.5 / w - polynomial(1.0 / (w * w), bernoulli(|n| 1.0 / n)) / (w * w);
    let direct = (0..LARGE).fold(series, |sum, k| sum - 1.0 / (z + f64::from(k)));
    let result = reflected.select(direct - PI / reduced_angle(x).unary("tan"), direct);
    (x.le(0.0) & x.eq(x.floor())).select(x.like(f64::NAN), result)
}

/// By the Euler-Maclaurin formula.
fn hurwitz_zeta(s: Tensor, q: Tensor) -> Tensor {
    let w = q + f64::from(LARGE);
    let last = w.binary("power", -s);
    let mut sum = (0..LARGE).fold(last * (w / (s - 1.0) + 0.5), |sum, k| sum + (q + f64::from(k)).binary("power", -s));
    let mut term = last * s / (w * 2.0);
    for (k, number) in (1..).zip(BERNOULLI) {
        let n = f64::from(2 * k);
        sum = sum + term * number;
        term = term * (s + (n - 1.0)) * (s + n) / (w * w * ((n + 1.0) * (n + 2.0)));
    }
    s.lt(1.0).select(s.like(f64::NAN), sum)
}

fn polygamma(n: Tensor, x: Tensor) -> Tensor {
    let sign = (n % 2.0) * 2.0 - 1.0;
    let result = n.eq(0.0).select(digamma(x), sign * log_gamma(n + 1.0).exp() * hurwitz_zeta(n.max(1.0) + 1.0, x));
    (n.lt(0.0) | n.ne(n.floor())).select(x.like(f64::NAN), result)
}

/// `I₁(x) e^-|x|`: the power series up to 20, and the asymptotic one beyond.
fn scaled_bessel_i1(x: Tensor) -> Tensor {
    let running = |first: f64, count, ratio: fn(f64) -> f64| {
        (1..=count).scan(first, move |term, k: u8| Some(std::mem::replace(term, *term * ratio(k.into()))))
    };
    let size = x.abs();
    let near = size.le(20.0).select(x, 0.0);
    let series = near * polynomial(near * near, running(0.5, 40, |k| 0.25 / (k * (k + 1.0)))) * (-size).exp();
    let far = size.max(20.0);
    let tail =
        polynomial(1.0 / far, running(1.0, 24, |k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k))) / (far * TAU).sqrt();
    size.le(20.0).select(series, tail * x.like(1.0).copy_sign(x))
}

fn next_after(x: Tensor, toward: Tensor) -> Tensor {
    let bits = x.to_bits();
    let stepped = (bits + (x.lt(toward) ^ x.lt(0.0)).select(bits.bits(1), -1)).bitcast(x.element());
    let from_zero = bits.bits(1).bitcast(x.element()).copy_sign(toward);
    let unordered = x.ne(x) | toward.ne(toward);
    unordered.select(x.like(f64::NAN), x.eq(toward).select(toward.detach(), x.eq(0.0).select(from_zero, stepped)))
}
