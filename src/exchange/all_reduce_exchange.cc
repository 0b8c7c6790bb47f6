#include "exchange/all_reduce_exchange.h"

#include <utility>

namespace singa {

AllReduceExchange::AllReduceExchange(GpuCollective& group,
                                     const Buckets& buckets, ParamStore& store,
                                     const UpdateRule& rule, int64_t updates)
    : group_(group),
      buckets_(buckets),
      gradients_(store.Trained(ParamStore::kGradientSlot)),
      countdown_(buckets, kEveryWorker),
      updates_(updates) {
  std::vector<Kernel> kernels;
  for (const TrainedArray& array : buckets.arrays()) {
    if (array.learns == 0) continue;
    const auto tensor = [&](int slot) {
      if (slot > rule.StateCount()) return Tensor{};
      addresses_.push_back(store.Address(array.param, slot));
      return Tensor{static_cast<int>(addresses_.size()) - 1};
    };
    kernels.push_back(store.device().Prepare(
        Update{array.count, tensor(ParamStore::kGradientSlot),
               array.Target(rule, {tensor(0), tensor(1), tensor(2)})}));
  }
  if (!kernels.empty())
    update_ = store.device().Record(std::move(kernels), addresses_, nullptr);
}

int64_t AllReduceExchange::BeginStep(int64_t /*step*/) {
  countdown_.BeginStep();
  return ++updates_;
}

void AllReduceExchange::PushGradient(int param) {
  countdown_.MarkReady(param, [&](int64_t bucket) {
    const std::span<float> values = buckets_.In({gradients_}, bucket);
    group_.StartSum(values.data(), std::ssize(values));
  });
}

void AllReduceExchange::EndStep(const StepState& state) {
  group_.FinishSums();
  if (update_) update_(state);
}

}  // namespace singa
