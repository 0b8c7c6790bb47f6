// The sum of the sources. A split is the sum of one: any layer may have several
// consumers, and receives the sum of their gradients.

#include <fmt/core.h>

#include "layers/kinds.h"

namespace singa {
namespace {

class AddLayer final : public Layer {
 public:
  explicit AddLayer(const LayerSetup& setup) {
    if (setup.inputs.empty())
      throw setup.Error("srclayers",
                        "it has no srclayers. List the layers to add.");
    for (int i = 1; i < std::ssize(setup.inputs); ++i) {
      if (setup.inputs[i] == setup.inputs[0]) continue;
      throw setup.Error(
          "srclayers",
          fmt::format("{} and {}. Layers that are added need the same shape.",
                      setup.Source(0), setup.Source(i)));
    }
    traits_.outputs = {setup.inputs[0]};
    traits_.features = LayerTraits::Features::kFromTheirOwn;
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const int64_t count = CountValues(traits_.outputs[0]);
    Tensor sum = ports.inputs[0];
    for (size_t i = 1; i < ports.inputs.size(); ++i) {
      sum = emitter.Compute(
          count, Elementwise{.count = count,
                             .x = sum,
                             .epilogue = {.addend = ports.inputs[i]}});
    }
    ports.outputs = {sum};
  }

  void Backward(Emitter& /*emitter*/, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs.assign(ports.inputs.size(), gradients.of_outputs[0]);
  }
};

}  // namespace

std::unique_ptr<Layer> MakeAdd(const LayerSetup& setup) {
  return std::make_unique<AddLayer>(setup);
}

std::unique_ptr<Layer> MakeSplit(const LayerSetup& setup) {
  setup.RequireSources(1);
  return MakeAdd(setup);
}

}  // namespace singa
