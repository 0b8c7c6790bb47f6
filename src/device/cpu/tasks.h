// Cutting work into tasks, and the scratch memory that they use.

#ifndef SINGA_DEVICE_CPU_TASKS_H_
#define SINGA_DEVICE_CPU_TASKS_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/shape.h"
#include "device/cpu/core_pool.h"
#include "tensor/device.h"

namespace singa::cpu {

// The floats in a cache line, and in the widest vector.
inline constexpr int64_t kLineFloats = 16;
// The floats that a light task should cover to be worth handing to another
// thread.
inline constexpr int64_t kTaskFloats = 16384;
// The floats that one loop can hand to the next through the first-level cache.
inline constexpr int64_t kHotFloats = 1024;

struct Range {
  [[nodiscard]] int64_t size() const { return end - begin; }

  int64_t begin = 0;
  int64_t end = 0;
};

// [0, count) in ranges of `step`, of which the last may be short.
struct Ranges {
  // Ranges of about `floats` values, for items of `item_floats` each.
  static Ranges OfFloats(int64_t count, int64_t item_floats,
                         int64_t floats = kTaskFloats) {
    return {count, std::clamp<int64_t>(floats / item_floats, 1,
                                       std::max<int64_t>(count, 1))};
  }
  // The fewest ranges of about `most`, evened out to a multiple of `unit`.
  static Ranges Even(int64_t count, int64_t most, int64_t unit = 1) {
    return {count, RoundUp(CeilDiv(count, CeilDiv(count, most)), unit)};
  }

  [[nodiscard]] int64_t size() const { return CeilDiv(count, step); }
  Range operator[](int64_t i) const {
    return {i * step, std::min(count, (i + 1) * step)};
  }

  int64_t count = 0;
  int64_t step = 1;
};

// Part `part` of [0, count) in `parts` parts whose sizes differ by one at most.
inline Range PartOf(int64_t count, int64_t parts, int64_t part) {
  return {count * part / parts, count * (part + 1) / parts};
}

// Calls work(range, thread_index) for each range, in parallel.
void ForEachRange(CorePool& pool, const Ranges& ranges, const auto& work) {
  pool.Run(ranges.size(), [&](int64_t task, int thread_index) {
    work(ranges[task], thread_index);
  });
}

// The floats for each task of a light pass over `count` in which no sum crosses
// a cut: fewer than usual if threads would otherwise be idle.
inline int64_t LightTaskFloats(int64_t count, const CorePool& pool) {
  return std::clamp(RoundUp(CeilDiv(count, pool.threads()), kLineFloats),
                    kTaskFloats / 4, kTaskFloats);
}

// A kernel that calls work(frame, row) on every row.
template <typename Work>
Kernel RowKernel(int64_t rows, int64_t columns, CorePool& pool,
                 const Work& work) {
  return {.run = [=, &pool](const Frame& frame) {
    ForEachRange(pool, Ranges::OfFloats(rows, columns), [&](Range range, int) {
      for (int64_t row = range.begin; row < range.end; ++row) work(frame, row);
    });
  }};
}

// Cuts `count` into ranges, in multiples of `unit`, when each range is also cut
// into `cuts` tasks: a few tasks for each of `shares`, if there are several. No
// sum may depend on such ranges.
inline Ranges TaskRanges(int64_t count, int64_t cuts, int64_t unit,
                         int64_t most, int64_t shares) {
  constexpr int64_t kTasksPerShare = 8;
  const int64_t wanted =
      shares == 1 ? 1 : CeilDiv(kTasksPerShare * shares, cuts);
  return {count, std::min(RoundUp(CeilDiv(count, wanted), unit), most)};
}

// Into how many chunks of at least `fewest` steps to cut a matmul's depth: a
// power of two, and so few that their sums are small beside the factors.
int64_t CountDepthChunks(int64_t rows, int64_t depth, int64_t columns,
                         int64_t fewest);

// A matmul's result in blocks.
struct Grid {
  // The blocks that `shares` threads finish soonest, if each is `cuts` tasks.
  // They are made of the blocks of `units`, and none is larger than `most_rows`
  // and `most_columns` in whole units. No sum may depend on them.
  static Grid Best(const Grid& units, int64_t most_rows, int64_t most_columns,
                   int64_t cuts, int64_t shares);

  [[nodiscard]] int64_t size() const { return rows.size() * columns.size(); }

  Ranges rows, columns;
};

// An array in a kernel's scratch memory: one shared copy, or one per thread
// index.
template <typename T = float>
struct Region {
  [[nodiscard]] T* At(const Frame& frame, int thread_index = 0) const {
    return reinterpret_cast<T*>(
        (local_to != nullptr ? local_to->Local(thread_index) : frame.scratch) +
        offset);
  }

  int64_t offset = 0;
  const CorePool* local_to = nullptr;
};

// Lays regions out. Each is aligned, and has room for a vector past its end.
class Scratch {
 public:
  explicit Scratch(CorePool& pool) : pool_(&pool) {}

  template <typename T = float>
  Region<T> Shared(int64_t count) {
    return {Take<T>(count, bytes_)};
  }

  // A copy for each thread index, which holds nothing between two runs of the
  // pool. A pool of one thread keeps no memory, so many threads may share it.
  template <typename T = float>
  Region<T> PerThread(int64_t count) {
    if (pool_->threads() == 1) return Shared<T>(count);
    const Region<T> region{Take<T>(count, local_bytes_), pool_};
    pool_->ReserveLocal(local_bytes_);
    return region;
  }

  [[nodiscard]] int64_t bytes() const { return bytes_; }

 private:
  template <typename T>
  static int64_t Take(int64_t count, int64_t& end) {
    return std::exchange(end, end + PaddedBytes(count * int64_t{sizeof(T)}));
  }

  CorePool* pool_;
  int64_t bytes_ = 0;
  int64_t local_bytes_ = 0;
};

// At least `floats`, in an odd number of cache lines: rows this far apart do
// not compete for the same cache sets.
constexpr int64_t Skewed(int64_t floats) {
  return (CeilDiv(floats, kLineFloats) | 1) * kLineFloats;
}

// The kernel of a class with Run(frame) and scratch_bytes().
template <typename Algorithm>
Kernel KernelOf(const Algorithm& algorithm) {
  return {algorithm.scratch_bytes(),
          [algorithm](const Frame& frame) { algorithm.Run(frame); }};
}

}  // namespace singa::cpu

#endif  // SINGA_DEVICE_CPU_TASKS_H_
