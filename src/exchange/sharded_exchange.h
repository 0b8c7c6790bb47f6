// The Exchange of a group with one worker and one server in each MPI rank.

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

// A round's gradients are scattered to the buckets' owners while backward goes
// on. The worker adds those of its own bucket and updates it, exactly as its
// server would, and the weights are gathered until forward first reads them.
// The server is left with loading and saving the shard, while the worker rests.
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
    int learners = 0;   // Its buckets that get a gradient.
    int missing = 0;    // Those that have none yet in this step.
    bool read = false;  // Whether this step has awaited its weights.
    Transfer scatter = RankCollective::kNoTransfer;
    Transfer gather = RankCollective::kNoTransfer;
  };

  InFlight& InFlightOf(int64_t bucket) {
    return in_flight_[bucket / staging_->parts().ranks];
  }
  // Each takes the next in `order_` one stage on, and tells whether it could.
  bool ReduceScatterNext(bool wait);
  bool UpdateNext(bool wait);
  void StartAllGather(InFlight& buckets);
  void Read(InFlight& buckets);
  void FinishAllGather(InFlight& buckets);
  void Wait(Transfer transfer);

  Mailbox& mailbox_;
  RankCollective& ranks_;
  std::unique_ptr<StagingBuffers> staging_;
  const Schedule& schedule_;
  BucketCountdown countdown_;
  std::vector<InFlight> in_flight_;  // By round.
  // Those that learn, last first. That is how backward mostly makes them, and
  // the same on every rank even where its order is not.
  std::vector<InFlight*> order_;
  size_t scattered_ = 0, updated_ = 0;  // Of `order_`, in this step.
  int64_t updates_;
  float learning_rate_ = 0;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SHARDED_EXCHANGE_H_
