// Turns each index into a row that is 1 there and 0 elsewhere.

#include "layers/indices.h"
#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class OneHotLayer final : public Layer {
 public:
  explicit OneHotLayer(const LayerSetup& setup)
      : vocabulary_(RequireVocabulary(setup, "onehot_conf",
                                      setup.conf.onehot_conf().vocab_size())),
        rows_(setup.inputs[0][0]) {
    traits_ = {.outputs = {{rows_, vocabulary_}},
               .layout = LayerTraits::Wants::kPlain,
               .index_limit = vocabulary_};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {emitter.Compute(
        rows_ * vocabulary_, OneHot{rows_, vocabulary_, ports.inputs[0]})};
  }

  // Indices have no gradient.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}

 private:
  int64_t vocabulary_;
  int64_t rows_;
};

}  // namespace

std::unique_ptr<Layer> MakeOneHot(const LayerSetup& setup) {
  return std::make_unique<OneHotLayer>(setup);
}

}  // namespace singa
