// A matrix product through tiles in shared memory. The plain version has the loop order that clang vectorises.
#include "harness.h"

#ifdef __CUDACC__
#include "tiled.h"
#else
void multiply(float *c, const float *a, const float *b, int n) {
#pragma omp parallel for
  for (int row = 0; row < n; row++) {
    for (int column = 0; column < n; column++) c[row * n + column] = 0;
    for (int k = 0; k < n; k++)
      for (int column = 0; column < n; column++) c[row * n + column] += a[row * n + k] * b[k * n + column];
  }
}
#endif

int main() {
  int n = opaque(700);
  float *a = array<float>(n * n, noise), *b = array<float>(n * n, [](size_t i) { return noise(i + 5); }), *c = zeros(n * n);
  report(c, n * n, [&] { multiply(c, a, b, n); });
}
