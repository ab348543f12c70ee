// Arrays that both sides can use, and comparisons that print a verdict.

#include <math.h>
#include <stdio.h>

template <class T, class F> T *array(int n, F element) {
  T *values;
  cudaMallocHost(&values, n * sizeof(T));
  for (int i = 0; i < n; i++) values[i] = element(i);
  return values;
}

template <class T> T *zeros(int n) { return array<T>(n, [](int) { return T{}; }); }

// A number that the compiler cannot see.
inline int opaque(int n) {
  volatile int hidden = n;
  return hidden;
}

// Waits for the device, and compares what it left with `expected(i)`.
template <class T, class F> void expect(const char *name, const T *values, int n, F expected, double tolerance = 0) {
  if (cudaError_t error = cudaDeviceSynchronize(), last = cudaGetLastError(); error || last) {
    printf("%s fails: %s\n", name, cudaGetErrorName(error ? error : last));
    return;
  }
  for (int i = 0; i < n; i++)
    if (double right = expected(i); !(values[i] == right || fabs(values[i] - right) <= tolerance * (1 + fabs(right)))) {
      printf("%s differs at %d: %.17g, not %.17g\n", name, i, double(values[i]), right);
      return;
    }
  printf("%s agrees\n", name);
}
