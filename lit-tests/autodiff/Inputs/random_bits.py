"""Differentiates seeded random chains of integer tricks on the bits of floats, and compares with finite differences.

usage: random_bits.py QOPT FOLDER COUNT [FIRST_SEED [FLAG...]]
"""

import random
import sys

import random_gradients

PRELUDE = r"""
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
static uint64_t bits64(double v) { uint64_t u; memcpy(&u, &v, 8); return u; }
static double real64(uint64_t u) { double v; memcpy(&v, &u, 8); return v; }
static uint32_t bits32(float v) { uint32_t u; memcpy(&u, &v, 4); return u; }
static float real32(uint32_t u) { float v; memcpy(&v, &u, 4); return v; }
static volatile int two = 2;
// Points at which the slopes on the two sides differ are passed over.
static void judge(int seed, double (*f)(double), double *forward, double *reverse) {
  int smooth = 0;
  for (int i = 0; i < 4; i++) {
    double x = 1.137 + 0.431 * i, h = 1e-3, left = (f(x) - f(x - h)) / h, right = (f(x + h) - f(x)) / h;
    double size = fabs(left) + 0.3 * fabs(f(x));
    if (!(fabs(left - right) < 0.01 * size)) continue;
    smooth++;
    if (!(fabs(forward[i] - left) < 0.03 * size && fabs(reverse[i] - left) < 0.03 * size)) {
      printf("wrong %d: forward %g, reverse %g, differences %g %g\n", seed, forward[i], reverse[i], left, right);
      return;
    }
  }
  puts(smooth ? "agrees" : "kinked");
}
#define CHECK(seed, f) static __attribute__((noinline)) void check##seed(void) { \
  double forward[4], reverse[4]; \
  for (int i = 0; i < 4; i++) \
    forward[i] = __enzyme_fwddiff(f, 1.137 + 0.431 * i, 1.0), reverse[i] = __enzyme_autodiff(f, 1.137 + 0.431 * i); \
  judge(seed, f, forward, reverse); }
"""

# Each takes `u`, the bits of a positive float near 1, to the bits of another.
STEPS = [
    "u += (U){small} << DIGITS;",
    "u -= (U)k << DIGITS;",
    "u = (u ^ SIGN) & ~SIGN;",
    "u = BITS(-REAL(u | SIGN));",
    "u = (u >> 1) + (ONE >> 1);",
    "u = (U)((S)(u - ONE) >> 2) + ONE;",
    "u = ONE + (ONE >> 1) - (u >> 1);",
    "u = 2 * ONE - u;",
    "u = ~u + 2 * ONE;",
    "u = u / 3 + ONE / 3 * 2;",
    "u = (U)((S)(u - ONE) / (k + 1)) + ONE;",
    "u = (u - ONE) * {small} + ONE;",
    "u = BITS(w * REAL((U)(S)(0.7 * (S)(u - ONE)) + ONE));",
    "u = (u & MANTISSA) | ONE;",
    "u = (u << WIDTH - DIGITS >> WIDTH - DIGITS) + ONE;",
    "u = (u << 1) >> 1;",
    "u = (u + BITS(w)) >> 1;",
    "u = u - BITS(w) + ONE;",
    "u = u < BITS(w) ? u : BITS(w);",
    "{{ U m = -(U)(u > BITS(w)); u = (u & m) | (BITS(w) & ~m); }}",
    "{{ U m = -(U)(k > 1); u = BITS(w) ^ ((BITS(w) ^ u) & m); }}",
    "u = BITS(REAL((u & ~SIGN) | (BITS(-w) & SIGN)) * -w);",
    "u = BITS(2 + (T)u / ((U)1 << DIGITS) * 0.001 + 0.3 * ((T)(S)(u - ONE) / ((U)1 << DIGITS)));",
    "u = BITS(w * REAL(k > 1 ? (U)(S)((T)0.4 * REAL(u) * ((U)1 << DIGITS)) + ONE & ~SIGN : ONE));",
    "u = BITS(1.5 + sin(REAL(u)));",
    "{{ uint32_t high = u >> WIDTH - 32; u = (u & ((U)-1 >> 31 >> 1)) | (U)(high + (1u << DIGITS % 32)) << WIDTH - 32; }}",
]
SETTINGS = [
    "{0}",
    "{0}",
    "if (k > 1) {{ {0} }} else {{ {1} }}",
    "for (int i = 0; i < k; i++) {{ {0} }}",
    "for (int i = 0; i < k; i++) {{ {0} {1} }}",
    "{0} cell[k] = u; cell[k - 1] = ONE; u = cell[two];",
]
FORMATS = [
    {"T": "double", "U": "uint64_t", "S": "int64_t", "WIDTH": 64, "DIGITS": 52, "BITS": "bits64", "REAL": "real64"},
    {"T": "float", "U": "uint32_t", "S": "int32_t", "WIDTH": 32, "DIGITS": 23, "BITS": "bits32", "REAL": "real32"},
]


def program(seed):
    rng = random.Random(seed)
    names = {
        **rng.choice(FORMATS),
        "SIGN": "((U)1 << WIDTH - 1)",
        "ONE": "BITS(1)",
        "MANTISSA": "(((U)1 << DIGITS) - 1)",
    }
    steps = [
        rng.choice(SETTINGS).format(*(rng.choice(STEPS).format(small=rng.randint(1, 2)) for _ in range(2)))
        for _ in range(rng.randint(1, 3))
    ]
    return "\n".join(
        [
            *(f"#undef {name}\n#define {name} {text}" for name, text in names.items()),
            f"double f{seed}(double x) {{",
            "int k = two; T w = 1 + 0.3 * x; U u = BITS(x), cell[3];",
            *steps,
            f"return REAL(u);\n}}\nCHECK({seed}, f{seed})\n",
        ]
    )


if __name__ == "__main__":
    random_gradients.PRELUDE, random_gradients.program = PRELUDE, program
    sys.exit(random_gradients.main(*sys.argv[1:]))
