#include "train/commands/driver.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <memory>

#include "base/output_file.h"
#include "base/stop_signals.h"
#include "cluster/launch.h"
#include "config/elastic.h"
#include "config/job.h"
#include "config/settings.h"
#include "config/trainable.h"
#include "optim/schedule.h"
#include "train/commands/job_shape.h"
#include "train/commands/next_command.h"
#include "train/commands/solo.h"
#include "train/describe/check_summary.h"
#include "train/describe/link_advice.h"
#include "train/describe/net_picture.h"
#include "train/distributed/launched_job.h"
#include "train/distributed/placement.h"
#include "train/distributed/rank.h"
#include "train/distributed/supervision.h"
#include "train/loop/phase_runner.h"
#include "train/metrics/result_lines.h"
#include "train/plan/output_sink.h"
#include "train/plan/packed_params.h"
#include "train/plan/plan_warnings.h"
#include "train/record/recorder.h"
#include "train/restore/load_model.h"
#include "train/restore/model_metadata.h"
#include "train/restore/pretrained_layers.h"
#include "train/restore/training_setup.h"

namespace singa {
namespace {

// The devices of rank 0, when all processes run on this host.
Devices DevicesOf(const Job& job, const RunOptions& options,
                  const Topology& topology) {
  return {job, options.load_gpus, 0, topology.workers_per_process,
          CpuSharers{std::max(topology.worker_processes(), 1)}};
}

// What -test runs, with or without -check.
struct TestSetup {
  TestSetup(Job& job, const RunOptions& options, Log& log) : workspace(job) {
    start = FindTrainedModel(job, workspace, options.model_path, log);
    PretrainedLayers::Open(job, start, log);
    plan = PlanTest(job, MetadataOfModel(job, start));
    WarnAboutPlan(job, plan, log);
    OpenSinks(job, /*resumed=*/false, plan, log);
  }

  Workspace workspace;

