#include "train/commands/solo.h"

#include <atomic>
#include <memory>
#include <optional>

#include "train/distributed/placement.h"
#include "train/distributed/supervision.h"
#include "train/loop/worker.h"
#include "train/plan/memory_need.h"
#include "train/record/recorder.h"

namespace singa {
namespace {

class SoloCoordinatorClient final : public CoordinatorClient {
 public:
  SoloCoordinatorClient(std::optional<Recorder>& recorder,
                        const TrainingState& start,
                        const std::atomic<int64_t>& updates)
      : recorder_(recorder), start_(start), updates_(updates) {}

  void Publish(const Report& report) override {
    recorder_.value().Publish(report);
  }
  void RequireAlive() override { recorder_.value().RethrowWriteError(); }
  bool PauseRequested(int64_t /*step*/) override {
    return recorder_.value().WantsPause();
  }
  bool Barrier(const BarrierRequest& request) override {
    return recorder_.value().Record(request, {start_.updater,
                                              updates_,
                                              {request.state},
                                              start_.metadata,
                                              start_.job,
                                              start_.structures});
  }

 private:
  std::optional<Recorder>& recorder_;
  const TrainingState& start_;
  const std::atomic<int64_t>& updates_;
};

}  // namespace

bool TrainAlone(const Job& job, TrainingSetup& setup, const Devices& devices,
                const std::string& host, Log& log, StopSignal& stop,
                Membership& membership) {
  RunPlan& plan = setup.plan();
  const int gpu = devices.GpuOf(0);
  const std::unique_ptr<Device> device = devices.Open(gpu);
  MemoryNeeds needs = MeasureAlone(plan, plan.params, gpu, *device);
  const std::string recomputed =
      FitToMemory({{gpu, &plan.train.value().net}}, needs);
  const int64_t spare_bytes = RequireMemory(job, needs, &plan);
  if (!recomputed.empty()) log.Info(recomputed);
  ParamStore params(plan.params, plan.state_count, *device);
  setup.Load(params);
  if (setup.HasNothingToDo()) return true;

  const Schedule schedule(job);
  SoloCollective group;
  std::atomic<int64_t> updates = setup.state().updates;
  LocalExchange exchange(updates);
  std::optional<Recorder> recorder;
  SoloCoordinatorClient coordinator(recorder, setup.state(), updates);
  Worker worker(
      job.proto(), schedule, plan,
      {params, *device, group, group, exchange, coordinator, log, stop});

  stop.StartPolling();
  recorder.emplace(job, setup, params, log,
                   CheckpointAids{.spare_bytes = spare_bytes,
                                  .on_saved = ProgressTeller(membership)});
  TellOfTraining(membership, setup);
  LogProcess(0, host + ":0", log);
  LogWorkerStart({}, device->Name(), log);
  const bool finished = worker.Run(setup.state().groups.front());
  LogWorkerStop({}, log);
  return finished;
}

}  // namespace singa
