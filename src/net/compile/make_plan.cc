#include "net/compile/make_plan.h"

#include <algorithm>
#include <vector>

#include "config/topology.h"
#include "net/parallel/partition.h"
#include "net/passes/passes.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// Throws if the net has parameters but none gets a gradient. `plan` is a
// training plan as Lower leaves it, and has a loss.
void RequireGradient(const Job& job, const Plan& plan,
                     const ParamTable& params) {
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
  if (std::ranges::any_of(params, &StoredParam::frozen)) {
    throw job.Error(job.proto(), "neuralnet",
                    "every layer whose parameters affect the loss is frozen, "
                    "so nothing would be learnt. Remove frozen from one, or "
                    "add a kInnerProduct to train.");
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

Plan MakePlan(const Job& job, const PlanRequest& request, ParamTable& params) {
  LayerGraph graph = InferShapes(job, request);
  BindParams(job, request.phase, graph, params);
  Plan plan = Lower(Partition(graph, request, params), request, params);
  UseLookups(plan.program);
  if (request.keep_predictions) KeepPredictions(job, plan);
  if (request.phase == kTrain && request.splits.empty())
    RequireGradient(job, plan, params);
  if (request.phase == kTrain && job.proto().train_one_batch().has_user_alg())
    DeferUpdates(plan);
  if (const UpdaterProto& updater = job.proto().updater();
      request.phase == kTrain && updater.has_clip_norm() &&
      !request.leaves_clipping)
    ClipGradients(updater.clip_norm(), request, params, plan);
  if (request.local_update)
    UpdateLocally(job, *request.local_update, params, plan.program);
  ClipInUpdates(plan.program);
  Fuse(plan.program);
  if (request.bfloat16 && !request.tuned_cpu) StoreInBfloat16(params, plan);
  // NCCL needs each send beside the receives of the same exchange.
  if (!UsesGpus(job.proto(), request.workers)) SendEarly(plan.program);
  plan.program.ungrouped = plan.program.instructions;
  if (request.tuned_cpu) {
    MakeFusionGroups(plan.program);
    JoinSumsToConvolutions(plan.program);
    if (request.bfloat16) SaveInBfloat16(plan);
    RunSideBySide(plan.program);
  }
  if (request.joints) MakeJoints(params, plan.program);
  PlanMemory(plan.program);
  return plan;
}

Plan LowerInference(const LayerGraph& graph, const PlanRequest& request,
                    const ParamTable& params) {
  Plan plan = Lower(Partition(graph, request, params), request, params);
  UseLookups(plan.program);
  Fuse(plan.program);
  if (request.tuned_cpu) MakeFusionGroups(plan.program);
  PlanMemory(plan.program);
  return plan;
}

}  // namespace singa
