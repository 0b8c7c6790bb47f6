// Convolution as matmuls that read windows in place, through tables of
// offsets, with no unfolded copy of the image.

#include "device/cpu/patches.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/direct_convolution.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/convolution-inl.h"
#include "device/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPatchPixels = 256;

// A few for each thread that `op` can keep busy.
int64_t WantedTasks(const auto& op, const CorePool& pool) {
  const int64_t shares = pool.SharesOf(op.Flops());
  return shares == 1 ? 1 : 4 * shares;
}

// For a kernel in which no sum crosses two patches.
Patches PatchesFor(const auto& op, int64_t fewest_pixels,
                   const CorePool& pool) {
  const Windows& w = op.windows;
  return {w, std::clamp(w.batch * w.out_pixels() / WantedTasks(op, pool),
                        fewest_pixels, kPatchPixels)};
}

// Rows per matmul: results stay in the first-level cache when rows are short,
// and a long packed matrix is reused enough when they are not.
int64_t RowsPerMatmul(int64_t columns) {
  constexpr int64_t kFewestRows = 48;
  return std::max<int64_t>(4 * kHotFloats / columns / kFewestRows, 1) *
         kFewestRows;
}

// out (pixels, filters) = windows (pixels, taps) * weights (taps, filters).
class DirectForward {
 public:
  DirectForward(const Convolution& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        patches_(PatchesFor(op, 8 * kTileRows, pool)),
        filters_(Ranges::Even(op.filters,
                              CeilDiv(op.filters, CeilDiv(WantedTasks(op, pool),
                                                          patches_.size())),
                              kPanelColumns)),
        stride_(RoundUp(op.filters, kLanes)),
        scratch_(pool),
        pixel_offsets_(scratch_.Shared<int32_t>(patches_.most_pixels())),
        tap_offsets_(scratch_.Shared<int32_t>(patches_.taps())),
        packed_(scratch_.Shared(patches_.taps() * stride_)),
        bias_(scratch_.Shared(stride_)),
        padded_(scratch_.PerThread(patches_.floats())),
        results_(scratch_.PerThread(RowsPerMatmul(stride_) * stride_)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    patches_.ListPixelOffsets(pixel_offsets_.At(frame));
    patches_.ListTapOffsets(tap_offsets_.At(frame));
    PackWeights(frame);
    const float* bias =
        PadToVectors(frame.Get(op_.bias), op_.filters, bias_.At(frame));
    const Output output = Output::Watched(op_, frame);
    pool_.Run(patches_.size() * filters_.size(), [&](int64_t task,
                                                     int thread_index) {
      const Patches::Patch patch = patches_[task % patches_.size()];
      const Range filters = filters_[task / patches_.size()];
      Product product{.depth = patches_.taps(),
                      .columns = filters.size(),
                      .a = patches_.Load(patch, frame.Get(op_.x),
                                         padded_.At(frame, thread_index)),
                      .a_depth = {.table = tap_offsets_.At(frame)},
                      .b = {Packed(frame, filters)},
                      .start = {op_.bias ? bias + filters.begin : nullptr}};
      const Ranges blocks{patch.pixels.size(), RowsPerMatmul(stride_)};
      for (int64_t block = 0; block < blocks.size(); ++block) {
        const int64_t first =
            (patch.pixels.begin + blocks[block].begin) * op_.filters +
            filters.begin;
        product.rows = blocks[block].size();
        product.a_rows.table = pixel_offsets_.At(frame) + blocks[block].begin;
        product.c = filters.size() % kLanes == 0
                        ? Rows{output.data() + first, op_.filters}
                        : Rows{results_.At(frame, thread_index), stride_};
        Multiply(product);
        output.StoreRows(product.c, first, product.rows, filters.size(),
                         op_.filters);
      }
    });
  }

 private:
  [[nodiscard]] float* Packed(const Frame& frame, Range filters) const {
    return packed_.At(frame) + filters.begin * patches_.taps();
  }

  void PackWeights(const Frame& frame) const {
    const int64_t channels = op_.windows.channels;
    const int64_t area = op_.windows.area();
    const Ranges parts =
        Ranges::OfFloats(channels, area * filters_.step, kTaskFloats / 2);
    pool_.Run(filters_.size() * parts.size(), [&](int64_t task, int) {
      const Range filters = filters_[task / parts.size()];
      const Range part = parts[task % parts.size()];
      const ConstRows weights{
          frame.Get(op_.weights) + filters.begin * patches_.taps(),
          patches_.taps()};
      ForEachPanel(patches_.taps(), filters.size(),
                   [&](int64_t filter, int64_t width, int64_t panel) {
                     for (int64_t c = part.begin; c < part.end; ++c) {
                       const Rows to{Packed(frame, filters) + panel + c * width,
                                     channels * width};
                       for (int64_t place = 0; place < area; ++place)
                         StoreVec(Zeros(), to[place] + width - kLanes);
                       TransposeBlock(
                           {weights[filter] + c * area, weights.stride},
                           std::min(width, filters.size() - filter), area, to);
                     }
                   });
    });
  }

  Convolution op_;
  CorePool& pool_;
  Patches patches_;
  Ranges filters_;
  int64_t stride_;
  Scratch scratch_;
  Region<int32_t> pixel_offsets_;
  Region<int32_t> tap_offsets_;
  Region<> packed_;
  Region<> bias_;
  Region<> padded_;
  Region<> results_;
};

// sums (taps, filters) = windows transposed (taps, pixels) * dy (pixels,
// filters).
class DirectFilterGradient {
 public:
  DirectFilterGradient(const ConvolutionGradient& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        patches_(op.windows, kPatchPixels),
        scratch_(pool),
        sums_(op, FilterSums::CountChunks(op, patches_.size() / 2), scratch_),
        taps_(
            Grid::Best({{patches_.taps(), kTileRows}, {op.filters, op.filters}},
                       kTaskTaps, op.filters, sums_.chunks(),
                       pool.SharesOf(op.Flops()))
                .rows),
        pixel_offsets_(scratch_.Shared<int32_t>(patches_.most_pixels())),
        tap_offsets_(scratch_.Shared<int32_t>(patches_.taps())),
        padded_(scratch_.PerThread(patches_.floats())),
        packed_(scratch_.PerThread(packs() ? patches_.most_pixels() *
                                                 RoundUp(op.filters, kLanes)
                                           : 0)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    patches_.ListPixelOffsets(pixel_offsets_.At(frame));
    patches_.ListTapOffsets(tap_offsets_.At(frame));
    pool_.Run(tasks(), [&](int64_t task, int thread_index) {
      SumChunk(frame, task / taps_.size(), taps_[task % taps_.size()],
               thread_index);
    });
    sums_.Reduce(frame, pool_);
  }

 private:
  static constexpr int64_t kTaskTaps = 600;

  [[nodiscard]] int64_t tasks() const { return sums_.chunks() * taps_.size(); }
  // Long rows of dy would put a panel's lines in a few cache sets.
  [[nodiscard]] bool packs() const { return op_.filters > 4 * kLineFloats; }

  void SumChunk(const Frame& frame, int64_t chunk, Range taps,
                int thread_index) const {
    const Rows sums{sums_.Weights(frame, chunk)[taps.begin],
                    sums_.Weights(frame, chunk).stride};
    float* bias = op_.bias_gradient && taps.begin == 0
                      ? sums_.Bias(frame, chunk)
                      : nullptr;
    if (bias != nullptr) std::fill_n(bias, op_.filters, 0.0F);
    const Range chunk_patches = PartOf(patches_.size(), sums_.chunks(), chunk);
    for (int64_t index = chunk_patches.begin; index < chunk_patches.end;
         ++index) {
      const Patches::Patch patch = patches_[index];
      const ConstRows dy{frame.Get(op_.dy) + patch.pixels.begin * op_.filters,
                         op_.filters};
      if (bias != nullptr) AddRows(dy, patch.pixels.size(), op_.filters, bias);
      if (packs())
        Pack(dy, patch.pixels.size(), op_.filters,
             packed_.At(frame, thread_index));
      Multiply({.rows = taps.size(),
                .depth = patch.pixels.size(),
                .columns = op_.filters,
                .a = patches_.Load(patch, frame.Get(op_.x),
                                   padded_.At(frame, thread_index)),
                .a_rows = {.table = tap_offsets_.At(frame) + taps.begin},
                .a_depth = {.table = pixel_offsets_.At(frame)},
                .b = packs() ? ConstRows{packed_.At(frame, thread_index)} : dy,
                .start = {index == chunk_patches.begin ? nullptr : sums.data,
                          sums.stride},
                .c = sums});
    }
  }

  ConvolutionGradient op_;
  CorePool& pool_;
  Patches patches_;
  Scratch scratch_;
  FilterSums sums_;
  Ranges taps_;
  Region<int32_t> pixel_offsets_;
  Region<int32_t> tap_offsets_;
  Region<> padded_;
  Region<> packed_;
};

// For each run of taps that are neighbours in the image, which without dilation
// is a kernel row, dy (pixels, filters) * weights (filters, that run's taps) is
// added to the image under each window. No stride or padding wastes a
// multiplication. A task adds all that falls on its band of the images, run by
// run, so no cut changes the order of a sum.
class DirectInputGradient {
 public:
  DirectInputGradient(const ConvolutionGradient& op, CorePool& pool)
      : op_(op),
        pool_(pool),
        patches_(PatchesFor(op, 4 * kTileRows, pool)),
        run_places_(op.windows.x.dilation == 1 ? op.windows.x.kernel : 1),
        run_taps_(run_places_ * op.windows.channels),
        stride_(RoundUp(run_taps_, kLanes)),
        scratch_(pool),
        packed_(scratch_.Shared(runs() * op.filters * stride_)),
        padded_(scratch_.PerThread(
            patches_.floats() + op.windows.y.stride * patches_.row_floats())),
        results_(scratch_.PerThread(std::max(
            RowsPerMatmul(stride_) * Skewed(stride_), patches_.taps()))) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    PackWeights(frame);
    const Windows& w = op_.windows;
    const Output output = Output::Watched(op_, frame);
    pool_.Run(patches_.size(), [&](int64_t task, int thread_index) {
      const Patches::Patch patch = patches_[task];
      // In rows of the padded image.
      const Range band{patch.rows.begin * w.y.stride,
                       patch.rows.end == w.y.out()
                           ? w.y.in + 2 * w.y.pad
                           : patch.rows.end * w.y.stride};
      const Rows padded{padded_.At(frame, thread_index), patches_.row_floats()};
      std::fill_n(padded.data,
                  patch.images.size() * band.size() * padded.stride, 0.0F);
      for (int64_t run = 0; run < runs(); ++run)
        Scatter(frame, patch.images, band, run, thread_index);

      const int64_t in_row = w.x.in * w.channels;
      for (int64_t i = 0; i < patch.images.size(); ++i) {
        for (int64_t y = std::max(band.begin, w.y.pad);
             y < std::min(band.end, w.y.pad + w.y.in); ++y) {
          output.Store(
              padded[i * band.size() + y - band.begin] + w.x.pad * w.channels,
              ((patch.images.begin + i) * w.y.in + y - w.y.pad) * in_row,
              in_row);
        }
      }
    });
  }

