#include "net/plan.h"

#include <algorithm>
#include <variant>

#include "base/text.h"
#include "net/passes.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// Throws if the net has parameters but none gets a gradient. `plan` is a
// training plan as Lower leaves it, and has a loss.
void RequireGradient(const Job& job, const Plan& plan) {
  const auto has_params = [](const LayerSummary& layer) {
    return !layer.params.empty();
  };
  const auto is_gradient = [](const Instruction& instruction) {
    return std::holds_alternative<GradientReady>(instruction.work);
  };
  const std::vector<Instruction>& work = plan.program.instructions;
  if (std::none_of(plan.layers.begin(), plan.layers.end(), has_params) ||
      std::any_of(work.begin(), work.end(), is_gradient)) {
    return;
  }
  const LayerProto& loss = *std::find_if(plan.layers.begin(), plan.layers.end(),
                                         [](const LayerSummary& layer) {
                                           return layer.traits.is_loss;
                                         })
                                ->conf;
  throw job.Error(
      loss, "srclayers",
      "layer \"" + loss.name() +
          "\": no parameter affects its first source, so none gets a gradient "
          "and nothing would be learnt. In the srclayers of a loss the "
          "prediction comes first, then the target.");
}

}  // namespace

// Labels come last, and may pass through the wiring of time steps.
const LayerProto* LabelInputOf(const Plan& plan, const LayerSummary& layer) {
  const LayerSummary* source = &layer;
  while (!source->sources.empty())
    source = &plan.layers[source->sources.back().node];
  return source->conf;
}

std::string DescribeLargestLayer(const Plan& plan) {
  int64_t most = 0;
  int layer = 0;
  for (Instruction instruction : plan.program.instructions) {
    instruction.Operands([&](Tensor tensor, Access) {
      if (plan.program.tensors[tensor.id].bytes <= most) return;
      most = plan.program.tensors[tensor.id].bytes;
      layer = instruction.layer;
    });
  }
  return "The largest tensor, of " + BytesText(most) + ", is in layer \"" +
         plan.layers.at(layer).conf->name() + "\"";
}

bool MixesSamples(const Job& job, const PlanRequest& request) {
  const Graph graph = InferShapes(job, request);
  return std::any_of(graph.begin(), graph.end(), [](const Node& node) {
    return node.traits().why_whole == kMixesSamples;
  });
}

Plan MakePlan(const Job& job, const PlanRequest& request, ParamTable& params) {
  Graph graph = InferShapes(job, request);
  BindParams(job, request.phase, graph, params);
  Plan plan = Lower(Partition(graph, request, params), request, params);
  UseLookups(plan.program);
  if (request.keep_predictions) KeepPredictions(job, plan);
  if (request.phase == kTrain && request.splits.empty())
    RequireGradient(job, plan);
  if (request.phase == kTrain && job.proto().train_one_batch().has_user_alg())
    DeferUpdates(plan);
  if (request.local_update)
    UpdateLocally(job, *request.local_update, params, plan.program);
  Fuse(plan.program);
  SendEarly(plan.program);
  plan.program.ungrouped = plan.program.instructions;
  if (request.fusion_groups) MakeFusionGroups(plan.program);
  PlanMemory(plan.program);
  return plan;
}

}  // namespace singa
