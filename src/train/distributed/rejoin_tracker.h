// Rank 0's part in letting a restart group's processes leave, and new ones take
// its place.

#ifndef SINGA_TRAIN_DISTRIBUTED_REJOIN_TRACKER_H_
#define SINGA_TRAIN_DISTRIBUTED_REJOIN_TRACKER_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "cluster/membership.h"
#include "exchange/mailbox.h"

namespace singa {

// Every parameter server has forgotten a restart group's old processes before
// any learns of the new ones, so no answer to the former reaches the latter.
class RejoinTracker {
 public:
  struct News {
    std::set<int> gone;  // Worker groups that are lost.
    std::set<int> back;  // Groups whose workers now await their kBegin.
  };

  // `send_manifest` gives a new process the JobManifest that the other ranks
  // got at the start. `mailbox` must outlive this.
  RejoinTracker(Mailbox& mailbox, const Membership& membership,
                std::function<void(int rank)> send_manifest);

  // The worker groups that an elastic job has started without.
  [[nodiscard]] const std::set<int>& absent() const { return absent_; }

  // Handles a message about a lost or rejoining rank. Gives nothing for any
  // other.
  std::optional<News> OnMessage(const Message& message);

 private:
  struct RestartGroup {
    int64_t generation = 0;
    int prepared = 0;  // How many processes of `generation` are prepared.
  };

  std::set<int> DropRestartGroup(int restart_group);
  void TellServers(const Subject& subject,
                   std::span<const std::byte> payload = {});
  [[nodiscard]] std::vector<int> RanksOf(int restart_group) const;
  [[nodiscard]] std::set<int> GroupsOf(int restart_group) const;

  Mailbox& mailbox_;
  std::vector<int> restart_group_of_;
  std::function<void(int rank)> send_manifest_;
  std::map<int, RestartGroup> restart_groups_;
  std::set<int> absent_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_REJOIN_TRACKER_H_
