// Depthwise convolution, with vectors along the channels. A tile is a few
// neighbouring pixels of a row, which stay in registers while each row of the
// kernel passes over the image where it lies. Padding is skipped, not stored.

#include <array>
#include <vector>

#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/depthwise_convolution.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/convolution-inl.h"
#include "device/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr int kTilePixels = 8;

// Taps that meet one row of the source: result j of a row takes tap t of them
// times the source's pixel j * stride + shift + t.
struct Segment {
  int64_t row = 0, shift = 0;
  int64_t first_tap = 0;  // Among the packed taps, where the others follow it.
};

// One row of results, and the source that it is computed from.
struct RowPass {
  int64_t channels = 0, area = 0;
  const float* source = nullptr;  // One image.
  int64_t source_width = 0, stride = 1;
  std::span<const Segment> segments{};
  // Packed as (vectors of channels, area + 1, lanes), with the bias last.
  float* taps = nullptr;
  float* results = nullptr;
  int64_t count = 0, result_stride = 0;  // Of the results.
  Prefetcher* prefetcher =
      nullptr;  // It takes a step for each vector of a tile.
};

enum class Role {
  kCorrelate,  // Writes the results.
  kSumTaps,    // Reads the results' gradient, and adds to the taps' gradient.
};

// Calls meet(result, tap, source vector) for each pair of the tile at `first`
// and a segment of kWidth taps. Unless kWidth is 1, p.stride is kStride.
template <int kWidth, int kStride>
HWY_INLINE void ForEachPair(const RowPass& p, const Segment& segment,
                            int64_t first, int64_t channel, const auto& meet) {
  constexpr int kSpan = (kTilePixels - 1) * kStride + kWidth;
  const int64_t step = kWidth == 1 ? p.stride : 1;
  const int64_t step_floats = step * p.channels;
  const auto width = static_cast<uint64_t>(p.source_width);
  const float* source = p.source;
  int64_t x = first * p.stride + segment.shift;
  int64_t at = (segment.row * p.source_width + x) * p.channels + channel;
  SINGA_UNROLL
  for (int i = 0; i < kSpan; ++i, x += step, at += step_floats) {
    Hide(x);
    Hide(at);
    if (HWY_UNLIKELY(static_cast<uint64_t>(x) >= width)) continue;
    const Vec value = LoadVec(source + at);
    SINGA_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      if (i >= tap && (i - tap) % kStride == 0 &&
          (i - tap) / kStride < kTilePixels)
        meet((i - tap) / kStride, tap, value);
    }
  }
}

template <Role kRole, int kWidth, int kStride>
HWY_NOINLINE void PassRow(const RowPass& p) {
  for (int64_t first = 0; first < p.count; first += kTilePixels) {
    const int64_t count = p.count - first;
    float* taps = p.taps;
    for (int64_t channel = 0; channel < p.channels;
         channel += kLanes, taps += (p.area + 1) * kLanes) {
      p.prefetcher->Step();
      float* results = p.results + first * p.result_stride + channel;
      float* bias = taps + p.area * kLanes;
      std::array<Vec, kTilePixels> tile{};
      SINGA_UNROLL
      for (int j = 0; j < kTilePixels; ++j) {
        if constexpr (kRole == Role::kCorrelate) {
          tile[j] = LoadVec(bias);
        } else {
          tile[j] =
              j < count ? LoadVec(results + j * p.result_stride) : Zeros();
        }
      }
      for (const Segment& segment : p.segments) {
        std::array<Vec, kWidth> own{};
        SINGA_UNROLL
        for (int t = 0; t < kWidth; ++t)
          own[t] = LoadVec(taps + (segment.first_tap + t) * kLanes);
        ForEachPair<kWidth, kStride>(
            p, segment, first, channel,
            [&](int j, int t, Vec value) SINGA_INLINE_LAMBDA {
              if constexpr (kRole == Role::kCorrelate) {
                tile[j] = hn::MulAdd(value, own[t], tile[j]);
              } else {
                own[t] = hn::MulAdd(value, tile[j], own[t]);
              }
            });
        if constexpr (kRole == Role::kSumTaps) {
          SINGA_UNROLL
          for (int t = 0; t < kWidth; ++t)
            StoreVec(own[t], taps + (segment.first_tap + t) * kLanes);
        }
      }
      if constexpr (kRole == Role::kSumTaps) {
        Vec sum = LoadVec(bias);
        SINGA_UNROLL
        for (int j = 0; j < kTilePixels; ++j) sum += tile[j];
        StoreVec(sum, bias);
      } else {
        const auto store =
            [&, stride = p.result_stride](auto lanes) SINGA_INLINE_LAMBDA {
              SINGA_UNROLL
              for (int j = 0; j < kTilePixels; ++j, results += stride) {
                if (j < count) lanes.Store(tile[j], results);
              }
            };
        if (channel + kLanes <= p.channels) {
          store(AllLanes());
        } else {
          store(FirstLanes{p.channels - channel});
        }
      }
    }
  }
}

