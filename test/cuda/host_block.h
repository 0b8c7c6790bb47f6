// CUDA's built-ins, as its programming guide describes them, with a host thread
// for each thread of a block. Include it before the code that uses them.

#ifndef SINGA_TEST_CUDA_HOST_BLOCK_H_
#define SINGA_TEST_CUDA_HOST_BLOCK_H_

#include <array>
#include <barrier>
#include <bit>
#include <deque>
#include <thread>
#include <vector>

#include "device/cuda/team.h"

#define __device__
#define __shared__ static

namespace singa::cuda {

struct Coordinates {
  unsigned x, y;
};

struct Block {
  std::barrier<> barrier;
  std::deque<std::barrier<>> warp_barriers{};
  std::array<const void*, kMostBlockThreads> lane_values{};
};

inline thread_local Coordinates threadIdx, blockIdx, blockDim, gridDim;
inline thread_local Block* block;

inline void __syncthreads() { block->barrier.arrive_and_wait(); }

inline int __popc(unsigned bits) { return std::popcount(bits); }

inline unsigned LaneInWarp() {
  return (threadIdx.y * blockDim.x + threadIdx.x) % kWarpThreads;
}

// Every thread of a warp calls this together, and gets what each lane gave.
template <typename Value>
std::array<Value, kWarpThreads> AcrossWarp(const Value& own) {
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  std::barrier<>& warp = block->warp_barriers[thread / kWarpThreads];
  block->lane_values[thread] = &own;
  warp.arrive_and_wait();
  std::array<Value, kWarpThreads> all{};
  for (unsigned lane = 0; lane < all.size(); ++lane)
    all[lane] = *static_cast<const Value*>(
        block->lane_values[thread - LaneInWarp() + lane]);
  warp.arrive_and_wait();
  return all;
}

inline uint32_t __shfl_xor_sync(unsigned /*all*/, uint32_t word, int gap) {
  return AcrossWarp(word)[LaneInWarp() ^ gap];
}

// Runs `kernel` on a grid of `blocks`, one block after another.
inline void RunBlocks(Coordinates blocks, Coordinates size,
                      const auto& kernel) {
  const unsigned count = size.x * size.y;
  Block shared{std::barrier<>(count)};
  std::vector<std::jthread> threads;
  for (unsigned i = 0; i < count / kWarpThreads; ++i)
    shared.warp_barriers.emplace_back(kWarpThreads);
  for (unsigned i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      block = &shared;
      threadIdx = {i % size.x, i / size.x};
      blockDim = size;
      gridDim = blocks;
      for (unsigned j = 0; j < blocks.x * blocks.y; ++j) {
        blockIdx = {j % blocks.x, j / blocks.x};
        kernel();
        __syncthreads();
      }
    });
  }
}

}  // namespace singa::cuda

#endif  // SINGA_TEST_CUDA_HOST_BLOCK_H_
