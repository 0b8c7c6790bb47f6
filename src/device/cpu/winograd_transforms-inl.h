// Moves strips of images to and from Winograd's domain of points.
//
// A strip is one row of tiles. Its two-dimensional transform is a pass down
// whole image rows, which streams, and a pass across each tile, in cache.

#if defined(SINGA_DEVICE_CPU_WINOGRAD_TRANSFORMS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_WINOGRAD_TRANSFORMS_INL_H_
#undef SINGA_DEVICE_CPU_WINOGRAD_TRANSFORMS_INL_H_
#else
#define SINGA_DEVICE_CPU_WINOGRAD_TRANSFORMS_INL_H_
#endif

#include <array>
#include <cstdint>
#include <utility>

#include "device/cpu/matrix-inl.h"
#include "device/cpu/winograd_matrices.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

template <int kCount>
using Vecs = std::array<Vec, kCount>;

// The sum of weight(j) * terms[j] for j <= kLast. The weights are constants,
// so zeros cost nothing and ones no multiplication.
template <typename Weight, int kLast, size_t kCount>
HWY_INLINE Vec WeightedSum(const std::array<Vec, kCount>& terms) {
  constexpr auto kFirstUsed = [] {
    for (int j = 0; j < kLast; ++j) {
      if (Weight::At(j) != 0) return j;
    }
    return kLast;
  }();
  constexpr float kWeight = Weight::At(kLast);
  if constexpr (kFirstUsed == kLast) {
    return kWeight == 1 ? terms[kLast] : Splat(kWeight) * terms[kLast];
  } else {
    const Vec before = WeightedSum<Weight, kLast - 1>(terms);
    if constexpr (kWeight == 0) return before;
    if constexpr (kWeight == 1) return before + terms[kLast];
    if constexpr (kWeight == -1) return before - terms[kLast];
    return hn::MulAdd(Splat(kWeight), terms[kLast], before);
  }
}

// One-dimensional products with a PointMatrix, using each pair's symmetry.
template <typename Matrix>
class Transform {
 public:
  static constexpr int kPoints = Matrix::kValue.kPoints;
  static constexpr int kColumns = Matrix::kValue.kColumns;

  // matrix * values.
  static HWY_INLINE Vecs<kPoints> Expand(const Vecs<kColumns>& values) {
    Vecs<kPoints> points{};
    points[0] = WeightedSum<RowWeight<0, -1>, kColumns - 1>(values);
    ExpandPairs<1>(values, points);
    points[kPoints - 1] =
        WeightedSum<RowWeight<kPoints - 1, -1>, kColumns - 1>(values);
    return points;
  }

  // matrix transposed * points.
  static HWY_INLINE Vecs<kColumns> Collapse(Vecs<kPoints> points) {
    SINGA_UNROLL
    for (int i = 1; i < kPoints - 1; i += 2) {
      const Vec sum = points[i] + points[i + 1];
      points[i + 1] = points[i] - points[i + 1];
      points[i] = sum;
    }
    return CollapseColumns(points, std::make_integer_sequence<int, kColumns>());
  }

 private:
  // A row's even (0) or odd (1) columns, or all (-1).
  template <int kRow, int kParity>
  struct RowWeight {
    static constexpr float At(int j) {
      return kParity < 0 || j % 2 == kParity ? Matrix::kValue.at[kRow][j] : 0;
    }
  };

  // A column, for points whose pairs have become sum and difference.
  template <int kColumn>
  struct ColumnWeight {
    static constexpr float At(int i) {
      if (i == 0 || i == kPoints - 1) return Matrix::kValue.at[i][kColumn];
      return (i - 1) % 2 == kColumn % 2
                 ? Matrix::kValue.at[i - kColumn % 2][kColumn]
                 : 0;
    }
  };

  template <int kRow>
  static HWY_INLINE void ExpandPairs(const Vecs<kColumns>& values,
                                     Vecs<kPoints>& points) {
    const Vec even = WeightedSum<RowWeight<kRow, 0>, kColumns - 1>(values);
    const Vec odd = WeightedSum<RowWeight<kRow, 1>, kColumns - 1>(values);
    points[kRow] = even + odd;
    points[kRow + 1] = even - odd;
    if constexpr (kRow + 3 < kPoints) ExpandPairs<kRow + 2>(values, points);
  }

  template <int... kColumn>
  static HWY_INLINE Vecs<kColumns> CollapseColumns(
      const Vecs<kPoints>& points, std::integer_sequence<int, kColumn...>) {
    return {WeightedSum<ColumnWeight<kColumn>, kPoints - 1>(points)...};
  }
};

template <int kCount>
HWY_INLINE Vecs<kCount> LoadEvery(const float* from, int64_t stride) {
  Vecs<kCount> values{};
  SINGA_UNROLL
  for (int i = 0; i < kCount; ++i) values[i] = LoadVec(from + i * stride);
  return values;
}

