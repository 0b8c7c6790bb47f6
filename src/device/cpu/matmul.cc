#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/matmul.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// How the entries of `a` follow each other in memory.
enum class Walk { kAlongDepth, kAlongRows, kTable };

template <int kRows, int kVectors>
struct Tile {
  HWY_INLINE void Load(const float* start, int64_t stride) {
    SINGA_UNROLL
    for (int r = 0; r < kRows; ++r, start += stride) {
      Hide(start);
      SINGA_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = LoadVec(start + v * kLanes);
    }
  }

  HWY_INLINE void Clear() {
    SINGA_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = Zeros();
  }

  // Adds the outer matmul of left(r) and a row of b.
  HWY_INLINE void Add(const auto& left, const float* b) {
    std::array<Vec, kVectors> right{};
    SINGA_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = LoadVec(b + v * kLanes);
    SINGA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec value = Splat(left(r));
      SINGA_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(value, right[v], sums[r][v]);
    }
  }

  HWY_INLINE void Store(float* c, int64_t stride) const {
    SINGA_UNROLL
    for (int r = 0; r < kRows; ++r, c += stride) {
      Hide(c);
      SINGA_UNROLL
      for (int v = 0; v < kVectors; ++v) StoreVec(sums[r][v], c + v * kLanes);
    }
  }

  std::array<std::array<Vec, kVectors>, kRows> sums;
};

// Calls add(count, fetch) for runs that cover the depth. A run calls fetch() at
// each step.
HWY_INLINE void ForEachRun(const Product& p, const auto& add) {
  using Use = Prefetcher::Use;
  int64_t left = p.depth;
  while (left > 0 && p.prefetcher != nullptr && !p.prefetcher->done()) {
    Prefetcher::Walk walk = p.prefetcher->Take(left);
    left -= walk.steps;
    const auto run = [&]<Use kUse>() SINGA_INLINE_LAMBDA {
      add(walk.steps, [&]() SINGA_INLINE_LAMBDA {
        Prefetcher::Fetch<kUse>(walk.at);
        walk.at += walk.bytes;
      });
    };
    if (walk.use == Use::kRead) {
      run.template operator()<Use::kRead>();
    } else {
      run.template operator()<Use::kWrite>();
    }
  }
  if (left > 0) add(left, [] {});
}

template <int kRows, int kVectors>
HWY_INLINE void AddAlongDepth(const Product& p, int64_t row, ConstRows b,
                              Tile<kRows, kVectors>& tile) {
  std::array<const float*, kRows> a{p.a + row * p.a_rows.stride};
  SINGA_UNROLL
  for (int r = 1; r < kRows; ++r) a[r] = a[r - 1] + p.a_rows.stride;
  int64_t k = 0;
  ForEachRun(p, [&](int64_t run, const auto& fetch) SINGA_INLINE_LAMBDA {
    const int64_t last = k + run;
    do {
      Hide(k);
      fetch();
      tile.Add([&](int r) { return a[r][k]; }, b.data);
      b.data += b.stride;
    } while (++k != last);
  });
}

// A tile of one vector uses each value of `a` once. Taking a few from a row at
// a time gives them constant offsets, which the multiply-adds' own loads can
// use.
template <int kRows>
HWY_INLINE void AddAlongDepth(const Product& p, int64_t row, ConstRows b,
                              Tile<kRows, 1>& tile) {
  ConstRows a{p.a + row * p.a_rows.stride, p.a_rows.stride};
  const auto add = [&]<size_t kCount>(std::array<Vec, kCount> right,
                                      const auto& fetch) SINGA_INLINE_LAMBDA {
    SINGA_UNROLL
    for (size_t k = 0; k < kCount; ++k, b.data += b.stride) {
      fetch();
      right[k] = LoadVec(b.data);
    }
    const float* left = a.data;
    SINGA_UNROLL
    for (int r = 0; r < kRows; ++r, left += a.stride) {
      Hide(left);
      SINGA_UNROLL
      for (size_t k = 0; k < kCount; ++k)
        tile.sums[r][0] = hn::MulAdd(Splat(left[k]), right[k], tile.sums[r][0]);
    }
    a.data += kCount;
  };
  ForEachRun(p, [&](int64_t run, const auto& fetch) SINGA_INLINE_LAMBDA {
    for (; run >= 4; run -= 4) add(std::array<Vec, 4>{}, fetch);
    for (; run > 0; --run) add(std::array<Vec, 1>{}, fetch);
  });
}

template <int kRows, int kVectors>
HWY_INLINE void AddAlongRows(const Product& p, int64_t row, ConstRows b,
                             Tile<kRows, kVectors>& tile) {
  ConstRows a{p.a + row, p.a_depth.stride};
  ForEachRun(p, [&](int64_t run, const auto& fetch) SINGA_INLINE_LAMBDA {
    const float* last = b[run];
    do {
      Hide(a.data);
      fetch();
      tile.Add([&](int r) { return a.data[r]; }, b.data);
      a.data += a.stride;
      b.data += b.stride;
    } while (b.data != last);
  });
}

