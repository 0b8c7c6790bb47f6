#include "train/training_setup.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "train/metrics_file.h"
#include "train/output_sink.h"
#include "train/plan_warnings.h"

namespace singa {
namespace {

// The workspace comes first, since reading the data may take long.
RunPlan PlanIn(Workspace& workspace, const Job& job, const Topology& topology,
               StartRequest request, Log& log) {
  workspace.RequireWritable();
  if (!request.only_check) workspace.Lock();
  RunPlan plan = PlanTraining(job, topology);
  WarnAboutPlan(job, plan, log);
  WarnAboutSplit(job, plan, topology, log);
  WarnAboutGpus(job, topology, log);
  for (const auto& feed : plan.train.value().feeds) {
    if (feed->vocabulary() == 0) continue;
    log.Progress(fmt::format("Vocab_size = {}", feed->vocabulary()));
    log.Progress(fmt::format("Max iteration per epoch = {}",
                             feed->samples() / feed->batch_size()));
  }
  return plan;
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
  state.groups.resize(1);
  state.groups.resize(groups, newcomer);
  return state;
}

}  // namespace

TrainingSetup::TrainingSetup(const Job& job, const Topology& topology,
                             StartRequest request, Log& log)
    : job_(job),
      log_(log),
      workspace_(job),
      plan_(PlanIn(workspace_, job, topology, request, log)),
      start_(FindTrainingStart(job, workspace_, request, log)),
      state_(WithGroups(start_.state, topology.worker_groups, log)),
      values_(job, plan_, start_, log) {
  OpenSinks(job, resumed(), plan_);
}

bool TrainingSetup::HasNothingToDo() const {
  const int64_t end = job_.proto().train_steps();
  const int64_t step = state_.groups.front().step;
  const bool trained =
      std::all_of(state_.groups.begin(), state_.groups.end(),
                  [&](const GroupState& group) { return group.step >= end; });
  const bool tested = step > end || !plan_.test ||
                      MetricsFile::Reaches(workspace_.MetricsPath(), end);
  if (!resumed() || !trained || !tested) return false;
  log_.Info(fmt::format(
      "Nothing to do: the checkpoint is at step {} and train_steps is {}", step,
      end));
  return true;
}

void TrainingSetup::Load(ParamArrays& model) {
  values_.Load(model);
  CloseLoadedFiles(start_, log_);
}

}  // namespace singa
