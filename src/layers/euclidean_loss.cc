// The mean squared distance between predictions and targets. As in SINGA 0.3,
// the layer descends on half of what it reports, and targets get no gradient.

#include <fmt/core.h>

#include <algorithm>

#include "layers/kinds.h"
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

class EuclideanLossLayer final : public Layer {
 public:
  explicit EuclideanLossLayer(const LayerSetup& setup) {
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

  void Forward(Emitter& emitter, Ports& ports) override {
    difference_ = emitter.Compute(
        count_, Elementwise{.count = count_,
                            .x = ports.inputs[1],
                            .epilogue = {.addend = ports.inputs[0]},
                            .scale = -1});
    emitter.Emit(SumSquares{rows_, count_ / rows_, difference_,
                            emitter.NewMetric({"loss", "Loss"})});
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
  int64_t rows_;
  int64_t samples_;
  int64_t count_;
  Tensor difference_;
};

}  // namespace

std::unique_ptr<Layer> MakeEuclideanLoss(const LayerSetup& setup) {
  return std::make_unique<EuclideanLossLayer>(setup);
}

}  // namespace singa
