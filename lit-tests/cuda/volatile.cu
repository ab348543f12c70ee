// Older code sums within a warp through volatile shared memory, with no barrier. On the CPU that still works.
// RUN: qopt build %s -o %t && %t | FileCheck %s

__global__ void sum(int *total) {
  __shared__ volatile int partial[64];
  int t = threadIdx.x;
  partial[t] = t * t;
  __syncthreads();
  if (t < 32)
    for (int half = 32; half > 0; half /= 2) partial[t] = partial[t] + partial[t + half];
  if (t == 0) *total = partial[0];
}

int main() {
  int *total;
  cudaMallocManaged(&total, sizeof *total);
  sum<<<1, 64>>>(total);
  cudaDeviceSynchronize();
  // CHECK: 85344
  printf("%d\n", *total);
}
