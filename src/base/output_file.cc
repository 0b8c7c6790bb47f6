#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftSuffix = ".part";

// The error for a failed write, whose cause is in errno.
RunError CannotWrite(const fs::path& path) {
  const int error = errno;
  const char* remedy = "";
  if (error == ENOSPC || error == EDQUOT) remedy = "; free some space there";
  if (error == EFBIG) remedy = "; raise the file size limit (ulimit -f)";
  return RunError{fmt::format("cannot write \"{}\": {}{}", path.string(),
                              std::generic_category().message(error), remedy)};
}

void SyncFolder(const fs::path& path) {
  const Descriptor folder(open(path.c_str(), O_DIRECTORY | O_CLOEXEC));
  // EINVAL: the file system has no such operation for folders.
  if (!folder || (fsync(folder.get()) != 0 && errno != EINVAL))
    throw CannotWrite(path);
}

}  // namespace

OutputFile::OutputFile(fs::path path, int64_t size)
    : path_(std::move(path)),
      // O_NONBLOCK turns a FIFO into an error instead of a wait.
      descriptor_(open(path_.c_str(),
                       O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666)),
      size_(size) {
  if (!descriptor_ || ftruncate(descriptor_.get(), size) != 0)
    throw CannotWrite(path_);
}

void OutputFile::Append(std::string_view bytes) {
  try {
    Overwrite(size_, bytes);
  } catch (const RunError&) {
    std::ignore = ftruncate(descriptor_.get(), size_);
    throw;
  }
  size_ += std::ssize(bytes);
}

void OutputFile::Overwrite(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_.get(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw CannotWrite(path_);
    offset += count;
    bytes.remove_prefix(count);
  }
}

void OutputFile::Claim() { flock(descriptor_.get(), LOCK_EX | LOCK_NB); }

bool OutputFile::IsClaimed(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file && flock(file.get(), LOCK_SH | LOCK_NB) != 0 &&
         errno == EWOULDBLOCK;
}

void OutputFile::Sync() {
  if (fsync(descriptor_.get()) != 0) throw CannotWrite(path_);
}

AtomicFile::AtomicFile(const fs::path& path, uint64_t tag)
    : path_(path), draft_path_(DraftOf(path, tag)), draft_(draft_path_, 0) {}

AtomicFile::~AtomicFile() { unlink(draft_path_.c_str()); }

void AtomicFile::CommitUnsynced() {
  if (rename(draft_path_.c_str(), path_.c_str()) != 0) throw CannotWrite(path_);
}

void AtomicFile::Commit() {
  draft_.Sync();
  CommitUnsynced();
  SyncFolder(path_.has_parent_path() ? path_.parent_path() : ".");
}

uint64_t AtomicFile::NewTag() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>(1)(device);
}

fs::path AtomicFile::DraftOf(const fs::path& path, uint64_t tag) {
  return path.parent_path() /
         fmt::format(".{}{}{}", path.filename().string(),
                     tag == 0 ? "" : fmt::format(".{:x}", tag), kDraftSuffix);
}

bool AtomicFile::IsDraft(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') && name.ends_with(kDraftSuffix);
}

}  // namespace singa
