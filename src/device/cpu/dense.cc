// Dense matmuls on weights in their checkpoint layout. Activations are packed;
// the weights pass through the cache once, prefetched during the arithmetic.

#include "ops/dense.h"

#include "device/cpu/kernels.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/dense.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/bfloat16_matmul-inl.h"
#include "device/cpu/blocked_matmul-inl.h"
#include "device/cpu/blocking-inl.h"
#include "device/cpu/epilogue-inl.h"
#include "device/cpu/tall_matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Adds the bias to `sums`, the given outputs of one sample, and stores them.
void StoreSample(const Dense& op, const Frame& frame, int64_t sample,
                 Range outputs, float* sums) {
  if (op.bias)
    AddRows({frame.Get(op.bias) + outputs.begin}, 1, outputs.size(), sums);
  Output(op.out, op.epilogue, frame)
      .Store(sums, sample * op.columns + outputs.begin, outputs.size());
}

// Dense for weights (outputs, depth). It computes the result's transpose, with
// vectors along the batch, so the weights are broadcast from where they lie.
class RowPerOutput {
 public:
  RowPerOutput(const Dense& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        blocks_(op.columns, op.depth, op.rows, kMostSamples, pool),
        scratch_(pool),
        packed_(scratch_.Shared(blocks_.packed_floats())),
        sums_(scratch_.PerThread(blocks_.rows.step * blocks_.sums_stride())) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    blocks_.PackAll(pool_, {frame.Get(op_.x), op_.depth}, true,
                    packed_.At(frame));
    pool_.Run(blocks_.tasks(), [&](int64_t task, int thread_index) {
      const Range outputs = blocks_.rows[blocks_.RowBlock(task)];
      const Rows sums{sums_.At(frame, thread_index), blocks_.sums_stride()};
      for (int64_t k = 0; k < blocks_.depth.size(); ++k)
        AddBlock(frame, outputs, blocks_.ColumnBlock(task), k, sums);
      Store(frame, outputs, blocks_.columns[blocks_.ColumnBlock(task)], sums);
    });
  }

 private:
  static constexpr int64_t kMostSamples = 256;

  void AddBlock(const Frame& frame, Range outputs, int64_t sample_block,
                int64_t depth_block, Rows sums) const {
    const ConstRows weights{frame.Get(op_.weights) + outputs.begin * op_.depth,
                            op_.depth};
    const Range depth = blocks_.depth[depth_block];
    Prefetcher prefetcher;
    Product product{.depth = depth.size(),
                    .columns = blocks_.columns[sample_block].size(),
                    .a_rows = {weights.stride},
                    .a_depth = {1},
                    .b = {packed_.At(frame) +
                          blocks_.PackedBlock(sample_block, depth_block)},
                    .prefetcher = &prefetcher};
    const Ranges tiles{outputs.size(), kTileRows};
    for (int64_t tile = 0; tile < tiles.size(); ++tile) {
      const int64_t row = tiles[tile].begin;
      product.rows = tiles[tile].size();
      product.a = weights[row] + depth.begin;
      product.start = {depth_block == 0 ? nullptr : sums[row], sums.stride};
      product.c = {sums[row], sums.stride};
      const Range next_rows = tiles[(tile + 1) % tiles.size()];
      const Range next =
          next_rows.begin > 0 ? depth : blocks_.depth[depth_block + 1];
      prefetcher.Start(
          PrefetchSteps(product),
          Prefetcher::Block{weights[next_rows.begin] + next.begin, next.size(),
                            next_rows.size(), weights.stride});
      Multiply(product);
    }
  }

  void Store(const Frame& frame, Range outputs, Range samples,
             Rows sums) const {
    const Ranges groups{samples.size(), kLineFloats};
    std::array<float, kLineFloats * Blocking::kMostRows> buffer;
    const Rows results{buffer.data(), Blocking::kMostRows};
    for (int64_t g = 0; g < groups.size(); ++g) {
      const Range group = groups[g];
      TransposeBlock({sums.data + group.begin, sums.stride}, outputs.size(),
                     group.size(), results);
      for (int64_t i = 0; i < group.size(); ++i)
        StoreSample(op_, frame, samples.begin + group.begin + i, outputs,
                    results[i]);
    }
  }

  Dense op_;
  CorePool& pool_;
  Blocking blocks_;
  Scratch scratch_;
  Region<> packed_;
  Region<> sums_;
};

