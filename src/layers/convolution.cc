// Cross-correlation with zero padding. W is (filters, channels * ky * kx).

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// Below this many multiplications in a batch, under half a millisecond on two
// cores, speed is not worth the larger rounding error.
constexpr double kFastMultiplications = 1 << 25;

class ConvolutionLayer final : public Layer {
 public:
  explicit ConvolutionLayer(const LayerSetup& setup)
      : windows_(
            setup.WindowsOf("convolution_conf", setup.conf.convolution_conf())),
        filters_(
            setup.OwnFeatures(setup.conf.convolution_conf().num_filters())) {
    const int64_t taps = windows_.channels * windows_.area();
    traits_ = {.outputs = {{windows_.batch, filters_, windows_.y.out(),
                            windows_.x.out()}},
               .params = {{ParamRole::kWeight, {filters_, taps}, taps}},
               .layout = LayerTraits::Wants::kChannelsLast,
               .features = LayerTraits::Features::kFromAll};
    const double multiplications = static_cast<double>(setup.part.whole) *
                                   setup.conf.convolution_conf().num_filters() *
                                   static_cast<double>(windows_.out_pixels()) *
                                   static_cast<double>(taps);
    const JobProto& job = setup.job.proto();
    fast_ = job.has_fast_convolution()
                ? job.fast_convolution()
                : multiplications >= kFastMultiplications;
    if (setup.HasBias())
      traits_.params.push_back({ParamRole::kBias, {filters_}});
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {emitter.Compute(
        CountValues(traits_.outputs[0]),
        Convolution{
            .windows = windows_,
            .filters = filters_,
            .x = ports.inputs[0],
            .weights = ports.params[0],
            .bias = ports.params.size() > 1 ? ports.params[1] : Tensor{},
            .fast = fast_})};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    ConvolutionGradient op{windows_, filters_, ports.inputs[0], ports.params[0],
                           gradients.of_outputs[0]};
    op.fast = fast_;
    if (gradients.wanted[0])
      op.out = gradients.of_inputs[0] = emitter.New(
          windows_.batch * windows_.in_pixels() * windows_.channels);
    op.weights_gradient = gradients.of_params[0] =
        emitter.New(CountValues(traits_.params[0].shape));
    if (ports.params.size() > 1)
      op.bias_gradient = gradients.of_params[1] = emitter.New(filters_);
    emitter.Emit(op);
  }

 private:
  Windows windows_;
  int64_t filters_;
  bool fast_;
};

}  // namespace

std::unique_ptr<Layer> MakeConvolution(const LayerSetup& setup) {
  return std::make_unique<ConvolutionLayer>(setup);
}

}  // namespace singa
