// The folders that jobs keep under the temporary folder.

#ifndef SINGA_CLUSTER_TEMP_FOLDERS_H_
#define SINGA_CLUSTER_TEMP_FOLDERS_H_

#include <filesystem>
#include <vector>

#include "base/descriptor.h"

namespace singa {

// Makes singa-UID in $TMPDIR, or else in /tmp. Throws RunError unless it is a
// folder that only this user can enter.
std::filesystem::path UserFolder();

// What is in `folder`; nothing if that cannot be read.
std::vector<std::filesystem::path> Entries(const std::filesystem::path& folder);

// Whether `path` still names the open `file`.
bool StillNames(const std::filesystem::path& path, const Descriptor& file);

// A new folder in UserFolder, with a path short enough for sockets. If its
// process is killed, the next PrivateFolder removes it.
class PrivateFolder {
 public:
  PrivateFolder();  // Throws RunError.
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_TEMP_FOLDERS_H_
