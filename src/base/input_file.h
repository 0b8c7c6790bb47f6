// A regular file that the user gave us to read.

#ifndef SINGA_BASE_INPUT_FILE_H_
#define SINGA_BASE_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/descriptor.h"

namespace singa {

// A file that is open for reading. Movable. Reads are thread-safe.
class InputFile {
 public:
  // Throws InputError, with the path and the cause, if the file is missing,
  // unreadable or not a regular file. Never waits for a pipe's writer.
  explicit InputFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  // The file's size in bytes when it was opened.
  [[nodiscard]] int64_t size() const { return size_; }

  // Fills `bytes` from `offset` on. Throws InputError if the file ends first
  // and RunError if the disk fails.
  void ReadAt(int64_t offset, std::span<std::byte> bytes) const;

  // Whether the file's size or modification time differs from when it was
  // opened.
  [[nodiscard]] bool Changed() const;

 private:
  std::string path_;
  Descriptor descriptor_;
  int64_t size_ = 0;
  int64_t modified_ns_ = 0;
};

}  // namespace singa

#endif  // SINGA_BASE_INPUT_FILE_H_
