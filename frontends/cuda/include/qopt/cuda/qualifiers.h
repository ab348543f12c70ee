// Where functions run and variables live. Outside a `.cu` file these mean nothing.
#pragma once

#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
#define CUDARTAPI
#define CUDART_CB

#ifdef __CUDA__
#define __QOPT_CUDA_ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#else
#define __QOPT_CUDA_ATTRIBUTE(...)
#endif

#define __host__ __QOPT_CUDA_ATTRIBUTE(host)
#define __device__ __QOPT_CUDA_ATTRIBUTE(device)
#define __global__ __QOPT_CUDA_ATTRIBUTE(global)
#define __shared__ __QOPT_CUDA_ATTRIBUTE(shared)
#define __constant__ __QOPT_CUDA_ATTRIBUTE(constant)
// The host's copy of every device variable is the one that counts.
#define __managed__ __device__
#define __launch_bounds__(...)
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

// A message about one of these names the line that calls it.
#define __QOPT_HOST static inline __attribute__((always_inline, nodebug))
#define __QOPT_DEVICE __QOPT_HOST __device__
#define __QOPT_BOTH __QOPT_HOST __host__ __device__
