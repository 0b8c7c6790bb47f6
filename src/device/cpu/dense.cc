// All three products of a dense layer run along the rows of the matrix that is
// as large as the weights, a few rows at a time, against activations that are
// packed once. The weights thus keep their checkpoint layout, and pass through
// the cache once per product.

#include "device/cpu/kernels.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/dense.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/epilogue-inl.h"
#include "device/cpu/product-inl.h"
#include "device/cpu/update-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kSliverWidth = 8;  // kTileRows, rounded up for copying.
constexpr int64_t kBlockRows = 16 * kTileRows;
// One packed block of activations, which stays in the second-level cache.
constexpr int64_t kBlockFloats = 32768;

// Cuts c (rows, columns) = a (rows, depth) * b (depth, columns) into blocks.
// A task is a block of c. Its rows may follow the thread count, as no sum does.
class Blocking {
 public:
  Blocking(int64_t row_count, int64_t depth_count, int64_t column_count,
           int64_t most_columns, const ThreadPool& pool)
      : columns(Pieces::Even(column_count, most_columns, kPanelColumns)),
        depth(Pieces::Even(
            depth_count,
            std::clamp<int64_t>(kBlockFloats / columns.step, 128, 512))) {
    constexpr int64_t kTasksPerThread = 8;
    const int64_t wanted =
        CeilDiv(kTasksPerThread * pool.threads(), columns.size());
    rows = {row_count, std::min(RoundUp(CeilDiv(row_count, wanted), kTileRows),
                                kBlockRows)};
  }

  [[nodiscard]] int64_t tasks() const { return rows.size() * columns.size(); }
  // Neighbouring tasks share rows, so a thread keeps to its part of the
  // weights.
  [[nodiscard]] int64_t RowBlock(int64_t task) const {
    return task / columns.size();
  }
  [[nodiscard]] int64_t ColumnBlock(int64_t task) const {
    return task % columns.size();
  }

  [[nodiscard]] int64_t packed_floats() const {
    return columns.size() * depth.size() * BlockFloats();
  }
  [[nodiscard]] int64_t PackedBlock(int64_t column_block,
                                    int64_t depth_block) const {
    return (column_block * depth.size() + depth_block) * BlockFloats();
  }

  // Packs b, which `from` holds as it is or transposed.
  void PackAll(ThreadPool& pool, ConstRows from, bool transposed,
               float* packed) const {
    pool.Run(columns.size() * depth.size(), [&](int64_t block, int) {
      const Range across = columns[block / depth.size()];
      const Range down = depth[block % depth.size()];
      float* to = packed + block * BlockFloats();
      if (transposed) {
        PackTransposed({from[across.begin] + down.begin, from.stride},
                       down.size(), across.size(), to);
      } else {
        Pack({from[down.begin] + across.begin, from.stride}, down.size(),
             across.size(), to);
      }
    });
  }

  // A sliver holds one tile's rows of a, as (depth, kSliverWidth).
  [[nodiscard]] int64_t sliver_floats() const {
    return Skewed(depth.step * kSliverWidth);
  }
  [[nodiscard]] int64_t slivers_floats() const {
    return rows.step / kTileRows * sliver_floats();
  }

  // Copies a block of a from its transpose, whose long stride would defeat the
  // cache.
  void CopySlivers(ConstRows transposed, Range block_rows, Range block_depth,
                   float* slivers) const {
    const hn::CappedTag<float, kSliverWidth> part;
    const int64_t stride = sliver_floats();
    for (int64_t k = 0; k < block_depth.size(); ++k) {
      const float* from = transposed[block_depth.begin + k];
      float* to = slivers + k * kSliverWidth;
      for (int64_t row = block_rows.begin; row < block_rows.end;
           row += kTileRows, to += stride) {
        for (size_t j = 0; j < kSliverWidth; j += hn::Lanes(part))
          hn::StoreU(hn::LoadU(part, from + row + j), part, to + j);
      }
    }
  }

  Pieces columns;
  Pieces depth;
  Pieces rows;

 private:
  [[nodiscard]] int64_t BlockFloats() const {
    return depth.step * columns.step;
  }
};

// A lower bound on the Prefetcher steps in one sliver's product.
int64_t PrefetchSteps(int64_t depth, int64_t columns) {
  return CeilDiv(depth, kPrefetchDepth) *
         std::max<int64_t>(columns / kPanelColumns, 1);
}

