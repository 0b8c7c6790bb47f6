#include "cluster/temp_folders.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrivatePrefix = "run-";
// Of the 107 bytes in a socket's path, this leaves 32 for its own name.
constexpr size_t kLongestUserFolder = 63;

RunError Unusable(const fs::path& folder, std::string_view reason) {
  return RunError{
      fmt::format("cannot use the folder {}: {}. Remove it, or set TMPDIR to a "
                  "folder that you can write to",
                  folder.string(), reason)};
}

fs::path UserFolderIn(const fs::path& parent) {
  fs::path folder = parent / fmt::format("singa-{}", geteuid());
  struct stat status {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &status) != 0) {
    throw Unusable(folder, std::strerror(errno));
  }
  if (!S_ISDIR(status.st_mode)) throw Unusable(folder, "it is not a folder");
  if (status.st_uid != geteuid())
    throw Unusable(folder, "it belongs to another user");
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    throw Unusable(folder, "other users may enter it");
  return folder;
}

// Locks `folder`. Returns no descriptor, and leaves errno, if the folder is in
// use or gone.
Descriptor Lock(const fs::path& folder) {
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  return {};
}

void RemoveAbandoned(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& folder : Entries(parent)) {
    if (!folder.filename().string().starts_with(kPrivatePrefix)) continue;
    if (const Descriptor lock = Lock(folder)) fs::remove_all(folder, ignored);
  }
}

}  // namespace

fs::path UserFolder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  return UserFolderIn(error ? "/tmp" : fs::absolute(parent));
}

std::vector<fs::path> Entries(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

bool StillNames(const fs::path& path, const Descriptor& file) {
  struct stat named {};
  struct stat opened {};
  return lstat(path.c_str(), &named) == 0 && fstat(file.get(), &opened) == 0 &&
         named.st_ino == opened.st_ino;
}

PrivateFolder::PrivateFolder() {
  fs::path parent = UserFolder();
  if (parent.native().size() > kLongestUserFolder)
    parent = UserFolderIn("/tmp");
  RemoveAbandoned(parent);
  // Until it is locked, another job may take the folder for abandoned.
  do {
    std::string name = parent / fmt::format("{}XXXXXX", kPrivatePrefix);
    if (mkdtemp(name.data()) == nullptr)
      throw Unusable(parent, std::strerror(errno));
    path_ = name;
    lock_ = Lock(path_);
    if (!lock_ && errno != EWOULDBLOCK && errno != ENOENT)
      throw Unusable(parent, std::strerror(errno));
  } while (!StillNames(path_, lock_));
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace singa
