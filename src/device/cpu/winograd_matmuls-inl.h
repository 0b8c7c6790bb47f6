// The matmuls at Winograd's points, shared among threads.
//
// With few tiles, transformed weights would be written to memory only to be
// read once. They are then streamed: transformed a part at a time, in cache.

#if defined(SINGA_DEVICE_CPU_WINOGRAD_MATMULS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_WINOGRAD_MATMULS_INL_H_
#undef SINGA_DEVICE_CPU_WINOGRAD_MATMULS_INL_H_
#else
#define SINGA_DEVICE_CPU_WINOGRAD_MATMULS_INL_H_
#endif

#include <cstdint>
#include <span>

#include "device/cpu/winograd_weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// Each point's matrix, with a row for each tile.
struct Points {
  [[nodiscard]] Rows At(int64_t point) const {
    return {data + point * block.point_stride, block.tile_stride};
  }

  float* data;
  PointBlock block;
};

// The columns of a part that is streamed.
inline constexpr int64_t kStreamedColumns = 64;

// c = a * the weights, at each point.
template <int kTile, int kKernel>
class PointMatmul {
  using Weights = PointWeights<kTile, kKernel>;
  static constexpr int kPoints = Weights::kPoints;

 public:
  PointMatmul(const Weights& weights, bool may_stream, CorePool& pool,
              Scratch& scratch)
      : weights_(weights),
        depth_(weights.whole().depth.size()),
        columns_(weights.whole().columns.size()),
        pool_(pool),
        streams_(may_stream && columns_ >= 2 * kLanes * pool.threads()),
        packed_(streams_ ? scratch.PerThread(Weights::FloatsOf(
                               {{0, kStreamedDepth}, {0, kStreamedColumns}}))
                         : scratch.Shared(weights.floats())) {}

  // Call this once, before all rounds.
  void Begin(const Frame& frame, const float* weights) const {
    if (!streams_) weights_.Expand(pool_, weights, packed_.At(frame));
  }

  // `bias`, if there is one, is added at `bias_point`.
  void Run(const Frame& frame, const float* weights, int64_t tiles,
           const Points& a, const Points& c, const float* bias = nullptr,
           int bias_point = 0) const {
    const auto product_at = [&](int64_t point, Range rows,
                                const PointPart& part) {
      const Rows sums{c.At(point)[rows.begin] + part.columns.begin,
                      c.block.tile_stride};
      ConstRows start{};
      if (bias != nullptr && point == bias_point)
        start.data = bias + part.columns.begin;
      if (part.depth.begin > 0) start = {sums.data, sums.stride};
      return Product{.rows = rows.size(),
                     .depth = part.depth.size(),
                     .columns = part.columns.size(),
                     .a = a.At(point)[rows.begin] + part.depth.begin,
                     .a_rows = {a.block.tile_stride},
                     .a_depth = {1},
                     .start = start,
                     .c = sums};
    };
    if (streams_) return Stream(frame, weights, tiles, product_at);
    const Grid grid = Grid::Best(
        {{tiles, kTileRows}, {columns_, kPanelColumns}}, PanelDepth(), columns_,
        kPoints,
        pool_.SharesOf(MatmulFlops(kPoints * tiles * columns_, depth_)));
    pool_.Run(kPoints * grid.size(), [&](int64_t task, int) {
      const int64_t point = task / grid.size();
      const Range rows = grid.rows[task % grid.rows.size()];
      ForEachPanelIn(
          weights_.whole(), grid.columns[task % grid.size() / grid.rows.size()],
          [&](Range columns, int64_t, int64_t panel) {
            Product product = product_at(point, rows, {{0, depth_}, columns});
            product.b = {packed_.At(frame) + point * weights_.point_stride() +
                         panel};
            Prefetcher prefetcher;
            prefetcher.Start(PrefetchSteps(product), PanelAhead(product));
            product.prefetcher = &prefetcher;
            Multiply(product);
          });
    });
  }

 private:
  static constexpr int64_t kStreamedDepth = 32;

  void Stream(const Frame& frame, const float* weights, int64_t tiles,
              const auto& product_at) const {
    const Ranges steps{depth_, kStreamedDepth};
    const Grid grid = Grid::Best({{depth_, depth_}, {columns_, 2 * kLanes}},
                                 depth_, kStreamedColumns, 1, pool_.threads());
    ForEachRange(pool_, grid.columns, [&](Range columns, int thread_index) {
      float* packed = packed_.At(frame, thread_index);
      for (int64_t k = 0; k < steps.size(); ++k) {
        const PointPart part{steps[k], columns};
        weights_.Expand(part, part, weights, packed);
        Prefetcher prefetcher;
        prefetcher.Start(
            kPoints * PrefetchSteps(product_at(0, {0, tiles}, part)),
            weights_.MemoryOf({steps[k + 1], columns}, weights));
        for (int point = 0; point < kPoints; ++point) {
          Product product = product_at(point, {0, tiles}, part);
          product.b = {packed + point * part.point_stride()};
          product.prefetcher = &prefetcher;
          Multiply(product);
        }
      }
    });
  }

