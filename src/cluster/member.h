// A rank in a Roster, and the meeting of a job's ranks there.

#ifndef SINGA_CLUSTER_MEMBER_H_
#define SINGA_CLUSTER_MEMBER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/cluster_runtime.h"
#include "cluster/launch.h"
#include "cluster/membership.h"
#include "cluster/process_record.h"

namespace singa {

// The membership of a rank that was started by hand.
class Member : public Membership {
 public:
  // Throws InputError if the rank is taken or the job is under way already.
  // `info` lacks only the rank.
  Member(ClusterRuntime& runtime, const LaunchRequest& request,
         wire::RankInfo info);

  std::vector<std::string> Meet(const std::string& card,
                                std::chrono::milliseconds timeout) override;
  std::optional<int> Departure(int rank) override;

 private:
  using Stage = wire::ProcessRecord::Stage;

  [[nodiscard]] int64_t job_id() const { return info_.job_id(); }
  [[nodiscard]] bool Pause(Deadline deadline) const;

  void Refresh();
  [[nodiscard]] int ChooseRank(std::optional<int> wanted) const;
  void Publish(Stage stage);
  // The ranks that have never come, or are short of `stage`.
  [[nodiscard]] std::vector<int> Behind(Stage stage) const;
  [[nodiscard]] std::vector<int> Departed() const;
  bool Settle(Deadline deadline);
  void RequireSameNumber();
  [[noreturn]] void FailToMeet(Stage stage,
                               std::chrono::milliseconds timeout) const;

  int processes_;
  std::unique_ptr<Roster> roster_;
  wire::ProcessRecord self_;
  ProcessRecords present_;  // The records found by the last Refresh.
  ProcessRecords seen_;     // The records found by any Refresh.
};

}  // namespace singa

#endif  // SINGA_CLUSTER_MEMBER_H_
