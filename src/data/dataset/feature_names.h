// The names by which a model knows the features of a table.

#ifndef SINGA_DATA_DATASET_FEATURE_NAMES_H_
#define SINGA_DATA_DATASET_FEATURE_NAMES_H_

#include <string>
#include <vector>

#include "data/dataset/table_schema.h"

namespace singa {

// A name for each feature: TableSchema::NameOf its column. The second of two
// equal names gets "_2", and so on.
std::vector<std::string> FeatureNames(const TableSchema& schema);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_FEATURE_NAMES_H_