// Dense for weights (outputs, depth) and too few samples to fill a vector. The
// vectors run along the depth.
template <int kSamples>
Kernel DotProducts(const Dense& op, CorePool& pool) {
  if constexpr (kSamples > 1) {
    if (op.rows < kSamples) return DotProducts<kSamples - 1>(op, pool);
  }
  static constexpr int kOutputs = kManyRegisters ? 6 : 4;
  static constexpr int64_t kMostOutputs = 32 * kOutputs;
  const auto multiply = [op](const Frame& frame, Range outputs, Rows to) {
    const ConstRows x{frame.Get(op.x), op.depth};
    std::array<const float*, kOutputs> weights;
    SINGA_UNROLL
    for (int i = 0; i < kOutputs; ++i) {
      weights[i] = frame.Get(op.weights) +
                   std::min(outputs.begin + i, outputs.end - 1) * op.depth;
    }
    auto sums = ManyZeros<kSamples * kOutputs>();
    ForEachVector(op.depth, [&](int64_t k, auto lanes) {
      std::array<Vec, kOutputs> w{};
      SINGA_UNROLL
      for (int i = 0; i < kOutputs; ++i) {
        w[i] = lanes.Load(weights[i] + k);
        Prefetcher::Fetch<Prefetcher::Use::kRead>(weights[i] + k +
                                                  kOutputs * op.depth);
      }
      SINGA_UNROLL
      for (int s = 0; s < kSamples; ++s) {
        const Vec value = lanes.Load(x[s] + k);
        SINGA_UNROLL
        for (int i = 0; i < kOutputs; ++i)
          sums[s * kOutputs + i] =
              hn::MulAdd(value, w[i], sums[s * kOutputs + i]);
      }
    });
    SINGA_UNROLL
    for (int i = 0; i < kSamples * kOutputs; ++i)
      to[i / kOutputs][i % kOutputs] = SumLanes(sums[i]);
  };
  const Ranges tasks = TaskRanges(op.columns, 1, kOutputs, kMostOutputs,
                                  pool.SharesOf(op.Flops()));
  return {.run = [=, &pool](const Frame& frame) {
    ForEachRange(pool, tasks, [&](Range outputs, int) {
      std::array<float, kSamples * kMostOutputs> buffer;
      const Rows sums{buffer.data(), kMostOutputs};
      for (int64_t i = 0; i < outputs.size(); i += kOutputs)
        multiply(frame, {outputs.begin + i, outputs.end},
                 {sums.data + i, sums.stride});
      for (int s = 0; s < kSamples; ++s)
        StoreSample(op, frame, s, outputs, sums[s]);
    });
  }};
}

// Dense for weights (depth, outputs). A task goes down wide, shallow blocks,
// whose long rows the CPU's own prefetcher can follow. One panel at a time
// meets a whole block of samples in the first-level cache.
class ColumnPerOutput {
 public:
  ColumnPerOutput(const Dense& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        samples_(Ranges::Even(op.rows, kMostSamples, kTileRows)),
        packs_(op.rows >= kFewestToPack),
        depth_(Ranges::Even(op.depth, packs_ ? kMostDepth : kMostDepth / 2)),
        outputs_(Grid::Best({{1, 1}, {op.columns, kLineFloats}}, 1,
                            BlockFloats() / std::max(samples_.step, kMostDepth),
                            samples_.size(), pool.SharesOf(op.Flops()))
                     .columns),
        scratch_(pool),
        inputs_(scratch_.Shared(depth_.size() * op.rows * Skewed(depth_.step))),
        panel_(scratch_.PerThread(depth_.step * (kPanelColumns + kLanes))),
        sums_(scratch_.PerThread(samples_.step * Skewed(outputs_.step))) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    const ConstRows x{frame.Get(op_.x), op_.depth};
    ForEachRange(pool_, Ranges::OfFloats(depth_.size(), op_.rows * depth_.step),
                 [&](Range blocks, int) {
                   for (int64_t k = blocks.begin; k < blocks.end; ++k) {
                     const Rows inputs = Inputs(frame, k);
                     for (int64_t row = 0; row < op_.rows; ++row)
                       CopyFloats(x[row] + depth_[k].begin, depth_[k].size(),
                                  inputs[row]);
                   }
                 });
    pool_.Run(tasks(), [&](int64_t task, int thread_index) {
      const Range samples = samples_[task % samples_.size()];
      const Range outputs = outputs_[task / samples_.size()];
      for (int64_t k = 0; k < depth_.size(); ++k)
        AddBlock(frame, thread_index, samples, outputs, k);
      for (int64_t i = 0; i < samples.size(); ++i)
        StoreSample(op_, frame, samples.begin + i, outputs,
                    Sums(frame, thread_index)[i]);
    });
  }

