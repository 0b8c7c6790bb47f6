#include "device/cpu/core_pool.h"

#include <algorithm>

#include "tensor/host_device.h"

namespace singa::cpu {

CorePool::CorePool(int threads, const ThreadPlaces& places,
                   const Bfloat16Unit* bfloat16)
    : pool_(threads, places.cpus),
      has_slow_cores_(places.has_slow_cores && threads > 1),
      bfloat16_(bfloat16) {}

int64_t CorePool::SharesOf(double flop) const {
  constexpr double kFewestFlop = 1 << 18;
  // Enough that fast cores can take over a part of a slow one's work.
  constexpr int kUnevenShares = 4;
  return static_cast<int64_t>(
      std::clamp<double>(flop / kFewestFlop, 1,
                         threads() * (has_slow_cores_ ? kUnevenShares : 1)));
}

CorePool& CorePool::WithinTask() {
  if (!within_task_)
    within_task_ = std::make_unique<CorePool>(1, ThreadPlaces(), bfloat16_);
  return *within_task_;
}

void CorePool::ReserveLocal(int64_t bytes) {
  constexpr int64_t kUnit = 64 << 10;
  if (bytes <= local_size_) return;
  const int64_t size = RoundUp(bytes, kUnit);
  local_ = AllocateUntouched(size * pool_.threads());
  local_size_ = size;
  local_stride_ = pool_.threads() > 1 ? size : 0;
}

}  // namespace singa::cpu
