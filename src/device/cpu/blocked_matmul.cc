#include <algorithm>
#include <array>

#include "device/cpu/caches.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/blocked_matmul.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/blocked_matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Blocks start at a panel of the weights, and hold whole panels of the tile.
constexpr int64_t kColumnUnit = std::max(kPanelColumns, kPanelRows);
constexpr int64_t kMostBlockDepth = 768;
// Of a packed block, before its columns are rounded up. It shares the
// second-level cache with the next one, its sums and the rows that pass it.
constexpr int64_t kMostBlockFloats = 1 << 16;
constexpr int64_t kMostBlockColumns = 512;
// The tiles of a task that keeps their sums from block to block, and of one
// that does not.
constexpr int64_t kMostTiles = 176;
constexpr int64_t kFewestTiles = 16;

// Packs (depth, columns) from load(k, j), the vector at row k and column j. It
// goes `steps` rows at a time.
HWY_INLINE void PackVectors(int64_t depth, int64_t columns, int64_t steps,
                            float* packed, const auto& load) {
  for (int64_t first = 0; first < depth; first += steps) {
    const int64_t last = std::min(depth, first + steps);
    ForEachPanel(
        depth, columns,
        [=](int64_t column, int64_t width, int64_t panel) SINGA_INLINE_LAMBDA {
          for (int64_t j = 0; j < width; j += kLanes) {
            for (int64_t k = first; k < last; ++k)
              StoreVec(load(k, column + j), packed + panel + k * width + j);
          }
        });
  }
}

template <typename T>
void PackFromPanels(const SecondFactor& b, Range depth, Range columns,
                    float* packed) {
  const T* values = static_cast<const T*>(b.values);
  const WeightMatrix matrix{WeightFormat::kPanels, 0, b.matrix.columns};
  if (b.transposed) {
    return PackVectors(
        depth.size(), columns.size(), 64, packed, [=](int64_t k, int64_t j) {
          return LoadWeights(values + matrix.Place(columns.begin + j, 0) +
                             (depth.begin + k) * kPanelRows);
        });
  }
  for (int64_t k = 0; k < depth.size(); k += kPanelRows) {
    ForEachPanel(
        depth.size(), columns.size(),
        [=](int64_t column, int64_t width, int64_t panel) {
          const T* from =
              values + matrix.Place(depth.begin + k, columns.begin + column);
          const int64_t count =
              std::min(width, columns.size() - column) * kPanelRows;
          std::array<float, (kPanelColumns + kLanes) * kPanelRows> plain;
          for (int64_t i = 0; i < width * kPanelRows; i += kLanes)
            StoreVec(i < count ? LoadWeights(from + i) : Zeros(), &plain[i]);
          TransposeBlock({plain.data(), kPanelRows}, width,
                         std::min(kPanelRows, depth.size() - k),
                         {packed + panel + k * width, width});
        });
  }
}

void PackBlock(const SecondFactor& b, Range depth, Range columns,
               float* packed) {
  if (b.matrix.format == WeightFormat::kPanels)
    return PackFromPanels<float>(b, depth, columns, packed);
  if (b.matrix.format == WeightFormat::kBFloat16Panels)
    return PackFromPanels<uint16_t>(b, depth, columns, packed);
  const ConstRows rows{static_cast<const float*>(b.values), b.matrix.columns};
  if (b.transposed) {
    return PackTransposed({rows[columns.begin] + depth.begin, rows.stride},
                          depth.size(), columns.size(), packed);
  }
  // The lanes past the last column hold anything, and so will their sums.
  PackVectors(depth.size(), columns.size(), 8, packed,
              [=, picked = b.picked](int64_t k, int64_t j) {
                k += depth.begin;
                return LoadVec(rows[picked != nullptr ? picked[k] : k] +
                               columns.begin + j);
              });
}

// The memory of a block, or of its first rows if others lie between them.
Prefetcher::Block MemoryOf(const SecondFactor& b, Range depth, Range columns) {
  const Range down = b.transposed ? columns : depth;
  const Range across = b.transposed ? depth : columns;
  const int64_t first = b.picked != nullptr ? b.picked[down.begin] : down.begin;
  const int64_t height =
      b.matrix.format == WeightFormat::kPlain ? 1 : kPanelRows;
  const auto floats = [&](int64_t values) {
    return values * b.matrix.value_bytes() / 4;
  };
  return {static_cast<const float*>(b.values) +
              floats(b.matrix.Place(first, across.begin)),
          floats(across.size() * height), CeilDiv(down.size(), height),
          floats(b.matrix.columns * height)};
}

