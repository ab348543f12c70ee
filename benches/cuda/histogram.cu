// Counts of bytes, with atomics on a block's own bins.
#include "harness.h"

#ifdef __CUDACC__
__global__ void count_bytes(unsigned *counts, const unsigned char *data, int n) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[data[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

void count(unsigned *counts, const unsigned char *data, int n) { count_bytes<<<64, 256>>>(counts, data, n); }
#else
void count(unsigned *counts, const unsigned char *data, int n) {
#pragma omp parallel for reduction(+ : counts[:256])
  for (int i = 0; i < n; i++) counts[data[i]]++;
}
#endif

int main() {
  int n = opaque(4000000);
  unsigned char *data = array<unsigned char>(n, [](size_t i) { return 255 * noise(i); });
  unsigned *counts = array<unsigned>(256, noise);
  report(counts, 256, [&] {
    __builtin_memset(counts, 0, 256 * sizeof *counts);
    count(counts, data, n);
  });
}
