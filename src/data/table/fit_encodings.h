// Fits the encodings of a table's features to its training rows.

#ifndef SINGA_DATA_TABLE_FIT_ENCODINGS_H_
#define SINGA_DATA_TABLE_FIT_ENCODINGS_H_

#include <optional>
#include <vector>

#include "data/dataset/data_set.h"
#include "data/dataset/subset.h"

namespace singa {

struct FitOptions {
  std::optional<bool> standardize;
  int number_bins = 0;
  // Whether missing numbers keep the fill that the reader gave them, if any.
  bool keeps_fill = false;
};

// `cells` is a table as it was read. If the result keeps its width, scaling the
// values is left to the caller, and only large numbers are centred for that.
std::vector<ColumnEncoding> FitEncodings(const DataSet& cells,
                                         const Subset& kept,
                                         const FitOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_TABLE_FIT_ENCODINGS_H_
