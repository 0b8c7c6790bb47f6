// The passes of a convolution, as our own matmuls or through cuDNN.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "device/cuda/dnn.h"
#include "device/cuda/dnn_staging.h"
#include "device/cuda/operations.h"
#include "device/cuda/patches.h"
#include "device/cuda/tiles.h"

namespace singa::cuda {
namespace {

// Up to this many channels or filters, cuDNN's deterministic algorithms leave
// most of a GPU idle.
constexpr int64_t kMostChannels = 64;

// cuDNN's pass, unless ours is quicker or cuDNN has none.
std::optional<DnnPass> Choose(Pass pass, const auto& op, Dnn& dnn) {
  const Windows& w = op.windows;
  RequireNarrow(w);
  // With a large stride, our matmul for the images' gradient mostly multiplies
  // by zeros.
  const bool is_mostly_zeros =
      pass == Pass::kImageGradient && (w.y.stride > 2 || w.x.stride > 2);
  if (std::min(w.channels, op.filters) <= kMostChannels && !is_mostly_zeros)
    return {};
  return dnn.Choose(pass, w, op.filters, op.fast);
}

// The images, or with `backward` the maps, whose patches a pass reads. If their
// channels are to be padded, the padded copy takes the start of the scratch
// memory.
class Patches {
 public:
  Patches(const Windows& w, int64_t filters, bool backward)
      : windows_(w),
        backward_(backward),
        pixels_(w.batch * (backward ? w.out_pixels() : w.in_pixels())),
        channels_(backward ? filters : w.channels),
        padded_(RoundUp(channels_, kWide)) {
    // Packs are read far faster, which pays unless the zeros are too many.
    const int64_t lines = backward ? w.channels : filters;
    if (channels_ < kWide - 1 ||
        std::max(pixels_, lines * w.area()) * padded_ > kMaxTensorValues)
      padded_ = channels_;
  }

  [[nodiscard]] int64_t padded_channels() const { return padded_; }
  [[nodiscard]] int64_t taps() const { return windows_.area() * padded_; }
  [[nodiscard]] int64_t scratch_bytes() const {
    return padded_ == channels_ ? 0
                                : PaddedBytes(pixels_ * padded_ * kFloatBytes);
  }

  template <typename Factor>
  Factor Of(Tensor tensor, const Frame& frame, const Context& context) const {
    float* values = frame.Get(tensor);
    if (padded_ != channels_) {
      auto* const copy = reinterpret_cast<float*>(frame.scratch);
      context.ForEach(
          pixels_ * padded_,
          PadChannelsKernel{Extent(1), Extent(padded_), Narrow(channels_),
                            Narrow(channels_), 1, values, copy});
      values = copy;
    }
    return {values, windows_, padded_, backward_};
  }

 private:
  Windows windows_;
  bool backward_;
  int64_t pixels_, channels_, padded_;
};

// The forward pass or the images' gradient: the patches of `source` times the
// filters, which are first given the order of the patches' taps.
Kernel PatchMatmul(const auto& op, Tensor source, bool backward,
                   Context& context) {
  const Windows& w = op.windows;
  const int64_t channels = backward ? op.filters : w.channels;
  const Patches patches(w, op.filters, backward);
  const TileGrid grid = TileGrid::Of(
      w.batch * (backward ? w.in_pixels() : w.out_pixels()), patches.taps(),
      backward ? w.channels : op.filters, kFewParts, /*narrow=*/true);
  const int64_t count = grid.columns * patches.taps();
  const int64_t sums_offset =
      patches.scratch_bytes() + PaddedBytes(count * kFloatBytes);
  return {
      sums_offset + ScratchBytes(grid), [=, &context](const Frame& frame) {
        const int plane = Narrow(w.area());
        const int filter = Narrow(w.channels * w.area());
        const PadChannelsKernel pack{
            Extent{plane},
            Extent(patches.padded_channels()),
            Narrow(channels),
            backward ? plane : filter,
            backward ? filter : plane,
            frame.Get(op.weights),
            reinterpret_cast<float*>(frame.scratch + patches.scratch_bytes())};
        context.ForEach(count, pack);
        Multiply(context,
                 TileMatmul<PatchRows, MatrixRows>{
                     grid,
                     patches.Of<PatchRows>(source, frame, context),
                     {pack.out, grid.depth},
                     FinishedOf(op, frame)},
                 frame.scratch + sums_offset);
      }};
}

Kernel FilterGradientMatmul(const ConvolutionGradient& op, Context& context) {
  // The result is small and the depth huge, so teams add up the parts.
  constexpr int64_t kMostParts = 512;
  const Windows& w = op.windows;
  const Patches patches(w, op.filters, /*backward=*/false);
  const TileGrid grid = TileGrid::Of(patches.taps(), w.batch * w.out_pixels(),
                                     op.filters, kMostParts, /*narrow=*/true);
  TeamGrid teams = TeamGrid::OfColumns(grid.parts, grid.count());
  teams.parts = 1;
  return {patches.scratch_bytes() + grid.partial_bytes(),
          [=, &context](const Frame& frame) {
            const PartialSums sums = MultiplyInParts(
                context, grid, patches.Of<PatchColumns>(op.x, frame, context),
                MatrixColumns(frame.Get(op.dy), op.filters),
                frame.scratch + patches.scratch_bytes());
            const FilterGradientTerms terms{Extent(op.filters),
                                            Extent(patches.padded_channels()),
                                            Narrow(w.channels),
                                            Narrow(w.area()),
                                            sums.count,
                                            sums.values,
                                            frame.Get(op.weights_gradient)};
            context.ForTeams(teams, ColumnSumKernel<FilterGradientTerms>{
                                        terms, sums.parts, nullptr, false});
          }};
}

Kernel InOrder(std::vector<Kernel> kernels) {
  int64_t scratch_bytes = 0;
  for (const Kernel& kernel : kernels)
    scratch_bytes = std::max(scratch_bytes, kernel.scratch_bytes);
  return {scratch_bytes, [parts = std::move(kernels)](const Frame& frame) {
            for (const Kernel& part : parts) part.run(frame);
          }};
}

}  // namespace

Kernel Prepare(const Convolution& op, Context& context, Dnn& dnn) {
  if (const auto pass = Choose(Pass::kForward, op, dnn))
    return ThroughDnn(op, *pass, context);
  return PatchMatmul(op, op.x, /*backward=*/false, context);
}

Kernel Prepare(const ConvolutionGradient& op, Context& context, Dnn& dnn) {
  std::vector<Kernel> parts;
  if (op.out) {
    const auto pass = Choose(Pass::kImageGradient, op, dnn);
    parts.push_back(pass ? ThroughDnn(op, *pass, context)
                         : PatchMatmul(op, op.dy, /*backward=*/true, context));
  }
  ConvolutionGradient of_filters = op;
  of_filters.out = {};
  const auto pass = Choose(Pass::kFilterGradient, op, dnn);
  parts.push_back(pass ? ThroughDnn(of_filters, *pass, context)
                       : FilterGradientMatmul(op, context));
  if (op.bias_gradient) {
    const Windows& w = op.windows;
    parts.push_back(Prepare(
        SumRows{w.batch * w.out_pixels(), op.filters, op.dy, op.bias_gradient},
        context));
  }
  return InOrder(std::move(parts));
}

}  // namespace singa::cuda
