// Reports the fraction of samples whose label is among the best scores. If a
// layer reads it, its output is their indices.

#include "config/losses.h"
#include "layers/indices.h"
#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class AccuracyLayer final : public Layer {
 public:
  explicit AccuracyLayer(const LayerSetup& setup)
      : top_(setup.conf.argsort_conf().topk()) {
    traits_ = {.layout = LayerTraits::Wants::kPlain,
               .label_classes = setup.RequireScores("argsort_conf", top_)};
    rows_ = setup.inputs[0][0];
    reads_logits_ = !GivesProbabilities(*setup.first_source) &&
                    LossKindOf(*setup.first_source) != LossKind::kSigmoid;
    if (setup.consumers == 0) return;
    ranking_ = RequireRanking(setup);
    traits_.outputs = {{rows_, top_}};
    traits_.exact_outputs = true;
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Comparison comparison{
        Answer::kClass, traits_.label_classes, ports.inputs[0], ports.labels,
        top_,           reads_logits_};
    emitter.Emit(CountCorrect{rows_, traits_.label_classes, top_,
                              ports.inputs[0], ports.labels,
                              emitter.NewMetric({.name = "accuracy",
                                                 .label = "accuracy",
                                                 .comparison = comparison})});
    if (traits_.outputs.empty()) return;
    ranking_.x = ports.inputs[0];
    ports.outputs = {emitter.Compute(rows_ * top_, ranking_)};
  }

  // Indices have no gradient.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}

 private:
  int64_t top_;
  int64_t rows_;
  bool reads_logits_;
  ArgSort ranking_;
};

}  // namespace

std::unique_ptr<Layer> MakeAccuracy(const LayerSetup& setup) {
  return std::make_unique<AccuracyLayer>(setup);
}

}  // namespace singa
