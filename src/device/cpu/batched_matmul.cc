// Many small matmuls, such as those of attention. A task is a block of one
// result, and packs its own part of the second factor.

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"
#include "ops/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/batched_matmul.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/blocking-inl.h"
#include "device/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

class BatchedMatmul {
 public:
  BatchedMatmul(const Matmul& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        columns_(Ranges::Even(op.columns, kMostSide, kLanes)),
        depth_(Ranges::Even(op.depth, kMostSide)),
        rows_(TaskRanges(op.rows, op.batch * columns_.size(), kTileRows,
                         kMostSide, pool.SharesOf(op.Flops()))),
        scratch_(pool),
        packed_(scratch_.PerThread(depth_.step * columns_.step)),
        sums_(scratch_.PerThread(rows_.step * Skewed(columns_.step))) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    const Output output(op_.out, op_.epilogue, frame);
    pool_.Run(tasks(), [&](int64_t task, int thread_index) {
      const int64_t n = task / columns_.size() / rows_.size();
      const Range rows = rows_[task / columns_.size() % rows_.size()];
      const Range columns = columns_[task % columns_.size()];
      const int64_t first =
          (n * op_.rows + rows.begin) * op_.columns + columns.begin;
      const bool in_place = columns.size() % kLanes == 0;
      const Rows sums =
          in_place ? Rows{output.data() + first, op_.columns}
                   : Rows{sums_.At(frame, thread_index), Skewed(columns_.step)};
      float* packed = packed_.At(frame, thread_index);
      for (int64_t k = 0; k < depth_.size(); ++k) {
        PackSecond(frame.Get(op_.b) + n * op_.depth * op_.columns, depth_[k],
                   columns, packed);
        const Axis down{op_.a_transposed ? 1 : op_.depth};
        const Axis along{op_.a_transposed ? op_.rows : 1};
        Prefetcher prefetcher;
        const Product product{
            .rows = rows.size(),
            .depth = depth_[k].size(),
            .columns = columns.size(),
            .a = frame.Get(op_.a) + n * op_.rows * op_.depth +
                 rows.begin * down.stride + depth_[k].begin * along.stride,
            .a_rows = down,
            .a_depth = along,
            .b = {packed},
            .start = {k == 0 ? nullptr : sums.data, sums.stride},
            .c = sums,
            .prefetcher = &prefetcher};
        if (k + 1 == depth_.size()) {
          const auto ahead = Ahead(frame, n, rows, columns);
          prefetcher.Start(PrefetchSteps(product), ahead[0], ahead[1],
                           ahead[2]);
        }
        Multiply(product);
      }
      output.StoreRows(sums, first, rows.size(), columns.size(), op_.columns);
    });
  }

 private:
  static constexpr int64_t kMostSide = 48 * kTileRows;

  [[nodiscard]] int64_t tasks() const {
    return op_.batch * rows_.size() * columns_.size();
  }

  // The task's result, and the next pair of factors if the next task, which the
  // same thread is likely to take, needs them whole.
  [[nodiscard]] std::array<Prefetcher::Block, 3> Ahead(const Frame& frame,
                                                       int64_t n, Range rows,
                                                       Range columns) const {
    std::array<Prefetcher::Block, 3> blocks{
        {{frame.Get(op_.out) + (n * op_.rows + rows.begin) * op_.columns +
              columns.begin,
          columns.size(), rows.size(), op_.columns}}};
    if (tasks() == op_.batch && depth_.size() == 1 && n + 1 < op_.batch) {
      blocks[1] = {frame.Get(op_.a) + (n + 1) * op_.rows * op_.depth,
                   op_.rows * op_.depth};
      blocks[2] = {frame.Get(op_.b) + (n + 1) * op_.depth * op_.columns,
                   op_.depth * op_.columns};
    }
    return blocks;
  }

  void PackSecond(const float* b, Range depth, Range columns,
                  float* packed) const {
    if (op_.b_transposed) {
      PackTransposed({b + columns.begin * op_.depth + depth.begin, op_.depth},
                     depth.size(), columns.size(), packed);
    } else {
      Pack({b + depth.begin * op_.columns + columns.begin, op_.columns},
           depth.size(), columns.size(), packed);
    }
    const Vec scale = Splat(op_.scale);
    const int64_t count =
        op_.scale == 1 ? 0 : depth.size() * RoundUp(columns.size(), kLanes);
    for (int64_t i = 0; i < count; i += kLanes)
      StoreVec(scale * LoadVec(packed + i), packed + i);
  }

  Matmul op_;
  CorePool& pool_;
  Ranges columns_;
  Ranges depth_;
  Ranges rows_;
  Scratch scratch_;
  Region<> packed_;
  Region<> sums_;
};

}  // namespace

Kernel PrepareMatmul(const Matmul& op, CorePool& pool) {
  return KernelOf(BatchedMatmul(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Matmul)
}  // namespace singa::cpu
#endif
