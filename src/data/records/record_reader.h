// The readers of protobuf records.
// Each checks every record, and throws InputError with the file, the record or
// line, and the remedy.

#ifndef SINGA_DATA_RECORDS_RECORD_READER_H_
#define SINGA_DATA_RECORDS_RECORD_READER_H_

#include <memory>

#include "data/dataset/data_set.h"

namespace singa {

// A kvfile whose values are RecordProtos.
std::unique_ptr<DataSet> ReadKvfileRecords(const ReadOptions& options);

// A kvfile whose values are Records, and an LMDB database of CaffeDatums. The
// records give the shape, as (channels, height, width).
std::unique_ptr<DataSet> ReadShard(const ReadOptions& options);
std::unique_ptr<DataSet> ReadLmdb(const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_RECORD_READER_H_
