#include "data/dataset/subset.h"

namespace singa {

int64_t Subset::RecordAt(int64_t index) const {
  if (!is_rest_) return DrawnFrom(index);
  if (drawn_ == 0) return index;
  // Run r starts after r * size() / drawn_ records of the rest.
  const auto run =
      static_cast<int64_t>((__int128_t{index + 1} * drawn_ - 1) / size());
  return index + run + (index + run >= DrawnFrom(run) ? 1 : 0);
}

int64_t Subset::DrawnFrom(int64_t run) const {
  const auto start_of = [this](int64_t number) {
    return static_cast<int64_t>(__int128_t{number} * records_ / drawn_);
  };
  const int64_t start = start_of(run);
  return start +
         static_cast<int64_t>(key_.Below(run, start_of(run + 1) - start));
}

}  // namespace singa
