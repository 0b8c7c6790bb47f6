// Convolution by Winograd's minimal filtering: a block of tiles is transformed,
// multiplied by the transformed weights at each point, and transformed back,
// all in cache. The backward pass is the exact adjoint, so both gradients share
// one transform of dy and padding wastes nothing.

#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/winograd_convolution.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/convolution-inl.h"
#include "device/cpu/epilogue-inl.h"
#include "device/cpu/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr auto kRead = Prefetcher::Use::kRead;
constexpr auto kWrite = Prefetcher::Use::kWrite;

// What both passes share: the tiling, and the transforms of images and weights.
template <int kTile, int kKernel>
struct Tiling {
  static constexpr int kSide = kTile + kKernel - 1;
  static constexpr int kPoints = kSide * kSide;
  // Its row in the output matrix is all ones: a bias enters there, and its
  // gradient is found there.
  static constexpr int kSumPoint = kSide + 1;
  using KernelTransform = Transform<KernelMatrix<kTile, kKernel>>;

  Tiling(const Windows& w, int64_t filter_count)
      : channels(w.channels),
        filters(filter_count),
        tiles_y(CeilDiv(w.y.out(), kTile)),
        tiles_x(CeilDiv(w.x.out(), kTile)),
        all_strips(w.batch * tiles_y),
        block_strips(std::min(CeilDiv(BlockTiles(), tiles_x), all_strips)),
        input({w.y.in, w.x.in, channels, w.y.pad, w.x.pad, tiles_y, tiles_x},
              {block_strips * tiles_x, channels}),
        output({w.y.out(), w.x.out(), filters, 0, 0, tiles_y, tiles_x},
               {block_strips * tiles_x, filters}) {}

  // Enough to reuse the weights, yet few enough for the second-level cache.
  [[nodiscard]] int64_t BlockTiles() const {
    constexpr int64_t kBlockFloats = 40000;
    const int64_t weights = kPoints * channels * filters;
    return std::max<int64_t>(kBlockFloats / (kPoints * (channels + filters)),
                             weights > 8 * kBlockFloats ? 48 : 24);
  }

  // The floats of one point's matrix of weights, (depth, columns).
  static int64_t WeightFloats(int64_t depth, int64_t columns) {
    return Skewed(depth * RoundUp(columns, kLanes));
  }

  // Packs each point's matrix as (channels, filters) or, if `transposed`, as
  // (filters, channels).
  void TransformWeights(ThreadPool& pool, const float* weights, bool transposed,
                        float* packed) const {
    constexpr int kArea = kKernel * kKernel;
    const int64_t depth = transposed ? filters : channels;
    const int64_t columns = transposed ? channels : filters;
    const int64_t depth_stride = transposed ? channels * kArea : kArea;
    const int64_t column_stride = transposed ? kArea : channels * kArea;
    const int64_t point_stride = WeightFloats(depth, columns);
    ForEachPiece(
        pool, Pieces::OfFloats(depth, kPoints * columns, kTaskFloats / 2),
        [&](Range range, int) {
          std::array<float, kArea*(kPanelColumns + kLanes)> buffer{};
          ForEachPanel(depth, columns,
                       [&](int64_t column, int64_t width, int64_t panel) {
                         const int64_t real = std::min(width, columns - column);
                         if (real < width) buffer.fill(0);
                         for (int64_t k = range.begin; k < range.end; ++k) {
                           TransposeBlock({weights + k * depth_stride +
                                               column * column_stride,
                                           column_stride},
                                          real, kArea, {buffer.data(), width});
                           for (int64_t j = 0; j < width; j += kLanes) {
                             ExpandKernel({buffer.data() + j, width},
                                          {packed + panel + k * width + j,
                                           point_stride});
                           }
                         }
                       });
        });
  }

  static HWY_INLINE void ExpandKernel(ConstRows taps, Rows points) {
    std::array<float, kSide * kKernel * kLanes> half;
    for (int x = 0; x < kKernel; ++x) {
      StoreEvery<kSide>(KernelTransform::Expand(
                            LoadEvery<kKernel>(taps[x], kKernel * taps.stride)),
                        &half[x * kLanes], kKernel * kLanes);
    }
    for (int i = 0; i < kSide; ++i) {
      StoreEvery<kSide>(KernelTransform::Expand(LoadEvery<kKernel>(
                            &half[i * kKernel * kLanes], kLanes)),
                        points[i * kSide], points.stride);
    }
  }

