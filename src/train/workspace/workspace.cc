#include "train/workspace/workspace.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <map>
#include <string_view>
#include <utility>

#include "base/output_file.h"
#include "base/text.h"
#include "proto/job.pb.h"
#include "train/workspace/saved_files.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

fs::path CheckpointName(int64_t step) {
  return fmt::format("step{}.safetensors", step);
}

// Removes `word` and the number after it from the front of `text`.
std::optional<int32_t> TakeNumber(std::string_view& text,
                                  std::string_view word) {
  if (!text.starts_with(word)) return std::nullopt;
  int32_t number = 0;
  const auto result = std::from_chars(text.data() + word.size(),
                                      text.data() + text.size(), number);
  if (result.ec != std::errc() || number < 0) return std::nullopt;
  text.remove_prefix(result.ptr - text.data());
  return number;
}

// Accepts stepS.safetensors and stepS-workerI.
std::optional<SavedStep> ParseName(const fs::path& path) {
  const std::string name = path.filename();
  std::string_view rest = name;
  const std::optional<int32_t> step = TakeNumber(rest, "step");
  const bool ours = rest == ".safetensors";
  if (!step || !(ours || (TakeNumber(rest, "-worker") && rest.empty())))
    return std::nullopt;
  return SavedStep{*step, ours, {path}};
}

// Whether the name is taken, if only by a broken link.
bool Present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// The job file's path from the current directory, without its suffix.
std::string NameOfFile(const Job& job) {
  constexpr size_t kLongest = 100;
  std::error_code ignored;
  const fs::path file = fs::absolute(job.Where(job.proto()), ignored);
  const fs::path folder = fs::proximate(file.parent_path(), ignored);
  const std::string name = (folder / file.stem()).lexically_normal();
  return name.substr(name.size() - std::min(name.size(), kLongest));
}

fs::path PathOf(const Job& job) {
  const JobProto& conf = job.proto();
  if (!conf.cluster().workspace().empty()) return conf.cluster().workspace();
  std::string name =
      conf.name().empty() ? NameOfFile(job) : conf.name().substr(0, 100);
  const auto odd = [](unsigned char letter) {
    return letter < 128 && std::isalnum(letter) == 0 && letter != '-';
  };
  std::replace_if(name.begin(), name.end(), odd, '_');
  return fs::path("workspace") / name;
}

bool IsAt(const Descriptor& folder, const fs::path& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(folder.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// A file system that has no locks is no reason to refuse a job. The lock ends
// up shared, so that a supervisor can hold it too.
bool LockUnlessInUse(const Descriptor& folder) {
  return !folder ||
         (flock(folder.get(), LOCK_EX | LOCK_NB) == 0 &&
          flock(folder.get(), LOCK_SH | LOCK_NB) == 0) ||
         errno != EWOULDBLOCK;
}

// `folder`, or else the folder in which it would be made.
fs::path NearestPresent(fs::path folder) {
  while (!folder.empty() && !Present(folder)) folder = folder.parent_path();
  return folder.empty() ? "." : folder;
}

// Why files cannot be made in `wanted`, which may have to be made too.
std::optional<std::string> Obstacle(const fs::path& wanted) {
  const fs::path folder = NearestPresent(wanted);
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored))
    return fmt::format("\"{}\" is not a folder", folder.string());
  // Root passes any test of permissions, even in /proc and /sys.
  struct statfs system {};
  statfs(folder.c_str(), &system);
  if (access(folder.c_str(), W_OK | X_OK) != 0 ||
      system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC) {
    return fmt::format("\"{}\" is not writable", folder.string());
  }
  return std::nullopt;
}

std::string CauseOf(const fs::filesystem_error& error) {
  return fmt::format("\"{}\": {}", error.path1().string(),
                     error.code().message());
}

}  // namespace

fs::path ResolveCheckpointName(const fs::path& path) {
  const std::optional<SavedStep> saved = ParseName(path);
  if (!saved || Present(path)) return path;
  const fs::path ours = path.parent_path() / CheckpointName(saved->step);
  return Present(ours) ? ours : path;
}

Workspace::Workspace(const Job& job) : job_(job), path_(PathOf(job)) {}

