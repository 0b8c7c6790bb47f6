// The Exchange of a group with one worker and one server in each MPI rank.

#ifndef SINGA_EXCHANGE_COLLECTIVE_EXCHANGE_H_
#define SINGA_EXCHANGE_COLLECTIVE_EXCHANGE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "comm/rank_collective.h"
#include "exchange/chunk_countdown.h"
#include "exchange/dock.h"
#include "exchange/exchange.h"
#include "exchange/mailbox.h"
#include "optim/schedule.h"

namespace singa {

// A round's gradients are scattered to the chunks' owners while backward goes
// on. The worker adds those of its own chunk and updates it, exactly as its
// server would, and the weights are gathered until forward first reads them.
// The server is left with loading and saving the shard, while the worker rests.
class CollectiveExchange final : public Exchange {
 public:
  // `mailbox` is the worker's. The model has had `updates`.
  CollectiveExchange(Mailbox& mailbox, RankCollective& ranks,
                     std::unique_ptr<Dock> dock, const Schedule& schedule,
                     int64_t updates);

  void AwaitValue(int param) override;
  void OfferGradient(int param) override;
  int64_t BeginStep(int64_t step) override;
  void EndStep(const StepState& state) override;
  void Settle() override;
  void Refresh() override;

 private:
  using Transfer = RankCollective::Transfer;

  struct Voyage {
    Round round;
    int learners = 0;   // Its chunks that get a gradient.
    int missing = 0;    // Those that have none yet in this step.
    bool read = false;  // Whether this step has awaited its weights.
    Transfer scatter = RankCollective::kNoTransfer;
    Transfer gather = RankCollective::kNoTransfer;
  };

  Voyage& VoyageOf(int64_t chunk) {
    return voyages_[chunk / dock_->berth().ranks];
  }
  // Each takes the next in `order_` one stage on, and tells whether it could.
  bool ScatterNext(bool wait);
  bool UpdateNext(bool wait);
  void Gather(Voyage& voyage);
  void Read(Voyage& voyage);
  void Land(Voyage& voyage);
  void Wait(Transfer transfer);

  Mailbox& mailbox_;
  RankCollective& ranks_;
  std::unique_ptr<Dock> dock_;
  const Schedule& schedule_;
  ChunkCountdown countdown_;
  std::vector<Voyage> voyages_;  // By round.
  // Those that learn, last first. That is how backward mostly makes them, and
  // the same on every rank even where its order is not.
  std::vector<Voyage*> order_;
  size_t scattered_ = 0, updated_ = 0;  // Of `order_`, in this step.
  int64_t updates_;
  float learning_rate_ = 0;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_COLLECTIVE_EXCHANGE_H_
