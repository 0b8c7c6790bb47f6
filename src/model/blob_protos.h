// The checkpoints of SINGA 0.3: one BlobProtos message in a file.

#ifndef SINGA_MODEL_BLOB_PROTOS_H_
#define SINGA_MODEL_BLOB_PROTOS_H_

#include <cstdint>
#include <filesystem>
#include <memory>

#include "base/input_file.h"
#include "model/model_file.h"

namespace singa {

// The reader holds the whole file in memory. An empty file, which 0.3 wrote for
// a worker that owned no parameter, has no arrays. Throws DamagedFileError.
std::unique_ptr<ArrayReader> ReadBlobProtos(const InputFile& file);

// The largest file that 0.3 itself reads.
inline constexpr int64_t kMostBytesOf03 = int64_t{512} << 20;

// An upper bound on the size of a file of `arrays`.
int64_t BlobProtosBytes(const ArrayShapes& arrays);

// Writes the whole file or nothing, within kMostMessageBytes. `updates` is how
// many updates the arrays have had. Throws RunError.
void WriteBlobProtos(const std::filesystem::path& path,
                     const ArrayReader& source, int64_t updates);

}  // namespace singa

#endif  // SINGA_MODEL_BLOB_PROTOS_H_
