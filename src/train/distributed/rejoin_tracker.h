// Rank 0's part in letting a team of processes leave, and new ones take its
// place.

#ifndef SINGA_TRAIN_DISTRIBUTED_REJOIN_TRACKER_H_
#define SINGA_TRAIN_DISTRIBUTED_REJOIN_TRACKER_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "exchange/mailbox.h"

namespace singa {

// Every server has forgotten a team's old processes before any learns of the
// new ones, so no answer to the former reaches the latter.
class RejoinTracker {
 public:
  struct News {
    std::set<int> gone;  // Worker groups.
    std::set<int> back;  // Those whose workers now await their kBegin.
  };

  // `restart_groups` are as in RestartContext. `brief` tells a newcomer what
  // the other ranks were told at the start. `mailbox` must outlive this.
  RejoinTracker(Mailbox& mailbox, std::vector<int> restart_groups,
                std::function<void(int rank)> brief);

  // Gives nothing for a message that is not about this.
  std::optional<News> OnMessage(const Message& message);

 private:
  struct RestartGroup {
    int64_t generation = 0;
    int prepared = 0;  // Of that generation's processes.
  };

  std::set<int> Dismiss(int restart_group);
  void TellServers(const Subject& subject,
                   std::span<const std::byte> payload = {});
  [[nodiscard]] std::vector<int> RanksOf(int restart_group) const;
  [[nodiscard]] std::set<int> GroupsOf(int restart_group) const;

  Mailbox& mailbox_;
  std::vector<int> restart_group_of_;
  std::function<void(int rank)> brief_;
  std::map<int, RestartGroup> restart_groups_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_REJOIN_TRACKER_H_
