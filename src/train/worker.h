// The step loop of one worker.

#ifndef SINGA_TRAIN_WORKER_H_
#define SINGA_TRAIN_WORKER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "model/training_state.h"
#include "optim/schedule.h"
#include "train/checkpointer.h"
#include "train/log.h"
#include "train/phase_runner.h"
#include "train/reporter.h"
#include "train/run_plan.h"
#include "train/stop_signal.h"

namespace singa {

// Where a worker's results go, and how it is stopped.
struct WorkerServices {
  Reporter& reporter;
  Checkpointer& checkpointer;
  Log& log;
  const StopSignal& stop;
};

class Worker {
 public:
  // Allocates the nets. All arguments but `start` must outlive this.
  Worker(const JobProto& job, const Schedule& schedule, const RunPlan& plan,
         const TrainingState& start, ParamStore& params, Device& device,
         Collective& group);

  // Whether the step that comes next begins with a test.
  [[nodiscard]] bool TestIsDue() const;

  // Trains up to train_steps and returns true, or saves a checkpoint and
  // returns false when it is stopped. If the data or the metrics file fails,
  // it saves one before it throws.
  bool Run(const WorkerServices& services);

 private:
  // Returns false if it was stopped.
  bool EvaluateWhatIsDue(const WorkerServices& services);
  // Validation and test, each null unless it is due at this step.
  std::array<PhaseRunner*, 2> DueEvaluations();
  void TrainOneBatch(const WorkerServices& services);
  void SaveCheckpoint(const WorkerServices& services) const;
  // Runs `action`, which changes nothing that a checkpoint holds.
  auto SavingOnFailure(const WorkerServices& services, auto action) const;
  [[nodiscard]] RunError Diverged(std::string_view problem,
                                  std::string_view what_is_left) const;

  const JobProto& job_;
  const Schedule& schedule_;
  const ParamTable& table_;
  const ParamStore& params_;
  PhaseRunner train_;
  std::optional<PhaseRunner> validation_, test_;
  int64_t step_;  // The next one to train.
  int64_t updates_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_WORKER_H_
