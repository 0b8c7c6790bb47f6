// Tells when backward has made all of a bucket's gradient.

#ifndef SINGA_EXCHANGE_BUCKET_COUNTDOWN_H_
#define SINGA_EXCHANGE_BUCKET_COUNTDOWN_H_

#include <cstdint>
#include <map>
#include <vector>

#include "exchange/buckets.h"

namespace singa {

class BucketCountdown {
 public:
  BucketCountdown(const Buckets& buckets, int worker)
      : expected_(buckets.size()) {
    for (const TrainedArray& array : buckets.arrays()) {
      if (!array.IsOf(worker)) continue;
      const Buckets::Range range = buckets_of_[array.param] =
          buckets.BucketsOf(array);
      for (int64_t bucket = range.first; bucket < range.end; ++bucket)
        expected_[bucket] += array.learns != 0 ? 1 : 0;
    }
  }

  [[nodiscard]] Buckets::Range BucketsOf(int param) const {
    return buckets_of_.at(param);
  }
  // Whether any gradient reaches the bucket. If none does, the bucket never
  // completes.
  [[nodiscard]] bool GetsGradient(int64_t bucket) const {
    return expected_[bucket] > 0;
  }

  void BeginStep() { missing_ = expected_; }
  // Calls on_complete(bucket) for each bucket that the gradient of `param`
  // completes.
  void MarkReady(int param, const auto& on_complete) {
    const Buckets::Range range = BucketsOf(param);
    for (int64_t bucket = range.first; bucket < range.end; ++bucket) {
      if (--missing_[bucket] == 0) on_complete(bucket);
    }
  }

 private:
  std::map<int, Buckets::Range> buckets_of_;  // By parameter.
  // By bucket: how many of its parameters get a gradient, and how many of these
  // still lack it in this step.
  std::vector<int> expected_, missing_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_BUCKET_COUNTDOWN_H_
