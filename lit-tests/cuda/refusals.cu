// RUN: not qopt build -DCASE=1 %s -o %t 2>&1 | FileCheck %s --check-prefix=API
// RUN: not qopt build -DCASE=2 %s -o %t 2>&1 | FileCheck %s --check-prefix=PTX
// RUN: not qopt build -DCASE=3 %s -o %t 2>&1 | FileCheck %s --check-prefix=RECURSION
// RUN: not qopt build -DCASE=4 %s -o %t 2>&1 | FileCheck %s --check-prefix=SHARED
// RUN: qopt build -DCASE=5 %s -o %t && not timeout 60 %t 2>&1 | FileCheck %s --check-prefix=OVERFLOW
// RUN: not qopt build -arch=sm_1 %s -o %t 2>&1 | FileCheck %s --check-prefix=ARCHITECTURE
// ARCHITECTURE: sm_1
// RUN: not env QOPT_LIBCLC=%t.missing qopt build -DCASE=6 -arch=sm_80 %s -o %t 2>&1 | FileCheck %s --check-prefix=LIBCLC

// An empty file in the driver's place cannot be loaded, whatever the machine has.
// RUN: qopt build -arch=sm_80 %s -o %t && mkdir -p %t.none && touch %t.none/libcuda.so.1
// RUN: not env LD_LIBRARY_PATH=%t.none %t 2>&1 | FileCheck %s --check-prefix=DRIVER
// DRIVER: this program was built for a GPU, but NVIDIA's driver cannot be loaded

__device__ int depth(int *out, int n) {
  // RECURSION: refusals.cu:[[@LINE+1]]:{{.*}} error: a recursive device function cannot use coordinates
  return n < 2 ? threadIdx.x : depth(out, n - 1) * depth(out, n - 2);
}

__global__ void kernel(int *out, int n) {
#if CASE == 2
  // PTX: refusals.cu:[[@LINE+1]]:{{.*}} error: inline PTX is not supported
  asm("mov.u32 %0, %%laneid;" : "=r"(*out));
#elif CASE == 3
  out[threadIdx.x] = depth(out, n);
#elif CASE == 4
  // SHARED: error: this kernel has 80000 bytes of static shared memory
  __shared__ int large[20000];
  large[threadIdx.x] = n;
  __syncthreads();
  out[threadIdx.x] = large[n];
#elif CASE == 5
  // OVERFLOW: the index that line [[@LINE+1]] of a kernel computes overflows
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = 1;
#elif CASE == 6
  // LIBCLC: its mathematics needs {{.*}}.missing {{.*}} install libclc-22
  out[threadIdx.x] = expf(threadIdx.x);
#endif
}

int main(int count, char **) {
  int *memory;
  cudaMalloc(&memory, 1024);
  kernel<<<1, 32 * count>>>(memory, INT_MAX - count);
#if CASE == 1
  // API: refusals.cu:[[@LINE+1]]:{{.*}} error: use of undeclared identifier 'cudaGraphLaunch'
  cudaGraphLaunch(nullptr, 0);
#endif
}
