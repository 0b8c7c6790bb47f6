// Cross-entropy of the softmax of logits. Its output is the probabilities.

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class SoftmaxLossLayer final : public Layer {
 public:
  explicit SoftmaxLossLayer(const LayerSetup& setup)
      : options_(setup.conf.softmaxloss_conf()),
        classes_(setup.RequireScores("softmaxloss_conf", options_.topk())),
        rows_(setup.inputs[0][0]),
        samples_(setup.samples()) {
    traits_ = {.outputs = {{rows_, classes_}},
               .layout = LayerTraits::Wants::kPlain,
               .label_classes = classes_,
               .is_loss = true};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor logits = ports.inputs[0];
    ports.outputs = {
        emitter.Compute(rows_ * classes_, Softmax{rows_, classes_, logits})};
    emitter.Emit(CrossEntropy{
        rows_, classes_, options_.scale(), options_.label_smoothing(),
        ports.outputs[0], ports.labels, emitter.NewMetric({"loss", "Loss"})});
    if (!options_.report_accuracy()) return;
    emitter.Emit(CountCorrect{rows_, classes_, options_.topk(), logits,
                              ports.labels,
                              emitter.NewMetric({"accuracy", "accuracy"})});
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs[0] = emitter.Compute(
        rows_ * classes_,
        CrossEntropyGradient{
            rows_, classes_, options_.scale() / static_cast<float>(samples_),
            options_.label_smoothing(), ports.outputs[0], ports.labels});
  }

 private:
  const SoftmaxLossProto& options_;
  int64_t classes_;
  int64_t rows_;
  int64_t samples_;
};

}  // namespace

std::unique_ptr<Layer> MakeSoftmaxLoss(const LayerSetup& setup) {
  return std::make_unique<SoftmaxLossLayer>(setup);
}

}  // namespace singa
