// Derivatives of host functions that launch kernels.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/derivatives.h"

#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)

__global__ void smooth(double *y, const double *x, int n) {
  __shared__ double tile[34];
  int i = INDEX, t = threadIdx.x;
  tile[t + 1] = i < n ? x[i] : 0;
  if (t == 0) tile[0] = i > 0 ? x[i - 1] : 0;
  if (t == 31) tile[33] = i + 1 < n ? x[i + 1] : 0;
  __syncthreads();
  if (i < n) y[i] = tile[t] * tile[t + 2] + sin(tile[t + 1]);
}

// Swapped buffers, a temporary allocation, and copies in every direction.
void time_steps(double *y, double *x, int n) {
  double *now, *next, first;
  cudaMalloc(&now, n * sizeof(double)), cudaMalloc(&next, n * sizeof(double));
  cudaMemcpy(now, x, n * sizeof(double), cudaMemcpyDeviceToDevice);
  for (int step = 0; step < n / 20; step++) {
    smooth<<<(n + 31) / 32, 32>>>(next, now, n);
    double *old = now;
    now = next, next = old;
  }
  cudaMemcpy(&first, now, sizeof first, cudaMemcpyDeviceToHost);
  first *= first;
  cudaMemcpy(now + 1, &first, sizeof first, cudaMemcpyHostToDevice);
  cudaMemcpy(y, now, n * sizeof(double), cudaMemcpyDeviceToDevice);
  cudaFree(now), cudaFree(next);
}

__global__ void tree_product(double *y, const double *x, int n) {
  extern __shared__ double partial[];
  unsigned t = threadIdx.x;
  double own = INDEX < n ? 1 + x[INDEX] / 4 : 1;
  partial[t] = own;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) partial[t] *= partial[t + half];
    __syncthreads();
  }
  if (INDEX < n) y[INDEX] = own / partial[0];
}
void reduction(double *y, double *x, int n) { tree_product<<<(n + 15) / 16, n / 75 * 16, n / 75 * 128>>>(y, x, n); }

__global__ void tiled(double *c, const double *a, const double *b, int size) {
  __shared__ double left[4][4], right[4][4];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 4 + ty, column = blockIdx.x * 4 + tx;
  double sum = 0;
  for (int base = 0; base < size; base += 4) {
    left[ty][tx] = row < size && base + tx < size ? a[row * size + base + tx] : 0;
    right[ty][tx] = column < size && base + ty < size ? b[(base + ty) * size + column] : 0;
    __syncthreads();
#pragma nounroll
    for (int k = 0; k < 4; k++) sum += left[ty][k] * right[k][tx];
    __syncthreads();
  }
  if (row < size && column < size) c[row * size + column] = tanh(sum);
}
void product(double *y, double *x, int n) { tiled<<<dim3(2, 2), dim3(4, 4)>>>(y, x, x + 20, n / 10); }

__global__ void norm_by_warps(double *y, const double *x, int n) {
  double sum = 0;
  for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) sum += x[i] * x[i] * sum / 8 + x[i];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(y, sum * sum);
}
void shuffles(double *y, double *x, int n) { norm_by_warps<<<n / 37, 32>>>(y, x, n); }

struct Spring { double stiffness, rest[3]; };
__constant__ double damping[2];

__global__ void scatter(double *y, const double *x, int n, double scale, Spring spring) {
  if (int i = INDEX; i < n) atomicAdd(y + i * i % 7, scale * spring.stiffness * (x[i] - spring.rest[i % 3]) * damping[i % 2] * x[i * 5 % n]);
}
void parameters(double *y, double *x, int n) {
  cudaMemcpyToSymbol(damping, x + 5, sizeof damping);
  scatter<<<(n + 15) / 16, 16>>>(y, x, n, exp(x[0]), Spring{x[1], {x[2], x[3], 1}});
}

__global__ void iterate(double *y, const double *x, int n) {
  if (int i = INDEX; i < n) {
    double value = x[i];
    for (int left = i % 5 + 2; left > 0; left /= 2) value = cos(value) * x[(i + left) % n];
    y[i] = value;
  }
}
void uneven_loops(double *y, double *x, int n) { iterate<<<(n + 31) / 32, 32>>>(y, x, n); }

