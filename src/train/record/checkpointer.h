// Saves a run to its workspace, and knows what it has saved.

#ifndef SINGA_TRAIN_RECORD_CHECKPOINTER_H_
#define SINGA_TRAIN_RECORD_CHECKPOINTER_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/output_file.h"
#include "model/training_state.h"
#include "net/params/param_store.h"
#include "train/metrics/metrics_file.h"
#include "train/record/background_writer.h"
#include "train/record/snapshot.h"
#include "train/restore/training_setup.h"
#include "train/support/log.h"
#include "train/workspace/saved_files.h"

namespace singa {

class SecondCopies;

// What a run's process offers its Checkpointer.
struct CheckpointAids {
  int64_t spare_bytes = 0;         // What RequireMemory returned.
  SecondCopies* copies = nullptr;  // Null if the job has one worker.
  // Called on another thread when NeedsAttention has become true.
  std::function<void()> alarm{};
  // Called on any thread with the steps of all groups in each new checkpoint.
  std::function<void(int64_t steps)> on_saved{};
};

// A checkpoint goes through these stages. Training waits only for the first, or
// if there is no snapshot for the second.
//   1. The model is copied to the snapshot.
//   2. The copy is checked and written as a draft.
//   3. Another host gets a copy, or shows that the job still lives.
//   4. The draft is synced and renamed, and older checkpoints are pruned.
// A failure leaves the older checkpoints whole. It is a RunError, which the
// next call throws if it has happened in the background.
class Checkpointer {
 public:
  // All but `aids` must outlive this.
  Checkpointer(const Job& job, TrainingSetup& setup, const ParamArrays& store,
               MetricsFile& metrics, const CheckpointAids& aids, Log& log);

  // Saves a checkpoint. No worker may train during Save, SaveLast or
  // SaveIfBest. Each does nothing if it has saved that state before.
  void Save(const TrainingState& state);
  // Saves a checkpoint that only the clock asks for. Without keep_checkpoints,
  // a run keeps its last two of these.
  void SaveByClock(const TrainingState& state);
  // Saves the run's last checkpoint, and returns when the file is in place.
  void SaveLast(const TrainingState& state);
  // Saves `state` as the best model if early stopping has just judged it so.
  // Save and SaveLast call this too.
  void SaveIfBest(const TrainingState& state);

  // Whether a checkpoint is due by the clock, or has failed.
  [[nodiscard]] bool NeedsAttention() const { return writer_.due(); }
  void RethrowWriteError() { writer_.RethrowWriteError(); }
  // Sleeps until all that was saved is in place.
  void Await() { writer_.Await(); }

  // A sentence on the checkpoints left to a run that failed at `step`. Call
  // this and RetreatFrom only after Await or SaveLast.
  [[nodiscard]] std::string WhatIsLeft(int64_t step) const;
  // As WhatIsLeft, for a training loss that is not finite at `step`. A
  // checkpoint of that very step would only repeat the failure, so it makes way
  // for an older one if there is any. Throws RunError.
  [[nodiscard]] std::string RetreatFrom(int64_t step);

  [[nodiscard]] RunError DivergedAt(int64_t step, std::string_view problem,
                                    std::string_view what_is_left) const;

 private:
  enum class Kind { kRoutine, kClock, kLast, kBest };

  // Saves `state` unless that has been done. Returns whether it does.
  bool SaveOnce(const TrainingState& state, Kind kind);

  void Write(const TrainingState& state, Kind kind);
  std::unique_ptr<AtomicFile> Draft(const ArrayReader& source,
                                    const TrainingState& state, Kind kind);
  void Commit(AtomicFile& draft, const TrainingState& state, Kind kind);
  // Deletes old checkpoints. `spares_two` keeps at least two, for when no step
  // has been trained from the newest yet.
  void Prune(bool spares_two);
  void PruneClockCheckpoints();
  // Adds to an error of `action` which checkpoint it costs, and what is left.
  void WithErrorContext(int64_t step,
                        const std::function<void()>& action) const;
  [[nodiscard]] std::filesystem::path PathOf(int64_t step, Kind kind) const;

  const JobProto& job_;
  Workspace& workspace_;
  MetricsFile& metrics_;
  SecondCopies* copies_;
  std::function<void(int64_t steps)> on_saved_;
  Log& log_;
  StoreReader model_;
  std::optional<Snapshot> snapshot_;
  int64_t best_step_;
  // The members from here to `newest_` belong to `writer_` while it has a task.
  CheckpointPruner pruner_;
  std::deque<int64_t>
      clock_steps_;  // Checkpoints that only the clock asked for.
  // The progress of the newest checkpoint that is named for its step.
  Progress newest_progress_;
  std::string newest_;       // The path that a resumed run would take, if any.
  BackgroundWriter writer_;  // The last member, since its task uses the rest.
};

}  // namespace singa

#endif  // SINGA_TRAIN_RECORD_CHECKPOINTER_H_
