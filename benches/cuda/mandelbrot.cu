// Escape times, whose loop ends at another time in each thread.
#include "harness.h"

__device__ inline int escape_time(int column, int row, int n) {
  float real = 3.0f * column / n - 2, imaginary = 2.4f * row / n - 1.2f, x = 0, y = 0;
  int steps = 0;
  for (; steps < 200 && x * x + y * y < 4; steps++) {
    float next = x * x - y * y + real;
    y = 2 * x * y + imaginary, x = next;
  }
  return steps;
}

#ifdef __CUDACC__
__global__ void each_pixel(int *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = escape_time(x, y, n);
}

void draw(int *out, int n) { each_pixel<<<dim3((n + 15) / 16, (n + 15) / 16), dim3(16, 16)>>>(out, n); }
#else
void draw(int *out, int n) {
#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) out[y * n + x] = escape_time(x, y, n);
}
#endif

int main() {
  int n = opaque(600), *out = array<int>(n * n, noise);
  report(out, n * n, [&] { draw(out, n); });
}
