#include "train/workspace/run_id.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "base/output_file.h"

namespace singa {
namespace {

std::filesystem::path PathIn(const Workspace& workspace) {
  return workspace.path() / "run-id";
}

}  // namespace

int64_t ReadRunId(const Workspace& workspace) {
  std::error_code ignored;
  int64_t run = 0;
  if (std::filesystem::is_regular_file(PathIn(workspace), ignored))
    std::ifstream(PathIn(workspace)) >> run;
  return run > 0 && run < INT64_MAX / 2 ? run : 0;
}

int64_t NewRunId(int64_t latest) {
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  return std::max<int64_t>(now.count(), latest + 1);
}

void WriteRunId(Workspace& workspace, int64_t run) {
  if (ReadRunId(workspace) == run) return;
  AtomicFile file(PathIn(workspace));
  file.draft().Append(fmt::format("{}\n", run));
  file.Commit();
}

void StartAfresh(Workspace& workspace, int64_t run, Log& log) {
  if (const auto folder = workspace.SetAsideEarlierRun()) {
    log.Info(
        fmt::format("Moved the checkpoints and metrics of an earlier run to {}",
                    folder->string()));
  }
  WriteRunId(workspace, run);
}

}  // namespace singa
