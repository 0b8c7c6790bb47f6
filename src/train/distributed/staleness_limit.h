// Decides which groups may train a step, so that staleness stays bounded.

#ifndef SINGA_TRAIN_DISTRIBUTED_STALENESS_LIMIT_H_
#define SINGA_TRAIN_DISTRIBUTED_STALENESS_LIMIT_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

namespace singa {

// A step is under way from TryEnter, after which it reads the weights, to
// Leave, before which its update is applied. Only steps that overlap it can
// come between the two, so bounding their number bounds its staleness.
class StalenessLimit {
 public:
  explicit StalenessLimit(std::optional<int64_t> max_staleness)
      : bound_(max_staleness) {}

  // Begins a step of `group`. Returns false, and changes nothing, if one more
  // step would be too many.
  bool TryEnter(int group) {
    if (!bound_) return true;
    const int64_t others = std::ssize(overlaps_);
    const bool room =
        std::all_of(overlaps_.begin(), overlaps_.end(),
                    [&](const auto& step) { return step.second < *bound_; });
    if (!room || others > *bound_) return false;
    for (auto& step : overlaps_) ++step.second;
    overlaps_[group] = others;
    return true;
  }

  void Leave(int group) { overlaps_.erase(group); }

 private:
  std::optional<int64_t> bound_;
  // By group, how many steps have overlapped its step under way.
  std::map<int, int64_t> overlaps_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_STALENESS_LIMIT_H_
