// The softmax of each flattened sample, or of equal parts of it.

#include <fmt/core.h>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class SoftmaxLayer final : public Layer {
 public:
  explicit SoftmaxLayer(const LayerSetup& setup) {
    setup.RequireSources(1);
    const int64_t batch = setup.inputs[0][0];
    const int64_t width = CountValues(setup.inputs[0]) / batch;
    const int64_t parts = setup.conf.softmax_conf().num_softmax_per_instance();
    if (width % parts != 0) {
      throw setup.Error("softmax_conf",
                        fmt::format("num_softmax_per_instance is {}, but its "
                                    "source {}. Use a divisor of {}.",
                                    parts, setup.Source(0), width));
    }
    rows_ = batch * parts;
    columns_ = width / parts;
    traits_ = {.outputs = {{batch, width}},
               .layout = LayerTraits::Wants::kPlain};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {emitter.Compute(
        rows_ * columns_, Softmax{rows_, columns_, ports.inputs[0]})};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs[0] = emitter.Compute(
        rows_ * columns_, SoftmaxGradient{rows_, columns_, ports.outputs[0],
                                          gradients.of_outputs[0]});
  }

 private:
  int64_t rows_;
  int64_t columns_;
};

}  // namespace

std::unique_ptr<Layer> MakeSoftmax(const LayerSetup& setup) {
  return std::make_unique<SoftmaxLayer>(setup);
}

}  // namespace singa
