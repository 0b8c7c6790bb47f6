#include "train/workspace/saved_files.h"

#include "model/checkpoint.h"

namespace singa {

namespace fs = std::filesystem;

Progress Progress::Of(const TrainingState& state) {
  const GroupState& first = state.groups.front();
  Progress progress{first.step, 0, first.validations.last_step};
  for (const GroupState& group : state.groups) progress.all_steps += group.step;
  return progress;
}

std::optional<TrainingState> PeekBest(const Workspace& workspace) {
  std::optional<TrainingState> state = PeekCheckpoint(workspace.BestPath());
  if (!state) return std::nullopt;
  const GroupState& group = state->groups.front();
  return group.validations.best.step == group.step ? state : std::nullopt;
}

bool IsWholeCheckpoint(const fs::path& path, int64_t step) try {
  const std::optional<TrainingState> state =
      VerifyCheckpoint(SafetensorsReader(InputFile(path)));
  return state && state->groups.front().step == step;
} catch (const InputError&) {
  return false;
}

void MakeWayForCheckpoint(Workspace& workspace, int64_t step, Log& log) {
  if (IsWholeCheckpoint(workspace.CheckpointPath(step), step)) return;
  if (const auto moved = workspace.SetAside(step, "damaged"))
    log.Info("Kept the damaged checkpoint as " + moved->string());
}

void PruneCheckpoints(const Workspace& workspace, int64_t newest,
                      int64_t keep) {
  for (const SavedStep& saved : workspace.Checkpoints()) {
    if (!saved.ours || saved.step > newest) continue;
    const fs::path path = workspace.CheckpointPath(saved.step);
    std::error_code ignored;
    if (fs::is_symlink(path, ignored)) continue;
    const std::optional<TrainingState> state = PeekCheckpoint(path);
    if (state && state->groups.front().step == saved.step && --keep < 0)
      fs::remove(path, ignored);
  }
}

}  // namespace singa