  // The adjoint of ExpandKernel.
  static HWY_INLINE void CollapseKernel(ConstRows points, Rows taps) {
    std::array<float, kSide * kKernel * kLanes> half;
    for (int i = 0; i < kSide; ++i) {
      StoreEvery<kKernel>(KernelTransform::Collapse(LoadEvery<kSide>(
                              points[i * kSide], points.stride)),
                          &half[i * kKernel * kLanes], kLanes);
    }
    for (int x = 0; x < kKernel; ++x) {
      StoreEvery<kKernel>(KernelTransform::Collapse(LoadEvery<kSide>(
                              &half[x * kLanes], kKernel * kLanes)),
                          taps[x], kKernel * taps.stride);
    }
  }

  // Fetches the part of `images` under `range` of the batch's strips, in a step
  // per point. The transforms would otherwise wait for memory that lies idle
  // during the products.
  static Prefetcher Fetch(Prefetcher::Use use, const auto& strips,
                          const float* images, Range range) {
    if (images == nullptr) return {};
    return {use,
            {images + strips.Start(range.begin),
             strips.Start(range.end) - strips.Start(range.begin)},
            kPoints};
  }

  // The block after `strips`, which the same thread is likely to take next.
  [[nodiscard]] Range After(Range strips) const {
    return {strips.end, std::min(strips.end + strips.size(), all_strips)};
  }

  // Transforms `range` of the batch's strips into a block.
  void Expand(const auto& strips, const float* images, Range range, float* rows,
              float* block) const {
    for (int64_t strip = range.begin; strip < range.end;
         ++strip, block += tiles_x * strips.block().tile_stride) {
      strips.Expand(images + strip / tiles_y * strips.image_floats(),
                    strip % tiles_y, rows, block);
    }
  }

  void Collapse(const auto& strips, const float* block, Range range,
                float* rows, const Output& images) const {
    for (int64_t strip = range.begin; strip < range.end;
         ++strip, block += tiles_x * strips.block().tile_stride) {
      const int64_t image = strip / tiles_y * strips.image_floats();
      const Range done =
          strips.Collapse(block, strip % tiles_y, rows, images.data() + image);
      images.Finish(image + done.begin, done.size());
    }
  }

  int64_t channels;
  int64_t filters;
  int64_t tiles_y;
  int64_t tiles_x;
  int64_t all_strips;
  int64_t block_strips;
  Strips<InputMatrix<kTile, kKernel>, kTile> input;
  Strips<OutputMatrix<kTile, kKernel>, kTile> output;
};

// One seat's memory for a block.
struct BlockRegions {
  template <typename Tiles>
  BlockRegions(const Tiles& tiling, int64_t tasks, Scratch& scratch)
      : input(scratch.PerSeat(
            Tiles::kPoints * tiling.input.block().point_stride, tasks)),
        output(scratch.PerSeat(
            Tiles::kPoints * tiling.output.block().point_stride, tasks)),
        input_rows(scratch.PerSeat(tiling.input.rows_floats(), tasks)),
        output_rows(scratch.PerSeat(tiling.output.rows_floats(), tasks)) {}

  Region<> input;
  Region<> output;
  Region<> input_rows;
  Region<> output_rows;
};

template <int kTile, int kKernel>
class WinogradForward {
  using Tiles = Tiling<kTile, kKernel>;

