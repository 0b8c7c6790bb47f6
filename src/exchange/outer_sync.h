// A worker's part in local steps: its buckets travel in turn while it trains.

#ifndef SINGA_EXCHANGE_OUTER_SYNC_H_
#define SINGA_EXCHANGE_OUTER_SYNC_H_

#include <map>
#include <optional>
#include <vector>

#include "exchange/bucket_store.h"
#include "exchange/mailbox.h"
#include "optim/staleness.h"

namespace singa {

// Every `period` steps a bucket's change goes to its OuterOptimizer. The answer
// takes the place of that change whenever it comes, and what the group has
// learned meanwhile stays. So does what quantisation has dropped, which goes
// with the next change.
class OuterSync {
 public:
  // `own` has the buckets that the worker of `mailbox` updates, and `outer`
  // deals them to the servers. Training ends at step `end`.
  OuterSync(Mailbox& mailbox, const Buckets& outer, BucketStore& own,
            int64_t period, int64_t end)
      : mailbox_(mailbox),
        outer_(outer),
        own_(own),
        period_(period),
        end_(end) {}

  // Fetches the outer weights, unless that has been done. All groups but the
  // first take them as their own.
  void Join();
  // Call it when `bucket` has had its update of `step`. It may change the
  // bucket, and adds the steps that an answer has taken to `staleness`.
  void AfterUpdate(int64_t bucket, int64_t step, Staleness& staleness);
  // If `step` was the last, sends what is left of the changes, waits until that
  // has arrived and returns true.
  bool FinishAfter(int64_t step);

 private:
  struct Fragment {
    std::vector<float> base;  // The outer weights, as far as they are known.
    std::vector<float> sent;  // The change that awaits its answer, if any.
    std::optional<int64_t> sent_at;
    std::optional<Message> answer;
  };

  [[nodiscard]] NodeId ServerOf(int64_t bucket) const {
    return mailbox_.nodes().Server({0, outer_.ServerOf(bucket)});
  }
  void SendChange(MessageKind kind, int64_t bucket, int64_t step);

  Mailbox& mailbox_;
  const Buckets& outer_;
  BucketStore& own_;
  int64_t period_, end_;
  std::map<int64_t, Fragment> fragments_;  // By bucket.
  bool has_joined_ = false, has_finished_ = false;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_OUTER_SYNC_H_