  Weights weights_;
  int64_t depth_;
  int64_t columns_;
  CorePool& pool_;
  bool streams_;
  Region<> packed_;
};

// The tiles of a round that belong to one chunk of the batch.
struct ChunkTiles {
  int64_t chunk = 0;
  Range tiles;
  bool are_first = false;
};

// The weights' gradient: x transposed * dy at each point, summed by chunk.
template <int kTile, int kKernel>
class PointSums {
  using Weights = PointWeights<kTile, kKernel>;
  static constexpr int kPoints = Weights::kPoints;

 public:
  // Only one chunk, in one round, can be streamed.
  PointSums(int64_t channels, int64_t filters, int64_t chunks, bool streams,
            CorePool& pool, Scratch& scratch)
      : weights_(channels, filters, false),
        channels_(channels),
        filters_(filters),
        chunks_(chunks),
        pool_(pool),
        streams_(streams),
        sums_(streams ? scratch.PerThread(Weights::FloatsOf(
                            {{0, kStreamedChannels}, {0, kStreamedColumns}}))
                      : scratch.Shared(chunks * weights_.floats())) {}

  void Add(const Frame& frame, std::span<const ChunkTiles> round,
           const Points& x, const Points& dy, float* gradient) const {
    if (streams_) return Stream(frame, round[0], x, dy, gradient);
    const int64_t cuts = kPoints * std::ssize(round);
    const Grid grid =
        Grid::Best({{channels_, kTileRows}, {filters_, kPanelColumns}},
                   channels_, filters_, cuts,
                   pool_.SharesOf(MatmulFlops(kPoints * channels_ * filters_,
                                              round.back().tiles.end)));
    pool_.Run(cuts * grid.size(), [&](int64_t task, int) {
      const int64_t point = task / grid.size() % kPoints;
      const ChunkTiles& own = round[task / grid.size() / kPoints];
      AddPiece(own, x.At(point), dy.At(point), weights_.whole(),
               {grid.rows[task % grid.rows.size()],
                grid.columns[task % grid.size() / grid.rows.size()]},
               sums_.At(frame) + own.chunk * weights_.floats() +
                   point * weights_.point_stride());
    });
  }

  // Call this once, after all rounds.
  void End(const Frame& frame, float* gradient) const {
    if (!streams_) weights_.Collapse(pool_, sums_.At(frame), chunks_, gradient);
  }

 private:
  static constexpr int64_t kStreamedChannels = 4 * kTileRows;

  // Adds panel by panel, so that the sums are read and written in order.
  void AddPiece(const ChunkTiles& own, Rows x, Rows dy, const PointPart& part,
                const PointPart& piece, float* sums,
                Prefetcher* prefetcher = nullptr) const {
    const Ranges blocks = Ranges::Even(own.tiles.size(), panel_depth_);
    for (int64_t i = 0; i < blocks.size(); ++i) {
      const int64_t tile = own.tiles.begin + blocks[i].begin;
      ForEachPanelIn(
          part, piece.columns,
          [&](Range columns, int64_t width, int64_t panel) {
            float* c =
                sums + panel + (piece.depth.begin - part.depth.begin) * width;
            Multiply({.rows = piece.depth.size(),
                      .depth = blocks[i].size(),
                      .columns = width,
                      .a = x[tile] + piece.depth.begin,
                      .a_rows = {1},
                      .a_depth = {x.stride},
                      .b = {dy[tile] + columns.begin, dy.stride},
                      .start = {own.are_first && i == 0 ? nullptr : c, width},
                      .c = {c, width},
                      .prefetcher = prefetcher});
          });
    }
  }

  void Stream(const Frame& frame, const ChunkTiles& all, const Points& x,
              const Points& dy, float* gradient) const {
    const Grid grid{{channels_, kStreamedChannels},
                    {filters_, kStreamedColumns}};
    pool_.Run(grid.size(), [&](int64_t task, int thread_index) {
      const PointPart part{grid.rows[task % grid.rows.size()],
                           grid.columns[task / grid.rows.size()]};
      float* sums = sums_.At(frame, thread_index);
      Prefetcher::Block result = weights_.MemoryOf(part, gradient);
      result.use = Prefetcher::Use::kWrite;
      Prefetcher prefetcher;
      prefetcher.Start(
          kPoints * PrefetchSteps({part.depth.size(), all.tiles.size(),
                                   part.columns.size()}),
          result);
      for (int point = 0; point < kPoints; ++point) {
        AddPiece(all, x.At(point), dy.At(point), part, part,
                 sums + point * part.point_stride(), &prefetcher);
      }
      weights_.Collapse(part, part, sums, 1, gradient);
    });
  }

  Weights weights_;
  int64_t channels_;
  int64_t filters_;
  int64_t chunks_;
  int64_t panel_depth_ = PanelDepth();
  CorePool& pool_;
  bool streams_;
  Region<> sums_;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_WINOGRAD_MATMULS_INL_H_
