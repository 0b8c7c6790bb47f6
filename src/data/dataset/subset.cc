#include "data/dataset/subset.h"

#include <algorithm>
#include <utility>

namespace singa {

Subset Subset::Listed(int64_t records, std::vector<int64_t> listed) {
  Subset subset(RandomKey(0), records, std::ssize(listed), false);
  subset.listed_ =
      std::make_shared<const std::vector<int64_t>>(std::move(listed));
  return subset;
}

int64_t Subset::RecordAt(int64_t index) const {
  if (!is_rest_) return listed_ ? (*listed_)[index] : DrawnFrom(index);
  if (listed_) {
    // A listed record comes earlier if at most `index` of the rest precede it.
    const auto is_earlier = [&](const int64_t& record) {
      return record - (&record - listed_->data()) <= index;
    };
    return index +
           (std::partition_point(listed_->begin(), listed_->end(), is_earlier) -
            listed_->begin());
  }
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
