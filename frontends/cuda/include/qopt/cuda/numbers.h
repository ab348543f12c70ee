// The functions of numbers that CUDA has beyond the C library's. Its fast approximations are computed in full here.
#pragma once

#define __QOPT_EXTREMES(Result, A, B) \
  __QOPT_BOTH Result min(A a, B b) { return (Result)a < (Result)b ? a : b; } \
  __QOPT_BOTH Result max(A a, B b) { return (Result)a < (Result)b ? b : a; }
#define __QOPT_INTEGER_EXTREMES(T) \
  __QOPT_EXTREMES(T, T, T) \
  __QOPT_EXTREMES(unsigned T, unsigned T, unsigned T) \
  __QOPT_EXTREMES(unsigned T, T, unsigned T) \
  __QOPT_EXTREMES(unsigned T, unsigned T, T)
#define __QOPT_FLOAT_EXTREMES(Result, A, B) \
  __QOPT_BOTH Result min(A a, B b) { return fmin(Result(a), Result(b)); } \
  __QOPT_BOTH Result max(A a, B b) { return fmax(Result(a), Result(b)); }

__QOPT_INTEGER_EXTREMES(int)
__QOPT_INTEGER_EXTREMES(long)
__QOPT_INTEGER_EXTREMES(long long)
__QOPT_FLOAT_EXTREMES(float, float, float)
__QOPT_FLOAT_EXTREMES(double, double, double)
__QOPT_FLOAT_EXTREMES(double, float, double)
__QOPT_FLOAT_EXTREMES(double, double, float)
#undef __QOPT_FLOAT_EXTREMES
#undef __QOPT_INTEGER_EXTREMES
#undef __QOPT_EXTREMES

__QOPT_BOTH unsigned umin(unsigned a, unsigned b) { return min(a, b); }
__QOPT_BOTH unsigned umax(unsigned a, unsigned b) { return max(a, b); }
__QOPT_BOTH long long llmin(long long a, long long b) { return min(a, b); }
__QOPT_BOTH long long llmax(long long a, long long b) { return max(a, b); }
__QOPT_BOTH unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
__QOPT_BOTH unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

// The sine of pi (x + halves / 2). Whole quarter turns are taken off exactly, so zeros come out exact.
template <class T> __QOPT_BOTH T __qopt_sine_of_half_turns(T x, int halves) {
  T turn = x - 2 * rint(x / 2), quarters = rint(2 * turn), angle = T(M_PI) * (turn - quarters / 2);
  int quadrant = (quarters == quarters ? int(quarters) : 0) + halves;
  T value = quadrant & 1 ? cos(angle) : sin(angle);
  return quadrant & 2 ? 0 - value : value;
}

// Newton's method on the logarithm of erfc, which is concave, from a start to the right of the root.
__QOPT_BOTH double __qopt_erfc_inverse(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  double tail = y < 1 ? y : 2 - y, x = fmin(sqrt(-log(tail)), 27.0);
  for (int step = 0; step < 7; step++) x += log(erfc(x) / tail) * erfc(x) / exp(-x * x) / M_2_SQRTPI;
  return y < 1 ? x : -x;
}

// Near zero, 1 - y has lost digits, which one more step on erf itself brings back.
__QOPT_BOTH double __qopt_erf_inverse(double y) {
  double size = fabs(y), x = size < 1e-8 ? size / M_2_SQRTPI : __qopt_erfc_inverse(1 - size);
  return copysign(size < 0.5 ? x - (erf(x) - size) * exp(x * x) / M_2_SQRTPI : x, y);
}

