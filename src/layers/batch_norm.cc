// Batch normalisation per channel. In training each direction is three steps:
// this worker's sums, their sum over the batch, and applying them.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class BatchNormLayer final : public Layer {
 public:
  explicit BatchNormLayer(const LayerSetup& setup)
      : training_(setup.training()) {
    const ImageShape images = setup.RequireImages(2);
    rows_ = images.batch * images.pixels();
    total_rows_ = setup.part.whole * images.pixels();
    channels_ = images.channels;
    for (int i = 2; training_ && i < std::min(setup.conf.param_size(), 4); ++i)
      is_frozen_[i - 2] = setup.conf.param(i).lr_scale() == 0;
    if (setup.written_params % 2 != 0 || setup.written_params > 4) {
      throw setup.Error(
          "param", fmt::format("it has {} params, but batch norm takes none, "
                               "two (scale and shift) or four "
                               "(those, then the running mean and variance).",
                               setup.written_params));
    }
    traits_ = {.outputs = {setup.inputs[0]},
               .layout = LayerTraits::Wants::kChannelsLast,
               .features = LayerTraits::Features::kFromTheirOwn};
    for (const ParamRole role :
         {ParamRole::kScale, ParamRole::kBias, ParamRole::kRunningMean,
          ParamRole::kRunningVariance}) {
      traits_.params.push_back({role, {channels_}});
    }
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor x = ports.inputs[0];
    const Tensor sums = training_ ? Sum(emitter, {.x = x}) : Tensor{};
    moments_ = emitter.New(2 * channels_);
    std::vector<Tensor> p = ports.params;
    // Training only writes the running statistics, so a frozen one has a
    // stand-in.
    for (int i = 0; i < 2; ++i) {
      if (is_frozen_[i])
        p[2 + i] = emitter.Constant(std::vector<float>(channels_));
    }
    ports.outputs = {emitter.Compute(
        rows_ * channels_, BatchNorm{rows_, channels_, total_rows_, x, sums,
                                     p[0], p[1], p[2], p[3], moments_})};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    const Tensor x = ports.inputs[0];
    const Tensor dy = gradients.of_outputs[0];
    gradients.of_params[0] = emitter.New(channels_);
    gradients.of_params[1] = emitter.New(channels_);
    const Tensor sums =
        Sum(emitter, {.x = x,
                      .dy = dy,
                      .moments = moments_,
                      .shift_gradient = gradients.of_params[1],
                      .scale_gradient = gradients.of_params[0]});
    if (!gradients.wanted[0]) return;
    gradients.of_inputs[0] =
        emitter.Compute(rows_ * channels_,
                        BatchNormGradient{rows_, channels_, total_rows_, x, dy,
                                          moments_, sums, ports.params[0]});
  }

 private:
  Tensor Sum(Emitter& emitter, BatchNormSums op) const {
    op.rows = rows_;
    op.channels = channels_;
    op.sums = emitter.New<double>(2 * channels_);
    emitter.Emit(op);
    emitter.SumOverBatch(op.sums, 2 * channels_);
    return op.sums;
  }

  bool training_;
  int64_t rows_;
  int64_t total_rows_;
  int64_t channels_;
  std::array<bool, 2> is_frozen_{};  // The running mean and variance.
  Tensor moments_;
};

}  // namespace

std::unique_ptr<Layer> MakeBatchNorm(const LayerSetup& setup) {
  return std::make_unique<BatchNormLayer>(setup);
}

}  // namespace singa
