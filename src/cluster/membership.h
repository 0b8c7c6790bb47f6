// One process's place in a job, which it holds for as long as this lives.

#ifndef SINGA_CLUSTER_MEMBERSHIP_H_
#define SINGA_CLUSTER_MEMBERSHIP_H_

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "proto/launch.pb.h"

namespace singa {

using ErrorHandler = std::function<void(const std::exception_ptr&)>;

// By itself, the membership of a job's only process.
class Membership {
 public:
  explicit Membership(wire::RankInfo info, ErrorHandler give_up = {})
      : info_(std::move(info)), give_up_(std::move(give_up)) {}
  virtual ~Membership() = default;

  [[nodiscard]] const wire::RankInfo& info() const { return info_; }
  [[nodiscard]] int rank() const { return info_.rank(); }
  // The lowest of the ranks that are restarted with `rank` while the rest go
  // on, or 0 if the job cannot go on without it.
  [[nodiscard]] int RestartGroupOf(int rank) const {
    return rank < info_.restart_groups_size() ? info_.restart_groups(rank) : 0;
  }

  // Publishes `card`, which is short, and sleeps until every rank has. All get
  // the same cards, by rank, even if one leaves as soon as it has them. A rank
  // that an elastic job does without has an empty card. Call it once. Throws
  // RunError, naming the ranks, for one that has left or is still missing after
  // `timeout`, and InputError if they disagree on their number.
  virtual std::vector<std::string> Meet(const std::string& card,
                                        std::chrono::milliseconds /*timeout*/) {
    return {card};
  }
  // The generation of the last process of `rank` that is known to have left. It
  // is quick, never waits for a service, and may be called on any one thread.
  virtual std::optional<int> Departure(int /*rank*/) { return std::nullopt; }
  // Sends `event` to the supervisor, if there is one. Thread-safe.
  virtual void Tell(const wire::Event& /*event*/) {}
  // Ends the process as if the rank had thrown `error`, from any thread and
  // with no unwinding.
  void GiveUp(const std::exception_ptr& error) const {
    if (give_up_) give_up_(error);
  }

 protected:
  wire::RankInfo info_;

 private:
  ErrorHandler give_up_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_MEMBERSHIP_H_
