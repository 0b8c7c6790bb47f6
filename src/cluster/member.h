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

struct JoinRequest {
  // Copies the fields that `launch` has in common with a JoinRequest, except
  // `give_up`.
  static JoinRequest Of(const LaunchRequest& launch, int64_t job_id);

  int64_t job_id = 0;
  int processes = 1;
  std::optional<int> rank;  // Below `processes`; by default the lowest free.
  std::string host;
  bool one_host = false;
  std::filesystem::path private_folder;
  std::chrono::milliseconds timeout{};
  std::function<void(const std::exception_ptr&)> give_up{};
  std::string key{};
  RestartContext restart_context{};
};

class Member : public Membership {
 public:
  // Throws InputError if the rank is taken or the job is under way already.
  Member(ClusterRuntime& runtime, JoinRequest request);

  [[nodiscard]] int64_t job_id() const override { return request_.job_id; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] bool one_host() const override { return request_.one_host; }
  [[nodiscard]] std::filesystem::path private_folder() const override {
    return request_.private_folder;
  }
  [[nodiscard]] std::string key() const override { return request_.key; }
  [[nodiscard]] RestartContext restart_context() const override {
    return request_.restart_context;
  }
  std::vector<std::string> Meet(const std::string& card,
                                std::chrono::milliseconds timeout) override;
  [[nodiscard]] bool HasLeft(int rank) override;
  void GiveUp(const std::exception_ptr& error) override {
    if (request_.give_up) request_.give_up(error);
  }

 private:
  using Stage = ProcessRecord::Stage;

  void Refresh();
  void EndPredecessors();
  // Whether the launcher has given up the process of `record`, and it only
  // lingers.
  [[nodiscard]] bool IsReplaced(int rank, const ProcessRecord& record) const;
  [[nodiscard]] int ChooseRank() const;
  void Publish(Stage stage);
  // The ranks that are present but short of `stage`.
  [[nodiscard]] std::vector<int> Behind(Stage stage) const;
  [[nodiscard]] std::vector<int> Departed() const;
  [[nodiscard]] std::vector<int> NeverSeen() const;
  bool Settle(Deadline deadline);
  void RequireSameNumber();
  [[noreturn]] void FailToMeet(Stage stage,
                               std::chrono::milliseconds timeout) const;

  JoinRequest request_;
  std::unique_ptr<Roster> roster_;
  ProcessRecord self_;
  int rank_ = 0;
  ProcessRecords present_;  // The records found by the last Refresh.
  ProcessRecords seen_;     // The records found by any Refresh.
};

}  // namespace singa

#endif  // SINGA_CLUSTER_MEMBER_H_
