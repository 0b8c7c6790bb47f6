// Sums and gathers values on the host, over the workers of a group.

#ifndef SINGA_TRAIN_METRICS_WORKER_SUMS_H_
#define SINGA_TRAIN_METRICS_WORKER_SUMS_H_

#include <cstddef>
#include <numeric>
#include <vector>

#include "tensor/collective.h"

namespace singa {

// All workers make the same calls, in the same order.
struct WorkerSums {
  void Sum(std::vector<double>& values) const {
    if (!values.empty()) group.Sum(values.data(), std::ssize(values));
  }

  // The `values` of all workers, in worker order. Each worker has zeros where
  // the others have theirs, so that a sum gathers them.
  [[nodiscard]] std::vector<double> Gather(
      const std::vector<double>& values) const {
    std::vector<double> sizes(workers);
    sizes[worker] = static_cast<double>(values.size());
    Sum(sizes);
    const auto size_before = [&](int end) {
      return static_cast<size_t>(
          std::accumulate(sizes.begin(), sizes.begin() + end, 0.0));
    };
    std::vector<double> all(size_before(worker));
    all.insert(all.end(), values.begin(), values.end());
    all.resize(size_before(workers));
    Sum(all);
    return all;
  }

  Collective& group;
  int worker = 0;
  int workers = 1;
};

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_WORKER_SUMS_H_
