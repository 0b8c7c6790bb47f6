// Turns the cells of a table into the values that a net reads.

#ifndef SINGA_DATA_TABLE_ENCODED_TABLE_H_
#define SINGA_DATA_TABLE_ENCODED_TABLE_H_

#include <tsl/robin_map.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/dataset/data_set.h"

namespace singa {

// Finds a category by its CategoryKey.
class CategoryIndex {
 public:
  CategoryIndex() = default;
  explicit CategoryIndex(const std::vector<std::string>& categories);

  // The index of the category, or else `other`.
  [[nodiscard]] int32_t Find(double key, int32_t other) const {
    const auto found = indices_.find(static_cast<int64_t>(key));
    return found != indices_.end() ? found->second : other;
  }
  // Gives the category `index`, unless it has one. Returns whether it is new.
  bool Add(double key, size_t index) {
    return indices_.emplace(static_cast<int64_t>(key), index).second;
  }

 private:
  tsl::robin_map<int64_t, int32_t> indices_;
};

// The samples of `cells`, encoded as `schema` says, which has an encoding for
// each cell of a sample. Other data than that of training gets a warning of
// many unknown categories.
std::unique_ptr<DataSet> Encode(std::unique_ptr<DataSet> cells,
                                const TableSchema& schema, bool is_other_data);

}  // namespace singa

#endif  // SINGA_DATA_TABLE_ENCODED_TABLE_H_