// A function for segments of `width` taps, or null if there is none.
using RowFunction = void (*)(const RowPass&);
template <Role kRole>
RowFunction FindRowFunction(int64_t width, int64_t stride) {
  if (width == 1) return PassRow<kRole, 1, 1>;
  if (stride > 2) return nullptr;
  if (width == 3)
    return stride == 1 ? PassRow<kRole, 3, 1> : PassRow<kRole, 3, 2>;
  if (width == 5)
    return stride == 1 ? PassRow<kRole, 5, 1> : PassRow<kRole, 5, 2>;
  if (stride > 1) return nullptr;
  if (width == 2) return PassRow<kRole, 2, 1>;
  return width == 7 ? PassRow<kRole, 7, 1> : nullptr;
}

// Which taps along one axis make the results from `first` on, `step` apart, and
// from which places of the source.
struct AxisTaps {
  // Those of the convolution's result.
  static AxisTaps Forward(const WindowAxis& axis) {
    AxisTaps own{.count = axis.out(), .stride = axis.stride};
    for (int64_t tap = 0; tap < axis.kernel; ++tap)
      own.Add(tap, tap * axis.dilation - axis.pad);
    return own;
  }
  // Those of the input's gradient in one `phase` of the stride.
  static AxisTaps Backward(const WindowAxis& axis, int64_t phase) {
    AxisTaps own{phase, axis.stride, CeilDiv(axis.in - phase, axis.stride)};
    for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
      const int64_t shift = phase + axis.pad - tap * axis.dilation;
      if (shift % axis.stride == 0) own.Add(tap, shift / axis.stride);
    }
    return own;
  }

  void Add(int64_t tap, int64_t shift) {
    taps.push_back(tap);
    shifts.push_back(shift);
  }

  int64_t first = 0, step = 1, count = 0;
  int64_t stride = 1;  // Result j reads place j * stride + shift.
  std::vector<int64_t> taps{}, shifts{};
};

// The rows of the convolution, or of its input's gradient.
class Correlation {
 public:
  Correlation(const Windows& w, bool backward)
      : channels_(w.channels),
        kernel_width_(w.x.kernel),
        area_(w.area()),
        source_{backward ? w.y.out() : w.y.in, backward ? w.x.out() : w.x.in},
        result_{backward ? w.y.in : w.y.out(), backward ? w.x.in : w.x.out()},
        dilated_(w.x.dilation > 1),
        down_(Phases(w.y, backward)),
        across_(Phases(w.x, backward)) {}

  [[nodiscard]] int64_t height() const { return result_.height; }
  [[nodiscard]] int64_t row_floats() const { return result_.width * channels_; }
  [[nodiscard]] int64_t packed_floats() const {
    return (area_ + 1) * RoundUp(channels_, kLanes);
  }
  // Where channel c's tap `index` is packed, or for the area its bias.
  [[nodiscard]] int64_t PackedPlace(int64_t c, int64_t index) const {
    return (c / kLanes * (area_ + 1) + index) * kLanes + c % kLanes;
  }

