#include "train/metrics/prediction_tally.h"

#include <numeric>

namespace singa {
namespace {

// All-gathers `values`, in worker order. Each worker has zeros where the others
// have theirs, so that an all-reduce gathers them.
std::vector<double> Gather(const std::vector<double>& values, Collective& group,
                           int worker, int workers) {
  std::vector<double> sizes(workers);
  sizes[worker] = static_cast<double>(values.size());
  group.Sum(sizes.data(), workers);
  const auto size_before = [&](int end) {
    return static_cast<size_t>(
        std::accumulate(sizes.begin(), sizes.begin() + end, 0.0));
  };
  std::vector<double> all(size_before(worker));
  all.insert(all.end(), values.begin(), values.end());
  all.resize(size_before(workers));
  group.Sum(all.data(), std::ssize(all));
  return all;
}

}  // namespace

std::vector<Confusion::Cell> PredictionTally::Take(Collective& group,
                                                   int worker, int workers) {
  std::vector<double> own;
  for (const auto& [pair, count] : std::exchange(counts_, {})) {
    for (const int64_t number : {pair.first, pair.second, count})
      own.push_back(static_cast<double>(number));
  }
  const std::vector<double> all = Gather(own, group, worker, workers);
  const auto at = [&](size_t i) { return static_cast<int64_t>(all[i]); };
  for (size_t i = 0; i < all.size(); i += 3)
    counts_[{at(i), at(i + 1)}] += at(i + 2);

  std::vector<Confusion::Cell> cells;
  for (const auto& [pair, count] : std::exchange(counts_, {}))
    cells.push_back({pair.first, pair.second, count});
  return cells;
}

}  // namespace singa
