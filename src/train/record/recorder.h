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

// The lines under "Test @ step S".
void LogEvaluation(const Report& report, Log& log);

// A job has one, in rank 0, for one thread.
class Recorder {
 public:
  // The first to change the workspace, so make it once the input has proved
  // sound and the memory is there. All but `aids` must outlive it.
  Recorder(const Job& job, TrainingSetup& setup, const ParamArrays& model,
           Log& log, const CheckpointAids& aids);

  // Throws RunError.
  void Publish(const Report& report);

  // Does what `request` calls for while the whole job rests in `state`: saves a
  // checkpoint, throws RunError, or both. Returns whether the job goes on.
  bool Record(const BarrierRequest& request, const TrainingState& state);

  // Whether the job should rest, so that Record can take a checkpoint by the
  // clock or throw the error of one that has failed in the background.
  [[nodiscard]] bool WantsPause() const {
    return checkpointer_.NeedsAttention();
  }
  // Throws that error at once.
  void RequireSound() { checkpointer_.RequireSound(); }

  // The error for an arrival of `group` with Reason::kDiverged.
  [[nodiscard]] RunError Diverged(int group, const BarrierRequest& request);

 private:
  Log& log_;
  bool asynchronous_;
  EarlyStopping early_stopping_;
  std::string best_path_;
  MetricsFile metrics_;
  Checkpointer checkpointer_;
  RunViews views_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_RECORD_RECORDER_H_
