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
  Collective& group;  // For host memory.
  Collective& device_group;
  Exchange& exchange;
  CoordinatorClient& coordinator;
  Log& log;
  const StopSignal& stop;
  PeerLink* peers = nullptr;  // Unless it is alone.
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

  // Trains from `start` up to train_steps, or until its patience is at an end.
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

  [[nodiscard]] bool leads() const { return plan_.role.index == 0; }
  [[nodiscard]] bool TrainingIsOver() const {
    return step_ >= job_.train_steps() ||
           early_stopping_.IsOutOfPatience(validations_);
  }

  // Adds up the metrics of `runner` and everyone's news. Unless
  // `reads_metrics`, this worker's terms stay on its device until a later time.
  void AllReduceStatus(PhaseRunner& runner, bool reads_metrics,
                       bool stopped = false, bool pause_requested = false);
  // Loads the batch of `step_`, then confers.
  void PrepareStep(bool reads_metrics);
  [[nodiscard]] GroupState State();
  void TrainOneBatch();
  void Display(int64_t step, Throughput::Clock::time_point now);
  // These return false, or nothing, if the job is stopped or has failed.
  bool EvaluateWhatIsDue();
  bool Validate(PhaseRunner& runner);
  std::optional<Report> EvaluateAndPublish(PhaseRunner& runner);
  // Runs the batches of `runner`. Returns false if any worker failed or was
  // stopped.
  bool Evaluate(PhaseRunner& runner);
  // Validation and test, each null unless its period falls on this step.
  std::array<PhaseRunner*, 2> DueEvaluations();

  // A training loss that is not finite takes the place of `reason`.
  bool Barrier(BarrierRequest::Reason reason, const std::string& detail = "");
  // Ends a run after its final test. Returns true.
  bool Conclude();
  // Ends a run that has failed or was stopped. Returns false, or throws.
  bool Leave();
  // Keeps the error of `action`, which changes nothing that a checkpoint holds.
  // Throws it if the device has failed.
  void Attempt(const auto& action);
  void Publish(Report report);
  void PublishProfile(bool is_last);
  void WaitForUpdates();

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
  int64_t step_ = 0;          // The next one to train.
  int64_t rested_step_ = -1;  // Of its last arrival.
  bool dismissed_ = false;  // An arrival has been told that the job is ending.
  ValidationRecord validations_;  // The same in all workers of the group.
  GroupStatus status_;
  std::exception_ptr failure_;
  std::vector<double> terms_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_LOOP_WORKER_H_
