// A dot product, summed in a tree in shared memory.
#include "harness.h"

#ifdef __CUDACC__
__global__ void block_sums(double *total, const double *x, const double *y, int n) {
  __shared__ double partial[256];
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
  partial[threadIdx.x] = sum;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

void dot(double *total, const double *x, const double *y, int n) {
  cudaMemset(total, 0, sizeof *total);
  block_sums<<<128, 256>>>(total, x, y, n);
}
#else
void dot(double *total, const double *x, const double *y, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  *total = sum;
}
#endif

int main() {
  int n = opaque(1000000);
  double *x = array<double>(n, noise), *y = array<double>(n, [](size_t i) { return noise(i + 9); }), *total = array<double>(1, noise);
  report(total, 1, [&] { dot(total, x, y, n); });
}
