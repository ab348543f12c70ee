// A sparse matrix in compressed rows times a vector, with a thread for each row.
#include "harness.h"

struct Matrix { int rows, *starts, *columns; float *values; };

__device__ inline float row_sum(const Matrix &a, const float *x, int row) {
  float sum = 0;
  for (int k = a.starts[row]; k < a.starts[row + 1]; k++) sum += a.values[k] * x[a.columns[k]];
  return sum;
}

#ifdef __CUDACC__
__global__ void each_row(float *y, Matrix a, const float *x) {
  if (int row = blockIdx.x * blockDim.x + threadIdx.x; row < a.rows) y[row] = row_sum(a, x, row);
}

void multiply(float *y, Matrix a, const float *x) { each_row<<<(a.rows + 127) / 128, 128>>>(y, a, x); }
#else
void multiply(float *y, Matrix a, const float *x) {
#pragma omp parallel for
  for (int row = 0; row < a.rows; row++) y[row] = row_sum(a, x, row);
}
#endif

int main() {
  int n = opaque(100000), entries = 0;
  Matrix a = {n, array<int>(n + 1, [&](size_t row) { return row ? entries += 4 + 20 * noise(row) : 0; })};
  a.columns = array<int>(entries, [&](size_t k) { return (k / 14 + size_t(2000 * noise(k))) % n; });
  a.values = array<float>(entries, noise);
  float *x = array<float>(n, noise), *y = zeros(n);
  report(y, n, [&] { multiply(y, a, x); });
}