// Every thread stores the same value, in shared and in global memory.
__global__ void broadcast(double *y, const double *x, int n) {
  __shared__ double scale;
  scale = x[blockIdx.x] * x[9];
  y[0] = x[3] * x[4];
  __syncthreads();
  if (INDEX > 0 && INDEX < n) y[INDEX] = scale * x[INDEX];
}
void same_stores(double *y, double *x, int n) { broadcast<<<3, 32>>>(y, x, n); }

// Some threads store the same value in the same place, within a block and across blocks.
__global__ void in_pairs(double *y, const double *x, int n) {
  __shared__ double half[16];
  int t = threadIdx.x, group = blockIdx.x / 2, listed = INDEX * INDEX % 5;
  half[t / 2] = x[t / 2] * x[blockIdx.x];
  y[group] = sin(x[group]);
  y[2 + listed] = x[listed] * x[20];
  __syncthreads();
  if (INDEX >= 7 && INDEX < n) y[INDEX] = half[t % 16] * x[INDEX];
}
void partly_same_stores(double *y, double *x, int n) { in_pairs<<<4, 32>>>(y, x, n); }

// All threads read a tile in a loop, of which some skip all or part.
__global__ void all_pairs(double *y, const double *x, int n) {
  __shared__ double tile[32];
  double own = INDEX < n ? x[INDEX] : 0, sum = 0;
  for (int base = 0; base < n; base += blockDim.x) {
    if (base + threadIdx.x < n) tile[threadIdx.x] = x[base + threadIdx.x];
    __syncthreads();
    if (INDEX < n)
      for (int k = 0; k < min(int(blockDim.x), n - base); k++)
        if (base + k != INDEX) sum += tile[k] / (0.1 + fabs(tile[k] - own));
    __syncthreads();
  }
  if (INDEX < n) y[INDEX] = sum;
}
void pairs(double *y, double *x, int n) { all_pairs<<<3, n / 75 * 32>>>(y, x, n); }

// The root's slope is infinite for the last threads, whose sums are not used.
__global__ void untiled(double *y, const double *x, int n) {
  double own = INDEX < n ? x[INDEX] * x[INDEX] + 0.1 : 0, sum = 0;
  for (int k = 0; k < n; k++) sum += sqrt(own * (2 + x[k]));
  __syncthreads();
  if (INDEX < n) y[INDEX] = sum;
}
void unused_poles(double *y, double *x, int n) { untiled<<<3, 32>>>(y, x, n); }

__global__ void compact(double *kept, int *count, const double *x, int n) {
  if (int i = INDEX; i < n && x[i] > 0.3) kept[atomicAdd(count, 1)] = x[i] * x[i];
}
__global__ void total(double *y, const double *kept, const int *count) {
  if (INDEX < *count) atomicAdd(y, sin(kept[INDEX]));
}
void counters(double *y, double *x, int n) {
  double *kept;
  int *count;
  cudaMalloc(&kept, n * sizeof(double)), cudaMalloc(&count, sizeof(int)), cudaMemset(count, 0, sizeof(int));
  compact<<<3, 32>>>(kept, count, x, n);
  total<<<1, 96>>>(y, kept, count);
  cudaFree(kept), cudaFree(count);
}

int main() {
  AGREE(time_steps);         // CHECK: time_steps agrees
  AGREE(reduction);          // CHECK-NEXT: reduction agrees
  AGREE(product);            // CHECK-NEXT: product agrees
  AGREE(shuffles);           // CHECK-NEXT: shuffles agrees
  AGREE_PINNED(parameters);  // CHECK-NEXT: parameters agrees
  AGREE(uneven_loops);       // CHECK-NEXT: uneven_loops agrees
  AGREE(same_stores);        // CHECK-NEXT: same_stores agrees
  AGREE(partly_same_stores); // CHECK-NEXT: partly_same_stores agrees
  AGREE(pairs);              // CHECK-NEXT: pairs agrees
  AGREE(unused_poles);       // CHECK-NEXT: unused_poles agrees
  AGREE(counters);           // CHECK-NEXT: counters agrees
}
