#include "cluster/process_record.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/descriptor.h"
#include "base/error.h"

namespace singa {
namespace {

constexpr std::string_view kFormat = "singa1";

std::string Contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Names the set of processes among which a pid has a meaning.
std::string Machine() {
  const std::string boot = Contents("/proc/sys/kernel/random/boot_id");
  std::error_code ignored;
  return fmt::format(
      "{}/{}/", boot.substr(0, boot.find('\n')),
      std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string());
}

}  // namespace

std::string BirthOf(pid_t pid) {
  // The start time is the 20th field after the name, which may hold anything.
  constexpr int kStartTimeField = 20;
  const std::string status = Contents(fmt::format("/proc/{}/stat", pid));
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string start;
  for (int i = 0; i < kStartTimeField; ++i) fields >> start;
  return fields ? Machine() + start : "";
}

ProcessRecord ProcessRecord::Of(const std::string& host, pid_t pid,
                                pid_t launcher_pid) {
  return {.host = host,
          .pid = pid,
          .birth = BirthOf(pid),
          .launcher_pid = launcher_pid,
          .launcher_birth = BirthOf(launcher_pid)};
}

bool KillIfHere(const ProcessRecord& record) {
  if (!record.birth.starts_with(Machine())) return false;
  if (record.launcher_pid > 0 &&
      BirthOf(record.launcher_pid) == record.launcher_birth)
    kill(record.launcher_pid, kNoRestartSignal);
  if (BirthOf(record.pid) == record.birth && kill(record.pid, SIGKILL) != 0 &&
      errno != ESRCH) {
    throw RunError(fmt::format(
        "cannot kill pid {} on {}: {}. Do it as the user who started the job",
        record.pid, record.host, std::strerror(errno)));
  }
  return true;
}

bool AwaitEnd(const ProcessRecord& record, std::chrono::milliseconds timeout) {
  const Descriptor process(
      static_cast<int>(syscall(SYS_pidfd_open, record.pid, 0)));
  if (!process || BirthOf(record.pid) != record.birth) return true;
  pollfd ended{.fd = process.get(), .events = POLLIN, .revents = 0};
  return poll(&ended, 1,
              static_cast<int>(std::min<int64_t>(timeout.count(), INT_MAX))) >
         0;
}

std::string ToText(const ProcessRecord& record) {
  std::ostringstream text;
  text << kFormat << ' ' << std::quoted(record.host) << ' ' << record.pid << ' '
       << std::quoted(record.birth) << ' ' << record.processes << ' '
       << static_cast<int>(record.stage) << ' ' << std::quoted(record.card)
       << ' ' << record.generation << ' ' << record.launcher_pid << ' '
       << std::quoted(record.launcher_birth);
  return text.str();
}

std::optional<ProcessRecord> RecordOfText(const std::string& text) {
  std::istringstream fields(text);
  std::string format;
  ProcessRecord record;
  int stage = 0;
  fields >> format >> std::quoted(record.host) >> record.pid >>
      std::quoted(record.birth) >> record.processes >> stage >>
      std::quoted(record.card);
  record.stage = static_cast<ProcessRecord::Stage>(stage);
  if (!fields || format != kFormat || record.pid <= 0 || record.processes < 1 ||
      record.stage < ProcessRecord::Stage::kJoined ||
      record.stage > ProcessRecord::Stage::kSettled) {
    return std::nullopt;
  }
  // A release that restarts nothing leaves these fields out.
  fields >> record.generation >> record.launcher_pid >>
      std::quoted(record.launcher_birth);
  if (record.generation < 0) return std::nullopt;
  return record;
}

ProcessRecords ReadRecords(Roster& roster) {
  ProcessRecords records;
  for (const auto& [rank, text] : roster.Read()) {
    if (const auto record = RecordOfText(text)) records[rank] = *record;
  }
  return records;
}

std::string Describe(int rank, const ProcessRecord& record) {
  return fmt::format("rank {} (pid {} on {})", rank, record.pid, record.host);
}

}  // namespace singa
