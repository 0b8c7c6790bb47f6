// The parent of a job's processes on one host.

#ifndef SINGA_CLUSTER_SUPERVISOR_H_
#define SINGA_CLUSTER_SUPERVISOR_H_

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "cluster/cluster_runtime.h"
#include "cluster/outcome.h"
#include "cluster/restart_context.h"

namespace singa {

class Supervisor {
 public:
  // A child's work, which returns and throws as a RankMain does. The child then
  // ends without running a destructor.
  using ChildMain = std::function<int(int rank)>;

  // A child was killed, is frozen or has lost touch with another.
  struct Loss {
    int rank = 0;  // 0 too if the whole job is in doubt.
    std::string cause;
    bool after_the_end = false;  // Rank 0 has ended well.
  };
  // Handles a Loss, and may call End and Start. Returns whether the job goes
  // on.
  using LossHandler = std::function<bool(const Loss&)>;

  // Holds back stop signals, for Wait to pass on. The process must have no
  // other thread during a Start. `timeout` is the job's.
  explicit Supervisor(std::chrono::milliseconds timeout);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  // Kills the children that are left. So does the death of this thread.
  ~Supervisor();

  // Forks the child of `rank`. Throws RunError.
  pid_t Start(int rank, const ChildMain& child_main);
  // Kills a rank's process, if it has one.
  void End(int rank);
  // Kills all children, and forgets what they have reported.
  void EndAll();
  // Whether a child has called NoteStart since the last EndAll.
  [[nodiscard]] bool has_started() const { return outcome_->started; }

  // What a child has given NoteIdentity since the last EndAll.
  [[nodiscard]] RunIdentity identity() const {
    return {outcome_->run, outcome_->data};
  }

  // Has the children save a checkpoint and stop. Wait then fails with `cause`.
  void SaveAndFail(const std::string& cause);

  // Sleeps until the children have ended, and returns or throws what stands for
  // them all. Once one has ended well, the rest have the timeout to follow.
  int Wait(const LossHandler& recover);

  // For a child, on any of its threads: the three Note methods are as in
  // RestartContext, and EndChild ends the child as if it had thrown `error`.
  void NoteStart() { outcome_->started = true; }
  void NoteIdentity(const RunIdentity& identity) {
    outcome_->run = identity.run;
    outcome_->data = identity.data;
  }
  void NoteSilence(int rank) const;
  [[noreturn]] void EndChild(const std::exception_ptr& error) noexcept;

 private:
  struct Child {
    pid_t pid = 0;
    std::chrono::steady_clock::time_point began;
    // How often this process has woken to find the child stopped, if it is.
    std::optional<int> stopped_ticks{};
    // The child has a stop signal to act on, so it is woken once if frozen.
    bool must_act = false;
  };

  [[noreturn]] void RunChild(int rank, const ChildMain& child_main) noexcept;
  // Handles one signal. Returns false if none came within `patience`.
  bool TakeSignal(std::optional<std::chrono::nanoseconds> patience);
  void WakeFrozen();
  void Sleep();
  void Reap();
  void OnExit(int rank, pid_t pid, int status);
  void OnSilence(int rank);
  void Recover(const LossHandler& recover);
  void SignalAll(int number) const;
  void EndWithin(std::chrono::milliseconds time);
  [[nodiscard]] std::string Name(int rank) const;

  std::chrono::milliseconds timeout_;
  pid_t self_;
  SharedOutcome outcome_;
  sigset_t awaited_{};
  sigset_t old_mask_{};
  struct sigaction old_child_action_ {};
  std::map<int, Child> running_;  // By rank.
  std::optional<Deadline> deadline_;
  std::map<int, std::string> losses_;  // Causes not yet dealt with, by rank.
  // The error for the first child that ended without reporting.
  std::exception_ptr failure_;
  int early_stop_ = 0;     // The signal on which a child left at once.
  bool stopping_ = false;  // Someone wants the job to end.
  bool finished_ = false;  // Rank 0 has ended well.
  bool recovered_ = false;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_SUPERVISOR_H_