// Cuts `rows` values of a's `samples` into slivers. Each store runs over into
// the place of the next.
void PackSamples(ConstRows a, std::span<const int32_t> samples, int64_t rows,
                 Rows slivers) {
  const hn::CappedTag<float, kSliverWidth> part;
  constexpr int64_t kStepsAtOnce = 8;
  const int64_t depth = std::ssize(samples);
  for (int64_t first = 0; first < depth; first += kStepsAtOnce) {
    std::array<const float*, kStepsAtOnce> from;
    for (int64_t k = 0; k < kStepsAtOnce; ++k)
      from[k] = a[samples[std::min(first + k, depth - 1)]];
    float* to = slivers.data + first * kTileRows;
    for (int64_t row = 0; row < rows; row += kTileRows, to += slivers.stride) {
      SINGA_UNROLL
      for (int64_t k = 0; k < kStepsAtOnce; ++k) {
        for (size_t j = 0; j < kTileRows; j += hn::Lanes(part))
          hn::StoreU(hn::LoadU(part, from[k] + row + j), part,
                     to + k * kTileRows + j);
      }
    }
  }
}

int64_t SliverStride(int64_t samples) {
  return Skewed((samples + kLineFloats) * kTileRows);
}

// Few enough rows that their slivers stay in the last cache, but enough to pay
// for packing the other factor again.
Ranges RoundsOf(int64_t samples, int64_t rows) {
  constexpr int64_t kSliverFloats = 1 << 21;
  return Ranges::Even(rows,
                      std::max(kSliverFloats / samples, kMostTiles * kTileRows),
                      kTileRows);
}

Bfloat16Matmul::Finish FinishOf(const Destination& destination) {
  return [&destination](Range rows, Range columns, Rows sums) {
    if (destination.place.data != nullptr) {
      const Rows place{destination.place[rows.begin] + columns.begin,
                       destination.place.stride};
      for (int64_t i = 0; i < rows.size(); ++i)
        CopyFloats(sums[i], columns.size(), place[i]);
      sums = place;
    }
    if (destination.finish) destination.finish(rows, columns, sums);
  };
}

}  // namespace

Range* CutIntoTiles(Range rows, Range* tiles) {
  const int64_t count = CeilDiv(rows.size(), kTileRows);
  for (int64_t i = 0; i < count; ++i) {
    const Range tile = PartOf(rows.size(), count, i);
    *tiles++ = {rows.begin + tile.begin, rows.begin + tile.end};
  }
  return tiles;
}

// The tasks of one run: for each range of the columns, parts of the tiles.
class BlockedMatmul::Tasks {
 public:
  Tasks(const BlockedMatmul& matmul, const Frame& frame,
        const Operands& operands, const Destination& destination)
      : matmul_(matmul),
        frame_(frame),
        in_(operands),
        destination_(destination),
        depth_(Ranges::Even(in_.depth, matmul.most_depth_, kPanelRows)),
        units_(CeilDiv(matmul.columns_, kColumnUnit)) {
    const int64_t rows = std::ssize(in_.tiles) * kTileRows;
    const Grid grid = Grid::Best(
        {{std::max(rows, kTileRows), kTileRows},
         {matmul.columns_, kColumnUnit}},
        kMostTiles * kTileRows, matmul.most_columns_, matmul.chunks_,
        matmul.pool_.SharesOf(MatmulFlops(rows * matmul.columns_, in_.depth)));
    across_ = grid.columns.size();
    down_ = rows == 0 ? 0 : grid.rows.size();
    // A block that is packed once serves short tasks, which others can take.
    if (depth_.size() == 1)
      down_ *= CeilDiv(grid.rows.step, kFewestTiles * kTileRows);
  }

  [[nodiscard]] int64_t size() const {
    return matmul_.chunks_ * across_ * down_;
  }

