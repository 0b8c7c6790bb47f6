// How stale the gradients of asynchronous training were.

#ifndef SINGA_OPTIM_STALENESS_H_
#define SINGA_OPTIM_STALENESS_H_

#include <algorithm>
#include <cstdint>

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

}  // namespace singa

#endif  // SINGA_OPTIM_STALENESS_H_
