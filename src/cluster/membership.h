// One process's place in a job, which it holds for as long as this lives.

#ifndef SINGA_CLUSTER_MEMBERSHIP_H_
#define SINGA_CLUSTER_MEMBERSHIP_H_

#include <chrono>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>
#include <vector>

#include "cluster/restart_context.h"

namespace singa {

class Membership {
 public:
  virtual ~Membership() = default;

  [[nodiscard]] virtual int64_t job_id() const = 0;
  [[nodiscard]] virtual int rank() const = 0;
  // Whether all ranks are known to run on this host.
  [[nodiscard]] virtual bool one_host() const = 0;
  // A folder for the sockets of a job of several processes. It has a short
  // path, only this user can enter it, and it is removed after the job.
  [[nodiscard]] virtual std::filesystem::path private_folder() const = 0;

  // A secret that only this job's ranks have, or nothing if they share none.
  [[nodiscard]] virtual std::string key() const { return {}; }
  [[nodiscard]] virtual RestartContext restart_context() const { return {}; }

  // Publishes `card`, any short text, and sleeps until every rank has. All get
  // the same cards, by rank, even if one leaves as soon as it has them. Call it
  // once. Throws RunError, naming the ranks, for one that has left or is still
  // missing after `timeout`, and InputError if they disagree on their number.
  virtual std::vector<std::string> Meet(const std::string& card,
                                        std::chrono::milliseconds timeout) = 0;

  // Whether `rank`, which was met, is known to have left since. It is quick,
  // never waits for a service, and may be called on any one thread.
  [[nodiscard]] virtual bool HasLeft(int rank) = 0;

  // Ends the process as if the rank had thrown `error`, from any thread and
  // with no unwinding.
  virtual void GiveUp(const std::exception_ptr& /*error*/) {}
};

}  // namespace singa

#endif  // SINGA_CLUSTER_MEMBERSHIP_H_