  RunPlan plan;
  StartingPoint start;
};

void WritePicture(const PhasePlan& plan, const std::string& path) try {
  AtomicFile file(path);
  file.draft().Append(DrawNet(plan));
  file.Commit();
} catch (const RunError& error) {
  throw InputError(
      fmt::format("-graph \"{}\" cannot be written ({}); name a file in a "
                  "folder that you can write to",
                  path, error.what()));
}

// Does all of -check that is left once the run is planned.
void Describe(const Job& job, const RunOptions& options,
              const Topology& topology, const RunPlan& plan,
              const StartingPoint& start, const Devices& devices, Log& log) {
  const RunSummary summary = SummarizeRun(job, topology, plan, devices);
  std::string text = summary.text + AdviseOnLink(job, topology, plan);
  for (const ModelFile& file : start.files)
    text += fmt::format("Loads: {}\n", file.path);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  if (!options.graph_path.empty())
    WritePicture(*plan.Phases().front(), options.graph_path);
  if (topology.processes() == 1) {
    RequireMemory(job, summary.memory, &plan);
    return;
  }

  // The job may be meant for larger hosts than this one, so only the GPUs that
  // it names here must have room.
  RequireMemory(job, summary.memory, &plan, /*host=*/MemoryGrant());
  try {
    RequireMemory(job, summary.memory, &plan);
  } catch (const InputError& error) {
    log.Warning(
        fmt::format("rank 0 could not run on this machine: {}", error.what()));
  }
}

void Check(Job& job, const RunOptions& options, const Topology& topology,
           Log& log) {
  const Devices devices = DevicesOf(job, options, topology);
  if (options.test) {
    TestSetup setup(job, options, log);
    setup.plan.params =
        PackedParams(setup.plan, setup.start.pretrained->bfloat16_params());
    InitialValues(job, setup.plan, setup.start, log).Check();
    return Describe(job, options, topology, setup.plan, setup.start, devices,
                    log);
  }
  const TrainingSetup setup(
      job, topology, {.resume = options.resume, .only_check = true}, log);
  setup.values().Check();
  Describe(job, options, topology, setup.plan(), setup.start(), devices, log);
  if (!options.resume && topology.processes() == 1) setup.RequireRoom();
}

void Test(Job& job, const RunOptions& options, const Devices& devices,
          Log& log) {
  TestSetup setup(job, options, log);
  const std::unique_ptr<Device> device = devices.Open(devices.GpuOf(0));
  ParamStore params =
      LoadModel(job, setup.plan, setup.start, devices, *device, log);
  SoloCollective group;
  PhaseRunner runner(setup.plan.test.value(), params, *device, group);
  LogProcess(0, options.host + ":0", log);
  LogWorkerStart({}, device->Name(), log);
  // A test has nothing to save, so a signal ends the process at once.
  for (int64_t batch = 0; batch < runner.batches(); ++batch) {
    runner.LoadBatch(batch);
    runner.EvaluateBatch(0, batch);
    runner.WriteOutputs(batch);
  }
  std::vector<double> terms;
  runner.TakeTerms(true, terms);
  runner.AddTerms(terms);
  Report report = runner.TakeReport(0);
  runner.AddScores({group}, report);
  if (!std::isfinite(Summarize(report).loss().value_or(0))) {
    throw RunError(
        "the test loss is not finite; check that the inputs are scaled as in "
        "training, or test an earlier checkpoint with -model");
  }
  LogEvaluation(report, runner.plan(), log);
  LogResult("the test", Summarize(report).values, report.classes, log);
}

// Makes the checks that need only the job, and not its data.
void RequireRunnable(const Job& job, const RunOptions& options) {
  if (options.test) return;
  CheckTrainable(job);
  static_cast<void>(Schedule(job));
}

// Runs this process's part of the training. Returns 0, or the signal that
// stopped it.
int Train(Job& job, const RunOptions& options, const Topology& topology,
          Membership& membership, Log& log, StopSignal& stop) {
  RequireRunnable(job, options);
  if (!topology.is_alone()) return RunRank(job, options, membership, log, stop);
  const Devices devices = DevicesOf(job, options, topology);
  TrainingSetup setup(job, topology,
                      StartRequestOf(membership.info(), options.resume), log);
  return TrainAlone(job, setup, devices, options.host, log, stop, membership)
             ? 0
             : stop.received();
}

// A supervisor sends its ranks the job's text, and its size if it is elastic.
Job JobOfRank(const RunOptions& options) {
  if (options.membership == nullptr ||
      options.membership->info().job_text().empty())
    return Job::Load(options.job_path, options.override_text);
  const wire::RankInfo& info = options.membership->info();
  Job job =
      Job::Parse(info.job_text(), options.job_path, options.override_text);
  job.set_elastic_size(info.elastic_size());
  return job;
}

LaunchRequest RequestOf(const Job& job, const RunOptions& options,
                        const Settings& settings, const Topology& topology,
                        Log& log) {
  const int max_restarts =
      options.test ? 0 : job.proto().cluster().max_restarts();
  return {.shape = ShapeOf(topology),
          .job_id = options.job_id,
          .rank = options.rank,
          .host = options.host,
          .zookeeper_host = options.launcher == nullptr
                                ? settings.zookeeper_host
                                : std::nullopt,
          .timeout = Timeout(job.proto().cluster()),
          .announce =
              [&](int64_t id) {
                if (options.launcher == nullptr || options.rank == 0)
                  log.Plain(fmt::format("Unique JOB_ID is {}", id));
                if (settings.log_dir && !options.test)
                  log.CopyToFiles(*settings.log_dir,
                                  fmt::format("{}-{}", id, job.proto().name()));
                if (options.rank.value_or(0) != 0) return;
                for (const std::string& warning : job.warnings())
                  log.Warning(warning);
                WarnAboutLauncher(options.launcher, log);
              },
          .warn = [&](std::string_view line) { log.Warning(line); },
          .give_up = options.give_up,
          .max_restarts = max_restarts,
          .membership = options.membership};
}

void WarnIfFixedInSize(const Job& job, const Membership& membership, Log& log) {
  const ClusterProto& cluster = job.proto().cluster();
  if (!cluster.elastic() || job.elastic_size() > 0 || membership.rank() != 0 ||
      membership.info().generation() > 0)
    return;
  log.Warning(job.Where(cluster, "elastic") +
              ": elastic has no effect, since only bin/singa-run.sh follows a "
              "hostfile");
}

}  // namespace

int RunJob(const RunOptions& options, Log& log, StopSignal& stop) {
  Job job = JobOfRank(options);
  if (options.user_types != nullptr) job.set_user_types(*options.user_types);
  const Settings settings = LoadSettings(options.settings_path);
  const Topology topology =
      options.test ? Topology::Alone() : MakeTopology(job);
  if (options.check) {
    for (const std::string& warning : job.warnings()) log.Warning(warning);
    RequireRunnable(job, options);
    if (!options.test) RequireElastic(job, topology);
    Check(job, options, topology, log);
    return 0;
  }
  RequireFittingLauncher(job, topology, options.launcher);
  return Launch(RequestOf(job, options, settings, topology, log),
                [&](Membership& membership) {
                  if (options.test) {
                    Test(job, options, DevicesOf(job, options, topology), log);
                    return 0;
                  }
                  WarnIfFixedInSize(job, membership, log);
                  const int signal =
                      Train(job, options, topology, membership, log, stop);
                  if (membership.rank() != 0 || signal == kResizeSignal)
                    return signal;
                  if (signal == 0) {
                    ShowNextCommand(job, options, log);
                  } else {
                    log.Info("Stopped by a signal; -resume continues the job");
                  }
                  return signal;
                });
}

}  // namespace singa
