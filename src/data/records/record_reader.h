// The readers of protobuf records. Each reader checks every record, and throws
// InputError with the file, the record or line, and the remedy.

#ifndef SINGA_DATA_RECORDS_RECORD_READER_H_
#define SINGA_DATA_RECORDS_RECORD_READER_H_

#include <memory>

#include "data/dataset/data_set.h"

namespace singa {

// Reads a kvfile whose values are RecordProtos.
std::unique_ptr<DataSet> ReadKvfileRecords(const ReadOptions& options);

// ReadShard reads a kvfile whose values are Records, and ReadLmdb an LMDB
// database of CaffeDatums. The records give the shape, as (channels, height,
// width).
std::unique_ptr<DataSet> ReadShard(const ReadOptions& options);
std::unique_ptr<DataSet> ReadLmdb(const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_RECORD_READER_H_
