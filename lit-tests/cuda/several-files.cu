// A kernel, a device function and a device variable that other files use, and a C++ file that uses the runtime.
// RUN: qopt build -rdc=true -c -DLIBRARY %s -o %t.library.o && qopt build -rdc=true -g -c %s -o %t.main.o
// RUN: qopt build %t.main.o %t.library.o %S/Inputs/allocate.cpp -lcudart -o %t && %t | FileCheck %s

#include <iostream>

extern __constant__ int factor;
__device__ int own_index();
__global__ void scale(int *values);
int *allocate();

#ifdef LIBRARY
__constant__ int factor = 3;
__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void scale(int *values) { values[own_index()] *= factor; }
#else
__global__ void count(int *values) { values[own_index()] = own_index() + factor; }

int main() {
  int *values = allocate(), ten = 10;
  count<<<2, 4>>>(values);
  cudaMemcpyToSymbol(factor, &ten, sizeof ten);
  scale<<<4, 2>>>(values);
  cudaDeviceSynchronize();
  // CHECK: 30 100
  std::cout << values[0] << " " << values[7] << "\n";
}
#endif
