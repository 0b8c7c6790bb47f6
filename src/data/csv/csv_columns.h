// Decides which columns of a CSV file are features and which are labels.

#ifndef SINGA_DATA_CSV_CSV_COLUMNS_H_
#define SINGA_DATA_CSV_CSV_COLUMNS_H_

#include "data/csv/csv_head.h"
#include "data/dataset/data_set.h"
#include "data/dataset/dataset_metadata.h"

namespace singa {

// Follows the columns that `options` knows of, if they fit, and else the job.
// There is at least one feature, and as many as any shape has. Throws
// InputError.
TableSchema ChooseColumns(const CsvHead& head, const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_COLUMNS_H_
