// Derivatives of launches whose threads share memory of more than one type.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/derivatives.h"

#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)

// A `float` is kept small here, so that its rounding does not disturb the finite differences.
struct Particle { double mass; float charge, radius; };
__global__ void copy_records(double *y, const double *x, int n) {
  __shared__ Particle all[32], chosen[4];
  int t = threadIdx.x;
  all[t] = {x[t], float(x[t + 1] / 1048576), 2};
  __syncthreads();
  memcpy(chosen, all + 3, n / 75 * sizeof chosen);
  __syncthreads();
  if (INDEX < n) y[INDEX] = chosen[t % 4].mass * x[INDEX] * chosen[t % 4].radius + chosen[t % 3].charge;
}
void records(double *y, double *x, int n) { copy_records<<<4, 32>>>(y, x, n); }

union Slot { double value; const double *source; float halves[2]; };
template <bool has_floats> __global__ void share_slots(double *y, const double *x, int n) {
  __shared__ Slot slots[16];
  int t = threadIdx.x;
  Slot own;
  if (x[t / 2] > 0) own.value = x[t / 2] * x[1];
  else if (has_floats) own.halves[0] = 2, own.halves[1] = x[t / 2] / 1048576;
  else own.source = x + t / 2;
  if (t % 2 || x[t / 2] > 0 || has_floats) slots[t / 2] = own;
  __syncthreads();
  const Slot &seen = slots[t % 16];
  if (INDEX < n) y[INDEX] = x[INDEX] * (x[t % 16] > 0 ? seen.value : has_floats ? seen.halves[0] + double(seen.halves[1]) : *seen.source);
}
void pointer_or_double(double *y, double *x, int n) { share_slots<false><<<4, 32>>>(y, x, n); }
void floats_or_double(double *y, double *x, int n) { share_slots<true><<<4, 32>>>(y, x, n); }

int main() {
  AGREE(records);           // CHECK: records agrees
  AGREE(pointer_or_double); // CHECK-NEXT: pointer_or_double agrees
  AGREE(floats_or_double);  // CHECK-NEXT: floats_or_double agrees
}
