// Judges validations: which model is the best, and when training has to end.

#ifndef SINGA_TRAIN_METRICS_EARLY_STOPPING_H_
#define SINGA_TRAIN_METRICS_EARLY_STOPPING_H_

#include <cstdint>
#include <string>

#include "config/job.h"
#include "model/training_state.h"
#include "proto/job.pb.h"
#include "train/metrics/report.h"
#include "train/plan/run_plan.h"
#include "train/support/log.h"

namespace singa {

// Throws InputError if the job asks for early stopping by a metric that `plan`
// does not validate.
void CheckEarlyStopping(const Job& job, const RunPlan& plan);

// The rules of early stopping. Their state is in a ValidationRecord, which
// checkpoints hold, so a resumed run decides as an unbroken one.
class EarlyStopping {
 public:
  // `job` must outlive this, and need not ask for early stopping.
  explicit EarlyStopping(const JobProto& job) : job_(job) {}

  [[nodiscard]] bool enabled() const { return job_.has_early_stopping(); }

  // Adds a validation to `record`.
  void Judge(const Report& report, ValidationRecord& record) const;
  // Drops from a saved record what no longer holds. `best_step` is that of the
  // best model in the workspace, or -1.
  void Resume(ValidationRecord& record, int64_t best_step, Log& log) const;

  [[nodiscard]] bool IsOutOfPatience(const ValidationRecord& record) const;
  // Whether no group has a step left to train.
  [[nodiscard]] bool TrainingIsOver(const TrainingState& state) const;
  // Whether a run that ends at `step` has yet to judge its last model.
  [[nodiscard]] bool OwesValidation(const ValidationRecord& record,
                                    int64_t step) const;

  // Says why a run has ended before train_steps, if it has, and which of its
  // models is at `best_path`.
  void LogOutcome(const GroupState& end, const std::string& best_path,
                  Log& log) const;

 private:
  [[nodiscard]] bool HigherIsBetter() const;
  [[nodiscard]] bool Improves(double value,
                              const ValidationRecord::Score& on) const;

  const JobProto& job_;
};

// Describes the best model, such as "step 40, with a validation loss of 0.31".
std::string BestText(const ValidationRecord& record);

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_EARLY_STOPPING_H_
