#include "data/loader/target_scaling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "config/losses.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// The layer whose values are compared with those of `input`, or null.
const LayerProto* PredictionOf(const Job& job, const LayerProto& input) {
  const LayerProto* loss = LossOnLabels(job, input);
  return loss != nullptr && LossKindOf(*loss) == LossKind::kRegression
             ? TrainingLayer(job, loss->srclayers(0))
             : nullptr;
}

bool Applies(const LayerProto& layer, LayerType type,
             ActivationType activation) {
  return layer.type() == type || (layer.type() == kActivation &&
                                  layer.activation_conf().type() == activation);
}

// The least and greatest value of a bounded activation.
std::optional<std::pair<float, float>> BoundsOf(const LayerProto& layer) {
  if (Applies(layer, kSigmoid, SIGMOID) || layer.type() == kSoftmax)
    return {{0, 1}};
  if (Applies(layer, kSTanh, STANH)) return {{-1.7159F, 1.7159F}};
  if (layer.type() == kActivation && layer.activation_conf().type() == TANH)
    return {{-1, 1}};
  return std::nullopt;
}

}  // namespace

Scaling ScalingInReach(const Job& job, const LayerProto& input,
                       Scaling measured) {
  const LayerProto* prediction = PredictionOf(job, input);
  if (prediction == nullptr) return measured;
  const auto bounds = BoundsOf(*prediction);
  if (!bounds && !Applies(*prediction, kReLU, RELU)) return measured;
  for (size_t i = 0; i < measured.mean.size(); ++i) {
    const float mean = std::exchange(measured.mean[i], 0);
    // A ReLU reaches any target that keeps its sign.
    measured.deviation[i] =
        bounds ? 1 : std::hypot(mean, measured.deviation[i]);
    if (!bounds || (mean >= bounds->first && mean <= bounds->second)) continue;
    throw job.Error(
        *prediction, "",
        fmt::format("layer \"{}\" gives values from {} to {}, but the targets "
                    "in \"{}\" have a mean of {:g}; let the loss read the "
                    "source of that layer instead",
                    prediction->name(), bounds->first, bounds->second,
                    input.name(), mean));
  }
  return measured;
}

}  // namespace singa
