// Cross-entropy of yes/no answers. Its output is the probabilities.
//
// For two classes the one logit z stands for the logits (0, z), whose softmax
// is (1 - sigmoid(z), sigmoid(z)). So all else sees a classifier like any
// other.

#include <fmt/core.h>

#include <array>

#include "layers/kinds.h"
#include "layers/losses.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

Tensor AsTwoLogits(Emitter& emitter, Tensor logit, int64_t rows) {
  const Tensor logits = emitter.Compute(
      2 * rows, CopyColumns{.rows = rows, .columns = 1, .out_width = 2});
  emitter.Emit(CopyColumns{rows, 1, logit, 1, 0, logits, 2, 1});
  return logits;
}

class TwoClassLossLayer final : public Layer {
 public:
  TwoClassLossLayer(const LayerSetup& setup, std::vector<float> weights)
      : rows_(setup.inputs[0][0]),
        softmax_(MakeClassLoss(setup, 2, SoftmaxLossProto::default_instance(),
                               std::move(weights))) {
    traits_ = softmax_->traits();
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    Ports own = ports;
    own.inputs[0] = AsTwoLogits(emitter, ports.inputs[0], rows_);
    softmax_->Forward(emitter, own);
    ports.outputs = own.outputs;
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    softmax_->Backward(emitter, ports, gradients);
    gradients.of_inputs[0] = emitter.Compute(
        rows_, CopyColumns{rows_, 1, gradients.of_inputs[0], 2, 1, {}, 1, 0});
  }

 private:
  int64_t rows_;
  std::unique_ptr<Layer> softmax_;
};

// The output of a kSigmoidLoss, in a net that has no labels to compare it with.
class SigmoidProbabilitiesLayer final : public Layer {
 public:
  explicit SigmoidProbabilitiesLayer(const LayerSetup& setup)
      : rows_(setup.inputs[0][0]),
        count_(CountValues(setup.inputs[0])),
        has_classes_(count_ == rows_ && !setup.labels->are_targets) {
    traits_ = {.outputs = {{rows_, has_classes_ ? 2 : count_ / rows_}},
               .layout = LayerTraits::Wants::kPlain};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor x = ports.inputs[0];
    ports.outputs = {
        has_classes_
            ? emitter.Compute(2 * rows_,
                              Softmax{rows_, 2, AsTwoLogits(emitter, x, rows_)})
            : emitter.Compute(
                  count_,
                  Elementwise{
                      .count = count_,
                      .x = x,
                      .epilogue = {.activation = Activation::Sigmoid()}})};
  }

  // No gradient flows into the output of a loss.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}

 private:
  int64_t rows_;
  int64_t count_;
  bool has_classes_;
};

// The weights of no for `width` labels, and then those of yes.
std::vector<float> YesNoWeightsOf(const LayerSetup& setup, int64_t width) {
  const SigmoidLossProto& options = setup.conf.sigmoidloss_conf();
  const auto& written = options.positive_weight();
  if (written.size() > 1 && written.size() != width) {
    throw setup.Error("sigmoidloss_conf",
                      fmt::format("it has {} positive_weight, but {}. Write "
                                  "one, or one for each output.",
                                  written.size(), setup.Source(0)));
  }
  const LabelSignature& labels = *setup.labels;
  std::vector<double> shares(labels.are_targets ? width : 2, 0.5);
  if (options.balance_classes()) {
    const std::span<const double> measured =
        RequireShares(setup, "sigmoidloss_conf");
    shares.assign(measured.begin(), measured.end());
    shares.resize(labels.are_targets ? width : 2);
  }
  std::vector<float> weights(2 * width);
  for (int i = 0; i < width; ++i) {
    const double yes = shares[labels.are_targets ? i : labels.positive_class];
    const std::vector<float> pair = BalancedWeights(std::array{1 - yes, yes});
    weights[i] = pair[0];
    weights[width + i] =
        pair[1] * (written.empty() ? 1 : written[i % written.size()]);
  }
  return weights;
}

}  // namespace

std::unique_ptr<Layer> MakeSigmoidLoss(const LayerSetup& setup) {
  const int64_t width = setup.RequireScores("", 1);
  const LabelSignature* labels = setup.labels;
  if (labels == nullptr) {
    throw setup.Error(
        "srclayers",
        fmt::format("its second source \"{}\" is not an input layer, so it has "
                    "no labels. List the scores first, then the input layer.",
                    setup.sources[1]));
  }
  if (labels->are_targets)
    return MakePointwiseLoss(setup, {LossFunction::Kind::kSigmoid},
                             YesNoWeightsOf(setup, width));
  if (labels->count > 2) {
    throw setup.Error(
        "type",
        fmt::format("kSigmoidLoss tells two classes apart, but \"{}\" has {}. "
                    "Use kSoftmaxLoss; or if the labels are two numbers other "
                    "than 0 and 1, write label_type: kClassName.",
                    setup.sources[1], labels->count));
  }
  if (width > 1) {
    throw setup.Error(
        "srclayers",
        fmt::format("kSigmoidLoss takes one score for two classes, but {}. "
                    "Write num_output: 1 there; or for several yes/no labels, "
                    "a label_column for each.",
                    setup.Source(0)));
  }
  std::vector<float> weights = YesNoWeightsOf(setup, 1);
  if (labels->positive_class == 0) std::swap(weights[0], weights[1]);
  return std::make_unique<TwoClassLossLayer>(setup, std::move(weights));
}

std::unique_ptr<Layer> MakeSigmoidProbabilities(const LayerSetup& setup) {
  return std::make_unique<SigmoidProbabilitiesLayer>(setup);
}

}  // namespace singa
