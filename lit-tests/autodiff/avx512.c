// AVX-512's intrinsics, with their masks. Any x86 machine compiles them.

// RUN: qopt build -march=x86-64-v4 %s -o %t
// RUN: if grep -qw avx512dq /proc/cpuinfo; then %t | FileCheck %s; fi
// CHECK-COUNT-7: agrees

#include "Inputs/check.h"
#include <immintrin.h>

#define LOAD __m512d a = _mm512_loadu_pd(x), b = a * a + 0.3; __mmask8 some = 0x5b + n

static double weigh(__m512d v) { return _mm512_reduce_add_pd(v * _mm512_set_pd(1, 2, 3, 4, 5, 6, 7, 8)); }

double rounded(double *x, int n) {
  LOAD;
  return weigh(a * _mm512_mask_roundscale_pd(b, some, 3 * a, 9) + _mm512_mask_reduce_pd(a, some, 3 * b, 1));
}

double exponents(double *x, int n) {
  LOAD;
  __m512d mantissa = _mm512_mask_getmant_pd(b, some, a, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
  return weigh(_mm512_mask_scalef_pd(a, ~some, b, 4 * a) + mantissa * _mm512_getexp_pd(b));
}

// Only the lanes that are left out have a slope that differences can measure.
double estimated(double *x, int n) {
  LOAD;
  __m512d far = _mm512_set1_pd(1e30);
  return weigh(_mm512_mask_rcp14_pd(b, some, far + a) + _mm512_mask_rsqrt14_pd(a, some, far + b));
}

double permuted(double *x, int n) {
  LOAD;
  __m512i order = _mm512_set_epi64(n, 3, 15, n - 1, 0, 9, 9, 2);
  return weigh(_mm512_permutex2var_pd(a, order, b) * _mm512_permutexvar_pd(order, b)) + _mm512_reduce_mul_pd(b);
}

double indexed(double *x, int n) {
  LOAD;
  __m256i places = _mm256_set_epi32(0, 1, 1, n - 1, 4, 2, n - 2, 3);
  _mm512_mask_i32scatter_pd(x, some, places, b * _mm512_mask_i32gather_pd(a, ~some, places, x, 8), 8);
  _mm512_mask_storeu_pd(x, some << 1, b * _mm512_mask_loadu_pd(b, some, x));
  return weigh(_mm512_loadu_pd(x));
}

double compared(double *x, int n) {
  LOAD;
  __mmask8 is_less = _mm512_cmp_pd_mask(a, b - 0.4, _CMP_LT_OQ) | _mm512_fpclass_pd_mask(a, 0x40);
  return weigh(_mm512_mask_max_pd(b * a, is_less, a, -b) * _mm512_cvtepi32_pd(_mm512_cvttpd_epi32(2 + b)));
}

double narrowed(double *x, int n) {
  LOAD;
  return weigh(_mm512_cvtps_pd(_mm512_mask_cvtpd_ps(_mm512_cvtpd_ps(a), some, b)));
}

int main(void) {
  AGREE(rounded);
  AGREE(exponents);
  AGREE(estimated);
  AGREE(permuted);
  AGREE(indexed);
  AGREE(compared);
  AGREE_AS_FLOAT(narrowed);
}