#define __QOPT_FUNCTIONS(T, f) \
  __QOPT_BOTH T rcbrt##f(T x) { return 1 / cbrt(x); } \
  __QOPT_BOTH T rhypot##f(T x, T y) { return 1 / hypot(x, y); } \
  __QOPT_BOTH T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); } \
  __QOPT_BOTH T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); } \
  __QOPT_BOTH T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); } \
  __QOPT_BOTH T normcdf##f(T x) { return erfc(-x * T(M_SQRT1_2)) / 2; } \
  __QOPT_BOTH T erfinv##f(T x) { return __qopt_erf_inverse(x); } \
  __QOPT_BOTH T erfcinv##f(T x) { return __qopt_erfc_inverse(x); } \
  __QOPT_BOTH T normcdfinv##f(T p) { return -M_SQRT2 * __qopt_erfc_inverse(2.0 * p); } \
  __QOPT_BOTH void sincospi##f(T x, T *sine, T *cosine) { \
    *sine = __qopt_sine_of_half_turns(x, 0), *cosine = __qopt_sine_of_half_turns(x, 1); \
  }

// glibc has these from version 2.41 or 2.42 on, but a GPU needs them spelt out, so they get other names.
#define rsqrt __qopt_rsqrt
#define rsqrtf __qopt_rsqrtf
#define sinpi __qopt_sinpi
#define sinpif __qopt_sinpif
#define cospi __qopt_cospi
#define cospif __qopt_cospif
template <class T> __QOPT_BOTH T __qopt_inverse_root(T x) { return 1 / sqrt(x); }
#if defined(__QOPT_GPU__) && defined(__CUDA_ARCH__)
extern "C" __device__ __attribute__((const)) float __qopt_gpu_rsqrt(float);
__QOPT_DEVICE float __qopt_inverse_root(float x) { return __qopt_gpu_rsqrt(x); }
#endif
#define __QOPT_NEWER_FUNCTIONS(T, f) \
  __QOPT_BOTH T __qopt_rsqrt##f(T x) { return __qopt_inverse_root(x); } \
  __QOPT_BOTH T __qopt_sinpi##f(T x) { return __qopt_sine_of_half_turns(x, 0); } \
  __QOPT_BOTH T __qopt_cospi##f(T x) { return __qopt_sine_of_half_turns(x, 1); }

__QOPT_FUNCTIONS(double, )
__QOPT_FUNCTIONS(float, )
__QOPT_FUNCTIONS(float, f)
__QOPT_NEWER_FUNCTIONS(double, )
__QOPT_NEWER_FUNCTIONS(float, )
__QOPT_NEWER_FUNCTIONS(float, f)
#undef __QOPT_NEWER_FUNCTIONS
#undef __QOPT_FUNCTIONS

template <class Integer> __QOPT_BOTH double rsqrt(Integer x) { return rsqrt(double(x)); }

// As two calls, these have vector forms and forms for a GPU.
#define sincos __qopt_sincos
#define sincosf __qopt_sincos
__QOPT_BOTH void sincos(float x, float *sine, float *cosine) { *sine = sin(x), *cosine = cos(x); }
__QOPT_BOTH void sincos(double x, double *sine, double *cosine) { *sine = sin(x), *cosine = cos(x); }

// glibc declares these names too, without defining them.
#define __expf(x) expf(x)
#define __exp10f(x) exp10f(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __log10f(x) log10f(x)
#define __powf(x, y) powf(x, y)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __tanf(x) tanf(x)
#define __tanhf(x) tanhf(x)
#define __sincosf(x, sine, cosine) sincosf(x, sine, cosine)

__QOPT_DEVICE float __fdividef(float x, float y) { return x / y; }
__QOPT_DEVICE float fdividef(float x, float y) { return x / y; }
__QOPT_DEVICE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__QOPT_DEVICE float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }

// Rounded to nearest, and never fused with a neighbour.
#define __QOPT_ROUNDED(T, letter) \
  __QOPT_DEVICE T __##letter##add_rn(T x, T y) { return __builtin_elementwise_fma(x, T(1), y); } \
  __QOPT_DEVICE T __##letter##sub_rn(T x, T y) { return __builtin_elementwise_fma(y, T(-1), x); } \
  __QOPT_DEVICE T __##letter##mul_rn(T x, T y) { return __builtin_elementwise_fma(x, y, T(-0.0)); } \
  __QOPT_DEVICE T __##letter##div_rn(T x, T y) { return x / y; } \
  __QOPT_DEVICE T __##letter##rcp_rn(T x) { return 1 / x; } \
  __QOPT_DEVICE T __##letter##sqrt_rn(T x) { return sqrt(x); }
