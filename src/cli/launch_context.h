// This process's part in a command that a launcher may have started many times.

#ifndef SINGA_CLI_LAUNCH_CONTEXT_H_
#define SINGA_CLI_LAUNCH_CONTEXT_H_

#include <optional>

#include "cli/command_line.h"
#include "cluster/supervised_member.h"
#include "mpi/launcher.h"
#include "mpi/mpi_membership.h"
#include "train/support/log.h"

namespace singa {

// Without a launcher, a LaunchContext only prints the error.
class LaunchContext {
 public:
  // `log` must outlive this.
  explicit LaunchContext(Log& log) : log_(log) {}

  // Looks for a launcher. Throws InputError.
  void Find();
  // Returns false if rank 0 is to carry out `command` alone. Otherwise joins
  // the other ranks, if any, and puts them in its options, which this must then
  // outlive. Throws InputError and RunError.
  bool Take(CommandLine& command);
  // Returns the exit status. Of all the ranks, one prints an error. Any thread
  // may call it.
  int Leave(const Verdict& verdict,
            const std::exception_ptr& failure = nullptr);

 private:
  void JoinMpi(const Launcher& launcher, RunOptions& options);

  Log& log_;
  std::optional<Launcher> launcher_;
  bool needs_mpi_ = false;
  std::optional<MpiMembership> mpi_;
  std::optional<SupervisedMember> supervised_;
};

}  // namespace singa

#endif  // SINGA_CLI_LAUNCH_CONTEXT_H_
