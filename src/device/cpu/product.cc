#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/product.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// How a tile walks the depth.
enum class Walk { kStride, kStrideAndPrefetch, kTable };

// Limited by vector registers for sums, and to 8 by the pointers to rows.
constexpr int MostRows(int vectors) {
  if (vectors == 1) return 8;
  return vectors == 3 && !kManyRegisters ? 4 : kTileRows;
}

template <int kRows, int kVectors>
struct Tile {
  // Adds the outer product of a's column at `offset` and a row of b.
  HWY_INLINE void Add(int64_t offset, const float* b) {
    std::array<Vec, kVectors> right;
    SINGA_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = LoadVec(b + v * kLanes);
    SINGA_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec left = Splat(a[r][offset]);
      SINGA_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
    }
  }

  std::array<const float*, kRows> a;
  std::array<std::array<Vec, kVectors>, kRows> sums;
};

// The tiles of rows [row, end) in the panel `b` that starts at `column`.
template <int kRows, int kVectors, Walk kWalk>
HWY_NOINLINE void MultiplyTiles(const Product& p, int64_t row, int64_t end,
                                int64_t column, ConstRows b) {
  for (; row < end; row += kRows) {
    Tile<kRows, kVectors> tile;
    if (p.a_rows.table == nullptr) {
      SINGA_UNROLL
      for (int r = 0; r < kRows; ++r)
        tile.a[r] = p.a + (row + r) * p.a_rows.stride;
    } else {
      SINGA_UNROLL
      for (int r = 0; r < kRows; ++r) tile.a[r] = p.a + p.a_rows.table[row + r];
    }
    if (p.start.data == nullptr) {
      SINGA_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i)
        tile.sums[i / kVectors][i % kVectors] = Zeros();
    } else {
      SINGA_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) {
        tile.sums[i / kVectors][i % kVectors] = LoadVec(
            p.start[row + i / kVectors] + column + i % kVectors * kLanes);
      }
    }

    const float* b_row = b.data;
    if constexpr (kWalk == Walk::kTable) {
      const int32_t* last = p.a_depth.table + p.depth;
      for (const int32_t* offset = p.a_depth.table; offset != last;
           ++offset, b_row += b.stride)
        tile.Add(*offset, b_row);
    } else {
      const int64_t stride = p.a_depth.stride;
      int64_t offset = 0;
      for (int64_t left = p.depth; left > 0;) {
        int64_t run = left;
        if constexpr (kWalk == Walk::kStrideAndPrefetch) {
          run = std::min(left, kPrefetchDepth);
          p.prefetcher->Step();
        }
        left -= run;
        const float* last = b_row + run * b.stride;
        do {
          // Hides how the offset moves, or each row would get a pointer to
          // bump.
          asm("" : "+r"(offset));
          tile.Add(offset, b_row);
          offset += stride;
          b_row += b.stride;
        } while (b_row != last);
      }
    }

    const Rows c{p.c[row] + column, p.c.stride};
    SINGA_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      StoreVec(tile.sums[i / kVectors][i % kVectors],
               c[i / kVectors] + i % kVectors * kLanes);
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
    constexpr int kRows = MostRows(kVectors);
    MultiplyPanel<kRows, kVectors, kWalk>(p, 0, CeilDiv(p.rows, kRows), column,
                                          b);
  } else if constexpr (kVectors > 1) {
    MultiplyPanelOfWidth<kWalk, kVectors - 1>(p, width, column, b);
  }
}

}  // namespace

void Multiply(const Product& p) {
  ForEachPanel(
      p.depth, p.columns, [&](int64_t column, int64_t width, int64_t panel) {
        const ConstRows b = p.b.stride == 0
                                ? ConstRows{p.b.data + panel, width}
                                : ConstRows{p.b.data + column, p.b.stride};
        if (p.a_depth.table != nullptr) {
          MultiplyPanelOfWidth<Walk::kTable>(p, width, column, b);
        } else if (p.prefetcher != nullptr) {
          MultiplyPanelOfWidth<Walk::kStrideAndPrefetch>(p, width, column, b);
        } else {
          MultiplyPanelOfWidth<Walk::kStride>(p, width, column, b);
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
