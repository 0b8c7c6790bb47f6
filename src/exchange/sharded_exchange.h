// The Exchange of a group without parameter servers: reduce-scatter, update,
// all-gather.

#ifndef SINGA_EXCHANGE_SHARDED_EXCHANGE_H_
#define SINGA_EXCHANGE_SHARDED_EXCHANGE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "exchange/bucket_countdown.h"
#include "exchange/bucket_store.h"
#include "exchange/exchange.h"
#include "exchange/outer_sync.h"
#include "net/params/param_store.h"
#include "optim/schedule.h"
#include "tensor/process_group.h"

namespace singa {

// Each worker stands in for one server. Gradients are reduce-scattered while
// backward goes on, each worker updates its own buckets, whose optimiser state
// only it has, and the weights are all-gathered until forward first reads them.
// With clip_norm the updates wait until the norm of all sums is known.
class ShardedExchange final : public Exchange {
 public:
  // `own` has this worker's buckets, with their weights in place in `store`,
  // which has gradients. The model has had `updates`. `outer` is for local
  // steps.
  ShardedExchange(ProcessGroup& group, BucketStore& own, ParamStore& store,
                  const Schedule& schedule, int64_t updates,
                  std::unique_ptr<OuterSync> outer = nullptr);

  void WaitForWeights(int param) override;
  void PushGradient(int param) override;
  int64_t BeginStep(int64_t step) override;
  void EndStep(const StepState& state) override;
  void WaitForUpdates() override;
  void PullWeights() override;
  void NoteWeightsWritten() override { is_current_ = false; }

 private:
  // Consecutive buckets, of which each worker owns one, in order; the last set
  // may have fewer. Or one bucket of this worker's shards, which never travels.
  struct BucketSet {
    std::span<float> weights, gradients;
    bool travels = true;
    int64_t own = -1;   // This worker's bucket, if it has one.
    int expected = 0;   // How many of the buckets get a gradient.
    int missing = 0;    // How many still lack it in this step.
    bool read = false;  // Whether this step has awaited the weights.
    ProcessGroup::Transfer scatter = ProcessGroup::kNoTransfer;
    ProcessGroup::Transfer gather = ProcessGroup::kNoTransfer;
  };

  [[nodiscard]] bool clips() const { return own_.squares() != nullptr; }
  // Awaits the reduce-scatter of the next set in `order_`, and uses its result.
  void TakeNextSum();
  void Update(const BucketSet& set);
  void StartAllGather(BucketSet& set);
  // Waits only once in a step, since a second wait would be for this step's
  // update.
  void AwaitWeights(BucketSet& set);

  ProcessGroup& group_;
  BucketStore& own_;
  const Buckets& buckets_;
  TrainedBuffers gradients_;
  const Schedule& schedule_;
  BucketCountdown countdown_;
  std::vector<BucketSet> sets_;
  std::vector<size_t> set_of_;  // By bucket.
  // The sets that get a gradient, last first. That is how backward mostly makes
  // them, and the same on every worker even where its order is not.
  std::vector<BucketSet*> order_;
  size_t scattered_ = 0, summed_ = 0;  // This step's places in `order_`.
  int64_t updates_;
  std::unique_ptr<OuterSync> outer_;
  int64_t step_ = -1;
  float learning_rate_ = 0;
  // Whether the weights have been gathered since rank 0 last wrote any.
  bool is_current_ = false;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SHARDED_EXCHANGE_H_