template <int kRows, int kVectors>
HWY_INLINE void AddByTables(const Product& p, int64_t row, ConstRows b,
                            Tile<kRows, kVectors>& tile) {
  std::array<const float*, kRows> a;
  SINGA_UNROLL
  for (int r = 0; r < kRows; ++r) a[r] = p.a + p.a_rows.table[row + r];
  const int32_t* last = p.a_depth.table + p.depth;
  for (const int32_t* offset = p.a_depth.table; offset != last;
       ++offset, b.data += b.stride)
    tile.Add([&](int r) { return a[r][*offset]; }, b.data);
}

// The tiles of rows [row, end) in the panel `b` that starts at `column`.
template <int kRows, int kVectors, Walk kWalk>
HWY_NOINLINE void MultiplyTiles(const Product& p, int64_t row, int64_t end,
                                int64_t column, ConstRows b) {
  for (; row < end; row += kRows) {
    Tile<kRows, kVectors> tile{};
    if (p.start.data == nullptr) {
      tile.Clear();
    } else {
      tile.Load(p.start[row] + column, p.start.stride);
    }
    if constexpr (kWalk == Walk::kAlongDepth) AddAlongDepth(p, row, b, tile);
    if constexpr (kWalk == Walk::kAlongRows) AddAlongRows(p, row, b, tile);
    if constexpr (kWalk == Walk::kTable) AddByTables(p, row, b, tile);
    tile.Store(p.c[row] + column, p.c.stride);
  }
}

// Covers the rows from `row` on with `tiles` tiles of even heights up to kRows,
// since a last tile of one or two rows would wait on its own sums.
template <int kRows, int kVectors, Walk kWalk>
HWY_INLINE void MultiplyPanel(const Product& p, int64_t row, int64_t tiles,
                              int64_t column, ConstRows b) {
  const int64_t tall = std::max<int64_t>(p.rows - row - tiles * (kRows - 1), 0);
  if (tall > 0)
    MultiplyTiles<kRows, kVectors, kWalk>(p, row, row + tall * kRows, column,
                                          b);
  if constexpr (kRows > 1) {
    if (tall < tiles)
      MultiplyPanel<kRows - 1, kVectors, kWalk>(p, row + tall * kRows,
                                                tiles - tall, column, b);
  }
}

template <Walk kWalk, int kVectors = kManyRegisters ? 4 : 3>
HWY_INLINE void MultiplyPanelOfWidth(const Product& p, int64_t width,
                                     int64_t column, ConstRows b) {
  if (width == kVectors * kLanes) {
    constexpr int kRows = MostTileRows(kVectors);
    MultiplyPanel<kRows, kVectors, kWalk>(p, 0, CeilDiv(p.rows, kRows), column,
                                          b);
  } else if constexpr (kVectors > 1) {
    MultiplyPanelOfWidth<kWalk, kVectors - 1>(p, width, column, b);
  }
}

}  // namespace

void Multiply(const Product& product) {
  ForEachPanel(
      product.depth, product.columns,
      [&](int64_t column, int64_t width, int64_t panel) {
        const ConstRows b =
            product.b.stride == 0
                ? ConstRows{product.b.data + panel, width}
                : ConstRows{product.b.data + column, product.b.stride};
        if (product.a_depth.table != nullptr) {
          MultiplyPanelOfWidth<Walk::kTable>(product, width, column, b);
        } else if (product.a_depth.stride == 1) {
          MultiplyPanelOfWidth<Walk::kAlongDepth>(product, width, column, b);
        } else {
          MultiplyPanelOfWidth<Walk::kAlongRows>(product, width, column, b);
        }
      });
}

void Pack(ConstRows from, int64_t depth, int64_t columns, float* packed) {
  // A few rows at a time, so that the CPU sees each read from left to right.
  constexpr int64_t kRowsAtOnce = 4;
  for (int64_t first = 0; first < depth; first += kRowsAtOnce) {
    ForEachPanel(
        depth, columns, [=](int64_t column, int64_t width, int64_t panel) {
          const Rows to{packed + panel, width};
          for (int64_t k = first; k < std::min(depth, first + kRowsAtOnce);
               ++k) {
            ForEachVector(
                std::min(width, columns - column), [=](int64_t j, auto lanes) {
                  StoreVec(lanes.Load(from[k] + column + j), to[k] + j);
                });
          }
        });
  }
}

void PackSlivers(ConstRows from, int64_t depth, int64_t rows, Rows slivers) {
  const hn::CappedTag<float, kSliverWidth> part;
  // A few steps of the depth at a time, so that whole lines are written.
  constexpr int64_t kStepsAtOnce = 4;
  for (int64_t first = 0; first < depth; first += kStepsAtOnce) {
    const int64_t last = std::min(depth, first + kStepsAtOnce);
    float* to = slivers.data;
    for (int64_t row = 0; row < rows; row += kTileRows, to += slivers.stride) {
      for (int64_t k = first; k < last; ++k) {
        for (size_t j = 0; j < kSliverWidth; j += hn::Lanes(part))
          hn::StoreU(hn::LoadU(part, from[k] + row + j), part,
                     to + k * kSliverWidth + j);
      }
    }
  }
}

void PackTransposed(ConstRows from, int64_t depth, int64_t columns,
                    float* packed) {
  ForEachPanel(depth, columns,
               [=](int64_t column, int64_t width, int64_t panel) {
                 if (column + width > columns)
                   std::fill_n(packed + panel, depth * width, 0.0F);
                 TransposeBlock({from[column], from.stride},
                                std::min(width, columns - column), depth,
                                {packed + panel, width});
               });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
