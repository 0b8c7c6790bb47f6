#include "train/support/log.h"

#include <fmt/format.h>
#include <glog/logging.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

namespace singa {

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

void Log::Plain(std::string_view line) {
  const std::lock_guard lock(mutex_);
  SetStatus("");
  Print(fmt::format("{}\n", line));
  if (FLAGS_logtostderr) return;
  // The log files get the line too, with a prefix.
  FLAGS_stderrthreshold = google::GLOG_FATAL;
  Write(google::GLOG_ERROR, line);
  FLAGS_stderrthreshold = google::GLOG_INFO;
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
  const auto threshold = FLAGS_stderrthreshold;
  const bool is_shown = AwaitReader();
  if (!is_shown) FLAGS_stderrthreshold = google::GLOG_FATAL;
  if (is_shown || !FLAGS_logtostderr)
    google::LogMessage(__FILE__, __LINE__, severity).stream() << line;
  FLAGS_stderrthreshold = threshold;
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
  if (!text.empty() && AwaitReader())
    std::fwrite(text.data(), 1, text.size(), stderr);
}

// Spaces work on terminals that know no escape codes.
void Log::EraseStatus() {
  if (!status_.empty()) Print(fmt::format("\r{:{}}\r", "", status_.size()));
}

void Log::DrawStatus() { Print(status_); }

}  // namespace singa
