// The runtime API, and the error codes that mistakes get.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/check.h"

__global__ void fill(int *out, int value) {
  extern __shared__ int scratch[];
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__constant__ int table[4];

void show(const char *what, cudaError_t error = cudaPeekAtLastError()) {
  printf("%s: %d %s", what, error, cudaGetErrorName(cudaGetLastError()));
  printf(", then %s\n", cudaGetErrorString(cudaGetLastError()));
}

int main() {
  int *device, host[8] = {};
  cudaMalloc(&device, sizeof host);
  cudaMemset(device, 0, sizeof host);

  fill<<<0, 8>>>(device, 1), show("no blocks");
  fill<<<1, opaque(1025)>>>(device, 1), show("long block");
  fill<<<1, dim3(32, 32, 2)>>>(device, 1), show("large block");
  fill<<<dim3(1, opaque(65536)), 1>>>(device, 1), show("tall grid");
  fill<<<1, dim3(1, 1, 65)>>>(device, 1), show("deep block");
  fill<<<1, 8, 60000>>>(device, 1), show("shared memory");
  // CHECK: no blocks: 9 cudaErrorInvalidConfiguration, then no error
  // CHECK-NEXT: long block: 9
  // CHECK-NEXT: large block: 9
  // CHECK-NEXT: tall grid: 9
  // CHECK-NEXT: deep block: 9
  // CHECK-NEXT: shared memory: 1 cudaErrorInvalidValue

  cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
  fill<<<1, 3, 60000>>>(device, 2), show("on request");
  // CHECK-NEXT: on request: 0 cudaSuccess

  show("overrun", cudaMemcpy(host, device + 1, sizeof host, cudaMemcpyDeviceToHost));
  show("symbol", cudaMemcpyToSymbol(table, host, sizeof host));
  show("free", cudaFree(device + 1));
  show("device", cudaSetDevice(1));
  show("not a kernel", cudaLaunchKernel(host, 1, 1, nullptr));
  // CHECK-NEXT: overrun: 1 cudaErrorInvalidValue
  // CHECK-NEXT: symbol: 1
  // CHECK-NEXT: free: 1
  // CHECK-NEXT: device: 101
  // CHECK-NEXT: not a kernel: 98

  cudaStream_t stream;
  cudaEvent_t start, end;
  float milliseconds = -1;
  cudaStreamCreate(&stream), cudaEventCreate(&start), cudaEventCreate(&end);
  cudaEventRecord(start, stream);
  show("unrecorded", cudaEventElapsedTime(&milliseconds, start, end));
  fill<<<2, 1, 0, stream>>>(device + 5, 3);
  cudaMemcpyAsync(host, device, sizeof host, cudaMemcpyDeviceToHost, stream);
  cudaEventRecord(end, stream), cudaEventSynchronize(end), cudaEventElapsedTime(&milliseconds, start, end);
  for (int value : host) printf("%d ", value);
  printf("%s\n", milliseconds >= 0 ? "timed" : "untimed");
  // CHECK-NEXT: unrecorded: 400
  // CHECK-NEXT: 2 2 2 0 0 3 3 0 timed

  int *rows;
  size_t pitch;
  cudaDeviceProp properties;
  cudaMallocPitch(&rows, &pitch, 4 * sizeof(int), 2);
  cudaMemcpy2D(rows, pitch, host, 4 * sizeof(int), 4 * sizeof(int), 2, cudaMemcpyHostToDevice);
  cudaMemcpy(host, (char *)rows + pitch, 4 * sizeof(int), cudaMemcpyDefault);
  cudaGetDeviceProperties(&properties, 0);
  printf("%d %d %d %d\n", host[0], host[1], properties.warpSize, properties.maxThreadsPerBlock);
  show("end", cudaFree(rows));
  // CHECK-NEXT: 0 3 32 1024
  // CHECK-NEXT: end: 0
}