 public:
  WinogradForward(const Convolution& op, ThreadPool& pool)
      : op_(op),
        pool_(pool),
        tiling_(op.windows, op.filters),
        blocks_{tiling_.all_strips, tiling_.block_strips},
        scratch_(pool),
        weights_(
            scratch_.Shared(Tiles::kPoints *
                            Tiles::WeightFloats(tiling_.channels, op.filters))),
        bias_(scratch_.Shared(op.filters)),
        regions_(tiling_, blocks_.size(), scratch_) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    tiling_.TransformWeights(pool_, frame.Get(op_.weights), false,
                             weights_.At(frame));
    const ConstRows weights{weights_.At(frame),
                            Tiles::WeightFloats(tiling_.channels, op_.filters)};
    const float* bias = PadBias(op_, frame, bias_.At(frame));
    const Output images(op_.out, op_.epilogue, frame);
    const PointBlock in = tiling_.input.block();
    const PointBlock out = tiling_.output.block();
    ForEachPiece(pool_, blocks_, [&](Range strips, int seat) {
      const Rows x{regions_.input.At(frame, seat), in.point_stride};
      const Rows y{regions_.output.At(frame, seat), out.point_stride};
      tiling_.Expand(tiling_.input, frame.Get(op_.x), strips,
                     regions_.input_rows.At(frame, seat), x.data);
      Product product{.rows = strips.size() * tiling_.tiles_x,
                      .depth = tiling_.channels,
                      .columns = op_.filters,
                      .a_rows = {in.tile_stride},
                      .a_depth = {1}};
      std::array ahead{
          Tiles::Fetch(kRead, tiling_.input, frame.Get(op_.x),
                       tiling_.After(strips)),
          Tiles::Fetch(kWrite, tiling_.output, images.data(), strips)};
      for (int point = 0; point < Tiles::kPoints; ++point) {
        for (Prefetcher& prefetcher : ahead) prefetcher.Step();
        product.a = x[point];
        product.b = {weights[point]};
        product.start = {point == Tiles::kSumPoint ? bias : nullptr};
        product.c = {y[point], out.tile_stride};
        Multiply(product);
      }
      tiling_.Collapse(tiling_.output, y.data, strips,
                       regions_.output_rows.At(frame, seat), images);
    });
  }

 private:
  Convolution op_;
  ThreadPool& pool_;
  Tiles tiling_;
  Pieces blocks_;
  Scratch scratch_;
  Region<> weights_;
  Region<> bias_;
  BlockRegions regions_;
};

template <int kTile, int kKernel>
class WinogradBackward {
  using Tiles = Tiling<kTile, kKernel>;

