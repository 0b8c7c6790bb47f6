// Convolution by Winograd's minimal filtering: a block of tiles is transformed,
// multiplied by the transformed weights at each point, and transformed back,
// all in cache. The backward pass is the exact adjoint, so both gradients share
// one transform of dy and padding wastes nothing.

#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/winograd_convolution.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/convolution-inl.h"
#include "device/cpu/winograd_rounds-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr auto kRead = Prefetcher::Use::kRead;
constexpr auto kWrite = Prefetcher::Use::kWrite;

// Whether the transformed weights overflow a second-level cache. It decides the
// order of sums, so it does not ask the CPU.
bool HasLargeWeights(const Windows& w, int64_t filters, int tile) {
  constexpr int64_t kMostFloats = 320'000;
  const int64_t side = tile + w.y.kernel - 1;
  return side * side * w.channels * filters > kMostFloats;
}

// The strips in a block: enough to reuse the weights, yet few enough for the
// second-level cache.
int64_t BlockStrips(const Windows& w, int64_t filters, int tile) {
  constexpr int64_t kBlockFloats = 40000;
  const int64_t side = tile + w.y.kernel - 1;
  const int64_t tiles =
      std::max<int64_t>(kBlockFloats / (side * side * (w.channels + filters)),
                        HasLargeWeights(w, filters, tile) ? 96 : 24);
  return CeilDiv(tiles, CeilDiv(w.x.out(), tile));
}

// One thread's memory for a block.
struct BlockRegions {
  template <typename Tiles>
  BlockRegions(const Tiles& tiling, Scratch& scratch)
      : input(scratch.PerThread(Tiles::kPoints *
                                tiling.input.block().point_stride)),
        output(scratch.PerThread(Tiles::kPoints *
                                 tiling.output.block().point_stride)),
        input_rows(scratch.PerThread(tiling.input.rows_floats())),
        output_rows(scratch.PerThread(tiling.output.rows_floats())) {}

  Region<> input;
  Region<> output;
  Region<> input_rows;
  Region<> output_rows;
};

template <int kTile, int kKernel>
class WinogradForward {
  using Tiles = Tiling<kTile, kKernel>;

 public:
  WinogradForward(const Convolution& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        tiling_(op.windows, op.filters,
                BlockStrips(op.windows, op.filters, kTile)),
        blocks_(
            std::min(RoundUp(CeilDiv(tiling_.all_strips, tiling_.block_strips),
                             pool.threads()),
                     tiling_.all_strips)),
        weights_(tiling_.channels, op.filters, false),
        scratch_(pool),
        packed_(scratch_.Shared(weights_.floats())),
        bias_(scratch_.Shared(op.filters)),
        regions_(tiling_, scratch_) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    weights_.Expand(pool_, frame.Get(op_.weights), packed_.At(frame));
    const ConstRows weights{packed_.At(frame), weights_.point_stride()};
    const bool streams = HasLargeWeights(op_.windows, op_.filters, kTile);
    const float* bias =
        PadToVectors(frame.Get(op_.bias), op_.filters, bias_.At(frame));
    const Output images = Output::Watched(op_, frame);
    const PointBlock in = tiling_.input.block();
    const PointBlock out = tiling_.output.block();
    pool_.Run(blocks_, [&](int64_t block, int thread_index) {
      const Range strips = PartOf(tiling_.all_strips, blocks_, block);
      const Rows x{regions_.input.At(frame, thread_index), in.point_stride};
      const Rows y{regions_.output.At(frame, thread_index), out.point_stride};
      tiling_.Expand(tiling_.input, frame.Get(op_.x), strips,
                     regions_.input_rows.At(frame, thread_index), x.data);
      Prefetcher prefetcher;
      Product product{.rows = strips.size() * tiling_.tiles_x,
                      .depth = tiling_.channels,
                      .columns = op_.filters,
                      .a_rows = {in.tile_stride},
                      .a_depth = {1},
                      .prefetcher = &prefetcher};
      const Prefetcher::Block next_input = Tiles::MemoryOf(
          tiling_.input, frame.Get(op_.x), tiling_.After(strips), kRead);
      const Prefetcher::Block result =
          Tiles::MemoryOf(tiling_.output, images.data(), strips, kWrite);
      const int64_t steps = PrefetchSteps(product);
      prefetcher.Start(Tiles::kPoints * steps, result, next_input);
      for (int point = 0; point < Tiles::kPoints; ++point) {
        product.a = x[point];
        product.b = {weights[point]};
        product.start = {point == Tiles::kSumPoint ? bias : nullptr};
        product.c = {y[point], out.tile_stride};
        if (streams) {
          prefetcher.Start(steps, PanelAhead(product),
                           ShareOf(result, Tiles::kPoints, point),
                           ShareOf(next_input, Tiles::kPoints, point));
        }
        Multiply(product);
      }
      tiling_.Collapse(tiling_.output, y.data, strips,
                       regions_.output_rows.At(frame, thread_index), images);
    });
  }

