// Device functions of numbers, against the host's library or their definitions.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/check.h"

constexpr int N = 37;

template <class T> __host__ __device__ T library(T x) {
  int exponent;
  T whole, sine, cosine;
  sincos(3 * x, &sine, &cosine);
  T rest = frexp(x, &exponent) + modf(9 * x, &whole) + fmod(40 * x, T(0.7)) + ldexp(x, exponent) + pow(x, exponent);
  return rest + whole + sine * cosine + exp(x) * log(x) + tanh(x) + erf(x) + atan2(x, T(2)) + cbrt(x) + lgamma(x) + expm1(x) +
         hypot(x, x) + pow(x, x) + acos(x) + log1p(x) + round(8 * x) + rsqrt(x) + exp2(x) + fdim(x, T(0.5));
}

template <class T, class F> __global__ void table(T *out, F f) { out[threadIdx.x] = f((threadIdx.x + T(0.37)) / N); }

template <class T, class F, class G> void compare(const char *name, double tolerance, F f, G expected) {
  T *out = zeros<T>(N);
  table<<<1, N>>>(out, f);
  expect(name, out, N, [&](int i) { return expected((i + T(0.37)) / N); }, tolerance);
}

__global__ void integers(long *out, float large, unsigned word) {
  long results[] = {__float2int_rn(2.5f), __float2int_rd(-large), __float2uint_ru(large), __clz(word), __ffs(word), __brev(word),
                    __umulhi(word, word), __byte_perm(word, 0, 0x4412), __float_as_int(-2), max(-3, -5), abs(-int(word))};
  for (long result : results) *out++ = result;
}

int main() {
  compare<double>("double", 1e-14, [] __device__(double x) { return library(x); }, library<double>);
  compare<float>("float", 2e-6, [] __device__(float x) { return library(x); }, library<double>);
  compare<double>("erfinv", 1e-15, [] __device__(double x) { return erf(erfinv(2 * x - 1)) + erfinv(x * 1e-9) * 1e9; },
                  [](double x) { return 2 * x - 1 + x * sqrt(M_PI) / 2; });
  compare<double>("tails", 1e-13, [] __device__(double x) { return log(normcdf(normcdfinv(exp(-600 * x)))); },
                  [](double x) { return -600 * x; });
  compare<double>("half turns", 1e-14, [] __device__(double x) { return sinpi(9 * x - 4) + 3 * cospi(5 * x) + 1e20 * sinpi(round(9 * x)); },
                  [](double x) { return sin(M_PI * (9 * x - 4)) + 3 * cos(M_PI * 5 * x); });
  // CHECK: double agrees
  // CHECK-NEXT: float agrees
  // CHECK-NEXT: erfinv agrees
  // CHECK-NEXT: tails agrees
  // CHECK-NEXT: half turns agrees

  long *out = zeros<long>(11);
  const long expected[] = {2, INT_MIN, UINT_MAX, 11, 11, 0x002c4800, 0x14b, 0x3412, -0x40000000, -3, 0x123400};
  integers<<<1, 1>>>(out, opaque(2) * 1e20f, opaque(0x123400));
  expect("integers", out, 11, [&](int i) { return expected[i]; });
  // CHECK-NEXT: integers agrees
}
