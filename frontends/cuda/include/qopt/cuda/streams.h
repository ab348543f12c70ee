// Streams and events. All work runs in the order in which it is issued, which every stream's ordering allows.
#pragma once

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef void (*cudaHostFn_t)(void *);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void *);

#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
enum { cudaStreamDefault, cudaStreamNonBlocking };
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming };

extern "C" {
// A handle that differs from all others.
void *qopt_cuda_new_handle() noexcept;
// An event is known from its first record until it is forgotten.
cudaError_t qopt_cuda_record(cudaEvent_t) noexcept;
void qopt_cuda_forget(cudaEvent_t) noexcept;
float qopt_cuda_milliseconds(cudaEvent_t start, cudaEvent_t end) noexcept;
}

__QOPT_HOST cudaError_t cudaStreamCreate(cudaStream_t *stream) { return __qopt_cuda_give(stream, qopt_cuda_new_handle()); }
__QOPT_HOST cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) { return cudaStreamCreate(stream); }
__QOPT_HOST cudaError_t cudaStreamCreateWithPriority(cudaStream_t *s, unsigned, int) { return cudaStreamCreate(s); }
__QOPT_HOST cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
__QOPT_HOST cudaError_t cudaStreamSynchronize(cudaStream_t) { return qopt_cuda_synchronize(); }
__QOPT_HOST cudaError_t cudaStreamQuery(cudaStream_t) { return qopt_cuda_synchronize(); }
__QOPT_HOST cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) { return cudaSuccess; }

__QOPT_HOST cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return cudaSuccess;
}

__QOPT_HOST cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void *data) {
  cudaError_t error = qopt_cuda_synchronize();
  if (!error) function(data);
  return error;
}

__QOPT_HOST cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned) {
  callback(stream, qopt_cuda_synchronize(), data);
  return cudaSuccess;
}

__QOPT_HOST cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  return __qopt_cuda_give(event, qopt_cuda_new_handle());
}
__QOPT_HOST cudaError_t cudaEventCreate(cudaEvent_t *e, unsigned flags = 0) { return cudaEventCreateWithFlags(e, flags); }
__QOPT_HOST cudaError_t cudaEventDestroy(cudaEvent_t event) { return qopt_cuda_forget(event), cudaSuccess; }
__QOPT_HOST cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = 0) { return qopt_cuda_record(event); }
// Recording an event has waited for the work before it.
__QOPT_HOST cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
__QOPT_HOST cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }

__QOPT_HOST cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  float elapsed = qopt_cuda_milliseconds(start, end);
  cudaError_t error = qopt_cuda_outcome();
  return error ? error : __qopt_cuda_give(milliseconds, elapsed);
}
