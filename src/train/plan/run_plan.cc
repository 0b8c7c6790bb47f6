#include "train/plan/run_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "data/dataset/feature_names.h"
#include "data/records/mean_image.h"
#include "layers/setup.h"
#include "net/parallel/planner.h"
#include "net/params/param_store.h"
#include "optim/outer_step.h"
#include "optim/updater.h"
#include "train/plan/layer_metadata.h"
#include "train/plan/learnable.h"
#include "train/plan/own_samples.h"
#include "train/plan/pairing.h"
#include "train/plan/user_algorithm.h"

namespace singa {
namespace {

bool AreOfOneSize(const DataLoader& a, const DataLoader& b) {
  return a.samples() == b.samples() && a.batch_size() == b.batch_size();
}

// One pass has to end at the same sample in every input.
void RequireEqualSets(const Job& job, const PhasePlan& plan) {
  const char* const field =
      plan.phase == kTest ? "test_steps" : "validate_steps";
  if (plan.loaders.empty()) {
    throw job.Error(
        job.proto(), field,
        fmt::format("the {} net has no built-in input layer, so its set has no "
                    "known end; write a number of batches as {}",
                    PhaseName(plan.phase), field));
  }
  for (size_t i = 1; i < plan.loaders.size(); ++i) {
    const DataLoader& first = *plan.loaders[0];
    const DataLoader& other = *plan.loaders[i];
    if (AreOfOneSize(first, other)) continue;
    throw job.Error(
        job.proto(), field,
        fmt::format("a pass over the whole {} set needs inputs of one size, "
                    "but \"{}\" has {} samples in batches of {} and \"{}\" has "
                    "{} in batches of {}; give a number of batches instead",
                    PhaseName(plan.phase), plan.net.inputs[0].conf->name(),
                    first.samples(), first.batch_size(),
                    plan.net.inputs[i].conf->name(), other.samples(),
                    other.batch_size()));
  }
}

std::vector<EmbeddedColumn> EmbeddedColumnsOf(const TableSchema& schema) {
  const std::vector<std::string> names = FeatureNames(schema);
  std::vector<EmbeddedColumn> columns;
  for (size_t i = 0; i < schema.encodings.size(); ++i) {
    const ColumnEncoding& encoding = schema.encodings[i];
    if (encoding.embedding > 0)
      columns.push_back({names[i], encoding.codes(), encoding.embedding});
  }
  return columns;
}

// Whether no worker has the tuned CPU kernels.
bool CanStoreBfloat16(const JobProto& job) {
  return job.cpu_kernels() == kReference ||
         (!job.gpu().empty() && std::ranges::count(job.gpu(), kCpu) == 0);
}

PlanRequest RequestOf(const Job& job, const RunPlan& run, Phase phase) {
  PlanRequest request;
  request.architectures = job.architectures();
  request.phase = phase;
  request.keep_predictions = phase != kTrain;
  request.tuned_cpu = RunsOnTunedCpu(job.proto());
  request.bfloat16 = job.proto().precision() == kBFloat16 &&
                     (request.tuned_cpu || CanStoreBfloat16(job.proto()));
  request.joints = (request.bfloat16 && !request.tuned_cpu) ||
                   UsesGpus(job.proto(), job.proto().gpu_size());
  if (phase != kTrain) return request;
  if (run.updates_locally) request.local_update = MakeUpdateRule(job);
  request.keep_values = job.proto().debug();
  return request;
}

using Loaders =
    std::map<std::string, std::unique_ptr<DataLoader>>;  // By layer.

// The hold-out of `layer`, if the training net of `run` has opened one.
std::unique_ptr<DataLoader> HeldOutOfTraining(const RunPlan& run,
                                              const LayerProto& layer) {
  for (size_t i = 0; run.train && i < run.train->loaders.size(); ++i) {
    if (run.train->net.inputs[i].conf == &layer)
      return run.train->loaders[i]->HeldOut();
  }
  return nullptr;
}

// Outside training, a layer that holds samples out gives only those.
std::unique_ptr<DataLoader> OpenDataLoader(const Job& job, Phase phase,
                                           const LayerProto& layer,
                                           const RunPlan& run,
                                           bool metadata_may_change) {
  if (auto held_out = HeldOutOfTraining(run, layer)) return held_out;
  std::unique_ptr<DataLoader> loader = DataLoader::Open(
      job, layer,
      {.metadata = FindMetadata(job, phase, layer, run.metadata),
       .metadata_may_change = metadata_may_change,
       .all_metadata = &run.metadata,
       .trains = phase == kTrain});
  std::unique_ptr<DataLoader> held_out =
      phase == kTrain ? nullptr : loader->HeldOut();
  return held_out ? std::move(held_out) : std::move(loader);
}

// Opens the files of a net, and tells `request` what they hold.
Loaders OpenData(const Job& job, const RunPlan& run, bool metadata_may_change,
                 PlanRequest& request) {
  Loaders loaders;
  for (const LayerProto* layer : LayersOfPhase(job, request.phase)) {
    if (IsLoaderLayer(*layer)) {
      const DataLoader& loader =
          *(loaders[layer->name()] = OpenDataLoader(job, request.phase, *layer,
                                                    run, metadata_may_change));
      request.inputs[layer->name()] = SignatureOf(*layer, loader);
      request.vocabulary = std::max(request.vocabulary, loader.vocabulary());
    } else if (layer->type() == kRGBImage) {
      request.means[layer->name()] =
          MeanOf(job, *layer, request,
                 metadata_may_change ? DatasetMetadata() : run.metadata);
    }
  }
  return loaders;
}

// Early stopping compares validations, so they read the whole set if it has one
// end and the net can take a short last batch.
bool ValidatesWholeSet(const Job& job, const Loaders& loaders,
                       const PlanRequest& request) {
  return job.proto().has_early_stopping() && !loaders.empty() &&
         std::all_of(loaders.begin(), loaders.end(),
                     [&](const auto& input) {
                       return AreOfOneSize(*input.second,
                                           *loaders.begin()->second);
                     }) &&
         !MixesSamples(job, request);
}

// Plans the whole net of `phase`, and adds its parameters to `run`, as PlanPart
// does.
PhasePlan PlanPhase(const Job& job, Phase phase, int64_t batches, RunPlan& run,
                    bool metadata_may_change = false) {
  PlanRequest request = RequestOf(job, run, phase);
  Loaders loaders = OpenData(job, run, metadata_may_change, request);
  const bool reads_all =
      batches == kWholeSet ||
      (phase == kVal && ValidatesWholeSet(job, loaders, request));
  request.short_batches = reads_all;
  PhasePlan plan{phase,
                 reads_all ? kWholeSet : batches,
                 MakePlan(job, request, run.params),
                 {},
                 request};
  for (const InputPort& input : plan.net.inputs) {
    const DataLoader& loader =
        *plan.loaders.emplace_back(std::move(loaders.at(input.conf->name())));
    for (const ValueUse& use : input.label_uses) {
      if (use.limit > 0 || !loader.has_labels())
        loader.CheckLabels(use.limit, use.layer);
    }
    for (const ValueUse& use : input.index_uses)
      loader.CheckIndices(use.limit, use.layer);
  }
  if (phase != kTrain) RefuseTrainingSamples(job, run, plan);
  // A pass over the whole set is in file order.
  if (batches == kWholeSet) {
    RequireEqualSets(job, plan);
  } else {
    PairInputs(job, plan);
  }
  return plan;
}

DatasetMetadata MetadataOf(const PhasePlan& plan) {
  DatasetMetadata metadata;
  for (size_t i = 0; i < plan.loaders.size(); ++i)
    metadata[plan.net.inputs[i].conf->name()] = *plan.loaders[i]->metadata();
  for (const LayerSummary& layer : plan.net.layers) {
    const auto mean = plan.request.means.find(layer.conf->name());
    if (mean == plan.request.means.end() || mean->second.empty()) continue;
    metadata.at(layer.conf->srclayers(0))
        .recipe.mean_images[layer.conf->rgbimage_conf().meanfile()] =
        mean->second;
  }
  return metadata;
}

// Whether an input that training does not read has numbered its named classes
// by itself, which goes wrong if it lacks one.
bool NumbersItsOwnClasses(const PhasePlan& plan) {
  for (size_t i = 0; i < plan.loaders.size(); ++i) {
    const LayerProto& layer = *plan.net.inputs[i].conf;
    const InputMetadata* metadata = plan.loaders[i]->metadata();
    if (metadata->label_kind == LabelKind::kClassName &&
        layer.store_conf().class_name().empty() && !InPhase(layer, kTrain)) {
      return true;
    }
  }
  return false;
}

PhasePlan PlanPart(const Job& job, const PhasePlan& whole, RunPlan& run) {
  PlanRequest request = whole.request;
  request.worker = run.role.index;
  request.workers = run.role.workers;
  request.splits = whole.splits;
  request.leaves_clipping = run.exchange_clips;
  if (whole.phase == kTrain && !run.updates_locally && run.updates_shards) {
    request.local_update = MakeUpdateRule(job);
    request.updates_only_shards = true;
  }
  PhasePlan plan{
      whole.phase, whole.batches, MakePlan(job, request, run.params), {}};
  if (run.role.group == 0 && run.role.index == 0) plan.sinks = whole.sinks;
  if (whole.phase == kTrain) {
    // The groups that an elastic job has grown by read far ahead of the others.
    constexpr int64_t kStepsAhead = 1000003;
    const int64_t place = run.role.group % run.role.groups;
    plan.group = place + (run.role.group - place) * kStepsAhead;
    plan.groups = run.role.groups;
  }
  for (size_t i = 0; i < whole.loaders.size(); ++i)
    plan.loaders.push_back(
        whole.loaders[i]->Part(plan.net.inputs[i].part, plan.groups));
  return plan;
}

// Decides where the layers of each net run, and so which parameters are in
// shards.
void SplitRun(const Job& job, const Topology& topology, RunPlan& run) {
  PhasePlan& train = run.train.value();
  train.splits =
      PlanTrainingSplit(job.proto(), topology, train.net, run.params);
  for (std::optional<PhasePlan>* phase : {&run.validation, &run.test}) {
    if (*phase)
      (*phase)->splits = PlanEvaluationSplit(job.proto(), (*phase)->net,
                                             train.net, train.splits);
  }
  ShardFinder shards(run.params);
  for (const PhasePlan* phase : run.Phases())
    shards.AddNet(phase->net.layers, phase->splits);
  for (int param = 0; param < std::ssize(run.params); ++param)
    run.params[param].holders = shards.HoldersOf(param);
}

}  // namespace

bool RunsOnTunedCpu(const JobProto& job) {
  return job.cpu_kernels() != kReference && !UsesGpus(job, job.gpu_size());
}

const char* PhaseName(Phase phase) {
  if (phase == kTrain) return "train";
  return phase == kVal ? "validation" : "test";
}

std::string PhasePlan::Coverage() const {
  if (batches == kWholeSet || loaders.empty()) return "";
  const int64_t read = batches * loaders.front()->batch_size();
  const int64_t all = loaders.front()->samples();
  return read < all ? fmt::format("{} of the {} samples", read, all) : "";
}

const InputMetadata& PhasePlan::LabelsOf(const LayerSummary& layer) const {
  static const InputMetadata none;
  const LayerProto* input = LabelInputOf(net, layer);
  for (size_t i = 0; i < loaders.size(); ++i) {
    if (net.inputs[i].conf == input) return *loaders[i]->metadata();
  }
  return none;
}

std::vector<int> RunPlan::SavedSlots(const StoredParam& param) const {
  if (left_to_base.contains(param.name)) return {};
  std::vector<int> slots(ParamStore::Slots(param, state_count));
  std::iota(slots.begin(), slots.end(), 0);
  if (has_outer_state && param.trained())
    slots.insert(slots.end(), {kOuterSlot, kOuterSlot + 1});
  return slots;
}

std::vector<const PhasePlan*> RunPlan::Phases() const {
  std::vector<const PhasePlan*> phases;
  if (train) phases.push_back(&*train);
  if (validation) phases.push_back(&*validation);
  if (test) phases.push_back(&*test);
  return phases;
}

// The first axis of a sample is time in a text, and where the layer writes its
// length as unroll_len.
InputSignature SignatureOf(const LayerProto& layer, Shape sample,
                           const TableSchema& columns, int64_t batch_size) {
  if (layer.type() != kCharRNN &&
      (layer.unroll_len() == 1 || layer.unroll_len() != sample[0])) {
    sample.insert(sample.begin(), batch_size);
    return {.shape = sample, .embedded = EmbeddedColumnsOf(columns)};
  }
  const int64_t steps = sample[0];
  sample[0] *= batch_size;
  if (sample.size() == 1) sample.push_back(1);
  return {
      .shape = sample, .steps = steps, .embedded = EmbeddedColumnsOf(columns)};
}

InputSignature SignatureOf(const LayerProto& layer, const DataLoader& loader) {
  InputSignature input =
      SignatureOf(layer, loader.sample_shape(), loader.metadata()->columns,
                  loader.batch_size());
  input.has_labels = loader.has_labels();
  input.targets = loader.targets();
  input.labels = LabelSignatureOf(*loader.metadata());
  // Data for a test may have labels of another kind than the model's.
  input.labels.are_targets = input.targets > 0;
  input.labels.mask_shape = loader.mask_shape();
  input.labels.mixed = loader.mixes_labels();
  if (const std::optional<RawForm> form = loader.raw_form())
    input.set_bytes = form->repeating * form->sample_bytes();
  if (const std::optional<TextRecipe>& text = loader.metadata()->recipe.text)
    input.text = {text->max_tokens, loader.is_padded(),
                  !loader.mask_shape().empty()};
  return input;
}

LabelSignature LabelSignatureOf(const InputMetadata& metadata) {
  return {metadata.label_kind == LabelKind::kRealValue, metadata.outputs,
          metadata.positive_class, metadata.label_shares, metadata.MaskShape()};
}

std::vector<float> MeanOf(const Job& job, const LayerProto& layer,
                          const PlanRequest& request,
                          const DatasetMetadata& metadata) {
  if (layer.rgbimage_conf().meanfile().empty()) return {};
  if (layer.srclayers_size() != 1 ||
      !request.inputs.contains(layer.srclayers(0))) {
    throw job.Error(layer, "srclayers",
                    fmt::format("layer \"{}\": with a meanfile, its one source "
                                "must be an input layer",
                                layer.name()));
  }
  const ImageShape image =
      ImageShape::Of(request.inputs.at(layer.srclayers(0)).shape);
  std::map<std::string, std::vector<float>> stored;
  for (const auto& [input, own] : metadata)
    stored.insert(own.recipe.mean_images.begin(), own.recipe.mean_images.end());
  const std::string& file = layer.rgbimage_conf().meanfile();
  if (stored.contains(file) &&
      std::ssize(stored[file]) == image.channels * image.pixels())
    return stored[file];
  std::vector<float> mean =
      ReadMeanImage(job, layer, {image.channels, image.height, image.width});
  // A test set may come with a mean of its own.
  const auto is_same = [&](const auto& entry) { return entry.second == mean; };
  if (stored.empty() || !InPhase(layer, kTrain) ||
      std::any_of(stored.begin(), stored.end(), is_same))
    return mean;
  throw job.Error(
      layer.rgbimage_conf(), "meanfile",
      fmt::format("{} is not the mean that the model learns with; write "
                  "meanfile: \"{}\", of which the model has a copy",
                  file, stored.begin()->first));
}

RunPlan PlanTraining(const Job& job, const Topology& topology,
                     const StartingMetadata& start) {
  const JobProto& conf = job.proto();
  RunPlan plan;
  plan.updates_locally = topology.server_groups == 0 && !topology.sharded;
  plan.updates_shards = !topology.serves_shards();
  plan.state_count = StateCount(job);
  plan.has_outer_state = topology.local_steps > 0;
  plan.algorithm = FindUserAlgorithm(job);
  plan.metadata = start.metadata;
  plan.train = PlanPhase(job, kTrain, 1, plan, start.may_change);
  RequireLearnable(job, *plan.train);
  plan.metadata = MetadataOf(*plan.train);
  if (conf.validate_freq() > 0 && conf.validate_steps() != 0)
    plan.validation = PlanPhase(job, kVal, conf.validate_steps(), plan);
  if (conf.test_freq() > 0 && conf.test_steps() != 0)
    plan.test = PlanPhase(job, kTest, conf.test_steps(), plan);
  SplitRun(job, topology, plan);
  plan.exchange_clips =
      topology.sharded && conf.updater().has_clip_norm() &&
      (!plan.updates_shards ||
       std::ranges::none_of(plan.params, &StoredParam::in_shards));
  return plan;
}

RunPlan PlanTest(const Job& job, DatasetMetadata metadata) {
  const int64_t batches = job.proto().test_steps();
  RunPlan plan;
  plan.metadata = std::move(metadata);
  plan.test = PlanPhase(job, kTest, batches == 0 ? kWholeSet : batches, plan);
  if (!KnowsData(plan.metadata) && NumbersItsOwnClasses(*plan.test)) {
    if (DatasetMetadata trained = MetadataOfTrainingData(job, plan.metadata);
        !trained.empty())
      return PlanTest(job, std::move(trained));
  }
  plan.test->splits = Unsplit(plan.test->net.layers);
  return plan;
}

RunPlan PlanWorker(const Job& job, const RunPlan& whole,
                   const WorkerRole& role) {
  RunPlan plan;
  plan.role = role;
  plan.updates_locally = whole.updates_locally;
  plan.params = whole.params;
  plan.updates_shards = whole.updates_shards;
  plan.exchange_clips = whole.exchange_clips;
  plan.state_count = whole.state_count;
  // A group's other workers have no layer to run the algorithm on.
  if (role.index == 0) plan.algorithm = whole.algorithm;
  plan.train = PlanPart(job, whole.train.value(), plan);
  if (role.group != 0) return plan;
  if (whole.validation)
    plan.validation = PlanPart(job, *whole.validation, plan);
  if (whole.test) plan.test = PlanPart(job, *whole.test, plan);
  return plan;
}

}  // namespace singa
