// Each workload is `void f(float *y, const float *x, int n)`, built by qopt and by nvcc. It prints the seconds that a
// call takes and a checksum. With GRADIENT, it checks the gradient against forward mode and prints its seconds too.
#pragma once

#include <algorithm>
#include <chrono>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <vector>

extern "C" void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_const;

// From 0 to 1.
inline float noise(size_t i) { return (i * 2654435761u ^ i * i * 40503) % 9973 / 9973.0f; }
inline float weight(size_t i) { return noise(i + 11); }
inline float direction(size_t i) { return noise(3 * i + 7); }

inline void wait() {
  if (cudaError_t error = cudaDeviceSynchronize(), last = cudaGetLastError(); error || last)
    fprintf(stderr, "%s\n", cudaGetErrorString(error ? error : last)), exit(1);
}

template <class F> float *on_device(size_t count, F element) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; i++) values[i] = element(i);
  float *copy;
  cudaMalloc(&copy, count * sizeof(float));
  cudaMemcpy(copy, values.data(), count * sizeof(float), cudaMemcpyHostToDevice);
  return copy;
}

inline float *zeros(size_t count) { return on_device(count, [](size_t) { return 0; }); }

inline double dot(const float *array, size_t count, float factor(size_t)) {
  std::vector<float> values(count);
  cudaMemcpy(values.data(), array, count * sizeof(float), cudaMemcpyDeviceToHost);
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += double(values[i]) * factor(i);
  return sum;
}

// The median of `runs` calls, each from an idle GPU to an idle GPU.
template <class F, class G> double seconds(int runs, F prepare, G call) {
  std::vector<double> times;
  for (int run = 0; run < runs; run++) {
    prepare(), wait();
    auto start = std::chrono::steady_clock::now();
    call(), wait();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[runs / 2];
}

template <void f(float *, const float *, int)> void report(int n, size_t inputs, size_t outputs, int runs) {
  float *x = on_device(inputs, noise), *y = zeros(outputs);
  double plain = seconds(runs, [] {}, [&] { f(y, x, n); });
  printf("%g %.9g", plain, dot(y, outputs, weight));
#ifdef GRADIENT
  float *seed = on_device(outputs, weight), *dx = zeros(inputs), *dy = zeros(outputs);
  // A gradient uses up its seed, and zeros would be quicker than real data.
  auto reseed = [&] {
    cudaMemcpy(dy, seed, outputs * sizeof(float), cudaMemcpyDeviceToDevice), cudaMemset(dx, 0, inputs * sizeof(float));
  };
  printf(" %g", seconds(runs, reseed, [&] { __enzyme_autodiff((void *)f, enzyme_dup, y, dy, enzyme_dup, x, dx, enzyme_const, n); }));
  cudaMemset(dy, 0, outputs * sizeof(float));
  __enzyme_fwddiff((void *)f, enzyme_dup, y, dy, enzyme_dup, x, on_device(inputs, direction), enzyme_const, n);
  double slope = dot(dx, inputs, direction), expected = dot(dy, outputs, weight);
  if (!(fabs(slope - expected) < 5e-3 * fabs(expected))) fprintf(stderr, "the slope is %g, not %g\n", slope, expected), exit(1);
#endif
  printf("\n");
}

// `PROGRAM [SIZE [RUNS]]`.
inline int argument(int count, char **words, int index, int usual) { return index < count ? atoi(words[index]) : usual; }
constexpr int RUNS = 31;
