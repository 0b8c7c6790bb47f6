#include "train/job_id.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/descriptor.h"

namespace singa {

int64_t NextJobId() {
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::temp_directory_path(error) /
      fmt::format("singa-{}.jobs", geteuid());
  if (error) return getpid();
  // Each job appends a byte and takes its offset, which needs no lock.
  const Descriptor file(
      open(path.c_str(),
           O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
           0600));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || status.st_nlink != 1 ||
      write(file.get(), ".", 1) != 1) {
    return getpid();
  }
  return lseek(file.get(), 0, SEEK_CUR) - 1;
}

}  // namespace singa
