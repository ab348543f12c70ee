// x86 intrinsics that select elements or touch memory, and complex `long double`.

// RUN: qopt build -Og -march=haswell %s -o %t && %t | FileCheck %s
// CHECK-COUNT-5: agrees

#include "Inputs/check.h"
#include <complex.h>
#include <immintrin.h>

double masked(double *x, int n) {
  __m256i mask = _mm256_set_epi64x(0, -1, n > 3 ? -1 : 0, -1);
  __m256d gathered = _mm256_i32gather_pd(x, _mm_set_epi32(1, n - 1, 3, 3), 8);
  _mm256_maskstore_pd(x, mask, _mm256_mul_pd(gathered, _mm256_maskload_pd(x + 5, mask)));
  return _mm_cvtsd_f64(_mm_dp_pd(_mm_loadu_pd(x), _mm_loadu_pd(x + 2), 0x31));
}

double permuted(double *x, int n) {
  float y[N];
  for (int i = 0; i < N; i++) y[i] = x[i];
  __m256i order = _mm256_set_epi32(0, 1, 2, n - 1, 4, 5, 6, n - 3);
  __m256 all = _mm256_loadu_ps(y);
  _mm256_storeu_ps(y, _mm256_mul_ps(_mm256_permutevar8x32_ps(all, order), _mm256_permutevar_ps(all, order)));
  return y[0] + 2 * y[4] + 3 * y[7];
}

double extended(double *x, int n) {
  long double complex z = x[0] + I * x[1], w = x[2] + I * x[3];
  return creall(cexpl(z) / w) + cabsl(z * w);
}

// As Eigen reduces the argument of its sine.
double reduced(double *x, int n) {
  __m128 y = _mm_set_ps(5 * x[3], 5 * x[2], 5 * x[1], 5 * x[0]), shifted = y + 0x1.8p23f;
  __asm__ volatile("" : "+m"(shifted));
  __m128 rest = y - (shifted - 0x1.8p23f);
  return 0.1 * rest[0] * rest[2] + 0.1 * (((__m128i)shifted)[1] & 1);
}

double fast_exp(double *x, int n) {
  __m128 scaled = _mm_set_ps(x[3], x[2], x[1], x[0]) * 12102203.f;
  __m128i bias = _mm_set1_epi32(1064866805), scalar = _mm_set1_epi32(lrintf(12102203.f * x[4]));
  __m128 rounded = (__m128)_mm_add_epi32(_mm_cvtps_epi32(scaled), bias);
  __m128 cut = (__m128)_mm_add_epi32(_mm_cvttps_epi32(scaled), bias);
  return rounded[0] + cut[1] + ((__m128)_mm_add_epi32(scalar, bias))[2] + _mm_cvtpd_ps(_mm_loadu_pd(x + n - 2))[1];
}

int main(void) {
  AGREE_AS_FLOAT(fast_exp);
  AGREE_AS_FLOAT(reduced);
  AGREE(masked);
  AGREE_AS_FLOAT(permuted);
  AGREE(extended);
}