 private:
  static constexpr int64_t kMostSamples = 48 * kTileRows;
  static constexpr int64_t kMostDepth = 64;
  // Fewer samples read the weights where they lie.
  static constexpr int64_t kFewestToPack = 8 * kTileRows;

  [[nodiscard]] int64_t tasks() const {
    return samples_.size() * outputs_.size();
  }
  [[nodiscard]] Rows Sums(const Frame& frame, int thread_index) const {
    return {sums_.At(frame, thread_index), Skewed(outputs_.step)};
  }
  // One block of x's columns, copied so that its rows do not share cache sets.
  [[nodiscard]] Rows Inputs(const Frame& frame, int64_t depth_block) const {
    const int64_t stride = Skewed(depth_.step);
    return {inputs_.At(frame) + depth_block * op_.rows * stride, stride};
  }

  void AddBlock(const Frame& frame, int thread_index, Range samples,
                Range outputs, int64_t depth_block) const {
    const ConstRows weights{frame.Get(op_.weights) + outputs.begin,
                            op_.columns};
    const Range depth = depth_[depth_block];
    const Range next = depth_[depth_block + 1];
    const Rows inputs = Inputs(frame, depth_block);
    const Rows sums = Sums(frame, thread_index);
    Prefetcher prefetcher;
    Product product{.rows = samples.size(),
                    .depth = depth.size(),
                    .columns = outputs.size(),
                    .a = inputs[samples.begin],
                    .a_rows = {inputs.stride},
                    .a_depth = {1},
                    .b = {panel_.At(frame, thread_index)},
                    .prefetcher = &prefetcher};
    prefetcher.Start(PrefetchSteps(product),
                     Prefetcher::Block{weights[next.begin], outputs.size(),
                                       next.size(), weights.stride});
    ForEachPanel(
        depth.size(), outputs.size(),
        [&](int64_t column, int64_t width, int64_t) {
          product.columns = std::min(width, outputs.size() - column);
          product.start = {depth_block == 0 ? nullptr : sums.data + column,
                           sums.stride};
          product.c = {sums.data + column, sums.stride};
          const ConstRows panel{weights[depth.begin] + column, weights.stride};
          if (packs_) {
            Pack(panel, depth.size(), product.columns,
                 panel_.At(frame, thread_index));
          } else {
            product.b = panel;
          }
          Multiply(product);
        });
  }

  Dense op_;
  CorePool& pool_;
  Ranges samples_;
  bool packs_;
  Ranges depth_;
  Ranges outputs_;
  Scratch scratch_;
  Region<> inputs_;
  Region<> panel_;
  Region<> sums_;
};

}  // namespace

Kernel PrepareDense(const Dense& op, CorePool& pool) {
  if (Kernel kernel = PrepareBfloat16(op, pool); kernel.run) return kernel;
  // The smaller factor is the one to read again and again, if the caches hold
  // it.
  constexpr int64_t kMostCachedWeights = 1 << 22;
  const int64_t weights = op.depth * op.columns;
  const bool is_tall =
      op.rows >= std::max({kFewestTallRows, op.depth, op.columns}) &&
      weights <= kMostCachedWeights;
  if (op.format != WeightFormat::kPlain ||
      (!is_tall && PaysToBlock(op.rows, weights)))
    return PrepareBlocked(op, pool);
  // Small weights repay their packing with few rows.
  if (op.rows >= std::clamp<int64_t>(weights / 256, 32, kFewestTallRows))
    return PrepareTall(op, pool);
  if (!op.transposed) return KernelOf(ColumnPerOutput(op, pool));
  constexpr int kFewSamples = kManyRegisters ? 4 : 2;
  return op.rows <= kFewSamples && op.depth >= kLineFloats
             ? DotProducts<kFewSamples>(op, pool)
             : KernelOf(RowPerOutput(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Dense)
}  // namespace singa::cpu
#endif
