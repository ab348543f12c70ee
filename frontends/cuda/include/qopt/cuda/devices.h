// The one device, and what it can do.
#pragma once

#include <stddef.h>

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1,
  cudaDevAttrMaxBlockDimX = 2,
  cudaDevAttrMaxBlockDimY = 3,
  cudaDevAttrMaxBlockDimZ = 4,
  cudaDevAttrMaxGridDimX = 5,
  cudaDevAttrMaxGridDimY = 6,
  cudaDevAttrMaxGridDimZ = 7,
  cudaDevAttrMaxSharedMemoryPerBlock = 8,
  cudaDevAttrTotalConstantMemory = 9,
  cudaDevAttrWarpSize = 10,
  cudaDevAttrMaxRegistersPerBlock = 12,
  cudaDevAttrClockRate = 13,
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrIntegrated = 18,
  cudaDevAttrCanMapHostMemory = 19,
  cudaDevAttrComputeMode = 20,
  cudaDevAttrConcurrentKernels = 31,
  cudaDevAttrMemoryClockRate = 36,
  cudaDevAttrGlobalMemoryBusWidth = 37,
  cudaDevAttrL2CacheSize = 38,
  cudaDevAttrMaxThreadsPerMultiProcessor = 39,
  cudaDevAttrUnifiedAddressing = 41,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81,
  cudaDevAttrManagedMemory = 83,
  cudaDevAttrConcurrentManagedAccess = 89,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
};

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], warpSize, regsPerBlock, clockRate, multiProcessorCount;
  int integrated, canMapHostMemory, computeMode, concurrentKernels, memoryClockRate, memoryBusWidth, l2CacheSize;
  int maxThreadsPerMultiProcessor, unifiedAddressing, major, minor, managedMemory, concurrentManagedAccess;
};

enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum { cudaDeviceScheduleAuto, cudaDeviceScheduleSpin, cudaDeviceScheduleBlockingSync = 4, cudaDeviceMapHost = 8 };
enum { cudaCpuDeviceId = -1 };

extern "C" {
int qopt_cuda_attribute(cudaDeviceAttr) noexcept;
const char *qopt_cuda_device_name() noexcept;
size_t qopt_cuda_memory_size(bool only_free) noexcept;
cudaError_t qopt_cuda_set_limit(cudaLimit, size_t) noexcept;
cudaError_t qopt_cuda_synchronize() noexcept;
void qopt_cuda_use_gpu() noexcept;
}

#if defined(__QOPT_GPU__) && !defined(__CUDA_ARCH__)
__attribute__((constructor(101))) static void __qopt_cuda_choose_device() { qopt_cuda_use_gpu(); }
#endif

__QOPT_HOST cudaError_t cudaDeviceSynchronize() { return qopt_cuda_synchronize(); }
__QOPT_HOST cudaError_t cudaThreadSynchronize() { return qopt_cuda_synchronize(); }
__QOPT_HOST cudaError_t cudaDeviceReset() { return qopt_cuda_synchronize(); }
__QOPT_HOST cudaError_t cudaGetDeviceCount(int *count) { return __qopt_cuda_give(count, 1); }
__QOPT_HOST cudaError_t cudaGetDevice(int *device) { return __qopt_cuda_give(device, 0); }
__QOPT_HOST cudaError_t cudaSetDevice(int device) { return device ? qopt_cuda_fail(cudaErrorInvalidDevice) : cudaSuccess; }
__QOPT_HOST cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
__QOPT_HOST cudaError_t cudaRuntimeGetVersion(int *version) { return __qopt_cuda_give(version, CUDART_VERSION); }
__QOPT_HOST cudaError_t cudaDriverGetVersion(int *version) { return __qopt_cuda_give(version, CUDART_VERSION); }
__QOPT_HOST cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return qopt_cuda_set_limit(limit, value); }

__QOPT_HOST cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  return device ? qopt_cuda_fail(cudaErrorInvalidDevice) : __qopt_cuda_give(value, qopt_cuda_attribute(attribute));
}

__QOPT_HOST cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
  cudaError_t error = __qopt_cuda_give(free, qopt_cuda_memory_size(true));
  return error ? error : __qopt_cuda_give(total, qopt_cuda_memory_size(false));
}

static inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  if (device) return qopt_cuda_fail(cudaErrorInvalidDevice);
  cudaDeviceProp p = {};
  __builtin_strncpy(p.name, qopt_cuda_device_name(), sizeof p.name - 1);
  p.totalGlobalMem = qopt_cuda_memory_size(false);
  for (int axis = 0; axis < 3; axis++) {
    p.maxThreadsDim[axis] = qopt_cuda_attribute(cudaDeviceAttr(cudaDevAttrMaxBlockDimX + axis));
    p.maxGridSize[axis] = qopt_cuda_attribute(cudaDeviceAttr(cudaDevAttrMaxGridDimX + axis));
  }
#define __QOPT_READ(field, attribute) p.field = qopt_cuda_attribute(cudaDevAttr##attribute)
  __QOPT_READ(totalConstMem, TotalConstantMemory);
  __QOPT_READ(sharedMemPerBlock, MaxSharedMemoryPerBlock);
  __QOPT_READ(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
  __QOPT_READ(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
  __QOPT_READ(maxThreadsPerBlock, MaxThreadsPerBlock);
  __QOPT_READ(warpSize, WarpSize);
  __QOPT_READ(regsPerBlock, MaxRegistersPerBlock);
  __QOPT_READ(clockRate, ClockRate);
  __QOPT_READ(multiProcessorCount, MultiProcessorCount);
  __QOPT_READ(integrated, Integrated);
  __QOPT_READ(canMapHostMemory, CanMapHostMemory);
  __QOPT_READ(computeMode, ComputeMode);
  __QOPT_READ(concurrentKernels, ConcurrentKernels);
  __QOPT_READ(memoryClockRate, MemoryClockRate);
  __QOPT_READ(memoryBusWidth, GlobalMemoryBusWidth);
  __QOPT_READ(l2CacheSize, L2CacheSize);
  __QOPT_READ(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
  __QOPT_READ(unifiedAddressing, UnifiedAddressing);
  __QOPT_READ(major, ComputeCapabilityMajor);
  __QOPT_READ(minor, ComputeCapabilityMinor);
  __QOPT_READ(managedMemory, ManagedMemory);
  __QOPT_READ(concurrentManagedAccess, ConcurrentManagedAccess);
#undef __QOPT_READ
  return __qopt_cuda_give(properties, p);
}
