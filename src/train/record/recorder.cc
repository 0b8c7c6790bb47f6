#include "train/record/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "train/metrics/intervals.h"
#include "train/mirror/second_copies.h"
#include "train/workspace/run_id.h"

namespace singa {
namespace {

using Reason = BarrierRequest::Reason;

// Makes the workspace, and those of the other ranks, this run's.
void TakeOver(TrainingSetup& setup, SecondCopies* copies, Log& log) {
  Workspace& workspace = setup.workspace();
  setup.RequireRoom();
  workspace.Create();
  const int64_t own = ReadRunId(workspace);
  const int64_t latest =
      std::max(own, copies != nullptr ? copies->LatestRun() : 0);
  // What -resume continues is the latest run, even if it has no checkpoint yet.
  const int64_t continued = setup.resumed() ? own : latest;
  const int64_t run =
      setup.asked_to_resume() && continued != 0 ? continued : NewRunId(latest);
  if (setup.resumed()) {
    log.Info(
        fmt::format("Resuming at step {}", setup.state().groups.front().step));
    WriteRunId(workspace, run);
  } else {
    StartAfresh(workspace, run, log);
  }
  log.Info("The workspace is " + workspace.path().string());
  if (copies != nullptr) copies->Register(workspace, run);
}

MetricsFile OpenWorkspace(const Job& job, TrainingSetup& setup,
                          SecondCopies* copies, Log& log) {
  TakeOver(setup, copies, log);
  std::vector<int64_t> saved_steps;
  for (const GroupState& group : setup.start().state.groups)
    saved_steps.push_back(group.step);
  const GroupState& first = setup.state().groups.front();
  const bool tests_again =
      setup.plan().test &&
      (Intervals(job.proto()).Tests(first.step) ||
       EarlyStopping(job.proto()).IsOutOfPatience(first.validations));
  std::set<Phase> done;
  if (!tests_again) done.insert(kTest);
  if (first.validations.last_step == first.step) done.insert(kVal);
  return {setup.workspace().MetricsPath(), saved_steps, done};
}

}  // namespace

void LogEvaluation(const Report& report, const PhasePlan& plan, Log& log) {
  for (const LayerMetrics& layer : report.layers)
    log.Progress("   " + MetricsText(layer));
  if (const std::string part = plan.Coverage(); !part.empty()) {
    log.Info(
        fmt::format("   That is for {} of the {} set; {}: -1 reads all", part,
                    PhaseName(plan.phase),
                    plan.phase == kTest ? "test_steps" : "validate_steps"));
  }
}

Recorder::Recorder(const Job& job, TrainingSetup& setup, ParamArrays& model,
                   Log& log, const CheckpointAids& aids)
    : job_(job),
      setup_(setup),
      model_(model),
      log_(log),
      asynchronous_(setup.state().groups.size() > 1),
      early_stopping_(job.proto()),

      metrics_(OpenWorkspace(job, setup, aids.copies, log)),
      checkpointer_(job, setup, model, metrics_, aids, log),
      views_(job, setup, log) {}

void Recorder::Publish(const Report& report) {
  if (report.profile) return views_.Show(report);
  // The files come first, so that whoever sees a line finds its record.
  metrics_.Append(report);
  views_.Show(report);
  if (report.phase != kTrain) {
    log_.Progress(fmt::format("{} @ step {}",
                              report.phase == kTest ? "Test" : "Validation",
                              report.step));
    const RunPlan& plan = setup_.plan();
    LogEvaluation(report,
                  (report.phase == kTest ? plan.test : plan.validation).value(),
                  log_);
    // Early stopping may watch a score, which those lines leave out.
    for (const MetricValue& metric : Summarize(report).values) {
      if (metric.label.empty() &&
          metric.name == job_.proto().early_stopping().metric())
        log_.Info(fmt::format("   {}: {:g}", metric.name, metric.value));
    }
    return;
  }
  std::string remarks = report.throughput;
  if (report.staleness) {
    remarks =
        fmt::format("group {}, staleness {:.1f} (max {}), {}", report.group,
                    report.staleness->mean(), report.staleness->most, remarks);
  }
  for (const LayerMetrics& layer : report.layers) {
    log_.Progress(fmt::format("Train @ step {}  {}  ({})", report.step,
                              MetricsText(layer), remarks));
  }
}

bool Recorder::Record(const BarrierRequest& request,
                      const TrainingState& state) {
  views_.Note(request);
  const GroupState& first = state.groups.front();
  switch (request.reason) {
    case Reason::kPauseRequested:
    case Reason::kValidating:
    case Reason::kValidated:
    case Reason::kFinished:
      checkpointer_.SaveIfBest(state);
      // The last checkpoint holds the verdict on the last model.
      if (early_stopping_.TrainingIsOver(state) &&
          !early_stopping_.OwesValidation(first.validations, first.step)) {
        checkpointer_.SaveLast(state);
        LoadBestModel(first);
      } else if (WantsPause()) {
        checkpointer_.SaveByClock(state);
      }
      return true;
    case Reason::kCheckpoint:
      checkpointer_.Save(state);
      return true;
    case Reason::kTested:
      checkpointer_.Await();
      early_stopping_.LogOutcome(first, setup_.workspace().BestPath(), log_);
      views_.LogResults();
      return false;
    case Reason::kStopped:
      checkpointer_.SaveLast(state);
      return false;
    case Reason::kFailed:
      try {
        checkpointer_.SaveLast(state);
      } catch (const RunError& second) {
        log_.Warning(second.what());
      }
      return false;
    case Reason::kBadEvaluation:
      // The checkpoints before it may be the only good ones.
      checkpointer_.Save(state);
      checkpointer_.Await();
      throw RunError(fmt::format(
          "the {0} loss is not finite (NaN or infinite) at step {1}; check the "
          "values in the {0} data, and that its mean_value and std_value scale "
          "it as in training. If they do, training has diverged: lower the "
          "learning rate (base_lr). {2}",
          request.detail, request.state.step,
          checkpointer_.WhatIsLeft(request.state.step)));
    case Reason::kDiverged:
      break;
  }
  throw Diverged(0, request);
}

// The last checkpoint is in place, and no later barrier writes another.
void Recorder::LoadBestModel(const GroupState& end) {
  const int64_t step = end.validations.best.step;
  if (!early_stopping_.enabled() || !setup_.plan().test || step < 0 ||
      step == end.step || std::exchange(has_loaded_best_, true))
    return;
  try {
    StartingPoint best{StartingPoint::Kind::kTrained, {}, {}};
    best.keeps_frozen = true;
    best.files.push_back(ModelFile::Open(setup_.workspace().BestPath()));
    InitialValues(job_, setup_.plan(), best, log_).Load(model_);
    log_.Info(fmt::format(
        "The final test is of the best model, that of step {}", step));
  } catch (const InputError& error) {
    throw RunError(fmt::format(
        "the best model cannot be tested: {}. The last checkpoint is in place",
        error.what()));
  }
}

RunError Recorder::Diverged(int group, const BarrierRequest& request) {
  views_.Note(request);
  const int64_t step = request.state.step;
  const std::string where =
      asynchronous_ ? fmt::format(" in group {}", group) : "";
  checkpointer_.Await();
  // Checkpoints are numbered by the steps of group 0.
  return checkpointer_.DivergedAt(
      step,
      fmt::format("the loss of layer \"{}\"{} is not finite", request.detail,
                  where),
      group == 0 ? checkpointer_.RetreatFrom(step)
                 : checkpointer_.WhatIsLeft(-1));
}

}  // namespace singa
