// The weights are packed whole, and the rows are read in place. A task is a
// block of the result, which is summed through the whole depth at once.

#include <array>

#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/tall_matmul.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/epilogue-inl.h"
#include "device/cpu/matmul-inl.h"
#include "device/cpu/tall_matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Rows of zeros in a row-major `a` only copy the start, which is one row or
// none.
void MultiplyUnlessZero(const Product& product) {
  const ConstRows a{product.a, product.depth};
  for (int64_t row = 0; row < product.rows;) {
    const bool is_zero = IsZeroRow(a, row);
    Product run = product;
    run.a = a[row];
    run.c.data = product.c[row];
    for (run.rows = 1; ++row < product.rows && IsZeroRow(a, row) == is_zero;)
      ++run.rows;
    if (is_zero) run.depth = 0;
    Multiply(run);
  }
}

class TallMatmul {
 public:
  TallMatmul(const Dense& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        blocks_(Grid::Best({{op.rows, kTileRows}, {op.columns, kPanelColumns}},
                           kMostRows, kMostColumns, 1,
                           pool.SharesOf(op.Flops()))),
        scratch_(pool),
        packed_(scratch_.Shared(op.depth * RoundUp(op.columns, kLanes))),
        bias_(scratch_.Shared(op.columns)),
        sums_(scratch_.PerThread(blocks_.rows.step * blocks_.columns.step)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    PackWeights(frame);
    const float* bias =
        PadToVectors(frame.Get(op_.bias), op_.columns, bias_.At(frame));
    const Output output = Output::Watched(op_, frame);
    pool_.Run(blocks_.size(), [&](int64_t task, int thread_index) {
      const Range rows = RowsOfTask(task);
      const Range columns = ColumnsOfTask(task);
      const int64_t first = rows.begin * op_.columns + columns.begin;
      const bool in_place = columns.size() % kLanes == 0;
      Prefetcher prefetcher;
      const Product product{
          .rows = rows.size(),
          .depth = op_.depth,
          .columns = columns.size(),
          .a = frame.Get(op_.x) + rows.begin * op_.depth,
          .a_rows = {op_.depth},
          .a_depth = {1},
          .b = {packed_.At(frame) + columns.begin * op_.depth},
          .start = {op_.bias ? bias + columns.begin : nullptr},
          .c = in_place ? Rows{output.data() + first, op_.columns}
                        : Rows{sums_.At(frame, thread_index),
                               RoundUp(columns.size(), kLanes)},
          .prefetcher = &prefetcher};
      FetchAhead(frame, task, product);
      MultiplyUnlessZero(product);
      output.StoreRows(product.c, first, rows.size(), columns.size(),
                       op_.columns);
    });
  }

 private:
  static constexpr int64_t kMostRows = 8 * kTileRows;
  static constexpr int64_t kMostColumns = 256;

  [[nodiscard]] Range RowsOfTask(int64_t task) const {
    return blocks_.rows[task / blocks_.columns.size()];
  }
  [[nodiscard]] Range ColumnsOfTask(int64_t task) const {
    return blocks_.columns[task % blocks_.columns.size()];
  }

  // Fetches, during `product`, the operands of the task's epilogue, and for the
  // next tasks, which the same thread is likely to take, a result and a share
  // of x.
  void FetchAhead(const Frame& frame, int64_t task,
                  const Product& product) const {
    const auto block = [&](Tensor tensor,
                           int64_t of_task) -> Prefetcher::Block {
      if (!tensor || of_task == blocks_.size()) return {};
      const Range rows = RowsOfTask(of_task);
      const Range columns = ColumnsOfTask(of_task);
      return {frame.Get(tensor) + rows.begin * op_.columns + columns.begin,
              columns.size(), rows.size(), op_.columns};
    };
    const int64_t next = RowsOfTask(task).end;
    const Range share =
        PartOf(std::min(blocks_.rows.step, op_.rows - next) * op_.depth,
               blocks_.columns.size(), task % blocks_.columns.size());
    product.prefetcher->Start(
        PrefetchSteps(product), block(op_.epilogue.addend, task),
        block(op_.epilogue.derivative_at, task),
        block(op_.epilogue.before, task), block(op_.out, task + 1),
        Prefetcher::Block{frame.Get(op_.x) + next * op_.depth + share.begin,
                          share.size()});
  }

  // A task packs a part of the depth of a block of columns.
  void PackWeights(const Frame& frame) const {
    const float* weights = frame.Get(op_.weights);
    const Ranges parts =
        Ranges::Even(op_.depth,
                     std::max(op_.transposed ? 4 * kLineFloats : kLineFloats,
                              kTaskFloats / 4 / op_.columns),
                     kLineFloats);
    pool_.Run(parts.size() * blocks_.columns.size(), [&](int64_t task, int) {
      const Range depth = parts[task / blocks_.columns.size()];
      const Range columns = ColumnsOfTask(task);
      ForEachPanel(
          op_.depth, columns.size(),
          [&](int64_t column, int64_t width, int64_t panel) {
            const int64_t first = columns.begin + column;
            const int64_t count = std::min(width, columns.end - first);
            float* to = packed_.At(frame) + columns.begin * op_.depth + panel +
                        depth.begin * width;
            if (op_.transposed) {
              PackTransposed(
                  {weights + first * op_.depth + depth.begin, op_.depth},
                  depth.size(), count, to);
            } else {
              Pack({weights + depth.begin * op_.columns + first, op_.columns},
                   depth.size(), count, to);
            }
          });
    });
  }

  Dense op_;
  CorePool& pool_;
  Grid blocks_;
  Scratch scratch_;
  Region<> packed_;
  Region<> bias_;
  Region<> sums_;
};

}  // namespace

Kernel PrepareTall(const Dense& op, CorePool& pool) {
  return KernelOf(TallMatmul(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
