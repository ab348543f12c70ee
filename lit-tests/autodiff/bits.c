// RUN: qopt build %s -o %t && %t | FileCheck %s
// CHECK-COUNT-22: agrees

#include "Inputs/check.h"
#include <stdint.h>

static uint64_t bits(double x) { return ((union { double f; uint64_t u; }){x}).u; }
static double real(uint64_t u) { return ((union { uint64_t u; double f; }){u}).f; }
static uint32_t bits32(float x) { return ((union { float f; uint32_t u; }){x}).u; }
static float real32(uint32_t u) { return ((union { uint32_t u; float f; }){u}).f; }

#define SUM(name, term)                     \
  double name(double *x, int n) {           \
    double total = 0;                       \
    for (int i = 0; i + 1 < n; i++) {       \
      double a = x[i], b = x[i + 1];        \
      total += (term) * b;                  \
    }                                       \
    return total;                           \
  }

static double table_exp(double x) {
  static const double steps[4] = {1, 1.189207115002721, 1.4142135623730951, 1.681792830507429};
  double sum = x * (4 / M_LN2) + 0x1.8p52, r = x - (sum - 0x1.8p52) * (M_LN2 / 4);
  uint64_t k = bits(sum);
  return real(bits(steps[k % 4]) + (k >> 2 << 52)) * (1 + r * (1 + r * (0.5 + r / 6)));
}

static double split_log(double x) {
  uint64_t shifted = bits(x) - 0x3fe6a09e667f3bcd;
  double m = real(bits(x) - (shifted & 0xfffull << 52)), s = (m - 1) / (m + 1);
  return ((int64_t)shifted >> 52) * M_LN2 + 2 * s * (1 + s * s / 3);
}

static double floor_by_mask(double x) {
  int exponent = (bits(x) >> 52 & 0x7ff) - 1023;
  return exponent < 0 ? 0 : real(bits(x) & ~(0xfffffffffffffull >> exponent));
}

static double by_words(double x, int scale) {
  int32_t high = bits(x) >> 32;
  uint32_t low = bits(x);
  for (int i = 0; i < scale; i++) high = high + 0x100000 + i * 0x100000;
  return real((uint64_t)(uint32_t)high << 32 | low);
}

static double exact_square(double x) {
  double high = real(bits(x) & ~0x7ffffffull), low = x - high;
  return high * high + (2 * high + low) * low;
}

static double blend(double x, double y) {
  volatile uint64_t mask = -(uint64_t)(x < y);
  return real(bits(x) ^ ((bits(x) ^ bits(y)) & mask));
}

static double spilled_rounding(double x) {
  volatile double sum = x + copysign(0x1p52, x);
  return x - (sum - copysign(0x1p52, x));
}

// The mantissa goes round a loop on its own.
static double mantissa_alone(double x, int turns) {
  uint64_t mantissa = bits(x) & 0xfffffffffffff;
  for (int i = 0; i < turns; i++) mantissa = mantissa - (mantissa >> 4) + i;
  return real(mantissa | 0x3ffull << 52);
}

// The upper word comes out of a branch, still 64 bits wide.
static double reduced(double x) {
  static volatile int calls;
  uint64_t all = bits(x), high = all >> 32;
  if (x < 0.3) calls++, all = bits(x * 0x1p54), high = all >> 32;
  return real((((high + 0x95f62) & 0xfffff) + 0x3fe6a09e) << 32 | (all & 0xffffffff));
}

SUM(upper_word, reduced(a * a))
SUM(mantissas, 1e3 * mantissa_alone(1e30 * a, 3 * n))
SUM(scaled, real(bits(a) + (3ull << 52)))
SUM(exponential, table_exp(3 * a))
SUM(logarithm, split_log(7 * a * a))
SUM(floored, floor_by_mask(40 * a) * a)
SUM(halves, by_words(a, n / 2))
SUM(squared, exact_square(a))
SUM(blended, blend(a, a * b))
SUM(rounded, spilled_rounding(5 * a))
SUM(inverse_root, real32(0x5f3759df - (bits32(a * a + 0.1) >> 1)))
SUM(linear_exp, real32((int32_t)(12102203 * (float)a + 1064866816.f)))
SUM(linear_log, bits32(a * a + 0.3) * 8.26e-8f - 87.99f)
SUM(log_of_exp, (int32_t)bits32(real32((int32_t)(0x1p23f * (float)a + 0x1p26f))) * 0x1p-23f)
SUM(wide_log_of_exp, bits(real((uint64_t)(0x1p52 * (a + 8)))) * 0x1p-52)
SUM(truncated, (double)(int64_t)(0x1p52 * (a * 0x1p-49)) * a)

static volatile float scale = 0x1p23f;
static int32_t __attribute__((noinline)) exp_bits(float a) { return scale * (a + 8); }
SUM(scaled_at_run_time, (int32_t)bits32(real32((int32_t)(scale * ((float)a + 8)))) / scale)
SUM(scaled_in_a_callee, (exp_bits(a) - 0x4000000) / scale)
SUM(exponent_only, (exp_bits(a) >> 23) * a)
SUM(mantissa_only, (exp_bits(a) & 0x7fffff) / scale)

// The derivative is taken where the argument happens to be whole.
double cast(double x) { return (double)(int)x + (double)(long)x + (float)(int)(float)x + 0.5 * x; }

double flipped_in_place(double *x, int n) {
  for (int i = 0; i < n; i += 2) x[i] = real(bits(x[i]) ^ (bits(x[i + 1]) & 1ull << 63));
  return x[0] * x[1] + x[2] * x[2] * x[4] + x[6];
}

int main(void) {
  AGREE(mantissas);
  AGREE(upper_word);
  AGREE(scaled);
  AGREE(exponential);
  AGREE(logarithm);
  AGREE(floored);
  AGREE(halves);
  AGREE(squared);
  AGREE(blended);
  AGREE(rounded);
  AGREE(flipped_in_place);
  AGREE(wide_log_of_exp);
  AGREE(truncated);
  AGREE_AS_FLOAT(log_of_exp);
  AGREE_AS_FLOAT(scaled_at_run_time);
  AGREE_AS_FLOAT(scaled_in_a_callee);
  AGREE_AS_FLOAT(exponent_only);
  AGREE_AS_FLOAT(mantissa_only);
  printf("cast %s\n", __enzyme_autodiff((void *)cast, 3.0 + count - N) == 0.5 ? "agrees" : "differs");
  AGREE_AS_FLOAT(inverse_root);
  AGREE_AS_FLOAT(linear_exp);
  AGREE_AS_FLOAT(linear_log);
}
