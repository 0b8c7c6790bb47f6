#include "exchange/sharded_exchange.h"

#include <utility>

namespace singa {

ShardedExchange::ShardedExchange(ProcessGroup& group, BucketStore& own,
                                 ParamStore& store, const Schedule& schedule,
                                 int64_t updates,
                                 std::unique_ptr<OuterSync> outer)
    : group_(group),
      own_(own),
      buckets_(own.buckets()),
      gradients_(TrainedBuffers::In(store, ParamStore::kGradientSlot)),
      schedule_(schedule),
      countdown_(buckets_, group.rank()),
      set_of_(buckets_.size()),
      updates_(updates),
      outer_(std::move(outer)) {
  for (const int64_t bucket : buckets_.BucketsOfWorker(group.rank())) {
    const bool travels = buckets_.OwnerOf(bucket) == kEveryWorker;
    if (!travels || buckets_.ServerOf(bucket) == 0)
      sets_.push_back({buckets_.In(TrainedBuffers::In(store, 0), bucket),
                       buckets_.In(gradients_, bucket), travels});
    set_of_[bucket] = sets_.size() - 1;
    BucketSet& set = sets_.back();
    if (travels && buckets_.ServerOf(bucket) > 0) {
      const size_t count =
          set.weights.size() + buckets_.ValuesOf(bucket).size();
      set.weights = {set.weights.data(), count};
      set.gradients = {set.gradients.data(), count};
    }
    if (own.Holds(bucket)) set.own = bucket;
    if (countdown_.GetsGradient(bucket)) ++set.expected;
  }
  for (const bool travels : {true, false}) {
    for (size_t i = sets_.size(); i > 0; --i) {
      BucketSet& set = sets_[i - 1];
      if (set.expected > 0 && set.travels == travels) order_.push_back(&set);
    }
  }
}

int64_t ShardedExchange::BeginStep(int64_t step) {
  step_ = step;
  learning_rate_ = schedule_.Rate(step);
  countdown_.BeginStep();
  for (BucketSet& set : sets_) {
    set.missing = set.expected;
    set.read = false;
  }
  scattered_ = summed_ = 0;
  if (clips()) own_.ClearSquares();
  return ++updates_;
}

void ShardedExchange::WaitForWeights(int param) {
  const Buckets::Range range = countdown_.BucketsOf(param);
  for (int64_t bucket = range.first; bucket < range.end; ++bucket)
    AwaitWeights(sets_[set_of_[bucket]]);
}

void ShardedExchange::PushGradient(int param) {
  countdown_.MarkReady(
      param, [this](int64_t bucket) { --sets_[set_of_[bucket]].missing; });
  while (scattered_ < order_.size() && order_[scattered_]->missing == 0) {
    BucketSet& set = *order_[scattered_++];
    AwaitWeights(set);
    if (set.travels)
      set.scatter = group_.ReduceScatter(set.gradients, buckets_.step());
  }
  while (summed_ < scattered_ && group_.IsDone(order_[summed_]->scatter))
    TakeNextSum();
}

void ShardedExchange::EndStep(const StepState& /*state*/) {
  while (summed_ < scattered_) TakeNextSum();
  if (clips()) group_.Sum(own_.squares(), 1);
  // What has been held back goes in the order in which forward needs it.
  for (size_t i = order_.size(); i > 0; --i) {
    if (clips()) Update(*order_[i - 1]);
    if (clips() || group_.has_one_queue()) StartAllGather(*order_[i - 1]);
  }
}

void ShardedExchange::TakeNextSum() {
  BucketSet& set = *order_[summed_++];
  group_.Wait(set.scatter);
  if (!clips()) {
    Update(set);
    if (!group_.has_one_queue()) StartAllGather(set);
  } else if (set.own >= 0) {
    own_.AddSquares(set.own, buckets_.In(gradients_, set.own).data());
  }
}

void ShardedExchange::Update(const BucketSet& set) {
  if (set.own < 0) return;
  own_.Apply(set.own, buckets_.In(gradients_, set.own).data(), learning_rate_);
  if (outer_) outer_->AfterUpdate(set.own, step_, staleness_);
}

void ShardedExchange::WaitForUpdates() {
  for (BucketSet& set : sets_)
    group_.Wait(std::exchange(set.gather, ProcessGroup::kNoTransfer));
  // Rank 0 will put the groups' common weights in the place of these.
  if (outer_ && outer_->FinishAfter(step_)) is_current_ = false;
}

void ShardedExchange::PullWeights() {
  if (outer_) outer_->Join();
  if (std::exchange(is_current_, true)) return;
  WaitForUpdates();
  for (BucketSet& set : sets_) StartAllGather(set);
}

void ShardedExchange::StartAllGather(BucketSet& set) {
  if (set.travels) set.gather = group_.AllGather(set.weights, buckets_.step());
}

void ShardedExchange::AwaitWeights(BucketSet& set) {
  if (!std::exchange(set.read, true))
    group_.Wait(std::exchange(set.gather, ProcessGroup::kNoTransfer));
}

}  // namespace singa