fs::path Workspace::path() const {
  const std::lock_guard guard(mutex_);
  if (!lock_ || IsAt(lock_, path_)) return path_;
  std::error_code ignored;
  const fs::path moved =
      fs::read_symlink(fmt::format("/proc/self/fd/{}", lock_.get()), ignored);
  return IsAt(lock_, moved) ? moved : path_;
}

fs::path Workspace::MetricsPath() const { return path() / "metrics.jsonl"; }

fs::path Workspace::EventsFolder() const { return path() / "tensorboard"; }

fs::path Workspace::PagePath() const { return path() / "report.html"; }

fs::path Workspace::EarlierFolder(int number) const {
  return path() / "earlier" / std::to_string(number);
}

fs::path Workspace::CheckpointFolder() const { return path() / "checkpoint"; }

fs::path Workspace::CheckpointPath(int64_t step) const {
  return CheckpointFolder() / CheckpointName(step);
}

fs::path Workspace::BestPath() const {
  return CheckpointFolder() / "best.safetensors";
}

bool Workspace::Contains(const fs::path& file) const {
  std::error_code ignored;
  fs::path folder = fs::absolute(file, ignored).lexically_normal();
  while (folder.has_relative_path()) {
    folder = folder.parent_path();
    if (fs::equivalent(folder, path(), ignored)) return true;
  }
  return false;
}

std::vector<SavedStep> Workspace::Checkpoints() const {
  if (!Present(CheckpointFolder())) return {};
  std::map<std::pair<int64_t, bool>, std::vector<fs::path>, std::greater<>>
      found;
  try {
    for (const fs::path& file : fs::directory_iterator(CheckpointFolder())) {
      if (const std::optional<SavedStep> saved = ParseName(file))
        found[{saved->step, saved->ours}].push_back(file);
    }
  } catch (const fs::filesystem_error& error) {
    throw Unusable(CauseOf(error));
  }
  std::vector<SavedStep> steps;
  for (auto& [key, files] : found) {
    std::sort(files.begin(), files.end());
    steps.push_back({key.first, key.second, std::move(files)});
  }
  return steps;
}

std::optional<fs::path> Workspace::FindInEarlierRuns(
    const fs::path& file) const {
  std::optional<fs::path> found;
  for (int number = 1; Present(EarlierFolder(number)); ++number) {
    const fs::path moved = ResolveCheckpointName(
        EarlierFolder(number) / "checkpoint" / file.filename());
    if (Present(moved)) found = moved;
  }
  return found;
}

void Workspace::RequireWritable() const {
  for (const fs::path& folder : {path(), CheckpointFolder()}) {
    if (const auto obstacle = Obstacle(folder)) throw Unusable(*obstacle);
  }
  const fs::path metrics = MetricsPath();
  std::error_code ignored;
  if (Present(metrics) && (!fs::is_regular_file(metrics, ignored) ||
                           access(metrics.c_str(), W_OK) != 0)) {
    throw Unusable(
        fmt::format("\"{}\" is not a writable file", metrics.string()));
  }
}

void Workspace::RequireRoom(int64_t files, int64_t bytes) const {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
      std::cmp_less(limit.rlim_cur, bytes)) {
    throw InputError(fmt::format(
        "a checkpoint takes {}, but files may have only {}; raise the file "
        "size limit (ulimit -f)",
        BytesText(bytes), BytesText(static_cast<int64_t>(limit.rlim_cur))));
  }
  std::error_code unknown;
  const fs::space_info disk =
      fs::space(NearestPresent(CheckpointFolder()), unknown);
  const uintmax_t room = geteuid() == 0 ? disk.free : disk.available;
  // Some network file systems give no figures.
  if (unknown || disk.capacity == 0 ||
      std::cmp_greater_equal(room, files * bytes))
    return;
  throw Unusable(fmt::format(
      "its disk has {} free, and {} {} of space",
      BytesText(static_cast<int64_t>(room)),
      files > 1 ? "a checkpoint and the best model need" : "a checkpoint needs",
      BytesText(files * bytes)));
}

