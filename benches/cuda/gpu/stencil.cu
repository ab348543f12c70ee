// A step of heat flow on a plate.
#include "harness.h"

__global__ void diffuse(float *out, const float *in, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[at] = in[at] + 0.2f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] - 4 * in[at]);
}

void step(float *out, const float *in, int n) { diffuse<<<dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8)>>>(out, in, n); }

int main(int count, char **words) {
  int n = argument(count, words, 1, 8192);
  report<step>(n, n * n, n * n, argument(count, words, 2, RUNS));
}
