// The indices of each sample's best scores, best first.

#include "layers/indices.h"
#include "layers/kinds.h"

namespace singa {
namespace {

class ArgSortLayer final : public Layer {
 public:
  explicit ArgSortLayer(const LayerSetup& setup) {
    setup.RequireSources(1, "the scores");
    ranking_ = RequireRanking(setup);
    traits_ = {.outputs = {{ranking_.rows, ranking_.top}},
               .layout = LayerTraits::Wants::kPlain,
               .exact_outputs = true};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ranking_.x = ports.inputs[0];
    ports.outputs = {emitter.Compute(ranking_.rows * ranking_.top, ranking_)};
  }

  // Indices have no gradient.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}

 private:
  ArgSort ranking_;
};

}  // namespace

std::unique_ptr<Layer> MakeArgSort(const LayerSetup& setup) {
  return std::make_unique<ArgSortLayer>(setup);
}

}  // namespace singa
