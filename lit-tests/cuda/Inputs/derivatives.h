// AGREE(f) differentiates `void f(double *y, double *x, int n)` in both modes, and compares them with finite differences.
// It prints "f agrees" if all three do, along several directions, and the gradient is not zero.
// The arrays are device memory, or with AGREE_PINNED pinned memory, which `f` may also use on the host.

#include "check.h"

#include <initializer_list>

extern "C" void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_const;

constexpr int N = 75, DIRECTIONS = 2;

static double input(int i) { return 0.9 * sin(1.0 + 2.3 * i) + 0.01 * i; }
static double weight(int i) { return 1 + i % 3; }
static double direction(int which, int i) { return cos(0.7 * i * (which + 1) + which); }

template <class F> static double weighted(const double *values, F factor) {
  double copy[N], sum = 0;
  cudaMemcpy(copy, values, sizeof copy, cudaMemcpyDefault);
  for (int i = 0; i < N; i++) sum += copy[i] * factor(i);
  return sum;
}

typedef void Derivative(double *y, double *dy, double *x, double *dx, int n);

static void compare(const char *name, void f(double *, double *, int), Derivative reverse, Derivative forward,
                    bool is_pinned = false) {
  auto filled = [&](auto element) {
    double *pinned = array<double>(N, element), *device;
    cudaMalloc(&device, N * sizeof(double)), cudaMemcpy(device, pinned, N * sizeof(double), cudaMemcpyHostToDevice);
    return is_pinned ? pinned : device;
  };
  auto zero = [](int) { return 0; };
  double *gradient = filled(zero);
  // The second run finds what the first has left.
  for (double *into : {filled(zero), gradient}) reverse(filled(zero), filled(weight), filled(input), into, opaque(N));
  for (int which = 0; which < DIRECTIONS; which++) {
    auto along = [&](int i) { return direction(which, i); };
    auto moved = [&](double step) {
      double *y = filled(zero);
      f(y, filled([&](int i) { return input(i) + step * along(i); }), opaque(N));
      return weighted(y, weight);
    };
    double *tangent = filled(zero), expected = (moved(1e-6) - moved(-1e-6)) / 2e-6;
    forward(filled(zero), tangent, filled(input), filled(along), opaque(N));
    double backwards = weighted(gradient, along), forwards = weighted(tangent, weight), slack = 1e-6 * (1 + fabs(expected));
    if (!(fabs(backwards - expected) < slack && fabs(forwards - expected) < slack && expected != 0) || cudaGetLastError()) {
      printf("%s differs: reverse %.9g, forward %.9g, expected %.9g\n", name, backwards, forwards, expected);
      return;
    }
  }
  printf("%s agrees\n", name);
}

#define DERIVATIVE(marker, f) \
  [](double *y, double *dy, double *x, double *dx, int n) { marker((void *)f, enzyme_dup, y, dy, enzyme_dup, x, dx, enzyme_const, n); }
#define AGREE(f) compare(#f, f, DERIVATIVE(__enzyme_autodiff, f), DERIVATIVE(__enzyme_fwddiff, f))
#define AGREE_PINNED(f) compare(#f, f, DERIVATIVE(__enzyme_autodiff, f), DERIVATIVE(__enzyme_fwddiff, f), true)
