// What `kernel<<<grid, block>>>(…)` calls, and the settings of kernels.
#pragma once

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout = 9,
};
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };

extern "C" {
// Keeps the grid's and the block's sizes and the bytes of shared memory for a kernel that is not known at the call.
void qopt_cuda_push_configuration(const unsigned long *) noexcept;
cudaError_t qopt_cuda_allow_shared_memory(int bytes) noexcept;
// qopt defines this in each file. It is false if the kernel is not one of that file's.
bool __qopt_cuda_launch_by_address(const void *kernel, void **arguments) noexcept;

__forceinline__ unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0,
                                                     cudaStream_t = 0) noexcept {
  const unsigned long configuration[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared};
  qopt_cuda_push_configuration(configuration);
  return 0;
}

__QOPT_HOST cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                                         cudaStream_t = 0) {
  __cudaPushCallConfiguration(grid, block, shared);
  qopt_cuda_outcome();
  return __qopt_cuda_launch_by_address(kernel, arguments) ? qopt_cuda_outcome()
                                                          : qopt_cuda_fail(cudaErrorInvalidDeviceFunction);
}
}

template <class Kernel> __QOPT_HOST cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute attribute, int value) {
  return attribute == cudaFuncAttributeMaxDynamicSharedMemorySize ? qopt_cuda_allow_shared_memory(value) : cudaSuccess;
}
template <class Kernel> __QOPT_HOST cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) { return cudaSuccess; }
__QOPT_HOST cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }

// These two count only threads, not registers or shared memory.
template <class Kernel>
__QOPT_HOST cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int threads, size_t) {
  if (threads <= 0) return qopt_cuda_fail(cudaErrorInvalidValue);
  return __qopt_cuda_give(blocks, qopt_cuda_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / threads);
}

template <class Kernel>
__QOPT_HOST cudaError_t cudaOccupancyMaxPotentialBlockSize(int *blocks, int *threads, Kernel, size_t = 0, int most = 0) {
  int size = most > 0 && most < 256 ? most : 256;
  int each = qopt_cuda_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / size;
  cudaError_t error = __qopt_cuda_give(threads, size);
  return error ? error : __qopt_cuda_give(blocks, each * qopt_cuda_attribute(cudaDevAttrMultiProcessorCount));
}
