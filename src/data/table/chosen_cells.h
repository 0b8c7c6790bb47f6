// Some of the columns of a table.

#ifndef SINGA_DATA_TABLE_CHOSEN_CELLS_H_
#define SINGA_DATA_TABLE_CHOSEN_CELLS_H_

#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "data/dataset/data_set.h"

namespace singa {

inline double CellOf(const Sample& sample, size_t column) {
  if (sample.type != Element::kDouble)
    return DecodeValue(sample.type,
                       sample.values + column * ElementBytes(sample.type));
  double cell = 0;
  std::memcpy(&cell, sample.values + column * sizeof(cell), sizeof(cell));
  return cell;
}

// The columns `chosen`, which rise, of the sample table `cells`. They are
// floats unless `is_wide`, so that the other columns leave no trace.
std::unique_ptr<DataSet> ChooseCells(DataSummary summary,
                                     std::unique_ptr<DataSet> cells,
                                     std::vector<int64_t> chosen, bool is_wide);

}  // namespace singa

#endif  // SINGA_DATA_TABLE_CHOSEN_CELLS_H_
