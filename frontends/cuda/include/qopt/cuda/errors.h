// Error codes, with CUDA's numbers and texts, and each thread's last error.
#pragma once

#define __QOPT_ERRORS(X) \
  X(cudaSuccess, 0, "no error") \
  X(cudaErrorInvalidValue, 1, "invalid argument") \
  X(cudaErrorMemoryAllocation, 2, "out of memory") \
  X(cudaErrorInitializationError, 3, "initialization error") \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument") \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument") \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol") \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer") \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy") \
  X(cudaErrorInsufficientDriver, 35, "CUDA driver version is insufficient for CUDA runtime version") \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function") \
  X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected") \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal") \
  X(cudaErrorNoKernelImageForDevice, 209, "no kernel image is available for execution on the device") \
  X(cudaErrorInvalidPtx, 218, "a PTX JIT compilation failed") \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle") \
  X(cudaErrorNotReady, 600, "device not ready") \
  X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered") \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch") \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated") \
  X(cudaErrorAssert, 710, "device-side assert triggered") \
  X(cudaErrorMisalignedAddress, 716, "misaligned address") \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure") \
  X(cudaErrorNotSupported, 801, "operation not supported") \
  X(cudaErrorUnknown, 999, "unknown error")

#define __QOPT_ENUMERATOR(name, code, text) name = code,
enum cudaError { __QOPT_ERRORS(__QOPT_ENUMERATOR) };
typedef cudaError cudaError_t;

#define __QOPT_NAME(name, code, text) error == name ? #name:
#define __QOPT_TEXT(name, code, text) error == name ? text:
static inline const char *cudaGetErrorName(cudaError_t error) {
  return __QOPT_ERRORS(__QOPT_NAME) "unrecognized error code";
}
static inline const char *cudaGetErrorString(cudaError_t error) {
  return __QOPT_ERRORS(__QOPT_TEXT) "unrecognized error code";
}
#undef __QOPT_ENUMERATOR
#undef __QOPT_NAME
#undef __QOPT_TEXT
#undef __QOPT_ERRORS

extern "C" {
// Makes an error the last one, and returns it.
cudaError_t qopt_cuda_fail(cudaError_t) noexcept;
// The error of the call before, if that has no result of its own for one.
cudaError_t qopt_cuda_outcome() noexcept;
cudaError_t qopt_cuda_last_error(bool clear) noexcept;
}

__QOPT_HOST cudaError_t cudaGetLastError() { return qopt_cuda_last_error(true); }
__QOPT_HOST cudaError_t cudaPeekAtLastError() { return qopt_cuda_last_error(false); }

// Hands a value to the caller of an API function.
template <class T, class V> __QOPT_HOST cudaError_t __qopt_cuda_give(T *place, V value) {
  if (!place) return qopt_cuda_fail(cudaErrorInvalidValue);
  *place = T(value);
  return cudaSuccess;
}
