#include "cluster/local_runtime.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "cluster/temp_folders.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

// The two bytes of a rank's file that can be locked.
enum Byte {
  kOwned,  // Locked by whoever may write or remove the file.
  // Locked by the rank's process, once an earlier holder's texts are gone.
  kHeld,
};

struct RankFile {
  int64_t job_id = 0;
  int rank = 0;
  fs::path path;
};

std::vector<RankFile> RankFiles(const fs::path& folder) {
  std::vector<RankFile> files;
  for (const fs::path& path : Entries(folder)) {
    RankFile file{.path = path};
    if (std::sscanf(path.filename().c_str(), "job-%" SCNd64 "-rank-%d",
                    &file.job_id, &file.rank) == 2) {
      files.push_back(file);
    }
  }
  return files;
}

RunError CannotWrite(const fs::path& path) {
  return RunError{fmt::format(
      "cannot write {}: {}. Set TMPDIR to a folder that you can write to",
      path.string(), std::strerror(errno))};
}

Descriptor OpenFile(const fs::path& path, int flags) {
  return Descriptor(open(path.c_str(),
                         flags | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
}

struct flock LockOn(Byte byte) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

bool TryLock(const Descriptor& file, Byte byte) {
  struct flock lock = LockOn(byte);
  return fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
}

bool IsHeld(const Descriptor& file) {
  struct flock lock = LockOn(kHeld);
  return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// Texts are appended, each with a NUL at its end, so that a reader never takes
// half of one.
std::optional<std::string> LastText(const Descriptor& file) {
  std::string texts;
  std::array<char, 4096> buffer{};
  for (ssize_t n = 0; (n = read(file.get(), buffer.data(), buffer.size())) > 0;)
    texts.append(buffer.data(), n);
  const size_t end = texts.rfind('\0');
  if (end == std::string::npos) return std::nullopt;
  texts.resize(end);
  return texts.substr(texts.rfind('\0') + 1);
}

class LocalRoster : public Roster {
 public:
  LocalRoster(fs::path folder, int64_t job_id)
      : folder_(std::move(folder)), job_id_(job_id) {}

  ~LocalRoster() override {
    for (const auto& [rank, file] : claimed_) {
      if (StillNames(PathOf(rank), file)) unlink(PathOf(rank).c_str());
    }
  }

  std::map<int, std::string> Read() override {
    std::map<int, std::string> texts;
    for (const RankFile& entry : RankFiles(folder_)) {
      if (entry.job_id != job_id_) continue;
      const Descriptor file = OpenFile(entry.path, O_RDONLY);
      if (!IsHeld(file)) continue;
      if (const auto text = LastText(file)) texts[entry.rank] = *text;
    }
    return texts;
  }

  bool Claim(int rank, const std::string& text) override {
    const fs::path path = PathOf(rank);
    Descriptor file = OpenFile(path, O_WRONLY | O_CREAT);
    if (!file) throw CannotWrite(path);
    if (!TryLock(file, kOwned)) {
      if (errno == EAGAIN) return false;
      throw CannotWrite(path);
    }
    if (!StillNames(path, file)) return false;
    if (ftruncate(file.get(), 0) != 0 || !TryLock(file, kHeld))
      throw CannotWrite(path);
    claimed_[rank] = std::move(file);
    Update(rank, text);
    return true;
  }

  void Update(int rank, const std::string& text) override {
    const auto size = static_cast<ssize_t>(text.size() + 1);
    errno = ENOSPC;  // A short write sets no errno.
    if (write(claimed_.at(rank).get(), text.c_str(), size) != size)
      throw CannotWrite(PathOf(rank));
  }

  bool IsReleased(int rank) override {
    const Descriptor file = OpenFile(PathOf(rank), O_RDONLY);
    return file ? !IsHeld(file) : errno == ENOENT;
  }

 private:
  [[nodiscard]] fs::path PathOf(int rank) const {
    return folder_ / fmt::format("job-{}-rank-{}", job_id_, rank);
  }

  fs::path folder_;
  int64_t job_id_;
  std::map<int, Descriptor> claimed_;
};

class LocalRuntime : public ClusterRuntime {
 public:
  explicit LocalRuntime(fs::path folder) : folder_(std::move(folder)) {}

  int64_t NewJobId() override {
    const std::set<int64_t> running = Jobs();  // Users may choose IDs too.
    const Descriptor counter = OpenFile(CounterPath(), O_WRONLY | O_CREAT);
    if (!counter) throw CannotWrite(CounterPath());
    // Each job appends a byte and takes its offset, which needs no lock.
    while (write(counter.get(), ".", 1) == 1) {
      const int64_t id = lseek(counter.get(), 0, SEEK_CUR) - 1;
      if (id < 0) break;
      if (!running.contains(id)) return id;
    }
    throw CannotWrite(CounterPath());
  }

  std::unique_ptr<Roster> Open(int64_t job_id) override {
    return std::make_unique<LocalRoster>(folder_, job_id);
  }

  std::set<int64_t> Jobs() override {
    std::set<int64_t> ids;
    for (const RankFile& entry : RankFiles(folder_)) {
      const Descriptor file = OpenFile(entry.path, O_WRONLY);
      if (IsHeld(file)) {
        ids.insert(entry.job_id);
      } else if (TryLock(file, kOwned) && StillNames(entry.path, file)) {
        unlink(entry.path.c_str());
      }
    }
    return ids;
  }

  void Remove(int64_t job_id) override {
    for (const RankFile& entry : RankFiles(folder_)) {
      if (entry.job_id == job_id) unlink(entry.path.c_str());
    }
  }

  void Reset() override {
    for (const RankFile& entry : RankFiles(folder_)) unlink(entry.path.c_str());
    unlink(CounterPath().c_str());
  }

 private:
  [[nodiscard]] fs::path CounterPath() const { return folder_ / "counter"; }

  fs::path folder_;
};

}  // namespace

std::unique_ptr<ClusterRuntime> MakeLocalRuntime(fs::path folder) {
  return std::make_unique<LocalRuntime>(std::move(folder));
}

}  // namespace singa
