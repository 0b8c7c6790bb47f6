// Fetches the next block of a matrix a few lines at a time, during arithmetic.

#ifndef SINGA_DEVICE_CPU_PREFETCHER_H_
#define SINGA_DEVICE_CPU_PREFETCHER_H_

#include <cstdint>

#include "base/shape.h"
#include "device/cpu/tasks.h"

namespace singa::cpu {

class Prefetcher {
 public:
  // Queues `rows` rows of `columns` values, `stride` apart, and the same of
  // `twin` if it is not null, to be fetched over `steps` calls of Step.
  void Start(const float* first, const float* twin, int64_t rows,
             int64_t columns, int64_t stride, int64_t steps) {
    first_ = first;
    twin_ = twin;
    rows_ = rows;
    columns_ = columns + kLineFloats - 1;  // Rows need not start a line.
    stride_ = stride;
    row_start_ = 0;
    column_ = 0;
    lines_per_step_ = CeilDiv(rows * CeilDiv(columns_, kLineFloats), steps);
  }

  [[gnu::always_inline]] void Step() {
    constexpr int kToSecondLevel = 2;
    for (int64_t line = 0; line < lines_per_step_ && rows_ > 0; ++line) {
      __builtin_prefetch(first_ + row_start_ + column_, 0, kToSecondLevel);
      if (twin_ != nullptr)
        __builtin_prefetch(twin_ + row_start_ + column_, 0, kToSecondLevel);
      column_ += kLineFloats;
      if (column_ >= columns_) {
        column_ = 0;
        row_start_ += stride_;
        --rows_;
      }
    }
  }

 private:
  const float* first_ = nullptr;
  const float* twin_ = nullptr;
  int64_t rows_ = 0;  // Still to fetch.
  int64_t columns_ = 0;
  int64_t stride_ = 0;
  int64_t row_start_ = 0;
  int64_t column_ = 0;
  int64_t lines_per_step_ = 0;
};

}  // namespace singa::cpu

#endif  // SINGA_DEVICE_CPU_PREFETCHER_H_
