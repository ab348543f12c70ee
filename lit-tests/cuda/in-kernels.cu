// Derivatives of device functions, taken by each thread of a kernel.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/derivatives.h"

#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __device__ void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

__device__ void neighbours(double *y, double *x, int n) {
  if (int i = INDEX; i < n) y[i] = sin(x[i]) * x[(i + 1) % n] + x[0] * x[i];
}

__device__ void shared(double *y, double *x, int n) {
  __shared__ double tile[32];
  int t = threadIdx.x;
  double value = INDEX < n ? x[INDEX] : 0.5;
  for (int round = 0; round < n / 25; round++) {
    tile[t] = value;
    __syncthreads();
    value = tanh(tile[31 - t] * value + tile[round]);
    __syncthreads();
  }
  if (INDEX < n) y[INDEX] = value;
}

__device__ void shuffles(double *y, double *x, int n) {
  double own = INDEX < n ? exp(x[INDEX]) : 0, sum = own;
  for (int bit = 16; bit > 0; bit /= 2) sum += __shfl_xor_sync(~0u, sum, bit);
  if (INDEX < n) y[INDEX] = own / sum;
}

__device__ void tape(double *y, double *x, int n) {
  if (int i = INDEX; i < n) {
    double value = x[i];
    for (int step = 0; step < i % 6; step++) value = cos(value) * x[step];
    y[i] = value;
  }
}

__device__ void same_stores(double *y, double *x, int n) {
  __shared__ double half[16];
  int t = threadIdx.x;
  half[t / 2] = x[t / 2] * x[blockIdx.x];
  y[blockIdx.x / 2] = sin(x[blockIdx.x / 2]);
  __syncthreads();
  if (INDEX >= 2 && INDEX < n) y[INDEX] = half[t % 16] * x[INDEX];
}

#define IN_KERNEL(f) \
  __global__ void f##_plain(double *y, double *x, int n) { f(y, x, n); } \
  __global__ void f##_reverse(double *y, double *dy, double *x, double *dx, int n) { __enzyme_autodiff((void *)f, y, dy, x, dx, n); } \
  __global__ void f##_forward(double *y, double *dy, double *x, double *dx, int n) { __enzyme_fwddiff((void *)f, y, dy, x, dx, n); }
IN_KERNEL(neighbours)
IN_KERNEL(shared)
IN_KERNEL(shuffles)
IN_KERNEL(tape)
IN_KERNEL(same_stores)

#define LAUNCH(kernel) [](auto... arguments) { kernel<<<3, 32>>>(arguments...); }
#define AGREE_IN_KERNEL(f) compare(#f, LAUNCH(f##_plain), LAUNCH(f##_reverse), LAUNCH(f##_forward))

int main() {
  AGREE_IN_KERNEL(neighbours);  // CHECK: neighbours agrees
  AGREE_IN_KERNEL(shared);      // CHECK-NEXT: shared agrees
  AGREE_IN_KERNEL(shuffles);    // CHECK-NEXT: shuffles agrees
  AGREE_IN_KERNEL(tape);        // CHECK-NEXT: tape agrees
  AGREE_IN_KERNEL(same_stores); // CHECK-NEXT: same_stores agrees
}
