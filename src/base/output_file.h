// Files that we write. Every failure is a RunError with the path and the cause.
// A process that ignores SIGXFSZ gets one for a file size limit too.

#ifndef SINGA_BASE_OUTPUT_FILE_H_
#define SINGA_BASE_OUTPUT_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/descriptor.h"

namespace singa {

// A file that grows in place, without a buffer.
class OutputFile {
 public:
  // Creates the file if it is missing, and keeps its first `size` bytes.
  OutputFile(std::filesystem::path path, int64_t size);

  // After a failure the file holds none of `bytes`.
  void Append(std::string_view bytes);
  void Overwrite(int64_t offset, std::string_view bytes);
  [[nodiscard]] int64_t size() const { return size_; }

  // Has IsClaimed say so to other writers, for as long as this file is open.
  void Claim();
  static bool IsClaimed(const std::filesystem::path& path);

  // Returns once the contents are on the disk.
  void Sync();

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  int64_t size_;
};

// A file that appears whole or not at all, even if the power fails. Until
// Commit, whatever was at `path` stays as it is.
class AtomicFile {
 public:
  // Writers that give different tags cannot touch each other's drafts.
  explicit AtomicFile(const std::filesystem::path& path, uint64_t tag = 0);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  OutputFile& draft() { return draft_; }
  [[nodiscard]] const std::filesystem::path& draft_path() const {
    return draft_path_;
  }
  void Commit();
  // Does not wait for the disk, so a power failure may damage the file.
  void CommitUnsynced();

  // A tag that no other process has, on any host.
  static uint64_t NewTag();
  static std::filesystem::path DraftOf(const std::filesystem::path& path,
                                       uint64_t tag);

  // Whether `path` is named like a draft, which a killed writer leaves behind.
  static bool IsDraft(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_path_;
  OutputFile draft_;
};

}  // namespace singa

#endif  // SINGA_BASE_OUTPUT_FILE_H_