 public:
  WinogradBackward(const ConvolutionGradient& op, ThreadPool& pool)
      : op_(op),
        pool_(pool),
        tiling_(op.windows, op.filters),
        scratch_(pool),
        sums_(op, WantedChunks(), scratch_),
        weights_(scratch_.Shared(
            op.out ? Tiles::kPoints *
                         Tiles::WeightFloats(op.filters, tiling_.channels)
                   : 0)),
        gradients_(scratch_.PerSeat(
            Tiles::kPoints * Tiles::WeightFloats(tiling_.channels, op.filters),
            sums_.chunks())),
        regions_(tiling_, sums_.chunks(), scratch_) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    if (op_.out)
      tiling_.TransformWeights(pool_, frame.Get(op_.weights), true,
                               weights_.At(frame));
    pool_.Run(sums_.chunks(), [&](int64_t chunk, int seat) {
      std::fill_n(sums_.Bias(frame, chunk), op_.filters, 0.0F);
      const Range images = Share(op_.windows.batch, sums_.chunks(), chunk);
      const int64_t first = images.begin * tiling_.tiles_y;
      const Pieces blocks =
          Pieces::Even(images.size() * tiling_.tiles_y, tiling_.block_strips);
      for (int64_t block = 0; block < blocks.size(); ++block) {
        AddBlock(frame, chunk, seat,
                 {first + blocks[block].begin, first + blocks[block].end},
                 block == 0);
      }
      const Rows gradients = Gradients(frame, seat);
      const Rows sums = sums_.Weights(frame, chunk);
      const int64_t floats = tiling_.channels * sums.stride;
      for (int64_t i = 0; i < floats; i += kLanes) {
        Tiles::CollapseKernel({gradients.data + i, gradients.stride},
                              {sums.data + i, floats});
      }
    });
    sums_.Reduce(frame, pool_);
  }

 private:
  // Each chunk ends by transforming its sums back, which this many tiles repay.
  static constexpr int64_t kChunkTiles = 64;

  [[nodiscard]] int64_t WantedChunks() const {
    const int64_t batch = op_.windows.batch;
    return std::min(
        batch, std::max<int64_t>(
                   batch * tiling_.tiles_y * tiling_.tiles_x / kChunkTiles, 2));
  }

  // By point, the gradient of its weights (channels, filters).
  [[nodiscard]] Rows Gradients(const Frame& frame, int seat) const {
    return {gradients_.At(frame, seat),
            Tiles::WeightFloats(tiling_.channels, op_.filters)};
  }

  void AddBlock(const Frame& frame, int64_t chunk, int seat, Range strips,
                bool first) const {
    const PointBlock in = tiling_.input.block();
    const PointBlock out = tiling_.output.block();
    const Rows x{regions_.input.At(frame, seat), in.point_stride};
    const Rows dy{regions_.output.At(frame, seat), out.point_stride};
    float* input_rows = regions_.input_rows.At(frame, seat);
    tiling_.Expand(tiling_.input, frame.Get(op_.x), strips, input_rows, x.data);
    tiling_.Expand(tiling_.output, frame.Get(op_.dy), strips,
                   regions_.output_rows.At(frame, seat), dy.data);
    const int64_t tiles = strips.size() * tiling_.tiles_x;
    if (op_.bias_gradient)
      AddRows({dy[Tiles::kSumPoint], out.tile_stride}, tiles, op_.filters,
              sums_.Bias(frame, chunk));

    const Rows gradients = Gradients(frame, seat);
    const ConstRows weights{weights_.At(frame),
                            Tiles::WeightFloats(op_.filters, tiling_.channels)};
    Product of_weights{.rows = tiling_.channels,
                       .depth = tiles,
                       .columns = op_.filters,
                       .a_rows = {1},
                       .a_depth = {in.tile_stride}};
    Product of_input{.rows = tiles,
                     .depth = op_.filters,
                     .columns = tiling_.channels,
                     .a_rows = {out.tile_stride},
                     .a_depth = {1}};
    std::array for_next{Tiles::Fetch(kRead, tiling_.input, frame.Get(op_.x),
                                     tiling_.After(strips)),
                        Tiles::Fetch(kRead, tiling_.output, frame.Get(op_.dy),
                                     tiling_.After(strips))};
    std::array for_result{
        Tiles::Fetch(kWrite, tiling_.input, frame.Get(op_.out), strips),
        Tiles::Fetch(kRead, tiling_.input, frame.Get(op_.epilogue.addend),
                     strips)};
    for (int point = 0; point < Tiles::kPoints; ++point) {
      for (Prefetcher& prefetcher : for_next) prefetcher.Step();
      of_weights.a = x[point];
      of_weights.b = {dy[point], out.tile_stride};
      of_weights.c = {gradients[point], RoundUp(op_.filters, kLanes)};
      of_weights.start = {first ? nullptr : of_weights.c.data,
                          of_weights.c.stride};
      Multiply(of_weights);
      if (!op_.out) continue;
      for (Prefetcher& prefetcher : for_result) prefetcher.Step();
      of_input.a = dy[point];
      of_input.b = {weights[point]};
      of_input.c = {x[point], in.tile_stride};  // x is no longer needed.
      Multiply(of_input);
    }
    if (op_.out)
      tiling_.Collapse(tiling_.input, x.data, strips, input_rows,
                       Output(op_.out, op_.epilogue, frame));
  }

  ConvolutionGradient op_;
  ThreadPool& pool_;
  Tiles tiling_;
  Scratch scratch_;
  FilterSums sums_;
  Region<> weights_;
  Region<> gradients_;
  BlockRegions regions_;
};

template <template <int, int> typename Pass>
Kernel PreparePass(const auto& op, int tile, ThreadPool& pool) {
  if (op.windows.y.kernel == 5) return KernelOf(Pass<4, 5>(op, pool));
  return tile == 4 ? KernelOf(Pass<4, 3>(op, pool))
                   : KernelOf(Pass<2, 3>(op, pool));
}

}  // namespace

Kernel PrepareWinograd(const Convolution& op, int tile, ThreadPool& pool) {
  return PreparePass<WinogradForward>(op, tile, pool);
}

Kernel PrepareWinograd(const ConvolutionGradient& op, int tile,
                       ThreadPool& pool) {
  return PreparePass<WinogradBackward>(op, tile, pool);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
