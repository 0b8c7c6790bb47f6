// A confusion matrix needs each row's best class. The device finds it, so that
// the logits need not come to the host.

#include <algorithm>

#include "layers/kinds.h"
#include "net/param_layout.h"
#include "net/passes.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// The first layer of `kind` that has an accuracy.
std::optional<PredictionPort> FindAccuracy(const Plan& plan,
                                           bool (*kind)(const LayerProto&)) {
  for (const LayerSummary& layer : plan.layers) {
    if (!kind(*layer.conf) || layer.traits.label_classes < 2) continue;
    for (size_t i = 0; i < plan.metrics.size(); ++i) {
      if (plan.metrics[i].layer == layer.conf->name() &&
          plan.metrics[i].spec.name == "accuracy")
        return PredictionPort{i, layer.traits.label_classes};
    }
  }
  return std::nullopt;
}

}  // namespace

void KeepPredictions(Plan& plan) {
  plan.predictions = FindAccuracy(
      plan, [](const LayerProto& layer) { return layer.type() == kAccuracy; });
  if (!plan.predictions) plan.predictions = FindAccuracy(plan, IsSoftmaxLoss);
  if (!plan.predictions) return;

  PredictionPort& port = plan.predictions.value();
  std::vector<Instruction>& work = plan.program.instructions;
  const auto found =
      std::find_if(work.begin(), work.end(), [&](Instruction& each) {
        const auto* count = each.As<CountCorrect>();
        return count != nullptr &&
               count->total == plan.metrics[port.metric].total;
      });
  if (found == work.end()) return;

  const CountCorrect count = *found->As<CountCorrect>();
  const TensorPlan column{count.rows * kFloatBytes, TensorPlan::Storage::kKept};
  port.predictions = plan.program.Add(column);
  port.labels = plan.program.Add(column);
  const ArgSort rank{count.rows, count.classes, 1, count.scores,
                     port.predictions};
  const CopyColumns copy{1, count.rows,  count.labels, count.rows,
                         0, port.labels, count.rows,   0};
  work.insert(found + 1, {{rank, found->layer}, {copy, found->layer}});
}

}  // namespace singa
