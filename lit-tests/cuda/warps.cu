// Shuffles, votes and atomics.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/check.h"
#include <cooperative_groups.h>

namespace groups = cooperative_groups;
constexpr unsigned ALL = ~0u;

__global__ void shuffles(double *out, int width) {
  int t = threadIdx.x + 8 * threadIdx.y;
  out[t] = __shfl_up_sync(ALL, t + 0.5, 3, width) + 100 * __shfl_down_sync(ALL, t, 2, width) +
           1e4 * __shfl_xor_sync(ALL, float(t), 5, width) + 1e6 * (__shfl_sync(ALL, (1l << 40) + t, 9, width) & 255);
}

__device__ float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(ALL, value, offset);
  return value;
}

// Only the first warp runs the second sum.
__global__ void block_sum(float *total, const float *in, int n) {
  __shared__ float partial[32];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 32) {
    sum = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
    if (threadIdx.x == 0) atomicAdd(total, sum);
  }
}

// Each warp leaves the loop at its own time.
__global__ void rounds(int *out) {
  int left = threadIdx.x, count = 0;
  while (__any_sync(ALL, left > 0)) left /= 2, count += __popc(__ballot_sync(ALL, left & 1)) > 0;
  out[threadIdx.x] = count + 100 * __all_sync(ALL, threadIdx.x < 40) + 1000 * __reduce_max_sync(ALL, int(threadIdx.x));
}

__global__ void tiles(int *out) {
  auto tile = groups::tiled_partition<8>(groups::this_thread_block());
  int rank = groups::this_grid().thread_rank();
  if (tile.meta_group_rank() != 2) out[rank] = groups::reduce(tile, rank, groups::plus<int>()) + 1000 * tile.ballot(rank % 3 == 0);
}

struct Counters { int most, least, bits, next; unsigned wrapped; unsigned long long sum; double product; };

__global__ void atomics(Counters *c, int *slots) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicMax(&c->most, i * 7 % 90), atomicMin(&c->least, 5 - i), atomicOr(&c->bits, 1 << i % 9);
  atomicInc(&c->wrapped, 6), atomicAdd(&c->sum, 1ull << 33);
  slots[atomicAdd(&c->next, 1)] = 1;
  unsigned long long *word = (unsigned long long *)&c->product, seen = 0, assumed;
  do seen = atomicCAS(word, assumed = seen, __double_as_longlong(__longlong_as_double(seen) * (i % 10 ? 1 : 2)));
  while (seen != assumed);
}

int main() {
  double *mixed = zeros<double>(64);
  shuffles<<<1, dim3(8, 8)>>>(mixed, opaque(8));
  expect("shuffles", mixed, 64, [](int t) {
    return (t % 8 >= 3 ? t - 3 : t) + 0.5 + 100 * (t % 8 < 6 ? t + 2 : t) + 1e4 * (t ^ 5) + 1e6 * (t / 8 * 8 + 1);
  });
  // CHECK: shuffles agrees

  float *total = zeros<float>(1);
  block_sum<<<opaque(3), opaque(96)>>>(total, array<float>(1000, [](int i) { return i; }), 1000);
  expect("block sum", total, 1, [](int) { return 499500; });
  // CHECK-NEXT: block sum agrees

  int *out = zeros<int>(100);
  rounds<<<1, 96>>>(out);
  expect("rounds", out, 96, [](int t) { return (t < 32 ? 104 : 5) + 1000 * (t | 31); });
  // CHECK-NEXT: rounds agrees

  out = zeros<int>(100);
  tiles<<<2, 32>>>(out);
  expect("tiles", out, 64, [](int t) { return t / 8 % 4 == 2 ? 0 : t / 8 * 64 + 28 + 1000 * (0x249249 >> t / 8 * 8 % 3 & 255); });
  // CHECK-NEXT: tiles agrees

  Counters *c = array<Counters>(1, [](int) { return Counters{.product = 1}; });
  out = zeros<int>(100);
  atomics<<<5, 20>>>(c, out);
  expect("slots", out, 100, [](int) { return 1; });
  printf("%d %d %d %d %u %llu %g\n", c->most, c->least, c->bits, c->next, c->wrapped, c->sum >> 33, c->product);
  // CHECK-NEXT: slots agrees
  // CHECK-NEXT: 89 -94 511 100 2 100 1024
}
