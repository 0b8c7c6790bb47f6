// A team made of a block's threads: threadIdx.x picks the item, and threadIdx.y
// is the lane. It needs CUDA's built-in variables and functions.

#ifndef SINGA_DEVICE_CUDA_BLOCK_TEAM_H_
#define SINGA_DEVICE_CUDA_BLOCK_TEAM_H_

#include <cmath>
#include <cstdint>
#include <cstring>

#include "device/cuda/team.h"

namespace singa::cuda {

class BlockTeam : public Assignment {
 public:
  // Teams past the last item repeat it and store nothing, since every thread
  // of a block must reach its barriers.
  __device__ explicit BlockTeam(int items) {
    const unsigned wanted = blockIdx.x * blockDim.x + threadIdx.x;
    is_spare_ = wanted >= static_cast<unsigned>(items);
    item = is_spare_ ? items - 1 : static_cast<int>(wanted);
    part = static_cast<int>(blockIdx.y);
    parts = static_cast<int>(gridDim.y);
  }

  [[nodiscard]] __device__ bool leads() const {
    return threadIdx.y == 0 && !is_spare_;
  }

  template <typename Visit>
  __device__ void Each(Range range, const Visit& visit) const {
    if (is_spare_) return;
    const auto end = static_cast<unsigned>(range.end);
    for (unsigned i = range.first + threadIdx.y; i < end; i += blockDim.y)
      visit(static_cast<int>(i));
  }

  template <typename Term>
  [[nodiscard]] __device__ auto Sum(Range range, const Term& term) const {
    using Value = decltype(term(0));
    return Reduce(range, term, Value{}, [](Value a, Value b) { return a + b; });
  }

  template <typename Term>
  [[nodiscard]] __device__ float Max(Range range, const Term& term) const {
    return Reduce(range, term, -INFINITY,
                  [](float a, float b) { return fmaxf(a, b); });
  }

 private:
  template <typename Term, typename Value, typename Combine>
  [[nodiscard]] __device__ static Value Reduce(Range range, const Term& term,
                                               Value value,
                                               const Combine& combine) {
    const auto end = static_cast<unsigned>(range.end);
    const unsigned lanes = blockDim.y;
    unsigned i = range.first + threadIdx.y;
    // Four loads in flight hide the memory's latency.
    for (; i + 3 * lanes < end; i += 4 * lanes) {
      const Value a = term(i), b = term(i + lanes);
      const Value c = term(i + 2 * lanes), d = term(i + 3 * lanes);
      value = combine(value, combine(combine(a, b), combine(c, d)));
    }
    for (; i < end; i += lanes) value = combine(value, term(i));

    // In a warp, the lanes of one team are blockDim.x threads apart.
    for (unsigned gap = blockDim.x; gap < kWarpThreads; gap *= 2)
      value = combine(value, Exchange(value, gap));
    const unsigned warps = blockDim.x * lanes / kWarpThreads;
    if (warps == 1) return value;

    auto& of_warp = SharedByWarp<Value>();
    const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (thread % kWarpThreads < blockDim.x)
      of_warp[thread / kWarpThreads][threadIdx.x] = value;
    __syncthreads();
    value = of_warp[0][threadIdx.x];
    SINGA_UNROLL(4)
    for (unsigned warp = 1; warp < warps; ++warp)
      value = combine(value, of_warp[warp][threadIdx.x]);
    __syncthreads();  // The next reduction may use the same array.
    return value;
  }

  // All of a kernel's reductions of one type use the same array.
  template <typename Value>
  __device__ static auto& SharedByWarp() {
    __shared__ Value values[kMostBlockThreads / kWarpThreads][kWarpThreads];
    return values;
  }

  // The value of the thread whose place in the warp differs by the bit `gap`.
  template <typename Value>
  [[nodiscard]] __device__ static Value Exchange(Value value, unsigned gap) {
    uint32_t words[sizeof(Value) / sizeof(uint32_t)];
    memcpy(words, &value, sizeof(value));
    for (uint32_t& word : words)
      word = __shfl_xor_sync(0xffffffff, word, static_cast<int>(gap));
    memcpy(&value, words, sizeof(value));
    return value;
  }

  bool is_spare_;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_BLOCK_TEAM_H_
