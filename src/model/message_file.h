// Files that hold one binary protobuf message.

#ifndef SINGA_MODEL_MESSAGE_FILE_H_
#define SINGA_MODEL_MESSAGE_FILE_H_

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <filesystem>

namespace singa {

inline constexpr int64_t kMostMessageBytes = INT32_MAX;

// Writes the whole file or nothing, without a second copy in memory. `message`
// must be within kMostMessageBytes. Throws RunError.
void WriteMessageFile(const std::filesystem::path& path,
                      const google::protobuf::MessageLite& message);

}  // namespace singa

#endif  // SINGA_MODEL_MESSAGE_FILE_H_
