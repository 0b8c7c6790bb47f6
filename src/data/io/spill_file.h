// A nameless temporary file, for decoded data that is too large for memory.

#ifndef SINGA_DATA_IO_SPILL_FILE_H_
#define SINGA_DATA_IO_SPILL_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace singa {

// The file lives in $TMPDIR, or else in /var/tmp, because /tmp is often memory.
// It is unlinked at once, so even a killed process leaves nothing behind.
// Failures throw RunError.
class SpillFile {
 public:
  SpillFile();
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  void Append(std::span<const std::byte> bytes);
  void ReadAt(int64_t offset, std::span<std::byte> bytes) const;

 private:
  // The error for a failed `action`, from errno.
  [[nodiscard]] RunError Failure(std::string_view action) const;

  std::string folder_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace singa

#endif  // SINGA_DATA_IO_SPILL_FILE_H_
