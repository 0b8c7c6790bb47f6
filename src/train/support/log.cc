#include "train/support/log.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <glog/logging.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <utility>

#include "base/descriptor.h"

namespace singa {

namespace {

// The start of a line, in glog's form.
std::string Prefix(int severity) {
  const auto now = std::chrono::system_clock::now();
  const int64_t micros = std::chrono::duration_cast<std::chrono::microseconds>(
                             now.time_since_epoch())
                             .count();
  return fmt::format("{}{:%m%d %T}.{:06} {:5} log.cc:{}] ",
                     google::GetLogSeverityName(severity)[0],
                     fmt::localtime(std::chrono::system_clock::to_time_t(now)),
                     micros % 1'000'000, gettid(), __LINE__);
}

void WriteToFiles(int severity, std::string_view line) {
  if (FLAGS_logtostderr) return;
  FLAGS_stderrthreshold = google::GLOG_FATAL;
  google::LogMessage(__FILE__, __LINE__, severity).stream() << line;
  FLAGS_stderrthreshold = google::GLOG_INFO;
}

// Another process may fill a pipe between poll and write. So if standard error
// is one, this opens it again, not to block.
Descriptor ReopenPipe() {
  struct stat file {};
  if (fstat(STDERR_FILENO, &file) != 0 || !S_ISFIFO(file.st_mode)) return {};
  return Descriptor(open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

Log::Log(const StopSignal& stop)
    : stop_(stop), on_terminal_(isatty(STDERR_FILENO) == 1) {
  FLAGS_logtostderr = true;
  FLAGS_log_year_in_prefix = false;
  google::InitGoogleLogging("singa");
}

Log::~Log() {
  EraseStatus();
  google::ShutdownGoogleLogging();
}

void Log::CopyToFiles(const std::string& folder, std::string name) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  if (!std::filesystem::is_directory(folder, ignored) ||
      access(folder.c_str(), W_OK) != 0) {
    Warning(fmt::format(
        "log_dir \"{}\" is not a writable folder, so there are no log files",
        folder));
    return;
  }
  std::replace(name.begin(), name.end(), '/', '_');
  constexpr std::array kSeverities{"info", "warn", "error", "fatal"};
  for (int severity = 0; severity < std::ssize(kSeverities); ++severity) {
    google::SetLogDestination(severity, fmt::format("{}/{:.100}-{}-", folder,
                                                    name, kSeverities[severity])
                                            .c_str());
  }
  FLAGS_logtostderr = false;
  FLAGS_stderrthreshold = google::GLOG_INFO;
  FLAGS_logbufsecs = 0;
}

void Log::Info(std::string_view line) { Write(google::GLOG_INFO, line); }

void Log::Warning(std::string_view line) {
  Write(google::GLOG_WARNING, fmt::format("warning: {}", line));
}

void Log::Progress(std::string_view line) { Write(google::GLOG_ERROR, line); }

void Log::ForScripts(std::string_view line) {
  if (!on_terminal_) return Progress(line);
  const std::lock_guard lock(mutex_);
  WriteToFiles(google::GLOG_ERROR, line);
}

void Log::Plain(std::string_view line) {
  const std::lock_guard lock(mutex_);
  SetStatus("");
  Print(fmt::format("{}\n", line));
  WriteToFiles(google::GLOG_ERROR, line);
}

int Log::StatusWidth() const {
  if (!on_terminal_) return 0;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
    size.ws_col = 80;
  return size.ws_col - 1;  // Writing the last column can wrap.
}

void Log::SetStatus(std::string status) {
  const std::lock_guard lock(mutex_);
  EraseStatus();
  status_ = std::move(status);
  DrawStatus();
}

void Log::Write(int severity, std::string_view line) {
  const std::lock_guard lock(mutex_);
  EraseStatus();
  WriteToFiles(severity, line);
  Print(fmt::format("{}{}\n", on_terminal_ ? "" : Prefix(severity), line));
  DrawStatus();
}

bool Log::AwaitReader() {
  constexpr int kTickMs = 100;
  constexpr int kTicksAfterSignal = 10;
  pollfd stream{STDERR_FILENO, POLLOUT, 0};
  for (int ticks = 0; ticks < kTicksAfterSignal;) {
    const int ready = poll(&stream, 1, reader_has_stalled_ ? 0 : kTickMs);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    if (stop_.received() != 0) ++ticks;
  }
  reader_has_stalled_ = true;
  return false;
}

void Log::Print(std::string_view text) {
  if (text.empty()) return;
  const Descriptor pipe = ReopenPipe();
  while (!text.empty() && AwaitReader()) {
    const ssize_t written =
        write(pipe ? pipe.get() : STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) return;
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

// Spaces work on terminals that know no escape codes.
void Log::EraseStatus() {
  if (!status_.empty()) Print(fmt::format("\r{:{}}\r", "", status_.size()));
}

void Log::DrawStatus() { Print(status_); }

}  // namespace singa
