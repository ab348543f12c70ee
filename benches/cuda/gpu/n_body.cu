// Gravity between all pairs of bodies, through tiles in shared memory.
#include "harness.h"

constexpr int TILE = 256;

__global__ void forces(float *out, const float4 *bodies, int n) {
  __shared__ float4 tile[TILE];
  int i = blockIdx.x * TILE + threadIdx.x;
  float4 own = bodies[min(i, n - 1)];
  float x = 0, y = 0, z = 0;
  for (int base = 0; base < n; base += TILE) {
    tile[threadIdx.x] = base + threadIdx.x < n ? bodies[base + threadIdx.x] : make_float4(0, 0, 0, 0);
    __syncthreads();
    for (int k = 0; k < TILE; k++) {
      float dx = tile[k].x - own.x, dy = tile[k].y - own.y, dz = tile[k].z - own.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.1f), strength = tile[k].w * inverse * inverse * inverse;
      x += dx * strength, y += dy * strength, z += dz * strength;
    }
    __syncthreads();
  }
  if (i < n) out[3 * i] = x, out[3 * i + 1] = y, out[3 * i + 2] = z;
}

void accelerate(float *out, const float *bodies, int n) {
  forces<<<(n + TILE - 1) / TILE, TILE>>>(out, (const float4 *)bodies, n);
}

int main(int count, char **words) {
  int n = argument(count, words, 1, 131072);
  report<accelerate>(n, 4 * n, 3 * n, argument(count, words, 2, RUNS));
}
