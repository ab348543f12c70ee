// The parts of the C library that device code may call.
#pragma once

#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

extern "C" {
__device__ int printf(const char *, ...);
__device__ void *malloc(size_t) noexcept;
__device__ void free(void *) noexcept;
__device__ void *memcpy(void *, const void *, size_t) noexcept;
__device__ void *memset(void *, int, size_t) noexcept;
__device__ void __assert_fail(const char *, const char *, unsigned, const char *) noexcept __attribute__((noreturn));
}

__QOPT_DEVICE int abs(int x) { return __builtin_abs(x); }
__QOPT_DEVICE long labs(long x) { return __builtin_labs(x); }
__QOPT_DEVICE long long llabs(long long x) { return __builtin_llabs(x); }
__QOPT_DEVICE long abs(long x) { return __builtin_labs(x); }
__QOPT_DEVICE long long abs(long long x) { return __builtin_llabs(x); }

// The host's <stdlib.h> has handed its own overloads to `std` already.
namespace std {
using ::abs;
using ::free;
using ::labs;
using ::llabs;
using ::malloc;
} // namespace std

// <math.h> includes these, and they must not come under the pragma.
#include <limits>
#include <new>
#if __has_include(<bits/stl_algobase.h>)
#include <bits/stl_algobase.h>
#endif

#pragma clang force_cuda_host_device begin
#include <math.h>
#pragma clang force_cuda_host_device end
