// RUN: not qopt build -DALL_NEGATE %s -o %t 2>&1 | FileCheck %s --check-prefix=NEGATE
// RUN: not qopt build -DNO_BARRIER %s -o %t 2>&1 | FileCheck %s --check-prefix=BARRIER
// RUN: not qopt build -DACROSS_BLOCKS %s -o %t 2>&1 | FileCheck %s --check-prefix=BLOCKS
// RUN: qopt build %s -o %t 2>&1 | FileCheck %s --implicit-check-not=warning

struct Particle { double position[3], force[3]; };

__global__ void negate(Particle *all, int n) {
  Particle *own = all + blockIdx.x * n;
  for (int i = 0; i < n; i++) {
    // NEGATE: races.cu:[[@LINE+3]]:{{.*}} error: data race: the thread with threadIdx.x = 0 writes here
    // NEGATE: races.cu:[[@LINE+1]]:{{.*}} note: the thread with threadIdx.x = 1 reads the same bytes here
    double force = own[i].force[0];
    own[i].force[0] = -force;
  }
}

template <bool waits> __global__ void reverse(int *values) {
  __shared__ int held[64];
  // BARRIER: races.cu:[[@LINE+1]]:{{.*}} error: data race: the thread with threadIdx.x = 0 writes here
  held[threadIdx.x] = values[threadIdx.x];
  if (waits) __syncthreads();
  // BARRIER: races.cu:[[@LINE+1]]:{{.*}} note: the thread with threadIdx.x = 63 reads
  values[threadIdx.x] = held[63 - threadIdx.x];
}

__global__ void add_up(float *total, const float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  // CHECK: races.cu:[[@LINE+1]]:{{.*}} warning: data race: {{.*}} if the kernel's arguments let both run
  if (i < n) *total += x[i];
}

// Threads that store the same value, one chosen thread, and what data decides are all left alone.
__global__ void harmless(int *flag, int *found, const int *keys, int chosen) {
  __shared__ int common;
  common = keys[blockIdx.x];
  *flag = 1;
  if (threadIdx.x == chosen && blockIdx.x == 0) found[1] += common;
  if (keys[threadIdx.x] == 7) found[0] = threadIdx.x;
}

int main(int count, char **) {
  int *memory;
  cudaMalloc(&memory, 1024);
#if defined(ALL_NEGATE)
  negate<<<count, 256>>>((Particle *)memory, count);
#elif defined(NO_BARRIER)
  reverse<false><<<1, 64>>>(memory);
#elif defined(ACROSS_BLOCKS)
  // BLOCKS: error: data race: the thread with blockIdx.x = 0 writes here
  reverse<true><<<2, 64>>>(memory);
#else
  negate<<<count, 1>>>((Particle *)memory, count);
  reverse<true><<<1, 64>>>(memory);
  harmless<<<4, 64>>>(memory, memory + 1, memory + 8, count);
  add_up<<<1, 64>>>((float *)memory, (float *)memory + 1, count);
#endif
}