// Computes the transpose of the result: a is the weights, b is x transposed.
class DenseKernel {
 public:
  DenseKernel(const Dense& op, ThreadPool& pool)
      : op_(op),
        pool_(pool),
        blocks_(op.columns, op.depth, op.rows, kMostColumns, pool),
        scratch_(pool),
        packed_(scratch_.Shared(blocks_.packed_floats())),
        slivers_(scratch_.PerSeat(op.transposed ? 0 : blocks_.slivers_floats(),
                                  blocks_.tasks())),
        sums_(scratch_.PerSeat(blocks_.rows.step * SumsStride(),
                               blocks_.tasks())) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    blocks_.PackAll(pool_, {frame.Get(op_.x), op_.depth}, true,
                    packed_.At(frame));
    pool_.Run(blocks_.tasks(), [&](int64_t task, int seat) {
      const Range outputs = blocks_.rows[blocks_.RowBlock(task)];
      const int64_t column_block = blocks_.ColumnBlock(task);
      for (int64_t k = 0; k < blocks_.depth.size(); ++k)
        AddBlock(frame, seat, outputs, column_block, k);
      Store(frame, {sums_.At(frame, seat), SumsStride()}, outputs,
            blocks_.columns[column_block]);
    });
  }

 private:
  static constexpr int64_t kMostColumns = 256;

  [[nodiscard]] int64_t SumsStride() const {
    return Skewed(blocks_.columns.step);
  }

  void AddBlock(const Frame& frame, int seat, Range outputs,
                int64_t column_block, int64_t depth_block) const {
    const ConstRows weights{frame.Get(op_.weights),
                            op_.transposed ? op_.depth : op_.columns};
    const Range depth = blocks_.depth[depth_block];
    const Range next_depth = blocks_.depth[depth_block + 1];
    const Rows sums{sums_.At(frame, seat), SumsStride()};
    Prefetcher prefetcher;
    Product product{.depth = depth.size(),
                    .columns = blocks_.columns[column_block].size(),
                    .a_rows = {op_.transposed ? op_.depth : 1},
                    .a_depth = {op_.transposed ? 1 : kSliverWidth},
                    .b = {packed_.At(frame) +
                          blocks_.PackedBlock(column_block, depth_block)},
                    .prefetcher = &prefetcher};
    const int64_t steps = PrefetchSteps(product.depth, product.columns);
    const Pieces tiles{outputs.size(), kTileRows};
    if (!op_.transposed) {
      blocks_.CopySlivers(weights, outputs, depth, slivers_.At(frame, seat));
      if (next_depth.size() > 0) {
        prefetcher = {Prefetcher::Use::kRead,
                      {weights[next_depth.begin] + outputs.begin,
                       outputs.size(), next_depth.size(), weights.stride},
                      steps * tiles.size()};
      }
    }
    for (int64_t tile = 0; tile < tiles.size(); ++tile) {
      const int64_t row = tiles[tile].begin;
      if (op_.transposed) {
        product.a = weights[outputs.begin + row] + depth.begin;
        const Range next_rows = tiles[(tile + 1) % tiles.size()];
        const Range next = next_rows.begin > 0 ? depth : next_depth;
        if (next.size() > 0) {
          prefetcher = {Prefetcher::Use::kRead,
                        {weights[outputs.begin + next_rows.begin] + next.begin,
                         next.size(), next_rows.size(), weights.stride},
                        steps};
        }
      } else {
        product.a = slivers_.At(frame, seat) + tile * blocks_.sliver_floats();
      }
      product.rows = tiles[tile].size();
      product.start = {depth_block == 0 ? nullptr : sums[row], sums.stride};
      product.c = {sums[row], sums.stride};
      Multiply(product);
    }
  }

  void Store(const Frame& frame, ConstRows sums, Range outputs,
             Range samples) const {
    const Output output(op_.out, op_.epilogue, frame);
    const Pieces groups{samples.size(), kLineFloats};
    std::array<float, kLineFloats * kBlockRows> buffer;
    const Rows results{buffer.data(), kBlockRows};
    for (int64_t g = 0; g < groups.size(); ++g) {
      const Range group = groups[g];
      TransposeBlock({sums.data + group.begin, sums.stride}, outputs.size(),
                     group.size(), results);
      for (int64_t i = 0; i < group.size(); ++i) {
        if (op_.bias)
          AddRows({frame.Get(op_.bias) + outputs.begin}, 1, outputs.size(),
                  results[i]);
        output.Store(
            results[i],
            (samples.begin + group.begin + i) * op_.columns + outputs.begin,
            outputs.size());
      }
    }
  }

  Dense op_;
  ThreadPool& pool_;
  Blocking blocks_;
  Scratch scratch_;
  Region<> packed_;
  Region<> slivers_;
  Region<> sums_;
};

