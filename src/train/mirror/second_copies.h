// Keeps each checkpoint on a second host, so that a job can lose rank 0's.

#ifndef SINGA_TRAIN_MIRROR_SECOND_COPIES_H_
#define SINGA_TRAIN_MIRROR_SECOND_COPIES_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "config/job.h"
#include "exchange/mailbox.h"
#include "train/mirror/copy_link.h"
#include "train/support/log.h"
#include "train/workspace/workspace.h"

namespace singa {

// Rank 0 has a SecondCopies, while every other rank runs ServeCopies. One
// thread at a time may use it. It throws as CopyLink does, except that a
// refusal is no error.
class SecondCopies {
 public:
  // `names` are the ranks', and `host` is rank 0's -host.
  SecondCopies(const Job& job, const Network& network,
               const std::vector<std::string>& names, std::string host,
               Log& log);

  // Call this first. Asks what the ranks hold and, if the job is to be resumed,
  // does FetchNewestCopy.
  void Gather(Workspace& workspace, bool resume);
  // The greatest ID of a run in any rank's workspace.
  [[nodiscard]] int64_t LatestRun() const;
  // Call this after Gather. Has the ranks set aside what other runs than `run`
  // have left.
  void Register(const Workspace& workspace, int64_t run);

  // Copies the `draft` of `file`; call this before the draft is committed. If
  // the job has other hosts it returns once one of them has the draft, with the
  // metrics and the best model, or at least has answered. So a rank 0 that the
  // job has given up gets no further.
  void Replicate(const Workspace& workspace, FileId file,
                 const std::filesystem::path& draft);

  // Prune, Remove and Withdraw do to the copies what rank 0 has done to its
  // own, as far as the ranks answer.
  void Prune(int64_t newest, int64_t keep);
  void Remove(int64_t step);
  void Withdraw(int64_t step);

  // Whether an elastic job has come to hosts of which none has this checkpoint.
  [[nodiscard]] bool LacksCopy(int64_t step) const;

 private:
  Holdings Join(int rank, const Workspace& workspace);
  // Returns false for a rank of an elastic job that is on this host.
  bool CopyTo(int rank, const Workspace& workspace, FileId file,
              const std::filesystem::path& draft);
  void Tell(int rank, CopyVerb verb, const CopyRequest& request);

  // Whether an elastic job does without `rank` for now.
  [[nodiscard]] bool IsVacant(int rank) const {
    return elastic_routes_ != nullptr && elastic_routes_->IsAway(rank);
  }

  CopyLink link_;
  const Transport* elastic_routes_;
  std::string host_;
  Log& log_;
  int64_t run_ = 0;
  std::vector<Holdings> holdings_;  // By rank, as Gather found them.
  std::deque<int>
      elsewhere_;         // The ranks on other hosts. The first is asked first.
  std::set<int> joined_;  // Ranks that have taken over a workspace.
  int holder_ = 0;        // The rank that took the last copy, or 0.
};

}  // namespace singa

#endif  // SINGA_TRAIN_MIRROR_SECOND_COPIES_H_
