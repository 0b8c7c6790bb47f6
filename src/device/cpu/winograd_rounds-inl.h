// Winograd's algorithm for weights that are too large, or images too few, for
// each thread to have a block of its own. The threads take a round of images
// together: they transform it, then multiply at the points, then transform it
// back. So a point's weights move once a round, and a single image gives every
// thread work. The bits are those of the kernels that go block by block.

#if defined(SINGA_DEVICE_CPU_WINOGRAD_ROUNDS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_WINOGRAD_ROUNDS_INL_H_
#undef SINGA_DEVICE_CPU_WINOGRAD_ROUNDS_INL_H_
#else
#define SINGA_DEVICE_CPU_WINOGRAD_ROUNDS_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <optional>

#include "device/cpu/winograd_matmuls-inl.h"
#include "device/cpu/winograd_tiling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// A round has whole images, or some strips of images that are too large.
template <int kTile, int kKernel>
class Rounds {
  using Tiles = Tiling<kTile, kKernel>;

 public:
  Rounds(const Windows& w, int64_t filters, CorePool& pool, Scratch& scratch)
      : tiling(w, filters, RoundStrips(w, filters, pool) + 1),
        strips{tiling.all_strips, RoundStrips(w, filters, pool)},
        pool_(pool),
        x_(scratch.Shared(Tiles::kPoints * tiling.input.block().point_stride)),
        y_(scratch.Shared(Tiles::kPoints * tiling.output.block().point_stride)),
        rows_(scratch.PerThread(std::max(tiling.input.rows_floats(),
                                         tiling.output.rows_floats()))) {}

  [[nodiscard]] Points X(const Frame& frame) const {
    return {x_.At(frame), tiling.input.block()};
  }
  [[nodiscard]] Points Y(const Frame& frame) const {
    return {y_.At(frame), tiling.output.block()};
  }

  // Fills X and Y from those images that are not null.
  void Expand(const Frame& frame, Range round, const float* x,
              const float* y) const {
    const int64_t parts = round.size() * (x != nullptr && y != nullptr ? 2 : 1);
    const int64_t of_x = x == nullptr ? 0 : CountSlices(tiling.channels, parts);
    const int64_t of_y = y == nullptr ? 0 : CountSlices(tiling.filters, parts);
    pool_.Run(round.size() * (of_x + of_y),
              [&](int64_t task, int thread_index) {
                const int64_t i = task / (of_x + of_y);
                const auto expand = [&](const auto& side, const float* images,
                                        const Points& points, int64_t slice,
                                        int64_t slices) {
                  const int64_t channels = side.channels() / slices;
                  tiling.Expand(side.Slice(channels), images + slice * channels,
                                {round.begin + i, round.begin + i + 1},
                                rows_.At(frame, thread_index),
                                Strip(points, i) + slice * channels);
                };
                const int64_t slice = task % (of_x + of_y);
                if (slice < of_x) {
                  expand(tiling.input, x, X(frame), slice, of_x);
                } else {
                  expand(tiling.output, y, Y(frame), slice - of_x, of_y);
                }
              });
  }

  // A task that starts within an image takes the overlap from the strip before,
  // which costs more than a cut between channels.
  void Collapse(const Frame& frame, const auto& side, const Points& points,
                Range round, const Output& images) const {
    const int64_t slices =
        CountSlices(side.channels(), round.size() / tiling.tiles_y);
    const auto slice = side.Slice(side.channels() / slices);
    const Ranges parts{round.size(),
                       std::min(CeilDiv(round.size() * slices, pool_.threads()),
                                tiling.tiles_y)};
    pool_.Run(parts.size() * slices, [&](int64_t task, int thread_index) {
      const Range range = parts[task / slices];
      const int64_t channel = task % slices * slice.channels();
      float* rows = rows_.At(frame, thread_index);
      if ((round.begin + range.begin) % tiling.tiles_y != 0) {
        const int64_t before = range.begin > 0 ? range.begin - 1 : strips.step;
        slice.Carry(Strip(points, before) + channel, rows);
      }
      tiling.Collapse(slice, Strip(points, range.begin) + channel,
                      {round.begin + range.begin, round.begin + range.end},
                      rows, images, channel);
    });
  }

