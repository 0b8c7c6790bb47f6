// Inverted dropout: it scales in training, and is the identity otherwise.

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class DropoutLayer final : public Layer {
 public:
  explicit DropoutLayer(const LayerSetup& setup)
      : ratio_(setup.training() ? setup.conf.dropout_conf().dropout_ratio()
                                : 0),
        key_(setup.Key()) {
    setup.RequireSources(1);
    traits_.outputs = setup.inputs;
    traits_.features = LayerTraits::Features::kFromTheirOwn;
    const Shape& shape = setup.inputs[0];
    first_value_ =
        setup.first_feature * (CountValues(shape) / shape[0] / shape[1]);
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {Mask(emitter, ports.layout, ports.inputs[0])};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs[0] =
        Mask(emitter, ports.layout, gradients.of_outputs[0]);
  }

 private:
  Tensor Mask(Emitter& emitter, Layout layout, Tensor x) const {
    if (ratio_ == 0) return x;
    const Shape& shape = traits_.outputs[0];
    const int64_t count = CountValues(shape);
    const ImageShape images = ImageShape::Of(shape);
    const int64_t pixels =
        layout == Layout::kChannelsLast && images.channels > 1 ? images.pixels()
                                                               : 1;
    return emitter.Compute(count,
                           Dropout{.batch = images.batch,
                                   .pixels = pixels,
                                   .channels = count / images.batch / pixels,
                                   .ratio = ratio_,
                                   .key = key_,
                                   .x = x,
                                   .first_value = first_value_});
  }

  float ratio_;
  SampleKeys key_;
  int64_t first_value_;
};

}  // namespace

std::unique_ptr<Layer> MakeDropout(const LayerSetup& setup) {
  return std::make_unique<DropoutLayer>(setup);
}

}  // namespace singa
