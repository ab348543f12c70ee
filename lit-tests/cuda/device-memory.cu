// The host's part of a derivative works on plain device memory, and waits before it touches pinned memory.
// REQUIRES: nvidia
// RUN: qopt build -arch=sm_80 --remarks %s -o %t 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: %on-gpu %t | FileCheck %s

#include "Inputs/derivatives.h"

#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)

__global__ void wave(double *y, const double *x, int n) {
  if (INDEX < n) y[INDEX] = sin(x[INDEX]) * x[n - 1 - INDEX];
}

__attribute__((noinline)) void copy(double *to, const double *from, int n) {
  cudaMemcpy(to, from, n * sizeof(double), cudaMemcpyDefault);
}

// REMARK: loop sent to the GPU
void round_trip(double *y, double *x, int n) {
  double *host = (double *)malloc(n * sizeof(double)), *device;
  cudaMalloc(&device, n * sizeof(double));
  wave<<<3, 32>>>(device, x, n);
  copy(host, device, n);
  for (int i = 1; i < n; i++) host[i] += host[i - 1] * host[i];
  copy(device, host, n);
  cudaMemset(device + 3, 0, 2 * sizeof(double));
  wave<<<3, 32>>>(y, device, n);
  cudaFree(device), free(host);
}

// The caller gives no shadow for this.
double *scratch;

void workspace(double *y, double *x, int n) {
  wave<<<3, 32>>>(scratch, x, n);
  for (int step = 0; step < n / 25; step++) wave<<<3, 32>>>(y, scratch, n), wave<<<3, 32>>>(scratch, y, n);
}

__attribute__((noinline)) void square(double *values, int n) {
  for (int i = 0; i < n; i++) values[i] *= values[i];
}

void taking_turns(double *y, double *x, int n) {
  wave<<<3, 32>>>(y, x, n), cudaDeviceSynchronize();
  square(y, n);
  wave<<<3, 32>>>(x, y, n), cudaDeviceSynchronize();
  for (int i = 0; i < n; i++) y[i] = x[i] * y[i] + x[0];
  y[1] *= x[2];
  wave<<<3, 32>>>(x, y, n), cudaDeviceSynchronize();
  y[0] = x[4];
}

// Its derivative runs on the host, and so does that of the function it calls.
__device__ __attribute__((noinline)) void add_square(double *to, const double *from) { *to += *from * *from; }

__global__ void queue(double *y, const double *x, int *next, int n) {
  if (int i = atomicAdd(next, 1); i < n) add_square(y + i, x + (i * 7) % n);
}

void in_order(double *y, double *x, int n) {
  int *next;
  cudaMalloc(&next, sizeof *next), cudaMemset(next, 0, sizeof *next);
  wave<<<3, 32>>>(y, x, n);
  queue<<<3, 32>>>(y, x, next, n);
  wave<<<3, 32>>>(x, y, n);
  copy(y, x, n);
  cudaFree(next);
}

int main() {
  cudaMalloc(&scratch, N * sizeof(double));
  AGREE(round_trip);          // CHECK: round_trip agrees
  AGREE(workspace);           // CHECK-NEXT: workspace agrees
  AGREE_PINNED(taking_turns); // CHECK-NEXT: taking_turns agrees
  AGREE(in_order);            // CHECK-NEXT: in_order agrees
}