__QOPT_ROUNDED(float, f)
__QOPT_ROUNDED(double, d)
#undef __QOPT_ROUNDED
__QOPT_DEVICE float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
__QOPT_DEVICE double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

// A float beyond an integer's range gives the nearest end of it, and NaN gives zero.
#define __QOPT_TO_INTEGER(From, name, To, mode, round, least, most) \
  __QOPT_DEVICE To __##From##2##name##_##mode(From x) { \
    From whole = round(x); \
    return whole != whole ? 0 : whole <= From(least) ? least : whole >= From(most) ? most : (To)whole; \
  }
#define __QOPT_CONVERSIONS(Float, name, Integer, least, most) \
  __QOPT_TO_INTEGER(Float, name, Integer, rn, rint, least, most) \
  __QOPT_TO_INTEGER(Float, name, Integer, rz, trunc, least, most) \
  __QOPT_TO_INTEGER(Float, name, Integer, ru, ceil, least, most) \
  __QOPT_TO_INTEGER(Float, name, Integer, rd, floor, least, most) \
  __QOPT_DEVICE Float __##name##2##Float##_rn(Integer x) { return Float(x); }
#define __QOPT_ALL_CONVERSIONS(Float) \
  __QOPT_CONVERSIONS(Float, int, int, INT_MIN, INT_MAX) \
  __QOPT_CONVERSIONS(Float, uint, unsigned, 0u, UINT_MAX) \
  __QOPT_CONVERSIONS(Float, ll, long long, LLONG_MIN, LLONG_MAX) \
  __QOPT_CONVERSIONS(Float, ull, unsigned long long, 0ull, ULLONG_MAX)
__QOPT_ALL_CONVERSIONS(float)
__QOPT_ALL_CONVERSIONS(double)
#undef __QOPT_ALL_CONVERSIONS
#undef __QOPT_CONVERSIONS
#undef __QOPT_TO_INTEGER
__QOPT_DEVICE float __double2float_rn(double x) { return float(x); }

__QOPT_DEVICE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__QOPT_DEVICE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__QOPT_DEVICE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__QOPT_DEVICE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__QOPT_DEVICE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__QOPT_DEVICE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
__QOPT_DEVICE int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
__QOPT_DEVICE int __double2loint(double x) { return int(__double_as_longlong(x)); }
__QOPT_DEVICE double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

__QOPT_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
__QOPT_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__QOPT_DEVICE int __clz(int x) { return __builtin_clzg(unsigned(x), 32); }
__QOPT_DEVICE int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
__QOPT_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
__QOPT_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
__QOPT_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__QOPT_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__QOPT_DEVICE int __mulhi(int a, int b) { return int((long long)a * b >> 32); }
__QOPT_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return unsigned((unsigned long long)a * b >> 32); }
__QOPT_DEVICE long long __mul64hi(long long a, long long b) { return (long long)((__int128)a * b >> 64); }
__QOPT_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned long long)((unsigned __int128)a * b >> 64);
}
__QOPT_DEVICE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__QOPT_DEVICE int __mul24(int a, int b) { return unsigned(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8); }
__QOPT_DEVICE unsigned __sad(int a, int b, unsigned sum) { return sum + (unsigned(max(a, b)) - min(a, b)); }
__QOPT_DEVICE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (max(a, b) - min(a, b)); }

__QOPT_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return unsigned(((unsigned long long)high << 32 | low) << (shift & 31) >> 32);
}
__QOPT_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return unsigned(((unsigned long long)high << 32 | low) >> (shift & 31));
}
__QOPT_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned chosen = 0;
  for (int place = 0; place < 4; place++) chosen |= (bytes >> 8 * (selector >> 4 * place & 7) & 0xff) << 8 * place;
  return chosen;
}

template <class T> __QOPT_DEVICE T __ldg(const T *address) { return *address; }
