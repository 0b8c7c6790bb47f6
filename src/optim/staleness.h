// How stale the gradients of asynchronous training are, and the compensation.
//
// G stale updates act like one update from a batch G times as large, and are
// treated as such. Each group has its own momentum, in Nesterov's form, so that
// the weights that it reads anticipate where the others will move them (Hakimi
// and others' DANA). The rate of the G together grows with the root of G.
// Adam's momentum has no such form, and is dropped.

#ifndef SINGA_OPTIM_STALENESS_H_
#define SINGA_OPTIM_STALENESS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tensor/update_rule.h"

namespace singa {

// The updates that other groups made between a step's reading the weights and
// its own update, over some steps.
struct Staleness {
  void Add(int64_t updates) {
    sum += updates;
    most = std::max(most, updates);
    ++count;
  }
  [[nodiscard]] double mean() const {
    return static_cast<double>(sum) /
           static_cast<double>(std::max<int64_t>(count, 1));
  }

  int64_t sum = 0;
  int64_t most = 0;
  int64_t count = 0;
};

// The factor on the learning rate of an update of this `staleness`, in a
// group's `step`. It starts as the mean of the overlapping updates, and warms
// up.
inline float StaleRateFactor(int64_t staleness, int64_t step) {
  constexpr double kWarmUpSteps = 50;
  const double share = 1 / static_cast<double>(1 + staleness);
  const double warmth = std::min(static_cast<double>(step) / kWarmUpSteps, 1.0);
  return static_cast<float>(std::lerp(share, std::sqrt(share), warmth));
}

// The factor on a server group's change that holds `share` of the updates that
// all groups made meanwhile. The mean of the changes is safe. Adam's steps do
// not grow with the gradient, and bear up to twice that.
inline float ChangeFactor(const UpdateRule& rule, float share) {
  using Kind = UpdateRule::Kind;
  const bool is_adam = rule.kind == Kind::kAdam || rule.kind == Kind::kAdamW ||
                       rule.kind == Kind::kAdamMax;
  return is_adam ? std::min(std::sqrt(share), 2 * share) : share;
}

}  // namespace singa

#endif  // SINGA_OPTIM_STALENESS_H_
