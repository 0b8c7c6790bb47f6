// What the checkpoints in a workspace hold, and which of them may go.

#ifndef SINGA_TRAIN_WORKSPACE_SAVED_FILES_H_
#define SINGA_TRAIN_WORKSPACE_SAVED_FILES_H_

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>

#include "model/training_state.h"
#include "train/support/log.h"
#include "train/workspace/workspace.h"

namespace singa {

// Orders the states of one run. The default comes before all.
struct Progress {
  static Progress Of(const TrainingState& state);
  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the generated `<=> 0`.
  auto operator<=>(const Progress&) const = default;

  int64_t step = -1;  // Group 0's step, by which a checkpoint is named.
  int64_t all_steps = 0;
  int64_t validated_step = -1;
};

// The state in the header of the best model, if early stopping has kept one.
std::optional<TrainingState> PeekBest(const Workspace& workspace);

// Whether `path` is an undamaged checkpoint of `step`. Reads all of the file.
bool IsWholeCheckpoint(const std::filesystem::path& path, int64_t step);

// Renames a damaged file that has the name of checkpoint `step`. Throws
// RunError.
void MakeWayForCheckpoint(const Workspace& workspace, int64_t step, Log& log);

// Deletes old checkpoints. It reads those that it finds once, and neither
// counts nor deletes a file that is damaged, a link, or from another program.
class CheckpointPruner {
 public:
  // Of the checkpoints up to step `newest`, deletes all but the last `keep`.
  // Call it for each new checkpoint. Leaves a file that it cannot delete.
  void Prune(const Workspace& workspace, int64_t newest, int64_t keep);

 private:
  std::optional<std::set<int64_t>> steps_;  // Those of the whole checkpoints.
};

}  // namespace singa

#endif  // SINGA_TRAIN_WORKSPACE_SAVED_FILES_H_
