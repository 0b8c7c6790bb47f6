// A sum of outer products over many pixels or tokens. The batch is cut into
// chunks, by shape alone. A task sums one block of the result over one chunk, a
// few samples at a time, and packs its own parts of both factors.

#include <optional>

#include "device/cpu/patches.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/tall_weight_gradient.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/matmul-inl.h"
#include "device/cpu/tall_matmul-inl.h"
#include "device/cpu/update-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

class TallWeightGradient {
 public:
  // With `windows`, the rows of b are those windows of the images `op.b`, and
  // the result has the layout of a convolution's weights.
  TallWeightGradient(const DenseWeightGradient& op,
                     const std::optional<Windows>& windows, CorePool& pool)
      : op_(op),
        windows_(windows),
        pool_(pool),
        chunks_(
            CountDepthChunks(op.rows, op.batch, op.columns, kFewestSamples)),
        blocks_(Grid::Best({{op.rows, kTileRows}, {op.columns, kPanelColumns}},
                           kMostSide, kMostSide, chunks_,
                           pool.SharesOf(op.Flops()))),
        stride_(Skewed(op.columns)),
        scratch_(pool),
        sums_(scratch_.Shared(chunks_ * op.rows * stride_)),
        slivers_(scratch_.PerThread(blocks_.rows.step / kTileRows *
                                    Skewed(kStepSamples * kSliverWidth))),
        packed_(scratch_.PerThread(kStepSamples * blocks_.columns.step)),
        unfolded_(scratch_.PerThread(
            windows ? kStepSamples * Skewed(blocks_.columns.step) : 0)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    pool_.Run(tasks(), [&](int64_t task, int thread_index) {
      const int64_t chunk = task / blocks_.columns.size() / blocks_.rows.size();
      const Range rows =
          blocks_.rows[task / blocks_.columns.size() % blocks_.rows.size()];
      const Range columns = blocks_.columns[task % blocks_.columns.size()];
      SumBlock(frame, thread_index, chunk, rows, columns);
    });
    const Updater updater(op_.target, frame);
    ForEachRange(
        pool_, Ranges::OfFloats(op_.rows, chunks_ * stride_),
        [&](Range rows, int) {
          for (int64_t row = rows.begin; row < rows.end; ++row) {
            float* sums = sums_.At(frame) + row * stride_;
            const int64_t chunk_floats = op_.rows * stride_;
            AddRows({sums + chunk_floats, chunk_floats}, chunks_ - 1,
                    op_.columns, sums);
            const int64_t first = row * op_.columns;
            if (!op_.out) {
              updater.Apply(sums, first, op_.columns);
            } else if (windows_ && windows_->area() > 1) {
              TransposeBlock({sums, windows_->channels}, windows_->area(),
                             windows_->channels,
                             {frame.Get(op_.out) + first, windows_->area()});
            } else {
              std::copy_n(sums, op_.columns, frame.Get(op_.out) + first);
            }
          }
        });
  }

 private:
  static constexpr int64_t kMostSide = 512;  // Of a block.
  static constexpr int64_t kStepSamples = 192;
  static constexpr int64_t kFewestSamples = 256;  // Of a chunk.

  [[nodiscard]] int64_t tasks() const { return chunks_ * blocks_.size(); }

  void SumBlock(const Frame& frame, int thread_index, int64_t chunk, Range rows,
                Range columns) const {
    const Range samples = PartOf(op_.batch, chunks_, chunk);
    const Ranges steps = Ranges::Even(samples.size(), kStepSamples);
    const Ranges tiles{rows.size(), kTileRows};
    const Rows sums{sums_.At(frame) +
                        (chunk * op_.rows + rows.begin) * stride_ +
                        columns.begin,
                    stride_};
    const Rows slivers{slivers_.At(frame, thread_index),
                       Skewed(kStepSamples * kSliverWidth)};
    const ConstRows a{frame.Get(op_.a) + rows.begin, op_.rows};
    const ConstRows b{frame.Get(op_.b) + columns.begin, op_.columns};
    for (int64_t k = 0; k < steps.size(); ++k) {
      const Range step{samples.begin + steps[k].begin,
                       samples.begin + steps[k].end};
      Range now = WithoutZeroEnds({frame.Get(op_.a), op_.rows}, step);
      if (!windows_)
        now = WithoutZeroEnds({frame.Get(op_.b), op_.columns}, now);
      if (now.size() == 0 && k > 0) continue;
      PackSlivers({a[now.begin], a.stride}, now.size(), rows.size(), slivers);
      PackSecond(frame, thread_index, now, columns);
      Prefetcher prefetcher;
      Product product{.rows = kTileRows,
                      .depth = now.size(),
                      .columns = columns.size(),
                      .a_rows = {1},
                      .a_depth = {kSliverWidth},
                      .b = {packed_.At(frame, thread_index)},
                      .prefetcher = &prefetcher};
      const int64_t next = std::min(steps.step, op_.batch - step.end);
      prefetcher.Start(
          PrefetchSteps(product) * tiles.size(),
          Prefetcher::Block{a[step.end], rows.size(), next, a.stride},
          windows_
              ? Prefetcher::Block{}
              : Prefetcher::Block{b[step.end], columns.size(), next, b.stride});
      for (int64_t tile = 0; tile < tiles.size(); ++tile) {
        product.rows = tiles[tile].size();
        product.a = slivers[tile];
        product.c = {sums[tiles[tile].begin], sums.stride};
        product.start = {k == 0 ? nullptr : product.c.data, sums.stride};
        Multiply(product);
      }
    }
  }

  void PackSecond(const Frame& frame, int thread_index, Range samples,
                  Range columns) const {
    ConstRows from{unfolded_.At(frame, thread_index),
                   Skewed(blocks_.columns.step)};
    if (windows_) {
      Unfold(*windows_, frame.Get(op_.b), samples, columns,
             unfolded_.At(frame, thread_index), from.stride);
    } else {
      from = {frame.Get(op_.b) + samples.begin * op_.columns + columns.begin,
              op_.columns};
    }
    Pack(from, samples.size(), columns.size(), packed_.At(frame, thread_index));
  }

  DenseWeightGradient op_;
  std::optional<Windows> windows_;
  CorePool& pool_;
  int64_t chunks_;
  Grid blocks_;
  int64_t stride_;
  Scratch scratch_;
  Region<> sums_;  // (chunks, rows, stride_)
  Region<> slivers_;
  Region<> packed_;
  Region<> unfolded_;
};

}  // namespace

Kernel PrepareTall(const DenseWeightGradient& op, CorePool& pool) {
  return KernelOf(TallWeightGradient(op, std::nullopt, pool));
}

Kernel PrepareTall(const ConvolutionGradient& op, CorePool& pool) {
  const Windows& w = op.windows;
  return KernelOf(TallWeightGradient(
      {w.batch * w.out_pixels(), op.filters, op.Forward().taps(), op.dy, op.x,
       op.weights_gradient},
      w, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
