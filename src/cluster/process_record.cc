#include "cluster/process_record.h"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/namespace_id.h"

namespace singa {
namespace {

// Names the set of processes among which a pid has a meaning.
std::string Machine() { return NamespaceId("pid") + "/"; }

}  // namespace

std::string BirthOf(pid_t pid) {
  // The start time is the 20th field after the name, which may hold anything.
  constexpr int kStartTimeField = 20;
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), status, '\0');
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string start;
  for (int i = 0; i < kStartTimeField; ++i) fields >> start;
  return fields ? Machine() + start : "";
}

wire::ProcessRecord RecordOf(const std::string& host, pid_t pid,
                             pid_t parent_pid) {
  wire::ProcessRecord record;
  record.set_host(host);
  record.set_pid(pid);
  record.set_birth(BirthOf(pid));
  record.set_parent_pid(parent_pid);
  if (parent_pid != 0) record.set_parent_birth(BirthOf(parent_pid));
  return record;
}

bool KillIfHere(const wire::ProcessRecord& record) {
  if (!record.birth().starts_with(Machine())) return false;
  if (record.parent_pid() > 0 &&
      BirthOf(record.parent_pid()) == record.parent_birth())
    kill(record.parent_pid(), kNoRestartSignal);
  if (BirthOf(record.pid()) == record.birth() &&
      kill(record.pid(), SIGKILL) != 0 && errno != ESRCH) {
    throw RunError(fmt::format(
        "cannot kill pid {} on {}: {}. Do it as the user who started the job",
        record.pid(), record.host(), std::strerror(errno)));
  }
  return true;
}

bool AwaitEnd(const wire::ProcessRecord& record,
              std::chrono::milliseconds timeout) {
  const Descriptor process(
      static_cast<int>(syscall(SYS_pidfd_open, record.pid(), 0)));
  if (!process || BirthOf(record.pid()) != record.birth()) return true;
  pollfd ended{.fd = process.get(), .events = POLLIN, .revents = 0};
  return poll(&ended, 1,
              static_cast<int>(std::min<int64_t>(timeout.count(), INT_MAX))) >
         0;
}

std::string ToText(const wire::ProcessRecord& record) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(record, &text);
  return text;
}

std::optional<wire::ProcessRecord> RecordOfText(const std::string& text) {
  const google::protobuf::LogSilencer silencer;
  wire::ProcessRecord record;
  const bool is_sound =
      google::protobuf::TextFormat::ParseFromString(text, &record) &&
      record.pid() > 0 && record.processes() > 0;
  return is_sound ? std::optional(record) : std::nullopt;
}

ProcessRecords ReadRecords(Roster& roster) {
  ProcessRecords records;
  for (const auto& [rank, text] : roster.Read()) {
    if (const auto record = RecordOfText(text)) records[rank] = *record;
  }
  return records;
}

std::string Describe(int rank, const wire::ProcessRecord& record) {
  return fmt::format("rank {} (pid {} on {})", rank, record.pid(),
                     record.host());
}

}  // namespace singa