  void Run(int64_t task, int thread_index) const {
    const int64_t chunk = task / down_ / across_;
    const int64_t part = task / down_ % across_;
    const Range steps = PartOf(depth_.size(), matmul_.chunks_, chunk);
    const Destination of_chunk{
        {matmul_.chunk_sums_.At(frame_) + chunk * matmul_.chunk_floats_,
         Skewed(matmul_.columns_)}};
    int64_t& held = matmul_.packed_blocks_.At(frame_)[thread_index].index;
    for (int64_t k = steps.begin; k < steps.end; ++k) {
      const int64_t block = part * depth_.size() + k;
      if (std::exchange(held, block) != block)
        PackBlock(in_.b, depth_[k], Columns(part),
                  matmul_.packed_.At(frame_, thread_index));
      AddBlock(thread_index, PartOf(std::ssize(in_.tiles), down_, task % down_),
               k, steps, Columns(part), NextBlock(task, k),
               matmul_.chunks_ > 1 ? of_chunk : destination_);
    }
  }

 private:
  [[nodiscard]] Range Columns(int64_t part) const {
    const Range units = PartOf(units_, across_, part);
    return {units.begin * kColumnUnit,
            std::min(units.end * kColumnUnit, matmul_.columns_)};
  }

  // The same thread is likely to take the next task.
  [[nodiscard]] Prefetcher::Block NextBlock(int64_t task, int64_t k) const {
    if (k + 1 < depth_.size())
      return MemoryOf(in_.b, depth_[k + 1], Columns(task / down_ % across_));
    if (task + 1 == size() || (k == 0 && (task + 1) % down_ != 0)) return {};
    return MemoryOf(in_.b, depth_[0], Columns((task + 1) / down_ % across_));
  }

  void AddBlock(int thread_index, Range tiles, int64_t k, Range steps,
                Range columns, const Prefetcher::Block& next_block,
                const Destination& destination) const {
    const bool last = k + 1 == steps.end;
    const Range depth = depth_[k];
    const Rows place = destination.place;
    Prefetcher prefetcher;
    Product product{
        .depth = depth.size(),
        .columns = columns.size(),
        .a_rows = {matmul_.takes_slivers_ ? 1 : in_.a.stride},
        .a_depth = {matmul_.takes_slivers_ ? kTileRows : 1},
        .b = {matmul_.packed_.At(frame_, thread_index)},
        .start = {in_.bias != nullptr && k == 0 ? in_.bias + columns.begin
                                                : nullptr},
        .prefetcher = &prefetcher};
    Rows sums{matmul_.sums_.At(frame_, thread_index),
              RoundUp(columns.size(), kLanes)};
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Range rows = in_.tiles[tile];
      const int64_t first = rows.begin * place.stride + columns.begin;
      const bool stores = last && place.data != nullptr;
      const bool in_place = stores && columns.size() % kLanes == 0;
      product.rows = rows.size();
      product.a = in_.a[matmul_.takes_slivers_ ? tile : rows.begin] +
                  depth.begin * product.a_depth.stride;
      if (k > steps.begin) product.start = {sums.data, sums.stride};
      product.c = in_place ? Rows{place.data + first, place.stride} : sums;

      const auto read = [&](int i) -> Prefetcher::Block {
        if (!last || destination.read[i] == nullptr) return {};
        return {destination.read[i] + first, columns.size(), rows.size(),
                place.stride};
      };
      prefetcher.Start(PrefetchSteps(product), read(0), read(1), read(2),
                       ShareOf(next_block, tiles.size(), tile - tiles.begin));
      Multiply(product);

      for (int64_t i = 0; stores && !in_place && i < rows.size(); ++i)
        CopyFloats(sums[i], columns.size(), place[i] + first);
      if (last && destination.finish)
        destination.finish(rows, columns, product.c);
      if (depth_.size() > 1) sums.data += kTileRows * sums.stride;
    }
  }

  const BlockedMatmul& matmul_;
  const Frame& frame_;
  const Operands& in_;
  const Destination& destination_;
  Ranges depth_;
  int64_t units_;
  int64_t across_ = 0;
  int64_t down_ = 0;
};