 private:
  Convolution op_;
  CorePool& pool_;
  Tiles tiling_;
  int64_t blocks_;  // As many for each thread.
  PointWeights<kTile, kKernel> weights_;
  Scratch scratch_;
  Region<> packed_;
  Region<> bias_;
  BlockRegions regions_;
};

template <int kTile, int kKernel>
class WinogradBackward {
  using Tiles = Tiling<kTile, kKernel>;

 public:
  WinogradBackward(const ConvolutionGradient& op, CorePool& pool,
                   int64_t chunks)
      : op_(op),
        pool_(pool),
        tiling_(op.windows, op.filters,
                BlockStrips(op.windows, op.filters, kTile)),
        weights_(tiling_.channels, op.filters, true),
        gradient_stride_(
            Skewed(tiling_.channels * RoundUp(op.filters, kLanes))),
        scratch_(pool),
        sums_(op, chunks, scratch_),
        packed_(scratch_.Shared(op.out ? weights_.floats() : 0)),
        gradients_(scratch_.PerThread(Tiles::kPoints * gradient_stride_)),
        regions_(tiling_, scratch_) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    if (op_.out)
      weights_.Expand(pool_, frame.Get(op_.weights), packed_.At(frame));
    pool_.Run(sums_.chunks(), [&](int64_t chunk, int thread_index) {
      std::fill_n(sums_.Bias(frame, chunk), op_.filters, 0.0F);
      const Range images = PartOf(op_.windows.batch, sums_.chunks(), chunk);
      const int64_t first = images.begin * tiling_.tiles_y;
      const Ranges blocks =
          Ranges::Even(images.size() * tiling_.tiles_y, tiling_.block_strips);
      for (int64_t block = 0; block < blocks.size(); ++block) {
        AddBlock(frame, chunk, thread_index,
                 {first + blocks[block].begin, first + blocks[block].end},
                 block == 0);
      }
      if (!op_.weights_gradient) return;
      const Rows gradients = Gradients(frame, thread_index);
      const Rows sums = sums_.Weights(frame, chunk);
      const int64_t floats = tiling_.channels * sums.stride;
      for (int64_t i = 0; i < floats; i += kLanes) {
        PointWeights<kTile, kKernel>::CollapseKernel(
            {gradients.data + i, gradients.stride}, {sums.data + i, floats});
      }
    });
    if (op_.weights_gradient) sums_.Reduce(frame, pool_);
  }

 private:
  // By point, the gradient of its weights (channels, filters).
  [[nodiscard]] Rows Gradients(const Frame& frame, int thread_index) const {
    return {gradients_.At(frame, thread_index), gradient_stride_};
  }

  void AddBlock(const Frame& frame, int64_t chunk, int thread_index,
                Range strips, bool first) const {
    const PointBlock in = tiling_.input.block();
    const PointBlock out = tiling_.output.block();
    const Rows x{regions_.input.At(frame, thread_index), in.point_stride};
    const Rows dy{regions_.output.At(frame, thread_index), out.point_stride};
    float* input_rows = regions_.input_rows.At(frame, thread_index);
    if (op_.weights_gradient)
      tiling_.Expand(tiling_.input, frame.Get(op_.x), strips, input_rows,
                     x.data);
    tiling_.Expand(tiling_.output, frame.Get(op_.dy), strips,
                   regions_.output_rows.At(frame, thread_index), dy.data);
    const int64_t tiles = strips.size() * tiling_.tiles_x;
    if (op_.bias_gradient)
      tiling_.AddStrips({dy[Tiles::kSumPoint], out.tile_stride}, tiles,
                        sums_.Bias(frame, chunk));

    const Rows gradients = Gradients(frame, thread_index);
    const ConstRows weights{packed_.At(frame), weights_.point_stride()};
    Prefetcher prefetcher;
    Product of_weights{.rows = tiling_.channels,
                       .depth = tiles,
                       .columns = op_.filters,
                       .a_rows = {1},
                       .a_depth = {in.tile_stride},
                       .prefetcher = &prefetcher};
    Product of_input{.rows = tiles,
                     .depth = op_.filters,
                     .columns = tiling_.channels,
                     .a_rows = {out.tile_stride},
                     .a_depth = {1},
                     .prefetcher = &prefetcher};
    const Range next = tiling_.After(strips);
    prefetcher.Start(
        Tiles::kPoints *
            ((op_.weights_gradient ? PrefetchSteps(of_weights) : 1) +
             (op_.out ? PrefetchSteps(of_input) : 0)),
        Tiles::MemoryOf(tiling_.input, frame.Get(op_.out), strips, kWrite),
        Tiles::MemoryOf(tiling_.input, frame.Get(op_.epilogue.addend), strips,
                        kRead),
        Tiles::MemoryOf(tiling_.input, frame.Get(op_.x), next, kRead),
        Tiles::MemoryOf(tiling_.output, frame.Get(op_.dy), next, kRead));
    for (int point = 0; point < Tiles::kPoints; ++point) {
      of_weights.a = x[point];
      of_weights.b = {dy[point], out.tile_stride};
      of_weights.c = {gradients[point], RoundUp(op_.filters, kLanes)};
      of_weights.start = {first ? nullptr : of_weights.c.data,
                          of_weights.c.stride};
      if (op_.weights_gradient) Multiply(of_weights);
      if (!op_.out) continue;
      of_input.a = dy[point];
      of_input.b = {weights[point]};
      of_input.c = {x[point], in.tile_stride};  // x is no longer needed.
      Multiply(of_input);
    }
    if (op_.out)
      tiling_.Collapse(tiling_.input, x.data, strips, input_rows,
                       Output::Watched(op_, frame));
  }

  ConvolutionGradient op_;
  CorePool& pool_;
  Tiles tiling_;
  PointWeights<kTile, kKernel> weights_;
  int64_t gradient_stride_;
  Scratch scratch_;
  FilterSums sums_;
  Region<> packed_;
  Region<> gradients_;
  BlockRegions regions_;
};