template <int kCount, size_t kSize>
HWY_INLINE void StoreEvery(const std::array<Vec, kSize>& values, float* to,
                           int64_t stride) {
  SINGA_UNROLL
  for (int i = 0; i < kCount; ++i) StoreVec(values[i], to + i * stride);
}

// A block of tiles in the domain of points: one (tiles, channels) matrix each.
struct PointBlock {
  PointBlock(int64_t tiles, int64_t channels)
      : tile_stride(channels % (4 * kLineFloats) == 0
                        ? channels + kLineFloats
                        : RoundUp(channels, kLanes)),
        point_stride(Skewed(tiles * tile_stride)) {}

  int64_t tile_stride;
  int64_t point_stride;
};

// Transforms strips of images (height, width, channels), of which tile (i, j)
// starts at row i * kTile - top and column j * kTile - left.
template <typename Matrix, int kTile>
class Strips {
  using Step = Transform<Matrix>;
  static constexpr int kPoints = Step::kPoints;
  // The pixels that a tile covers.
  static constexpr int kSpan = Step::kColumns;
  // The pixels that a tile shares with the next.
  static constexpr int kOverlap = kSpan - kTile;
  static_assert(kOverlap <= kTile);

 public:
  struct Geometry {
    int64_t height, width, channels, top, left;
    int64_t tiles_y, tiles_x;
  };

  Strips(const Geometry& geometry, PointBlock block)
      : g_(geometry),
        block_(block),
        pixel_floats_(geometry.channels),
        stride_(Skewed(PaddedFloats() + kLanes)) {}

  // The same for `channels` neighbouring channels, which are all or whole
  // vectors. Images and tiles are then given from the first of those on.
  [[nodiscard]] Strips Slice(int64_t channels) const {
    Strips slice = *this;
    slice.g_.channels = channels;
    slice.stride_ = Skewed(slice.PaddedFloats() + kLanes);
    return slice;
  }
  [[nodiscard]] int64_t channels() const { return g_.channels; }
  [[nodiscard]] int64_t pixel_floats() const { return pixel_floats_; }

  [[nodiscard]] const PointBlock& block() const { return block_; }
  [[nodiscard]] int64_t image_floats() const { return g_.height * RowFloats(); }
  // The floats that a `rows` buffer must hold: a row per point, the overlap,
  // and a spare.
  [[nodiscard]] int64_t rows_floats() const {
    return (kPoints + kOverlap + 1) * stride_;
  }

  // Where the rows that `strip` is the first to cover start in a batch, whose
  // strips are counted through all its images.
  [[nodiscard]] int64_t Start(int64_t strip) const {
    const int64_t y =
        strip % g_.tiles_y == 0
            ? 0
            : std::clamp<int64_t>(
                  strip % g_.tiles_y * kTile - g_.top + kOverlap, 0, g_.height);
    return strip / g_.tiles_y * image_floats() + y * RowFloats();
  }

  // Writes the tiles of `strip` to `tiles`, a place in a PointBlock.
  HWY_NOINLINE void Expand(const float* image, int64_t strip, float* rows,
                           float* tiles) const {
    const int64_t stride = stride_;
    const int64_t channels = g_.channels;
    const int64_t count = g_.width * channels;
    float* zeros = Spare(rows);
    std::array<const float*, kSpan> from;
    for (int i = 0; i < kSpan; ++i) {
      const int64_t y = strip * kTile - g_.top + i;
      from[i] = Inside(y) ? image + y * RowFloats() : zeros;
    }
    if (from.front() == zeros || from.back() == zeros)
      ForEachInRow(
          [=](int64_t, int64_t at, auto) { StoreVec(Zeros(), zeros + at); });

    const int64_t margin = g_.left * channels;
    const Vecs<kPoints> zero_points = ManyZeros<kPoints>();
    for (int64_t x = 0; x < margin; x += kLanes)
      StoreEvery<kPoints>(zero_points, rows + x, stride);
    ForEachInRow([=](int64_t x, int64_t at, auto) {
      Vecs<kSpan> column{};
      SINGA_UNROLL
      for (int i = 0; i < kSpan; ++i) column[i] = LoadVec(from[i] + at);
      StoreEvery<kPoints>(Step::Expand(column), rows + margin + x, stride);
    });
    for (int64_t x = margin + count, end = PaddedFloats(); x < end; x += kLanes)
      StoreEvery<kPoints>(zero_points, rows + x, stride);

    const PointBlock block = block_;
    const int64_t tiles_x = g_.tiles_x;
    for (int i = 0; i < kPoints; ++i) {
      const float* pixel = rows + i * stride;
      float* to = tiles + i * kPoints * block.point_stride;
      for (int64_t t = 0; t < tiles_x;
           ++t, pixel += kTile * channels, to += block.tile_stride) {
        for (int64_t c = 0; c < channels; c += kLanes) {
          StoreEvery<kPoints>(
              Step::Expand(LoadEvery<kSpan>(pixel + c, channels)), to + c,
              block.point_stride);
        }
      }
    }
  }

