// One reader per format. Each checks every record of a file, and throws
// InputError with the file, the record or line, and the remedy.

#ifndef SINGA_DATA_READERS_H_
#define SINGA_DATA_READERS_H_

#include <memory>

#include "data/data_set.h"

namespace singa {

// A kvfile whose values are RecordProtos.
std::unique_ptr<DataSet> ReadKvfileRecords(const ReadOptions& options);

// A kvfile whose values are Records, and an LMDB database of CaffeDatums. The
// records give the shape, as (channels, height, width).
std::unique_ptr<DataSet> ReadShard(const ReadOptions& options);
std::unique_ptr<DataSet> ReadLmdb(const ReadOptions& options);

// A text file with a sample on each line.
std::unique_ptr<DataSet> ReadCsv(const ReadOptions& options);

// A kvfile whose values are such lines.
std::unique_ptr<DataSet> ReadKvfileCsv(const ReadOptions& options);

// MNIST's format: an array of samples, and perhaps another of labels.
std::unique_ptr<DataSet> ReadIdx(const ReadOptions& options);

// NumPy's format: an array of samples, and perhaps another of labels.
std::unique_ptr<DataSet> ReadNpy(const ReadOptions& options);

// A folder of JPEG and PNG files, a list of them, or just one.
std::unique_ptr<DataSet> ReadImages(const ReadOptions& options);

// CIFAR-10's binary version.
std::unique_ptr<DataSet> ReadCifar10(const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_READERS_H_
