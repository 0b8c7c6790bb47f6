// The folder that holds the checkpoints and metrics of a job.

#ifndef SINGA_TRAIN_WORKSPACE_WORKSPACE_H_
#define SINGA_TRAIN_WORKSPACE_WORKSPACE_H_

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "config/job.h"

namespace singa {

// The files of one checkpoint: one of ours, or one per worker from 0.3.
struct SavedStep {
  int64_t step = 0;
  bool ours = true;
  std::vector<std::filesystem::path> files;
};

// `path`, or our checkpoint of the same step if `path` is missing, is named as
// 0.3 named them and ours exists.
std::filesystem::path ResolveCheckpointName(const std::filesystem::path& path);

// A problem with the folder is an InputError. The const methods and Lock change
// nothing in it.
class Workspace {
 public:
  // The folder is cluster.workspace, by default workspace/NAME, after the job
  // or else its file. `job` must outlive this.
  explicit Workspace(const Job& job);

  // Once the folder is locked, all paths follow it if it is moved. They and
  // Reclaim are thread-safe.
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] std::filesystem::path MetricsPath() const;
  [[nodiscard]] std::filesystem::path EventsFolder() const;
  [[nodiscard]] std::filesystem::path PagePath() const;
  [[nodiscard]] std::filesystem::path CheckpointPath(int64_t step) const;
  // The path of the model that early stopping keeps.
  [[nodiscard]] std::filesystem::path BestPath() const;
  [[nodiscard]] std::filesystem::path CheckpointFolder() const;
  [[nodiscard]] bool Contains(const std::filesystem::path& file) const;
  // The saved steps, newest first, and ours before 0.3's of the same step.
  [[nodiscard]] std::vector<SavedStep> Checkpoints() const;
  // Where SetAsideEarlierRun last put a checkpoint of this name.
  [[nodiscard]] std::optional<std::filesystem::path> FindInEarlierRuns(
      const std::filesystem::path& file) const;

  // Throws unless the folder is writable, as far as that can be told without
  // writing.
  void RequireWritable() const;
  // Throws unless `files` more files of `bytes` each can fit.
  void RequireRoom(int64_t files, int64_t bytes) const;
  // Keeps other training runs out for as long as this lives, if the folder
  // exists. Takes over `inherited`, which is as RankInfo::workspace_lock.
  void Lock(int inherited = 0);
  // Makes and locks the folders, and clears away unfinished files.
  void Create();
  // Makes and locks the folders again if someone has removed them since. If
  // another run has taken their name by then, they become NAME.rescuedN.
  void Reclaim();

  // Moves checkpoints and metrics to earlier/N and returns that folder, if
  // there are any.
  std::optional<std::filesystem::path> SetAsideEarlierRun();
  // Adds ".`reason`" to the name of `file`, if there is one, and
  // returns the new name. Throws RunError.
  static std::optional<std::filesystem::path> SetAside(
      const std::filesystem::path& file, std::string_view reason);

 private:
  [[nodiscard]] std::filesystem::path EarlierFolder(int number) const;
  // Makes and locks the folder at `path_`, unless that is another run's.
  bool TakeIfUnused();
  [[nodiscard]] InputError InUse() const;
  [[nodiscard]] InputError Unusable(const std::string& cause) const;

  const Job& job_;
  mutable std::recursive_mutex mutex_;  // Guards the next two members.
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_WORKSPACE_WORKSPACE_H_
