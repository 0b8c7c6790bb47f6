#include "train/plan/own_samples.h"

#include <fmt/core.h>

#include "data/records/output_path.h"
#include "proto/job.pb.h"
#include "train/plan/layer_metadata.h"

namespace singa {
namespace {

bool GivesTrainingSamples(const Job& job, const RunPlan& run,
                          const PhasePlan& plan, size_t input) {
  const LayerProto& layer = *plan.net.inputs[input].conf;
  const InputMetadata* model =
      FindMetadata(job, plan.phase, layer, run.metadata);
  if (!InPhase(layer, kTrain)) {
    const auto& paths = layer.store_conf().path();
    return model != nullptr &&
           ShareAFile({paths.begin(), paths.end()}, model->recipe.paths);
  }
  if (layer.store_conf().validation_share() > 0) return false;
  if (run.train) return true;
  // For -test, the training layer may have been given other data since.
  if (model == nullptr || model->recipe.digest == 0) return false;
  const InputRecipe& own = plan.loaders[input]->metadata()->recipe;
  return own.digest == model->recipe.digest ||
         ShareAFile(own.paths, model->recipe.paths);
}

}  // namespace

void RefuseTrainingSamples(const Job& job, const RunPlan& run,
                           const PhasePlan& plan) {
  if (plan.net.metrics.empty() || plan.loaders.empty()) return;
  for (size_t input = 0; input < plan.loaders.size(); ++input) {
    if (!GivesTrainingSamples(job, run, plan, input)) return;
  }
  const LayerProto& input = *plan.net.inputs.front().conf;
  throw job.Error(
      input, "",
      fmt::format("layer \"{}\" would give the {} the training samples, which "
                  "says nothing about new ones. Give that net an input layer "
                  "of this name with other data, as in include: {}{}",
                  input.name(), PhaseName(plan.phase), Phase_Name(plan.phase),
                  input.has_store_conf()
                      ? ", or hold samples out with validation_share: 0.1"
                      : ""));
}

}  // namespace singa
