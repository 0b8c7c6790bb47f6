#include "exchange/sharded_exchange.h"

#include <utility>

namespace singa {

ShardedExchange::ShardedExchange(Mailbox& mailbox, RankCollective& ranks,
                                 std::unique_ptr<StagingBuffers> staging,
                                 const Schedule& schedule, int64_t updates)
    : mailbox_(mailbox),
      ranks_(ranks),
      staging_(std::move(staging)),
      schedule_(schedule),
      countdown_(staging_->parts().buckets, kEveryWorker),
      updates_(updates) {
  for (int64_t set = 0; set < staging_->sets(); ++set)
    in_flight_.push_back({staging_->BucketSetAt(set)});
  for (int64_t bucket = staging_->parts().buckets.size() - 1; bucket >= 0;
       --bucket) {
    if (countdown_.GetsGradient(bucket) && InFlightOf(bucket).expected++ == 0)
      order_.push_back(&InFlightOf(bucket));
  }
}

int64_t ShardedExchange::BeginStep(int64_t step) {
  learning_rate_ = schedule_.Rate(step);
  countdown_.BeginStep();
  for (InFlight& buckets : in_flight_) {
    buckets.missing = buckets.expected;
    buckets.read = false;
  }
  scattered_ = updated_ = 0;
  return ++updates_;
}

void ShardedExchange::WaitForWeights(int param) {
  const Buckets::Range range = countdown_.BucketsOf(param);
  for (int64_t bucket = range.first; bucket < range.end; ++bucket)
    FinishAllGatherOnce(InFlightOf(bucket));
}

void ShardedExchange::PushGradient(int param) {
  countdown_.MarkReady(param, [this](int64_t bucket) {
    InFlight& buckets = InFlightOf(bucket);
    if (--buckets.missing > 0) return;
    FinishAllGatherOnce(buckets);
    staging_->Load(buckets.set);
  });
  while (ReduceScatterNext(/*wait=*/false) || UpdateNext(/*wait=*/false))
    continue;
}

// A GPU is still in backward here, so early bucket sets go on while later ones
// are awaited.
void ShardedExchange::EndStep(const StepState& /*state*/) {
  while (ReduceScatterNext(/*wait=*/false) || UpdateNext(/*wait=*/false) ||
         ReduceScatterNext(/*wait=*/true) || UpdateNext(/*wait=*/true))
    continue;
}

void ShardedExchange::WaitForUpdates() {
  for (InFlight& buckets : in_flight_) FinishAllGather(buckets);
}

// The servers may have been given new weights.
void ShardedExchange::PullWeights() {
  WaitForUpdates();
  for (InFlight& buckets : in_flight_) StartAllGather(buckets);
}

bool ShardedExchange::ReduceScatterNext(bool wait) {
  if (scattered_ == order_.size()) return false;
  InFlight& buckets = *order_[scattered_];
  if (buckets.missing > 0 || !staging_->IsLoaded(buckets.set, wait))
    return false;
  buckets.scatter = ranks_.StartScatter(staging_->Gradients(buckets.set),
                                        staging_->parts().buckets.step(),
                                        staging_->Terms(buckets.set));
  ++scattered_;
  return true;
}

bool ShardedExchange::UpdateNext(bool wait) {
  if (updated_ == scattered_) return false;
  InFlight& buckets = *order_[updated_];
  if (!wait && !ranks_.IsDone(buckets.scatter)) return false;
  Wait(buckets.scatter);
  if (buckets.set.own >= 0) {
    staging_->Sum(buckets.set);
    staging_->parts().bucket_store.Update(buckets.set.own, learning_rate_);
  }
  StartAllGather(buckets);
  ++updated_;
  return true;
}

void ShardedExchange::StartAllGather(InFlight& buckets) {
  if (buckets.set.own >= 0) staging_->Publish(buckets.set);
  buckets.gather = ranks_.StartGather(staging_->Weights(buckets.set),
                                      staging_->parts().buckets.step());
}

// Waits only once in a step, since a second wait would be for this step's
// update.
void ShardedExchange::FinishAllGatherOnce(InFlight& buckets) {
  if (!std::exchange(buckets.read, true)) FinishAllGather(buckets);
}

void ShardedExchange::FinishAllGather(InFlight& buckets) {
  if (buckets.gather == RankCollective::kNoTransfer) return;
  Wait(std::exchange(buckets.gather, RankCollective::kNoTransfer));
  staging_->Unload(buckets.set);
}

// A collective waits for all other workers; a report of a stall names the next
// worker.
void ShardedExchange::Wait(Transfer transfer) {
  const StagingBuffers::Parts& parts = staging_->parts();
  const Activity::Wait wait = mailbox_.WaitingFor(
      mailbox_.nodes().Worker({0, (parts.rank + 1) % parts.ranks}));
  ranks_.Wait(transfer);
}

}  // namespace singa
