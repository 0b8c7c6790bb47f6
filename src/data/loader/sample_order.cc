#include "data/loader/sample_order.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace singa {

SampleOrder::SampleOrder(uint64_t seed, int64_t samples, bool shuffle,
                         int64_t random_skip)
    : shuffle_key_(RandomKey(seed).With("shuffle")),
      samples_(samples),
      shuffle_(shuffle),
      skip_(RandomKey(seed).With("random_skip").Below(0, random_skip + 1)),
      // Halves of fewer than 3 bits mix badly.
      half_bits_(std::max(
          3, static_cast<int>(std::bit_width(samples_ - 1) + 1) / 2)) {}

int64_t SampleOrder::RecordAt(int64_t position) const {
  const uint64_t epoch = position / samples_;
  const uint64_t slot = (position + skip_) % samples_;
  return static_cast<int64_t>(shuffle_ ? Permute(shuffle_key_.With(epoch), slot)
                                       : slot);
}

// A Feistel network permutes the numbers of 2 * half_bits_ bits without a
// table. Applying it until the result is a record permutes the records.
uint64_t SampleOrder::Permute(RandomKey key, uint64_t slot) const {
  constexpr uint64_t kRounds = 8;
  const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
  uint64_t high = slot >> half_bits_;
  uint64_t low = slot & mask;
  while (true) {
    for (uint64_t round = 0; round < kRounds; ++round) {
      high ^= key.Bits(low * kRounds + round) & mask;
      std::swap(high, low);
    }
    const uint64_t record = (high << half_bits_) | low;
    if (record < samples_) return record;
  }
}

}  // namespace singa
