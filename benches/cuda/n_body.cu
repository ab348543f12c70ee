// Gravity between all pairs of bodies.
#include "harness.h"

struct Body { float x, y, z, mass; };

__device__ inline void attract(float *pull, Body own, Body other) {
  float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
  float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f), strength = other.mass * inverse * inverse * inverse;
  pull[0] += dx * strength, pull[1] += dy * strength, pull[2] += dz * strength;
}

#ifdef __CUDACC__
__global__ void forces(float *out, const Body *bodies, int n) {
  __shared__ Body tile[128];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Body own = bodies[min(i, n - 1)];
  float pull[3] = {};
  for (int base = 0; base < n; base += blockDim.x) {
    if (base + threadIdx.x < n) tile[threadIdx.x] = bodies[base + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < min(128, n - base); k++) attract(pull, own, tile[k]);
    __syncthreads();
  }
  if (i < n) out[3 * i] = pull[0], out[3 * i + 1] = pull[1], out[3 * i + 2] = pull[2];
}

void accelerate(float *out, const Body *bodies, int n) { forces<<<(n + 127) / 128, 128>>>(out, bodies, n); }
#else
void accelerate(float *out, const Body *bodies, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float pull[3] = {};
    for (int j = 0; j < n; j++) attract(pull, bodies[i], bodies[j]);
    out[3 * i] = pull[0], out[3 * i + 1] = pull[1], out[3 * i + 2] = pull[2];
  }
}
#endif

int main() {
  int n = opaque(4000);
  Body *bodies = array<Body>(n, [](size_t i) { return Body{noise(i), noise(3 * i + 1), 1e-3f * i, 1 + noise(7 * i)}; });
  float *out = zeros(3 * n);
  report(out, 3 * n, [&] { accelerate(out, bodies, n); });
}