  // Keeps X's last strip, if the next round goes on in the same image.
  void KeepOverlap(const Frame& frame, Range round) const {
    if (round.end % tiling.tiles_y == 0) return;
    const Points x = X(frame);
    pool_.Run(Tiles::kPoints, [&](int64_t point, int) {
      std::copy_n(x.At(point)[(round.size() - 1) * tiling.tiles_x],
                  tiling.tiles_x * x.block.tile_stride,
                  x.At(point)[strips.step * tiling.tiles_x]);
    });
  }

  Tiles tiling;   // Its block has a strip more than a round, for KeepOverlap.
  Ranges strips;  // By round.

 private:
  static int64_t RoundStrips(const Windows& w, int64_t filters,
                             const CorePool& pool) {
    constexpr int64_t kFewestTiles = 256;
    constexpr int64_t kMostFloats = 16 << 20;
    const int64_t tiles_y = CeilDiv(w.y.out(), kTile);
    const int64_t tiles_x = CeilDiv(w.x.out(), kTile);
    // For each thread, enough tiles to multiply and strips to transform.
    const int64_t tiles = std::max(
        kFewestTiles,
        std::min(std::max<int64_t>(64, 2 * tiles_x) * pool.threads(),
                 kMostFloats / (Tiles::kPoints * (w.channels + filters))));
    const int64_t count = CeilDiv(tiles, tiles_x);
    return Ranges::Even(w.batch * tiles_y, count,
                        tiles_y <= 2 * count ? tiles_y : 1)
        .step;
  }

  // Into how many equal slices to cut the channels of `parts` parts, so that
  // every thread has one.
  [[nodiscard]] int64_t CountSlices(int64_t channels, int64_t parts) const {
    constexpr int64_t kUnit = 4 * kLineFloats;
    int64_t slices = 1;
    while (slices * parts < pool_.threads() &&
           channels % (2 * slices * kUnit) == 0)
      slices *= 2;
    return slices;
  }

  [[nodiscard]] float* Strip(const Points& points, int64_t strip) const {
    return points.At(0)[strip * tiling.tiles_x];
  }

  CorePool& pool_;
  Region<> x_;
  Region<> y_;
  Region<> rows_;
};

template <int kTile, int kKernel>
class ForwardRounds {
 public:
  ForwardRounds(const Convolution& op, CorePool& pool, bool streams)
      : op_(op),
        scratch_(pool),
        rounds_(op.windows, op.filters, pool, scratch_),
        matmul_({op.windows.channels, op.filters, false}, streams, pool,
                scratch_),
        bias_(scratch_.Shared(op.filters)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    const float* bias =
        PadToVectors(frame.Get(op_.bias), op_.filters, bias_.At(frame));
    matmul_.Begin(frame, frame.Get(op_.weights));
    for (int64_t i = 0; i < rounds_.strips.size(); ++i) {
      const Range round = rounds_.strips[i];
      rounds_.Expand(frame, round, frame.Get(op_.x), nullptr);
      matmul_.Run(frame, frame.Get(op_.weights),
                  round.size() * rounds_.tiling.tiles_x, rounds_.X(frame),
                  rounds_.Y(frame), bias, Tiling<kTile, kKernel>::kSumPoint);
      rounds_.Collapse(frame, rounds_.tiling.output, rounds_.Y(frame), round,
                       Output::Watched(op_, frame));
    }
  }

 private:
  Convolution op_;
  Scratch scratch_;
  Rounds<kTile, kKernel> rounds_;
  PointMatmul<kTile, kKernel> matmul_;
  Region<> bias_;
};

