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

void MakeWayForCheckpoint(const Workspace& workspace, int64_t step, Log& log) {
  if (IsWholeCheckpoint(workspace.CheckpointPath(step), step)) return;
  if (const auto moved =
          Workspace::SetAside(workspace.CheckpointPath(step), "damaged"))
    log.Info("Kept the damaged checkpoint as " + moved->string());
}

void CheckpointPruner::Prune(const Workspace& workspace, int64_t newest,
                             int64_t keep) {
  std::error_code ignored;
  const auto is_file = [&](int64_t step) {
    return fs::is_regular_file(
        fs::symlink_status(workspace.CheckpointPath(step), ignored));
  };
  if (!steps_) {
    steps_.emplace();
    for (const SavedStep& saved : workspace.Checkpoints()) {
      if (saved.ours && saved.step < newest && is_file(saved.step) &&
          IsWholeCheckpoint(workspace.CheckpointPath(saved.step), saved.step))
        steps_->insert(saved.step);
    }
  }
  if (is_file(newest)) steps_->insert(newest);
  for (; std::ssize(*steps_) > keep; steps_->erase(steps_->begin()))
    fs::remove(workspace.CheckpointPath(*steps_->begin()), ignored);
}

}  // namespace singa
