// A subset of the records of a set, in their order.

#ifndef SINGA_DATA_DATASET_SUBSET_H_
#define SINGA_DATA_DATASET_SUBSET_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "base/random.h"

namespace singa {

class Subset {
 public:
  // A random `drawn` of `records` records. Needs 0 <= drawn <= records. The
  // records are cut into equal runs, and one record is drawn from each. That
  // takes no memory, and covers a sorted file evenly.
  static Subset Drawn(RandomKey key, int64_t records, int64_t drawn) {
    return {key, records, drawn, false};
  }
  // The records in `listed`, which is sorted.
  static Subset Listed(int64_t records, std::vector<int64_t> listed);
  static Subset All(int64_t records) {
    return {RandomKey(0), records, 0, true};
  }
  // The complement of this subset.
  [[nodiscard]] Subset Rest() const {
    Subset rest = *this;
    rest.is_rest_ = !is_rest_;
    return rest;
  }

  [[nodiscard]] int64_t size() const {
    return is_rest_ ? records_ - drawn_ : drawn_;
  }
  [[nodiscard]] int64_t RecordAt(int64_t index) const;

 private:
  Subset(RandomKey key, int64_t records, int64_t drawn, bool is_rest)
      : key_(key), records_(records), drawn_(drawn), is_rest_(is_rest) {}

  [[nodiscard]] int64_t DrawnFrom(int64_t run) const;

  RandomKey key_;
  int64_t records_;
  int64_t drawn_;
  bool is_rest_;
  std::shared_ptr<const std::vector<int64_t>>
      listed_;  // Null if they are drawn.
};

}  // namespace singa

#endif  // SINGA_DATA_DATASET_SUBSET_H_
