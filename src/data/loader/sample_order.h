// Which record stands at each position of a data loader's endless sequence.

#ifndef SINGA_DATA_LOADER_SAMPLE_ORDER_H_
#define SINGA_DATA_LOADER_SAMPLE_ORDER_H_

#include <cstdint>

#include "base/random.h"

namespace singa {

// The order depends only on the constructor's arguments, so layers that read
// equally many records stay aligned. Each run of `samples` positions from 0 on
// is an epoch, and holds every record once.
class SampleOrder {
 public:
  SampleOrder(uint64_t seed, int64_t samples, bool shuffle,
              int64_t random_skip);

  [[nodiscard]] bool shuffles() const { return shuffle_; }
  [[nodiscard]] int64_t RecordAt(int64_t position) const;

 private:
  [[nodiscard]] uint64_t Permute(RandomKey key, uint64_t slot) const;

  RandomKey shuffle_key_;
  uint64_t samples_;
  bool shuffle_;
  uint64_t skip_;
  int half_bits_;
};

}  // namespace singa

#endif  // SINGA_DATA_LOADER_SAMPLE_ORDER_H_
