#include "base/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

std::string Cause(int error) { return std::generic_category().message(error); }

InputError CannotOpen(const std::string& path, int error) {
  std::string hint;
  if (error == ENOENT && path.starts_with('~')) {
    hint = "; ~ is not expanded, so write the full path";
  } else if (error == ENOENT && !path.starts_with('/')) {
    std::error_code ignored;
    hint = fmt::format("; a relative path starts at the current directory, {}",
                       std::filesystem::current_path(ignored).string());
  }
  return InputError{
      fmt::format("cannot open \"{}\": {}{}", path, Cause(error), hint)};
}

// The time wraps round for dates centuries away, which is harmless in a
// comparison.
int64_t ModifiedNs(const struct stat& status) {
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) *
                                  1'000'000'000 +
                              status.st_mtim.tv_nsec);
}

}  // namespace

// O_NONBLOCK keeps a FIFO from blocking, and does nothing to a regular file.
InputFile::InputFile(std::string path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (!descriptor_ || fstat(descriptor_.get(), &status) != 0)
    throw CannotOpen(path_, errno);
  if (S_ISDIR(status.st_mode)) {
    throw InputError(
        fmt::format("\"{}\" is a directory; name a file instead", path_));
  }
  if (!S_ISREG(status.st_mode)) {
    throw InputError(fmt::format(
        "\"{}\" is a pipe or device; save its contents to a regular file",
        path_));
  }
  size_ = status.st_size;
  modified_ns_ = ModifiedNs(status);
}

void InputFile::ReadAt(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pread(descriptor_.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      throw RunError(
          fmt::format("cannot read \"{}\": {}", path_, Cause(errno)));
    }
    if (count == 0) {
      throw InputError(fmt::format(
          "\"{}\" ends before byte {}: it is cut off, or changed while it was "
          "being read",
          path_, offset + std::ssize(bytes)));
    }
    offset += count;
    bytes = bytes.subspan(count);
  }
}

bool InputFile::Changed() const {
  struct stat status {};
  return fstat(descriptor_.get(), &status) != 0 || status.st_size != size_ ||
         ModifiedNs(status) != modified_ns_;
}

}  // namespace singa
