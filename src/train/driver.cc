#include "train/driver.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <memory>

#include "config/job.h"
#include "config/settings.h"
#include "config/trainable.h"
#include "train/check_summary.h"
#include "train/initial_values.h"
#include "train/job_id.h"
#include "train/placement.h"
#include "train/plan_warnings.h"
#include "train/worker.h"

namespace singa {
namespace {

// What the stages of a run share.
struct Run {
  const RunOptions& options;
  const Job& job;
  const RunPlan& plan;
  Device& device;
  Log& log;
};

void Introduce(const RunOptions& options, const Job& job, Log& log) {
  const Settings settings = LoadSettings(options.settings_path);
  if (!options.check) {
    const int64_t id = options.job_id ? *options.job_id : NextJobId();
    log.Plain(fmt::format("Unique JOB_ID is {}", id));
    if (settings.log_dir && !options.test) {
      log.CopyToFiles(*settings.log_dir,
                      fmt::format("{}-{}", id, job.proto().name()));
    }
  }
  for (const std::string& warning : job.warnings()) log.Warning(warning);
  if (settings.zookeeper_host)
    log.Warning("zookeeper_host does nothing: this version runs on one host");
}

void LogStart(const Run& run) {
  run.log.Progress(
      fmt::format("proc #0 -> {}:0 (pid = {})", run.options.host, getpid()));
  run.log.Progress("Worker (group = 0, id = 0)  start on " + run.device.Name());
}

// Does all of -check that is left once the run is planned.
void Check(const Run& run, const StartingPoint& start) {
  InitialValues(run.job, run.plan, start, run.log).Check();
  const MemoryNeed memory = MeasureMemory(run.plan, run.device);
  std::string text = DescribeRun(run.plan, memory, run.device);
  for (const ModelFile& file : start.files)
    text += fmt::format("Loads: {}\n", file.path);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  RequireMemory(run.job, memory);
}

// Closes the files of `start`, which may be large.
ParamStore LoadParams(const Run& run, StartingPoint& start) {
  const InitialValues values(run.job, run.plan, start, run.log);
  RequireMemory(run.job, MeasureMemory(run.plan, run.device));
  ParamStore params(run.plan.params, run.plan.state_count, run.device);
  values.Load(params);
  for (ModelFile& file : start.files) {
    run.log.Progress("Load from checkpoint file " + file.path);
    file.reader.reset();
  }
  return params;
}

void Test(const Run& run, StartingPoint& start) {
  ParamStore params = LoadParams(run, start);
  SoloCollective group;
  PhaseRunner runner(run.plan.test.value(), params, run.device, group);
  LogStart(run);
  // A test has nothing to save, so a signal ends the process at once.
  const Report report = runner.Evaluate(0, StopSignal()).value();
  if (!std::isfinite(Summarize(report).loss.value_or(0))) {
    throw RunError(
        "the test loss is not finite; check that the inputs are scaled as in "
        "training, or test an earlier checkpoint with -model");
  }
  LogEvaluation(report, run.log);
}

// Whether a resumed run has neither steps nor its final test left.
bool IsFinished(const Run& run, const Workspace& workspace, int64_t step) {
  const int64_t end = run.job.proto().train_steps();
  if (step != end) return step > end;
  return !run.plan.test || MetricsFile::Reaches(workspace.MetricsPath(), end);
}

bool Train(const Run& run, const Schedule& schedule, StartingPoint& start,
           Workspace& workspace, StopSignal& stop) {
  const JobProto& conf = run.job.proto();
  const int64_t step = start.state.groups.front().step;
  const bool resumed = start.kind == StartingPoint::Kind::kResumed;
  ParamStore params = LoadParams(run, start);
  if (resumed && IsFinished(run, workspace, step)) {
    run.log.Info(fmt::format(
        "Nothing to do: the checkpoint is at step {} and train_steps is {}",
        step, conf.train_steps()));
    return true;
  }
  SoloCollective group;
  Worker worker(conf, schedule, run.plan, start.state, params, run.device,
                group);

  // The input is sound and the memory is there: now files may change.
  stop.StartPolling();
  workspace.Create();
  if (resumed) {
    run.log.Info(fmt::format("Resuming at step {}", step));
  } else if (const auto folder = workspace.SetAsideEarlierRun()) {
    run.log.Info(
        fmt::format("Moved the checkpoints and metrics of an earlier run to {}",
                    folder->string()));
  }
  run.log.Info("The workspace is " + workspace.path().string());
  Checkpointer checkpointer(run.plan, params, start, workspace, run.log);
  Reporter reporter(
      run.log,
      MetricsFile(workspace.MetricsPath(), step,
                  /*keep_final_test=*/!worker.TestIsDue()),
      Pace(conf.train_steps(), run.plan.train.value().feeds[0]->batch_size()));

  LogStart(run);
  const bool finished = worker.Run({reporter, checkpointer, run.log, stop});
  if (!finished) run.log.Info("Stopped by a signal; -resume continues the job");
  run.log.Progress("Worker (group = 0, id = 0) stops");
  return finished;
}

}  // namespace

bool RunJob(const RunOptions& options, Log& log, StopSignal& stop) {
  const Job job = Job::Load(options.job_path, options.override_text);
  Introduce(options, job, log);
  RequireSupported(job, /*training=*/!options.test);
  Workspace workspace(job);
  const std::unique_ptr<Device> device = MakeWorkerDevice(job.proto());

  if (options.test) {
    const RunPlan plan = PlanTest(job);
    WarnAboutPlan(job, plan, log);
    const Run run{options, job, plan, *device, log};
    StartingPoint start =
        FindTrainedModel(job, workspace, options.model_path, log);
    options.check ? Check(run, start) : Test(run, start);
    return true;
  }

  CheckTrainable(job);
  const Schedule schedule(job);
  workspace.RequireWritable();
  if (!options.check) workspace.Lock();
  const RunPlan plan = PlanTraining(job);
  WarnAboutPlan(job, plan, log);
  const Run run{options, job, plan, *device, log};
  StartingPoint start = FindTrainingStart(
      job, workspace, {.resume = options.resume, .only_check = options.check},
      log);
  if (!options.check) return Train(run, schedule, start, workspace, stop);
  Check(run, start);
  return true;
}

}  // namespace singa
