// What rank 0 asks of the other ranks' workspaces. It has one request under way
// at a time, and no path crosses the wire.

#ifndef SINGA_TRAIN_MIRROR_COPY_PROTOCOL_H_
#define SINGA_TRAIN_MIRROR_COPY_PROTOCOL_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/input_file.h"
#include "train/workspace/saved_files.h"
#include "train/workspace/workspace.h"

namespace singa {

// A checkpoint is known by its step, and the other files by kBestFile and
// kMetricsFile.
using FileId = int64_t;
inline constexpr FileId kBestFile = -1;
inline constexpr FileId kMetricsFile = -2;

inline constexpr int64_t kCopyChunkBytes = 1 << 20;

// What a request asks for. Each verb takes a CopyRequest, of which it reads the
// members named, except for kAppend.
enum class CopyVerb : int64_t {
  kPing,
  kSurvey,  // token. Gives Holdings.
  // token, run. The workspace is taken over for that run, unless it is rank 0's
  // own. Gives Holdings.
  kJoin,
  kOpen,  // file. Gives its size as an int64.
  kRead,  // offset. Gives the next chunk of that file.
  // The verbs below need a kJoin.
  kCreate,    // file. Begins its draft.
  kAppend,    // Takes a chunk.
  kCommit,    // The draft becomes the file.
  kPrune,     // file, keep. As in CheckpointPruner.
  kRemove,    // file, a checkpoint that only the clock asked for.
  kWithdraw,  // file, a checkpoint that has diverged.
};

enum class CopyOutcome : int64_t {
  kDone,
  kRefused,    // The answer holds the reason.
  kNotJoined,  // This process has taken the place of the one that had joined.
};

struct CopyRequest {
  // The tag of a draft of TokenPath, which rank 0 has made. A rank that sees it
  // shares the workspace.
  uint64_t token = 0;
  int64_t run = 0;
  FileId file = 0;
  int64_t offset = 0;
  int64_t keep = 0;
};

// The checkpoints that a rank's workspace holds.
struct Holdings {
  // `host` is the rank's -host. A workspace that cannot be read has nothing.
  static Holdings Of(const Workspace& workspace, const std::string& host);

  uint64_t host = 0;  // A HostDigest, equal for ranks that are lost together.
  int64_t shared =
      0;  // 1 if the workspace is rank 0's. The rest is then empty.
  int64_t run = 0;
  Progress best{};
  // The newest checkpoints, padded with the default Progress.
  std::array<Progress, 8> newest{};
};

std::filesystem::path PathOf(const Workspace& workspace, FileId file);
std::filesystem::path TokenPath(const Workspace& workspace);
// The value of Holdings::host for a rank whose -host is `host`.
uint64_t HostDigest(const std::string& host);

// Pack and Unpack convert to and from the messages of proto/control.proto.
// Unpack is defined for the same three types, and throws RunError.
std::string Pack(const CopyRequest& request);
std::string Pack(const Holdings& holdings);
std::string Pack(int64_t file_size);
template <typename T>
T Unpack(std::string_view bytes);
template <>
CopyRequest Unpack(std::string_view bytes);
template <>
Holdings Unpack(std::string_view bytes);
template <>
int64_t Unpack(std::string_view bytes);

// The chunk of `file` that begins at `offset`, which must lie in it. Throws as
// InputFile does.
std::string ReadChunkOf(const InputFile& file, int64_t offset);

}  // namespace singa

#endif  // SINGA_TRAIN_MIRROR_COPY_PROTOCOL_H_
