// The Exchange of a group with one worker and one server in each MPI rank:
// reduce-scatter, update, all-gather.

#ifndef SINGA_EXCHANGE_SHARDED_EXCHANGE_H_
#define SINGA_EXCHANGE_SHARDED_EXCHANGE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "comm/rank_collective.h"
#include "exchange/bucket_countdown.h"
#include "exchange/exchange.h"
#include "exchange/mailbox.h"
#include "exchange/staging_buffers.h"
#include "optim/schedule.h"

namespace singa {

// A bucket set's gradients are reduce-scattered to the buckets' owners while
// backward goes on. The worker adds those of its own bucket and updates it,
// exactly as its server would, and the weights are all-gathered until forward
// first reads them. The server is left with loading and saving its buckets,
// while the worker is paused.
class ShardedExchange final : public Exchange {
 public:
  // `mailbox` is the worker's. The model has had `updates`.
  ShardedExchange(Mailbox& mailbox, RankCollective& ranks,
                  std::unique_ptr<StagingBuffers> staging,
                  const Schedule& schedule, int64_t updates);

  void WaitForWeights(int param) override;
  void PushGradient(int param) override;
  int64_t BeginStep(int64_t step) override;
  void EndStep(const StepState& state) override;
  void WaitForUpdates() override;
  void PullWeights() override;

 private:
  using Transfer = RankCollective::Transfer;

  struct InFlight {
    BucketSet set;
    int expected = 0;   // How many of the set's buckets get a gradient.
    int missing = 0;    // How many still lack it in this step.
    bool read = false;  // Whether this step has awaited the set's weights.
    Transfer scatter = RankCollective::kNoTransfer;
    Transfer gather = RankCollective::kNoTransfer;
  };

  InFlight& InFlightOf(int64_t bucket) {
    return in_flight_[bucket / staging_->parts().ranks];
  }
  // ReduceScatterNext and UpdateNext each take the next set in `order_` one
  // stage on, and return whether they could.
  bool ReduceScatterNext(bool wait);
  bool UpdateNext(bool wait);
  void StartAllGather(InFlight& buckets);
  void FinishAllGatherOnce(InFlight& buckets);
  void FinishAllGather(InFlight& buckets);
  void Wait(Transfer transfer);

  Mailbox& mailbox_;
  RankCollective& ranks_;
  std::unique_ptr<StagingBuffers> staging_;
  const Schedule& schedule_;
  BucketCountdown countdown_;
  std::vector<InFlight> in_flight_;  // By bucket set.
  // The sets that get a gradient, last first. That is how backward mostly makes
  // them, and the same on every rank even where its order is not.
  std::vector<InFlight*> order_;
  // How far in `order_` this step has come.
  size_t scattered_ = 0, updated_ = 0;
  int64_t updates_;
  float learning_rate_ = 0;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SHARDED_EXCHANGE_H_
