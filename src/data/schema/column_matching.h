// Finds the columns of the training data in another table.

#ifndef SINGA_DATA_SCHEMA_COLUMN_MATCHING_H_
#define SINGA_DATA_SCHEMA_COLUMN_MATCHING_H_

#include "data/dataset/data_set.h"

namespace singa {

// Gives `schema` the features, labels and ids of `known`: by name if both have
// names, else by place. `schema` has its names, any labels that the job points
// to, and its count, after which rows have up to `spare` empty cells. Returns
// false, and leaves `schema` alone, if the counts are unlike. Throws InputError
// if the names are.
bool MatchColumns(const TableSchema& known, const ReadOptions& options,
                  int64_t spare, TableSchema& schema);

}  // namespace singa

#endif  // SINGA_DATA_SCHEMA_COLUMN_MATCHING_H_
