#include "exchange/collective_exchange.h"

#include <utility>

namespace singa {

CollectiveExchange::CollectiveExchange(Mailbox& mailbox, RankCollective& ranks,
                                       std::unique_ptr<Dock> dock,
                                       const Schedule& schedule,
                                       int64_t updates)
    : mailbox_(mailbox),
      ranks_(ranks),
      dock_(std::move(dock)),
      schedule_(schedule),
      countdown_(dock_->berth().chunks, kEveryWorker),
      updates_(updates) {
  for (int64_t round = 0; round < dock_->rounds(); ++round)
    voyages_.push_back({dock_->RoundAt(round)});
  for (int64_t chunk = dock_->berth().chunks.size() - 1; chunk >= 0; --chunk) {
    if (countdown_.Learns(chunk) && VoyageOf(chunk).learners++ == 0)
      order_.push_back(&VoyageOf(chunk));
  }
}

int64_t CollectiveExchange::BeginStep(int64_t step) {
  learning_rate_ = schedule_.Rate(step);
  countdown_.BeginStep();
  for (Voyage& voyage : voyages_) {
    voyage.missing = voyage.learners;
    voyage.read = false;
  }
  scattered_ = updated_ = 0;
  return ++updates_;
}

void CollectiveExchange::AwaitValue(int param) {
  const Chunks::Range range = countdown_.ChunksOf(param);
  for (int64_t chunk = range.first; chunk < range.end; ++chunk)
    Read(VoyageOf(chunk));
}

void CollectiveExchange::OfferGradient(int param) {
  countdown_.Offer(param, [this](int64_t chunk) {
    Voyage& voyage = VoyageOf(chunk);
    if (--voyage.missing > 0) return;
    Read(voyage);
    dock_->Load(voyage.round);
  });
  while (ScatterNext(/*wait=*/false) || UpdateNext(/*wait=*/false)) continue;
}

// A GPU is still in backward here, so early rounds go on while later ones are
// awaited.
void CollectiveExchange::EndStep(const StepState& /*state*/) {
  while (ScatterNext(/*wait=*/false) || UpdateNext(/*wait=*/false) ||
         ScatterNext(/*wait=*/true) || UpdateNext(/*wait=*/true))
    continue;
}

void CollectiveExchange::Settle() {
  for (Voyage& voyage : voyages_) Land(voyage);
}

// The servers may have been given new weights.
void CollectiveExchange::Refresh() {
  Settle();
  for (Voyage& voyage : voyages_) Gather(voyage);
}

bool CollectiveExchange::ScatterNext(bool wait) {
  if (scattered_ == order_.size()) return false;
  Voyage& voyage = *order_[scattered_];
  if (voyage.missing > 0 || !dock_->IsLoaded(voyage.round, wait)) return false;
  voyage.scatter = ranks_.StartScatter(dock_->Gradients(voyage.round),
                                       dock_->berth().chunks.step(),
                                       dock_->Terms(voyage.round));
  ++scattered_;
  return true;
}

bool CollectiveExchange::UpdateNext(bool wait) {
  if (updated_ == scattered_) return false;
  Voyage& voyage = *order_[updated_];
  if (!wait && !ranks_.IsDone(voyage.scatter)) return false;
  Wait(voyage.scatter);
  if (voyage.round.own >= 0) {
    dock_->Sum(voyage.round);
    dock_->berth().shard.Update(voyage.round.own, learning_rate_);
  }
  Gather(voyage);
  ++updated_;
  return true;
}

void CollectiveExchange::Gather(Voyage& voyage) {
  if (voyage.round.own >= 0) dock_->Publish(voyage.round);
  voyage.gather = ranks_.StartGather(dock_->Weights(voyage.round),
                                     dock_->berth().chunks.step());
}

// Only once in a step, since a second wait would be for this step's update.
void CollectiveExchange::Read(Voyage& voyage) {
  if (!std::exchange(voyage.read, true)) Land(voyage);
}

void CollectiveExchange::Land(Voyage& voyage) {
  if (voyage.gather == RankCollective::kNoTransfer) return;
  Wait(std::exchange(voyage.gather, RankCollective::kNoTransfer));
  dock_->Unload(voyage.round);
}

// It waits for all other workers; a report of a stall names the next.
void CollectiveExchange::Wait(Transfer transfer) {
  const Dock::Berth& berth = dock_->berth();
  const Activity::Wait wait = mailbox_.WaitingFor(
      mailbox_.nodes().Worker({0, (berth.rank + 1) % berth.ranks}));
  ranks_.Wait(transfer);
}

}  // namespace singa
