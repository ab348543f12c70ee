// Vector types, with CUDA's sizes and alignments.
#pragma once

#define __QOPT_VECTORS(name, T) \
  struct name##1 { T x; }; \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; }; \
  struct name##3 { T x, y, z; }; \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  __QOPT_BOTH name##1 make_##name##1(T x) { return {x}; } \
  __QOPT_BOTH name##2 make_##name##2(T x, T y) { return {x, y}; } \
  __QOPT_BOTH name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  __QOPT_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

__QOPT_VECTORS(char, signed char)
__QOPT_VECTORS(uchar, unsigned char)
__QOPT_VECTORS(short, short)
__QOPT_VECTORS(ushort, unsigned short)
__QOPT_VECTORS(int, int)
__QOPT_VECTORS(uint, unsigned)
__QOPT_VECTORS(long, long)
__QOPT_VECTORS(ulong, unsigned long)
__QOPT_VECTORS(longlong, long long)
__QOPT_VECTORS(ulonglong, unsigned long long)
__QOPT_VECTORS(float, float)
__QOPT_VECTORS(double, double)
#undef __QOPT_VECTORS

struct dim3 {
  unsigned x, y, z;
  __attribute__((always_inline)) constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  __attribute__((always_inline)) constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __attribute__((always_inline)) constexpr operator uint3() const { return {x, y, z}; }
};
