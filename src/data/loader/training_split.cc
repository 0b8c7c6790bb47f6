#include "data/loader/training_split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/dataset/hold_out.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

bool Classifies(const Job& job) {
  const auto& layers = job.proto().neuralnet().layer();
  return std::any_of(layers.begin(), layers.end(), [](const LayerProto& layer) {
    return layer.type() == kSoftmaxLoss;
  });
}

// Format version 1 drew the hold-out by position, so it holds only for the same
// data.
Subset HoldOutOfVersion1(const Job& job, const StoreProto& conf,
                         int64_t records, const InputRecipe& before,
                         InputRecipe& recipe) {
  const float share = conf.validation_share();
  if (before.digest == 0) {
    recipe.hold_out = {share, job.proto().seed()};
  } else if (before.digest != recipe.digest || before.hold_out.share != share) {
    throw job.Error(
        conf, "validation_share",
        "the model began in format version 1, whose hold-out is by position, "
        "and the data or validation_share has changed since; restore it, or "
        "start a new run from the model with checkpoint_path");
  }
  return Subset::Drawn(RandomKey(recipe.hold_out.seed).With("validation"),
                       records,
                       std::llround(share * static_cast<double>(records)));
}

HoldOutRule RuleSoFar(const Job& job, const StoreProto& conf,
                      const InputMetadata* model, bool is_new_run,
                      uint64_t digest) {
  if (model == nullptr || model->recipe.digest == 0)
    return {.seed = job.proto().seed()};
  const HoldOutRule& rule = model->recipe.hold_out;
  if (conf.validation_share() <= rule.share && !model->from_version_1)
    return rule;
  if (is_new_run && (model->recipe.digest != digest || model->from_version_1))
    return {.seed = job.proto().seed()};
  throw job.Error(
      conf, "validation_share",
      fmt::format("validation_share is {}, but the model had {} and so has "
                  "trained on some of that hold-out; write at most {}, "
                  "validate on a file of its own, or train from nothing",
                  conf.validation_share(), rule.share, rule.share));
}

}  // namespace

Subset SplitForTraining(const Job& job, const LayerProto& layer,
                        std::span<const DataSet* const> sets,
                        const InputMetadata* model, bool is_new_run,
                        InputMetadata& metadata) {
  const StoreProto& conf = layer.store_conf();
  const float share = conf.validation_share();
  const int64_t records = sets.front()->summary().samples;
  InputRecipe& recipe = metadata.recipe;
  if (share == 0) {
    recipe.hold_out = {};
    return Subset::All(records);
  }
  if (!metadata.from_version_1)
    recipe.hold_out = RuleSoFar(job, conf, model, is_new_run, recipe.digest);
  const Subset held =
      metadata.from_version_1
          ? HoldOutOfVersion1(job, conf, records, model->recipe, recipe)
          : HoldOut(sets, share, Classifies(job), recipe.hold_out);
  if (held.size() > 0 && held.size() < records) return held.Rest();
  throw job.Error(
      conf, "validation_share",
      fmt::format(
          "a validation_share of {} of the {} sample{} leaves none for {}, as "
          "copies of a sample or frames of an utterance stay together and "
          "every class is trained on; change it, or use more data",
          share, records, records == 1 ? "" : "s",
          held.size() == 0 ? "validation" : "training"));
}

}  // namespace singa
