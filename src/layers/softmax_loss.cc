// Cross-entropy of the softmax of logits. Its output is the probabilities.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "layers/kinds.h"
#include "layers/losses.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class ClassLossLayer final : public Layer {
 public:
  ClassLossLayer(const LayerSetup& setup, int64_t classes,
                 const SoftmaxLossProto& options, std::vector<float> weights)
      : options_(options),
        classes_(classes),
        rows_(setup.inputs[0][0]),
        samples_(setup.samples()),
        class_weights_(std::move(weights)) {
    traits_ = {.outputs = {{rows_, classes_}},
               .layout = LayerTraits::Wants::kPlain,
               .label_classes = classes_,
               .is_loss = true};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor logits = ports.inputs[0];
    if (!class_weights_.empty()) weights_ = emitter.Constant(class_weights_);
    ports.outputs = {
        emitter.Compute(rows_ * classes_, Softmax{rows_, classes_, logits})};
    emitter.Emit(CrossEntropy{rows_, classes_, options_.scale(),
                              options_.label_smoothing(), ports.outputs[0],
                              ports.labels, emitter.NewMetric({"loss", "Loss"}),
                              weights_});
    if (!options_.report_accuracy()) return;
    const Comparison comparison{Answer::kClass, classes_, logits, ports.labels,
                                options_.topk()};
    emitter.Emit(CountCorrect{rows_, classes_, options_.topk(), logits,
                              ports.labels,
                              emitter.NewMetric({.name = "accuracy",
                                                 .label = "accuracy",
                                                 .comparison = comparison})});
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    CrossEntropyGradient op{rows_,
                            classes_,
                            options_.scale() / static_cast<float>(samples_),
                            options_.label_smoothing(),
                            ports.outputs[0],
                            ports.labels};
    op.weights = weights_;
    op.mean_weight = static_cast<float>(
        std::accumulate(class_weights_.begin(), class_weights_.end(), 0.0) /
        static_cast<double>(classes_));
    gradients.of_inputs[0] = emitter.Compute(rows_ * classes_, op);
  }

 private:
  const SoftmaxLossProto& options_;
  int64_t classes_;
  int64_t rows_;
  int64_t samples_;
  std::vector<float> class_weights_;
  Tensor weights_;
};

// The weight of each class, or none. A training sample counts 1 on average.
// Dividing by each batch's own weights instead would cancel them in a batch of
// one class.
std::vector<float> ClassWeightsOf(const LayerSetup& setup, int64_t classes) {
  const SoftmaxLossProto& options = setup.conf.softmaxloss_conf();
  const auto& written = options.class_weight();
  if (written.empty() && !options.balance_classes()) return {};
  if (!written.empty() && written.size() != classes) {
    throw setup.Error("softmaxloss_conf",
                      fmt::format("it has {} class_weight, but {}. Write one "
                                  "for each of the {} classes, in their order.",
                                  written.size(), setup.Source(0), classes));
  }
  std::vector<double> shares(classes, 1 / static_cast<double>(classes));
  if (options.balance_classes() ||
      (setup.labels != nullptr && !setup.labels->shares.empty())) {
    const std::span<const double> measured =
        RequireShares(setup, "softmaxloss_conf");
    shares.assign(measured.begin(), measured.end());
    shares.resize(classes);
  }
  std::vector<float> weights = options.balance_classes()
                                   ? BalancedWeights(shares)
                                   : std::vector<float>(classes, 1);
  for (int i = 0; i < written.size(); ++i) weights[i] *= written[i];
  const double mean =
      std::inner_product(shares.begin(), shares.end(), weights.begin(), 0.0);
  if (mean <= 0) {
    throw setup.Error("softmaxloss_conf",
                      "no class of the training data has a weight, so nothing "
                      "would be learnt. Write a class_weight above 0.");
  }
  for (float& weight : weights) weight = static_cast<float>(weight / mean);
  return weights;
}

}  // namespace

std::vector<float> BalancedWeights(std::span<const double> shares) {
  const auto present = static_cast<double>(std::count_if(
      shares.begin(), shares.end(), [](double share) { return share > 0; }));
  std::vector<float> weights;
  weights.reserve(shares.size());
  for (const double share : shares)
    weights.push_back(share > 0 ? static_cast<float>(1 / (present * share))
                                : 1);
  return weights;
}

std::span<const double> RequireShares(const LayerSetup& setup,
                                      std::string_view field) {
  if (setup.labels != nullptr && !setup.labels->shares.empty())
    return setup.labels->shares;
  throw setup.Error(
      field,
      fmt::format("balance_classes needs the shares of the classes, which "
                  "\"{}\" does not count. Write the weights instead.",
                  setup.sources.back()));
}

std::unique_ptr<Layer> MakeClassLoss(const LayerSetup& setup, int64_t classes,
                                     const SoftmaxLossProto& options,
                                     std::vector<float> weights) {
  return std::make_unique<ClassLossLayer>(setup, classes, options,
                                          std::move(weights));
}

std::unique_ptr<Layer> MakeSoftmaxLoss(const LayerSetup& setup) {
  const SoftmaxLossProto& options = setup.conf.softmaxloss_conf();
  const int64_t classes =
      setup.RequireScores("softmaxloss_conf", options.topk());
  return MakeClassLoss(setup, classes, options, ClassWeightsOf(setup, classes));
}

}  // namespace singa