  // The adjoint of Expand. Overlaps are carried in `rows`, so with any, an
  // image's strips must come in order. Returns the rows of `image` now
  // complete, in floats.
  HWY_NOINLINE Range Collapse(const float* tiles, int64_t strip, float* rows,
                              float* image) const {
    const int64_t stride = stride_;
    for (int i = 0; i < kPoints; ++i)
      CollapseAcross(tiles + i * kPoints * block_.point_stride,
                     rows + i * stride);

    const int64_t count = RowFloats();
    const int64_t top = strip * kTile - g_.top;
    std::array<float*, kTile> to;
    for (int i = 0; i < kTile; ++i)
      to[i] = Inside(top + i) ? image + (top + i) * count : Spare(rows);
    float* carried = rows + kPoints * stride;
    if (strip == 0) std::fill_n(carried, kOverlap * stride, 0.0F);
    const float* from = rows + g_.left * g_.channels;
    ForEachInRow([=](int64_t x, int64_t at, auto lanes) {
      Vecs<kSpan> column = Step::Collapse(LoadEvery<kPoints>(from + x, stride));
      SINGA_UNROLL
      for (int i = 0; i < kOverlap; ++i) {
        column[i] += LoadVec(carried + i * stride + x);
        StoreVec(column[kTile + i], carried + i * stride + x);
      }
      SINGA_UNROLL
      for (int i = 0; i < kTile; ++i) lanes.Store(column[i], to[i] + at);
    });

    int64_t bottom = top + kTile;
    for (int i = 0; strip + 1 == g_.tiles_y && i < kOverlap; ++i, ++bottom) {
      if (!Inside(bottom)) continue;
      ForEachInRow([=](int64_t x, int64_t at, auto lanes) {
        lanes.Store(LoadVec(carried + i * stride + x),
                    image + bottom * count + at);
      });
    }
    return {std::clamp<int64_t>(top, 0, g_.height) * count,
            std::clamp<int64_t>(bottom, 0, g_.height) * count};
  }

  // Leaves in `rows` the overlap that Collapse of these tiles would.
  HWY_NOINLINE void Carry(const float* tiles, float* rows) const {
    if (kOverlap == 0) return;
    for (int i = 0; i < kPoints; ++i)
      CollapseAcross(tiles + i * kPoints * block_.point_stride,
                     rows + i * stride_);
    const float* from = rows + g_.left * g_.channels;
    for (int64_t x = 0; x < g_.width * g_.channels; x += kLanes) {
      const Vecs<kSpan> column =
          Step::Collapse(LoadEvery<kPoints>(from + x, stride_));
      SINGA_UNROLL
      for (int i = 0; i < kOverlap; ++i)
        StoreVec(column[kTile + i], rows + (kPoints + i) * stride_ + x);
    }
  }

 private:
  [[nodiscard]] bool Inside(int64_t y) const { return y >= 0 && y < g_.height; }
  [[nodiscard]] int64_t RowFloats() const { return g_.width * pixel_floats_; }
  // Calls body(place in a row of `rows`, place in a row of the image, lanes).
  HWY_INLINE void ForEachInRow(const auto& body) const {
    const int64_t pixel_floats = pixel_floats_;
    const int64_t runs = g_.channels == pixel_floats ? 1 : g_.width;
    const int64_t count = g_.width * g_.channels / runs;
    for (int64_t run = 0; run < runs; ++run) {
      ForEachVector(count, [=](int64_t i, auto lanes) {
        body(run * count + i, run * pixel_floats + i, lanes);
      });
    }
  }
  [[nodiscard]] int64_t PaddedFloats() const {
    return (g_.tiles_x * kTile + kOverlap) * g_.channels;
  }
  // Room for a row of the image, with all its channels.
  [[nodiscard]] float* Spare(float* rows) const {
    return rows + (kPoints + kOverlap) * stride_;
  }

  HWY_INLINE void CollapseAcross(const float* tiles, float* row) const {
    const int64_t channels = g_.channels;
    const PointBlock block = block_;
    const int64_t tiles_x = g_.tiles_x;
    // A partial vector spills into the next pixel, so it goes before the rest.
    for (int64_t c = RoundUp(channels, kLanes) - kLanes; c >= 0; c -= kLanes) {
      Vecs<kSpan> carried = ManyZeros<kSpan>();
      const float* from = tiles + c;
      float* to = row + c;
      for (int64_t t = 0; t < tiles_x;
           ++t, from += block.tile_stride, to += kTile * channels) {
        Vecs<kSpan> pixels =
            Step::Collapse(LoadEvery<kPoints>(from, block.point_stride));
        SINGA_UNROLL
        for (int i = 0; i < kOverlap; ++i) {
          pixels[i] += carried[i];
          carried[i] = pixels[kTile + i];
        }
        StoreEvery<kTile>(pixels, to, channels);
      }
      StoreEvery<kOverlap>(carried, to, channels);
    }
  }

  Geometry g_;
  PointBlock block_;
  int64_t pixel_floats_;
  int64_t stride_;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_WINOGRAD_TRANSFORMS_INL_H_
