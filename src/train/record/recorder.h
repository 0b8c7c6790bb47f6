// Writes what a run leaves: log lines, metrics.jsonl and checkpoints.

#ifndef SINGA_TRAIN_RECORD_RECORDER_H_
#define SINGA_TRAIN_RECORD_RECORDER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "train/loop/coordinator_client.h"
#include "train/metrics/early_stopping.h"
#include "train/metrics/metrics_file.h"
#include "train/record/checkpointer.h"
#include "train/record/run_views.h"
#include "train/restore/training_setup.h"
#include "train/support/log.h"

namespace singa {

// Logs the lines under "Test @ step S".
void LogEvaluation(const Report& report, const PhasePlan& plan, Log& log);

// A job has one Recorder, in rank 0, for one thread.
class Recorder {
 public:
  // The constructor is the first to change the workspace, so call it once the
  // input has proved sound and the memory is there. All but `aids` must outlive
  // it.
  Recorder(const Job& job, TrainingSetup& setup, ParamArrays& model, Log& log,
           const CheckpointAids& aids);

  // Writes `report` to the log, the metrics file and the views. Throws
  // RunError.
  void Publish(const Report& report);

  // Does what `request` calls for while the whole job is paused in `state`:
  // saves a checkpoint, throws RunError, or both. Returns whether the job goes
  // on.
  bool Record(const BarrierRequest& request, const TrainingState& state);

  // Whether the job should pause, so that Record can take a checkpoint by the
  // clock or throw the error of one that has failed in the background.
  [[nodiscard]] bool WantsPause() const {
    return checkpointer_.NeedsAttention();
  }
  // Throws the error of a checkpoint that has failed in the background.
  void RethrowWriteError() { checkpointer_.RethrowWriteError(); }

  // The error for a BarrierRequest of `group` with Reason::kDiverged.
  [[nodiscard]] RunError Diverged(int group, const BarrierRequest& request);

 private:
  // Loads the model that early stopping has kept, for the final test.
  void LoadBestModel(const GroupState& end);

  const Job& job_;
  TrainingSetup& setup_;
  ParamArrays& model_;
  Log& log_;
  bool asynchronous_;
  EarlyStopping early_stopping_;
  bool has_loaded_best_ = false;
  MetricsFile metrics_;
  Checkpointer checkpointer_;
  RunViews views_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_RECORD_RECORDER_H_