// With a target, each sliver of the gradient is used while in the first-level
// cache and never stored.
class OuterProductKernel {
 public:
  OuterProductKernel(const OuterProduct& op, ThreadPool& pool)
      : op_(op),
        pool_(pool),
        blocks_(op.rows, op.batch, op.columns, MostColumns(op.batch), pool),
        scratch_(pool),
        packed_(scratch_.Shared(blocks_.packed_floats())),
        slivers_(scratch_.Shared(blocks_.rows.size() * blocks_.depth.size() *
                                 blocks_.slivers_floats())),
        sums_(scratch_.PerSeat(blocks_.rows.step * Skewed(blocks_.columns.step),
                               blocks_.tasks())) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    blocks_.PackAll(pool_, {frame.Get(op_.b), op_.columns}, false,
                    packed_.At(frame));
    pool_.Run(blocks_.rows.size(), [&](int64_t block, int) {
      for (int64_t k = 0; k < blocks_.depth.size(); ++k) {
        blocks_.CopySlivers({frame.Get(op_.a), op_.rows}, blocks_.rows[block],
                            blocks_.depth[k], Slivers(frame, block, k));
      }
    });
    const Updater updater(op_.target, frame);
    pool_.Run(blocks_.tasks(), [&](int64_t task, int seat) {
      for (int64_t k = 0; k < blocks_.depth.size(); ++k)
        AddBlock(frame, updater, task, seat, k);
    });
  }

 private:
  // So that a whole batch of usual size is one block deep.
  static int64_t MostColumns(int64_t batch) {
    return std::clamp<int64_t>(kBlockFloats / batch, 128, 512);
  }

  [[nodiscard]] float* Slivers(const Frame& frame, int64_t row_block,
                               int64_t depth_block) const {
    return slivers_.At(frame) +
           (row_block * blocks_.depth.size() + depth_block) *
               blocks_.slivers_floats();
  }

  void AddBlock(const Frame& frame, const Updater& updater, int64_t task,
                int seat, int64_t depth_block) const {
    const Range rows = blocks_.rows[blocks_.RowBlock(task)];
    const int64_t column_block = blocks_.ColumnBlock(task);
    const Range columns = blocks_.columns[column_block];
    const Range depth = blocks_.depth[depth_block];
    const bool last = depth.end == op_.batch;
    const float* slivers = Slivers(frame, blocks_.RowBlock(task), depth_block);
    float* destination = frame.Get(op_.out ? op_.out : op_.target.weights);
    Prefetcher prefetcher;
    Product product{.depth = depth.size(),
                    .columns = columns.size(),
                    .a_rows = {1},
                    .a_depth = {kSliverWidth},
                    .b = {packed_.At(frame) +
                          blocks_.PackedBlock(column_block, depth_block)},
                    .prefetcher = &prefetcher};
    const Pieces tiles{rows.size(), kTileRows};
    for (int64_t tile = 0; tile < tiles.size(); ++tile) {
      const int64_t stride = Skewed(blocks_.columns.step);
      const int64_t first =
          (rows.begin + tiles[tile].begin) * op_.columns + columns.begin;
      product.rows = tiles[tile].size();
      product.a = slivers + tile * blocks_.sliver_floats();
      product.c = {
          sums_.At(frame, seat) +
              (blocks_.depth.size() > 1 ? tiles[tile].begin * stride : 0),
          stride};
      product.start = {depth_block == 0 ? nullptr : product.c.data, stride};
      if (last) {
        const float* state =
            op_.target.h ? frame.Get(op_.target.h) + first : nullptr;
        prefetcher = {Prefetcher::Use::kWrite,
                      {destination + first, columns.size(), product.rows,
                       op_.columns, state},
                      PrefetchSteps(product.depth, product.columns)};
      }
      Multiply(product);
      for (int64_t i = 0; last && i < product.rows; ++i) {
        if (op_.out) {
          std::copy_n(product.c[i], columns.size(),
                      destination + first + i * op_.columns);
        } else {
          updater.Apply(product.c[i], first + i * op_.columns, columns.size());
        }
      }
    }
  }

  OuterProduct op_;
  ThreadPool& pool_;
  Blocking blocks_;
  Scratch scratch_;
  Region<> packed_;
  Region<> slivers_;
  Region<> sums_;
};

}  // namespace

Kernel PrepareDense(const Dense& op, ThreadPool& pool) {
  return KernelOf(DenseKernel(op, pool));
}

Kernel PrepareOuterProduct(const OuterProduct& op, ThreadPool& pool) {
  return KernelOf(OuterProductKernel(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Dense)
SINGA_CPU_DISPATCH(OuterProduct)
}  // namespace singa::cpu
#endif
