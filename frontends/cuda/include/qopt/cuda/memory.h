// Allocations, copies and symbols. All of it rests on four calls, which derivatives know as the C library's.
#pragma once

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };

enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy,
};

enum { cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaMemAttachSingle = 4 };
enum { cudaHostAllocDefault, cudaHostAllocPortable, cudaHostAllocMapped, cudaHostAllocWriteCombined = 4 };

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};

extern "C" {
__attribute__((malloc)) void *qopt_cuda_allocate(size_t bytes, cudaMemoryType) noexcept;
void qopt_cuda_free(void *) noexcept;
void qopt_cuda_copy(void *to, const void *from, size_t bytes) noexcept;
void qopt_cuda_fill(void *to, int byte, size_t bytes) noexcept;
cudaMemoryType qopt_cuda_memory_type(const void *) noexcept;
}

template <class T> __QOPT_HOST cudaError_t __qopt_cuda_allocate(T **pointer, size_t bytes, cudaMemoryType type) {
  if (!pointer) return qopt_cuda_fail(cudaErrorInvalidValue);
  *pointer = (T *)qopt_cuda_allocate(bytes, type);
  return qopt_cuda_outcome();
}

template <class T> __QOPT_HOST cudaError_t cudaMalloc(T **pointer, size_t bytes) {
  return __qopt_cuda_allocate(pointer, bytes, cudaMemoryTypeDevice);
}
template <class T> __QOPT_HOST cudaError_t cudaMallocAsync(T **pointer, size_t bytes, cudaStream_t) {
  return cudaMalloc(pointer, bytes);
}
template <class T> __QOPT_HOST cudaError_t cudaMallocManaged(T **pointer, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return __qopt_cuda_allocate(pointer, bytes, cudaMemoryTypeManaged);
}
template <class T> __QOPT_HOST cudaError_t cudaMallocHost(T **pointer, size_t bytes, unsigned = 0) {
  return __qopt_cuda_allocate(pointer, bytes, cudaMemoryTypeHost);
}
template <class T> __QOPT_HOST cudaError_t cudaHostAlloc(T **pointer, size_t bytes, unsigned) {
  return cudaMallocHost(pointer, bytes);
}
template <class T> __QOPT_HOST cudaError_t cudaMallocPitch(T **pointer, size_t *pitch, size_t width, size_t height) {
  cudaError_t error = __qopt_cuda_give(pitch, (width + 511) / 512 * 512);
  return error ? error : cudaMalloc(pointer, *pitch * height);
}
template <class T> __QOPT_HOST cudaError_t cudaHostGetDevicePointer(T **device, void *host, unsigned) {
  return __qopt_cuda_give(device, host);
}

__QOPT_HOST cudaError_t cudaFree(void *pointer) { return qopt_cuda_free(pointer), qopt_cuda_outcome(); }
__QOPT_HOST cudaError_t cudaFreeHost(void *pointer) { return cudaFree(pointer); }
__QOPT_HOST cudaError_t cudaFreeAsync(void *pointer, cudaStream_t) { return cudaFree(pointer); }

__QOPT_HOST cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  if (unsigned(kind) > cudaMemcpyDefault) return qopt_cuda_fail(cudaErrorInvalidMemcpyDirection);
  return qopt_cuda_copy(to, from, bytes), qopt_cuda_outcome();
}
__QOPT_HOST cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t = 0) {
  return cudaMemcpy(to, from, bytes, kind);
}
__QOPT_HOST cudaError_t cudaMemset(void *to, int byte, size_t bytes) {
  return qopt_cuda_fill(to, byte, bytes), qopt_cuda_outcome();
}
__QOPT_HOST cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t = 0) {
  return cudaMemset(to, byte, bytes);
}

__QOPT_HOST cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                                     size_t height, cudaMemcpyKind kind) {
  cudaError_t error = width > to_pitch || width > from_pitch ? qopt_cuda_fail(cudaErrorInvalidPitchValue) : cudaSuccess;
  for (size_t row = 0; row < height && !error; row++)
    error = cudaMemcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, kind);
  return error;
}
__QOPT_HOST cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                                          size_t height, cudaMemcpyKind kind, cudaStream_t = 0) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
__QOPT_HOST cudaError_t cudaMemset2D(void *to, size_t pitch, int byte, size_t width, size_t height) {
  cudaError_t error = width > pitch ? qopt_cuda_fail(cudaErrorInvalidValue) : cudaSuccess;
  for (size_t row = 0; row < height && !error; row++) error = cudaMemset((char *)to + row * pitch, byte, width);
  return error;
}

// An array whose length this file does not know cannot be checked.
template <class T> __QOPT_HOST bool __qopt_cuda_holds(const T &, size_t bytes, size_t offset) {
  if constexpr (__is_unbounded_array(T)) return true;
  else return offset <= sizeof(T) && bytes <= sizeof(T) - offset;
}

template <class T>
__QOPT_HOST cudaError_t cudaMemcpyToSymbol(const T &symbol, const void *from, size_t bytes, size_t offset = 0,
                                           cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  if (!__qopt_cuda_holds(symbol, bytes, offset)) return qopt_cuda_fail(cudaErrorInvalidValue);
  return cudaMemcpy((char *)__builtin_addressof(symbol) + offset, from, bytes, kind);
}
template <class T>
__QOPT_HOST cudaError_t cudaMemcpyFromSymbol(void *to, const T &symbol, size_t bytes, size_t offset = 0,
                                             cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  if (!__qopt_cuda_holds(symbol, bytes, offset)) return qopt_cuda_fail(cudaErrorInvalidValue);
  return cudaMemcpy(to, (const char *)__builtin_addressof(symbol) + offset, bytes, kind);
}
template <class T>
__QOPT_HOST cudaError_t cudaMemcpyToSymbolAsync(const T &symbol, const void *from, size_t bytes, size_t offset = 0,
                                                cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t = 0) {
  return cudaMemcpyToSymbol(symbol, from, bytes, offset, kind);
}
template <class T>
__QOPT_HOST cudaError_t cudaMemcpyFromSymbolAsync(void *to, const T &symbol, size_t bytes, size_t offset = 0,
                                                  cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t = 0) {
  return cudaMemcpyFromSymbol(to, symbol, bytes, offset, kind);
}
template <class T> __QOPT_HOST cudaError_t cudaGetSymbolSize(size_t *bytes, const T &) {
  return __qopt_cuda_give(bytes, sizeof(T));
}

template <class T>
#ifdef __QOPT_GPU__
__attribute__((unavailable("on a GPU, a device variable has an address only while a kernel that names it runs")))
#endif
__QOPT_HOST cudaError_t cudaGetSymbolAddress(void **address, const T &symbol) {
  return __qopt_cuda_give(address, __builtin_addressof(symbol));
}

__QOPT_HOST cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
  cudaMemoryType type = qopt_cuda_memory_type(pointer);
  void *on_device = type == cudaMemoryTypeUnregistered ? nullptr : (void *)pointer;
  void *on_host = type == cudaMemoryTypeDevice ? nullptr : (void *)pointer;
  return __qopt_cuda_give(attributes, cudaPointerAttributes{type, 0, on_device, on_host});
}

// Hints, which change no result.
__QOPT_HOST cudaError_t cudaMemPrefetchAsync(const void *, size_t, int, cudaStream_t = 0) { return cudaSuccess; }
__QOPT_HOST cudaError_t cudaMemAdvise(const void *, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }
__QOPT_HOST cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void *, size_t = 0, unsigned = 0) { return cudaSuccess; }
