// y = x W' + b on flattened samples, with W (outputs, inputs); with
// `transpose`, y = x W + b with W (inputs, outputs).

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class InnerProductLayer final : public Layer {
 public:
  explicit InnerProductLayer(const LayerSetup& setup) {
    setup.RequireSources(1);
    const InnerProductProto& options = setup.conf.innerproduct_conf();
    batch_ = setup.inputs[0][0];
    inputs_ = CountValues(setup.inputs[0]) / batch_;
    outputs_ = setup.OwnFeatures(options.num_output());
    by_output_ = !options.transpose();
    traits_ = {.outputs = {{batch_, outputs_}},
               .params = {{ParamRole::kWeight,
                           by_output_ ? Shape{outputs_, inputs_}
                                      : Shape{inputs_, outputs_},
                           inputs_, by_output_ ? 0 : 1}},
               .layout = LayerTraits::Wants::kPlain,
               .features = LayerTraits::Features::kFromAll};
    if (setup.HasBias() && options.bias_term())
      traits_.params.push_back({ParamRole::kBias, {outputs_}});
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {emitter.Compute(
        batch_ * outputs_,
        Dense{batch_, inputs_, outputs_, by_output_, ports.inputs[0],
              ports.params[0],
              ports.params.size() > 1 ? ports.params[1] : Tensor{}})};
  }

  // The weights' gradient comes last, so that their update can be fused into
  // it.
  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    const Tensor x = ports.inputs[0];
    const Tensor dy = gradients.of_outputs[0];
    if (gradients.wanted[0]) {
      gradients.of_inputs[0] = emitter.Compute(
          batch_ * inputs_,
          Dense{batch_, outputs_, inputs_, !by_output_, dy, ports.params[0]});
    }
    if (ports.params.size() > 1)
      gradients.of_params[1] =
          emitter.Compute(outputs_, SumRows{batch_, outputs_, dy});
    gradients.of_params[0] = emitter.Compute(
        inputs_ * outputs_,
        by_output_ ? DenseWeightGradient{batch_, outputs_, inputs_, dy, x}
                   : DenseWeightGradient{batch_, inputs_, outputs_, x, dy});
  }

 private:
  int64_t batch_;
  int64_t inputs_;
  int64_t outputs_;
  bool by_output_;  // Whether each row of W belongs to an output.
};

}  // namespace

std::unique_ptr<Layer> MakeInnerProduct(const LayerSetup& setup) {
  return std::make_unique<InnerProductLayer>(setup);
}

}  // namespace singa
