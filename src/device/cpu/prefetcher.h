// Fetches blocks of matrices at an even pace, during arithmetic. A burst of
// prefetches would take all the buffers that the arithmetic's own loads need.

#ifndef SINGA_DEVICE_CPU_PREFETCHER_H_
#define SINGA_DEVICE_CPU_PREFETCHER_H_

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <utility>

#include "base/shape.h"
#include "device/cpu/tasks.h"

namespace singa::cpu {

class Prefetcher {
 public:
  // Taking a line for writing early also hides the wait for other cores'
  // copies.
  enum class Use { kRead, kWrite };

  // Nothing, if `first` is null.
  struct Block {
    const float* first = nullptr;
    int64_t columns = 0;
    int64_t rows = 1;
    int64_t stride = 0;
    Use use = Use::kRead;
  };

  // For a loop that fetches at `at` and adds `bytes` to it, `steps` times.
  struct Walk {
    const char* at = nullptr;
    int64_t bytes = 0;
    int64_t steps = 0;
    Use use = Use::kRead;
  };

  // Replaces what is left to fetch by `blocks`, in turn, over `steps` steps.
  template <std::same_as<Block>... Blocks>
  void Start(int64_t steps, const Blocks&... blocks) {
    static_assert(sizeof...(blocks) <= kMostBlocks);
    int64_t bytes = 0;
    current_ = count_ = 0;
    ((bytes += Add(blocks)), ...);
    pace_ = CeilDiv(bytes, steps);
    walk_ = {.bytes = std::clamp<int64_t>(pace_, 1, kLineBytes)};
    for (int i = 0; i < count_; ++i)
      blocks_[i].steps = std::max<int64_t>(blocks_[i].steps / walk_.bytes, 1);
    NextRow();
  }

  [[nodiscard]] bool done() const { return walk_.steps == 0; }

  // The next steps, at most `most`, for a loop whose steps are so short that
  // each fetches a line at most. Not when done().
  [[gnu::always_inline]] Walk Take(int64_t most) {
    Walk taken = walk_;
    taken.steps = std::min(most, walk_.steps);
    walk_.at += taken.steps * taken.bytes;
    walk_.steps -= taken.steps;
    if (walk_.steps == 0) NextRow();
    return taken;
  }

  // Takes one long step.
  void Step() {
    for (int64_t left = pace_; left > 0 && !done();) {
      const Walk walk = Take(CeilDiv(left, kLineBytes));
      left -= walk.steps * walk.bytes;
      for (int64_t i = 0; i < walk.steps; ++i) {
        const char* at = walk.at + i * walk.bytes;
        walk.use == Use::kRead ? Fetch<Use::kRead>(at) : Fetch<Use::kWrite>(at);
      }
    }
  }

  template <Use kUse>
  [[gnu::always_inline]] static void Fetch(const void* line) {
    constexpr int kToSecondLevel = 2;
    if constexpr (kUse == Use::kRead)
      return __builtin_prefetch(line, 0, kToSecondLevel);
#if defined(__x86_64__)
    // The builtin needs a compiler flag; CPUs without this treat it as a no-op.
    asm volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
  }

 private:
  static constexpr int64_t kLineBytes = kLineFloats * sizeof(float);

  static constexpr int kMostBlocks = 5;

  // The rows of a block that are not yet begun.
  struct Rest {
    const float* first;
    int64_t rows;
    int64_t stride;
    int64_t steps;  // For each row. Until the pace is known, its bytes.
    Use use;
  };

  // Returns the bytes to walk over.
  int64_t Add(Block block) {
    if (block.first == nullptr || block.columns <= 0 || block.rows <= 0)
      return 0;
    if (block.stride == block.columns)
      block.columns *= std::exchange(block.rows, 1);
    // Rows need not start a line.
    const int64_t bytes = block.columns * int64_t{sizeof(float)} + kLineBytes;
    blocks_[count_++] = {block.first, block.rows, block.stride, bytes,
                         block.use};
    return block.rows * bytes;
  }

  [[gnu::always_inline]] void NextRow() {
    if (current_ == count_) return;
    Rest& rest = blocks_[current_];
    walk_ = {reinterpret_cast<const char*>(rest.first), walk_.bytes, rest.steps,
             rest.use};
    rest.first += rest.stride;
    if (--rest.rows == 0) ++current_;
  }

  int64_t pace_ = 0;       // Bytes a step.
  Walk walk_{.bytes = 1};  // What is left of the current row.
  int current_ = 0;
  int count_ = 0;
  std::array<Rest, kMostBlocks> blocks_{};
};

// One of `parts` parts of `block`.
inline Prefetcher::Block ShareOf(Prefetcher::Block block, int64_t parts,
                                 int64_t part) {
  if (block.first == nullptr) return {};
  const bool by_row = block.rows >= parts;
  int64_t& size = by_row ? block.rows : block.columns;
  const Range share = PartOf(size, parts, part);
  block.first += share.begin * (by_row ? block.stride : 1);
  size = share.size();
  return block;
}

}  // namespace singa::cpu

#endif  // SINGA_DEVICE_CPU_PREFETCHER_H_
