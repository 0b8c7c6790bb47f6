#include "data/io/spill_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace singa {

SpillFile::SpillFile() {
  const char* folder = std::getenv("TMPDIR");
  folder_ = folder != nullptr && *folder != '\0' ? folder : "/var/tmp";
  std::string name = folder_ + "/singa-data-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) throw Failure("create");
  unlink(name.c_str());
}

SpillFile::~SpillFile() { close(descriptor_); }

void SpillFile::Append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), size_);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw Failure("write");
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

void SpillFile::ReadAt(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw Failure("read");
    offset += count;
    bytes = bytes.subspan(count);
  }
}

RunError SpillFile::Failure(std::string_view action) const {
  return RunError{fmt::format(
      "cannot {} a temporary file in {} for a large data set: {}; set TMPDIR "
      "to a writable folder on a disk with room for the decoded data",
      action, folder_, std::generic_category().message(errno))};
}

}  // namespace singa
