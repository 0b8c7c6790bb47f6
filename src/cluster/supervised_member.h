// The membership of a rank that a supervisor has started.

#ifndef SINGA_CLUSTER_SUPERVISED_MEMBER_H_
#define SINGA_CLUSTER_SUPERVISED_MEMBER_H_

#include <map>
#include <mutex>

#include "cluster/link.h"
#include "cluster/membership.h"

namespace singa {

// Names the descriptor of the socket to a rank's parent, across an exec.
inline constexpr const char* kSupervisorVariable = "SINGA_SUPERVISOR";

class SupervisedMember final : public Membership {
 public:
  // Asks the parent, at the other end of `socket`, for this rank's place.
  // Throws RunError.
  SupervisedMember(int socket, ErrorHandler give_up);

  // The supervisor names the ranks that do not come.
  std::vector<std::string> Meet(const std::string& card,
                                std::chrono::milliseconds timeout) override;
  std::optional<int> Departure(int rank) override;
  void Tell(const wire::Event& event) override;
  // Leaves `error` for the supervisor to report. Returns false if it is gone.
  bool Report(const std::exception_ptr& error);

 private:
  // Notes departures up to the next other command, and gives that if it has
  // come within `patience`.
  std::optional<wire::Command> Next(std::chrono::milliseconds patience);
  wire::Command Await(std::chrono::milliseconds patience);

  std::mutex mutex_;  // Guards the link.
  Link link_;
  std::map<int, int> departures_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_SUPERVISED_MEMBER_H_
