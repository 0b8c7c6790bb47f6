// Gives a job its ID and its processes.

#ifndef SINGA_CLUSTER_LAUNCH_H_
#define SINGA_CLUSTER_LAUNCH_H_

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/membership.h"
#include "cluster/placement.h"

namespace singa {

struct LaunchRequest {
  JobShape shape{};
  // With an ID this process is one rank, which someone else has started.
  std::optional<int64_t> job_id{};
  std::optional<int> rank{};  // By default the lowest that is free.
  std::string host = "localhost";
  std::optional<std::string> zookeeper_host;
  std::chrono::milliseconds timeout{30000};
  // Called once, before any warning and before other processes start.
  std::function<void(int64_t job_id)> announce = [](int64_t) {};
  std::function<void(std::string_view)> warn = [](std::string_view) {};
  // Reports an error and ends this process: Membership::GiveUp of a rank that
  // has no supervisor.
  ErrorHandler give_up{};
  int max_restarts = 0;
  // The membership of a rank which has joined its job already, under MPI or
  // singa-run.sh.
  Membership* membership = nullptr;
};

// Does the work of one rank. Returns 0, or the number of the signal that
// stopped it in good order. Throws InputError or RunError.
using RankMain = std::function<int(Membership&)>;

// Runs `rank_main` in this process if that is all the job needs or if it is one
// rank. Otherwise forks a child for each rank, so the caller must have no other
// thread, passes stop signals on to them, restarts those that are lost, and
// waits; none outlives the call or this process. Returns and throws as
// `rank_main` does: one error, the first cause, however many children fail.
int Launch(const LaunchRequest& request, const RankMain& rank_main);

}  // namespace singa

#endif  // SINGA_CLUSTER_LAUNCH_H_