 private:
  [[nodiscard]] int64_t runs() const {
    return op_.windows.area() / run_places_;
  }
  [[nodiscard]] float* Packed(const Frame& frame, int64_t run) const {
    return packed_.At(frame) + run * op_.filters * stride_;
  }

  void PackWeights(const Frame& frame) const {
    const Windows& w = op_.windows;
    const ConstRows weights{frame.Get(op_.weights), patches_.taps()};
    ForEachRange(
        pool_, Ranges::OfFloats(op_.filters, patches_.taps(), kTaskFloats / 2),
        [&](Range filters, int thread_index) {
          const Rows by_run{results_.At(frame, thread_index), run_taps_};
          for (int64_t f = filters.begin; f < filters.end; ++f) {
            TransposeBlock({weights[f], w.area()}, w.channels, w.area(),
                           {by_run.data, w.channels});
            for (int64_t run = 0; run < runs(); ++run) {
              ForEachPanel(op_.filters, run_taps_,
                           [&](int64_t tap, int64_t width, int64_t panel) {
                             PadToVectors(
                                 by_run[run] + tap,
                                 std::min(width, run_taps_ - tap),
                                 Packed(frame, run) + panel + f * width);
                           });
            }
          }
        });
  }

  // Several `images` are whole.
  void Scatter(const Frame& frame, Range images, Range band, int64_t run,
               int thread_index) const {
    const Windows& w = op_.windows;
    const int64_t width = w.x.out();
    const int64_t down = run * run_places_ / w.x.kernel * w.y.dilation;
    const auto first_from = [&](int64_t row) {
      return std::min(CeilDiv(std::max<int64_t>(row - down, 0), w.y.stride),
                      w.y.out());
    };
    const Range rows{first_from(band.begin), first_from(band.end)};
    const ConstRows dy{
        frame.Get(op_.dy) +
            (images.begin * w.out_pixels() + rows.begin * width) * op_.filters,
        op_.filters};
    const Rows padded{
        padded_.At(frame, thread_index) +
            run * run_places_ % w.x.kernel * w.x.dilation * w.channels,
        patches_.row_floats()};
    const Rows results{results_.At(frame, thread_index), Skewed(stride_)};
    const int64_t taps = run_taps_;
    const int64_t step = w.x.stride * w.channels;
    const Ranges blocks{images.size() * rows.size() * width,
                        RowsPerMatmul(stride_)};
    for (int64_t block = 0; block < blocks.size(); ++block) {
      const Range pixels = blocks[block];
      Multiply({.rows = pixels.size(),
                .depth = op_.filters,
                .columns = run_taps_,
                .a = dy[pixels.begin],
                .a_rows = {dy.stride},
                .a_depth = {1},
                .b = {Packed(frame, run)},
                .c = results});
      for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
        const int64_t line = pixel / width;
        const int64_t y = (rows.begin + line % rows.size()) * w.y.stride + down;
        float* to = padded[line / rows.size() * band.size() + y - band.begin] +
                    pixel % width * step;
        for (const int64_t end = std::min(pixels.end, (line + 1) * width);
             pixel < end; ++pixel, to += step) {
          const float* terms = results[pixel - pixels.begin];
          ForEachVector(taps, [=](int64_t j, auto lanes) {
            StoreVec(LoadVec(to + j) + lanes.Else(LoadVec(terms + j), Zeros()),
                     to + j);
          });
        }
      }
    }
  }

  ConvolutionGradient op_;
  CorePool& pool_;
  Patches patches_;
  int64_t run_places_;
  int64_t run_taps_;
  int64_t stride_;
  Scratch scratch_;
  Region<> packed_;
  Region<> padded_;
  Region<> results_;
};

}  // namespace

Kernel PrepareDirect(const Convolution& op, CorePool& pool) {
  return KernelOf(DirectForward(op, pool));
}

Kernel PrepareDirectFilterGradient(const ConvolutionGradient& op,
                                   CorePool& pool) {
  return KernelOf(DirectFilterGradient(op, pool));
}

Kernel PrepareDirectInputGradient(const ConvolutionGradient& op,
                                  CorePool& pool) {
  return KernelOf(DirectInputGradient(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