template <int kTile, int kKernel>
class BackwardRounds {
 public:
  BackwardRounds(const ConvolutionGradient& op, CorePool& pool, bool streams,
                 int64_t chunks)
      : op_(op),
        pool_(pool),
        chunks_(chunks),
        scratch_(pool),
        rounds_(op.windows, op.filters, pool, scratch_),
        round_chunks_(scratch_.Shared<ChunkTiles>(chunks)),
        biases_(scratch_.Shared(chunks * op.filters)) {
    const int64_t channels = op.windows.channels;
    if (op.weights_gradient)
      sums_.emplace(channels, op.filters, chunks, streams, pool, scratch_);
    if (op.out) {
      matmul_.emplace(PointWeights<kTile, kKernel>(channels, op.filters, true),
                      streams, pool, scratch_);
    }
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    const float* weights = frame.Get(op_.weights);
    float* gradient = frame.Get(op_.weights_gradient);
    const Points x = rounds_.X(frame);
    const Points dy = rounds_.Y(frame);
    if (matmul_) matmul_->Begin(frame, weights);
    for (int64_t i = 0; i < rounds_.strips.size(); ++i) {
      const Range round = rounds_.strips[i];
      const std::span<const ChunkTiles> chunks = ListChunks(frame, round);
      rounds_.Expand(frame, round, sums_ ? frame.Get(op_.x) : nullptr,
                     frame.Get(op_.dy));
      if (sums_) sums_->Add(frame, chunks, x, dy, gradient);
      if (op_.bias_gradient) AddToBiases(frame, chunks, dy);
      if (!matmul_) continue;
      // The gradient of x takes its place.
      matmul_->Run(frame, weights, chunks.back().tiles.end, dy, x);
      rounds_.Collapse(frame, rounds_.tiling.input, x, round,
                       Output::Watched(op_, frame));
      rounds_.KeepOverlap(frame, round);
    }
    if (sums_) sums_->End(frame, gradient);
    if (!op_.bias_gradient) return;
    const Rows biases{biases_.At(frame), op_.filters};
    std::copy_n(biases[0], op_.filters, frame.Get(op_.bias_gradient));
    for (int64_t chunk = 1; chunk < chunks_; ++chunk)
      AddRows({biases[chunk]}, 1, op_.filters, frame.Get(op_.bias_gradient));
  }

 private:
  [[nodiscard]] std::span<const ChunkTiles> ListChunks(const Frame& frame,
                                                       Range round) const {
    const auto& tiling = rounds_.tiling;
    const auto tile_of = [&](int64_t image) {
      return (std::clamp(image * tiling.tiles_y, round.begin, round.end) -
              round.begin) *
             tiling.tiles_x;
    };
    ChunkTiles* end = round_chunks_.At(frame);
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      const Range images = PartOf(op_.windows.batch, chunks_, chunk);
      const Range tiles{tile_of(images.begin), tile_of(images.end)};
      if (tiles.size() > 0)
        *end++ = {chunk, tiles, images.begin * tiling.tiles_y >= round.begin};
    }
    return {round_chunks_.At(frame), end};
  }

  void AddToBiases(const Frame& frame, std::span<const ChunkTiles> chunks,
                   const Points& dy) const {
    const Rows terms = dy.At(Tiling<kTile, kKernel>::kSumPoint);
    pool_.Run(std::ssize(chunks), [&](int64_t i, int) {
      const ChunkTiles& own = chunks[i];
      float* sums = biases_.At(frame) + own.chunk * op_.filters;
      if (own.are_first) std::fill_n(sums, op_.filters, 0.0F);
      rounds_.tiling.AddStrips({terms[own.tiles.begin], terms.stride},
                               own.tiles.size(), sums);
    });
  }

  ConvolutionGradient op_;
  CorePool& pool_;
  int64_t chunks_;
  Scratch scratch_;
  Rounds<kTile, kKernel> rounds_;
  Region<ChunkTiles> round_chunks_;
  Region<> biases_;  // By chunk.
  std::optional<PointSums<kTile, kKernel>> sums_;
  std::optional<PointMatmul<kTile, kKernel>> matmul_;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_WINOGRAD_ROUNDS_INL_H_
