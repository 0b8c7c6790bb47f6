#include "train/restore/training_setup.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "base/random.h"
#include "model/lazy_array.h"
#include "train/metrics/early_stopping.h"
#include "train/metrics/metrics_file.h"
#include "train/plan/input_notes.h"
#include "train/plan/output_sink.h"
#include "train/plan/packed_params.h"
#include "train/plan/plan_warnings.h"
#include "train/restore/epochs.h"
#include "train/restore/model_metadata.h"
#include "train/restore/pretrained_layers.h"
#include "train/workspace/run_id.h"

namespace singa {
namespace {

// The workspace comes first, since reading the data may take long.
StartingPoint StartIn(Workspace& workspace, Job& job,
                      const StartRequest& request, Log& log) {
  workspace.RequireWritable();
  if (!request.only_check) workspace.Lock(request.workspace_lock);
  if (request.gather_copies) request.gather_copies(workspace);
  // A workspace has no ID if the run has made it again, or is new to this host.
  const int64_t run = ReadRunId(workspace);
  if (request.run != 0 && run != request.run &&
      (run != 0 ||
       (!request.may_be_on_new_host && workspace.Checkpoints().empty()))) {
    throw InputError(
        fmt::format("the job cannot restart, as its workspace \"{}\" was moved "
                    "or is another run's; give the job the folder that has its "
                    "checkpoints, and -resume",
                    workspace.path().string()));
  }
  StartingPoint start = FindTrainingStart(job, workspace, request, log);
  if (request.has_saved && request.may_be_on_new_host &&
      start.kind != StartingPoint::Kind::kResumed) {
    throw RunError(
        "the job cannot restart, as no host that is left has a checkpoint of "
        "it; once the host that had rank 0 is back and first in the hostfile, "
        "-resume continues the job");
  }
  PretrainedLayers::Open(job, start, log);
  return start;
}

RunPlan PlanFrom(const StartingPoint& start, const Job& job,
                 const Topology& topology, Log& log) {
  RunPlan plan = PlanTraining(
      job, topology,
      {StoredMetadata(start), start.kind != StartingPoint::Kind::kResumed});
  plan.params = PackedParams(plan, start.pretrained->bfloat16_params());
  CheckEarlyStopping(job, plan);
  LogInputs(job, plan.train.value(), log);
  WarnAboutPlan(job, plan, log);
  WarnAboutSplit(job, plan, topology, log);
  WarnAboutGpus(job, topology, log);
  for (const auto& loader : plan.train.value().loaders) {
    if (loader->steps() == 0) continue;
    log.Progress(fmt::format("Vocab_size = {}", loader->vocabulary()));
    log.Progress(fmt::format("Max iteration per epoch = {}",
                             loader->samples() / loader->batch_size()));
  }
  return plan;
}

void LogChangedData(const DatasetMetadata& before, const DatasetMetadata& now,
                    Log& log) {
  for (const auto& [name, input] : now) {
    const uint64_t digest =
        before.contains(name) ? before.at(name).recipe.digest : 0;
    if (digest != 0 && digest != input.recipe.digest)
      log.Info(fmt::format(
          "The data of input \"{}\" has changed since the checkpoint", name));
  }
}

// Whether report.html was written after `file`, as it is at the end of a run.
bool IsReported(const Workspace& workspace, const std::string& file) {
  std::error_code missing;  // That gives the earliest time.
  const auto page =
      std::filesystem::last_write_time(workspace.PagePath(), missing);
  return page >= std::filesystem::last_write_time(file, missing) &&
         page >=
             std::filesystem::last_write_time(workspace.MetricsPath(), missing);
}

// With another number of groups than was saved, all go on from where group 0
// stood.
TrainingState WithGroups(TrainingState state, int groups, Log& log) {
  if (std::ssize(state.groups) == groups) return state;
  std::vector<int64_t> steps;
  steps.reserve(state.groups.size());
  for (const GroupState& group : state.groups) steps.push_back(group.step);
  if (std::count(steps.begin(), steps.end(), steps[0]) < std::ssize(steps)) {
    log.Warning(
        fmt::format("the checkpoint's groups are at steps {}, but the job has "
                    "{} and so goes on from step {}; nworker_groups: {} would "
                    "continue each from its own",
                    fmt::join(steps, ", "), groups, steps[0], steps.size()));
  }
  GroupState newcomer = state.groups.front();
  newcomer.metrics.clear();
  newcomer.validations = {};
  state.groups.resize(1);
  state.groups.resize(groups, newcomer);
  return state;
}

}  // namespace

TrainingSetup::TrainingSetup(Job& job, const Topology& topology,
                             const StartRequest& request, Log& log)
    : job_(job),
      log_(log),
      asked_to_resume_(request.resume),
      workspace_(job),
      start_(StartIn(workspace_, job, request, log)),
      plan_(PlanFrom(start_, job, topology, log)),
      state_(WithGroups(start_.state, topology.worker_groups, log)),
      epoch_steps_(CountEpochSteps(job, plan_.train.value(), state_)),
      values_(job, plan_, start_, log) {
  if (request.data != 0 && request.data != DataDigest()) {
    throw InputError(
        "the job cannot restart, as its training data has changed while it "
        "ran; restore the data, or go on with the new data by -resume");
  }
  if (resumed()) LogChangedData(StoredMetadata(start_), plan_.metadata, log);
  job.SetEpochSteps(epoch_steps_);
  if (job.proto().has_epochs()) {
    log.Info(fmt::format("With epochs: {:g}, training ends at step {}",
                         job.proto().epochs(), epoch_steps_.end));
  }
  state_.metadata = plan_.metadata;
  state_.job = job.Text();
  state_.structures = start_.pretrained->structures();
  LeaveFrozenArraysToBases();
  OpenSinks(job, resumed(), plan_, log);
}

void TrainingSetup::LeaveFrozenArraysToBases() {
  for (auto& [layer, structure] : state_.structures)
    structure.lora.digests.clear();
  for (int index = 0; index < std::ssize(plan_.params); ++index) {
    const StoredParam& param = plan_.params[index];
    if (!IsPretrained(*param.layer) || !param.spec.frozen || param.trained())
      continue;
    const std::string array = NameInBase(param);
    const std::string& layer = param.layer->name();
    LoraRecord& record = state_.structures.at(layer).lora;
    const auto& known = start_.pretrained->structures().at(layer).lora.digests;
    const PretrainedModel* base = values_.BaseOf(index);
    if (base != nullptr) plan_.left_to_base.insert(param.name);
    if (known.contains(array)) {
      record.digests[array] = known.at(array);
    } else if (base != nullptr) {
      record.digests[array] = LazyArray::Of(*base->weights, array).Digest();
      record.base = AsUtf8(base->location);
    }
  }
}

int64_t TrainingSetup::DataDigest() const {
  RandomKey key(0);
  for (const auto& [name, input] : plan_.metadata)
    key = key.With(input.recipe.digest);
  return static_cast<int64_t>(key.Bits(0) >> 1) | 1;
}

void TrainingSetup::RequireRoom() const {
  int64_t bytes = 0;
  for (const StoredParam& param : plan_.params)
    bytes += CountValues(param.spec.shape) * kFloatBytes *
             std::ssize(plan_.SavedSlots(param));
  workspace_.RequireRoom(job_.proto().has_early_stopping() ? 2 : 1, bytes);
}

bool TrainingSetup::ResumesFromBest() const {
  return resumed() && start_.files.front().path == workspace_.BestPath();
}

bool TrainingSetup::HasNothingToDo() const {
  const EarlyStopping early_stopping(job_.proto());
  if (!resumed() || !early_stopping.TrainingIsOver(state_)) return false;
  const int64_t end = job_.proto().train_steps();
  const GroupState& first = state_.groups.front();
  const bool concluded =
      !ResumesFromBest() && IsReported(workspace_, start_.files.front().path) &&
      !early_stopping.OwesValidation(first.validations, first.step) &&
      (!plan_.test ||
       MetricsFile::HasTest(workspace_.MetricsPath(), first.step));
  if (first.step <= end && !concluded) return false;
  const std::string length =
      job_.proto().has_epochs()
          ? fmt::format("epochs is {:g}", job_.proto().epochs())
          : fmt::format("train_steps is {}", end);
  log_.Info(first.step < end
                ? fmt::format(
                      "Nothing to do: the run has stopped early at step {}; a "
                      "higher patience would let it go on",
                      first.step)
                : fmt::format("Nothing to do: the checkpoint is at step {} and "
                              "{}",
                              first.step, length));
  return true;
}

void TrainingSetup::Load(ParamArrays& model) {
  values_.Load(model);
  CloseLoadedFiles(start_, log_);
}

}  // namespace singa
