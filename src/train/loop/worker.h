// The step loop of one worker, which is the same on every topology.

#ifndef SINGA_TRAIN_LOOP_WORKER_H_
#define SINGA_TRAIN_LOOP_WORKER_H_

#include <array>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "exchange/exchange.h"
#include "model/training_state.h"
#include "optim/schedule.h"
#include "train/loop/coordinator_client.h"
#include "train/loop/phase_runner.h"
#include "train/loop/profiler.h"
#include "train/metrics/early_stopping.h"
#include "train/metrics/intervals.h"
#include "train/metrics/throughput.h"
#include "train/plan/run_plan.h"
#include "train/plan/user_algorithm.h"
#include "train/support/log.h"
#include "train/support/stop_signal.h"

namespace singa {

// What a worker computes with and whom it talks to. All must outlive it.
struct WorkerParts {
  ParamStore& params;
  Device& device;
  Collective& group;  // All-reduces values in host memory.
  Collective& device_group;
  Exchange& exchange;
  CoordinatorClient& coordinator;
  Log& log;
  const StopSignal& stop;
  ProcessGroup* peers = nullptr;  // Null if the worker is alone.
};

// Whatever one worker of a group learns alone, such as an error or a signal, it
// shares at the end of the step, so that all take the same path.
class Worker {
 public:
  // Allocates the nets. All arguments must outlive this.
  Worker(const JobProto& job, const Schedule& schedule, const RunPlan& plan,
         const WorkerParts& parts);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Trains from `start` up to train_steps, or until early stopping ends it.
  // Returns false if it is stopped sooner. If the data or the metrics file
  // fails, it has a checkpoint saved before it throws.
  bool Run(const GroupState& start);

 private:
  // What the whole group knows after AllReduceStatus.
  struct GroupStatus {
    bool failed = false;
    bool stopped = false;
    bool pause_requested = false;
  };

  // Whether this is the first worker of its group, which speaks for the group.
  [[nodiscard]] bool is_leader() const { return plan_.role.index == 0; }

  // The parts of Run, in its order. Those that give a bool give false if the
  // job is stopped or has failed.
  void Restore(const GroupState& start);
  [[nodiscard]] bool TrainingIsOver() const;
  bool CheckpointOrPauseIfDue();
  [[nodiscard]] bool ValidatesLastModel() const;
  bool EvaluateIfDue();
  // Runs forward and backward on the loaded batch. Each gradient goes to the
  // Exchange as backward makes it.
  void TrainStep();
  // Moves on to the next step, and returns the one that was trained.
  int64_t AdvanceStep();
  [[nodiscard]] bool ReadsMetricsAfter(int64_t step) const;
  // Loads the batch of `step_`, then calls AllReduceStatus.
  void PrepareStep(bool reads_metrics);
  void ReportStep(int64_t step, Throughput::Clock::time_point begin);
  // Ends a run after its final test. Returns true.
  bool Finish();
  // Ends a run that has failed or was stopped. Returns false, or throws.
  bool Abort();

  // All-reduces the metrics of `runner` and the GroupStatus over the group.
  // Unless `reads_metrics`, this worker's metrics stay on its device until
  // later.
  void AllReduceStatus(PhaseRunner& runner, bool reads_metrics,
                       bool stopped = false, bool pause_requested = false);
  // Waits for the group's updates, then until the coordinator lets it go on.
  // Checkpoints are taken here. A training loss that is not finite takes the
  // place of `reason`. Returns false if the job is ending.
  bool Barrier(BarrierRequest::Reason reason, const std::string& detail = "");
  [[nodiscard]] GroupState State();
  // Call this after work that a resumed run would not repeat.
  void MarkOutputs();
  void WaitForUpdates();

  // Validate and EvaluateAndPublish give false, or nothing, as Evaluate does.
  bool Validate(PhaseRunner& runner);
  std::optional<Report> EvaluateAndPublish(PhaseRunner& runner);
  // Runs the batches of `runner`. Returns false if any worker failed or was
  // stopped.
  bool Evaluate(PhaseRunner& runner);
  // The runners of validation and test, each null unless due at this step.
  std::array<PhaseRunner*, 2> DueEvaluations();

  void Display(int64_t step, Throughput::Clock::time_point now);
  void Publish(Report report);
  void PublishProfile(bool is_last);
  // Keeps the error of `action`, which changes nothing that a checkpoint holds.
  // Throws that error if the device has failed.
  void Attempt(const auto& action);

  const JobProto& job_;
  Intervals intervals_;
  EarlyStopping early_stopping_;
  const Schedule& schedule_;
  const RunPlan& plan_;
  WorkerParts parts_;
  PhaseRunner train_;
  std::optional<PhaseRunner> validation_, test_;
  std::optional<AlgorithmRunner> algorithm_;
  Throughput throughput_;
  Profiler profiler_;
  Throughput::Clock::time_point next_drawing_;
  int64_t first_step_ = 0;
  int64_t step_ = 0;              // The next step to train.
  int64_t barrier_step_ = -1;     // The step of the last Barrier.
  bool job_is_ending_ = false;    // A Barrier has returned false.
  ValidationRecord validations_;  // The same in all workers of the group.
  GroupStatus status_;
  std::exception_ptr failure_;
  std::vector<double> terms_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_LOOP_WORKER_H_
