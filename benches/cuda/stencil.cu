// Ten steps of heat flow on a plate, in tiles of 16 by 16.
#include "harness.h"

#ifdef __CUDACC__
__global__ void diffuse(float *out, const float *in, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[at] = in[at] + 0.2f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] - 4 * in[at]);
}

void step(float *out, const float *in, int n) { diffuse<<<dim3((n + 15) / 16, (n + 15) / 16), dim3(16, 16)>>>(out, in, n); }
#else
void step(float *out, const float *in, int n) {
#pragma omp parallel for
  for (int y = 1; y < n - 1; y++)
    for (int x = 1; x < n - 1; x++) {
      int at = y * n + x;
      out[at] = in[at] + 0.2f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] - 4 * in[at]);
    }
}
#endif

int main() {
  int n = opaque(1000);
  float *start = array<float>(n * n, noise), *even = zeros(n * n), *odd = zeros(n * n);
  report(odd, n * n, [&] {
    for (int k = 0; k < 5; k++) step(even, k ? odd : start, n), step(odd, even, n);
  });
}
