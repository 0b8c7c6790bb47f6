// A dense layer's weight gradient. With an update target, each few rows of it
// are used while in the first-level cache, and the gradient is never stored.

#include "device/cpu/kernels.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/tasks.h"
#include "ops/dense.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/dense_weight_gradient.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/bfloat16_matmul-inl.h"
#include "device/cpu/blocked_matmul-inl.h"
#include "device/cpu/blocking-inl.h"
#include "device/cpu/tall_matmul-inl.h"
#include "device/cpu/update-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

class DenseWeightGradientKernel {
 public:
  DenseWeightGradientKernel(const DenseWeightGradient& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        blocks_(op.rows, op.batch, op.columns, MostColumns(op.batch), pool),
        scratch_(pool),
        packed_(scratch_.Shared(blocks_.packed_floats())),
        slivers_(scratch_.Shared(blocks_.rows.size() * blocks_.depth.size() *
                                 BlockSliverFloats())),
        sums_(scratch_.PerThread(
            (blocks_.depth.size() > 1 ? blocks_.rows.step : kTileRows) *
            blocks_.sums_stride())) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    blocks_.PackAll(pool_, {frame.Get(op_.b), op_.columns}, false,
                    packed_.At(frame));
    pool_.Run(blocks_.rows.size(), [&](int64_t block, int) {
      for (int64_t k = 0; k < blocks_.depth.size(); ++k)
        CopySlivers(frame, block, k);
    });
    const Updater updater(op_.target, frame);
    pool_.Run(blocks_.tasks(), [&](int64_t task, int thread_index) {
      for (int64_t k = 0; k < blocks_.depth.size(); ++k)
        AddBlock(frame, updater, task, thread_index, k);
    });
  }

 private:
  // A block's width, chosen so that a batch of usual size is one block deep. A
  // small batch waits for the weights, which come faster in long rows.
  static int64_t MostColumns(int64_t batch) {
    return std::clamp<int64_t>(BlockFloats() / batch, 128,
                               batch <= 32 ? 4096 : 512);
  }

  [[nodiscard]] int64_t SliverFloats() const {
    return Skewed(blocks_.depth.step * kSliverWidth);
  }
  [[nodiscard]] int64_t BlockSliverFloats() const {
    return blocks_.rows.step / kTileRows * SliverFloats();
  }
  [[nodiscard]] Rows Slivers(const Frame& frame, int64_t row_block,
                             int64_t depth_block) const {
    return {
        slivers_.At(frame) + (row_block * blocks_.depth.size() + depth_block) *
                                 BlockSliverFloats(),
        SliverFloats()};
  }

  void CopySlivers(const Frame& frame, int64_t row_block,
                   int64_t depth_block) const {
    const Range rows = blocks_.rows[row_block];
    const Range samples = blocks_.depth[depth_block];
    PackSlivers(
        {frame.Get(op_.a) + samples.begin * op_.rows + rows.begin, op_.rows},
        samples.size(), rows.size(), Slivers(frame, row_block, depth_block));
  }

  void AddBlock(const Frame& frame, const Updater& updater, int64_t task,
                int thread_index, int64_t depth_block) const {
    const Range rows = blocks_.rows[blocks_.RowBlock(task)];
    const Range columns = blocks_.columns[blocks_.ColumnBlock(task)];
    const bool last = depth_block + 1 == blocks_.depth.size();
    const Rows slivers = Slivers(frame, blocks_.RowBlock(task), depth_block);
    const Rows sums{sums_.At(frame, thread_index), blocks_.sums_stride()};
    Prefetcher prefetcher;
    Product product{
        .depth = blocks_.depth[depth_block].size(),
        .columns = columns.size(),
        .a_rows = {1},
        .a_depth = {kSliverWidth},
        .b = {packed_.At(frame) +
              blocks_.PackedBlock(blocks_.ColumnBlock(task), depth_block)},
        .prefetcher = &prefetcher};
    const Ranges tiles{rows.size(), kTileRows};
    for (int64_t tile = 0; tile < tiles.size(); ++tile) {
      const int64_t first =
          (rows.begin + tiles[tile].begin) * op_.columns + columns.begin;
      product.rows = tiles[tile].size();
      product.a = slivers[tile];
      // Sums that need not last all share one place.
      product.c = {sums[blocks_.depth.size() > 1 ? tiles[tile].begin : 0],
                   sums.stride};
      product.start = {depth_block == 0 ? nullptr : product.c.data,
                       sums.stride};
      const auto part = [&](Tensor tensor) -> Prefetcher::Block {
        if (!last || !tensor) return {};
        return {frame.Get(tensor) + first, columns.size(), product.rows,
                op_.columns, Prefetcher::Use::kWrite};
      };
      prefetcher.Start(PrefetchSteps(product), part(op_.out),
                       part(op_.target.weights), part(op_.target.h),
                       part(op_.target.v));
      Multiply(product);
      for (int64_t i = 0; last && i < product.rows; ++i) {
        if (op_.out) {
          std::copy_n(product.c[i], columns.size(),
                      frame.Get(op_.out) + first + i * op_.columns);
        } else {
          updater.Apply(product.c[i], first + i * op_.columns, columns.size());
        }
      }
    }
  }

  DenseWeightGradient op_;
  CorePool& pool_;
  Blocking blocks_;
  Scratch scratch_;
  Region<> packed_;
  Region<> slivers_;
  Region<> sums_;
};

}  // namespace

Kernel PrepareDenseWeightGradient(const DenseWeightGradient& op,
                                  CorePool& pool) {
  if (Kernel kernel = PrepareBfloat16(op, pool); kernel.run) return kernel;
  if (PaysToBlock(op.batch, op.rows * op.columns))
    return PrepareBlocked(op, pool);
  if (op.batch >= kFewestTallRows) return PrepareTall(op, pool);
  return KernelOf(DenseWeightGradientKernel(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(DenseWeightGradient)
}  // namespace singa::cpu
#endif