  // Each kernel row has the taps of one phase after those of another.
  void Pack(const float* weights, const float* bias, float* packed) const {
    std::fill_n(packed, packed_floats(), 0.0F);
    for (int64_t c = 0; c < channels_; ++c) {
      for (int64_t row = 0; row < area_; row += kernel_width_) {
        int64_t index = row;
        for (const AxisTaps& phase : across_) {
          for (const int64_t tap : phase.taps)
            packed[PackedPlace(c, index++)] = weights[c * area_ + row + tap];
        }
      }
      if (bias != nullptr) packed[PackedPlace(c, area_)] = bias[c];
    }
  }

  // Passes over result `row`, which is counted through the `batch`. `segments`
  // has room for the kernel's area.
  template <Role kRole>
  void Pass(int64_t row, int64_t batch, const float* sources, float* taps,
            float* results, Segment* segments) const {
    const int64_t image = row / result_.height;
    const int64_t y = row % result_.height;
    const AxisTaps& down = down_[y % down_[0].step];
    const int64_t source_floats = source_.width * channels_;
    const float* source = sources + image * source_.height * source_floats;
    const int64_t top = y / down.step * down.stride;

    // The next row needs its own place, and further rows of the source.
    const int64_t bottom =
        image * source_.height +
        (down.taps.empty()
             ? 0
             : std::max<int64_t>(top + down.shifts.back() + 1, 0));
    const int64_t new_rows =
        std::min(down.stride, batch * source_.height - bottom);
    Prefetcher prefetcher;
    prefetcher.Start(
        CeilDiv(result_.width, kTilePixels) * CeilDiv(channels_, kLanes),
        Prefetcher::Block{
            new_rows > 0 ? sources + bottom * source_floats : nullptr,
            new_rows * source_floats},
        Prefetcher::Block{results + (row + 1) * row_floats(),
                          row + 1 < batch * result_.height ? row_floats() : 0});

    int64_t first_tap = 0;
    for (const AxisTaps& across : across_) {
      const int64_t taps_across = std::ssize(across.taps);
      const RowFunction whole =
          dilated_ ? nullptr
                   : FindRowFunction<kRole>(taps_across, across.stride);
      Segment* end = segments;
      for (size_t i = 0; i < down.taps.size(); ++i) {
        const int64_t source_row = top + down.shifts[i];
        if (source_row < 0 || source_row >= source_.height) continue;
        for (int64_t t = 0; t < (whole != nullptr ? 1 : taps_across); ++t)
          *end++ = {source_row, across.shifts[t],
                    down.taps[i] * kernel_width_ + first_tap + t};
      }
      (whole != nullptr ? whole
                        : PassRow<kRole, 1, 1>)({channels_,
                                                 area_,
                                                 source,
                                                 source_.width,
                                                 across.stride,
                                                 {segments, end},
                                                 taps,
                                                 results + row * row_floats() +
                                                     across.first * channels_,
                                                 across.count,
                                                 across.step * channels_,
                                                 &prefetcher});
      first_tap += taps_across;
    }
  }

 private:
  struct Size {
    int64_t height, width;
  };

  static std::vector<AxisTaps> Phases(const WindowAxis& axis, bool backward) {
    if (!backward) return {AxisTaps::Forward(axis)};
    std::vector<AxisTaps> phases;
    for (int64_t phase = 0; phase < std::min(axis.stride, axis.in); ++phase)
      phases.push_back(AxisTaps::Backward(axis, phase));
    return phases;
  }

  int64_t channels_, kernel_width_, area_;
  Size source_, result_;
  bool dilated_;
  std::vector<AxisTaps> down_, across_;
};

}  // namespace

