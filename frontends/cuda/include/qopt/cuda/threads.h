// A thread's coordinates, barriers, fences and the operations of a warp.
#pragma once

#define __QOPT_AXIS(name, axis) \
  __declspec(property(get = __get_##axis)) unsigned axis; \
  __QOPT_DEVICE unsigned __get_##axis() { return __qopt_gpu_##name##_##axis(); }

#define __QOPT_COORDINATES(variable, name) \
  extern "C" __device__ __attribute__((const)) unsigned __qopt_gpu_##name##_x(), __qopt_gpu_##name##_y(), \
      __qopt_gpu_##name##_z(); \
  struct __qopt_##name { \
    __QOPT_AXIS(name, x) \
    __QOPT_AXIS(name, y) \
    __QOPT_AXIS(name, z) \
    __forceinline__ __device__ operator uint3() const { return {x, y, z}; } \
    __forceinline__ __device__ operator dim3() const { return {x, y, z}; } \
  }; \
  static constexpr __device__ __qopt_##name variable{};

__QOPT_COORDINATES(threadIdx, thread)
__QOPT_COORDINATES(blockIdx, block)
__QOPT_COORDINATES(blockDim, block_size)
__QOPT_COORDINATES(gridDim, grid_size)
#undef __QOPT_COORDINATES
#undef __QOPT_AXIS

static constexpr int warpSize = 32;

extern "C" {
__device__ void __qopt_gpu_barrier();
__device__ int __qopt_gpu_count(bool);
__device__ void __qopt_gpu_warp_barrier(unsigned mask);
__device__ unsigned __qopt_gpu_ballot(unsigned mask, bool);
__device__ unsigned __qopt_gpu_active_lanes();
}

// clang has a builtin of this name, for a GPU only.
#define __syncthreads __qopt_syncthreads
__QOPT_DEVICE void __syncthreads() { __qopt_gpu_barrier(); }
__QOPT_DEVICE int __syncthreads_count(int predicate) { return __qopt_gpu_count(predicate); }
__QOPT_DEVICE int __syncthreads_or(int predicate) { return __qopt_gpu_count(predicate) != 0; }
__QOPT_DEVICE int __syncthreads_and(int predicate) { return __qopt_gpu_count(!predicate) == 0; }
__QOPT_DEVICE void __syncwarp(unsigned mask = ~0u) { __qopt_gpu_warp_barrier(mask); }

__QOPT_DEVICE void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__QOPT_DEVICE void __threadfence_block() { __threadfence(); }
__QOPT_DEVICE void __threadfence_system() { __threadfence(); }
__QOPT_DEVICE void __trap() { __builtin_trap(); }

__QOPT_DEVICE unsigned __activemask() { return __qopt_gpu_active_lanes(); }
__QOPT_DEVICE unsigned __ballot_sync(unsigned mask, int predicate) { return __qopt_gpu_ballot(mask, predicate); }
__QOPT_DEVICE int __any_sync(unsigned mask, int predicate) { return __qopt_gpu_ballot(mask, predicate) != 0; }
__QOPT_DEVICE int __all_sync(unsigned mask, int predicate) { return __qopt_gpu_ballot(mask, !predicate) == 0; }

__QOPT_DEVICE unsigned __qopt_thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
__QOPT_DEVICE unsigned __qopt_lane() { return __qopt_thread_rank() % warpSize; }

// The lane that each kind of shuffle reads. A warp is cut into groups of `width`, which is a power of two.
__QOPT_DEVICE unsigned __qopt_lane_at(unsigned index, int width) { return (__qopt_lane() & -width) | (index & (width - 1)); }
__QOPT_DEVICE unsigned __qopt_lane_up(unsigned delta, int width) {
  return (__qopt_lane() & (width - 1)) >= delta % warpSize ? __qopt_lane() - delta % warpSize : __qopt_lane();
}
__QOPT_DEVICE unsigned __qopt_lane_or_own(unsigned lane, int width) {
  return lane <= (__qopt_lane() | (width - 1)) ? lane : __qopt_lane();
}

#define __QOPT_SHUFFLES(T, carrier) \
  __QOPT_DEVICE T __shfl_sync(unsigned mask, T value, int index, int width = warpSize) { \
    return __qopt_gpu_shuffle_##carrier(mask, value, __qopt_lane_at(index, width)); \
  } \
  __QOPT_DEVICE T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) { \
    return __qopt_gpu_shuffle_##carrier(mask, value, __qopt_lane_up(delta, width)); \
  } \
  __QOPT_DEVICE T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) { \
    return __qopt_gpu_shuffle_##carrier(mask, value, __qopt_lane_or_own(__qopt_lane() + delta % warpSize, width)); \
  } \
  __QOPT_DEVICE T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) { \
    return __qopt_gpu_shuffle_##carrier(mask, value, __qopt_lane_or_own(__qopt_lane() ^ (bits & 31), width)); \
  }

extern "C" {
__device__ int __qopt_gpu_shuffle_int(unsigned mask, int, unsigned lane);
__device__ long __qopt_gpu_shuffle_long(unsigned mask, long, unsigned lane);
__device__ float __qopt_gpu_shuffle_float(unsigned mask, float, unsigned lane);
__device__ double __qopt_gpu_shuffle_double(unsigned mask, double, unsigned lane);
}

__QOPT_SHUFFLES(int, int)
__QOPT_SHUFFLES(unsigned, int)
__QOPT_SHUFFLES(long, long)
__QOPT_SHUFFLES(unsigned long, long)
__QOPT_SHUFFLES(long long, long)
__QOPT_SHUFFLES(unsigned long long, long)
__QOPT_SHUFFLES(float, float)
__QOPT_SHUFFLES(double, double)
#undef __QOPT_SHUFFLES

// Combines the values of the lanes in `mask`, in their order.
template <class T, class Combine> __QOPT_DEVICE T __qopt_fold_warp(unsigned mask, T value, Combine combine) {
  T total = __shfl_sync(mask, value, __builtin_ctz(mask));
  for (unsigned left = mask & (mask - 1); left; left &= left - 1)
    total = combine(total, __shfl_sync(mask, value, __builtin_ctz(left)));
  return total;
}

#define __QOPT_REDUCTION(name, T, combined) \
  __QOPT_DEVICE T __reduce_##name##_sync(unsigned mask, T value) { \
    return __qopt_fold_warp(mask, value, [](T a, T b) { return T(combined); }); \
  }
__QOPT_REDUCTION(add, int, unsigned(a) + b)
__QOPT_REDUCTION(min, int, a < b ? a : b)
__QOPT_REDUCTION(max, int, a < b ? b : a)
__QOPT_REDUCTION(add, unsigned, a + b)
__QOPT_REDUCTION(min, unsigned, a < b ? a : b)
__QOPT_REDUCTION(max, unsigned, a < b ? b : a)
__QOPT_REDUCTION(and, unsigned, a & b)
__QOPT_REDUCTION(or, unsigned, a | b)
__QOPT_REDUCTION(xor, unsigned, a ^ b)
#undef __QOPT_REDUCTION

template <class T> __QOPT_DEVICE unsigned __match_any_sync(unsigned mask, T value) {
  unsigned alike = 0;
  for (unsigned left = mask; left; left &= left - 1) {
    T other = __shfl_sync(mask, value, __builtin_ctz(left));
    if (!__builtin_memcmp(&other, &value, sizeof value)) alike |= left & -left;
  }
  return alike;
}
