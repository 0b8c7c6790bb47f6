// Turns each index into that row of E (vocabulary, features).

#include <fmt/core.h>

#include "layers/indices.h"
#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class EmbeddingLayer final : public Layer {
 public:
  explicit EmbeddingLayer(const LayerSetup& setup) {
    const EmbeddingProto& options = setup.conf.embedding_conf();
    table_ = {RequireVocabulary(setup, "embedding_conf", options.vocab_size()),
              setup.OwnFeatures(options.feature_dim())};
    rows_ = setup.inputs[0][0];
    if (setup.written_params > 1) {
      throw setup.Error(
          "param", fmt::format("it has {} params, but kEmbedding takes only "
                               "its table. Remove the others.",
                               setup.written_params));
    }
    traits_ = {.outputs = {{rows_, table_.columns}},
               .params = {{ParamRole::kWeight,
                           {table_.vocabulary, table_.columns},
                           table_.columns,
                           /*feature_axis=*/1}},
               .layout = LayerTraits::Wants::kPlain,
               .features = LayerTraits::Features::kFromAll,
               .index_limit = table_.vocabulary};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {emitter.Compute(
        rows_ * table_.columns,
        Lookup{rows_, table_, ports.inputs[0], ports.params[0]})};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_params[0] = emitter.Compute(
        table_.count(), LookupGradient{rows_, table_, ports.inputs[0],
                                       gradients.of_outputs[0]});
  }

 private:
  TableShape table_;
  int64_t rows_;
};

}  // namespace

std::unique_ptr<Layer> MakeEmbedding(const LayerSetup& setup) {
  return std::make_unique<EmbeddingLayer>(setup);
}

}  // namespace singa
