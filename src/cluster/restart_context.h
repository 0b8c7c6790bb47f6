// What a launcher that restarts ranks gives each process that it starts.

#ifndef SINGA_CLUSTER_RESTART_CONTEXT_H_
#define SINGA_CLUSTER_RESTART_CONTEXT_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace singa {

// With this exit status a rank asks singa-run.sh to start the job again.
inline constexpr int kRestartStatus = 75;

// What a restart must find as the attempt before it had it. 0 is unknown.
struct RunIdentity {
  int64_t run = 0;   // The ID of the run in the workspace.
  int64_t data = 0;  // A digest of the training data.
};

struct RestartContext {
  // Reads the variable SINGA_RESTART_CONTEXT, which singa-run.sh sets. Its
  // notes are lines on standard output; bin/singa-ranks.sh has the other end.
  static RestartContext FromEnvironment(const std::vector<int>& restart_groups);

  [[nodiscard]] int RestartGroupOf(int rank) const {
    return rank >= 0 && rank < std::ssize(restart_groups) ? restart_groups[rank]
                                                          : 0;
  }

  // The process on this host that stands for the launcher, or 0 without one.
  pid_t launcher_pid = 0;
  int generation = 0;    // The job's restarts so far.
  bool resumes = false;  // An earlier attempt has taken over the workspace.
  bool rejoins = false;  // The rest of the job is running.

  RunIdentity identity{};
  // Each rank's restart group: the lowest of the ranks that are restarted with
  // it while the rest go on, or 0 if the whole job is. May be empty.
  std::vector<int> restart_groups{};

  // `note_start` tells the launcher that restarts are to resume from now on.
  // `note_silence` asks for a rank to be replaced while the job goes on. Both
  // are thread-safe.
  std::function<void()> note_start = [] {};
  // Rank 0 calls this before `note_start`.
  std::function<void(const RunIdentity&)> note_identity =
      [](const RunIdentity&) {};
  std::function<void(int rank)> note_silence = [](int) {};
};

}  // namespace singa

#endif  // SINGA_CLUSTER_RESTART_CONTEXT_H_
