// Each workload is built twice: by qopt as CUDA, and by clang as C++ with OpenMP. It prints its fastest run and a checksum.
#pragma once

#include <chrono>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef __CUDACC__
#define __device__
#endif

template <class T, class F> T *array(size_t n, F element) {
  T *values;
#ifdef __CUDACC__
  cudaMallocManaged(&values, n * sizeof(T));
#else
  values = (T *)aligned_alloc(256, (n * sizeof(T) + 255) / 256 * 256);
#endif
  for (size_t i = 0; i < n; i++) values[i] = element(i);
  return values;
}

// From 0 to 1.
inline float noise(size_t i) { return (i * 2654435761u ^ i * i * 40503) % 9973 / 9973.0f; }

inline float *zeros(size_t n) { return array<float>(n, [](size_t) { return 0; }); }

// A size that the compiler cannot see.
inline int opaque(int n) {
  volatile int hidden = n;
  return hidden;
}

template <class T, class F> void report(const T *result, size_t n, F run) {
  using Clock = std::chrono::steady_clock;
  double fastest = INFINITY, checksum = 0;
  for (auto end = Clock::now() + std::chrono::milliseconds(500); Clock::now() < end;) {
    auto start = Clock::now();
    run();
#ifdef __CUDACC__
    cudaDeviceSynchronize();
#endif
    fastest = fmin(fastest, std::chrono::duration<double>(Clock::now() - start).count());
  }
  for (size_t i = 0; i < n; i++) checksum += double(result[i]) * (1 + i % 7);
  printf("%g %.9g\n", fastest, checksum);
}
