// The readers of arrays of numbers. Each reader checks every record, and throws
// InputError with the file, the record or line, and the remedy.

#ifndef SINGA_DATA_ARRAYS_ARRAY_READERS_H_
#define SINGA_DATA_ARRAYS_ARRAY_READERS_H_

#include <memory>

#include "data/dataset/data_set.h"

namespace singa {

// Reads MNIST's format: an array of samples, and perhaps another of labels.
std::unique_ptr<DataSet> ReadIdx(const ReadOptions& options);

// Reads NumPy's format: an array of samples, and perhaps another of labels.
std::unique_ptr<DataSet> ReadNpy(const ReadOptions& options);

// Reads CIFAR-10's binary version.
std::unique_ptr<DataSet> ReadCifar10(const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_ARRAYS_ARRAY_READERS_H_
