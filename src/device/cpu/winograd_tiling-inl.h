// Cuts a convolution's images into blocks of Winograd's tiles.

#if defined(SINGA_DEVICE_CPU_WINOGRAD_TILING_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_WINOGRAD_TILING_INL_H_
#undef SINGA_DEVICE_CPU_WINOGRAD_TILING_INL_H_
#else
#define SINGA_DEVICE_CPU_WINOGRAD_TILING_INL_H_
#endif

#include <array>
#include <cstdint>

#include "device/cpu/epilogue-inl.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// Blocks hold `strips` strips, which are counted through the batch.
template <int kTile, int kKernel>
struct Tiling {
  static constexpr int kSide = kTile + kKernel - 1;
  static constexpr int kPoints = kSide * kSide;
  // The point whose row in the output matrix is all ones: a bias enters there,
  // and its gradient is found there.
  static constexpr int kSumPoint = kSide + 1;

  Tiling(const Windows& w, int64_t filter_count, int64_t strips)
      : channels(w.channels),
        filters(filter_count),
        tiles_y(CeilDiv(w.y.out(), kTile)),
        tiles_x(CeilDiv(w.x.out(), kTile)),
        all_strips(w.batch * tiles_y),
        block_strips(std::min(strips, all_strips)),
        input({w.y.in, w.x.in, channels, w.y.pad, w.x.pad, tiles_y, tiles_x},
              {block_strips * tiles_x, channels}),
        output({w.y.out(), w.x.out(), filters, 0, 0, tiles_y, tiles_x},
               {block_strips * tiles_x, filters}) {}

  // The part of `images` under `range` of the batch's strips. The transforms
  // would wait for it, while memory lies idle during the matmuls.
  static Prefetcher::Block MemoryOf(const auto& strips, const float* images,
                                    Range range, Prefetcher::Use use) {
    if (images == nullptr) return {};
    return {.first = images + strips.Start(range.begin),
            .columns = strips.Start(range.end) - strips.Start(range.begin),
            .use = use};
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

  // `strips` may be a slice that starts at `channel`.
  void Collapse(const auto& strips, const float* block, Range range,
                float* rows, const Output& images, int64_t channel = 0) const {
    for (int64_t strip = range.begin; strip < range.end;
         ++strip, block += tiles_x * strips.block().tile_stride) {
      const int64_t image = strip / tiles_y * strips.image_floats() + channel;
      const Range done =
          strips.Collapse(block, strip % tiles_y, rows, images.data() + image);
      const int64_t first = image + done.begin;
      const int64_t width = strips.pixel_floats();
      images.StoreRows({images.data() + first, width}, first,
                       done.size() / width, strips.channels(), width);
    }
  }

  // Adds the rows of `tiles` to a bias's gradient strip by strip, so that no
  // cut between strips changes a bit.
  void AddStrips(ConstRows terms, int64_t tiles, float* sums) const {
    for (int64_t tile = 0; tile < tiles; tile += tiles_x)
      AddRows({terms[tile], terms.stride}, tiles_x, filters, sums);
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

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_WINOGRAD_TILING_INL_H_
