// What a process says about itself in a job's Roster.

#ifndef SINGA_CLUSTER_PROCESS_RECORD_H_
#define SINGA_CLUSTER_PROCESS_RECORD_H_

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <map>
#include <optional>
#include <string>

#include "cluster/cluster_runtime.h"
#include "proto/launch.pb.h"

namespace singa {

// Tells a launcher not to restart the process that is about to be killed.
inline constexpr int kNoRestartSignal = SIGUSR2;

using ProcessRecords = std::map<int, wire::ProcessRecord>;  // By rank.

// `parent_pid` is 0 unless a supervisor has had the process started.
wire::ProcessRecord RecordOf(const std::string& host, pid_t pid,
                             pid_t parent_pid = 0);

// This machine and the moment at which `pid` started, which tell it from any
// other process with that number. Empty if there is no such process.
std::string BirthOf(pid_t pid);

// Sends SIGKILL, after which the process is not restarted. Sends nothing if it
// has ended, as its pid may be another's. Returns false if it is on another
// machine.
// Throws RunError if the kill is refused.
bool KillIfHere(const wire::ProcessRecord& record);
// Returns whether the process has ended within `timeout`, and so closed its
// files. A process that is killed may first have to finish a write.
bool AwaitEnd(const wire::ProcessRecord& record,
              std::chrono::milliseconds timeout);

std::string ToText(const wire::ProcessRecord& record);
// RecordOfText and ReadRecords skip texts that ToText did not make.
std::optional<wire::ProcessRecord> RecordOfText(const std::string& text);
ProcessRecords ReadRecords(Roster& roster);

// Names a process, such as "rank 1 (pid 4711 on node2)".
std::string Describe(int rank, const wire::ProcessRecord& record);

}  // namespace singa

#endif  // SINGA_CLUSTER_PROCESS_RECORD_H_
