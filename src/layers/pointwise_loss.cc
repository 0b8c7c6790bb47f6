// The losses that compare each output with a target. Targets get no gradient.

#include <fmt/core.h>

#include <algorithm>

#include "layers/kinds.h"
#include "layers/losses.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

bool TargetIsInputLayer(const LayerSetup& setup) {
  const auto& layers = setup.job.proto().neuralnet().layer();
  return std::any_of(
      layers.begin(), layers.end(), [&](const LayerProto& layer) {
        return layer.name() == setup.sources[1] && layer.has_store_conf();
      });
}

class TargetLossLayer : public Layer {
 protected:
  explicit TargetLossLayer(const LayerSetup& setup)
      : compares_labels_(setup.values_are_labels) {
    setup.RequireSources(2, "the prediction, then the target");
    rows_ = setup.inputs[0][0];
    samples_ = setup.samples();
    count_ = CountValues(setup.inputs[0]);
    if (setup.inputs[1][0] != rows_ || CountValues(setup.inputs[1]) != count_) {
      const char* hint = TargetIsInputLayer(setup)
                             ? " An input layer gives its targets if it has "
                               "label_type: kRealValue, and else its values. "
                               "num_output: -1 fits a layer to the targets."
                             : "";
      throw setup.Error("srclayers",
                        fmt::format("{} and {}. Prediction and target need the "
                                    "same batch size and the same "
                                    "number of values per sample.{}",
                                    setup.Source(0), setup.Source(1), hint));
    }
    traits_ = {.layout = LayerTraits::Wants::kPlain, .is_loss = true};
  }

  // The total of the loss. An autoencoder's outputs are not scored.
  Tensor NewLoss(Emitter& emitter, Answer answer, Tensor outputs,
                 Tensor targets) const {
    MetricSpec spec{"loss", "Loss"};
    if (compares_labels_)
      spec.comparison = Comparison{answer, count_ / rows_, outputs, targets};
    return emitter.NewMetric(spec);
  }

  int64_t rows_;
  int64_t samples_;
  int64_t count_;

 private:
  bool compares_labels_;
};

// The mean squared distance. As in SINGA 0.3, the layer descends on half of
// what it reports.
class EuclideanLossLayer final : public TargetLossLayer {
 public:
  explicit EuclideanLossLayer(const LayerSetup& setup)
      : TargetLossLayer(setup) {}

  void Forward(Emitter& emitter, Ports& ports) override {
    difference_ = emitter.Compute(
        count_, Elementwise{.count = count_,
                            .x = ports.inputs[1],
                            .epilogue = {.addend = ports.inputs[0]},
                            .scale = -1});
    emitter.Emit(SumSquares{
        rows_, count_ / rows_, difference_,
        NewLoss(emitter, Answer::kValues, ports.inputs[0], ports.inputs[1])});
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    if (!gradients.wanted[0]) return;
    gradients.of_inputs[0] = emitter.Compute(
        count_, Elementwise{.count = count_,
                            .x = difference_,
                            .scale = 1 / static_cast<float>(samples_)});
  }

 private:
  Tensor difference_;
};

class PointwiseLossLayer final : public TargetLossLayer {
 public:
  PointwiseLossLayer(const LayerSetup& setup, LossFunction function,
                     std::vector<float> weights)
      : TargetLossLayer(setup),
        loss_{function, rows_, count_ / rows_},
        weights_(std::move(weights)) {
    weights_.resize(2 * loss_.columns, 1);
    loss_.scale = 1 / static_cast<float>(loss_.columns);
    if (function.kind == LossFunction::Kind::kSigmoid)
      traits_.outputs = {{rows_, loss_.columns}};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    loss_.x = ports.inputs[0];
    loss_.targets = ports.inputs[1];
    loss_.weights = emitter.Constant(weights_);
    Answer answer = Answer::kValues;
    Tensor outputs = loss_.x;
    if (!traits_.outputs.empty()) {
      answer = Answer::kYesOrNo;
      outputs = emitter.Compute(
          count_,
          Elementwise{.count = count_,
                      .x = loss_.x,
                      .epilogue = {.activation = Activation::Sigmoid()}});
      ports.outputs = {outputs};
    }
    emitter.Emit(
        PointwiseLoss{loss_, NewLoss(emitter, answer, outputs, loss_.targets)});
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    if (!gradients.wanted[0]) return;
    PointwiseLossGradient op{loss_};
    op.loss.scale /= static_cast<float>(samples_);
    gradients.of_inputs[0] = emitter.Compute(count_, op);
  }

 private:
  LossOperands loss_;
  std::vector<float> weights_;
};

}  // namespace

std::unique_ptr<Layer> MakePointwiseLoss(const LayerSetup& setup,
                                         LossFunction function,
                                         std::vector<float> weights) {
  return std::make_unique<PointwiseLossLayer>(setup, function,
                                              std::move(weights));
}

std::unique_ptr<Layer> MakeAbsoluteLoss(const LayerSetup& setup) {
  return MakePointwiseLoss(setup, {LossFunction::Kind::kAbsolute});
}

std::unique_ptr<Layer> MakeHuberLoss(const LayerSetup& setup) {
  return MakePointwiseLoss(
      setup, {LossFunction::Kind::kHuber, setup.conf.huberloss_conf().delta()});
}

std::unique_ptr<Layer> MakeEuclideanLoss(const LayerSetup& setup) {
  return std::make_unique<EuclideanLossLayer>(setup);
}

}  // namespace singa
