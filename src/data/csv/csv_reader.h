// The readers of tables. Each reader checks every record, and throws InputError
// with the file, the record or line, and the remedy.

#ifndef SINGA_DATA_CSV_CSV_READER_H_
#define SINGA_DATA_CSV_CSV_READER_H_

#include <memory>

#include "data/dataset/data_set.h"

namespace singa {

// Reads a text file with a sample on each line.
std::unique_ptr<DataSet> ReadCsv(const ReadOptions& options);

// Reads a kvfile whose values are CSV lines.
std::unique_ptr<DataSet> ReadKvfileCsv(const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_READER_H_