void Workspace::Lock(int inherited) {
  if (Descriptor held(inherited > 0 ? inherited : -1); IsAt(held, path_))
    lock_ = std::move(held);
  if (lock_) return;
  Descriptor folder(open(path_.c_str(), O_DIRECTORY | O_CLOEXEC));
  if (!LockUnlessInUse(folder)) throw InUse();
  lock_ = std::move(folder);
}

void Workspace::Create() {
  try {
    const bool was_missing = !lock_;
    fs::create_directories(CheckpointFolder());
    Lock();
    // Another run has come and gone since this one looked for checkpoints.
    if (was_missing && !Checkpoints().empty()) throw InUse();
    for (const fs::path& file : fs::directory_iterator(CheckpointFolder())) {
      if (AtomicFile::IsDraft(file)) fs::remove(file);
    }
    const AtomicFile trial(CheckpointPath(0));
  } catch (const fs::filesystem_error& error) {
    throw Unusable(CauseOf(error));
  } catch (const RunError& error) {
    throw Unusable(error.what());
  }
}

void Workspace::Reclaim() {
  const std::lock_guard guard(mutex_);
  if (lock_ && !IsAt(lock_, path())) {
    const std::string name = (path_ / "").parent_path();
    for (int number = 1; !TakeIfUnused(); ++number)
      path_ = fmt::format("{}.rescued{}", name, number);
  }
  std::error_code ignored;
  fs::create_directories(CheckpointFolder(), ignored);
  Lock();
}

bool Workspace::TakeIfUnused() {
  std::error_code ignored;
  fs::create_directories(path_, ignored);
  Descriptor folder(open(path_.c_str(), O_DIRECTORY | O_CLOEXEC));
  if (!LockUnlessInUse(folder) || Present(MetricsPath()) ||
      !Checkpoints().empty())
    return false;
  lock_ = std::move(folder);
  return true;
}

std::optional<fs::path> Workspace::SetAsideEarlierRun() {
  std::vector<SavedStep> steps = Checkpoints();
  // A user's own file of that name stays, unless it would be overwritten.
  if (PeekBest(*this) ||
      (job_.proto().has_early_stopping() && Present(BestPath())))
    steps.push_back({.files = {BestPath()}});
  // Oldest first: if this is interrupted, the newest is still there to resume.
  std::reverse(steps.begin(), steps.end());
  try {
    const bool has_metrics =
        Present(MetricsPath()) && !fs::is_empty(MetricsPath());
    if (steps.empty() && !has_metrics && !fs::is_regular_file(PagePath()))
      return std::nullopt;
    int number = 1;
    while (Present(EarlierFolder(number))) ++number;
    const fs::path folder = EarlierFolder(number);
    fs::create_directories(folder / "checkpoint");
    for (const SavedStep& saved : steps) {
      for (const fs::path& file : saved.files)
        fs::rename(file, folder / "checkpoint" / file.filename());
    }
    for (const fs::path& path : {EventsFolder(), PagePath(), MetricsPath()}) {
      if (Present(path)) fs::rename(path, folder / path.filename());
    }
    return folder;
  } catch (const fs::filesystem_error& error) {
    throw Unusable("the earlier run cannot be moved aside: " + CauseOf(error));
  }
}

std::optional<fs::path> Workspace::SetAside(const fs::path& file,
                                            std::string_view reason) {
  if (!Present(file)) return std::nullopt;
  fs::path target = fmt::format("{}.{}", file.string(), reason);
  for (int number = 2; Present(target); ++number)
    target = fmt::format("{}.{}{}", file.string(), reason, number);
  std::error_code error;
  fs::rename(file, target, error);
  if (error) {
    throw RunError(fmt::format("cannot move \"{}\" aside: {}", file.string(),
                               error.message()));
  }
  return target;
}

InputError Workspace::InUse() const {
  return job_.Error(
      job_.proto().cluster(), "workspace",
      fmt::format("cannot use the workspace \"{}\": it is in use by another "
                  "training run; set cluster.workspace to another folder, or "
                  "wait for that run",
                  path().string()));
}

InputError Workspace::Unusable(const std::string& cause) const {
  return job_.Error(
      job_.proto().cluster(), "workspace",
      fmt::format("cannot use the workspace \"{}\": {}; set cluster.workspace "
                  "to another folder that you can write",
                  path().string(), cause));
}

}  // namespace singa
