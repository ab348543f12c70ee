// The energy of a chain of springs, summed by a kernel, and its gradient through the launch.
#include <cstdio>

extern "C" void __enzyme_autodiff(void *, ...);

__global__ void add_energies(float *total, const float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + 1 < n) atomicAdd(total, (x[i + 1] - x[i]) * (x[i + 1] - x[i]) / 2);
}

void energy(float *total, const float *x, int n) { add_energies<<<(n + 255) / 256, 256>>>(total, x, n); }

int main() {
  const int n = 4;
  struct State { float x[n], dx[n], total, seed; } *s;
  cudaMallocManaged(&s, sizeof *s);
  *s = {{0, 1, 3, 7}, {}, 0, 1};
  __enzyme_autodiff((void *)energy, &s->total, &s->seed, s->x, s->dx, n);
  cudaDeviceSynchronize();
  printf("energy %g, gradient %g %g %g %g\n", s->total, s->dx[0], s->dx[1], s->dx[2], s->dx[3]);
}
