// Finds the columns of the training data in another table.

#ifndef SINGA_DATA_CSV_CSV_KNOWN_COLUMNS_H_
#define SINGA_DATA_CSV_CSV_KNOWN_COLUMNS_H_

#include <cstdint>
#include <vector>

#include "data/dataset/data_set.h"
#include "data/dataset/dataset_metadata.h"

namespace singa {

using ColumnIndices = std::vector<int64_t>;

// The columns of options.known. Null if that is not a table, or the job has
// another shape.
const TableSchema* KnownColumns(const ReadOptions& options);

// Gives `columns` the features and labels of `known`: by name if both have
// names, else by position. `columns` has its count, its names and any labels
// that the job points to. Returns false, and leaves `columns` alone, if the two
// are unlike. Throws InputError if they have only some names in common.
bool FollowKnownColumns(const TableSchema& known, const ReadOptions& options,
                        TableSchema& columns);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_KNOWN_COLUMNS_H_
