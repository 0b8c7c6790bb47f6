// The checkpoints of SINGA 0.3: one BlobProtos message in a file.

#ifndef SINGA_MODEL_BLOB_PROTOS_H_
#define SINGA_MODEL_BLOB_PROTOS_H_

#include <memory>

#include "base/input_file.h"
#include "model/model_file.h"

namespace singa {

// Holds the whole file in memory. An empty one, which 0.3 wrote for a worker
// that owned no parameter, has no arrays. Throws DamagedFileError.
std::unique_ptr<ArrayReader> ReadBlobProtos(const InputFile& file);

}  // namespace singa

#endif  // SINGA_MODEL_BLOB_PROTOS_H_
