"""Families of JAX programs that together use every op, with attributes drawn at random."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import linalg

FAMILIES = {}
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]


@dataclasses.dataclass
class Program:
    function: Callable
    arguments: list
    differentiable: bool = True
    # JAX reverses no `while`; the expected gradient then comes from forward mode.
    forward_mode: bool = False
    # For the CPU, JAX calls LAPACK where other platforms get StableHLO's own ops.
    platform: str = "cpu"
    tolerance: float = 1e-9


def family(draw):
    FAMILIES[draw.__name__] = draw
    return draw


def shape(rng, rank=None, longest=7):
    rank = rng.integers(1, 4) if rank is None else rank
    return tuple(int(n) for n in rng.integers(1, longest + 1, rank))


def real(rng, size, low=-1.0, high=1.0):
    return np.asarray(rng.uniform(low, high, size))


def complex_(rng, size):
    return np.asarray(real(rng, size, -2, 2) + 1j * real(rng, size, -2, 2))


def number(rng, size):
    return complex_(rng, size) if rng.random() < 0.25 else real(rng, size)


def integer(rng, size, dtype):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, 0, 1, 3, limits.bits, max(limits.min, -1)], dtype)
    anywhere = rng.integers(limits.min, limits.max, size, dtype, endpoint=True)
    return np.where(rng.random(size) < 0.5, rng.choice(edges, size), anywhere)


def between(rng, low, high, count):
    return tuple(int(n) for n in rng.integers(low, high + 1, count))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def subset(rng, rank):
    return tuple(axis for axis in range(rank) if rng.random() < 0.5) or (rank - 1,)


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


@family
def smooth_functions(rng):
    anywhere = each(lax.exp, lax.expm1, lax.sin, lax.cos, lax.tan, lax.tanh, lax.logistic, lax.cbrt, lax.neg)
    inverse = each(lax.asin, lax.acos, lax.atan, lax.atanh, lax.asinh, lax.sinh, lax.cosh)
    positive = each(lax.log, lax.log1p, lax.sqrt, lax.rsqrt, lax.square, lambda x: lax.acosh(1 + x))
    size = shape(rng, longest=11)
    return Program(
        lambda x, y: [anywhere(3 * x), inverse(x), positive(y), y**x, lax.atan2(x, y - 2), x / y],
        [real(rng, size), real(rng, size, 0.1, 4)],
    )


@family
def special_functions(rng):
    def function(x, y):
        gamma = each(lax.lgamma, lax.digamma)
        errors = [lax.erf(3 * x), lax.erfc(3 * x), lax.erf_inv(x)]
        series = [lax.polygamma(2.0, y), lax.bessel_i1e(20 * x), lax.bessel_i0e(20 * x)]
        return [errors, gamma(y), gamma(5 * x), series, lax.zeta(2.5, jnp.ceil(y).astype(int) / 4)]

    return Program(function, [real(rng, 9), real(rng, 9, 0.1, 30)], tolerance=1e-8)


@family
def piecewise_functions(rng):
    unary = each(lax.abs, lax.sign, lax.floor, lax.ceil, lax.round, jnp.round, lax.is_finite)
    binary = each(lax.max, lax.min, lax.rem, lax.sub, lambda x, y: jnp.where(x < y, x * y, y))
    size = shape(rng)
    return Program(
        lambda x, y: [unary(x), binary(x, y), lax.clamp(-1.0, x, y + 9)],
        [real(rng, size, -4, 4), real(rng, size, -4, 4)],
    )


@family
def ties(rng):
    def function(x, y):
        pooled = lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (1, 1), "SAME")
        return [lax.max(x, y), lax.min(x, y), x.max(1), x.min(), pooled, jnp.sort(x), lax.abs(x)]

    return Program(function, [real(rng, (4, 5), -2, 2).round() + 0.0 for _ in range(2)])


@family
def special_values(rng):
    values = [0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, -2.5, 1e30, 3.0, -1.0]
    dtype = pick(rng, "float32", "float64")
    unary = each(lax.sign, lax.round, jnp.round, lax.is_finite, jnp.isinf, jnp.signbit, jnp.sort)
    curves = each(lax.exp, lax.log, lax.tanh, lax.logistic, lax.erf_inv, jnp.max, jnp.argmin)
    binary = each(lax.max, lax.min, lax.eq, lax.ne, lax.lt, lax.ge, lax.nextafter, lax.pow)

    def function(x, y):
        narrowed = [x.astype(to) for to in ("int8", "int32", "uint32", "int64", "bool")]
        return [unary(x), curves(x), binary(x, y), narrowed, lax.reduce_precision(x * 1.1, 5, 4)]

    arguments = [rng.choice(values, 30).astype(dtype) for _ in range(2)]
    return Program(function, arguments, differentiable=False, tolerance=1e-5)


@family
def complex_functions(rng):
    unary = each(
        *(lax.exp, lax.expm1, lax.log, lax.log1p, lax.sqrt, lax.rsqrt, lax.sin, lax.cos, lax.tan),
        *(lax.tanh, lax.logistic, lax.abs, lax.neg, lax.square, lax.conj, jnp.angle, jnp.prod),
        *(lax.asin, lax.acos, lax.atan, lax.asinh, lax.atanh, lax.sinh, lax.cosh),
        # In the left half-plane, JAX's derivative has the wrong sign.
        lambda z: lax.acosh(z + 2),
    )
    binary = each(lax.add, lax.sub, lax.mul, lax.div, lax.pow, lax.eq, lax.ne, jnp.vdot)
    return Program(lambda z, w: [unary(z), binary(z, w)], [complex_(rng, 5), complex_(rng, 5)])


@family
def integers(rng):
    dtype = pick(rng, *INTEGERS)
    binary = each(
        *(lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min, lax.lt, lax.ge, lax.mulhi),
        *(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.shift_left),
        *(lax.shift_right_logical, lax.shift_right_arithmetic),
    )
    unary = each(lax.neg, lax.sign, jnp.abs, lax.bitwise_not, lax.clz, lax.population_count)
    reductions = each(jnp.max, jnp.min, jnp.argmax, jnp.sort, jnp.cumsum, lambda a: a @ a)
    return Program(
        lambda a, b: [binary(a, b), unary(a), reductions(a), jnp.power(a, b % 5)],
        [integer(rng, 37, dtype) for _ in range(2)],
        differentiable=False,
    )


@family
def booleans(rng):
    def function(a, b):
        return [a & b, a | b, a ^ b, ~a, a < b, a.all(0), b.any(1), a @ b.T, jnp.sort(a), a.sum()]

    size = shape(rng, 2, 12)
    return Program(function, [rng.random(size) < 0.6 for _ in range(2)], differentiable=False)


@family
def conversions(rng):
    def function(a, x):
        targets = [*INTEGERS, *FLOATS, "bool", "complex64"]
        bits = lax.bitcast_convert_type(x, "uint16")
        again = [lax.bitcast_convert_type(bits, "float64"), lax.bitcast_convert_type(x, "int64")]
        return [[v.astype(to) for to in targets for v in (a, x)], bits, again]

    arguments = [integer(rng, 9, pick(rng, *INTEGERS)), real(rng, 9, -300, 300)]
    return Program(function, arguments, differentiable=False)


@family
def low_precision(rng):
    dtype = pick(rng, *FLOATS[:3])

    def function(x, w):
        x, w = x.astype(dtype), w.astype(dtype)
        wide = jnp.dot(x, w, preferred_element_type="float32")
        return [jnp.tanh(x @ w), wide, jax.nn.softmax(x), lax.erf(x), jnp.abs(x).max(0)]

    tolerance = 1e-4 if dtype == "float32" else 6e-2
    return Program(function, [real(rng, (5, 19)), real(rng, (19, 3))], tolerance=tolerance)


@family
def rearrangements(rng):
    size = shape(rng, longest=9)
    rank = len(size)
    order, flipped, axis = rng.permutation(rank), subset(rng, rank), int(rng.integers(rank))
    padding = [(*between(rng, -1, 3, 1), *between(rng, 0, 2, 2)) for _ in size]
    starts, strides = [int(rng.integers(n)) for n in size], between(rng, 1, 3, rank)

    def function(x, fill):
        padded = lax.pad(x, fill.astype(x.dtype), padding)
        return [
            x.transpose(order).reshape(-1) * x.ravel(),
            lax.rev(padded, flipped),
            lax.slice(x * x, starts, size, strides),
            jnp.concatenate([x, jnp.roll(x, 2, axis), x[::-1] * fill], axis),
            lax.broadcast_in_dim(x, (2, *size, 3), range(1, rank + 1)),
            x * lax.broadcasted_iota(x.dtype, size, axis),
            x[:0].sum(),
        ]

    return Program(function, [number(rng, size), real(rng, ())])


@family
def dynamic_slices(rng):
    size = shape(rng, longest=12)
    window = [int(rng.integers(1, n + 1)) for n in size]
    starts = rng.integers(0, 14, (2, len(size))).astype(pick(rng, "int32", "uint8", "int64"))

    def function(x, starts):
        part = lax.dynamic_slice(x, starts[0], window)
        return [lax.dynamic_update_slice(x, part * part, starts[1]), x * 2]

    return Program(function, [number(rng, size), starts])


@family
def products(rng):
    longest = pick(rng, 4, 12)
    extents = dict(zip("abijklmn", shape(rng, 8, longest), strict=True))
    batch, rows, columns, depth = (s[: rng.integers(3)] for s in ("ab", "ij", "mn", "kl"))
    left, right = ("".join(rng.permutation(list(batch + s + depth))) for s in (rows, columns))

    def axes(names):
        return [[operand.index(name) for name in names] for operand in (left, right)]

    arguments = [number(rng, [extents[name] for name in operand]) for operand in (left, right)]
    arguments = [a.astype(np.result_type(*arguments)) for a in arguments]
    return Program(lambda a, b: lax.dot_general(a, b, (axes(depth), axes(batch))), arguments)


@family
def convolutions(rng):
    spatial = "HW"[: rng.integers(1, 3)]
    count = len(spatial)
    feature_groups, batch_groups = pick(rng, (1, 1), (1, 1), (2, 1), (1, 2))
    groups = feature_groups * batch_groups
    inputs, outputs, batch = shape(rng, 3, 5)
    image = {"N": batch * batch_groups, "C": inputs * feature_groups, "H": 9, "W": 6}
    kernel = {"I": inputs, "O": outputs * groups, "H": 3, "W": 2}
    layouts = ["".join(rng.permutation(list(s + spatial))) for s in ("NC", "IO", "NC")]
    strides, image_dilation, kernel_dilation = (between(rng, 1, 2, count) for _ in range(3))
    padding = [between(rng, -1, 2, 2) for _ in spatial]

    def function(x, k):
        return lax.conv_general_dilated(
            *(x, k, strides, padding, image_dilation, kernel_dilation),
            *(tuple(layouts), feature_groups, batch_groups),
        )

    sizes = [image[d] for d in layouts[0]], [kernel[d] for d in layouts[1]]
    return Program(function, [real(rng, size) for size in sizes])


@family
def reductions(rng):
    size = shape(rng, longest=pick(rng, 5, 40))
    axes = subset(rng, len(size))

    def function(x):
        simple = [f(x, axes) for f in (jnp.sum, jnp.max, jnp.min, jnp.var)]
        custom = lax.reduce(x / 9, 0.0, lambda a, b: a + b + a * b, axes)
        return [simple, jnp.prod(1 + x / 9, axes), custom, jnp.argmax(x, axes[0])]

    return Program(function, [real(rng, size)])


@family
def windows(rng):
    size = between(rng, 6, 12, 2)
    window, strides = between(rng, 1, 4, 2), between(rng, 1, 3, 2)
    padding = [between(rng, 0, w - 1, 2) for w in window]
    dilations = between(rng, 1, 2, 2), between(rng, 1, 1, 2)

    def pool(x):
        return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, padding)

    def function(x):
        total = lax.reduce_window(x, 0.0, lax.add, window, strides, padding, *dilations)
        scans = [jnp.cumsum(x, 0), jnp.cumprod(x, 1), lax.cummin(x, 1, reverse=True)]
        return [pool(x), total, scans, lax.cumlogsumexp(x), jax.grad(lambda x: pool(x).var())(x)]

    return Program(function, [real(rng, size)])


@family
def gathers(rng):
    size = shape(rng, 3, 9)
    mode = pick(rng, "clip", "fill")
    window = [int(rng.integers(1, n + 1)) for n in size]

    def function(x, i, j):
        picked = [x.at[i].get(mode=mode, fill_value=0), x.at[i, :, j].get(mode=mode, fill_value=0)]
        along = jnp.take_along_axis(x, jnp.argsort(x.real, 1), 1)
        return [picked, along, jax.vmap(lambda s: lax.dynamic_slice(x, s, window))(i)]

    return Program(function, [number(rng, size), *rng.integers(-2, 10, (2, 4, 3))])


@family
def scatters(rng):
    rows, width = between(rng, 3, 11, 2)

    def function(x, updates, i, distinct):
        repeated = [x.at[i].add(updates), x.at[i].max(updates), x.at[i].min(updates)]
        once = x.at[distinct].multiply(updates[:3], unique_indices=True)
        batched = jax.vmap(lambda row, j, u: row.at[j].add(u))(updates, i, updates[:, 0])
        columns = x.T.at[:, distinct].set(updates[:3].T)
        return [repeated, once, batched, columns, x.at[i].set(updates), x.at[i].subtract(updates)]

    indices = [rng.integers(-2, rows + 2, 8), rng.permutation(rows)[:3]]
    return Program(function, [real(rng, (rows, width)), real(rng, (8, width)), *indices])


@family
def sorting(rng):
    size = between(rng, 2, 20, 2)
    axis = int(rng.integers(2))

    def function(x, keys):
        both = lax.sort((keys, x), axis, num_keys=pick(np.random.default_rng(size), 1, 2))
        return [jnp.sort(x, axis), both, jnp.argsort(keys, axis), lax.top_k(x, 2), jnp.median(x)]

    return Program(function, [real(rng, size), rng.integers(0, 4, size)])


@family
def fourier_transforms(rng):
    size = between(rng, 2, 9, 3)
    axes = tuple(range(rng.integers(3), 3))

    def function(x, z):
        spectrum = jnp.fft.rfftn(x, axes=axes)
        back = jnp.fft.irfftn(spectrum * jnp.abs(spectrum), size[axes[0] :], axes)
        return [jnp.fft.fftn(z, axes=axes), jnp.fft.ifftn(z, axes=axes), spectrum, back]

    return Program(function, [real(rng, size), complex_(rng, size)])


@family
def triangular_systems(rng):
    batch, n = pick(rng, (), (2,)), pick(rng, 1, 3, 6, 21)
    left, lower, transposed, conjugated, unit = (bool(rng.integers(2)) for _ in range(5))

    def function(a, b):
        a = a / n + 3 * jnp.eye(n)
        solved = lax.linalg.triangular_solve(
            *(a, b if left else b.mT),
            left_side=left,
            lower=lower,
            transpose_a=transposed,
            conjugate_a=conjugated,
            unit_diagonal=unit,
        )
        return [solved, jnp.linalg.cholesky(a @ a.mT.conj())]

    draw = pick(rng, real, real, complex_)
    arguments = [draw(rng, (*batch, n, n)), draw(rng, (*batch, n, pick(rng, 3, 40)))]
    return Program(function, arguments, platform=pick(rng, "cpu", "tpu"))


@family
def factorisations(rng):
    n = int(rng.integers(4, 7))

    def function(a, b):
        values, vectors = jnp.linalg.eigh(a + a.T)
        exponential = (vectors * jnp.exp(values)) @ vectors.T
        solved = [jnp.linalg.solve(a, b), jnp.linalg.inv(a), jnp.linalg.slogdet(a), linalg.lu(a)]
        return [solved, values, exponential, jnp.linalg.qr(b)]

    return Program(function, [real(rng, (n, n)), real(rng, (n, 3))], tolerance=1e-7)


@family
def singular_values(rng):
    batch, (m, n) = pick(rng, (), (2,)), between(rng, 1, 7, 2)

    def function(a):
        u, s, vh = jnp.linalg.svd(a, full_matrices=False)
        whole = jnp.linalg.svd(jnp.full((m, n), 1e200))
        unitary = [factor @ factor.T for factor in (whole.U, whole.Vh)]
        return [s, (u * jnp.sin(s)[..., None, :]) @ vh, jnp.linalg.pinv(a), jnp.linalg.svdvals(a), unitary]

    return Program(function, [pick(rng, real, complex_)(rng, (*batch, m, n))], tolerance=1e-7)


@family
def tridiagonal_systems(rng):
    batch, n = pick(rng, (), (2,)), pick(rng, 1, 2, 7, 12)

    def function(below, on, above, b):
        solved = jax.lax.linalg.tridiagonal_solve(below.at[..., 0].set(0), on, above.at[..., -1].set(0), b)
        return [solved, jnp.frexp(b), jnp.ldexp(b, 3)]

    return Program(function, [*(real(rng, (*batch, n)) for _ in range(3)), real(rng, (*batch, n, 2))], tolerance=1e-7)


@family
def counted_loops(rng):
    steps, width = between(rng, 1, 9, 2)

    def function(xs, w):
        def step(carry, x):
            h, before = carry
            inner = lax.fori_loop(0, 3, lambda i, v: v.at[i].add(jnp.sin(v[i + 1])), h)
            branches = [jnp.cos, lambda v: v * before, lambda v: v]
            chosen = lax.switch((x[0] * 3).astype(int), branches, inner)
            return (lax.cond(x[0] > h[0], jnp.tanh, lambda v: v @ w, chosen + x), h), h * x

        return lax.scan(jax.checkpoint(step), (xs[0], xs[-1]), xs, reverse=steps % 2 == 0)

    return Program(function, [real(rng, (steps, width)), real(rng, (width, width))])


@family
def maxima_in_loops(rng):
    """The backward sweep recomputes what the maxima were taken of."""

    def function(xs, w):
        def step(h, x):
            product = h * w
            shifted = product + x
            return jnp.tanh(jnp.maximum(shifted, 0.1) @ w - shifted.max(1)), product.min()

        return lax.scan(step, xs[0], xs)

    n = int(rng.integers(5, 20))
    return Program(function, [real(rng, (4, n, n)), real(rng, (n, n))])


@family
def data_dependent_loops(rng):
    def halve(x, z):
        return lax.while_loop(lambda v: jnp.abs(v).max() > 0.1, lambda v: jnp.sin(v) * z, x)

    def function(x, z, n):
        nested = lax.fori_loop(0, n, lambda i, v: halve(v + x * i, z) * 9, x)
        guarded = lax.cond(x[0] > 0, halve, lambda x, z: x * z, x, z)
        return [nested, guarded, lax.map(lambda v: halve(v, z), x)]

    arguments = [real(rng, 3), real(rng, (), 0.3, 0.7), np.asarray(rng.integers(0, 4))]
    return Program(function, arguments, forward_mode=True)


@family
def random_bits(rng):
    size = shape(rng)
    algorithm = pick(rng, *lax.RandomAlgorithm)
    dtype = pick(rng, "uint8", "uint16", "uint32", "uint64")

    def function(seed, state):
        first, second = jax.random.split(jax.random.key(seed))
        drawn = [jax.random.normal(first, size), jax.random.permutation(second, 9)]
        return [drawn, lax.rng_bit_generator(state, size, dtype, algorithm)]

    arguments = [np.asarray(rng.integers(1000)), integer(rng, 4, "uint32")]
    return Program(function, arguments, differentiable=False)


@family
def large_fusions(rng):
    """Big enough for threads, vector tails and partial sums."""
    rows, columns, depth = *between(rng, 150, 400, 2), int(rng.integers(1, 6))

    def function(x, y, w):
        difference = x[:, None] - y[None]
        weights = jax.nn.softmax(-(difference**2).sum(-1))
        padded = jnp.pad(weights, 1)
        smooth = padded[2:, 1:-1] + padded[1:-1, :-2] - weights
        return [(smooth @ w).sum(0), (weights[..., None] * difference).sum(0), smooth.T.max(1)]

    sizes = (rows, depth), (columns, depth), (columns, 40)
    return Program(function, [real(rng, size) for size in sizes])


@family
def random_graphs(rng):
    """Shared values read through many different views, which is what fusion has to get right."""
    n = pick(rng, 3, 8, 13)
    steps = [
        lambda a, b: jnp.tanh(a) * b,
        lambda a, b: a.T + b,
        lambda a, b: jnp.sin(a @ b),
        lambda a, b: a.mean(0) - b,
        lambda a, b: a.max(1, keepdims=True) * b,
        lambda a, b: jnp.pad(a, 1)[2:, :-2] - b[::-1],
        lambda a, b: a.at[1].set(b[2]),
        lambda a, b: jnp.concatenate([a, b], 1)[:, 1::2],
        lambda a, b: (a.T.ravel() * b.ravel()).reshape(n, n),
        lambda a, b: jnp.where(a > b + 0.01, a, jnp.cos(b)),
        lambda a, b: lax.fori_loop(0, 2, lambda i, s: (s[1].at[i].add(s[0][0]), s[0]), (a, b))[0],
    ]
    plan = [(pick(rng, *steps), *between(rng, 1, min(i + 2, 5), 2)) for i in range(14)]

    def function(*values):
        for step, a, b in plan:
            values += (step(values[-a], values[-b]),)
        return values[-4:]

    return Program(function, [real(rng, (n, n)) for _ in range(2)])
