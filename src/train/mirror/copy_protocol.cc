#include "train/mirror/copy_protocol.h"

#include <sys/utsname.h>
#include <xxhash.h>

#include <algorithm>
#include <span>

#include "model/checkpoint.h"
#include "train/workspace/run_id.h"

namespace singa {

Holdings Holdings::Of(const Workspace& workspace, const std::string& host) {
  Holdings holdings{.host = HostDigest(host), .run = ReadRunId(workspace)};
  if (const auto best = PeekBest(workspace))
    holdings.best = Progress::Of(*best);
  try {
    size_t count = 0;
    for (const SavedStep& saved : workspace.Checkpoints()) {
      if (!saved.ours || count == holdings.newest.size()) continue;
      // A damaged checkpoint is listed too, so that it is reported when it is
      // wanted.
      const auto state = PeekCheckpoint(workspace.CheckpointPath(saved.step));
      Progress& progress = holdings.newest.at(count++);
      if (state) progress = Progress::Of(*state);
      progress.step = saved.step;
    }
  } catch (const InputError&) {
    // Only rank 0 needs a usable workspace.
  }
  return holdings;
}

std::filesystem::path PathOf(const Workspace& workspace, FileId file) {
  if (file == kMetricsFile) return workspace.MetricsPath();
  return file < 0 ? workspace.BestPath() : workspace.CheckpointPath(file);
}

std::filesystem::path TokenPath(const Workspace& workspace) {
  return workspace.CheckpointFolder() / "token";
}

// Under MPI, every rank may have the default -host.
uint64_t HostDigest(const std::string& host) {
  utsname machine{};
  uname(&machine);
  const std::string text = host + ' ' + machine.nodename;
  return XXH3_64bits(text.data(), text.size());
}

std::string ReadChunkOf(const InputFile& file, int64_t offset) {
  if (offset < 0 || offset >= file.size())
    throw RunError("a chunk was asked for that \"" + file.path() + "\" lacks");
  std::string chunk(std::min(file.size() - offset, kCopyChunkBytes), '\0');
  file.ReadAt(offset, std::as_writable_bytes(std::span(chunk)));
  return chunk;
}

}  // namespace singa
