// Groups of threads: a block, a tile of a warp, and the grid, which cannot synchronise.
#pragma once

#include <cuda_runtime.h>

#define __QOPT_METHOD __forceinline__ __device__

namespace cooperative_groups {

struct thread_block {
  __QOPT_METHOD static void sync() { __syncthreads(); }
  __QOPT_METHOD static unsigned thread_rank() { return __qopt_thread_rank(); }
  __QOPT_METHOD static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
  __QOPT_METHOD static unsigned size() { return num_threads(); }
  __QOPT_METHOD static dim3 group_index() { return blockIdx; }
  __QOPT_METHOD static dim3 thread_index() { return threadIdx; }
  __QOPT_METHOD static dim3 dim_threads() { return blockDim; }
  __QOPT_METHOD static dim3 group_dim() { return blockDim; }
};

struct grid_group {
  typedef unsigned long long Count;
  __QOPT_METHOD static Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  __QOPT_METHOD static Count block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + Count(gridDim.y) * blockIdx.z); }
  __QOPT_METHOD static Count num_threads() { return num_blocks() * thread_block::size(); }
  __QOPT_METHOD static Count size() { return num_threads(); }
  __QOPT_METHOD static Count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
};

template <unsigned Size, class Parent = void> struct thread_block_tile {
  static_assert(Size <= 32 && (Size & (Size - 1)) == 0, "a tile's size is a power of two up to 32");

  __QOPT_METHOD static constexpr unsigned num_threads() { return Size; }
  __QOPT_METHOD static constexpr unsigned size() { return Size; }
  __QOPT_METHOD static unsigned thread_rank() { return __qopt_thread_rank() % Size; }
  __QOPT_METHOD static unsigned meta_group_rank() { return __qopt_thread_rank() / Size; }
  __QOPT_METHOD static unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }
  __QOPT_METHOD static void sync() { __syncwarp(lanes()); }
  __QOPT_METHOD static unsigned ballot(int predicate) { return __ballot_sync(lanes(), predicate) >> first_lane(); }
  __QOPT_METHOD static int any(int predicate) { return __any_sync(lanes(), predicate); }
  __QOPT_METHOD static int all(int predicate) { return __all_sync(lanes(), predicate); }
  template <class T> __QOPT_METHOD static T shfl(T x, int rank) { return __shfl_sync(lanes(), x, rank, Size); }
  template <class T> __QOPT_METHOD static T shfl_up(T x, unsigned by) { return __shfl_up_sync(lanes(), x, by, Size); }
  template <class T> __QOPT_METHOD static T shfl_down(T x, unsigned by) { return __shfl_down_sync(lanes(), x, by, Size); }
  template <class T> __QOPT_METHOD static T shfl_xor(T x, unsigned bits) { return __shfl_xor_sync(lanes(), x, bits, Size); }

private:
  __QOPT_METHOD static unsigned first_lane() { return __qopt_lane() & -Size; }
  __QOPT_METHOD static unsigned lanes() { return ~0u >> (32 - Size) << first_lane(); }
};

__QOPT_DEVICE thread_block this_thread_block() { return {}; }
__QOPT_DEVICE grid_group this_grid() { return {}; }
template <unsigned Size> __QOPT_DEVICE thread_block_tile<Size> tiled_partition(const thread_block &) { return {}; }
template <class Group> __QOPT_DEVICE void sync(const Group &group) { group.sync(); }

template <class T> struct plus { __QOPT_METHOD T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { __QOPT_METHOD T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { __QOPT_METHOD T operator()(T a, T b) const { return a < b ? b : a; } };

template <unsigned Size, class Parent, class T, class Combine>
__QOPT_DEVICE T reduce(const thread_block_tile<Size, Parent> &tile, T value, Combine combine) {
  for (unsigned bit = Size / 2; bit > 0; bit /= 2) value = combine(value, tile.shfl_xor(value, bit));
  return value;
}

} // namespace cooperative_groups

#undef __QOPT_METHOD
