#include "train/loop/profiler.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace singa {

Profiler::Profiler(const RunPlan& plan, PhaseRunner& train,
                   const Device& device)
    : train_(train),
      instructions_(train.plan().net.program.instructions),
      is_on_(plan.role.group == 0 && plan.role.index == 0),
      is_alone_(plan.role.workers == 1 && plan.updates_locally),
      timed_(instructions_.size()) {
  totals_.device = device.Name();
  totals_.on_gpu = !device.is_host();
}

// The first step is cold, and a GPU records its graph in the second. A GPU
// takes several times as long for a timed step of a small net. The periods are
// primes, so as not to keep meeting the step after a test or a checkpoint.
bool Profiler::TimesLayers() const {
  if (!is_on_) return false;
  const int64_t step = totals_.steps;
  if (totals_.on_gpu) return step % 4001 == 3;
  return (step >= 1 && step <= 3) || step % 101 == 10;
}

void Profiler::BeginStep() {
  if (TimesLayers()) train_.net().TimeInstructions(timed_);
}

void Profiler::EndStep() {
  if (TimesLayers()) {
    train_.net().TimeInstructions({});
    if (totals_.timed_steps++ == 0) least_ = timed_;
    for (size_t i = 0; i < timed_.size(); ++i)
      least_[i] = std::min(least_[i], std::exchange(timed_[i], 0));
  }
  ++totals_.steps;
}

TimeProfile Profiler::Take(bool is_last) {
  taken_ = Clock::now();
  TimeProfile profile = totals_;
  profile.is_last = is_last;
  profile.On(Spent::kData) = train_.reading().count();
  profile.On(Spent::kWaiting) += train_.net().waited().count();
  profile.On(Spent::kLayers) =
      std::chrono::duration<double>(taken_ - start_).count() -
      std::accumulate(profile.seconds.begin(), profile.seconds.end(), 0.0);

  if (profile.timed_steps == 0) return profile;
  profile.layers.resize(train_.plan().net.layers.size());
  for (size_t i = 0; i < instructions_.size(); ++i) {
    const Instruction& each = instructions_[i];
    profile.layers[each.layer][static_cast<int>(each.pass)] += least_[i];
  }
  return profile;
}

}  // namespace singa
