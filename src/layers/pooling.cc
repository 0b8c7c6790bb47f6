// Max and average pooling. Output sizes round down.

#include <fmt/core.h>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

PoolKind KindOf(const LayerProto& conf) {
  if (conf.pooling_conf().pool() == PoolingProto::MAX) return PoolKind::kMax;
  return conf.pooling_conf().count_include_pad() ? PoolKind::kAverage
                                                 : PoolKind::kAverageInside;
}

class PoolingLayer final : public Layer {
 public:
  explicit PoolingLayer(const LayerSetup& setup)
      : windows_(setup.WindowsOf("pooling_conf", setup.conf.pooling_conf())),
        kind_(KindOf(setup.conf)),
        training_(setup.training()) {
    for (const WindowAxis& axis : {windows_.y, windows_.x}) {
      if (axis.pad < axis.kernel) continue;
      throw setup.Error("pooling_conf",
                        fmt::format("pad is {} and kernel is {}, so some "
                                    "windows would hold only padding. "
                                    "Use a pad below the kernel size.",
                                    axis.pad, axis.kernel));
    }
    traits_ = {.outputs = {{windows_.batch, windows_.channels, windows_.y.out(),
                            windows_.x.out()}},
               .layout = LayerTraits::Wants::kChannelsLast,
               .features = LayerTraits::Features::kFromTheirOwn};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const int64_t count = CountValues(traits_.outputs[0]);
    if (training_ && kind_ == PoolKind::kMax)
      argmax_ = emitter.New<int32_t>(count);
    ports.outputs = {emitter.Compute(count, Pool{.windows = windows_,
                                                 .kind = kind_,
                                                 .x = ports.inputs[0],
                                                 .argmax = argmax_})};
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    gradients.of_inputs[0] = emitter.Compute(
        windows_.batch * windows_.in_pixels() * windows_.channels,
        PoolGradient{windows_, kind_, gradients.of_outputs[0], argmax_});
  }

 private:
  Windows windows_;
  PoolKind kind_;
  bool training_;
  Tensor argmax_;
};

}  // namespace

std::unique_ptr<Layer> MakePooling(const LayerSetup& setup) {
  return std::make_unique<PoolingLayer>(setup);
}

}  // namespace singa
