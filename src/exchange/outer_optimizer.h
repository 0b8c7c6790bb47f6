// A server's part in local steps: the outer step on the groups' changes.

#ifndef SINGA_EXCHANGE_OUTER_OPTIMIZER_H_
#define SINGA_EXCHANGE_OUTER_OPTIMIZER_H_

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "exchange/bucket_store.h"
#include "exchange/mailbox.h"

namespace singa {

struct OuterRule {
  float rate = 0;
  // The momentum for a change that was sent after `step`.
  std::function<float(int64_t step)> momentum;
};

// Each bucket has rounds of its own. A round ends when every group that trains
// has sent a change, or when one of them is tired of waiting, and takes a
// Nesterov step on the mean of the changes that have come.
//
// A change that has missed a round was made from older weights. Momentum would
// turn such changes into an oscillation that grows, so they only add their
// share.
class OuterOptimizer {
 public:
  // `store` is on the host, with the outer weights and their momentum.
  OuterOptimizer(Mailbox& mailbox, BucketStore& store, OuterRule rule)
      : mailbox_(mailbox), store_(store), rule_(std::move(rule)) {}

  // Handles a kFetch, kChange, kLastChange or kHurry from a worker of `group`.
  void OnMessage(int group, const Message& message);
  void OnLost(int group);

 private:
  struct Member {
    NodeId node = 0;
    // The outer weights as the group knows them. What quantisation has dropped
    // is part of the difference, and so goes with the next answer.
    std::vector<float> known;
    bool waits = false;    // For the answer to a change.
    bool is_late = false;  // A round has ended since its last answer.
  };
  struct Round {
    std::map<int, Member> members;  // By group, those that train.
    std::vector<float> sum, late_sum;
    int changes = 0;              // The groups that have a share in either sum.
    std::optional<int64_t> step;  // That of the last change in `sum`, if any.
  };

  void Admit(int group, NodeId node, int64_t bucket);
  void EndRound(int64_t bucket, bool waits_for_all);

  Mailbox& mailbox_;
  BucketStore& store_;
  OuterRule rule_;
  std::map<int64_t, Round> rounds_;  // By bucket.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_OUTER_OPTIMIZER_H_
