#include <cuda_runtime.h>

int *allocate() {
  int *values;
  cudaMallocManaged(&values, 64);
  return values;
}