Kernel PrepareDepthwise(const Convolution& op, CorePool& pool) {
  const Windows& w = op.windows;
  const Correlation forward(w, false);
  const Ranges tasks =
      Ranges::OfFloats(w.batch * forward.height(), forward.row_floats());
  Scratch scratch(pool);
  const auto packed = scratch.Shared(forward.packed_floats());
  const auto segments = scratch.PerThread<Segment>(w.area());
  return {scratch.bytes(), [=, &pool](const Frame& frame) {
            forward.Pack(frame.Get(op.weights), frame.Get(op.bias),
                         packed.At(frame));
            const Output output(op.out, op.epilogue, frame);
            ForEachRange(pool, tasks, [&](Range rows, int thread_index) {
              for (int64_t row = rows.begin; row < rows.end; ++row) {
                forward.Pass<Role::kCorrelate>(
                    row, op.windows.batch, frame.Get(op.x), packed.At(frame),
                    output.data(), segments.At(frame, thread_index));
                output.Finish(row * forward.row_floats(), forward.row_floats());
              }
            });
          }};
}

// A task is a chunk of dy's rows. Both gradients take each row while it is in
// cache, and the chunks' sums are added in order.
Kernel PrepareDepthwise(const ConvolutionGradient& op, CorePool& pool) {
  constexpr int64_t kMostChunks = 64;
  constexpr int64_t kPixelsPerSum = 4;
  const Windows& w = op.windows;
  const Correlation forward(w, false);
  const Correlation backward(w, true);
  const int64_t all_rows = w.batch * forward.height();
  const int64_t chunks =
      std::clamp<int64_t>(w.batch * w.out_pixels() / (kPixelsPerSum * w.area()),
                          1, std::min(kMostChunks, all_rows));
  const int64_t floats = forward.packed_floats();
  Scratch scratch(pool);
  const auto packed = scratch.Shared(floats);
  const auto chunk_sums = scratch.Shared(chunks * floats);
  const auto segments = scratch.PerThread<Segment>(w.area());
  return {
      scratch.bytes(), [=, &pool](const Frame& frame) {
        if (op.out)
          backward.Pack(frame.Get(op.weights), nullptr, packed.At(frame));
        const Output output(op.out, op.epilogue, frame);
        const Rows sums{chunk_sums.At(frame), floats};
        pool.Run(chunks, [&](int64_t chunk, int thread_index) {
          Segment* own = segments.At(frame, thread_index);
          std::fill_n(sums[chunk], floats, 0.0F);
          const Range rows = PartOf(all_rows, chunks, chunk);
          for (int64_t row = rows.begin; row < rows.end; ++row) {
            if (op.weights_gradient)
              forward.Pass<Role::kSumTaps>(row, w.batch, frame.Get(op.x),
                                           sums[chunk], frame.Get(op.dy), own);
            const Range in_rows = PartOf(w.batch * w.y.in, all_rows, row);
            for (int64_t in_row = in_rows.begin; op.out && in_row < in_rows.end;
                 ++in_row) {
              backward.Pass<Role::kCorrelate>(in_row, w.batch, frame.Get(op.dy),
                                              packed.At(frame), output.data(),
                                              own);
              output.Finish(in_row * backward.row_floats(),
                            backward.row_floats());
            }
          }
        });
        if (!op.weights_gradient) return;
        const int64_t area = w.area();
        ForEachRange(
            pool,
            Ranges::OfFloats(CeilDiv(w.channels, kLanes),
                             chunks * area * kLanes),
            [&](Range vectors, int) {
              const int64_t first =
                  forward.PackedPlace(vectors.begin * kLanes, 0);
              AddRows({sums[1] + first, floats}, chunks - 1,
                      vectors.size() * (area + 1) * kLanes, sums[0] + first);
              for (int64_t c = vectors.begin * kLanes;
                   c < std::min(vectors.end * kLanes, w.channels); ++c) {
                for (int64_t tap = 0; tap < area; ++tap)
                  frame.Get(op.weights_gradient)[c * area + tap] =
                      sums[0][forward.PackedPlace(c, tap)];
                if (op.bias_gradient)
                  frame.Get(op.bias_gradient)[c] =
                      sums[0][forward.PackedPlace(c, area)];
              }
            });
      }};
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
