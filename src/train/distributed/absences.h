// Rank 0's part in letting a team of processes leave, and new ones take its
// place.

#ifndef SINGA_TRAIN_DISTRIBUTED_ABSENCES_H_
#define SINGA_TRAIN_DISTRIBUTED_ABSENCES_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "exchange/mailbox.h"

namespace singa {

// Every server has forgotten a team's old processes before any learns of the
// new ones, so no answer to the former reaches the latter.
class Absences {
 public:
  struct News {
    std::set<int> gone;  // Worker groups.
    std::set<int> back;  // Those whose workers now await their kBegin.
  };

  // `teams` are as in Ticket. `brief` tells a newcomer what the other ranks
  // were told at the start. `mailbox` must outlive this.
  Absences(Mailbox& mailbox, std::vector<int> teams,
           std::function<void(int rank)> brief);

  // Gives nothing for a message that is not about this.
  std::optional<News> OnMessage(const Message& message);

 private:
  struct Team {
    int64_t generation = 0;
    int prepared = 0;  // Of that generation's processes.
  };

  std::set<int> Dismiss(int team);
  void TellServers(const Subject& subject,
                   std::span<const std::byte> payload = {});
  [[nodiscard]] std::vector<int> RanksOf(int team) const;
  [[nodiscard]] std::set<int> GroupsOf(int team) const;

  Mailbox& mailbox_;
  std::vector<int> team_of_;
  std::function<void(int rank)> brief_;
  std::map<int, Team> teams_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_ABSENCES_H_
