// The activation functions, which fusion usually moves into an epilogue.

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

Activation FunctionOf(const LayerProto& conf) {
  if (conf.type() == kReLU)
    return Activation::Relu(conf.relu_conf().negative_slope());
  if (conf.type() == kSigmoid) return Activation::Sigmoid();
  if (conf.type() == kSTanh) return Activation::ScaledTanh();
  switch (conf.activation_conf().type()) {
    case SIGMOID:
      return Activation::Sigmoid();
    case TANH:
      return Activation::Tanh();
    case STANH:
      return Activation::ScaledTanh();
    default:
      return Activation::Relu(0);
  }
}

class ActivationLayer final : public Layer {
 public:
  explicit ActivationLayer(const LayerSetup& setup)
      : function_(FunctionOf(setup.conf)) {
    setup.RequireSources(1);
    traits_.outputs = setup.inputs;
    traits_.features = LayerTraits::Features::kFromTheirOwn;
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {
        Apply(emitter, ports.inputs[0], {.activation = function_})};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs[0] =
        Apply(emitter, gradients.of_outputs[0],
              {.derivative_at = ports.outputs[0], .derivative_of = function_});
  }

 private:
  Tensor Apply(Emitter& emitter, Tensor x, const Epilogue& epilogue) const {
    const int64_t count = CountValues(traits_.outputs[0]);
    return emitter.Compute(
        count, Elementwise{.count = count, .x = x, .epilogue = epilogue});
  }

  Activation function_;
};

}  // namespace

std::unique_ptr<Layer> MakeActivation(const LayerSetup& setup) {
  return std::make_unique<ActivationLayer>(setup);
}

}  // namespace singa
