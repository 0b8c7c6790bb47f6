// Local response normalisation across channels.

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class LrnLayer final : public Layer {
 public:
  explicit LrnLayer(const LayerSetup& setup) {
    const ImageShape images = setup.RequireImages(2);
    const LRNProto& options = setup.conf.lrn_conf();
    window_ = {images.batch * images.pixels(),
               images.channels,
               options.local_size(),
               options.alpha(),
               options.beta(),
               options.knorm()};
    traits_ = {.outputs = {setup.inputs[0]},
               .layout = LayerTraits::Wants::kChannelsLast};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {emitter.Compute(window_.pixels * window_.channels,
                                     Lrn{window_, ports.inputs[0]})};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs[0] = emitter.Compute(
        window_.pixels * window_.channels,
        LrnGradient{window_, ports.inputs[0], gradients.of_outputs[0]});
  }

 private:
  LrnWindow window_;
};

}  // namespace

std::unique_ptr<Layer> MakeLrn(const LayerSetup& setup) {
  return std::make_unique<LrnLayer>(setup);
}

}  // namespace singa
