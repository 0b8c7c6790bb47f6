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
      : learners_(buckets.size()) {
    for (const TrainedArray& array : buckets.arrays()) {
      if (!array.IsOf(worker)) continue;
      const Buckets::Range range = buckets_of_[array.param] =
          buckets.BucketsOf(array);
      for (int64_t bucket = range.first; bucket < range.end; ++bucket)
        learners_[bucket] += array.learns != 0 ? 1 : 0;
    }
  }

  [[nodiscard]] Buckets::Range BucketsOf(int param) const {
    return buckets_of_.at(param);
  }
  // Whether any gradient reaches the bucket. If none does, it is never whole.
  [[nodiscard]] bool Learns(int64_t bucket) const {
    return learners_[bucket] > 0;
  }

  void BeginStep() { missing_ = learners_; }
  // Calls whole(bucket) for each that the gradient of `param` completes.
  void Offer(int param, const auto& whole) {
    const Buckets::Range range = BucketsOf(param);
    for (int64_t bucket = range.first; bucket < range.end; ++bucket) {
      if (--missing_[bucket] == 0) whole(bucket);
    }
  }

 private:
  std::map<int, Buckets::Range> buckets_of_;  // By parameter.
  // By bucket: its parameters that get a gradient, and those that have none
  // yet.
  std::vector<int> learners_, missing_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_BUCKET_COUNTDOWN_H_
