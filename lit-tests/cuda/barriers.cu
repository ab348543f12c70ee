// Barriers in every kind of control flow, and what threads keep across them.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/check.h"

// Threads that have returned count as arrived.
__global__ void reverse_some(int *out, int n) {
  __shared__ int held[64];
  if (threadIdx.x >= n) return;
  held[threadIdx.x] = threadIdx.x * 3 + blockIdx.x;
  __syncthreads();
  out[blockIdx.x * n + threadIdx.x] = held[n - 1 - threadIdx.x];
}

__global__ void scan(long *values) {
  extern __shared__ long sums[];
  int t = threadIdx.x, from = 0, size = blockDim.x;
  sums[t] = values[t];
  __syncthreads();
  for (int reach = 1; reach < size; reach *= 2, from = size - from) {
    sums[size - from + t] = sums[from + t] + (t >= reach ? sums[from + t - reach] : 0);
    __syncthreads();
  }
  values[t] = sums[from + t];
}

// The trip count is loaded, so nothing shows that threads agree on it.
__global__ void rotate(float *out, const int *turns) {
  __shared__ float ring[4][8];
  float own[3] = {float(threadIdx.x), float(threadIdx.y), 1};
  for (int turn = 0; turn < turns[blockIdx.x]; turn++) {
    ring[threadIdx.y][threadIdx.x] = own[0];
    __syncthreads();
    own[0] = ring[threadIdx.y][(threadIdx.x + 1) % 8];
    own[1 + turn % 2] += 2;
    __syncthreads();
  }
  out[(blockIdx.x * 4 + threadIdx.y) * 8 + threadIdx.x] = own[0] + 10 * own[1] + 1000 * own[2];
}

__global__ void odd_even_sort(int *values, int n) {
  int t = threadIdx.x, swapped;
  do {
    swapped = 0;
    for (int parity = 0; parity < 2; parity++) {
      int i = 2 * t + parity;
      if (i + 1 < n && values[i] > values[i + 1]) {
        int larger = values[i];
        values[i] = values[i + 1], values[i + 1] = larger, swapped = 1;
      }
      __syncthreads();
    }
  } while (__syncthreads_or(swapped));
}

__device__ __noinline__ int neighbour(int *cells, int own) {
  cells[threadIdx.x] = own;
  __syncthreads();
  int other = cells[threadIdx.x ^ 1];
  __syncthreads();
  return other;
}

__global__ void by_block(int *out) {
  __shared__ int cells[16];
  int value = threadIdx.x;
  switch (blockIdx.x) {
  case 0: value = neighbour(cells, value); break;
  case 1: value = neighbour(cells, neighbour(cells, value) * 2); break;
  default: value = __syncthreads_count(value % 3 == 0);
  }
  out[blockIdx.x * 16 + threadIdx.x] = value;
}

// More of a thread's own memory than would fit a stack, for all threads together.
__global__ void large_private(int *out, int n) {
  int own[600];
  for (int i = 0; i < n; i++) own[i] = i * threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = own[threadIdx.x * 7 % n];
}

// A stride that is a constant is counted by raising, through a long chain of arithmetic.
__global__ void stride(int *out, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = i;
}

int main() {
  int *out = zeros<int>(256);
  reverse_some<<<2, 64>>>(out, opaque(37));
  expect("early return", out, 74, [](int i) { return (36 - i % 37) * 3 + i / 37; });
  // CHECK: early return agrees

  long *values = array<long>(50, [](int i) { return i; });
  scan<<<1, opaque(50), 100 * sizeof(long)>>>(values);
  expect("scan", values, 50, [](int i) { return i * (i + 1) / 2; });
  // CHECK-NEXT: scan agrees

  float *rotated = zeros<float>(96);
  rotate<<<3, dim3(8, 4)>>>(rotated, array<int>(3, [](int block) { return 3 * block; }));
  expect("loaded bound", rotated, 96, [](int i) {
    int turns = i / 32 * 3;
    return (i + turns) % 8 + 10 * (i / 8 % 4 + (turns + 1) / 2 * 2) + 1000 * (1 + turns / 2 * 2);
  });
  // CHECK-NEXT: loaded bound agrees

  int *shuffled = array<int>(41, [](int i) { return i * 17 % 41; });
  odd_even_sort<<<1, 21>>>(shuffled, 41);
  expect("sort", shuffled, 41, [](int i) { return i; });
  // CHECK-NEXT: sort agrees

  by_block<<<3, 16>>>(out);
  expect("branches", out, 48, [](int i) { return i < 16 ? i ^ 1 : i < 32 ? 2 * (i - 16) : 6; });
  // CHECK-NEXT: branches agrees

  large_private<<<1, 256>>>(out, opaque(600));
  expect("private arrays", out, 256, [](int t) { return t * 7 % 600 * t; });
  // CHECK-NEXT: private arrays agrees

  stride<<<1, 64>>>(out, opaque(150));
  expect("stride", out, 151, [](int i) { return i < 150 ? i : 150 * 7 % 600 * 150; });
  // CHECK-NEXT: stride agrees
}