template <template <int, int> typename Pass>
Kernel PreparePass(const auto& op, int tile, CorePool& pool, auto... more) {
  if (op.windows.y.kernel == 5) return KernelOf(Pass<4, 5>(op, pool, more...));
  return tile == 4 ? KernelOf(Pass<4, 3>(op, pool, more...))
                   : KernelOf(Pass<2, 3>(op, pool, more...));
}

int64_t CountTiles(const Windows& w, int tile) {
  return w.batch * CeilDiv(w.y.out(), tile) * CeilDiv(w.x.out(), tile);
}

bool PaysToStream(const Windows& w, int64_t filters, int tile) {
  constexpr int64_t kMostTiles = 64;
  return HasLargeWeights(w, filters, tile) && CountTiles(w, tile) <= kMostTiles;
}

}  // namespace

Kernel PrepareWinograd(const Convolution& op, int tile, CorePool& pool) {
  const Windows& w = op.windows;
  // With fewer tiles, a thread's block would not repay reading all weights.
  const int64_t fewest = HasLargeWeights(w, op.filters, tile) ? 48 : 12;
  const int64_t shares = pool.SharesOf(op.Flops());
  const bool streams = PaysToStream(w, op.filters, tile);
  return streams || (shares > 1 && CountTiles(w, tile) < fewest * shares)
             ? PreparePass<ForwardRounds>(op, tile, pool, streams)
             : PreparePass<WinogradForward>(op, tile, pool);
}

Kernel PrepareWinograd(const ConvolutionGradient& op, int tile,
                       CorePool& pool) {
  const Windows& w = op.windows;
  if (HasLargeWeights(w, op.filters, tile)) {
    return PreparePass<BackwardRounds>(op, tile, pool,
                                       PaysToStream(w, op.filters, tile), 1);
  }
  // Each chunk ends by transforming its sums back, which this many tiles repay.
  constexpr int64_t kChunkTiles = 128;
  const int64_t chunks = FilterSums::CountChunks(
      op, std::min(w.batch,
                   std::max<int64_t>(CountTiles(w, tile) / kChunkTiles, 2)));
  // Rounds cost more passes over memory, so they must gain a third.
  const int64_t threads =
      std::min<int64_t>(pool.SharesOf(op.Flops()), pool.threads());
  return 3 * chunks <= 2 * RoundUp(chunks, threads)
             ? PreparePass<BackwardRounds>(op, tile, pool, false, chunks)
             : PreparePass<WinogradBackward>(op, tile, pool, chunks);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