BlockedMatmul::BlockedMatmul(int64_t rows, int64_t depth, int64_t columns,
                             CorePool& pool, Scratch& scratch,
                             bool takes_slivers)
    : columns_(columns),
      takes_slivers_(takes_slivers),
      pool_(pool),
      most_depth_(Ranges::Even(depth, kMostBlockDepth, kPanelRows).step),
      most_columns_(RoundUp(
          std::min({std::min(2 * BlockFloats(), kMostBlockFloats) / most_depth_,
                    kMostBlockColumns, columns}),
          kColumnUnit)) {
  if (!takes_slivers && Bfloat16Matmul::Pays(pool, rows, depth, columns)) {
    bfloat16_.emplace(rows, depth, columns, pool, scratch);
    return;
  }
  constexpr int64_t kMostChunks = 8;
  constexpr int64_t kFewestDepth = 4096;
  if (!takes_slivers && depth >= 2 * kFewestDepth &&
      depth >= kMostChunks * std::max(rows, columns)) {
    chunks_ = std::min(kMostChunks, depth / kFewestDepth);
    chunk_floats_ = rows * Skewed(columns);
    chunk_sums_ = scratch.Shared(chunks_ * chunk_floats_);
  }
  packed_ = scratch.PerThread(most_depth_ * most_columns_);
  packed_blocks_ = scratch.Shared<PackedBlock>(pool.threads());
  sums_ =
      scratch.PerThread((depth > most_depth_ ? std::min(rows, kMostTiles) : 1) *
                        kTileRows * most_columns_);
}

void BlockedMatmul::Run(const Frame& frame, const Operands& operands,
                        const Destination& destination) const {
  if (bfloat16_) {
    const SecondFactor& b = operands.b;
    return bfloat16_->Run(
        frame, operands.tiles.back().end, operands.depth,
        Factor::Of(operands.a, true),
        Factor::Of(b.matrix, static_cast<const float*>(b.values), b.transposed),
        operands.bias, FinishOf(destination));
  }
  std::fill_n(packed_blocks_.At(frame), pool_.threads(), PackedBlock());
  const Tasks tasks(*this, frame, operands, destination);
  pool_.Run(tasks.size(), [&](int64_t task, int thread_index) {
    tasks.Run(task, thread_index);
  });
  if (chunks_ == 1) return;
  const Bfloat16Matmul::Finish finish = FinishOf(destination);
  pool_.Run(std::ssize(operands.tiles), [&](int64_t tile, int) {
    const Range rows = operands.tiles[tile];
    const Rows sums{chunk_sums_.At(frame) + rows.begin * Skewed(columns_),
                    Skewed(columns_)};
    for (int64_t i = 0; i < rows.size(); ++i)
      AddRows({sums[i] + chunk_floats_, chunk_floats_}, chunks_ - 1, columns_,
              sums[i]);
    finish(rows, {0, columns_}, sums);
  });
}

BlockedOuterProducts::BlockedOuterProducts(int64_t most_samples, int64_t rows,
                                           int64_t columns, CorePool& pool,
                                           Scratch& scratch)
    : pool_(pool), rounds_(RoundsOf(most_samples, rows)) {
  if (Bfloat16Matmul::Pays(pool, rows, most_samples, columns)) {
    bfloat16_.emplace(rows, most_samples, columns, pool, scratch);
    return;
  }
  slivers_ =
      scratch.Shared(rounds_.step / kTileRows * SliverStride(most_samples));
  tiles_ = scratch.Shared<Range>(rounds_.step / kTileRows);
  matmul_.emplace(rounds_.step, most_samples, columns, pool, scratch, true);
}

void BlockedOuterProducts::Run(const Frame& frame,
                               std::span<const int32_t> samples, ConstRows a,
                               ConstRows b,
                               const Destination& destination) const {
  if (bfloat16_) {
    return bfloat16_->Run(frame, rounds_.count, std::ssize(samples),
                          Factor::Of(a, false), Factor::Of(b, false), nullptr,
                          FinishOf(destination));
  }
  const Rows slivers{slivers_.At(frame), SliverStride(std::ssize(samples))};
  for (int64_t round = 0; round < rounds_.size(); ++round) {
    const Range rows = rounds_[round];
    const Ranges cut{rows.size(), kTileRows};
    const std::span tiles(tiles_.At(frame), cut.size());
    for (int64_t i = 0; i < cut.size(); ++i)
      tiles[i] = {rows.begin + cut[i].begin, rows.begin + cut[i].end};
    ForEachRange(pool_,
                 TaskRanges(rows.size(), 2, 4 * kTileRows,
                            2 * kFewestTiles * kTileRows, pool_.threads()),
                 [&](Range part, int) {
                   PackSamples(
                       {a.data + rows.begin + part.begin, a.stride}, samples,
                       part.size(),
                       {slivers[part.begin / kTileRows], slivers.stride});
                 });
    matmul_.value().Run(
        frame,
        {tiles,
         std::ssize(samples),
         {slivers.data, slivers.stride},
         {{.columns = b.stride}, b.data, false, samples.data()}},
        destination);
  }
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
